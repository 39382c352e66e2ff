"""The whole of `gnnx run`, `gnnx predict` and `gnnx export`, with nothing printed."""

from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from gnnx.analysis.expect import ModelChecks, overall
from gnnx.analysis.stability import stability
from gnnx.data.dataset import Dataset
from gnnx.data.load import load_dataset
from gnnx.engines.milp import engine
from gnnx.errors import GnnxError, SpecError, UsageError
from gnnx.events import Emit, Note, silent
from gnnx.network.simplify import simplify
from gnnx.results.folder import VERSIONS, RunFolder, installed_versions
from gnnx.results.models import DatasetInfo, Evidence, Explanation, ModelInfo, Result, Training
from gnnx.runner import summaries
from gnnx.runner.explain import explain_all
from gnnx.runner.questions import Questions, input_columns
from gnnx.runner.replay import Replay
from gnnx.spec.dataset import GENERATED
from gnnx.spec.explain import GraphExplainSpec, LrpExplainSpec
from gnnx.spec.load import dump_spec
from gnnx.spec.root import Spec
from gnnx.workers.solve import open_backend
from gnnx.workers.store import Store

if TYPE_CHECKING:
    from gnnx.lrp.run import FittedLrp
    from gnnx.models.fitted import Fitted


def run_spec(
    spec: Spec, folder: RunFolder | None, emit: Emit = silent, scheduler: str | None = None, resume: bool = False
) -> Result:
    """Run a spec, and store the run if there is a folder. After Ctrl-C the result holds what was finished."""
    run = _Run(spec, folder, emit)
    try:
        if spec.explain is None and spec.expect is None:
            raise SpecError("there is nothing to run: add explain or expect, or use gnnx predict")
        if scheduler is not None and not isinstance(spec.explain, GraphExplainSpec):
            raise UsageError("--scheduler spreads explanations of type mip, search and auto, and this spec has none")
        if folder is not None:
            folder.write_spec(dump_spec(spec))
        if isinstance(spec.explain, GraphExplainSpec):
            run.explain_graphs(spec.explain, scheduler, resume)
        else:
            run.explain_parts()
    except KeyboardInterrupt:
        run.result.interrupted = True
    except GnnxError:
        if folder is not None and not resume and not run.began:
            _withdraw(folder)
        raise
    return run.finish()


def predict_spec(spec: Spec, emit: Emit = silent) -> Result:
    """The model's logits on the dataset, and the checks of `expect` that need no explanation."""
    run = _Run(spec, None, emit)
    dataset = run.load(spec.seed)
    if not len(dataset):
        raise SpecError("the dataset has no graphs to predict on; give it a name or a path", ("dataset",))
    run.result.predictions = summaries.predictions(dataset, run.fit(dataset, ModelChecks(spec.expect, dataset)).logits)
    run.result.expect = overall(check.verdict for check in run.result.checks) if run.result.checks else None
    return run.result


def export_spec(spec: Spec, path: Path, emit: Emit = silent) -> None:
    """Write the MILP of the spec's first target and size."""
    if path.suffix.lower() not in (".mps", ".lp"):
        raise UsageError(f"{path}: the name must end in .mps or .lp")
    if not isinstance(spec.explain, GraphExplainSpec):
        raise SpecError("only an explain of type mip, search or auto has a MILP to export", ("explain",))
    seed = (spec.explain.seeds or (spec.seed,))[0]
    questions = Questions.of(spec, spec.explain, load_dataset(spec.dataset, seed, emit))
    several = len(questions.targets) * len(questions.spaces) > 1
    questions = replace(questions, targets=questions.targets[:1], spaces=questions.spaces[:1])
    questions.check("mip", solver=False)
    problem = questions.tasks(_classifier(spec, questions.dataset, seed, emit), seed)[0].problem
    try:
        engine.export(problem if problem.options.formulation == "textbook" else simplify(problem), path)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error
    others = " Choose another with --set explain.target=... and --set explain.graph.nodes=..." * several
    emit(Note(f"Wrote the MILP for {problem.goals[0].target} at {problem.space.nodes} nodes to {path}.{others}"))


class _Run:
    """Fills in a result step by step, so that an interrupt finds it as complete as it can be."""

    def __init__(self, spec: Spec, folder: RunFolder | None, emit: Emit) -> None:
        self.spec, self.folder, self.emit = spec, folder, emit
        self.result = Result(
            dataset=DatasetInfo(graphs=0), model=ModelInfo(parameters=None), versions=installed_versions()
        )
        self.evidence = Evidence()
        self.began = False

    def load(self, seed: int) -> Dataset:
        dataset = load_dataset(self.spec.dataset, seed, self.emit)
        if not self.result.dataset.name:
            self.result.dataset = summaries.dataset_info(dataset)
        return dataset

    def fit(self, dataset: Dataset, checks: ModelChecks, seed: int | None = None) -> "Fitted | FittedLrp":
        """Train or load a model, and record it. `seed` is given only in a run with `seeds`."""
        spec = self.spec
        if any(layer.kind == "lrp" for layer in spec.model.layers):
            from gnnx.lrp.run import fit

            fitted: Fitted | FittedLrp = fit(spec, dataset, self.emit)
        else:
            fitted = _classifier(spec, dataset, spec.seed if seed is None else seed, self.emit)
        info = summaries.model_info(fitted, seed)
        if self.result.model.parameters is None:
            self.result.model = info
            self.evidence = summaries.evidence(dataset, fitted.logits) if self.folder else Evidence()
        if seed is not None:
            self.result.models = [*self.result.models, info]
        if fitted.curves:
            self.evidence.training.append(Training.model_validate({"seed": seed, "curves": fitted.curves}))
        self.result.checks += checks.on(info, fitted.logits)
        if self.folder is not None:
            fitted.save(self.folder.weights_path(seed))
            self.began = True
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
        fitted = self.fit(dataset, ModelChecks(self.spec.expect, dataset))
        if isinstance(wanted, LrpExplainSpec) and self.checks_hold:
            from gnnx.lrp.run import explain

            result.substructures, result.locations = explain(self.spec, dataset, cast("FittedLrp", fitted), self.emit)

    def explain_graphs(self, wanted: GraphExplainSpec, scheduler: str | None, resume: bool) -> None:
        spec, folder, result = self.spec, self.folder, self.result
        result.explanations = []
        reopen = resume and folder is not None and folder.result_path.exists() and not folder.read_result().interrupted
        with closing(open_backend(scheduler)) as backend:
            replays, questions = [], None
            for seed in wanted.seeds or (None,):
                if questions is None or spec.dataset.name in GENERATED:
                    questions = Questions.of(spec, wanted, self.load(spec.seed if seed is None else seed))
                    questions.check(wanted.type, solver=scheduler is None)
                    checks, result.objective = ModelChecks(spec.expect, questions.dataset), questions.objective
                replays.append(Replay(questions, cast("Fitted", self.fit(questions.dataset, checks, seed)), seed))
            if not self.checks_hold:
                return
            log, store = (str(folder.log_path.absolute()), Store(folder.resume_path)) if folder else (None, None)
            if folder is not None:
                folder.log_path.touch()
            result.explanations, result.interrupted = explain_all(
                replays, backend, self.emit, self._store, log, store, reopen
            )
        result.stability = stability(result.explanations) if wanted.seeds else []

    def finish(self) -> Result:
        result, folder = self.result, self.folder
        if self.spec.expect is not None:
            verdicts = [check.verdict for check in result.checks] + [entry.verdict for entry in result.explanations]
            unfinished = result.interrupted and not result.explanations
            result.expect = overall([*verdicts, "undecided" if unfinished else "holds"])
        result = Result.model_validate({name: getattr(result, name) for name in result.model_fields_set})
        if folder is not None:
            from gnnx.report.files import write_report

            result.run_folder = str(folder.path)
            try:
                folder.write_evidence(self.evidence)
                write_report(folder, result, self.evidence, dump_spec(self.spec))
            except KeyboardInterrupt:
                result.interrupted = True
            finally:
                folder.write_result(result)
        return result

    def _store(self, entry: Explanation) -> None:
        if self.folder is not None:
            from gnnx.report.files import write_explanation

            write_explanation(self.folder, entry)


def _classifier(spec: Spec, dataset: Dataset, seed: int, emit: Emit) -> "Fitted":
    from gnnx.models.fitted import obtain_model

    return obtain_model(spec.model, dataset, seed, emit, input_columns(spec, dataset))


def _withdraw(folder: RunFolder) -> None:
    """Leave nothing behind a run that was refused, so that the same `--out` can be used again."""
    folder.spec_path.unlink(missing_ok=True)
    (folder.path / VERSIONS).unlink(missing_ok=True)
    with suppress(OSError):
        folder.path.rmdir()
