"""Lists a plain space: each topology once, and each labelling of it once, straight into a batch's arrays."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.listing.base import Cursor, Listing
from gnnx.engines.problem import Problem
from gnnx.engines.search import counts
from gnnx.engines.search.bits import lowest, rest
from gnnx.engines.search.labelling import DONE, READY, Labelling, advance, descend, labelling_for
from gnnx.engines.search.probe import probe
from gnnx.engines.search.rules import Rules
from gnnx.engines.search.shares import Partition, Share
from gnnx.engines.search.topologies import ORIGIN, SLICE, Grower
from gnnx.graphs.batch import Batch, Rows
from gnnx.graphs.graph import Ints
from gnnx.graphs.rings import Rings
from gnnx.graphs.space import GraphSpace
from gnnx.jit import Record, inlined, kernel, layout, record

FILLED = layout("graphs arcs")
COUNTED = 100_000  # a space of about this many graphs or fewer is counted one by one


class Tray(NamedTuple):
    """The arrays of a batch being filled: a row of labels for each graph, and sources, targets and labels of arcs."""

    filled: Record
    labels: Ints
    arcs: Ints


@inlined
def _put(graph: Record, tray: Tray) -> None:
    row, at = tray.filled.graphs, tray.filled.arcs
    for u in range(graph.nodes):
        tray.labels[row, u], targets = graph.label[u], graph.outs[u]
        while targets:
            v = lowest(targets)
            tray.arcs[0, at], tray.arcs[1, at] = row * graph.nodes + u, row * graph.nodes + v
            tray.arcs[2, at] = graph.edge_label[v, u]
            targets, at = rest(targets), at + 1
    tray.filled.graphs, tray.filled.arcs = row + 1, at


@kernel
def fill(state: Labelling, rows: Ints, tray: Tray, budget: int) -> bool:
    """Add graphs to the tray until it is full or the budget is spent. True once the topologies in `rows` are done."""
    walk = state.walk
    end = walk.work + budget
    while walk.work < end and tray.filled.graphs < len(tray.labels):
        status = advance(state, rows)
        if status == DONE:
            return True
        if status == READY and walk.depth < walk.free:
            descend(state)
        elif status == READY:
            walk.work, walk.leaves = walk.work + 6 * state.graph.nodes, walk.leaves + walk.scale
            _put(state.graph, tray)
    return False


class PlainListing(Listing):
    """Its shards are those of the compiled search. Most of the space's `constraints` are left to the ledger."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.rules = Rules(problem.space)
        self.partition = Partition(self.rules)

    @classmethod
    def check(cls, problem: Problem) -> None:
        counts.check_space(problem)

    @classmethod
    def shard_count(cls, space: GraphSpace) -> int:
        return counts.shard_count(space)

    def prepare(self) -> None:
        if not self.rules.empty:
            next(Grower(self.rules).descendants(ORIGIN, self.space.nodes, budget=0))
            fill(labelling_for(self.rules), ORIGIN, self._tray(1), 0)

    def ready(self, clock: Clock) -> bool:
        return self.rules.empty or self.partition.ready(clock)

    def size(self) -> float:
        return self._size

    def batches(self, cursor: Cursor) -> Iterator[Batch | None]:
        if not self.rules.empty:
            yield from self._batches(labelling_for(self.rules), self.partition.share(cursor.shard), cursor)

    def _batches(self, state: Labelling, share: Share, cursor: Cursor) -> Iterator[Batch | None]:
        grower, tray = Grower(self.rules), self._tray(cursor.graphs)
        for rows in share.topologies(grower, state.walk):
            while not fill(state, rows, tray, SLICE):
                cursor.share = share.behind(grower, state.walk)
                if tray.filled["graphs"] < len(tray.labels):
                    yield None
                else:
                    yield self._batch(tray)
                    tray = self._tray(cursor.graphs)
            yield None
        if tray.filled["graphs"]:
            yield self._batch(tray)

    def _tray(self, graphs: int) -> Tray:
        arcs = 2 * self.space.edge_range[1] * graphs
        return Tray(record(FILLED), np.empty((graphs, self.space.nodes), np.int64), np.empty((3, arcs), np.int64))

    def _batch(self, tray: Tray) -> Batch:
        graphs, arcs, labels = tray.filled["graphs"], tray.arcs[:, : tray.filled["arcs"]], self.space.edge_labels
        nodes = Rows(self.rules.alphabet, tray.labels[:graphs].ravel())
        edges = Rows(np.eye(labels), arcs[2]) if labels else None
        return Batch(np.arange(graphs + 1) * self.space.nodes, nodes, arcs[:2].copy(), edges)

    @cached_property
    def _size(self) -> float:
        """Counted if the space is small, else sampled, or if it is vast taken from a formula."""
        rough = counts.graph_count(self.rules)
        if rough == 0:
            return rough
        state, cursor = labelling_for(self.rules), Cursor(0, 1024, np.zeros(0))
        if rough <= COUNTED:
            for _ in self._batches(state, Share(ORIGIN, rings=self.space.constraint(Rings)), cursor):
                if state.walk["work"] > 10 * SLICE:
                    break
            else:
                return float(state.walk["leaves"])
        state = labelling_for(self.rules)
        forecast = probe(self.rules, state.walk, lambda rows: self._batches(state, Share(rows), cursor))
        return forecast.graphs if forecast and forecast.graphs else rough
