"""Small modules in the styles that people write, and the zoo's, each as a `Fitted`."""

import numpy as np
import torch
from torch import nn
from torch_geometric import nn as gnn
from torch_geometric.data import Batch as PygBatch
from torch_geometric.data import Data

from gnnx.data.dataset import Dataset
from gnnx.data.load import load_dataset
from gnnx.graphs.graph import Graph
from gnnx.models.module import obtain_module
from gnnx.models.samples import connected
from gnnx.spec.code import FROM_PYTHON
from gnnx.spec.dataset import DatasetSpec
from gnnx.spec.model import ModelSpec

ZOO = {
    "gine": ("Gine", "BBBP", {"label": "p_np", "features": "pyg"}, {}),
    "virtual-node": ("VirtualNode", "clintox", {"label": "CT_TOX", "features": "pyg"}, {"column": 1}),
    "attentive-fp": (
        "attentive_fp",
        "ESOL",
        {"label": "measured log solubility in mols per litre", "task": "regression"},
        {},
    ),
    "jumping-gin": ("JumpingGin", None, {}, {}),
    "edge-net": ("EdgeNet", None, {}, {}),
    "transformer": ("Transformer", None, {}, {}),
}


def zoo_sections(shared, name, folder=None):
    """A zoo model's `dataset` and `model`. Given a folder, a table is cut to its first 40 molecules there."""
    maker, table, keys, output = ZOO[name]
    dataset = {"path": str(shared / "data/tu/MUTAG")}
    if table:
        path = shared / f"data/tables/{table}.csv"
        if folder:
            lines, path = path.read_text().splitlines()[:41], folder / path.name
            path.write_text("\n".join(lines))
        dataset = {"path": str(path), "smiles": "smiles", "features": f"{shared}/zoo/models.py:featurise"} | keys
    model = {"module": f"{shared}/zoo/models.py:{maker}", "weights": str(shared / f"zoo/{name}.pt"), "output": output}
    return {"dataset": dataset, "model": model}


def zoo_model(shared, name, folder):
    sections = zoo_sections(shared, name, folder)
    dataset = load_dataset(DatasetSpec.model_validate(sections["dataset"]), 0)
    return obtain_module(ModelSpec.model_validate(sections["model"]), dataset)


def small_dataset(classes=("a", "b"), edges=True):
    """Twelve graphs with three node types and two edge types."""
    rng = np.random.default_rng(0)
    graphs = [Graph(connected(size, rng), np.eye(3)[rng.integers(3, size=size)]) for size in rng.integers(3, 9, 12)]
    dataset = Dataset.from_graphs(graphs, np.arange(12) % max(len(classes), 1), classes, ("C", "N", "O"))
    return dataset.with_edge_labels(("single", "double"), dataset.edges.sum(axis=0) % 2) if edges else dataset


def fit(module, dataset=None, emit=lambda event: None, simple=False, **output):
    spec = ModelSpec.model_validate({"module": FROM_PYTHON, "output": output})
    return obtain_module(spec, small_dataset() if dataset is None else dataset, emit, module, simple=simple)


def as_data(batch):
    """A gnnx batch as a list of `Data`."""
    graphs = []
    for i in range(len(batch)):
        nodes, arcs = slice(*batch.node_ptr[i : i + 2]), slice(*batch.arc_ptr[i : i + 2])
        edge_attr = None if batch.edges is None else torch.tensor(batch.edges.values[arcs])
        edge_index = torch.tensor(batch.arcs[:, arcs] - nodes.start)
        graphs.append(Data(torch.tensor(batch.nodes.values[nodes]), edge_index, edge_attr))
    return graphs


def by_pyg(module, batch):
    """What a float64 module that takes a `Batch` gives, with none of gnnx in between."""
    with torch.no_grad():
        return module.eval()(PygBatch.from_data_list(as_data(batch))).numpy()


class Net(nn.Module):
    """`body(self, data)` is its forward. Its parts are made when it is, from a fixed seed, with unusual norms."""

    def __init__(self, body, **parts):
        super().__init__()
        self.body = body
        with torch.random.fork_rng():
            torch.manual_seed(0)
            for name, make in ({"conv": lambda: gnn.SAGEConv(3, 6), "out": lambda: nn.Linear(6, 2)} | parts).items():
                setattr(self, name, make())
            for name, tensor in self.state_dict().items():
                if tensor.is_floating_point():
                    tensor.mul_(torch.rand_like(tensor) + 0.5).add_(
                        0 if "var" in name else torch.randn_like(tensor) / 4
                    )

    def hidden(self, data):
        return self.conv(data.x, data.edge_index).relu()

    def head(self, x, data):
        return self.out(gnn.global_add_pool(x, data.batch))

    def plain(self, data):
        return self.head(self.hidden(data), data)

    def forward(self, data):
        return self.body(self, data)
