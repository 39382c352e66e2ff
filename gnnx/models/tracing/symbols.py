"""What a tensor stands for."""

from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Floats, Ints
from gnnx.models.tracing.combination import Combination, constant
from gnnx.network.operations import Degree, Gather, Input, Operation, Pool

Domain = Literal["node", "graph", "arcs", "proper", "arcs+self", "proper+self"]
"""What a tensor has a row for. `proper` is the arcs that are no loops, and `+self` adds a new loop at every node."""
End = Literal["source", "target"]

ROUNDING = 1e-12


class NoRuleError(Exception):
    """The operation graph cannot express this. The message, if any, says what it is."""


@dataclass(frozen=True)
class Obstacle:
    """Stands for a tensor that could not be followed."""

    reason: str
    order: int = field(default_factory=count().__next__)


class Placeholder(Operation):
    """An operation on arcs that must be gone from a finished trace."""

    def value(self, *arguments: Any, **named: Any) -> Any:
        raise NotImplementedError

    interval = relax = encode = value


class Ends(Placeholder):
    """The numbers of each arc's source and target."""

    def __init__(self) -> None:
        super().__init__((), "edge", 2)


class WithLoops(Placeholder):
    """An arc's row of the first source, and for an added loop, its node's row of the second."""

    def __init__(self, arcs: Operation, nodes: Operation) -> None:
        super().__init__((arcs, nodes), "edge", arcs.width)


@dataclass(frozen=True, eq=False)
class OfDegree:
    """In every column, the product over `tables` of `table[d]`, where d is the degree at that end of the arc.

    A node's own table is under `target`. `counted` says which arcs a degree counts, and at which of their ends.
    """

    counted: tuple[Domain, End]
    tables: dict[End, Tensor]

    def select(self, columns: Ints) -> "OfDegree":
        return self


@dataclass(frozen=True, eq=False)
class Softmax:
    """One step of the softmax of `scores` over each node's incoming arcs. `heads` is each column's score."""

    step: str
    scores: Combination
    heads: Ints

    def select(self, columns: Ints) -> "Softmax":
        return replace(self, heads=self.heads[columns])


@dataclass(frozen=True, eq=False)
class Weighted:
    """Messages times their arcs' weights."""

    messages: Combination
    weights: OfDegree | Softmax

    def select(self, columns: Ints) -> "Weighted":
        return Weighted(self.messages.select(columns), self.weights.select(columns))


@dataclass(frozen=True, eq=False)
class Marker:
    """Whether an arc is `proper` or a `loop`; or the `softmax` or `log_softmax` of a graph's logits."""

    kind: str
    logits: Combination | None = None

    def select(self, columns: Ints) -> "Marker":
        if self.logits is not None:
            raise NoRuleError("a part of a softmax")
        return self


Content = Combination | OfDegree | Softmax | Weighted | Marker


@dataclass(frozen=True, eq=False)
class Symbol:
    """The tensor's rows run along `axis`. Its other axes, flattened, are the columns that `content` describes."""

    domain: Domain
    axis: int
    shape: tuple[int, ...]
    content: Content

    @property
    def row_shape(self) -> tuple[int, ...]:
        return (*self.shape[: self.axis], 1, *self.shape[self.axis + 1 :])

    @property
    def width(self) -> int:
        return int(np.prod(self.row_shape))

    def columns(self, columns: Ints) -> Content:
        return self.content if np.array_equal(columns, np.arange(self.width)) else self.content.select(columns)


@dataclass(frozen=True, eq=False)
class Recording:
    """The batch of one call, whose graphs have one size. `simple` promises that all are undirected, with no loops."""

    batch: Batch
    simple: bool
    nodes: Input
    ends: Ends = field(default_factory=Ends)
    _made: dict[tuple[Any, ...], Operation] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return int(self.batch.node_ptr[1])

    @property
    def looped(self) -> Domain:
        """The arcs once every node is given exactly one loop."""
        return "arcs+self" if self.simple else "proper+self"

    def once(self, kind: Any, *arguments: Any) -> Operation:
        """The same operation whenever it is asked for again."""
        if (key := (kind, *arguments)) not in self._made:
            self._made[key] = kind(*arguments)
        return self._made[key]

    def operation(self, x: Combination, domain: Domain) -> Operation:
        if x.terms:
            return x.settled()
        anchor: Operation = self.nodes
        if domain != "node":
            anchor = self.once(Pool, anchor, "sum") if domain == "graph" else self.once(Gather, anchor, "source")
        return Combination({anchor: np.zeros((anchor.width, x.width))}, x.bias).settled()


@dataclass(frozen=True, eq=False)
class Call:
    """One ATen operation. `arguments` has all of them by name, in order, with each followed tensor as its symbol."""

    function: Any
    name: str
    arguments: dict[str, Any]
    result: Any
    recording: Recording

    def __getitem__(self, key: str) -> Any:
        return self.arguments.get(key)

    def run(self, arguments: dict[str, Any]) -> Any:
        """The same operation on other arguments."""
        schema = self.function._schema.arguments
        named = {each.name: arguments[each.name] for each in schema if each.kwarg_only}
        return self.function(*(arguments[each.name] for each in schema if not each.kwarg_only), **named)


def row_of(value: Any, shape: tuple[int, ...], axis: int) -> Floats:
    """The one row that a constant, broadcast to `shape`, has all along `axis`."""
    array = np.asarray(value.detach().numpy() if isinstance(value, Tensor) else value, dtype=np.float64)
    array = array.reshape((1,) * (len(shape) - array.ndim) + array.shape)
    first = array.take([0], axis)
    if not np.isfinite(first).all():
        raise NoRuleError("a constant that is not finite")
    if not (np.abs(array - first) <= ROUNDING * np.abs(first).max()).all():
        raise NoRuleError("a constant that differs from row to row")
    return np.broadcast_to(first, (*shape[:axis], 1, *shape[axis + 1 :])).flatten()


def aligned(operands: list[Any], shape: tuple[int, ...]) -> tuple[Symbol, list[Content]]:
    """The first symbol and every operand's content, once all are broadcast to `shape`."""
    symbols = [each for each in operands if isinstance(each, Symbol)]
    places = {(each.domain, each.axis + len(shape) - len(each.shape)) for each in symbols}
    if len(places) != 1:
        raise NoRuleError
    ((domain, axis),) = places
    frame = replace(symbols[0], domain=domain, axis=axis, shape=shape)

    def content(operand: Any) -> Content:
        if not isinstance(operand, Symbol):
            return constant(row_of(operand, shape, axis))
        return operand.columns(
            np.broadcast_to(np.arange(operand.width).reshape(operand.row_shape), frame.row_shape).ravel()
        )

    return frame, [content(each) for each in operands]


def affine(content: Content, frame: Symbol) -> Combination:
    """The content as a combination, which a function of a node's in-degree can become."""
    if isinstance(content, Combination):
        return content
    if isinstance(content, OfDegree) and frame.domain == "node":
        arcs, end = content.counted
        table = content.tables["target"].to(torch.float64).numpy()[int(arcs == "arcs+self") :]
        if arcs in ("arcs", "arcs+self") and end == "target" and np.isfinite(table).all():
            return Combination.of(Degree(table[:, None])) @ np.ones((1, frame.width))
    raise NoRuleError(described(content))


def described(content: Content) -> str:
    if isinstance(content, Weighted):
        return described(content.weights)
    if isinstance(content, Marker):
        return "a test for loops" if content.logits is None else f"a {content.kind} that is not a last log_softmax"
    return "attention other than GAT's" if isinstance(content, Softmax) else "a scaling by degree other than GCN's"
