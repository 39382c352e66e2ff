"""A spec's declared layers with their weights, trained or loaded."""

from dataclasses import asdict, replace

import numpy as np

from gnnx.data.dataset import Dataset
from gnnx.errors import InputError, SpecError
from gnnx.events import Emit, Note, silent
from gnnx.models.architecture import Architecture, ModelEnds, count_parameters, declared, trainable
from gnnx.models.blocks import InputColumns
from gnnx.models.cache import cached
from gnnx.models.checkpoint import read_checkpoint
from gnnx.models.fitted import Fitted
from gnnx.models.isolation import isolated
from gnnx.models.lower import lower
from gnnx.models.matching import match
from gnnx.models.model import PygScorer
from gnnx.models.propagation import chunks
from gnnx.models.recognition import SavedModel
from gnnx.models.saved import Arrays
from gnnx.models.split import splits
from gnnx.models.training import RECIPE, train
from gnnx.spec.model import ModelSpec, PoolLayer, TrainSpec


def obtain_model(
    spec: ModelSpec, dataset: Dataset, seed: int, emit: Emit = silent, inputs: int | None = None
) -> Fitted:
    """Load the spec's weights, or else train. `inputs` replaces the width of a dataset that has no graphs."""
    dataset = dataset.with_degree_width(inputs) if inputs else suited(spec, dataset)
    if len(dataset) and inputs not in (None, dataset.width):
        raise InputError(
            f"the model takes {inputs} input columns, and the graphs of {dataset.name} have {dataset.width}"
        )
    ends = ModelEnds.of(dataset, inputs)
    if spec.weights is None:
        return _train(trainable(spec, ends), spec.train or TrainSpec.model_validate({}), dataset, seed, emit)
    found = match(declared(spec, ends), SavedModel.of(read_checkpoint(spec.weights)))
    for note in [f"{layer} ← {module}" for layer, module in found.pairs] + found.remarks:
        emit(Note(note))
    fitted = _assess(found.architecture, found.weights, dataset)
    if not np.isfinite(fitted.logits).all():
        raise InputError(f"{spec.weights}: these weights give logits that overflow on {dataset.name}")
    return replace(fitted, matches=found.pairs)


def suited(spec: ModelSpec, dataset: Dataset) -> Dataset:
    """The dataset with its one-hot degrees as wide as the weights need."""
    if dataset.feature_kind != "degree" or spec.weights is None:
        return dataset
    return dataset.with_degree_width(input_width(spec, dataset))


def input_width(spec: ModelSpec, dataset: Dataset | None = None) -> int:
    """The number of input columns that the spec's weights take. Without a dataset, the edges have none."""
    if spec.weights is None:
        raise SpecError("only given weights can tell the number of input columns", ("model",))
    saved = SavedModel.of(read_checkpoint(spec.weights))
    errors: list[InputError | SpecError] = []
    fitting = set()
    for ends in _possible_ends(spec, saved, dataset):
        try:
            match(declared(spec, ends), saved)
        except (InputError, SpecError) as error:
            errors.append(error)
        else:
            fitting.add(ends.nodes.width)
    if len(fitting) > 1:
        raise InputError(
            f"{spec.weights}: the input could have {sorted(fitting)} columns; give the first layer a prefix"
        )
    if not fitting:
        raise errors[0]
    return fitting.pop()


def _possible_ends(spec: ModelSpec, saved: SavedModel, dataset: Dataset | None) -> list[ModelEnds]:
    first = spec.layers[0]
    kind, share = ("dense", len(first.pools)) if isinstance(first, PoolLayer) else (first.kind, 1)
    widths = [module.widths(kind)[0] // share for module in saved.modules if kind in module.readings] or [1]
    if dataset is not None:
        return [ModelEnds.of(dataset, width) for width in dict.fromkeys(widths)]
    outputs = [module.widths(kind)[1] for module in reversed(saved.modules) for kind in module.readings]
    return [
        ModelEnds(InputColumns(width), InputColumns(0), classes)
        for width in dict.fromkeys(widths)
        for classes in dict.fromkeys(max(count, 2) for count in (*outputs, 2))
    ]


def _train(architecture: Architecture, settings: TrainSpec, dataset: Dataset, seed: int, emit: Emit) -> Fitted:
    if not len(dataset):
        raise SpecError("the dataset has no graphs to train on; give model.weights", ("dataset",))
    split = splits(dataset.targets, seed, settings.test_fraction, settings.folds)[0]
    key = [RECIPE, dataset.fingerprint, asdict(architecture), settings.model_dump(mode="json"), seed]
    trained = cached(key, lambda: train(architecture, settings, dataset, split, seed, emit), emit)
    weights = {name: tensor.double().numpy() for name, tensor in trained.tensors.items()}
    return replace(_assess(architecture, weights, dataset), split=split, curves=trained.record)


def _assess(architecture: Architecture, weights: Arrays, dataset: Dataset) -> Fitted:
    scorer, network = PygScorer(architecture, weights), lower(architecture, weights)
    assert network.embedding is not None
    logits, embeddings = np.empty((len(dataset), scorer.classes)), np.empty((len(dataset), network.embedding.width))
    with isolated():
        for rows in chunks(dataset, np.arange(len(dataset)), architecture.widest):
            logits[rows], embeddings[rows] = scorer(dataset.take(rows))
    return Fitted(
        scorer=scorer,
        network_at=lambda nodes: network,
        dataset=dataset,
        logits=logits,
        embeddings=embeddings,
        parameters=count_parameters({name: array.shape for name, array in weights.items()}),
        tensors=scorer.model.state_dict(),
        reads_edges=network.reads_edges,
    )
