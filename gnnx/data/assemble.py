"""From what a reader found to a Dataset: name the classes and types, leave graphs out, and tidy the edges."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gnnx.data.dataset import Dataset, FeatureKind, Skipped, one_hot, pointers
from gnnx.data.featurisers import ElementFeaturiser, Featuriser
from gnnx.data.labels import MISSING, Labels, canonical, is_number, listing, quoted
from gnnx.data.naming import Order, kept_classes, lookalikes, order_classes, order_types
from gnnx.data.raw import Carried, RawGraphs
from gnnx.errors import InputError, SpecError
from gnnx.events import Emit, Note
from gnnx.graphs.graph import Bools, Floats, Ints
from gnnx.spec.dataset import DatasetSpec


def assemble(name: str, raw: RawGraphs, spec: DatasetSpec, emit: Emit) -> Dataset:
    raw = _skip(raw, raw.sizes == 0, lambda _: "it has no nodes")
    raw = _with_usable_labels(raw, spec)
    if not len(raw.sizes):
        first = min(raw.skipped, key=lambda skipped: skipped.position)
        raise InputError(f"{raw.source}: no graph can be used. The first is at {first.place}: {first.cause}")
    # Columns are settled before any class is dropped, so that `keep` does not change a model's input.
    raw = _with_one_hot_as_labels(raw, spec, emit)
    types = _order_labels("node_types", raw.nodes, spec, raw.source)
    edge_types = _order_labels("edge_types", raw.edges, spec, raw.source)
    for order, asked in ((types, spec.node_types), (edge_types, spec.edge_types)):
        if order and asked is None and (pair := lookalikes(order.names)):
            emit(Note(f"{raw.source}: the types {listing(pair)} differ only in letter case or form, and count as two."))
    classes = None
    if spec.task == "classification":
        raw, classes = _order_classes(raw, spec, emit)
    raw = _with_known_types(_with_known_types(raw, "node_types", types), "edge_types", edge_types)
    raw = _with_sorted_arcs(raw)
    node_labels, edge_labels = _columns(raw.nodes, types), _columns(raw.edges, edge_types)
    features, kind, type_columns = _node_features(raw, spec, types)
    node_ptr = pointers(raw.sizes)
    keys = raw.arcs[0] * len(features) + raw.arcs[1]
    return Dataset(
        name=name,
        features=features,
        node_ptr=node_ptr,
        edges=raw.arcs,
        edge_ptr=np.searchsorted(raw.arcs[0], node_ptr),
        edge_features=_edge_features(raw, spec, edge_types),
        targets=raw.labels.positions(classes.positions) if classes else _numbers(raw.labels),
        index=raw.positions,
        classes=classes.names if classes else (),
        node_types=types.names if types else None,
        feature_kind=kind,
        task=spec.task,
        undirected=np.array_equal(keys, np.sort(raw.arcs[1] * len(features) + raw.arcs[0])),
        skipped=tuple(sorted(raw.skipped, key=lambda skipped: skipped.position)),
        node_labels=node_labels,
        type_columns=type_columns,
        edge_types=edge_types.names if edge_types else None,
        edge_labels=edge_labels,
        smiles=_at(raw.smiles, raw.positions),
        names=_at(raw.names, raw.positions),
        featuriser=_featuriser(raw, spec, types, edge_types),
        flat=raw.flat,
    )


def _at(texts: list[str] | None, positions: Ints) -> tuple[str, ...] | None:
    return None if texts is None else tuple(texts[position] for position in positions.tolist())


def _select(raw: RawGraphs, kept: Bools) -> RawGraphs:
    if kept.all():
        return raw
    node_kept = np.repeat(kept, raw.sizes)
    arcs = np.flatnonzero(node_kept[raw.arcs[0]])
    return replace(
        raw,
        sizes=raw.sizes[kept],
        arcs=(np.cumsum(node_kept) - 1)[raw.arcs[:, arcs]],
        labels=raw.labels.take(np.flatnonzero(kept)),
        positions=raw.positions[kept],
        nodes=raw.nodes.take(np.flatnonzero(node_kept)),
        edges=raw.edges.take(arcs),
    )


def _skip(raw: RawGraphs, faulty: Bools, cause: Callable[[int], str]) -> RawGraphs:
    positions = raw.positions.tolist()
    found = [Skipped(positions[i], raw.place(positions[i]), cause(i)) for i in np.flatnonzero(faulty).tolist()]
    return replace(_select(raw, ~faulty), skipped=(*raw.skipped, *found))


def _with_usable_labels(raw: RawGraphs, spec: DatasetSpec) -> RawGraphs:
    labels = raw.labels
    if spec.task == "regression":
        unusable = {value for value in labels.values if not (is_number(value) and np.isfinite(float(value)))}
    else:
        unusable = {value for value in labels.values if value in MISSING}
        # Among names, `None` and `-` may be classes. Among numbers they are gaps.
        words = {value for value in labels.values if not is_number(value)} - unusable
        if len(words) < len(labels.values) - len(unusable) and {word.lower() for word in words} <= {"none", "-", "."}:
            unusable |= words
        unusable -= set(map(canonical, spec.classes or ()))

    def cause(i: int) -> str:
        if not labels[i]:
            return "it has no label"
        return f"its label, {quoted(labels[i])}, is " + ("not a number" if spec.task == "regression" else "missing")

    return _skip(raw, np.array([value in unusable for value in labels.values], dtype=bool)[labels.codes], cause)


def _order_classes(raw: RawGraphs, spec: DatasetSpec, emit: Emit) -> tuple[RawGraphs, Order]:
    present = raw.labels.present()
    if spec.classes is None and len(present) == 1:
        others = "".join(f" ({first.place} is skipped: {first.cause})" for first in raw.skipped[:1])
        raise InputError(
            f"{raw.source}: every graph that can be used has the label {listing(present)}{others}. "
            "Classification needs two classes; name the others in a map under dataset.classes."
        )
    order = order_classes(spec.classes, present, raw.class_names, raw.source)
    unnamed = np.flatnonzero(raw.labels.positions(order.positions) < 0)
    absent = [label for label in order.positions if label not in present]
    if len(unnamed) and (absent or spec.keep is None):
        raise SpecError(
            f"classes has no name for the label {quoted(raw.labels[unnamed[0]])} ({raw.source}, "
            f"{raw.place(raw.positions[unnamed[0]])}). The labels there are {listing(present)}. "
            "Name each, and use keep to leave some out.",
            ("dataset", "classes"),
        )
    if absent:
        emit(Note(f"No graph of {raw.source} has the label {listing(absent)}, which classes names."))
    kept = kept_classes(spec.keep, order.names)
    positions = {label: kept.index(position) for label, position in order.positions.items() if position in kept}
    raw = _select(raw, raw.labels.positions(positions) >= 0)
    if not len(raw.sizes):
        raise SpecError(f"keep leaves no graph of {raw.source}", ("dataset", "keep"))
    return raw, Order(tuple(order.names[position] for position in kept), positions)


def _with_one_hot_as_labels(raw: RawGraphs, spec: DatasetSpec, emit: Emit) -> RawGraphs:
    """One-hot vectors are labels where the spec names their columns."""
    nodes, edges = raw.nodes, raw.edges
    if nodes.labels is None and nodes.vectors is not None and is_one_hot(nodes.vectors):
        if spec.node_types is not None:
            nodes = as_labels(nodes.vectors)
        elif not spec.given:
            emit(Note("The node vectors are one-hot. List node_types, a name a column, to treat them as types."))
    if edges.labels is None and edges.vectors is not None and spec.edge_types and is_one_hot(edges.vectors):
        edges = as_labels(edges.vectors)
    return replace(raw, nodes=nodes, edges=edges)


def is_one_hot(vectors: NDArray[Any]) -> bool:
    return vectors.shape[1] > 1 and bool(((vectors == 0) | (vectors == 1)).all() and (vectors.sum(axis=1) == 1).all())


def as_labels(one_hot_rows: NDArray[Any]) -> Carried:
    columns = tuple(map(str, range(one_hot_rows.shape[1])))
    return Carried(Labels(one_hot_rows.argmax(axis=1), columns), every_label=True)


def _order_labels(key: str, carried: Carried, spec: DatasetSpec, source: str) -> Order | None:
    asked, what = getattr(spec, key), key.removesuffix("_types")
    if carried.labels is None:
        if asked is not None:
            held = f"no {what} labels" if carried.vectors is None else f"{what} vectors that are not one-hot"
            raise SpecError(f"{key} does not apply: {source} has {held}", ("dataset", key))
        return None
    present = list(carried.labels.values) if carried.every_label else carried.labels.present()
    order = order_types(key, asked, present, carried.names, carried.vocabulary, source)
    return order if order.names else None


def _columns(carried: Carried, order: Order | None) -> Ints | None:
    return None if order is None or carried.labels is None else carried.labels.positions(order.positions, order.rest)


def _with_known_types(raw: RawGraphs, key: str, order: Order | None) -> RawGraphs:
    carried = raw.nodes if key == "node_types" else raw.edges
    labels, columns = carried.labels, _columns(carried, order)
    if labels is None or columns is None:
        return raw
    strays = np.flatnonzero(columns < 0)
    nodes = strays if key == "node_types" else raw.arcs[0, strays]
    stray_of = dict(zip(np.searchsorted(np.cumsum(raw.sizes), nodes, side="right").tolist(), strays, strict=True))
    if len(stray_of) == len(raw.sizes):
        raise SpecError(
            f"every graph of {raw.source} has a type that {key} leaves out. "
            f"The types there are {listing(labels.present(), 30)}.",
            ("dataset", key),
        )

    def cause(i: int) -> str:
        label = labels[int(stray_of[i])]
        return f"{key} has no column for the type {quoted(carried.names.get(label, label))}"

    return _skip(raw, np.isin(np.arange(len(raw.sizes)), list(stray_of)), cause)


def _with_sorted_arcs(raw: RawGraphs) -> RawGraphs:
    """A repeated arc counts once, unless a featuriser made it, as it will for any other molecule."""
    keys = raw.arcs[0] * raw.sizes.sum() + raw.arcs[1]
    order = np.argsort(keys, kind="stable") if raw.featuriser else np.unique(keys, return_index=True)[1]
    return replace(raw, arcs=np.ascontiguousarray(raw.arcs[:, order]), edges=raw.edges.take(order))


def _node_features(
    raw: RawGraphs, spec: DatasetSpec, types: Order | None
) -> tuple[NDArray[Any], FeatureKind, slice | None]:
    """The model's rows, their kind, and which columns hold the one-hot type."""
    vectors, columns = raw.nodes.vectors, _columns(raw.nodes, types)
    if spec.features == "degree":
        degrees = np.bincount(raw.arcs[0], minlength=raw.sizes.sum())
        width = degrees.max() + 1 if vectors is None else vectors.shape[1]
        return one_hot(degrees, int(width), f"{raw.source}: its degrees"), "degree", None
    if types is None or columns is None:
        rows = np.ones((raw.sizes.sum(), 1)) if vectors is None else vectors
        return rows, "constant" if rows.shape[1] == 1 and (rows == 1).all() else "continuous", None
    if vectors is not None and not isinstance(spec.features, tuple):
        return vectors, "molecular" if raw.featuriser else "categorical", None
    labels = one_hot(columns, len(types.names), f"{raw.source}: its nodes")
    if vectors is None:
        return labels, "one-hot", slice(0, len(types.names))
    start = 0 if spec.features == ("labels", "attributes") else vectors.shape[1]
    return np.hstack([vectors, labels] if start else [labels, vectors]), "mixed", slice(start, start + len(types.names))


def _edge_features(raw: RawGraphs, spec: DatasetSpec, types: Order | None) -> NDArray[Any] | None:
    if spec.edge_features == "none":
        return None
    if raw.edges.vectors is not None or raw.featuriser:
        return raw.edges.vectors
    columns = _columns(raw.edges, types)
    return None if columns is None or types is None else one_hot(columns, len(types.names), f"{raw.source}: its edges")


def _featuriser(raw: RawGraphs, spec: DatasetSpec, atoms: Order | None, bonds: Order | None) -> Featuriser | None:
    if raw.featuriser or raw.smiles is None or atoms is None:
        return raw.featuriser
    return ElementFeaturiser(atoms, None if spec.edge_features == "none" else bonds, spec.hydrogens or "none")


def _numbers(labels: Labels) -> Floats:
    return np.array([float(labels.values[code]) for code in labels.codes])
