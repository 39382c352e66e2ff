import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from gnnx.data.dataset import Dataset
from gnnx.errors import InputError, SpecError
from gnnx.events import Step, silent
from gnnx.graphs.graph import Graph
from gnnx.models.architecture import count_parameters
from gnnx.models.cache import Trained, cached
from gnnx.models.declared import obtain_model
from gnnx.models.lower import blank_network
from gnnx.models.split import splits
from tests.support.nets import architecture, bonded, model_spec, odd_graphs

LAYERS = [{"sage": 4, "norm": "batch"}, {"pool": "mean"}, {"dense": 4, "norm": "batch"}]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch, private_cache):
    monkeypatch.setenv("GNNX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "models"


def fit(dataset=None, seed=0, layers=LAYERS, **train):
    """The model, and whether it was trained rather than found in the cache."""
    events = []
    spec = model_spec(layers, train={"epochs": 3, **train})
    fitted = obtain_model(spec, odd_graphs() if dataset is None else dataset, seed, events.append)
    return fitted, any(isinstance(event, Step) for event in events)


@pytest.mark.parametrize(
    "conv", [{"sage": 8}, {"graph_conv": 8, "aggr": "max"}, {"gcn": 8}, {"gin": [8, 8]}, {"gat": 8}]
)
def test_each_kind_learns(conv):
    rng = np.random.default_rng(0)
    graphs = [Graph(rng.random((5, 5)) < 0.4, rng.normal(i % 2 - 0.5, 0.3, (5, 2))) for i in range(40)]
    dataset = Dataset.from_graphs(graphs, np.arange(40) % 2, "ab")
    fitted, _ = fit(dataset, layers=[conv, {"pool": "mean"}], epochs=25, lr=0.03)
    assert fitted.accuracy == {"train": 1, "test": 1, "all": 1}
    assert fitted.curves["loss"][-1] < fitted.curves["loss"][0] / 3
    assert {len(curve) for curve in fitted.curves.values()} == {25}
    assert (len(fitted.train_index), len(fitted.test_index)) == (32, 8)


@pytest.mark.parametrize(
    ("first", "sizes", "edge_parts"),
    [
        ([{"gine": 8}], None, {"convs.0.lin"}),
        ([{"dense": 8}, {"gine": 8, "edge_dim": 0}], None, {"edge_encoders.0"}),
        (
            [{"embedding": 8}, {"gine": [8, 6]}, {"gine": [6], "act": "prelu"}],
            ((3, 2), (2, 4)),
            {"edge_encoders.0.1", "convs.2.lin"},
        ),
    ],
)
def test_gine_learns_what_only_the_edges_show(first, sizes, edge_parts, tmp_path):
    rings = [Graph(np.roll(np.eye(4, dtype=bool), 1, axis=0), np.ones((4, 2)))] * 40
    dataset = bonded(Dataset.from_graphs(rings, np.arange(40) % 2, "ab"), sizes=sizes)
    labels = np.repeat(dataset.targets, 4)
    dataset.edge_features[:, : 1 if sizes else 2] = labels[:, None] if sizes else np.eye(2)[labels]
    layers = [*first, {"pool": "mean"}]
    fitted, _ = fit(dataset, layers=layers, epochs=25, lr=0.03)
    assert fitted.reads_edges and fitted.accuracy == {"train": 1, "test": 1, "all": 1}
    assert {f"{part}.weight" for part in edge_parts} <= fitted.tensors.keys()
    fitted.save(tmp_path / "w.safetensors")
    assert (obtain_model(model_spec(layers, tmp_path / "w.safetensors"), dataset, 0).logits == fitted.logits).all()


def test_a_regression_is_fitted_in_its_own_units():
    graphs = odd_graphs(count=60)
    dataset = replace(graphs, targets=5000 + 100.0 * graphs.sizes, classes=(), task="regression")
    fitted, _ = fit(dataset, layers=[{"gcn": 4, "act": "none"}, {"pool": "sum"}], epochs=60, lr=0.05)
    assert fitted.accuracy is None and fitted.logits.shape == (60, 1)
    assert fitted.mae["all"] == pytest.approx(np.abs(fitted.logits[:, 0] - dataset.targets).mean())
    assert fitted.mae["test"] < 15 and fitted.curves["test_mae"][-1] == pytest.approx(fitted.mae["test"], rel=1e-2)


@pytest.mark.parametrize(
    ("convs", "dense", "inputs", "classes", "count"),
    [((16, 16), (8,), 1, 2, 730), ((16, 16), (8,), 1, 5, 757), ((64, 32), (16, 8), 7, 2, 5770)],
)
def test_the_papers_networks_have_its_parameters(convs, dense, inputs, classes, count):
    spec = model_spec([*({"sage": w} for w in convs), {"pool": "mean"}, *({"dense": w} for w in dense)])
    dataset = odd_graphs(width=inputs, classes=classes)
    assert count_parameters(architecture(spec, dataset).shapes) == count
    assert blank_network(spec, dataset).classes == classes


def test_the_cache_changes_no_result_and_knows_its_inputs():
    (first, trained), (second, again) = fit(), fit(replace(odd_graphs(), name="renamed"))
    assert trained and not again
    assert (first.logits == second.logits).all() and (first.curves, first.accuracy) == (second.curves, second.accuracy)
    for other, trained in (fit(seed=1), fit(odd_graphs(seed=1)), fit(lr=0.01), fit(layers=[*LAYERS[:2], {"dense": 4}])):
        assert trained and not np.array_equal(other.logits, first.logits)


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-9] + b"\x01" * 9])
def test_a_damaged_entry_is_trained_again_to_the_same_weights(cache, damage):
    first, _ = fit()
    (entry,) = cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    second, trained = fit()
    assert trained and (first.logits == second.logits).all()
    assert not fit()[1]


def test_an_interrupted_training_leaves_no_entry():
    def interrupt(event):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        obtain_model(model_spec(LAYERS, train={"epochs": 3}), odd_graphs(), 0, interrupt)
    assert fit()[1]


def test_writers_at_once_leave_one_whole_entry(cache):
    def obtain(_):
        return cached("key", lambda: Trained({"w": torch.arange(1e5)}, {"a": [1]}), silent)

    with ThreadPoolExecutor(4) as pool:
        assert all(entry.tensors["w"][-1] == 99999 for entry in pool.map(obtain, range(8)))
    assert len(list(cache.iterdir())) == 1
    assert cached("key", pytest.fail, silent).record == {"a": [1]}


def test_an_unusable_cache_folder_costs_only_the_cache(cache):
    cache.parent.write_text("a file")
    assert fit()[1] and fit()[1]


def test_the_callers_settings_are_neither_felt_nor_changed(cache):
    expected, _ = fit()
    next(cache.iterdir()).unlink()
    threads = torch.get_num_threads()
    torch.manual_seed(5)
    torch.set_num_threads(2)
    torch.set_default_dtype(torch.float64)
    before = torch.get_rng_state(), np.random.get_state()[1], random.getstate()
    try:
        with torch.inference_mode():
            fitted, trained = fit()
        assert (torch.get_num_threads(), torch.get_default_dtype()) == (2, torch.float64)
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(torch.float32)
    assert trained and (fitted.logits == expected.logits).all()
    assert torch.equal(before[0], torch.get_rng_state()) and (before[1] == np.random.get_state()[1]).all()
    assert before[2] == random.getstate() and torch.tensor(1e-30) * 1e-10 > 0


def test_pruning_zeroes_small_weights_only():
    whole, pruned = (torch.cat([p.flatten() for p in fit(prune=cut)[0].scorer.model.parameters()]) for cut in (0, 0.2))
    assert (pruned == 0).any() and torch.equal(pruned, whole * (whole.abs() >= 0.2))


@pytest.mark.parametrize("train", [{"batch_size": 1}, {"batch_size": 9}, {"epochs": 0}, {"folds": 12}])
def test_edge_settings_train_with_batch_norms(train):
    assert np.isfinite(fit(**train)[0].logits).all()


def test_without_test_graphs_there_is_no_test_accuracy():
    fitted, _ = fit(test_fraction=0)
    assert fitted.accuracy["test"] is None and set(fitted.curves) == {"loss", "accuracy"}


def test_trained_weights_load_back(tmp_path):
    fitted, _ = fit()
    fitted.save(tmp_path / "w.safetensors")
    loaded = obtain_model(model_spec(LAYERS, tmp_path / "w.safetensors"), odd_graphs(), 0)
    assert (loaded.logits == fitted.logits).all()
    assert loaded.accuracy == {"train": None, "test": None, "all": fitted.accuracy["all"]}


def test_training_that_cannot_work_says_why(cache):
    with pytest.raises(SpecError, match="diverged"):
        fit(layers=[{"sage": 4, "act": "none"}, {"pool": "sum"}], lr=1e30)
    with pytest.raises(InputError, match="cuda:99"):
        fit(device="cuda:99")
    with pytest.raises(SpecError, match="13 folds"):
        fit(folds=13)
    with pytest.raises(SpecError, match="no graphs"):
        fit(Dataset.from_graphs([], [], "ab"))
    assert not cache.exists()


def test_splits_are_stratified_partitions_even_with_a_rare_class():
    targets = np.repeat([0, 1, 2], [60, 38, 2])
    folds = splits(targets, 0, 0.2, 10)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(100))
    assert all(sorted([*fold.train, *fold.test]) == list(range(100)) for fold in folds)
    assert {(len(fold.test), (targets[fold.test] == 0).sum()) for fold in folds} == {(10, 6)}
    (held,) = splits(targets, 0, 0.2)
    assert list(np.bincount(targets[held.test])) == [12, 8]
    assert list(held.test) != list(splits(targets, 1, 0.2)[0].test)
