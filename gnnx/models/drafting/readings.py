"""The ways to read `--data`, which comes with none of the keys that a spec would give it. Needs no torch."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from gnnx.data.dataset import Dataset
from gnnx.data.labels import is_number
from gnnx.data.load import load_dataset
from gnnx.data.naming import TooManyClassesError
from gnnx.data.table import UnnamedLabelError
from gnnx.events import Emit
from gnnx.models.drafting.sections import data_source
from gnnx.spec.dataset import DatasetSpec

DatasetKeys = dict[str, Any]

GRAPH_FEATURES: list[DatasetKeys] = [
    {"features": each} for each in ("attributes", ["attributes", "labels"], ["labels", "attributes"])
]
MOLECULE_FEATURES: list[DatasetKeys] = [
    {"features": "pyg"},
    {"features": "ogb"},
    {"hydrogens": "written"},
    {"hydrogens": "all"},
]


def read_data(data: Path, keys: DatasetKeys, emit: Emit) -> Dataset:
    return load_dataset(DatasetSpec.model_validate(data_source(data) | keys), 0, emit)


def plain_reading(data: Path, most_classes: int, emit: Emit) -> tuple[DatasetKeys, Dataset]:
    """The data with its default features, and the keys that this took.

    Of several columns that could be the label, it is the last. Too many labels, all numbers, make a regression.
    """
    try:
        return _with_task(data, {}, most_classes, emit)
    except UnnamedLabelError as error:
        if not error.candidates:
            raise
        return _with_task(data, {"label": error.candidates[-1]}, most_classes, emit)


def _with_task(data: Path, keys: DatasetKeys, most_classes: int, emit: Emit) -> tuple[DatasetKeys, Dataset]:
    with suppress(TooManyClassesError):
        dataset = read_data(data, keys, emit)
        if len(dataset.classes) <= most_classes or not all(map(is_number, dataset.classes)):
            return keys, dataset
    keys = keys | {"task": "regression"}
    return keys, read_data(data, keys, emit)
