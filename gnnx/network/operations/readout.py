"""Operations between a graph's nodes and the graph as a whole."""

from typing import Literal

import numpy as np

from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Floats
from gnnx.linear.expression import Linear
from gnnx.linear.interval import Interval
from gnnx.network.encoding import PRODUCT, Bounded, Counts, MilpBuilder
from gnnx.network.operations.base import Operation, largest, summed
from gnnx.network.operations.maximum import Maximum, encode_maximum, split_maximum
from gnnx.network.relaxation import Cases, Mixing, Relaxation, Substituted, Support, Topologies

Reducer = Literal["sum", "mean", "max"]


class Pool(Operation):
    """For each graph, its nodes' rows combined."""

    columnwise = True

    def __init__(self, x: Operation, how: Reducer) -> None:
        super().__init__((x,), "graph", x.width)
        self.how = how

    @property
    def linear(self) -> bool:
        return self.how != "max"

    def factor(self, nodes: int) -> int:
        """How many times one row the pool of equal rows is."""
        return nodes if self.how == "sum" else 1

    def value(self, batch: Batch, *inputs: Floats) -> Floats:
        sizes = batch.sizes
        if len(sizes) and (sizes == sizes[0]).all():
            stack = inputs[0].reshape(len(sizes), sizes[0], self.width)
            return (
                stack.max(axis=1)
                if self.how == "max"
                else np.ones(sizes[0]) @ stack / (sizes[0] if self.how == "mean" else 1)
            )
        if self.how == "max":
            return largest(inputs[0], batch.owner, len(batch))
        total = summed(inputs[0], np.arange(len(batch.owner)), batch.owner, len(batch))
        return total if self.how == "sum" else total / sizes[:, None]

    def interval(self, cases: Cases, *spans: Interval) -> Interval:
        factor = self.factor(cases.space.nodes)
        return spans[0].overall[None].scaled(factor, factor)

    def substitute(self, cases: Cases, directions: Floats, support: Support, *spans: Interval) -> Substituted:
        if self.how != "max":
            return 0.0, [directions * self.factor(cases.space.nodes)]
        offsets, directions = split_maximum(directions, spans[0])
        return offsets, [directions]

    def relax(self, topologies: Topologies, *spans: Interval) -> Relaxation:
        everyone = np.ones_like(topologies.adjacency[:, :1])
        if self.how == "max":
            return Maximum(everyone, spans[0])
        return Mixing(everyone * (self.factor(everyone.shape[2]) / everyone.shape[2]), spans[0])

    def encode(self, milp: MilpBuilder, *inputs: Bounded) -> Linear:
        nodes = milp.graph.space.nodes
        if self.how != "max":
            return inputs[0].value.sum(axis=0).reshape(1, -1) * (self.factor(nodes) / nodes)
        together = np.zeros(nodes, dtype=np.int64)
        return encode_maximum(milp, inputs[0], together, Linear.of(np.ones(nodes)), Linear.of([1.0]))

    def entries(self, counts: Counts) -> int:
        return counts.nodes * self.width * (1 if self.linear else PRODUCT)


class Broadcast(Operation):
    """For each node, its graph's row, as a virtual node sends it."""

    hop = True
    columnwise = True

    def __init__(self, x: Operation) -> None:
        super().__init__((x,), "node", x.width)

    def value(self, batch: Batch, *inputs: Floats) -> Floats:
        return inputs[0][batch.owner]

    def interval(self, cases: Cases, *spans: Interval) -> Interval:
        return spans[0]

    def substitute(self, cases: Cases, directions: Floats, support: Support, *spans: Interval) -> Substituted:
        return 0.0, [directions]

    def relax(self, topologies: Topologies, *spans: Interval) -> Relaxation:
        return Mixing(np.ones((*topologies.adjacency.shape[:2], 1)), spans[0])

    def encode(self, milp: MilpBuilder, *inputs: Bounded) -> Linear:
        return inputs[0].value[np.zeros(milp.graph.space.nodes, dtype=np.int64)]
