import subprocess
import sys

import networkx as nx
import numpy as np
import pytest

from benchmarks.reference import network
from tests.support.datafiles import class_names, load


@pytest.fixture(scope="module")
def shapes():
    return load(name="shapes")


def as_networkx(dataset, i):
    graph = nx.empty_graph(int(dataset.sizes[i]))
    graph.add_edges_from(dataset.local_edges(i).T.tolist())
    return graph


def test_is_acyclic_is_labelled_truly():
    dataset = load(name="is-acyclic")
    assert (dataset.classes, np.bincount(dataset.targets).tolist()) == (("cyclic", "acyclic"), [227, 306])
    assert (dataset.feature_kind, dataset.node_types, dataset.undirected) == ("constant", None, True)
    for i, name in enumerate(class_names(dataset)):
        graph = as_networkx(dataset, i)
        assert nx.is_connected(graph) and not nx.number_of_selfloops(graph)
        assert nx.is_tree(graph) == (name == "acyclic")


def test_shapes_is_near_the_papers_statistics(shapes):
    assert shapes.classes == ("lollipop", "wheel", "grid", "star", "other")
    assert np.bincount(shapes.targets).tolist() == [1600] * 5
    assert shapes.sizes.mean() == pytest.approx(27.2, rel=0.05)
    assert np.diff(shapes.edge_ptr).mean() == pytest.approx(144.9, rel=0.05)
    assert (shapes.edges[0] != shapes.edges[1]).all()


@pytest.mark.parametrize(("name", "edges_a_spoke"), [("star", 1), ("wheel", 2)])
def test_noise_adds_up_to_a_fifth_more_edges(shapes, name, edges_a_spoke):
    chosen = shapes.targets == shapes.classes.index(name)
    spokes = shapes.sizes[chosen] - 1
    assert np.array_equal(shapes.degrees[shapes.node_ptr[:-1][chosen]], spokes)
    growth = np.diff(shapes.edge_ptr)[chosen] / 2 / (edges_a_spoke * spokes)
    assert growth.min() == 1 and 1.15 < growth.max() <= 1.2


def test_keep_selects_the_same_graphs(shapes):
    kept = load(name="shapes", keep=["star", "wheel"])
    assert (kept.classes, len(kept), kept.skipped) == (("wheel", "star"), 3200, ())
    names = class_names(shapes)
    assert class_names(kept) == [names[i] for i in kept.index]
    assert np.array_equal(kept.local_edges(3199), shapes.local_edges(kept.index[3199]))


def test_triangles_are_counted_truly():
    dataset = load(name="triangles")
    assert (dataset.task, dataset.classes, set(dataset.sizes)) == ("regression", (), {10})
    assert dataset.targets[:200].tolist() == [
        sum(nx.triangles(as_networkx(dataset, i)).values()) / 3 for i in range(200)
    ]


@pytest.mark.parametrize("name", ["is-acyclic", "triangles"])
def test_the_seed_fixes_the_graphs(name):
    assert load(1, name=name).fingerprint == load(1, name=name).fingerprint != load(2, name=name).fingerprint


def test_generating_imports_nothing_heavy():
    script = (
        "import sys; from gnnx.data.load import load_dataset, DatasetSpec;"
        "load_dataset(DatasetSpec.model_validate('is-acyclic'), 0);"
        "print(*{'torch', 'rdkit', 'pandas', 'networkx', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip() == b""


def test_the_reference_networks_recognise_the_graphs(shared, shapes):
    for model, dataset, least in (("acyclic", load(name="is-acyclic"), 0.98), ("shapes", shapes, 0.95)):
        net = network(model, shared)
        predicted = net(dataset.take(range(533)))[0].argmax(axis=1)
        accuracy = np.mean(predicted == dataset.targets[:533])
        assert accuracy >= least
