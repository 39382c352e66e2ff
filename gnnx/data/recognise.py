"""Which featuriser made the rows of molecules given from Python. One is accepted only if it makes every row again."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from gnnx.data.arrays import joined_rows
from gnnx.data.assemble import assemble, is_one_hot
from gnnx.data.featurisers import Featuriser, LibraryFeaturiser, featuriser_of
from gnnx.data.molecules import Compound, molecular_graph, read_molecules
from gnnx.data.naming import OTHER
from gnnx.data.raw import RawGraphs
from gnnx.data.smiles import Hydrogens
from gnnx.errors import InputError
from gnnx.events import Emit, silent
from gnnx.graphs.batch import Batch
from gnnx.spec.dataset import DatasetSpec, names_of

Candidate = tuple[DatasetSpec, Featuriser | None]
PROBES = 5


def recognise(
    source: str, compounds: Sequence[Compound], graphs: Mapping[int, Batch], spec: DatasetSpec, emit: Emit
) -> tuple[RawGraphs, DatasetSpec] | None:
    """The molecules as read from their SMILES, and the spec that reads them so. `graphs` is by position."""
    x, edge_attr = joined_rows({f"{source}, graph {position}": graph for position, graph in graphs.items()})
    if edge_attr is None and x.shape[1]:
        spec = spec.model_copy(update={"edge_features": "none"})
    for found, featuriser in _candidates(compounds, graphs, spec, (x, edge_attr)):
        raw = read_molecules(source, compounds, found, featuriser, emit)
        if featuriser is None:  # a column that no graph uses is named for no element
            raw = replace(raw, nodes=replace(raw.nodes, vocabulary=None), edges=replace(raw.edges, vocabulary=None))
        made = assemble(source, raw, found, silent)
        pairs = ((position, made.take([row])) for row, position in enumerate(made.index.tolist()))
        wrong = next((at for at, graph in pairs if x.shape[1] and not _same(graph, graphs[at])), None)
        if wrong is None:
            return raw, found
        if spec.has_featuriser:
            raise InputError(
                f"{source}, graph {wrong}: its x, edge_index or edge_attr is not what {spec.features} makes of its "
                f"smiles, {compounds[wrong].smiles}"
            )
    return None


def _candidates(
    compounds: Sequence[Compound],
    graphs: Mapping[int, Batch],
    spec: DatasetSpec,
    rows: tuple[NDArray[Any], NDArray[Any] | None],
) -> Iterator[Candidate]:
    x, edge_attr = rows
    if spec.code is not None or not x.shape[1]:
        yield spec, featuriser_of(spec)
        return
    edge_dtype = np.int64 if edge_attr is None else edge_attr.dtype.type
    for library in ("pyg", "ogb"):
        featuriser = LibraryFeaturiser(library, edge_attr is not None, x.dtype.type, edge_dtype)
        probes = (_makes(featuriser, compounds[at].smiles, graph) for at, graph in islice(graphs.items(), PROBES))
        if spec.features == library or (spec.features is None and any(probes)):
            unnamed = {"features": library, "node_types": None, "edge_types": None, "hydrogens": None}
            yield spec.model_copy(update=unnamed), featuriser
    if spec.features in (None, "labels") and is_one_hot(x) and (edge_attr is None or is_one_hot(edge_attr)):
        for hydrogens in [spec.hydrogens] if spec.hydrogens else get_args(Hydrogens):
            if columns := _columns_met(compounds, graphs, hydrogens):
                atoms = _naming(columns[0], x.shape[1], spec.node_types)
                bonds = (
                    spec.edge_types if edge_attr is None else _naming(columns[1], edge_attr.shape[1], spec.edge_types)
                )
                if atoms and (bonds or edge_attr is None):
                    yield (
                        spec.model_copy(update={"hydrogens": hydrogens, "node_types": atoms, "edge_types": bonds}),
                        None,
                    )


def _makes(featuriser: Featuriser, smiles: str, graph: Batch) -> bool:
    with suppress(ValueError):
        return _same(featuriser(smiles), graph)
    return False


def _same(first: Batch, second: Batch) -> bool:
    """Whether two graphs are the same input, whatever the order of their arcs."""
    pairs = ((first.nodes.values, second.nodes.values), (_arc_rows(first), _arc_rows(second)))
    return all(a.size == b.size == 0 or (a.shape == b.shape and np.allclose(a, b, 1e-6, 1e-6)) for a, b in pairs)


def _arc_rows(graph: Batch) -> NDArray[Any]:
    rows = graph.arcs.T if graph.edges is None else np.hstack([graph.arcs.T, graph.edges.values])
    return rows[np.lexsort(graph.arcs[::-1])]


def _columns_met(
    compounds: Sequence[Compound], graphs: Mapping[int, Batch], hydrogens: Hydrogens
) -> tuple[dict[str, set[int]], dict[str, set[int]]] | None:
    """The one-hot columns that each element and each bond type has. None if the nodes are not these atoms."""
    atoms: dict[str, set[int]] = defaultdict(set)
    bonds: dict[str, set[int]] = defaultdict(set)
    for position, graph in graphs.items():
        try:
            molecule = molecular_graph(compounds[position].smiles, hydrogens)
        except ValueError:
            continue
        if len(molecule.atoms) != graph.node_ptr[-1]:
            return None
        for symbol, column in zip(molecule.atoms, graph.nodes.values.argmax(axis=1).tolist(), strict=True):
            atoms[symbol].add(column)
        if graph.edges is not None and graph.arcs.size:
            named = dict(zip(map(tuple, molecule.arcs.T.tolist()), molecule.bonds, strict=True))
            for arc, column in zip(graph.arcs.T.tolist(), graph.edges.values.argmax(axis=1).tolist(), strict=True):
                bonds[named.get(tuple(arc), OTHER)].add(column)
    return atoms, bonds


def _naming(met: dict[str, set[int]], width: int, asked: Any) -> dict[str, str] | None:
    """`node_types` or `edge_types` for these columns. The one column that several labels share is `other`."""
    if any(len(columns) > 1 for columns in met.values()):
        return None
    names = names_of(asked) if asked and len(asked) == width else [""] * width
    naming = {}
    for column, name in enumerate(names):
        labels = [label for label, columns in met.items() if column in columns]
        label = OTHER if len(labels) > 1 or name == OTHER else labels[0] if labels else name or f"column {column}"
        naming[label] = name or label
    return naming if len(naming) == width else None
