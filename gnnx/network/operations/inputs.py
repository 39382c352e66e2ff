"""Where values enter a network."""

from typing import Literal

import numpy as np

from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Floats
from gnnx.network.operations.base import Operation, Rowwise


class Input(Operation):
    """The rows of the nodes, or of the arcs. A network has at most one of each."""

    def __init__(self, level: Literal["node", "edge"], width: int) -> None:
        super().__init__((), level, width)

    def value(self, batch: Batch, *inputs: Floats) -> Floats:
        rows = batch.nodes if self.level == "node" else batch.edges
        assert rows is not None, "the network reads edge labels, and the graphs have none"
        return rows.values.astype(np.float64, copy=False)


class Degree(Operation):
    """`table[d]` for a node that receives d messages, and the last row for any larger d."""

    def __init__(self, table: Floats) -> None:
        super().__init__((), "node", table.shape[1])
        self.table = table

    def value(self, batch: Batch, *inputs: Floats) -> Floats:
        return self.table[np.minimum(batch.in_degrees, len(self.table) - 1)]


class Embed(Rowwise):
    """`table[i]`, where i is the whole number in one column of x."""

    def __init__(self, x: Operation, column: int, table: Floats) -> None:
        super().__init__((x,), x.level, table.shape[1])
        self.column, self.table = column, table

    def apply(self, *inputs: Floats) -> Floats:
        return self.table[inputs[0][:, self.column].round().astype(np.int64)]
