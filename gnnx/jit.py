"""How loops are compiled.

Compiled code never allocates. Its state lives in NumPy records that Python makes, so a call can stop when its budget of
work is spent and the next call carries on. Work is counted in rough nanoseconds, and never read from a clock.
"""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

Record = Any  # a NumPy structured scalar, whose fields compiled code reads as attributes
Records = Any  # an array of them

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _digest(module: str) -> str:
    """Names a module's source, and that of every module with compiled code that it imports, however indirectly."""
    sources, waiting = {}, [module]
    while waiting:
        name = waiting.pop()
        path = getattr(sys.modules.get(name), "__file__", None)
        if name not in sources and path and __name__ in (text := Path(path).read_text(encoding="utf-8")):
            sources[name] = text
            waiting += re.findall(r"^from (gnnx[\w.]*) import", text, re.MULTILINE)
    return hashlib.sha256(repr((_OPTIONS, sorted(sources.items()))).encode()).hexdigest()[:10]


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and cache it beside the source, in the user's cache or in $GNNX_CACHE.

    Numba notices edits only to the function's own file, so the cache is named after every file that it draws on.
    Compiled code must therefore import what it calls by name, as `from module import function`.
    """
    function.__qualname__ += f"_{_digest(function.__module__)}"
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    if not _cached(compiled) and (folder := os.environ.get("GNNX_CACHE")):
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(Path(folder) / "kernels")
        _cached(compiled)
        numba.config.CACHE_DIR = usual
    return compiled


def _cached(compiled: Any) -> bool:
    try:
        compiled.enable_caching()
    except RuntimeError:  # none of the folders that Numba tries can be written
        return False
    return True


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A helper too small to be worth a call."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def reducing(function: Callable[..., Any]) -> Any:
    """A helper whose sums may be taken in any order, so that they use SIMD. Infinities keep their meaning."""
    return register_jitable(fastmath={"reassoc", "contract", "nsz"}, **_OPTIONS)(function)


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
