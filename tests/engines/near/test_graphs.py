import math
from dataclasses import replace

import numpy as np
import pytest

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.engines.near import engine, graphs
from gnnx.engines.near.bounds import bounded, ceiling
from gnnx.engines.near.objective import Rivals, scalar
from gnnx.engines.near.stages import is_local
from gnnx.engines.near.sweeps import Branch
from gnnx.engines.problem import status_of, tolerance
from gnnx.graphs.batch import Batch, Encoded, TableEncoder
from gnnx.graphs.edits import COST
from gnnx.graphs.environments import Environments, Labelled
from gnnx.graphs.isomorphism import isomorphic
from gnnx.network.network import Network
from gnnx.network.operations import linear
from tests.support.cases import ALL_SHAPES, BOND, TRIANGLE, case
from tests.support.near import ball_of, distinct_best, near_space, scored_ball
from tests.support.networks import rescaled

EVERY = ("add", "remove", "retype")
BALLS = {
    "toggle": {"nodes": 6, "budget": 3},
    "add": {"nodes": 5, "budget": 3, "kinds": ("add",)},
    "remove": {"nodes": 7, "budget": 4, "kinds": ("remove",)},
    "retype": {"nodes": 5, "budget": 2, "kinds": ("retype",)},
    "every": {"nodes": 5, "budget": 2, "kinds": EVERY},
    "per-node": {"nodes": 6, "budget": 3, "per_node": 1},
    "labels": {"nodes": 4, "budget": 3, "edge_labels": 2, "per_node": 2},
    "directed": {"nodes": 4, "budget": 2, "kinds": EVERY, "undirected": False, "self_loops": True, "per_node": 1},
    "loops": {"nodes": 4, "budget": 3, "self_loops": True},
    "sparse": {"nodes": 11, "budget": 2, "density": 0.15},
    "connected": {"nodes": 6, "budget": 2, "connected": True, "max_degree": (2, 3, 4)},
    "counts": {"nodes": 5, "budget": 2, "kinds": EVERY, "counts": ((0, 1), (1, 5), (0, 5)), "max_edges": 4},
    "patterns": {"nodes": 5, "budget": 2, "kinds": EVERY, "require": (BOND,), "forbid": (TRIANGLE,)},
}
LINEAR_HEAD = {"kinds": ("sum", "sum"), "pools": ("sum",), "dense": ()}
SHAPES = ALL_SHAPES | {"additive": LINEAR_HEAD, "additive-gcn": LINEAR_HEAD | {"kinds": ("gcn",), "pools": ("mean",)}}
SHAPES |= {"linear": LINEAR_HEAD | {"act": "none"}}


def problem_of(ball, shape, seed, flip=False, **more):
    return case(near_space(seed=seed, flip=flip, **BALLS[ball]), SHAPES[shape], seed, **more)


def solved(problem, mip=False, ties=False, clock=None):
    ledger = Ledger(problem, problem.goals[0], seek_ties=ties)
    engine.solve(ledger, clock or Clock(), mip)
    return ledger.standing


def assert_best(standing, scored, top=1):
    expected = distinct_best(scored, top)
    assert [each.value for each in standing.found[:top]] == pytest.approx(expected, rel=1e-4, abs=1e-4)
    last = standing.value(top) if len(expected) == top else None
    assert status_of(last, standing.bound(top)) == ("infeasible" if last is None else "optimal")


def pairs(shapes, each):
    names = list(BALLS)
    return [(names[(each * i + j) % len(names)], shape, i + j) for i, shape in enumerate(shapes) for j in range(each)]


@pytest.mark.parametrize("ball", BALLS)
def test_the_ball_is_what_single_edits_reach(ball):
    space = near_space(seed=1, **BALLS[ball])
    own, wider = (
        space.constraints[0],
        near_space(seed=1, **BALLS[ball] | {"kinds": EVERY, "per_node": None, "budget": 2}),
    )
    reached = {
        (graph.adjacency.tobytes(), graph.features.tobytes(), str(graph.edge_labels)): d for d, graph in ball_of(space)
    }
    for _, graph in ball_of(wider)[::3]:
        distance = reached.get((graph.adjacency.tobytes(), graph.features.tobytes(), str(graph.edge_labels)))
        assert own.admits(graph) == (distance is not None)
        assert distance is None or own.distance(graph) == distance


@pytest.mark.parametrize(("ball", "shape", "seed"), pairs(SHAPES, 3))
def test_search_agrees_with_brute_force(ball, shape, seed):
    problem = problem_of(ball, shape, seed, regularised=seed % 4 == 0 and shape != "headless", top=1 + 2 * (seed % 2))
    assert_best(solved(problem, ties=seed % 3 == 0), scored_ball(problem), problem.top)


@pytest.mark.parametrize(("ball", "shape", "seed"), pairs([name for name in SHAPES if name != "virtual"], 2))
def test_the_kernel_scores_and_the_bound_holds_on_every_graph(ball, shape, seed):
    problem = problem_of(ball, shape, seed)
    goal, own, rng = problem.goals[0], problem.space.constraints[0], np.random.default_rng(seed)
    if seed % 2:
        problem = replace(problem, model=rescaled(problem.network, rng))
    goal = replace(goal, edge_cost=0.1 * (seed % 3 - 1))
    search = graphs.GraphSearch(problem, goal, own)
    assert is_local(problem.network)
    for made in [(), (int(np.flatnonzero(own.edits[:, COST] == 1)[0]),)]:
        left = own.budget - len(made)
        branch = Branch(made, search._open(made, search.order), left)
        limited = bounded(scalar(problem.network, goal), own, branch, goal.edge_cost)
        gains = np.zeros(len(own.edits) + 1)
        gains[limited.order] = limited.rates * own.edits[limited.order, COST]
        for further, values, _ in search.sweeper.found(branch, sift=False):
            if len(values):
                batch = own.batch(graphs._after(made, further))
                truth = goal.value(*problem.model(batch), batch.edge_counts(own.undirected))
                assert values == pytest.approx(truth, rel=1e-7, abs=1e-7)
                assert (truth <= limited.limit + gains[further].sum(axis=1) + 1e-7).all()
                assert truth.max() <= ceiling(limited, own) + 1e-7


@pytest.mark.parametrize(("ball", "shape", "seed"), pairs(["additive", "sum", "max", "gin", "gine", "shallow"], 2))
def test_splitting_and_pruning_lose_nothing(ball, shape, seed, monkeypatch):
    problem = problem_of(ball, shape, seed)
    monkeypatch.setattr(graphs, "worth_a_bound", lambda nodes: 1)
    assert_best(solved(problem), scored_ball(problem))


def test_the_bound_prunes_a_large_source_that_is_robust():
    problem = case(near_space(60, 4, 0, ("remove",), density=0.04), LINEAR_HEAD, 1)
    best = solved(problem)
    standing = solved(replace(problem, at_most=best.value(1) + 0.5 * (best.value(1) - best_own(problem))))
    edges = len(problem.space.constraints[0].edits)
    assert standing.rest < np.inf
    assert standing.explored < math.comb(edges, 4) / 20


def best_own(problem):
    return problem.score(problem.goals[0], problem.space.constraints[0].source)


@pytest.mark.parametrize(
    ("ball", "shape", "seed"), pairs(["sum", "gine", "gcn", "max", "shallow", "mean", "additive"], 2)
)
def test_mip_agrees_with_brute_force(ball, shape, seed):
    small = BALLS[ball] | {"nodes": 3 if ball == "directed" else 4, "budget": 2}
    problem = case(near_space(seed=seed, **small), SHAPES[shape], seed, width=2, top=1 + (seed % 4 == 0))
    scored = scored_ball(problem)
    if seed % 2:
        problem = replace(problem, model=rescaled(problem.network, np.random.default_rng(seed)))
    assert_best(solved(problem, mip=True), scored, problem.top)


@pytest.mark.parametrize("ball", ["every", "labels", "directed", "connected"])
def test_an_untraced_model_is_scored_in_batches(ball):
    problem = problem_of(ball, "gine", 2, top=2)
    opaque = replace(
        problem, model=Encoded(problem.network, TableEncoder(edges=np.eye(2) if ball == "labels" else None))
    )
    assert_best(solved(opaque), scored_ball(problem), 2)


def test_a_batch_is_the_edited_graphs():
    ball = near_space(seed=3, **BALLS["labels"] | {"kinds": EVERY}).constraints[0]
    chosen = np.array([[0, len(ball.edits) - 1], [7, -1], [-1, -1]])
    made, expected = ball.batch(chosen), Batch.join([Batch.of(ball.edited(row[row >= 0]), 2) for row in chosen])
    assert np.array_equal(made.arcs, expected.arcs)
    assert np.array_equal(made.nodes.values, expected.nodes.values)
    assert np.array_equal(made.edges.values, expected.edges.values)


def shifted(problem, by):
    """With the last class the prediction, ahead of the best other by so much."""
    network, source = problem.network, problem.space.constraints[0].source
    goal = Rivals.of("other", network.classes - 1, network.classes)
    lift = np.eye(network.classes)[-1] * (problem.score(goal, source) + by)
    return replace(problem, model=Network(linear(network.outputs, np.eye(network.classes), lift)), goals=(goal,))


@pytest.mark.parametrize(("mip", "seed"), [*((False, seed) for seed in range(8)), (True, 1), (True, 2)])
def test_stop_flip_gives_the_best_of_the_smallest_flips(mip, seed):
    problem = case(near_space(4 if mip else 6, 3, seed, flip=True), "shallow", seed, width=2)
    scored = scored_ball(shifted(problem, 0.0))
    problem = shifted(problem, scored[0][0] * (0.3, 0.7, 0.95, 1.2)[seed % 4] + 1e-3)
    scored = scored_ball(problem)
    fewest = min((distance for value, distance, _ in scored if value > 0), default=None)
    standing = solved(problem, mip)
    assert_best(standing, [row for row in scored if fewest is None or row[1] <= fewest])
    assert (standing.flips_at, standing.cleared) == (fewest, 3 if fewest is None else fewest - 1)


@pytest.mark.parametrize("seed", range(6))
def test_an_assertion_stops_at_its_verdict(seed, monkeypatch):
    monkeypatch.setattr(graphs, "LONG", {True: 20 if seed % 2 else 1e9})
    problem = problem_of("toggle", "sum", seed)
    best, whole = scored_ball(problem)[0][0], solved(problem)
    above, below = solved(replace(problem, at_most=best + 0.01)), solved(replace(problem, at_most=best_own(problem)))
    assert above.bound(1) <= best + 0.01
    assert below.value(1) > best_own(problem) or best <= best_own(problem) + 1e-9
    assert below.explored <= whole.explored


def test_each_graph_comes_with_its_fewest_edits():
    problem = problem_of("toggle", "sum", 0, top=30)
    scored, ball = scored_ball(problem), problem.space.constraints[0]
    for found in solved(problem).found[:30]:
        twins = [d for value, d, graph in scored if abs(value - found.value) < 1e-9 and isomorphic(graph, found.graph)]
        assert ball.distance(found.graph) == min(twins)


def test_the_map_has_the_best_single_edit_at_each_node():
    problem = problem_of("every", "gin", 4)
    source, expected = problem.space.constraints[0].source, np.full(5, -np.inf)
    for value, distance, graph in scored_ball(problem):
        touched = (graph.adjacency != source.adjacency).any(axis=1) | (graph.features != source.features).any(axis=1)
        expected[touched] = np.maximum(expected[touched], value if distance == 1 else -np.inf)
    assert solved(problem).singles == pytest.approx(tuple(expected))


@pytest.mark.parametrize("mip", [False, True])
def test_environments_apply_to_the_final_graph(mip):
    space = near_space(3 if mip else 5, 2, 5, EVERY)
    seen = Environments.observed([Labelled.of(graph) for distance, graph in ball_of(space)[::9] if distance == 2])
    problem = case(replace(space, constraints=(*space.constraints, seen)), "sum", 5, width=2)
    scored = scored_ball(problem)
    assert 0 < len(scored) < len(ball_of(space))
    assert_best(solved(problem, mip), scored)


@pytest.mark.parametrize("shape", ["sum", "virtual"])
def test_a_search_out_of_time_keeps_a_sound_bound(shape):
    problem = problem_of("toggle", shape, 1)
    standing, best = solved(problem, clock=Clock(0.0)), scored_ball(problem)[0][0]
    assert standing.found
    assert best - tolerance(best) <= standing.bound(1) < np.inf
    ledger = Ledger(problem, problem.goals[0], standing)
    engine.solve(ledger, Clock())
    assert_best(ledger.standing, scored_ball(problem))
