"""The sums over the nodes that a space limits, which are rows of the master program.

Under `rings`, a graph with m_s ring systems of each shape s also obeys these, where r_s = edges_s - nodes_s + 1:

    sum(m_s nodes_s) <= n,        edges = n - components + sum(m_s r_s),

and where colours know their rings, it has as many nodes with each multiset of ring edges as its systems do.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gnnx.engines.counting.colours import ColourScheme, covers, type_range
from gnnx.graphs.graph import Floats, Ints
from gnnx.graphs.rings import Rings, RingSystem


class Limit(NamedTuple):
    """`lower <= tally + systems @ m <= upper`. A node adds `colours[its colour] + per_edge * its half of each edge`."""

    lower: float
    upper: float
    colours: ArrayLike = 0.0
    per_edge: float = 0.0
    systems: ArrayLike = 0.0


class TallyLimits:
    """The first tally is the edge count, whose range a subproblem has. The others lie between `lower` and `upper`.

    Each node of a required pattern needs a node that can stand for it, and those tallies come last.
    """

    def __init__(self, scheme: ColourScheme) -> None:
        self.scheme, space = scheme, scheme.space
        rings = space.constraint(Rings)
        known = rings is not None and (rings.systems is not None or not rings.sizes)
        shapes = [each for each in (rings and rings.systems) or () if each.nodes <= space.nodes]
        self._covered = [(pattern, node) for pattern in space.require for node in range(len(pattern.types))]
        limits = _type_limits(scheme) + (_ring_limits(scheme, shapes) if known else [])
        self._colours = _stacked([limit.colours for limit in limits], scheme.colours).T
        self._per_edge = np.array([limit.per_edge for limit in limits])
        limits += [Limit(1.0, np.inf)] * len(self._covered)
        self.lower, self.upper = np.array([limit[:2] for limit in limits], dtype=np.float64).reshape(-1, 2).T
        self.systems = _stacked([limit.systems for limit in limits], len(shapes))
        self.most_systems = np.array([space.nodes // each.nodes for each in shapes], dtype=np.int64)

    def tallies(self, colour: Ints, sees: Ints) -> Floats:
        """What each node adds to each tally, given its colour and how many neighbours it has of each label."""
        edges, label = sees.sum(axis=1, keepdims=True) / 2, self.scheme.label[colour]
        covering = (covers(self.scheme.space, label, sees, *node) for node in self._covered)
        return np.column_stack([edges, self._colours[colour] + edges * self._per_edge, *covering])


def _type_limits(scheme: ColourScheme) -> list[Limit]:
    """For the types that have several labels or none. The count of a single label is a group's."""
    space, types = scheme.space, scheme.types
    return [
        Limit(least, most, types[scheme.label] == each)
        for each, (least, most) in enumerate(type_range(space).tolist())
        if (types == each).sum() != 1 and (least > 0 or most < space.nodes)
    ]


def _ring_limits(scheme: ColourScheme, shapes: list[RingSystem]) -> list[Limit]:
    space, nodes = scheme.space, np.array([each.nodes for each in shapes])
    ranks = np.array([len(each.edges) for each in shapes]) - nodes + 1
    forest = space.nodes - 1
    limits = [Limit(0.0, np.inf, 1.0, systems=-nodes), Limit(forest * space.connected, forest, 0.0, 1.0, -ranks)]
    if scheme.edge_ring is None:
        return limits
    sizes = np.where(scheme.slots >= 0, scheme.edge_ring[scheme.edge_type], 0)
    own = [tuple(sorted(filter(None, row))) for row in sizes.tolist()]
    held = [
        [tuple(sorted(each.ring_sizes[u, v] for v in each.neighbours[u])) for u in range(each.nodes)] for each in shapes
    ]
    for edges in sorted(set(own).union(*held) - {()}):
        limits.append(Limit(0.0, 0.0, [each == edges for each in own], systems=[-each.count(edges) for each in held]))
    return limits


def _stacked(rows: list[ArrayLike], width: int) -> Floats:
    return np.array([np.broadcast_to(row, width) for row in rows], dtype=np.float64).reshape(len(rows), width)
