"""A spec beside a module or graphs that are passed from Python, and stand in for what it names."""

from collections.abc import Callable, Mapping
from typing import Any

from gnnx.spec.code import FROM_PYTHON
from gnnx.spec.dataset import BUILT_IN_CLASSES, MUTAG_BONDS, MUTAG_TYPES

SOURCE_KEYS = ("name", "path", "smiles", "name_column")


def with_given(data: Any, model: bool, task: Callable[[int | None], str] | None) -> Any:
    """The spec's data with those sources replaced. Given graphs have a `task`, which may rest on `output.column`.

    What describes the objects stays: the names of classes and types, and which output to read.
    """
    if not isinstance(data, Mapping):
        return data
    data, output = dict(data), _section(_section(data.get("model")).get("output"))
    if model:
        data["model"] = {
            "module": FROM_PYTHON,
            "output": {key: output[key] for key in ("units", "column") if key in output},
        }
    if task is not None:
        data["dataset"] = section = _described(data.get("dataset"))
        if "task" not in section and "classes" not in section:
            column = str(output.get("column"))
            section["task"] = task(int(column) if column.isdecimal() else None)
    return data


def _section(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _described(dataset: Any) -> dict[str, Any]:
    section = {"name": dataset} if isinstance(dataset, str) else _section(dataset)
    name, known = str(section.get("name")), {}
    if BUILT_IN_CLASSES.get(name):
        known["classes"] = BUILT_IN_CLASSES[name]
    if name == "mutag":
        known |= {"node_types": MUTAG_TYPES, "edge_types": MUTAG_BONDS}
    dropped = (*SOURCE_KEYS, "label") if "path" in section else SOURCE_KEYS
    return known | {key: value for key, value in section.items() if key not in dropped} | {"given": True}
