"""JSON Lines of NetworkX node-link graphs: one graph a line."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gnnx.data.dataset import Skipped, pointers
from gnnx.data.labels import Labels, listing, quoted
from gnnx.data.raw import Carried, RawGraphs, both_ways
from gnnx.data.reading import choose_features, read_lines
from gnnx.errors import InputError
from gnnx.events import Emit, Note
from gnnx.graphs.graph import Floats, Ints
from gnnx.spec.dataset import DatasetSpec

MAX_NESTING = 50
STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?')
NESTING = np.zeros(256, dtype=np.int32)
NESTING[list(b"[{")], NESTING[list(b"]}")] = 1, -1


@dataclass(frozen=True)
class _Items:
    """What a graph's nodes, or its edges, carry. A kind is None unless each of them has it; `held` says if any has."""

    labels: list[str] | None
    attributes: Floats | None
    held: dict[str, bool]
    faults: dict[str, str]


@dataclass(frozen=True)
class _Graph:
    position: int
    label: str
    size: int
    node_keys: list[str]
    arcs: Ints
    nodes: _Items
    edges: _Items


def read_node_link(path: Path, spec: DatasetSpec, emit: Emit) -> RawGraphs:
    """A line that is not a node-link graph is an error. A graph that is faulty in itself is skipped."""
    lines: list[int] = []

    def place(position: int) -> str:
        return f"line {lines[position]}"

    graphs, skipped = [], []
    for number, line in enumerate(read_lines(path), 1):
        if text := line.strip().lstrip("\ufeff"):
            lines.append(number)
            try:
                graphs.append(_graph(len(lines) - 1, _record(text, f"{path}, line {number}")))
            except ValueError as error:
                skipped.append(Skipped(len(lines) - 1, place(len(lines) - 1), str(error)))
    if not lines:
        raise InputError(f"{path}: is empty")

    node_kind = _kind("features", spec.features, path, [graph.nodes for graph in graphs])
    edge_kind = _kind("edge_features", spec.edge_features, path, [graph.edges for graph in graphs])
    if not node_kind and spec.features is None and graphs and graphs[0].node_keys:
        emit(
            Note(f"{path}: nodes have {listing(graphs[0].node_keys)} but no 'type' or 'x', so each has the feature 1.")
        )
    faults = [_fault(graph, node_kind, edge_kind) for graph in graphs]
    skipped += (Skipped(g.position, place(g.position), fault) for g, fault in zip(graphs, faults, strict=True) if fault)
    graphs = [graph for graph, fault in zip(graphs, faults, strict=True) if not fault]

    if any(graph.edges.held["labels"] for graph in graphs) and all(g.edges.labels is not None for g in graphs):
        edge_kind |= {"labels"}

    def where(position: int) -> str:
        return f"{path}, {place(position)}"

    sizes = np.array([graph.size for graph in graphs], dtype=np.int64)
    arcs = [graph.arcs + start for graph, start in zip(graphs, pointers(sizes)[:-1], strict=True)]
    return RawGraphs(
        source=str(path),
        sizes=sizes,
        arcs=np.hstack([both_ways([]), *arcs]),
        labels=Labels.of(graph.label for graph in graphs),
        positions=np.array([graph.position for graph in graphs], dtype=np.int64),
        place=place,
        nodes=_join("node", node_kind, {graph.position: graph.nodes for graph in graphs}, where),
        edges=_join("edge", edge_kind, {graph.position: graph.edges for graph in graphs if graph.arcs.size}, where),
        skipped=tuple(skipped),
    )


def _record(text: str, where: str) -> dict[str, Any]:
    structure = np.frombuffer(STRING.sub("", text).encode(), dtype=np.uint8)
    if NESTING[structure].cumsum(dtype=np.int32).max(initial=0) > MAX_NESTING:
        raise InputError(f"{where}: nested past the limit of {MAX_NESTING} levels")
    try:
        record = json.loads(text)
    except ValueError as error:
        cause = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else str(error)
        raise InputError(f"{where}: not valid JSON ({cause}). Each line must hold one whole graph.") from error
    if not isinstance(record, dict) or "nodes" not in record:
        raise InputError(f'{where}: not a node-link graph. Each line must hold one object with "nodes" and "edges".')
    if ("edges" in record) == ("links" in record):
        raise InputError(f'{where}: a node-link graph needs either "edges" or "links"')
    return record


def _graph(position: int, record: dict[str, Any]) -> _Graph:
    nodes = _objects(record["nodes"], "nodes")
    edges = _objects(record.get("edges", record.get("links")), "edges")
    about, directed = record.get("graph"), record.get("directed", False)
    label = _label(about.get("label")) if isinstance(about, dict) else None
    if label is None:
        raise ValueError("it has no name or number under graph.label")
    if directed not in (True, False):
        raise ValueError(f'"directed" must be true or false, not {quoted(directed)}')
    number: dict[object, int] = {}
    for i, node in enumerate(nodes):
        if number.setdefault(_identity(node.get("id", i)), i) != i:
            raise ValueError(f"two nodes have the id {quoted(node.get('id', i))}")
    ends = [_end(edge, key, number) for edge in edges for key in ("source", "target")]
    arcs = np.array(ends, dtype=np.int64).reshape(-1, 2).T if directed else both_ways(ends)
    per_arc = edges if directed else [edge for edge in edges for _ in range(2)]
    return _Graph(
        position,
        label,
        len(nodes),
        [key for node in nodes[:1] for key in node if key != "id"],
        arcs,
        _items("a node", nodes, ("type",), ("x",)),
        _items("an edge", per_arc, ("type", "label"), ("x", "edge_attr")),
    )


def _objects(value: object, what: str) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise ValueError(f"its {what} are not a list of objects")
    return value


def _identity(node: object) -> object:
    """A hashable form of any JSON id. NetworkX writes a tuple as a list."""
    return (json.dumps(node, sort_keys=True),) if isinstance(node, list | dict) else node


def _end(edge: dict[str, Any], key: str, number: dict[object, int]) -> int:
    if key not in edge:
        raise ValueError(f"an edge has no {key}")
    if (node := number.get(_identity(edge[key]))) is None:
        raise ValueError(f"an edge's {key}, {json.dumps(edge[key])[:60]}, is not the id of a node")
    return node


def _label(value: object) -> str | None:
    """A name or a number as text. A tensor of one element is written as a list of one."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, str | int | float) or value != value:
        return None
    text = str(value).strip().encode(errors="replace").decode()
    if "\ufffd" in text:
        raise ValueError(f"{quoted(text)} is not UTF-8 text; save the file as UTF-8")
    return text or None


def _under(items: list[dict[str, Any]], keys: tuple[str, ...]) -> tuple[str, list[Any]]:
    key = next((key for key in keys if any(key in item for item in items)), keys[0])
    return key, [item.get(key) for item in items]


def _items(what: str, items: list[dict[str, Any]], label_keys: tuple[str, ...], vector_keys: tuple[str, ...]) -> _Items:
    label_key, written = _under(items, label_keys)
    vector_key, vectors = _under(items, vector_keys)
    labels = [label for value in written if (label := _label(value)) is not None]
    attributes = _matrix(vectors)
    faults = {}
    if len(labels) < len(items):
        faults["labels"] = f"{what} has no name or number under {label_key}"
    if attributes is None and items:
        faults["attributes"] = f"{what} has no vector of finite numbers under {vector_key}, or one of another length"
    held = {"labels": any(value is not None for value in written), "attributes": any(x is not None for x in vectors)}
    return _Items(None if "labels" in faults else labels, attributes, held, faults)


def _matrix(vectors: list[Any]) -> Floats | None:
    try:
        rows = np.array(vectors, dtype=np.float64)
    except (ValueError, TypeError, OverflowError):
        return None
    return rows.reshape(len(rows), -1) if rows.size and rows.ndim <= 2 and np.isfinite(rows).all() else None


def _kind(key: str, asked: object, path: Path, items: list[_Items]) -> set[str]:
    if not items:
        return set()
    labels, attributes = (any(item.held[kind] for item in items) for kind in ("labels", "attributes"))
    return choose_features(key, asked, path, labels, attributes)


def _fault(graph: _Graph, node_kind: set[str], edge_kind: set[str]) -> str | None:
    faults = [
        f"{graph.edges.faults[kind]} (edge_features: none ignores this)" for kind in edge_kind & {*graph.edges.faults}
    ]
    faults += [graph.nodes.faults[kind] for kind in sorted(node_kind & {*graph.nodes.faults})]
    return faults[0] if faults else None


def _join(what: str, kinds: set[str], items: dict[int, _Items], where: Callable[[int], str]) -> Carried:
    labels = Labels.of(label for item in items.values() for label in item.labels or ()) if "labels" in kinds else None
    blocks = {position: item.attributes for position, item in items.items() if item.attributes is not None}
    if "attributes" not in kinds or not blocks:
        return Carried(labels)
    width = next(iter(blocks.values())).shape[1]
    for position, block in blocks.items():
        if block.shape[1] != width:
            raise InputError(f"{where(position)}: {what} vectors have {block.shape[1]} numbers, after {width} so far")
    return Carried(labels, np.concatenate(list(blocks.values())))
