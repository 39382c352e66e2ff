"""Passes that leave a network fewer units."""

import numpy as np

from gnnx.graphs.graph import Bools
from gnnx.graphs.space import GraphSpace
from gnnx.network.intervals import propagate
from gnnx.network.network import Network
from gnnx.network.operations import Affine, Degree, Embed, Operation, Pool
from gnnx.network.passes.rewriting import remade, rewritten


def pruned(network: Network, space: GraphSpace) -> Network:
    """Without the units that are never read, or that are zero on every graph of the space."""
    spans = propagate(network, space)
    origin: dict[Operation, Operation] = {}  # the operation that makes each value's columns
    for operation in network.operations:
        origin[operation] = origin[operation.sources[0]] if operation.columnwise else operation
    kept: dict[Operation, Bools] = {
        each: np.full(each.width, not isinstance(each, Affine | Degree | Embed)) for each in origin.values()
    }
    for end in network.ends:
        kept[origin[end]][:] = True
    for operation in reversed(network.operations):
        if operation.columnwise:
            continue
        kept[operation][0] |= not kept[operation].any()
        for place, source in enumerate(operation.sources):
            if isinstance(operation, Affine):
                read = operation.weights[place][:, kept[operation]].any(axis=1)
                kept[origin[source]] |= read & (spans[source].magnitude[0] > 0)
            else:
                kept[origin[source]][:] = True

    def rule(operation: Operation, sources: list[Operation]) -> Operation:
        if not isinstance(operation, Affine | Degree | Embed):
            return operation.reading(sources)
        rows = [lambda weight, x=x: weight[kept[origin[x]]] for x in operation.sources]
        return remade(operation, sources, rows, lambda columns: columns[..., kept[operation]])

    return rewritten(network, rule)


def tail_folded(network: Network, nodes: int) -> Network:
    """With no activation between them, a matrix can act before a sum or a mean as well as after, and so narrow it."""

    def foldable(tail: Operation, head: Affine) -> bool:
        pools = network.readers[tail]
        alone = all(isinstance(p, Pool) and p.linear and set(network.readers[p]) == {head} for p in pools)
        if not (alone and isinstance(tail, Affine)) or set(pools) & set(network.ends) or head.width >= tail.width:
            return False
        return any((np.count_nonzero(weight, axis=0) > 1).any() for weight in tail.weights)  # and is not just a sum

    def rule(operation: Operation, sources: list[Operation]) -> Operation:
        if not isinstance(operation, Affine):
            return operation.reading(sources)
        terms, matrices = [], dict[Operation, np.ndarray]()
        for (old, weight), pool in zip(operation.terms, sources, strict=True):
            if isinstance(pool, Pool) and foldable(old.sources[0], operation):
                matrices[pool.sources[0]] = matrices.get(pool.sources[0], 0.0) + weight * pool.factor(nodes)
            else:
                terms.append((pool, weight))
        for tail, matrix in matrices.items():
            assert isinstance(tail, Affine)
            narrow = Affine([(x, weight @ matrix) for x, weight in tail.terms], tail.bias @ matrix)
            terms.append((Pool(narrow, "mean"), np.eye(operation.width)))
        return Affine(terms, operation.bias)

    return rewritten(network, rule)
