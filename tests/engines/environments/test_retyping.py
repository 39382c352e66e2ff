"""Local search stays among the allowed graphs, and finds good ones."""

from dataclasses import replace

import pytest

from gnnx.clock import Clock
from gnnx.engines.environments.listing import EnvironmentListing
from gnnx.engines.ledger import Ledger
from gnnx.engines.search import exact
from gnnx.graphs.environments import Labelled
from gnnx.graphs.isomorphism import Pattern
from gnnx.graphs.molecules import Molecules, Smarts
from tests.support.cases import case
from tests.support.environments import graph_space, molecule_space


def improved(problem, effort):
    EnvironmentListing(problem).improve(ledger := Ledger(problem, problem.goals[0]), Clock(), effort)
    return ledger


@pytest.mark.parametrize(
    "space", [graph_space(7), molecule_space(9), graph_space(6, None, (4, 5), edge_labels=2, max_degree=(3, 2))]
)
def test_it_finds_the_optimum_of_a_small_space(space):
    problem = case(space, "gine", width=6)
    exact.solve(problem, [proved := Ledger(problem, problem.goals[0])], Clock())
    best = proved.standing.value(1)
    assert improved(replace(problem, at_least=best - 1e-9), 2.0).standing.value(1) == pytest.approx(best)


def test_it_grows_a_first_graph_that_meets_every_limit():
    space = molecule_space(18)
    rules = (Smarts(text, wanted, space.constraint(Molecules)) for text, wanted in [("[OH]CCCCCC", True), ("N", False)])
    chain = Pattern((1, 1, 1, 0), ((0, 1), (1, 2), (2, 3)))
    for each in (
        replace(space, constraints=(*space.constraints, *rules)),
        graph_space(14, counts=((6, 14), (0, 14)), require=(chain,), min_edges=15),
    ):
        assert improved(case(each, "sum"), 0.0).found


def test_it_starts_from_real_graphs():
    problem = case(space := graph_space(12), "sum")
    best = improved(problem, 0.3).found[0]
    assert improved(problem, 0.0).standing.value(1) < best.value
    rules = replace(space.constraints[0], examples=(Labelled.of(best.graph),)), space.constraints[1]
    assert improved(replace(problem, space=replace(space, constraints=rules)), 0.0).standing.value(1) >= best.value


def test_it_repeats_exactly_and_ends_in_an_empty_space():
    problem = case(graph_space(9), "sum", top=3)
    assert [x.value for x in improved(problem, 0.1).found] == [x.value for x in improved(problem, 0.1).found]
    assert not improved(case(graph_space(9, max_degree=(1, 1)), "sum"), 0.01).found
