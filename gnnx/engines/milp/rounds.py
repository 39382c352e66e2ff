"""Solves one formulation, again and again until its bound answers the ledger's question.

Between rounds, graphs already offered are cut off, enclosures are refined, and forbidden patterns are cut where they
turned up. Every solution is rounded and replayed, so only the bound is ever taken on the solver's word.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.engines.milp import patterns, symmetry
from gnnx.engines.milp.formulation import Formulation, Plan
from gnnx.engines.problem import tolerance
from gnnx.engines.solvers.base import Outcome, Request, Values
from gnnx.engines.solvers.registry import maximise
from gnnx.errors import ProofError
from gnnx.graphs.graph import Floats, Graph

START_TOLERANCE = 1e-6
RESOLUTION = 1e-11  # no bound is trusted more finely than this share of the logits' range
MOST_NEW_CUTS = 500


def settles(ledger: Ledger, bound: float) -> bool:
    """Whether this bound on the graphs not yet offered would answer the ledger's question."""
    return replace(ledger, standing=replace(ledger.standing, rest=min(bound, ledger.standing.rest))).settled


def start_of(formulation: Formulation, graph: Graph, value: float) -> Floats:
    """A value for every variable. The formulation must admit the graph, at the value that the network gives it."""
    x = formulation.program.complete(symmetry.relabel(formulation.plan.problem.space, graph))
    violation, objective = formulation.program.violation(x), float(formulation.objective.at(x))
    if violation > START_TOLERANCE or abs(objective - value) > tolerance(value) + _blur(formulation.plan):
        raise ProofError(f"the MILP gives {objective} for a graph that scores {value}, with a row off by {violation}")
    return x


def _blur(plan: Plan) -> float:
    span = plan.head.states[-1].times(plan.goal.rows.T)
    return RESOLUTION * float(np.maximum(span.upper, -span.lower).max())


class Rounds:
    """`bound` limits the plan's graphs that have not been offered. `report` sees it whenever it falls."""

    def __init__(self, plan: Plan, ledger: Ledger, clock: Clock, report: Callable[[float], None]) -> None:
        self.plan, self.ledger, self.clock, self.report = plan, ledger, clock, report
        self.bound = math.inf
        self._space = plan.problem.space
        self._knots: dict[int, Floats] = {}
        self._seen: list[Graph] = []
        self._floor = -math.inf  # the best replayed value of a graph in the current model
        self._trusted = True
        self._placements = {
            pattern: patterns.placements(pattern, self._space.nodes)
            if patterns.placement_count(pattern, self._space.nodes) <= patterns.MOST_PLACEMENTS
            else np.zeros((0, len(pattern.types)), dtype=np.int64)
            for pattern in self._space.forbid
        }

    def run(self) -> float:
        with suppress(TimeoutError):
            while not self._done() and self._round():
                pass
        return self.bound

    def _done(self) -> bool:
        return self.clock.expired or not self._trusted or settles(self.ledger, self.bound)

    def _round(self) -> bool:
        """Solve once, and say whether another round could learn more."""
        ledger, problem, formulation = self.ledger, self.plan.problem, Formulation(self.plan, self._knots)
        layout, discrete = formulation.layout, self._space.features.discrete
        for pattern, where in self._placements.items():
            patterns.forbid(formulation.program, pattern, where, layout.skeleton, layout.types)
        start, self._floor = None, -math.inf
        if discrete and (self._seen or problem.top > 1 or ledger.seek_ties):
            for graph in (*self._seen, *(kept.graph for kept in ledger.found)):
                layout.exclude(graph)
        elif ledger.found and self.plan.region is None:
            self._floor = ledger.found[0].value
            start = start_of(formulation, ledger.found[0].graph, self._floor)
        seen, cuts = len(self._seen), sum(map(len, self._placements.values()))
        outcome = self._solve(formulation, start)
        if outcome.values is None or outcome.status == "stopped" or self._done():
            return False
        x = _vector(formulation, outcome.values)
        if not discrete:
            self._polish(layout.read(x))
        knots = {place: enclosure.refined(x) for place, enclosure in enumerate(formulation.enclosures)}
        refined = any(knots[place] is not old.knots for place, old in enumerate(formulation.enclosures))
        self._knots = knots
        return refined or (discrete and len(self._seen) > seen) or sum(map(len, self._placements.values())) > cuts

    def _solve(self, formulation: Formulation, start: Floats | None) -> Outcome:
        problem, program = self.plan.problem, formulation.program
        asserted = problem.at_least is not None or problem.at_most is not None
        request = Request(
            *program.to_pulp(formulation.objective, self.clock),
            problem.options,
            self.clock.left,
            start=None if start is None else dict(zip(program.names, start.tolist(), strict=True)),
            cutoff=self.ledger.cutoff - 2 * _blur(self.plan) if self.plan.tuned or asserted else -math.inf,
            gap=1e-6 if asserted else max(1e-6, 0.9 * problem.options.gap),
            on_solution=lambda values: self._take(formulation.layout.read(_vector(formulation, values))),
            on_bound=self._prove,
            stop=self._done,
        )
        outcome = maximise(request)
        self._prove(outcome.bound, 0)
        return outcome

    def _take(self, graph: Graph) -> None:
        value = self.ledger.offer(graph)
        self._floor = max(self._floor, value)
        self._seen.append(graph)
        if value == -math.inf:
            types = self._space.features.types_of(graph.features)
            for pattern, where in self._placements.items():
                found = patterns.matches(pattern, graph.skeleton, types, MOST_NEW_CUTS)
                self._placements[pattern] = np.vstack([where, found])

    def _prove(self, bound: float, nodes: int) -> None:
        bound += _blur(self.plan)
        if nodes:
            self.ledger.count(nodes, self.ledger.standing.fraction)
        if bound < self._floor - tolerance(self._floor):  # the solver has lost a graph of its own model to rounding
            self._trusted = False
        if self._trusted and bound < self.bound:
            self.bound = bound
            self.report(bound)

    def _polish(self, graph: Graph) -> None:
        """Offer the best features that leave every binary as this graph sets it, which is a linear program."""
        formulation = Formulation(self.plan, self._knots)
        program, x = formulation.program, formulation.program.complete(graph)
        program.lower, program.upper = (np.where(program.integer, x, end) for end in (program.lower, program.upper))
        model, objective = program.to_pulp(formulation.objective, self.clock)
        values = maximise(Request(model, objective, self.plan.problem.options, self.clock.left)).values
        if values is not None:
            self.ledger.offer(formulation.layout.read(_vector(formulation, values)))


def _vector(formulation: Formulation, values: Values) -> Floats:
    """A solution as an array. The solver never sees a variable that no row mentions."""
    program = formulation.program
    return np.array(list(map(values.get, program.names, program.lower)))
