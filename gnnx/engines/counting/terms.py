"""What a node with each neighbourhood contributes. All that the head needs is a sum of these over the nodes."""

import numpy as np

from gnnx.engines.counting import shape
from gnnx.engines.counting.colours import ColourScheme, HoodColours
from gnnx.engines.counting.limits import TallyLimits
from gnnx.engines.counting.relus import head_form
from gnnx.graphs.batch import Batch, Rows
from gnnx.graphs.graph import Floats, Ints
from gnnx.network import operations as ops
from gnnx.network.goal import Goal
from gnnx.network.network import Network

CHUNK = 4096  # neighbourhoods evaluated at once


class Contributions:
    """The *terms* of a neighbourhood are two runs of columns:

    - `driven`: its part of each of the head's columns;
    - `tallies`: its part of the edge count, and of the other sums that the space limits.

    `drive` is the operation that gives each node's part of the head's columns, but for that through the edge count.
    """

    def __init__(self, network: Network, goal: Goal, scheme: ColourScheme) -> None:
        self.network, self.scheme = network, scheme
        self.nodes = scheme.space.nodes
        self.head = head_form(network, goal)
        self.limits = TallyLimits(scheme)
        self.driven = slice(0, len(self.head.bias))
        self.size = self.driven.stop + 1 + len(self.limits.lower)
        self.tallies = slice(self.driven.stop, self.size)
        pools = shape.pools(network)
        *blocks, self.per_edge = np.split(self.head.inputs, np.cumsum([pool.width for pool in pools]))
        shares = [1 / self.nodes if pool.how == "mean" else 1.0 for pool in pools]
        parts = [(pool.sources[0], block * share) for pool, block, share in zip(pools, blocks, shares, strict=True)]
        self.drive = ops.Affine(parts, np.zeros(self.driven.stop))
        self._body = Network(self.drive)

    def colour_values(self) -> dict[ops.Operation, Floats]:
        """A row for each colour, of every operation on nodes. They hold for those that the colour decides."""
        colours = np.arange(self.scheme.colours)
        values = self._body.values(self._unfolded(colours, np.zeros((0, 1), dtype=np.int64)))
        return {operation: rows[: len(colours)] for operation, rows in values.items()}

    def terms(self, hoods: HoodColours) -> Floats:
        """A row for each neighbourhood."""
        scheme, terms = self.scheme, np.empty((len(hoods), self.size))
        for start in range(0, len(hoods), CHUNK):
            part, rows = hoods[start : start + CHUNK], terms[start : start + CHUNK]
            batch = self._unfolded(np.unique(part.members[part.members >= 0]), part.members)
            rows[:, self.tallies] = self.limits.tallies(part.centre, scheme.sees_of(part))
            edges = rows[:, self.tallies][:, :1]
            rows[:, self.driven] = self._body.values(batch)[self.drive][: len(part)] + edges * self.per_edge
        return terms

    def value(self, totals: Floats) -> float:
        """The objective, given the terms summed over the nodes."""
        return float(self.head.outputs(totals[self.driven]).min())

    def _unfolded(self, colours: Ints, members: Ints) -> Batch:
        """The unfolding trees of some neighbourhoods, as one directed graph in which they share their subtrees.

        It has a node for each row of `members`, then one for each of the sorted `colours`, then one for each label.
        Arcs run from labels to colours and from colours to neighbourhoods, so the network gives each root the rows
        that it gives a node with that neighbourhood in any graph.
        """
        scheme, first = self.scheme, len(members)
        root, _, other, edge = scheme.arcs(HoodColours(members))
        arcs = [np.stack([first + np.searchsorted(colours, other), root, edge])]
        if scheme.deep:
            place, slot = np.nonzero(scheme.slots[colours] >= 0)
            at = colours[place], slot
            arcs.append(np.stack([first + len(colours) + scheme.slots[at], first + place, scheme.edge_type[at]]))
        labels = np.concatenate([scheme.label[members[:, 0]], scheme.label[colours], range(scheme.labels)])
        ends, edges = np.hstack(arcs), None
        if scheme.edge_label is not None and self.network.reads_edges:
            edges = Rows(np.eye(scheme.space.edge_labels), scheme.edge_label[ends[2]])
        return Batch(np.array([0, len(labels)]), Rows(scheme.rows, labels), ends[:2], edges)
