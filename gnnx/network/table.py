"""With discrete features, all that a node holds before its second round of messages is a row of one table."""

import math
from dataclasses import dataclass

from gnnx.graphs.graph import Floats
from gnnx.graphs.neighbourhoods import Neighbourhoods, neighbourhoods
from gnnx.graphs.space import GraphSpace
from gnnx.network.network import Network
from gnnx.network.operations import Aggregate, Attend, Degree, Operation, Pool

MOST_ARC_ENTRIES = 10_000_000  # in one edge value over the whole table


@dataclass(frozen=True, eq=False)
class NodeTable:
    """The node values that a neighbourhood decides, with a row for each. Every node of an allowed graph has one."""

    rows: Neighbourhoods
    values: dict[Operation, Floats]


def tabulate(network: Network, space: GraphSpace, most_rows: float) -> NodeTable | None:
    """The table, or None if it would say nothing or could have more than `most_rows` rows."""
    radius: dict[Operation, float] = {}
    for operation in network.operations:
        radius[operation] = _sight(operation, space) + max((radius[source] for source in operation.sources), default=0)
    near = [operation for operation in network.operations if radius[operation] <= 1]
    if not any(radius[operation] for operation in near) and space.neighbourhoods is None:
        return None
    widest = max((operation.width for operation in near if operation.level == "edge"), default=1)
    most_rows = min(most_rows, MOST_ARC_ENTRIES / widest / space.message_counts.max(initial=1))
    if (rows := neighbourhoods(space, network.reads_edges, most_rows)) is None:
        return None
    batch, values = rows.batch(space.features.alphabet()), dict[Operation, Floats]()
    for operation in near:
        values[operation] = operation.value(batch, *(values[source] for source in operation.sources))
    return NodeTable(rows, {each: value[: len(rows)] for each, value in values.items() if each.level == "node"})


def _sight(operation: Operation, space: GraphSpace) -> float:
    """How much farther it sees than its sources. A row tells neither a neighbour's degree nor a loop from an edge."""
    match operation:
        case Aggregate(how="gcn") | Pool():
            return math.inf
        case Attend() if space.self_loops:
            return math.inf
    return operation.hop or isinstance(operation, Degree)
