"""The ring systems that a space may be built from."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from gnnx.engines.environments.stars import Stars, TooLargeError
from gnnx.engines.search.topologies import adjacencies
from gnnx.graphs.rings import RingSystem, Skeleton
from gnnx.graphs.space import Features, GraphSpace

LONE_NODE = RingSystem(1, ())
MOST_SYSTEMS = 100_000


class Systems:
    """Those of `rings: observed`, or else every graph that has each edge on a ring and that the stars may fit.

    Any such graph is a ring with ears added, each a path between nodes that are there already (Robbins).
    """

    def __init__(self, stars: Stars) -> None:
        self._stars, self._may_grow = stars, cache(stars.may_grow)
        self._most_rings = max(0, stars.space.edge_range[1] - stars.space.nodes + 1)
        self._grown: list[list[RingSystem]] = [[], [LONE_NODE]]  # by size, whether allowed yet or not

    def grow(self, nodes: int) -> Iterator[None]:
        """Find the systems of up to so many nodes, pausing now and then."""
        rings = self._stars.rings
        while len(self._grown) <= nodes and (rings is None or rings.systems is None):
            size, found = len(self._grown), []
            for system in self._sifted(size) if self._sifts else self._by_ears(size):
                found += [system] if system else []
                if len(found) > MOST_SYSTEMS:
                    raise TooLargeError
                yield
            if len(self._grown) == size:
                self._grown.append(found)

    @property
    def _sifts(self) -> bool:
        """Whether they are picked from all graphs, which is quicker where triangles leave few ears to rule out."""
        rings = self._stars.rings
        return (rings is None or rings.systems is None) and self._may_grow((3, 3, 3))

    def grown(self, nodes: int) -> int:
        """How many systems of this size were grown."""
        return len(self._grown[nodes]) if nodes < len(self._grown) else 0

    def of_size(self, nodes: int) -> list[RingSystem]:
        """After `grow`. A node on no ring is the system of size one."""
        rings = self._stars.rings
        if nodes == 1:
            return [LONE_NODE]
        known = self._grown[nodes] if rings is None or rings.systems is None else rings.systems
        fitting = (each for each in known if each.nodes == nodes and len(each.edges) - nodes < self._most_rings)
        return [each for each in fitting if rings is None or rings.allows(each)]

    def _sifted(self, nodes: int) -> Iterator[RingSystem | None]:
        space = GraphSpace(nodes, Features.constant(), max_degree=(self._stars.width,), min_edges=nodes)
        for adjacency in adjacencies(replace(space, max_edges=nodes - 1 + self._most_rings)):
            edges = [(u, v) for u, v in np.argwhere(np.triu(adjacency)).tolist()]
            systems = Skeleton(nodes, edges).systems if adjacency.sum(axis=0).min() > 1 else []
            whole = [system for _, system in systems if system.nodes == nodes]
            yield whole[0] if whole and self._fits(whole[0]) else None

    def _by_ears(self, nodes: int) -> Iterator[RingSystem | None]:
        waiting, found = list(itertools.chain.from_iterable(self._grown)), set()
        for system in waiting:
            for larger in self._with_ear(system, nodes - system.nodes):
                if larger not in found:
                    found.add(larger)
                    waiting.append(larger)
                    yield larger
            yield None

    def _fits(self, system: RingSystem) -> bool:
        sizes = system.ring_sizes
        own = (tuple(sorted([sizes[u, v] for v in near])) for u, near in enumerate(system.neighbours))
        return all(map(self._may_grow, own))

    def _with_ear(self, system: RingSystem, inner: int) -> Iterator[RingSystem]:
        """The system with each ear of so many new nodes."""
        if len(system.edges) - system.nodes + 1 >= self._most_rings:
            return
        around, room = system.neighbours, self._stars.width
        for u in (u for u in range(system.nodes) if len(around[u]) < room):
            for v, distance in _distances(around, u).items():
                ring = distance + inner + 1
                if v < u or ring < 3 or len(around[v]) + (u == v) >= room or not self._may_grow((ring, ring)):
                    continue
                path = [u, *range(system.nodes, system.nodes + inner), v]
                larger = RingSystem(system.nodes + inner, (*system.edges, *itertools.pairwise(path)))
                if self._fits(larger):
                    yield larger


def _distances(around: list[list[int]], start: int) -> dict[int, int]:
    distances, order = {start: 0}, [start]
    for u in order:
        for v in around[u]:
            if v not in distances:
                distances[v] = distances[u] + 1
                order.append(v)
    return distances
