"""The best graphs near each source, or on a scaffold."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from gnnx.analysis.warnings import warnings_for
from gnnx.engines.ledger import Standing
from gnnx.engines.near import engine
from gnnx.engines.near.objective import Rivals, for_milp
from gnnx.engines.near.typed import MoleculeProblem
from gnnx.engines.problem import Problem, tolerance
from gnnx.errors import SpecError
from gnnx.events import Note, Step
from gnnx.graphs.batch import Batch
from gnnx.graphs.derivatives import DerivedSpace, Family, graph_of
from gnnx.graphs.edits import EditBall
from gnnx.graphs.graph import Floats, Graph
from gnnx.graphs.molecule_edits import MoleculeBall
from gnnx.graphs.scaffolds import Scaffold
from gnnx.graphs.space import GraphSpace
from gnnx.network.goal import Goal
from gnnx.results.graph import ResultGraph
from gnnx.results.models import Explanation, ResultWarning
from gnnx.results.near import Change, Origin, Robustness
from gnnx.runner.near_changes import graph_changes, molecule_changes, scaffold_changes, written_molecule
from gnnx.runner.near_sources import GraphSource, MoleculeSource, Source, sources_of
from gnnx.runner.near_spaces import derived_space, elements_of, graph_space, molecule_ball, scaffold_of
from gnnx.runner.near_tasks import NearTasks
from gnnx.runner.replay import Replay
from gnnx.runner.session import Session
from gnnx.runner.setting import TYPE, Setting
from gnnx.spec.checks.near import NO_MILP, NO_MOLECULES, SCAFFOLD, edit_errors
from gnnx.workers.tasks import Answer, Task

if TYPE_CHECKING:
    from gnnx.models.fitted import Fitted

FILED = 12  # the first so many entries get files of their own
SCORED_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class SourceTask:
    """One source's task, with what the model makes of the source. A scaffold has none."""

    task: Task
    source: Source | None = None
    origin: Origin | None = None
    warnings: tuple[ResultWarning, ...] = ()


@dataclass(frozen=True, eq=False)
class Sources:
    """`allowed` has each source's space or family of molecules, or the scaffold alone."""

    setting: Setting
    sources: list[Source]
    allowed: list[GraphSpace | Family]

    @classmethod
    def of(cls, setting: Setting) -> "Sources":
        spec, dataset = setting.explain.graph, setting.dataset
        if spec.scaffold is not None and (not dataset.is_molecular or dataset.featuriser is None):
            raise SpecError(f"a scaffold {NO_MOLECULES}", SCAFFOLD)
        if dataset.is_molecular and setting.explain.type == "mip":
            raise SpecError(NO_MILP, TYPE)
        if spec.edits is None:
            return cls(setting, [], [scaffold_of(setting)])._checked()
        for finding in edit_errors(spec.edits, dataset.is_molecular):
            raise SpecError(finding.message, finding.key)
        sources = sources_of(spec, setting.encoding)
        elements = elements_of(spec.edits, dataset) if dataset.is_molecular else ()
        allowed: list[GraphSpace | Family] = [
            graph_space(setting, each, spec.edits)
            if isinstance(each, GraphSource)
            else molecule_ball(each, spec.edits, elements)
            for each in sources
        ]
        return cls(setting, sources, allowed)._checked()

    def explain(self, fitted: "Fitted", seed: int | None, session: Session) -> tuple[list[Explanation], bool]:
        subjects = {subject.task: subject for subject in self.subjects(fitted, seed, session.log)}
        replay, filed, entries = Replay(self.setting, fitted, seed), list(subjects)[:FILED], {}
        what = "Searching near the sources" if self.sources else "Filling the scaffold"
        if changed := sum(bool(subject.warnings) for subject in subjects.values()):
            session.emit(Note(f"Dropping stereochemistry changes the predicted class of {changed} of the sources."))

        def receive(task: Task, _: int, answer: Answer) -> None:
            entries[task] = list(_Entries(replay, subjects[task], answer))
            for entry in entries[task][: max(1, FILED // len(filed))] if task in filed else ():
                session.on_explanation(entry)
            session.emit(Step(what, len(entries), len(subjects)))

        session.emit(Step(what, 0, len(subjects)))
        interrupted = session.solve(list(subjects), receive)
        return [entry for task in subjects for entry in entries[task]], interrupted

    def export_problem(self, fitted: "Fitted") -> Problem:
        """That of the first source, with its whole budget."""
        problem = next(self.subjects(fitted)).task.problem
        return for_milp(problem, problem.goals[0])

    @property
    def _targets(self) -> list[int]:
        """None, where the goal is whichever other class does best. Only a classifier's margin has such a goal."""
        setting = self.setting
        if setting.targets or (self.sources and setting.objective.kind == "margin"):
            return setting.targets
        return list(range(1 if setting.objective.kind == "weights" else len(setting.names)))

    def _checked(self) -> "Sources":
        """Raise what can be known before any training."""
        setting = self.setting
        if not self._targets and setting.objective.embedding:
            message = "needs explain.target beside near, to say whose mean embedding to stay close to"
            raise SpecError(message, ("explain", "regularise", "embedding"))
        if isinstance(first := self.allowed[0], Family):
            derived_space(setting, first, 1)
        elif setting.blank is not None:
            space = max((each for each in self.allowed if isinstance(each, GraphSpace)), key=lambda each: each.nodes)
            goal = setting.goal((self._targets or [0])[0], None)
            problem = setting.problem(setting.encoding.bound(setting.blank), space, [goal], setting.spec.seed, None)
            engine.check(problem, setting.explain.type == "mip")
        return self

    def subjects(self, fitted: "Fitted", seed: int | None = None, log: str | None = None) -> Iterator[SourceTask]:
        setting, tasks = self.setting, NearTasks(self.setting, fitted, seed, log)
        goals = [setting.goal(target, fitted) for target in self._targets]
        if not self.sources:
            yield from (SourceTask(tasks.of_molecules(self.allowed[0], goal)) for goal in goals)  # type: ignore[arg-type]
        budget = setting.explain.graph.edits.max if setting.explain.graph.edits else 0
        for place, (rows, logits, embedding) in enumerate(self._scores(fitted)):
            source, allowed = self.sources[place], self.allowed[place]
            graph = _written(setting, allowed, _source_graph(allowed), rows)
            predicted = setting.names[int(logits.argmax())] if setting.dataset.classes else None
            warnings = _stereo_warnings(source, logits, setting, fitted)
            for goal in goals or [self._rivals(int(logits.argmax()))]:
                task = (
                    tasks.of_molecules(allowed, goal) if isinstance(allowed, Family) else tasks.of_graph(allowed, goal)
                )
                if setting.blank is None:
                    self._check_module(task.problem, fitted)
                origin = Origin(
                    graph=graph,
                    place=place,
                    searched=budget,
                    name=source.name,
                    predicted=predicted,
                    logits=logits.tolist(),
                    objective=float(goal.value(logits, embedding, len(graph.edges))),
                    budget=budget,
                )
                yield SourceTask(task, source, origin, warnings)

    def _check_module(self, problem: Problem, fitted: "Fitted") -> None:
        mip = self.setting.explain.type == "mip"
        if mip and not problem.traced:
            self.setting.check(problem, fitted)
        engine.check(problem, mip)

    def _scores(self, fitted: "Fitted") -> Iterator[tuple[Batch, Floats, Floats]]:
        """Each source's rows, logits and embedding."""
        encoding, featuriser = self.setting.encoding, self.setting.dataset.featuriser
        for start in range(0, len(self.sources), SCORED_AT_ONCE):
            rows = [
                encoding.rows(each.graph) if isinstance(each, GraphSource) else featuriser(each.smiles)  # type: ignore[misc]
                for each in self.sources[start : start + SCORED_AT_ONCE]
            ]
            yield from zip(rows, *fitted.scorer(Batch.join(rows)), strict=True)

    def _rivals(self, predicted: int) -> Goal:
        names = self.setting.names
        goal = Rivals.of(names[1 - predicted] if len(names) == 2 else f"not {names[predicted]}", predicted, len(names))
        return replace(goal, edge_cost=self.setting.objective.edges)


class _Entries:
    """A subject's explanations, one for each rank as far as the first that is proved not to exist."""

    def __init__(self, replay: Replay, subject: SourceTask, answer: Answer) -> None:
        self.replay, self.setting, self.subject, self.problem = replay, replay.setting, subject, subject.task.problem
        space = self.problem.space
        self.allowed = space.family if isinstance(space, DerivedSpace) else space
        self.answer = replace(answer, standing=self._honest(answer.standing))

    def __iter__(self) -> Iterator[Explanation]:
        for rank in range(1, self.problem.top + 1):
            yield (entry := self._entry(rank))
            if entry.status == "infeasible":
                return

    @property
    def _stops(self) -> bool:
        edits = self.setting.explain.graph.edits
        return edits is not None and edits.stop is not None

    def _honest(self, standing: Standing) -> Standing:
        """Under `stop: flip`, a flip is not optimal until no smaller one is left, however good it is."""
        if not self._stops or standing.value(1) <= 0:
            return standing
        smallest = len(self._changes(standing.found[0].graph)) <= standing.cleared + 1
        close = standing.rest <= standing.value(1) + tolerance(standing.value(1))
        return replace(standing, rest=math.inf) if close and not smallest else standing

    def _entry(self, rank: int) -> Explanation:
        problem, standing, subject = self.problem, self.answer.standing, self.subject
        graph = standing.found[rank - 1].graph if rank <= len(standing.found) else None
        rows_of = problem.rows if isinstance(problem, MoleculeProblem) else self.setting.encoding.rows
        rows = None if graph is None else rows_of(graph)
        entry = self.replay.proved(problem, problem.goals[0], self.answer, rank, rows)
        entry.source = None if subject.source is None else subject.source.position
        if graph is not None and rows is not None:
            entry.graph, entry.changes = _written(self.setting, self.allowed, graph, rows), self._changes(graph)
            self._judge(entry)
        if subject.origin is not None:
            entry.origin = self._origin(subject.origin, entry, graph)
            entry.edits = None if entry.changes is None else len(entry.changes)
            entry.flipped = entry.objective is not None and entry.objective > 0
            entry.nodes = entry.nodes if graph is not None else subject.origin.graph.nodes
        entry.warnings += subject.warnings
        return entry

    def _judge(self, entry: Explanation) -> None:
        """Give it the class that it favours, its margin and its warnings. Staying robust is nothing to warn of."""
        setting, goal, logits = self.setting, self.problem.goals[0], np.array(entry.logits)
        if isinstance(goal, Rivals):
            entry.target = setting.names[int(goal.rows[(goal.rows @ logits).argmax()].argmax())]
        entry.margin = float((setting.margin(setting.names.index(entry.target)).rows @ logits).min())
        found = warnings_for(entry, self.answer.standing.tied(entry.rank), [], setting.objective, observed=False)
        entry.warnings += [warning for warning in found if warning.code != "negative-margin"]

    def _origin(self, origin: Origin, entry: Explanation, graph: Graph | None) -> Origin:
        standing, allowed = self.answer.standing, self.allowed
        made = allowed.replay(graph.derivation) if graph and isinstance(allowed, MoleculeBall) else None
        proved = standing.cleared >= 0 and all(warning.code != "not-invariant" for warning in entry.warnings)
        robust_to = origin.budget if entry.rank == 1 and entry.bound is not None and entry.bound <= 0 else None
        robust_to = origin.budget if entry.rank == 1 and entry.status == "infeasible" else robust_to
        found = {
            "robust_to": standing.cleared if robust_to is None and proved else robust_to,
            "flips_at": standing.flips_at,
            "searched": standing.flips_at if self._stops and standing.flips_at is not None else origin.budget,
            "single_edits": [value - origin.objective if math.isfinite(value) else None for value in standing.singles],
            "node_map": made.numbers if made else list(range(graph.nodes if graph else 0)),
        }
        return origin.model_copy(update=found)

    def _changes(self, graph: Graph) -> list[Change]:
        allowed, encoding = self.allowed, self.setting.encoding
        if isinstance(allowed, Scaffold):
            return scaffold_changes(allowed, graph.derivation)
        if isinstance(allowed, MoleculeBall):
            return molecule_changes(allowed, graph.derivation)
        return graph_changes(_ball(allowed), graph, encoding.node_types, encoding.edge_names)


def robustness(entries: Sequence[Explanation]) -> list[Robustness]:
    """Each source counts once for each target and seed."""
    origins = [entry.origin for entry in entries if entry.rank == 1 and entry.origin is not None]
    robust_to, flips_at = [each.robust_to for each in origins], [each.flips_at for each in origins]
    return Robustness.curve(origins[0].budget, robust_to, flips_at) if origins else []


def _ball(space: GraphSpace | Family) -> EditBall:
    assert isinstance(space, GraphSpace)
    ball = space.constraint(EditBall)
    assert ball is not None
    return ball


def _source_graph(allowed: GraphSpace | Family) -> Graph:
    return graph_of(allowed.molecule(())) if isinstance(allowed, Family) else _ball(allowed).source


def _written(setting: Setting, allowed: GraphSpace | Family, graph: Graph, rows: Batch) -> ResultGraph:
    if isinstance(allowed, Family):
        return written_molecule(allowed.molecule(graph.derivation), rows, setting.dataset)
    return replace(setting.encoding, undirected=allowed.undirected).written(graph)


def _stereo_warnings(source: Source, logits: Floats, setting: Setting, fitted: "Fitted") -> tuple[ResultWarning, ...]:
    dataset = setting.dataset
    if not isinstance(source, MoleculeSource) or not dataset.classes or dataset.featuriser is None:
        return ()
    row = None if source.position is None else dataset.row_of(source.position)
    own = fitted.logits[row] if row is not None else fitted.scorer(dataset.featuriser(source.written))[0][0]
    if own.argmax() == logits.argmax():
        return ()
    written, plain = (dataset.classes[int(each.argmax())] for each in (own, logits))
    message = (
        f"As it is written, the model calls this molecule {written}. Without its stereochemistry and isotopes, which "
        f"edits drop, the model calls it {plain}, and this answer starts from that."
    )
    return (ResultWarning(code="stereochemistry", message=message),)
