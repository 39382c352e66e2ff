"""One declared layer with its widths worked out, and the names and shapes of its tensors. Needs no torch."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gnnx.spec.model import LEAKY_SLOPE, ActivationName, Reducer

Kind = Literal["sage", "graph_conv", "gcn", "gin", "gine", "gat", "embedding", "dense"]
Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class InputColumns:
    """The rows of the nodes or of the arcs. `sizes` has the number of values of each column, if they can index."""

    width: int
    one_hot: bool = False
    sizes: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Finish:
    """The batch norm and the activation after a linear map. A None is for the weights to settle."""

    width: int
    act: ActivationName | None = "none"
    slope: float = LEAKY_SLOPE
    norm: bool = False
    act_first: bool | None = None

    def shapes(self, norm_name: str, act_name: str) -> Shapes:
        slopes: Shapes = {f"{act_name}.weight": (1,)} if self.act == "prelu" else {}
        return (norm_shapes(self.width, f"{norm_name}.") if self.norm else {}) | slopes


class MlpStep(NamedTuple):
    """A Linear of a GIN's MLP with what follows it, and the names of the three."""

    inputs: int
    finish: Finish
    name: str
    norm_name: str
    act_name: str


@dataclass(frozen=True)
class Prefixes:
    """Where the spec says that a weights file has a layer, its norm, its PReLU and the shared edge encoder."""

    layer: str | None = None
    norm: str | None = None
    act: str | None = None
    edges: str | None = None


@dataclass(frozen=True)
class Block:
    """A layer with weights. `label` is how messages call it, and the names are where gnnx saves its parts.

    `root` (of a `sage`) and `edge_dim` (of a `gine`, 0 for none) are None until the weights settle them.
    `edges` is what reaches a `gine`, or its own `edge_encoder`. An `embedding` reads `source`.
    """

    kind: Kind
    inputs: int
    finish: Finish
    label: str
    name: str
    norm_name: str = ""
    act_name: str = ""
    aggr: Reducer = "sum"
    heads: int = 1
    bias: bool = True
    root: bool | None = True
    normalize: bool = True
    mlp: tuple[Finish, ...] = ()
    edge_dim: int | None = 0
    edges: InputColumns = InputColumns(0)
    edge_encoder: "Block | None" = None
    source: InputColumns = InputColumns(0)
    residual: bool = False
    prefixes: Prefixes = Prefixes()

    @property
    def width(self) -> int:
        return self.finish.width

    @property
    def is_convolution(self) -> bool:
        return self.kind not in ("dense", "embedding")

    @property
    def tables(self) -> tuple[int, ...]:
        """The rows of each of an embedding's tables. One-hot rows have a single table."""
        return (self.source.width,) if self.source.one_hot else self.source.sizes or ()

    @property
    def own_shapes(self) -> Shapes:
        """The layer's tensors as PyG names them within it, without those of an MLP, a norm or an encoder."""
        matrix, vector = (self.width, self.inputs), (self.width,)
        attention = (1, self.heads, self.width // self.heads)
        if self.kind == "embedding":
            return {f"{column}.weight": (rows, self.width) for column, rows in enumerate(self.tables)}
        if self.mlp:
            edges: Shapes = {"lin.weight": (self.inputs, self.edge_dim or 0), "lin.bias": (self.inputs,)}
            return {"eps": (1,)} | (edges if self.edge_dim else {})
        shapes: dict[Kind, Shapes] = {
            "sage": {"lin_l.weight": matrix, "lin_l.bias": vector} | ({"lin_r.weight": matrix} if self.root else {}),
            "graph_conv": {"lin_rel.weight": matrix, "lin_rel.bias": vector, "lin_root.weight": matrix},
            "gcn": {"lin.weight": matrix, "bias": vector},
            "gat": {"lin.weight": matrix, "att_src": attention, "att_dst": attention, "bias": vector},
            "dense": {"weight": matrix, "bias": vector},
        }
        return {name: shape for name, shape in shapes[self.kind].items() if self.bias or not name.endswith("bias")}

    @property
    def shapes(self) -> Shapes:
        """Every tensor that gnnx would train for it, under its full name."""
        shapes: Shapes = {}
        for step in self.mlp_steps():
            shapes[f"{step.name}.weight"] = (step.finish.width, step.inputs)
            shapes |= {f"{step.name}.bias": (step.finish.width,)} if self.bias else {}
            shapes |= step.finish.shapes(step.norm_name, step.act_name)
        shapes |= {f"{self.name}.{part}": shape for part, shape in self.own_shapes.items()}
        return shapes | self.finish.shapes(self.norm_name, self.act_name)

    def mlp_steps(self) -> Iterator[MlpStep]:
        """Numbered as in a `Sequential`, so that a saved file shows where an activation is missing or comes first."""
        place, inputs = 0, self.inputs
        for finish in self.mlp:
            norm, act = (2, 1) if finish.norm and finish.act_first and finish.act != "none" else (1, 2)
            yield MlpStep(inputs, finish, *(f"{self.name}.nn.{place + offset}" for offset in (0, norm, act)))
            place, inputs = place + (1 + finish.norm if finish.act == "none" else 3), finish.width


def norm_shapes(width: int, prefix: str = "") -> Shapes:
    return {prefix + part: (width,) for part in ("running_mean", "running_var", "weight", "bias")}


def edge_encoder(kind: Kind, source: InputColumns, width: int, name: str, bias: bool = True) -> Block:
    """An `embedding` or a `dense` layer on the arcs' rows."""
    return Block(kind, source.width, Finish(width), "the edge encoder", name, bias=bias, source=source)
