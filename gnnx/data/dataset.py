"""A collection of graphs, held as flat arrays."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gnnx.errors import InputError
from gnnx.graphs.batch import Batch, Rows, TableEncoder
from gnnx.graphs.graph import Floats, Graph, Ints

if TYPE_CHECKING:
    from gnnx.data.featurisers import Featuriser

FeatureKind = Literal["constant", "one-hot", "continuous", "degree", "mixed", "categorical", "molecular"]
Task = Literal["classification", "regression"]

MAX_CELLS = 250_000_000
"""The most numbers in the one-hot matrix of all nodes, or of all arcs."""


@dataclass(frozen=True)
class Skipped:
    """A graph that was left out: its position in the file (from 0), where to find it, and why."""

    position: int
    place: str
    cause: str


@dataclass(frozen=True, eq=False)
class Dataset:
    """Graph i owns nodes `node_ptr[i]:node_ptr[i + 1]` and arcs `edge_ptr[i]:edge_ptr[i + 1]`.

    `edges` is 2 × arcs, sources then targets, with GLOBAL node ids (rows of `features`), sorted by source and then
    target. No arc repeats; an undirected edge is two arcs and a loop is one. `edge_features` has a row an arc.
    `targets` holds int64 positions in `classes`, or float64 values for regression. `index` is each graph's position
    in its file. Every graph has at least one node.

    `features` and `edge_features` are the rows that the model reads, in int64 where it indexes with them. Apart from
    those, `types` and `edge_labels` hold positions in `node_types` and `edge_types`. A node's row is, by kind:

    - `one-hot`: its type. `mixed`: its attributes, and its type in the columns `type_columns`.
    - `categorical`: integers, and each distinct row is a type.
    - `molecular`: what `featuriser` makes. A type is an element.
    - `constant`, `continuous`, `degree` (one-hot out-degree): there are no types.

    `flat` names those of `x` and `edge_attr` that the user gave as vectors, and that are one column here.
    `other_tensors` names what else the graphs given from Python held, and is not kept.
    """

    name: str
    features: NDArray[Any]
    node_ptr: Ints
    edges: Ints
    edge_ptr: Ints
    edge_features: NDArray[Any] | None
    targets: NDArray[Any]
    index: Ints
    classes: tuple[str, ...]
    node_types: tuple[str, ...] | None
    feature_kind: FeatureKind
    task: Task = "classification"
    undirected: bool = True
    skipped: tuple[Skipped, ...] = ()
    node_labels: Ints | None = None
    type_columns: slice | None = None
    edge_types: tuple[str, ...] | None = None
    edge_labels: Ints | None = None
    smiles: tuple[str, ...] | None = None
    names: tuple[str, ...] | None = None
    featuriser: "Featuriser | None" = None
    flat: frozenset[str] = frozenset()
    other_tensors: frozenset[str] = frozenset()

    @classmethod
    def from_graphs(
        cls,
        graphs: Sequence[Graph],
        targets: ArrayLike,
        classes: Sequence[str] = (),
        node_types: Sequence[str] | None = None,
        name: str = "graphs",
        edge_features: Sequence[Floats] | None = None,
    ) -> "Dataset":
        """Collect small graphs, or none at all. Without `classes` the task is regression.

        `edge_features[i][u, v]` is the vector of graph i's arc from u to v.
        """
        node_ptr = pointers([graph.nodes for graph in graphs])
        arcs = [np.argwhere(graph.adjacency) + start for graph, start in zip(graphs, node_ptr[:-1], strict=True)]
        features = np.concatenate([graph.features for graph in graphs] or [np.ones((0, len(node_types or "1")))])
        constant = features.shape[1] == 1 and bool((features == 1).all())
        return cls(
            name=name,
            features=features,
            node_ptr=node_ptr,
            edges=np.ascontiguousarray(np.concatenate(arcs or [np.zeros((0, 2), dtype=np.int64)]).T),
            edge_ptr=pointers([len(block) for block in arcs]),
            edge_features=None
            if edge_features is None
            else np.concatenate([table[graph.adjacency] for table, graph in zip(edge_features, graphs, strict=True)]),
            targets=np.asarray(targets, dtype=np.int64 if classes else np.float64),
            index=np.arange(len(graphs)),
            classes=tuple(classes),
            node_types=tuple(node_types) if node_types else None,
            feature_kind="one-hot" if node_types else "constant" if constant else "continuous",
            task="classification" if classes else "regression",
            undirected=all((graph.adjacency == graph.adjacency.T).all() for graph in graphs),
            type_columns=slice(0, len(node_types)) if node_types else None,
        )

    def with_edge_labels(self, edge_types: Sequence[str], labels: ArrayLike) -> "Dataset":
        """The same graphs with a label on each arc, which the model is given one-hot."""
        codes = np.asarray(labels, dtype=np.int64)
        rows = np.eye(len(edge_types))[codes]
        return replace(self, edge_types=tuple(edge_types), edge_labels=codes, edge_features=rows)

    def with_degree_width(self, width: int) -> "Dataset":
        """Degree features as wide as a model needs them. Any other dataset stays as it is."""
        if self.feature_kind != "degree" or width == self.width:
            return self
        degrees = self.features.argmax(axis=1)
        if degrees.max(initial=0) >= width:
            raise InputError(
                f"the model takes {width} input columns, which is a one-hot degree up to {width - 1}, but graph "
                f"{self.index[self.batch[degrees.argmax()]]} of {self.name} has a node of degree {degrees.max()}"
            )
        return replace(self, features=one_hot(degrees, width, f"{self.name}: its degrees"))

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def width(self) -> int:
        """The number of input columns."""
        return self.features.shape[1]

    @property
    def edge_width(self) -> int:
        """The same for an arc: 0 where the model is given none."""
        return 0 if self.edge_features is None else self.edge_features.shape[1]

    @property
    def outputs(self) -> int:
        """A logit for each class, or the one number of a regression."""
        return max(len(self.classes), 1)

    @property
    def is_molecular(self) -> bool:
        return self.featuriser is not None

    @property
    def node_sizes(self) -> tuple[int, ...] | None:
        """How many values each column of `features` can take, where they are whole numbers from 0."""
        return getattr(self.featuriser, "node_sizes", None) or _column_sizes(self.features)

    @property
    def edge_sizes(self) -> tuple[int, ...] | None:
        return getattr(self.featuriser, "edge_sizes", None) or _column_sizes(self.edge_features)

    @property
    def sizes(self) -> Ints:
        """The number of nodes in each graph."""
        return np.diff(self.node_ptr)

    @cached_property
    def batch(self) -> Ints:
        """The graph that each node belongs to."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @cached_property
    def degrees(self) -> Ints:
        """Each node's distinct other neighbours, in either direction."""
        nodes = len(self.features)
        u, v = self.edges[:, self.edges[0] != self.edges[1]]
        if not self.undirected or self.feature_kind == "molecular":  # the user's function may repeat an arc
            u = np.unique(np.concatenate([u * nodes + v, v * nodes + u])) // nodes
        return np.bincount(u, minlength=nodes)

    @cached_property
    def types(self) -> Ints:
        """Each node's position in `node_types`; all 0 where there are none."""
        if self.node_labels is not None:
            return self.node_labels
        if self.feature_kind == "one-hot":
            return self.features.argmax(axis=1)
        return np.zeros(len(self.features), dtype=np.int64)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of everything that training sees. Names and positions in the file do not count."""
        digest = hashlib.sha256(f"{self.task} {len(self.classes)}".encode())
        for array in (self.features, self.node_ptr, self.edges, self.edge_features, self.targets):
            digest.update(repr(None if array is None else array.shape).encode())
            if array is not None:
                digest.update(np.ascontiguousarray(array).ravel().data)
        return digest.hexdigest()

    def local_edges(self, i: int) -> Ints:
        """The arcs of graph i, with its nodes counted from 0."""
        return self.edges[:, self.edge_ptr[i] : self.edge_ptr[i + 1]] - self.node_ptr[i]

    def row_of(self, position: int) -> int | None:
        """Which of the graphs held has this position in the file."""
        row = int(np.searchsorted(self.index, position))
        return row if row < len(self) and self.index[row] == position else None

    def take(self, rows: ArrayLike | None = None) -> Batch:
        """These graphs, or all, as the model reads them."""
        node_ptr, nodes, arcs, ends = self._parts(rows)
        edges = None if self.edge_features is None else Rows.of(self.edge_features[arcs])
        return Batch(node_ptr, Rows.of(self.features[nodes]), ends, edges)

    def labelled(self, rows: ArrayLike | None = None) -> Batch:
        """These graphs, or all, as a space holds them: labels are one-hot, and other features stay as they are."""
        node_ptr, nodes, arcs, ends = self._parts(rows)
        edges = None if self.edge_labels is None else Rows(np.eye(len(self.edge_types or ())), self.edge_labels[arcs])
        if self.node_types and self.feature_kind != "mixed":
            return Batch(node_ptr, Rows(np.eye(len(self.node_types)), self.types[nodes]), ends, edges)
        return Batch(node_ptr, Rows.of(self.features[nodes]), ends, edges)

    def graph(self, i: int) -> Graph:
        """The i-th graph held, which is graph `index[i]` of the file, in the rows of `labelled`."""
        return self.labelled([i]).graph(0)

    @cached_property
    def encoder(self) -> TableEncoder | None:
        """From the rows of `labelled` to those of `take`. None if they take more than the labels to tell."""
        if self.feature_kind == "molecular":
            return None
        nodes = edges = None
        if self.feature_kind == "categorical":
            nodes = _row_of_each(self.types, self.features, len(self.node_types or ()))
        if self.edge_labels is not None and self.edge_features is not None:
            count = len(self.edge_types or ())
            edges = np.eye(count)
            if not np.array_equal(edges[self.edge_labels], self.edge_features):
                edges = _row_of_each(self.edge_labels, self.edge_features, count)
                if not np.array_equal(edges[self.edge_labels], self.edge_features):
                    return None
        return TableEncoder(nodes, edges)

    def _parts(self, rows: ArrayLike | None) -> tuple[Ints, Ints, Ints, Ints]:
        """For a batch of these graphs: its pointers, which nodes and arcs it has, and the arcs in its numbering."""
        chosen = np.arange(len(self)) if rows is None else np.asarray(rows, dtype=np.int64).reshape(-1)
        node_ptr, nodes = _blocks(self.node_ptr, chosen)
        arc_ptr, arcs = _blocks(self.edge_ptr, chosen)
        shift = np.repeat(node_ptr[:-1] - self.node_ptr[chosen], np.diff(arc_ptr))
        return node_ptr, nodes, arcs, self.edges[:, arcs] + shift


def pointers(counts: ArrayLike) -> Ints:
    """Where consecutive blocks of these sizes start, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def one_hot(columns: Ints, width: int, what: str) -> Floats:
    if len(columns) * width > MAX_CELLS:
        raise InputError(
            f"{what} have {width:,} different labels, which makes {len(columns) * width:,} one-hot values, "
            f"past the limit of {MAX_CELLS:,}"
        )
    rows = np.zeros((len(columns), width))
    rows[np.arange(len(columns)), columns] = 1
    return rows


def _blocks(ptr: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    """The pointers of the chosen blocks laid end to end, and their items."""
    counts = ptr[chosen + 1] - ptr[chosen]
    joined = pointers(counts)
    return joined, np.arange(joined[-1]) + np.repeat(ptr[chosen] - joined[:-1], counts)


def _row_of_each(labels: Ints, rows: NDArray[Any], count: int) -> NDArray[Any]:
    table = np.zeros((count, rows.shape[1]), dtype=rows.dtype)
    table[labels] = rows
    return table


def _column_sizes(rows: NDArray[Any] | None) -> tuple[int, ...] | None:
    if rows is None or not len(rows) or (rows < 0).any() or (rows != np.floor(rows)).any():
        return None
    return tuple(int(most) + 1 for most in rows.max(axis=0))
