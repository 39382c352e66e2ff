"""Which problems counting takes, and solving them."""

import math

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.counting import listing, shape
from gnnx.engines.counting.colours import Colouring, star_count
from gnnx.engines.counting.pricing import ListedPricer, Pricer
from gnnx.engines.counting.terms import Contributions
from gnnx.engines.counting.tree import Tree
from gnnx.engines.ledger import Ledger
from gnnx.engines.problem import Problem
from gnnx.graphs.space import GraphSpace

MOST_LABELS = 32
MOST_LISTED = 250_000  # neighbourhoods
MOST_STARS = 6_000


def suits(problem: Problem) -> bool:
    """Whether `solve` takes the problem."""
    space = problem.space
    plain = space.undirected and not space.self_loops and space.invariant
    labels = space.features.alphabet_size <= MOST_LABELS and not (space.features.label_types or space.edge_labels)
    shaped = problem.traced and shape.depth(problem.network) <= 2
    return plain and labels and shaped and (_listable(problem) or _searchable(problem))


def prepare(problem: Problem) -> None:
    """Compile or load the kernel, if the problem needs it."""
    if suits(problem) and not _listable(problem):
        space = GraphSpace(2, problem.space.features)
        table = Contributions(problem.network, problem.goals[0], Colouring(space, deep=True))
        _pricer(problem, table, Clock()).largest(np.zeros((1, table.size)))


def estimate(problem: Problem) -> float:
    """Rough seconds to a proof of every goal, or infinity if none is expected."""
    if not suits(problem):
        return math.inf
    return len(problem.goals) * (0.2 + 2e-4 * listing.neighbourhood_count(problem.space, _deep(problem)))


def solve(problem: Problem, ledger: Ledger, clock: Clock) -> None:
    """Offer graphs and prove bounds to the ledger, until it is settled, time is up or counting can do no more."""
    if ledger.settled or clock.expired:
        return
    colouring = Colouring(problem.space, deep=_deep(problem))
    least, most = problem.space.edge_range
    if least > most or not len(colouring.sees):
        ledger.prove(-math.inf)
        return
    table = Contributions(problem.network, ledger.goal, colouring)
    Tree(table, ledger, clock).search(_pricer(problem, table, clock))


def _pricer(problem: Problem, table: Contributions, clock: Clock) -> Pricer:
    if _listable(problem):
        return ListedPricer.of(table, listing.all_neighbourhoods(table.colouring))
    from gnnx.engines.counting.compiled import CompiledPricer  # numba is slow to import

    return CompiledPricer.of(table, clock)


def _deep(problem: Problem) -> bool:
    return shape.depth(problem.network) == 2


def _searchable(problem: Problem) -> bool:
    return shape.additive(problem.network) and star_count(problem.space) <= MOST_STARS


def _listable(problem: Problem) -> bool:
    return listing.neighbourhood_count(problem.space, _deep(problem)) <= MOST_LISTED
