import subprocess
import sys

import numpy as np
import pytest
import torch

from gnnx.errors import SpecError
from gnnx.models.batches import Batcher, PygStructure, SparseStructure
from gnnx.models.checkpoint import save_checkpoint
from gnnx.models.draft import draft_spec
from gnnx.models.fitted import input_width, obtain_model
from gnnx.models.lower import blank_network
from gnnx.models.model import ACTIVATIONS, Classifier
from gnnx.models.plan import make_plan
from gnnx.network import evaluate
from tests.support.nets import model_spec, odd_graphs

KINDS = ["sage", "graph_conv", "gcn", "gin", "gat", "dense"]
REDUCERS = ["sum", "mean", "max"]


def random_stack(seed):
    """Layers, the output's options and the number of classes. Most widths are equal, so shapes tell little."""
    rng = np.random.default_rng(seed)

    def layer(kind, inputs):
        width = int(rng.choice([4, 4, 4, 6]))
        entry = {kind: width, "act": str(rng.choice(list(ACTIVATIONS))), "bias": bool(rng.random() < 0.7)}
        entry |= {"norm": "batch"} if rng.random() < 0.5 else {}
        entry |= {"residual": True} if width == inputs and rng.random() < 0.5 else {}
        if kind in ("sage", "graph_conv"):
            entry["aggr"] = str(rng.choice(REDUCERS))
        if kind == "gin":
            entry |= {"gin": [int(rng.integers(3, 6)), width]} | ({"mlp_norm": "batch"} if rng.random() < 0.5 else {})
        if kind == "gat" and rng.random() < 0.7:
            entry |= {"gat": width // 2, "heads": 2}
        return entry, width

    layers, width = [], 3
    for kind in rng.permutation([KINDS[seed % 5], *rng.choice(KINDS, rng.integers(3))]):
        entry, width = layer(str(kind), width)
        layers.append(entry)
    source = "all" if "dense" not in layers[-1] and rng.random() < 0.4 else "last"
    layers.append({"pool": [str(p) for p in rng.permutation(REDUCERS)[: rng.integers(1, 4)]], "from": source})
    width = None
    for _ in range(rng.integers(3)):
        entry, width = layer("dense", width)
        layers.append(entry)
    return (layers, {"units": 1}, 2) if seed % 4 == 0 else (layers, {"bias": seed % 3 > 0}, 2 + seed % 3)


def random_weights(plan, seed):
    rng = np.random.default_rng(seed)
    return {name: rng.uniform(0.3 if name.endswith("_var") else -1, 1, shape) for name, shape in plan.shapes.items()}


@pytest.mark.parametrize("seed", range(50))
def test_a_random_stack_lowers_to_what_pyg_computes_and_loads_back(seed, tmp_path):
    layers, output, classes = random_stack(seed)
    dataset, path = odd_graphs(classes=classes, seed=seed), tmp_path / "w.safetensors"
    spec = model_spec(layers, path, output=output)
    weights = random_weights(make_plan(spec, 3, classes), seed)
    save_checkpoint(path, {name: torch.tensor(array) for name, array in weights.items()})
    fitted = obtain_model(spec, dataset, 0)
    for i in range(len(dataset)):
        graph = dataset.graph(i)
        embedding = evaluate.embed(fitted.network, graph.adjacency, graph.features)
        np.testing.assert_allclose(embedding, fitted.embeddings[i], atol=1e-10, rtol=1e-10)
        np.testing.assert_allclose(evaluate.classify(fitted.network, embedding), fitted.logits[i], atol=1e-9, rtol=1e-9)
    np.testing.assert_allclose(fitted.replay(graph)[0], fitted.logits[-1], atol=1e-10, rtol=1e-10)
    assert fitted.parameters == sum(parameter.numel() for parameter in fitted.model.parameters())
    assert blank_network(spec, 3, classes).widths == fitted.network.widths
    assert input_width(spec) == 3
    assert "CONFIRM" in draft_spec(path, tmp_path / "spec.yaml")
    fitted.save(path)
    np.testing.assert_array_equal(obtain_model(spec, dataset, 0).logits, fitted.logits)


@pytest.mark.parametrize("seed", range(25))
def test_sparse_training_has_pygs_values_and_gradients(seed):
    layers, output, classes = random_stack(seed)
    plan = make_plan(model_spec(layers, output=output), 3, classes)
    model = Classifier(plan, random_weights(plan, seed)).requires_grad_()
    batch = Batcher(odd_graphs(seed=seed)).take(np.array([7, 0, 3, 11, 4, 5]))
    results = []
    for structure in (PygStructure, SparseStructure):
        logits, _ = model(torch.tensor(batch.features), structure(batch, torch.device("cpu")))
        results.append([logits, *torch.autograd.grad(logits.square().sum(), list(model.parameters()))])
    for plain, fast in zip(*results, strict=True):
        torch.testing.assert_close(fast, plain, rtol=1e-4, atol=1e-5 * max(1, plain.abs().max().item()))


def test_a_batch_holds_the_graphs_asked_for():
    dataset, rows = odd_graphs(), np.array([9, 0, 2])
    batch, start = Batcher(dataset).take(rows), 0
    adjacency = np.zeros((len(batch.features),) * 2, dtype=bool)
    adjacency[batch.sources, batch.targets] = True
    for graph in map(dataset.graph, rows):
        nodes = slice(start, start := start + graph.nodes)
        assert (adjacency[nodes, nodes] == graph.adjacency).all() and (batch.features[nodes] == graph.features).all()
    assert adjacency.sum() == sum(dataset.graph(row).adjacency.sum() for row in rows)


@pytest.mark.parametrize(
    ("layers", "classes", "more", "message"),
    [
        ([{"sage": 4096}] * 9 + [{"pool": "sum"}], 2, {}, "parameters, and the limit"),
        ([{"gcn": 4, "residual": True}, {"pool": "sum"}], 2, {}, "takes 3 and gives 4"),
        ([{"gcn": 4}, {"pool": "sum"}], 3, {"output": {"units": 1}}, "3 classes"),
        ([{"gcn": 4}, {"dense": 4}, {"pool": "sum", "from": "all"}], 2, {}, "would do nothing"),
        ([{"gcn": 4}, {"pool": "sum"}], 0, {}, "two classes"),
    ],
)
def test_impossible_networks_are_spec_errors(layers, classes, more, message):
    with pytest.raises(SpecError, match=message):
        blank_network(model_spec(layers, **more), 3, classes)


def test_a_blank_network_needs_no_torch():
    subprocess.run(
        [sys.executable, "-c", "import sys, gnnx.models.lower; assert 'torch' not in sys.modules"], check=True
    )
