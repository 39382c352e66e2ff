"""The text of a drafted spec's parts. Needs no torch."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gnnx.data.dataset import Dataset
from gnnx.spec.dataset import BUILT_IN_CLASSES

MOLECULE_SIZE = 8
SPARSE_DEGREE = 3  # above this mean degree, a ring system is most of a graph
GUESSED_KEYS = {"label": "  # CONFIRM: the column that the model predicts"}
TEXT_KEYS = ("prefix", "norm_prefix", "act_prefix", "edge_prefix")


def data_source(data: Path) -> dict[str, str]:
    """The key of `dataset` for what `--data` names: a file, a folder or a built-in dataset."""
    return {"name" if str(data) in BUILT_IN_CLASSES and not data.exists() else "path": str(data)}


def dataset_section(
    dataset: Dataset, data_path: Path, spec_path: Path, options: Mapping[str, Any] | None = None
) -> str:
    """`options` are the further keys with which the dataset was read, such as `features`."""
    built_in = "name" in data_source(data_path)
    lines = [f"name: {data_path}" if built_in else f"path: {relative(data_path, spec_path)}"]
    lines += [f"{key}: {written(value)}{GUESSED_KEYS.get(key, '')}" for key, value in (options or {}).items()]
    if dataset.classes and not built_in:
        lines.append(f"classes: {written(dataset.classes)}  # the sorted labels, as the logits are; rename them freely")
    if dataset.type_columns is not None and not built_in:
        lines.append(f"node_types: {written(dataset.node_types)}  # the one-hot input columns, in order")
    return "dataset:\n" + "".join(f"  {line}\n" for line in lines)


def explain_section(dataset: Dataset | None) -> str:
    """Where the data has labels, it asks for graphs made of what the data holds."""
    graph, note = "nodes: 4", ""
    if dataset is not None and len(dataset) and dataset.node_types and dataset.feature_kind != "mixed":
        sparse = dataset.is_molecular or dataset.degrees.mean() <= SPARSE_DEGREE
        size = min(MOLECULE_SIZE if sparse else 6, int(dataset.sizes.max()))
        graph = f"nodes: {size}, environments: observed{', rings: observed' * bool(sparse)}"
        note = "  # made only of what the data holds"
    if dataset is not None and not dataset.undirected:
        graph += ", undirected: false"
    return f"explain:\n  type: auto\n  target: all\n  graph: {{{graph}}}{note}\n  solver: {{time_limit: 1m}}\n"


def relative(file: Path, spec_path: Path) -> str:
    """The file's path from the spec's folder, in quotes."""
    path = Path(os.path.relpath(file.parent.resolve() / file.name, spec_path.parent.resolve())).as_posix()
    return quoted(f"./{path}" if path.startswith("~") else path)


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def written(value: Any) -> str:
    """A value as YAML on one line."""
    if isinstance(value, Mapping):
        entries = (f"{key}: {quoted(item) if key in TEXT_KEYS else written(item)}" for key, item in value.items())
        return f"{{{', '.join(entries)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(written, value))}]"
    if isinstance(value, str):
        return value if re.fullmatch(r"-?\w+", value) and value.lower() != "null" else quoted(value)
    return str(value).lower()
