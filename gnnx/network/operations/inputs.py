"""Where values enter a network."""

from typing import Literal

import numpy as np

from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Bools, Floats
from gnnx.linear.expression import Linear
from gnnx.linear.interval import Interval
from gnnx.network.encoding import PART, UNIT, Bounded, Counts, MilpBuilder
from gnnx.network.operations.base import Operation, Rowwise
from gnnx.network.relaxation import Cases, Envelope, Relaxation, Substituted, Topologies


class Boxed(Relaxation):
    """The relaxation with no slopes: a value is anywhere in its range."""

    def __init__(self, span: Interval) -> None:
        self.span = span

    def envelope(self, inputs: int) -> Envelope:
        ends = np.zeros((2, *self.span.lower.shape[:2], inputs, self.span.lower.shape[2]))
        ends[:, :, :, -1] = self.span.lower, self.span.upper
        return Envelope.between(*ends)

    def forward(self, *sources: Envelope) -> Envelope:
        return self.envelope(sources[0].middle.shape[2])

    def back(self, directions: Floats) -> Substituted:
        up, down = np.maximum(directions, 0.0), np.minimum(directions, 0.0)
        return (up @ self.span.upper[..., None] + down @ self.span.lower[..., None])[..., 0], ()

    def size(self, *sizes: Floats) -> Floats:
        return self.span.magnitude


def _covering(table: Floats, rows: Bools) -> Interval:
    """The range of the table's rows that are marked along the last axis."""
    used = rows.reshape(-1, len(table)).any(axis=0)
    table, marked = table[used], rows[..., used, None]
    return Interval(np.where(marked, table, np.inf).min(axis=-2), np.where(marked, table, -np.inf).max(axis=-2))


class Input(Operation):
    """The rows of the nodes, or of the arcs. A network has at most one of each. To bounds, an arc's row is one-hot."""

    def __init__(self, level: Literal["node", "edge"], width: int) -> None:
        super().__init__((), level, width)

    def value(self, batch: Batch, *inputs: Floats) -> Floats:
        rows = batch.nodes if self.level == "node" else batch.edges
        assert rows is not None, "the network reads edge labels, and the graphs have none"
        return rows.values.astype(np.float64, copy=False)

    def interval(self, cases: Cases, *spans: Interval) -> Interval:
        if self.level == "edge":
            return Interval(np.zeros((1, self.width)), np.ones((1, self.width)))
        features = cases.space.features
        return Interval(np.array([features.lower], dtype=np.float64), np.array([features.upper], dtype=np.float64))

    def relax(self, topologies: Topologies, *spans: Interval) -> Relaxation:
        """Edge labels are part of a topology. Nodes' rows are what a region's bounds are functions of."""
        assert self.level == "edge"
        labels = topologies.edge_labels.reshape(len(topologies.slots), -1)
        rows = np.eye(self.width)[np.take_along_axis(labels, topologies.slots, axis=1)]
        return Boxed(Interval(rows, rows))

    def encode(self, milp: MilpBuilder, *inputs: Bounded) -> Linear:
        """An arc that is not there counts as having the first label, so that edge values stay in their ranges."""
        graph = milp.graph
        if self.level == "node":
            return graph.features
        return graph.marks + (1.0 - graph.gates)[:, None] * np.eye(self.width)[0]

    def entries(self, counts: Counts) -> int:
        return UNIT * counts.rows * self.width


class Degree(Operation):
    """`table[d]` for a node that receives d messages, and the last row for any larger d."""

    def __init__(self, table: Floats) -> None:
        super().__init__((), "node", table.shape[1])
        self.table = table

    def value(self, batch: Batch, *inputs: Floats) -> Floats:
        return self.table[np.minimum(batch.in_degrees, len(self.table) - 1)]

    def interval(self, cases: Cases, *spans: Interval) -> Interval:
        rows = np.arange(len(self.table))
        return _covering(
            self.table, (np.minimum(cases.least, rows[-1])[:, None] <= rows) & (rows <= cases.most[:, None])
        )

    def relax(self, topologies: Topologies, *spans: Interval) -> Relaxation:
        rows = self.table[np.minimum(topologies.hears.sum(axis=2), len(self.table) - 1)]
        return Boxed(Interval(rows, rows))

    def encode(self, milp: MilpBuilder, *inputs: Bounded) -> Linear:
        """Linear in the binaries that pick each node's degree."""
        picks, degrees = milp.graph.degrees
        return picks.times(self.table[np.minimum(degrees, len(self.table) - 1)])

    def entries(self, counts: Counts) -> int:
        return counts.rows * counts.degrees * self.width


class Embed(Rowwise):
    """`table[i]`, where i is the whole number in one column of x."""

    def __init__(self, x: Operation, column: int, table: Floats) -> None:
        super().__init__((x,), x.level, table.shape[1])
        self.column, self.table = column, table

    @property
    def linear(self) -> bool:
        return False

    def apply(self, *inputs: Floats) -> Floats:
        return self.table[inputs[0][:, self.column].round().astype(np.int64)]

    def interval(self, cases: Cases, *spans: Interval) -> Interval:
        return _covering(self.table, self._reached(spans[0]))

    def relax_rows(self, *spans: Interval, alike: bool = False) -> Relaxation:
        reached = self._reached(spans[0])
        boxed = Boxed(_covering(self.table, reached))
        boxed.slack = boxed.span.upper - boxed.span.lower
        boxed.binaries = reached & (reached.sum(axis=-1, keepdims=True) > 1)
        return boxed

    def encode(self, milp: MilpBuilder, *inputs: Bounded) -> Linear:
        """A binary p_i for each row in reach, with sum(p_i) = 1 and |x - sum(i p_i)| <= 1/2."""
        (x, span), rows = inputs[0], np.arange(len(self.table))
        index, program = x[:, self.column], milp.program
        picks = program.binaries("row", self._reached(span), lambda at: at(index).round()[:, None] == rows)
        program.equal(picks.sum(axis=1), 1.0)
        error = (picks * rows).sum(axis=1) - index
        if isinstance(self.sources[0], Input) and milp.graph.space.features.discrete:
            program.equal(error, 0.0)
        else:
            program.at_most(Linear.join([error, error * -1.0]), 0.5)
        return picks.times(self.table)

    def entries(self, counts: Counts) -> int:
        return counts.rows * (self.table.size + PART * len(self.table))

    def _reached(self, x: Interval) -> Bools:
        rows = np.arange(len(self.table))
        first, last = (np.clip(end[..., self.column, None].round(), 0, rows[-1]) for end in (x.lower, x.upper))
        return (first <= rows) & (rows <= last)
