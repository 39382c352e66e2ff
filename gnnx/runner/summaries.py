"""What a result and its report say about the dataset and the model."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from gnnx.analysis.warnings import model_warnings
from gnnx.data.dataset import Dataset
from gnnx.data.written import real_graph
from gnnx.fingerprint import fingerprint
from gnnx.graphs.graph import Floats, Ints
from gnnx.results.models import (
    ClassStatistics,
    DatasetInfo,
    Evidence,
    Label,
    ModelInfo,
    Prediction,
    Sample,
    Scores,
    SkippedGraph,
)
from gnnx.spec.root import Spec

if TYPE_CHECKING:
    from gnnx.lrp.run import FittedLrp
    from gnnx.models.fitted import Fitted

SAMPLES = 3  # of each class
ASSUMPTION = (
    "The module's output does not depend on how nodes are numbered, on the rest of the batch, or on chance. "
    "gnnx tests that on samples and on every answer."
)


def dataset_info(dataset: Dataset) -> DatasetInfo:
    return DatasetInfo(
        name=dataset.name,
        graphs=len(dataset),
        skipped=len(dataset.skipped),
        classes=list(dataset.classes) or None,
        node_types=list(dataset.node_types or ()) or None,
        edge_types=list(dataset.edge_types or ()) or None,
        features=dataset.featuriser.kind if dataset.featuriser and dataset.feature_kind == "molecular" else None,
        skipped_graphs=[SkippedGraph(index=one.position, place=one.place, cause=one.cause) for one in dataset.skipped],
    )


def model_info(spec: Spec, dataset: Dataset, fitted: "Fitted | FittedLrp", seed: int | None = None) -> ModelInfo:
    accuracy, mae = (Scores(**scores) if scores else None for scores in (fitted.accuracy, fitted.mae))
    info, model = ModelInfo(parameters=fitted.parameters, accuracy=accuracy, mae=mae, seed=seed), spec.model
    if model.is_lrp:
        return info
    fitted = cast("Fitted", fitted)
    info.warnings = model_warnings(info, dataset, fitted.invariant, trained=model.train is not None)
    code = [fitted.code_hash, dataset.featuriser.fingerprint if spec.dataset.code and dataset.featuriser else None]
    info.code_hash = fingerprint(code) if all(code) else code[0] or code[1]
    if not model.layers:
        info.traced, info.untraced = fitted.untraced is None, fitted.untraced
        info.assumes = ASSUMPTION
    elif model.weights is not None:
        info.checked = spec.expect is not None and spec.expect.logits is not None
    return info


def predictions(dataset: Dataset, logits: Floats) -> list[Prediction]:
    guesses = _labels(dataset, logits.argmax(axis=1) if dataset.classes else logits[:, 0])
    rows = zip(dataset.index.tolist(), _labels(dataset, dataset.targets), guesses, logits.tolist(), strict=True)
    return [
        Prediction(index=index, name=_name(dataset, row), label=label, predicted=guess, logits=outputs)
        for row, (index, label, guess, outputs) in enumerate(rows)
    ]


def real(dataset: Dataset, row: int) -> dict[str, Any]:
    """The `index`, `name`, `label` and `graph` of one of the dataset's graphs."""
    (label,), graph = _labels(dataset, dataset.targets[[row]]), real_graph(dataset, row)
    return {"index": int(dataset.index[row]), "name": _name(dataset, row), "label": label, "graph": graph}


def _name(dataset: Dataset, row: int) -> str | None:
    return (dataset.names and dataset.names[row]) or None


def evidence(dataset: Dataset, logits: Floats) -> Evidence:
    if not len(dataset):
        return Evidence()
    groups = {name: np.flatnonzero(dataset.targets == index) for index, name in enumerate(dataset.classes)}
    groups = groups or {"all": np.arange(len(dataset))}
    sources, targets = dataset.edges
    once = sources <= targets if dataset.undirected else slice(None)
    edges, labels = np.bincount(dataset.batch[sources[once]], minlength=len(dataset)), _labels(dataset, dataset.targets)
    counts = np.bincount(dataset.types, minlength=len(dataset.node_types or ()))
    return Evidence(
        classes=[
            ClassStatistics(
                name=name, graphs=len(rows), mean_nodes=_mean(dataset.sizes[rows]), mean_edges=_mean(edges[rows])
            )
            for name, rows in groups.items()
        ],
        type_counts=dict(zip(dataset.node_types or (), counts.tolist(), strict=False)),
        samples=[
            Sample(
                index=int(dataset.index[row]),
                label=labels[row],
                graph=real_graph(dataset, row),
            )
            for rows in groups.values()
            for row in _samples(rows, dataset.sizes)
        ],
        labels=labels,
        logits=logits.tolist(),
    )


def _labels(dataset: Dataset, targets: np.ndarray) -> list[Label]:
    return [dataset.classes[target] for target in targets] if dataset.classes else targets.tolist()


def _mean(values: Ints) -> float | None:
    return float(values.mean()) if len(values) else None


def _samples(rows: Ints, sizes: Ints) -> list[int]:
    """A few graphs from the smaller half, which are the ones that can be read in a thumbnail."""
    by_size = rows[np.argsort(sizes[rows], kind="stable")]
    places = np.unique((np.linspace(0.15, 0.5, SAMPLES) * len(rows)).astype(int))
    return by_size[places].tolist() if len(rows) else []
