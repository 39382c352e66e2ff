"""The topologies of a small space with each labelling of their edges, and what each implies for its nodes' features."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gnnx.engines.milp import patterns
from gnnx.engines.milp.symmetry import key_weights
from gnnx.engines.search.topologies import adjacencies
from gnnx.graphs.box import GraphBox
from gnnx.graphs.graph import Bools, Floats, Graph, Ints
from gnnx.graphs.isomorphism import Pattern
from gnnx.graphs.space import GraphSpace

MOST_NODES = 7
MOST_TOPOLOGIES = 3000


def topology_count(space: GraphSpace) -> float:
    """Roughly how many there are, from below and before any constraint. Infinite if too many to list."""
    n = space.nodes
    if n > MOST_NODES:
        return math.inf
    slots = n * (n - 1) // (1 + space.undirected) + n * space.self_loops
    count = (max(space.edge_labels, 1) + 1) ** slots / math.factorial(n)
    return max(count, 1.0) if count <= MOST_TOPOLOGIES else math.inf


@dataclass(eq=False)
class Topology:
    """`graph` has the edges and their labels. `automorphisms` has a row for each renumbering that keeps both."""

    space: GraphSpace
    graph: Graph
    automorphisms: Ints

    def root(self) -> GraphBox | None:
        """The region of all its graphs."""
        space, features, upper = self.space, self.space.features, self.space.box.upper.copy()
        fits = space.usable_types & (self.graph.degrees[:, None] <= space.degree_caps)
        upper[:, features.label_columns] *= fits[:, features.type_of_label]
        return self.region(space.box.lower, upper) if fits.any(axis=1).all() else None

    def region(self, lower: Floats, upper: Floats) -> GraphBox | None:
        """The box less what symmetry or the constraints rule out, or None if that is everything."""
        features, lower, upper = self.space.features, lower.copy(), upper.copy()
        if features.labels:
            left = self._narrowed(upper[:, features.label_columns] > 0)
            lower[:, features.label_columns] = left & (left.sum(axis=1, keepdims=True) == 1)
            upper[:, features.label_columns] = left
            types = left @ self._type_of_label
        else:
            keyed, types = key_weights(features).argmax(), np.ones((self.space.nodes, 1), dtype=bool)
            for u, v in self._ordered:
                lower[v, keyed], upper[u, keyed] = max(lower[[u, v], keyed]), min(upper[[u, v], keyed])
        if not ((lower <= upper).all() and self._admits(types)):
            return None
        return GraphBox(self.graph.adjacency, self.graph.adjacency, lower, upper, self._marks)

    def _narrowed(self, left: Bools) -> Bools:
        """The labels left at each node by symmetry, by the types' counts, and by the allowed neighbourhoods."""
        for u, v in self._ordered:
            left[v] &= np.logical_or.accumulate(left[u])
            left[u] &= np.logical_or.accumulate(left[v, ::-1])[::-1]
        if self.space.counts:
            fixed = _decided(left @ self._type_of_label)
            left &= (fixed | (fixed.sum(axis=0) < self.space.count_range[:, 1])) @ self._type_of_label.T
        if (rows := self.space.neighbourhoods) is not None and self.space.features.kind == "one-hot":
            arcs = self.graph.adjacency[..., None] & (True if self._marks is None else self._marks)
            for v in range(len(left)):
                room = left.T.astype(np.int64) @ arcs[:, v]
                fits = left[v, rows.own] & (rows.heard.sum(axis=1) == arcs[:, v].sum(axis=0)).all(axis=1)
                fitting = rows[fits][(rows.heard[fits] <= room).all(axis=(1, 2))]
                left[v] &= np.isin(np.arange(left.shape[1]), fitting.own)
                left &= (arcs[:, v] @ fitting.heard.any(axis=0).T) | ~self.graph.adjacency[:, v, None]
        return left

    def _admits(self, types: Bools) -> bool:
        """Whether some choice of these types could meet the counts and the patterns."""
        (least, most), fixed = self.space.count_range.T, _decided(types)
        fits = types.any(axis=1).all() and (fixed.sum(axis=0) <= most).all() and (types.sum(axis=0) >= least).all()
        fits = fits and all(self._holds(types, pattern) for pattern in self.space.require)
        return bool(fits) and not any(self._holds(fixed, pattern) for pattern in self.space.forbid)

    def _holds(self, types: Bools, pattern: Pattern) -> bool:
        return bool(types[self._placements[pattern], pattern.types].all(axis=1).any())

    @cached_property
    def _type_of_label(self) -> Bools:
        return np.eye(self.space.features.types, dtype=bool)[self.space.features.type_of_label]

    @cached_property
    def _marks(self) -> Bools | None:
        labels = self.graph.edge_labels
        return None if labels is None else np.eye(self.space.edge_labels, dtype=bool)[labels]

    @cached_property
    def _placements(self) -> dict[Pattern, Ints]:
        """Where each pattern's edges fit."""
        fitting = {}
        for pattern in (*self.space.require, *self.space.forbid):
            where, (first, second) = patterns.placements(pattern, self.space.nodes), patterns.ends(pattern)
            fitting[pattern] = where[self.graph.skeleton[where[:, first], where[:, second]].all(axis=1)]
        return fitting

    @cached_property
    def _ordered(self) -> list[tuple[int, int]]:
        """Pairs (u, v) where an automorphism fixes every node before u and takes u to v.

        Of the labellings that automorphisms exchange, the one whose keys read least has key(u) <= key(v).
        """
        identity, others = self.automorphisms[0], self.automorphisms[1:]
        moved = (others != identity).argmax(axis=1)
        return sorted(set(zip(moved.tolist(), others[np.arange(len(others)), moved].tolist(), strict=True)))


def _decided(choices: Bools) -> Bools:
    return choices & (choices.sum(axis=1, keepdims=True) == 1)


def topologies(space: GraphSpace) -> Iterator[Topology]:
    """Every one that an allowed graph may have, once up to isomorphism. Check `topology_count` first."""
    orders, (least, most) = np.array(list(itertools.permutations(range(space.nodes)))), space.edge_range
    for adjacency in adjacencies(space):
        graph = Graph(adjacency, space.box.lower)
        if least <= space.edge_count(adjacency) <= most and (graph.is_connected() or not space.connected):
            same = orders[(adjacency[orders[:, :, None], orders[:, None, :]] == adjacency).all(axis=(1, 2))]
            yield from _labelled(space, graph, same) if space.edge_labels else [Topology(space, graph, same)]


def _labelled(space: GraphSpace, graph: Graph, automorphisms: Ints) -> Iterator[Topology]:
    """Of the labellings of the edges that automorphisms exchange, the one that reads least."""
    edges = graph.edges(space.undirected)
    u, v = np.array(edges, dtype=np.int64).reshape(-1, 2).T
    place = Graph.from_edges(graph.features, edges, space.undirected, range(len(edges))).edge_labels
    assert place is not None
    words = np.array(list(itertools.product(range(space.edge_labels), repeat=len(edges))), dtype=np.int64)
    codes = words[:, place[automorphisms[:, u], automorphisms[:, v]]] @ space.edge_labels ** np.arange(len(edges))
    for index in np.flatnonzero(codes[:, 0] == codes.min(axis=1)):
        labelled = Graph.from_edges(graph.features, edges, space.undirected, words[index].tolist())
        yield Topology(space, labelled, automorphisms[codes[index] == codes[index, 0]])
