"""The ways to read `--data`, which comes with none of the keys that a spec would give it. Needs no torch."""

from pathlib import Path
from typing import Any

from gnnx.data.dataset import Dataset
from gnnx.data.labels import is_number
from gnnx.data.load import load_dataset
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
    keys: DatasetKeys = {}
    try:
        dataset = read_data(data, keys, emit)
    except UnnamedLabelError as error:
        if not error.candidates:
            raise
        keys = {"label": error.candidates[-1]}
        dataset = read_data(data, keys, emit)
    if len(dataset.classes) > most_classes and all(map(is_number, dataset.classes)):
        keys = keys | {"task": "regression"}
        dataset = read_data(data, keys, emit)
    return keys, dataset
