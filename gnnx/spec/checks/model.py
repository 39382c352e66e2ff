"""Rules of the `model` section."""

from collections.abc import Iterator

from gnnx.spec.checks.base import Findings, misplaced, reads
from gnnx.spec.dataset import GENERATED
from gnnx.spec.findings import Finding
from gnnx.spec.model import (
    Convolution,
    EmbeddingLayer,
    GatLayer,
    GineLayer,
    JumpingLayer,
    LrpLayer,
    MlpLayer,
    PoolLayer,
    WeightedLayer,
)
from gnnx.spec.root import Spec

LAYERS = ("model", "layers")
NO_FILE = "names tensors in a weights file, so it does nothing without model.weights"


def weighted(spec: Spec) -> Iterator[tuple[int, WeightedLayer]]:
    return ((index, layer) for index, layer in enumerate(spec.model.layers) if isinstance(layer, WeightedLayer))


@reads("model.layers", "model.module")
def source(spec: Spec) -> Findings:
    model = spec.model
    if model.layers and model.module:
        yield misplaced(("model", "module"), "give layers or module, not both")
    elif model.module:
        if model.train:
            yield misplaced(("model", "train"), "a module is never trained; give model.weights, or use it as built")
        given = {
            "prefix": model.output.prefix,
            "bias": not model.output.bias,
            "linear": model.output.linear is not None,
        }
        for name in filter(given.__getitem__, given):
            yield misplaced(("model", "output", name), "describes the last Linear of `layers`, not a module")
    elif not model.layers:
        yield misplaced(("model",), "needs layers, or module for a class of your own")
    elif model.args:
        yield misplaced(("model", "args"), "does nothing without model.module")


@reads("model.layers")
def order(spec: Spec) -> Findings:
    pooled, jumped, convolutions = False, False, 0
    for index, layer in enumerate(spec.model.layers):
        if isinstance(layer, PoolLayer):
            if pooled:
                yield Finding((*LAYERS, index), "a second pool; to concatenate pools, write {pool: [sum, mean]}")
            elif layer.source == "all" and not convolutions:
                yield Finding((*LAYERS, index, "from"), "there is no convolution to pool from")
            elif layer.source == "all" and jumped:
                yield Finding((*LAYERS, index, "from"), "jk has combined the convolutions already")
            pooled = True
        elif isinstance(layer, EmbeddingLayer):
            if index:
                yield Finding((*LAYERS, index), "embedding reads the dataset's own columns, so it is the first layer")
        elif pooled and isinstance(layer, Convolution | JumpingLayer):
            yield Finding((*LAYERS, index), f"{layer.kind} comes after the pool, where only dense layers can")
        elif isinstance(layer, JumpingLayer):
            if not index or not isinstance(spec.model.layers[index - 1], Convolution):
                yield Finding((*LAYERS, index), "jk combines the convolutions' outputs, so it follows the last of them")
            jumped = True
        elif isinstance(layer, Convolution):
            convolutions += 1
            if jumped:
                yield Finding((*LAYERS, index), f"{layer.kind} comes after jk, which follows the last convolution")
    if spec.model.layers and not pooled:
        yield Finding(LAYERS, "needs one pool after the convolutions, such as {pool: mean}")


@reads("model.layers")
def options(spec: Spec) -> Findings:
    for index, layer in weighted(spec):
        for name, reason in idle_options(layer):
            yield misplaced((*LAYERS, index, name), reason)
        if isinstance(layer, MlpLayer) and isinstance(layer.mlp_act, tuple):
            linears, given = len(layer.widths), len(layer.mlp_act)
            if given not in (linears - 1, linears):
                message = f"has {given} entries for {linears} Linears; give one after each, or each but the last"
                yield Finding((*LAYERS, index, "mlp_act"), message)


def idle_options(layer: WeightedLayer) -> Iterator[tuple[str, str]]:
    needs = {
        "slope": (layer.act == "leaky_relu", "act: leaky_relu"),
        "act_first": (layer.norm is not None, "norm: batch"),
        "act_prefix": (layer.act == "prelu", "act: prelu"),
    }
    if isinstance(layer, MlpLayer):
        inner = layer.mlp_act if isinstance(layer.mlp_act, tuple) else (layer.mlp_act,)
        needs["mlp_slope"] = ("leaky_relu" in inner, "mlp_act: leaky_relu")
        needs["mlp_act_first"] = (layer.mlp_norm is not None, "mlp_norm: batch")
        if len(layer.widths) == 1 and isinstance(layer.mlp_act, str) and layer.mlp_act != "none":
            yield "mlp_act", "stands between Linears, and there is only one; `act` follows the layer"
    for name, (met, what) in needs.items():
        if not met and getattr(layer, name) is not None and getattr(layer, name) is not False:
            yield name, f"does nothing without {what}"
    if isinstance(layer, EmbeddingLayer) and layer.residual:
        yield "residual", "an embedding's input is indices, which cannot be added to its output"


@reads("model.layers")
def lrp_stack(spec: Spec) -> Findings:
    layers = spec.model.layers
    lrp = [(index, layer) for index, layer in enumerate(layers) if isinstance(layer, LrpLayer)]
    if not lrp:
        return
    last, last_layer = lrp[-1]
    for index, layer in enumerate(layers[: last + 1]):
        if not isinstance(layer, LrpLayer):
            yield Finding((*LAYERS, index), f"{layer.kind} cannot come before an lrp layer; only lrp layers stack")
            continue
        for name in ("norm", "slope", "prefix", "norm_prefix"):
            if getattr(layer, name) is not None:
                yield misplaced((*LAYERS, index, name), "is not an option of lrp layers")
        if layer.act == "prelu":
            yield Finding((*LAYERS, index, "act"), "prelu is not an option of lrp layers")
    for name in ("column", "linear"):
        if getattr(spec.model.output, name) is not None:
            yield misplaced(("model", "output", name), "is not an option of lrp models")
    if spec.model.output.prefix:
        yield misplaced(("model", "output", "prefix"), "does nothing for an lrp model, whose weights only gnnx saves")
    reason = "so that the paths' contributions add up to the logits"
    if last_layer.act != "none":
        yield Finding((*LAYERS, last, "act"), f"the last lrp layer has no activation, {reason}")
    for index, layer in enumerate(layers[last + 1 :], last + 1):
        if not (isinstance(layer, PoolLayer) and layer.pools == ("mean",) and layer.source == "last"):
            yield Finding((*LAYERS, index), f"only {{pool: mean}} can follow the last lrp layer, {reason}")


@reads("dataset", "model.layers")
def residuals(spec: Spec) -> Findings:
    width = spec.dataset.known_width
    convolved: list[int] = []
    for index, layer in enumerate(spec.model.layers):
        if isinstance(layer, PoolLayer):
            width = sum(convolved) if layer.source == "all" else width
            width = width and width * len(layer.pools)
        elif isinstance(layer, JumpingLayer):
            if layer.mode == "max" and len(set(convolved)) > 1:
                yield Finding((*LAYERS, index, "jk"), f"max needs convolutions of one width, not {convolved}")
            width = sum(convolved) if layer.mode == "cat" else width
        else:
            output = layer.width * (layer.heads if isinstance(layer, GatLayer) else 1)
            if layer.residual and width and width != output:
                message = f"cannot add the layer's input, of width {width}, to its output, of width {output}"
                yield Finding((*LAYERS, index, "residual"), message)
            width = output
            convolved += [output] * isinstance(layer, Convolution)


@reads("model.layers", "model.weights")
def prefixes(spec: Spec) -> Findings:
    model = spec.model
    if model.is_lrp or not model.layers:
        return
    if model.output.prefix and not model.weights:
        yield misplaced(("model", "output", "prefix"), NO_FILE)
    for index, layer in weighted(spec):
        if not model.weights:
            keys = ("prefix", "norm_prefix", "act_prefix", "edge_prefix")
            names = [name for name in keys if getattr(layer, name, None)]
            yield from (misplaced((*LAYERS, index, name), NO_FILE) for name in names)
        elif layer.norm_prefix and not (layer.norm or (isinstance(layer, MlpLayer) and layer.mlp_norm)):
            yield misplaced((*LAYERS, index, "norm_prefix"), "does nothing without norm: batch")


@reads("model.weights")
def training(spec: Spec) -> Findings:
    train = spec.model.train
    if train and spec.model.weights and not spec.model.module:
        yield misplaced(("model", "weights"), "give train or weights, not both")
    if train and train.folds and "test_fraction" in train.model_fields_set:
        yield misplaced(("model", "train", "folds"), "give test_fraction or folds, not both")


@reads("dataset", "model.output")
def output(spec: Spec) -> Findings:
    given, classes, key = spec.model.output, spec.dataset.known_classes, ("model", "output")
    units, column = given.units, given.column
    if given.linear is False and (given.prefix or not given.bias):
        yield misplaced((*key, "prefix" if given.prefix else "bias"), "does nothing, as there is no last Linear")
    if column is not None:
        if units is None and spec.model.layers and given.linear is not False:
            yield Finding((*key, "column"), "needs units, the number of tasks")
        if units is not None and column >= units:
            yield Finding((*key, "column"), f"columns count from 0, so the last of {units} is {units - 1}")
        if classes and len(classes) != 2:
            yield Finding((*key, "column"), f"one column is a single logit, which cannot score {len(classes)} classes")
    elif spec.dataset.task == "regression":
        if units not in (None, 1):
            yield Finding((*key, "units"), f"a regression has one output, not {units}; choose one with `column`")
    elif units and classes and max(units, 2) != len(classes):
        advice = "give one for each class, 1 for two, or the `column` of one task"
        yield Finding((*key, "units"), f"{units} does not fit {len(classes)} classes; {advice}")


@reads("dataset", "model.layers")
def edges(spec: Spec) -> Findings:
    dataset = spec.dataset
    if dataset.edge_features == "none" or dataset.name in GENERATED:
        cause = "dataset.edge_features is none" if dataset.edge_features == "none" else f"{dataset.name} has none"
        for index, layer in enumerate(spec.model.layers):
            if isinstance(layer, GineLayer):
                yield Finding((*LAYERS, index), f"gine reads edge labels, and {cause}; gin is the same without them")


CHECKS = (source, order, options, lrp_stack, residuals, prefixes, training, output, edges)
