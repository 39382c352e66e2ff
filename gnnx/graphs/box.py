"""Limits on each part of a numbered graph."""

from dataclasses import dataclass

import numpy as np

from gnnx.graphs.graph import Bools, Floats, Graph, Ints


@dataclass(frozen=True, eq=False)
class GraphBox:
    """The graphs with every arc of `surely`, none outside `maybe`, and features from `lower` to `upper`.

    In the columns of a one-hot label, `upper` marks the labels left open. `edge_labels[u, v]` does so for that arc.
    With a `centre`, at most `flips` of the arcs into any one node differ from that adjacency matrix.
    """

    surely: Bools
    maybe: Bools
    lower: Floats
    upper: Floats
    edge_labels: Bools | None = None
    centre: Bools | None = None
    flips: int = 0

    @property
    def free(self) -> Bools:
        """The arcs that may be there or not."""
        return self.maybe & ~self.surely

    def most_received(self, values: Floats) -> Floats:
        """For each node, the largest sum of `values` over its incoming arcs. They have a row for each arc of `maybe`.

        From the centre's sum, flipping an arc adds or takes away its value, so the best flips are the largest gains.
        """
        senders, receivers = np.nonzero(self.maybe)
        start = (self.surely if self.centre is None else self.centre & self.maybe | self.surely)[self.maybe, None]
        place = (np.cumsum(self.maybe, axis=0) - 1)[senders, receivers]
        kept, gains = np.zeros((2, len(self.maybe), place.max(initial=0) + 1, values.shape[1]))
        kept[receivers, place] = values * start
        gains[receivers, place] = np.maximum(np.where(start, -values, values), 0.0) * self.free[self.maybe, None]
        best = -np.sort(-gains, axis=1)[:, : None if self.centre is None else self.flips]
        return kept.sum(axis=1) + best.sum(axis=1)

    @property
    def message_range(self) -> tuple[Ints, Ints]:
        """The fewest and most messages that each node can receive."""
        most, fewest = self.most_received(np.tile([1.0, -1.0], (self.maybe.sum(), 1))).astype(np.int64).T
        return -fewest, most

    def holds(self, graphs: Graph) -> Bools:
        """Which graphs of a stack lie within the limits, `flips` aside."""
        arcs = (self.surely <= graphs.adjacency) & (graphs.adjacency <= self.maybe)
        if self.edge_labels is not None and graphs.edge_labels is not None:
            arcs &= self.edge_labels[*np.indices(self.maybe.shape), graphs.edge_labels] | ~graphs.adjacency
        rows = (self.lower <= graphs.features) & (graphs.features <= self.upper)
        return np.asarray(arcs.all(axis=(-2, -1)) & rows.all(axis=(-2, -1)))
