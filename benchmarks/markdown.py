"""Markdown for the benchmarks' figures, and their marked sections of the manual."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from gnnx.errors import InputError
from gnnx.files import atomic

DOCS = Path(__file__).resolve().parents[1] / "docs"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def around(docs: Path, name: str) -> tuple[str, str]:
    """The text of benchmarks.md up to a marked section, and from the end of it."""
    page, begin, end = docs / "benchmarks.md", f"<!-- {name}: begin -->", f"<!-- {name}: end -->"
    before, _, rest = page.read_text(encoding="utf-8").partition(begin)
    _, marked, after = rest.partition(end)
    if not marked:
        raise InputError(f"{page} needs the lines {begin} and {end}")
    return before + begin, end + after


def rewrite(docs: Path, name: str, *paragraphs: str) -> None:
    before, after = around(docs, name)
    with atomic(docs / "benchmarks.md") as scratch:
        scratch.write_text("\n\n".join((before, *paragraphs, after)), encoding="utf-8")
