"""The standard scale. A ReLU network computes the same function whatever factor a hidden unit carries."""

import numpy as np

from gnnx.graphs.graph import Floats
from gnnx.graphs.space import GraphSpace
from gnnx.network.intervals import propagate
from gnnx.network.network import Network
from gnnx.network.operations import Affine, Degree, Embed, Operation, linear
from gnnx.network.passes.rewriting import remade, rewritten

LARGEST = 1024.0  # a unit's plain range gets a magnitude from about 1 to this


def standardised(network: Network, space: GraphSpace) -> Network:
    """The same outputs and embedding, from hidden units of ordinary size. Factors are powers of two, so none rounds.

    A factor c > 0 on a column passes through every positively homogeneous operation, f(c x) = c f(x), and the next
    affine map divides it out. What enters any other operation, such as tanh, keeps its scale.
    """
    spans, free = propagate(network, space), dict[Operation, bool]()
    for operation in reversed(network.operations):
        free[operation] = all(
            isinstance(reader, Affine) or (reader.homogeneous and operation not in reader.sources[1:] and free[reader])
            for reader in network.readers[operation]
        )
    factors: dict[Operation, Floats] = {}

    def rule(operation: Operation, sources: list[Operation]) -> Operation:
        factors[operation] = factors[operation.sources[0]] if operation.homogeneous else np.ones(operation.width)
        if not isinstance(operation, Affine | Degree | Embed):
            return operation.reading(sources)
        if free[operation] and operation not in network.ends:
            factors[operation] = _factors(spans[operation].magnitude[0])
        undone = [lambda weight, x=x: weight / factors[x][:, None] for x in operation.sources]
        return remade(operation, sources, undone, lambda columns: columns * factors[operation])

    scaled = rewritten(network, rule)
    ends = zip(scaled.ends, map(factors.__getitem__, network.ends), strict=True)
    return Network(*(end if (factor == 1).all() else linear(end, np.diag(1 / factor)) for end, factor in ends))


def _factors(sizes: Floats) -> Floats:
    sizes = np.where((sizes > 1e-150) & (sizes < 1e150), sizes, 1.0)
    return np.exp2(np.round(np.log2(np.clip(sizes, 1.0, LARGEST) / sizes)))
