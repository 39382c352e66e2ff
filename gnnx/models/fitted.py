"""What the runner knows of a model, however it was made, and what the model says about the dataset."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from gnnx.data.dataset import Dataset
from gnnx.graphs.batch import Batch, Scorer
from gnnx.graphs.graph import Floats, Ints
from gnnx.models.checkpoint import save_checkpoint
from gnnx.models.split import Split
from gnnx.network.network import Network

Scores = dict[str, float | None]


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model with its weights. `logits` and `embeddings` have a row for each graph of the dataset."""

    scorer: Scorer
    """The torch model in float64, on its own input rows. Every reported number comes from it."""
    network_at: Callable[[int], Network | None]
    """Its operations for graphs of so many nodes, on the same rows, or None if it cannot be traced."""
    dataset: Dataset
    logits: Floats
    embeddings: Floats
    parameters: int
    tensors: Mapping[str, torch.Tensor]
    """The state dict that a run folder keeps."""
    untraced: str | None = None
    """What stood in the way of tracing."""
    reads_edges: bool = False
    invariant: bool = True
    """False if its output was seen to depend on the numbering of nodes, on the rest of the batch, or on chance."""
    invariant_on: Callable[[Batch], bool] = lambda batch: True
    """The same test on some more graphs, in the model's own rows."""
    shifted: bool = False
    """Whether the network's outputs are the scorer's only up to a constant a graph, as before a log-softmax."""
    code_hash: str | None = None
    searcher: Callable[[str], Scorer] | None = None
    """The scorer that search should use on a device, if not `scorer`."""
    split: Split | None = None
    """None for given weights, which count every graph as a training graph."""
    curves: dict[str, list[float]] = field(default_factory=dict)
    """`loss` and `accuracy` or `mae`, gathered during each epoch, and the same with `test_`, taken after it."""
    matches: list[tuple[str, str]] = field(default_factory=list)
    """Each declared layer, with its module in the weights file."""

    @property
    def train_index(self) -> Ints:
        return np.arange(len(self.dataset)) if self.split is None else self.split.train

    @property
    def test_index(self) -> Ints:
        return np.arange(0) if self.split is None else self.split.test

    @property
    def accuracy(self) -> Scores | None:
        """None for a regression."""
        if self.dataset.task == "regression":
            return None
        return self._means(self.logits.argmax(axis=1) == self.dataset.targets)

    @property
    def mae(self) -> Scores | None:
        """The mean absolute error of a regression."""
        if self.dataset.task != "regression":
            return None
        return self._means(np.abs(self.logits[:, 0] - self.dataset.targets))

    def save(self, path: Path) -> None:
        """Write the weights as safetensors, in float32 if that loses nothing. `model.weights` loads them back."""
        exact = all(torch.equal(t.float().to(t.dtype), t) for t in self.tensors.values() if t.is_floating_point())
        shrunk = {name: t.float() if exact and t.is_floating_point() else t for name, t in self.tensors.items()}
        save_checkpoint(path, {name: tensor.clone() for name, tensor in shrunk.items()})

    def _means(self, values: Floats) -> Scores:
        """Over `train`, `test` and `all`, each None where it does not apply."""
        train = values[:0] if self.split is None else values[self.split.train]
        parts = {"train": train, "test": values[self.test_index], "all": values}
        return {name: float(part.mean()) if len(part) else None for name, part in parts.items()}
