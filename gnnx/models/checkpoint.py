"""Weights files: reading the tensors of a checkpoint without running any code in it, and saving our own."""

import argparse
import pickle
import re
import warnings
import zipfile
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open

from gnnx.errors import InputError
from gnnx.files import atomic

Tensors = dict[str, torch.Tensor]

FORMAT_KEY, FORMAT = "gnnx", "1"
WRAPPERS = ("module", "_orig_mod")  # of DataParallel and PyG's BatchNorm, and of torch.compile
MAX_NESTING = 4
MAX_NAME_PARTS = 32
MAX_TENSORS = 5_000
MAX_NUMBERS = 50_000_000
SAVE_STATE_DICT = 'torch.save(model.state_dict(), "weights.pt")'
_LIGHTNING = (  # hyperparameters, and the classes by which Lightning 1 keys its callbacks' states
    "pytorch_lightning.utilities.parsing.AttributeDict",
    "lightning.pytorch.utilities.parsing.AttributeDict",
    "lightning_fabric.utilities.data.AttributeDict",
    "lightning.fabric.utilities.data.AttributeDict",
    "pytorch_lightning.callbacks.model_checkpoint.ModelCheckpoint",
    "pytorch_lightning.callbacks.early_stopping.EarlyStopping",
)
_NOT_A_MODEL = re.compile(r"optim|^opt$|^opt_|sched|scaler|rng|callbacks|loops|hyper_parameters", re.IGNORECASE)


@dataclass(frozen=True)
class Checkpoint:
    """Finite float64 tensors, under names freed of wrappers. `native` says that gnnx saved the file.

    A tensor that the model held under two names is one object.
    """

    path: Path
    tensors: Tensors
    native: bool = False


def read_checkpoint(path: Path) -> Checkpoint:
    """The model's tensors in a safetensors file or one written by `torch.save`, however they are nested."""
    try:
        with path.open("rb") as file:
            head = file.read(64)
    except OSError as error:
        raise InputError(f"{path}: cannot read the weights: {error.strerror}") from error
    if head.startswith(b"version https://git-lfs"):
        raise InputError(f"{path}: this is a Git LFS pointer, not the weights. Run `git lfs pull`.")
    if path.suffix.lower() != ".safetensors":
        return Checkpoint(path, _cleaned(path, _state_dict(path, _unpickle(path))))
    try:
        tensors, metadata = read_safetensors(path)
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path}: not a readable safetensors file: {error}") from error
    if not tensors:
        raise InputError(f"{path}: holds no tensors")
    if metadata.get(FORMAT_KEY, FORMAT) != FORMAT:
        raise InputError(f"{path}: saved in gnnx's weights format {metadata[FORMAT_KEY]}; this gnnx reads {FORMAT}")
    return Checkpoint(path, _cleaned(path, tensors), FORMAT_KEY in metadata)


def save_checkpoint(path: Path, tensors: Tensors) -> None:
    """Save weights atomically, marked as gnnx's own."""
    write_safetensors(path, tensors, {FORMAT_KEY: FORMAT})


def read_safetensors(path: Path) -> tuple[Tensors, dict[str, str]]:
    with safe_open(path, framework="pt") as file:
        return {name: file.get_tensor(name).clone() for name in file.offset_keys()}, file.metadata() or {}


def write_safetensors(path: Path, tensors: Tensors, metadata: dict[str, str]) -> None:
    content = safetensors.torch.save({name: t.detach().cpu().contiguous() for name, t in tensors.items()}, metadata)
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def unwrapped(name: str) -> str:
    """A tensor's or module's name without the parts that wrappers add."""
    return ".".join(part for part in name.split(".") if part and part not in WRAPPERS)


def _plain_data() -> list[Any]:
    """What checkpoints hold beside tensors and is only data.

    NumPy's values go by two names. Paths, Lightning's containers and a `defaultdict`, which torch's reader
    cannot fill, are read as inert stand-ins.
    """
    builders: list[Any] = [np.float64().__reduce__()[0], np.empty(0).__reduce__()[0]]
    numpy = [(build, f"numpy.{core}.multiarray.{build.__name__}") for build in builders for core in ("core", "_core")]
    dtypes = {type(np.dtype(code)) for code in "?bBhHiIlLqQefdU"}
    paths = [(PurePath, f"pathlib{part}.{system}Path") for part in ("", "._local") for system in ("Posix", "Windows")]
    lightning = [(OrderedDict, name) for name in _LIGHTNING]
    plain = [np.dtype, np.ndarray, argparse.Namespace, (_plain_dict, "collections.defaultdict"), dict, list, int, float]
    return [*numpy, *dtypes, *paths, *lightning, *plain]


@contextmanager
def _allowing_plain_data() -> Iterator[None]:
    """Beside what the caller allows, but for the real `defaultdict`, which importing PyG adds."""
    before = torch.serialization.get_safe_globals()
    torch.serialization.clear_safe_globals()
    torch.serialization.add_safe_globals([*(each for each in before if each is not defaultdict), *_plain_data()])
    try:
        yield
    finally:
        torch.serialization.clear_safe_globals()
        torch.serialization.add_safe_globals(before)


def _plain_dict(*factory: object) -> dict[object, object]:
    return {}


def _unpickle(path: Path) -> object:
    warned: list[warnings.WarningMessage] = []
    try:
        with warnings.catch_warnings(record=True) as warned, _allowing_plain_data():
            warnings.simplefilter("always")
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can fail in any way
        protocol = re.search(r"pickle protocol (\d+)", " ".join(str(warning.message) for warning in warned))
        if protocol and "Unsupported operand" in str(error):
            raise InputError(
                f"{path}: written with pickle protocol {protocol[1]}, which torch can read only in a way that could "
                f"run code. Save it again by torch.save, without `pickle_protocol`: {SAVE_STATE_DICT}"
            ) from error
        named = re.search(r"GLOBAL ([\w.]+) ", str(error)) if isinstance(error, pickle.UnpicklingError) else None
        if named or "TorchScript" in str(error):
            raise InputError(
                f"{path}: holds a pickled module or other object ({named[1] if named else 'TorchScript'}), and loading "
                f"it could run code. Save the state dict alone: {SAVE_STATE_DICT}"
            ) from error
        if (cause := re.search(r"WeightsUnpickler error:\s*(.+)", str(error))) and zipfile.is_zipfile(path):
            raise InputError(
                f"{path}: holds something beside tensors that torch cannot read without running code ({cause[1]}). "
                f"Save the state dict alone: {SAVE_STATE_DICT}"
            ) from error
        raise InputError(
            f"{path}: not a checkpoint that torch can read safely; it may be cut short, or another kind of file. "
            f"Save one with: {SAVE_STATE_DICT}"
        ) from error


def _state_dicts(content: object, place: tuple[str, ...], seen: set[int]) -> Iterator[tuple[str, Tensors]]:
    """Every dict of tensors that looks like a model's, with the keys that lead to it."""
    if len(place) > MAX_NESTING or id(content) in seen or not isinstance(content, Mapping | list | tuple):
        return
    seen.add(id(content))
    items = list(content.items() if isinstance(content, Mapping) else enumerate(content))
    tensors = {key: value for key, value in items if isinstance(key, str) and isinstance(value, torch.Tensor)}
    if any("weight" in key and value.dim() >= 2 for key, value in tensors.items()):
        yield "/".join(place), tensors
        return
    for key, value in items:
        if not _NOT_A_MODEL.search(str(key)):
            yield from _state_dicts(value, (*place, str(key)), seen)


def _state_dict(path: Path, content: object) -> Tensors:
    found = dict(_state_dicts(content, (), set()))
    if not found:
        raise InputError(f"{path}: holds no state dict. Save one with: {SAVE_STATE_DICT}")
    if len(found) == 1:
        return next(iter(found.values()))
    raise InputError(
        f"{path}: holds several state dicts, under {', '.join(found)}. Save the one to explain alone: {SAVE_STATE_DICT}"
    )


def _cleaned(path: Path, stored: Tensors) -> Tensors:
    tensors: Tensors = {}
    origins: dict[str, str] = {}
    converted: dict[object, torch.Tensor] = {}
    size = sum(tensor.numel() for tensor in stored.values() if not torch.nn.parameter.is_lazy(tensor))
    if len(stored) > MAX_TENSORS or size > MAX_NUMBERS:
        raise InputError(
            f"{path}: holds {len(stored):,} tensors with {size:,} numbers; "
            f"the limits are {MAX_TENSORS:,} and {MAX_NUMBERS:,}"
        )
    for name, tensor in stored.items():
        if name.endswith("num_batches_tracked"):
            continue
        if torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
            raise InputError(f"{path}: {name} has no values; the model was saved before it was initialised")
        if tensor.is_quantized or tensor.is_complex() or tensor.layout != torch.strided:
            raise InputError(f"{path}: {name} is quantised, complex or sparse; only plain real tensors can be read")
        short = unwrapped(name)
        if short in origins:
            raise InputError(f"{path}: {origins[short]} and {name} are two copies of one tensor; keep one model")
        if short.count(".") >= MAX_NAME_PARTS:
            raise InputError(f"{path}: a tensor's name has more than {MAX_NAME_PARTS} parts: {name[:80]}...")
        memory = (tensor.data_ptr(), tensor.shape, tensor.stride())
        origins[short], tensors[short] = name, converted.setdefault(memory, tensor.detach().to(torch.float64))
        if not tensors[short].isfinite().all():
            raise InputError(f"{path}: {name} holds NaN or infinity; the training that made it may have diverged")
    return tensors
