"""Fonts for users' text in PNG files, which unlike a browser do not look for one themselves."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from matplotlib import font_manager

FAMILY = "DejaVu Sans"


def typeset(text: str) -> tuple[str, list[str]]:
    """The text, with its code point for each character that no installed font has, and the families that it needs."""
    found = [_family_with(char) for char in text]
    spelled = "".join(char if family else f"[U+{ord(char):04X}]" for char, family in zip(text, found, strict=True))
    return spelled, list(dict.fromkeys([FAMILY, *filter(None, found)]))


@contextmanager
def quiet_fonts() -> Iterator[None]:
    """Matplotlib warns of each font that lacks the weight asked for."""
    log = logging.getLogger(font_manager.__name__)
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


@cache
def _family_with(char: str) -> str | None:
    if char.isascii():
        return FAMILY
    # The font of last resort has a box for every character.
    installed = {font.name for font in font_manager.fontManager.ttflist if "last resort" not in font.name.lower()}
    families = sorted(installed, key=lambda name: (name != FAMILY, "sans" not in name.lower(), name))
    return next((family for family in families if ord(char) in _characters(family)), None)


@cache
def _characters(family: str) -> frozenset[int]:
    # Matplotlib's own fonts for mathematics keep other shapes at the places of letters.
    if not family.startswith(("cm", "STIX")):
        with quiet_fonts(), suppress(OSError, RuntimeError, ValueError):
            wanted = font_manager.FontProperties(family=[family])
            font = font_manager.get_font(font_manager.findfont(wanted, fallback_to_default=False))
            return frozenset(font.get_charmap() if font.scalable else ())
    return frozenset()
