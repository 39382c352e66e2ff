"""The fold models of an LRP run, together: trained through the cache, saved to one file, and loaded from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from gnnx.data.dataset import Dataset
from gnnx.errors import InputError
from gnnx.events import Emit, Note
from gnnx.graphs.graph import Ints
from gnnx.lrp.network import LrpNet
from gnnx.lrp.path_plan import PathPlan
from gnnx.lrp.training import Curves, new_net, train_folds
from gnnx.models.cache import Trained, cached
from gnnx.models.checkpoint import Tensors, read_checkpoint, save_checkpoint
from gnnx.models.isolation import isolated
from gnnx.models.split import Split
from gnnx.spec.model import ModelSpec

TRAINING = 1  # raise this when training changes what it computes, so that the cache is not used
FORMAT = 1
EVERY = -1


@dataclass(frozen=True, eq=False)
class FoldModels:
    """Float64 networks. `judges` says which of them predicts each graph of the dataset with this `fingerprint`.

    That is the one that did not train on the graph or, where that is not known, the mean of `EVERY` one.
    """

    nets: Sequence[LrpNet]
    judges: Ints
    fingerprint: str

    @property
    def parameters(self) -> int:
        """The parameters of one network."""
        return sum(parameter.numel() for parameter in self.nets[0].parameters())

    def save(self, path: Path) -> None:
        facts = {
            "lrp_format": torch.tensor([FORMAT]),
            "judges": torch.tensor(self.judges),
            "fingerprint": torch.tensor(list(self.fingerprint.encode()), dtype=torch.uint8),
        }
        save_checkpoint(path, _holder(self.nets).state_dict() | facts)


def trained_folds(
    spec: ModelSpec,
    dataset: Dataset,
    plan: PathPlan,
    splits: Sequence[Split],
    seed: int,
    sample: int | None,
    emit: Emit,
) -> tuple[FoldModels, list[Curves]]:
    """A network for each split, with its curves, from the cache if it is there."""

    def train() -> Trained:
        with isolated():
            nets, curves = zip(*train_folds(spec, dataset, plan, splits, seed, emit), strict=True)
        return Trained(_holder(nets).state_dict(), {"curves": curves})

    entry = cached(["lrp", TRAINING, dataset.fingerprint, spec.model_dump(mode="json"), seed, sample], train, emit)
    nets = [new_net(spec, dataset).double() for _ in splits]
    _holder(nets).load_state_dict(entry.tensors)
    judges = np.zeros(len(dataset), dtype=np.int64)
    for fold, split in enumerate(splits):
        judges[split.test] = fold
    return FoldModels(nets, judges, dataset.fingerprint), entry.record["curves"]


def loaded_folds(spec: ModelSpec, dataset: Dataset, path: Path, emit: Emit) -> FoldModels:
    """The networks in a file that `FoldModels.save` wrote."""
    tensors = read_checkpoint(path).tensors
    version, judges, fingerprint = (_fact(path, tensors, name) for name in ("lrp_format", "judges", "fingerprint"))
    if version != [FORMAT]:
        raise InputError(f"{path}: saved in LRP weights format {version[0]}; this gnnx reads {FORMAT}")
    count = len({name.split(".")[1] for name in tensors if name.startswith("folds.")})
    nets = [new_net(spec, dataset).double() for _ in range(max(count, 1))]
    _check_fit(path, tensors, _holder(nets).state_dict())
    _holder(nets).load_state_dict(tensors)
    if fingerprint != list(dataset.fingerprint.encode()):
        if count > 1:
            emit(Note(f"These weights come from other data, so predictions are the mean of their {count} fold models."))
        judges = [EVERY] * len(dataset)
    if len(judges) != len(dataset) or not set(judges) <= {EVERY, *range(count)}:
        raise InputError(f"{path}: damaged: its record of which fold tested each graph does not fit its {count} folds")
    return FoldModels(nets, np.array(judges), dataset.fingerprint)


def _holder(nets: Sequence[LrpNet]) -> nn.Module:
    return nn.ModuleDict({"folds": nn.ModuleList(nets)})


def _fact(path: Path, tensors: Tensors, name: str) -> list[int]:
    """Take out of the tensors one that is not a weight."""
    if name not in tensors or not tensors[name].numel():
        raise InputError(f"{path}: not the weights of an lrp model. Use the weights file from an LRP run's folder.")
    return tensors.pop(name).long().flatten().tolist()


def _check_fit(path: Path, found: Tensors, needed: Tensors) -> None:
    for name in [*needed, *found]:
        if name not in found:
            cause = f"the file lacks {name}"
        elif name not in needed:
            cause = f"{name} is left over"
        elif found[name].shape != needed[name].shape:
            cause = f"{name} has shape {list(found[name].shape)}, and {list(needed[name].shape)} is needed"
        else:
            continue
        raise InputError(
            f"{path}: does not fit the spec: {cause}. The layers' widths and depths, and the dataset's node features, "
            "edge features and classes, must be those of the run that saved it."
        )
