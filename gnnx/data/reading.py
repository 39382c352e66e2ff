"""What the readers share: the limits on input, files as lines, and the choice between labels and attributes."""

import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from gnnx.errors import InputError, SpecError

MIB = 2**20
MAX_FILE_BYTES = 1024 * MIB
MAX_LINE_LENGTH = 16 * MIB
MAX_EXPANSION = 200
"""How many times its stored size a zip member may expand to, once it is larger than `FREE_EXPANSION_BYTES`."""
FREE_EXPANSION_BYTES = 32 * MIB
BLOCK_LENGTH = 2**16


@dataclass(frozen=True)
class Member:
    """A file in a zip. Some Python versions' `zipfile.Path` never returns from a name that starts with two slashes."""

    archive: zipfile.ZipFile
    info: zipfile.ZipInfo

    @property
    def name(self) -> str:
        return self.info.filename.replace("\\", "/").rpartition("/")[2]

    def __str__(self) -> str:
        return f"{self.archive.filename}/{self.info.filename}"


File = Path | Member

# zipfile raises RuntimeError for an encrypted member or an unknown compression method.
UNREADABLE = (OSError, EOFError, RuntimeError, UnicodeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def unreadable(file: object, error: Exception) -> InputError:
    return InputError(f"{file}: cannot be read: {getattr(error, 'strerror', None) or error}")


def check_size(file: File) -> None:
    if isinstance(file, Path):
        size = stored = file.stat().st_size
    else:
        size, stored = file.info.file_size, file.info.compress_size
    _check_size(file, size, stored)


def _check_size(file: File, size: int, stored: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{file}: holds {size // MIB:,} MiB, past the limit of {MAX_FILE_BYTES // MIB:,} MiB a file")
    if size > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * stored):
        raise InputError(
            f"{file}: expands to {size // MIB:,} MiB, past the limit of {MAX_EXPANSION} times its packed size. "
            "If you trust it, unpack it and give that."
        )


def read_lines(file: File) -> Iterator[str]:
    """The lines of a UTF-8 file. Bytes that are not UTF-8 become U+FFFD, which matters only in a value that is used."""
    return chain.from_iterable(_blocks(file))


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def unpacked_name(path: Path) -> Path:
    """The file's name without `.gz`."""
    return Path(path.stem if is_gzipped(path) else path.name)


def _open(file: File) -> Any:
    if isinstance(file, Member):
        return file.archive.open(file.info)
    return gzip.open(file) if is_gzipped(file) else file.open("rb")


def _blocks(file: File) -> Iterator[list[str]]:
    try:
        check_size(file)
        with io.TextIOWrapper(_open(file), encoding="utf-8-sig", errors="replace") as text:
            done = length = 0
            while block := text.read(BLOCK_LENGTH) + text.readline(MAX_LINE_LENGTH + 1):
                if "\0" in block:
                    number = done + block.count("\n", 0, block.index("\0")) + 1
                    raise InputError(f"{file}, line {number}: this is not UTF-8 text. Save the file as UTF-8.")
                length += len(block)
                if isinstance(file, Path) and is_gzipped(file):
                    _check_size(file, length, file.stat().st_size)
                lines = io.StringIO(block).readlines()
                done += len(lines)
                if len(lines[-1]) > MAX_LINE_LENGTH:
                    raise InputError(f"{file}, line {done}: past the limit of {MAX_LINE_LENGTH // MIB} MiB a line")
                yield lines
    except UNREADABLE as error:
        raise unreadable(file, error) from error


def choose_features(key: str, asked: object, source: object, labels: bool, attributes: bool) -> set[str]:
    """Which of `labels` and `attributes` the key `features` or `edge_features` asks of this file."""
    held = [kind for kind, there in (("labels", labels), ("attributes", attributes)) if there]
    if asked is None:
        return set(held[:1])
    kinds = set() if asked in ("none", "degree") else set(map(str, asked)) if isinstance(asked, tuple) else {str(asked)}
    for kind in sorted(kinds - set(held)):
        what = "node" if key == "features" else "edge"
        fix = f"Use {key}: {held[0]}" if held else f"Leave out {key}"
        lacks = f"{what} {kind}" if kind in ("labels", "attributes") else "SMILES for this featuriser"
        raise SpecError(f"{source} has no {lacks}. {fix}.", ("dataset", key))
    return kinds
