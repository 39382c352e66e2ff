"""Every skeleton of a space, once each, as a frame with a branch at each port.

Cutting its bridges leaves a tree of ring systems and lone nodes. That tree has one centre: a bridge with half of the
nodes on each side, or else a frame whose branches each hold less than half. A branch is in turn a frame with smaller
branches, so a catalogue of the branches up to half the size is enough. Only those that have a typing are kept, and a
branch is tried at a port only if the two agree on a state for the bridge.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gnnx.engines.environments.domains import Domains
from gnnx.engines.environments.frames import PARENT, Frame, frames, rooted
from gnnx.engines.environments.pieces import Assembly, Shelf, Symmetries, assemble
from gnnx.engines.environments.stars import Growing, Small, Stars, TooLargeError
from gnnx.engines.environments.systems import Systems
from gnnx.graphs.graph import Bools, Floats, Ints
from gnnx.graphs.space import GraphSpace

CHUNK = 50_000  # fillings made at once
MOST_PIECES = 300_000


class Shelved(NamedTuple):
    """A frame on the shelf. `wants` names the states that each port takes, and `swaps` permute the ports."""

    piece: int
    wants: tuple[bytes, ...]
    swaps: Ints


@dataclass(frozen=True, eq=False)
class Fillings:
    """The ways to hang `total` nodes on a frame. `fitting[port][size]` are the branches that may go at a port."""

    frame: Shelved
    fitting: list[list[Small]]
    total: int

    @cached_property
    def _counts(self) -> Ints:
        return np.array([[len(each) for each in port] for port in self.fitting], dtype=np.int64)

    @cached_property
    def _ways(self) -> Floats:
        """`[port, left]`: in how many ways the ports from this one on can take so many nodes, symmetry aside."""
        ways = np.zeros((len(self.fitting) + 1, self.total + 1))
        ways[-1, 0] = 1
        for port in reversed(range(len(self.fitting))):
            ways[port] = np.convolve(ways[port + 1], self._counts[port])[: self.total + 1]
        return ways

    @property
    def count(self) -> float:
        return float(self._ways[0, self.total])

    def parts(self, size: float) -> Iterator[tuple[Small, Ints]]:
        """First columns of fillings, with the nodes that each has left, in groups with about `size` completions."""
        start = np.array([[self.frame.piece]], dtype=np.int32), np.array([self.total])
        return self._extended(*start, size) if self.fitting and self.count > size else iter([start])

    def completed(self, rows: Small, left: Ints) -> Iterator[Small]:
        """The least filling of each class under the frame's symmetries: its piece, and then a branch a port."""
        if rows.shape[1] <= len(self.fitting):
            for part in self._extended(rows, left, CHUNK):
                yield from self.completed(*part)
            return
        for swap in self.frame.swaps:
            change = rows[:, 1 + swap] - rows[:, 1:]
            rows = rows[change[np.arange(len(rows)), (change != 0).argmax(axis=1)] >= 0]
        yield rows

    def _extended(self, rows: Small, left: Ints, size: float) -> Iterator[tuple[Small, Ints]]:
        port = rows.shape[1] - 1
        counts, ways = self._counts[port], self._ways[port + 1]
        rest = left[:, None] - np.arange(len(counts))
        row, taken = np.nonzero((rest >= 0) & (ways[np.maximum(rest, 0)] > 0) & (counts > 0))
        lengths = counts[taken]
        places = np.arange(lengths.sum()) + np.repeat(np.cumsum(counts)[taken] - np.cumsum(lengths), lengths)
        rows = np.column_stack([rows[np.repeat(row, lengths)], np.concatenate(self.fitting[port])[places]])
        left = np.repeat(rest[row, taken], lengths)
        cuts = np.flatnonzero(np.diff(np.cumsum(ways[left]) // size)) + 1
        return zip(np.split(rows, cuts), np.split(left, cuts), strict=True) if len(cuts) else iter([(rows, left)])


class Catalogue:
    """It grows as sizes up to the space's are asked for. Its methods that yield None may be left and called again."""

    def __init__(self, space: GraphSpace) -> None:
        self.space, self.stars = space, Stars.of(space)
        self.rings = Growing()  # each piece's independent rings
        self.systems, self._shelf = Systems(self.stars), Shelf(max(space.nodes, 2), self.stars.width)
        self._domains, self._symmetries = Domains.empty(space.nodes, self.stars), Symmetries.empty(space.nodes)
        self._branches: list[tuple[Small, Bools]] = [self._no_branches]  # by size, with their bridges' states
        self._frames: dict[tuple[int, int, int, bool], list[Shelved]] = {}
        self._fitting: dict[bytes, list[Small]] = {}

    def assembly(self) -> Assembly:
        """With scratch of its own."""
        scratch = Domains.empty(self.space.nodes, self.stars), Symmetries.empty(self.space.nodes)
        return Assembly(self.stars.arrays, self._shelf.pieces, *scratch)

    def centres(self, nodes: int) -> Iterator[Fillings | None]:
        """The skeletons of one size, in a fixed order, with pauses."""
        yield from self.systems.grow(nodes)
        while len(self._branches) <= nodes // 2:
            yield from self._add_branches(len(self._branches))
        yield from self._fillings(nodes, (nodes - 1) // 2, hanging=False)
        if nodes % 2 == 0:
            halves = [self._no_branches[0]] * (nodes // 2) + [self._branches[nodes // 2][0]]
            yield Fillings(Shelved(self._shelve(0, [[1, 0]], 0), (b"", b""), np.array([[1, 0]])), [halves] * 2, nodes)

    @property
    def _no_branches(self) -> tuple[Small, Bools]:
        return np.zeros(0, dtype=np.int32), np.zeros((0, len(self.stars.reverse)), dtype=bool)

    def _add_branches(self, size: int) -> Iterator[None]:
        pieces, states = [], []
        for fillings in self._fillings(size, size - 1, hanging=True):
            yield
            for rows in () if fillings is None else fillings.completed(*next(fillings.parts(np.inf))):
                assembly = Assembly(self.stars.arrays, self._shelf.pieces, self._domains, self._symmetries)
                for row, rings in zip(rows, self.rings.values[rows].sum(axis=1).tolist(), strict=True):
                    if rings + self.space.nodes - 1 <= self.space.edge_range[1] and assemble(assembly, row):
                        images = self._symmetries.images[: self._symmetries.used[0], :size]
                        pieces.append(self._shelve(size, images, rings))
                        states.append(self._states(0, 0))
                    yield
        self._branches.append((np.array(pieces, dtype=np.int32), np.array(states)) if pieces else self._no_branches)

    def _fillings(self, nodes: int, largest: int, hanging: bool) -> Iterator[Fillings | None]:
        """Those of so many nodes, with no branch larger than `largest`."""
        for size in range(1, nodes + 1):
            total = nodes - size
            for number, system in enumerate(self.systems.of_size(size)):
                room = sum(self.stars.width - len(around) for around in system.neighbours) - hanging
                for ports in (each for each in range(min(total, room) + 1) if each * largest >= total):
                    if (key := (size, number, ports, hanging)) not in self._frames:
                        found: list[Shelved] = []
                        for frame in frames(system, ports + hanging, self.stars):
                            found += filter(None, map(self._shelved, rooted(frame) if hanging else [frame]))
                            yield None
                        self._frames[key] = found
                    for each in self._frames[key]:
                        fillings = Fillings(each, [self._fit(states, largest) for states in each.wants], total)
                        yield fillings if fillings.count else None

    def _shelved(self, frame: Frame) -> Shelved | None:
        neighbours, nodes = frame.neighbours(), frame.system.nodes
        spans = [self.stars.span(*shape) for shape in frame.shapes(neighbours)]
        if (domains := self._domains.loaded(self.stars, neighbours, spans)) is None:
            return None
        self._domains, symmetries = domains, frame.symmetries()
        ports = [(v, arm) for v, around in enumerate(neighbours) for arm, u in enumerate(around) if u < PARENT]
        wants = tuple(self._states(*port)[self.stars.reverse].tobytes() for port in ports)
        swaps = sorted({tuple(image[nodes:]) for image in symmetries} - {tuple(range(nodes, nodes + len(ports)))})
        piece = self._shelve(nodes, symmetries, len(frame.system.edges) - nodes + 1)
        return Shelved(piece, wants, np.array(swaps, dtype=np.int64) - nodes)

    def _shelve(self, nodes: int, symmetries: list[list[int]] | Small, rings: int) -> int:
        if self.rings.used >= MOST_PIECES:
            raise TooLargeError
        self.rings.extend([rings])
        return self._shelf.add(self._domains, nodes, symmetries)

    def _states(self, v: int, arm: int) -> Bools:
        """Which states an arm of the last skeleton may have."""
        states = np.zeros(len(self.stars.reverse), dtype=bool)
        states[self.stars.arrays.state[self._domains.stars[v, : self._domains.left[v]], arm]] = True
        return states

    def _fit(self, wants: bytes, largest: int) -> list[Small]:
        known = self._fitting.setdefault(wants, [])
        for pieces, states in self._branches[len(known) : largest + 1]:
            known.append(pieces[states[:, np.frombuffer(wants, dtype=bool)].any(axis=1)])
        return known[: largest + 1]
