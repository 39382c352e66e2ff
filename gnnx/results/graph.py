"""A graph as results write it."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PrivateAttr, SerializerFunctionWrapHandler, model_serializer, model_validator

from gnnx.errors import UsageError
from gnnx.graphs import chemistry
from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Floats, Graph
from gnnx.results.base import Real, Record

if TYPE_CHECKING:
    import networkx as nx
    from rdkit import Chem


class StoredArray(Record):
    """`values` runs row by row, with spaces between, so that an array takes one line of the JSON."""

    dtype: Literal["int64", "float64"]
    shape: list[int]
    values: str

    @classmethod
    def of(cls, array: NDArray[Any]) -> Self:
        values = " ".join(map(str, array.ravel().tolist()))
        return cls(dtype="int64" if array.dtype.kind in "iu" else "float64", shape=list(array.shape), values=values)

    def array(self) -> NDArray[Any]:
        return np.array(self.values.split(), dtype=self.dtype).reshape(self.shape)


class ResultGraph(Record):
    """`node_types` is set for labelled nodes, and otherwise `features`. An undirected edge is listed once.

    `edge_types` runs beside `edges`. `inputs` holds the model's `x`, `edge_index` and `edge_attr` where they are more
    than the types, one-hot. A `fragment` is a piece of some larger graph. The order of the one-hot columns is not
    written with each graph: the result that holds the graph supplies it.
    """

    node_types: list[str] | None = None
    features: list[list[Real]] | None = None
    edges: list[tuple[int, int]]
    edge_types: list[str] | None = None
    directed: bool = False
    smiles: str | None = None
    fragment: bool = False
    inputs: dict[str, StoredArray] | None = None

    _columns: tuple[str, ...] = PrivateAttr(default=())
    _edge_columns: tuple[str, ...] = PrivateAttr(default=())

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.nodes:
            raise ValueError("a graph needs node_types or features, with an entry for each node")
        if not all(0 <= end < self.nodes for edge in self.edges for end in edge):
            raise ValueError(f"an edge names a node outside 0 to {self.nodes - 1}")
        if self.edge_types is not None and len(self.edge_types) != len(self.edges):
            raise ValueError(f"there are {len(self.edge_types)} edge_types for {len(self.edges)} edges")
        return self

    @model_serializer(mode="wrap")
    def _without_rare_fields(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in serialise(self).items() if value or key not in ("fragment", "inputs")}

    @classmethod
    def from_graph(
        cls,
        graph: Graph,
        node_types: Sequence[str] | None,
        undirected: bool = True,
        edge_types: Sequence[str] | None = None,
        fragment: bool = False,
    ) -> Self:
        """`node_types` names each one-hot column, and is None or empty for any other features.

        `edge_types` names each edge label. Either may repeat a name.
        """
        edges, labels = graph.edges(undirected), graph.edge_labels
        made = cls(
            node_types=[node_types[column] for column in graph.features.argmax(axis=1)] if node_types else None,
            features=None if node_types else graph.features.tolist(),
            edges=edges,
            edge_types=[edge_types[labels[edge]] for edge in edges] if edge_types and labels is not None else None,
            directed=not undirected,
            fragment=fragment,
        )
        made.use_columns(list(dict.fromkeys(node_types or ())), list(dict.fromkeys(edge_types or ())))
        if made.node_types and undirected:
            write = chemistry.pattern if fragment and made.bonds is not None else chemistry.smiles
            made.smiles = write(made.node_types, edges, made.bonds)
        return made

    def use_columns(self, columns: Sequence[str], edge_columns: Sequence[str] | None = None) -> None:
        """Say which type each one-hot column stands for, of the nodes and of the edges."""
        if self.node_types is not None:
            self._columns = tuple(columns)
        if self.edge_types is not None and edge_columns is not None:
            self._edge_columns = tuple(edge_columns)

    def use_rows(self, graph: Batch, flat: Collection[str] = ()) -> None:
        """Keep the model's own input. `flat` names those of `x` and `edge_attr` that it takes as vectors."""
        rows = {"x": graph.nodes.values, "edge_index": graph.arcs}
        rows |= {} if graph.edges is None else {"edge_attr": graph.edges.values}
        self.inputs = {name: StoredArray.of(array.ravel() if name in flat else array) for name, array in rows.items()}

    @property
    def columns(self) -> tuple[str, ...]:
        """The type of each one-hot column, where known."""
        return self._columns

    @property
    def edge_columns(self) -> tuple[str, ...]:
        return self._edge_columns

    @property
    def nodes(self) -> int:
        return len(self.node_types or self.features or ())

    @property
    def is_molecular(self) -> bool:
        """Whether the types are elements. All the columns count, so that `B` and `C` beside `A` are only letters."""
        types = {name for name in (*self._columns, *(self.node_types or ())) if not name.startswith("column ")}
        return bool(types := types - {"other", "*"}) and chemistry.are_elements(types)

    @property
    def bonds(self) -> list[str] | None:
        """The edge types, if they are bonds between atoms."""
        known = self.edge_types is not None and not self.directed and chemistry.are_bonds(self.edge_types)
        return self.edge_types if known and self.is_molecular else None

    @property
    def is_compound(self) -> bool:
        """Whether `smiles` names the very molecule, with its bond orders."""
        if self.smiles is None or self.fragment:
            return False
        return self.bonds is not None or (self.inputs is not None and self.edge_types is not None)

    @property
    def is_skeleton(self) -> bool:
        """Whether these are atoms whose bonds are not known."""
        return self.is_molecular and self.bonds is None and not self.is_compound

    @property
    def x(self) -> NDArray[Any]:
        """The model's input, one row a node."""
        return self._rows() if self.inputs is None else self.inputs["x"].array()

    def to_graph(self) -> Graph:
        """With one-hot types, and with edge labels where their order is known."""
        known = self.edge_types is not None and self._edge_columns
        return Graph.from_edges(self._rows(), self.edges, not self.directed, self._edge_labels() if known else None)

    def to_networkx(self) -> "nx.Graph":
        """A Graph or a DiGraph. Each node has a row as `x`, and nodes and edges have their `type` if they have one.

        A featuriser numbers atoms its own way, so under one `x` is the one-hot type.
        """
        import networkx as nx

        graph = nx.DiGraph() if self.directed else nx.Graph()
        graph.add_nodes_from((node, {"x": row}) for node, row in enumerate(self._rows().tolist()))
        nx.set_node_attributes(graph, dict(enumerate(self.node_types or ())), "type")
        graph.add_edges_from(self.edges)
        nx.set_edge_attributes(graph, dict(zip(self.edges, self.edge_types or (), strict=False)), "type")
        return graph

    def to_pyg(self) -> Any:
        """A PyG `Data` to feed the model: an undirected edge runs both ways, and a loop once."""
        import torch
        from torch_geometric.data import Data

        arrays = {name: stored.array() for name, stored in (self.inputs or {}).items()} or self._one_hot_inputs()
        real = torch.get_default_dtype()
        data = Data(
            **{k: torch.tensor(a, dtype=real if a.dtype.kind == "f" else torch.long) for k, a in arrays.items()}
        )
        if self.is_compound:
            data.smiles = self.smiles
        return data

    def to_rdkit(self) -> "Chem.Mol":
        """The molecule, with atom i as node i wherever the nodes are its atoms.

        A fragment, or a graph that is no valid molecule, is not sanitised. A skeleton's bonds are unspecified.
        """
        if self.is_compound and (whole := chemistry.read(self.smiles or "")) is not None:
            same = chemistry.numbered(whole, self.node_types or (), self.edges, self.bonds) if self.bonds else None
            return same if same is not None and same.GetNumAtoms() >= whole.GetNumAtoms() else whole
        if not self.is_molecular:
            raise UsageError("this graph is no molecule: its node types are not elements")
        return chemistry.fragment(self.node_types or (), self.edges, self.bonds)

    def _rows(self) -> Floats:
        if self.node_types is None:
            return np.array(self.features, dtype=np.float64)
        columns = self._columns
        if self.inputs is not None:  # a featuriser also takes elements that the dataset lacks
            columns = tuple(dict.fromkeys([*columns, *self.node_types]))
        if not set(self.node_types) <= set(columns):
            raise UsageError("this graph does not know its one-hot columns: pass dataset.node_types to use_columns()")
        return np.eye(len(columns))[[columns.index(name) for name in self.node_types]]

    def _edge_labels(self) -> list[int]:
        columns = self._edge_columns
        if self.inputs is not None:
            columns = tuple(dict.fromkeys([*columns, *(self.edge_types or ())]))
        if not columns or not set(self.edge_types or ()) <= set(columns):
            raise UsageError("this graph does not know its edges' columns: pass dataset.edge_types to use_columns()")
        return [columns.index(name) for name in self.edge_types or ()]

    def _one_hot_inputs(self) -> dict[str, NDArray[Any]]:
        labels = None if self.edge_types is None else self._edge_labels()
        graph = Batch.of(Graph.from_edges(self._rows(), self.edges, not self.directed, labels), len(self._edge_columns))
        arrays = {"x": graph.nodes.values, "edge_index": graph.arcs}
        return arrays if graph.edges is None else arrays | {"edge_attr": graph.edges.values}
