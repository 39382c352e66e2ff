"""Sorting paths by the isomorphism class of the typed subgraph that their nodes induce."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np
from numpy.typing import NDArray

from gnnx.graphs.graph import Graph, Ints
from gnnx.graphs.isomorphism import isomorphic
from gnnx.lrp.path_plan import distinct
from gnnx.lrp.paths import PAD, SimpleGraphs

ROUNDS = 3


@dataclass(frozen=True, eq=False)
class InducedSubgraphs:
    """A stack of small graphs, filled out to one size with nodes whose type is `PAD`.

    `links` is 0 where there is no edge, and otherwise one more than the edge's label.
    """

    types: Ints
    links: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.types)

    def take(self, rows: Ints) -> "InducedSubgraphs":
        return InducedSubgraphs(self.types[rows], self.links[rows])

    def graph(self, row: int) -> Graph:
        """One of them, with each node's type as its only feature."""
        real = self.types[row] != PAD
        links = self.links[row][np.ix_(real, real)].astype(np.int64)
        return Graph(links > 0, self.types[row, real, None].astype(np.float64), np.maximum(links - 1, 0))

    def identical(self) -> tuple[Ints, Ints]:
        """The first of each kind, and the kind of each, where only graphs numbered alike are of a kind."""
        pairs = combinations(range(self.types.shape[1]), 2)
        return distinct(chain(self.types.T, (self.links[:, i, j].astype(np.int64) for i, j in pairs)))


def induced_shapes(
    graphs: SimpleGraphs, types: Ints, paths: Ints, labels: Ints | None = None
) -> tuple[InducedSubgraphs, Ints]:
    """One graph for each isomorphism class that the paths induce, and the class of each path.

    `labels` has one for each edge that `graphs` was built from, if they are to count. Neither the order of the classes
    nor the graph that stands for each depends on how the nodes were numbered.
    """
    size = paths.shape[1]
    links = np.zeros((len(paths), size, size), dtype=np.int32)
    for (i, j), column in zip(combinations(range(size), 2), links_between(graphs, paths, labels), strict=True):
        links[:, i, j] = links[:, j, i] = column
    everything = InducedSubgraphs(np.append(types, PAD)[paths], links)
    first, kinds = everything.identical()
    shapes = everything.take(first)
    _, leaders, classes = np.unique(_leaders(shapes), return_index=True, return_inverse=True)
    return shapes.take(leaders), classes[kinds]


def links_between(graphs: SimpleGraphs, paths: Ints, labels: Ints | None) -> Iterator[Ints]:
    """For each pair of places on the paths, a column of `InducedSubgraphs.links`."""
    of_slot = np.append(np.ones_like(graphs.origins) if labels is None else labels[graphs.origins] + 1, 0)
    return (of_slot[graphs.slots(paths[:, i], paths[:, j])] for i, j in combinations(range(paths.shape[1]), 2))


def _leaders(shapes: InducedSubgraphs) -> Ints:
    """A number for each graph, the same for two exactly when they are isomorphic.

    Sorting nodes by colour makes most isomorphic graphs identical. Colours prove nothing, though, so graphs that
    share them and still differ are compared exactly.
    """
    colours = _colours(shapes)
    order = np.argsort(colours, axis=1, kind="stable")
    rows = np.arange(len(shapes))[:, None]
    ordered = InducedSubgraphs(
        shapes.types[rows, order], shapes.links[rows[:, None], order[:, :, None], order[:, None, :]]
    )
    first, kinds = ordered.identical()
    buckets: dict[int, list[int]] = defaultdict(list)
    leaders = first.copy()
    for kind, (row, digest) in enumerate(zip(first.tolist(), colours[first].sum(axis=1).tolist(), strict=True)):
        twin = next((other for other in buckets[digest] if isomorphic(shapes.graph(row), shapes.graph(other))), None)
        if twin is None:
            buckets[digest].append(row)
        else:
            leaders[kind] = twin
    return leaders[kinds]


def _colours(shapes: InducedSubgraphs) -> NDArray[np.uint64]:
    """A Weisfeiler–Lehman hash of each node."""
    colours = _scrambled((shapes.types - PAD).astype(np.uint64))
    for _ in range(ROUNDS):
        colours = _scrambled(colours + np.einsum("gij,gj->gi", shapes.links.astype(np.uint64), _scrambled(colours)))
    return colours


def _scrambled(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    values = (values + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return values ^ (values >> np.uint64(29))
