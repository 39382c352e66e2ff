"""Whole runs on modules, against brute force through the module itself."""

import json
import pickle

import numpy as np
import pytest
import torch
import yaml
from torch import nn
from torch_geometric import nn as gnn
from typer.testing import CliRunner

import gnnx
from gnnx import usercode
from gnnx.cli import app
from gnnx.errors import InputError
from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Graph
from gnnx.graphs.space import Features, GraphSpace
from gnnx.models.module.screening import MARGIN, Screener
from gnnx.models.samples import Samples
from tests.models.test_tracing import TRACED
from tests.support.brute import all_graphs
from tests.support.modules import ZOO, Net, by_pyg, fit, small_dataset, zoo_sections

DATASET = {"classes": ["a", "b"], "node_types": ["C", "N", "O"], "edge_types": ["single", "double"]}
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


def margins(module, nodes, types=3, edge_labels=0, keep=None):
    """Class 1's, over every connected graph, best first."""
    space = GraphSpace(nodes, Features.one_hot(types), edge_labels=edge_labels)
    graphs = Graph(*all_graphs(space))
    scores = np.diff(by_pyg(module.double(), Batch.of(graphs, edge_labels)))[:, 0]
    return np.sort(scores if keep is None else scores[keep(graphs)])[::-1]


class ByName(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, data):
        return self.inner(data.x, data.edge_index, data.batch)


def zoo_module(shared, name):
    module = usercode.load(f"{shared}/zoo/models.py:{ZOO[name][0]}").value()
    module.load_state_dict(torch.load(shared / f"zoo/{name}.pt"))
    return ByName(module) if name == "jumping-gin" else module


@pytest.mark.parametrize(("name", "edge_labels"), [("jumping-gin", 0), ("edge-net", 4)])
def test_both_engines_agree_with_a_traced_module(shared, name, edge_labels):
    best = margins(zoo_module(shared, name), 2 if edge_labels else 3, 7, edge_labels)[0]
    for engine in ("mip", "search"):
        explain = {"type": engine, "target": 1, "graph": {"nodes": 2 if edge_labels else 3}}
        result = gnnx.run(zoo_sections(shared, name) | {"explain": explain}, allow_code=True)
        (entry,) = result.explanations
        assert (result.model.traced, entry.status) == (True, "optimal")
        assert entry.objective == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("name", ["PyG's tutorial", "GCN", "GraphSAGE", "GIN", "GAT"])
def test_both_engines_agree_with_pygs_own_models(name):
    best = margins(TRACED[name](), 3, 3)[0]
    for engine in ("mip", "search"):
        explain = {"type": engine, "target": "b", "graph": {"nodes": 3}, "solver": {"time_limit": 30}}
        result = gnnx.run({"dataset": DATASET, "explain": explain}, model=TRACED[name]())
        (entry,) = result.explanations
        assert (result.model.traced, entry.status) == (True, "optimal")
        assert entry.objective == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_the_transformer_with_constraints_and_top(shared, device):
    def keep(graphs):
        return (graphs.features[..., 1].sum(axis=1) >= 1) & (graphs.adjacency.sum(axis=(1, 2)) <= 4)

    graph = {"nodes": 3, "counts": {"1": {"min": 1}}, "edges": {"max": 2}}
    explain = {"type": "auto", "target": 1, "top": 4, "graph": graph, "solver": {"device": device}}
    result = gnnx.run(zoo_sections(shared, "transformer") | {"explain": explain}, allow_code=True)
    assert "TransformerConv" in result.model.untraced
    assert {entry.status for entry in result.explanations} == {"optimal"}
    expected = margins(zoo_module(shared, "transformer"), 3, 7, keep=keep)[:4]
    assert [entry.objective for entry in result.explanations] == pytest.approx(expected, abs=1e-9)


def every_kind(m, d):
    x = m.pna(m.conv(d.x, d.edge_index, d.edge_attr).relu(), d.edge_index)
    return m.out(m.pool(m.gated(x, d.edge_index), d.batch))


@pytest.mark.parametrize("device", DEVICES)
def test_layers_that_cannot_be_traced_are_searched_all_the_same(device):
    module = Net(
        every_kind,
        conv=lambda: gnn.NNConv(3, 6, nn.Linear(2, 18)),
        pna=lambda: gnn.PNAConv(6, 6, ["mean", "max", "std"], ["identity", "amplification"], torch.tensor([0, 3, 4])),
        gated=lambda: gnn.GatedGraphConv(6, 2),
        pool=lambda: gnn.AttentionalAggregation(nn.Linear(6, 1)),
    )
    solver = {"threads": 2, "device": device}
    explain = {"type": "search", "target": "b", "top": 3, "graph": {"nodes": 3}, "solver": solver}
    result = gnnx.run({"dataset": DATASET, "explain": explain}, model=module)
    assert not result.model.traced
    assert {entry.status for entry in result.explanations} == {"optimal"}
    assert [entry.objective for entry in result.explanations] == pytest.approx(margins(module, 3, 3, 2)[:3], abs=1e-6)


def test_a_module_that_reads_node_order_is_not_proved():
    explain = {"type": "auto", "target": "b", "graph": {"nodes": 3}}
    spec = {"dataset": DATASET, "explain": explain, "expect": {"objective": {"max": 1e6}}}
    (entry,) = gnnx.run(spec, model=Net(lambda m, d: m.out(m.hidden(d)[d.ptr[:-1]]))).explanations
    assert (entry.status, entry.verdict) == ("feasible", "undecided")
    assert "not-invariant" in {warning.code for warning in entry.warnings}


def test_a_branch_on_size_gets_the_right_answer_at_each_size():
    module = Net(lambda m, d: m.plain(d) if d.num_nodes // d.num_graphs != 3 else -m.plain(d))
    explain = {"type": "search", "target": "b", "graph": {"nodes": [2, 3, 4]}}
    result = gnnx.run({"dataset": DATASET, "explain": explain}, model=module)
    assert result.model.traced
    assert [entry.status for entry in result.explanations] == ["optimal"] * 3
    expected = [margins(module, nodes)[0] for nodes in (2, 3, 4)]
    assert [entry.objective for entry in result.explanations] == pytest.approx(expected, abs=1e-6)


def test_an_exception_in_a_worker_points_at_the_users_line():
    def body(m, d):
        if d.num_graphs > 1 and d.num_edges > 17 * d.num_graphs and d.num_nodes == 5 * d.num_graphs:
            raise ValueError("too dense")
        return m.plain(d).sin()

    explain = {"type": "search", "target": "b", "graph": {"nodes": 5, "edges": {"min": 9}}}
    with pytest.raises(InputError, match=r"test_module_search\.py:\d+: forward raised ValueError: too dense"):
        gnnx.run({"dataset": DATASET, "explain": explain}, model=Net(body))


class TestFromAFile:
    SOURCE = """\
import torch
from torch_geometric import nn as gnn
open("imported", "w").close()

class Net(torch.nn.Module):
    def forward(self, x, edge_index, batch):
        return gnn.global_add_pool(x, batch)[:, :2].sin()
"""

    @pytest.fixture(autouse=True)
    def in_scratch(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        explain = {"type": "auto", "target": "b", "graph": {"nodes": 3}}
        spec = {"gnnx": 1, "dataset": DATASET, "model": {"module": "net.py:Net"}, "explain": explain}
        (tmp_path / "spec.yaml").write_text(yaml.safe_dump(spec))
        (tmp_path / "net.py").write_text(self.SOURCE)

    def test_code_runs_only_if_allowed(self, tmp_path):
        commands = ("run", "predict", "validate")
        assert [CliRunner().invoke(app, [each, "spec.yaml"]).exit_code for each in commands] == [2, 2, 0]
        assert not (tmp_path / "imported").exists()

    @pytest.mark.parametrize(
        ("old", "new"),
        [
            ("import torch", "import not_installed"),
            ("batch):", "batch, pos):"),
            (":2]", ":3]"),
            (".sin()", ".neg().sqrt()"),
            (".sin()", ".sine()"),
        ],
    )
    def test_a_fault_is_status_3(self, tmp_path, old, new):
        (tmp_path / "net.py").write_text(self.SOURCE.replace(old, new))
        done = CliRunner().invoke(app, ["run", "spec.yaml", "--allow-code"])
        assert done.exit_code == 3
        assert "net.py:" in done.stderr
        assert "Traceback" not in done.output

    def test_resuming_after_the_code_has_changed_starts_over(self, tmp_path):
        def result(*arguments):
            return json.loads(CliRunner().invoke(app, ["run", *arguments, "--allow-code", "--json"]).stdout)

        first = result("spec.yaml", "--out", "run")
        (tmp_path / "net.py").write_text(self.SOURCE.replace(".sin()", ".sin() * 2"))
        second = result("--resume", "run")
        assert first["model"]["code_hash"] != second["model"]["code_hash"]
        objectives = [each["explanations"][0]["objective"] for each in (first, second)]
        assert objectives == pytest.approx([np.sin(2), 2 * np.sin(2)])


class TestScreening:
    batch = Samples.of(small_dataset()).ordinary([6] * 400)  # enough nodes to go to a device

    @pytest.mark.parametrize("device", DEVICES)
    def test_whatever_is_near_the_cutoff_is_in_float64(self, device):
        fitted = fit(Net(lambda m, d: m.plain(d).sin()))
        screener, exact = pickle.loads(pickle.dumps(fitted.searcher(device))), fitted.scorer(self.batch)[0]
        cutoff = np.sort(exact[:, 1])[-20]
        outputs, _ = screener.screen(self.batch, lambda outputs, _: outputs[:, 1] - cutoff)
        rough = np.abs(outputs - exact).max(axis=1) > 1e-12
        assert rough.sum() > 200
        assert (exact[rough, 1] < cutoff - 0.9 * MARGIN).all()
        assert screener(self.batch)[0] == pytest.approx(exact, abs=1e-12)

    @pytest.mark.parametrize("device", DEVICES)
    def test_it_falls_back_when_the_error_nears_the_margin(self, device):
        fitted = fit(Net(lambda m, d: (m.plain(d).sin() + 1e6) - 1e6))
        assert not fitted.searcher(device).float32
        screener = Screener(fitted.scorer, torch.device(device), float32=True)
        outputs, _ = screener.screen(self.batch, lambda outputs, _: outputs[:, 1] - 9)
        assert not screener.float32
        assert outputs == pytest.approx(fitted.scorer(self.batch)[0], abs=1e-9)

    @pytest.mark.parametrize("device", DEVICES)
    def test_an_error_past_the_margin_stops_a_search_that_has_dismissed_graphs(self, device, monkeypatch):
        def body(m, d):
            offset = 1e7 * (d.ptr.diff() == 15)[:, None].to(d.x.dtype)
            return (m.plain(d).sin() + offset) - offset

        fitted, rare = fit(Net(body)), Samples.of(small_dataset()).ordinary([15] * 200)
        screener = fitted.searcher(device)
        screener.screen(self.batch, lambda outputs, _: outputs[:, 1] - 9)
        assert screener.float32
        with pytest.raises(InputError, match=r"past the margin.*GNNX_FLOAT64=1"):
            screener.screen(rare, lambda outputs, _: outputs[:, 1] - 0.5)
        monkeypatch.setenv("GNNX_FLOAT64", "1")
        assert not fit(Net(body)).searcher(device).float32

    def test_a_module_with_a_jump_stays_in_float64(self):
        assert not fit(Net(lambda m, d: m.plain(d) + (m.plain(d) > 50))).searcher("cpu").float32

    def test_a_missing_device_is_named(self):
        with pytest.raises(InputError, match=r"'cuda:63'.*explain\.solver\.device"):
            fit(Net(Net.plain)).searcher("cuda:63")


class TestInit:
    @pytest.fixture(autouse=True)
    def in_scratch(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)

    def invoke(self, *arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)))
        assert done.exit_code == 0, done.output
        return done

    def init(self, shared, name, *options):
        module, weights = f"{shared}/zoo/models.py:{ZOO[name][0]}", shared / f"zoo/{name}.pt"
        said = self.invoke("init", "sub/spec.yaml", "--module", module, "--weights", weights, *options).stdout
        self.invoke("validate", "sub/spec.yaml")
        return said

    def test_nothing_is_imported_unless_that_is_allowed(self, tmp_path):
        (tmp_path / "net.py").write_text("open('ran', 'w')\nclass Net:\n    def __init__(self, width, depth=2): ...")
        assert "width" in self.invoke("init", "--module", "net.py:Net").stdout
        self.invoke("validate", "spec.yaml")
        assert yaml.safe_load((tmp_path / "spec.yaml").read_text())["model"]["args"] == {"width": None}
        assert not (tmp_path / "ran").exists()

    def test_the_module_tells_its_columns(self, shared, tmp_path):
        self.init(shared, "edge-net", "--allow-code")
        dataset = yaml.safe_load((tmp_path / "sub/spec.yaml").read_text())["dataset"]
        assert [len(dataset[key]) for key in ("classes", "node_types", "edge_types")] == [2, 7, 4]

    def test_logits_settle_the_features_and_the_task(self, shared, tmp_path):
        rows = [line.split(",") for line in (shared / "data/tables/clintox.csv").read_text().splitlines()[1:7]]
        table = "".join(f"{row[0]},{i % 2}\n" for i, row in enumerate(rows))
        (tmp_path / "data.csv").write_text("smiles,label\n" + table)
        np.savetxt("logits.csv", np.loadtxt(shared / "zoo/virtual-node.csv", delimiter=",")[:6, 1])
        said = self.init(shared, "virtual-node", "--data", "data.csv", "--logits", "logits.csv", "--allow-code")
        assert "gives your logits on all 6 graphs" in said
        spec = yaml.safe_load((tmp_path / "sub/spec.yaml").read_text())
        assert (spec["dataset"]["features"], spec["model"]["output"]) == ("pyg", {"units": 2, "column": 1})
        assert (
            len(json.loads(self.invoke("predict", "sub/spec.yaml", "--allow-code", "--json").stdout)["predictions"])
            == 6
        )
