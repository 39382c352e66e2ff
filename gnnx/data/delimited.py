"""Delimited text as people save it: the one reader behind tables of molecules and tables of logits."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from gnnx.data.labels import is_number, quoted
from gnnx.data.reading import read_lines
from gnnx.errors import InputError

SEPARATORS = ",;\t| "
NAME_COLUMNS = (
    *("name", "names", "compound_name", "molecule_name", "mol_name", "drug_name", "compound", "drug", "title"),
    *("compound_id", "molecule_id", "mol_id", "drug_id", "molecule_chembl_id", "chembl_id", "cid", "iupac", "id"),
)


@dataclass(frozen=True)
class Line:
    """A row of a table, and the line that it starts on. Its cells are stripped, and none is left empty at the end."""

    number: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


def plain(name: str) -> str:
    """A column's name without letter case, a comment mark or odd spacing."""
    return re.sub(r"[\s_-]+", "_", name.strip().lstrip("#").strip()).casefold()


def split(text: str, separator: str) -> list[str]:
    """The cells of one line, whatever its quotes."""
    return _cells(next(csv.reader([text[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), []))


def read_rows(path: Path, separator: str, after: int = 0) -> Iterator[Line]:
    """The rows that hold anything, from the line below `after` on."""
    lines = islice(read_lines(path), after, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = after + 1
    try:
        for cells in map(_cells, reader):
            if cells:
                yield Line(number, cells)
            number = after + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {number}: check the quotes in the row that starts here ({error})") from error


def _cells(row: list[str]) -> list[str]:
    cells = [cell.strip().lstrip("\ufeff") for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def with_point(cell: str) -> str:
    """A number with a decimal comma or a typeset minus, as Python writes it."""
    return cell.replace("−", "-").replace(",", ".")


def with_decimal_points(path: Path, cells: Sequence[tuple[int, str]]) -> list[str]:
    """A column of (line, text), with decimal commas as points. A number that may group thousands is refused."""
    numeric = re.compile(r"[+−-]?\d[\d.,' \u00a0\u202f]*([eE][+-]?\d+)?")
    odd = [(line, text) for line, text in cells if numeric.fullmatch(text) and not is_number(text.replace("−", "-"))]
    if odd:
        grouped = [(line, text) for line, text in odd if not is_number(with_point(text))]
        doubtful = all(re.fullmatch(r"[+−-]?[1-9]\d{0,2},\d{3}", text) for _, text in odd)
        if grouped or doubtful or any("." in text and is_number(text) for _, text in cells):
            line, text = (grouped or odd)[0]
            raise InputError(
                f"{path}, line {line}: the number {quoted(text)} is ambiguous. "
                "Write numbers with a decimal point and no thousands separator."
            )
    commas = {text for _, text in odd}
    return [with_point(text) if text in commas else text for _, text in cells]
