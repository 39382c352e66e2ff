"""A table of logits saved from the user's own model, for `expect.logits` and `init --logits`."""

import math
from collections import deque
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from gnnx.data.dataset import Dataset
from gnnx.data.delimited import NAME_COLUMNS, Line, plain, read_rows, split, with_point
from gnnx.data.labels import is_number, quoted
from gnnx.data.reading import read_lines
from gnnx.errors import InputError
from gnnx.graphs.graph import Floats
from gnnx.spec.model import OutputSpec

TOLERANCE = 1e-4
ID_COLUMNS = (*NAME_COLUMNS, "index", "idx", "num", "row", "graph", "graph_id", "smiles", "unnamed:_0")
LABEL_COLUMNS = ("label", "y", "y_true", "true", "target", "class", "predicted", "pred", "prediction", "y_pred")


@dataclass(frozen=True, eq=False)
class Agreement:
    """`errors` has each graph's largest difference, after one constant a row is taken off if `shifted`."""

    errors: Floats
    shifted: bool = False

    @property
    def holds(self) -> bool:
        return bool((self.errors <= TOLERANCE).all())

    @property
    def worst(self) -> int:
        return int(self.errors.argmax())

    @property
    def wrong(self) -> int:
        return int((self.errors > TOLERANCE).sum())


def compare_logits(theirs: Floats, ours: Floats) -> Agreement:
    """Rows that differ by a constant each, as log-probabilities do from logits, have the same margins.

    A single number has no margin, so it must match as it is.
    """
    gaps = theirs - ours
    direct = Agreement(np.nan_to_num(np.abs(gaps).max(axis=1), nan=np.inf))
    if direct.holds or gaps.shape[1] == 1:
        return direct
    shifted = Agreement(np.nan_to_num(np.ptp(gaps, axis=1) / 2, nan=np.inf), shifted=True)
    return shifted if shifted.wrong < direct.wrong else direct


def read_logits(path: Path, dataset: Dataset, output: OutputSpec | None = None) -> Floats:
    """One row for each graph used, in the order of the logits. `output` is the spec's `model.output`.

    The file has a row for each graph used, or for each graph of the dataset's file. Lines above the first row of
    numbers are a title and a header; a header that names the classes gives their order. Columns of ids or names are
    dropped, once they have put the rows in order. A single logit z of two classes is read as [0, z].
    """
    rows = list(read_rows(path, _separator(path)))
    last = rows[-len(dataset) :]
    width = max(len(row.cells) for row in last)
    numeric = [i for i in range(width) if 2 * sum(_is_meant_as_value(row.cell(i)) for row in last) >= len(last)]
    header, rows, doubt = _split_header(rows, numeric, dataset)
    if len(rows) != len(dataset) and (
        len(rows) != len(dataset) + len(dataset.skipped) or dataset.index[-1] >= len(rows)
    ):
        for row, i in product(rows[len(dataset) + len(dataset.skipped) :], numeric):
            _number(path, row, i)
        raise InputError(f"{path}: has {len(rows):,} rows of numbers for {len(dataset):,} graphs{doubt}")
    for row in rows:
        if len(row.cells) > len(rows[0].cells) and len(row.cells) - 1 not in numeric and _is_value(row.cells[-1]):
            raise InputError(f"{path}, line {row.number}: has {len(row.cells)} cells, after {len(rows[0].cells)}")
    column, units = (output.column, output.units) if output else (None, None)
    columns = _value_columns(header, rows, numeric, dataset)
    rows = _in_order(rows, [i for i in range(width) if i not in columns], dataset)
    if column is not None and len(columns) > 1:
        if column >= len(columns) or units not in (None, len(columns)):
            raise InputError(f"{path}: has {len(columns)} columns of numbers. Save column {column} alone, or them all.")
        columns = [columns[column]]
    elif len(columns) != dataset.outputs and (len(columns), dataset.outputs) != (1, 2):
        raise InputError(f"{path}: has {len(columns)} columns of numbers for {dataset.outputs} logits")
    names, classes = [plain(header.cell(i)) for i in columns], [plain(name) for name in dataset.classes]
    if sorted(names) == sorted(classes) and len(set(names)) == len(names):
        columns = [columns[names.index(name)] for name in classes]
    table = np.array([[_number(path, row, i) for i in columns] for row in rows])
    return np.pad(table, ((0, 0), (1, 0))) if (len(columns), dataset.outputs) == (1, 2) else table


def _separator(path: Path) -> str:
    """The one that finds the most numbers in the last lines."""
    lines = deque((line.strip() for line in read_lines(path) if line.strip(' \t\r\n,;|"')), 3)
    if not lines:
        raise InputError(f"{path}: is empty")

    def found(separator: str) -> tuple[int, bool]:
        cells = [cell for line in lines for cell in split(line, separator)]
        # A comma is a decimal point only beside another separator.
        marked = separator in lines[-1]
        return sum(_is_value(cell) for cell in cells if marked or "," not in cell), marked

    return max(";\t|, ", key=found)


def _is_value(cell: str) -> bool:
    return is_number(with_point(cell))


def _is_meant_as_value(cell: str) -> bool:
    """A column of `(0.5)` or `nan` is an error, and not one of names."""
    return _is_value(bare := cell.strip("()[]+-")) or bare.lower() in ("nan", "inf")


def _number(path: Path, row: Line, column: int) -> float:
    cell = row.cell(column)
    if not _is_value(cell) or not math.isfinite(value := float(with_point(cell))):
        raise InputError(
            f"{path}, line {row.number}: {quoted(cell) + ' is not a number' if cell else 'a number is missing'}"
        )
    return value


def _split_header(rows: list[Line], numeric: list[int], dataset: Dataset) -> tuple[Line, list[Line], str]:
    """The last line above the numbers, the rows of numbers, and a clause on why that line is not among them."""
    header, doubt = Line(0, []), ""
    for start, row in enumerate(rows):
        cells = [row.cell(i) for i in numeric]
        odd = [cell for cell in cells if not _is_value(cell)]
        # pandas heads the columns of an unnamed table 0, 1, ...
        counted = cells == [str(i) for i in range(len(cells))] and len(rows) - start != len(dataset)
        # A graph that is skipped may have no numbers.
        hole = len(rows) - start == len(dataset) + len(dataset.skipped) and dataset.index[0] > 0
        if (not odd and not counted) or (hole and {cell.lower() for cell in odd} <= {"", "nan"} and not counted):
            return header, [each for each in rows[start:] if each.cells != header.cells or counted], doubt
        header = row if odd else Line(row.number, [])
        doubt = f"; line {row.number} is not one, since {quoted(odd[0])} is not a number" if odd else ""
    return header, [], doubt


def _value_columns(header: Line, rows: list[Line], numeric: list[int], dataset: Dataset) -> list[int]:
    """The numeric columns, without those that hold ids or labels."""
    classes = {plain(name) for name in dataset.classes}
    whole = {i for i in numeric if all(float(with_point(c)) % 1 == 0 for row in rows if _is_value(c := row.cell(i)))}
    names = {i: name for i in numeric if (name := plain(header.cell(i))) not in classes}
    columns = [i for i in numeric if names.get(i) not in ID_COLUMNS] or numeric
    labels = {i for i in columns if names.get(i) in LABEL_COLUMNS[: None if dataset.classes else 5]}
    columns = [i for i in columns if i not in (labels & whole if dataset.classes else labels)] or columns
    if len(columns) > 1 and columns[0] == 0 and 0 in whole and 0 in names:
        ids = [row.cell(0) for row in rows]
        distinct = len(set(ids)) == len(ids) and not set(columns) <= whole and all(map(str.isdecimal, ids))
        if distinct or _counts(ids, dataset):
            return columns[1:]
    return columns


def _counts(ids: list[str], dataset: Dataset) -> bool:
    """Whether these number the graphs, in any order, from 0 or from 1."""
    if not all(map(_is_value, ids)):
        return False
    numbers = np.sort([float(with_point(cell)) for cell in ids])
    return any(
        np.array_equal(numbers - first, each) for each in (np.arange(len(ids)), dataset.index) for first in (0, 1)
    )


def _in_order(rows: list[Line], id_columns: list[int], dataset: Dataset) -> list[Line]:
    """The row of each graph used: by its SMILES or name, by its number, or else as the rows come."""
    columns = [[row.cell(i) for row in rows] for i in id_columns]
    for cells in columns:
        for keys in filter(None, (dataset.smiles, dataset.names)):
            if sorted(cells) == sorted(keys):
                waiting = iter(sorted(range(len(rows)), key=cells.__getitem__))
                row_of = {graph: rows[next(waiting)] for graph in sorted(range(len(keys)), key=keys.__getitem__)}
                return [row_of[graph] for graph in range(len(keys))]
    for cells in columns:
        if _counts(cells, dataset):
            rows = [rows[i] for i in np.argsort([float(with_point(cell)) for cell in cells])]
            break
    return rows if len(rows) == len(dataset) else [rows[position] for position in dataset.index]
