"""Ways to run the exact search in tests."""

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.engines.search import exact
from gnnx.engines.search.plan import plan_for


def ledgers_for(problem, seek_ties=False):
    return [Ledger(problem, goal, seek_ties=seek_ties) for goal in problem.goals]


def solved(problem, seek_ties=False):
    ledgers = ledgers_for(problem, seek_ties)
    exact.solve(problem, ledgers, Clock())
    return ledgers


def ready_plan(problem):
    plan = plan_for(problem)
    plan.ready(Clock())
    return plan


def reported(walker, roots, floors=-np.inf, **more):
    """Every graph that a walk reports above fixed floors, and their values, a row a graph."""
    walker.floors[:] = floors
    found = [walker.found() for is_found in walker.walk(roots, **more) if is_found]
    return [graph for graph, _ in found], np.array([values for _, values in found]).reshape(-1, len(walker.floors))


class Countdown:
    """A clock that expires after being asked so many times, so that tests can stop a search without timing it."""

    limit, elapsed, left = np.inf, np.inf, 1e-3

    def __init__(self, looks):
        self.looks = looks

    @property
    def expired(self):
        self.looks -= 1
        return self.looks < 0

    def share(self, seconds):
        return self
