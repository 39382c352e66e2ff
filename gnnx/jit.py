"""How the search's loops are compiled.

Compiled code never allocates. Its state lives in NumPy records that Python makes, so a call can stop when its budget of
work is spent and the next call carries on. Work is counted in rough nanoseconds, and never read from a clock.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

Record = Any  # a NumPy structured scalar, whose fields compiled code reads as attributes
Records = Any  # an array of them

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _digest() -> str:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(b"".join(text for text in sources if b"gnnx.jit" in text)).hexdigest()[:10]


_DIGEST = _digest()


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and cache it on disk.

    Numba notices edits only to the function's own file, so the cache is named after every file with compiled code.
    """
    function.__qualname__ += f"_{_DIGEST}"
    return numba.njit(function, cache=True, nogil=True, **_OPTIONS)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A helper too small to be worth a call."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def layout(integers: str = "", floats: str = "", **arrays: tuple[type, int | tuple[int, ...]]) -> np.dtype:
    """A record type from the names of its scalar fields, and the type and shape of each array field."""
    fields: list[Any] = [(name, np.int64) for name in integers.split()]
    fields += [(name, np.float64) for name in floats.split()]
    return np.dtype(fields + [(name, *form) for name, form in arrays.items()], align=True)


def record(dtype: np.dtype, **values: Any) -> Record:
    """A record that is zero but for the values given."""
    made = np.zeros(1, dtype)[0]
    for name, value in values.items():
        made[name] = value
    return made
