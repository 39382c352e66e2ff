import pickle
import subprocess
import sys
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import torch

from gnnx.errors import SpecError
from gnnx.models.checkpoint import save_checkpoint
from gnnx.models.declared import input_width, obtain_model
from gnnx.models.lower import blank_network
from gnnx.models.model import DeclaredModel
from gnnx.models.propagation import PygPropagation, SparsePropagation
from gnnx.spec.model import ActivationName
from tests.support.nets import architecture, bonded, model_spec, odd_graphs, random_weights

KINDS = ["sage", "graph_conv", "gcn", "gin", "gat", "gine", "dense"]
REDUCERS = ["sum", "mean", "max"]


def random_layer(rng, kind, inputs):
    def sometimes(share, **options):
        return options if rng.random() < share else {}

    def act(key=""):
        name = str(rng.choice(get_args(ActivationName)))
        slope = {f"{key}slope": rng.choice([0.2, -0.5, 1.5])} if name == "leaky_relu" else {}
        return {f"{key}act": name} | sometimes(0.7, **slope)

    width = int(rng.choice([4, 4, 4, 6]))
    entry = {kind: width, **act(), "bias": bool(rng.random() < 0.7)}
    entry |= sometimes(0.5, norm="batch", **sometimes(0.4, act_first=True))
    entry |= sometimes(0.5 * (width == inputs), residual=True)
    if kind in ("sage", "graph_conv"):
        entry |= {"aggr": str(rng.choice(REDUCERS))} | sometimes(0.4 * (kind == "sage"), root_weight=False)
    if kind in ("gin", "gine"):
        entry |= {kind: [*rng.integers(3, 6, rng.integers(3)).tolist(), width]} | sometimes(0.7, **act("mlp_"))
        entry |= sometimes(0.5, mlp_norm="batch", **sometimes(0.4, mlp_act_first=True))
        entry |= sometimes(0.3, mlp_act=[entry.get("mlp_act", "relu")] * len(entry[kind]))
    entry |= sometimes(0.4 * (kind == "gcn"), normalize=False)
    return entry | sometimes(0.7 * (kind == "gat"), gat=width // 2, heads=2), width


def random_model(seed):
    """Layers, the output's options and a dataset. Most widths are equal, so shapes tell little."""
    rng, integers = np.random.default_rng(seed), seed % 5 == 4
    dataset = bonded(
        odd_graphs(classes=2 + seed % 3 * (seed % 4 == 1), seed=seed), sizes=((3, 2, 4), (2, 3)) if integers else None
    )
    layers, width, convolved = ([{"embedding": 4}], 4, []) if integers else ([], 3, [])
    for kind in rng.permutation([KINDS[seed % 6], *rng.choice(KINDS, rng.integers(3))]):
        entry, width = random_layer(rng, str(kind), width)
        layers.append(entry)
        convolved += [width] * (kind != "dense")
    combine = (
        "last"
        if "dense" in layers[-1]
        else rng.choice(["last", "all", "cat", "max" if len(set(convolved)) == 1 else "cat"])
    )
    layers += [{"jk": str(combine)}, *[{"dense": 4}] * rng.integers(2)] if combine in ("cat", "max") else []
    pools = [str(p) for p in rng.permutation(REDUCERS)[: rng.integers(1, 4)]]
    layers.append({"pool": pools, "from": "all" if combine == "all" else "last"})
    width = None
    for _ in range(rng.integers(3)):
        entry, width = random_layer(rng, "dense", width)
        layers.append(entry)
    if seed % 7 == 3 and seed % 4 != 1:
        dataset = replace(dataset, classes=(), task="regression")
    return (
        layers,
        [{"units": 1}, {"bias": seed % 3 > 0}, {"units": 5, "column": 3}, {"linear": False, "column": 1}][seed % 4],
        dataset,
    )


@pytest.mark.parametrize("seed", range(60))
def test_a_random_model_lowers_to_what_pyg_computes_and_loads_back(seed, tmp_path):
    (layers, output, dataset), path = random_model(seed), tmp_path / "w.safetensors"
    spec = model_spec(layers, path, output=output)
    weights = random_weights(architecture(spec, dataset).shapes, seed)
    save_checkpoint(path, {name: torch.tensor(array) for name, array in weights.items()})
    fitted = obtain_model(spec, dataset, 0)
    expected = DeclaredModel(architecture(spec, dataset), weights)(PygPropagation(dataset.take(), "cpu", torch.float64))
    for scorer in (fitted.network_at(5), pickle.loads(pickle.dumps(fitted.scorer))):
        for got, stored, wanted in zip(
            scorer(dataset.take()), (fitted.logits, fitted.embeddings), expected, strict=True
        ):
            np.testing.assert_allclose(got, wanted, atol=1e-9, rtol=1e-9)
            np.testing.assert_allclose(stored, wanted, atol=1e-9, rtol=1e-9)
    assert fitted.parameters == sum(parameter.numel() for parameter in fitted.scorer.model.parameters())
    blank = blank_network(spec, dataset)
    assert blank.classes == dataset.outputs and blank.reads_edges == fitted.reads_edges == any(
        "gine" in x for x in layers
    )
    assert "embedding" in layers[0] or input_width(spec, dataset) == 3
    fitted.save(path)
    np.testing.assert_array_equal(obtain_model(spec, dataset, 0).logits, fitted.logits)


@pytest.mark.parametrize("seed", range(24))
def test_sparse_training_has_pygs_values_and_gradients(seed):
    layers, output, dataset = random_model(seed)
    built = architecture(model_spec(layers, output=output), dataset)
    model, batch = (
        DeclaredModel(built, random_weights(built.shapes, seed)).requires_grad_(),
        dataset.take([7, 0, 3, 11, 4, 5]),
    )
    results = []
    for propagation in (PygPropagation, SparsePropagation):
        logits, _ = model(propagation(batch, torch.device("cpu"), torch.float64))
        results.append([logits, *torch.autograd.grad(logits.square().sum(), list(model.parameters()))])
    for plain, fast in zip(*results, strict=True):
        torch.testing.assert_close(fast, plain, rtol=1e-4, atol=1e-5 * max(1, plain.abs().max().item()))


@pytest.mark.parametrize(
    ("layers", "classes", "more", "message"),
    [
        ([{"sage": 4096}] * 9 + [{"pool": "sum"}], 2, {}, "parameters, and the limit"),
        ([{"gcn": 4, "residual": True}, {"pool": "sum"}], 2, {}, "takes 3 and gives 4"),
        ([{"gcn": 4}, {"pool": "sum"}], 3, {"output": {"units": 1}}, "3 classes"),
        ([{"gcn": 4}, {"dense": 4}, {"pool": "sum", "from": "all"}], 2, {}, "would do nothing"),
        ([{"gcn": 4}, {"pool": "sum"}], 1, {}, "two classes"),
        ([{"gcn": 4}, {"pool": "sum"}], 2, {"output": "none"}, "4 output units cannot score"),
        ([{"gine": 4}, {"pool": "sum"}], 2, {}, "the dataset has none"),
        ([{"embedding": 4}, {"pool": "sum"}], 2, {}, "whole numbers"),
    ],
)
def test_impossible_networks_are_spec_errors(layers, classes, more, message):
    with pytest.raises(SpecError, match=message):
        blank_network(model_spec(layers, **more), odd_graphs(classes=classes))


def test_a_blank_network_needs_no_torch():
    subprocess.run(
        [sys.executable, "-c", "import sys, gnnx.models.lower; assert 'torch' not in sys.modules"], check=True
    )
