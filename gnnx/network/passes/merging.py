"""Chains of affine maps become one, where that takes no more multiplications."""

import numpy as np

from gnnx.graphs.graph import Floats
from gnnx.network.network import Network
from gnnx.network.operations import Affine, Operation
from gnnx.network.passes.rewriting import rewritten


def merged(network: Network) -> Network:
    """Each `Affine` then reads a source once, none with zero weights unless it reads no other, and is no identity."""

    def rule(operation: Operation, sources: list[Operation]) -> Operation:
        if not isinstance(operation, Affine):
            return operation.reading(sources)
        weights: dict[Operation, Floats] = {}
        bias = operation.bias
        for (old, weight), source in zip(operation.terms, sources, strict=True):
            terms = [(source, weight)]
            alone = set(network.readers[old]) == {operation} and old not in network.ends
            if isinstance(source, Affine) and _cheaper_inline(source, operation.width, alone):
                terms, bias = [(x, inner @ weight) for x, inner in source.terms], bias + source.bias @ weight
            for x, part in terms:
                weights[x] = weights[x] + part if x in weights else part
        terms = [term for term in weights.items() if term[1].any()] or list(weights.items())[:1]
        identity = len(terms) == 1 and not bias.any() and np.array_equal(terms[0][1], np.eye(len(bias)))
        return terms[0][0] if identity else Affine(terms, bias)

    return rewritten(network, rule)


def _cheaper_inline(inner: Affine, width: int, alone: bool) -> bool:
    """An inner map with no other reader is no longer computed, which saves its own multiplications too."""
    inputs = sum(x.width for x in inner.sources)
    return inputs * width <= inner.width * (width + inputs * alone)
