"""What an engine is asked. Everything here pickles, and holds no torch."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gnnx.graphs.batch import Batch, Scorer
from gnnx.graphs.graph import Floats, Graph
from gnnx.graphs.space import GraphSpace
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
    `model` reads the space's own rows: features, or one-hot labels. It is a `Network` unless it could not be traced.
    Labels with the same entry in `node_inputs`, or in `edge_inputs`, are the same input to the user's model; if either
    is empty, all its labels differ.
    """

    model: Scorer
    space: GraphSpace
    goals: tuple[Goal, ...]
    top: int = 1
    at_least: float | None = None
    at_most: float | None = None
    options: Options = Options()
    node_inputs: tuple[int, ...] = ()
    edge_inputs: tuple[int, ...] = ()

    @property
    def traced(self) -> bool:
        return isinstance(self.model, Network)

    @property
    def network(self) -> Network:
        """The model as operations. Ask `traced` first."""
        assert isinstance(self.model, Network)
        return self.model

    def scores(self, goal: Goal, graphs: Graph) -> Floats:
        """The objective of each graph in a stack, in float64."""
        batch = Batch.of(graphs, self.space.edge_labels)
        return goal.value(*self.model(batch), batch.edge_counts(self.space.undirected))

    def score(self, goal: Goal, graph: Graph) -> float:
        return float(self.scores(goal, graph)[0])
