"""The objective near a source, as a goal and as a network with one output."""

from dataclasses import dataclass, replace

import numpy as np

from gnnx.engines.problem import Problem
from gnnx.graphs.graph import Floats, Ints
from gnnx.network.activations import Rectifier
from gnnx.network.goal import Goal
from gnnx.network.network import Network
from gnnx.network.operations import Activate, Affine, Operation, linear


@dataclass(frozen=True, eq=False)
class Rivals(Goal):
    """A goal that takes the largest of its rows, not the least: the lead of whichever other class does best."""

    @classmethod
    def of(cls, name: str, predicted: int, classes: int) -> Goal:
        rows = -Goal.margin(name, predicted, classes).rows
        return (Goal if len(rows) == 1 else cls)(name, rows)

    def value(self, logits: Floats, embedding: Floats, edges: Ints | int) -> Floats:
        return (logits @ self.rows.T).max(axis=-1) - self.edge_cost * edges


def scalar(network: Network, goal: Goal) -> Network:
    """The goal, but for its cost of edges, by max(a, b) = a + relu(b - a) and |x| = 2 relu(x) - x."""
    sign = 1.0 if isinstance(goal, Rivals) else -1.0
    value: Operation = linear(network.outputs, goal.rows.T)
    while value.width > 1:
        columns, half = np.eye(value.width), (value.width + 1) // 2
        first, second = columns[:, :half], columns[:, -half:]
        lead = Activate(linear(value, sign * (second - first)), Rectifier())
        value = Affine([(value, first), (lead, sign * np.eye(half))], np.zeros(half))
    if goal.centre is not None and network.embedding is not None:
        away = linear(network.embedding, np.eye(len(goal.centre)), -goal.centre)
        cost = np.full((away.width, 1), goal.distance_cost)
        value = Affine([(value, np.eye(1)), (away, cost), (Activate(away, Rectifier()), -2 * cost)], np.zeros(1))
    return Network(value)


def for_milp(problem: Problem, goal: Goal) -> Problem:
    """The same question with one goal that takes the least of its rows."""
    if not isinstance(goal, Rivals):
        return replace(problem, goals=(goal,))
    return replace(problem, model=scalar(problem.network, goal), goals=(Goal(goal.target, np.eye(1), goal.edge_cost),))
