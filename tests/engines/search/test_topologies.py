import networkx as nx
import numpy as np
import pytest

from gnnx.engines.search.rules import Rules
from gnnx.engines.search.topologies import ORIGIN, SLICE, Grower, adjacency
from gnnx.graphs.graph import Graph
from gnnx.graphs.isomorphism import Pattern
from gnnx.graphs.space import Features, GraphSpace
from tests.support.brute import all_graphs

TRIANGLE = Pattern((0, 0, 0), ((0, 1), (1, 2), (0, 2)))


def listed(nodes, budget=SLICE, **rules):
    grower = Grower(Rules(GraphSpace(nodes, Features.constant(), **rules)))
    return np.concatenate([batch.copy() for batch in grower.descendants(ORIGIN, nodes, budget)])


@pytest.mark.parametrize("connected", [True, False])
@pytest.mark.parametrize("nodes", range(1, 8))
def test_lists_each_graph_of_the_atlas_once(nodes, connected):
    def profile(graph):
        return tuple(
            sorted((d, nx.triangles(graph, v), *sorted(graph.degree[u] for u in graph[v])) for v, d in graph.degree)
        )

    left = {}
    for graph in nx.graph_atlas_g():
        if len(graph) == nodes and (not connected or nx.is_connected(graph)):
            left.setdefault(profile(graph), []).append(graph)
    for row in listed(nodes, connected=connected):
        graph = nx.from_numpy_array(adjacency(row))
        bucket = left[profile(graph)]
        bucket.remove(next(other for other in bucket if nx.is_isomorphic(graph, other)))
    assert not any(left.values())


@pytest.mark.parametrize(
    ("nodes", "rules", "count"),
    [
        (9, {}, 261_080),  # OEIS A001349
        (8, {"connected": False}, 12_346),  # A000088
        (5, {"undirected": False}, 9_364),  # A003085
        (5, {"undirected": False, "connected": False, "self_loops": True}, 291_968),  # A000595
        (7, {"connected": False, "self_loops": True}, 79_264),  # A000666
        (15, {"max_edges": 14}, 7_741),  # trees, A000055
        (14, {"max_degree": (3,), "min_edges": 21}, 509),  # cubic graphs, where refinement alone tells nothing, A002851
        (10, {"max_degree": (4,), "min_edges": 20}, 59),  # A006820
        (10, {"forbid": (TRIANGLE,)}, 9_832),  # A024607
        (64, {"max_degree": (2,)}, 2),
        (64, {"max_degree": (1,), "connected": False}, 33),
        (64, {"min_edges": 2015}, 2),
    ],
)
def test_counts_are_the_known_ones(nodes, rules, count):
    assert len(listed(nodes, **rules)) == count


@pytest.mark.parametrize("undirected", [True, False])
@pytest.mark.parametrize("loops", [True, False])
@pytest.mark.parametrize(
    "rules", [{"max_degree": (2,)}, {"min_edges": 5, "max_edges": 6}, {"max_edges": 3, "connected": False}]
)
def test_constraints_are_met_in_generation(undirected, loops, rules):
    space = GraphSpace(4, Features.constant(), undirected=undirected, self_loops=loops, **rules)
    rows = listed(4, undirected=undirected, self_loops=loops, **rules)
    assert len(rows) == len(all_graphs(space)[0])
    assert all(space.contains(Graph(adjacency(row), np.ones((4, 1)))) for row in rows)


def test_pausing_at_every_step_changes_nothing():
    assert np.array_equal(listed(6, budget=1), listed(6))
