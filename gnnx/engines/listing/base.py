"""How a space lists its graphs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.engines.problem import Problem
from gnnx.graphs.batch import Batch, Scorer
from gnnx.graphs.graph import Floats
from gnnx.graphs.space import GraphSpace
from gnnx.network.goal import Goal


@dataclass
class Cursor:
    """One thread's place in a shard. The engine may change `graphs` and `floors` between any two batches.

    `graphs` is the most that the next batch should hold. A listing may leave out a graph that it proves to score no
    more than `floors[i]` for every goal i, and may keep `share`, the part of the shard behind it, up to date.
    """

    shard: int
    graphs: int
    floors: Floats
    share: float = 0.0


class Listing(ABC):
    """The graphs of a problem's space, in numbered shards. Threads share one listing, so making it must be quick.

    Between them the shards hold every allowed graph, up to renumbering. They may repeat graphs and hold some that are
    not allowed, since a ledger checks each graph that it is offered.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.space = problem, problem.space

    @classmethod
    @abstractmethod
    def shard_count(cls, space: GraphSpace) -> int:
        """A shard's number means the same graphs on every machine and for every model."""

    @abstractmethod
    def size(self) -> float:
        """About how many graphs are listed, perhaps infinitely many. It is quick, and always gives the same figure."""

    @abstractmethod
    def batches(self, cursor: Cursor) -> Iterator[Batch | None]:
        """A shard's graphs in a fixed order, in the space's own rows: for labels, `Rows(np.eye(labels), label)`.

        Each batch has at least one graph, and its arrays may be overwritten by the next. None is a pause, which lets
        the engine look at the clock: a listing yields something about every 20 ms. Threads call this at once.
        """

    @classmethod  # noqa: B027
    def check(cls, problem: Problem) -> None:
        """Raise a `SpecError` for a problem that cannot be listed."""

    def prepare(self) -> None:  # noqa: B027
        """Compile kernels. No clock counts this, so it does no other work."""

    def ready(self, clock: Clock) -> bool:
        """Carry on building what the shards share, and say whether that was done in time. It precedes `batches`."""
        return True

    def scorer(self) -> Scorer:
        """What scores the batches of one thread. It gives what the problem's model gives, but may share work."""
        return self.problem.model

    def seconds(self) -> float | None:
        """One thread's time for the whole list, where that is not `size` times the model's cost for a graph."""
        return None

    def bound(self, goal: Goal, clock: Clock) -> float:
        """A proved upper limit over the whole space, for a search that does not finish."""
        return math.inf

    def improve(self, ledger: Ledger, clock: Clock, effort: float, round_: int = 0) -> None:
        """Offer good graphs for about `effort` seconds, counted in operations. Even with none, offer a first graph."""
        from gnnx.engines.search.local import improve

        improve(ledger, clock, effort, round_)
