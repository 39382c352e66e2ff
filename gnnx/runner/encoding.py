"""What the nodes and edges of a space carry, and how that becomes the rows that a model reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gnnx.data.dataset import Dataset
from gnnx.errors import SpecError
from gnnx.graphs.batch import Batch, DegreeEncoder, Encoded, Encoder, Scorer, TableEncoder
from gnnx.graphs.graph import Floats, Graph
from gnnx.graphs.molecules import plain
from gnnx.graphs.space import Features
from gnnx.network.goal import Goal
from gnnx.network.network import Network
from gnnx.network.operations import Degree, Input, Operation
from gnnx.network.passes import encoded, rewritten
from gnnx.results.graph import ResultGraph
from gnnx.runner.vocabulary import Vocabulary
from gnnx.spec.checks.graph import FEATURES, GRAPH, bound_errors
from gnnx.spec.graph import FeaturesSpec, GraphSpec

if TYPE_CHECKING:
    from gnnx.models.fitted import Fitted


@dataclass(frozen=True, eq=False)
class Encoding:
    """`edge_names` has a name for each of the space's edge labels, and is empty if its edges have none."""

    vocabulary: Vocabulary
    features: Features
    edge_names: tuple[str, ...]
    encoder: Encoder
    reads_edges: bool
    undirected: bool

    @classmethod
    def of(cls, graph: GraphSpec, vocabulary: Vocabulary, width: int, reads_edges: bool) -> "Encoding":
        """`width` is the number of the model's input columns."""
        dataset = vocabulary.dataset
        if vocabulary.features is not None and vocabulary.encoder is not None:
            parts = vocabulary.features, vocabulary.edge_names, vocabulary.encoder
            return cls(vocabulary, *parts, reads_edges, graph.undirected)
        tables = dataset.encoder or TableEncoder()
        if reads_edges and tables.edges is None and not (dataset.is_molecular and graph.derived):
            raise SpecError(
                "the model reads edge features that are not labels, and no engine can choose those; "
                "use dataset.edge_features: labels, or none",
                ("dataset", "edge_features"),
            )
        encoder: Encoder = TableEncoder(tables.nodes, tables.edges if reads_edges else None)
        if dataset.feature_kind == "degree":
            _check_degree_features(graph)
            encoder = DegreeEncoder(width, encoder)
        names = vocabulary.edge_names or (dataset.edge_types or () if reads_edges else ())
        return cls(vocabulary, _features(graph.features, dataset, width), names, encoder, reads_edges, graph.undirected)

    @property
    def dataset(self) -> Dataset:
        return self.vocabulary.dataset

    @property
    def node_types(self) -> tuple[str, ...] | None:
        """The names that constraints speak of."""
        return self.dataset.node_types if self.features.labels else None

    @property
    def most_degree(self) -> int | None:
        """The largest degree that the model has a row for."""
        return self.encoder.width - 1 if isinstance(self.encoder, DegreeEncoder) else None

    @property
    def edge_inputs(self) -> tuple[int, ...]:
        return self.vocabulary.edge_inputs if self.reads_edges else (0,) * len(self.edge_names)

    def model(self, fitted: "Fitted", nodes: int, goals: Sequence[Goal], device: str = "cpu") -> Scorer:
        """What the engines get: operations wherever they give these goals the module's values, else the module."""
        unshifted = not fitted.shifted or all(np.allclose(goal.rows.sum(axis=1), 0, atol=1e-12) for goal in goals)
        network = fitted.network_at(nodes) if unshifted and device == "cpu" else None
        if network is not None:
            return self.bound(network)
        return Encoded(fitted.scorer if fitted.searcher is None else fitted.searcher(device), self.encoder)

    def bound(self, network: Network) -> Scorer:
        """A network on the space's rows. It stays a `Network` wherever its own rows follow from tables."""
        encoder = self.encoder
        if isinstance(encoder, DegreeEncoder):
            network, encoder = rewritten(network, _degree_for_input), encoder.edges
        if not isinstance(encoder, TableEncoder):
            return Encoded(network, encoder)
        return network if encoder.nodes is None and encoder.edges is None else encoded(network, encoder)

    def scorer(self, fitted: "Fitted") -> Scorer:
        """The torch model on the space's rows."""
        return Encoded(fitted.scorer, self.encoder)

    def rows(self, graph: Graph) -> Batch:
        """A graph as the model reads it. A molecule is featurised from its SMILES, as its user would do it."""
        smiles, featuriser = self.vocabulary.smiles(graph), self.dataset.featuriser
        if smiles is not None and featuriser is not None:
            return featuriser(smiles)
        return self.encoder(Batch.of(graph, len(self.edge_names)))

    def written(self, graph: Graph) -> ResultGraph:
        """A graph as results write it."""
        types, rows = self.node_types, self.rows(graph)
        columns = None
        if types is not None and self.features.kind == "one-hot":
            columns = [types[kind] for kind in self.features.type_of_label]
        elif isinstance(self.encoder, DegreeEncoder):
            graph = Graph(graph.adjacency, rows.nodes.values, graph.edge_labels)
        made = ResultGraph.from_graph(graph, columns, self.undirected, self.edge_names or None)
        made.smiles = self.vocabulary.smiles(graph) or made.smiles
        if self.dataset.feature_kind in ("molecular", "categorical") or self.vocabulary.molecules is not None:
            made.use_rows(rows, self.dataset.flat)
        return made

    def read(self, written: ResultGraph) -> Graph | None:
        """The graph that `written` stands for, or None if the space has no label for one of its parts."""
        if (molecules := self.vocabulary.molecules) is not None:
            molecule = plain(written.smiles or "")
            return molecule and molecules.graph(molecule)
        types, names = self.node_types or (), self.edge_names
        if not ({*(written.node_types or ())} <= {*types} and {*(written.edge_types or ())} <= {*names}):
            return None
        if written.node_types is not None and self.features.kind == "one-hot":
            rows = np.eye(len(types))[[types.index(name) for name in written.node_types]]
        else:
            rows = np.ones((written.nodes, 1)) if isinstance(self.encoder, DegreeEncoder) else written.x
        labels = None if written.edge_types is None else map(names.index, written.edge_types)
        return Graph.from_edges(rows, written.edges, not written.directed, labels)


def _degree_for_input(operation: Operation, sources: Sequence[Operation]) -> Operation:
    if isinstance(operation, Input) and operation.level == "node":
        return Degree(np.eye(operation.width))
    return operation.reading(sources)


def _check_degree_features(graph: GraphSpec) -> None:
    if graph.features is not None and graph.features.kind != "one-hot":
        raise SpecError("with dataset.features: degree, a node's features follow from its edges", FEATURES)
    for key, wrong in (("undirected", not graph.undirected), ("self_loops", graph.self_loops)):
        if wrong:
            raise SpecError("no engine takes degree features on directed graphs or with loops", (*GRAPH, key))


def _features(given: FeaturesSpec | None, dataset: Dataset, width: int) -> Features:
    kind, types = dataset.feature_kind, len(dataset.node_types or ())
    if kind == "degree":
        return Features.constant()
    if kind in ("molecular", "categorical"):
        if given is not None and given.kind != "one-hot":
            raise SpecError(
                f"these nodes have types, whose rows the dataset gives; they are not {given.kind}", FEATURES
            )
        return Features.one_hot(types)
    if kind != "mixed":
        return _plain(given or FeaturesSpec(kind=kind), dataset, dataset.features, width)
    assert dataset.type_columns is not None
    given, seen = given or FeaturesSpec(kind="continuous"), np.delete(dataset.features, dataset.type_columns, axis=1)
    if given.kind in ("one-hot", "constant"):
        raise SpecError("describes the attributes beside the labels: give binary, integer or continuous", FEATURES)
    return _plain(given, dataset, seen, width - types).beside(Features.one_hot(types), dataset.type_columns.start)


def _plain(given: FeaturesSpec, dataset: Dataset, seen: Floats, width: int) -> Features:
    """Bounds that the spec leaves out are those of the rows `seen`."""
    for finding in bound_errors(given, width):
        raise SpecError(finding.message, finding.key)
    if given.kind == "constant":
        return Features.constant(width)
    if given.kind == "one-hot":
        if dataset.node_types is None:
            raise SpecError("one-hot features need node types, and this dataset has none", FEATURES)
        return Features.one_hot(width)
    seen = np.array([[0.0], [1.0]]) if given.kind == "binary" else seen
    lower = seen.min(axis=0) if given.min is None else given.min
    upper = seen.max(axis=0) if given.max is None else given.max
    lower, upper = np.broadcast_to(lower, width).astype(float), np.broadcast_to(upper, width).astype(float)
    if given.kind == "integer":
        lower, upper = np.ceil(lower), np.floor(upper)
    if (empty := np.flatnonzero(lower > upper)).size:
        raise SpecError(f"column {empty[0]} has no value from {lower[empty[0]]:g} to {upper[empty[0]]:g}", FEATURES)
    return Features(given.kind, tuple(lower.tolist()), tuple(upper.tolist()))
