"""The TU Dortmund format: text files NAME_A.txt, NAME_graph_indicator.txt and so on, in a folder or a zip."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from gnnx.data.labels import MISSING, Labels, is_number, listing, quoted
from gnnx.data.raw import Carried, RawGraphs
from gnnx.data.reading import UNREADABLE, File, Member, choose_features, read_lines, unreadable
from gnnx.errors import InputError
from gnnx.graphs.graph import Floats, Ints
from gnnx.spec.dataset import DatasetSpec

EDGES = "_a.txt"


def read_tu(path: Path, spec: DatasetSpec) -> RawGraphs:
    """Read the dataset in a folder or a zip, or the one that a NAME_A.txt belongs to. A zip is never unpacked."""
    try:
        if path.is_dir():
            return _read(_Files(path, _files_below(path)), spec)
        if path.name.lower().endswith(EDGES):
            rivals = [file for file in path.parent.iterdir() if not file.name.lower().endswith(EDGES)]
            return _read(_Files(path.parent, [path, *rivals]), spec)
        with zipfile.ZipFile(path) as archive:
            return _read(_Files(path, _members(archive)), spec)
    except UNREADABLE as error:
        raise unreadable(path, error) from error


def check_zip(path: Path) -> None:
    """Raise InputError unless this is a zip of one dataset, whole and within the limits."""
    try:
        with zipfile.ZipFile(path) as archive:
            files = _Files(path, _members(archive))
            files.require("graph_indicator")
            for file in files.parts.values():
                for _ in read_lines(file):
                    pass
    except UNREADABLE as error:
        raise unreadable(path, error) from error


def _files_below(folder: Path) -> list[Path]:
    """The files at the first depth that has a dataset. PyG keeps one in NAME/raw, and unzipping makes NAME/NAME."""
    for pattern in ("*", "*/*", "*/*/*"):
        files = sorted(folder.glob(pattern))
        if any(_holds_edges(file) for file in files):
            return files
    return []


def _members(archive: zipfile.ZipFile) -> list[Member]:
    return [Member(archive, info) for info in archive.infolist()]


def _holds_edges(file: File) -> bool:
    return file.name.lower().endswith(EDGES) and not file.name.startswith("._")


class _Files:
    """The files of one dataset, by what follows its name."""

    def __init__(self, source: Path, files: Iterable[File]) -> None:
        files = list(files)
        found = [file for file in files if _holds_edges(file)]
        if not found:
            raise InputError(f"{source}: no TU dataset here, since no file is named like NAME_A.txt")
        if len(found) > 1:
            names = listing([str(file).removeprefix(str(source)).lstrip("/\\") for file in found])
            raise InputError(f"{source}: holds several TU datasets ({names}). Give the folder of one.")
        self.source = source
        self.name = found[0].name[: -len(EDGES)]
        stem = str(found[0])[: -len(EDGES)].lower() + "_"
        self.parts = {
            text[len(stem) : -len(".txt")]: file
            for file in files
            if (text := str(file).lower()).startswith(stem) and text.endswith(".txt")
        }

    def require(self, part: str) -> File:
        if part not in self.parts:
            raise InputError(f"{self.source}: {self.name}_{part}.txt is missing")
        return self.parts[part]

    def features(self, what: str, key: str, asked: object, count: int) -> Carried:
        """What each of `count` nodes or edges carries."""
        has = f"{what}_labels" in self.parts, f"{what}_attributes" in self.parts
        kinds = choose_features(key, asked, self.source, *has)
        labels = vectors = None
        if "labels" in kinds:
            labels = self._labels(what, count)
        elif what == "edge" and has[0]:
            with suppress(InputError):  # labels that the model is not given may be unreadable
                labels = self._labels(what, count)
        if "attributes" in kinds:
            vectors = _numbers(self.parts[f"{what}_attributes"])
            self._check_count(what, "attributes", len(vectors), count)
        return Carried(labels, vectors)

    def _labels(self, what: str, count: int) -> Labels:
        labels = _labels(self.parts[f"{what}_labels"])
        self._check_count(what, "labels", len(labels), count)
        _check_labels(self.parts[f"{what}_labels"], labels)
        return labels

    def _check_count(self, what: str, kind: str, rows: int, count: int) -> None:
        if rows != count:
            file, other = self.parts[f"{what}_{kind}"], self.parts["graph_indicator" if what == "node" else "a"]
            raise InputError(f"{file}: has {rows:,} rows, but {other.name} lists {count:,} {what}s")


def _read(files: _Files, spec: DatasetSpec) -> RawGraphs:
    indicator = files.require("graph_indicator")
    graph_of = _ids(indicator, 1, "graph")[:, 0]
    numeric = spec.task == "regression" and "graph_attributes" in files.parts
    if not numeric and "graph_labels" not in files.parts and "graph_attributes" in files.parts:
        raise InputError(f"{files.source}: has graph attributes and no graph labels. Set task: regression.")
    targets = files.require("graph_attributes" if numeric else "graph_labels")
    labels = _labels(targets)
    if graph_of.max() + 1 != len(labels):
        raise InputError(f"{targets}: has {len(labels):,} rows, but {indicator.name} has {graph_of.max() + 1:,} graphs")
    arcs = _arcs(files.parts["a"], graph_of)
    nodes = files.features("node", "features", spec.features, len(graph_of))
    edges = files.features("edge", "edge_features", spec.edge_features, arcs.shape[1])
    if (np.diff(graph_of) < 0).any():
        order = np.argsort(graph_of, kind="stable")
        arcs = np.argsort(order)[arcs]
        nodes = nodes.take(order)
    return RawGraphs(
        source=str(files.source),
        sizes=np.bincount(graph_of),
        arcs=arcs,
        labels=labels,
        positions=np.arange(len(labels)),
        place=lambda position: f"graph id {position + 1}",
        nodes=nodes,
        edges=edges,
    )


def _arcs(file: File, graph_of: Ints) -> Ints:
    pairs = _ids(file, 2, "node")
    if len(rows := np.flatnonzero(pairs.max(axis=1) >= len(graph_of))):
        node = pairs[rows[0]].max() + 1
        raise _fault(file, rows[0], f"there is no node {node}: the graph indicator lists {len(graph_of):,} nodes")
    if len(rows := np.flatnonzero(graph_of[pairs[:, 0]] != graph_of[pairs[:, 1]])):
        first, second = graph_of[pairs[rows[0]]] + 1
        raise _fault(file, rows[0], f"this edge joins two graphs, {first} and {second}")
    return pairs.T


def _rows(file: File) -> Iterator[tuple[int, str]]:
    """The line number and text of each row that is neither empty nor a comment."""
    for number, line in enumerate(read_lines(file), 1):
        if (row := line.rstrip(" \t\n,;\x1a")) and not row.startswith("# "):
            yield number, row


def _fault(file: File, row: int, cause: str) -> InputError:
    number, _ = next(islice(_rows(file), row, None))
    return InputError(f"{file}, line {number}: {cause}")


def _labels(file: File) -> Labels:
    labels = Labels.of(row.strip().strip('"') for _, row in _rows(file))
    for code, value in enumerate(labels.values):
        cells = re.split(r"[,;\s]+", value)
        if "\ufffd" in value or (len(cells) > 1 and all(map(is_number, cells))):
            raise _fault(file, int(np.argmax(labels.codes == code)), f"expected one value, not {quoted(value)}")
    return labels


def _check_labels(file: File, labels: Labels) -> None:
    """A node's or an edge's label may be a name, but not a gap, nor a word among numbers."""
    for code, value in enumerate(labels.values):
        if value in MISSING or (is_number(labels.values[0]) and not is_number(value)):
            raise _fault(file, int(np.argmax(labels.codes == code)), f"{quoted(value)} is not a label like the others")


def _ids(file: File, columns: int, what: str) -> Ints:
    """Ids that count from 1 in the file, counted from 0."""
    values = _numbers(file, columns)
    if len(rows := np.flatnonzero(((values < 1) | (values > 2**40) | (values != np.floor(values))).any(axis=1))):
        row = ", ".join(f"{value:.15g}" for value in values[rows[0]])
        raise _fault(file, rows[0], f"{what} ids are whole numbers that count from 1, but this row is {row}")
    return values.astype(np.int64) - 1


def _numbers(file: File, columns: int | None = None) -> Floats:
    first = next(_rows(file), None)
    if first is None:
        raise InputError(f"{file}: is empty")
    separator = next((mark for mark in ";," if mark in first[1]), None)
    columns = columns or len(first[1].split(separator))
    try:
        values = np.loadtxt((row for _, row in _rows(file)), delimiter=separator, quotechar='"', comments=None, ndmin=2)
    except ValueError as error:
        raise _first_bad_row(file, separator, columns) from error
    if values.shape[1] != columns or not np.isfinite(values).all():
        raise _first_bad_row(file, separator, columns)
    return values


def _first_bad_row(file: File, separator: str | None, columns: int) -> InputError:
    """NumPy counts rows and not lines, so a file that it refuses is gone through again to find the place."""
    for number, row in _rows(file):
        cells = [cell.strip().removeprefix('"').removesuffix('"') for cell in row.split(separator)]
        if bad := [cell for cell in cells if not (is_number(cell) and np.isfinite(float(cell)))]:
            hint = " Use a decimal point." if is_number(bad[0].replace(",", ".")) else ""
            return InputError(f"{file}, line {number}: {quoted(bad[0])} is not a finite number.{hint}")
        if len(cells) != columns:
            return InputError(f"{file}, line {number}: has {len(cells)} numbers, where {columns} are expected")
    return InputError(f"{file}: its quotes do not pair up")
