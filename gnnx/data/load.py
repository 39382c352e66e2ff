"""From a spec's `dataset` section to a Dataset."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from gnnx.data.arrays import other_tensors
from gnnx.data.assemble import assemble
from gnnx.data.dataset import Dataset
from gnnx.data.featurisers import featuriser_of
from gnnx.data.generated import GENERATORS
from gnnx.data.given import read_given
from gnnx.data.molecules import Compound, read_molecules
from gnnx.data.naming import kept_classes
from gnnx.data.nodelink import read_node_link
from gnnx.data.raw import RawGraphs
from gnnx.data.reading import choose_features, unpacked_name, unreadable
from gnnx.data.sdf import read_sdf
from gnnx.data.table import read_table
from gnnx.data.tu import read_tu
from gnnx.errors import InputError, SpecError
from gnnx.events import Emit, Note, silent
from gnnx.spec.dataset import BUILT_IN_CLASSES, MUTAG_BONDS, MUTAG_TYPES, DatasetSpec, names_of

JSON_LINES = (".jsonl", ".ndjson", ".json")
SDF = (".sdf", ".sd")
NOT_READ = (".xlsx", ".xls", ".ods", ".parquet", ".bz2", ".xz", ".tar", ".tgz", ".zip", ".pt", ".pkl", ".graphml")
ORGANIC = "FC(Cl)(Br)P(I)Sc1ccncc1C(=O)C#C"
"""Holds the elements and bonds that a featuriser is taken to know where there are no graphs."""
CAUSES_SHOWN = 12
PLACES_SHOWN = 30


def load_dataset(
    spec: DatasetSpec, seed: int, emit: Emit = silent, graphs: Iterable[object] | None = None, column: int | None = None
) -> Dataset:
    """Generate, fetch or read the graphs. Only generated datasets depend on `seed`.

    `graphs` is a PyG dataset or a list of `Data`, and `column` the task to take from a `y` that has several.
    """
    if graphs is not None:
        name = getattr(graphs, "name", None)
        name = name if isinstance(name, str) else "the given graphs"
        raw, spec = read_given(graphs, spec, column, emit)
    elif spec.given:
        raise InputError("the graphs of this spec were given from Python: pass them again, as dataset=")
    elif spec.path is not None:
        name, raw = _name_of(spec.path), _read_path(spec.path, spec, emit)
    elif spec.name is not None:
        name, raw = spec.name, _read_named(spec.name, spec, seed, emit)
    else:
        return _without_graphs(spec)
    dataset = assemble(name, raw, spec, emit)
    if graphs is not None:
        dataset = replace(dataset, other_tensors=other_tensors(next(iter(graphs), None)))
    if dataset.skipped:
        emit(Note(_skipped_in_words(dataset, raw.source)))
    if not dataset.undirected:
        emit(Note(f"Some edges of {raw.source} run one way only, so its graphs are read as directed."))
    return dataset


def _name_of(path: Path) -> str:
    """PyG keeps a dataset's files in a folder called raw, under the one with its name."""
    if not path.is_dir():
        return unpacked_name(path).stem
    return path.absolute().parent.name if path.name == "raw" else path.name


def _without_graphs(spec: DatasetSpec) -> Dataset:
    classes = names_of(spec.classes or ())
    kept = [classes[position] for position in kept_classes(spec.keep, classes)]
    empty = Dataset.from_graphs([], [], kept, names_of(spec.node_types or ()), name="no graphs")
    if spec.edge_types:
        empty = empty.with_edge_labels(names_of(spec.edge_types), [])
    if spec.features == "degree":
        return replace(empty, feature_kind="degree")
    if (featuriser := featuriser_of(spec)) is None:
        return empty
    raw = read_molecules(empty.name, [Compound("a test molecule", ORGANIC, "0")], spec, featuriser, silent)
    like = assemble(empty.name, raw, spec.model_copy(update={"task": "regression"}), silent)
    return replace(
        empty,
        features=like.features[:0],
        edge_features=None if like.edge_features is None else like.edge_features[:0],
        node_types=like.node_types,
        feature_kind="molecular",
        edge_types=like.edge_types,
        edge_labels=empty.index,
        smiles=(),
        featuriser=featuriser,
        flat=like.flat,
    )


def _read_named(name: str, spec: DatasetSpec, seed: int, emit: Emit) -> RawGraphs:
    _refuse_columns(spec, name)
    if name in GENERATORS:
        choose_features("features", spec.features, name, labels=False, attributes=False)
        choose_features("edge_features", spec.edge_features, name, labels=False, attributes=False)
        return GENERATORS[name](np.random.default_rng(seed))

    from gnnx.data.download import find_tu

    if name != "mutag":
        return read_tu(find_tu(name, emit), spec)
    raw = read_tu(find_tu("MUTAG", emit), spec)
    return replace(
        raw,
        class_names=dict(zip(("-1", "1"), BUILT_IN_CLASSES["mutag"], strict=True)),
        nodes=replace(raw.nodes, names={str(label): symbol for label, symbol in enumerate(MUTAG_TYPES)}),
        edges=replace(raw.edges, names={str(label): bond for label, bond in enumerate(MUTAG_BONDS)}),
    )


def _read_path(path: Path, spec: DatasetSpec, emit: Emit) -> RawGraphs:
    try:
        path.stat()
    except OSError as error:
        raise unreadable(path, error) from error
    if path.is_dir() or path.suffix.lower() == ".zip" or path.name.endswith("_A.txt"):
        _refuse_columns(spec, path)
        return read_tu(path, spec)
    suffix = unpacked_name(path).suffix.lower()
    if suffix in NOT_READ or not path.is_file():
        raise InputError(
            f"{path}: gnnx does not read this kind of file. Give a TU folder or zip, a SMILES table saved as CSV, "
            "a .smi or SDF file, or JSON Lines of node-link graphs."
        )
    if suffix in JSON_LINES:
        _refuse_columns(spec, path)
        return read_node_link(path, spec, emit)
    compounds = read_sdf(path, spec) if suffix in SDF else read_table(path, spec)
    return read_molecules(str(path), compounds, spec, featuriser_of(spec), emit)


def _refuse_columns(spec: DatasetSpec, source: object) -> None:
    for key in ("smiles", "label", "name_column"):
        if getattr(spec, key) is not None:
            raise SpecError(f"{key} names a column of a table, and {source} is not a table", ("dataset", key))
    if spec.hydrogens is not None:
        message = f"hydrogens is for molecules read from SMILES or SDF, and {source} holds graphs"
        raise SpecError(message, ("dataset", "hydrogens"))


def _skipped_in_words(dataset: Dataset, source: str) -> str:
    places = defaultdict(list)
    for skipped in dataset.skipped:
        places[skipped.cause].append(skipped.place)
    lines = [f"Skipped {len(dataset.skipped):,} of {len(dataset) + len(dataset.skipped):,} graphs in {source}:"]
    shown = 0
    for cause, where in list(places.items())[:CAUSES_SHOWN]:
        lines.append(f"  {', '.join(where[:PLACES_SHOWN])}: {cause}")
        shown += len(where[:PLACES_SHOWN])
    if shown < len(dataset.skipped):
        lines.append(f"  and {len(dataset.skipped) - shown:,} more")
    return "\n".join(lines)
