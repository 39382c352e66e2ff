"""The topologies of a small space, one of each up to isomorphism, and what each implies for its nodes' features."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gnnx.engines.milp import patterns
from gnnx.engines.milp.symmetry import key_weights
from gnnx.graphs.graph import Bools, Floats, Graph, Ints
from gnnx.graphs.isomorphism import Pattern
from gnnx.graphs.space import GraphSpace
from gnnx.network.regions import Region
from gnnx.network.table import usable_types

MOST_NODES = 7
MOST_TOPOLOGIES = 3000


def topology_count(space: GraphSpace) -> float:
    """Roughly how many topologies there are, from below and before any constraint. Infinite if too many to list."""
    n = space.nodes
    if n > MOST_NODES:
        return math.inf
    count = 2 ** (n * (n - 1) // (1 + space.undirected) + n * space.self_loops) / math.factorial(n)
    return max(count, 1.0) if count <= MOST_TOPOLOGIES else math.inf


@dataclass(eq=False)
class Topology:
    """`orders` lists every permutation of the nodes."""

    space: GraphSpace
    graph: Graph
    orders: Ints

    def root(self) -> Region | None:
        """The region of all its graphs."""
        space, shape = self.space, self.graph.features.shape
        lower, upper = (np.broadcast_to(end, shape) for end in (space.features.lower, space.features.upper))
        if space.features.kind == "one-hot":
            upper = upper * (usable_types(space) & (self.graph.degrees[:, None] <= space.degree_caps))
        return self.region(lower, upper)

    def region(self, lower: Floats, upper: Floats) -> Region | None:
        """The box less what symmetry or the constraints rule out, or None if that is everything."""
        lower, upper = lower.copy(), upper.copy()
        if self.space.features.kind == "one-hot":
            return self._typed(upper > 0)
        keyed = key_weights(self.space.features).argmax()
        for u, v in self._ordered:
            lower[v, keyed], upper[u, keyed] = max(lower[[u, v], keyed]), min(upper[[u, v], keyed])
        return Region(self.graph.adjacency, lower, upper) if (lower <= upper).all() else None

    def _typed(self, left: Bools) -> Region | None:
        for u, v in self._ordered:
            left[v] &= np.logical_or.accumulate(left[u])
            left[u] &= np.logical_or.accumulate(left[v, ::-1])[::-1]
        least, most = self.space.count_range.T
        fixed = left & (left.sum(axis=1, keepdims=True) == 1)
        left &= fixed | (fixed.sum(axis=0) < most)
        fixed = left & (left.sum(axis=1, keepdims=True) == 1)
        fits = left.any(axis=1).all() and (fixed.sum(axis=0) <= most).all() and (left.sum(axis=0) >= least).all()
        fits = fits and all(self._holds(left, pattern) for pattern in self.space.require)
        fits = fits and not any(self._holds(fixed, pattern) for pattern in self.space.forbid)
        return Region(self.graph.adjacency, fixed.astype(np.float64), left.astype(np.float64)) if fits else None

    def _holds(self, types: Bools, pattern: Pattern) -> bool:
        return bool(types[self._placements[pattern], pattern.types].all(axis=1).any())

    @cached_property
    def _placements(self) -> dict[Pattern, Ints]:
        """Where each pattern's edges fit."""
        fitting = {}
        for pattern in (*self.space.require, *self.space.forbid):
            where, (first, second) = patterns.placements(pattern, self.space.nodes), patterns.ends(pattern)
            fitting[pattern] = where[self.graph.skeleton[where[:, first], where[:, second]].all(axis=1)]
        return fitting

    @cached_property
    def _ordered(self) -> list[tuple[int, int]]:
        """Pairs (u, v) where an automorphism fixes every node before u and takes u to v.

        Of the labellings that automorphisms exchange, the one whose keys read least has key(u) <= key(v).
        """
        adjacency, orders = self.graph.adjacency, self.orders
        same = orders[(adjacency[orders[:, :, None], orders[:, None, :]] == adjacency).all(axis=(1, 2))][1:]
        moved = (same != orders[0]).argmax(axis=1)
        return sorted(set(zip(moved.tolist(), same[np.arange(len(same)), moved].tolist(), strict=True)))


def topologies(space: GraphSpace) -> Iterator[Topology]:
    """Every topology that an allowed graph may have. Check `topology_count` first."""
    n, (least, most) = space.nodes, space.edge_range
    slots = ~np.eye(n, dtype=bool) | space.self_loops
    u, v = np.nonzero(np.triu(slots) if space.undirected else slots)
    orders = np.array(list(itertools.permutations(range(n))))
    worth = np.zeros((n, n), dtype=np.float32)  # exact, since there are at most 24 slots
    worth[u, v] = powers = 2 ** np.arange(len(u))[::-1]
    worth = np.maximum(worth, worth.T) if space.undirected else worth
    renumbered = worth[orders[:, u], orders[:, v]].T
    blank, codes = np.tile(space.features.lower, (n, 1)), np.zeros(1, dtype=np.int64)
    for edges in range(most + 1):
        grown = []
        for code in codes:
            bits = code & powers > 0
            graph = Graph.from_edges(blank, np.column_stack([u, v])[bits].tolist(), space.undirected)
            if graph.degrees.max() > space.degree_caps.max():
                continue
            grown += (bits @ renumbered + renumbered[~bits]).max(axis=1).tolist()
            typed = space.features.kind == "one-hot"
            if (edges >= least and (graph.is_connected() or not space.connected)) if typed else space.contains(graph):
                yield Topology(space, graph, orders)
        codes = np.unique(np.array(grown, dtype=np.int64))
