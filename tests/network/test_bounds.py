from dataclasses import replace

import numpy as np
import pytest

from gnnx.graphs.graph import Graph
from gnnx.graphs.space import Features, GraphSpace
from gnnx.linear.interval import Interval
from gnnx.network import bounds, evaluate
from gnnx.network.lines import enclose
from tests.support.brute import all_graphs
from tests.support.cases import REAL, SHAPES, SPACES, TWO, case
from tests.support.networks import random_graphs

ALL_SHAPES = [*SHAPES, {"kinds": ("attention", "sum", "attention"), "act": "elu"}]


def assert_covers(problem, adjacency, features):
    goal, ranges = problem.goals[0], bounds.Ranges(problem.network, problem.space)
    rows = np.searchsorted(ranges.degrees, adjacency.sum(axis=1))
    for values, span in zip(
        evaluate.states(problem.network.body, features, adjacency), ranges.body.states, strict=True
    ):
        assert np.all((span.lower[rows] - 1e-9 <= values) & (values <= span.upper[rows] + 1e-9))
    embedding = evaluate.embed(problem.network, adjacency, features)
    for values, span in zip(evaluate.states(problem.network.head, embedding), ranges.head.stack.states, strict=True):
        assert np.all((span.lower - 1e-9 <= values) & (values <= span.upper + 1e-9))
    assert problem.scores(goal, Graph(adjacency, features)).max() <= bounds.root_bound(problem, goal) + 1e-9


@pytest.mark.parametrize("name", SPACES)
@pytest.mark.parametrize("limits", [{}, {"MOST_ROWS": 0}, {"MOST_REACH": 0}])
def test_ranges_cover_every_graph(name, limits, monkeypatch):
    for limit, value in limits.items():
        monkeypatch.setattr(bounds, limit, value)
    for seed, shape in enumerate(ALL_SHAPES):
        assert_covers(case(SPACES[name], shape, seed, regularised=seed % 3 == 0), *all_graphs(SPACES[name]))


@pytest.mark.parametrize("shape", ALL_SHAPES)
def test_ranges_cover_sampled_continuous_features(shape):
    space = GraphSpace(4, REAL, undirected=False, connected=False, self_loops=True)
    assert_covers(case(space, shape), *random_graphs(space, 500, np.random.default_rng(0)))


@pytest.mark.parametrize("shape", ALL_SHAPES)
@pytest.mark.parametrize("nodes", [5, 64])
def test_root_bound_beats_intervals(shape, nodes):
    problem = case(GraphSpace(nodes, Features.one_hot(4)), shape, width=8)
    assert bounds.root_bound(problem, problem.goals[0]) < problem.interval_bound(problem.goals[0])


@pytest.mark.parametrize(
    "change", [{"max_degree": (1, 0)}, {"max_edges": 2}, {"counts": ((3, 4), (2, 4))}, {"counts": ((0, 0), (0, 0))}]
)
def test_plainly_empty_spaces(change):
    problem = case(replace(GraphSpace(4, TWO), **change), "sum")
    assert bounds.root_bound(problem, problem.goals[0]) == -np.inf


@pytest.mark.parametrize("activation", ["none", "relu", "leaky_relu", "elu", "tanh", "sigmoid"])
def test_lines_enclose_the_activation(activation):
    rng = np.random.default_rng(0)
    lower, upper = np.sort(rng.normal(size=(2, 300)) * 10.0 ** rng.uniform(-3, 3, 300), axis=0)
    upper[:20] = lower[:20]
    lines, z = enclose(activation, Interval(lower, upper)), np.linspace(lower, upper, 400)
    assert np.all(lines.lower_slope * z + lines.lower_offset <= evaluate.activate(activation, z) + 1e-10)
    assert np.all(lines.upper_slope * z + lines.upper_offset >= evaluate.activate(activation, z) - 1e-10)
