"""Training declared layers with Adam, on the cross-entropy or, for a regression, the squared error."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gnnx.data.dataset import Dataset
from gnnx.errors import SpecError
from gnnx.events import Emit, Step
from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Ints
from gnnx.models.architecture import Architecture
from gnnx.models.cache import Trained
from gnnx.models.checkpoint import Tensors
from gnnx.models.isolation import find_device, isolated
from gnnx.models.model import DeclaredModel
from gnnx.models.propagation import PygPropagation, SparsePropagation, chunks
from gnnx.models.split import Split
from gnnx.spec.model import BATCH_SIZE, TrainSpec

RECIPE = 1  # part of the cache's key: raise it when training gives other weights for the same spec


def train(
    architecture: Architecture, settings: TrainSpec, dataset: Dataset, split: Split, seed: int, emit: Emit
) -> Trained:
    """The pruned weights after the last epoch, with the curves as the record."""
    if not architecture.blocks:
        raise SpecError("a pool alone, with no output layer, has nothing to train", ("model", "output"))
    device, rng = find_device(settings.device), np.random.default_rng(seed)
    held_out = [(rows, dataset.take(rows)) for rows in chunks(dataset, split.test, architecture.widest)]
    curves: dict[str, list[float]] = defaultdict(list)
    with isolated(seed):
        model, loss = DeclaredModel(architecture).to(device), _Loss(architecture, dataset, split)
        optimiser = torch.optim.Adam(model.parameters(), settings.lr, weight_decay=settings.weight_decay, fused=True)
        for epoch in range(1, settings.epochs + 1):
            groups = _groups(rng.permutation(split.train), settings.batch_size or BATCH_SIZE)
            scores = _epoch(model, ((rows, dataset.take(rows)) for rows in groups), loss, device, optimiser)
            if held_out:
                scores |= {f"test_{name}": score for name, score in _epoch(model, held_out, loss, device).items()}
            if not all(map(math.isfinite, scores.values())):
                raise _diverged(epoch, settings)
            for name, score in scores.items():
                curves[name].append(score)
            emit(Step("Training", epoch, settings.epochs, f"loss {scores['loss']:.4f}"))
        for parameter in model.parameters():
            parameter.data[parameter.abs() < settings.prune] = 0
    tensors = {name: tensor.cpu() for name, tensor in model.state_dict().items() if name in architecture.shapes}
    tensors = loss.in_own_units(tensors)
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise _diverged(settings.epochs, settings)
    return Trained(tensors, dict(curves))


class _Loss:
    """A regression is fitted to `(target - centre) / scale`, as far as the output layer can undo that afterwards."""

    def __init__(self, architecture: Architecture, dataset: Dataset, split: Split) -> None:
        self.regression = dataset.task == "regression"
        self.last = next((block for block in architecture.head if block.label == "output"), None)
        self.centre, self.scale = 0.0, 1.0
        if self.regression and self.last:
            seen = dataset.targets[split.train]
            self.centre = float(seen.mean()) if self.last.bias else 0.0
            self.scale = float(np.sqrt(np.square(seen - self.centre).mean())) or 1.0
        self.targets = torch.as_tensor(dataset.targets)
        if self.regression:
            self.targets = ((self.targets - self.centre) / self.scale).float()

    def __call__(self, outputs: Tensor, rows: Ints) -> Tensor:
        targets = self.targets[rows].to(outputs.device)
        if self.regression:
            return functional.mse_loss(outputs[:, 0], targets)
        return functional.cross_entropy(outputs, targets)

    def scores(self, outputs: Tensor, rows: Ints) -> dict[str, float]:
        loss = {"loss": self(outputs, rows).item()}
        if self.regression:
            return loss | {"mae": self.scale * functional.l1_loss(outputs[:, 0], self.targets[rows]).item()}
        return loss | {"accuracy": int((outputs.argmax(1) == self.targets[rows]).sum()) / len(rows)}

    def in_own_units(self, tensors: Tensors) -> Tensors:
        if not (self.regression and self.last):
            return tensors
        shifts = {f"{self.last.name}.weight": 0.0, f"{self.last.name}.bias": self.centre}
        return {name: t.double() * self.scale + shifts[name] if name in shifts else t for name, t in tensors.items()}


def _groups(rows: Ints, size: int) -> list[Ints]:
    """The rows of each step. A lone last graph joins the step before, since one graph has no batch statistics."""
    return np.split(rows, range(size, len(rows) - (size > 1), size))


def _epoch(
    model: DeclaredModel,
    batches: Iterable[tuple[Ints, Batch]],
    loss: _Loss,
    device: torch.device,
    optimiser: torch.optim.Optimizer | None = None,
) -> dict[str, float]:
    """The scores over the batches, with a step after each if there is an optimiser."""
    propagation = SparsePropagation if device.type == "cpu" else PygPropagation
    gathered, seen = [], []
    model.train(optimiser is not None)
    with torch.set_grad_enabled(model.training):
        for rows, batch in batches:
            outputs, _ = model(propagation(batch, device, torch.float32))
            if optimiser is not None:
                optimiser.zero_grad()
                loss(outputs, rows).backward()
                optimiser.step()
            gathered.append(outputs.detach())
            seen.append(rows)
    return loss.scores(torch.cat(gathered).cpu(), np.concatenate(seen))


def _diverged(epoch: int, settings: TrainSpec) -> SpecError:
    return SpecError(
        f"training diverged to NaN or infinity in epoch {epoch}. Try a learning rate below {settings.lr:g}, "
        "`norm: batch`, or smaller node features.",
        ("model", "train", "lr"),
    )
