"""The compiled generator, with no ledger to hide a repeat or a graph that is not allowed."""

from dataclasses import replace

import numpy as np
import pytest

from gnnx.clock import Clock
from gnnx.engines.listing.base import Cursor
from gnnx.engines.listing.plain import PlainListing
from gnnx.engines.search import counts, exact, shares
from gnnx.graphs.rings import Rings
from gnnx.graphs.space import Features, GraphSpace
from tests.support.brute import all_graphs, ranking
from tests.support.cases import ALL_SPACES, case

VALENCE = GraphSpace(5, Features.one_hot(7), max_degree=(4, 3, 2, 1, 1, 1, 1))
SPACES = ALL_SPACES | {
    "symmetric-bonds": GraphSpace(4, Features.constant(), edge_labels=3),
    "arcs": GraphSpace(3, Features.one_hot(2), undirected=False, max_edges=4, edge_labels=2),
    "one-bond": GraphSpace(4, Features.one_hot(2), edge_labels=1),
    "rings": GraphSpace(5, Features.one_hot(2), connected=False, constraints=(Rings(sizes=(4,)),)),
}


def batches(problem, graphs=7):
    listing = PlainListing(problem)
    assert listing.ready(Clock())
    cursors = (Cursor(shard, graphs, np.zeros(1)) for shard in range(listing.shard_count(problem.space)))
    return (batch for cursor in cursors for batch in listing.batches(cursor) if batch is not None)


@pytest.mark.parametrize("shards", [1, 16])
@pytest.mark.parametrize("name", SPACES)
def test_each_allowed_graph_is_listed_once(name, shards, monkeypatch):
    for module in (counts, shares):
        monkeypatch.setattr(module, "shard_count", lambda space: shards)
    space = SPACES[name]
    problem = case(space, "gine", width=5)
    values = []
    for batch in batches(problem):
        assert 0 < len(batch) <= 7 and space.contains(batch.graph(len(batch) - 1))
        values += problem.goals[0].value(*problem.model(batch), 0).tolist()
    assert sorted(values, reverse=True) == pytest.approx(ranking(problem, problem.goals[0]).tolist())
    assert exact.space_size(problem) == len(all_graphs(space)[0])


def test_the_size_of_a_large_space_is_sampled_closely():
    problem = case(replace(VALENCE, edge_labels=3, counts=((0, 2),) * 7), "sum")
    listed = sum(map(len, batches(problem, 4096)))
    assert listed > 100_000 and exact.space_size(problem) == pytest.approx(listed, rel=0.15)


def test_the_size_of_an_empty_and_of_a_vast_space():
    assert exact.space_size(case(replace(VALENCE, min_edges=11), "sum")) == 0
    assert exact.space_size(case(replace(VALENCE, nodes=30), "sum")) > 1e30
