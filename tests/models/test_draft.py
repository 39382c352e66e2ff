import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg

from gnnx.data.load import load_dataset
from gnnx.data.logits import compare_logits, read_logits
from gnnx.errors import InputError, UsageError
from gnnx.models.declared import obtain_model
from gnnx.models.draft import draft_spec
from gnnx.models.drafting import trials
from gnnx.spec.dataset import DatasetSpec
from gnnx.spec.load import load_spec
from tests.support.nets import Plain


def drafted(weights, folder):
    """The draft as a loaded spec, and the modules that it takes in order."""
    path = folder / "specs" / "spec.yaml"
    path.parent.mkdir()
    path.write_text(draft_spec(weights, path).text, encoding="utf-8")
    spec = load_spec(path)
    assert spec.explain.type == "auto" and f'"{weights}"' not in path.read_text(encoding="utf-8")
    return spec, [module for _, module in obtain_model(spec.model, load_dataset(spec.dataset, 0), 0).matches]


@pytest.mark.parametrize(
    ("file", "kinds", "types"),
    [
        ("data/checkpoints/gcn-mutag.pt", "gcn gcn gcn pool dense", 7),
        ("data/checkpoints/graphconv-mutag.ckpt", "graph_conv graph_conv graph_conv pool", 7),
        ("data/checkpoints/gcn-bn-mutagenicity.pth", "gcn gcn gcn pool", 10),
        ("models/shapes.safetensors", "sage sage pool dense", 0),
        ("zoo/jumping-gin.pt", "gin gin gin jk dense pool dense", 7),
        ("zoo/edge-net.pt", "gine gine pool", 7),
        ("faults/sage-without-root/w.pt", "sage sage pool", 7),
    ],
)
def test_drafts_of_real_files_are_valid_and_load(shared, file, kinds, types, tmp_path):
    spec, _ = drafted(shared / file, tmp_path)
    assert [layer.kind for layer in spec.model.layers] == kinds.split()
    assert len(spec.dataset.known_types) == types


def test_a_draft_finds_an_encoder_norms_and_pooling_of_all_layers(tmp_path):
    model = Plain(
        proj=nn.Linear(3, 4),
        convs=nn.ModuleList(pyg.GINConv(pyg.MLP([4, 5, 4])) for _ in range(3)),
        bns=nn.ModuleList(nn.BatchNorm1d(4) for _ in range(3)),
        head=pyg.MLP([12, 4, 3]),
    )
    torch.save(model.state_dict(), tmp_path / "w.pt")
    spec, modules = drafted(tmp_path / "w.pt", tmp_path)
    assert " ".join(modules) == "proj convs.0 bns.0 convs.1 bns.1 convs.2 bns.2 head.lins.0 head.norms.0 head.lins.1"
    assert spec.model.layers[4].source == "all" and len(spec.dataset.classes) == 3


def test_names_stay_text(tmp_path):
    names = ['a": {b}, #c\n- é', "010", "null"]
    model = Plain(**dict(zip(names, [pyg.GATConv(3, 2, heads=2), nn.Linear(4, 5), nn.Linear(5, 1)], strict=True)))
    torch.save(model.state_dict(), tmp_path / "a: #b {c}.pt")
    assert drafted(tmp_path / "a: #b {c}.pt", tmp_path)[1] == names


def test_modules_that_form_no_chain_are_listed(tmp_path):
    torch.save(Plain(conv=pyg.GCNConv(3, 4), fc=nn.Linear(5, 2)).state_dict(), tmp_path / "w.pt")
    with pytest.raises(InputError, match=r"(?s)one chain.*conv \(gcn 3→4\).*fc \(dense 5→2\)"):
        draft_spec(tmp_path / "w.pt", tmp_path / "spec.yaml")


def settled(weights, data, logits, folder):
    """The draft, its spec, and whether the spec gives the logits through PyG."""
    draft = draft_spec(weights, folder / "spec.yaml", data, logits)
    (folder / "spec.yaml").write_text(draft.text, encoding="utf-8")
    spec = load_spec(folder / "spec.yaml")
    fitted = obtain_model(spec.model, load_dataset(spec.dataset, 0), 0)
    return (
        draft,
        spec,
        compare_logits(read_logits(spec.expect.logits, fitted.dataset, spec.model.output), fitted.logits).holds,
    )


@pytest.mark.parametrize(
    ("weights", "logits"),
    [
        ("zoo/jumping-gin.pt", "jumping-gin.csv"),
        ("zoo/edge-net.pt", "edge-net.csv"),
        ("data/checkpoints/gcn-mutag.pt", "gcn-mutag.logits.csv"),
        ("data/checkpoints/gin-mutag.pth", "gin-mutag.logits.csv"),
        ("data/checkpoints/sage-mutag.pt", "sage-mutag.logits.csv"),
        ("faults/gin-without-relu/w.pt", "logits.csv"),
        ("faults/sage-without-root/w.pt", "logits.csv"),
    ],
)
def test_logits_settle_real_files(shared, weights, logits, tmp_path):
    weights = shared / weights
    draft, spec, holds = settled(weights, shared / "data/tu/MUTAG", weights.with_name(logits), tmp_path)
    assert holds and draft.settled and "CONFIRM" not in draft.text
    assert ("log-probabilities" in draft.remarks[0]) == ("jumping" in logits)
    assert spec.dataset.classes == ("-1", "1") and spec.explain.graph.environments and spec.explain.graph.rings


def saved_with_logits(model, shared, folder, **options):
    data = shared / "data/tu/MUTAG"
    dataset = load_dataset(DatasetSpec.model_validate({"path": str(data), **options}), 0)
    np.savetxt(folder / "logits.csv", model.logits(dataset.with_degree_width(9)), delimiter=",")
    torch.save(model.state_dict(), folder / "w.pt")
    return folder / "w.pt", data, folder / "logits.csv", folder


def test_logits_settle_unusual_choices(shared, tmp_path):
    def steps(m, x, edges, batch):
        x = m.bn1(nn.functional.leaky_relu(m.conv1(x, edges), 0.2))
        x = m.bn2(nn.functional.leaky_relu(m.conv2(x, edges), 0.2)) + x
        return m.out(m.fc(torch.cat([pyg.global_max_pool(x, batch), pyg.global_add_pool(x, batch)], 1)).relu())[:, [2]]

    convs = {"conv1": pyg.SAGEConv(9, 6, aggr="max"), "conv2": pyg.SAGEConv(6, 6, aggr="max")}
    model = Plain(
        steps, **convs, bn1=nn.BatchNorm1d(6), bn2=nn.BatchNorm1d(6), fc=nn.Linear(12, 5), out=nn.Linear(5, 3)
    )
    draft, spec, holds = settled(*saved_with_logits(model, shared, tmp_path, features="degree"))
    assert holds and draft.settled and (spec.dataset.features, spec.model.output.column) == ("degree", 2)


def test_what_the_logits_cannot_tell_is_marked(shared, tmp_path):
    model = Plain(
        lambda m, x, edges, batch: m.fc(pyg.global_mean_pool(m.conv(x, edges).relu(), batch)),
        conv=pyg.GraphConv(7, 4),
        fc=nn.Linear(4, 2),
    )
    with torch.no_grad():  # negative only for an iodine with two neighbours of its kind, which MUTAG lacks
        model.conv.lin_rel.weight.abs_()[:, 4] = -9
        model.conv.lin_root.weight.abs_()
        model.conv.lin_rel.bias.fill_(9.5)
    draft, _, holds = settled(*saved_with_logits(model, shared, tmp_path))
    assert holds and "CONFIRM: your logits fit {act: " in draft.text and "Not settled: layers[0]" in draft.remarks[1]


def test_logits_that_no_guess_gives_are_not_called_settled(shared, tmp_path, monkeypatch):
    monkeypatch.setattr(trials, "MAX_TRIALS", 40)
    model = Plain(
        lambda m, x, edges, batch: m.fc(pyg.global_mean_pool(m.conv(x, edges).sin(), batch)),
        conv=pyg.GCNConv(7, 4),
        fc=nn.Linear(4, 2),
    )
    draft, _, holds = settled(*saved_with_logits(model, shared, tmp_path))
    assert not holds and not draft.settled and "CONFIRM" in draft.text and "Not settled: none of" in draft.remarks[0]


def test_data_alone_names_the_columns_and_data_that_cannot_fit_is_refused(shared, tmp_path):
    weights, path = shared / "data/checkpoints/gcn-mutag.pt", tmp_path / "spec.yaml"
    draft = draft_spec(weights, path, shared / "data/tu/MUTAG")
    path.write_text(draft.text, encoding="utf-8")
    assert load_spec(path).dataset.node_types == tuple("0123456") and not draft.settled and "CONFIRM" in draft.text
    with pytest.raises(InputError, match="takes 7 columns, and the dataset's node features have 18"):
        draft_spec(weights, path, shared / "data/tu/PTC_MR")
    with pytest.raises(UsageError, match="--data"):
        draft_spec(weights, path, logits=tmp_path / "logits.csv")


def test_a_table_with_many_columns_gives_a_regression_on_the_last(shared, tmp_path):
    (tmp_path / "esol.csv").write_text("\n".join((shared / "data/tables/ESOL.csv").read_text().splitlines()[:30]))
    torch.save(Plain(conv=pyg.GCNConv(9, 4), fc=nn.Linear(4, 1)).state_dict(), tmp_path / "w.pt")
    text = draft_spec(tmp_path / "w.pt", tmp_path / "spec.yaml", tmp_path / "esol.csv").text
    (tmp_path / "spec.yaml").write_text(text, encoding="utf-8")
    dataset = load_spec(tmp_path / "spec.yaml").dataset
    assert (dataset.task, dataset.features) == ("regression", "pyg") and dataset.label.startswith("measured")
    assert "CONFIRM: the column" in text
