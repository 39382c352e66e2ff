"""All that `explain` asks of one dataset, resolved but for the weights, and the tasks that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from gnnx.data.dataset import Dataset
from gnnx.engines.problem import Options, Problem
from gnnx.errors import SpecError
from gnnx.graphs.batch import Scorer
from gnnx.graphs.graph import Floats, Ints
from gnnx.graphs.space import GraphSpace
from gnnx.network.goal import Goal
from gnnx.network.network import Network
from gnnx.results.models import Objective
from gnnx.runner.encoding import Encoding
from gnnx.runner.spaces import index_of, space_of
from gnnx.runner.starts import dataset_starts, path_start
from gnnx.runner.vocabulary import Vocabulary, vocabulary_of
from gnnx.spec.explain import DIRECTIONS, GraphExplainSpec, RegulariseSpec
from gnnx.spec.graph import EnvironmentsSpec
from gnnx.spec.root import Spec
from gnnx.workers.tasks import Task

if TYPE_CHECKING:
    from gnnx.models.fitted import Fitted

ENGINES = {"mip": "gnnx.engines.milp.engine", "search": "gnnx.engines.search.exact"}
TYPE = ("explain", "type")


@dataclass(frozen=True, eq=False)
class Setting:
    """`explain` has the defaults that rest on the data written in. `blank` has the shape of a declared network."""

    spec: Spec
    explain: GraphExplainSpec
    encoding: Encoding
    objective: Objective
    blank: Network | None = None

    @classmethod
    def of(cls, spec: Spec, dataset: Dataset, width: int, reads_edges: bool, blank: Network | None = None) -> "Setting":
        assert isinstance(spec.explain, GraphExplainSpec)
        explain = _with_defaults(spec.explain, dataset)
        encoding = Encoding.of(explain.graph, vocabulary_of(explain.graph, dataset), width, reads_edges)
        if not encoding.features.discrete and explain.top > 1 and not explain.graph.derived:
            raise SpecError("top needs discrete features, and this dataset's are continuous", ("explain", "top"))
        return cls(spec, explain, encoding, _objective(explain, dataset), blank)

    @property
    def dataset(self) -> Dataset:
        return self.encoding.dataset

    @property
    def vocabulary(self) -> Vocabulary:
        return self.encoding.vocabulary

    @property
    def names(self) -> tuple[str, ...]:
        """Every target that there could be, in order."""
        return self.dataset.classes or DIRECTIONS

    @property
    def targets(self) -> list[int]:
        """The positions in `names` of those asked for. There are none where `near` has no target."""
        names = self.names if self.explain.target == "all" else self.explain.target or ()
        return sorted(index_of("class", name, self.names, ("explain", "target")) for name in names)

    def seed(self, given: int | None) -> int:
        """The seed of one model, which is given only in a run with `seeds`."""
        return self.spec.seed if given is None else given

    def space(self, nodes: int) -> GraphSpace:
        return space_of(self.explain.graph, self.encoding, nodes)

    def margin(self, target: int) -> Goal:
        """The target's lead over the other classes. For a regression it is the prediction, or minus that."""
        if self.dataset.classes:
            return Goal.margin(self.names[target], target, len(self.names))
        return Goal(self.names[target], np.array([[(1.0, -1.0)[target]]]))

    def goal(self, target: int, fitted: "Fitted | None") -> Goal:
        """The objective for a target. Without a model, it has only the right shape."""
        goal, objective = self.margin(target), self.objective
        if objective.weights is not None:
            goal = replace(goal, rows=np.array([list(objective.weights.values())]))
        elif objective.kind == "logit":
            goal = replace(goal, rows=np.eye(len(self.names))[[target]])
        centre = self._centre(target, fitted) if objective.embedding else None
        return replace(goal, edge_cost=objective.edges, distance_cost=objective.embedding, centre=centre)

    def examples(self, target: int, rows: Ints) -> Ints:
        """Those of the dataset's rows that are of the target's class. For a regression, all are."""
        return rows[self.dataset.targets[rows] == target] if self.dataset.classes else rows

    def problem(self, model: Scorer, space: GraphSpace, goals: Sequence[Goal], seed: int, log: str | None) -> Problem:
        solver, expect = self.explain.solver, self.spec.expect
        wanted = expect.objective if expect is not None and expect.status is None else None
        return Problem(
            model,
            space,
            tuple(goals),
            top=self.explain.top,
            at_least=wanted.min if wanted else None,
            at_most=wanted.max if wanted else None,
            options=Options(solver.name, solver.formulation, gap=solver.gap, seed=seed, log=log),
            node_inputs=self.vocabulary.node_inputs,
            edge_inputs=self.encoding.edge_inputs,
        )

    def task(self, fitted: "Fitted", space: GraphSpace, goals: Sequence[Goal], seed: int, log: str | None) -> Task:
        solver = self.explain.solver
        model = self.encoding.model(fitted, space.nodes, goals, solver.device)
        starts = path_start(space) if solver.start == "path" else ()
        if solver.start == "dataset":
            starts = tuple(self.vocabulary.allowed(space).values()) or dataset_starts(space, self.dataset, seed)
        problem = self.problem(model, space, goals, seed, log)
        return Task(problem, self.explain.type, solver.time_limit, solver.threads, starts, solver.start == "search")

    def check(self, problem: Problem, fitted: "Fitted | None" = None) -> None:
        """Raise unless the spec's engine takes the problem or, for `auto`, one of them does."""
        engine, refusals = self.explain.type, []
        if engine == "mip" and not problem.traced:
            raise SpecError(f"mip needs the model as operations, and {_obstacle(fitted)}. Use type: search.", TYPE)
        for name in ENGINES if engine == "auto" else [engine]:
            try:
                import_module(ENGINES[name]).check(problem)
                return
            except SpecError as refusal:
                refusals.append(refusal)
        raise SpecError(" ".join(map(str, refusals)), refusals[0].key or ("explain", "graph", "nodes"))

    def _centre(self, target: int, fitted: "Fitted | None") -> Floats:
        key = ("explain", "regularise", "embedding")
        if fitted is None:
            return np.zeros(self.blank.embedding.width if self.blank and self.blank.embedding else 0)
        if not fitted.embeddings.shape[1]:
            raise SpecError("gnnx found no pooled embedding in this module", key)
        if not len(rows := self.examples(target, fitted.train_index)):
            raise SpecError(f"the class {self.names[target]} has no training graphs, so it has no mean embedding", key)
        return fitted.embeddings[rows].mean(axis=0)


def _obstacle(fitted: "Fitted | None") -> str:
    if fitted is not None and fitted.untraced:
        return f"this module could not be traced: {fitted.untraced.rstrip('.')}"
    if fitted is not None and fitted.shifted:
        return "this objective rests on the module's final softmax, which has none"
    return "here a function makes each molecule's rows, or the trace does not hold at this size"


def _with_defaults(explain: GraphExplainSpec, dataset: Dataset) -> GraphExplainSpec:
    """A featuriser's rows exist only for real atoms and bonds, so its molecules are built from those observed."""
    graph = explain.graph
    if dataset.feature_kind != "molecular" or graph.derived:
        return explain
    defaults = {"environments": EnvironmentsSpec(), "rings": "observed"}
    graph = graph.model_copy(update={key: value for key, value in defaults.items() if getattr(graph, key) is None})
    return explain.model_copy(update={"graph": graph})


def _objective(explain: GraphExplainSpec, dataset: Dataset) -> Objective:
    given, key = explain.objective, ("explain", "objective")
    costs = (explain.regularise or RegulariseSpec.model_validate({})).model_dump()
    if not dataset.classes:
        if given != "margin":
            raise SpecError("a regression has one output; its target is highest or lowest", key)
        return Objective(kind="prediction", **costs)
    if isinstance(given, str):
        return Objective(kind=given, **costs)
    if isinstance(given, tuple):
        if len(given) != len(dataset.classes):
            raise SpecError(f"has {len(given)} weights for {len(dataset.classes)} classes", key)
        given = dict(zip(dataset.classes, given, strict=True))
    for name in given:
        index_of("class", name, dataset.classes, (*key, name))
    return Objective(kind="weights", weights={name: given.get(name, 0.0) for name in dataset.classes}, **costs)
