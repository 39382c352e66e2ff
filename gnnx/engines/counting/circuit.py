"""Piecewise-linear layers flattened to plain ReLUs, with skips and linear layers multiplied out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gnnx.graphs.graph import Bools, Floats
from gnnx.network.goal import Goal
from gnnx.network.layers import LEAKY_SLOPE, Layer, Network

LEAKS = {"none": 1.0, "relu": 0.0, "leaky_relu": LEAKY_SLOPE}
"""The slope below zero of each activation that a circuit can hold."""


@dataclass(frozen=True, eq=False)
class Circuit:
    """Column j is `x @ inputs[:, j] + relu(units) @ links[:, j] + bias[j]`.

    The first `units` columns enter ReLUs, and each reads only earlier ones. The rest are the outputs.
    """

    inputs: Floats
    links: Floats
    bias: Floats

    @property
    def units(self) -> int:
        return len(self.links)

    @cached_property
    def first(self) -> Bools:
        """Which units read no other."""
        return np.count_nonzero(self.links[:, : self.units], axis=0) == 0

    def outputs(self, driven: Floats) -> Floats:
        """The outputs, given `x @ inputs`."""
        columns = driven + self.bias
        for unit in range(self.units):
            columns = columns + max(columns[unit], 0.0) * self.links[unit]
        return columns[self.units :]


class Builder:
    """Builds a circuit of at most `capacity` ReLUs.

    An expression is a matrix with a column for each value, and a row for each input, for 1 and for each ReLU.
    """

    def __init__(self, inputs: int, capacity: int) -> None:
        self._basis = np.eye(inputs + 1 + capacity)
        self._units = self._basis[:, :0]
        self.inputs = self._basis[:, :inputs]

    def constant(self, values: Floats) -> Floats:
        return np.outer(self._basis[self.inputs.shape[1]], values)

    def relu(self, expression: Floats) -> Floats:
        start = self.inputs.shape[1] + 1 + self._units.shape[1]
        self._units = np.hstack([self._units, expression])
        return self._basis[:, start : start + expression.shape[1]]

    def extend(self, states: list[Floats], layers: Sequence[Layer], received: Floats | float = 0.0) -> None:
        """Append each layer's output to `states`. `received` is the message term of the first."""
        for layer in layers:
            before = states[-1] @ layer.weight + self.constant(layer.bias) + received
            leak = LEAKS[layer.activation]
            after = before if leak == 1.0 else leak * before + (1.0 - leak) * self.relu(before)
            states.append(after if layer.skip is None else after + states[layer.skip])
            received = 0.0

    def finish(self, outputs: Floats) -> Circuit:
        columns, count = np.hstack([self._units, outputs]), self.inputs.shape[1]
        return Circuit(columns[:count], columns[count + 1 : count + 1 + self._units.shape[1]], columns[count])


def head_circuit(network: Network, goal: Goal) -> Circuit:
    """Takes the embedding and then the edge count. The objective is the least output."""
    width = len(network.head[0].weight)
    builder = Builder(width + 1, width + sum(layer.width for layer in network.head))
    states = [builder.inputs[:, :width]]
    builder.extend(states, network.head)
    outputs = states[-1] @ goal.rows.T - goal.edge_cost * builder.inputs[:, width:]
    if goal.centre is not None and goal.distance_cost:
        offset = states[0] - builder.constant(goal.centre)
        outputs = outputs - goal.distance_cost * (2 * builder.relu(offset) - offset).sum(axis=1, keepdims=True)
    return builder.finish(outputs)
