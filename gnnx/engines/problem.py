"""What an engine is asked. Everything here pickles, and holds no torch."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gnnx.graphs.graph import Bools, Floats, Graph
from gnnx.graphs.space import GraphSpace
from gnnx.network import evaluate, intervals
from gnnx.network.goal import Goal
from gnnx.network.network import Network

TOLERANCE = 1e-4

Status = Literal["optimal", "feasible", "infeasible", "unknown"]
SolverName = Literal["highs", "cbc", "scip", "gurobi"]


def tolerance(value: float) -> float:
    """How far above `value` a bound may lie and still prove it, and how near a tie is."""
    return TOLERANCE * max(1.0, abs(value))


def status_of(objective: float | None, bound: float) -> Status:
    """The one place where a status is decided."""
    if objective is None:
        return "infeasible" if bound == -np.inf else "unknown"
    return "optimal" if bound - objective <= tolerance(objective) else "feasible"


@dataclass(frozen=True)
class Options:
    """How to solve. `gap` is relative, as `tolerance` is; `log` names a file that solvers append to."""

    solver: SolverName = "highs"
    formulation: Literal["auto", "textbook"] = "auto"
    threads: int = 1
    gap: float = 0.0
    seed: int = 0
    log: str | None = None


@dataclass(frozen=True, eq=False)
class Problem:
    """For each goal, find the `top` best graphs of the space, no two isomorphic.

    With `at_least` or `at_most`, the question is only whether each rank's objective lies between them.
    """

    network: Network
    space: GraphSpace
    goals: tuple[Goal, ...]
    top: int = 1
    at_least: float | None = None
    at_most: float | None = None
    options: Options = Options()

    def scores(self, goal: Goal, adjacency: Bools, features: Floats) -> Floats:
        """The objective of one graph, or of each in a stack, in float64."""
        embedding = evaluate.embed(self.network, adjacency, features)
        return goal.value(evaluate.classify(self.network, embedding), embedding, self.space.edge_count(adjacency))

    def score(self, goal: Goal, graph: Graph) -> float:
        return float(self.scores(goal, graph.adjacency, graph.features))

    def interval_bound(self, goal: Goal) -> float:
        """The bound that plain interval propagation gives."""
        _, head = intervals.propagate(self.network, self.space)
        edges = max(-goal.edge_cost * count for count in self.space.edge_range)
        return float(head.states[-1].times(goal.rows.T).upper.min()) + edges
