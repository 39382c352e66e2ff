"""Plain interval propagation: the paper's bounds, and the baseline that every tighter bound is held against."""

import numpy as np

from gnnx.graphs.space import GraphSpace
from gnnx.linear.interval import Interval
from gnnx.network.network import Network
from gnnx.network.operations import Operation
from gnnx.network.relaxation import Cases

Spans = dict[Operation, Interval]


def propagate(network: Network, space: GraphSpace) -> Spans:
    """Each operation's range, as one row, over every graph of the space's size and feature bounds."""
    cases = Cases(space, np.array([0]), np.array([space.nodes - 1 + space.self_loops]))
    spans: Spans = {}
    for operation in network.operations:
        spans[operation] = operation.interval(cases, *(spans[source] for source in operation.sources))
    return spans
