"""Training one LRP network for each split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from gnnx.data.dataset import Dataset
from gnnx.errors import SpecError
from gnnx.events import Emit, Step
from gnnx.graphs.graph import Floats, Ints
from gnnx.lrp.network import BLOCK, LrpNet, PathTensors
from gnnx.lrp.path_plan import PathPlan
from gnnx.lrp.paths import runs
from gnnx.models.isolation import find_device, isolated
from gnnx.models.split import Split
from gnnx.spec.model import ModelSpec, TrainSpec

Curves = dict[str, list[float]]
Blocks = list[tuple[Ints, PathTensors]]


def metric(dataset: Dataset) -> str:
    return "mae" if dataset.task == "regression" else "accuracy"


def score(dataset: Dataset, logits: Floats, rows: Ints) -> float:
    """The accuracy, or for regression the mean absolute error, on some of the graphs."""
    if dataset.task == "regression":
        return float(np.abs(logits[rows, 0] - dataset.targets[rows]).mean())
    return float((logits[rows].argmax(axis=1) == dataset.targets[rows]).mean())


def new_net(spec: ModelSpec, dataset: Dataset, seed: int = 0) -> LrpNet:
    with isolated(seed):
        return LrpNet(spec, dataset.width, dataset.edge_width, dataset.outputs)


def train_folds(
    spec: ModelSpec, dataset: Dataset, plan: PathPlan, splits: Sequence[Split], seed: int, emit: Emit
) -> Iterator[tuple[LrpNet, Curves]]:
    """Each split's network, pruned, on the CPU and in float64, with its curves."""
    settings = spec.train or TrainSpec()
    like = torch.zeros(0, dtype=torch.float32, device=find_device(settings.device))
    everything = _blocks(plan, like)
    for fold, split in enumerate(splits):
        rng = np.random.default_rng([seed, fold])
        net = new_net(spec, dataset, int(rng.integers(2**63))).to(like)
        trainer = _Trainer(net, settings, plan, everything, _Targets.of(dataset, split.train, net), split.train, rng)
        curves: Curves = {}
        for epoch, (loss, logits) in enumerate(trainer.epochs(), start=1):
            if not np.isfinite(logits).all():
                message = f"training diverged in epoch {epoch}; lower the learning rate, or scale the features down"
                raise SpecError(message, ("model", "train", "lr"))
            curves.setdefault("loss", []).append(loss)
            for name, rows in split._asdict().items():
                if len(rows):
                    curves.setdefault(f"{name}_{metric(dataset)}", []).append(score(dataset, logits, rows))
            place = f"fold {fold + 1} of {len(splits)}, " if len(splits) > 1 else ""
            done, total = fold * settings.epochs + epoch, len(splits) * settings.epochs
            emit(Step("Training", done, total, f"{place}loss {loss:.4f}"))
        yield trainer.finished(), curves


@dataclass(frozen=True, eq=False)
class _Targets:
    """What the network is fitted to: classes, or numbers less `centre` and over `scale`, whatever their units."""

    values: NDArray[Any]
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, dataset: Dataset, train: Ints, net: LrpNet) -> "_Targets":
        if dataset.task == "classification":
            return cls(dataset.targets)
        centre = 0.0 if net.output.bias is None else float(dataset.targets[train].mean())
        scale = float(np.sqrt(np.mean((dataset.targets[train] - centre) ** 2))) or 1.0
        return cls(((dataset.targets - centre) / scale).astype(np.float32), centre, scale)

    def losses(self, logits: Tensor, rows: Ints) -> Tensor:
        wanted = torch.as_tensor(self.values[rows], device=logits.device)
        if wanted.is_floating_point():
            return (logits[:, 0] - wanted).square()
        return functional.cross_entropy(logits, wanted, reduction="none")


@dataclass(frozen=True, eq=False)
class _Trainer:
    net: LrpNet
    settings: TrainSpec
    plan: PathPlan
    everything: Blocks
    targets: _Targets
    train: Ints
    rng: np.random.Generator

    def epochs(self) -> Iterator[tuple[float, Floats]]:
        """Train, yielding the training loss and every graph's logits after each epoch.

        With one batch, the pass that scores an epoch also gives the gradient for the next.
        """
        settings, like = self.settings, self.net.output.weight
        parameters = list(self.net.parameters())
        optimiser = torch.optim.Adam(parameters, settings.lr, weight_decay=settings.weight_decay, fused=True)
        size = min(settings.batch_size or len(self.train), len(self.train))
        whole = size == len(self.train)
        weights = np.isin(np.arange(self.plan.graphs), self.train) / len(self.train)

        def step() -> None:
            optimiser.step()
            for parameter in parameters:
                parameter.grad = None

        if whole:
            self._pass(self.everything, weights, learn=True)
        for epoch in range(1, settings.epochs + 1):
            if whole:
                step()
            else:
                for rows in np.split(self.rng.permutation(self.train), range(size, len(self.train), size)):
                    blocks = [(rows[part], batch) for part, batch in _blocks(self.plan.subset(rows), like)]
                    self._pass(blocks, weights * len(self.train) / len(rows), learn=True)
                    step()
            if epoch == settings.epochs:
                self._prune()
            yield self._pass(self.everything, weights, learn=whole)

    @torch.no_grad()
    def finished(self) -> LrpNet:
        """The network with its output in the targets' own units."""
        self.net.zero_grad()
        output = self.net.cpu().double().output
        output.weight *= self.targets.scale
        if output.bias is not None:
            output.bias.mul_(self.targets.scale).add_(self.targets.centre)
        return self.net

    def _pass(self, blocks: Blocks, weights: Floats, learn: bool) -> tuple[float, Floats]:
        """The weighted loss and the logits of the blocks' graphs. `learn` adds that loss's gradient to the net's."""
        total, outputs = 0.0, []
        for rows, batch in blocks:
            with torch.set_grad_enabled(learn):
                logits = self.net(batch)
                loss = self.targets.losses(logits, rows) @ logits.new_tensor(weights[rows])
            if learn:
                loss.backward()
            total += loss.item()
            outputs.append(logits.detach().cpu().numpy())
        return total, np.concatenate(outputs, dtype=np.float64) * self.targets.scale + self.targets.centre

    @torch.no_grad()
    def _prune(self) -> None:
        for parameter in self.net.parameters():
            parameter[parameter.abs() < self.settings.prune] = 0.0


def _blocks(plan: PathPlan, like: Tensor) -> Blocks:
    """The plan's graphs in runs, each small enough to hold its activations at once."""
    rows = np.arange(plan.graphs)
    if plan.distinct <= BLOCK:
        return [(rows, PathTensors(plan, like))]
    sizes = np.diff(plan.stages[-1].pool.indptr) * (plan.distinct // plan.stages[-1].distinct)
    return [(rows[run], PathTensors(plan.subset(rows[run]), like)) for run in runs(sizes, BLOCK)]
