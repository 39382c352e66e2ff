"""The whole of `gnnx run` and `gnnx predict`, with nothing printed."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, cast

from gnnx.analysis.expect import ModelChecks, overall
from gnnx.analysis.stability import stability
from gnnx.data.dataset import Dataset
from gnnx.engines.solvers.registry import require
from gnnx.errors import GnnxError, SpecError, UsageError
from gnnx.events import Note
from gnnx.results.folder import RunFolder, installed_versions
from gnnx.results.models import DatasetInfo, Evidence, Explanation, ModelInfo, Result, Training
from gnnx.runner import summaries
from gnnx.runner.inputs import Inputs, questions_of
from gnnx.runner.keeping import Keeper
from gnnx.runner.replay import TraceError
from gnnx.runner.session import Questions, Session
from gnnx.runner.setting import Setting
from gnnx.spec.dataset import GENERATED
from gnnx.spec.explain import GraphExplainSpec, LrpExplainSpec
from gnnx.workers.driver import usable_cores
from gnnx.workers.jobs import Backend
from gnnx.workers.solve import open_backend

if TYPE_CHECKING:
    from gnnx.lrp.run import FittedLrp
    from gnnx.models.fitted import Fitted


@dataclass(frozen=True)
class Subject:
    """One model, with what is asked of it. `seed` is given only in a run with `seeds`."""

    setting: Setting
    questions: Questions
    fitted: "Fitted"
    seed: int | None


def run_spec(
    inputs: Inputs,
    folder: RunFolder | None,
    scheduler: str | None = None,
    resume: bool = False,
    on_result: Callable[[Result], None] = lambda result: None,
) -> Result:
    """Run a spec, and store the run if there is a folder. After Ctrl-C the result holds what was finished.

    `on_result` gets the result as soon as it is stored, before the report is drawn.
    """
    spec, keeper = inputs.spec, None if folder is None else Keeper(folder, inputs.spec)
    run = _Run(inputs, keeper)
    try:
        if spec.explain is None and spec.expect is None:
            raise SpecError("there is nothing to run: add explain or expect, or use gnnx predict")
        if scheduler is not None and not isinstance(spec.explain, GraphExplainSpec):
            raise UsageError("--scheduler spreads explanations of type mip, search and auto, and this spec has none")
        if keeper is not None:
            keeper.spec()
        if isinstance(spec.explain, GraphExplainSpec):
            run.explain_graphs(spec.explain, scheduler, resume)
        else:
            run.explain_parts()
    except KeyboardInterrupt:
        run.result.interrupted = True
    except GnnxError:
        if keeper is not None and not resume and not keeper.began:
            keeper.withdraw()
        raise
    result = run.finish()
    if keeper is not None:
        keeper.result(result)
    on_result(result)
    if keeper is not None:
        keeper.report(result, run.evidence)
    return result


def predict_spec(inputs: Inputs) -> Result:
    """The model's logits on the dataset, and the checks of `expect` that need no explanation."""
    run = _Run(inputs, None)
    dataset = run.load(inputs.spec.seed)
    if not len(dataset):
        raise SpecError("the dataset has no graphs to predict on; give it a name or a path", ("dataset",))
    run.result.predictions = summaries.predictions(dataset, run.fit(dataset).logits)
    run.result.expect = overall(check.verdict for check in run.result.checks) if run.result.checks else None
    return run.result


def backend_for(wanted: GraphExplainSpec, scheduler: str | None = None) -> Backend:
    """Sources go to a process each, where one search has threads of its own."""
    return open_backend(scheduler, 1 if wanted.graph.near is None else wanted.solver.threads or usable_cores())


def without_trace(fitted: "Fitted", reason: str) -> "Fitted":
    """The same model, which the engines can now reach only by running it in torch."""
    return replace(fitted, network_at=lambda nodes: None, untraced=reason)


class _Run:
    """Fills in a result step by step, so that an interrupt finds it as complete as it can be."""

    def __init__(self, inputs: Inputs, keeper: Keeper | None) -> None:
        self.inputs, self.spec, self.keeper = inputs, inputs.spec, keeper
        self.result = Result(
            dataset=DatasetInfo(graphs=0), model=ModelInfo(parameters=None), versions=installed_versions()
        )
        self.evidence = Evidence()

    def load(self, seed: int) -> Dataset:
        dataset = self.inputs.dataset(seed)
        if not self.result.dataset.name:
            self.result.dataset = summaries.dataset_info(dataset)
        return dataset

    def fit(self, dataset: Dataset, seed: int | None = None) -> "Fitted | FittedLrp":
        """Train or load a model, and record it. `seed` is given only in a run with `seeds`."""
        spec, checks = self.spec, ModelChecks(self.spec, dataset)
        if spec.model.is_lrp:
            from gnnx.lrp.run import fit

            fitted: Fitted | FittedLrp = fit(spec, dataset, self.inputs.emit)
        else:
            fitted = self.inputs.model(dataset, spec.seed if seed is None else seed)
        info = summaries.model_info(spec, dataset, fitted, seed)
        if self.result.model.parameters is None:
            self.result.model = info
            self.evidence = summaries.evidence(dataset, fitted.logits) if self.keeper else Evidence()
        if seed is not None:
            self.result.models = [*self.result.models, info]
        if fitted.curves:
            self.evidence.training.append(Training.model_validate({"seed": seed, "curves": fitted.curves}))
        self.result.checks += checks.on(info, fitted.logits)
        return fitted

    @property
    def checks_hold(self) -> bool:
        return all(check.verdict == "holds" for check in self.result.checks)

    def explain_parts(self) -> None:
        """An LRP run, or a run that only checks the model."""
        wanted, result = self.spec.explain, self.result
        if isinstance(wanted, LrpExplainSpec):
            result.substructures, result.rank_by, result.estimated = [], wanted.rank_by, wanted.sample is not None
        else:
            result.explanations = []
        dataset = self.load(self.spec.seed)
        fitted = self.fit(dataset)
        self._keep(fitted, None)
        if isinstance(wanted, LrpExplainSpec) and self.checks_hold:
            from gnnx.lrp.run import explain

            parts = explain(self.spec, dataset, cast("FittedLrp", fitted), self.inputs.emit)
            result.substructures, result.locations = parts

    def explain_graphs(self, wanted: GraphExplainSpec, scheduler: str | None, resume: bool) -> None:
        result = self.result
        result.explanations = []
        if wanted.type != "search" and scheduler is None:
            require(wanted.solver.name)
        with closing(backend_for(wanted, scheduler)) as backend:
            subjects = self._subjects(wanted)
            if not self.checks_hold:
                return
            session = self._session(backend, resume)
            for subject in subjects:
                entries, result.interrupted = self._explain(subject, session)
                result.explanations = [*result.explanations, *entries]
                if result.interrupted:
                    break
        if wanted.graph.near is not None:
            from gnnx.runner.near import robustness

            result.robustness = robustness(result.explanations)
        elif wanted.seeds:
            names = subjects[0].setting.names
            result.explanations.sort(key=lambda entry: (names.index(entry.target), entry.nodes, entry.rank))
            result.stability = stability(result.explanations)

    def finish(self) -> Result:
        result = self.result
        if self.spec.expect is not None:
            verdicts = [check.verdict for check in result.checks] + [entry.verdict for entry in result.explanations]
            result.expect = overall([*verdicts, "undecided" if result.interrupted else "holds"])
        return Result.model_validate({name: getattr(result, name) for name in result.model_fields_set})

    def _subjects(self, wanted: GraphExplainSpec) -> list[Subject]:
        subjects: list[Subject] = []
        for seed in wanted.seeds or (None,):
            module = None
            if not subjects or self.spec.dataset.name in GENERATED:
                dataset = self.load(self.spec.seed if seed is None else seed)
                module = None if self.spec.model.layers else cast("Fitted", self.fit(dataset))
                setting = self.inputs.setting(dataset, module)
                questions, self.result.objective = questions_of(setting), setting.objective
            subjects.append(Subject(setting, questions, module or cast("Fitted", self.fit(dataset, seed)), seed))
            if module is not None and wanted.type == "mip":
                questions.export_problem(module)  # refuses an untraced module while the folder can still be withdrawn
            self._keep(subjects[-1].fitted, seed)
        return subjects

    def _keep(self, fitted: "Fitted | FittedLrp", seed: int | None) -> None:
        if self.keeper is not None:
            self.keeper.weights(fitted.save, seed)

    def _session(self, backend: Backend, resume: bool) -> Session:
        keeper, emit = self.keeper, self.inputs.emit
        if keeper is None:
            return Session(backend, emit, lambda entry: None)
        earlier = keeper.folder.read_result() if resume and keeper.folder.result_path.exists() else None
        if earlier is not None and earlier.model.code_hash not in (None, self.result.model.code_hash):
            emit(Note("The code has changed since this run began, so it starts over."))
        reopen = earlier is not None and not earlier.interrupted
        return Session(backend, emit, partial(keeper.explanation, self.result), keeper.log(), keeper.store, reopen)

    def _explain(self, subject: Subject, session: Session) -> tuple[list[Explanation], bool]:
        try:
            return subject.questions.explain(subject.fitted, subject.seed, session)
        except TraceError as error:
            fitted = without_trace(subject.fitted, f"its trace disagrees with it: {error}")
            self.result.model.traced, self.result.model.untraced = False, fitted.untraced
            session.emit(Note("The module's trace failed on an answer, so the module itself now scores every graph."))
            return subject.questions.explain(fitted, subject.seed, session)
