"""A PyG `Data` as arrays, read by its attributes so that torch need not be imported."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gnnx.errors import InputError
from gnnx.graphs.batch import Batch, Rows


def attribute(data: object, name: str) -> Any:
    return data.get(name) if isinstance(data, Mapping) else getattr(data, name, None)


def other_tensors(data: Any) -> frozenset[str]:
    """The names of its tensors that gnnx does not read, such as `pos`."""
    keys = data.keys() if hasattr(data, "keys") else ()
    names = frozenset(key for key in keys if isinstance(key, str) and hasattr(data[key], "detach"))
    return names - {"x", "edge_index", "edge_attr", "y", "batch", "ptr", "num_nodes"}


def as_array(value: Any, name: str) -> NDArray[Any]:
    """A tensor or a list as int64, or else float64."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.to_dense() if value.is_sparse else value
        value = (value.double() if value.is_floating_point() else value).numpy()
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"its {name} does not hold numbers")
    return array.astype(np.int64 if array.dtype.kind in "iu" else np.float64)


def graph_arrays(data: object, with_edges: bool = True, need_x: bool = False) -> tuple[Batch, frozenset[str]]:
    """One graph, and which of `x` and `edge_attr` were vectors. Without `x`, rows have no columns.

    Raises ValueError with the cause.
    """
    x, edge_index = attribute(data, "x"), attribute(data, "edge_index")
    if edge_index is None or (x is None and need_x):
        raise ValueError(f"{type(data).__name__} has no {'edge_index' if edge_index is None else 'x'}")
    x = np.zeros((int(attribute(data, "num_nodes") or 0), 0)) if x is None else as_array(x, "x")
    if not x.ndim or not len(x):
        raise ValueError("it has no nodes")
    arcs = as_array(edge_index, "edge_index")
    arcs = arcs if arcs.size else np.zeros((2, 0), dtype=np.int64)
    if arcs.ndim != 2 or len(arcs) != 2 or arcs.dtype != np.int64:
        raise ValueError(f"its edge_index must be 2 × edges whole numbers, not {arcs.dtype} of shape {arcs.shape}")
    if arcs.size and not 0 <= arcs.min() <= arcs.max() < len(x):
        raise ValueError(f"its edge_index names a node outside 0 to {len(x) - 1}")
    given = {"x": x}
    if with_edges and (edge_attr := attribute(data, "edge_attr")) is not None:
        given["edge_attr"] = as_array(edge_attr, "edge_attr")
    rows = {name: _rows(array, name, len(x) if name == "x" else arcs.shape[1]) for name, array in given.items()}
    flat = frozenset(name for name, array in given.items() if array.ndim == 1 and len(array))
    return Batch(np.array([0, len(x)]), rows["x"], arcs, rows.get("edge_attr")), flat


def _rows(array: NDArray[Any], name: str, count: int) -> Rows:
    if array.ndim not in (1, 2) or len(array) != count:
        what = "nodes" if name == "x" else "edges"
        raise ValueError(f"its {name} has the shape {array.shape}, and needs a row for each of {count} {what}")
    if not np.isfinite(array).all():
        raise ValueError(f"its {name} holds NaN or an infinity")
    return Rows.of(array[:, None] if array.ndim == 1 else array)


def joined_rows(graphs: Mapping[str, Batch]) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """The rows of all nodes and of all arcs. The keys say where each graph is. Empty blocks may have any width."""
    with_arcs = {place: graph for place, graph in graphs.items() if graph.arcs.size} or graphs
    edges = {place: None if graph.edges is None else graph.edges.values for place, graph in with_arcs.items()}
    nodes = _joined("x", {place: graph.nodes.values for place, graph in graphs.items()})
    assert nodes is not None
    return nodes, _joined("edge_attr", edges)


def _joined(name: str, blocks: Mapping[str, NDArray[Any] | None]) -> NDArray[Any] | None:
    widths = {place: 0 if block is None else block.shape[1] for place, block in blocks.items()}
    first = next(iter(widths.values()))
    for place, width in widths.items():
        if width != first:
            raise InputError(f"{place}: its {name} has {width} columns, after {first} so far")
    held = [block for block in blocks.values() if block is not None]
    return np.concatenate(held) if held else None
