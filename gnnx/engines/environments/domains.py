"""A skeleton with the stars that each node may still have, and arc consistency, which strikes out the others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gnnx.engines.environments.stars import Small, StarArrays, Stars
from gnnx.graphs.graph import Bools
from gnnx.jit import helper, inlined, kernel


class Domains(NamedTuple):
    """Node v's arm a leads to `neighbours[v, a]`, whose arm `back[v, a]` leads back. A negative one is an open port.

    Its stars are `stars[v, :left[v]]`, in rising order. It is `dirty` if its neighbours have yet to hear of a change.
    """

    degree: Small
    neighbours: Small
    back: Small
    left: Small
    stars: Small
    dirty: Bools
    seen: Bools  # by state: scratch, left clear

    @classmethod
    def empty(cls, nodes: int, stars: Stars) -> "Domains":
        shapes = nodes, (nodes, stars.width), (nodes, stars.width), nodes, (nodes, 2 * stars.longest)
        degree, neighbours, back, left, room = (np.zeros(shape, dtype=np.int32) for shape in shapes)
        return cls(degree, neighbours, back, left, room, np.zeros(nodes, bool), np.zeros(len(stars.reverse), bool))

    def loaded(self, stars: Stars, neighbours: list[list[int]], spans: Sequence[tuple[int, int]]) -> "Domains | None":
        """A skeleton with the stars of each span, made consistent, or None if it has no typing.

        These arrays are used again if they are large enough.
        """
        nodes = len(neighbours)
        fits = nodes <= len(self.degree) and stars.longest <= self.stars.shape[1]
        domains = self if fits else Domains.empty(max(nodes, len(self.degree)), stars)
        domains.degree[:nodes] = [len(around) for around in neighbours]
        domains.neighbours[:nodes] = [around + [-1] * (stars.width - len(around)) for around in neighbours]
        return domains if _load(domains, stars.arrays, np.array(spans, dtype=np.int32)) else None


@kernel
def _load(domains: Domains, stars: StarArrays, spans: Small) -> bool:
    for v in range(len(spans)):
        if spans[v, 1] == 0:
            return False
        domains.left[v], domains.dirty[v] = spans[v, 1], True
        for i in range(spans[v, 1]):
            domains.stars[v, i] = spans[v, 0] + i
    link(domains, len(spans))
    return propagate(domains, stars, len(spans))


@helper
def link(domains: Domains, nodes: int) -> None:
    for v in range(nodes):
        for arm in range(domains.degree[v]):
            u = domains.neighbours[v, arm]
            for other in range(domains.degree[u] if u >= 0 else 0):
                if domains.neighbours[u, other] == v:
                    domains.back[v, arm] = other


@helper
def propagate(domains: Domains, stars: StarArrays, nodes: int) -> bool:
    """Strike out each star with an arm that no star at its far end answers. False if a node is left with none."""
    v = nodes - 1
    while v >= 0:
        if not domains.dirty[v]:
            v -= 1
            continue
        domains.dirty[v], last = False, v
        for arm in range(domains.degree[v]):
            u = domains.neighbours[v, arm]
            if u >= 0 and _revise(domains, stars, v, arm):
                if domains.left[u] == 0:
                    return False
                domains.dirty[u], last = True, max(last, u)
        v = last
    return True


@inlined
def _revise(domains: Domains, stars: StarArrays, v: int, arm: int) -> bool:
    u, back, kept = domains.neighbours[v, arm], domains.back[v, arm], 0
    for i in range(domains.left[v]):
        domains.seen[stars.state[domains.stars[v, i], arm]] = True
    for i in range(domains.left[u]):
        star = domains.stars[u, i]
        domains.stars[u, kept] = star
        kept += domains.seen[stars.reverse[stars.state[star, back]]]
    for i in range(domains.left[v]):
        domains.seen[stars.state[domains.stars[v, i], arm]] = False
    changed = kept < domains.left[u]
    domains.left[u] = kept
    return changed
