"""Training a classifier with Adam on the cross-entropy."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import torch
from torch.nn import functional

from gnnx.data.dataset import Dataset
from gnnx.errors import SpecError
from gnnx.events import Emit, Step
from gnnx.graphs.graph import Ints
from gnnx.models.batches import Batch, Batcher, PygStructure, SparseStructure
from gnnx.models.cache import Trained
from gnnx.models.isolation import find_device, isolated
from gnnx.models.model import Classifier
from gnnx.models.plan import Plan
from gnnx.models.split import Split
from gnnx.spec.model import BATCH_SIZE, TrainSpec

RECIPE = 1  # part of the cache's key: raise it when training gives other weights for the same spec


def train(plan: Plan, settings: TrainSpec, dataset: Dataset, split: Split, seed: int, emit: Emit) -> Trained:
    """The pruned weights after the last epoch, with the curves as the record."""
    device, rng, batcher = find_device(settings.device), np.random.default_rng(seed), Batcher(dataset)
    held_out = list(batcher.chunks(split.test, plan))
    curves: dict[str, list[float]] = defaultdict(list)
    with isolated(seed):
        model = Classifier(plan).to(device)
        optimiser = torch.optim.Adam(model.parameters(), settings.lr, weight_decay=settings.weight_decay, fused=True)
        for epoch in range(1, settings.epochs + 1):
            groups = _groups(rng.permutation(split.train), settings.batch_size or BATCH_SIZE)
            scores = {}
            scores["loss"], scores["accuracy"] = _epoch(model, map(batcher.take, groups), dataset, device, optimiser)
            if held_out:
                scores["test_loss"], scores["test_accuracy"] = _epoch(model, held_out, dataset, device)
            if not all(map(math.isfinite, scores.values())):
                raise _diverged(epoch, settings)
            for name, score in scores.items():
                curves[name].append(score)
            emit(Step("Training", epoch, settings.epochs, f"loss {scores['loss']:.4f}"))
        for parameter in model.parameters():
            parameter.data[parameter.abs() < settings.prune] = 0
    tensors = {name: tensor.cpu() for name, tensor in model.state_dict().items() if name in plan.shapes}
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise _diverged(settings.epochs, settings)
    return Trained(tensors, dict(curves))


def _groups(rows: Ints, size: int) -> list[Ints]:
    """The rows of each step. A lone last graph joins the step before, since one graph has no batch statistics."""
    return np.split(rows, range(size, len(rows) - (size > 1), size))


def _epoch(
    model: Classifier,
    batches: Iterable[Batch],
    dataset: Dataset,
    device: torch.device,
    optimiser: torch.optim.Optimizer | None = None,
) -> tuple[float, float]:
    """The mean loss and the accuracy over the batches, with a step after each if there is an optimiser."""
    structure = SparseStructure if device.type == "cpu" else PygStructure
    outputs, rows = [], []
    model.train(optimiser is not None)
    with torch.set_grad_enabled(model.training):
        for batch in batches:
            features = torch.as_tensor(batch.features, dtype=torch.float32, device=device)
            logits, _ = model(features, structure(batch, device))
            if optimiser is not None:
                optimiser.zero_grad()
                functional.cross_entropy(logits, torch.as_tensor(dataset.targets[batch.rows], device=device)).backward()
                optimiser.step()
            outputs.append(logits.detach())
            rows.append(batch.rows)
    logits, targets = torch.cat(outputs).cpu(), torch.as_tensor(dataset.targets[np.concatenate(rows)])
    return functional.cross_entropy(logits, targets).item(), int((logits.argmax(1) == targets).sum()) / len(targets)


def _diverged(epoch: int, settings: TrainSpec) -> SpecError:
    return SpecError(
        f"training diverged to NaN or infinity in epoch {epoch}. Try a learning rate below {settings.lr:g}, "
        "`norm: batch`, or smaller node features.",
        ("model", "train", "lr"),
    )
