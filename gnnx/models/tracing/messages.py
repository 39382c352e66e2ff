"""Rules for operations that carry rows between nodes, arcs and graphs."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnnx.models.tracing import layout
from gnnx.models.tracing.arithmetic import at_end, looked_up
from gnnx.models.tracing.combination import Combination, constant
from gnnx.models.tracing.symbols import (
    Call,
    Content,
    Domain,
    End,
    Marker,
    NoRuleError,
    OfDegree,
    Recording,
    Softmax,
    Symbol,
    Weighted,
    WithLoops,
    affine,
    aligned,
    described,
    row_of,
)
from gnnx.network.activations import Rectifier
from gnnx.network.operations import Activate, Affine, Aggregate, Attend, Broadcast, Gather, Operation, Pool, Rowwise

_REDUCTIONS = {None: "sum", "sum": "sum", "mean": "mean", "amax": "max", "amin": "min"}


def compare(call: Call) -> Symbol | None:
    """`==` and `!=`, of an arc's two ends. Where no graph has a loop, the result is a constant."""
    if {_end(call.recording, call[key]) for key in ("self", "other")} != {"source", "target"}:
        raise NoRuleError("a comparison of computed values")
    frame, _ = aligned([call["self"], call["other"]], tuple(call.result.shape))
    if frame.domain != "arcs":
        raise NoRuleError("a test for loops")
    return None if call.recording.simple else replace(frame, content=Marker("proper" if call.name == "ne" else "loop"))


def negate(call: Call) -> Symbol:
    x = call["self"]
    if not isinstance(x.content, Marker):
        raise NoRuleError
    return replace(x, content=Marker("loop" if x.content.kind == "proper" else "proper"))


def index(call: Call) -> Any:
    """`index_select`, and indexing with tensors."""
    x, recording = call["self"], call.recording
    given = {call["dim"]: call["index"]} if call.name == "index_select" else dict(enumerate(call["indices"]))
    (axis, by), *others = [(axis % len(x.shape), each) for axis, each in given.items() if each is not None]
    shape = tuple(call.result.shape)
    if all(isinstance(each, Tensor) for _, each in [(axis, by), *others]):
        if not others and (x.domain, x.axis) == ("graph", axis) and by.dim() == 1 and _is_owner(recording, by, 0):
            sent = recording.once(Broadcast, recording.operation(affine(x.content, x), "graph"))
            return Symbol("node", axis, shape, Combination.of(sent))
        return layout.move(call)
    if others:
        raise NoRuleError("indexing along several axes")
    if isinstance(by.content, Marker):
        if by.content.kind != "proper" or not isinstance(x, Symbol) or (x.domain, x.axis) != ("arcs", axis):
            raise NoRuleError("a test for loops")
        return replace(x, domain="proper", shape=shape)
    if (end := _end(recording, by)) is None:
        if isinstance(x, Symbol) or axis:
            raise NoRuleError("indexing with computed values")
        return looked_up(call, x, by)
    if len(by.shape) != 1:
        raise NoRuleError
    return Symbol(by.domain, axis, shape, _gathered(recording, _rows(x, "node", axis), end))


def _gathered(recording: Recording, x: Content, end: End) -> Content:
    if isinstance(x, OfDegree):
        return replace(x, tables={end: x.tables["target"]})
    if isinstance(x, Softmax) and end == "target":
        return replace(x, step=f"{x.step} at arcs")
    if not isinstance(x, Combination):
        raise NoRuleError(described(x))
    return Combination.of(recording.once(Gather, x.settled(), end)) if x.terms else x


def scatter(call: Call) -> Symbol:
    """`scatter_add`, `index_add` and `scatter_reduce`, to the arcs' targets or to the nodes' graphs."""
    recording, by, shape = call.recording, call["index"], tuple(call.result.shape)
    source, axis = call["source"] if call.name == "index_add" else call["src"], call["dim"] % len(shape)
    how, along = _REDUCTIONS.get(call["reduce"]), 0 if call.name == "index_add" else axis
    fits = call.name == "index_add" or tuple(by.shape) == tuple(source.shape)
    if (
        not how
        or not fits
        or any(a != b for i, (a, b) in enumerate(zip(shape, source.shape, strict=True)) if i != axis)
    ):
        raise NoRuleError
    frame = Symbol("node", axis, shape, constant(np.zeros(0)))
    sign = -1.0 if how == "min" else 1.0
    if isinstance(by, Tensor) and _is_owner(recording, by, along) and shape[axis] == len(recording.batch):
        x = affine(_rows(source, "node", axis), frame) * sign
        pooled = recording.once(Pool, recording.operation(x, "node"), how.replace("min", "max"))
        frame = replace(frame, domain="graph", content=Combination.of(pooled) * sign)
    elif (end := _end(recording, by)) and by.axis == along and shape[axis] == recording.batch.node_ptr[-1]:
        frame = replace(frame, content=_received(recording, _rows(source, by.domain, axis), (by.domain, end), how))
    else:
        raise NoRuleError("a scatter to something other than arcs' targets or nodes' graphs")
    return _onto(call, frame, how)


def _onto(call: Call, received: Symbol, how: str) -> Symbol:
    """A sum is added to what the tensor held. Otherwise that must be zero, and be left out."""
    held, included = _rows(call["self"], received.domain, received.axis), call["include_self"] is not False
    zero = isinstance(held, Combination) and not held.terms and not held.bias.any()
    if call["alpha"] not in (None, 1) or not (how == "sum" if included else zero):
        raise NoRuleError(f"a {how} that includes a starting value")
    if zero:
        return received
    return replace(received, content=affine(received.content, received) + affine(held, received))


def _received(recording: Recording, x: Content, place: tuple[Domain, End], how: str) -> Content:
    arcs, end = place
    if how == "sum" and isinstance(x, Combination) and not x.terms and np.ptp(x.bias) == 0:
        counts = torch.arange(2 * recording.size + 2, dtype=torch.float64) * x.bias[0]
        return OfDegree((arcs, "target" if recording.simple else end), {"target": counts})
    if end != "target":
        raise NoRuleError("messages that run from target to source")
    if arcs == recording.looped and (special := _normalised(recording, x, how)) is not None:
        return special
    if not isinstance(x, Combination):
        raise NoRuleError(described(x) + ", on graphs that may have loops" * (arcs == "arcs+self" != recording.looped))
    if arcs == "arcs":
        sign = -1.0 if how == "min" else 1.0
        return _aggregated(recording, x * sign, how.replace("min", "max")) * sign
    if (arcs, how) != ("arcs+self", "sum"):
        raise NoRuleError(f"a {how} over arcs with loops added or removed")
    return _aggregated(recording, _on(x, loops=False), "sum") + _on(x, loops=True)


def _aggregated(recording: Recording, x: Combination, how: str) -> Combination:
    nodes = at_end(x, "source")
    messages = recording.operation(x, "arcs") if nodes is None else recording.operation(nodes, "node")
    return Combination.of(recording.once(Aggregate, messages, how))


def _on(x: Combination, loops: bool) -> Combination:
    """The rows of the added loops, as the nodes' rows, or else those of the graph's own arcs."""
    done: dict[Operation, Operation] = {}

    def rewritten(operation: Operation) -> Operation:
        if isinstance(operation, WithLoops) or (loops and isinstance(operation, Gather)):
            return operation.sources[-1 if loops else 0]
        if isinstance(operation, Rowwise) and operation not in done:
            done[operation] = operation.reading([rewritten(source) for source in operation.sources])
            done[operation].level = "node" if loops else "edge"
        if loops and operation not in done:
            raise NoRuleError("the numbers of nodes")
        return done.get(operation, operation)

    terms = (Combination({rewritten(each): weight}, 0 * x.bias) for each, weight in x.terms.items())
    return sum(terms, constant(x.bias))


def _normalised(recording: Recording, x: Content, how: str) -> Content | None:
    """The steps of GCN's and GAT's aggregations, both of which give every node exactly one loop."""
    if isinstance(x, Combination) and how == "max":
        return Softmax("max", x, np.arange(x.width))
    if isinstance(x, Softmax) and (x.step, how) == ("exp", "sum"):
        return replace(x, step="sum")
    if not isinstance(x, Weighted) or how != "sum" or (nodes := at_end(x.messages, "source")) is None:
        return None
    if isinstance(x.weights, Softmax):
        return _attended(recording, nodes, x.weights)
    tables = [table.to(torch.float64).numpy()[1:] for table in x.weights.tables.values()]
    roots = np.sqrt(np.arange(1, len(tables[0]) + 1))
    if x.weights.counted != (recording.looped, "target") or len(tables) != 2:
        return None
    if not all(np.allclose(table * roots, 1, rtol=1e-14, atol=0) for table in tables):
        return None
    return Combination.of(recording.once(Aggregate, recording.operation(nodes, "node"), "gcn"))


def _attended(recording: Recording, x: Combination, shares: Softmax) -> Combination | None:
    """The scores must be `leaky_relu(a[source] + b[target])`, and the heads must share the columns equally."""
    bent, heads = shares.scores.plain, shares.scores.width
    if not (
        isinstance(bent, Activate) and isinstance(bent.function, Rectifier) and isinstance(bent.sources[0], Affine)
    ):
        return None
    terms, bias = dict(bent.sources[0].terms), bent.sources[0].bias
    if shares.step != "shares" or not np.array_equal(shares.heads, np.arange(heads).repeat(x.width // heads)):
        return None
    if not all(isinstance(each, Gather) for each in terms):
        return None
    halves = [
        Combination({each.sources[0]: w for each, w in terms.items() if getattr(each, "end", None) == end}, offset)
        for end, offset in (("source", bias), ("target", 0 * bias))
    ]
    values, source, target = (recording.operation(each, "node") for each in (x, *halves))
    return Combination.of(Attend(values, source, target, bent.function.slope))


def _rows(x: Any, domain: Domain, axis: int) -> Content:
    """The content of a tensor that must have a row for each item of the domain, along the axis."""
    if not isinstance(x, Symbol):
        return constant(row_of(x, tuple(x.shape), axis))
    if (x.domain, x.axis) != (domain, axis):
        raise NoRuleError
    return x.content


def _end(recording: Recording, x: Any) -> End | None:
    """Which end of its arc every number in the tensor is."""
    selection = x.content.selection if isinstance(x, Symbol) and isinstance(x.content, Combination) else None
    if selection is None or selection[0] is not recording.ends or np.ptp(selection[1]):
        return None
    return "target" if selection[1][0] else "source"


def _is_owner(recording: Recording, by: Tensor, axis: int) -> bool:
    owner = recording.batch.owner
    return by.shape[axis] == len(owner) and bool((np.moveaxis(by.numpy(), axis, -1) == owner).all())
