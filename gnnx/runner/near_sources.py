"""Resolves `near` against a dataset: positions, SMILES strings and written graphs become sources."""

from dataclasses import dataclass, replace

import numpy as np
from rdkit import Chem

from gnnx.data.dataset import Dataset
from gnnx.errors import InputError, Key, SpecError
from gnnx.graphs import chemistry
from gnnx.graphs.graph import Graph
from gnnx.graphs.molecules import plain
from gnnx.runner.encoding import Encoding
from gnnx.runner.spaces import index_of
from gnnx.spec.checks.near import NEAR, NO_MOLECULES
from gnnx.spec.graph import GraphSpec
from gnnx.spec.near import SourceGraph
from gnnx.spec.wording import shown


@dataclass(frozen=True, eq=False)
class GraphSource:
    """`graph` is in the space's rows."""

    position: int | None
    name: str | None
    graph: Graph
    undirected: bool


@dataclass(frozen=True)
class MoleculeSource:
    """`smiles` is canonical, with no stereochemistry or isotopes. `written` is as it was given."""

    position: int | None
    name: str | None
    smiles: str
    written: str


Source = GraphSource | MoleculeSource


def sources_of(spec: GraphSpec, encoding: Encoding) -> list[Source]:
    """In the order written."""
    dataset = encoding.dataset
    if spec.near == "all":
        if not len(dataset):
            raise SpecError("all needs a dataset with graphs, and this one has none", NEAR)
        return [_of_row(row, spec, encoding, NEAR) for row in range(len(dataset))]
    sources: list[Source] = []
    for place, given in enumerate(spec.near or ()):
        key = (*NEAR, place)
        if isinstance(given, int):
            sources.append(_of_row(_row(given, dataset, key), spec, encoding, key))
        elif dataset.is_molecular:
            sources.append(_molecule(given if isinstance(given, str) else _smiles(given, key), dataset, key))
        elif isinstance(given, str):
            raise SpecError(f"{shown(given)} is not a position, and a SMILES string {NO_MOLECULES}", key)
        else:
            graph = _written(given, encoding, key)
            sources.append(GraphSource(None, None, graph, _undirected(graph, not given.directed, spec, key)))
    return sources


def _row(position: int, dataset: Dataset, key: Key) -> int:
    if (row := dataset.row_of(position)) is not None:
        return row
    for skipped in dataset.skipped:
        if skipped.position == position:
            raise SpecError(f"graph {position} ({skipped.place}) was skipped: {skipped.cause}", key)
    if not len(dataset):
        raise SpecError(f"there is no graph {position}: the dataset has no graphs", key)
    if position < (last := int(dataset.index.max())):
        raise SpecError(f"graph {position} is of a class that dataset.keep leaves out", key)
    raise SpecError(f"there is no graph {position}: positions in {dataset.name} run from 0 to {last}", key)


def _of_row(row: int, spec: GraphSpec, encoding: Encoding, key: Key) -> Source:
    dataset = encoding.dataset
    position, name = int(dataset.index[row]), (dataset.names[row] or None) if dataset.names else None
    if dataset.is_molecular and dataset.smiles is not None:
        return replace(_molecule(dataset.smiles[row], dataset, key), position=position, name=name)
    graph = dataset.graph(row)
    features = np.ones((graph.nodes, 1)) if dataset.feature_kind == "degree" else graph.features
    graph = Graph(graph.adjacency, features.astype(np.float64), graph.edge_labels if encoding.edge_names else None)
    return GraphSource(position, name, graph, _undirected(graph, dataset.undirected, spec, key))


def _undirected(graph: Graph, own: bool, spec: GraphSpec, key: Key) -> bool:
    """As the source is, unless the spec says."""
    if "undirected" not in spec.model_fields_set:
        return own
    if spec.undirected and not np.array_equal(graph.adjacency, graph.adjacency.T):
        raise SpecError("this source is directed, but explain.graph.undirected is true", key)
    return spec.undirected


def _molecule(written: str, dataset: Dataset, key: Key) -> MoleculeSource:
    featuriser = dataset.featuriser
    if featuriser is None:
        raise SpecError("edits of molecules need dataset.features to say how a molecule becomes the model's rows", key)
    try:
        mol = plain(Chem.MolToSmiles(featuriser.molecule(written)))
    except ValueError as error:
        raise SpecError(f"{shown(written)} is not valid SMILES: {error}", key) from error
    if mol is None or mol.GetNumAtoms() > chemistry.LARGEST_SMILES:
        raise SpecError(f"RDKit cannot write {shown(written)} without its stereochemistry and read it back", key)
    for atom in mol.GetAtoms() if ":" in written else ():
        atom.SetAtomMapNum(0)
    smiles = Chem.MolToSmiles(mol)
    try:
        featuriser(smiles)
    except InputError:
        raise
    except ValueError as error:
        raise SpecError(f"the model cannot read {shown(written)}: {error}", key) from error
    return MoleculeSource(None, None, smiles, written)


def _smiles(given: SourceGraph, key: Key) -> str:
    bonded = given.node_types is not None and given.edge_types is not None and chemistry.are_bonds(given.edge_types)
    smiles = given.smiles or (bonded and chemistry.smiles(given.node_types or (), given.edges, given.edge_types))
    if not smiles:
        raise SpecError("this dataset holds molecules, so a source needs smiles, or atoms and bonds that make one", key)
    return smiles


def _written(given: SourceGraph, encoding: Encoding, key: Key) -> Graph:
    features, names = encoding.features, encoding.edge_names
    if features.kind == "one-hot" and (given.node_types is not None or features.width > 1):
        if given.node_types is None:
            raise SpecError("this source needs node_types, since the graphs have them", key)
        types = encoding.node_types or ()
        rows = np.eye(features.width)[[index_of("node type", name, types, key) for name in given.node_types]]
    elif given.node_types is not None and not features.labels:
        raise SpecError("this source has node_types, but the graphs have none", (*key, "node_types"))
    elif features.kind in ("constant", "one-hot") and (given.features is None or encoding.most_degree is not None):
        rows = np.ones((given.size, features.width))
    elif given.features is None or {len(row) for row in given.features} != {features.width}:
        raise SpecError(f"this source needs features: a row of {features.width} for each node", key)
    else:
        rows = np.array(given.features)
    if names and given.edge_types is None and given.edges:
        raise SpecError(f"this source needs edge_types, each one of: {', '.join(names)}", key)
    labels = [index_of("edge type", name, names, key) for name in given.edge_types or ()] if names else None
    return Graph.from_edges(rows, given.edges, not given.directed, labels)
