"""A small graph with node features, as the engines pass it around."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Graph:
    """`adjacency[u, v]` carries u's message to v, so an undirected graph is symmetric. `features` has a row a node.

    `edge_labels[u, v]` is the label of that edge, and 0 where there is none. Where a function says that it takes a
    stack, the arrays may have a leading axis that runs over graphs of one size. `derivation` has the steps that made
    it from a source or a scaffold: a witness that its space can check, and no part of its identity.
    """

    adjacency: Bools
    features: Floats
    edge_labels: Ints | None = None
    derivation: tuple[tuple[int, ...], ...] = ()

    @classmethod
    def from_edges(
        cls,
        features: ArrayLike,
        edges: Iterable[Sequence[int]],
        undirected: bool = True,
        labels: Iterable[int] | None = None,
    ) -> "Graph":
        """`labels` runs beside `edges`."""
        rows = np.asarray(features, dtype=np.float64)
        marks = np.zeros((len(rows), len(rows)), dtype=np.int64)
        for (u, v), label in zip(edges, repeat(0) if labels is None else labels, strict=labels is not None):
            marks[u, v] = label + 1
        marks = np.maximum(marks, marks.T) if undirected else marks
        return cls(marks > 0, rows, None if labels is None else np.maximum(marks - 1, 0))

    @property
    def nodes(self) -> int:
        return len(self.adjacency)

    @property
    def skeleton(self) -> Bools:
        """Who neighbours whom, with direction and loops dropped."""
        return (self.adjacency | self.adjacency.T) & ~np.eye(self.nodes, dtype=bool)

    @property
    def degrees(self) -> Ints:
        """Distinct other neighbours of each node, in either direction."""
        return self.skeleton.sum(axis=1)

    def edges(self, undirected: bool) -> list[tuple[int, int]]:
        """The edges in order: a loop once, and an undirected edge once."""
        return [(int(u), int(v)) for u, v in np.argwhere(np.triu(self.adjacency) if undirected else self.adjacency)]

    def is_connected(self) -> bool:
        """Whether the graph is weakly connected."""
        skeleton = self.skeleton
        reached = np.arange(self.nodes) == 0
        while (grown := reached | skeleton[reached].any(axis=0)).sum() > reached.sum():
            reached = grown
        return bool(reached.all())

    def relabelled(self, order: Sequence[int] | Ints) -> "Graph":
        """The same graph with old node `order[i]` as node i."""
        old = np.asarray(order)
        square = np.ix_(old, old)
        labels = None if self.edge_labels is None else self.edge_labels[square]
        return Graph(self.adjacency[square], self.features[old], labels)
