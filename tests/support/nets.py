"""Datasets, specs and plain PyG models for the tests of gnnx.models."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn

from gnnx.data.dataset import Dataset
from gnnx.graphs.graph import Graph
from gnnx.models.architecture import ModelEnds, trainable
from gnnx.models.declared import obtain_model
from gnnx.spec.model import ModelSpec


def odd_graphs(count=12, width=3, classes=2, seed=0):
    """Directed graphs with loops, isolated nodes and real features. The first is one bare node."""
    rng = np.random.default_rng(seed)
    sizes = [1, *rng.integers(1, 7, count - 1)]
    graphs = [Graph(rng.random((n, n)) < 0.3 * bool(i), rng.normal(size=(n, width))) for i, n in enumerate(sizes)]
    return Dataset.from_graphs(graphs, np.arange(count) % classes, [f"c{i}" for i in range(classes)])


def bonded(dataset, labels=2, sizes=None):
    """With a one-hot label on each arc or, given `sizes`, with integer columns on nodes and arcs."""
    rng, arcs = np.random.default_rng(1), dataset.edges.shape[1]
    dataset = dataset.with_edge_labels([f"e{i}" for i in range(labels)], rng.integers(labels, size=arcs))
    if sizes is None:
        return dataset
    nodes, edges = (
        rng.integers(each, size=(n, len(each))) for each, n in zip(sizes, (len(dataset.features), arcs), strict=True)
    )
    return replace(dataset, features=nodes, edge_features=edges, feature_kind="categorical")


def architecture(spec, dataset):
    return trainable(spec, ModelEnds.of(dataset))


def random_weights(shapes, seed):
    rng = np.random.default_rng(seed)
    return {name: rng.uniform(0.3 if name.endswith("_var") else -1, 1, shape) for name, shape in shapes.items()}


def model_spec(layers, weights=None, **more):
    spec = ModelSpec.model_validate({"layers": layers, **more, **({"weights": str(weights)} if weights else {})})
    return spec.model_copy(update={"weights": weights})


class Plain(nn.Module):
    """A model as a user would write it: named modules, and `steps(model, x, edge_index, batch)` as its forward.

    The arcs' rows are in `model.edge_attr`.
    """

    def __init__(self, steps=None, **modules):
        super().__init__()
        self.steps = steps
        for name, module in modules.items():
            self.add_module(name, module)
        generator = torch.Generator().manual_seed(0)
        for name, tensor in self.state_dict().items():
            if tensor.is_floating_point():
                tensor.uniform_(*((0.3, 2) if name.endswith("running_var") else (-1, 1)), generator=generator)

    def logits(self, dataset):
        self.double().eval()
        self.edge_attr = None if dataset.edge_features is None else torch.tensor(dataset.edge_features)
        with torch.no_grad():
            return self.steps(self, *map(torch.tensor, (dataset.features, dataset.edges, dataset.batch))).numpy()


def load(content, layers, folder, dataset=None, **more):
    """Save a model's state dict, or anything else, with torch.save and load it through gnnx."""
    path = folder / "weights.pt"
    torch.save(content.state_dict() if isinstance(content, nn.Module) else content, path)
    return obtain_model(model_spec(layers, path, **more), odd_graphs() if dataset is None else dataset, 0)
