from collections import Counter

import networkx as nx
import numpy as np
import pytest

from gnnx.lrp import paths
from gnnx.lrp.path_plan import distinct
from gnnx.lrp.paths import PAD, SimpleGraphs, TooManyPaths, list_bags, sample_bags

PAPER = [(0, 1), (0, 2), (1, 2), (2, 3)]


def skeleton(nodes, edges):
    return SimpleGraphs.from_edges(np.array([0, nodes]), np.array(list(edges), dtype=np.int64).reshape(-1, 2))


def listed(bags):
    return [tuple(node for node in path if node != PAD) for path in bags.paths.tolist()]


@pytest.mark.parametrize(
    ("depth", "expected"),
    [
        (1, [(0, 1), (0, 2)]),
        (2, [(0, 1, 2), (0, 2, 1), (0, 2, 3)]),
        (3, [(0, 1, 2, 3), (0, 2, 1), (0, 2, 3)]),
        (9, [(0, 1, 2, 3), (0, 2, 1), (0, 2, 3)]),
    ],
)
def test_the_papers_example(depth, expected):
    assert [path for path in listed(list_bags(skeleton(4, PAPER), depth)) if path[0] == 0] == expected


@pytest.mark.parametrize("seed", range(8))
def test_bags_are_the_full_length_or_stuck_simple_paths(seed, monkeypatch):
    monkeypatch.setattr(paths, "CHUNK", 7)
    graph, depth = nx.gnp_random_graph(8, 0.1 + 0.07 * seed, seed), 1 + seed % 5
    simple = [path for u in graph for v in graph for path in nx.all_simple_paths(graph, u, v, depth)]
    expected = sorted(tuple(path) for path in simple if len(path) > depth or set(graph[path[-1]]) <= set(path))
    assert listed(list_bags(skeleton(8, graph.edges), depth)) == expected


def test_repeats_directions_and_loops_change_nothing():
    messy = [*PAPER, *PAPER, (1, 0), (3, 3)]
    assert listed(list_bags(skeleton(4, messy), 3)) == listed(list_bags(skeleton(4, PAPER), 3))


def test_without_edges_each_node_is_its_own_path():
    assert listed(list_bags(skeleton(2, []), 3)) == [(0,), (1,)]
    assert listed(sample_bags(skeleton(2, []), 3, 1, np.random.default_rng(0))) == [(0,), (1,)]


@pytest.mark.parametrize(("limit", "depth", "count"), [(29, 0, 6), (119, 1, 30), (120, 2, 120)])
def test_the_limit_names_the_greatest_depth_that_fits(monkeypatch, limit, depth, count):
    monkeypatch.setattr(paths, "PATH_LIMIT", limit)
    with pytest.raises(TooManyPaths) as caught:
        list_bags(skeleton(6, nx.complete_graph(6).edges), 5)
    assert (caught.value.depth, caught.value.paths) == (depth, count)


def test_counting_stops_at_the_limit():
    with pytest.raises(TooManyPaths, match="depth 1 "):
        list_bags(skeleton(400, nx.complete_graph(400).edges), 30)


def test_weighted_walks_count_every_path_once():
    graph = skeleton(8, [*nx.lollipop_graph(4, 2).edges, (0, 6)])
    bags = sample_bags(graph, 4, 20_000, np.random.default_rng(0))
    counts = Counter()
    for path, count in zip(listed(bags), bags.counts, strict=True):
        counts[path] += count
    assert sorted(counts) == listed(list_bags(graph, 4))
    assert list(counts.values()) == pytest.approx([1] * len(counts), abs=0.15)
    assert np.bincount(bags.roots, bags.shares) == pytest.approx(np.ones(8))


def test_distinct_rows_survive_keys_too_long_for_one_number():
    rng = np.random.default_rng(0)
    table = rng.choice([PAD, 0, 2**31 - 2], size=(40, 12))[rng.integers(40, size=200)]
    table[::3, 0] = 5
    first, kinds = distinct(table.T)
    assert np.array_equal(table[first], np.unique(table, axis=0))
    assert np.array_equal(table[first][kinds], table)
