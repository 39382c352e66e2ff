"""What is known about one goal: the best graphs seen, and a proved limit on all the others.

Engines return nothing. They offer graphs to a ledger and prove bounds to it as they go, so an engine
can be stopped at any moment, and several can work on one goal in turn.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from gnnx.engines.problem import TOLERANCE, Problem, tolerance
from gnnx.errors import ProofError
from gnnx.graphs.graph import Graph
from gnnx.graphs.isomorphism import isomorphic
from gnnx.network.goal import Goal

ROUNDING = 1e-9  # relative: values this close are equal, and the graph seen first stays ahead
SLACK = 1e-6  # relative: how far above the incumbent the cutoff lies, so that a plateau is pruned


@dataclass(frozen=True)
class Found:
    value: float
    graph: Graph


@dataclass(frozen=True)
class Standing:
    """A ledger's contents. `rest` bounds every allowed graph that is not isomorphic to one offered so far.

    `found` is sorted, best first, and may hold one graph more than was asked for, as the witness of a tie.
    """

    found: tuple[Found, ...] = ()
    rest: float = math.inf
    explored: int = 0
    fraction: float | None = None

    def value(self, rank: int) -> float:
        """The objective at a rank, counted from 1, or minus infinity without a graph."""
        return self.found[rank - 1].value if rank <= len(self.found) else -math.inf

    def bound(self, rank: int) -> float:
        """A proved upper limit for a rank: minus infinity if there are fewer graphs than that."""
        return max(self.value(rank), self.rest)

    def tied(self, rank: int) -> bool:
        """Whether another graph is known to score the same as this rank's."""
        value = self.value(rank)
        return sum(abs(other.value - value) <= tolerance(value) for other in self.found) > 1 and value > -math.inf

    def tie_checked(self, rank: int) -> bool:
        """Whether a tie has been either found or ruled out."""
        value = self.value(rank)
        return self.tied(rank) or self.rest < value - tolerance(value)


@dataclass
class Ledger:
    """Collects graphs and bounds for one goal, and checks them against each other.

    With `seek_ties`, the work is not done until a tie has been found or ruled out as well.
    `watcher` is called after every change.
    """

    problem: Problem
    goal: Goal
    standing: Standing = field(default_factory=Standing)
    seek_ties: bool = False
    watcher: Callable[["Ledger"], None] | None = None

    @property
    def found(self) -> tuple[Found, ...]:
        return self.standing.found

    @property
    def capacity(self) -> int:
        """How many graphs are kept."""
        return self.problem.top + self.problem.space.features.discrete

    @property
    def cutoff(self) -> float:
        """Graphs that score no more than this cannot change the answer.

        An engine that has offered every graph above a cutoff c ends with `prove_rest(c)`. Kept graphs may lie above
        the cutoff (with `top` or `seek_ties`), so an engine that cannot list graphs must exclude them.
        """
        problem, last = self.problem, self.standing.value(self.problem.top)
        cutoff = last
        if last > -math.inf:
            scale = max(1.0, abs(last))
            cutoff += max(SLACK, 0.99 * problem.options.gap) * scale if self._ties_done else -1.01 * TOLERANCE * scale
        if problem.at_least is not None and last < problem.at_least:
            return max(last, problem.at_least - SLACK * max(1.0, abs(problem.at_least)))
        return problem.at_most if problem.at_most is not None and last <= problem.at_most else cutoff

    @property
    def settled(self) -> bool:
        """Whether the question is answered, so that engines can stop."""
        standing, problem = self.standing, self.problem
        if standing.rest <= self.cutoff:
            return True
        asserted = problem.at_least is not None or problem.at_most is not None
        if asserted and all(self._decided(rank) for rank in range(1, problem.top + 1)):
            return True
        last = standing.value(problem.top)
        close = last > -math.inf and standing.rest - last <= 0.5 * tolerance(last)
        return close and self._ties_done and not asserted

    def offer(self, graph: Graph) -> float:
        """Score a graph, keep it if it is among the best, and return its value: minus infinity if it is not allowed."""
        if not self.problem.space.contains(graph):
            return -math.inf
        value = self.problem.score(self.goal, graph)
        noise = ROUNDING * max(1.0, abs(value))
        place = sum(kept.value >= value - noise for kept in self.found)
        twins = (kept.graph for kept in self.found if abs(kept.value - value) <= tolerance(value))
        if place >= self.capacity or any(isomorphic(graph, twin) for twin in twins):
            return value
        if value > self.standing.rest + tolerance(value):
            raise ProofError(f"a graph scores {value} for {self.goal.target}, above the bound {self.standing.rest}")
        found = (*self.found[:place], Found(value, graph), *self.found[place:])[: self.capacity]
        self._update(replace(self.standing, found=found))
        return value

    def prove(self, bound: float) -> None:
        """Record that no allowed graph scores above `bound`. Minus infinity says that there is none."""
        best = self.standing.value(1)
        if best > -math.inf and bound < best - tolerance(best):
            raise ProofError(f"the bound {bound} for {self.goal.target} is below a known graph's score, {best}")
        self.prove_rest(bound)

    def prove_rest(self, bound: float) -> None:
        """Record that no allowed graph scores above `bound`, leaving aside those offered and their renumberings."""
        if bound < self.standing.rest:
            self._update(replace(self.standing, rest=float(bound)))

    def count(self, explored: int, fraction: float | None = None) -> None:
        """Add to the tally of branch-and-bound nodes or graphs, and say what share of the work is done."""
        self._update(replace(self.standing, explored=self.standing.explored + explored, fraction=fraction))

    @property
    def _ties_done(self) -> bool:
        return not self.seek_ties or self.standing.tied(self.problem.top)

    def _decided(self, rank: int) -> bool:
        standing, problem = self.standing, self.problem
        return verdict(standing.value(rank), standing.bound(rank), problem.at_least, problem.at_most) != "undecided"

    def _update(self, standing: Standing) -> None:
        self.standing = standing
        if self.watcher is not None:
            self.watcher(self)


def verdict(
    value: float, bound: float, least: float | None, most: float | None
) -> Literal["holds", "violated", "undecided"]:
    """Whether an optimum known to lie in [value, bound] is at least `least` and at most `most`."""
    least, most = -math.inf if least is None else least, math.inf if most is None else most
    if value > most or bound < least:
        return "violated"
    return "holds" if value >= least and bound <= most else "undecided"
