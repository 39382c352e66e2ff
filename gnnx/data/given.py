"""Graphs given from Python: a PyG dataset, or a list of `Data`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gnnx.data.arrays import as_array, attribute, graph_arrays, joined_rows
from gnnx.data.assemble import as_labels, is_one_hot
from gnnx.data.dataset import Skipped, Task, pointers
from gnnx.data.labels import Labels, is_number
from gnnx.data.molecules import Compound
from gnnx.data.naming import MAX_CLASSES
from gnnx.data.raw import Carried, RawGraphs
from gnnx.data.recognise import recognise
from gnnx.errors import InputError, SpecError, UsageError
from gnnx.events import Emit, Note
from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Floats
from gnnx.spec.dataset import DatasetSpec

SOURCE = "the given graphs"


@dataclass(frozen=True)
class _Given:
    compound: Compound
    graph: Batch | None
    flat: frozenset[str] = frozenset()


def task_of(graphs: Iterable[object], column: int | None = None) -> Task:
    """Regression if some `y` is not a whole number."""
    values = [_values(data) for data in _each(graphs)]
    numbers = np.concatenate([[], *(y if column is None or len(y) < 2 else y[column : column + 1] for y in values)])
    return "regression" if (numbers != np.floor(numbers))[np.isfinite(numbers)].any() else "classification"


def read_given(
    graphs: Iterable[object], spec: DatasetSpec, column: int | None, emit: Emit
) -> tuple[RawGraphs, DatasetSpec]:
    """The graphs, and the spec with what they show written in: the task, the classes and the features."""
    if spec.label is not None:
        if not spec.label.isdecimal():
            raise SpecError("for graphs from Python, label is the number of a column of y", ("dataset", "label"))
        column = int(spec.label)
    items = list(_each(graphs))
    given = [_given(position, data, spec, column) for position, data in enumerate(items)]
    held = {position: entry.graph for position, entry in enumerate(given) if entry.graph is not None}
    if not held:
        raise InputError(
            f"{SOURCE}: " + (f"none can be used; {given[0].compound.fault}" if given else "there are none")
        )
    compounds = [entry.compound for entry in given]
    task = spec.task if "task" in spec.model_fields_set or spec.classes else task_of(items, column)
    classes = _classes(spec, [compounds[position].label for position in held]) if task == "classification" else None
    spec = spec.model_copy(update={"given": True, "task": task, "classes": classes})
    if all(compounds[position].smiles for position in held):
        if found := recognise(SOURCE, compounds, held, spec, emit):
            return found
        emit(
            Note(
                "The graphs have smiles, but their rows are not those of pyg, ogb or one-hot elements, so they are "
                "read as plain graphs. To explain molecules, name your featuriser under dataset.features."
            )
        )
    elif spec.has_featuriser:
        raise InputError(f"{SOURCE}: dataset.features names a featuriser, so each graph needs its smiles")
    raw = _raw(compounds, held, frozenset().union(*(entry.flat for entry in given)))
    if len(np.unique(raw.arcs[0] * raw.sizes.sum() + raw.arcs[1])) < raw.arcs.shape[1]:
        emit(Note("Some of the given graphs repeat an edge, which counts once here."))
    spec = spec.model_copy(update={"features": spec.features or _features(raw, spec, graphs)})
    return replace(raw, nodes=_nodes(raw, spec, graphs), edges=_discrete(raw.edges.vectors)), spec


def _each(graphs: Iterable[object]) -> Iterator[object]:
    kind = type(graphs)
    # A single `Data` and a `DataLoader` can be iterated too, but not over graphs.
    lookalike = isinstance(graphs, str | Mapping) or hasattr(kind, "edge_attrs") or hasattr(kind, "_get_iterator")
    if lookalike or not (hasattr(kind, "__getitem__") or hasattr(kind, "__iter__")):
        raise UsageError(f"dataset must be a PyG dataset or a list of Data, not a {kind.__name__}")
    return iter(graphs)


def _values(data: object) -> Floats:
    y = attribute(data, "y")
    try:
        if y is None:
            return np.zeros(0)
        values = as_array(y, "y").ravel()
        # A float32 0.1 is the label 0.1.
        single = np.array_equal(values, values.astype(np.float32), equal_nan=True) and values.dtype.kind == "f"
        return values.astype(np.float32).astype(str).astype(float) if single else values.astype(float)
    except ValueError as error:
        raise InputError(f"{SOURCE}: y must hold numbers, not {y!r:.60}") from error


def _given(position: int, data: object, spec: DatasetSpec, column: int | None) -> _Given:
    place, values = f"graph {position}", _values(data)
    if len(values) > 1 and (column is None or column >= len(values)):
        raise InputError(
            f"{SOURCE}, {place}: its y has {len(values)} values, and gnnx needs one for the whole graph. "
            "For one task of several, set model.output.column or dataset.label to its number, counted from 0."
        )
    label = str(values[(column or 0) if len(values) > 1 else 0]) if len(values) else ""
    smiles, name = (text if isinstance(text := attribute(data, key), str) else "" for key in ("smiles", "name"))
    try:
        graph, flat = graph_arrays(data, spec.edge_features != "none")
    except ValueError as error:
        return _Given(Compound(place, smiles, label, name, str(error)), None)
    return _Given(Compound(place, smiles, label, name), graph, flat)


def _classes(spec: DatasetSpec, labels: list[str]) -> tuple[str, ...] | dict[str, str] | None:
    """In PyG a label is a position among the logits, whether or not these graphs have every class."""
    present = {float(label) for label in labels if is_number(label)}
    if isinstance(spec.classes, dict) or not present or not present <= set(range(MAX_CLASSES)):
        return spec.classes
    if spec.classes is None:
        counted = 0 in present or present == {1}
        return {str(i): str(i) for i in range(max(int(max(present)) + 1, 2))} if counted else None
    return {str(i): name for i, name in enumerate(spec.classes)} if max(present) < len(spec.classes) else spec.classes


def _raw(compounds: list[Compound], held: dict[int, Batch], flat: frozenset[str]) -> RawGraphs:
    sizes = np.array([graph.node_ptr[-1] for graph in held.values()])
    x, edge_attr = joined_rows({f"{SOURCE}, graph {position}": graph for position, graph in held.items()})
    return RawGraphs(
        source=SOURCE,
        sizes=sizes,
        arcs=np.hstack([graph.arcs + start for graph, start in zip(held.values(), pointers(sizes), strict=False)]),
        labels=Labels.of(compounds[position].label for position in held),
        positions=np.array(list(held)),
        place=lambda position: compounds[position].place,
        nodes=Carried(vectors=x if x.shape[1] else None),
        edges=Carried(vectors=edge_attr),
        skipped=tuple(Skipped(at, each.place, each.fault) for at, each in enumerate(compounds) if each.fault),
        names=[compound.name for compound in compounds] if any(compound.name for compound in compounds) else None,
        flat=flat,
    )


def _features(raw: RawGraphs, spec: DatasetSpec, graphs: object) -> str | tuple[str, ...] | None:
    x = raw.nodes.vectors
    if x is None:
        return None
    if is_one_hot(x):
        return "degree" if spec.node_types is None and _is_degree(raw, x) else None
    count = _label_columns(spec, graphs)
    return ("attributes", "labels") if 0 < count < x.shape[1] and is_one_hot(x[:, -count:]) else None


def _is_degree(raw: RawGraphs, x: NDArray[Any]) -> bool:
    return is_one_hot(x) and np.array_equal(x.argmax(axis=1), np.bincount(raw.arcs[0], minlength=len(x)))


def _label_columns(spec: DatasetSpec, graphs: object) -> int:
    """How many columns of `x` are the one-hot label, as the spec or a `TUDataset` says."""
    return len(spec.node_types) if spec.node_types else int(getattr(graphs, "num_node_labels", 0))


def _nodes(raw: RawGraphs, spec: DatasetSpec, graphs: object) -> Carried:
    x = raw.nodes.vectors
    if x is None or spec.features == "attributes":
        return raw.nodes
    if spec.features == "degree":
        if not _is_degree(raw, x):
            raise InputError(f"{SOURCE}: dataset.features is degree, but x is not each node's one-hot degree")
        return raw.nodes
    if not isinstance(spec.features, tuple):
        return _discrete(x)
    count, first = _label_columns(spec, graphs), spec.features[0] == "labels"
    labels, attributes = (x[:, :count], x[:, count:]) if first else (x[:, -count:], x[:, :-count])
    if not 0 < count < x.shape[1] or not is_one_hot(labels):
        message = f"list node_types, a name for each of the one-hot columns that x {'starts' if first else 'ends'} with"
        raise SpecError(message, ("dataset", "features"))
    return replace(as_labels(labels), vectors=attributes.astype(float))


def _discrete(rows: NDArray[Any] | None) -> Carried:
    """One-hot rows are labels. So is each distinct row of integers, which the model is still given."""
    if rows is None or not len(rows):
        return Carried(vectors=rows)
    if is_one_hot(rows):
        return as_labels(rows)
    if rows.dtype != np.int64:
        return Carried(vectors=rows)
    distinct, codes = np.unique(rows, axis=0, return_inverse=True)
    return Carried(Labels(codes.ravel(), tuple(" ".join(map(str, row)) for row in distinct.tolist())), rows)
