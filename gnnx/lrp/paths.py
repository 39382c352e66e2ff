"""The bags of paths that Local Relational Pooling averages over: listed in full, or sampled.

A node's bag holds every simple path of `depth` edges that starts there, and every shorter one that cannot be extended.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gnnx.events import Emit, Step, silent
from gnnx.graphs.graph import Floats, Ints

PATH_LIMIT = 5_000_000
PAIR_LIMIT = 140_000_000  # pairs of nodes on a path, over all paths
CHUNK = 250_000  # steps tried at once, which bounds both memory and the work done past the limit
PAD = -1

Nodes = NDArray[Any]  # 32 bits wide, to halve the memory that paths take


class TooManyPaths(Exception):
    """Listing passed its limit. `depth` is the greatest that fits, with `paths` paths."""

    def __init__(self, depth: int, paths: int) -> None:
        super().__init__(f"depth {depth} is the greatest that fits, with {paths:,} paths")
        self.depth, self.paths = depth, paths


@dataclass(frozen=True, eq=False)
class SimpleGraphs:
    """Many simple undirected graphs, their nodes numbered in one run.

    Graph g has the nodes from `offsets[g]` to `offsets[g + 1]`. Each edge has a slot for either direction: node u's
    run from `starts[u]` to `starts[u + 1]`, sorted by `neighbours`. `origins` is each slot's row in the edges given.
    """

    offsets: Ints
    starts: Ints
    neighbours: Ints
    origins: Ints

    @classmethod
    def from_edges(cls, offsets: Ints, edges: Ints) -> "SimpleGraphs":
        """Loops and directions are dropped. Of an edge listed more than once, the first row counts."""
        nodes = int(offsets[-1])
        rows = np.flatnonzero(edges[:, 0] != edges[:, 1])
        ends = np.sort(edges[rows].astype(np.int64), axis=1)
        _, first = np.unique(ends[:, 0] * nodes + ends[:, 1], return_index=True)
        sources, targets = np.concatenate([ends[first], ends[first, ::-1]]).T
        order = np.lexsort((targets, sources))
        starts = np.searchsorted(sources[order], np.arange(nodes + 1))
        return cls(offsets, starts, targets[order], np.tile(rows[first], 2)[order])

    @property
    def nodes(self) -> int:
        return int(self.offsets[-1])

    @cached_property
    def degrees(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def owners(self) -> Ints:
        """The graph of each node."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def slots(self, sources: Ints, targets: Ints) -> Ints:
        """The slot of the edge between each pair of nodes: `PAD` if there is none, or if either node is `PAD`."""
        wanted = sources.astype(np.int64) * self.nodes + targets
        found = np.searchsorted(self._keys, wanted)
        return np.where((self._keys[found] == wanted) & (targets != PAD), found, PAD)

    @cached_property
    def _keys(self) -> Ints:
        """A rising number for each slot, then one larger than any, so that every search lands on an entry."""
        sources = np.repeat(np.arange(self.nodes), self.degrees)
        return np.append(sources * self.nodes + self.neighbours, self.nodes**2)


@dataclass(frozen=True, eq=False)
class Bags:
    """Every node's bag. `paths` has a row a path, sorted by root and filled out with `PAD`.

    `counts` says how many of the bag's paths each row stands for: 1, unless the rows were sampled.
    """

    paths: Ints
    counts: Floats

    @property
    def roots(self) -> Ints:
        return self.paths[:, 0]

    @cached_property
    def shares(self) -> Floats:
        """Each row's weight in the average over its bag."""
        return self.counts / np.bincount(self.roots, self.counts)[self.roots]


def path_limit(depth: int) -> int:
    """The most paths allowed. Past depth 7 it falls, since a path's subgraph grows as the square of its depth."""
    return min(PATH_LIMIT, PAIR_LIMIT // (depth * (depth + 1) // 2))


def list_bags(graphs: SimpleGraphs, depth: int, emit: Emit = silent) -> Bags:
    """List every path, in lexicographic order, and raise `TooManyPaths` as soon as there are too many.

    One edge more never makes the paths fewer, so the last depth completed is the greatest that fits.
    """
    paths: Nodes = np.arange(graphs.nodes, dtype=np.int32)[:, None]
    for done in range(depth):
        emit(Step("Listing paths", done, depth, f"{len(paths):,} paths"))
        pieces, total = [], 0
        for piece in _extended(graphs, paths):
            total += len(piece)
            if total > path_limit(done + 1):
                raise TooManyPaths(done, len(paths))
            pieces.append(piece)
        paths = np.concatenate(pieces)
    emit(Step("Listing paths", depth, depth, f"{len(paths):,} paths"))
    return Bags(paths, np.ones(len(paths)))


def sample_bags(graphs: SimpleGraphs, depth: int, draws: int, rng: np.random.Generator, emit: Emit = silent) -> Bags:
    """Take `draws` self-avoiding random walks from each node.

    A walk favours paths with few branches, so each is weighted by the inverse of its probability. Sums over a bag,
    its size among them, are then estimated without bias.
    """
    paths: Nodes = np.full((graphs.nodes * draws, depth + 1), PAD, dtype=np.int32)
    paths[:, 0] = np.repeat(np.arange(graphs.nodes), draws)
    counts = np.full(len(paths), 1 / draws)
    walking = np.arange(len(paths))
    for done in range(depth):
        emit(Step("Sampling paths", done, depth, f"{len(paths):,} paths"))
        slots, choices = _random_step(graphs, paths[walking, : done + 1], rng)
        moved = choices > 0
        walking = walking[moved]
        paths[walking, done + 1] = graphs.neighbours[slots[moved]]
        counts[walking] *= choices[moved]
    emit(Step("Sampling paths", depth, depth, f"{len(paths):,} paths"))
    return Bags(paths, counts)


def runs(sizes: Ints, capacity: int) -> list[slice]:
    """Cut a sequence into runs whose sizes, the last item of each aside, add up to less than `capacity`."""
    cuts = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // capacity)) + 1
    return [slice(start, stop) for start, stop in pairwise([0, *cuts.tolist(), len(sizes)])]


def _extended(graphs: SimpleGraphs, paths: Ints) -> Iterator[Ints]:
    """The paths one edge longer, in pieces. A path that cannot go on is kept, and padded."""
    branches = np.where(paths[:, -1] == PAD, 0, graphs.degrees[paths[:, -1]])
    for run in runs(branches + 1, CHUNK):
        piece, fan = paths[run], branches[run]
        parents = np.repeat(np.arange(len(piece)), fan)
        first_slots = graphs.starts[piece[:, -1]] - (np.cumsum(fan) - fan)
        steps = graphs.neighbours[first_slots[parents] + np.arange(len(parents))]
        fresh = np.ones(len(parents), dtype=bool)
        for visited in piece.T[:-1]:
            fresh &= visited[parents] != steps
        children = np.bincount(parents[fresh], minlength=len(piece))
        rows = np.maximum(children, 1)
        ends = np.full(rows.sum(), PAD, dtype=paths.dtype)
        ends[np.repeat(children > 0, rows)] = steps[fresh]
        yield np.column_stack([np.repeat(piece, rows, axis=0), ends])


def _random_step(graphs: SimpleGraphs, paths: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """For each path, the slot of a uniform unvisited neighbour of its end, and how many there were to choose from."""
    ends = paths[:, -1]
    barred = np.sort(graphs.slots(ends[:, None], paths[:, :-1]), axis=1)
    choices = graphs.degrees[ends] - (barred != PAD).sum(axis=1)
    slots = graphs.starts[ends] + rng.integers(np.maximum(choices, 1))
    for slot in barred.T:
        slots += (slot != PAD) & (slot <= slots)
    return slots, choices
