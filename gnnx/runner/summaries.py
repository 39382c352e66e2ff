"""What a result and its report say about the dataset and the model."""

from typing import TYPE_CHECKING

import numpy as np

from gnnx.data.dataset import Dataset
from gnnx.graphs.graph import Floats, Ints
from gnnx.results.graph import ResultGraph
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

if TYPE_CHECKING:
    from gnnx.lrp.run import FittedLrp
    from gnnx.models.fitted import Fitted

SAMPLES = 3  # of each class


def dataset_info(dataset: Dataset) -> DatasetInfo:
    return DatasetInfo(
        name=dataset.name,
        graphs=len(dataset),
        skipped=len(dataset.skipped),
        classes=list(dataset.classes) or None,
        node_types=list(dataset.node_types or ()) or None,
        skipped_graphs=[SkippedGraph(index=one.position, place=one.place, cause=one.cause) for one in dataset.skipped],
    )


def model_info(fitted: "Fitted | FittedLrp", seed: int | None = None) -> ModelInfo:
    accuracy, mae = (Scores(**scores) if scores else None for scores in (fitted.accuracy, getattr(fitted, "mae", None)))
    return ModelInfo(parameters=fitted.parameters, accuracy=accuracy, mae=mae, seed=seed)


def predictions(dataset: Dataset, logits: Floats) -> list[Prediction]:
    guesses = _labels(dataset, logits.argmax(axis=1) if dataset.classes else logits[:, 0])
    rows = zip(dataset.index.tolist(), _labels(dataset, dataset.targets), guesses, logits.tolist(), strict=True)
    return [Prediction(index=index, label=label, predicted=guess, logits=row) for index, label, guess, row in rows]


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
                graph=ResultGraph.from_graph(dataset.graph(row), dataset.node_types, dataset.undirected),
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
