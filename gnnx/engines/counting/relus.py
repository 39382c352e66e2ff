"""Piecewise-linear operations flattened to plain ReLUs, with the affine maps between them multiplied out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gnnx.engines.counting import shape
from gnnx.graphs.graph import Bools, Floats
from gnnx.network import operations as ops
from gnnx.network.activations import Rectifier
from gnnx.network.goal import Goal
from gnnx.network.network import Network


@dataclass(frozen=True, eq=False)
class ReluForm:
    """Column j is `x @ inputs[:, j] + relu(units) @ links[:, j] + bias[j]`.

    The first `units` columns are pre-activations, and each reads only earlier ones. The rest are the outputs.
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


class ReluBuilder:
    """Builds a form of at most `capacity` ReLUs. `inputs` has an expression for each run of inputs.

    An expression is a matrix with a column for each value, and a row for each input, for 1 and for each ReLU.
    """

    def __init__(self, widths: Sequence[int], capacity: int) -> None:
        self._count = sum(widths)
        self._basis = np.eye(self._count + 1 + capacity)
        self._units = self._basis[:, :0]
        self.inputs = np.split(self._basis, np.cumsum(widths), axis=1)[:-1]

    def constant(self, values: Floats) -> Floats:
        return np.outer(self._basis[self._count], values)

    def relu(self, expression: Floats) -> Floats:
        start = self._count + 1 + self._units.shape[1]
        self._units = np.hstack([self._units, expression])
        return self._basis[:, start : start + expression.shape[1]]

    def extend(self, known: dict[ops.Operation, Floats], operations: Sequence[ops.Operation]) -> None:
        """Add an expression for each operation. A leaky rectifier of slope s is `s z + (1 - s) relu(z)`."""
        for operation in operations:
            if isinstance(operation, ops.Affine):
                known[operation] = sum(known[x] @ w for x, w in operation.terms) + self.constant(operation.bias)
            else:
                assert isinstance(operation, ops.Activate) and isinstance(operation.function, Rectifier)
                before, slope = known[operation.sources[0]], operation.function.slope
                known[operation] = slope * before + (1.0 - slope) * self.relu(before)

    def finish(self, outputs: Floats) -> ReluForm:
        columns, count = np.hstack([self._units, outputs]), self._count
        return ReluForm(columns[:count], columns[count + 1 : count + 1 + self._units.shape[1]], columns[count])


def unit_count(operations: Sequence[ops.Operation]) -> int:
    return sum(operation.width for operation in operations if isinstance(operation, ops.Activate))


def head_form(network: Network, goal: Goal) -> ReluForm:
    """Takes the network's pools and then the edge count. The objective is the least output.

    The distance to a centre is written with `|z| = 2 relu(z) - z`.
    """
    pools = shape.pools(network)
    head = [each for each in network.operations if each.level == "graph" and each not in pools]
    distances = 0 if goal.centre is None else len(goal.centre)
    builder = ReluBuilder([*(pool.width for pool in pools), 1], unit_count(head) + distances)
    known: dict[ops.Operation, Floats] = dict(zip(pools, builder.inputs, strict=False))
    builder.extend(known, head)
    outputs = known[network.outputs] @ goal.rows.T - goal.edge_cost * builder.inputs[-1]
    if goal.centre is not None and goal.distance_cost:
        assert network.embedding is not None
        offset = known[network.embedding] - builder.constant(goal.centre)
        outputs = outputs - goal.distance_cost * (2 * builder.relu(offset) - offset).sum(axis=1, keepdims=True)
    return builder.finish(outputs)
