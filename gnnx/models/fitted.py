"""A classifier with its weights, trained or loaded, and what it says about the dataset."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from gnnx.data.dataset import Dataset
from gnnx.errors import InputError, SpecError
from gnnx.events import Emit, Note, silent
from gnnx.graphs.graph import Floats, Graph, Ints
from gnnx.models.batches import Batcher, PygStructure
from gnnx.models.cache import cached
from gnnx.models.checkpoint import read_checkpoint, save_checkpoint
from gnnx.models.isolation import isolated
from gnnx.models.lower import lower
from gnnx.models.matching import match, modules_of
from gnnx.models.model import Classifier
from gnnx.models.modules import Arrays
from gnnx.models.plan import Plan, count_parameters, make_plan
from gnnx.models.split import Split, splits
from gnnx.models.training import RECIPE, train
from gnnx.network.layers import Network
from gnnx.spec.model import ModelSpec, PoolLayer, TrainSpec


@dataclass(frozen=True, eq=False)
class Fitted:
    """`logits` and `embeddings` have a row for each graph of the dataset, which the two indices count.

    `accuracy` has `train`, `test` and `all`, each None where it does not apply. `curves` has `loss` and `accuracy`,
    gathered during each epoch, and `test_loss` and `test_accuracy`, taken after it. `matches` pairs each layer with
    its module in the weights file. Given weights count every graph as a training graph, and have no curves.
    """

    model: Classifier
    network: Network
    parameters: int
    logits: Floats
    embeddings: Floats
    train_index: Ints
    test_index: Ints
    accuracy: dict[str, float | None]
    curves: dict[str, list[float]] = field(default_factory=dict)
    matches: list[tuple[str, str]] = field(default_factory=list)

    def replay(self, graph: Graph) -> tuple[Floats, Floats]:
        """The logits and the embedding that the PyG model gives a graph, in float64."""
        logits, embeddings = _predict(self.model, Dataset.from_graphs([graph], [0]))
        return logits[0], embeddings[0]

    def save(self, path: Path) -> None:
        """Write the weights as safetensors, which `model.weights` loads back with no prefixes."""
        tensors = self.model.state_dict()
        exact = all(torch.equal(tensor.float().to(tensor.dtype), tensor) for tensor in tensors.values())
        save_checkpoint(path, {k: t.float() if exact and t.is_floating_point() else t for k, t in tensors.items()})


def obtain_model(
    spec: ModelSpec, dataset: Dataset, seed: int, emit: Emit = silent, inputs: int | None = None
) -> Fitted:
    """Load the spec's weights, or else train. `inputs` replaces the width of a dataset that has no graphs."""
    if len(dataset) and inputs not in (None, dataset.width):
        raise InputError(
            f"the model takes {inputs} input columns, and the graphs of {dataset.name} have {dataset.width}"
        )
    plan = make_plan(spec, inputs or dataset.width, len(dataset.classes))
    if spec.weights is None:
        return _train(plan, spec.train or TrainSpec.model_validate({}), dataset, seed, emit)
    found = match(plan, read_checkpoint(spec.weights))
    for layer, module in found.pairs:
        emit(Note(f"{layer} ← {module}"))
    fitted = _assess(plan, found.weights, dataset, Split(np.arange(len(dataset)), np.arange(0)))
    if not np.isfinite(fitted.logits).all():
        raise InputError(f"{spec.weights}: these weights give logits that overflow on {dataset.name}")
    return replace(fitted, accuracy=fitted.accuracy | {"train": None}, matches=found.pairs)


def input_width(spec: ModelSpec) -> int:
    """The number of input columns that the spec's weights take."""
    if spec.weights is None:
        raise SpecError("only given weights can tell the number of input columns", ("model",))
    checkpoint, first = read_checkpoint(spec.weights), spec.layers[0]
    modules, share = modules_of(checkpoint), len(first.pools) if isinstance(first, PoolLayer) else 1
    kind = "dense" if isinstance(first, PoolLayer) else first.kind
    widths = [module.widths(kind)[0] // share for module in modules if kind in module.readings] or [1]
    classes = [max(module.widths("dense")[1], 2) for module in reversed(modules) if "dense" in module.readings] or [2]
    errors: list[InputError | SpecError] = []
    fitting = set()
    for width in dict.fromkeys(widths):
        for count in dict.fromkeys(classes):
            try:
                match(make_plan(spec, width, count), checkpoint)
            except (InputError, SpecError) as error:
                errors.append(error)
            else:
                fitting.add(width)
    if len(fitting) > 1:
        raise InputError(
            f"{spec.weights}: the input could have {sorted(fitting)} columns; give the first layer a prefix"
        )
    if not fitting:
        raise errors[0]
    return fitting.pop()


def _train(plan: Plan, settings: TrainSpec, dataset: Dataset, seed: int, emit: Emit) -> Fitted:
    if not len(dataset):
        raise SpecError("the dataset has no graphs to train on; give model.weights", ("dataset",))
    split = splits(dataset.targets, seed, settings.test_fraction, settings.folds)[0]
    key = [RECIPE, dataset.fingerprint, asdict(plan), settings.model_dump(mode="json"), seed]
    trained = cached(key, lambda: train(plan, settings, dataset, split, seed, emit), emit)
    weights = {name: tensor.double().numpy() for name, tensor in trained.tensors.items()}
    return replace(_assess(plan, weights, dataset, split), curves=trained.record)


def _assess(plan: Plan, weights: Arrays, dataset: Dataset, split: Split) -> Fitted:
    with isolated():
        model = Classifier(plan, weights)
    logits, embeddings = _predict(model, dataset)
    right = logits.argmax(axis=1) == dataset.targets
    parts = {"train": right[split.train], "test": right[split.test], "all": right}
    return Fitted(
        model=model,
        network=lower(plan, weights),
        parameters=count_parameters({name: array.shape for name, array in weights.items()}),
        logits=logits,
        embeddings=embeddings,
        train_index=split.train,
        test_index=split.test,
        accuracy={name: float(part.mean()) if len(part) else None for name, part in parts.items()},
    )


def _predict(model: Classifier, dataset: Dataset) -> tuple[Floats, Floats]:
    head = model.plan.head
    logits, embeddings = np.empty((len(dataset), max(head[-1].width, 2))), np.empty((len(dataset), head[0].inputs))
    with isolated():
        for batch in Batcher(dataset).chunks(np.arange(len(dataset)), model.plan):
            outputs = model(torch.tensor(batch.features, dtype=torch.float64), PygStructure(batch, torch.device("cpu")))
            logits[batch.rows], embeddings[batch.rows] = (output.numpy() for output in outputs)
    return logits, embeddings
