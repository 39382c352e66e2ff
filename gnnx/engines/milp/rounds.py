"""Solves one formulation, again and again until its bound answers the ledger's question.

Between rounds, graphs already offered are cut off, enclosures are refined, and forbidden patterns are cut where they
turned up. Every solution is rounded and replayed, so only the bound is ever taken on the solver's word. That there is
no graph left is believed only of the graph constraints alone, since weights cannot make a problem infeasible.
"""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.engines.milp import patterns, symmetry
from gnnx.engines.milp.formulation import Blueprint, Formulation
from gnnx.engines.milp.layout import Layout
from gnnx.engines.problem import tolerance
from gnnx.engines.solvers import audit
from gnnx.engines.solvers.base import Request, SolverOutcome, SolverState
from gnnx.engines.solvers.registry import maximise
from gnnx.errors import ProofError
from gnnx.graphs.graph import Floats, Graph
from gnnx.linear.expression import Linear
from gnnx.linear.program import Program

START_TOLERANCE = 1e-6
MOST_NEW_CUTS = 500


def start_of(formulation: Formulation, graph: Graph, value: float) -> Floats:
    """A value for every variable. The formulation must admit the graph, at the value that the network gives it."""
    x = formulation.program.complete(symmetry.relabel(formulation.blueprint.problem.space, graph))
    violation, objective = formulation.program.violation(x), float(formulation.objective.at(x))
    if violation > START_TOLERANCE or abs(objective - value) > tolerance(value) + formulation.blueprint.rounding:
        raise ProofError(f"the MILP gives {objective} for a graph that scores {value}, with a row off by {violation}")
    return x


class Rounds:
    """`bound` limits the blueprint's graphs that have not been offered. `report` sees it whenever it falls."""

    def __init__(self, blueprint: Blueprint, ledger: Ledger, clock: Clock, report: Callable[[float], None]) -> None:
        self.blueprint, self.ledger, self.clock, self.report = blueprint, ledger, clock, report
        self.bound = math.inf
        self._space = blueprint.problem.space
        self._knots: dict[int, Floats] = {}
        self._seen: list[Graph] = []
        self._floor = -math.inf  # the best replayed value of a graph in the current model
        self._refuted = ledger.standing.refuted  # when the current round began
        self._placements = {
            pattern: patterns.placements(pattern, self._space.nodes)
            if patterns.placement_count(pattern, self._space.nodes) <= patterns.MOST_PLACEMENTS
            else np.zeros((0, len(pattern.types)), dtype=np.int64)
            for pattern in self._space.forbid
        }

    def run(self) -> float:
        """Without a solver to trust, a whole discrete space is listed, and a region is left to be split."""
        with suppress(TimeoutError):
            while not self._done():
                if audit.distrusted(self.ledger):
                    listable = self.blueprint.region is None and self._space.features.discrete
                    going = listable and self._another_graph() is not None
                else:
                    going = self._round()
                if self.ledger.standing.refuted > self._refuted:
                    self.bound, self._refuted = math.inf, self.ledger.standing.refuted
                elif not going:
                    break
        return self.bound

    def _done(self) -> bool:
        withdrawn = self.ledger.standing.refuted > self._refuted
        return withdrawn or self.clock.expired or self.ledger.settled_by(self.bound)

    def _round(self) -> bool:
        """Solve once, and say whether another round could learn more."""
        formulation, known = Formulation(self.blueprint, self._knots, self.clock), self._learned()
        outcome = self._solve(formulation)
        if outcome.bound == -math.inf and not self._done():
            if (value := self._another_graph()) is not None:
                self.ledger.withdraw(f"it found no graph, and there is one that scores {value:.7g}")
            return False
        if outcome.values is None or outcome.status == "stopped" or self._done():
            return False
        if not self._space.features.discrete:
            self._polish(formulation.layout.read(outcome.values))
        knots = {place: enclosure.refined(outcome.values) for place, enclosure in enumerate(formulation.enclosures)}
        refined = any(knots[place] is not old.knots for place, old in enumerate(formulation.enclosures))
        self._knots = knots
        if refined or self._learned() > known:
            return True
        self._explain(outcome)
        return False

    def _learned(self) -> int:
        """How many cuts there are."""
        return len(self._seen) * self._space.features.discrete + sum(map(len, self._placements.values()))

    def _cut(self, layout: Layout, graphs: bool) -> None:
        """Forbid the patterns, and with `graphs` cut off all that have been offered."""
        for pattern, where in self._placements.items():
            patterns.forbid(layout.program, pattern, where, layout.skeleton, layout.types)
        for graph in (*self._seen, *(kept.graph for kept in self.ledger.found)) if graphs else ():
            layout.exclude(graph)

    def _solve(self, formulation: Formulation) -> SolverOutcome:
        ledger, problem = self.ledger, self.blueprint.problem
        listing = self._space.features.discrete and bool(self._seen or problem.top > 1 or ledger.seek_ties)
        self._cut(formulation.layout, listing)
        start, self._floor = None, -math.inf
        if ledger.found and not listing and self.blueprint.region is None:
            try:
                start, self._floor = (
                    start_of(formulation, ledger.found[0].graph, ledger.found[0].value),
                    ledger.found[0].value,
                )
            except ProofError as error:
                ledger.withdraw(str(error))
                return SolverOutcome("stopped", math.inf)
        asserted = problem.at_least is not None or problem.at_most is not None
        request = Request(
            formulation.program,
            formulation.objective + self.blueprint.rounding,
            problem.options,
            self.clock.left,
            start=start,
            cutoff=ledger.cutoff if self.blueprint.tuned or asserted else -math.inf,
            gap=1e-6 if asserted else max(1e-6, 0.9 * problem.options.gap),
            careful=audit.careful(ledger),
            on_solution=lambda values: self._take(formulation.layout.read(values)),
            on_state=self._watch,
            stop=self._done,
        )
        return maximise(request)

    def _another_graph(self) -> float | None:
        """Ask the graph constraints alone for an allowed graph not yet offered. Returns its value, if there is one."""
        self._floor = -math.inf
        while not self._done():
            layout = Layout(Program(), self._space, self.blueprint.region, self.blueprint.tuned)
            self._cut(layout, self._space.features.discrete)
            known = self._learned()
            request = Request(layout.program, Linear.of(0.0), self.blueprint.problem.options, self.clock.left)
            outcome = maximise(request)
            if outcome.values is None:
                if outcome.status == "exhausted":
                    self._accept(-math.inf)
                return None
            if (value := self._take(layout.read(outcome.values))) > -math.inf:
                return value
            if self._learned() == known:
                return None
        return None

    def _take(self, graph: Graph) -> float:
        value = self.ledger.offer(graph)
        self._floor = max(self._floor, value)
        self._seen.append(graph)
        if value == -math.inf:
            types = self._space.features.types_of(graph.features)
            for pattern, where in self._placements.items():
                found = patterns.matches(pattern, graph.skeleton, types, MOST_NEW_CUTS)
                self._placements[pattern] = np.vstack([where, found])
        return value

    def _watch(self, state: SolverState) -> None:
        if state.explored or state.open == 0:
            whole = self.blueprint.region is None
            self.ledger.count(
                state.explored, self.ledger.standing.fraction, state.open if whole else self.ledger.standing.open
            )
        if self.ledger.standing.refuted > self._refuted:
            return
        if state.bound < self._floor - 0.5 * tolerance(self._floor):
            self.ledger.withdraw(f"a graph scores {self._floor:.7g}, above its bound of {state.bound:.7g}")
        elif state.bound > -math.inf:
            self._accept(state.bound)

    def _accept(self, bound: float) -> None:
        if bound < self.bound:
            self.bound = bound
            self.ledger.rely()
            self.report(bound)

    def _explain(self, outcome: SolverOutcome) -> None:
        """Say why a finished solve leaves a gap, unless splitting the region may still close it."""
        best = self.ledger.standing.value(1)
        if not self._done() and (self.blueprint.region is None or outcome.allowance > 0.5 * tolerance(best)):
            self.ledger.note(
                doubt=f"The network's values span too wide a range for a solver: it finished with a bound of "
                f"{outcome.bound:.7g}, and cannot tell whether any graph comes nearer to that than {best:.7g}."
            )

    def _polish(self, graph: Graph) -> None:
        """Offer the best features that leave every binary as this graph sets it, which is a linear program."""
        formulation = Formulation(self.blueprint, self._knots, self.clock)
        program, x = formulation.program, formulation.program.complete(graph)
        program.lower, program.upper = (np.where(program.integer, x, end) for end in (program.lower, program.upper))
        values = maximise(
            Request(program, formulation.objective, self.blueprint.problem.options, self.clock.left)
        ).values
        if values is not None:
            self.ledger.offer(formulation.layout.read(values))
