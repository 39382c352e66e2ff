"""Graphs to try a model on: real ones, and random ones made of their rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gnnx.data.dataset import Dataset
from gnnx.graphs.batch import Batch, Rows
from gnnx.graphs.graph import Graph, Ints

REAL_GRAPHS, REAL_NODES = 24, 2000
DISTINCT_ROWS = 512
MOLECULES = ("CC(=O)Oc1ccccc1C(=O)O", "CCN", "N#CC(Cl)=CF", "O=[N+]([O-])c1ccsc1", "C1CC1Br", "CCO", "C1CCCCC1")


@dataclass(frozen=True, eq=False)
class Samples:
    """All in the model's own rows. `nodes` and `edges` are the distinct rows that random graphs are made of."""

    real: Batch | None
    nodes: NDArray[Any]
    edges: NDArray[Any] | None

    @classmethod
    def of(cls, dataset: Dataset) -> "Samples":
        source = dataset.take() if len(dataset) else _molecules(dataset)
        labels = np.eye(dataset.width) if dataset.feature_kind in ("one-hot", "degree") else None
        edge_labels = np.eye(dataset.edge_width) if dataset.edge_width else None
        if source is None:
            return cls(None, np.ones((1, dataset.width)) if labels is None else labels, edge_labels)
        rows = np.random.default_rng(0).permutation(len(source))[:REAL_GRAPHS]
        rows = rows[: max(1, np.searchsorted(np.cumsum(source.sizes[rows]), REAL_NODES))]
        edges = None if source.edges is None else _distinct(source.edges.values)
        if edges is not None and edge_labels is not None and (not len(edges) or _is_one_hot(edges)):
            edges = edge_labels.astype(edges.dtype)
        return cls(taken(source, rows), _distinct(source.nodes.values) if labels is None else labels, edges)

    def graph(self, adjacency: NDArray[np.bool_], rng: np.random.Generator) -> Batch:
        """With random rows. The two arcs of an edge share theirs."""
        size, edges = len(adjacency), None
        arcs = np.stack(np.nonzero(adjacency))
        if self.edges is not None:
            labels = rng.integers(len(self.edges), size=(size, size))
            edges = Rows(self.edges, labels[arcs.min(axis=0), arcs.max(axis=0)])
        return Batch(np.array([0, size]), Rows(self.nodes, rng.integers(len(self.nodes), size=size)), arcs, edges)

    def ordinary(self, sizes: Sequence[int], seed: int = 0) -> Batch:
        """Connected and undirected, with no loops."""
        rng = np.random.default_rng(seed)
        return Batch.join([self.graph(connected(size, rng), rng) for size in sizes])

    def every_label(self, size: int) -> Batch:
        """Paths, among which every node's row occurs, and every edge's if they have edges."""
        labels = max(len(self.nodes), 1 if self.edges is None else len(self.edges))
        graphs, path = labels // max(size - 1, 1) + 1, np.eye(size, k=1, dtype=bool)
        paths = Batch.of(Graph(np.tile(path | path.T, (graphs, 1, 1)), np.zeros((graphs, size, 1))))
        numbers = np.arange(paths.arcs.shape[1]) // 2
        edges = None if self.edges is None else Rows(self.edges, numbers % len(self.edges))
        return replace(paths, nodes=Rows(self.nodes, np.arange(graphs * size) % len(self.nodes)), edges=edges)


def connected(size: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """A random tree, with a few more edges."""
    upper = np.triu(rng.random((size, size)) < 0.6 / size, 1)
    upper[(rng.random(size - 1) * np.arange(1, size)).astype(np.int64), np.arange(1, size)] = True
    return upper | upper.T


def taken(batch: Batch, graphs: Ints) -> Batch:
    """Some of a batch's graphs."""
    node_ptr, nodes = _spans(batch.node_ptr, graphs)
    arc_ptr, arcs = _spans(batch.arc_ptr, graphs)
    shift = np.repeat(node_ptr[:-1] - batch.node_ptr[graphs], np.diff(arc_ptr))
    edges = None if batch.edges is None else Rows.of(batch.edges.table[batch.edges.labels[arcs]])
    return Batch(node_ptr, Rows.of(batch.nodes.table[batch.nodes.labels[nodes]]), batch.arcs[:, arcs] + shift, edges)


def renumbered(batch: Batch, rng: np.random.Generator) -> Batch:
    """The same graphs, each with its nodes in a random order and its arcs sorted again."""
    order = np.lexsort((rng.random(len(batch.owner)), batch.owner))
    arcs = np.argsort(order)[batch.arcs]
    by_ends = np.lexsort(arcs[::-1])
    edges = None if batch.edges is None else Rows(batch.edges.table, batch.edges.labels[by_ends])
    return Batch(batch.node_ptr, Rows(batch.nodes.table, batch.nodes.labels[order]), arcs[:, by_ends], edges)


def _spans(ptr: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    counts = ptr[chosen + 1] - ptr[chosen]
    joined = np.concatenate([[0], np.cumsum(counts)])
    return joined, np.arange(joined[-1]) + np.repeat(ptr[chosen] - joined[:-1], counts)


def _distinct(rows: NDArray[Any]) -> NDArray[Any]:
    rng = np.random.default_rng(0)
    _, first = np.unique(rows @ rng.random(rows.shape[1]), return_index=True)
    return rows[rng.permutation(first)[:DISTINCT_ROWS]]


def _is_one_hot(rows: NDArray[Any]) -> bool:
    return bool(np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) == 1).all())


def _molecules(dataset: Dataset) -> Batch | None:
    """Stand-ins for the graphs of a dataset that has only a featuriser."""
    if dataset.featuriser is None or dataset.feature_kind != "molecular":
        return None
    return Batch.join([dataset.featuriser(smiles) for smiles in MOLECULES])
