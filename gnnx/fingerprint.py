"""A digest of an object's content, for naming what was computed from it."""

import hashlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cached_property

import numpy as np


def fingerprint(content: object) -> str:
    """Equal for equal content, however its parts are shared in memory.

    It reads arrays, containers, dataclasses and plain objects, leaving out what they cache. An object with a
    `fingerprint` of its own is taken at its word.
    """
    known: dict[int, tuple[object, str]] = {}

    def digest(part: object) -> str:
        if isinstance(part, np.generic):
            part = part.item()
        if part is None or isinstance(part, str | bytes | int | float | slice | range):
            return repr(part)
        if id(part) not in known:
            known[id(part)] = part, hashlib.sha256(described(part)).hexdigest()
        return known[id(part)][1]

    def described(part: object) -> bytes:
        if isinstance(part, np.ndarray):
            return f"{part.dtype}{part.shape}".encode() + part.tobytes()
        if isinstance(part, tuple | list):
            return ",".join(map(digest, part)).encode()
        if isinstance(part, set | frozenset | Mapping):
            return ",".join(sorted(map(digest, part.items() if isinstance(part, Mapping) else part))).encode()
        return f"{type(part).__name__}({getattr(part, 'fingerprint', None) or digest(_state(part))})".encode()

    return digest(content)


def _state(part: object) -> list[object]:
    if is_dataclass(part):
        return [getattr(part, field.name) for field in fields(part)]
    kind = type(part)
    return [item for item in vars(part).items() if not isinstance(getattr(kind, item[0], None), cached_property)]
