"""Frames and branches in flat arrays, and the skeleton that a frame makes with a branch at each port."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gnnx.engines.environments.domains import Domains, link, propagate
from gnnx.engines.environments.frames import MOST_SYMMETRIES, PARENT
from gnnx.engines.environments.stars import Growing, Small, StarArrays
from gnnx.jit import helper, kernel


class Pieces(NamedTuple):
    """Piece p owns the nodes `node_ptr[p]:node_ptr[p + 1]`, and so on for each node's stars and its own symmetries.

    Within a piece, nodes count from 0, and the stars are consistent.
    """

    node_ptr: Small
    degree: Small
    neighbours: Small
    star_ptr: Small
    stars: Small
    symmetry_ptr: Small
    symmetries: Small


class Symmetries(NamedTuple):
    """`images[:used[0]]` permute a skeleton's nodes. Each moves only nodes, and edges back from nodes, in its span."""

    used: Small
    images: Small
    spans: Small
    starts: Small  # scratch: where the branch at each port starts

    @classmethod
    def empty(cls, nodes: int) -> "Symmetries":
        most = MOST_SYMMETRIES + nodes
        return cls(*(np.zeros(shape, dtype=np.int32) for shape in (1, (most, nodes), (most, 2), nodes + 1)))


class Shelf:
    """Pieces, as they are added."""

    def __init__(self, nodes: int, width: int) -> None:
        pointers = [Growing(first=[0]) for _ in range(3)]
        self._parts = pointers[0], Growing(), Growing(width), pointers[1], Growing(), pointers[2], Growing(nodes)

    @property
    def pieces(self) -> Pieces:
        return Pieces(*(part.values for part in self._parts))

    def add(self, domains: Domains, nodes: int, symmetries: Sequence[Sequence[int]] | Small) -> int:
        node_ptr, degree, neighbours, star_ptr, stars, symmetry_ptr, images = self._parts
        counts = domains.left[:nodes]
        star_ptr.extend(stars.used + np.cumsum(counts))
        if nodes:
            stars.extend(np.concatenate([domains.stars[v, :count] for v, count in enumerate(counts.tolist())]))
        degree.extend(domains.degree[:nodes])
        neighbours.extend(domains.neighbours[:nodes])
        if len(symmetries):
            padded = np.zeros((len(symmetries), images.values.shape[1]), dtype=np.int32)
            padded[:, : len(symmetries[0])] = symmetries
            images.extend(padded)
        node_ptr.extend([degree.used])
        symmetry_ptr.extend([images.used])
        return node_ptr.used - 2


class Assembly(NamedTuple):
    """All that putting a skeleton together reads and writes."""

    stars: StarArrays
    pieces: Pieces
    domains: Domains
    symmetries: Symmetries


@kernel
def assemble(assembly: Assembly, filling: Small) -> int:
    """Join the frame `filling[0]` to the branches that follow it. Returns how many nodes that makes, or 0 if they
    have no typing. The frame's nodes come first, and then each branch's in turn.
    """
    pieces, domains, starts = assembly.pieces, assembly.domains, assembly.symmetries.starts
    own = nodes = _place(pieces, domains, filling[0], 0)
    for port in range(len(filling) - 1):
        starts[port] = nodes
        nodes = _place(pieces, domains, filling[port + 1], nodes)
        domains.dirty[starts[port]] = True
    if own == 0:  # the frame is one bridge
        domains.neighbours[0, 0], domains.neighbours[starts[1], 0] = starts[1], 0
    for v in range(own):
        for arm in range(domains.degree[v]):
            if domains.neighbours[v, arm] < PARENT:
                root = starts[PARENT - 1 - domains.neighbours[v, arm]]
                domains.neighbours[v, arm], domains.neighbours[root, 0], domains.dirty[v] = root, v, True
    link(domains, nodes)
    if not propagate(domains, assembly.stars, nodes):
        return 0
    starts[len(filling) - 1] = nodes
    assembly.symmetries.used[0] = 0
    _frame_symmetries(pieces, assembly.symmetries, filling, own)
    _branch_symmetries(pieces, assembly.symmetries, filling)
    _spans(assembly.symmetries, domains, nodes)
    return nodes


@helper
def _place(pieces: Pieces, domains: Domains, piece: int, start: int) -> int:
    v = start
    for node in range(pieces.node_ptr[piece], pieces.node_ptr[piece + 1]):
        first = pieces.star_ptr[node]
        domains.degree[v], domains.dirty[v] = pieces.degree[node], False
        domains.left[v] = pieces.star_ptr[node + 1] - first
        for arm in range(domains.degree[v]):
            u = pieces.neighbours[node, arm]
            domains.neighbours[v, arm] = u + start if u >= 0 else u
        for i in range(domains.left[v]):
            domains.stars[v, i] = pieces.stars[first + i]
        v += 1
    return v


@helper
def _frame_symmetries(pieces: Pieces, found: Symmetries, filling: Small, own: int) -> None:
    """Those of the frame that take each branch to a port with the same branch."""
    ports, starts = len(filling) - 1, found.starts
    for symmetry in range(pieces.symmetry_ptr[filling[0]], pieces.symmetry_ptr[filling[0] + 1]):
        kept = found.used[0] < len(found.images)
        for port in range(ports):
            kept &= filling[1 + port] == filling[1 + pieces.symmetries[symmetry, own + port] - own]
        if kept:
            for v in range(own):
                found.images[found.used[0], v] = pieces.symmetries[symmetry, v]
            for port in range(ports):
                for v in range(starts[port], starts[port + 1]):
                    other = pieces.symmetries[symmetry, own + port] - own
                    found.images[found.used[0], v] = starts[other] + v - starts[port]
            found.used[0] += 1


@helper
def _branch_symmetries(pieces: Pieces, found: Symmetries, filling: Small) -> None:
    nodes = found.starts[len(filling) - 1]
    for port in range(len(filling) - 1):
        start, end = found.starts[port], found.starts[port + 1]
        for symmetry in range(pieces.symmetry_ptr[filling[port + 1]], pieces.symmetry_ptr[filling[port + 1] + 1]):
            if found.used[0] < len(found.images):
                for v in range(nodes):
                    moved = start <= v < end
                    found.images[found.used[0], v] = start + pieces.symmetries[symmetry, v - start] if moved else v
                found.used[0] += 1


@helper
def _spans(found: Symmetries, domains: Domains, nodes: int) -> None:
    for symmetry in range(found.used[0]):
        first, last = nodes, 0
        for v in range(nodes):
            if found.images[symmetry, v] != v:
                first, last = min(first, v), max(last, v)
                for arm in range(domains.degree[v]):
                    last = max(last, domains.neighbours[v, arm])
        found.spans[symmetry, 0], found.spans[symmetry, 1] = first, last
