import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg

from gnnx.data.load import load_dataset
from gnnx.errors import InputError
from gnnx.models.draft import draft_spec
from gnnx.models.fitted import obtain_model
from gnnx.spec.load import load_spec
from tests.support.nets import Plain


def drafted(weights, folder):
    """The draft as a loaded spec, and the modules that it takes in order."""
    path = folder / "specs" / "spec.yaml"
    path.parent.mkdir()
    path.write_text(draft_spec(weights, path), encoding="utf-8")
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
