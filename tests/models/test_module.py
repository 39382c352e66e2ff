import copy
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric import nn as gnn

import gnnx
from gnnx.data.dataset import Dataset
from gnnx.errors import InputError, SpecError
from gnnx.events import silent
from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Graph
from gnnx.models.module import obtain_module
from gnnx.spec.code import FROM_PYTHON
from gnnx.spec.model import ModelSpec
from tests.support.modules import ZOO, Net, as_data, by_pyg, fit, small_dataset, zoo_model

SOURCE = """\
import torch
from torch_geometric import nn as gnn
from blocks import Conv

class Net(torch.nn.Module):
    def __init__(self, width=4):
        super().__init__()
        self.first = gnn.Sequential("x, edge_index", [(gnn.GCNConv(3, width), "x, edge_index -> x"), torch.nn.ReLU()])
        self.conv, self.out = Conv(), torch.nn.Linear(width, 2)

    def forward(self, x, edge_index, batch):
        print("forward")
        return self.out(gnn.global_add_pool(self.conv(self.first(x, edge_index), edge_index), batch))
"""
BLOCKS = """\
from torch_geometric.nn import MessagePassing

class Conv(MessagePassing):
    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)

    def message(self, x_i, x_j):
        return (x_j - x_i).sin()
"""


def from_file(folder, source=SOURCE, blocks=BLOCKS, emit=silent, **keys):
    folder.mkdir(exist_ok=True)
    (folder / "net.py").write_text(source)
    (folder / "blocks.py").write_text(blocks)
    return obtain_module(ModelSpec.model_validate({"module": f"{folder}/net.py:Net", **keys}), small_dataset(), emit)


def path_of(size):
    path = np.eye(size, k=1, dtype=bool)
    return Batch.of(Graph(path | path.T, np.eye(3)[np.arange(size) % 3]))


@pytest.mark.parametrize("name", ZOO)
def test_the_zoo_gives_its_stored_outputs(shared, tmp_path, name):
    fitted = zoo_model(shared, name, tmp_path)
    stored = np.loadtxt(shared / f"zoo/{name}.csv", delimiter=",", ndmin=2)[: len(fitted.logits)]
    assert fitted.logits[:, -1] == pytest.approx(stored[:, -1], rel=1e-6, abs=1e-6)
    assert fitted.reads_edges == (name not in ("jumping-gin", "transformer"))
    assert fitted.invariant
    assert fitted.embeddings.shape[1] >= 16
    assert (fitted.untraced is None) == (name not in ("attentive-fp", "transformer")), fitted.untraced
    if fitted.untraced is None:
        assert fitted.network_at(3) is fitted.network_at(9)
        outputs, embeddings = fitted.network_at(9)(fitted.dataset.take())
        assert np.diff(outputs) == pytest.approx(np.diff(fitted.logits), abs=1e-9)
        assert embeddings == pytest.approx(fitted.embeddings, abs=1e-9)


def test_a_scorer_runs_where_its_files_are_not(tmp_path, capsys):
    fitted = from_file(tmp_path / "a")
    assert not capsys.readouterr().out
    content = pickle.dumps((fitted.scorer, fitted.dataset.take()))
    shutil.rmtree(tmp_path / "a")
    script = "import pickle, sys; s, b = pickle.load(sys.stdin.buffer); pickle.dump(s(b)[0], sys.stdout.buffer)"
    done = subprocess.run([sys.executable, "-c", script], input=content, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert pickle.loads(done.stdout) == pytest.approx(fitted.logits, abs=1e-12)


def test_the_fingerprint_follows_code_arguments_and_weights(tmp_path):
    first = from_file(tmp_path / "a")
    assert from_file(tmp_path / "b").scorer.fingerprint == first.scorer.fingerprint
    edited = from_file(tmp_path / "a", blocks=BLOCKS.replace(".sin", ".cos"))
    assert edited.code_hash != first.code_hash
    assert not np.allclose(edited.logits, first.logits)
    torch.save({name: tensor + 1 for name, tensor in first.tensors.items()}, tmp_path / "w.pt")
    others = edited, from_file(tmp_path / "c", args={"width": 5}), from_file(tmp_path / "d", weights=tmp_path / "w.pt")
    assert len({each.scorer.fingerprint for each in (first, *others)}) == 4
    same, again, other = (fit(Net(body)) for body in (Net.plain, Net.plain, lambda m, d: 2 * m.plain(d)))
    assert same.scorer.fingerprint == again.scorer.fingerprint != other.scorer.fingerprint


def test_weights_load_strictly_under_old_names_and_prefixes(tmp_path):
    tensors = {name: tensor + 1 for name, tensor in from_file(tmp_path).tensors.items()}

    def loaded(state, **keys):
        torch.save(state, tmp_path / "w.pt")
        return from_file(tmp_path, weights=tmp_path / "w.pt", **keys).logits

    old = {f"model.{k.replace('lin.weight', 'weight')}": t.T if "lin." in k else t for k, t in tensors.items()}
    assert np.array_equal(loaded({"state_dict": old}), loaded(tensors))
    with pytest.raises(InputError, match=r"the file lacks out\.bias; the module has no place for other\."):
        loaded({name.replace("out.bias", "other"): tensor for name, tensor in tensors.items()})
    with pytest.raises(InputError, match=r"out\.weight is \(2, 4\) in the file and \(2, 5\) in the module"):
        loaded(tensors, args={"width": 5})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("x, edge_index, batch)", "x, edge_index, batch, pos)", r"net\.py:11: forward takes the argument 'pos'"),
        ('print("forward")', "1 / 0", r"net\.py:12: forward raised ZeroDivisionError"),
        ("GCNConv(3,", "GCNConv(5,", r"net\.py:13: forward raised RuntimeError.*given x with 3 columns"),
        ("Linear(width, 2)", "Linear(width, 3)", r"net\.py:11: .*\(7, 3\).*has 2 classes.*model\.output\.column"),
        ("gnn.global_add_pool", "(lambda x, _: x)", r"net\.py:11: .*expected a row of floats for each graph"),
        ('print("forward")', "x = x / 0", r"net\.py:11: forward returned NaN for a graph with"),
        ("width=4", "width", r"net\.py:Net: building it from model\.args \(none are given\) raised TypeError"),
        ("def forward", "def backward", r"net\.py:Net: Net has no forward"),
    ],
)
def test_a_fault_points_at_the_users_file(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        from_file(tmp_path, SOURCE.replace(old, new))


def test_a_layer_written_for_an_older_pyg_is_told_how_to_mend_it(tmp_path):
    stale = "# propagate_type: (x: torch.Tensor)\n        return self.propagate(edge_index, x=x, weight=None)"
    blocks = "import torch\n" + BLOCKS.replace("return self.propagate(edge_index, x=x)", stale)
    with pytest.raises(InputError, match=r"blocks\.py:7: .*'weight'.*delete the comment"):
        from_file(tmp_path, blocks=blocks)
    assert from_file(tmp_path, blocks=blocks.replace("# propagate_type", "# was")).logits.any()


def test_a_fault_that_only_some_graphs_show():
    def body(m, d):
        if len(d.x) == 31:
            raise KeyError("late")
        return m.plain(d) + (d.edge_attr.sum() if len(d.x) == 37 else 0)

    scorer = fit(Net(body)).scorer
    with pytest.raises(InputError, match=r"test_module\.py:\d+: forward raised KeyError: 'late'"):
        scorer(path_of(31))
    with pytest.raises(InputError, match="reads edge_attr on some graphs"):
        scorer(path_of(37))


def test_a_stored_spec_needs_its_module_again():
    with pytest.raises(SpecError, match="pass it again"):
        obtain_module(ModelSpec.model_validate({"module": FROM_PYTHON}), small_dataset())


def test_the_users_module_and_settings_are_not_changed():
    def body(m, d):
        m.kept = m.hidden(d)
        d.x += 1
        return m.head(m.norm(m.kept), d)

    module, dataset = Net(body, norm=lambda: nn.BatchNorm1d(6)), small_dataset()
    module.kept = module.out.weight * 2
    before, kept, state = copy.deepcopy(module.state_dict()), module.kept, torch.get_rng_state()
    pickle.loads(pickle.dumps(fit(module, dataset).scorer))(dataset.take())
    assert module.training
    assert module.kept is kept
    assert all(torch.equal(t, before[k]) and t.dtype == before[k].dtype for k, t in module.state_dict().items())
    assert torch.equal(state, torch.get_rng_state())
    assert np.array_equal(dataset.features, small_dataset().features)


def test_float32_in_the_code_is_float64_all_the_same():
    def body(m, d):
        x = m.conv(d.x.float().cuda(), d.edge_index).relu().to(torch.float32) * torch.tensor([0.1])
        total = torch.zeros(d.num_graphs, 6).index_add_(0, d.batch, x.type(torch.FloatTensor))
        return m.out(total * (1 / torch.full((1,), 3)))

    reference = Net(lambda m, d: m.head(m.hidden(d) * 0.1 / 3, d)).double()
    assert fit(Net(body)).logits == pytest.approx(by_pyg(reference, small_dataset().take()), abs=1e-13)


@pytest.mark.parametrize(
    ("body", "classes", "output", "columns"),
    [
        (lambda m, d: m.plain(d)[:, 1].squeeze(), "ab", {}, [None, 1]),
        (lambda m, d: m.plain(d).squeeze(), "ab", {"units": 2, "column": 0}, [None, 0]),
        (Net.plain, "", {"column": 1}, [1]),
        (lambda m, d: (m.hidden(d), None, m.plain(d)), "ab", {}, [0, 1]),
        (lambda m, d: {"logits": m.plain(d.to("cpu"))}, "ab", {}, [0, 1]),
        (lambda m, d: torch.cat([m.out(m.hidden(g).sum(0, True)) for g in d.to_data_list()]), "ab", {}, [0, 1]),
    ],
)
def test_forms_of_output(body, classes, output, columns):
    dataset = small_dataset(tuple(classes))
    plain = by_pyg(Net(Net.plain).double(), dataset.take())
    expected = np.stack([0 * plain[:, 0] if column is None else plain[:, column] for column in columns], axis=1)
    fitted = fit(Net(body), dataset, **output)
    assert fitted.logits == pytest.approx(expected)
    assert fitted.scorer(dataset.take([3]))[0] == pytest.approx(expected[[3]])
    assert not fitted.reads_edges


def test_the_weights_tell_a_width_that_the_data_leaves_open():
    assert fit(Net(Net.plain), Dataset.from_graphs([], [], "ab")).dataset.width == 3


def test_the_embedding_is_what_the_head_reads():
    pooled = Net(lambda m, d: gnn.global_add_pool(m.hidden(d), d.batch)).double()
    assert fit(Net(Net.plain)).embeddings == pytest.approx(by_pyg(pooled, small_dataset().take()))


def test_threads_do_not_share_what_forward_keeps():
    def body(m, d):
        m.data = d
        return m.head(m.hidden(m.data), m.data)

    fitted = fit(Net(body))
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda i: fitted.scorer(fitted.dataset.take([i % 12]))[0][0], range(120)))
    assert np.array(rows) == pytest.approx(np.tile(fitted.logits, (10, 1)))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (lambda m, d: m.out(m.hidden(d)[d.ptr[:-1]]), "how nodes are numbered"),
        (lambda m, d: m.head(m.hidden(d) - m.hidden(d).mean(0), d), "the rest of the batch"),
        (lambda m, d: m.head(nn.functional.dropout(m.hidden(d)), d), "chance"),
    ],
)
def test_a_module_that_is_not_invariant(body, cause):
    notes = []
    fitted = fit(Net(body), emit=notes.append)
    assert not fitted.invariant
    assert fitted.untraced
    assert cause in notes[0].text


def test_a_norm_over_the_batch_is_invariant_graph_by_graph():
    def alone(m, graph):
        return m.out(m.norm(m.hidden(graph)).sum(0, True))

    notes, norm = [], lambda: gnn.LayerNorm(6)
    plain = fit(Net(lambda m, d: m.head(m.norm(m.hidden(d)), d), norm=norm), emit=notes.append)
    looped = fit(Net(lambda m, d: torch.cat([alone(m, graph) for graph in d.to_data_list()]), norm=norm))
    assert (plain.invariant, looped.invariant) == (False, True)
    assert "to_data_list" in notes[-1].text
    assert looped.logits == pytest.approx(plain.logits)


@pytest.mark.parametrize(("name", "noted"), [("edge_feats", True), ("edge_attr", False), ("edge_weight", False)])
def test_edge_features_by_another_name_are_not_withheld_silently(tmp_path, name, noted):
    notes = []
    from_file(tmp_path, SOURCE.replace("edge_index, batch)", f"edge_index, batch, {name}=None)"), emit=notes.append)
    assert any(f"'{name}' keeps its default" in note.text for note in notes) == noted


def test_edges_are_given_to_a_module_that_looks_for_them_graph_by_graph():
    def body(m, d):
        sums = [0 if graph.edge_attr is None else graph.edge_attr[:, 0].sum() for graph in d.to_data_list()]
        return m.plain(d) + torch.tensor(sums)[:, None]

    fitted = fit(Net(body))
    assert fitted.reads_edges
    assert fitted.logits == pytest.approx(by_pyg(Net(body).double(), fitted.dataset.take()))


class Weighted(Net):
    def forward(self, x, edge_index, batch, edge_weight=None):
        return self.out(gnn.global_add_pool(self.conv(x, edge_index, edge_weight), batch))


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (Net, lambda m, d: m.head(m.conv(d.x, d.edge_index, d.edge_weight), d)),
        (Net, lambda m, d: m.head(torch.cat([m.conv(g.x, g.edge_index, g.edge_weight) for g in d.to_data_list()]), d)),
        (Weighted, None),
    ],
)
def test_a_module_is_not_explained_without_a_tensor_that_it_reads(kind, body):
    module, graphs = kind(body, conv=lambda: gnn.GCNConv(3, 6)), as_data(small_dataset().take())
    for graph in graphs:
        graph.update({"y": torch.tensor([1]), "pos": torch.ones(graph.num_nodes, 3)})
    assert len(gnnx.predict({}, model=module, dataset=graphs).predictions) == 12
    for graph in graphs:
        graph.edge_weight = torch.full((graph.num_edges,), 0.5)
    with pytest.raises(InputError, match="forward reads the graphs' 'edge_weight'"):
        gnnx.predict({}, model=module, dataset=graphs)


def test_nor_without_one_that_its_featuriser_makes(tmp_path):
    (tmp_path / "f.py").write_text(
        "from torch_geometric.utils import from_smiles\ndef f(smiles):\n    d = from_smiles(smiles)\n"
        "    return d.update({'x': d.x[:, :3].float(), 'edge_weight': d.edge_attr[:, 0].float()})\n"
    )
    (tmp_path / "data.csv").write_text("smiles,label\nCCO,a\nCCN,b\n")
    spec = {"dataset": {"path": f"{tmp_path}/data.csv", "features": f"{tmp_path}/f.py:f"}}
    with pytest.raises(InputError, match="forward reads the graphs' 'edge_weight'"):
        gnnx.predict(spec, model=Weighted(None, conv=lambda: gnn.GCNConv(3, 6)), allow_code=True)


def test_an_answer_is_tested_though_no_sample_failed():
    def body(m, d):
        return m.plain(d) + m.out(m.hidden(d)[d.ptr[:-1]]) * (d.ptr.diff() == 14)[:, None]

    fitted = fit(Net(body))
    assert fitted.invariant
    assert fitted.invariant_on(path_of(13))
    assert not fitted.invariant_on(path_of(14))
