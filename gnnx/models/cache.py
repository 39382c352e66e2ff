"""Trained weights on disk, one file an entry.

An entry appears atomically and carries a checksum. Runs at once may both train, and then write the same thing;
a run that is killed leaves no entry; a damaged entry is trained again.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from gnnx.events import Emit, Note
from gnnx.files import cache_dir
from gnnx.models.checkpoint import Tensors, read_safetensors, write_safetensors


@dataclass(frozen=True)
class Trained:
    """What training leaves: CPU tensors, and anything else worth keeping, such as curves, as JSON values."""

    tensors: Tensors
    record: dict[str, Any]


def cached(key: object, train: Callable[[], Trained], emit: Emit) -> Trained:
    """The entry for `key`, trained and stored if there is none.

    `key` is any JSON value that fixes the outcome: the dataset's content, the model, the seed, and a number
    to raise whenever the training code changes what it computes.
    """
    name = hashlib.sha256(json.dumps([key, torch.__version__], sort_keys=True).encode()).hexdigest()[:32]
    path = cache_dir() / "models" / f"{name}.safetensors"
    try:
        entry = _read(path)
    except (FileNotFoundError, NotADirectoryError):
        pass
    except (OSError, SafetensorError, KeyError, ValueError):
        emit(Note(f"The cached weights in {path} are damaged; training again."))
    else:
        emit(Note("Using the cached weights of an earlier training."))
        return entry
    entry = train()
    record = json.dumps(entry.record)
    try:
        write_safetensors(path, entry.tensors, {"record": record, "checksum": _checksum(entry.tensors, record)})
    except OSError as error:
        emit(Note(f"The trained weights could not be cached: {error}"))
    return Trained(dict(sorted(entry.tensors.items())), json.loads(record))


def _read(path: Path) -> Trained:
    tensors, metadata = read_safetensors(path)
    if metadata["checksum"] != _checksum(tensors, metadata["record"]):
        raise ValueError("wrong checksum")
    return Trained(dict(sorted(tensors.items())), json.loads(metadata["record"]))


def _checksum(tensors: Tensors, record: str) -> str:
    digest = hashlib.sha256(record.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode())
        digest.update(tensor.detach().numpy().tobytes())
    return digest.hexdigest()
