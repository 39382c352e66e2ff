"""The keys beside `path`: classes, node_types, keep and task."""

import numpy as np
import pytest

from gnnx.errors import InputError, SpecError
from tests.support.datafiles import class_names, load, type_names, write_tu


@pytest.fixture
def folder(tmp_path):
    return write_tu(tmp_path / "T")


def test_numbers_sort_as_numbers(folder):
    dataset = load(path=folder)
    assert (dataset.classes, dataset.targets.tolist()) == (("-1", "2", "10"), [2, 0, 1])
    assert dataset.node_types == ("0", "1", "2", "10")


def test_a_list_names_the_sorted_labels(folder):
    dataset = load(path=folder, classes=["No", "on", "N"], node_types=["O", "N", "C", "S"])
    assert class_names(dataset) == ["N", "No", "on"]
    assert type_names(dataset, 0) == ["O", "N", "S"]


def test_a_map_sets_the_order(folder):
    dataset = load(path=folder, classes={"10.0": "x", -1: "y", 2: "z"}, node_types={10: "S", 2: "C", 1: "N", 0: "O"})
    assert (dataset.classes, dataset.targets.tolist()) == (("x", "y", "z"), [0, 1, 2])
    assert (dataset.node_types, dataset.types.tolist()) == (("S", "C", "N", "O"), [3, 2, 0, 3, 1, 3])


def test_a_map_may_name_what_the_file_lacks(folder):
    notes = []
    dataset = load(path=folder, notes=notes, classes={7: "w", 10: "x", -1: "y", 2: "z"}, node_types={0: "C", 5: "N"})
    assert (dataset.classes, dataset.width) == (("w", "x", "y", "z"), 2)
    assert "has the label '7'" in notes[0]


def test_a_type_with_no_column_skips_its_graph(folder):
    notes = []
    dataset = load(path=folder, notes=notes, node_types={0: "C", 2: "O"})
    assert (dataset.index.tolist(), dataset.edges.T.tolist()) == ([1, 2], [[0, 1], [1, 0]])
    assert dataset.classes == ("-1", "2", "10")
    assert [(skipped.position, skipped.place) for skipped in dataset.skipped] == [(0, "graph id 1")]
    assert "Skipped 1 of 3" in notes[0] and "graph id 1: node_types has no column" in notes[0]


def test_keep_leaves_the_columns_and_the_order_of_classes(folder):
    dataset = load(path=folder, classes=["a", "b", "c"], keep=["b", "a"])
    assert (dataset.classes, class_names(dataset), dataset.index.tolist()) == (("a", "b"), ["a", "b"], [1, 2])
    assert (dataset.width, dataset.edge_features.shape[1], dataset.skipped) == (4, 2, ())


@pytest.mark.parametrize(
    ("keys", "key", "words"),
    [
        ({"keep": ["2", "11"]}, ("keep", 1), "unknown class '11'"),
        ({"classes": ["a", "b"]}, ("classes",), "lists 2 names"),
        ({"classes": {2: "a", 10: "b"}}, ("classes",), "label '-1'.*graph id 2"),
        ({"classes": {2: "a", 10: "b", 1: "c"}, "keep": ["a", "c"]}, ("classes",), "label '-1'"),
        ({"classes": {"2": "a", "2.0": "b"}}, ("classes",), "twice"),
        ({"classes": ["10", "2", "-1"]}, ("classes",), "would swap"),
        ({"node_types": ["C", "N"]}, ("node_types",), "lists 2 names"),
        ({"node_types": {"C": "C"}}, ("node_types",), "every graph"),
        ({"edge_features": "attributes"}, ("edge_features",), "no edge attributes"),
        ({"label": "y"}, ("label",), "not a table"),
    ],
)
def test_a_spec_that_does_not_fit_the_file(folder, keys, key, words):
    with pytest.raises(SpecError, match=words) as error:
        load(path=folder, **keys)
    assert error.value.key == ("dataset", *key)


@pytest.mark.parametrize(
    ("labels", "words"),
    [("1\n1.0\n1\n", "needs two classes"), ("0\n1\nn.d.\n", "except for 'n.d.'"), ("Yes\nyes\nno\n", "letter case")],
)
def test_labels_that_cannot_be_meant_as_classes(tmp_path, labels, words):
    with pytest.raises(InputError, match=words):
        load(path=write_tu(tmp_path, graph_labels=labels))


@pytest.mark.parametrize(
    ("labels", "classes", "expected"),
    [
        ("0\nNA\n1\n", None, ["0", "1"]),
        ("0\nNone\n1\n", None, ["0", "1"]),
        ("Na\nNone\nmild\n", None, ["Na", "None", "mild"]),
        ("EU\nNA\nEU\n", {"NA": "NA", "EU": "EU"}, ["EU", "NA", "EU"]),
        ("TRUE\nFalse\ntrue\n", {True: "y", False: "n"}, ["y", "n", "y"]),
        ("caf\u00e9\ncafe\u0301\ntea\n", None, ["café", "café", "tea"]),
    ],
)
def test_gaps_and_spellings_among_labels(tmp_path, labels, classes, expected):
    dataset = load(path=write_tu(tmp_path, graph_labels=labels), classes=classes)
    assert (class_names(dataset), len(dataset.skipped)) == (expected, 3 - len(expected))


def test_regression_keeps_every_digit(tmp_path):
    dataset = load(path=write_tu(tmp_path, graph_attributes="0.30000000000000004\nnan\n-1e-200\n"), task="regression")
    assert (dataset.targets.tolist(), dataset.classes) == ([0.1 + 0.2, -1e-200], ())
    assert dataset.skipped[0].position == 1


def test_too_large_a_one_hot_matrix_is_refused(folder, monkeypatch):
    monkeypatch.setattr("gnnx.data.dataset.MAX_CELLS", 23)
    with pytest.raises(InputError, match="24 one-hot values"):
        load(path=folder)


@pytest.mark.parametrize(("types", "kind", "width"), [(["C", "N"], "one-hot", 2), (None, "constant", 1)])
def test_a_dataset_with_no_graphs(types, kind, width):
    dataset = load(classes={1: "b", 0: "a"}, node_types=types)
    assert (len(dataset), dataset.classes, dataset.feature_kind, dataset.width) == (0, ("b", "a"), kind, width)
    assert np.array_equal(dataset.degrees, []) and np.array_equal(dataset.types, [])
