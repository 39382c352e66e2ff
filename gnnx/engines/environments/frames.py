"""A frame is a ring system, or a node on no ring, with ports: the places where bridges leave it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from operator import eq

import rustworkx as rx

from gnnx.engines.environments.stars import Arm, Stars, Stub
from gnnx.graphs.rings import RingSystem

PARENT = -1  # in place of a neighbour: the port that a branch hangs by. Port p is written PARENT - 1 - p.
MOST_SYMMETRIES = 720  # with fewer than all, a graph may be listed more than once


@dataclass(frozen=True, eq=False)
class Frame:
    """Node v of the system has `ports[v]` ports. With a `root`, one of that node's ports leads to a parent."""

    system: RingSystem
    ports: tuple[int, ...]
    root: int | None = None

    @cached_property
    def order(self) -> list[int]:
        """The system's nodes, breadth first. The frame numbers them so."""
        order = [self.root or 0]
        for u in order:
            order += [v for v in self.system.neighbours[u] if v not in order]
        return order

    @cached_property
    def owners(self) -> list[int]:
        """The system's node for each port but the parent's."""
        return [v for v in self.order for _ in range(self.ports[v] - (v == self.root))]

    def neighbours(self) -> list[list[int]]:
        """Each node's arms. The first leads to the parent or to an earlier node, if any does."""
        place = {v: i for i, v in enumerate(self.order)}
        arms = [[PARENT] * (v == self.root) + sorted(place[u] for u in self.system.neighbours[v]) for v in self.order]
        for port, v in enumerate(self.owners):
            arms[place[v]].append(PARENT - 1 - port)
        return arms

    def shapes(self, neighbours: list[list[int]]) -> Iterator[tuple[Stub, tuple[Arm, ...]]]:
        order, sizes, stubs = self.order, self.system.ring_sizes, _stubs(self.system, self.ports)
        for v, around in zip(order, neighbours, strict=True):
            yield stubs[v], tuple((0, None) if i < 0 else (sizes[v, order[i]], stubs[order[i]]) for i in around)

    def symmetries(self) -> list[list[int]]:
        """Permutations of the nodes followed by the ports: the system's own, and swaps of two ports of one node.

        A filling or a typing is the least of its class if none of these makes it smaller.
        """
        order, owners, size = self.order, self.owners, self.system.nodes
        place, found = {v: i for i, v in enumerate(order)}, []
        for image in stabiliser(self.system, self.ports)[1:]:
            if self.root is None or image[self.root] == self.root:
                ports = [size + owners.index(image[v]) + port - owners.index(v) for port, v in enumerate(owners)]
                found.append([place[image[v]] for v in order] + ports)
        for port, (u, v) in enumerate(itertools.pairwise(owners), size):
            if u == v:
                found.append([*range(port), port + 1, port, *range(port + 2, size + len(owners))])
        return found


@lru_cache(maxsize=64)
def _automorphisms(nodes: int, edges: tuple[tuple[int, int], ...]) -> list[tuple[int, ...]]:
    """The identity comes first."""
    graph = RingSystem(nodes, edges).coloured
    maps = itertools.islice(rx.vf2_mapping(graph, graph, eq, id_order=False), MOST_SYMMETRIES)
    return sorted({tuple(range(nodes)), *(tuple(each[v] for v in range(nodes)) for each in maps)})


def stabiliser(system: RingSystem, ports: Sequence[int]) -> list[tuple[int, ...]]:
    images = _automorphisms(system.nodes, system.edges)
    return [image for image in images if all(ports[u] == ports[v] for v, u in enumerate(image))]


def rooted(frame: Frame) -> list[Frame]:
    """The frame hung by a port, in each distinct way."""
    images = stabiliser(frame.system, frame.ports)
    roots = (v for v, ports in enumerate(frame.ports) if ports and all(image[v] >= v for image in images))
    return [Frame(frame.system, frame.ports, root) for root in roots]


def frames(system: RingSystem, total: int, stars: Stars) -> Iterator[Frame]:
    """Each distinct way to give a system so many ports that every node's shape has stars."""
    around, sizes, ports = system.neighbours, system.ring_sizes, [0] * system.nodes
    order, stubs = Frame(system, ()).order, _stubs(system, ports)
    bare, images = list(stubs), _automorphisms(system.nodes, system.edges)
    due: list[list[int]] = [[] for _ in order]
    for v in order:
        due[max(map(order.index, [v, *around[v]]))].append(v)

    def place(depth: int, left: int) -> Iterator[Frame]:
        if depth == len(order):
            if all(ports <= [ports[v] for v in image] for image in images):
                yield Frame(system, tuple(ports))
            return
        v = order[depth]
        for count in range(left if depth == len(order) - 1 else 0, min(left, stars.width - len(around[v])) + 1):
            ports[v], stubs[v] = count, (bare[v][0] + count, bare[v][1])
            if all(stars.has(stubs[w], [(sizes[w, u], stubs[u]) for u in around[w]]) for w in due[depth]):
                yield from place(depth + 1, left - ports[v])

    return place(0, total)


def _stubs(system: RingSystem, ports: Sequence[int]) -> list[Stub]:
    sizes = system.ring_sizes
    return [
        (len(around) + ports[v], min([sizes[v, u] for u in around], default=0))
        for v, around in enumerate(system.neighbours)
    ]
