"""Operations along the arcs of a graph. The arc [u, v] carries u's message to v."""

from typing import Literal

import numpy as np

from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Floats, Ints
from gnnx.linear.expression import Linear
from gnnx.linear.interval import Interval
from gnnx.network.encoding import PART, PRODUCT, Bounded, Counts, MilpBuilder
from gnnx.network.operations.base import Operation, largest, summed
from gnnx.network.operations.inputs import Input
from gnnx.network.operations.maximum import Maximum, encode_maximum, split_maximum
from gnnx.network.relaxation import Cases, Mixing, Relaxation, Substituted, Support, Topologies

Aggregation = Literal["sum", "mean", "max", "gcn"]


def looped(batch: Batch) -> Ints:
    """The arcs, once every node is given exactly one loop."""
    nodes = np.arange(batch.node_ptr[-1])
    return np.hstack([batch.arcs[:, batch.arcs[0] != batch.arcs[1]], [nodes, nodes]])


class Gather(Operation):
    """For each arc, the row of the node at one of its ends."""

    columnwise = True

    def __init__(self, x: Operation, end: Literal["source", "target"] = "source") -> None:
        super().__init__((x,), "edge", x.width)
        self.end = end

    def value(self, batch: Batch, *inputs: Floats) -> Floats:
        return inputs[0][batch.arcs[int(self.end == "target")]]

    def interval(self, cases: Cases, *spans: Interval) -> Interval:
        return spans[0].overall[None]

    def substitute(self, cases: Cases, directions: Floats, support: Support, *spans: Interval) -> Substituted:
        return support(self.sources[0], directions).max(axis=0, keepdims=True), ()

    def relax(self, topologies: Topologies, *spans: Interval) -> Relaxation:
        return Mixing(topologies.ends(self.end == "target").astype(np.float64), spans[0])

    def encode(self, milp: MilpBuilder, *inputs: Bounded) -> Linear:
        return inputs[0].value[milp.graph.pairs[self.end == "target"]]


class Aggregate(Operation):
    """For each node, its messages combined. They are the rows of its incoming arcs, or of those arcs' sources.

    - `sum`, `mean`, `max`: column by column, and zero for a node that receives nothing.
    - `gcn`, of nodes' rows only: every node is given exactly one loop, d counts the messages that a node then
      receives, and u's row reaches v scaled by 1 / sqrt(d_u d_v).
    """

    hop = True
    columnwise = True

    def __init__(self, x: Operation, how: Aggregation) -> None:
        super().__init__((x,), "node", x.width)
        self.how = how

    @property
    def linear(self) -> bool:
        return self.how != "max"

    @property
    def _of_nodes(self) -> bool:
        return self.sources[0].level == "node"

    def value(self, batch: Batch, *inputs: Floats) -> Floats:
        (sources, targets), nodes = looped(batch) if self.how == "gcn" else batch.arcs, batch.node_ptr[-1]
        rows = sources if self._of_nodes else np.arange(len(sources))
        if self.how == "max":
            return largest(inputs[0][rows], targets, nodes)
        if self.how == "sum":
            return summed(inputs[0], rows, targets, nodes)
        counts = np.bincount(targets, minlength=nodes)
        divisors = counts[targets] if self.how == "mean" else np.sqrt(counts[sources] * counts[targets])
        return summed(inputs[0], rows, targets, nodes, 1 / divisors)

    def interval(self, cases: Cases, *spans: Interval) -> Interval:
        """A multiple of something in one message's range. For `gcn`, d factors are at most 1 / sqrt(d) each."""
        x, least, most = spans[0].overall, cases.least[:, None], cases.most[:, None]
        if self.how == "gcn":
            return x.scaled(0, np.sqrt(np.minimum(most + 1, cases.space.nodes)))
        return x.scaled(least, most) if self.how == "sum" else x.scaled(least > 0, most > 0)

    def substitute(self, cases: Cases, directions: Floats, support: Support, *spans: Interval) -> Substituted:
        """No message gives a function more than the best sender does. Each case is one number of messages."""
        peak, directions = split_maximum(directions, spans[0]) if self.how == "max" else (0.0, directions)
        sent, degrees = support(self.sources[0], directions), cases.most[:, None]
        if self.how != "gcn":
            best = peak + (sent[cases.senders] if len(sent) > 1 else sent).max(axis=0)
            return best * (degrees if self.how == "sum" else degrees > 0), ()
        sizes = [np.clip(degrees + 1 - loop, 1, cases.space.nodes) for loop in range(1 + cases.space.self_loops)]
        best = np.max([(sent / np.sqrt(size))[cases.senders].max(axis=0) for size in sizes], axis=0)
        return np.max([sent / size + best * (size - 1) / np.sqrt(size) for size in sizes], axis=0), ()

    def relax(self, topologies: Topologies, *spans: Interval) -> Relaxation:
        hears = topologies.hears if self._of_nodes else topologies.ends(target=True).swapaxes(1, 2)
        if self.how == "max":
            return Maximum(hears, spans[0])
        if self.how == "gcn":
            hears = hears | np.eye(hears.shape[1], dtype=bool)
        count = np.maximum(hears.sum(axis=2, keepdims=True), 1)
        divisors = {"sum": 1.0, "mean": count, "gcn": np.sqrt(count * count.swapaxes(1, 2))}
        return Mixing(hears / divisors[self.how], spans[0])

    def encode(self, milp: MilpBuilder, *inputs: Bounded) -> Linear:
        """Each message is the product of a gate and a row. Binaries that pick a node's degree pick its divisor."""
        graph, (senders, receivers) = milp.graph, milp.graph.pairs
        if self.how == "gcn":
            return _normalised(milp, inputs[0])
        rows = inputs[0].rows(senders) if self._of_nodes else inputs[0]
        if self.how == "max":
            filled = graph.degrees.picks.times((graph.degrees.values > 0)[:, None])[:, 0]
            return encode_maximum(milp, rows, receivers, graph.gates, filled)
        sent = milp.product(graph.gates, rows)
        if milp.tuned and self._of_nodes:
            self._conserve(milp, sent)
        total = _received(milp, sent, rows.span)
        if self.how == "sum" or not len(senders):
            return total
        picks, degrees = graph.degrees
        sums = rows.span.overall.scaled(degrees[:, None], degrees[:, None])
        return milp.rescaled(total, picks, sums, 1.0 / np.maximum(degrees, 1))

    def entries(self, counts: Counts) -> int:
        rescalings = {"mean": 1, "gcn": 2}.get(self.how, 0)
        return self.width * (PRODUCT * counts.arcs + PART * counts.rows * counts.degrees * rescalings)

    def _conserve(self, milp: MilpBuilder, sent: Linear) -> None:
        """Rows that the products imply only at whole gates: an arc carries one label, and a node sends its outflow."""
        graph, (source,) = milp.graph, self.sources
        if isinstance(source, Input) and graph.space.features.labels:
            milp.program.equal(sent[:, graph.space.features.label_columns].sum(axis=1), graph.gates)
        if (outflow := milp.outflow(source)) is not None:
            milp.program.equal(sent.grouped(graph.pairs[0], graph.space.nodes), outflow)


def _received(milp: MilpBuilder, sent: Linear, each: Interval) -> Linear:
    """Each node's sum of the messages on its arcs, which lie in `each` if the arc is there."""
    box, each = milp.graph.box, each.padded()
    span = Interval(-box.most_received(-each.lower), box.most_received(each.upper))
    return milp.shortened("sum", Bounded(sent.grouped(milp.graph.pairs[1], len(box.maybe)), span))


def _normalised(milp: MilpBuilder, x: Bounded) -> Linear:
    """GCN's sum: a row is scaled by 1 / sqrt(d) as it is sent, and again as it is received."""
    (picks, sizes), (senders, receivers) = milp.graph.looped_degrees, milp.graph.pairs
    factors: Floats = 1 / np.sqrt(sizes)
    each = x.span.scaled(factors.min(), factors.max())
    own = milp.shortened("sent", Bounded(milp.rescaled(x.value, picks, x.span[:, None], factors), each))
    sent = milp.product(milp.graph.gates * (senders != receivers), Bounded(own, each).rows(senders))
    apart = (senders != receivers)[:, None]
    total = own + _received(milp, sent, each[senders].scaled(apart, apart))
    return milp.rescaled(total, picks, each.overall.scaled(sizes[:, None], sizes[:, None]), factors)
