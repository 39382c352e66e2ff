from itertools import combinations

import networkx as nx
import numpy as np

from gnnx.lrp.paths import SimpleGraphs
from gnnx.lrp.shapes import induced_shapes


def classes_of(graphs, types):
    size = len(graphs[0])
    edges = np.concatenate([np.array(graph.edges).reshape(-1, 2) + size * i for i, graph in enumerate(graphs)])
    skeletons = SimpleGraphs.from_edges(np.arange(len(graphs) + 1) * size, edges.astype(np.int64))
    return induced_shapes(skeletons, np.ravel(types), np.arange(skeletons.nodes).reshape(-1, size))[1]


def test_the_atlas_stays_apart_and_renumberings_come_together():
    atlas, rng = [graph for graph in nx.graph_atlas_g() if len(graph) == 6], np.random.default_rng(0)
    copies = [nx.relabel_nodes(graph, dict(enumerate(rng.permutation(6)))) for graph in atlas]
    originals, renumbered = classes_of(atlas + copies, np.zeros((312, 6), dtype=np.int64)).reshape(2, -1)
    assert len(set(originals)) == 156  # some, such as the prism and K3,3, have the same colours
    assert np.array_equal(originals, renumbered)


def test_types_count():
    placings = [np.isin(range(6), chosen).astype(np.int64) for chosen in combinations(range(6), 2)]
    classes = classes_of([nx.cycle_graph(6)] * len(placings), placings)
    assert sorted(np.bincount(classes)) == [3, 6, 6]  # para, ortho and meta
