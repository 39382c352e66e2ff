"""What a search near a source offers the engine, whatever its edits are."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.graphs.graph import Floats, Graph


class NearSearch(ABC):
    """The graphs near one source, by their number of edits. Methods raise TimeoutError once their clock runs out."""

    budget: int
    stop_at_flip: bool

    @abstractmethod
    def offer_level(self, ledger: Ledger, edits: int, clock: Clock) -> None:
        """Offer each graph with exactly so many edits that scores above the cutoff, or stop once it is settled."""

    @abstractmethod
    def distance(self, graph: Graph) -> int: ...

    @abstractmethod
    def is_long(self, edits: int) -> bool:
        """Whether a level takes long enough for a guess to be worth making first."""

    def singles(self, clock: Clock) -> tuple[float, ...]:
        """For each of the source's nodes, the best objective that one edit there gives, other constraints aside."""
        return ()

    def guesses(self, clock: Clock) -> list[Graph]:
        """Good graphs, found greedily. It returns those that it has when the clock runs out."""
        return []

    def bound(self, edits: int) -> float:
        """A proved upper limit within so many edits."""
        return math.inf


def check_clock(clock: Clock) -> None:
    if clock.expired:
        raise TimeoutError


def offer_best(ledger: Ledger, values: Floats, graph: Callable[[int], Graph | None], clock: Clock) -> None:
    """Offer graphs, best first, for as long as they lie above the cutoff. `graph` makes one from its index."""
    above = np.flatnonzero(~(values <= ledger.cutoff))
    for index in above[np.argsort(-values[above], kind="stable")].tolist():
        if values[index] <= ledger.cutoff or ledger.settled:
            return
        if (made := graph(index)) is not None:
            ledger.offer(made)
        check_clock(clock)
