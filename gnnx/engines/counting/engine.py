"""Which problems counting takes, and solving them."""

import math

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.counting import listing
from gnnx.engines.counting.circuit import LEAKS
from gnnx.engines.counting.palette import Palette, star_count
from gnnx.engines.counting.source import Listed, Source
from gnnx.engines.counting.table import Table, convolutions
from gnnx.engines.counting.tree import Tree
from gnnx.engines.ledger import Ledger
from gnnx.engines.problem import Problem
from gnnx.graphs.space import GraphSpace

MOST_LETTERS = 32
MOST_LISTED = 250_000  # kinds
MOST_STARS = 6_000


def suits(problem: Problem) -> bool:
    """Whether `solve` takes the problem."""
    network, space = problem.network, problem.space
    plain = space.undirected and not space.self_loops and space.features.alphabet_size <= MOST_LETTERS
    aggregations = {layer.messages.aggregation for layer in network.body if layer.messages is not None}
    return (
        plain
        and network.depth <= 2
        and "gcn" not in aggregations
        and all(pool.reducer != "max" for pool in network.pools)
        and all(layer.activation in LEAKS for layer in network.head)
        and (_listable(problem) or _searchable(problem))
    )


def prepare(problem: Problem) -> None:
    """Compile or load the kernel, if the problem needs it."""
    if suits(problem) and not _listable(problem):
        space = GraphSpace(2, problem.space.features)
        table = Table(problem.network, problem.goals[0], Palette(space, deep=True))
        _source(problem, table, Clock()).largest(np.zeros((1, table.size)))


def estimate(problem: Problem) -> float:
    """Rough seconds to a proof of every goal, or infinity if none is expected."""
    if not suits(problem):
        return math.inf
    return len(problem.goals) * (0.2 + 2e-4 * listing.kind_count(problem.space, problem.network.depth == 2))


def solve(problem: Problem, ledger: Ledger, clock: Clock) -> None:
    """Offer graphs and prove bounds to the ledger, until it is settled, time is up or counting can do no more."""
    if ledger.settled or clock.expired:
        return
    palette = Palette(problem.space, deep=problem.network.depth == 2)
    least, most = problem.space.edge_range
    if least > most or not len(palette.sees):
        ledger.prove(-math.inf)
        return
    table = Table(problem.network, ledger.goal, palette)
    Tree(table, ledger, clock).search(_source(problem, table, clock))


def _source(problem: Problem, table: Table, clock: Clock) -> Source:
    if _listable(problem):
        return Listed.of(table, listing.all_kinds(table.palette))
    from gnnx.engines.counting.pricing import Searched  # numba is slow to import

    return Searched.of(table, clock)


def _searchable(problem: Problem) -> bool:
    network, space = problem.network, problem.space
    if network.depth != 2:
        return False
    tail = network.body[convolutions(network)[-1] :]
    return (
        tail[0].messages is not None
        and tail[0].messages.aggregation in ("sum", "mean")
        and all(layer.activation in LEAKS for layer in tail)
        and star_count(space) <= MOST_STARS
    )


def _listable(problem: Problem) -> bool:
    return listing.kind_count(problem.space, problem.network.depth == 2) <= MOST_LISTED
