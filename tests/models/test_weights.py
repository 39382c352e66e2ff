"""Models as people write them in plain PyG must load, and give the same logits."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric import nn as pyg

from gnnx.data.dataset import Dataset
from gnnx.data.load import load_dataset
from gnnx.data.logits import compare_logits, read_logits
from gnnx.errors import InputError
from gnnx.events import Note
from gnnx.models.declared import input_width, obtain_model
from gnnx.spec.dataset import DatasetSpec
from tests.support.nets import Plain, bonded, load, model_spec, odd_graphs

SUM = {"pool": "sum"}
BN = {"norm": "batch"}


def assert_same(model, layers, folder, state=None, dataset=None, **more):
    """Both of gnnx's forms give the model's logits, and so do the weights that a run would save."""
    dataset = odd_graphs() if dataset is None else dataset
    fitted, expected = load(model if state is None else state, layers, folder, dataset, **more), model.logits(dataset)
    expected = np.pad(expected, ((0, 0), (2 - expected.shape[1], 0)))
    lowered, _ = fitted.network_at(1)(dataset.take())
    np.testing.assert_allclose(fitted.logits, expected, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(lowered, expected, rtol=1e-9, atol=1e-9)
    fitted.save(folder / "w.safetensors")
    bare = [{key: value for key, value in layer.items() if not key.endswith("prefix")} for layer in layers]
    output = {key: value for key, value in dict(more.get("output", {})).items() if key != "prefix"}
    again = obtain_model(model_spec(bare, folder / "w.safetensors", output=output), dataset, 0)
    assert (again.logits == fitted.logits).all() and again.parameters == fitted.parameters
    return fitted


def in_a_row(**modules):
    """The modules in the order given, each followed by ReLU, with a sum pool before the first Linear."""

    def steps(model, x, edges, batch):
        pooled = False
        for module in modules.values():
            if isinstance(module, nn.Linear) and not pooled:
                x, pooled = pyg.global_add_pool(x, batch), True
            output = module(x) if pooled else module(x, edges)
            x = output.relu()
        return output

    return Plain(steps, **modules)


def test_every_option_means_what_the_contract_says(tmp_path):
    def steps(m, x, edges, batch):
        x = torch.tanh(m.embed(x))
        a = F.elu(m.bn1(m.conv1(x, edges))) + x
        b = F.leaky_relu(m.conv2(a, edges))
        c = torch.sigmoid(m.conv3(b, edges))
        d = m.conv4(c, edges) + c
        pools = (pyg.global_max_pool, pyg.global_mean_pool)
        x = m.bn2(m.fc1(torch.cat([pool(h, batch) for h in (a, b, c, d) for pool in pools], 1))).relu()
        return m.out(m.fc2(x).relu() + x)

    model = Plain(
        steps,
        embed=nn.Linear(3, 4),
        conv1=pyg.SAGEConv(4, 4),
        bn1=pyg.BatchNorm(4),
        conv2=pyg.GraphConv(4, 5, aggr="max", bias=False),
        conv3=pyg.GATConv(5, 3, heads=2),
        conv4=pyg.GCNConv(6, 6, bias=False),
        fc1=nn.Linear(42, 4),
        bn2=nn.BatchNorm1d(4, affine=False),
        fc2=nn.Linear(4, 4, bias=False),
        out=nn.Linear(4, 1),
    )
    layers = [
        {"dense": 4, "act": "tanh"},
        {"sage": 4, "aggr": "mean", "act": "elu", "residual": True, **BN},
        {"graph_conv": 5, "aggr": "max", "bias": False, "act": "leaky_relu"},
        {"gat": 3, "heads": 2, "act": "sigmoid"},
        {"gcn": 6, "bias": False, "act": "none", "residual": True},
        {"pool": ["max", "mean"], "from": "all"},
        {"dense": 4, **BN},
        {"dense": 4, "bias": False, "residual": True},
    ]
    fitted = assert_same(model, layers, tmp_path, output={"units": 1})
    assert fitted.parameters == sum(parameter.numel() for parameter in model.parameters())


def mlp(spelling, inputs):
    widths = iter([inputs, 4, 4])
    parts = {"L": lambda: nn.Linear(next(widths), 4), "B": lambda: nn.BatchNorm1d(4), "P": lambda: nn.PReLU(4)}
    return nn.Sequential(*((parts | {"R": nn.ReLU, "T": nn.Tanh, "D": nn.Dropout})[letter]() for letter in spelling))


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda n: mlp("LRL", n), {}),
        (lambda n: mlp("LBRL", n), {"mlp_norm": "batch"}),
        (lambda n: mlp("LBRLBR", n), {"mlp_norm": "batch"}),
        (lambda n: mlp("LRLB", n), {"mlp_norm": "batch"}),
        (lambda n: mlp("LRLBR", n), BN),
        (lambda n: pyg.MLP([n, 4, 4]), {"mlp_norm": "batch"}),
        (lambda n: pyg.MLP([n, 4, 4], plain_last=False), {"mlp_norm": "batch"}),
        (lambda n: pyg.MLP([n, 4, 4], norm=None), {}),
        (lambda n: nn.Linear(n, 4), {"gin": [4]}),
        (lambda n: mlp("LB", n), {"gin": [4], **BN}),
        (lambda n: mlp("LL", n), {}),
        (lambda n: mlp("LBL", n), {"mlp_norm": "batch"}),
        (lambda n: mlp("LDL", n), {"mlp_act": "none"}),
        (lambda n: mlp("LTLL", n), {"gin": [4, 4, 4], "mlp_act": ["tanh", "none"]}),
        (lambda n: mlp("LRLL", n), {"gin": [4, 4, 4]}),
        (lambda n: mlp("LPL", n), {}),
        (lambda n: mlp("LPLP", n), {"mlp_act": ["prelu", "prelu"]}),
        (lambda n: mlp("LRBL", n), {"mlp_norm": "batch"}),
        (lambda n: mlp("LDBRL", n), {"mlp_norm": "batch", "mlp_act_first": False}),
        (lambda n: mlp("LBRLTB", n), {"mlp_norm": "batch", "mlp_act": ["relu", "tanh"], "mlp_act_first": True}),
        (lambda n: pyg.MLP([n, 4, 4, 4], act="prelu"), {"gin": [4, 4, 4], "mlp_norm": "batch"}),
        (lambda n: pyg.MLP([n, 4, 4], act_first=True), {"mlp_norm": "batch", "mlp_act_first": True}),
        (lambda n: pyg.MLP([n, 4, 4], act=nn.LeakyReLU(0.3), norm=None), {"mlp_act": "leaky_relu", "mlp_slope": 0.3}),
    ],
)
def test_gin_mlps(make, options, tmp_path):
    model = in_a_row(conv1=pyg.GINConv(make(3)), conv2=pyg.GINConv(make(4), train_eps=True), fc=nn.Linear(4, 2))
    assert_same(model, [{"gin": [4, 4], **options}] * 2 + [SUM], tmp_path)


@pytest.mark.parametrize(
    ("spelling", "options"),
    [
        ("LRLRB", {**BN, "act_first": True}),
        ("LBRLRB", {**BN, "act_first": True, "mlp_norm": "batch"}),
        ("LPLP", {"act": "prelu"}),
    ],
)
def test_what_ends_an_mlp_is_the_layers_own(spelling, options, tmp_path):
    def steps(m, x, edges, batch):
        return m.fc(pyg.global_add_pool(m.conv2(m.conv1(x, edges), edges), batch))

    model = Plain(steps, conv1=pyg.GINConv(mlp(spelling, 3)), conv2=pyg.GINConv(mlp(spelling, 4)), fc=nn.Linear(4, 2))
    assert_same(model, [{"gin": 4, **options}] * 2 + [SUM], tmp_path)


def test_the_newer_options_mean_what_pyg_does(tmp_path):
    def steps(m, x, edges, batch):
        x = m.bn(F.leaky_relu(m.conv1(x, edges), 0.3))
        x = m.act(m.conv2(x, edges))
        return pyg.global_mean_pool(m.conv4(m.act(m.conv3(x, edges)), edges), batch)

    convs = [
        pyg.SAGEConv(3, 4, root_weight=False),
        pyg.GCNConv(4, 4, normalize=False),
        pyg.GCNConv(4, 5),
        pyg.GCNConv(5, 2),
    ]
    model = Plain(steps, **{f"conv{i + 1}": conv for i, conv in enumerate(convs)}, bn=nn.BatchNorm1d(4), act=nn.PReLU())
    layers = [
        {"sage": 4, "aggr": "mean", "root_weight": False, "act": "leaky_relu", "slope": 0.3, "act_first": True, **BN},
        {"gcn": 4, "normalize": False, "act": "prelu"},
        {"gcn": 5, "act": "prelu"},
        {"gcn": 2, "act": "none"},
        {"pool": "mean"},
    ]
    assert_same(model, layers, tmp_path, output={"linear": False})


@pytest.mark.parametrize(("jk", "act"), [("cat", "relu"), ("max", "tanh"), ("cat", "prelu")])
def test_pygs_gin_with_jumping_knowledge(jk, act, tmp_path):
    model = Plain(
        lambda m, x, edges, batch: m.out(pyg.global_add_pool(m.gnn(x, edges), batch))[:, [2]],
        gnn=pyg.GIN(3, 4, 3, jk=jk, act=act),
        out=nn.Linear(4, 5),
    )
    layers = [{"gin": 4, "act": act, "mlp_act": act}] * 3 + [{"jk": jk}, {"dense": 4, "act": "none"}, SUM]
    assert_same(model, layers, tmp_path, output={"units": 5, "column": 2})


def tables(*sizes):
    return nn.ModuleList(nn.Embedding(size, 4) for size in sizes)


def looked_up(embeddings, rows):
    return sum(table(rows[:, i]) for i, table in enumerate(embeddings))


@pytest.mark.parametrize(
    ("integers", "edge_dim", "bonds", "encode"),
    [
        (False, 2, nn.Identity(), lambda bonds, rows: rows),
        (False, None, nn.Linear(2, 4), lambda bonds, rows: bonds(rows)),
        (False, None, nn.Embedding(2, 4), lambda bonds, rows: bonds(rows.argmax(1))),
        (True, 2, nn.Identity(), lambda bonds, rows: rows.double()),
        (True, None, tables(5, 3), looked_up),
        (True, 4, tables(2, 3), looked_up),
    ],
)
def test_gine_reads_edges_as_the_weights_show(integers, edge_dim, bonds, encode, tmp_path):
    def steps(m, x, edges, batch):
        x, rows = looked_up(m.atoms, x) if integers else m.atoms(x), encode(m.bonds, m.edge_attr)
        return m.fc(pyg.global_add_pool(m.conv2(m.conv1(x, edges, rows).relu(), edges, rows).relu(), batch))

    convs = {name: pyg.GINEConv(mlp("LRL", 4), train_eps=True, edge_dim=edge_dim) for name in ("conv1", "conv2")}
    model = Plain(
        steps, atoms=tables(7, 2, 4) if integers else nn.Linear(3, 4), bonds=bonds, **convs, fc=nn.Linear(4, 2)
    )
    first = {"embedding": 4} if integers else {"dense": 4, "act": "none"}
    dataset = bonded(odd_graphs(), sizes=((3, 2, 4), (2, 3)) if integers else None)
    assert assert_same(model, [first, {"gine": 4}, {"gine": 4}, SUM], tmp_path, dataset=dataset).reads_edges


def test_a_convolution_in_ogbs_style_has_its_own_bond_encoder(tmp_path):
    def steps(m, x, edges, batch):
        x, conv = looked_up(m.atoms, x), m.conv
        messages = (x[edges[0]] + looked_up(conv.bond_encoder, m.edge_attr)).relu()
        return m.fc(pyg.global_add_pool(conv.mlp(((1 + conv.eps) * x).index_add(0, edges[1], messages)).relu(), batch))

    conv = nn.ModuleDict({"mlp": mlp("LBRL", 4), "bond_encoder": tables(2, 3)})
    conv.eps = nn.Parameter(torch.zeros(1))
    model, layers = (
        Plain(steps, atoms=tables(3, 2, 4), conv=conv, fc=nn.Linear(4, 2)),
        [{"embedding": 4, "prefix": "atoms"}, {"gine": 4, "mlp_norm": "batch"}, SUM],
    )
    assert_same(model, layers, tmp_path, dataset=bonded(odd_graphs(), sizes=((3, 2, 4), (2, 3))))
    with pytest.raises(InputError, match="a table of 3 rows for column 0, and a graph holds the value"):
        load(model, layers, tmp_path, bonded(odd_graphs(), sizes=((9, 2, 4), (2, 3))))


@pytest.mark.parametrize("first", ["gcn", "embedding"])
def test_degrees_are_as_wide_as_the_weights_need(first, tmp_path):
    graphs = odd_graphs()
    degrees = np.bincount(graphs.edges[0], minlength=len(graphs.features))
    narrow, wide = (
        replace(graphs, features=np.eye(width)[degrees], feature_kind="degree") for width in (degrees.max() + 1, 20)
    )
    layer = pyg.GCNConv(20, 4) if first == "gcn" else nn.Embedding(20, 4)
    model = Plain(
        lambda m, x, edges, batch: m.fc(
            pyg.global_add_pool(layer(x, edges) if first == "gcn" else layer(x.argmax(1)), batch)
        ),
        first=layer,
        fc=nn.Linear(4, 2),
    )
    fitted = load(model, [{first: 4, "act": "none"}, SUM], tmp_path, narrow)
    np.testing.assert_allclose(fitted.logits, model.logits(wide), atol=1e-9)
    assert fitted.dataset.width == 20


def test_a_gin_mlp_that_is_also_an_attribute_is_not_left_over(tmp_path):
    model = in_a_row(conv=pyg.GINConv(mlp("LRL", 3)), fc=nn.Linear(4, 2))
    model.nn1 = model.conv.nn
    assert_same(model, [{"gin": [4, 4]}, SUM], tmp_path)


@pytest.mark.parametrize(
    ("spelling", "options"), [("LRLRB", BN), ("LRLRB", {"mlp_norm": "batch"}), ("LRBDL", {"mlp_norm": "batch"})]
)
def test_a_norm_after_an_activation_is_not_taken_for_one_before_it(spelling, options, tmp_path):
    model = in_a_row(conv=pyg.GINConv(mlp(spelling, 3)), fc=nn.Linear(4, 2))
    with pytest.raises(InputError, match=r"after an activation; add .*act_first: true"):
        load(model, [{"gin": [4, 4], **options}, SUM], tmp_path)


@pytest.mark.parametrize(
    ("gnn", "layer"),
    [
        (pyg.GCN, {"gcn": 4}),
        (pyg.GraphSAGE, {"sage": 4, "aggr": "mean"}),
        (pyg.GAT, {"gat": 4}),
        (pyg.GIN, {"gin": [4, 4], "mlp_norm": "batch"}),
    ],
)
def test_basic_gnns_under_an_mlp(gnn, layer, tmp_path):
    model = Plain(
        lambda m, x, edges, batch: m.classifier(pyg.global_add_pool(m.gnn(x, edges), batch)),
        gnn=gnn(3, 4, 3, norm="batch_norm"),
        classifier=pyg.MLP([4, 4, 4, 2]),
    )
    assert_same(model, [layer | BN] * 2 + [layer | {"act": "none"}, SUM] + [{"dense": 4, **BN}] * 2, tmp_path)


def test_numbers_order_naturally_whatever_the_order_of_keys(tmp_path):
    convs = {f"conv{i}": pyg.SAGEConv(3, 3, aggr="sum") for i in range(1, 12)}
    model = in_a_row(**convs, fc1=nn.Linear(3, 3), fc2=nn.Linear(3, 3), out=nn.Linear(3, 2))
    state = dict(sorted(model.state_dict().items(), reverse=True))
    fitted = assert_same(model, [{"sage": 3}] * 11 + [SUM] + [{"dense": 3}] * 2, tmp_path, state)
    assert [module for _, module in fitted.matches] == [*convs, "fc1", "fc2", "out"]


def test_a_deep_stack_of_equal_shapes_matches_in_order(tmp_path):
    convs = nn.ModuleList(pyg.GCNConv(3, 3) for _ in range(100))
    model = Plain(convs=convs, bns=nn.ModuleList(nn.BatchNorm1d(3) for _ in convs), fc=nn.Linear(3, 2))
    fitted = load(model, [{"gcn": 3, **BN}] * 100 + [SUM], tmp_path)
    assert [module for _, module in fitted.matches[:-1]] == [f"{k}.{i}" for i in range(100) for k in ("convs", "bns")]


def test_shape_outranks_the_order_of_names(tmp_path):
    model = in_a_row(conv2=pyg.GCNConv(3, 5), conv1=pyg.GCNConv(5, 4), fc=nn.Linear(4, 2))
    assert_same(model, [{"gcn": 5}, {"gcn": 4}, SUM], tmp_path)


def renamed(state, names, transposed=()):
    """Each tensor of a convolution under every old name listed for it."""
    old = {name: tensor for name, tensor in state.items() if not name.startswith("conv")}
    for name in state.keys() - old.keys():
        module, part = name.split(".", 1)
        for new in names.get(part, part).split():
            old[f"{module}.{new}"] = state[name].T if new in transposed else state[name]
    return old


@pytest.mark.parametrize(
    ("conv", "layer", "names"),
    [
        (pyg.GCNConv, {"gcn": 4}, {"lin.weight": "weight"}),
        (
            pyg.GraphConv,
            {"graph_conv": 4},
            {"lin_rel.weight": "lin_l.weight", "lin_rel.bias": "lin_l.bias", "lin_root.weight": "lin_r.weight"},
        ),
        (
            pyg.GraphConv,
            {"graph_conv": 4},
            {"lin_rel.weight": "weight", "lin_rel.bias": "lin.bias", "lin_root.weight": "lin.weight"},
        ),
        (pyg.GATConv, {"gat": 4}, {"lin.weight": "lin_src.weight lin_dst.weight"}),
        (pyg.GATConv, {"gat": 4}, {"lin.weight": "lin_l.weight lin_r.weight", "att_src": "att_l", "att_dst": "att_r"}),
    ],
)
def test_old_names_and_layouts(conv, layer, names, tmp_path):
    model = in_a_row(conv1=conv(3, 4), conv2=conv(4, 4), fc1=nn.Linear(4, 4), fc2=nn.Linear(4, 2))
    assert_same(model, [layer, layer, SUM, {"dense": 4}], tmp_path, renamed(model.state_dict(), names, ["weight"]))


def test_names_without_an_order_are_doubt_until_a_prefix_settles_it(tmp_path):
    model = in_a_row(first=pyg.GCNConv(3, 4), upper=pyg.GCNConv(4, 4), lower=pyg.GCNConv(4, 4), fc=nn.Linear(4, 2))
    with pytest.raises(InputError, match=r"(?s)cannot tell.*layers\[1\].*lower \(gcn 4→4\).*upper \(gcn 4→4\)"):
        load(model, [{"gcn": 4}] * 3 + [SUM], tmp_path)
    assert_same(model, [{"gcn": 4}, {"gcn": 4, "prefix": "upper"}, {"gcn": 4}, SUM], tmp_path)


def test_prefixes_outrank_the_order_of_names(tmp_path):
    def steps(m, x, edges, batch):
        x = m.bn1(m.conv1(m.bn2(m.conv2(x, edges)).relu(), edges)).relu()
        return m.fc(pyg.global_add_pool(x, batch))

    convs = {f"conv{i}": pyg.GCNConv(3, 3) for i in (1, 2)}
    model = Plain(steps, **convs, bn1=pyg.BatchNorm(3), bn2=pyg.BatchNorm(3), fc=nn.Linear(3, 2))
    layers = [{"gcn": 3, "prefix": "conv2", "norm_prefix": "bn2.module", **BN}, {"gcn": 3, **BN}, SUM]
    assert_same(model, layers, tmp_path, output={"prefix": "fc"})


@pytest.mark.parametrize(
    ("extra", "first", "message"),
    [
        ({}, {"gcn": 5}, r"layers\[0\] \(gcn 5\) needs a gcn 3→5.*conv \(gcn 3→4\)"),
        ({}, {"sage": 4}, r"needs a sage 3→4.*conv \(gcn 3→4\)"),
        ({}, {"gcn": 4, "bias": False}, "it has a bias"),
        ({}, {"gcn": 4, **BN}, "needs a batch norm 4"),
        ({}, {"gcn": 4, "prefix": "conv7"}, r"no module 'conv7'.*conv \(gcn"),
        ({}, {"gcn": 4, "prefix": "fc"}, "another kind"),
        ({"conv": pyg.GCNConv(7, 4)}, {"gcn": 4}, "takes 7 columns, and the dataset's node features have 3"),
        ({"conv": pyg.GCNConv(3, 4, bias=False)}, {"gcn": 4}, "add `bias: false`"),
        ({"conv": pyg.GATConv(3, 2, heads=2)}, {"gat": 4}, "2 heads"),
        ({"conv": pyg.GATConv(3, 4, heads=2, concat=False)}, {"gat": 4, "heads": 2}, "not concatenated"),
        ({"conv": pyg.GATv2Conv(3, 4, bias=False)}, {"sage": 4, "bias": False}, "GATv2Conv"),
        ({"conv": pyg.SAGEConv(3, 4, project=True)}, {"sage": 4}, "no declared layer computes"),
        ({"conv": pyg.SAGEConv(3, 4, root_weight=False)}, {"dense": 4}, "sage 3→4 with no root weight"),
        ({"conv": pyg.SAGEConv(3, 4, root_weight=False)}, {"sage": 4, "root_weight": True}, "`root_weight: false`"),
        ({"conv": pyg.GINEConv(mlp("LRL", 3), edge_dim=2)}, {"gin": 4}, r"conv \(gine 3→4\)"),
        ({"conv": pyg.GINConv(mlp("LRLP", 3))}, {"gin": 4}, "add `act: prelu`"),
        ({"act": nn.PReLU()}, {"gcn": 4}, r"act \(PReLU\).*`act: prelu`"),
        ({}, {"gcn": 4, "act": "prelu"}, "holds no slopes"),
        ({"a": nn.PReLU(), "b": nn.PReLU()}, {"gcn": 4, "act": "prelu"}, "`act_prefix: a`"),
        ({"emb": nn.Embedding(9, 3)}, {"gcn": 4}, "embedding 3 of 9 rows.*`embedding: W`"),
        ({"conv": pyg.GINConv(pyg.MLP([3, 4, 4]))}, {"gin": [4, 4]}, "add `mlp_norm: batch`"),
        ({"conv": pyg.GINConv(pyg.MLP([3, 4, 4, 4]))}, {"gin": [4, 4]}, r"the widths \[4, 4, 4\]"),
        ({"fc": nn.Linear(4, 1)}, {"gcn": 4}, "units: 1"),
        ({"bn": nn.BatchNorm1d(4)}, {"gcn": 4}, r"left over.*bn \(batch norm 4\)"),
        ({"fc2": nn.Linear(4, 2)}, {"gcn": 4}, r"left over.*fc2 \(dense.*candidates.*fc \(dense"),
        ({"ln": nn.LayerNorm(4)}, {"gcn": 4, **BN}, "ln .*only norm supported"),
    ],
)
def test_weights_that_do_not_fit_say_why(extra, first, message, tmp_path):
    model = Plain(**({"conv": pyg.GCNConv(3, 4), "fc": nn.Linear(4, 2)} | extra))
    with pytest.raises(InputError, match=f"(?s)weights.pt: .*{message}"):
        load(model, [first, SUM], tmp_path)


def test_weights_alone_give_the_input_width_and_a_model(tmp_path):
    torch.save(in_a_row(b=pyg.GCNConv(5, 4), a=pyg.GCNConv(4, 4), fc=nn.Linear(4, 3)).state_dict(), tmp_path / "w.pt")
    spec, notes = model_spec([{"gcn": 4}] * 2 + [SUM], tmp_path / "w.pt"), []
    fitted = obtain_model(spec, Dataset.from_graphs([], [], "abc"), 0, notes.append, inputs=input_width(spec))
    assert (
        fitted.tensors["convs.0.lin.weight"].shape == (4, 5)
        and fitted.logits.shape == (0, 3)
        and set(fitted.accuracy.values()) == {None}
    )
    assert notes == [Note("layers[0] (gcn 4) ← b"), Note("layers[1] (gcn 4) ← a"), Note("output ← fc")]


@pytest.mark.parametrize(
    ("file", "layers", "units", "correct"),
    [
        (
            "gcn-mutag.pt",
            [{"gcn": 64, "act": "leaky_relu"}] * 2
            + [{"gcn": 64, "act": "none"}, {"pool": ["sum", "mean"]}, {"dense": 64}],
            2,
            173,
        ),
        (
            "graphconv-mutag.ckpt",
            [{"graph_conv": 256}] * 2 + [{"graph_conv": 256, "act": "none"}, {"pool": "mean"}],
            1,
            174,
        ),
        ("gcn-bn-mutagenicity.pth", [{"gcn": 20, **BN}] * 3 + [{"pool": "max"}], 2, 3744),
    ],
)
def test_public_checkpoints_load_without_prefixes(shared, file, layers, units, correct):
    path = shared / "data" / "checkpoints" / file
    expected = json.loads(path.with_suffix(".expected.json").read_text())
    types = dict(zip(map(str, expected["input"]["column_node_labels"]), expected["input"]["column_names"], strict=True))
    dataset = load_dataset(
        DatasetSpec.model_validate({"path": str(shared / "data" / expected["dataset"]), "node_types": types}), 0
    )
    fitted = obtain_model(model_spec(layers, path, output={"units": units}), dataset, 0)
    np.testing.assert_allclose(fitted.logits[:20, -units:], expected["logits"], atol=1e-5, rtol=0)
    assert round(fitted.accuracy["all"] * len(dataset)) == correct


@pytest.mark.parametrize(
    ("weights", "logits", "layers", "remark"),
    [
        ("zoo/edge-net.pt", "edge-net.csv", [{"gine": 16}] * 2 + [{"pool": "mean"}], None),
        (
            "zoo/jumping-gin.pt",
            "jumping-gin.csv",
            [{"gin": 32}] * 3 + [{"jk": "cat"}, {"dense": 32, "act": "none"}, SUM, {"dense": 32, **BN}],
            None,
        ),
        ("faults/gin-without-relu/w.pt", "logits.csv", [{"gin": 4}, {"pool": "mean"}], "`mlp_act: none`"),
        (
            "faults/sage-without-root/w.pt",
            "logits.csv",
            [{"sage": 8, "aggr": "mean"}] * 2 + [{"pool": "mean"}],
            "`root_weight: false`",
        ),
    ],
)
def test_published_shapes_give_their_stored_outputs(shared, weights, logits, layers, remark):
    dataset, notes = load_dataset(DatasetSpec.model_validate({"path": str(shared / "data/tu/MUTAG")}), 0), []
    fitted = obtain_model(model_spec(layers, shared / weights), dataset, 0, notes.append)
    stored = read_logits((shared / weights).with_name(logits), dataset)
    assert (
        compare_logits(stored, fitted.logits).holds
        and compare_logits(stored, fitted.network_at(1)(dataset.take())[0]).holds
    )
    remarks = [str(note) for note in notes if "←" not in str(note)]
    assert bool(remarks) == bool(remark) and all(remark in each for each in remarks)


def test_the_zoos_gine_gives_its_stored_outputs(shared, tmp_path):
    lines = (shared / "data/tables/BBBP.csv").read_text().splitlines()[:40]
    (tmp_path / "some.csv").write_text("\n".join(lines))
    spec = DatasetSpec.model_validate({"path": str(tmp_path / "some.csv"), "label": "p_np", "features": "pyg"})
    layers = [{"embedding": 64}, *[{"gine": [128, 64], "mlp_norm": "batch", **BN}] * 3, {"pool": "mean"}]
    fitted = obtain_model(model_spec(layers, shared / "zoo/gine.pt", output={"units": 1}), load_dataset(spec, 0), 0)
    np.testing.assert_allclose(fitted.logits[:, 1], np.loadtxt(shared / "zoo/gine.csv")[:39], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "widths", "classes", "types"),
    [
        ("acyclic", (16, 16, 8), "ab", None),
        ("shapes", (16, 16, 8), "abcde", None),
        ("mutag", (64, 32, 16, 8), "ab", "CNOFIcb"),
    ],
)
def test_reference_networks_load_without_prefixes(shared, name, widths, classes, types):
    layers = [*({"sage": w} for w in widths[:2]), {"pool": "mean"}, *({"dense": w} for w in widths[2:])]
    spec = model_spec(layers, shared / "models" / f"{name}.safetensors")
    fitted = obtain_model(spec, Dataset.from_graphs([], [], classes, types), 0)
    assert [module for _, module in fitted.matches] == [
        "convs.0",
        "convs.1",
        *(f"lins.{i}" for i in range(len(widths) - 1)),
    ]
