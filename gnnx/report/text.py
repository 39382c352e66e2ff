"""Names and numbers as text."""

import io
import math
from collections.abc import Sequence
from typing import IO

UNKNOWN = "-"


def plain(text: str) -> str:
    """Users' text with control characters spelled out, so that it cannot steer a terminal or break an XML file."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def spell_out_the_unwritable(stream: IO[str]) -> None:
    """Have a stream write an escape, such as \\u6bd2, for a character that its encoding lacks."""
    if isinstance(stream, io.TextIOWrapper) and stream.errors != "backslashreplace":
        stream.reconfigure(errors="backslashreplace")


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def number(value: float | None) -> str:
    """Three decimals, or three significant figures for a value that they would misstate."""
    if value is None or not math.isfinite(value):
        return UNKNOWN
    return f"{value + 0.0:.3f}" if value == 0 or 0.001 <= abs(value) < 1e6 else f"{value:.2e}"


def vector(values: Sequence[float]) -> str:
    return ", ".join(f"{value + 0.0:.3g}" for value in values)


def percent(share: float) -> str:
    """Never rounded to 0% or 100%, which would say none or all."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.2f} s" if seconds < 10 else f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest:02} s"
    return f"{minutes // 60} h {minutes % 60:02} min" if minutes < 48 * 60 else f"{minutes // (24 * 60):,} days"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def label(value: str | float) -> str:
    """A class name, or the number that regression predicts."""
    return plain(value) if isinstance(value, str) else f"{value:.4g}"
