"""What an LRP network must evaluate once the repeats are taken out, and the sparse sums that put them back.

A path is read as an induced subgraph and a list of degrees. Each distinct subgraph, each distinct list, and each
distinct pair of the two is kept once. Between stacked layers, so is each distinct node state.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, pairwise

import numpy as np
from scipy.sparse import csr_array, eye_array

from gnnx.graphs.graph import Floats, Ints
from gnnx.lrp.paths import PAD, Bags, SimpleGraphs


@dataclass(frozen=True, eq=False)
class PathStage:
    """One layer's work.

    A distinct subgraph is a row of `nodes`, which gives the input row at each place on the path, and of `links`, which
    gives the edge table's row for each pair of places; both hold `PAD` where there is nothing. Distinct path i is
    subgraph `subgraph_of[i]` with degrees `degrees[degrees_of[i]]`. `pool` averages the distinct paths into node
    states or, in the last stage, into graphs.
    """

    nodes: Ints
    links: Ints
    degrees: Ints
    subgraph_of: Ints
    degrees_of: Ints
    pool: csr_array

    @property
    def distinct(self) -> int:
        return len(self.subgraph_of)

    @property
    def own(self) -> Ints:
        """For each node state that this stage puts out, the input row of that same node."""
        return self.nodes[self.subgraph_of[self.pool.indices[self.pool.indptr[:-1]]], 0]


@dataclass(frozen=True, eq=False)
class PathPlan:
    """`node_table` is the first stage's input. A row of `edge_table` is a 1, then that edge's features."""

    node_table: Floats
    edge_table: Floats
    stages: tuple[PathStage, ...]

    @property
    def graphs(self) -> int:
        return self.stages[-1].pool.shape[0]

    @property
    def distinct(self) -> int:
        """The most distinct paths in any stage."""
        return max(stage.distinct for stage in self.stages)

    def subset(self, graphs: Ints) -> "PathPlan":
        """The plan for these graphs alone, in this order."""
        return self._pooling(self.stages[-1].pool[graphs])

    def by_path(self, size: int) -> Iterator["PathPlan"]:
        """Plans for the last stage's distinct paths, `size` at a time and in order."""
        total = self.stages[-1].distinct
        for start in range(0, total, size):
            yield self._pooling(eye_array(min(size, total - start), total, k=start, format="csr"))

    def _pooling(self, pool: csr_array) -> "PathPlan":
        """The least plan that computes this matrix's sums of the last stage's distinct paths."""
        stages: list[PathStage] = []
        rows = None
        for stage in reversed(self.stages):
            pool = pool if rows is None else stage.pool[rows]
            paths, columns = _compact(pool.indices)
            subgraphs, subgraph_of = _compact(stage.subgraph_of[paths])
            degrees, degrees_of = _compact(stage.degrees_of[paths])
            pool = csr_array((pool.data, columns, pool.indptr), shape=(pool.shape[0], len(paths)))
            rows, nodes = _compact(stage.nodes[subgraphs])
            stages.append(
                PathStage(nodes, stage.links[subgraphs], stage.degrees[degrees], subgraph_of, degrees_of, pool)
            )
        return PathPlan(self.node_table[rows], self.edge_table, tuple(reversed(stages)))


def make_plan(
    graphs: SimpleGraphs, features: Floats, edge_features: Floats | None, layers: Sequence[Bags]
) -> tuple[PathPlan, Ints]:
    """The plan for stacked layers with these bags, and which distinct path each of the last layer's paths is.

    `edge_features` has a row for each edge that `graphs` was built from.
    """
    node_table, states = _table(features)
    present = np.ones((len(graphs.origins), 1))
    edge_table, links = _table(
        present if edge_features is None else np.hstack([present, edge_features[graphs.origins]])
    )
    states, links = np.append(states, PAD), np.append(links, PAD)  # so that PAD, as an index, finds PAD
    degrees = np.append(graphs.degrees, 0)
    stages = []
    for number, bags in enumerate(layers, start=1):
        places = bags.paths.T
        pairs = list(combinations(range(len(places)), 2))
        edges = (links[graphs.slots(places[i], places[j])] for i, j in pairs)
        subgraph_first, subgraphs = distinct(chain((states[place] for place in places), edges))
        degrees_first, degree_lists = distinct(degrees[place] for place in places)
        first, path_ids = distinct([subgraphs, degree_lists])

        examples = bags.paths[subgraph_first]
        nodes = states[examples]
        between = np.column_stack([links[graphs.slots(examples[:, i], examples[:, j])] for i, j in pairs])
        if number < len(layers):
            pool, states = _distinct_rows(csr_array((bags.shares, (bags.roots, path_ids))))
            states = np.append(states, PAD)
        else:
            pool = csr_array((path_weights(graphs, bags), (graphs.owners[bags.roots], path_ids)))
        stages.append(
            PathStage(nodes, between, degrees[bags.paths[degrees_first]], subgraphs[first], degree_lists[first], pool)
        )
    return PathPlan(node_table, edge_table, tuple(stages)), path_ids


def path_weights(graphs: SimpleGraphs, bags: Bags) -> Floats:
    """Each path's weight in its graph's logits: the average over its bag, then over the nodes."""
    return bags.shares / np.diff(graphs.offsets)[graphs.owners[bags.roots]]


def distinct(columns: Iterable[Ints]) -> tuple[Ints, Ints]:
    """The first row of each distinct kind, in lexicographic order, and the kind of every row.

    The table comes a column at a time, so that it is never held whole. No entry may be less than `PAD`.
    """
    keys, span = np.zeros(1, dtype=np.int64), 1
    for column in columns:
        radix = int(column.max(initial=0)) - PAD + 1
        if span * radix >= 2**63:
            seen, keys = np.unique(keys, return_inverse=True)
            span = len(seen)
        keys, span = keys * radix + (column - PAD), span * radix
    _, first, kinds = np.unique(keys, return_index=True, return_inverse=True)
    return first, kinds


def _table(rows: Floats) -> tuple[Floats, Ints]:
    """The distinct rows, and where each row is among them."""
    first, kinds = distinct(np.unique(column, return_inverse=True)[1] for column in rows.T)
    return rows[first], kinds


def _distinct_rows(matrix: csr_array) -> tuple[csr_array, Ints]:
    seen: dict[tuple[bytes, bytes], int] = {}
    keys = ((matrix.indices[a:b].tobytes(), matrix.data[a:b].tobytes()) for a, b in pairwise(matrix.indptr.tolist()))
    kinds = np.array([seen.setdefault(key, len(seen)) for key in keys])
    return matrix[np.unique(kinds, return_index=True)[1]], kinds


def _compact(indices: Ints) -> tuple[Ints, Ints]:
    """The indices in use, and the same array renumbered to count only those. `PAD` stays."""
    used = np.flatnonzero(np.bincount(indices[indices != PAD]))
    renumbered = np.full(used[-1] + 2, PAD)
    renumbered[used] = np.arange(len(used))
    return used, renumbered[indices]
