"""A network as a graph of operations: the one form that declared layers and traced modules both become."""

from collections.abc import Sequence
from functools import cached_property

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

    @property
    def ends(self) -> tuple[Operation, ...]:
        return (self.outputs,) if self.embedding is None else (self.outputs, self.embedding)

    @cached_property
    def readers(self) -> dict[Operation, list[Operation]]:
        """The operations that have each one as a source."""
        readers: dict[Operation, list[Operation]] = {operation: [] for operation in self.operations}
        for operation in self.operations:
            for source in operation.sources:
                readers[source].append(operation)
        return readers

    @cached_property
    def hops(self) -> dict[Operation, int]:
        """The most rounds of messages that lead to each operation. A `Broadcast` is one, though it reaches farther."""
        hops: dict[Operation, int] = {}
        for operation in self.operations:
            hops[operation] = operation.hop + max((hops[source] for source in operation.sources), default=0)
        return hops

    @property
    def depth(self) -> int:
        return max(self.hops.values())

    def values(self, batch: Batch) -> dict[Operation, Floats]:
        """The rows of every operation."""
        values: dict[Operation, Floats] = {}
        for operation in self.operations:
            values[operation] = operation.value(batch, *(values[source] for source in operation.sources))
        return values

    def __call__(self, batch: Batch) -> tuple[Floats, Floats]:
        """Each graph's outputs and embedding. Rows are freed once read, so that their memory is reused in cache."""
        values: dict[Operation, Floats] = {}
        for operation in self.operations:
            values[operation] = operation.value(batch, *(values[source] for source in operation.sources))
            for source in operation.sources:
                if self.readers[source][-1] is operation and source not in self.ends:
                    values.pop(source, None)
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
