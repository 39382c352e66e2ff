"""SDF files. RDKit reads each record, and its SMILES then goes the way of a table's."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gnnx.data.delimited import with_decimal_points
from gnnx.data.molecules import Compound
from gnnx.data.reading import read_lines
from gnnx.data.smiles import rejection
from gnnx.data.table import Header
from gnnx.errors import InputError, SpecError
from gnnx.spec.dataset import DatasetSpec

PROPERTY = re.compile(r"^>[^<\n]*<([^\n]*)>[^\n]*\n([^\n]*)", re.MULTILINE)
COUNTS = re.compile(r".*V[23]000\s*", re.IGNORECASE)


@dataclass(frozen=True)
class _Record:
    line: int
    block: str
    properties: dict[str, str]


def read_sdf(path: Path, spec: DatasetSpec) -> list[Compound]:
    """One entry a record. Its name is its title, or else a property called `name`, `id` or the like."""
    if spec.smiles is not None:
        raise SpecError(f"smiles names a column of a table, and {path} holds structures", ("dataset", "smiles"))
    records = list(_records(path))
    if not any("M  END" in record.block for record in records):
        raise InputError(f"{path}: " + ("is not an SDF file, since no line is 'M  END'" if records else "is empty"))
    header = Header(str(path), list(dict.fromkeys(key for record in records for key in record.properties)), "property")
    if not header.names:
        raise InputError(f"{path}: its records have no properties, and one must hold the label")
    label = header.label(spec, None)
    named = header.name(spec, label)
    cells = [(record.line, record.properties.get(header.names[label], "")) for record in records]
    compounds = []
    for number, (record, value) in enumerate(zip(records, with_decimal_points(path, cells), strict=True), 1):
        if "\ufffd" in value:
            raise InputError(f"{path}, line {record.line}: the label is not UTF-8 text. Save the file as UTF-8.")
        title = "" if spec.name_column else record.block.partition("\n")[0].strip()
        name = title or ("" if named is None else record.properties.get(header.names[named], ""))
        smiles, fault = _smiles(record.block)
        compounds.append(Compound(f"record {number} (line {record.line})", smiles, value, name, fault))
    return compounds


def _records(path: Path) -> Iterator[_Record]:
    start, lines = 1, list[str]()
    for number, line in enumerate(read_lines(path), 1):
        if not line.startswith("$$$$"):
            lines.append(line)
            continue
        if any(map(str.strip, lines)):
            yield _record(start, lines)
        start, lines = number + 1, []
    if any(map(str.strip, lines)):
        yield _record(start, lines)


def _record(start: int, lines: list[str]) -> _Record:
    """Three lines stand above the counts. Editors add empty lines there, and strip an empty title."""
    counts = next((i for i, line in enumerate(lines) if COUNTS.fullmatch(line)), 3)
    block, end, rest = "".join(["\n"] * (3 - counts) + lines[max(counts - 3, 0) :]).partition("M  END")
    return _Record(start, f"{block}{end}\n", {key.strip(): value.strip() for key, value in PROPERTY.findall(rest)})


def _smiles(block: str) -> tuple[str, str | None]:
    """The SMILES, or why there is none."""
    from rdkit import Chem, rdBase

    from gnnx.graphs.chemistry import LARGEST_SMILES

    with rdBase.BlockLogs():
        if (mol := Chem.MolFromMolBlock(block)) is None:
            unchecked = Chem.MolFromMolBlock(block, sanitize=False)
            return "", "RDKit cannot read its atom and bond lines" if unchecked is None else rejection(unchecked)
        if not 0 < mol.GetNumAtoms() <= LARGEST_SMILES:
            return "", f"it has {mol.GetNumAtoms():,} atoms, and a molecule may have 1 to {LARGEST_SMILES:,}"
        return Chem.MolToSmiles(mol), None
