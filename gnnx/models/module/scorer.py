"""A module as a `Scorer`."""

import pickle
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor, nn

from gnnx import usercode
from gnnx.errors import InputError
from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Floats
from gnnx.models.module.building import copied
from gnnx.models.module.calling import Convention, EdgesTouched, Tensors
from gnnx.models.module.precision import Coercion, converted
from gnnx.models.samples import taken

CPU = torch.device("cpu")


class Replica:
    """A copy of the module, for one thread at a time, since a `forward` may keep values on `self`."""

    def __init__(
        self, module: nn.Module, convention: Convention, dtype: torch.dtype = torch.float64, device: torch.device = CPU
    ) -> None:
        self.module = converted(copied(module, convention.place), dtype, device)
        self.convention, self.dtype, self.device = convention, dtype, device
        self._embedding: Tensor | None = None
        self._coerce = convention.coerce or device != CPU
        if convention.head:
            self.module.get_submodule(convention.head[0]).register_forward_pre_hook(self._keep)

    def tensors(self, batch: Batch) -> Tensors:
        return self.convention.tensors(batch, self.dtype, self.device)

    def forward(self, tensors: Tensors) -> tuple[Tensor, Tensor | None]:
        """All of the module's own columns, and the embedding."""
        convention, graphs, self._embedding = self.convention, len(tensors.ptr) - 1, None
        coercion = Coercion(self.dtype, self.device) if self._coerce else nullcontext()
        try:
            with torch.no_grad(), usercode.guarded(convention.place, "forward"), coercion:
                returned = convention.call(self.module, tensors)
        except EdgesTouched:
            raise InputError(
                f"{convention.place}: forward reads edge_attr on some graphs, and did not on any that gnnx tried "
                "first. Make it read edge_attr on all, or set dataset.edge_features to none."
            ) from None
        embedding = self._embedding
        fits = embedding is not None and convention.head and embedding.shape == (graphs, convention.head[1])
        return convention.read(returned, graphs), embedding if fits else None

    def __call__(self, batch: Batch) -> tuple[Floats, Floats]:
        """As a `Scorer` gives them, but not checked for NaN."""
        together = self.convention.together
        groups = np.arange(len(batch)) if together == "none" else batch.sizes
        if together == "all" or not np.ptp(groups):
            return self._scored(batch)
        order = np.argsort(groups, kind="stable")
        parts = [
            self._scored(taken(batch, rows)) for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
        ]
        outputs, embeddings = (np.concatenate(each)[np.argsort(order)] for each in zip(*parts, strict=True))
        return outputs, embeddings

    def _scored(self, batch: Batch) -> tuple[Floats, Floats]:
        try:
            outputs, embedding = self.forward(self.tensors(batch))
        except InputError:
            if self._coerce:
                raise
            self._coerce = True  # a branch that no sample took may name a precision
            return self._scored(batch)
        convention, rows = self.convention, _array(outputs)
        if convention.column is not None:
            rows = rows[:, [convention.column]]
        if convention.padded:
            rows = np.hstack([np.zeros_like(rows), rows])
        width = convention.head[1] if convention.head else 0
        return rows, np.zeros((len(batch), width)) if embedding is None else _array(embedding)

    def _keep(self, module: nn.Module, inputs: tuple[Any, ...]) -> None:
        if inputs and isinstance(inputs[0], Tensor):
            self._embedding = inputs[0].clone()


class ModuleScorer:
    """In float64 on the CPU. Any number of threads may call it, and its pickle holds the user's classes too."""

    def __init__(self, module: nn.Module, convention: Convention, fingerprint: str = "") -> None:
        self.module, self.convention, self.fingerprint = module, convention, fingerprint
        self._idle: dict[tuple[torch.dtype, torch.device], list[Replica]] = {}
        self._token = uuid.uuid4().hex
        _known[self._token] = self

    @property
    def classes(self) -> int:
        return self.convention.classes

    @cached_property
    def parameters(self) -> int:
        return sum(each.numel() for each in self.module.parameters())

    @property
    def seconds_per_node(self) -> float:
        """A guess for sizing work, which is the same on every run."""
        return 2e-6 + 2e-10 * self.parameters

    def __call__(self, batch: Batch) -> tuple[Floats, Floats]:
        return self.exactly(batch, CPU)

    def exactly(self, batch: Batch, device: torch.device) -> tuple[Floats, Floats]:
        if not len(batch):
            return np.zeros((0, self.classes)), np.zeros((0, self.convention.head[1] if self.convention.head else 0))
        with self.replica(torch.float64, device) as replica:
            outputs, embeddings = replica(batch)
        if not np.isfinite(outputs).all():
            raise self._not_finite(batch, outputs)
        return outputs, embeddings

    @contextmanager
    def replica(self, dtype: torch.dtype = torch.float64, device: torch.device = CPU) -> Iterator[Replica]:
        """Borrow one that no other thread is using."""
        idle = self._idle.setdefault((dtype, device), [])
        try:
            replica = idle.pop()
        except IndexError:
            replica = Replica(self.module, self.convention, dtype, device)
        try:
            yield replica
        finally:
            idle.append(replica)

    def _not_finite(self, batch: Batch, outputs: Floats) -> InputError:
        index = int(np.flatnonzero(~np.isfinite(outputs).all(axis=1))[0])
        arcs = (batch.arcs[:, slice(*batch.arc_ptr[index : index + 2])] - batch.node_ptr[index]).T
        listed = f"the arcs {arcs.tolist()}" if 0 < len(arcs) <= 12 else f"{len(arcs) or 'no'} arcs"
        return InputError(
            f"{self.convention.place}: forward returned {'NaN' if np.isnan(outputs[index]).any() else 'infinity'} "
            f"for a graph with {batch.sizes[index]} node{'s' * int(batch.sizes[index] != 1)} and {listed}"
        )

    @cached_property
    def _pickled(self) -> bytes:
        return usercode.dumps(self.module, self.convention.place)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self._token, self._pickled, self.convention, self.fingerprint)


_known: WeakValueDictionary[str, ModuleScorer] = WeakValueDictionary()
_latest: list[ModuleScorer] = []


def _restored(token: str, pickled: bytes, convention: Convention, fingerprint: str) -> ModuleScorer:
    """A worker builds a module once, for all its jobs. Where it came from, loading would rewrite the user's classes."""
    if (scorer := _known.get(token)) is None:
        torch.set_num_threads(1)  # a worker has a thread of its own for each core that it may use
        torch.backends.cudnn.allow_tf32 = False  # which keeps ten bits, too few for screening
        with usercode.guarded(convention.place, "loading it in a worker"), warnings.catch_warnings(action="ignore"):
            scorer = ModuleScorer(pickle.loads(pickled), convention, fingerprint)
        _known[token], _latest[:] = scorer, [scorer]
    return scorer


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().to(CPU, torch.float64, copy=True).numpy()
