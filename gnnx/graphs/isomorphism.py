"""Whether two graphs are the same up to renumbering, and whether one holds a pattern."""

from collections import Counter
from dataclasses import dataclass
from itertools import islice
from operator import eq

import numpy as np
import rustworkx as rx

from gnnx.graphs.graph import Bools, Graph, Ints


@dataclass(frozen=True)
class Pattern:
    """A subgraph to require or forbid: a type index for each node, and undirected edges between distinct nodes.

    Where features are not one-hot every node has type 0.
    """

    types: tuple[int, ...]
    edges: tuple[tuple[int, int], ...]


def isomorphic(first: Graph, second: Graph) -> bool:
    """Whether a renumbering maps one graph onto the other, features, edge labels, loops and directions included."""
    labels = _labels(first), _labels(second)
    if sorted(labels[0]) != sorted(labels[1]):
        return False
    digraphs = _digraph(first, labels[0]), _digraph(second, labels[1])
    return rx.is_isomorphic(*digraphs, node_matcher=eq, edge_matcher=eq, id_order=False)


def holds(skeleton: Bools, types: Ints, pattern: Pattern) -> bool:
    """Whether the pattern is a subgraph, not necessarily induced, of this undirected, loop-free graph."""
    return occurrences(skeleton, types, pattern, 1) > 0


def occurrences(skeleton: Bools, types: Ints, pattern: Pattern, most: int) -> int:
    """In how many ways the pattern maps into the graph, counting no further than `most`."""
    if not Counter(pattern.types) <= Counter(types.tolist()):
        return 0
    host, guest = rx.PyGraph(multigraph=False), rx.PyGraph(multigraph=False)
    host.add_nodes_from(types.tolist())
    host.add_edges_from_no_data([(u, v) for u, v in np.argwhere(np.triu(skeleton)).tolist()])
    guest.add_nodes_from(pattern.types)
    guest.add_edges_from_no_data(pattern.edges)
    maps = rx.vf2_mapping(host, guest, node_matcher=lambda a, b: a == b, id_order=False, subgraph=True, induced=False)
    return sum(1 for _ in islice(maps, most))


def _marks(graph: Graph) -> Ints:
    """One more than each edge's label, and 0 where there is no edge."""
    return graph.adjacency * (1 if graph.edge_labels is None else graph.edge_labels + 1)


def _labels(graph: Graph) -> list[tuple[float, ...]]:
    """What any isomorphism preserves of each node. The walk counts spare the matcher most regular graphs."""
    arcs = _marks(graph).astype(np.float64)
    two = arcs @ arcs
    walks = [arcs.diagonal(), arcs.sum(0), arcs.sum(1), two.sum(1), (two * arcs.T).sum(1), (two * two.T).sum(1)]
    return [tuple(row) for row in np.column_stack([graph.features, *walks]).tolist()]


def _digraph(graph: Graph, labels: list[tuple[float, ...]]) -> rx.PyDiGraph:
    digraph = rx.PyDiGraph(multigraph=False)
    digraph.add_nodes_from(labels)
    marks = _marks(graph).tolist()
    digraph.add_edges_from([(u, v, marks[u][v]) for u, v in graph.edges(undirected=False) if u != v])
    return digraph
