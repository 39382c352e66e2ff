"""A network as a graph of operations: the one form that declared layers and traced modules both become."""

from collections.abc import Sequence

import numpy as np

from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Floats
from gnnx.network.operations import Input, Operation


class Network:
    """`outputs` and `embedding` have a row a graph. `operations` lists all that they need, sources first."""

    def __init__(self, outputs: Operation, embedding: Operation | None = None) -> None:
        # Set first, so that pickling meets each operation after its sources and never nests deeply.
        self.operations = ordered([outputs] if embedding is None else [embedding, outputs])
        self.outputs, self.embedding = outputs, embedding

    @property
    def classes(self) -> int:
        return self.outputs.width

    @property
    def reads_edges(self) -> bool:
        return any(isinstance(each, Input) and each.level == "edge" for each in self.operations)

    def values(self, batch: Batch) -> dict[Operation, Floats]:
        """The rows of every operation."""
        values: dict[Operation, Floats] = {}
        for operation in self.operations:
            values[operation] = operation.value(batch, *(values[source] for source in operation.sources))
        return values

    def __call__(self, batch: Batch) -> tuple[Floats, Floats]:
        """Each graph's outputs and embedding."""
        values = self.values(batch)
        return values[self.outputs], np.zeros((len(batch), 0)) if self.embedding is None else values[self.embedding]


def ordered(ends: Sequence[Operation]) -> tuple[Operation, ...]:
    """The operations that some ends are computed from, with each after its sources."""
    done: dict[Operation, None] = {}
    stack = list(reversed(ends))
    while stack:
        if waiting := [source for source in stack[-1].sources if source not in done]:
            stack += reversed(waiting)
        else:
            done[stack.pop()] = None
    return tuple(done)
