"""Ways to run the exact search in tests."""

from dataclasses import dataclass, replace

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.engines.listing.plain import PlainListing
from gnnx.engines.search import exact
from gnnx.engines.search.compiled import CompiledSearch
from gnnx.engines.search.lowering import lowered
from gnnx.engines.search.shares import Share
from gnnx.engines.search.topologies import ORIGIN


def ledgers_for(problem, seek_ties=False):
    return [Ledger(problem, goal, seek_ties=seek_ties) for goal in problem.goals]


def solved(problem, seek_ties=False):
    ledgers = ledgers_for(problem, seek_ties)
    exact.solve(problem, ledgers, Clock())
    return ledgers


def compiled(problem):
    """The kernels' search, even where batches would be quicker."""
    search = CompiledSearch(PlainListing(problem), lowered(problem))
    search.ready(Clock())
    return search


def reported(walker, floors=-np.inf, part=0, parts=1):
    """Every graph that a compiled walk reports above fixed floors, and their values, a row a graph."""
    walker.floors[:] = floors
    found = [(walker.graph(), walker.values.copy()) for hit in walker.visit(Share(ORIGIN, part, parts)) if hit]
    return [graph for graph, _ in found], np.array([values for _, values in found]).reshape(-1, len(walker.floors))


@dataclass(frozen=True)
class Opaque:
    """A scorer that shows the engines nothing of the network inside it, as an untraced module does."""

    network: object

    @property
    def classes(self):
        return self.network.classes

    def __call__(self, batch):
        return self.network(batch)


def untraced(problem):
    return replace(problem, model=Opaque(problem.model))


class Countdown:
    """A clock that expires after being asked so many times, so that tests can stop a search without timing it."""

    limit, elapsed, left = np.inf, np.inf, 1e-3

    def __init__(self, looks, until=lambda: False):
        self.looks, self.until = looks, until

    @property
    def expired(self):
        self.looks -= 1
        return self.looks < 0 or bool(self.until())

    def share(self, seconds):
        return self
