"""CROWN bounds that hold for every graph of a space, at a cost that hardly depends on its size.

Nodes are told apart only by how many messages they receive. A linear function of one row of a value is substituted
back through the operations' relaxations until it meets the table or the inputs, where its largest value is exact.
"""

import math
from functools import partial

import numpy as np

from gnnx.clock import Clock
from gnnx.graphs.graph import Floats
from gnnx.graphs.space import GraphSpace
from gnnx.linear.interval import ROUNDING, Interval
from gnnx.network.goal import Goal
from gnnx.network.intervals import Spans
from gnnx.network.network import Network
from gnnx.network.operations import Activate, Affine, Input, Operation, Rowwise
from gnnx.network.relaxation import Cases, Relaxation, Substituted
from gnnx.network.table import tabulate

WORK = 2e9  # multiplications, which decide how far back a function is carried and how long a table may be
MOST_ROWS = 30_000
MOST_REACH = 4

Directions = dict[Operation, Floats]
"""Linear functions, a row each, as their coefficients on the values of one node, arc or graph."""


class EmptySpaceError(Exception):
    """The constraints plainly leave no graph."""


class SpaceBounds:
    """The `spans` of a network's operations over a space. A node value's has a row for each of `degrees`, in messages.

    `sizes` are the summed magnitudes of the terms behind each entry, which limit its rounding. Once the clock has run
    out, the remaining operations get plain intervals.
    """

    def __init__(self, network: Network, space: GraphSpace, clock: Clock | None = None) -> None:
        self.network, self.space, self._clock = network, space, clock or Clock()
        local = [operation for operation in network.operations if operation.level != "graph"]
        refined = [each for each in local if isinstance(each, Affine) and self._worth_refining(each)]
        cost = 4 * sum(max(weight.size for weight in each.weights) * each.width for each in refined) + 1
        self._reach = int(np.clip(math.log2(WORK / cost), 0, MOST_REACH))
        branches = 2 ** min(max(network.depth - 2, 0), self._reach)
        widest = max(operation.width for operation in local)
        self.table = tabulate(network, space, min(MOST_ROWS, WORK / widest**2 / branches))
        self._tabled = {} if self.table is None else self.table.values
        self.degrees = space.message_counts if self.table is None else np.unique(self.table.rows.degrees)
        self._require_graphs()
        self._cases = Cases(space, self.degrees, self.degrees)
        self._rows = [np.flatnonzero(self.table.rows.degrees == d) for d in self.degrees] if self.table else []
        self.spans: Spans = {}
        self.sizes: dict[Operation, Floats] = {}
        self._relaxations: dict[Operation, Relaxation] = {}
        self._bends: dict[Operation, int] = {}  # the hops of the last relaxed activation behind each value, or -1
        for operation in network.operations:
            self._add(operation)

    def support(self, operation: Operation, directions: Floats) -> Floats:
        """An upper limit on each function of one of the operation's rows, of shape (case, function)."""
        stage = max(self._bends[operation], self.network.hops[operation] - (operation.level != "graph"))
        floors = {stage - self._reach} if self._bends[operation] >= 0 else {stage}
        floors |= set() if operation.level == "graph" else {stage}
        limits = np.min([self._substitute({operation: directions}, floor) for floor in floors], axis=0)
        return limits + ROUNDING * np.abs(directions) @ self.sizes[operation].max(axis=0)

    def leads(self, goal: Goal) -> Interval:
        """The range of each of the goal's rows."""
        outputs = self.network.outputs
        return self.spans[outputs].times(goal.rows.T).meet(self._extent(outputs, goal.rows))[0]

    def bound(self, goal: Goal) -> float:
        """An upper limit on the goal's objective."""
        edges = max(-goal.edge_cost * count for count in self.space.edge_range)
        distance = (
            0.0 if self.network.embedding is None else goal.least_distance_cost(self.spans[self.network.embedding][0])
        )
        return float(self.leads(goal).upper.min() + edges - distance)

    def _require_graphs(self) -> None:
        space, (least, most) = self.space, self.space.count_range.T
        counted = (least <= most).all() and least.sum() <= space.nodes <= most[space.usable_types].sum()
        if not (counted and len(self.degrees) and space.edge_range[0] <= space.edge_range[1]):
            raise EmptySpaceError

    def _worth_refining(self, operation: Operation) -> bool:
        """Whether its range decides a relaxation or a big-M, and is not just the image of another."""
        readers = self.network.readers[operation]
        if isinstance(operation, Affine):
            return any(not reader.linear or reader.hop for reader in readers)
        return operation.linear and any(not reader.linear for reader in readers)

    def _add(self, operation: Operation) -> None:
        spans, sizes = [self.spans[x] for x in operation.sources], [self.sizes[x] for x in operation.sources]
        shape = (len(self.degrees) if operation.level == "node" else 1, operation.width)
        if isinstance(operation, Rowwise):
            relaxation = self._relaxations[operation] = operation.relax_rows(*spans, alike=True)
            span, size = relaxation.span, relaxation.size(*sizes)
        else:
            span = operation.interval(self._cases, *spans)
            size = operation.interval(self._cases, *(Interval(-each, each) for each in sizes)).magnitude
        self.spans[operation], self.sizes[operation] = span.spread(shape), np.broadcast_to(size, shape)
        bend = max((self._bends[source] for source in operation.sources), default=-1)
        bend = self.network.hops[operation] if isinstance(operation, Activate) else bend
        self._bends[operation] = -1 if operation in self._tabled else bend
        if operation in self._tabled:
            groups = [self._tabled[operation][rows] for rows in self._rows]
            found = Interval(np.stack([g.min(axis=0) for g in groups]), np.stack([g.max(axis=0) for g in groups]))
            self.spans[operation] = span.meet(found.widened(size))
        elif (isinstance(operation, Input) or self._worth_refining(operation)) and not self._clock.expired:
            self.spans[operation] = span.meet(self._extent(operation, np.eye(operation.width)))

    def _extent(self, operation: Operation, directions: Floats) -> Interval:
        upper, lower = np.split(self.support(operation, np.concatenate([directions, -directions])), 2, axis=1)
        return Interval(-lower, upper)

    def _substitute(self, directions: Directions, floor: int) -> Floats:
        """Upper limits on functions of one row. A value of fewer hops than `floor` is taken to fill its range."""
        first, pending = next(iter(directions)), dict(directions)
        total = np.zeros((len(self.spans[first].lower), len(pending[first])))
        exact: Directions = {}
        beyond: Directions = {}  # functions of a row of another level
        for operation in reversed(self.network.operations):
            if (here := pending.pop(operation, None)) is None:
                continue
            if operation in self._tabled or isinstance(operation, Input):
                exact[operation] = here
                continue
            offsets, parts = self._step(operation, here, floor)
            total += offsets
            for source, part in zip(operation.sources, parts, strict=False):
                onward = pending if source.level == first.level else beyond
                onward[source] = onward[source] + part if source in onward else part
        if beyond:
            floors = {floor, max(floor, *map(self._bends.__getitem__, beyond))}
            total += np.min([self._substitute(beyond, each) for each in floors], axis=0).max(axis=0)
        return total + self._exact(exact) if exact else total

    def _step(self, operation: Operation, directions: Floats, floor: int) -> Substituted:
        ends_a_round = isinstance(operation, Activate) and operation.level == "node"
        if self.network.hops[operation] - ends_a_round < floor and operation.level != "graph":
            return self.spans[operation].support(directions), ()
        if operation in self._relaxations:
            return self._relaxations[operation].back(directions)
        spans = (self.spans[source] for source in operation.sources)
        return operation.substitute(self._cases, directions, partial(self._of_any_row, floor), *spans)

    def _of_any_row(self, floor: int, operation: Operation, directions: Floats) -> Floats:
        return self._substitute({operation: directions}, floor)

    def _exact(self, directions: Directions) -> Floats:
        """The largest value of functions of an input, or of the table's values."""
        (operation, first), space, features = next(iter(directions.items())), self.space, self.space.features
        if operation.level == "edge":
            return first.max(axis=1)
        if self._tabled:
            values = np.sum([self._tabled[each] @ part.T for each, part in directions.items()], axis=0)
            return np.stack([values[rows].max(axis=0) for rows in self._rows])
        limits = operation.interval(self._cases).support(first * features.attributes)
        if not features.labels:
            return limits
        fits = space.usable_types & (space.degree_caps + space.self_loops >= self.degrees[:, None])
        labels = first[:, features.label_columns]
        return limits + np.stack([labels[:, types].max(axis=1) for types in fits[:, features.type_of_label]])
