"""What a worker process is asked, and what it reports."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from gnnx.engines.ledger import Standing
from gnnx.engines.problem import Problem
from gnnx.graphs.graph import Graph

Work = Literal["survey", "warm", "mip", "ties", "search", "shards", "near-search", "near-mip"]


class Point(NamedTuple):
    """The best value and the bound at one moment."""

    seconds: float
    best: float
    bound: float
    explored: int
    open: int | None = None

    @classmethod
    def of(cls, seconds: float, standing: Standing) -> "Point":
        return cls(seconds, standing.value(1), standing.bound(1), standing.explored, standing.open)


@dataclass(frozen=True)
class Job:
    """Carry on from `standings`, one for each goal of the problem, for at most `seconds`.

    - `survey` takes a quick look, and estimates each engine's time;
    - `mip` and `search` run that engine after a warm start, and `warm` is the warm start of a search alone;
    - `ties` looks for a tie with the MILP, once the answer is proved;
    - `near-search` and `near-mip` answer all that is asked of one source;
    - `shards` runs the listed shards of a search. For `search`, `shards` lists those that are already done.

    `starts` are offered to every goal. `improve` allows local search, and `seek_ties` has a search settle ties too.
    A job for another machine carries the sender's `numbering` of shards.
    """

    work: Work
    problem: Problem
    standings: tuple[Standing, ...]
    seconds: float
    starts: tuple[Graph, ...] = ()
    improve: bool = True
    seek_ties: bool = False
    shards: frozenset[int] = frozenset()
    numbering: tuple[object, ...] | None = None


@dataclass(frozen=True)
class Estimates:
    """Seconds to a proof on one thread: one search for all goals, and the MILP for each. None if it cannot run."""

    search: float | None
    mip: tuple[float, ...] | None


@dataclass(frozen=True)
class Report:
    """Where a job stands. Every graph that the finished `shards` hold is already in `standings`."""

    standings: tuple[Standing, ...]
    histories: tuple[tuple[Point, ...], ...]
    seconds: float = 0.0
    shards: frozenset[int] = frozenset()
    estimates: Estimates | None = None
    trouble: str | None = None
    preparing: bool = False  # the job has not begun, and its imports and compilation are taking long

    @classmethod
    def before(cls, job: Job) -> "Report":
        return cls(
            job.standings, ((),) * len(job.standings), shards=job.shards if job.work == "search" else frozenset()
        )


def extend(history: list[Point], seconds: float, standing: Standing) -> None:
    """Note every better graph, and other changes ever more sparsely, so that hours take a few hundred points."""
    point = Point.of(seconds, standing)
    if not history or point.best != history[-1].best or seconds > 1.05 * history[-1].seconds + 0.01:
        history.append(point)


Listener = Callable[[Report], None]


class Backend(Protocol):
    """Somewhere that jobs run, `width` at a time."""

    width: int

    def run(self, job: Job, listen: Listener, stop: threading.Event) -> Report:
        """Run a job until it ends, its time is up, or `stop` is set, and return its last report."""

    def close(self) -> None: ...
