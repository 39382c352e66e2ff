"""Input splitting on its own: its topologies, its symmetry rules, its halving and its MILPs."""

import numpy as np
import pytest

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.engines.milp import engine, splitting, symmetry
from gnnx.engines.milp.topologies import topologies
from gnnx.engines.problem import tolerance
from gnnx.engines.simplify import simplified
from gnnx.graphs.graph import Graph
from gnnx.graphs.isomorphism import isomorphic
from gnnx.graphs.space import Features, GraphSpace
from tests.support.brute import all_graphs, assert_proved, ranking
from tests.support.cases import ALL_SHAPES, ALL_SPACES, ONE, REAL, case
from tests.support.networks import random_graphs

VARIED = [name for name, space in ALL_SPACES.items() if space.features.alphabet_size > 1]


def split(problem, best):
    def watch(ledger):
        assert ledger.standing.bound(1) >= best - 1e-5

    ledger = Ledger(problem, problem.goals[0], watcher=watch)
    splitting.InputSplitting(problem, ledger, Clock()).run()
    return ledger


@pytest.mark.parametrize(
    "space",
    [
        GraphSpace(5, ONE),
        GraphSpace(4, ONE, connected=False, self_loops=True),
        ALL_SPACES["anything"],
        ALL_SPACES["plain-bonds"],
        GraphSpace(2, ONE, False, False, True, edge_labels=2),
    ],
)
def test_each_topology_is_listed_once(space):
    listed = [topology.graph for topology in topologies(space)]
    graphs = list(map(Graph, *all_graphs(space)))
    assert len(listed) == len(graphs)
    assert all(any(isomorphic(graph, other) for other in listed) for graph in graphs)


@pytest.mark.parametrize("name", ALL_SPACES)
def test_the_symmetry_rules_keep_a_numbering_of_every_graph(name):
    space, rng = ALL_SPACES[name], np.random.default_rng(0)
    for graph in map(Graph, *all_graphs(space)):
        kept = symmetry.relabel(space, graph.relabelled(rng.permutation(space.nodes)))
        assert isomorphic(graph, kept)
        assert symmetry.obeyed(space, kept.skeleton[None], kept.features[None], tuned=True).all()


@pytest.mark.parametrize("name", VARIED)
@pytest.mark.parametrize("way", ["halving", "solver"])
def test_splitting_agrees_with_brute_force(name, way, monkeypatch):
    monkeypatch.setattr(splitting, "HANDFUL", 1)
    if way == "solver":
        monkeypatch.setattr(splitting, "region_seconds", lambda _: 1e9)
    seed = VARIED.index(name)
    for place, shape in enumerate(ALL_SHAPES):
        if (place + seed) % 2 if way == "halving" else shape == ["sum", "max", "gcn", "gine", "mean"][seed % 5]:
            problem = case(
                ALL_SPACES[name],
                shape,
                seed + place,
                regularised=place % 3 == 0,
                top=1 + place % 2,
                width=2 + (way == "halving"),
            )
            assert_proved(split(problem, ranking(problem, problem.goals[0])[0]))


@pytest.mark.parametrize("shape", ["sum", "mean", "max", "gcn", "elu", "attention"])
def test_continuous_optimum_is_proved_and_beats_sampling(shape):
    space = GraphSpace(3, Features("continuous", (0.0,), (1.0,)) if shape == "attention" else REAL)
    problem = case(space, shape, width=2)
    graphs = filter(space.contains, map(Graph, *random_graphs(space, 500, np.random.default_rng(0))))
    sampled = max(problem.score(problem.goals[0], graph) for graph in graphs)
    standing = split(problem, sampled).standing
    assert standing.bound(1) - standing.value(1) <= tolerance(standing.value(1))


@pytest.mark.parametrize("formulation", ["auto", "textbook"])
def test_the_engine_proves_two_layers_of_attention(formulation):
    problem = simplified(case(ALL_SPACES["directed"], "attention", 0, formulation, width=4))
    ledger = Ledger(problem, problem.goals[0])
    engine.solve(problem, ledger, Clock())
    assert_proved(ledger)
