"""Which problems counting takes, and solving them."""

import math
from dataclasses import replace

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.counting import listing, shape
from gnnx.engines.counting.colours import ColourScheme, star_count
from gnnx.engines.counting.observed import EnvironmentScheme, environment_scheme
from gnnx.engines.counting.pricing import ListedPricer, Pricer
from gnnx.engines.counting.terms import Contributions
from gnnx.engines.counting.tree import Tree
from gnnx.engines.ledger import Ledger
from gnnx.engines.problem import Problem
from gnnx.graphs.space import GraphSpace
from gnnx.network import operations as ops
from gnnx.network.goal import Goal
from gnnx.network.network import Network

MOST_LABELS = 32
MOST_LISTED = 250_000  # neighbourhoods
MOST_STARS = 6_000


def suits(problem: Problem) -> bool:
    """Whether `solve` takes the problem. Edge labels can be read only where they are part of the colours."""
    space = problem.space
    plain = space.undirected and not space.self_loops and space.invariant and space.features.discrete
    if not (plain and problem.traced and shape.depth(problem.network) <= 2):
        return False
    if _observed(space) is not None:
        return True
    unlabelled = space.features.alphabet_size <= MOST_LABELS and not problem.network.reads_edges
    return unlabelled and (_listable(problem) or (shape.additive(problem.network) and star_count(space) <= MOST_STARS))


def prepare(problem: Problem) -> None:
    """Compile or load the kernel, if the problem needs it."""
    if suits(problem) and not _listable(problem):
        scheme = ColourScheme(GraphSpace(2, problem.space.features), deep=True)
        table = Contributions(problem.network, problem.goals[0], scheme)
        _compiled(table, Clock()).largest(np.zeros((1, table.size)))


def estimate(problem: Problem) -> float:
    """Rough seconds to a proof of every goal, or infinity if none is expected."""
    return len(problem.goals) * (0.2 + 2e-4 * _neighbourhood_count(problem)) if suits(problem) else math.inf


def solve(problem: Problem, ledger: Ledger, clock: Clock) -> None:
    """Offer graphs and prove bounds to the ledger, until it is settled, time is up or counting can do no more."""
    if not (ledger.settled or clock.expired) and _search(problem, ledger, clock) and not ledger.settled:
        _confirm_exhausted(problem, ledger, clock)


def _search(problem: Problem, ledger: Ledger, clock: Clock) -> bool:
    """Branch and price, and say whether it found that there is no graph beyond those offered."""
    space = problem.space
    scheme = _observed(space) or ColourScheme(space, deep=shape.depth(problem.network) == 2)
    if space.edge_range[0] > space.edge_range[1] or not len(scheme.sees):
        return True
    table = Contributions(problem.network, ledger.goal, scheme)
    listed = _listable(problem) or not shape.additive(problem.network)
    pricer = ListedPricer.of(table, listing.all_neighbourhoods(scheme)) if listed else None
    if pricer is not None and not len(pricer):
        return True
    tree = Tree(table, pricer or _compiled(table, clock), ledger, clock)
    tree.search()
    return ledger.standing.rest <= tree.floor


def _confirm_exhausted(problem: Problem, ledger: Ledger, clock: Clock) -> None:
    """Weights cannot make a problem infeasible, so list the graphs again with a network that has none."""
    blank = ops.linear(ops.Input("node", problem.space.features.width), np.zeros((problem.space.features.width, 1)))
    goal = Goal(ledger.goal.target, np.ones((1, 1)))
    bare = replace(problem, model=Network(ops.Pool(blank, "sum")), goals=(goal,), at_least=None, at_most=None)
    listed = Ledger(bare, goal)
    exhausted = _search(bare, listed, clock)
    for each in listed.found:
        ledger.offer(each.graph)
    if exhausted and len(listed.found) < problem.top:
        ledger.prove_rest(-math.inf)


def _compiled(table: Contributions, clock: Clock) -> Pricer:
    from gnnx.engines.counting.compiled import CompiledPricer  # numba is slow to import

    return CompiledPricer.of(table, clock)


def _observed(space: GraphSpace) -> EnvironmentScheme | None:
    """The scheme by environments, if its neighbourhoods can be listed."""
    scheme = environment_scheme(space)
    return scheme if scheme is not None and scheme.neighbourhood_count <= MOST_LISTED else None


def _neighbourhood_count(problem: Problem) -> int:
    if (scheme := _observed(problem.space)) is not None:
        return scheme.neighbourhood_count
    return listing.neighbourhood_count(problem.space, deep=shape.depth(problem.network) == 2)


def _listable(problem: Problem) -> bool:
    return _neighbourhood_count(problem) <= MOST_LISTED
