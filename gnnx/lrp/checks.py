"""What can be found wrong with an LRP run before any training."""

from gnnx.data.dataset import Dataset
from gnnx.errors import InputError, SpecError
from gnnx.spec.explain import LrpExplainSpec
from gnnx.spec.model import LrpLayer, ModelSpec


def check_model(model: ModelSpec, dataset: Dataset) -> None:
    """Refuse a model that cannot be built for this dataset, or trained on it."""
    if not len(dataset):
        raise SpecError("lrp explains real graphs, and this dataset has none: give it a name or a path", ("dataset",))
    if dataset.task == "classification" and len(dataset.classes) < 2:
        raise InputError(f"{dataset.name}: has one class, and a classifier needs two or more")
    outputs = dataset.outputs
    if model.output.units not in (None, outputs) and (model.output.units, outputs) != (1, 2):
        message = f"this dataset needs {outputs} output units, not {model.output.units}"
        raise SpecError(message, ("model", "output", "units"))
    first = model.layers[0]
    if isinstance(first, LrpLayer) and first.residual and first.width != dataset.width:
        message = f"residual adds the layer's input, which is {dataset.width} wide, to an output {first.width} wide"
        raise SpecError(message, ("model", "layers", 0, "residual"))
    if model.train is not None and model.train.folds is not None:
        for name, size in zip(dataset.classes, class_sizes(dataset), strict=True):
            if 0 < size < model.train.folds:
                raise SpecError(
                    f"class {name!r} has fewer graphs ({size}) than there are folds ({model.train.folds}): "
                    + (f"use at most {size} folds" if size > 1 else "use test_fraction")
                    + ", or leave the class out with dataset.keep",
                    ("model", "train", "folds"),
                )


def by_bond(explain: LrpExplainSpec, dataset: Dataset) -> bool:
    """Whether edge labels tell substructures apart."""
    if explain.by_bond and dataset.edge_labels is None:
        raise SpecError(f"by_bond needs edge labels, and {dataset.name} has none", ("explain", "by_bond"))
    read = dataset.is_molecular and dataset.edge_labels is not None and dataset.edge_features is not None
    return read if explain.by_bond is None else explain.by_bond


def class_sizes(dataset: Dataset) -> list[int]:
    return [int((dataset.targets == target).sum()) for target in range(len(dataset.classes))]


def target_groups(explain: LrpExplainSpec, dataset: Dataset) -> list[int]:
    """The classes to summarise, in the order of the logits. `all` passes over those with no graphs."""
    key = ("explain", "target")
    if dataset.task == "regression":
        return [0]
    filled = [target for target, size in enumerate(class_sizes(dataset)) if size]
    if len(filled) < 2:
        raise InputError(
            f"{dataset.name}: every graph is {dataset.classes[filled[0]]!r}, so there is nothing to contrast"
        )
    if explain.target == "all":
        return filled
    for name in explain.target:
        if name not in dataset.classes:
            raise SpecError(f"unknown class {name!r}; the classes are {', '.join(dataset.classes)}", key)
        if dataset.classes.index(name) not in filled:
            raise SpecError(f"class {name!r} has no graphs to summarise", key)
    return [target for target in filled if dataset.classes[target] in explain.target]


def located_rows(explain: LrpExplainSpec, dataset: Dataset) -> list[int]:
    """Where the graphs that `locate` names, by their position in the file, are in the dataset."""
    rows = []
    for place, position in enumerate(explain.locate):
        if (row := dataset.row_of(position)) is None:
            raise SpecError(_absence(dataset, position), ("explain", "locate", place))
        rows.append(row)
    return rows


def _absence(dataset: Dataset, position: int) -> str:
    for skipped in dataset.skipped:
        if skipped.position == position:
            return f"graph {position} was skipped ({skipped.place}: {skipped.cause})"
    if position > dataset.index.max():
        return f"there is no graph {position}: graphs count from 0, and the last in use is {dataset.index.max()}"
    return f"graph {position} is of a class that dataset.keep leaves out"
