"""Environments and rings in the MILP, against the generator."""

from dataclasses import replace

import numpy as np
import pytest

from gnnx.clock import Clock
from gnnx.engines.bounds import root_bound
from gnnx.engines.ledger import Ledger
from gnnx.engines.milp import engine
from gnnx.engines.milp.layout import Layout
from gnnx.engines.search import exact
from gnnx.graphs.box import GraphBox
from gnnx.graphs.graph import Graph
from gnnx.linear.program import Program
from tests.support.brute import all_graphs
from tests.support.cases import case
from tests.support.environments import graph_space, listed, molecule_space
from tests.support.networks import rescaled

SPACES = {
    "environments": graph_space(5, rings=None, count=12),
    "bonds": graph_space(4, rings=(3,), edge_labels=2, count=12),
    "radius-0": graph_space(5, radius=0, rings=None, count=4),
    "radius-0-bonds": graph_space(4, radius=0, rings=None, edge_labels=2, count=3),
    "sizes": graph_space(6, None, (3, 5), labels=1),
    "trees": graph_space(5, None, ()),
}


def holds(program, graph):
    x = program.complete(graph)
    within = (program.lower - 1e-7 <= x).all() and (x <= program.upper + 1e-7).all()
    sums = [(rows, rows.matrix @ x[: rows.matrix.shape[1]]) for rows in program.rows]
    return within and all((rows.lower - 1e-6 <= y).all() and (y <= rows.upper + 1e-6).all() for rows, y in sums)


@pytest.mark.parametrize("name", SPACES)
def test_the_rows_hold_for_allowed_graphs_alone(name):
    space = SPACES[name]
    layout = Layout(program := Program(), space, GraphBox(**vars(space.box)))
    assert not layout.unstated
    every, rng = list(map(Graph, *all_graphs(replace(space, constraints=())))), np.random.default_rng(0)
    allowed = listed(space)
    for graphs in (allowed, every):
        for index in rng.choice(len(graphs), 15):
            graph = graphs[index].relabelled(rng.permutation(space.nodes))
            assert holds(program, graph) == space.contains(graph)


def both(problem):
    ledgers = [Ledger(problem, problem.goals[0]) for _ in range(2)]
    engine.solve(problem, ledgers[0], Clock())
    exact.solve(problem, ledgers[1:], Clock())
    return [each.standing for each in ledgers]


@pytest.mark.parametrize("space", [*list(SPACES.values())[1:], graph_space(4, rings=None, count=8), molecule_space(4)])
def test_mip_agrees_with_the_list(space):
    mip, search = both(case(space, "shallow", seed=1, formulation="textbook", width=2))
    assert mip.value(1) == pytest.approx(search.value(1), abs=1e-6) == pytest.approx(mip.bound(1), abs=1e-3)


@pytest.mark.parametrize("space", [SPACES["bonds"], molecule_space(5)])
def test_neighbourhoods_keep_bounds_sound_and_tighten_them(space):
    for seed, shape in enumerate(["sum", "gine", "gcn", "max"]):
        problem = case(space, shape, seed)
        problem = replace(problem, model=rescaled(problem.model, np.random.default_rng(seed)))
        goal, free = problem.goals[0], replace(problem, space=replace(space, constraints=()))
        best = max(problem.score(goal, graph) for graph in listed(space))
        assert best - 1e-7 <= root_bound(problem, goal) <= root_bound(free, goal) + 1e-7
