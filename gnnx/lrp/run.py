"""An LRP run: fit the fold models, then summarise and locate with them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gnnx.data.dataset import Dataset, one_hot
from gnnx.events import Emit, Step
from gnnx.graphs.graph import Floats
from gnnx.lrp.bags import Paths, find_paths
from gnnx.lrp.checks import by_bond, check_model, located_rows, target_groups
from gnnx.lrp.folds import EVERY, FoldModels, loaded_folds, trained_folds
from gnnx.lrp.locate import locate
from gnnx.lrp.network import lrp_layers
from gnnx.lrp.scores import direction
from gnnx.lrp.summarise import SubstructureSummary, summarise
from gnnx.lrp.training import Curves, metric, score
from gnnx.models.split import Split, splits
from gnnx.results.graph import ResultGraph
from gnnx.results.models import Location, Substructure
from gnnx.spec.explain import LrpExplainSpec
from gnnx.spec.model import TrainSpec
from gnnx.spec.root import Spec

Scores = dict[str, float | None]


@dataclass(frozen=True, eq=False)
class FittedLrp:
    """`logits` has a row a graph, from the fold model that did not train on it. `curves` are means over the folds.

    One of `accuracy` and `mae` is None. `outputs` holds each fold model's output for each distinct path.
    """

    folds: FoldModels
    paths: Paths
    outputs: Sequence[Floats]
    logits: Floats
    accuracy: Scores | None
    mae: Scores | None
    curves: Curves
    estimated: bool

    @property
    def parameters(self) -> int:
        return self.folds.parameters

    def save(self, path: Path) -> None:
        """Write every fold model to one safetensors file, which `model.weights` can name."""
        self.folds.save(path)


def fit(spec: Spec, dataset: Dataset, emit: Emit) -> FittedLrp:
    """Check all that can be checked, then train the spec's model or load its weights."""
    dataset = _with_one_hot_codes(dataset)
    check_model(spec.model, dataset)
    sample = None
    if isinstance(spec.explain, LrpExplainSpec):
        target_groups(spec.explain, dataset)
        located_rows(spec.explain, dataset)
        by_bond(spec.explain, dataset)
        sample = spec.explain.sample
    depths = [layer.depth for layer in lrp_layers(spec.model)]
    if spec.model.weights is None:
        train = spec.model.train or TrainSpec()
        parts = splits(dataset.targets, spec.seed, train.test_fraction, train.folds)
        paths = find_paths(dataset, depths, sample, spec.seed, emit)
        folds, fold_curves = trained_folds(spec.model, dataset, paths.plan, parts, spec.seed, sample, emit)
        curves = {name: np.mean([each[name] for each in fold_curves], axis=0).tolist() for name in fold_curves[0]}
    else:
        folds, parts, curves = loaded_folds(spec.model, dataset, Path(spec.model.weights), emit), [], {}
        paths = find_paths(dataset, depths, sample, spec.seed, emit)

    outputs = [net.path_outputs(paths.plan) for net in folds.nets]
    each = np.array([paths.plan.stages[-1].pool @ output for output in outputs])
    judged = each[folds.judges, np.arange(len(dataset))]
    logits = np.where(folds.judges[:, None] == EVERY, each.mean(axis=0), judged)
    scores = _scores(dataset, logits, each, parts, curves)
    accuracy, mae = (None, scores) if dataset.task == "regression" else (scores, None)
    return FittedLrp(folds, paths, outputs, logits, accuracy, mae, curves, estimated=sample is not None)


def explain(spec: Spec, dataset: Dataset, fitted: FittedLrp, emit: Emit) -> tuple[list[Substructure], list[Location]]:
    """Each target's top substructures, and the top parts of each graph that `locate` names."""
    wanted = spec.explain
    assert isinstance(wanted, LrpExplainSpec)
    summary = summarise(dataset, fitted.paths, _with_progress(fitted.outputs, emit), wanted)
    edge_types = dataset.edge_types if by_bond(wanted, dataset) else None
    substructures = [
        _substructure(dataset, summary, group, int(shape), rank, edge_types)
        for group in target_groups(wanted, dataset)
        for rank, shape in enumerate(summary.ranking(group, wanted.rank_by == "loss")[: wanted.top], start=1)
    ]
    return substructures, [_location(wanted, dataset, fitted, row) for row in located_rows(wanted, dataset)]


def _scores(dataset: Dataset, logits: Floats, each: Floats, parts: Sequence[Split], curves: Curves) -> Scores:
    """`each` has every fold model's logits. Given weights have no `parts`, and so only an overall score."""
    scores: Scores = {"train": None, "test": None, "all": score(dataset, logits, np.arange(len(dataset)))}
    if not parts:
        return scores
    scores["train"] = float(np.mean([score(dataset, own, part.train) for own, part in zip(each, parts, strict=True)]))
    if len(held_out := np.concatenate([part.test for part in parts])):
        scores["test"] = score(dataset, logits, held_out)
    if len(parts) > 1:
        tests = np.array([score(dataset, logits, part.test) for part in parts])
        best = min if dataset.task == "regression" else max
        scores["cv_mean"], scores["cv_std"] = float(tests.mean()), float(tests.std())
        scores["cv_best_epoch_mean"] = best([float(tests.mean()), *curves.get(f"test_{metric(dataset)}", [])])
    return scores


def _with_progress(outputs: Sequence[Floats], emit: Emit) -> Iterator[Floats]:
    for done, output in enumerate(outputs):
        emit(Step("Summarising", done, len(outputs)))
        yield output
    emit(Step("Summarising", len(outputs), len(outputs)))


def _substructure(
    dataset: Dataset, summary: SubstructureSummary, group: int, shape: int, rank: int, edge_types: Sequence[str] | None
) -> Substructure:
    regression = dataset.task == "regression"
    contrasts = summary.contrasts[:, group, shape]
    typed = summary.shapes.graph(shape)
    features = np.eye(len(dataset.node_types or "1"))[typed.features[:, 0].astype(np.int64)]
    return Substructure(
        target=None if regression else dataset.classes[group],
        rank=rank,
        contrast=contrasts.mean(),
        contrast_std=contrasts.std() if len(contrasts) > 1 else None,
        evidence=None if regression else "present" if summary.present[group, shape] else "absent",
        mean_rank=summary.mean_rank[group, shape],
        mean_contribution=contrasts.mean() * direction(dataset, group)[0] if regression else None,
        support=dict(zip(dataset.classes or ["all"], summary.support[:, shape].tolist(), strict=True)),
        graph=ResultGraph.from_graph(
            replace(typed, features=features), dataset.node_types, True, edge_types, fragment=edge_types is not None
        ),
    )


def _location(wanted: LrpExplainSpec, dataset: Dataset, fitted: FittedLrp, row: int) -> Location:
    judge = fitted.folds.judges[row]
    outputs = np.mean(fitted.outputs, axis=0) if judge == EVERY else fitted.outputs[judge]
    return locate(dataset, fitted.paths, outputs, row, wanted)


def _with_one_hot_codes(dataset: Dataset) -> Dataset:
    """The columns of `pyg` and `ogb` are codes, and not amounts, so the network reads each one-hot."""

    def expanded(rows: NDArray[Any], sizes: Sequence[int] | None) -> Floats:
        if rows.dtype.kind == "f" or sizes is None:
            return rows.astype(np.float64, copy=False)
        what = f"{dataset.name}: its integer features"
        return np.hstack([one_hot(column, size, what) for column, size in zip(rows.T, sizes, strict=True)])

    if dataset.features.dtype.kind == "f" and (
        dataset.edge_features is None or dataset.edge_features.dtype.kind == "f"
    ):
        return dataset
    edges = None if dataset.edge_features is None else expanded(dataset.edge_features, dataset.edge_sizes)
    return replace(dataset, features=expanded(dataset.features, dataset.node_sizes), edge_features=edges)
