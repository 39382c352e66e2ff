"""The `model` section."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, field_validator

from gnnx.spec import limits
from gnnx.spec.code import Arguments, CodeName
from gnnx.spec.fields import (
    DISTINCT,
    LIST,
    ONE_OR_MORE,
    REAL,
    WHOLE,
    WORD,
    File,
    Flag,
    Name,
    NonNegative,
    Positive,
    Real,
    Section,
    Short,
    by_shape,
    is_list,
)
from gnnx.spec.wording import nearest, shown

ActivationName = Literal["relu", "leaky_relu", "prelu", "none", "elu", "tanh", "sigmoid"]
Reducer = Literal["sum", "mean", "max"]
Width = Annotated[int, Field(ge=1, le=limits.WIDTH), WHOLE]

BATCH_SIZE = 32
LEAKY_SLOPE = 0.01
AGGR = "How neighbours are combined: `sum`, `mean` or `max`. PyG's `SAGEConv` defaults to `mean`."


class WeightedLayer(Section):
    """The options of every layer but `pool` and `jk`."""

    norm: Literal["batch"] | None = Field(default=None, description="`batch` puts a batch norm before the activation.")
    act: ActivationName = Field(default="relu", description="The activation, by its name in torch, or `none`.")
    slope: Real | None = Field(
        default=None, description=f"The slope of `leaky_relu` below zero. Default: {LEAKY_SLOPE}."
    )
    act_first: Flag | None = Field(default=None, description="`true` puts the activation before the norm.")
    residual: Flag = Field(
        default=False, description="Add the layer's input after the activation. The widths must be equal."
    )
    bias: Flag = Field(default=True, description="Whether the layer has a bias.")
    prefix: Name | None = Field(
        default=None, description="Where the layer's tensors are in the weights file, as `convs.0`."
    )
    norm_prefix: Name | None = Field(default=None, description="Where its batch norm's tensors are, as `bns.0`.")
    act_prefix: Name | None = Field(
        default=None, description="Where its `prelu`'s slopes are, as `acts.0`. Layers may share them."
    )


class SageLayer(WeightedLayer):
    """PyG's `SAGEConv`."""

    kind: ClassVar[Literal["sage"]] = "sage"
    width: Width = Field(alias="sage", description="The width of a `SAGEConv`.")
    aggr: Reducer = Field(default="sum", description=AGGR)
    root_weight: Flag | None = Field(
        default=None,
        description="`false` leaves out a node's own term, `lin_r`. Default: as the weights show, or else true.",
    )


class GraphConvLayer(WeightedLayer):
    """PyG's `GraphConv`."""

    kind: ClassVar[Literal["graph_conv"]] = "graph_conv"
    width: Width = Field(alias="graph_conv", description="The width of a `GraphConv`.")
    aggr: Reducer = Field(default="sum", description="How neighbours are combined: `sum`, `mean` or `max`.")


class GcnLayer(WeightedLayer):
    """PyG's `GCNConv`."""

    kind: ClassVar[Literal["gcn"]] = "gcn"
    width: Width = Field(alias="gcn", description="The width of a `GCNConv`.")
    normalize: Flag | None = Field(
        default=None, description="`false` sums the neighbours, with no added loop and no scaling by degree."
    )


MlpWidths = Annotated[
    tuple[Width, ...],
    Field(min_length=1, max_length=limits.DEPTH),
    Short(lambda value: value if is_list(value) else (value, value), lambda many: many["items"]),
]
MlpActivations = Annotated[
    Annotated[ActivationName, WORD] | Annotated[tuple[ActivationName, ...], Field(max_length=limits.DEPTH), LIST],
    by_shape("expected an activation, or a list with one for each Linear"),
]


class MlpLayer(WeightedLayer):
    """A convolution around an MLP."""

    widths: MlpWidths
    mlp_norm: Literal["batch"] | None = Field(
        default=None, description="`batch` puts a batch norm after each inner Linear, or each that has one in the file."
    )
    mlp_act: MlpActivations | None = Field(
        default=None,
        description="The activation between the Linears, or a list with one after each. Default: `relu`, unless the "
        "weights show a `prelu` there, or no room for any.",
    )
    mlp_slope: Real | None = Field(default=None, description="The slope of a `leaky_relu` in the MLP.")
    mlp_act_first: Flag | None = Field(
        default=None, description="`true` puts the MLP's activations before its norms, and `false` after them."
    )

    @property
    def width(self) -> int:
        return self.widths[-1]


class GinLayer(MlpLayer):
    """PyG's `GINConv`."""

    kind: ClassVar[Literal["gin"]] = "gin"
    widths: MlpWidths = Field(alias="gin", description="The width of each Linear in a `GINConv`, or one for two.")


class GineLayer(MlpLayer):
    """PyG's `GINEConv`, which reads the dataset's edge labels or features."""

    kind: ClassVar[Literal["gine"]] = "gine"
    widths: MlpWidths = Field(alias="gine", description="The width of each Linear in a `GINEConv`, or one for two.")
    edge_dim: Annotated[int, Field(ge=0, le=limits.WIDTH), WHOLE] | None = Field(
        default=None,
        description="As in PyG, with 0 for none. Default: as the weights show; in training, whatever the edges need.",
    )
    edge_prefix: Name | None = Field(
        default=None, description="Where the edge encoder that all `gine` layers share is in the weights file."
    )


class EmbeddingLayer(WeightedLayer):
    """A sum of one `Embedding` for each integer column of the nodes, or a single one for their labels."""

    kind: ClassVar[Literal["embedding"]] = "embedding"
    width: Width = Field(alias="embedding", description="The width of the `Embedding`s. It is the first layer.")
    act: ActivationName = Field(default="none", description="The activation. An embedding has none by default.")


class GatLayer(WeightedLayer):
    """PyG's `GATConv`. Its output is `width * heads` wide."""

    kind: ClassVar[Literal["gat"]] = "gat"
    width: Width = Field(alias="gat", description="The width of each head of a `GATConv`.")
    heads: Annotated[int, Field(ge=1, le=limits.HEADS), WHOLE] = Field(
        default=1, description="The number of attention heads. Their outputs are concatenated."
    )


class LrpLayer(WeightedLayer):
    """Local Relational Pooling. The last one has no activation, and only `pool: mean` follows it."""

    kind: ClassVar[Literal["lrp"]] = "lrp"
    width: Width = Field(alias="lrp", description="The width of a Local Relational Pooling layer.")
    depth: Annotated[int, Field(ge=1, le=limits.DEPTH), WHOLE] = Field(default=3, description="The edges in each path.")


class DenseLayer(WeightedLayer):
    """A `Linear`. Before the pool it acts on each node."""

    kind: ClassVar[Literal["dense"]] = "dense"
    width: Width = Field(alias="dense", description="The width of a `Linear`. Before the pool it acts on each node.")


class JumpingLayer(Section):
    """PyG's `JumpingKnowledge`."""

    kind: ClassVar[Literal["jk"]] = "jk"
    mode: Literal["cat", "max"] = Field(
        alias="jk", description="At each node, concatenate the outputs of all convolutions, or take their maximum."
    )


class PoolLayer(Section):
    """PyG's `global_*_pool`."""

    kind: ClassVar[Literal["pool"]] = "pool"
    pools: Annotated[tuple[Reducer, ...], Field(min_length=1), DISTINCT, ONE_OR_MORE] = Field(
        alias="pool", description="`sum`, `mean`, `max`, or a list of them, concatenated in that order."
    )
    source: Literal["last", "all"] = Field(
        default="last",
        alias="from",
        description="`all` pools each convolution's output and concatenates them in layer order.",
    )


Convolution = SageLayer | GraphConvLayer | GcnLayer | GinLayer | GineLayer | GatLayer | LrpLayer
Layer = Convolution | EmbeddingLayer | DenseLayer | JumpingLayer | PoolLayer
KINDS = ("sage", "graph_conv", "gcn", "gin", "gine", "gat", "lrp", "embedding", "jk", "pool", "dense")


def one_kind(entry: Any) -> Any:
    if isinstance(entry, Layer):
        return entry
    if not isinstance(entry, Mapping):
        raise ValueError(f"expected a layer such as {{sage: 16}} or {{pool: mean}}, not {shown(entry)}")
    kinds = [key for key in entry if key in KINDS]
    if len(kinds) > 1:
        raise ValueError(f"one entry holds {' and '.join(kinds)}; start each layer with its own '-'")
    if not kinds:
        others = [str(key) for key in entry if key not in WeightedLayer.model_fields]
        found = f"unknown kind of layer {shown(others[0])}" if others else "the layer has no kind"
        match = nearest(others[0], KINDS) if others else None
        hint = f"did you mean {match!r}?" if match else f"expected one of: {', '.join(KINDS)}"
        raise ValueError(f"{found}; {hint}")
    return entry


def kind_tag(entry: Any) -> str:
    return f"<{entry.kind if isinstance(entry, Layer) else next(key for key in entry if key in KINDS)}>"


LayerEntry = Annotated[
    Annotated[SageLayer, Tag("<sage>")]
    | Annotated[GraphConvLayer, Tag("<graph_conv>")]
    | Annotated[GcnLayer, Tag("<gcn>")]
    | Annotated[GinLayer, Tag("<gin>")]
    | Annotated[GineLayer, Tag("<gine>")]
    | Annotated[GatLayer, Tag("<gat>")]
    | Annotated[LrpLayer, Tag("<lrp>")]
    | Annotated[EmbeddingLayer, Tag("<embedding>")]
    | Annotated[JumpingLayer, Tag("<jk>")]
    | Annotated[PoolLayer, Tag("<pool>")]
    | Annotated[DenseLayer, Tag("<dense>")],
    Discriminator(kind_tag),
    BeforeValidator(one_kind),
]


def known_device(device: str) -> str:
    if not re.fullmatch(r"cpu|auto|mps|(cuda|xpu)(:[0-9]+)?", device):
        raise ValueError(f"expected cpu, cuda, cuda:N, mps, xpu or auto, not {shown(device)}")
    return device


class TrainSpec(Section):
    """How to train the model. Trained weights are cached by dataset content, model and seed."""

    epochs: Annotated[int, Field(ge=0, le=limits.EPOCHS), WHOLE] = Field(
        default=200, description="Passes over the data."
    )
    lr: Annotated[float, Field(gt=0), REAL] = Field(default=1e-3, description="The learning rate.")
    weight_decay: NonNegative = Field(default=0.0, description="The L2 penalty on the weights.")
    batch_size: Positive | None = Field(
        default=None, description=f"Graphs in each step. Default: {BATCH_SIZE}, or all of them for `lrp`."
    )
    test_fraction: Annotated[float, Field(ge=0, lt=1), REAL] = Field(
        default=0.2, description="The share of the graphs that is held out."
    )
    folds: Annotated[int, Field(ge=2, le=limits.FOLDS), WHOLE] | None = Field(
        default=None,
        description="Stratified folds, instead of `test_fraction`. `mip`, `search` and `auto` explain fold 0.",
    )
    prune: NonNegative = Field(default=1e-5, description="Trained weights smaller than this are set to zero.")
    device: Annotated[str, AfterValidator(known_device)] = Field(
        default="cpu", description="Where to train: `cpu`, `cuda`, `cuda:N`, `mps`, `xpu` or `auto`."
    )


class OutputSpec(Section):
    """The implied last Linear, and which of the network's outputs to read. `none` is short for `{linear: false}`."""

    short_form = {"enum": ["none"]}  # noqa: RUF012

    prefix: Name | None = Field(default=None, description="Where its tensors are in the weights file.")
    units: Annotated[int, Field(ge=1, le=limits.WIDTH), WHOLE] | None = Field(
        default=None,
        description="`1` for a single logit z, which counts as the logits [0, z]. Default: one for each class.",
    )
    column: Annotated[int, Field(ge=0, lt=limits.WIDTH), WHOLE] | None = Field(
        default=None, description="One task of several: that column, from 0, is the single logit or the number."
    )
    bias: Flag = Field(default=True, description="Whether it has a bias.")
    linear: Flag | None = Field(default=None, description="`false` if there is none: the last layer gives the logits.")

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"linear": False} if data == "none" else data


class ModelSpec(Section):
    """The network, and where its weights come from."""

    layers: Annotated[tuple[LayerEntry, ...], Field(min_length=1, max_length=limits.LAYERS)] = Field(
        default=(), description="Convolutions, one `pool`, then any `dense` layers. The output layer is implied."
    )
    module: CodeName | None = Field(
        default=None,
        description="Instead of `layers`: `FILE.py:name` or `package.module:name`, a class or function that returns a "
        "torch module. It runs only with --allow-code.",
    )
    args: Arguments = Field(default_factory=dict, description="Keyword arguments for `module`.")
    train: TrainSpec | None = Field(default=None, description="How to train. Without `weights`, its defaults apply.")
    weights: File | None = Field(
        default=None, description="Instead of `train`: a `.safetensors`, `.pt`, `.pth` or Lightning `.ckpt` file."
    )
    output: OutputSpec = Field(default_factory=OutputSpec, description="Options of the implied last Linear.")

    @classmethod
    def expand(cls, data: Any) -> Any:
        if not isinstance(data, dict) or "weights" in data or "layers" not in data:
            return data
        train, layers = data.get("train", {}), data.get("layers")
        lrp = is_list(layers) and any(
            isinstance(layer, LrpLayer) or (isinstance(layer, Mapping) and "lrp" in layer) for layer in layers or ()
        )
        if isinstance(train, Mapping) and not lrp and train.get("batch_size") is None:
            train = {**train, "batch_size": BATCH_SIZE}
        return {**data, "train": train}

    @field_validator("layers")
    @classmethod
    def _last_lrp_is_linear(cls, layers: tuple[Layer, ...]) -> tuple[Layer, ...]:
        last = max((index for index, layer in enumerate(layers) if isinstance(layer, LrpLayer)), default=None)
        if last is None or "act" in layers[last].model_fields_set:
            return layers
        return (*layers[:last], layers[last].model_copy(update={"act": "none"}), *layers[last + 1 :])

    @property
    def is_lrp(self) -> bool:
        return any(isinstance(layer, LrpLayer) for layer in self.layers)
