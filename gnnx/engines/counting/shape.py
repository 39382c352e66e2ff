"""Whether a network has the shape that counting needs, read off its operations.

That shape is a piecewise-linear function of sums over the nodes, where each node's part depends on nothing more than
two hops away. How layers were declared, traced or folded does not matter.
"""

import math

from gnnx.network import operations as ops
from gnnx.network.activations import Rectifier
from gnnx.network.network import Network


def hops(network: Network) -> dict[ops.Operation, float]:
    """How many rounds of Weisfeiler-Lehman refinement decide each operation's rows, or infinity if counting cannot.

    An arc's row is decided by its label, the colour of its target, and the colour one round earlier of its source.
    Unlike `Network.hops`, this counts a degree as a round.
    """
    found: dict[ops.Operation, float] = {}
    for operation in network.operations:
        found[operation] = _hops(operation, max((found[each] for each in operation.sources), default=0))
    return found


def depth(network: Network) -> float:
    """The rounds that decide the outputs and the embedding."""
    return max(hops(network).values())


def pools(network: Network) -> list[ops.Pool]:
    return [operation for operation in network.operations if isinstance(operation, ops.Pool)]


def piecewise_linear(operation: ops.Operation) -> bool:
    rectifies = isinstance(operation, ops.Activate) and isinstance(operation.function, Rectifier)
    return rectifies or isinstance(operation, ops.Affine)


def last_round(network: Network) -> list[ops.Operation]:
    """The operations on nodes that see two hops."""
    return [operation for operation, count in hops(network).items() if count == 2 and operation.level == "node"]


def sender(aggregate: ops.Aggregate) -> ops.Operation | None:
    """The rows of nodes that are the messages, unless a message also depends on its arc or its target."""
    x = aggregate.sources[0]
    x = x.sources[0] if isinstance(x, ops.Gather) and x.end == "source" else x
    return x if x.level == "node" else None


def additive(network: Network) -> bool:
    """Whether the last round is piecewise linear in the sum of the neighbours' rows, or else in their mean."""
    rest = [operation for operation in last_round(network) if not piecewise_linear(operation)]
    ways = {each.how if isinstance(each, ops.Aggregate) and sender(each) else None for each in rest}
    return ways in ({"sum"}, {"mean"})


def _hops(operation: ops.Operation, inner: float) -> float:
    match operation:
        case ops.Pool():
            return inner if operation.how != "max" and operation.sources[0].level == "node" else math.inf
        case _ if operation.level == "graph":
            return inner if piecewise_linear(operation) else math.inf
        case ops.Input():
            return 0
        case ops.Degree():
            return 1
        case ops.Gather():
            return inner + (operation.end == "source")
        case ops.Aggregate() if operation.sources[0].level == "edge":
            return max(inner, 1)
        case ops.Aggregate() if operation.how == "gcn":  # it also reads the neighbours' degrees
            return max(inner, 1) + 1
        case ops.Aggregate() | ops.Attend():
            return inner + 1
        case ops.Rowwise():
            return inner
    return math.inf
