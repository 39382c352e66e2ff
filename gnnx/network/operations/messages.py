"""Operations along the arcs of a graph. The arc [u, v] carries u's message to v."""

from typing import Literal

import numpy as np

from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Floats, Ints
from gnnx.network.operations.base import Operation, largest, summed

Aggregation = Literal["sum", "mean", "max", "gcn"]


def looped(batch: Batch) -> Ints:
    """The arcs, once every node is given exactly one loop."""
    nodes = np.arange(batch.node_ptr[-1])
    return np.hstack([batch.arcs[:, batch.arcs[0] != batch.arcs[1]], [nodes, nodes]])


class Gather(Operation):
    """For each arc, the row of the node at one of its ends."""

    def __init__(self, x: Operation, end: Literal["source", "target"] = "source") -> None:
        super().__init__((x,), "edge", x.width)
        self.end = end

    def value(self, batch: Batch, *inputs: Floats) -> Floats:
        return inputs[0][batch.arcs[int(self.end == "target")]]


class Aggregate(Operation):
    """For each node, its messages combined. They are the rows of its incoming arcs, or of those arcs' sources.

    - `sum`, `mean`, `max`: column by column, and zero for a node that receives nothing.
    - `gcn`, of nodes' rows only: every node is given exactly one loop, d counts the messages that a node then
      receives, and u's row reaches v scaled by 1 / sqrt(d_u d_v).
    """

    hop = True

    def __init__(self, x: Operation, how: Aggregation) -> None:
        super().__init__((x,), "node", x.width)
        self.how = how

    def value(self, batch: Batch, *inputs: Floats) -> Floats:
        (sources, targets), nodes = looped(batch) if self.how == "gcn" else batch.arcs, batch.node_ptr[-1]
        rows = sources if self.sources[0].level == "node" else np.arange(len(sources))
        if self.how == "max":
            return largest(inputs[0][rows], targets, nodes)
        if self.how == "sum":
            return summed(inputs[0], rows, targets, nodes)
        counts = np.bincount(targets, minlength=nodes)
        divisors = counts[targets] if self.how == "mean" else np.sqrt(counts[sources] * counts[targets])
        return summed(inputs[0], rows, targets, nodes, 1 / divisors)


class Attend(Operation):
    """GAT's weighted mean of x. Every node is given exactly one loop, and the scores have a column a head.

    At node v, head h weighs u by the softmax over u of leaky_relu(source[u, h] + target[v, h], slope), and fills the
    h-th equal share of the columns.
    """

    hop = True

    def __init__(self, x: Operation, source: Operation, target: Operation, slope: float = 0.2) -> None:
        super().__init__((x, source, target), "node", x.width)
        self.slope, self.heads = slope, source.width

    def value(self, batch: Batch, *inputs: Floats) -> Floats:
        (x, source, target), (sources, targets) = inputs, looped(batch)
        scores = source[sources] + target[targets]
        scores = np.where(scores > 0, scores, self.slope * scores)
        shares = np.exp(scores - largest(scores, targets, len(x))[targets])
        shares /= summed(shares, np.arange(len(targets)), targets, len(x))[targets]
        heads = zip(np.split(x, self.heads, axis=1), shares.T, strict=True)
        return np.hstack([summed(columns, sources, targets, len(x), share) for columns, share in heads])
