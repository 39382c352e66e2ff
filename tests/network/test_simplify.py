from dataclasses import replace

import numpy as np
import pytest

from gnnx.graphs.graph import Graph
from gnnx.graphs.space import Features, GraphSpace
from gnnx.network.simplify import simplify
from tests.support.brute import all_graphs, ranking
from tests.support.networks import margin_problem, random_network

SPACE = GraphSpace(3, Features.one_hot(2), undirected=False, self_loops=True)
STACKS = [("sum", "mean"), ("gcn", "max"), ("gin", "sum"), ("attention", "gcn"), ("sum", "attention")]
SHAPES = [{}, {"pools": ("sum", "mean"), "from_all": True}, {"pools": ("max", "sum")}, {"residual": True}]


@pytest.mark.parametrize("kinds", STACKS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("regularised", [False, True])
def test_every_graph_keeps_its_objective(kinds, shape, regularised):
    network = random_network(SPACE, 1, kinds, width=6, dense=(3, 3), **shape)
    dead = replace(network.body[0], bias=network.body[0].bias - [0, 0, 1e4, 0, 0, 0])
    network = replace(network, body=(dead, *network.body[1:-1], replace(network.body[-1], activation="none")))
    problem = margin_problem(network, SPACE)
    if regularised:
        centre = np.ones(len(network.head[0].weight))
        problem = replace(problem, goals=(replace(problem.goals[0], distance_cost=0.3, centre=centre),))
    small, graphs, goal = simplify(problem), all_graphs(SPACE), problem.goals[0]
    assert small.scores(goal, Graph(*graphs)) == pytest.approx(problem.scores(goal, Graph(*graphs)), abs=1e-9)
    if not shape and not regularised and "attention" not in kinds:
        assert (small.network.widths[1], small.network.widths[-1]) <= (5, 3)


@pytest.mark.parametrize("kinds", STACKS)
@pytest.mark.parametrize("act", ["relu", "leaky_relu", "elu", "tanh", "sigmoid"])
def test_plain_intervals_are_sound(kinds, act):
    problem = margin_problem(random_network(SPACE, 2, kinds, act=act, pools=("sum", "max"), residual=True), SPACE)
    for goal in (replace(problem.goals[0], edge_cost=-2.0), problem.goals[1]):
        assert ranking(problem, goal)[0] <= problem.interval_bound(goal)
