from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from scipy.special import log_softmax

from benchmarks.lrp_plain import PathByPath, lrp_spec, planted, same_shape
from gnnx.data.load import load_dataset
from gnnx.events import silent
from gnnx.lrp.run import explain, fit
from gnnx.models.split import splits
from gnnx.results.graph import ResultGraph
from gnnx.spec.load import load_spec
from tests.support.lrp import awkward, spec_of

EVERYTHING = list(range(18))
STACKED = [{"lrp": 8, "depth": 1, "act": "tanh"}, {"lrp": 8, "depth": 3}]  # dead ReLUs would make losses tie


def run(spec, dataset):
    fitted = fit(spec, dataset, silent)
    return fitted, *explain(spec, dataset, fitted, silent)


def terms(net, dataset):
    """For each graph, each of its paths as (nodes, output, weight)."""
    plain, found = PathByPath(net, dataset), defaultdict(list)
    every = plain.paths[-1]
    for path, output, share in zip(every.paths, plain.outputs().detach().numpy(), every.shares.tolist(), strict=True):
        row = dataset.batch[path[0]]
        found[row].append((tuple(sorted(path - dataset.node_ptr[row])), output, share / dataset.sizes[row]))
    return found


def grouped(dataset, row, paths, name, gamma):
    """The loss, contribution and weight of each group of one graph's paths."""
    groups, target, result = defaultdict(list), dataset.targets[row], {}
    for nodes, output, weight in paths:
        groups[name(row, nodes)].append((output, weight))
    for key, members in groups.items():
        outputs, weights = map(np.array, zip(*members, strict=True))
        total = outputs.sum(axis=0)
        loss = -log_softmax(total / gamma)[target] if dataset.classes else abs(target * len(paths) - total[0])
        result[key] = loss, weights @ outputs, weights.sum()
    return result


def lead(vector, target):
    return vector[0] if len(vector) == 1 else vector[target] - np.delete(vector, target).mean()


@pytest.mark.parametrize("rank_by", ["contrast", "loss"])
@pytest.mark.parametrize("classes", [("a", "b", "c"), ()])
def test_parts_follow_the_definitions_and_add_up(classes, rank_by):
    dataset = awkward(classes=classes)
    spec = spec_of(STACKED, {"folds": 3}, {"locate": EVERYTHING, "top": 4, "rank_by": rank_by, "gamma": 7})
    fitted, _, locations = run(spec, dataset)
    for net, split in zip(fitted.folds.nets, splits(dataset.targets, 0, 0, 3), strict=True):
        paths = terms(net, dataset)
        for row in split.test:
            expected, location = grouped(dataset, row, paths[row], lambda _, nodes: nodes, 7), locations[row]
            keys = {
                nodes: loss if rank_by == "loss" else -lead(contribution, dataset.targets[row])
                for nodes, (loss, contribution, _) in expected.items()
            }
            assert [keys[tuple(part.nodes)] for part in location.parts] == pytest.approx(sorted(keys.values())[:4])
            for part in location.parts:
                loss, contribution, _ = expected[tuple(part.nodes)]
                assert [part.loss, *part.contribution] == pytest.approx([loss, *contribution])
            total = np.sum([location.rest, *(part.contribution for part in location.parts)], axis=0)
            assert total == pytest.approx(location.logits, abs=1e-12)
            assert location.graph.nodes == dataset.sizes[row]


@pytest.mark.parametrize("rank_by", ["contrast", "loss"])
@pytest.mark.parametrize("classes", [("a", "b", "c"), ()])
def test_substructures_follow_the_definitions(classes, rank_by):
    dataset = awkward(classes=classes)
    fitted, substructures, _ = run(spec_of(STACKED, {"folds": 3}, {"top": 5, "rank_by": rank_by}), dataset)
    wholes = [ResultGraph.from_graph(dataset.graph(row), dataset.node_types).to_networkx() for row in EVERYTHING]

    def name(graph):  # exact for connected graphs of four nodes or fewer
        return nx.weisfeiler_lehman_graph_hash(graph, node_attr="type", iterations=4)

    models = [terms(net, dataset) for net in fitted.folds.nets]
    names = {(row, nodes): name(wholes[row].subgraph(nodes)) for row in EVERYTHING for nodes, _, _ in models[0][row]}
    tables = [[grouped(dataset, row, each[row], lambda *key: names[key], 100) for row in EVERYTHING] for each in models]

    def definitions(shape, target):
        inside = dataset.targets == target if classes else np.ones(len(dataset), dtype=bool)

        def gap(values):
            return np.mean(values, where=inside) - (np.mean(values, where=~inside) if classes else 0)

        def rank(table):
            return min(6, 1 + sum(other[0] < table[shape][0] for other in table.values())) if shape in table else 6

        contrasts = [gap([lead(table[shape][1], target) if shape in table else 0 for table in each]) for each in tables]
        ranks = np.mean([[rank(table) for table in each] for each in tables], where=inside)
        weight = gap([table[shape][2] if shape in table else 0 for table in tables[0]])
        support = np.mean([shape in table for table in tables[0]], where=inside)
        return np.mean(contrasts), np.std(contrasts), ranks, support, weight

    for target, label in enumerate(classes or [None]):
        expected = {shape: definitions(shape, target) for shape in set(names.values())}
        entries = [entry for entry in substructures if entry.target == label]
        assert [entry.rank for entry in entries] == [1, 2, 3, 4, 5]
        best = sorted(row[2] if rank_by == "loss" else -row[0] for row in expected.values())[:5]
        assert [entry.mean_rank if rank_by == "loss" else -entry.contrast for entry in entries] == pytest.approx(best)
        for entry in entries:
            *figures, weight = expected[name(entry.graph.to_networkx())]
            found = [entry.contrast, entry.contrast_std, entry.mean_rank, entry.support[label or "all"]]
            assert found == pytest.approx(figures)
            assert entry.evidence == (None if not classes else "present" if weight > 0 else "absent")
            assert entry.mean_contribution == (None if classes else entry.contrast)


def test_contrasts_add_up_to_the_gap_between_the_classes():
    dataset = awkward(classes=("a", "b"))
    fitted, substructures, _ = run(spec_of(explain={"top": 1000, "target": "b"}), dataset)
    scores = fitted.logits[:, 1] - fitted.logits[:, 0]
    assert sum(entry.contrast for entry in substructures) == pytest.approx(scores[1::2].mean() - scores[::2].mean())
    assert {(entry.target, entry.contrast_std) for entry in substructures} == {("b", None)}


@pytest.mark.parametrize("features", ["one-hot", "constant", "continuous"])
def test_renumbering_nodes_changes_nothing(features):
    spec = spec_of(STACKED, explain={"locate": EVERYTHING})
    first, second = (run(spec, awkward(features=features, renumber=renumber)) for renumber in (False, True))
    np.testing.assert_allclose(first[0].logits, second[0].logits, atol=1e-6)
    for one, other in zip(first[1], second[1], strict=True):
        assert (one.graph, one.support, one.evidence) == (other.graph, other.support, other.evidence)
        assert [one.contrast, one.mean_rank] == pytest.approx([other.contrast, other.mean_rank], abs=1e-6)
    for one, other in zip(first[2], second[2], strict=True):
        assert [part.loss for part in one.parts] == pytest.approx([part.loss for part in other.parts], abs=1e-6)


@pytest.mark.parametrize(("motif", "depth"), [(nx.cycle_graph(5), 4), (nx.complete_graph(4), 3)])
def test_a_planted_motif_is_found(motif, depth):
    dataset, places = planted(motif, seed=0)
    _, substructures, locations = run(lrp_spec(depth, {"epochs": 100}, {"locate": list(places)}), dataset)
    for target, evidence in [("tree", "absent"), ("planted", "present")]:
        top = next(entry for entry in substructures if entry.target == target)
        assert same_shape(top.graph, motif)
        assert (top.evidence, top.support) == (evidence, {"tree": 0, "planted": 1})
    assert np.mean([location.parts[0].nodes == places[location.index] for location in locations]) >= 0.95


@pytest.mark.parametrize("unit", [1, -1e6])
def test_triangles_are_counted_in_any_unit(unit):
    spec = load_spec(Path(__file__).parents[2] / "specs/lrp-triangles.yaml")
    dataset = load_dataset(spec.dataset, spec.seed)
    dataset = replace(dataset, targets=dataset.targets * unit)
    fitted, substructures, _ = run(spec, dataset)
    train, test = splits(dataset.targets, spec.seed, 0.2)[0]
    assert fitted.accuracy is None
    assert fitted.mae["test"] == pytest.approx(np.abs(fitted.logits[test, 0] - dataset.targets[test]).mean())
    assert fitted.mae["test"] < np.abs(dataset.targets[test] - dataset.targets[train].mean()).mean() / 5
    assert same_shape(substructures[0].graph, nx.complete_graph(3))
    assert substructures[0].mean_contribution * unit > 0


def test_sampling_estimates_the_exact_answer(tmp_path):
    dataset, weights = awkward(), tmp_path / "weights.safetensors"
    exact, _, expected = run(spec_of(STACKED, {"epochs": 40}, {"locate": [6], "top": 1}), dataset)
    exact.save(weights)
    errors = []
    for draws in (4, 2000):
        sampled, _, [location] = run(
            spec_of(STACKED, None, {"locate": [6], "top": 3, "sample": draws}, weights), dataset
        )
        total = np.sum([location.rest, *(part.contribution for part in location.parts)], axis=0)
        assert total == pytest.approx(location.logits)
        errors.append(np.abs(sampled.logits - exact.logits).mean())
    assert sampled.estimated
    assert not exact.estimated
    assert 0 < errors[1] < errors[0] / 5
    (best,) = expected[0].parts
    (same,) = (part for part in location.parts if part.nodes == best.nodes)
    estimate, truth = (np.log(np.expm1(part.loss)) for part in (same, best))
    assert estimate == pytest.approx(truth, rel=0.15)  # the log-odds, which scale with the count of paths
