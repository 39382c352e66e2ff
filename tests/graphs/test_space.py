import itertools

import networkx as nx
import numpy as np
import pytest

from gnnx.graphs.graph import Graph
from gnnx.graphs.isomorphism import Pattern, isomorphic
from gnnx.graphs.space import Features, GraphSpace
from tests.support.brute import all_graphs
from tests.support.cases import LABELLED_SPACES
from tests.support.networks import random_graphs

TWO = Features.one_hot(2)


def test_brute_force_counts_what_is_known():
    assert [len(all_graphs(GraphSpace(n, Features.constant()))[0]) for n in range(1, 7)] == [1, 1, 2, 6, 21, 112]
    assert len(all_graphs(GraphSpace(4, Features.constant(), undirected=False))[0]) == 199


@pytest.mark.parametrize(
    "rules",
    [
        {},
        {"undirected": False, "max_degree": (1, 2)},
        {"connected": False, "self_loops": True, "min_edges": 2, "max_edges": 4},
        {"counts": ((1, 1), (0, 3)), "undirected": False, "max_edges": 3},
        {"require": (Pattern((0, 1), ((0, 1),)),), "forbid": (Pattern((1, 1, 0), ((0, 1), (1, 2))),)},
    ],
)
def test_contains_agrees_with_enumeration(rules):
    space = GraphSpace(3, TWO, **rules)
    distinct = []
    for bits, types in itertools.product(
        itertools.product([False, True], repeat=9), itertools.product([0, 1], repeat=3)
    ):
        graph = Graph(np.reshape(bits, (3, 3)), np.eye(2)[list(types)])
        if space.contains(graph) and not any(isomorphic(graph, other) for other in distinct):
            distinct.append(graph)
    assert len(distinct) == len(all_graphs(space)[0]) > 0


def test_regular_graphs_that_look_alike_locally_are_told_apart():
    def plain(graph):
        return Graph(nx.to_numpy_array(graph).astype(bool), np.ones((len(graph), 1)))

    ring = plain(nx.cycle_graph(12))
    assert isomorphic(ring, ring.relabelled(np.random.default_rng(0).permutation(12)))
    assert not isomorphic(ring, plain(nx.disjoint_union(nx.cycle_graph(6), nx.cycle_graph(6))))


@pytest.mark.parametrize("name", LABELLED_SPACES)
def test_labelled_graphs_are_enumerated_once_each(name):
    space = LABELLED_SPACES[name]
    listed = list(map(Graph, *all_graphs(space)))
    assert all(map(space.contains, listed))
    assert len(space.features.alphabet()) == space.features.alphabet_size
    drawn = list(filter(space.contains, map(Graph, *random_graphs(space, 60, np.random.default_rng(0)))))
    assert {sum(isomorphic(graph, other) for other in listed) for graph in drawn[:8]} == {1}
