"""A spec's layers with every width worked out, and the names and shapes of their tensors. Needs no torch."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from gnnx.errors import SpecError
from gnnx.network.layers import Activation, Pool, Reducer
from gnnx.spec.model import GatLayer, GinLayer, Layer, LrpLayer, ModelSpec, PoolLayer

MAX_PARAMETERS = 20_000_000
NOT_TRAINED = ("running_mean", "running_var", "eps")

Kind = Literal["sage", "graph_conv", "gcn", "gin", "gat", "dense"]
Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Block:
    """One layer with weights, and its batch norm.

    `name` and `norm_name` are where gnnx saves them; `prefix` and `norm_prefix` are where the spec says that a
    weights file has them. `label` is how messages call the layer. `hidden` is a GIN's inner width.
    """

    kind: Kind
    inputs: int
    width: int
    label: str
    name: str
    norm_name: str
    act: Activation = "none"
    aggr: Reducer = "sum"
    hidden: int = 0
    heads: int = 1
    bias: bool = True
    norm: bool = False
    mlp_norm: bool = False
    residual: bool = False
    prefix: str | None = None
    norm_prefix: str | None = None

    @property
    def shapes(self) -> Shapes:
        """The layer's own tensors as PyG names them, without any batch norm's."""
        matrix, vector = (self.width, self.inputs), (self.width,)
        attention = (1, self.heads, self.width // self.heads)
        inner = {"nn.0.weight": (self.hidden, self.inputs), "nn.0.bias": (self.hidden,)}
        shapes: dict[Kind, Shapes] = {
            "sage": {"lin_l.weight": matrix, "lin_l.bias": vector, "lin_r.weight": matrix},
            "graph_conv": {"lin_rel.weight": matrix, "lin_rel.bias": vector, "lin_root.weight": matrix},
            "gcn": {"lin.weight": matrix, "bias": vector},
            "gin": {**inner, "nn.3.weight": (self.width, self.hidden), "nn.3.bias": vector, "eps": (1,)},
            "gat": {"lin.weight": matrix, "att_src": attention, "att_dst": attention, "bias": vector},
            "dense": {"weight": matrix, "bias": vector},
        }
        return {name: shape for name, shape in shapes[self.kind].items() if self.bias or not name.endswith("bias")}

    def inner_norm(self, place: int) -> tuple[str, int]:
        """The name and width of the batch norm after a GIN's first or second Linear."""
        return (f"{self.name}.nn.1", self.hidden) if place == 1 else (f"{self.name}.nn.4", self.width)


@dataclass(frozen=True)
class Plan:
    """A pool's state 0 is the input, and state i + 1 the output of `body[i]`. `head` ends with the output layer."""

    inputs: int
    body: tuple[Block, ...]
    pools: tuple[Pool, ...]
    head: tuple[Block, ...]

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self.body + self.head

    @cached_property
    def shapes(self) -> Shapes:
        """Every tensor of a model that gnnx trains."""
        shapes: Shapes = {}
        for block in self.blocks:
            shapes |= {f"{block.name}.{part}": shape for part, shape in block.shapes.items()}
            norms = [block.inner_norm(1), block.inner_norm(2)] if block.mlp_norm else []
            for name, width in norms + [(block.norm_name, block.width)] * block.norm:
                shapes |= norm_shapes(width, f"{name}.")
        return shapes


def norm_shapes(width: int, prefix: str = "") -> Shapes:
    return {prefix + part: (width,) for part in ("running_mean", "running_var", "weight", "bias")}


def count_parameters(shapes: Shapes) -> int:
    return sum(math.prod(shape) for name, shape in shapes.items() if not name.endswith(NOT_TRAINED))


def make_plan(spec: ModelSpec, inputs: int, classes: int) -> Plan:
    """Refuses what the spec alone could not show to be wrong, and networks past the limit of size."""
    body: list[Block] = []
    head: list[Block] = []
    pools: tuple[Pool, ...] = ()
    width = inputs
    for position, layer in enumerate(spec.layers):
        if isinstance(layer, PoolLayer):
            convolutions = [i + 1 for i, block in enumerate(body) if block.kind != "dense"]
            states = convolutions if layer.source == "all" else [len(body)]
            if len(body) not in states:
                raise SpecError(
                    "`from: all` pools the convolutions' outputs, so the dense layer before it would do nothing",
                    ("model", "layers", position, "from"),
                )
            pools = tuple(Pool(state, reducer) for state in states for reducer in layer.pools)
            width = sum(body[pool.state - 1].width if pool.state else inputs for pool in pools)
            continue
        stack = head if pools else body
        groups = ("lins", "head_norms") if pools else ("node_lins" if layer.kind == "dense" else "convs", "norms")
        stack.append(_block(layer, position, width, f"{groups[0]}.{len(stack)}", f"{groups[1]}.{len(stack)}"))
        width = stack[-1].width
    units, names = _units(spec, classes), (f"lins.{len(head)}", f"head_norms.{len(head)}")
    head.append(Block("dense", width, units, "output", *names, bias=spec.output.bias, prefix=spec.output.prefix))
    plan = Plan(inputs, tuple(body), pools, tuple(head))
    if (count := count_parameters(plan.shapes)) > MAX_PARAMETERS:
        raise SpecError(
            f"the network would have {count:,} parameters, and the limit is {MAX_PARAMETERS:,}", ("model", "layers")
        )
    return plan


def _units(spec: ModelSpec, classes: int) -> int:
    if classes < 2:
        raise SpecError(f"these layers classify, so the dataset needs two classes or more, not {classes}", ("dataset",))
    units = spec.output.units or classes
    if units != classes and (units, classes) != (1, 2):
        raise SpecError(
            f"the dataset has {classes} classes, which {units} output {'unit' if units == 1 else 'units'} cannot score",
            ("model", "output", "units"),
        )
    return units


def _block(layer: Layer, position: int, inputs: int, name: str, norm_name: str) -> Block:
    assert not isinstance(layer, PoolLayer | LrpLayer)
    size = list(layer.widths) if isinstance(layer, GinLayer) else layer.width
    block = Block(
        kind=layer.kind,
        inputs=inputs,
        width=layer.width,
        label=f"layers[{position}] ({layer.kind} {size})",
        name=name,
        norm_name=norm_name,
        act=layer.act,
        aggr=getattr(layer, "aggr", "sum"),
        bias=layer.bias,
        norm=layer.norm is not None,
        residual=layer.residual,
        prefix=layer.prefix,
        norm_prefix=layer.norm_prefix,
    )
    if isinstance(layer, GinLayer):
        block = replace(block, hidden=layer.widths[0], mlp_norm=layer.mlp_norm is not None)
    if isinstance(layer, GatLayer):
        block = replace(block, heads=layer.heads, width=layer.width * layer.heads)
    if block.norm_prefix and not block.norm:
        raise SpecError(
            "norm_prefix names the norm of `norm: batch`; those of `mlp_norm` are found under the layer's prefix",
            ("model", "layers", position, "norm_prefix"),
        )
    if block.residual and block.inputs != block.width:
        raise SpecError(
            f"a residual layer must be as wide as its input, but this one takes {inputs} and gives {block.width}",
            ("model", "layers", position, "residual"),
        )
    return block
