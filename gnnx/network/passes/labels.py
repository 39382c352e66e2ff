"""A network that reads one-hot labels, from one that reads a model's own rows."""

import numpy as np

from gnnx.graphs.batch import TableEncoder
from gnnx.graphs.graph import Floats
from gnnx.network.network import Network
from gnnx.network.operations import Input, Operation, Rowwise, linear
from gnnx.network.passes.merging import merged
from gnnx.network.passes.rewriting import rewritten


def encoded(network: Network, encoder: TableEncoder) -> Network:
    """The network after the encoder. Whatever depends on one label alone becomes a linear map of that label.

    A level for which the encoder has no table keeps its input.
    """
    given = {"node": encoder.nodes, "edge": encoder.edges}
    labels: dict[str, Input] = {}
    tables: dict[Operation, Floats] = {}

    def rule(operation: Operation, sources: list[Operation]) -> Operation:
        if isinstance(operation, Input) and (table := given[operation.level]) is not None:
            tables[operation] = np.asarray(table, dtype=np.float64).reshape(len(table), operation.width)
            labels.setdefault(operation.level, Input("node" if operation.level == "node" else "edge", len(table)))
        elif isinstance(operation, Rowwise) and all(source in tables for source in operation.sources):
            tables[operation] = operation.apply(*(tables[source] for source in operation.sources))
        else:
            return operation.reading(sources)
        return linear(labels[operation.level], tables[operation])

    return merged(rewritten(network, rule))
