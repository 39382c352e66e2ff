"""A question for the engines, and how far its answer has come."""

from dataclasses import dataclass, field
from typing import Literal

from gnnx.engines.ledger import Standing
from gnnx.engines.problem import Problem
from gnnx.graphs.graph import Graph
from gnnx.workers.jobs import Point

Engine = Literal["mip", "search"]


@dataclass(frozen=True, eq=False)
class Task:
    """One problem, with `time_limit` seconds for each of its goals. `threads` is None for each engine's default."""

    problem: Problem
    engine: Engine | Literal["auto"]
    time_limit: float
    threads: int | None = None
    starts: tuple[Graph, ...] = ()
    improve: bool = True
    check_ties: bool = True
    derived: bool = False  # its graphs come from one source, which is one job on one worker


@dataclass(frozen=True)
class Answer:
    """One goal's state. It is `finished` once it is settled or its time is up, and not if it was interrupted."""

    engine: Engine
    standing: Standing = field(default_factory=Standing)
    seconds: float = 0.0
    history: tuple[Point, ...] = ()
    finished: bool = False


@dataclass
class Progress:
    """An answer for each goal of a task, and the finished shards of a search for the goals `searching`."""

    answers: list[Answer]
    searching: tuple[int, ...] = ()
    shards: frozenset[int] = frozenset()
