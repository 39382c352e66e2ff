"""The size of the smallest ring through each edge, as variables of a MILP. `layout` is the MILP's graph.

For each pair e = (u, v), with a the adjacency matrix less e itself, r_es says that the ring has size s, and
b_e = (e is an edge) - Σ_s r_es that e is a bridge.

- No shorter way round: potentials with d_u = 0 and d_w - d_x <= 1 + (n - 1)(1 - a_xw) are at most the distances from u,
  and d_v >= Σ_s (s - 1) r_es + n b_e. No path has n edges, so a bridge has no way round at all.
- One that short: a flow of Σ_s r_es from u to v, with f_xw <= a_xw and Σ f <= Σ_s (s - 1) r_es.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse.csgraph import shortest_path

from gnnx.graphs.graph import Floats, Graph

MOST_NODES = 12  # the rows grow as the fourth power of this

_made: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def ring_choices(layout: Any, sizes: Sequence[int]) -> Any:
    """For each pair u < v, whether it is a bridge and then whether its ring has each size. No other size is allowed.

    They are made once for a layout. None if the graph is too large.
    """
    if layout.space.nodes <= MOST_NODES and layout not in _made:
        u, v = np.triu_indices(layout.space.nodes, 1)
        options, joined = np.array([0, *sizes]), layout.skeleton[u, v]
        choices = layout.program.binaries(
            "ring",
            np.ones((len(u), len(options))),
            lambda at: (_ways_round(at.graph)[0][:, None] == options) * at(joined)[:, None],
        )
        layout.program.equal(choices.sum(axis=1), joined)
        if len(u):
            _add_distances(layout, choices, options)
        _made[layout] = choices
    return _made.get(layout)


def _add_distances(layout: Any, choices: Any, options: Any) -> None:
    program, n = layout.program, layout.space.nodes
    (u, v), (x, w), nodes = np.triu_indices(n, 1), np.nonzero(~np.eye(n, dtype=bool)), np.eye(n)
    others = (np.minimum(x, w) != u[:, None]) | (np.maximum(x, w) != v[:, None])
    arcs = layout.skeleton[x, w][None] * others
    far = program.variables("far", 0.0, n * (1 - nodes[u]), lambda at: _ways_round(at.graph)[1])
    program.at_most(far[:, w] - far[:, x] + arcs * (n - 1), n)
    program.at_most((choices * np.where(options, options - 1, n)).sum(axis=1), far[np.arange(len(u)), v])
    if len(options) > 1:
        flow = program.variables("way", 0.0, others, lambda at: _ways_round(at.graph)[2][:, x, w])
        program.at_most(flow, arcs)
        program.equal(flow.times(nodes[x] - nodes[w]), choices[:, 1:].sum(axis=1)[:, None] * (nodes[u] - nodes[v]))
        program.at_most(flow.sum(axis=1), (choices[:, 1:] * (options[1:] - 1)).sum(axis=1))


@lru_cache(maxsize=1)
def _ways_round(graph: Graph) -> tuple[Floats, Floats, Floats]:
    """For each pair u < v: its ring's size, the distances from u without it, and the arcs of the way round."""
    n, pairs = graph.nodes, list(zip(*np.triu_indices(graph.nodes, 1), strict=True))
    sizes, distances, ways = np.zeros(len(pairs)), np.zeros((len(pairs), n)), np.zeros((len(pairs), n, n))
    for pair, (u, v) in enumerate(pairs):
        rest = graph.skeleton
        joined, rest[[u, v], [v, u]] = rest[u, v], False
        far, before = shortest_path(rest, unweighted=True, indices=u, return_predecessors=True)
        distances[pair], node = np.minimum(far, n), v
        if joined and far[v] < n:
            sizes[pair] = far[v] + 1
            while node != u:
                ways[pair, before[node], node], node = 1.0, before[node]
    return sizes, distances, ways
