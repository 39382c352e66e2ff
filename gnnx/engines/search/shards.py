"""Runs shards on threads, and merges what they find in shard order, so that thread timing never changes the answer.

A shard prunes only by floors that a single thread would have had by then. So it finds every graph that a single thread
would have found, and the merge drops the others.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from gnnx.clock import Clock
from gnnx.engines.ledger import ROUNDING, Ledger, Standing
from gnnx.engines.listing.base import Listing
from gnnx.graphs.graph import Floats, Graph

NOISE = 1e-11  # relative: a value this near a floor is on it, so rounding cannot turn a plateau into a flood
TICK = 0.05  # seconds between merges
REPORT = 0.2  # seconds between counts
PATIENCE = 2.0  # seconds that a graph which decides an assertion waits for earlier shards


class Candidate(NamedTuple):
    goal: int
    value: float
    graph: Graph


class Walker(Protocol):
    """One thread's way through shards. `explored` counts graphs and bounds, and `share` is of the shard at hand."""

    floors: Floats
    explored: int
    share: float

    def walk(self, shard: int) -> Iterator[Candidate | None]:
        """Pauses, and each graph above a goal's floor, in an order that floors do not change. They may rise."""


class Search(Protocol):
    """What the threads of one search share."""

    @property
    def listing(self) -> Listing: ...

    def prepare(self) -> None:
        """Compile kernels, and do no other work."""

    def ready(self, clock: Clock) -> bool:
        """Carry on building what walkers need, and say whether that was done in time."""

    def walker(self) -> Walker: ...

    def estimate(self, cutoffs: Sequence[float]) -> float: ...

    def bounds(self, clock: Clock) -> Iterator[list[float] | None]:
        """Pauses, and then perhaps an upper limit for each goal over the whole space."""


@dataclass
class _Shard:
    index: int
    floors: list[float]  # those that its own graphs have earned
    found: deque[Candidate] = field(default_factory=deque)
    share: float = 0.0
    finished: bool = False
    decided_at: float = math.inf


class Sweep:
    """One pass over some shards. Only the thread that calls `run` touches the ledgers.

    Afterwards every graph of the finished shards that is above `used` has been offered, for each goal not yet settled.
    """

    def __init__(self, search: Search, ledgers: Sequence[Ledger], indices: Sequence[int], clock: Clock) -> None:
        self._new_walker, self._ledgers, self._clock = search.walker, ledgers, clock
        self._total = search.listing.shard_count(search.listing.space)
        self._shards = [_Shard(index, [-math.inf] * len(ledgers)) for index in indices]
        self._waiting = deque(self._shards)
        self._merged = self._counted = 0
        self._walkers: list[Walker] = []
        self._stop, self._wake = threading.Event(), threading.Event()
        self.used = [-math.inf] * len(ledgers)
        self._publish()

    def run(
        self, threads: int, on_shard: Callable[[int], None] | None, meanwhile: Callable[[], None] | None = None
    ) -> bool:
        """Whether every shard finished. `meanwhile` is called between merges."""
        self._walkers = [self._new_walker() for _ in range(min(threads, len(self._shards)))]
        try:
            with ThreadPoolExecutor(max(1, threads), "search") as pool:
                try:
                    futures = [pool.submit(self._work, walker) for walker in self._walkers]
                    self._watch(on_shard, meanwhile)
                finally:
                    self._stop.set()
            for future in futures:
                future.result()
        finally:
            self._merge(on_shard, in_order=False)
            self._count()
        return self._merged == len(self._shards)

    def _watch(self, on_shard: Callable[[int], None] | None, meanwhile: Callable[[], None] | None) -> None:
        reported = time.monotonic()
        while self._merged < len(self._shards) and not (self._stop.is_set() or self._clock.expired or self._settled):
            self._wake.wait(min(TICK, self._clock.left))
            self._wake.clear()
            self._merge(on_shard, in_order=True)
            if meanwhile is not None:
                meanwhile()
                self._publish()
            if time.monotonic() - reported >= REPORT:
                reported = time.monotonic()
                self._count()

    @property
    def _settled(self) -> bool:
        return all(ledger.settled for ledger in self._ledgers)

    def _publish(self) -> None:
        cutoffs = [ledger.cutoff for ledger in self._ledgers]
        self.used = list(map(max, self.used, cutoffs))
        self._floors = [math.inf if ledger.settled else c for ledger, c in zip(self._ledgers, cutoffs, strict=True)]
        self._standings = [Standing(ledger.found) for ledger in self._ledgers]

    def _merge(self, on_shard: Callable[[int], None] | None, in_order: bool) -> None:
        turn, overdue = True, time.monotonic() - PATIENCE
        for shard in self._shards[self._merged : len(self._shards) - len(self._waiting)]:
            finished = shard.finished  # read first: a shard may find more while its graphs are offered
            if turn or not in_order or shard.decided_at < overdue:
                self._offer(shard)
            if finished and (turn or not in_order) and on_shard is not None:
                on_shard(shard.index)
            turn &= finished
            self._merged += turn

    def _offer(self, shard: _Shard) -> None:
        for _ in range(len(shard.found)):
            goal, value, graph = shard.found.popleft()
            ledger = self._ledgers[goal]
            if value > ledger.cutoff and not ledger.settled:
                ledger.offer(graph)
                self._publish()
        self.used = list(map(max, self.used, shard.floors))

    def _count(self) -> None:
        explored = sum(walker.explored for walker in self._walkers)
        left = sum(1 - shard.share for shard in self._shards)
        for ledger in self._ledgers:
            ledger.count(explored - self._counted, 1 - left / self._total)
        self._counted = explored

    def _work(self, walker: Walker) -> None:
        try:
            while not self._stop.is_set():
                try:
                    shard = self._waiting.popleft()
                except IndexError:
                    return
                self._search(walker, shard)
                self._wake.set()
        except BaseException:
            self._stop.set()
            raise

    def _search(self, walker: Walker, shard: _Shard) -> None:
        """Keep private ledgers, which tell distinct graphs from repeats and so say how far the floors may rise."""
        pairs = zip(self._ledgers, self._standings, strict=True)
        private = [Ledger(ledger.problem, ledger.goal, standing, ledger.seek_ties) for ledger, standing in pairs]
        own = shard.floors
        walker.floors[:] = _raised(self._floors, own)
        for candidate in walker.walk(shard.index):
            if candidate is not None:
                keeper, before = private[candidate.goal], private[candidate.goal].standing
                keeper.offer(candidate.graph)
                if keeper.standing is not before:
                    shard.found.append(candidate)
                    own[candidate.goal] = _floor(keeper)
                    self._wake.set()
                if all(
                    ledger.settled or floor == math.inf for ledger, floor in zip(private, self._floors, strict=True)
                ):
                    shard.decided_at = min(shard.decided_at, time.monotonic())
            if self._stop.is_set() or self._clock.expired:
                self._stop.set()
                return
            walker.floors[:] = _raised(self._floors, own)
            shard.share = walker.share
        shard.share, shard.finished = 1.0, True


def _floor(ledger: Ledger) -> float:
    """A private ledger's cutoff without its slack and gap, which the merged ledger measures from another graph."""
    last = ledger.standing.value(ledger.problem.top)
    return min(ledger.cutoff, last + ROUNDING * max(1.0, abs(last))) if last > -math.inf else last


def _raised(shared: list[float], own: list[float]) -> list[float]:
    floors = map(max, shared, own)
    return [floor + NOISE * max(1.0, abs(floor)) if math.isfinite(floor) else floor for floor in floors]
