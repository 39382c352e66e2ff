import numpy as np
import pytest

from benchmarks.reference import network
from gnnx.analysis.distribution import Distribution
from gnnx.data.load import load_dataset
from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Graph
from gnnx.models.split import splits
from gnnx.spec.dataset import DatasetSpec


@pytest.mark.parametrize("model", ["mutag", "mutag-plateau", "acyclic"])
def test_it_spares_held_out_graphs_and_catches_a_clique(shared, monkeypatch, model):
    monkeypatch.setenv("GNNX_DATA", str(shared / "data/tu"))
    dataset = load_dataset(DatasetSpec(name="is-acyclic" if model == "acyclic" else "mutag"), 0)
    net, graphs = network(model, shared), [dataset.graph(row) for row in range(len(dataset))]
    embeddings = net(dataset.take())[1]
    types = np.split(dataset.types, dataset.node_ptr[1:-1]) if dataset.node_types else [None] * len(dataset)
    fired = []
    for split in splits(dataset.targets, 0, 0.2, 5):
        known = [Distribution(dataset, embeddings, split.train[dataset.targets[split.train] == c]) for c in (0, 1)]
        fired += [
            bool(known[dataset.targets[row]].surprises(graphs[row], embeddings[row], types[row])) for row in split.test
        ]
    assert np.mean(fired) < 0.1
    clique = Graph(~np.eye(6, dtype=bool), np.eye(dataset.width)[[0] * 6])
    assert any("embedding" in said for said in known[1].surprises(clique, net(Batch.of(clique))[1][0], None))
