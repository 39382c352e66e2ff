import numpy as np
import pytest
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.datasets import TUDataset
from torch_geometric.loader import DataLoader
from torch_geometric.utils import from_smiles

from gnnx.data.featurisers import LibraryFeaturiser
from gnnx.data.load import load_dataset
from gnnx.errors import InputError, UsageError
from gnnx.spec.dataset import DatasetSpec
from tests.support.datafiles import load, write_tu

SMILES = ["CCO", "C", "c1ccccc1Cl", "CC#N.[H+].[Br-]", "C=CS"]
PATH = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])


def given(graphs, notes=None, column=None, **keys):
    emit = [].append if notes is None else notes.append
    return load_dataset(DatasetSpec.model_validate(keys), 0, emit, graphs, column)


def paths(xs, **extra):
    return [Data(x=x, edge_index=PATH, y=torch.tensor([i % 2]), num_nodes=3, **extra) for i, x in enumerate(xs)]


def molecules(change=lambda data: data):
    return [change(from_smiles(smiles).update({"y": torch.tensor([[i % 2.0]])})) for i, smiles in enumerate(SMILES)]


def elements(data):
    column = [{8: 0, 6: 1, 7: 3}.get(number, 4) for number in data.x[:, 0].tolist()]
    bond = [[12, 1, 2, 3].index(kind) for kind in data.edge_attr[:, 0].tolist()]
    return data.update({"x": torch.eye(5)[column], "edge_attr": torch.eye(4)[bond]})


def assert_rows_are_the_users(dataset, graphs):
    ours, theirs = dataset.take(), Batch.from_data_list(list(graphs))
    assert np.allclose(ours.nodes.values, theirs.x.reshape(len(theirs.x), -1))
    assert (ours.nodes.values.dtype.kind == "f") == theirs.x.is_floating_point()
    assert np.array_equal(ours.arcs, theirs.edge_index)
    assert (
        ours.edges is None
        if theirs.edge_attr is None
        else np.allclose(ours.edges.values.ravel(), theirs.edge_attr.ravel())
    )


@pytest.mark.parametrize("attributes", [False, True])
def test_a_tu_dataset_reads_as_its_files_do(tmp_path, attributes):
    parts = {"graph_indicator": "1\n1\n1\n2\n2\n2\n", "graph_labels": "1\n-1\n", "node_labels": "0\n1\n2\n0\n2\n0\n"}
    write_tu(tmp_path / "T/raw", **parts)
    graphs = TUDataset(tmp_path, "T", use_node_attr=attributes)
    dataset, read = given(graphs), load(path=tmp_path / "T", features=["attributes", "labels"][not attributes :])
    assert (dataset.name, dataset.feature_kind) == ("T", "mixed" if attributes else "one-hot")
    assert dataset.fingerprint == read.fingerprint and np.array_equal(dataset.edge_labels, read.edge_labels)


def test_an_unused_column_or_class_keeps_its_place():
    graphs = paths([torch.eye(4)[[0, 3, 3]]] * 2)
    dataset = given(graphs, node_types=list("abcd"), classes=["x", "y", "z"])
    assert (dataset.node_types, dataset.types[:3].tolist(), dataset.classes) == (tuple("abcd"), [0, 3, 3], tuple("xyz"))
    assert given(graphs[1:]).targets.tolist() == [1]


@pytest.mark.parametrize(
    ("x", "kind"),
    [
        (torch.ones(3, 1), "constant"),
        (torch.eye(6)[[1, 2, 1]], "degree"),
        (torch.tensor([[0.5, 1], [2, 3], [4, 5]]), "continuous"),
        (torch.tensor([7, 2, 7]), "categorical"),
    ],
)
def test_kinds_of_features(x, kind):
    graphs = paths([x, x], edge_attr=torch.tensor([3, 3, 1, 1]))
    dataset = given(graphs)
    assert (dataset.feature_kind, dataset.edge_types, "edge_attr" in dataset.flat) == (kind, ("1", "3"), True)
    assert_rows_are_the_users(dataset, graphs)
    encoded = dataset.encoder(dataset.labelled())
    assert np.array_equal(encoded.nodes.values, dataset.features)
    assert np.array_equal(encoded.edges.values, dataset.edge_features)


def ogb(data):
    rows = LibraryFeaturiser("ogb")(data.smiles)
    return data.update({"x": torch.tensor(rows.nodes.values), "edge_attr": torch.tensor(rows.edges.values)})


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        (lambda data: data, "pyg"),
        (lambda data: data.update({"x": data.x.float()}), "pyg"),
        (ogb, "ogb"),
        (elements, "elements"),
    ],
)
def test_the_featuriser_is_recognised(change, kind):
    graphs = molecules(change)
    dataset = given(graphs)
    assert (dataset.featuriser.kind, dataset.smiles, dataset.classes) == (kind, tuple(SMILES), ("0", "1"))
    assert_rows_are_the_users(dataset, graphs)
    unseen = "NCC(=O)I"
    assert np.array_equal(dataset.featuriser(unseen).nodes.values, change(from_smiles(unseen)).x)


def test_one_wrong_row_is_enough_to_doubt_a_featuriser():
    graphs, notes = molecules(), []
    graphs[-1].x[0, 4] += 1
    dataset = given(graphs, notes)
    assert not dataset.is_molecular and "name your featuriser" in notes[-1].text
    assert_rows_are_the_users(dataset, graphs)
    with pytest.raises(InputError, match=r"graph 4: .* not what pyg makes"):
        given(graphs, features="pyg")


def test_tasks():
    graphs = molecules(lambda data: data.update({"y": torch.tensor([[len(data.x) % 2, 0.1 * len(data.x)]])}))
    graphs[1].y[0, 0] = torch.nan
    assert (given(graphs, column=0).index.tolist(), given(graphs, column=0).task) == ([0, 2, 3, 4], "classification")
    assert (given(graphs, label=1).targets[:2].tolist(), given(graphs, label=1).task) == ([0.3, 0.1], "regression")
    with pytest.raises(InputError, match=r"2 values.*model\.output\.column"):
        given(graphs)


def test_what_is_not_graphs_is_refused():
    graphs = paths([torch.ones(3, 1), torch.ones(3, 2)])
    for wrong in (graphs[0], DataLoader(graphs), "mutag", 3):
        with pytest.raises(UsageError, match="a list of Data"):
            given(wrong)
    for wrong, words in (([], "there are none"), ([1], "int has no edge_index"), (graphs, "graph 1: its x has 2")):
        with pytest.raises(InputError, match=words):
            given(wrong)
    with pytest.raises(InputError, match="pass them again"):
        load(given=True)
