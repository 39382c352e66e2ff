"""Declared layers from a weights file to a proof, against every graph scored by the user's own PyG model."""

from itertools import product

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Batch, Data

import gnnx
from tests.support.nets import Plain

SHAPES = [[(0, 1), (1, 2)], [(0, 1), (1, 2), (0, 2)]]


def every_graph(node_rows, edge_rows):
    """Every connected graph of three nodes with these rows, with alternating classes."""
    graphs = []
    for edges in SHAPES:
        arcs = torch.tensor([*edges, *(edge[::-1] for edge in edges)]).T
        for nodes, labels in product(product(range(2), repeat=3), product(range(2), repeat=len(edges))):
            rows = {"x": node_rows[list(nodes)], "edge_attr": edge_rows[list(labels * 2)]}
            graphs.append(Data(**rows, edge_index=arcs, y=torch.tensor([len(graphs) % 2])))
    return graphs


def options():
    def steps(m, x, edges, batch):
        x = m.bn(F.leaky_relu(m.conv1(x, edges), 0.3))
        return pyg.global_mean_pool(m.conv3(m.act(m.conv2(x, edges)), edges), batch)

    model = Plain(
        steps,
        conv1=pyg.SAGEConv(2, 3, root_weight=False),
        conv2=pyg.GCNConv(3, 3, normalize=False),
        conv3=pyg.GINConv(nn.Linear(3, 2)),
        bn=nn.BatchNorm1d(3),
        act=nn.PReLU(3),
    )
    layers = [
        {"sage": 3, "aggr": "mean", "act": "leaky_relu", "slope": 0.3, "norm": "batch", "act_first": True},
        {"gcn": 3, "normalize": False, "act": "prelu"},
        {"gin": [2], "act": "none"},
        {"pool": "mean"},
    ]
    return model, {"layers": layers, "output": "none"}, every_graph(torch.eye(2), torch.eye(2))


def jumping():
    def steps(m, x, edges, batch):
        first = m.conv1(x, edges, m.edge_attr).relu()
        x = torch.maximum(first, m.conv2(first, edges).relu())
        return F.pad(m.out(pyg.global_add_pool(m.lin(x), batch))[:, [1]], (1, 0))

    model = Plain(
        steps,
        conv1=pyg.GINEConv(nn.Sequential(nn.Linear(2, 4), nn.Linear(4, 3)), edge_dim=2),
        conv2=pyg.GINConv(pyg.MLP([3, 3, 3, 3], norm=None)),
        lin=nn.Linear(3, 2),
        out=nn.Linear(2, 3),
    )
    layers = [{"gine": [4, 3]}, {"gin": [3, 3, 3]}, {"jk": "max"}, {"dense": 2, "act": "none"}, {"pool": "sum"}]
    return model, {"layers": layers, "output": {"units": 3, "column": 1}}, every_graph(torch.eye(2), torch.eye(2))


def embedded():
    def steps(m, x, edges, batch):
        x, bonds = (sum(t(r[:, i]) for i, t in enumerate(ts)) for ts, r in ((m.atoms, x), (m.bonds, m.edge_attr)))
        first = m.conv1(x, edges, bonds).relu()
        return m.out(pyg.global_max_pool(torch.cat([first, m.conv2(first, edges, bonds).relu()], 1), batch))

    model = Plain(
        steps,
        atoms=nn.ModuleList(nn.Embedding(rows, 3) for rows in (5, 3, 2)),
        bonds=nn.ModuleList(nn.Embedding(rows, 3) for rows in (4, 2)),
        conv1=pyg.GINEConv(nn.Linear(3, 3)),
        conv2=pyg.GINEConv(nn.Linear(3, 3)),
        out=nn.Linear(6, 1),
    )
    layers = [{"embedding": 3}, {"gine": [3]}, {"gine": [3]}, {"jk": "cat"}, {"pool": "max"}]
    return model, {"layers": layers}, every_graph(torch.tensor([[4, 0, 1], [1, 2, 1]]), torch.tensor([[3, 0], [1, 1]]))


@pytest.mark.parametrize(
    "route",
    [
        {"type": "search"},
        *({"type": "mip", "solver": {"formulation": each, "start": "none"}} for each in ("auto", "textbook")),
    ],
)
@pytest.mark.parametrize("make", [options, jumping, embedded])
def test_a_proof_is_about_the_users_network(make, route, tmp_path):
    model, section, graphs = make()
    torch.save(model.state_dict(), tmp_path / "w.pt")
    batch = Batch.from_data_list(graphs)
    model.edge_attr = batch.edge_attr
    with torch.no_grad():
        outputs = model.eval().steps(model, batch.x, batch.edge_index, batch.batch)
    scores = outputs[:, 0] if make is embedded else outputs[:, 1] - outputs[:, 0]
    spec = {
        "dataset": {"task": "regression" if make is embedded else "classification"},
        "model": section | {"weights": str(tmp_path / "w.pt")},
        "explain": route | {"graph": {"nodes": 3}},
    }
    found = {entry.target: entry for entry in gnnx.run({"gnnx": 1, **spec}, dataset=graphs).explanations}
    lowest, highest = (found[name] for name in (("lowest", "highest") if make is embedded else "01"))
    assert (lowest.status, highest.status) == ("optimal", "optimal") and scores.max() - scores.min() > 0.01
    assert [lowest.objective, highest.objective] == pytest.approx([-scores.min().item(), scores.max().item()], abs=1e-4)
