"""Rules for operations that only move numbers about. Each is run on the numbers' positions, to see where they go."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnnx.models.tracing.combination import Combination, constant
from gnnx.models.tracing.symbols import Call, Domain, NoRuleError, Symbol, WithLoops, affine, row_of

COPIES = ("clone", "detach", "alias", "lift_fresh", "contiguous")
MOVES = (
    *("view", "_unsafe_view", "reshape", "squeeze", "unsqueeze", "expand", "repeat", "t", "transpose", "permute"),
    *("select", "slice", "split", "split_with_sizes", "unsafe_split", "unbind", "flip", "roll"),
)
_LOOPED: dict[Domain, Domain] = {"arcs": "arcs+self", "proper": "proper+self"}


def copy(call: Call) -> Any:
    return call["self"]


def move(call: Call) -> Any:
    x = call["self"]
    if not isinstance(x, Symbol):
        raise NoRuleError
    moved = call.run(call.arguments | {"self": _positions(x, 0, x.width)})
    return _found(x, moved) if isinstance(moved, Tensor) else [_found(x, each) for each in moved]


def join(call: Call) -> Symbol | None:
    """`cat` and `stack`."""
    parts = [each for each in call["tensors"] if isinstance(each, Symbol) or each.numel()]
    first = next(each for each in parts if isinstance(each, Symbol))
    if call.name == "cat" and len(parts) > 1 and call["dim"] % len(first.shape) == first.axis:
        return _with_loops(call, parts, first)
    symbols = [each if isinstance(each, Symbol) else _uniform(each, first) for each in parts]
    if any((each.domain, each.axis) != (first.domain, first.axis) for each in symbols):
        raise NoRuleError
    whole = Combination.beside([affine(each.content, each) for each in symbols])
    starts = np.cumsum([0, *(each.width for each in symbols)])
    positions = [_positions(each, int(start), whole.width) for each, start in zip(symbols, starts, strict=False)]
    side_by_side = Symbol(first.domain, 0, (first.shape[first.axis], whole.width), whole)
    return _found(side_by_side, call.run(call.arguments | {"tensors": positions}))


def _uniform(tensor: Tensor, like: Symbol) -> Symbol:
    return replace(like, shape=tuple(tensor.shape), content=constant(row_of(tensor, tuple(tensor.shape), like.axis)))


def _positions(x: Symbol, start: int, width: int) -> Tensor:
    """Row r's column c holds `r * width + start + c`."""
    rows = np.arange(x.shape[x.axis]).reshape([-1 if axis == x.axis else 1 for axis in range(len(x.shape))])
    return torch.from_numpy(rows * width + start + np.arange(x.width).reshape(x.row_shape))


def _found(x: Symbol, moved: Tensor) -> Symbol | None:
    """The symbol of a tensor of x's positions, which must still have each of x's rows in order along one axis."""
    if not moved.numel():
        return None
    positions, rows = moved.numpy(), x.shape[x.axis]
    for axis in np.flatnonzero(np.array(positions.shape) == rows):
        table = np.moveaxis(positions, axis, 0).reshape(rows, -1)
        if table[0].max() < x.width and (np.diff(table, axis=0) == x.width).all():
            return Symbol(x.domain, int(axis), positions.shape, x.columns(table[0]))
    raise NoRuleError("picking or regrouping rows by their position")


def _with_loops(call: Call, parts: list[Any], arcs: Symbol) -> Symbol:
    """Rows for the arcs, and then a row for each node, as `add_self_loops` makes them."""
    recording, loops, count = call.recording, parts[-1], call.recording.batch.node_ptr[-1]
    if len(parts) != 2 or parts[0] is not arcs or arcs.domain not in _LOOPED or loops.shape[arcs.axis] != count:
        raise NoRuleError("joining rows")
    frame, x = replace(arcs, domain=_LOOPED[arcs.domain], shape=tuple(call.result.shape)), affine(arcs.content, arcs)
    if isinstance(loops, Tensor):
        numbered = (loops.movedim(arcs.axis, -1) == torch.arange(count)).all()
        if numbered and x.selection and x.selection[0] is recording.ends:
            return frame
        loops = _uniform(loops, replace(arcs, domain="node"))
    if (loops.domain, loops.axis) != ("node", arcs.axis):
        raise NoRuleError("joining rows")
    both = WithLoops(recording.operation(x, "arcs"), recording.operation(affine(loops.content, loops), "node"))
    return replace(frame, content=Combination.of(both))
