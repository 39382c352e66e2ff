import math
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks import reference
from gnnx.clock import Clock
from gnnx.engines.bounds import interval_bound
from gnnx.engines.ledger import Ledger, verdict
from gnnx.engines.problem import Options
from gnnx.engines.search import branching, counts, exact, growth, shards, shares, tables
from gnnx.engines.search.counts import graph_count
from gnnx.engines.search.rules import Rules
from gnnx.engines.search.size import rough_estimate
from gnnx.errors import SpecError
from gnnx.graphs.isomorphism import Pattern
from gnnx.graphs.space import Features, GraphSpace
from gnnx.network.network import Network
from gnnx.network.operations import linear
from tests.support.brute import all_graphs, assert_proved, ranking
from tests.support.networks import margin_problem, random_network
from tests.support.search import Countdown, ledgers_for, solved, untraced

SPACE = GraphSpace(5, Features.one_hot(3))


def problem_on(space=SPACE, seed=0, **more):
    return margin_problem(random_network(space, seed, classes=3), space, **more)


def flattened(problem):
    """The same problem with every graph on one plateau."""
    return replace(problem, model=Network(linear(problem.network.outputs, np.zeros((3, 3)), np.arange(3.0))))


@pytest.fixture
def many_shards(monkeypatch):
    for module in (counts, shares):
        monkeypatch.setattr(module, "shard_count", lambda space: 32)
    monkeypatch.setattr(exact, "_latest", {})


@pytest.fixture(params=["kernels", "batches"])
def problem_in(request):
    """Makes problems as `problem_on` does, for each of the two ways to search."""
    wrap = untraced if request.param == "batches" else lambda problem: problem
    return lambda *args, flat=False, **more: wrap((flattened if flat else replace)(problem_on(*args, **more)))


@pytest.mark.parametrize("seed", range(12))
def test_top_graphs_and_ties_agree_with_brute_force(seed, many_shards, problem_in):
    space = [SPACE, GraphSpace(4, Features.one_hot(2), undirected=False), GraphSpace(6, Features.constant())][seed % 3]
    problem = problem_in(space, seed, top=1 + seed // 3 * 2, options=Options(threads=1 + seed % 2))
    for ledger in solved(problem, seek_ties=True):
        assert_proved(ledger)
        truth, top = ranking(problem, ledger.goal), problem.top
        assert ledger.settled and ledger.standing.tie_checked(top)
        near = np.abs(truth - truth[top - 1]) <= 1e-4 * max(1, abs(truth[top - 1]))
        assert ledger.standing.tied(top) == (near.sum() > 1)


@pytest.mark.parametrize(
    "rules",
    [
        {"max_degree": (1, 1, 1)},
        {"max_degree": (0, 0, 0)},
        {"min_edges": 11},
        {"counts": ((0, 1), (0, 1), (0, 1))},
        {"counts": ((0, 0), (0, 0), (0, 0))},
        {"counts": ((0, 1), (0, 5), (0, 5)), "max_degree": (2, 1, 1)},
        {"require": (Pattern((0,) * 6, ()),)},
        {"require": (Pattern((0, 1, 2), ((0, 1), (1, 2))),), "forbid": (Pattern((2, 1), ((0, 1),)),)},
    ],
)
def test_contradictions_are_proved_infeasible(rules, problem_in):
    problem = problem_in(replace(SPACE, **rules))
    assert exact.estimate(problem, [-math.inf] * 3) < 1
    assert [ledger.standing.bound(1) for ledger in solved(problem)] == [-math.inf] * 3


def test_fewer_graphs_than_asked_for(problem_in):
    (ledger,) = solved(problem_in(GraphSpace(4, Features.constant()), targets=[0], top=9))
    assert len(ledger.found) == 6
    assert_proved(ledger)


@pytest.mark.parametrize("key", ["at_least", "at_most"])
@pytest.mark.parametrize("shift", [-0.3, 0.3])
def test_thresholds_get_brute_forces_verdict(key, shift, many_shards, problem_in):
    problem = problem_in(targets=[1])
    best = ranking(problem, problem.goals[0])[0]
    problem = replace(problem, **{key: best + shift})
    (ledger,) = solved(problem)
    limits = problem.at_least, problem.at_most
    assert verdict(ledger.standing.value(1), ledger.standing.bound(1), *limits) == verdict(best, best, *limits)
    assert ledger.standing.bound(1) >= best - 1e-9


def test_a_gap_leaves_a_sound_bound(problem_in):
    problem = problem_in(options=Options(gap=0.5))
    for ledger in solved(problem):
        value, bound = ledger.standing.value(1), ledger.standing.bound(1)
        assert ranking(problem, ledger.goal)[0] - 1e-9 <= bound <= value + 0.5 * max(1, abs(value))


@pytest.mark.parametrize("threshold", [False, True])
def test_a_plateau_causes_few_offers(threshold, many_shards, monkeypatch, problem_in):
    problem = problem_in(targets=[0], top=2, flat=True)
    if threshold:
        problem = replace(problem, at_most=ranking(problem, problem.goals[0])[0])
    offers, offer = [], Ledger.offer
    monkeypatch.setattr(Ledger, "offer", lambda self, graph: offers.append(graph) or offer(self, graph))
    (ledger,) = solved(problem, seek_ties=True)
    assert ledger.settled and (threshold or ledger.standing.tied(2))
    assert len(offers) <= 3 * 33


def test_repeats_from_a_large_group_do_not_fill_the_ranks():
    space = GraphSpace(8, Features.one_hot(2), connected=False, max_degree=(3, 3), min_edges=12)
    (ledger,) = solved(problem_on(space, targets=[0], top=400))
    shapes = [found.graph for found in ledger.found if not found.graph.is_connected()]
    assert len(shapes) == 15  # two 4-cliques: unordered pairs of five labellings


@pytest.mark.parametrize("options", [Options(), Options(gap=0.2)])
@pytest.mark.parametrize("flat", [False, True])
def test_any_number_of_threads_gives_the_same_graphs(options, flat, many_shards, problem_in):
    problem = problem_in(top=3, flat=flat)
    runs = [solved(replace(problem, options=replace(options, threads=threads))) for threads in (1, 2, 5, 5)]
    graphs = [
        [
            (found.graph.adjacency.tolist(), found.graph.features.tolist())
            for ledger in run
            for found in ledger.found[:3]
        ]
        for run in runs
    ]
    assert all(other == graphs[0] for other in graphs)


def test_an_interrupted_search_resumes_without_its_finished_shards(many_shards, problem_in):
    problem, done = problem_in(top=2), set()
    ledgers = ledgers_for(problem)
    exact.search_for(problem).ready(Clock())
    exact.solve(problem, ledgers, Countdown(60), on_shard=done.add)
    assert len(done) < 32 and not any(ledger.settled for ledger in ledgers)
    again = []
    exact.solve(problem, ledgers, Clock(), done=done, on_shard=again.append)
    assert again == sorted(set(range(32)) - done)
    for ledger in ledgers:
        assert_proved(ledger)
        assert ledger.standing.fraction == 1


def test_ctrl_c_keeps_the_graphs_and_proves_nothing(many_shards, problem_in):
    def interrupt(index):
        if index == 3:
            raise KeyboardInterrupt

    problem = problem_in()
    ledgers = ledgers_for(problem)
    with pytest.raises(KeyboardInterrupt):
        exact.solve(problem, ledgers, Clock(), on_shard=interrupt)
    assert all(ledger.found and ledger.standing.rest == math.inf for ledger in ledgers)


def test_a_failing_thread_is_not_a_proof(monkeypatch):
    monkeypatch.setattr(shards.Sweep, "_search", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        solved(problem_on())


def test_shards_run_apart_add_up_to_the_answer(many_shards, problem_in):
    problem = problem_in(top=3)
    merged = ledgers_for(problem)
    for index in reversed(range(32)):
        copy = pickle.loads(pickle.dumps(problem))
        ledgers = ledgers_for(copy)
        assert exact.solve_shard(copy, index, ledgers, Clock())
        for ledger, total in zip(ledgers, merged, strict=True):
            assert ledger.standing.rest == math.inf
            for found in ledger.found:
                total.offer(found.graph)
    assert exact.search_for(copy) is exact.search_for(problem) or not problem.traced
    assert exact.search_for(problem) is not exact.search_for(problem_in(seed=1))
    for ledger in merged:
        ledger.prove_rest(ledger.cutoff)
        assert_proved(ledger)
    assert not exact.solve_shard(problem, 0, ledgers_for(problem), Clock(0))


def test_a_stopped_search_has_a_sound_bound_below_interval_propagation(many_shards, monkeypatch):
    monkeypatch.setattr(shards.Sweep, "_search", lambda self, *_: self._stop.wait())
    problem = problem_on()
    ledgers = ledgers_for(problem)
    exact.search_for(problem).ready(Clock())
    exact.solve(problem, ledgers, Countdown(20))
    for ledger in ledgers:
        assert ranking(problem, ledger.goal)[0] <= ledger.standing.rest < interval_bound(problem, ledger.goal)


@pytest.mark.parametrize("undirected", [True, False])
def test_sixty_four_nodes(undirected):
    space = GraphSpace(64, Features.one_hot(2), undirected=undirected, self_loops=True)
    problem = problem_on(space, targets=[0])
    ledgers = ledgers_for(problem)
    exact.search_for(problem).ready(Clock())
    exact.solve(problem, ledgers, Countdown(60))
    assert ledgers[0].found and not ledgers[0].settled
    assert exact.estimate(problem, [0.0]) == math.inf
    (ledger,) = solved(problem_on(GraphSpace(64, Features.constant(), max_degree=(2,)), targets=[0], top=3))
    assert sorted(found.graph.adjacency.sum() for found in ledger.found) == [126, 128]


@pytest.mark.parametrize(
    ("model", "nodes", "valence"),
    [("mutag", 7, False), ("mutag", 9, True), ("shapes", 8, False), ("acyclic", 8, False)],
)
def test_reference_optima(shared, model, nodes, valence):
    for ledger in solved(reference.problem(model, nodes, valence=valence, shared=shared)):
        assert ledger.settled
        true = reference.optimum(model, nodes, ledger.goal.target, valence, shared)
        assert ledger.standing.value(1) == pytest.approx(true, abs=1e-5)


def test_the_reference_plateau_is_a_tie(shared):
    (ledger,) = solved(reference.problem("mutag-plateau", 5, "nonmutagen", shared=shared), seek_ties=True)
    assert ledger.standing.value(1) == pytest.approx(1.006411, abs=1e-6)
    assert ledger.standing.tied(1)


def test_the_estimate_repeats_and_reflects_pruning():
    problem = problem_on(GraphSpace(7, Features.one_hot(5)), targets=[0])
    unpruned = exact.estimate(problem, [-math.inf])
    assert unpruned == exact.estimate(problem, [-math.inf])
    assert 0.2 < unpruned / rough_estimate(problem) < 5
    assert exact.estimate(problem, [1e9]) < unpruned / 20


@pytest.mark.parametrize(
    "space",
    [SPACE, replace(SPACE, max_degree=(4, 2, 1)), GraphSpace(4, Features.one_hot(2), undirected=False, max_edges=6)],
)
def test_rough_counts_are_of_the_right_order(space):
    assert 0.2 < graph_count(Rules(space)) / len(all_graphs(space)[0]) < 5


def test_shard_count_grows_with_the_space():
    assert exact.shard_count(GraphSpace(9, Features.one_hot(7))) == 1024
    assert exact.shard_count(GraphSpace(4, Features.one_hot(3))) == 1


@pytest.mark.parametrize(
    ("space", "key", "words"),
    [
        (GraphSpace(65, Features.constant()), "nodes", "up to 64 nodes"),
        (GraphSpace(3, Features("continuous", (0.0,), (1.0,))), "features", "discrete"),
        (GraphSpace(3, Features("binary", (0.0,) * 40, (1.0,) * 40)), "features", r"1.1e\+12"),
        (GraphSpace(3, Features("binary", (0,) * 1433, (1,) * 1433)), "features", "feature rows"),
    ],
)
def test_refusals_name_the_key(space, key, words):
    with pytest.raises(SpecError, match=words) as caught:
        exact.check(problem_on(space))
    assert caught.value.key == ("explain", "graph", key)
    assert rough_estimate(problem_on(space)) == math.inf


def test_sizing_does_not_import_numba():
    subprocess.run(
        [sys.executable, "-c", "import sys, gnnx.engines.search.size; assert 'numba' not in sys.modules"], check=True
    )


def test_prepare_leaves_nothing_to_compile():
    script = "\n".join(
        [
            "from gnnx.engines.search import branching, exact, growth, tables",
            "from tests.engines.search.test_exact import problem_on, solved",
            "kernels = growth.grow, branching.branch, tables._fill, tables._enclose",
            "exact.prepare(problem_on())",
            "assert all(sum(k.stats.cache_hits.values()) == 1 for k in kernels)",
        ]
    )
    exact.prepare(problem_on())
    solved(problem_on(GraphSpace(4, Features.constant(), undirected=False, forbid=(Pattern((0,) * 4, ()),))))
    assert [len(k.signatures) for k in (growth.grow, branching.branch, tables._fill, tables._enclose)] == [1] * 4
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[3])
