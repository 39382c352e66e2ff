"""Rules of the `dataset` section, and of what needs its graphs."""

from gnnx.errors import Key
from gnnx.spec.checks.base import Findings, misplaced, reads, unknown
from gnnx.spec.dataset import BUILT_IN_CLASSES, GENERATED, DatasetSpec
from gnnx.spec.explain import GraphExplainSpec, LrpExplainSpec
from gnnx.spec.findings import Finding
from gnnx.spec.root import Spec


@reads("dataset")
def source(spec: Spec) -> Findings:
    dataset = spec.dataset
    if dataset.name and dataset.path:
        yield misplaced(("dataset", "path"), "give name or path, not both")
    if dataset.given and (dataset.name or dataset.path):
        key = "name" if dataset.name else "path"
        yield misplaced(("dataset", key), f"the graphs are given from Python, so leave out {key}")
    if not dataset.has_graphs and not dataset.classes and dataset.task != "regression":
        yield misplaced(("dataset",), "needs name, path, or classes (for weights without graphs)")
    for name, reason in _idle_keys(dataset).items():
        if (value := getattr(dataset, name)) is not None and (name, value) != ("edge_features", "none"):
            yield misplaced(("dataset", name), reason)


def _idle_keys(dataset: DatasetSpec) -> dict[str, str]:
    """The keys that cannot apply to this dataset, each with the reason."""
    idle: dict[str, str] = {}
    if not dataset.path:
        columns = ("smiles", "name_column") if dataset.given else ("smiles", "label", "name_column")
        idle |= dict.fromkeys(columns, "names a column of a table, so it needs dataset.path")
    if dataset.name:
        idle["hydrogens"] = f"is for molecules read from SMILES or SDF, and {dataset.name} holds graphs"
        if dataset.has_featuriser:
            idle["features"] = f"this featuriser needs SMILES, and {dataset.name} holds graphs"
    if dataset.has_featuriser:
        idle["node_types"] = "does nothing here, since the featuriser makes the columns"
        idle["edge_types"] = idle["node_types"]
        idle["hydrogens"] = "is for element features; this featuriser keeps the hydrogens that it keeps"
    if dataset.features == "degree":
        idle["node_types"] = "does nothing beside features: degree"
    if not dataset.has_graphs:
        keys = ["keep", "edge_features", "hydrogens"]
        keys += [] if dataset.has_featuriser or dataset.features == "degree" else ["features"]
        idle |= dict.fromkeys(keys, "does nothing for a dataset with no graphs")
    elif dataset.name in GENERATED:
        keys = ["node_types", "edge_types", "edge_features"] + ([] if dataset.features == "degree" else ["features"])
        idle |= dict.fromkeys(keys, f"does nothing for {dataset.name}, whose only feature is the constant 1")
    return idle


@reads("dataset.name", "dataset.task", "dataset.classes", "dataset.keep")
def classes(spec: Spec) -> Findings:
    dataset = spec.dataset
    if dataset.name in GENERATED and (dataset.name == "triangles") != (dataset.task == "regression"):
        yield Finding(("dataset", "task"), f"{dataset.name} is not a {dataset.task} dataset")
        return
    for name in ("classes", "keep"):
        names = getattr(dataset, name)
        if names and dataset.task == "regression":
            yield misplaced(("dataset", name), "a regression has no classes")
            return
        if names and len(names) < 2:
            yield Finding(("dataset", name), "a classifier needs at least two classes")
    built_in = BUILT_IN_CLASSES.get(dataset.name or "")
    if built_in and isinstance(dataset.classes, tuple) and len(dataset.classes) != len(built_in):
        message = f"{dataset.name} has {len(built_in)} classes, not {len(dataset.classes)}; keep selects some of them"
        yield Finding(("dataset", "classes"), message)
    for index, name in enumerate(dataset.keep or ()):
        yield from unknown("class", name, dataset.all_classes, ("dataset", "keep", index))


@reads("dataset.name", "dataset.path", "dataset.given", "dataset.classes", "model.weights", "model.layers")
def needs_graphs(spec: Spec) -> Findings:
    if spec.dataset.has_graphs or not (spec.dataset.classes or spec.dataset.task == "regression"):
        return
    explain, expect = spec.explain, spec.expect
    needs: dict[Key, str] = {}
    if spec.model.weights is None and spec.model.layers:
        needs["model", "train"] = "training (there is no model.weights)"
    if isinstance(explain, LrpExplainSpec):
        needs["explain", "type"] = "lrp"
    if isinstance(explain, GraphExplainSpec):
        if explain.solver.start == "dataset":
            needs["explain", "solver", "start"] = "start: dataset"
        if explain.regularise and explain.regularise.embedding:
            needs["explain", "regularise", "embedding"] = "the class's mean embedding"
        for name, cap in explain.graph.max_degree.items():
            if cap == "observed":
                needs["explain", "graph", "max_degree", name] = "observed"
    for name in ("accuracy", "logits"):
        if expect and getattr(expect, name):
            needs["expect", name] = f"checking the {name}"
    for key, what in needs.items():
        yield Finding(key, f"{what} needs graphs, and the dataset has none; give dataset.name or dataset.path")


CHECKS = (source, classes, needs_graphs)
