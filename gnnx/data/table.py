"""Tables of molecules: one SMILES and one label a row. A `.smi` file is one that needs no header."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from gnnx.data.delimited import NAME_COLUMNS, SEPARATORS, Line, plain, read_rows, split, with_decimal_points, with_point
from gnnx.data.labels import is_number, listing, quoted
from gnnx.data.molecules import Compound
from gnnx.data.reading import read_lines, unpacked_name
from gnnx.data.smiles import parse_pattern
from gnnx.errors import InputError, SpecError
from gnnx.spec.dataset import DatasetSpec

HEADER_LINES = 50
HEADERLESS = (".smi", ".smiles", ".ism", ".can")
SMILES_COLUMNS = ("smiles", "canonical_smiles", "smi", "mol")
LABEL_COLUMNS = ("label", "class", "target", "y")


class UnnamedLabelError(SpecError):
    """Several columns could hold the label."""

    def __init__(self, message: str, candidates: list[str]) -> None:
        super().__init__(message, ("dataset",))
        self.candidates = candidates


@dataclass(frozen=True)
class Header:
    """The names of a file's columns or properties. `where` starts a message about them."""

    where: str
    names: list[str]
    noun: str = "column"

    def find(self, name: str) -> int | None:
        found = [i for i, cell in enumerate(self.names) if cell == name]
        found = found or [i for i, cell in enumerate(self.names) if plain(cell) == plain(name)]
        if len(found) > 1:
            raise InputError(f"{self.where}: {len(found)} {self.noun}s are called {quoted(name)}. Rename one.")
        return found[0] if found else None

    def require(self, name: str, besides: int | None = None) -> int:
        if (found := self.find(name)) is None:
            raise InputError(f"{self.where}: no {self.noun} is called {quoted(name)}; it has {self._listed(besides)}")
        return found

    def label(self, spec: DatasetSpec, smiles: int | None) -> int:
        if spec.label is not None:
            if (label := self.require(spec.label, smiles)) == smiles:
                raise SpecError("label and smiles name the same column", ("dataset", "label"))
            return label
        others = [i for i, name in enumerate(self.names) if name and i != smiles]
        likely = [i for i in others if plain(self.names[i]) in LABEL_COLUMNS] or others
        if len(likely) != 1:
            message = f"Set dataset.label to the {self.noun} that holds the label. {self.where} has"
            raise UnnamedLabelError(f"{message} {self._listed(smiles)}", [self.names[i] for i in likely])
        return likely[0]

    def name(self, spec: DatasetSpec, label: int) -> int | None:
        if spec.name_column is not None:
            return self.require(spec.name_column)
        spelled = [plain(name) if i != label else "" for i, name in enumerate(self.names)]
        return next((spelled.index(name) for name in NAME_COLUMNS if name in spelled), None)

    def _listed(self, besides: int | None) -> str:
        return listing([name for i, name in enumerate(self.names) if name and i != besides]) or "none"


def read_table(path: Path, spec: DatasetSpec) -> list[Compound]:
    """One entry for each row below the header that holds data."""
    lines = list(islice(read_lines(path), HEADER_LINES))
    if not any(line.strip() for line in lines):
        raise InputError(f"{path}: is empty")
    wanted = SMILES_COLUMNS if spec.smiles is None else (plain(spec.smiles),)
    if (found := _find_header(lines, wanted)) is None:
        if unpacked_name(path).suffix.lower() in HEADERLESS and spec.smiles is None:
            return _read_headerless(path, lines, spec)
        widest = max((split(line, separator) for line in lines for separator in SEPARATORS[:-1]), key=len)
        raise InputError(
            f"{path}: no header in the first {HEADER_LINES} lines has a column {quoted(spec.smiles or 'smiles')} "
            f"beside a label column. The columns seem to be {listing(widest)}. "
            "Name yours with dataset.smiles and dataset.label."
        )
    top, separator = found
    header = Header(f"{path}, line {top.number}", top.cells)
    names = SMILES_COLUMNS if spec.smiles is None else (spec.smiles,)
    smiles = next(column for name in names if (column := header.find(name)) is not None)
    label = header.label(spec, smiles)
    # Tables joined end to end repeat their header.
    rows = [row for row in read_rows(path, separator, top.number) if row.cells != top.cells]
    if not rows:
        raise InputError(f"{path}: has no rows below its header, on line {top.number}")
    return _compounds(path, rows, len(top.cells), (smiles, label, header.name(spec, label)))


def _find_header(lines: list[str], wanted: Sequence[str]) -> tuple[Line, str] | None:
    """The first line that names the SMILES column beside another, with the separator that makes it so.

    Spaces are tried last, since a title may well have the word SMILES in it.
    """
    for separators in (SEPARATORS[:-1], SEPARATORS[-1:]):
        for number, line in enumerate(lines, 1):
            for separator in separators:
                names = split(line, separator)
                if len(names) > 1 and any(plain(name) in wanted for name in names):
                    return Line(number, names), separator
    return None


def _read_headerless(path: Path, lines: list[str], spec: DatasetSpec) -> list[Compound]:
    """The SMILES comes first. The other columns go by their numbers, and a label is a number or a word that recurs."""
    starts = (
        (number, separator)
        for number, line in enumerate(lines)
        for separator in "\t,;| "
        if len(cells := split(line, separator)) > 1 and _is_smiles(cells[0])
    )
    after, separator = next(starts, (0, ""))
    unlabelled = f"{path}: has no column of labels. Write each molecule's label after its SMILES."
    if not separator:
        raise InputError(unlabelled)
    # What stands above is a title, unless it has the cells of a row.
    width = len(split(lines[after], separator))
    while after and len(split(lines[after - 1], separator)) == width and separator != " ":
        after -= 1
    rows = [row for row in read_rows(path, separator, after) if not row.cells[0].startswith("#")]
    counts = [len(row.cells) for row in rows]
    width = max(set(counts), key=counts.count)
    header = Header(str(path), ["", *map(str, range(1, width))])
    likely = [column for column in range(1, width) if _holds_labels([row.cell(column) for row in rows])]
    if spec.label is None and not likely:
        raise InputError(unlabelled)
    label = likely[0] if spec.label is None and len(likely) == 1 else header.label(spec, 0)
    others = (column for column in range(1, width) if column != label)
    name = next(others, None) if spec.name_column is None else header.require(spec.name_column)
    return _compounds(path, rows, width, (0, label, name))


def _is_smiles(text: str) -> bool:
    try:
        parse_pattern(text)
    except ValueError:
        return False
    return True


def _holds_labels(cells: list[str]) -> bool:
    numbers = sum(is_number(with_point(cell)) for cell in cells)
    return 2 * numbers > len(cells) or len(set(cells)) <= max(2, len(cells) // 2)


def _compounds(path: Path, rows: list[Line], width: int, columns: tuple[int, int, int | None]) -> list[Compound]:
    smiles, label, name = columns
    whole = [len(row.cells) <= width for row in rows]
    for row in rows:
        if "\ufffd" in row.cell(label):
            raise InputError(f"{path}, line {row.number}: the label is not UTF-8 text. Save the file as UTF-8.")
    labels = with_decimal_points(
        path, [(row.number, row.cell(label) * ok) for row, ok in zip(rows, whole, strict=True)]
    )
    return [
        Compound(
            f"row {position + 1} (line {row.number})",
            row.cell(smiles),
            labels[position],
            " ".join(row.cell(name).split()),
            None if whole[position] else f"it has {len(row.cells)} cells, but the table has {width} columns",
        )
        for position, row in enumerate(rows)
    ]
