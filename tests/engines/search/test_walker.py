"""The compiled walk, with no ledger to hide a repeat, a wrong value or a graph that breaks a constraint."""

from dataclasses import replace

import numpy as np
import pytest

from gnnx.clock import Clock
from gnnx.engines.search import tables
from gnnx.engines.search.lettering import SURVEY
from gnnx.engines.search.plan import Plan
from gnnx.engines.search.rules import Rules
from gnnx.engines.search.walker import Walker
from gnnx.graphs.isomorphism import Pattern
from gnnx.graphs.space import Features, GraphSpace
from tests.support.brute import ranking
from tests.support.networks import margin_problem, random_network
from tests.support.search import ready_plan, reported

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
    centre = rng.normal(size=len(network.head[0].weight))
    regularised = replace(first, edge_cost=rng.normal(), distance_cost=rng.random(), centre=centre)
    return replace(problem, goals=(regularised, *others))


@pytest.mark.parametrize("seed", range(len(SPACES) * len(KINDS)))
def test_scores_every_allowed_graph_once_and_bounds_lose_none(seed):
    problem = random_problem(seed)
    plan = ready_plan(problem)
    truth = np.array([ranking(problem, goal) for goal in problem.goals]).T
    graphs, values = reported(Walker(plan), plan.roots)
    assert np.allclose(-np.sort(-values, axis=0), truth, rtol=1e-9, atol=1e-8)  # some heads amplify rounding
    for graph, row in list(zip(graphs, values, strict=True))[:: 1 + len(graphs) // 5]:
        assert problem.space.contains(graph)
        assert row[0] == pytest.approx(problem.score(problem.goals[0], graph))
    walker = Walker(plan)
    walker.state["price"] = 0  # bound at every node
    for goal, column in enumerate(truth.T):
        for floor in column[[0, len(column) // 20, len(column) // 3]] - 1e-7:
            floors = np.where(np.arange(truth.shape[1]) == goal, floor, np.inf)
            assert len(reported(walker, plan.roots, floors)[0]) == (column > floor).sum()
    survey = Walker(plan, SURVEY)
    reported(survey, plan.roots)
    assert np.all(survey.floors >= truth[0] - 1e-9)


def test_an_empty_body_and_a_head_that_skips_from_the_embedding():
    space = GraphSpace(4, THREE)
    network = random_network(space, 0, (), pools=("sum", "max"), dense=(6, 6))
    first, second, last = network.head
    problem = margin_problem(replace(network, head=(replace(first, skip=0), replace(second, skip=0), last)), space, [0])
    plan, truth = ready_plan(problem), ranking(problem, problem.goals[0])
    for floor in np.unique(truth) - 1e-7:
        assert len(reported(Walker(plan), plan.roots, floor)[0]) == (truth > floor).sum()


def test_tables_that_would_be_too_large_give_way_to_one_row_a_letter(monkeypatch):
    monkeypatch.setattr(tables, "TABLE_LIMIT", 100)
    problem = margin_problem(random_network(SPACES[2], 1), SPACES[2], [0])
    plan, truth = Plan(problem), ranking(problem, problem.goals[0])
    plan.ready(Clock())
    assert len(plan.tables.points.rows) == 3
    assert np.allclose(np.sort(reported(Walker(plan), plan.roots, truth[9] - 1e-7)[1][:, 0])[::-1], truth[:10])


def test_bounds_spare_most_of_the_work():
    space = GraphSpace(6, THREE)
    problem = margin_problem(random_network(space, 0), space, [0])
    plan = ready_plan(problem)
    walker = Walker(plan)
    reported(walker, plan.roots, 1e9)
    assert walker.state["explored"] == 112  # one bound a topology


@pytest.mark.parametrize("parts", [2, 16, 512])
def test_parts_of_the_letterings_are_disjoint_and_complete(parts):
    problem = margin_problem(random_network(SPACES[2], 0), SPACES[2], [0])
    plan = ready_plan(problem)
    walker = Walker(plan)
    values = [reported(walker, plan.roots, part=part, parts=parts)[1][:, 0] for part in range(parts)]
    assert np.allclose(np.sort(np.concatenate(values))[::-1], ranking(problem, problem.goals[0]))
    assert sum(len(part) > 0 for part in values) > 1


def test_a_group_too_large_to_list_still_sorts_twins():
    space = GraphSpace(12, THREE, min_edges=66)
    plan = ready_plan(margin_problem(random_network(space, 0), space, [0]))
    assert len(reported(Walker(plan), plan.roots)[0]) == 91  # multisets of 12 from 3


def test_wildcards_follow_the_caps():
    rules = Rules(GraphSpace(6, Features.one_hot(4), max_degree=(1, 4, 2, 1)))
    assert rules.types.tolist() == [1, 2, 0, 3]
    assert [rules.blank(degree) for degree in range(5)] == [5, 5, 4, 0, 0]
