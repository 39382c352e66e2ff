import numpy as np
import pytest
import torch

from benchmarks.lrp_plain import PathByPath
from gnnx.events import silent
from gnnx.lrp import network as lrp
from gnnx.lrp import training as lrp_train
from gnnx.lrp.bags import find_paths
from gnnx.lrp.network import PathTensors, lrp_layers
from gnnx.lrp.training import new_net, train_folds
from gnnx.models.split import splits
from tests.support.lrp import awkward, spec_of

STACKS = {
    "shallow": [{"lrp": 4, "depth": 1}],
    "deeper than the graphs": [{"lrp": 4, "depth": 8, "bias": False}],
    "stacked": [{"lrp": 4, "depth": 2}, {"lrp": 3, "depth": 3}],
    "residual": [
        {"lrp": 4, "depth": 1, "act": "tanh"},
        {"lrp": 4, "depth": 2, "act": "elu", "residual": True},
        {"lrp": 4, "depth": 2, "residual": True},
    ],
}


def prepared(spec, dataset):
    depths = [layer.depth for layer in lrp_layers(spec.model)]
    return new_net(spec.model, dataset).double(), find_paths(dataset, depths, None, 0, silent)


@pytest.mark.parametrize("features", ["one-hot", "constant", "continuous"])
@pytest.mark.parametrize("stack", STACKS)
def test_values_and_gradients_equal_path_by_path(stack, features, monkeypatch):
    monkeypatch.setattr(lrp, "BLOCK", 50)
    dataset = awkward(features=features)
    net, paths = prepared(spec_of(STACKS[stack]), dataset)
    plain = PathByPath(net, dataset)
    both = net(PathTensors(paths.plan, net.output.weight)), plain.logits()
    torch.testing.assert_close(*both, rtol=1e-11, atol=1e-12)
    gradients = (torch.autograd.grad(logits.sin().sum(), list(net.parameters())) for logits in both)
    torch.testing.assert_close(*gradients, rtol=1e-10, atol=1e-11)
    np.testing.assert_allclose(net.path_outputs(paths.plan)[paths.kinds], plain.outputs().detach(), atol=1e-12)

    rows = np.array([12, 0, 5])
    torch.testing.assert_close(net(PathTensors(paths.plan.subset(rows), net.output.weight)), both[1][rows])


def test_each_distinct_path_is_kept_once():
    dataset = awkward()
    net, paths = prepared(spec_of(), dataset)
    plain = PathByPath(net, dataset)
    inputs = torch.cat([plain.first_tensors, plain.paths[0].degrees], dim=1)
    assert paths.plan.distinct == len(inputs.unique(dim=0)) < len(inputs)


def test_repeated_graphs_add_no_work_in_any_layer():
    dataset = awkward(features="constant")
    graphs = [dataset.graph(row) for row in range(len(dataset))]
    twice = dataset.from_graphs(graphs * 2, np.tile(dataset.targets, 2), dataset.classes)
    plans = (prepared(spec_of(STACKS["stacked"]), each)[1].plan for each in (dataset, twice))
    once, doubled = ([stage.distinct for stage in plan.stages] for plan in plans)
    assert once == doubled


@pytest.mark.parametrize("batch_size", [None, 5])
def test_training_takes_the_steps_of_a_plain_loop(batch_size, monkeypatch):
    monkeypatch.setattr(lrp_train, "BLOCK", 40)
    dataset, spec = awkward(), spec_of(STACKS["stacked"], {"epochs": 3, "batch_size": batch_size, "prune": 0})
    split = splits(dataset.targets, 0, 0.2)[0]
    [(trained, curves)] = train_folds(spec.model, dataset, prepared(spec, dataset)[1].plan, [split], 0, silent)

    rng = np.random.default_rng([0, 0])
    plain = PathByPath(new_net(spec.model, dataset, int(rng.integers(2**63))).double(), dataset)
    optimiser, targets = torch.optim.Adam(plain.net.parameters(), 1e-2), torch.tensor(dataset.targets)
    for _ in range(3):
        for rows in torch.tensor(rng.permutation(split.train)).split(batch_size or len(dataset)):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(plain.logits()[rows], targets[rows]).backward()
            optimiser.step()
    torch.testing.assert_close(trained.state_dict(), plain.net.state_dict(), rtol=0, atol=1e-4)
    loss = torch.nn.functional.cross_entropy(plain.logits()[split.train], targets[split.train])
    assert len(curves["loss"]) == 3
    assert curves["loss"][-1] == pytest.approx(loss.item(), abs=1e-5)
