"""Random networks, constraints, objectives and thresholds, in combination, through the path that a run takes."""

import os
from dataclasses import replace

import numpy as np
import pytest

from gnnx.engines.ledger import Standing, verdict
from gnnx.engines.problem import tolerance
from gnnx.graphs.isomorphism import Pattern
from gnnx.graphs.space import Features, GraphSpace
from gnnx.workers import work
from gnnx.workers.child import Run
from gnnx.workers.jobs import Job
from tests.support.brute import assert_proved, ranking
from tests.support.networks import margin_problem, random_network

SEEDS = range(*map(int, os.environ.get("GNNX_FUZZ", "0 24").split()))


def random_space(rng):
    def pattern():
        size = int(rng.integers(1, 4))
        edges = [(u, v) for v in range(size) for u in range(v) if rng.random() < 0.7]
        return Pattern(tuple(rng.integers(features.types, size=size).tolist()), tuple(edges))

    integer = Features("integer", (-1.0,), (1.0,))
    features = [Features.constant(), Features.one_hot(2), Features.one_hot(3), integer][rng.integers(4)]
    undirected, loops = rng.random() < 0.8, rng.random() < 0.2
    most = 4 + (features.kind == "constant") - (not undirected or loops)
    nodes = int(rng.choice([1, 2, most - 1, most], p=[0.04, 0.06, 0.3, 0.6]))
    rules = {
        "max_degree": tuple(rng.integers(1, 4, features.types).tolist()),
        "min_edges": int(rng.integers(nodes + 2)),
        "max_edges": int(rng.integers(nodes - 1, nodes + 3)),
        "counts": tuple((int(rng.random() < 0.4), int(rng.integers(2, 7))) for _ in range(features.types)),
        "require": (pattern(),),
        "forbid": (pattern(),),
    }
    chosen = {name: rules[name] for name in rng.choice(list(rules), rng.integers(3), replace=False)}
    return GraphSpace(nodes, features, undirected, rng.random() < 0.75, loops, **chosen)


def random_problem(seed):
    rng = np.random.default_rng(seed)
    space = random_space(rng)
    smooth = "tanh" if space.nodes <= 4 else "relu"  # at five nodes, its enclosures take the MILP minutes
    network = random_network(
        space,
        seed,
        rng.choice(["sum", "sum", "mean", "max", "gcn", "gin"], rng.choice([1, 2, 2, 2, 3])).tolist(),
        width=3,
        act=str(rng.choice(["relu", "relu", "relu", "leaky_relu", smooth])),
        pools=[("mean",), ("sum",), ("mean",), ("max", "sum")][rng.integers(4)],
        dense=(3,) * rng.integers(3),
        classes=int(rng.integers(2, 5)),
        residual=rng.random() < 0.2,
        from_all=rng.random() < 0.2,
    )
    problem = margin_problem(network, space, [0], top=int(rng.choice([1, 1, 3])))
    goal = problem.goals[0]
    if rng.random() < 0.3:
        goal = replace(goal, rows=rng.normal(size=(1, network.classes)))
    if rng.random() < 0.3:
        goal = replace(goal, edge_cost=rng.normal(scale=0.3))
    if rng.random() < 0.2:
        goal = replace(goal, distance_cost=0.3, centre=rng.random(len(network.head[0].weight)))
    if rng.random() < 0.3:
        truth = ranking(problem, goal)
        limit = (rng.choice(truth[:4]) if len(truth) else 0.0) + rng.choice([-0.01, 0.01])
        problem = replace(problem, **{str(rng.choice(["at_least", "at_most"])): float(limit)})
    return replace(problem, goals=(goal,))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("engine", ["mip", "search"])
def test_engines_agree_with_brute_force(engine, seed):
    problem = random_problem(seed)
    limits = problem.at_least, problem.at_most
    job = Job(engine, problem, (Standing(),), 120, improve=seed % 3 == 0, seek_ties=limits == (None, None))
    run = Run(work.prepare(job))
    work.perform(run.job, run.ledgers, run.clock, run.shards.add)
    (ledger,) = run.ledgers
    truth = [*ranking(problem, problem.goals[0]), *[-np.inf] * 4]
    for rank, true in enumerate(truth[: problem.top], 1):
        standing = ledger.standing
        assert standing.bound(rank) >= true - 1e-5
        assert verdict(standing.value(rank), standing.bound(rank), *limits) == verdict(true, true, *limits)
        if job.seek_ties and true > -np.inf:
            assert standing.tie_checked(rank)
            assert standing.tied(rank) == (sum(abs(other - true) <= tolerance(true) for other in truth) > 1)
    if job.seek_ties:
        assert_proved(ledger)
