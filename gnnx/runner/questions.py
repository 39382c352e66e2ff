"""Turns `explain` into tasks for the engines, and checks before any training that the engines can take them."""

from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from gnnx.data.dataset import Dataset
from gnnx.engines.problem import Options, Problem
from gnnx.engines.solvers.registry import require
from gnnx.errors import SpecError
from gnnx.graphs.graph import Floats
from gnnx.graphs.space import GraphSpace
from gnnx.models.lower import blank_network
from gnnx.network.goal import Goal
from gnnx.network.layers import Network
from gnnx.results.models import Objective
from gnnx.runner.spaces import index_of, spaces_of
from gnnx.runner.starts import dataset_starts, path_start
from gnnx.spec.explain import GraphExplainSpec, RegulariseSpec
from gnnx.spec.root import Spec
from gnnx.workers.tasks import Task

if TYPE_CHECKING:
    from gnnx.models.fitted import Fitted

ENGINES = {"mip": "gnnx.engines.milp.engine", "search": "gnnx.engines.search.exact"}


def input_columns(spec: Spec, dataset: Dataset) -> int:
    """The dataset's width, unless it has neither graphs nor types and the spec asks for feature vectors."""
    features = spec.explain.graph.features if isinstance(spec.explain, GraphExplainSpec) else None
    if len(dataset) or dataset.node_types or features is None or features.kind in ("constant", "one-hot"):
        return dataset.width
    from gnnx.models.fitted import input_width

    return input_width(spec.model)


@dataclass(frozen=True)
class Questions:
    """All that a spec asks of one dataset, resolved but for the weights."""

    spec: Spec
    explain: GraphExplainSpec
    dataset: Dataset
    width: int
    targets: list[int]
    spaces: list[GraphSpace]
    objective: Objective

    @classmethod
    def of(cls, spec: Spec, explain: GraphExplainSpec, dataset: Dataset) -> "Questions":
        names = dataset.classes if explain.target == "all" else explain.target
        targets = sorted(index_of("class", name, dataset.classes, ("explain", "target")) for name in names)
        width = input_columns(spec, dataset)
        spaces = spaces_of(explain.graph, dataset, width)
        if not spaces[0].features.discrete and explain.top > 1:
            raise SpecError("top needs discrete features, and this dataset's are continuous", ("explain", "top"))
        return cls(spec, explain, dataset, width, targets, spaces, _objective(explain, dataset))

    @property
    def node_types(self) -> tuple[str, ...] | None:
        return self.dataset.node_types if self.spaces[0].features.kind == "one-hot" else None

    def check(self, engine: str, solver: bool = True) -> None:
        """Raise if a problem is past what the engine takes or, with `solver`, if its solver is missing here."""
        if solver and engine != "search":
            require(self.explain.solver.name)
        network = blank_network(self.spec.model, self.width, len(self.dataset.classes))
        centres = dict.fromkeys(self.targets, np.zeros(len(network.head[0].weight)))
        for space in reversed(self.spaces):
            problem, refusals = self._problem(network, space, centres, self.spec.seed, None), []
            for name in ENGINES if engine == "auto" else [engine]:
                try:
                    import_module(ENGINES[name]).check(problem)
                    break
                except SpecError as refusal:
                    refusals.append(refusal)
            else:
                raise SpecError(" ".join(map(str, refusals)), refusals[0].key or ("explain", "graph", "nodes"))

    def tasks(self, fitted: "Fitted", seed: int, log: str | None = None) -> list[Task]:
        """One task for each size."""
        solver = self.explain.solver
        centres = {target: self._centre(fitted, target) for target in self.targets if self.objective.embedding}
        tasks = []
        for space in self.spaces:
            starts = path_start(space) if solver.start == "path" else ()
            if solver.start == "dataset":
                starts = dataset_starts(space, self.dataset, seed)
            problem = self._problem(fitted.network, space, centres, seed, log)
            improve = solver.start == "search"
            tasks.append(Task(problem, self.explain.type, solver.time_limit, solver.threads, starts, improve))
        return tasks

    def _problem(
        self, network: Network, space: GraphSpace, centres: dict[int, Floats], seed: int, log: str | None
    ) -> Problem:
        solver, expect = self.explain.solver, self.spec.expect
        wanted = expect.objective if expect is not None and expect.status is None else None
        return Problem(
            network,
            space,
            tuple(self._goal(target, centres.get(target)) for target in self.targets),
            self.explain.top,
            wanted.min if wanted else None,
            wanted.max if wanted else None,
            Options(solver.name, solver.formulation, gap=solver.gap, seed=seed, log=log),
        )

    def _goal(self, target: int, centre: Floats | None) -> Goal:
        classes, objective = self.dataset.classes, self.objective
        goal = Goal.margin(classes[target], target, len(classes))
        if objective.weights is not None:
            goal = replace(goal, rows=np.array([list(objective.weights.values())]))
        elif objective.kind == "logit":
            goal = replace(goal, rows=np.eye(len(classes))[[target]])
        centre = centre if objective.embedding else None
        return replace(goal, edge_cost=objective.edges, distance_cost=objective.embedding, centre=centre)

    def _centre(self, fitted: "Fitted", target: int) -> Floats:
        rows = fitted.train_index[self.dataset.targets[fitted.train_index] == target]
        if not len(rows):
            message = f"the class {self.dataset.classes[target]} has no training graphs, so it has no mean embedding"
            raise SpecError(message, ("explain", "regularise", "embedding"))
        return fitted.embeddings[rows].mean(axis=0)


def _objective(explain: GraphExplainSpec, dataset: Dataset) -> Objective:
    given, costs, key = (
        explain.objective,
        explain.regularise or RegulariseSpec.model_validate({}),
        ("explain", "objective"),
    )
    if isinstance(given, str):
        return Objective(kind=given, edges=costs.edges, embedding=costs.embedding)
    if isinstance(given, tuple):
        if len(given) != len(dataset.classes):
            raise SpecError(f"has {len(given)} weights for {len(dataset.classes)} classes", key)
        given = dict(zip(dataset.classes, given, strict=True))
    for name in given:
        index_of("class", name, dataset.classes, (*key, name))
    weights = {name: given.get(name, 0.0) for name in dataset.classes}
    return Objective(kind="weights", weights=weights, edges=costs.edges, embedding=costs.embedding)
