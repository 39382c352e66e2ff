"""LRP's known answers, accuracy, speed and memory."""

import resource
import sys
import time
import timeit
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np
import torch

from benchmarks import suite
from benchmarks.lrp_plain import PathByPath, lrp_spec, planted, same_shape
from benchmarks.suite import Row
from gnnx.data.dataset import Dataset
from gnnx.data.load import load_dataset
from gnnx.errors import SpecError
from gnnx.events import silent
from gnnx.lrp.bags import find_paths
from gnnx.lrp.run import FittedLrp, explain, fit
from gnnx.lrp.training import new_net, train_folds
from gnnx.models.isolation import isolated
from gnnx.models.split import splits
from gnnx.results.models import Location, Substructure
from gnnx.spec.root import Spec

PAPER = {"folds": 10, "epochs": 300}
PAPER_MUTAGEN = {"six-carbon path": (nx.path_graph(6), "CCCCCC"), "NO2": (nx.path_graph(3), "ONO")}


def real(name: str) -> Dataset:
    return load_dataset(lrp_spec(1, dataset={"name": name}).dataset, 0)


def run(spec: Spec, dataset: Dataset) -> tuple[FittedLrp, list[Substructure], list[Location], float]:
    started = time.perf_counter()
    fitted = fit(spec, dataset, silent)
    return fitted, *explain(spec, dataset, fitted, silent), time.perf_counter() - started


def peak_gb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def motifs() -> Iterator[Row]:
    for name, motif, depth in [("5-ring", nx.cycle_graph(5), 4), ("4-clique", nx.complete_graph(4), 3)]:
        tops, hits = [], []
        for seed in range(3):
            dataset, places = planted(motif, seed)
            spec = lrp_spec(depth, {"epochs": 200}, {"target": "planted", "locate": list(places)}, seed=seed)
            _, substructures, locations, _ = run(spec, dataset)
            tops.append(same_shape(substructures[0].graph, motif))
            hits.append(sum(each.parts[0].nodes == places[each.index] for each in locations) / len(places))
        yield Row(f"planted {name}: seeds where it has the top contrast", f"{sum(tops)} of 3", "3 of 3", all(tops))
        yield Row(f"planted {name}: top located part, worst seed", f"{min(hits):.0%}", "≥ 95%", min(hits) >= 0.95)
        dataset, _ = planted(motif, 0, branching=True)
        _, substructures, _, _ = run(lrp_spec(depth, {"epochs": 200}, {"target": "planted"}), dataset)
        place = next((str(entry.rank) for entry in substructures if same_shape(entry.graph, motif)), "not listed")
        yield Row(f"planted {name} with branches on all its nodes: place by contrast", place)


def triangles() -> Iterator[Row]:
    spec = lrp_spec(2, {"epochs": 300}, dataset="triangles")
    dataset = load_dataset(spec.dataset, spec.seed)
    error = (run(spec, dataset)[0].mae or {})["test"] or 0.0
    train, test = splits(dataset.targets, spec.seed, 0.2)[0]
    guess = np.abs(dataset.targets[test] - dataset.targets[train].mean()).mean()
    yield Row("triangles: held-out MAE over the mean's", f"{error:.3f} / {guess:.3f}", "< 1/5", error < guess / 5)


def mutag() -> Iterator[Row]:
    dataset, spec = real("mutag"), lrp_spec(5, PAPER, {"locate": [0, 1]})
    fitted, substructures, _, seconds = run(spec, dataset)
    scores: Any = fitted.accuracy
    best = scores["cv_best_epoch_mean"]
    yield Row(
        "MUTAG: depth 5, ten folds of 300 epochs, explained", f"{seconds:.1f} s", "≤ 60 s", seconds <= 60, seconds
    )
    # docs/papers.md gives the accuracies and the ranks, beside the paper's.
    yield Row("MUTAG: cv_best_epoch_mean", f"{best:.3f}", "≥ 0.88", best >= 0.88, checks=True)
    yield Row("MUTAG: cv_mean", f"{scores['cv_mean']:.3f} ± {scores['cv_std']:.3f}", checks=True)

    by_loss, _ = explain(lrp_spec(5, PAPER, {"target": "mutagen", "rank_by": "loss"}), dataset, fitted, silent)
    for name, shape in PAPER_MUTAGEN.items():
        found = next((entry for entry in by_loss if same_shape(entry.graph, *shape)), None)
        figure = f"{found.rank} (mean rank {found.mean_rank:.2f})" if found else "not listed"
        met = found is not None and found.rank <= 5
        yield Row(f"MUTAG: place of the {name} for mutagen, by loss", figure, "≤ 5", met, checks=True)

    shuffled = replace(dataset, targets=np.random.default_rng(0).permutation(dataset.targets))
    true, noise = substructures[0].contrast or 0.0, run(spec, shuffled)[1][0].contrast or 0.0
    yield Row("MUTAG: top contrast, true over shuffled labels", f"{true:.2f} / {noise:.2f}", "≥ 5", true >= 5 * noise)


def speedup() -> Iterator[Row]:
    """Both ways train the same network with the same optimiser, with their paths listed beforehand."""
    dataset, epochs = real("mutag"), 100
    spec = lrp_spec(5, {"epochs": epochs})
    plan, parts = find_paths(dataset, [5], None, 0, silent).plan, splits(dataset.targets, 0, 0.1)
    plain = PathByPath(new_net(spec.model, dataset), dataset)
    train, targets = torch.tensor(parts[0].train), torch.tensor(dataset.targets)
    optimiser = torch.optim.Adam(plain.net.parameters(), 1e-2, fused=True)

    def fast() -> None:
        list(train_folds(spec.model, dataset, plan, parts, 0, silent))

    def slow() -> None:
        for _ in range(epochs):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(plain.logits()[train], targets[train]).backward()
            optimiser.step()

    with isolated():
        quick, plodding = (min(timeit.repeat(way, number=1, repeat=3)) for way in (fast, slow))
    figure, met = f"{quick:.2f} s, {plodding / quick:.0f} times as fast", plodding >= 20 * quick
    yield Row("MUTAG: 100 epochs at depth 5", figure, "≥ 20", met, quick, "path by path", f"{plodding:.1f} s", plodding)


def proteins() -> Iterator[Row]:
    fitted, _, _, seconds = run(lrp_spec(3, {"epochs": 100}, {"locate": [0]}), real("PROTEINS"))
    figure = f"{len(fitted.paths.kinds):,} paths, {seconds:.1f} s, accuracy {(fitted.accuracy or {})['test']:.3f}"
    yield Row("PROTEINS: depth 3, 100 epochs, explained", figure, seconds=seconds)
    yield Row("PROTEINS: peak memory", f"{peak_gb():.2f} GB", "< 4 GB", peak_gb() < 4)


def scaling() -> Iterator[Row]:
    """Real molecules, since copies of the same graphs would add no distinct paths."""
    whole, measured = real("Mutagenicity"), []
    order = np.random.default_rng(0).permutation(len(whole))
    for rows in (order[:20], order[:430], order[:4300]):  # the first only warms up
        dataset = Dataset.from_graphs(
            list(map(whole.graph, rows)), whole.targets[rows], whole.classes, whole.node_types
        )
        fitted, _, _, seconds = run(lrp_spec(4, {"epochs": 200}, {"locate": [0]}), dataset)
        measured.append((len(fitted.paths.kinds), seconds))
    more, longer = np.divide(measured[2], measured[1])
    figure = f"{measured[1][1]:.1f} s to {measured[2][1]:.1f} s: {longer:.1f} times"
    yield Row("Mutagenicity: 430 to 4,300 graphs, depth 4", figure, f"≤ {more:.1f}, as the paths", longer <= more)


def imdb() -> Iterator[Row]:
    dataset, started, refusal = real("IMDB-BINARY"), time.perf_counter(), ""
    try:
        fit(lrp_spec(3), dataset, silent)
    except SpecError as error:
        refusal = str(error)
    seconds = time.perf_counter() - started
    yield Row(
        "IMDB-BINARY: depth 3 refused, naming depth 2",
        f"{seconds:.1f} s",
        "< 10 s",
        "depth 2" in refusal and seconds < 10,
    )
    fitted, _, _, seconds = run(lrp_spec(3, {"epochs": 100}, {"sample": 16, "locate": [0]}), dataset)
    figure = f"{seconds:.1f} s, {peak_gb():.2f} GB, accuracy {(fitted.accuracy or {})['test']:.3f}"
    yield Row("IMDB-BINARY: sample 16, 100 epochs, explained", figure, "estimated", fitted.estimated, seconds)


PARTS = {part.__name__: part for part in (motifs, triangles, mutag, speedup, proteins, scaling, imdb)}

if __name__ == "__main__":
    sys.exit(suite.main("lrp", PARTS, __doc__))
