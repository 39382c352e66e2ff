"""Moves linear maps to where an edit reaches them least often.

A linear aggregation commutes with a weight: (Σ_u x_u) W = Σ_u (x_u W). So does a sum or mean pool. Applied first, the
product is a value of the neighbour alone, which is remembered, and a pool carries only the columns that the head reads.
"""

from collections import defaultdict

import numpy as np

from gnnx.graphs.graph import Floats
from gnnx.network.network import Network
from gnnx.network.operations import Affine, Aggregate, Operation, Pool

Terms = dict[Operation, Floats]


class PooledSum(Aggregate):
    """A sum of messages on an undirected graph, of which only the sum over all nodes is read.

    Since Σ_v Σ_u x_u = Σ_u degree(u) x_u, each node may count its own row instead, and the layer costs no hop.
    """


def hoisted(network: Network, undirected: bool) -> Network:
    """A network with the same outputs."""
    return Network(_Hoisting(network, undirected).made(network.outputs))


class _Hoisting:
    def __init__(self, network: Network, undirected: bool) -> None:
        self.undirected, self.operations = undirected, network.operations
        self.done: dict[Operation, Operation] = {}
        for operation in network.operations:
            if not _is_linear(operation):
                self.done[operation] = operation.reading([self.made(source) for source in operation.sources])

    def made(self, operation: Operation) -> Operation:
        if operation not in self.done:
            self.done[operation] = self._sum({operation: np.eye(operation.width)})
        return self.done[operation]

    def _sum(self, given: Terms, pooled: bool = False) -> Operation:
        """Σ x @ weight, by back-substitution through every linear operation. `pooled` says that only its sum counts."""
        waiting, width = dict(given), next(iter(given.values())).shape[1]
        bias, terms = np.zeros(width), []
        groups: dict[tuple[type, str], Terms] = defaultdict(dict)
        for operation in reversed(self.operations):
            if (weight := waiting.pop(operation, None)) is None:
                continue
            if isinstance(operation, Affine):
                bias = bias + operation.bias @ weight
                for source, inner in operation.terms:
                    _add(waiting, source, inner @ weight)
            elif isinstance(operation, Aggregate | Pool) and _is_linear(operation):
                _add(groups[type(operation), operation.how], operation.sources[0], weight)
            else:
                terms.append((self.done[operation], weight))
        for (kind, how), inner_terms in groups.items():
            summed = self._sum(inner_terms, pooled=kind is Pool)
            folds = pooled and how == "sum" and kind is Aggregate and self.undirected
            terms.append(((PooledSum if folds else kind)(summed, how), np.eye(width)))
        return Affine(terms, bias)


def _is_linear(operation: Operation) -> bool:
    if isinstance(operation, Aggregate | Pool):
        return operation.how != "max" and operation.sources[0].level == "node"
    return isinstance(operation, Affine)


def _add(terms: Terms, operation: Operation, weight: Floats) -> None:
    terms[operation] = terms[operation] + weight if operation in terms else weight
