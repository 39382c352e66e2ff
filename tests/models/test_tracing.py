import re

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch_geometric import nn as gnn
from torch_geometric import utils

from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Graph
from gnnx.models.tracing import recorder
from gnnx.network.operations import Aggregate, Attend, Gather, Pool
from tests.support.modules import Net, by_pyg, fit


class Message(gnn.MessagePassing):
    """Hand-written: `send(self, x_i, x_j, e)` makes a message, and `prepare(x, edge_index, e)` the arcs."""

    def __init__(self, send, prepare=lambda x, edge_index, e: (edge_index, e), aggr="add"):
        super().__init__(aggr)
        self.send, self.prepare = send, prepare
        self.node, self.pair, self.bond = nn.Linear(3, 6), nn.Linear(6, 6), nn.Linear(2, 6)

    def forward(self, x, edge_index, e):
        edge_index, e = self.prepare(x, edge_index, e)
        return self.propagate(edge_index, x=x, e=e)

    def message(self, x_i, x_j, e):
        return self.send(self, x_i, x_j, e)


def with_loops(x, edge_index, e):
    return utils.add_self_loops(edge_index, e, fill_value=0.5, num_nodes=len(x))


def gcn_by_hand(x, edge_index, e):
    edge_index, _ = utils.add_self_loops(edge_index, num_nodes=x.size(0))
    row, col = edge_index
    scale = utils.degree(row, x.size(0), dtype=x.dtype).pow(-0.5)
    scale[scale == float("inf")] = 0
    return edge_index, scale[row] * scale[col]


def conv(make, edges=False):
    return Net(lambda m, d: m.head(m.conv(d.x, d.edge_index, *[d.edge_attr] * edges).relu(), d), conv=make)


def stack(kind, pool, **options):
    def body(m, d):
        return m.out(pool(m.conv(d.x, d.edge_index), d.batch))

    return Net(body, conv=lambda: kind(3, 6, num_layers=2, **options), out=lambda: gnn.MLP([6, 5, 2]))


def after(function, **parts):
    return Net(lambda m, d: m.head(function(m, m.conv(d.x, d.edge_index), d), d), **parts)


def virtual(m, x, d):
    return (x + m.mix(gnn.global_max_pool(x, d.batch)).relu()[d.batch]).relu()


def by_index(m, x, d):
    source, target = d.edge_index
    return x.clone().index_add_(0, target, (x[source] - x[target]).abs())


def pools(m, d):
    x = m.hidden(d)
    return m.out(torch.cat([gnn.global_max_pool(x, d.batch), utils.scatter(x, d.batch, reduce="min")], 1)[:, ::2])


def tutorial(m, d):
    x = m.third(m.second(m.hidden(d), d.edge_index).relu(), d.edge_index)
    return m.out(F.dropout(gnn.global_mean_pool(x, d.batch), p=0.5, training=m.training))


TRACED = {
    "PyG's tutorial": lambda: Net(
        tutorial, conv=lambda: gnn.GCNConv(3, 6), second=lambda: gnn.GCNConv(6, 6), third=lambda: gnn.GCNConv(6, 6)
    ),
    "GCN": lambda: stack(gnn.GCN, gnn.global_mean_pool, norm="batch_norm", dropout=0.5),
    "GraphSAGE": lambda: stack(gnn.GraphSAGE, gnn.global_max_pool, jk="max", act="leaky_relu"),
    "GIN": lambda: stack(gnn.GIN, gnn.global_add_pool, jk="cat", act="prelu"),
    "GAT": lambda: stack(gnn.GAT, gnn.aggr.MeanAggregation(), heads=2, act="elu"),
    "heads averaged": lambda: conv(lambda: gnn.GATConv(3, 6, heads=3, concat=False, residual=True)),
    "several aggregations": lambda: conv(lambda: gnn.SAGEConv(3, 6, aggr=["max", "min", "sum"])),
    "EdgeConv": lambda: conv(lambda: gnn.EdgeConv(gnn.MLP([6, 4, 6]))),
    "GINE": lambda: conv(lambda: gnn.GINEConv(nn.Linear(3, 6), eps=0.3, edge_dim=2), True),
    "added loops": lambda: conv(lambda: Message(lambda m, i, j, e: (m.node(j) + m.bond(e)).tanh(), with_loops), True),
    "mean of pairs": lambda: conv(lambda: Message(lambda m, i, j, e: m.pair(torch.cat([i, j], -1)), aggr="mean"), True),
    "virtual node": lambda: after(virtual, mix=lambda: nn.Linear(6, 6)),
    "index_add": lambda: after(by_index),
    "degree": lambda: after(lambda m, x, d: (x + utils.degree(d.edge_index[1], len(x)).log1p()[:, None]).relu()),
    "activations": lambda: after(lambda m, x, d: F.selu(x) + F.relu6(5 * x) - x.sigmoid_() + (1 - x).clamp(max=0.5)),
    "embedding": lambda: after(lambda m, x, d: x + m.table(d.x.long()).mean(1), table=lambda: nn.Embedding(2, 6)),
    "constant input": lambda: Net(lambda m, d: m.head(m.conv(torch.ones_like(d.x), d.edge_index).relu(), d)),
    "pools": lambda: Net(pools),
    "unused": lambda: after(lambda m, x, d: (x.exp(), x)[1]),
}
ONLY_SIMPLE = {
    "GCN by hand": lambda: conv(lambda: Message(lambda m, i, j, e: e.view(-1, 1) * m.node(j), gcn_by_hand), True),
    "loops removed": lambda: conv(
        lambda: Message(lambda m, i, j, e: m.node(j), lambda x, *arcs: utils.remove_self_loops(*arcs)), True
    ),
}


def random_graphs(size, simple):
    rng = np.random.default_rng(size)
    adjacency = rng.random((30, size, size)) < rng.random((30, 1, 1))
    if simple:
        adjacency = np.triu(adjacency, 1) | np.triu(adjacency, 1).transpose(0, 2, 1)
    return Batch.of(
        Graph(adjacency, np.eye(3)[rng.integers(3, size=(30, size))], rng.integers(2, size=adjacency.shape)), 2
    )


@pytest.mark.parametrize("name", [*TRACED, *ONLY_SIMPLE])
def test_a_trace_equals_the_module(name):
    module, simple = (TRACED | ONLY_SIMPLE)[name](), name in ONLY_SIMPLE
    fitted = fit(module, simple=simple)
    assert fitted.untraced is None
    for size in (1, 5):
        batch = random_graphs(size, simple)
        assert fitted.network_at(size)(batch)[0] == pytest.approx(by_pyg(module.double(), batch), abs=1e-6)
    if simple:
        assert fit(module).untraced


@pytest.mark.parametrize("simple", [False, True])
def test_traces_have_the_forms_of_declared_layers(simple):
    def forms(name):
        operations = fit(TRACED[name](), simple=simple).network_at(5).operations
        kinds = [each for each in operations if isinstance(each, Aggregate | Attend | Gather | Pool)]
        return [getattr(each, "how", type(each).__name__) for each in kinds]

    assert forms("GCN") == ["gcn", "gcn", "mean"]
    assert forms("GraphSAGE") == ["mean", "mean", "max"]
    assert forms("GAT") == ["Attend", "Attend", "mean"]


def test_a_last_log_softmax_is_left_out():
    fitted = fit(Net(lambda m, d: m.plain(d).log_softmax(-1)))
    assert fitted.shifted
    assert np.exp(fitted.logits).sum(axis=1) == pytest.approx(1)
    assert np.diff(fitted.network_at(4)(fitted.dataset.take())[0]) == pytest.approx(np.diff(fitted.logits))
    assert "softmax" in fit(Net(lambda m, d: m.plain(d).log_softmax(-1)), column=1).untraced


def through_a_view(m, x, d):
    x[:, :2] *= 2
    return x


def by_numpy(m, x, d):
    return x * (1 + (d.x.numpy().max() > 5))


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda m, x, d: F.gelu(x), r"gelu, in Net \(test_tracing\.py:\d+\)"),
        (lambda m, x, d: x * x, "a product of two computed values"),
        (lambda m, x, d: x if x.max() < 1e6 else -x, "reads a tensor's values"),
        (by_numpy, "reads a tensor's values"),
        (lambda m, x, d: x if len(x[x[:, 0] > 1e6]) == 0 else -x, "gt"),
        (through_a_view, "a write to part of a tensor"),
        (lambda m, x, d: -x if d.num_edges == 19 * d.num_graphs else x, "its trace disagrees|number of edges"),
        (lambda m, x, d: x.softmax(1), "softmax"),
    ],
)
def test_what_might_be_wrong_is_not_traced(function, reason):
    fitted = fit(after(function))
    assert fitted.invariant
    assert fitted.network_at(5) is None
    assert fitted.untraced is None or re.search(reason, fitted.untraced)


def test_a_wrong_rule_is_caught_by_the_check(monkeypatch):
    monkeypatch.setitem(recorder.RULES, "relu", recorder.RULES["clone"])
    assert "its trace disagrees with it" in fit(Net(Net.plain)).untraced


@pytest.mark.parametrize(
    "large",
    [lambda d: torch.tensor(d.num_nodes // d.num_graphs > 4), lambda d: d.batch.bincount()[:, None] > 4],
)
def test_a_branch_on_size_is_traced_at_each_size(large):
    module = Net(lambda m, d: torch.where(large(d), m.plain(d), -m.plain(d).relu()))
    fitted = fit(module)
    assert fitted.invariant
    assert fitted.network_at(3) is fitted.network_at(4) is not fitted.network_at(5)
    for size in (4, 5):
        batch = random_graphs(size, False)
        assert fitted.network_at(size)(batch)[0] == pytest.approx(by_pyg(module.double(), batch))
    alone = [by_pyg(module, fitted.dataset.take([row]))[0] for row in range(12)]
    assert fitted.logits == pytest.approx(np.array(alone))
