"""The ring systems that a space may be built from."""

import itertools
from collections.abc import Iterator
from functools import cache

from gnnx.engines.environments.stars import Stars, TooLargeError
from gnnx.graphs.rings import RingSystem

LONE_NODE = RingSystem(1, ())
MOST_SYSTEMS = 100_000


class Systems:
    """Those of `rings: observed`, or else every graph that has each edge on a ring and that the stars may fit.

    Any such graph is a ring with ears added, each a path between nodes that are there already (Robbins).
    """

    def __init__(self, stars: Stars) -> None:
        self._stars, self._may_grow = stars, cache(stars.may_grow)
        self._most_rings = stars.space.edge_range[1] - stars.space.nodes + 1
        self._grown: list[list[RingSystem]] = [[], [LONE_NODE]]  # by size, whether allowed yet or not

    def grow(self, nodes: int) -> Iterator[None]:
        """Find the systems of up to so many nodes, pausing now and then."""
        rings = self._stars.rings
        while len(self._grown) <= nodes and (rings is None or rings.systems is None):
            size, found = len(self._grown), dict[RingSystem, None]()
            waiting = list(itertools.chain.from_iterable(self._grown))
            for system in waiting:
                for larger in self._with_ear(system, size - system.nodes):
                    if larger not in found:
                        found[larger] = None
                        waiting.append(larger)
                if len(waiting) > MOST_SYSTEMS:
                    raise TooLargeError
                yield
            if len(self._grown) == size:
                self._grown.append(list(found))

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
                sizes = larger.ring_sizes
                own = (tuple(sorted([sizes[w, x] for x in near])) for w, near in enumerate(larger.neighbours))
                if all(map(self._may_grow, own)):
                    yield larger


def _distances(around: list[list[int]], start: int) -> dict[int, int]:
    distances, order = {start: 0}, [start]
    for u in order:
        for v in around[u]:
            if v not in distances:
                distances[v] = distances[u] + 1
                order.append(v)
    return distances
