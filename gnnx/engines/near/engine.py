"""Solves a problem near a source, one number of edits after another.

That order makes the first graph that flips a smallest one, gives each graph with its fewest edits, and proves
robustness to each smaller budget on the way. The levels grow so fast that it costs little.
"""

import math
from dataclasses import replace
from importlib import import_module

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.ledger import Found, Ledger, Standing
from gnnx.engines.near.base import NearSearch, check_clock
from gnnx.engines.near.objective import for_milp
from gnnx.engines.problem import Problem
from gnnx.errors import SpecError
from gnnx.graphs.edits import EditBall
from gnnx.graphs.graph import Graph
from gnnx.network.goal import Goal

MOST_EDITS_LISTED = 20_000_000
GUESSING = 0.2  # the most of the time left that greedy guesses take
TIE_SECONDS = 3.0
_prepared: set[str] = set()


def check(problem: Problem, mip: bool) -> None:
    """Raise for a problem past what the engine takes."""
    if (ball := problem.space.constraint(EditBall)) is None:
        return
    if (count := ball.source.nodes**2 * max(ball.edge_labels, 1)) > MOST_EDITS_LISTED:
        message = f"a source of {ball.source.nodes:,} nodes has {count:,} arcs to choose from"
        raise SpecError(f"{message}, and the most is {MOST_EDITS_LISTED:,}", ("explain", "graph", "near"))
    if mip and problem.top > 1 and not problem.space.features.discrete:
        raise SpecError("mip ranks only graphs with discrete features; use type: search", ("explain", "top"))
    if mip:
        from gnnx.engines.milp import engine

        engine.check(for_milp(problem, problem.goals[0]))


def prepare(problem: Problem, mip: bool) -> None:
    """Import and compile what solving will need, once in a process. No clock counts this."""
    from gnnx.engines.sharing import scorer

    if mip:
        import_module("gnnx.engines.milp.engine")
    ball = problem.space.constraint(EditBall)
    if ball is not None and "kernel" not in _prepared:
        search = _search(replace(problem, space=ball.within(problem.space, 0)), problem.goals[0])
        search.sweeper.compile()  # type: ignore[attr-defined]
        _prepared.add("kernel")
    if problem.traced and "sharing" not in _prepared:
        from gnnx.engines.near.stages import is_local

        if ball is None or not is_local(problem.network):
            scorer.prepare()
            _prepared.add("sharing")


def solve(ledger: Ledger, clock: Clock, mip: bool = False) -> None:
    """Offer graphs and prove bounds, until the question is answered or the time is up."""
    _Ascent(ledger, clock, mip).run()


def _search(problem: Problem, goal: Goal) -> NearSearch:
    if (ball := problem.space.constraint(EditBall)) is not None:
        from gnnx.engines.near.graphs import GraphSearch

        return GraphSearch(problem, goal, ball)
    from gnnx.engines.near.molecules import search_of

    return search_of(problem, goal)


class _Ascent:
    """Each level has a ledger of its own, which starts with the graphs of the levels below.

    `spare` holds graphs from guesses and from an earlier run. Each waits for its level, or for the end of the time.
    """

    def __init__(self, ledger: Ledger, clock: Clock, mip: bool) -> None:
        self.ledger, self.problem, self.clock, self.mip = ledger, ledger.problem, clock, mip
        self.search = _search(ledger.problem, ledger.goal)
        self.spare = [found.graph for found in ledger.found]
        self.below = Standing(rest=-math.inf)
        self.guessed = False

    def run(self) -> None:
        search = self.search
        try:
            self._climb()
        except TimeoutError:
            for graph in sorted(self.spare, key=search.distance):
                self._offer_late(graph)
        if self.ledger.standing.rest == math.inf:
            self.ledger.prove(self._bound(search.budget))

    def _climb(self) -> None:
        ledger, search = self.ledger, self.search
        ledger.note(found=())
        for edits in range(search.budget + 1):
            if edits == 1:
                ledger.note(singles=search.singles(self.clock))
            if edits > 1 and not self.guessed and (self.mip or search.is_long(edits)) and self._guess():
                return
            self._level(edits)
            flipped = self.below.value(1) > 0
            if not flipped and self.below.rest <= 0:
                ledger.note(cleared=max(edits, ledger.standing.cleared))
            if edits == search.budget or (flipped and search.stop_at_flip):
                ledger.prove_rest(self.below.rest)
                self._seek_ties(edits)
                return
            if self._is_decided():
                return

    def _guess(self) -> bool:
        """Before the first long level, see whether a bound or a greedy search gives the verdict."""
        ledger, search, self.guessed = self.ledger, self.search, True
        ledger.prove(bound := self._bound(search.budget))
        if bound <= 0:
            ledger.note(cleared=search.budget)
        self.spare += search.guesses(self.clock.share(GUESSING * self.clock.left))
        trial = Ledger(self.problem, ledger.goal, ledger.standing)
        for graph in self.spare if not search.stop_at_flip and not self.mip and not self._is_decided() else ():
            trial.offer(graph)
            if self._is_decided(trial):
                self._keep(trial.found)
                break
        return self._is_decided()

    def _is_decided(self, ledger: Ledger | None = None) -> bool:
        asserted = self.problem.at_least is not None or self.problem.at_most is not None
        return asserted and (ledger or self.ledger).settled

    def _level(self, edits: int) -> None:
        """Under `stop: flip` the answer's level is not yet known, so a level is solved with no regard to `expect`."""
        problem, most = self.problem, self.problem.at_most
        if (
            edits > 1
            and edits <= self.ledger.standing.cleared
            and most is not None
            and most >= 0
            and problem.at_least is None
        ):
            self.below = replace(self.below, rest=max(self.below.rest, 0.0))  # an earlier run has proved that
            return
        if self.search.stop_at_flip:
            problem = replace(problem, at_least=None, at_most=None)
        before, ties = self.below, self.ledger.seek_ties and not self.mip
        rest = self._solve(problem, edits, ties)
        if self.search.stop_at_flip and self.below.value(1) <= 0 < rest:  # within the tolerance or the gap of a flip
            self._solve(replace(problem, at_most=0.0, options=replace(problem.options, gap=0.0)), edits)
            rest = self.below.rest if self.below.value(1) <= 0 else self._solve(problem, edits, ties)
        self.below = replace(self.below, rest=max(before.rest, rest))

    def _solve(self, problem: Problem, edits: int, ties: bool = False) -> float:
        """Returns the level's bound on the graphs not offered. Raises TimeoutError if it is left open."""
        goal, outer, explored = self.ledger.goal, self.ledger, self.ledger.standing.explored
        if self.mip and edits:
            from gnnx.engines.simplify import simplified

            ball = problem.space.constraint(EditBall)
            assert ball is not None
            problem = simplified(for_milp(replace(problem, space=ball.within(problem.space, edits)), goal))
            goal = problem.goals[0]

        def publish(level: Ledger) -> None:
            self.below = standing = level.standing
            self._keep(standing.found, explored=explored + standing.explored, doubt=standing.doubt)

        level = Ledger(problem, goal, Standing(self.below.found), ties, publish)
        for graph in self.spare:
            if self.search.distance(graph) == edits:
                level.offer(graph)
        try:
            self._run_engine(level, edits)
        except TimeoutError:
            if edits == self.search.budget or (self.search.stop_at_flip and level.standing.value(1) > 0):
                outer.prove(max(level.standing.value(1), min(self._bound(edits), level.standing.rest)))
            raise
        return level.standing.rest

    def _run_engine(self, level: Ledger, edits: int) -> None:
        if self.mip and edits:
            from gnnx.engines.milp import engine

            check_clock(self.clock)
            engine.solve(level.problem, level, self.clock)
            if not replace(level, seek_ties=False).settled:
                raise TimeoutError
        elif not level.settled:
            self.search.offer_level(level, edits, self.clock)
            if not level.settled:
                level.prove_rest(level.cutoff)

    def _bound(self, edits: int) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            bound = self.search.bound(edits)
        ball = self.problem.space.constraint(EditBall)
        if bound == math.inf and ball is not None and self.problem.traced:
            from gnnx.engines.bounds import interval_bound

            problem = for_milp(replace(self.problem, space=ball.within(self.problem.space, edits)), self.ledger.goal)
            return interval_bound(problem, problem.goals[0])
        return bound

    def _offer_late(self, graph: Graph) -> None:
        """Under `stop: flip`, no graph displaces one that flips with fewer edits."""
        found = self.ledger.found
        if self.search.stop_at_flip and found and found[0].value > 0:
            return
        self.ledger.offer(graph)
        self._keep(self.ledger.found)

    def _keep(self, found: tuple[Found, ...], **more: object) -> None:
        fewest = self.ledger.standing.flips_at
        if fewest is None or fewest > self.ledger.standing.cleared + 1:
            flips = [self.search.distance(each.graph) for each in found if each.value > 0]
            fewest = min(flips if fewest is None else [*flips, fewest], default=None)
        self.ledger.note(found=found, flips_at=fewest, **more)

    def _seek_ties(self, edits: int) -> None:
        """A search has settled ties as it went. The MILP gets as long again as its proof took."""
        ledger, standing = self.ledger, self.ledger.standing
        if self.mip and ledger.seek_ties and standing.found and not standing.tie_checked(self.problem.top):
            self.clock = self.clock.share(max(self.clock.elapsed, TIE_SECONDS))
            ledger.prove_rest(self._solve(self.problem, edits, ties=True))
