import pytest

from gnnx.errors import SpecError
from gnnx.spec.load import dump_spec, load_spec, parse_spec

POOL = "{pool: sum}"


def spec_with(model, folder, dataset="mutag"):
    (folder / "spec.yaml").write_text(f"gnnx: 1\ndataset: {dataset}\nmodel: {{{model}}}\n")
    return load_spec(folder / "spec.yaml")


def loads_back(spec, folder):
    (folder / "stored.yaml").write_text(dump_spec(spec))
    return load_spec(folder / "stored.yaml") == spec


def test_a_modules_arguments_have_the_types_that_they_look_like(tmp_path):
    args = "{a: 64, b: 1e-3, c: no, d: null, e: None, f: '64', g: mean, h: [1, {i: 0.5}], j: '1e-3'}"
    spec = spec_with(f"module: nets/models.py:Net, args: {args}", tmp_path)
    expected = dict(zip("abcdefghj", [64, 1e-3, False, None, None, "64", "mean", [1, {"i": 0.5}], "1e-3"], strict=True))
    assert repr(spec.model.args) == repr(expected)
    assert spec.model.module == f"{tmp_path.resolve() / 'nets/models.py'}:Net" and spec.model.train is None
    assert loads_back(spec, tmp_path)


def test_arguments_from_python_stay_as_they_are(tmp_path):
    model = {"module": "package.nets:build", "args": {"name": "64", "sizes": (1, 2), "act": abs}}
    parsed = parse_spec({"gnnx": 1, "dataset": "mutag", "model": model}, tmp_path).model
    assert (parsed.module, parsed.args) == (model["module"], model["args"])


def test_every_new_option_survives_the_stored_spec(tmp_path):
    layers = (
        "{embedding: 2}, {gine: [2], edge_dim: 0}, {sage: 2, root_weight: false, act: leaky_relu, slope: 0}, "
        "{gin: 2, mlp_act: [none, prelu], mlp_norm: batch, mlp_act_first: false}, {gcn: 2, normalize: false}, {jk: max}"
    )
    spec = spec_with(f"layers: [{layers}, {POOL}], output: none", tmp_path)
    assert spec.model.layers[0].act == "none" and loads_back(spec, tmp_path)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("weights: w.pt", "needs layers, or module"),
        (f"layers: [{POOL}], module: a.py:Net", "not both"),
        ("module: models.py", "FILE.py:name"),
        ("module: a.py:Net, train: {epochs: 1}", "never trained"),
        ("module: a.py:Net, output: {prefix: fc}", "not a module"),
        (f"layers: [{POOL}], args: {{a: 1}}", "without model.module"),
        (f"layers: [{POOL}], output: {{column: 1}}", "needs units"),
        (f"layers: [{POOL}], output: {{units: 3, column: 3}}", "count from 0"),
        (f"layers: [{POOL}], output: {{linear: false, bias: false}}", "no last Linear"),
        (f"layers: [{{gcn: 2, slope: 0.2}}, {POOL}]", "without act: leaky_relu"),
        (f"layers: [{{gcn: 2, act_first: true}}, {POOL}]", "without norm: batch"),
        (f"layers: [{{gin: [2], mlp_act: elu}}, {POOL}]", "there is only one"),
        (f"layers: [{{gin: 2, mlp_act: [elu, elu, elu]}}, {POOL}]", "3 entries for 2 Linears"),
        (f"layers: [{{gcn: 2}}, {{embedding: 2}}, {POOL}]", "is the first layer"),
        (f"layers: [{{gcn: 2}}, {{dense: 2}}, {{jk: cat}}, {POOL}]", "follows the last"),
        (f"layers: [{{gcn: 2}}, {{jk: cat}}, {{gcn: 2}}, {POOL}]", "comes after jk"),
        (f"layers: [{{gcn: 2}}, {{gcn: 3}}, {{jk: max}}, {POOL}]", "of one width"),
        ("layers: [{gcn: 2}, {jk: cat}, {pool: sum, from: all}]", "combined the convolutions already"),
    ],
)
def test_each_mistake_is_one_error(model, message, tmp_path):
    with pytest.raises(SpecError, match=message) as caught:
        spec_with(model, tmp_path)
    assert len(str(caught.value).splitlines()) == 1


def test_gine_needs_edge_labels(tmp_path):
    with pytest.raises(SpecError, match="gine reads edge labels, and shapes has none"):
        spec_with(f"layers: [{{gine: 2}}, {POOL}]", tmp_path, "shapes")
