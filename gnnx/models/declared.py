"""A spec's declared layers with their weights, trained or loaded."""

from dataclasses import asdict, dataclass, replace

import numpy as np
import torch

from gnnx.data.dataset import Dataset, pointers
from gnnx.errors import InputError, SpecError
from gnnx.events import Emit, Note, silent
from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Floats
from gnnx.models import batches
from gnnx.models.cache import cached
from gnnx.models.checkpoint import read_checkpoint
from gnnx.models.fitted import Fitted
from gnnx.models.isolation import isolated
from gnnx.models.lower import lower
from gnnx.models.matching import match, modules_of
from gnnx.models.model import Classifier
from gnnx.models.modules import Arrays
from gnnx.models.plan import Plan, count_parameters, make_plan
from gnnx.models.split import Split, splits
from gnnx.models.training import RECIPE, train
from gnnx.spec.model import ModelSpec, PoolLayer, TrainSpec


@dataclass(frozen=True, eq=False)
class PygScorer:
    model: Classifier

    @property
    def classes(self) -> int:
        return max(self.model.plan.head[-1].width, 2)

    def __call__(self, batch: Batch) -> tuple[Floats, Floats]:
        sources, targets = batch.arcs[:, np.argsort(batch.arcs[0], kind="stable")]
        fanout = np.bincount(sources, minlength=batch.node_ptr[-1])
        cut = batches.Batch(np.arange(len(batch)), batch.nodes.values, batch.sizes, pointers(fanout), targets)
        with isolated():
            x = torch.tensor(cut.features, dtype=torch.float64)
            logits, embeddings = self.model(x, batches.PygStructure(cut, torch.device("cpu")))
        return logits.numpy(), embeddings.numpy()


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
    fitted = _assess(plan, found.weights, dataset, None)
    if not np.isfinite(fitted.logits).all():
        raise InputError(f"{spec.weights}: these weights give logits that overflow on {dataset.name}")
    return replace(fitted, matches=found.pairs)


def suited(spec: ModelSpec, dataset: Dataset) -> Dataset:
    """The dataset with its one-hot degrees as wide as the weights need."""
    if dataset.feature_kind != "degree" or spec.weights is None:
        return dataset
    return dataset.with_degree_width(input_width(spec, dataset))


def input_width(spec: ModelSpec, dataset: Dataset | None = None) -> int:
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


def _assess(plan: Plan, weights: Arrays, dataset: Dataset, split: Split | None) -> Fitted:
    with isolated():
        model = Classifier(plan, weights)
    head, network = plan.head, lower(plan, weights)
    logits, embeddings = np.empty((len(dataset), max(head[-1].width, 2))), np.empty((len(dataset), head[0].inputs))
    with isolated():
        for batch in batches.Batcher(dataset).chunks(np.arange(len(dataset)), plan):
            x = torch.tensor(batch.features, dtype=torch.float64)
            outputs = model(x, batches.PygStructure(batch, torch.device("cpu")))
            logits[batch.rows], embeddings[batch.rows] = (output.numpy() for output in outputs)
    return Fitted(
        scorer=PygScorer(model),
        network_at=lambda nodes: network,
        dataset=dataset,
        logits=logits,
        embeddings=embeddings,
        parameters=count_parameters({name: array.shape for name, array in weights.items()}),
        tensors=model.state_dict(),
        split=split,
    )
