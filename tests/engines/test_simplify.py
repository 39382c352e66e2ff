from dataclasses import replace

import numpy as np
import pytest

from gnnx.engines.problem import Options
from gnnx.engines.simplify import simplified
from gnnx.graphs.graph import Graph
from gnnx.network import operations as ops
from gnnx.network.intervals import propagate
from gnnx.network.network import Network
from gnnx.network.passes.scaling import LARGEST
from tests.support.brute import all_graphs
from tests.support.cases import ALL_SHAPES, ALL_SPACES, case
from tests.support.networks import margin_problem, rescaled

SPACE = ALL_SPACES["directed-bonds"]


def assert_same(problem, small, rel=1e-9):
    graphs, goal = Graph(*all_graphs(problem.space)), problem.goals[0]
    assert small.scores(goal, graphs) == pytest.approx(problem.scores(goal, graphs), rel=rel, abs=0)


@pytest.mark.parametrize("shape", ALL_SHAPES)
@pytest.mark.parametrize("formulation", ["auto", "textbook"])
def test_every_graph_keeps_its_objective(shape, formulation):
    for seed, regularised in enumerate([False, True]):
        problem = case(SPACE, shape, seed, formulation, regularised)
        assert_same(problem, simplified(problem))


@pytest.mark.parametrize("shape", [name for name in ALL_SHAPES if name not in ("elu", "tanh", "sigmoid")])
@pytest.mark.parametrize("formulation", ["auto", "textbook"])
def test_rectified_units_get_a_standard_scale(shape, formulation):
    rng = np.random.default_rng(0)
    network = rescaled(case(SPACE, shape).network, rng, outputs=10 ** rng.uniform(-12, 9))
    problem = margin_problem(network, SPACE, options=Options(formulation=formulation))
    small = simplified(problem)
    assert_same(problem, small)
    for operation, span in propagate(small.network, SPACE).items():
        if isinstance(operation, ops.Activate):
            sizes = propagate(small.network, SPACE)[operation.sources[0]].magnitude
            assert np.all((sizes > 0.5) & (sizes < 2 * LARGEST)) and np.all(span.magnitude < 2 * LARGEST)


def test_a_scaled_pool_still_gives_the_embedding():
    x = ops.rectified(ops.linear(ops.Aggregate(ops.Input("node", 2), "sum"), np.array([[1e9, 1], [2e9, 3e-9]])), 0.0)
    embedding = ops.Pool(x, "max")
    problem = margin_problem(Network(ops.linear(embedding, np.diag([1e-9, 1.0])), embedding), SPACE)
    problem = replace(problem, goals=(replace(problem.goals[0], distance_cost=1e-9, centre=np.ones(2)),))
    assert_same(problem, simplified(problem), rel=1e-15)


def test_dead_and_unread_units_go_and_a_linear_tail_is_narrowed():
    rng, x = np.random.default_rng(0), ops.Input("node", 2)
    x = ops.rectified(ops.linear(ops.Aggregate(x, "sum"), rng.random((2, 6)), np.array([0, 0, -1e4, 0, 0, 0])), 0.0)
    weight = rng.normal(size=(6, 8)) * (np.arange(6) > 0)[:, None]
    tail = ops.linear(ops.Aggregate(x, "mean"), weight, rng.normal(size=8))
    pools = ops.concatenate(ops.Pool(tail, "sum"), ops.Pool(tail, "mean"))
    hidden = ops.rectified(ops.linear(pools, rng.normal(size=(16, 3))), 0.1)
    problem = margin_problem(Network(ops.linear(hidden, rng.normal(size=(3, 2))), pools), SPACE)
    small = simplified(problem)
    assert_same(problem, small)
    assert [each.width for each in small.network.operations if each.level == "node"] == [2, 2, 4, 4, 4, 3]
