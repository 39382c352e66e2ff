"""A large neighbourhood of a graph: every typing of a changed skeleton that keeps the labels far from the change."""

import math
from typing import NamedTuple

import numpy as np

from gnnx.engines.environments.domains import Domains, propagate
from gnnx.engines.environments.pieces import Assembly, Shelf, Symmetries
from gnnx.engines.environments.sketch import FREE, Sketch
from gnnx.engines.environments.stars import Small, StarArrays, Stars, TooLargeError
from gnnx.engines.environments.typings import Limits, Writer
from gnnx.graphs.environments import Labelled
from gnnx.graphs.graph import Ints
from gnnx.graphs.rings import Skeleton
from gnnx.jit import helper, inlined, kernel

MOST_FREE = 10  # nodes that may be left without their hints
ROOM = 16_384  # graphs
_LOADED = np.zeros((1, 0), dtype=np.int32)


class Hints(NamedTuple):
    """The labels that nodes and arms had, the order in which nodes are given them again, and a random number each."""

    labels: Ints
    arms: Ints
    order: Ints
    draws: Ints


class Neighbourhood(NamedTuple):
    """Hashes of a skeleton and of the stars left to it, which no renumbering changes."""

    skeleton: int
    typings: int


class Retyper:
    """Gathers the neighbourhoods of several sketches of one size in a writer."""

    def __init__(self, stars: Stars, rng: np.random.Generator) -> None:
        self.stars, self._rng, nodes = stars, rng, stars.space.nodes
        self._domains, self._symmetries = Domains.empty(nodes, stars), Symmetries.empty(nodes)
        self._pieces = Shelf(nodes, stars.width).pieces
        self.writer = Writer(stars, nodes, ROOM)

    def load(self, sketch: Sketch, graphs: int) -> Neighbourhood | None:
        """Leave about so many typings open for `write`, if the skeleton has any. The sketch is renumbered."""
        sketch.keep(sketch.reached([sketch.touched[0] if sketch.touched else 0]))
        neighbours = [sorted(around) for around in sketch.neighbours()]
        try:
            spans = self._spans(sketch, neighbours)
        except TooLargeError:
            return None
        if not spans or (domains := self._domains.loaded(self.stars, neighbours, spans)) is None:
            return None
        self._domains = domains
        if self.writer.nodes != len(sketch):
            self.writer = Writer(self.stars, len(sketch), ROOM)
        self.writer.start()
        typings = _pin(domains, self.stars.arrays, self._hints(sketch, neighbours), math.log(graphs))
        return Neighbourhood(name_of(neighbours), typings) if typings else None

    def write(self, limits: Limits, most: int) -> int:
        """Add the next of the open typings to the writer, and say how many they were."""
        assembly, before = Assembly(self.stars.arrays, self._pieces, self._domains, self._symmetries), len(self.writer)
        self.writer.write(assembly, limits, _LOADED, before + most)
        return len(self.writer) - before

    def _spans(self, sketch: Sketch, neighbours: list[list[int]]) -> list[tuple[int, int]]:
        skeleton, rings = Skeleton(len(sketch), list(sketch.edges)), self.stars.rings
        if max(map(len, neighbours)) > self.stars.width or (rings and not rings.admits_skeleton(skeleton)):
            return []
        stubs = [each[1:] for each in Labelled(skeleton, sketch.hints, ()).node_types()]
        sizes = dict(zip(skeleton.edges, skeleton.ring_sizes, strict=True))
        spans = []
        for v, around in enumerate(neighbours):
            arms = tuple([(sizes[(u, v) if u < v else (v, u)], stubs[u]) for u in around])
            spans.append(self.stars.span(stubs[v], arms))
            if not spans[-1][1]:
                return []
        return spans

    def _hints(self, sketch: Sketch, neighbours: list[list[int]]) -> Hints:
        edges, width = sketch.edges, self.stars.width
        arms = [
            [edges[(u, v) if u < v else (v, u)] for u in around] + [FREE] * (width - len(around))
            for v, around in enumerate(neighbours)
        ]
        order = sketch.reached(sketch.touched or [0])[::-1]
        return Hints(
            np.array(sketch.hints), np.array(arms), np.array(order), self._rng.integers(2**30, size=len(order))
        )


def name_of(neighbours: list[list[int]]) -> int:
    colours = list(map(len, neighbours))
    for _ in range(2):
        colours = [
            hash((own, sum([colours[u] ** 2 for u in near]))) for own, near in zip(colours, neighbours, strict=True)
        ]
    return sum(colours) % 2**60


@kernel
def _pin(domains: Domains, stars: StarArrays, hints: Hints, log_graphs: float) -> int:
    """Hold nodes to their hints, and then to random stars, until few enough typings are left.

    Returns a hash of what is left, or 0 if nothing is.
    """
    nodes = len(hints.order)
    for step in range(2 * nodes):
        v = hints.order[step % nodes]
        if step >= nodes - MOST_FREE and _log_typings(domains, stars, nodes) <= log_graphs:
            break
        before = domains.left[v]
        if step < nodes:
            _keep_nearest(domains, stars, hints, v)
        else:
            domains.stars[v, 0], domains.left[v] = domains.stars[v, hints.draws[v] % before], 1
        domains.dirty[v] = domains.left[v] < before
        if not propagate(domains, stars, nodes):
            return 0
    total = 0
    for v in range(nodes):
        own = 0
        for i in range(domains.left[v]):
            star = 1 + np.int64(stars.label[domains.stars[v, i]])
            for arm in range(domains.degree[v]):
                star += _mixed(1 + stars.state[domains.stars[v, i], arm])
            own += _mixed(star)
        total += _mixed(own)
    return total | 1


@inlined
def _mixed(number: int) -> int:
    product = number * 0x5851F42D4C957F2D
    return product ^ (product >> 29)


@helper
def _keep_nearest(domains: Domains, stars: StarArrays, hints: Hints, v: int) -> None:
    """Of the stars with the node's hint, if there are any, keep those with the most of its edges' hints."""
    best, kept = 0, 0
    for i in range(domains.left[v]):
        star = domains.stars[v, i]
        if stars.label[star] == hints.labels[v]:
            agreed = 0
            for arm in range(domains.degree[v]):
                agreed += stars.edge_label[stars.state[star, arm]] == hints.arms[v, arm]
            if agreed >= best:
                kept = kept if agreed == best else 0
                domains.stars[v, kept], best, kept = star, agreed, kept + 1
    if kept:
        domains.left[v] = kept


@helper
def _log_typings(domains: Domains, stars: StarArrays, nodes: int) -> float:
    """Bethe's estimate: the product of the nodes' numbers of stars, over that of the edges' numbers of states."""
    total = 0.0
    for v in range(nodes):
        total += math.log(domains.left[v])
        for arm in range(domains.degree[v]):
            if domains.neighbours[v, arm] < v:
                total -= math.log(_states(domains, stars.state, v, arm))
    return total


@helper
def _states(domains: Domains, state: Small, v: int, arm: int) -> int:
    found = 0
    for i in range(domains.left[v]):
        found += not domains.seen[state[domains.stars[v, i], arm]]
        domains.seen[state[domains.stars[v, i], arm]] = True
    for i in range(domains.left[v]):
        domains.seen[state[domains.stars[v, i], arm]] = False
    return found
