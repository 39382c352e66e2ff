"""Each way from a space's labels to a model's rows, against every graph scored through the user's own module."""

import itertools

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric import nn as pyg
from torch_geometric.data import Batch, Data

import gnnx
from gnnx.errors import SpecError, UsageError

SHAPES = [graph for graph in nx.graph_atlas_g() if len(graph) == 4 and nx.is_connected(graph)]


class Net(torch.nn.Module):
    def __init__(self, inputs, outputs=2, edge_dim=None, act=torch.relu):
        super().__init__()
        torch.manual_seed(inputs)
        inner = torch.nn.Linear(inputs, 4)
        self.conv = pyg.GINEConv(inner, edge_dim=edge_dim) if edge_dim else pyg.GINConv(inner)
        self.out, self.act, self.edge_dim = torch.nn.Linear(4, outputs), act, edge_dim

    def forward(self, data):
        x = self.conv(data.x, data.edge_index, *([data.edge_attr] if self.edge_dim else []))
        return self.out(pyg.global_add_pool(self.act(x), data.batch))


def data_of(graph, x, y=0, labels=None):
    arcs = torch.tensor([*graph.edges, *((v, u) for u, v in graph.edges)]).T
    edge_attr = None if labels is None else torch.eye(2)[[*labels, *labels]]
    return Data(
        x=torch.tensor(np.array(x), dtype=torch.float), edge_index=arcs, edge_attr=edge_attr, y=torch.tensor([y])
    )


def outputs(model, graphs):
    with torch.no_grad():
        return model(Batch.from_data_list(graphs)).numpy()


def solved(spec, engine, model, dataset=None, **graph):
    explain = {"type": engine, "graph": {"nodes": 4, **graph}}
    return gnnx.run({**spec, "explain": explain}, model=model, dataset=dataset).explanations


def assert_extremes(entries, scores, model):
    """The first entry has the lowest score and the second the highest, and their graphs give their logits."""
    assert [entry.status for entry in entries] == ["optimal"] * 2
    assert [entry.objective for entry in entries] == pytest.approx([-scores.min(), scores.max()], abs=1e-4)
    for entry in entries:
        assert outputs(model, [entry.graph.to_pyg()])[0] == pytest.approx(entry.logits, abs=1e-4)


ENGINES = [("mip", torch.relu), ("search", torch.relu), ("auto", torch.sin)]


@pytest.mark.parametrize(("engine", "act"), ENGINES)
def test_edge_labels_are_chosen(engine, act):
    model = Net(1, edge_dim=2, act=act)
    every = [
        data_of(shape, np.ones((4, 1)), place % 2, labels)
        for shape in SHAPES
        for place, labels in enumerate(itertools.product(range(2), repeat=len(shape.edges)))
    ]
    entries = solved({}, engine, model, every[:16])
    assert_extremes(entries, np.diff(outputs(model, every)), model)
    assert all(len(entry.graph.edge_types) == len(entry.graph.edges) for entry in entries)


@pytest.mark.parametrize(("engine", "act"), ENGINES)
def test_degree_features_follow_the_edges_and_cap_the_degree(engine, act):
    model = Net(3, act=act)
    capped = [shape for shape in SHAPES if max(dict(shape.degree).values()) <= 2]
    every = [data_of(shape, np.eye(3)[[degree for _, degree in shape.degree]]) for shape in capped]
    entries = solved({"dataset": {"classes": ["a", "b"], "features": "degree"}}, engine, model)
    assert_extremes(entries, np.diff(outputs(model, every)), model)


@pytest.mark.parametrize("engine", ["mip", "search"])
def test_attributes_stand_beside_labels(engine, tmp_path):
    files = {"A": "1, 2\n2, 1", "graph_indicator": "1\n1\n2", "graph_labels": "0\n1", "node_labels": "0\n1\n0"}
    for name, text in (files | {"node_attributes": "0.0\n1.0\n1.0"}).items():
        (tmp_path / f"T_{name}.txt").write_text(text + "\n")
    model, rows = Net(3), [[attribute, *label] for attribute in (0, 1) for label in np.eye(2)]
    every = [data_of(shape, x) for shape in SHAPES for x in itertools.product(rows, repeat=4)]
    spec = {"dataset": {"path": str(tmp_path), "features": ["attributes", "labels"]}}
    assert_extremes(solved(spec, engine, model, features="integer"), np.diff(outputs(model, every)), model)


@pytest.mark.parametrize("engine", ["mip", "search"])
def test_a_regression_has_a_highest_and_a_lowest(engine):
    model, every = (
        Net(1, outputs=3),
        [data_of(shape, np.ones((4, 1)), 0.5 * place) for place, shape in enumerate(SHAPES)],
    )
    highest, lowest = solved({"model": {"output": {"units": 3, "column": 2}}}, engine, model, every)
    scores = outputs(model, every)[:, 2]
    assert (highest.target, lowest.target) == ("highest", "lowest")
    assert (highest.objective, lowest.objective) == pytest.approx((scores.max(), -scores.min()), abs=1e-4)
    assert lowest.logits == pytest.approx([scores.min()], abs=1e-4)
    assert "negative-margin" not in {warning.code for entry in (highest, lowest) for warning in entry.warnings}


def test_mip_refuses_an_untraced_module_by_name_and_leaves_no_folder(tmp_path):
    spec = {"dataset": {"classes": ["a", "b"]}, "explain": {"type": "mip", "graph": {"nodes": 3}}}
    with pytest.raises(SpecError, match=r"could not be traced.*sin.*search"):
        gnnx.run(spec, model=Net(1, act=torch.sin), out="run")
    assert not (tmp_path / "run").exists()


def test_code_is_not_imported_unless_it_is_allowed(cli, tmp_path):
    (tmp_path / "net.py").write_text("open('ran', 'w')")
    spec = {"gnnx": 1, "dataset": "is-acyclic", "model": {"module": "net.py:Net"}, "expect": {"accuracy": {"min": 0}}}
    for command in ("run", "predict"):
        assert "--allow-code" in cli(command, spec, status=2).stderr
    cli("validate", spec)
    with pytest.raises(UsageError, match="allow_code"):
        gnnx.run(spec)
    assert [path.name for path in sorted(tmp_path.iterdir())] == ["net.py", "spec.yaml"]
