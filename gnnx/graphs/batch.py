"""Many graphs in flat arrays, and whatever scores them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gnnx.graphs.graph import Floats, Graph, Ints


@dataclass(frozen=True, eq=False)
class Rows:
    """Item i has the row `table[labels[i]]`. A table of integers stays one, for models that index with it."""

    table: NDArray[Any]
    labels: Ints

    @classmethod
    def of(cls, values: NDArray[Any]) -> "Rows":
        return cls(values, np.arange(len(values)))

    @cached_property
    def values(self) -> NDArray[Any]:
        return self.table[self.labels]


@dataclass(frozen=True, eq=False)
class Batch:
    """Graph i owns the nodes `node_ptr[i]:node_ptr[i + 1]`, of which there is at least one.

    `arcs` is 2 × arcs, sources then targets, grouped by graph and numbered across the batch, as PyG's `edge_index` is.
    An undirected edge is two arcs and a loop is one. `edges` has a row an arc, where edges have labels or features.
    """

    node_ptr: Ints
    nodes: Rows
    arcs: Ints
    edges: Rows | None = None

    @classmethod
    def of(cls, graphs: Graph, edge_labels: int = 0) -> "Batch":
        """One graph or a stack of them. Edges get one-hot rows, given how many labels there are."""
        size, width = graphs.features.shape[-2:]
        adjacency = graphs.adjacency.reshape(-1, size, size)
        graph, source, target = np.nonzero(adjacency)
        edges = None
        if edge_labels and graphs.edge_labels is not None:
            edges = Rows(np.eye(edge_labels), graphs.edge_labels.reshape(adjacency.shape)[adjacency])
        nodes = Rows.of(graphs.features.reshape(-1, width))
        return cls(np.arange(len(adjacency) + 1) * size, nodes, np.stack([source, target]) + graph * size, edges)

    @classmethod
    def join(cls, batches: Sequence["Batch"]) -> "Batch":
        starts = np.cumsum([0, *(batch.node_ptr[-1] for batch in batches)])
        edges = [batch.edges.values for batch in batches if batch.edges is not None]
        return cls(
            np.concatenate([[0], *(batch.node_ptr[1:] + start for batch, start in zip(batches, starts, strict=False))]),
            Rows.of(np.concatenate([batch.nodes.values for batch in batches])),
            np.hstack([batch.arcs + start for batch, start in zip(batches, starts, strict=False)]),
            Rows.of(np.concatenate(edges)) if edges else None,
        )

    def __len__(self) -> int:
        return len(self.node_ptr) - 1

    @property
    def sizes(self) -> Ints:
        return np.diff(self.node_ptr)

    @cached_property
    def owner(self) -> Ints:
        """The graph that each node belongs to: PyG's `batch`."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @cached_property
    def arc_ptr(self) -> Ints:
        """Where each graph's arcs start, and where the last one's end."""
        return np.searchsorted(self.owner[self.arcs[0]], np.arange(len(self) + 1))

    @cached_property
    def in_degrees(self) -> Ints:
        """How many messages each node receives."""
        return np.bincount(self.arcs[1], minlength=self.node_ptr[-1])

    def edge_counts(self, undirected: bool) -> Ints:
        """Each graph's edges, with a loop and an undirected edge counted once."""
        sources = self.arcs[0][self.arcs[0] <= self.arcs[1]] if undirected else self.arcs[0]
        return np.bincount(self.owner[sources], minlength=len(self))

    def graph(self, index: int) -> Graph:
        """One of the graphs. The numbers of its edges' rows become their labels."""
        first, end = self.node_ptr[index : index + 2]
        own = slice(*self.arc_ptr[index : index + 2])
        labels = None if self.edges is None else self.edges.labels[own].tolist()
        features = self.nodes.table[self.nodes.labels[first:end]]
        return Graph.from_edges(features, (self.arcs[:, own] - first).T.tolist(), False, labels)


class Scorer(Protocol):
    """A model as a function. It pickles, so that workers can run it."""

    @property
    def classes(self) -> int:
        """The number of outputs: one for a regression, and two for a single logit z, which counts as [0, z]."""

    def __call__(self, batch: Batch) -> tuple[Floats, Floats]:
        """Each graph's outputs and pooled embedding, in float64. The embedding has no columns if none is known."""


class Encoder(Protocol):
    """Turns graphs whose rows are one-hot labels into the rows that a model reads."""

    def __call__(self, batch: Batch) -> Batch: ...


@dataclass(frozen=True, eq=False)
class TableEncoder:
    """An encoder with a row for each node label and each edge label.

    Without `nodes`, the nodes' rows stay as they are. Without `edges`, the model reads no edge labels.
    """

    nodes: NDArray[Any] | None = None
    edges: NDArray[Any] | None = None

    def __call__(self, batch: Batch) -> Batch:
        nodes = batch.nodes if self.nodes is None else _looked_up(batch.nodes, self.nodes)
        edges = None if self.edges is None or batch.edges is None else _looked_up(batch.edges, self.edges)
        return replace(batch, nodes=nodes, edges=edges)


@dataclass(frozen=True, eq=False)
class DegreeEncoder:
    """Gives each node its one-hot degree, and leaves the edges to another encoder. The last column takes the rest."""

    width: int
    edges: Encoder

    def __call__(self, batch: Batch) -> Batch:
        return replace(self.edges(batch), nodes=Rows(np.eye(self.width), np.minimum(batch.in_degrees, self.width - 1)))


def _looked_up(one_hot: Rows, table: NDArray[Any]) -> Rows:
    return Rows(table, one_hot.table.argmax(axis=1)[one_hot.labels])


@dataclass(frozen=True, eq=False)
class Encoded:
    """A scorer of labelled graphs, made from one that reads a model's own rows."""

    scorer: Scorer
    encoder: Encoder

    @property
    def classes(self) -> int:
        return self.scorer.classes

    def __call__(self, batch: Batch) -> tuple[Floats, Floats]:
        return self.scorer(self.encoder(batch))
