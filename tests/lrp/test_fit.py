from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.lrp_plain import PathByPath, lrp_spec
from gnnx.data.dataset import Dataset, Skipped
from gnnx.data.load import load_dataset
from gnnx.errors import InputError, SpecError
from gnnx.events import Note, Step, silent
from gnnx.graphs.graph import Graph
from gnnx.lrp import paths
from gnnx.lrp.run import explain, fit
from gnnx.models.checkpoint import read_safetensors, save_checkpoint
from gnnx.models.split import splits
from tests.support.lrp import awkward, spec_of


def tasks(spec, dataset):
    events = []
    fit(spec, dataset, events.append)
    return {event.task: event.done == event.total for event in events if isinstance(event, Step)}


def refusal(spec, dataset, kind=SpecError):
    events = []
    with pytest.raises(kind) as caught:
        fit(spec, dataset, events.append)
    assert not any(isinstance(event, Step) and event.task == "Training" for event in events)
    return caught.value


def test_each_graph_is_scored_by_the_fold_that_held_it_out():
    dataset = awkward()
    fitted = fit(spec_of(train={"folds": 3, "epochs": 30}), dataset, silent)
    tests = []
    for net, split in zip(fitted.folds.nets, splits(dataset.targets, 0, 0, 3), strict=True):
        logits = PathByPath(net, dataset).logits().detach().numpy()[split.test]
        np.testing.assert_allclose(fitted.logits[split.test], logits, atol=1e-12)
        tests.append(np.mean(logits.argmax(axis=1) == dataset.targets[split.test]))
    accuracy, curve = fitted.accuracy, fitted.curves["test_accuracy"]
    assert [accuracy["cv_mean"], accuracy["cv_std"]] == pytest.approx([np.mean(tests), np.std(tests)])
    assert [accuracy["cv_mean"], accuracy["cv_best_epoch_mean"]] == pytest.approx([curve[-1], max(curve)])
    assert accuracy["train"] == pytest.approx(fitted.curves["train_accuracy"][-1])
    assert {len(values) for values in fitted.curves.values()} == {30}


def test_regression_takes_the_least_error_as_its_best_epoch():
    fitted = fit(spec_of(train={"folds": 3, "epochs": 30}), awkward(classes=()), silent)
    curve = fitted.curves["test_mae"]
    assert [fitted.mae["cv_mean"], fitted.mae["cv_best_epoch_mean"]] == pytest.approx([curve[-1], min(curve)], abs=1e-5)


def test_held_out_targets_do_not_reach_training():
    dataset, spec = awkward(classes=()), spec_of(train={"test_fraction": 0.5})
    highest = dataset.targets.argmax()
    assert highest in splits(dataset.targets, 0, 0.5)[0].test
    changed = replace(dataset, targets=dataset.targets + 100 * (np.arange(18) == highest))
    assert np.array_equal(fit(spec, dataset, silent).logits, fit(spec, changed, silent).logits)


@pytest.mark.parametrize("train", [{"test_fraction": 0}, {"test_fraction": 0, "epochs": 0}])
def test_with_nothing_held_out_there_is_no_test_score(train):
    spec = spec_of(train=train).model_copy(update={"explain": None})
    accuracy = fit(spec, awkward(), silent).accuracy
    assert accuracy == {"train": accuracy["all"], "test": None, "all": accuracy["all"]}


def test_a_single_logit_counts_as_zero_and_itself():
    logits = fit(spec_of(output={"units": 1}), awkward(classes=("a", "b")), silent).logits
    assert not logits[:, 0].any()
    assert logits[:, 1].all()


def test_small_weights_are_pruned():
    [net] = fit(spec_of(train={"prune": 0.1}), awkward(), silent).folds.nets
    weights = torch.nn.utils.parameters_to_vector(net.parameters()).abs()
    assert (weights == 0).any()
    assert weights[weights > 0].min() >= 0.1


def test_training_is_cached_by_what_it_depends_on(tmp_path, monkeypatch):
    monkeypatch.setenv("GNNX_CACHE", str(tmp_path))
    dataset = awkward()
    assert tasks(spec_of(), dataset) == {"Listing paths": True, "Merging repeated paths": True, "Training": True}
    assert "Training" not in tasks(spec_of(explain={"top": 2, "locate": [1]}), dataset)
    for other in (spec_of(seed=1), spec_of(explain={"sample": 2}), spec_of([{"lrp": 5, "depth": 2}])):
        assert "Training" in tasks(other, dataset)
    assert "Training" in tasks(spec_of(), replace(dataset, edge_features=dataset.edge_features * 2))


def test_training_neither_feels_nor_changes_the_callers_state(tmp_path, monkeypatch):
    results = []
    for seed in (1, 2):
        monkeypatch.setenv("GNNX_CACHE", str(tmp_path / str(seed)))
        with torch.random.fork_rng(), torch.set_grad_enabled(seed == 1):
            torch.manual_seed(seed)
            before = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), torch.get_num_threads()
            results.append(fit(spec_of(train={"batch_size": 4}, explain={"sample": 3}), awkward(), silent).logits)
            assert (
                torch.get_rng_state().tolist(),
                np.random.get_state()[1].tolist(),
                torch.get_num_threads(),
            ) == before
    assert np.array_equal(*results)


@pytest.mark.parametrize("classes", [("a", "b"), ()])
def test_saved_weights_give_the_same_run(tmp_path, classes):
    dataset, wanted = awkward(classes=classes), {"locate": [4, 5, 6]}
    spec = spec_of(train={"folds": 3}, explain=wanted)
    trained = fit(spec, dataset, silent)
    loaded = trained
    for name in ("first.safetensors", "second.safetensors"):
        loaded.save(tmp_path / name)
        loaded = fit(spec_of(weights=tmp_path / name), dataset, silent)
    assert np.array_equal(loaded.logits, trained.logits)
    assert explain(spec, dataset, loaded, silent) == explain(spec, dataset, trained, silent)


def test_on_other_data_the_fold_models_are_averaged(tmp_path):
    trained = fit(spec_of(train={"folds": 3}), awkward(), silent)
    trained.save(tmp_path / "w.safetensors")
    spec, other = spec_of(weights=tmp_path / "w.safetensors", explain={"locate": [5]}), awkward(seed=5, count=9)
    loaded = fit(spec, other, silent)
    expected = np.mean([PathByPath(net, other).logits().detach().numpy() for net in trained.folds.nets], axis=0)
    np.testing.assert_allclose(loaded.logits, expected, atol=1e-12)
    [location] = explain(spec, other, loaded, silent)[1]
    assert np.sum([location.rest, *(part.contribution for part in location.parts)], 0) == pytest.approx(expected[5])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lrp_format": torch.tensor([2])}, "format 2"),
        ({"lrp_format": None}, "not the weights of an lrp model"),
        ({"judges": torch.full((18,), 7)}, "damaged"),
        ({"folds.0.output.bias": None}, "lacks folds.0.output.bias"),
        ({"folds.0.output.bias": torch.zeros(4)}, "has shape [4], and [3] is needed"),
        ({"folds.0.output.bias": torch.full((3,), torch.nan)}, "NaN"),
        ({"extra": torch.zeros(1)}, "extra is left over"),
    ],
)
def test_weights_that_do_not_fit_are_refused(tmp_path, change, message):
    path = tmp_path / "w.safetensors"
    fit(spec_of(), awkward(), silent).save(path)
    save_checkpoint(path, {name: t for name, t in (read_safetensors(path)[0] | change).items() if t is not None})
    assert message in str(refusal(spec_of(weights=path), awkward(), InputError))


def test_locate_takes_positions_in_the_file():
    dataset = replace(awkward(), index=np.r_[0, 3:20], skipped=(Skipped(1, "row 3", "unreadable"),))
    spec = spec_of(explain={"locate": [7]})
    [location] = explain(spec, dataset, fit(spec, dataset, silent), silent)[1]
    assert (location.index, location.graph.nodes) == (7, dataset.sizes[5])
    for position, message in [(1, "skipped (row 3: unreadable)"), (2, "dataset.keep"), (20, "last in use is 19")]:
        error = refusal(spec_of(explain={"locate": [0, position]}), dataset)
        assert message in str(error)
        assert error.key == ("explain", "locate", 1)


def test_a_class_with_no_graphs_is_passed_over_unless_named():
    dataset, spec = replace(awkward(classes=("a", "b")), classes=("a", "b", "c")), spec_of(train={"folds": 2})
    assert {entry.target for entry in explain(spec, dataset, fit(spec, dataset, silent), silent)[0]} == {"a", "b"}
    assert "'c' has no graphs" in str(refusal(spec_of(explain={"target": "c"}), dataset))


def test_mistakes_are_found_before_training():
    dataset = awkward()
    assert "classes are a, b, c" in str(refusal(spec_of(explain={"target": "d"}), dataset))
    assert "'a' has fewer graphs (6) than there are folds (7)" in str(refusal(spec_of(train={"folds": 7}), dataset))
    assert "3 output units" in str(refusal(spec_of(output={"units": 1}), dataset))
    assert "2 wide" in str(refusal(spec_of([{"lrp": 5, "residual": True}]), dataset))
    assert "one class" in str(refusal(spec_of(), awkward(classes=("a",)), InputError))
    assert "nothing to contrast" in str(refusal(spec_of(), replace(dataset, targets=dataset.targets * 0), InputError))


def test_too_many_paths_are_refused_with_what_would_fit(monkeypatch):
    monkeypatch.setattr(paths, "PATH_LIMIT", 300)
    dataset = Dataset.from_graphs([Graph(~np.eye(6, dtype=bool), np.ones((6, 1)))] * 2, [0, 1], ("a", "b"))
    layers = [{"lrp": 2, "depth": 1}, {"lrp": 2, "depth": 4}]
    error = refusal(spec_of(layers), dataset)
    assert "depth 2, which fits with 240 paths" in str(error)
    assert error.key == ("model", "layers", 1, "depth")
    assert "sample: 25 would fit" in str(refusal(spec_of(layers, explain={"sample": 26}), dataset))
    assert fit(spec_of(layers, explain={"sample": 25}), dataset, silent).estimated


def test_divergence_is_an_error():
    with pytest.raises(SpecError, match="diverged"):
        fit(spec_of(train={"lr": 1e30}), awkward(), silent)


def test_directions_and_loops_are_ignored_with_a_note():
    plain = awkward(features="constant")
    graphs = [plain.graph(row) for row in range(len(plain))]
    graphs = [Graph(np.tril(graph.adjacency) | np.eye(graph.nodes, dtype=bool), graph.features) for graph in graphs]
    events = []
    fitted = fit(spec_of(), Dataset.from_graphs(graphs, plain.targets, plain.classes), events.append)
    assert np.array_equal(fitted.logits, fit(spec_of(), plain, silent).logits)
    assert sum(isinstance(event, Note) and "ignored" in event.text for event in events) == 2


def test_graphs_with_no_edges_at_all():
    graphs = [Graph.from_edges(np.eye(2)[[row % 2] * 2], []) for row in range(10)]
    dataset = Dataset.from_graphs(graphs, np.arange(10) % 2, ("a", "b"), ("x", "y"))
    spec = spec_of([{"lrp": 8}, {"lrp": 8}], {"epochs": 50, "batch_size": 4}, {"locate": [0]})
    fitted = fit(spec, dataset, silent)
    substructures, [location] = explain(spec, dataset, fitted, silent)
    assert fitted.accuracy["all"] == 1
    assert {entry.graph.nodes for entry in substructures} == {1}
    assert [part.nodes for part in location.parts] == [[0], [1]]


def test_mutag_has_the_known_number_of_paths(shared):
    spec = lrp_spec(5, {"epochs": 1}, dataset={"path": str(shared / "data/tu/MUTAG"), "edge_features": "none"})
    found = fit(spec, load_dataset(spec.dataset, 0), silent).paths
    assert (len(found.kinds), found.plan.distinct) == (33_532, 1_358)


def test_imdb_is_refused_at_depth_three(shared):
    spec = lrp_spec(3, dataset={"path": str(shared / "data/tu/IMDB-BINARY")})
    assert "depth 2, which fits with 2,782,109 paths" in str(refusal(spec, load_dataset(spec.dataset, 0)))
