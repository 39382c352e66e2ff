"""A spec's layers fitted to a dataset's columns and classes. Needs no torch."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from gnnx.data.dataset import Dataset
from gnnx.errors import Key, SpecError
from gnnx.models.blocks import Block, Finish, InputColumns, Prefixes, Shapes, edge_encoder
from gnnx.spec.model import (
    LEAKY_SLOPE,
    ActivationName,
    GatLayer,
    GcnLayer,
    GineLayer,
    JumpingLayer,
    Layer,
    LrpLayer,
    MlpLayer,
    ModelSpec,
    PoolLayer,
    Reducer,
    SageLayer,
)

MAX_PARAMETERS = 20_000_000
NOT_TRAINED = ("running_mean", "running_var", "eps")
SHARED_ENCODER = "edge_encoders.0"


@dataclass(frozen=True)
class ModelEnds:
    """What a model reads, and how many classes it scores: 0 for a regression."""

    nodes: InputColumns
    edges: InputColumns
    classes: int

    @classmethod
    def of(cls, dataset: Dataset, inputs: int | None = None) -> "ModelEnds":
        """`inputs` replaces the width of a dataset that has no graphs, or of one-hot degrees."""
        width, kind = inputs or dataset.width, dataset.feature_kind
        one_hot = kind in ("one-hot", "degree") or (kind == "constant" and width == 1)
        nodes = InputColumns(width, one_hot, None if one_hot else dataset.node_sizes)
        edges = InputColumns(dataset.edge_width or len(() if len(dataset) else dataset.edge_types or ()))
        if (rows := dataset.edge_features) is not None and rows.dtype.kind in "iu":
            edges = replace(edges, sizes=dataset.edge_sizes)
        elif rows is None or (((rows == 0) | (rows == 1)).all() and (rows.sum(axis=1) == 1).all()):
            edges = replace(edges, one_hot=True)
        if dataset.task != "regression" and (classes := len(dataset.classes)) < 2:
            raise SpecError(f"a classifier needs two classes or more, and the dataset has {classes}", ("dataset",))
        return cls(nodes, edges, len(dataset.classes))


@dataclass(frozen=True)
class Jump:
    """Jumping knowledge over some states."""

    mode: Literal["cat", "max"]
    states: tuple[int, ...]
    width: int


@dataclass(frozen=True)
class Architecture:
    """State 0 is the input, and state i + 1 the output of `body[i]`. `pools` pairs a state with a reducer.

    `head` ends with the output layer, if there is one. `units` numbers come out, of which `column` may pick one.
    """

    ends: ModelEnds
    body: tuple[Block | Jump, ...]
    pools: tuple[tuple[int, Reducer], ...]
    head: tuple[Block, ...]
    units: int
    column: int | None = None
    edge_encoder: Block | None = None

    @property
    def blocks(self) -> tuple[Block, ...]:
        return tuple(part for part in (self.edge_encoder, *self.body, *self.head) if isinstance(part, Block))

    @property
    def edge_readers(self) -> list[Block]:
        return [block for block in self.blocks if block.kind == "gine"]

    @property
    def outputs(self) -> int:
        return self.ends.classes or 1

    @property
    def widest(self) -> int:
        return max([self.ends.nodes.width, *(each.width for b in self.blocks for each in (b.finish, *b.mlp))])

    @cached_property
    def shapes(self) -> Shapes:
        """Every tensor of a model that gnnx trains."""
        return {name: shape for block in self.blocks for name, shape in block.shapes.items()}

    def with_blocks(self, blocks: dict[str, Block]) -> "Architecture":
        """With these in place of the blocks of the same names."""
        return replace(
            self,
            body=tuple(blocks.get(part.name, part) if isinstance(part, Block) else part for part in self.body),
            head=tuple(blocks.get(block.name, block) for block in self.head),
            edge_encoder=blocks.get(SHARED_ENCODER, self.edge_encoder),
        )

    def with_edge_encoder(self, encoder: Block) -> "Architecture":
        """With one encoder whose rows all `gine` layers read."""
        readers = {block.name: replace(block, edges=InputColumns(encoder.width)) for block in self.edge_readers}
        return replace(self.with_blocks(readers), edge_encoder=encoder)


def count_parameters(shapes: Shapes) -> int:
    return sum(math.prod(shape) for name, shape in shapes.items() if not name.endswith(NOT_TRAINED))


def declared(spec: ModelSpec, ends: ModelEnds) -> Architecture:
    """As written, for weights to settle the rest. Refuses what the spec alone could not show to be wrong."""
    body: list[Block | Jump] = []
    head: list[Block] = []
    pools: tuple[tuple[int, Reducer], ...] = ()
    width = ends.nodes.width
    for position, layer in enumerate(spec.layers):
        convolved = {
            i + 1: part.width for i, part in enumerate(body) if isinstance(part, Block) and part.is_convolution
        }
        if isinstance(layer, PoolLayer):
            states = convolved if layer.source == "all" else {len(body): width}
            if len(body) not in states:
                message = "`from: all` pools the convolutions' outputs, so the dense layer before it would do nothing"
                raise SpecError(message, ("model", "layers", position, "from"))
            pools = tuple((state, reducer) for state in states for reducer in layer.pools)
            width = sum(states.values()) * len(layer.pools)
        elif isinstance(layer, JumpingLayer):
            width = sum(convolved.values()) if layer.mode == "cat" else width
            body.append(Jump(layer.mode, tuple(convolved), width))
        else:
            block = _block(layer, position, width, _names(layer.kind, len(head if pools else body), bool(pools)))
            (head if pools else body).append(_reading(block, ends, ("model", "layers", position)))
            width = block.width
    units = _units(spec, ends, width)
    if spec.output.linear is not False:
        last = Block("dense", width, Finish(units), "output", *_names("dense", len(head), pooled=True))
        head.append(replace(last, bias=spec.output.bias, prefixes=Prefixes(spec.output.prefix)))
    return _within_limit(Architecture(ends, tuple(body), pools, tuple(head), units, spec.output.column))


def trainable(spec: ModelSpec, ends: ModelEnds) -> Architecture:
    """With defaults for all that weights would settle."""
    architecture = declared(spec, ends)
    if readers := architecture.edge_readers:
        asked = next((block.edge_dim or block.inputs for block in readers if block.edge_dim is not None), None)
        width = asked or (readers[0].inputs if ends.edges.sizes else ends.edges.width)
        if ends.edges.sizes or width != ends.edges.width:
            encoder = edge_encoder("embedding" if ends.edges.sizes else "dense", ends.edges, width, SHARED_ENCODER)
            architecture = architecture.with_edge_encoder(encoder)
    encoded = architecture.edge_encoder is not None
    blocks = {block.name: _with_defaults(block, encoded) for block in architecture.blocks}
    return _within_limit(architecture.with_blocks(blocks))


def _with_defaults(block: Block, encoded: bool) -> Block:
    mlp = tuple(replace(finish, act=finish.act or "relu") for finish in block.mlp)
    edge_dim = block.edge_dim
    if edge_dim is None:
        edge_dim = 0 if encoded and block.edges.width == block.inputs else block.edges.width
    if block.kind == "gine" and (edge_dim or block.inputs) != block.edges.width:
        raise SpecError(
            f"{block.label} would read edge rows of {edge_dim or block.inputs} columns, and an earlier gine layer "
            f"reads {block.edges.width}; give it `edge_dim: {block.edges.width}`",
            ("model", "layers"),
        )
    return replace(block, mlp=mlp, root=block.root is not False, edge_dim=edge_dim)


def _within_limit(architecture: Architecture) -> Architecture:
    if (count := count_parameters(architecture.shapes)) > MAX_PARAMETERS:
        raise SpecError(
            f"the network would have {count:,} parameters, and the limit is {MAX_PARAMETERS:,}", ("model", "layers")
        )
    return architecture


def _units(spec: ModelSpec, ends: ModelEnds, width: int) -> int:
    """How many numbers come out, given the width of the last layer written."""
    output, wanted = spec.output, ends.classes or 1
    units = width if output.linear is False else output.units or wanted
    key: Key = ("model", "output") if output.linear is False else ("model", "output", "units")
    if output.units not in (None, units):
        raise SpecError(f"with no last Linear the layers give {units} numbers, not {output.units}", key)
    if output.column is not None and output.column >= units:
        raise SpecError(f"columns count from 0, so the last of {units} is {units - 1}", ("model", "output", "column"))
    taken = units if output.column is None else 1
    if taken == wanted or (taken, wanted) == (1, 2):
        return units
    if not ends.classes:
        raise SpecError(f"a regression has one output, not {units}; choose one with `column`", key)
    raise SpecError(
        f"the dataset has {wanted} classes, which {taken} output {'unit' if taken == 1 else 'units'} cannot score", key
    )


def _names(kind: str, index: int, pooled: bool) -> tuple[str, str, str]:
    group = {"dense": "node_lins", "embedding": "embeddings"}.get(kind, "convs")
    layer, norm, act = ("lins", "head_norms", "head_acts") if pooled else (group, "norms", "acts")
    return f"{layer}.{index}", f"{norm}.{index}", f"{act}.{index}"


def _block(layer: Layer, position: int, inputs: int, names: tuple[str, str, str]) -> Block:
    assert not isinstance(layer, PoolLayer | JumpingLayer | LrpLayer)
    heads = layer.heads if isinstance(layer, GatLayer) else 1
    size = list(layer.widths) if isinstance(layer, MlpLayer) else layer.width
    return Block(
        layer.kind,
        inputs,
        Finish(layer.width * heads, layer.act, _slope(layer.slope), layer.norm is not None, layer.act_first),
        f"layers[{position}] ({layer.kind} {size})",
        *names,
        aggr=getattr(layer, "aggr", "sum"),
        heads=heads,
        bias=layer.bias,
        root=layer.root_weight if isinstance(layer, SageLayer) else True,
        normalize=not isinstance(layer, GcnLayer) or layer.normalize is not False,
        mlp=_mlp(layer) if isinstance(layer, MlpLayer) else (),
        edge_dim=layer.edge_dim if isinstance(layer, GineLayer) else 0,
        residual=layer.residual,
        prefixes=Prefixes(layer.prefix, layer.norm_prefix, layer.act_prefix, getattr(layer, "edge_prefix", None)),
    )


def _slope(given: float | None) -> float:
    return LEAKY_SLOPE if given is None else given


def _mlp(layer: MlpLayer) -> tuple[Finish, ...]:
    given = layer.mlp_act if isinstance(layer.mlp_act, tuple) else (layer.mlp_act,) * (len(layer.widths) - 1)
    acts: tuple[ActivationName | None, ...] = (*given, "none")
    return tuple(
        Finish(width, act, _slope(layer.mlp_slope), layer.mlp_norm is not None, layer.mlp_act_first)
        for width, act in zip(layer.widths, acts, strict=False)
    )


def _reading(block: Block, ends: ModelEnds, key: Key) -> Block:
    """The block with the dataset's columns that it reads, if it can take them."""
    if block.prefixes.norm and not block.finish.norm:
        message = "norm_prefix names the norm of `norm: batch`; those of `mlp_norm` are found under the layer's prefix"
        raise SpecError(message, (*key, "norm_prefix"))
    if block.residual and block.inputs != block.width:
        raise SpecError(
            f"a residual layer must be as wide as its input, but this one takes {block.inputs} and gives {block.width}",
            (*key, "residual"),
        )
    if block.kind == "embedding":
        if not (ends.nodes.one_hot or ends.nodes.sizes):
            raise SpecError("embedding needs node labels, or columns of whole numbers from 0; use dense for these", key)
        return replace(block, source=ends.nodes)
    if block.kind == "gine":
        if not ends.edges.width:
            raise SpecError("gine reads edge labels or features, and the dataset has none; gin needs none", key)
        return replace(block, edges=ends.edges)
    return block
