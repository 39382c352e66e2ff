"""Moves matrix products to where there are the fewest rows, or the fewest columns.

A sum of messages commutes with a linear map, (Σ x_u) W = Σ (x_u W), and the senders have fewer colours than the
receivers. A narrow map after a pool is moved before it too, and on through whatever is linear.
"""

import numpy as np

from gnnx.graphs.graph import Floats
from gnnx.network.network import Network
from gnnx.network.operations import Affine, Aggregate, Operation, Pool, linear
from gnnx.network.passes.merging import merged
from gnnx.network.passes.rewriting import rewritten

Terms = list[tuple[Operation, Floats]]


def is_identity(weight: Floats) -> bool:
    return len(weight) == weight.shape[1] == np.count_nonzero(weight) and bool((weight.diagonal() == 1).all())


def _absorbs(operation: Operation, weight: Floats) -> bool:
    """Whether an operation multiplies already, so that it can take a map that is no wider at no cost."""
    multiplies = isinstance(operation, Affine) and not any(map(is_identity, operation.weights))
    return multiplies and weight.shape[1] <= len(weight)


def with_sums(network: Network, nodes: int) -> Network:
    """For graphs of one size, where a mean is a multiple of the sum and so needs no pool of its own."""
    sums: dict[Operation, Pool] = {}

    def rule(operation: Operation, sources: list[Operation]) -> Operation:
        if not isinstance(operation, Pool) or operation.how == "max":
            return operation.reading(sources)
        total = sums.setdefault(sources[0], Pool(sources[0], "sum"))
        return total if operation.how == "sum" else linear(total, np.eye(total.width) / nodes)

    return merged(rewritten(network, rule))


def hoisted(network: Network) -> Network:
    new: dict[Operation, Operation] = {}

    def times(operation: Operation, weight: Floats) -> tuple[Terms, Floats]:
        """`operation @ weight`, as terms and a bias."""
        (inputs, outputs), zero = weight.shape, np.zeros(weight.shape[1])
        if len(network.readers[operation]) > 1 or operation in network.ends or is_identity(weight):
            return [(new[operation], weight)], zero
        narrow = 2 * outputs <= inputs
        if isinstance(operation, Affine) and (narrow or _absorbs(operation, weight)):
            terms, bias = summed([(source, inner @ weight) for source, inner in operation.terms])
            return terms, bias + operation.bias @ weight
        if isinstance(operation, Aggregate | Pool) and operation.how != "max":
            (source,) = operation.sources
            fewer = isinstance(operation, Aggregate) and source.level == "node" and outputs <= 2 * inputs
            if narrow or fewer or (len(network.readers[source]) == 1 and _absorbs(source, weight)):
                moved = type(operation)(Affine(*times(source, weight)), operation.how)  # type: ignore[arg-type]
                return [(moved, np.eye(outputs))], zero
        return [(new[operation], weight)], zero

    def summed(terms: Terms) -> tuple[Terms, Floats]:
        parts = [times(*term) for term in terms]
        return [term for own, _ in parts for term in own], np.sum([bias for _, bias in parts], axis=0)

    for operation in network.operations:
        if isinstance(operation, Affine):
            terms, bias = summed(operation.terms)
            new[operation] = Affine(terms, bias + operation.bias)
        else:
            new[operation] = operation.reading([new[source] for source in operation.sources])
    return Network(new[network.outputs], None if network.embedding is None else new[network.embedding])
