"""Division into regions on its own: its topologies, its symmetry rule, its linear bounds and its MILPs."""

import numpy as np
import pytest

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.engines.milp import division, symmetry
from gnnx.engines.milp.topologies import topologies
from gnnx.engines.problem import tolerance
from gnnx.graphs.graph import Graph
from gnnx.graphs.isomorphism import isomorphic
from gnnx.graphs.space import GraphSpace
from gnnx.network.regions import Circuit
from tests.support.brute import all_graphs, assert_proved, ranking
from tests.support.cases import ONE, REAL, SHAPES, SPACES, case
from tests.support.networks import random_graphs

VARIED = [name for name, space in SPACES.items() if space.features.alphabet_size > 1]


def divided(problem, best):
    def watch(ledger):
        assert ledger.standing.bound(1) >= best - 1e-5

    ledger = Ledger(problem, problem.goals[0], watcher=watch)
    division.Division(problem, ledger, Clock()).run()
    return ledger


@pytest.mark.parametrize(
    "space", [GraphSpace(5, ONE), GraphSpace(4, ONE, connected=False, self_loops=True), SPACES["anything"]]
)
def test_each_topology_is_listed_once(space):
    listed = [topology.graph for topology in topologies(space)]
    adjacency, features = all_graphs(space)
    assert len(listed) == len(adjacency)
    assert all(any(isomorphic(graph, other) for other in listed) for graph in map(Graph, adjacency, features))


@pytest.mark.parametrize("name", SPACES)
def test_the_symmetry_rules_keep_a_numbering_of_every_graph(name):
    space, rng = SPACES[name], np.random.default_rng(0)
    for graph in map(Graph, *all_graphs(space)):
        kept = symmetry.relabel(space, graph.relabelled(rng.permutation(space.nodes)))
        assert isomorphic(graph, kept)
        assert symmetry.obeyed(space, kept.skeleton[None], kept.features[None], tuned=True).all()


@pytest.mark.parametrize("shape", SHAPES)
def test_linear_bounds_cover_sampled_features(shape):
    space, rng = GraphSpace(3, REAL, undirected=False, connected=False), np.random.default_rng(0)
    problem, regions = case(space, shape, regularised=len(shape) % 2), []
    for topology in topologies(space):
        whole = topology.root()
        ends = np.sort(rng.uniform(whole.lower, whole.upper, (2, *whole.lower.shape)), axis=0)
        regions += filter(None, [whole, topology.region(*ends)])
    bounds, *_ = Circuit(problem.network, space, regions).bound(problem.goals[0])
    for region, bound in zip(regions, bounds, strict=True):
        features = region.lower + (region.upper - region.lower) * rng.beta(0.2, 0.2, (200, *region.lower.shape))
        adjacency = np.broadcast_to(region.adjacency, (200, 3, 3))
        assert problem.scores(problem.goals[0], Graph(adjacency, features)).max() <= bound + 1e-9


@pytest.mark.parametrize("name", VARIED)
@pytest.mark.parametrize("way", ["halving", "solver"])
def test_division_agrees_with_brute_force(name, way, monkeypatch):
    monkeypatch.setattr(division, "HANDFUL", 1)
    if way == "solver":
        monkeypatch.setattr(division, "region_seconds", lambda _: 1e9)
    seed = VARIED.index(name)
    for place, shape in enumerate(SHAPES):
        if way == "halving" or place == seed % 8:
            problem = case(SPACES[name], shape, seed + place, regularised=place % 3 == 0, top=1 + place % 2)
            assert_proved(divided(problem, ranking(problem, problem.goals[0])[0]))


@pytest.mark.parametrize("shape", ["sum", "mean", "max", "gcn", "elu"])
def test_continuous_optimum_is_proved_and_beats_sampling(shape):
    space = GraphSpace(3, REAL)
    problem = case(space, shape, width=2)
    graphs = filter(space.contains, map(Graph, *random_graphs(space, 500, np.random.default_rng(0))))
    sampled = max(problem.score(problem.goals[0], graph) for graph in graphs)
    standing = divided(problem, sampled).standing
    assert standing.bound(1) - standing.value(1) <= tolerance(standing.value(1))
