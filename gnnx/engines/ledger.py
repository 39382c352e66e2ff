"""What is known about one goal: the best graphs seen, and a proved limit on all the others.

Engines return nothing. They offer graphs to a ledger and prove bounds to it as they go, so an engine
can be stopped at any moment, and several can work on one goal in turn.

A bound from gnnx's own arithmetic that a graph beats is a bug. One that rests on a solver's word is only withdrawn.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from gnnx.engines.problem import TOLERANCE, Problem, tolerance
from gnnx.errors import ProofError
from gnnx.graphs.graph import Graph
from gnnx.graphs.isomorphism import isomorphic
from gnnx.network.goal import Goal

ROUNDING = 1e-9  # relative: values this close are equal, and the graph seen first stays ahead
SLACK = 1e-6  # relative: how far above the incumbent the cutoff lies, so that a plateau is pruned


@dataclass(frozen=True)
class Found:
    """Graphs of one standing that have the same number in `input` are the same input to the network."""

    value: float
    graph: Graph
    input: int | None = None

    def differs(self, other: "Found") -> bool:
        """Whether the network can tell the two apart."""
        return other is not self and (self.input is None or self.input != other.input)


@dataclass(frozen=True)
class Standing:
    """A ledger's contents. `rest` bounds every allowed graph that is not isomorphic to one offered so far.

    `found` is sorted, best first, and may hold one graph more than was asked for, as the witness of a tie.
    `open` counts the open branch-and-bound nodes, where that is known. `doubt` says why a bound was withheld.
    Once `rest` relies on a solver, `fallback` is the bound that does not, and `refuted` counts the returns to it.
    Near a source graph, no allowed graph within `cleared` edits scores above 0, one was found to with `flips_at`, and
    `singles` has the best objective that one edit gives at each node.
    """

    found: tuple[Found, ...] = ()
    rest: float = math.inf
    explored: int = 0
    fraction: float | None = None
    open: int | None = None
    doubt: str | None = None
    fallback: float | None = None
    refuted: int = 0
    cleared: int = -1
    flips_at: int | None = None
    singles: tuple[float, ...] = ()

    def value(self, rank: int) -> float:
        """The objective at a rank, counted from 1, or minus infinity without a graph."""
        return self.found[rank - 1].value if rank <= len(self.found) else -math.inf

    def bound(self, rank: int) -> float:
        """A proved upper limit for a rank: minus infinity if there are fewer graphs than that."""
        return max(self.value(rank), self.rest)

    def tied(self, rank: int) -> bool:
        """Whether a graph that is another input to the network is known to score the same as this rank's."""
        if rank > len(self.found):
            return False
        own = self.found[rank - 1]
        return any(abs(other.value - own.value) <= tolerance(own.value) and own.differs(other) for other in self.found)

    def tie_checked(self, rank: int) -> bool:
        """Whether a tie has been either found or ruled out."""
        value = self.value(rank)
        return self.tied(rank) or self.rest < value - tolerance(value)


@dataclass
class Ledger:
    """Collects graphs and bounds for one goal, and checks them against each other.

    With `seek_ties`, the work is not done until a tie has been found or ruled out as well.
    `watcher` is called after every change, and `challenge` with each bound that relies on a solver, before it is taken.
    """

    problem: Problem
    goal: Goal
    standing: Standing = field(default_factory=Standing)
    seek_ties: bool = False
    watcher: Callable[["Ledger"], None] | None = None
    challenge: Callable[[float], None] | None = None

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

    def settled_by(self, bound: float) -> bool:
        """Whether this bound on the graphs not yet offered would answer the question."""
        return replace(self, standing=replace(self.standing, rest=min(bound, self.standing.rest))).settled

    def offer(self, graph: Graph) -> float:
        """Score a graph, keep it if it is among the best, and return its value: minus infinity if it is not allowed."""
        if not self.problem.space.contains(graph):
            return -math.inf
        value = self.problem.score(self.goal, graph)
        found = self._with(value, graph)
        if found is not None:
            rest, fallback = self.standing.rest, self.standing.fallback
            if value > (rest if fallback is None else fallback) + tolerance(value):
                raise ProofError(f"a graph scores {value} for {self.goal.target}, above the bound {rest}")
            if fallback is not None and value > rest + tolerance(value):
                self.withdraw(f"a graph scores {value:.7g}, above its bound of {rest:.7g}")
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
            if self.challenge is not None and self.standing.fallback is not None:
                self.challenge(bound)
            self._update(replace(self.standing, rest=float(bound)))

    def rely(self) -> None:
        """Record that the bounds to come may rest on a solver's word."""
        if self.standing.fallback is None:
            self._update(replace(self.standing, fallback=self.standing.rest))

    def withdraw(self, evidence: str) -> None:
        """Give up every bound that rests on the solver's word, which the evidence has shown to be false."""
        standing = self.standing
        doubt = f"The solver {self.problem.options.solver} is not to be trusted with these weights: {evidence}."
        rest = standing.rest if standing.fallback is None else standing.fallback
        self._update(replace(standing, rest=rest, doubt=doubt, refuted=standing.refuted + 1))

    def note(self, **fields: Any) -> None:
        """Set fields of the standing. A `doubt` is dropped if the question is settled all the same."""
        self._update(replace(self.standing, **fields))

    def count(self, explored: int, fraction: float | None = None, open: int | None = None) -> None:
        """Add to the tally of branch-and-bound nodes or graphs, and say what share is done and how many are open."""
        self._update(replace(self.standing, explored=self.standing.explored + explored, fraction=fraction, open=open))

    def _with(self, value: float, graph: Graph) -> tuple[Found, ...] | None:
        """The graphs to keep if this one is new and among them. The witness is another input than the last rank."""
        top, noise = self.problem.top, ROUNDING * max(1.0, abs(value))
        place = sum(kept.value >= value - noise for kept in self.found)
        near = [kept for kept in self.found if abs(kept.value - value) <= tolerance(value)]
        if place >= self.capacity or any(isomorphic(graph, kept.graph) for kept in near):
            return None
        new = Found(value, graph, self._input(graph, near))
        found = [*self.found[:place], new, *self.found[place:]]
        found[top:] = [other for other in found[top:] if other.differs(found[top - 1])][: self.capacity - top]
        return tuple(found) if any(kept is new for kept in found) else None

    def _input(self, graph: Graph, near: list[Found]) -> int | None:
        """The number of a kept graph that is the same input, or a new one. None if no two graphs are."""
        seen = _as_input(self.problem, graph)
        if seen is graph:
            return None
        twins = (kept.input for kept in near if isomorphic(seen, _as_input(self.problem, kept.graph)))
        return next(twins, 1 + max((kept.input or 0 for kept in self.found), default=0))

    @property
    def _ties_done(self) -> bool:
        return not self.seek_ties or self.standing.tied(self.problem.top)

    def _decided(self, rank: int) -> bool:
        standing, problem = self.standing, self.problem
        return verdict(standing.value(rank), standing.bound(rank), problem.at_least, problem.at_most) != "undecided"

    def _update(self, standing: Standing) -> None:
        self.standing = standing
        if standing.doubt is not None and self.settled:
            self.standing = replace(standing, doubt=None)
        if self.watcher is not None:
            self.watcher(self)


def _as_input(problem: Problem, graph: Graph) -> Graph:
    """The graph with one label for all that the model cannot tell apart: the graph itself, if it tells all apart."""
    if (own := getattr(problem, "as_input", None)) is not None:  # a problem with its own featuriser knows better
        return own(graph)
    nodes, edges = problem.node_inputs, problem.edge_inputs
    if len(set(nodes)) < len(nodes):
        graph = replace(graph, features=np.array(nodes, dtype=np.float64)[graph.features.argmax(axis=1), None])
    if graph.edge_labels is not None and problem.traced and not problem.network.reads_edges:
        return replace(graph, edge_labels=None)
    if graph.edge_labels is not None and len(set(edges)) < len(edges):
        return replace(graph, edge_labels=np.array(edges)[graph.edge_labels] * graph.adjacency)
    return graph


def verdict(
    value: float, bound: float, least: float | None, most: float | None
) -> Literal["holds", "violated", "undecided"]:
    """Whether an optimum known to lie in [value, bound] is at least `least` and at most `most`."""
    least, most = -math.inf if least is None else least, math.inf if most is None else most
    if value > most or bound < least:
        return "violated"
    return "holds" if value >= least and bound <= most else "undecided"
