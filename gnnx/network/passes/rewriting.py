"""The walk that every pass takes."""

from collections.abc import Callable, Sequence

import numpy as np

from gnnx.graphs.graph import Floats
from gnnx.network.network import Network
from gnnx.network.operations import Affine, Degree, Embed, Operation

Change = Callable[[Floats], Floats]


def rewritten(network: Network, rule: Callable[[Operation, list[Operation]], Operation]) -> Network:
    """Replace each operation, sources first, by `rule(operation, its sources' replacements)`.

    `operation.reading(sources)` is the rule that changes nothing. What the ends no longer need is left out.
    """
    new: dict[Operation, Operation] = {}
    for operation in network.operations:
        new[operation] = rule(operation, [new[source] for source in operation.sources])
    return Network(new[network.outputs], None if network.embedding is None else new[network.embedding])


def remade(
    operation: Affine | Degree | Embed, sources: Sequence[Operation], rows: Sequence[Change], columns: Change
) -> Operation:
    """An operation with weights, on other sources. `rows` change each source's matrix, and `columns` every one."""
    if isinstance(operation, Degree):
        return Degree(columns(operation.table))
    if isinstance(operation, Embed):
        return Embed(sources[0], operation.column, columns(operation.table))
    terms = zip(sources, rows, operation.weights, strict=True)
    return Affine([(x, np.ascontiguousarray(columns(change(w)))) for x, change, w in terms], columns(operation.bias))
