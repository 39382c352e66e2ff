"""Which graphs of a plain space each shard holds."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.search.counts import shard_count
from gnnx.engines.search.rules import Rules
from gnnx.engines.search.topologies import ORIGIN, Grower, adjacency
from gnnx.graphs.graph import Graph, Ints
from gnnx.graphs.rings import Rings
from gnnx.jit import Record

SIFTED = 64  # topologies whose rings are checked between two looks at the clock


class Resumable:
    """Work that a generator does, pausing every so often, so that any thread can carry it on while it has time."""

    def __init__(self, start: Callable[[], Iterator[None]]) -> None:
        self._start = start
        self._running: Iterator[None] | None = None
        self._done, self._lock = False, threading.Lock()

    def finish(self, clock: Clock) -> bool:
        with self._lock:
            while not self._done and not clock.expired:
                running, self._running = self._running or self._start(), None  # an interrupt ends a generator for good
                self._done = next(running, True) is True
                self._running = running
        return self._done


@dataclass(frozen=True, eq=False)
class Share:
    """The topologies that descend from `roots`, and one of `parts` parts of the labellings of each.

    Those that break the rule on `rings` are left out, since no labelling can mend them.
    """

    roots: Ints
    part: int = 0
    parts: int = 1
    rings: Rings | None = None

    def topologies(self, grower: Grower, walk: Record) -> Iterator[Ints]:
        """Batches of them, with the walk set at the start of each."""
        walk["part"], walk["parts"] = self.part, self.parts
        for rows in grower.descendants(self.roots, grower.nodes):
            for kept in [rows] if self.rings is None else _sifted(rows, self.rings):
                walk["row"], walk["level"] = 0, -1
                yield kept

    def behind(self, grower: Grower, walk: Record) -> float:
        """The fraction of the roots that a walk has finished with."""
        begun = walk["row"] if self.roots.shape[1] == grower.nodes else grower.started
        return max(0, int(begun) - 1) / max(1, len(self.roots))


def _sifted(rows: Ints, rings: Rings) -> Iterator[Ints]:
    blank = np.ones((rows.shape[1], 1))
    for some in np.array_split(rows, 1 + len(rows) // SIFTED):
        yield some[np.array([rings.admits(Graph(adjacency(row), blank)) for row in some], dtype=bool)]


class Partition:
    """Deals out small graphs as roots. Where there are too few to go round, their labellings are dealt out too."""

    def __init__(self, rules: Rules) -> None:
        self._rules, self.shards = rules, shard_count(rules.space)
        self.roots = ORIGIN
        self.ready = Resumable(self._grow).finish

    def share(self, shard: int) -> Share:
        """Only once `ready` has returned True."""
        groups = min(self.shards, 1 << max(0, len(self.roots).bit_length() - 2))
        rings = self._rules.space.constraint(Rings)
        return Share(self.roots[shard % groups :: groups], shard // groups, self.shards // groups, rings)

    def _grow(self) -> Iterator[None]:
        grower, roots = Grower(self._rules), ORIGIN
        while roots.shape[1] < grower.nodes and 0 < len(roots) < 2 * self.shards:
            batches = []
            for batch in grower.descendants(roots, roots.shape[1] + 1):
                batches.append(batch.copy())
                yield
            roots = np.concatenate(batches)
        self.roots = roots
