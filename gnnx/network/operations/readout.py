"""Operations between a graph's nodes and the graph as a whole."""

from typing import Literal

import numpy as np

from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Floats
from gnnx.network.operations.base import Operation, largest, summed

Reducer = Literal["sum", "mean", "max"]


class Pool(Operation):
    """For each graph, its nodes' rows combined."""

    def __init__(self, x: Operation, how: Reducer) -> None:
        super().__init__((x,), "graph", x.width)
        self.how = how

    def value(self, batch: Batch, *inputs: Floats) -> Floats:
        if self.how == "max":
            return largest(inputs[0], batch.owner, len(batch))
        total = summed(inputs[0], np.arange(len(batch.owner)), batch.owner, len(batch))
        return total if self.how == "sum" else total / batch.sizes[:, None]


class Broadcast(Operation):
    """For each node, its graph's row, as a virtual node sends it."""

    hop = True

    def __init__(self, x: Operation) -> None:
        super().__init__((x,), "node", x.width)

    def value(self, batch: Batch, *inputs: Floats) -> Floats:
        return inputs[0][batch.owner]
