"""The walk that every pass takes."""

from collections.abc import Callable

from gnnx.network.network import Network
from gnnx.network.operations import Operation


def rewritten(network: Network, rule: Callable[[Operation, list[Operation]], Operation]) -> Network:
    """Replace each operation, sources first, by `rule(operation, its sources' replacements)`.

    `operation.reading(sources)` is the rule that changes nothing. What the ends no longer need is left out.
    """
    new: dict[Operation, Operation] = {}
    for operation in network.operations:
        new[operation] = rule(operation, [new[source] for source in operation.sources])
    return Network(new[network.outputs], None if network.embedding is None else new[network.embedding])
