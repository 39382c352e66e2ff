"""The compiled walk, with no ledger to hide a repeat, a wrong value or a graph that breaks a constraint."""

from dataclasses import replace

import numpy as np
import pytest

from gnnx.clock import Clock
from gnnx.engines.search import tables
from gnnx.engines.search.rules import Rules
from gnnx.graphs.isomorphism import Pattern
from gnnx.graphs.space import Features, GraphSpace
from gnnx.network import operations as ops
from gnnx.network.activations import Rectifier, Tanh
from gnnx.network.network import Network
from tests.support.brute import ranking
from tests.support.cases import ALL_SPACES, LABELLED_SPACES, OPERATION_SHAPES, case
from tests.support.networks import margin_problem, random_network, rescaled
from tests.support.search import compiled, reported

THREE = Features.one_hot(3)
BOND, FORK = Pattern((0, 1), ((0, 1),)), Pattern((2, 0, 0), ((0, 1), (0, 2)))
PATH = Pattern((0, 0, 0, 0), ((0, 1), (1, 2), (2, 3)))
SPACES = [
    GraphSpace(4, THREE),
    GraphSpace(3, Features.one_hot(2), undirected=False, self_loops=True, connected=False),
    GraphSpace(5, THREE, max_degree=(1, 4, 2)),
    GraphSpace(3, Features("integer", (-1.0, 0.0), (1.0, 1.0)), self_loops=True),
    GraphSpace(4, Features.constant(2), undirected=False),
    GraphSpace(4, Features("binary", (0.0, 0.0), (1.0, 1.0)), connected=False, max_edges=3),
    GraphSpace(1, THREE, self_loops=True),
    GraphSpace(5, THREE, counts=((1, 2), (0, 5), (2, 3)), max_degree=(4, 2, 2)),
    GraphSpace(5, THREE, counts=((0, 5), (0, 0), (0, 5)), require=(FORK,), forbid=(BOND,), min_edges=6),
    GraphSpace(4, THREE, require=(BOND,), forbid=(FORK,), undirected=False, max_edges=4),
    GraphSpace(5, Features("binary", (0.0,), (1.0,)), require=(PATH,), max_edges=5, connected=False),
    GraphSpace(5, Features.constant(), forbid=(PATH,), connected=False, self_loops=True),
    GraphSpace(4, THREE, counts=((0, 0), (0, 4), (0, 0)), require=(Pattern((1, 1), ()),), max_degree=(3, 2, 0)),
    GraphSpace(4, THREE, max_degree=(0, 3, 1), connected=False, self_loops=True),
]
KINDS = ["sum", "mean", "max", "gcn", "attention", "gin", "dense"]
ACTS = ["relu", "leaky_relu", "none", "elu", "tanh", "sigmoid"]


def random_problem(seed):
    rng = np.random.default_rng(seed)
    space = SPACES[seed % len(SPACES)]
    network = random_network(
        space,
        seed,
        [KINDS[seed // len(SPACES) % len(KINDS)], *rng.choice(KINDS, rng.integers(3))],
        width=int(rng.choice([1, 3, 6, 16, 34])),
        act=ACTS[rng.integers(len(ACTS))],
        pools=tuple(rng.permutation(["sum", "mean", "max"])[: rng.integers(1, 4)]),
        dense=(int(rng.choice([3, 17])),) * rng.integers(4),
        classes=int(rng.integers(2, 5)),
        residual=rng.random() < 0.4,
        from_all=rng.random() < 0.3,
    )
    problem = margin_problem(network, space)
    first, *others = problem.goals
    centre = rng.normal(size=network.embedding.width)
    regularised = replace(first, edge_cost=rng.normal(), distance_cost=rng.random(), centre=centre)
    return replace(problem, goals=(regularised, *others))


def assert_scores_all_and_bounds_lose_none(problem, scale=1.0):
    search = compiled(problem)
    truth = np.array([ranking(problem, goal) for goal in problem.goals]).T
    graphs, values = reported(search.walker())
    assert np.allclose(-np.sort(-values, axis=0), truth, rtol=1e-9, atol=1e-8 * scale)  # some heads amplify rounding
    for graph, row in list(zip(graphs, values, strict=True))[:: 1 + len(graphs) // 5]:
        assert problem.space.contains(graph)
        assert row[0] == pytest.approx(problem.score(problem.goals[0], graph))
    walker = search.walker()
    walker.pruning["price"] = 0  # bound at every node
    for goal, column in enumerate(truth.T):
        for floor in column[[0, len(column) // 20, len(column) // 3]] - 1e-7 * scale:
            floors = np.where(np.arange(truth.shape[1]) == goal, floor, np.inf)
            assert len(reported(walker, floors)[0]) == (column > floor).sum()
    for bounds in filter(None, search.bounds(Clock())):
        assert np.all(bounds >= truth[0] - 1e-8 * scale)


@pytest.mark.parametrize("seed", range(len(SPACES) * len(KINDS)))
def test_scores_every_allowed_graph_once_and_bounds_lose_none(seed):
    assert_scores_all_and_bounds_lose_none(random_problem(seed))


@pytest.mark.parametrize("shape", OPERATION_SHAPES)
@pytest.mark.parametrize("space", [*LABELLED_SPACES, "one-hot", "anything", "loops", "disconnected"])
def test_every_operation_on_every_kind_of_label(space, shape):
    seed = len(space) + len(shape)
    assert_scores_all_and_bounds_lose_none(case(ALL_SPACES[space], shape, seed, regularised=seed % 3 == 0))


@pytest.mark.parametrize("seed", range(24))
def test_random_mixtures_of_operations_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    space = [
        GraphSpace(4, Features.one_hot(2), max_degree=(3, 2), edge_labels=2),
        GraphSpace(3, Features("integer", (0.0,), (2.0,)), self_loops=True, connected=False),
        GraphSpace(3, Features.one_hot(2), undirected=False, max_edges=3, edge_labels=2),
    ][seed % 3]
    kinds = ["embed", *rng.choice([*KINDS, "gine", "pair-max", "gine-mean", "degree", "virtual"], 3)][seed % 2 :]
    act = [*ACTS, "prelu", 1.7][rng.integers(8)]
    network = random_network(space, seed, kinds, width=int(rng.choice([2, 18])), act=act, residual=seed % 4 == 0)
    scale = 10.0 ** rng.integers(-9, 9)
    assert_scores_all_and_bounds_lose_none(margin_problem(rescaled(network, rng, outputs=scale), space), scale)


def test_messages_that_are_only_an_edges_label_or_the_receivers_row():
    space, rng = GraphSpace(3, Features.one_hot(2), self_loops=True, edge_labels=2), np.random.default_rng(0)
    x, edges = ops.Input("node", 2), ops.Input("edge", 2)
    arcs = edges, ops.Gather(x, "target"), ops.Gather(x), ops.Activate(ops.add(edges, ops.Gather(x)), Tanh())
    terms = [(ops.Aggregate(each, how), rng.normal(size=(2, 3))) for each in arcs for how in ("sum", "max")]
    hidden = ops.Activate(ops.Affine(terms, rng.normal(size=3)), Rectifier())
    assert_scores_all_and_bounds_lose_none(margin_problem(Network(ops.Pool(hidden, "mean")), space))


def test_tiny_preactivations_keep_their_digits():
    space = GraphSpace(4, THREE)
    tiny = ops.linear(ops.Aggregate(ops.Input("node", 3), "sum"), 1e-14 * np.random.default_rng(0).normal(size=(3, 2)))
    network = Network(ops.linear(ops.Pool(ops.Activate(tiny, Tanh()), "sum"), 1e14 * np.eye(2)))
    assert_scores_all_and_bounds_lose_none(margin_problem(network, space))


def test_an_empty_body_and_a_head_that_skips_from_the_embedding():
    space, rng, x = GraphSpace(4, THREE), np.random.default_rng(0), ops.Input("node", 3)
    state = embedding = ops.concatenate(ops.Pool(x, "sum"), ops.Pool(x, "max"))
    for _ in range(2):
        state = ops.add(ops.rectified(ops.linear(state, rng.normal(size=(6, 6)), rng.normal(size=6)), 0), embedding)
    problem = margin_problem(Network(ops.linear(state, rng.normal(size=(6, 2)))), space, [0])
    search, truth = compiled(problem), ranking(problem, problem.goals[0])
    for floor in np.unique(truth) - 1e-7:
        assert len(reported(search.walker(), floor)[0]) == (truth > floor).sum()


def test_tables_that_would_be_too_large_give_way_to_one_row_a_label(monkeypatch):
    monkeypatch.setattr(tables, "TABLE_LIMIT", 100)
    problem = margin_problem(random_network(SPACES[2], 1), SPACES[2], [0])
    search, truth = compiled(problem), ranking(problem, problem.goals[0])
    assert len(search.tables.points.rows) == 3
    assert np.allclose(np.sort(reported(search.walker(), truth[9] - 1e-7)[1][:, 0])[::-1], truth[:10])


def test_bounds_spare_most_of_the_work():
    space = GraphSpace(6, THREE)
    problem = margin_problem(random_network(space, 0), space, [0])
    search = compiled(problem)
    walker = search.walker()
    reported(walker, 1e9)
    assert walker.pruning["explored"] == 112  # one bound a topology


@pytest.mark.parametrize("parts", [2, 16, 512])
def test_parts_of_the_labellings_are_disjoint_and_complete(parts):
    problem = margin_problem(random_network(SPACES[2], 0), SPACES[2], [0])
    search = compiled(problem)
    walker = search.walker()
    values = [reported(walker, part=part, parts=parts)[1][:, 0] for part in range(parts)]
    assert np.allclose(np.sort(np.concatenate(values))[::-1], ranking(problem, problem.goals[0]))
    assert sum(len(part) > 0 for part in values) > 1


def test_a_group_too_large_to_list_still_sorts_twins():
    space = GraphSpace(12, THREE, min_edges=66)
    search = compiled(margin_problem(random_network(space, 0), space, [0]))
    assert len(reported(search.walker())[0]) == 91  # multisets of 12 from 3


def test_wildcards_follow_the_caps():
    rules = Rules(GraphSpace(6, Features.one_hot(4), max_degree=(1, 4, 2, 1)))
    assert rules.types.tolist() == [1, 2, 0, 3]
    assert [rules.blank(degree) for degree in range(5)] == [5, 5, 4, 0, 0]
