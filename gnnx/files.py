"""Where gnnx keeps files, and how it writes them."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from gnnx.errors import GnnxError, InputError, UsageError

DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
"""Failures to write that are the disk's, and not those of a path given wrongly."""


def unwritable(what: object, error: OSError) -> GnnxError:
    """The error for a file that the user asked for and that cannot be written."""
    return (InputError if error.errno in DISK_FAULTS else UsageError)(f"cannot write {what}: {error.strerror}")


def cache_dir() -> Path:
    """The root of every cache: `$GNNX_CACHE`, or the platform's cache folder."""
    return Path(os.environ.get("GNNX_CACHE") or platformdirs.user_cache_dir("gnnx")).expanduser()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, and move it onto `path` once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.part{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
