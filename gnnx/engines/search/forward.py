"""Runs a lowered network on one graph, redoing only the nodes within reach of a change."""

import math
from typing import NamedTuple

import numpy as np

from gnnx.engines.search.bits import NODES, everyone, lowest, rest, size
from gnnx.engines.search.vectors import (
    LANES,
    add,
    add_product,
    affine,
    get,
    larger,
    load,
    multiply,
    put,
    rectify,
    splat,
    store,
)
from gnnx.graphs.graph import Ints
from gnnx.jit import Record, Records, helper, inlined, layout

# The kinds of `Instruction`. Each is then rectified with its `slope`, but ATTEND. The rest are smooth functions of x.
AFFINE, SUM, MEAN, GCN, EXTREME, ATTEND, DEGREE, ADD, ELU, TANH, SIGMOID = range(11)

# An operand is (address, stride, tabled, end): a node's row is its place in the table if tabled, or else its number.
# An arc has its OWN row, or that of its edge's LABEL, of its SOURCE or of its TARGET.
OPERANDS = ("out", "start", "x", "source", "target")
OWN, LABEL, SOURCE, TARGET = range(4)
EVERYWHERE = -1  # the hops of an operation that any change reaches

# A `single` operation is done for node 0 alone, and a `per_arc` one for each arc into a node. An aggregate runs over
# the in-neighbours, with `itself` too, or over all nodes if `pooled`. Its x lies `block` further on for each node.
OPERATION = layout(
    "code hops single per_arc itself pooled block inputs width weight cost",
    "slope",
    **dict.fromkeys(OPERANDS, (np.int64, 4)),
)

# `reach`: whether the table is indexed by in-neighbours as well as by own symbol. `looped`: whether a loop counts.
FRAME = layout("changed rewired reach looped symbols", row=(np.int64, (2, NODES)), share=(np.float64, NODES))

_INVERSE = 1 / np.maximum(np.arange(NODES + 1), 1)
_INVERSE_ROOT = np.sqrt(_INVERSE)


class Pass(NamedTuple):
    """One thread's operations. `step[m, s]` numbers the multiset m of symbols with s added."""

    frame: Record
    ops: Records
    step: Ints


@inlined
def _at(frame: Record, operand: Ints, v: int) -> int:
    return operand[0] + operand[1] * frame.row[operand[2], v]


@inlined
def _at_arc(graph: Record, frame: Record, operand: Ints, u: int, v: int) -> int:
    if operand[3] >= SOURCE:
        return _at(frame, operand, u if operand[3] == SOURCE else v)
    return operand[0] + operand[1] * (graph.edge_label[v, u] if operand[3] == LABEL else v * graph.nodes + u)


@inlined
def _spread(graph: Record, nodes: int) -> int:
    reached = nodes
    while nodes:
        reached |= graph.outs[lowest(nodes)]
        nodes = rest(nodes)
    return reached


@inlined
def _total(frame: Record, op: Record, v: int, senders: int, column: int) -> object:
    total = splat(0.0)
    while senders:
        total = add(total, load(_at(frame, op.x, lowest(senders)) + op.block * v, column))
        senders = rest(senders)
    return total


@inlined
def _scaled_total(graph: Record, frame: Record, op: Record, senders: int, column: int) -> object:
    total = splat(0.0)
    while senders:
        u = lowest(senders)
        share = splat(_INVERSE_ROOT[size(graph.ins[u] | 1 << u)])
        total = add_product(share, load(_at(frame, op.x, u), column), total)
        senders = rest(senders)
    return total


@inlined
def _extreme(frame: Record, op: Record, v: int, senders: int, column: int) -> object:
    """The largest value in lanes where the weight is 1, and the least where it is -1."""
    sign = load(op.weight, 0)
    best = splat(-math.inf if senders else 0.0)
    while senders:
        best = larger(best, multiply(sign, load(_at(frame, op.x, lowest(senders)) + op.block * v, column)))
        senders = rest(senders)
    return multiply(sign, best)


@helper
def _attend(frame: Record, op: Record, v: int, senders: int) -> None:
    """`inputs` is the number of heads. They go in order, so each overwrites the last one's overhang."""
    span = op.width // op.inputs
    for head in range(op.inputs):
        own, top, left = get(_at(frame, op.target, v), head), -math.inf, senders
        while left:
            score = own + get(_at(frame, op.source, lowest(left)), head)
            frame.share[lowest(left)] = score = score if score > 0 else op.slope * score
            top, left = max(top, score), rest(left)
        whole, left = 0.0, senders
        while left:
            frame.share[lowest(left)] = share = math.exp(frame.share[lowest(left)] - top)
            whole, left = whole + share, rest(left)
        column = head * span
        while column < (head + 1) * span:
            total, left = splat(0.0), senders
            while left:
                total = add_product(
                    splat(frame.share[lowest(left)]), load(_at(frame, op.x, lowest(left)), column), total
                )
                left = rest(left)
            start = load(_at(frame, op.start, v), column)
            store(_at(frame, op.out, v), column, add_product(total, splat(1 / whole), start))
            column += LANES


@helper
def _curve(code: int, out: int, x: int, width: int) -> None:
    """`exp` is the quickest, but near zero it would lose the digits that a large weight may later bring out."""
    for column in range(width):
        value = get(x, column)
        if code == ELU:
            value = value if value > 0 else math.expm1(value) if value > -0.05 else math.exp(value) - 1
        elif code == TANH:
            value = math.tanh(value) if abs(value) < 0.05 else 2 / (1 + math.exp(-2 * value)) - 1
        else:
            value = 1 / (1 + math.exp(-value))
        put(out, column, value)


@inlined
def _apply(graph: Record, frame: Record, op: Record, v: int) -> None:
    code, width, slope, column = op.code, op.width, op.slope, 0
    out, start = _at(frame, op.out, v), _at(frame, op.start, v)
    senders = everyone(graph.nodes) if op.pooled else graph.ins[v] | op.itself << v
    if code == AFFINE:
        affine(out, start, _at(frame, op.x, v), op.weight, op.inputs, width, slope)
    elif code <= MEAN:
        scale = splat(_INVERSE[size(senders)] if code == MEAN else 1.0)
        while column < width:
            total = _total(frame, op, v, senders, column)
            store(out, column, rectify(add_product(total, scale, load(start, column)), slope))
            column += LANES
    elif code == ATTEND:
        _attend(frame, op, v, senders)
    elif code > ADD:
        _curve(code, out, _at(frame, op.x, v), width)
    else:
        while column < width:
            if code == GCN:
                term = multiply(_scaled_total(graph, frame, op, senders, column), splat(_INVERSE_ROOT[size(senders)]))
            elif code == EXTREME:
                term = _extreme(frame, op, v, senders, column)
            elif code == DEGREE:
                term = load(op.weight + op.block * min(size(senders), op.inputs), column)
            else:
                term = load(_at(frame, op.x, v), column)
            store(out, column, rectify(add(term, load(start, column)), slope))
            column += LANES


@helper
def _apply_to_arcs(graph: Record, frame: Record, op: Record, v: int) -> None:
    sources = graph.ins[v]
    while sources:
        u, sources, column = lowest(sources), rest(sources), 0
        out, x = _at_arc(graph, frame, op.out, u, v), _at_arc(graph, frame, op.x, u, v)
        start = _at_arc(graph, frame, op.start, u, v)
        if op.code == AFFINE:
            affine(out, start, x, op.weight, op.inputs, op.width, op.slope)
        elif op.code > ADD:
            _curve(op.code, out, x, op.width)
        else:
            while column < op.width:
                store(out, column, rectify(add(load(x, column), load(start, column)), op.slope))
                column += LANES


@inlined
def _look_up(graph: Record, frame: Record, step: Ints, v: int) -> None:
    """Find v's row of the table."""
    multiset, senders = 0, graph.ins[v] & ~((1 - frame.looped) << v) if frame.reach else 0
    if frame.symbols == 1:
        multiset, senders = size(senders), 0
    while senders:
        multiset = step[multiset, graph.label[lowest(senders)]]
        senders = rest(senders)
    frame.row[1, v] = multiset * frame.symbols + graph.label[v]


@helper
def forward(graph: Record, run: Pass) -> int:
    """Bring every row up to date with the nodes in `frame.changed` and `frame.rewired`, and return the work done."""
    frame, ops = run.frame, run.ops
    hops, dirty = 1, _spread(graph, frame.changed) | frame.rewired
    nodes = dirty if frame.reach else frame.changed
    frame.changed = frame.rewired = 0
    work = 8 * size(nodes)
    while nodes:
        _look_up(graph, frame, run.step, lowest(nodes))
        nodes = rest(nodes)
    for index in range(len(ops)):
        op = ops[index]
        while hops < op.hops:
            hops, dirty = hops + 1, _spread(graph, dirty)
        nodes = 1 if op.single else everyone(graph.nodes) if op.hops == EVERYWHERE else dirty
        work += op.cost * size(nodes)
        while nodes:
            if op.per_arc:
                _apply_to_arcs(graph, frame, op, lowest(nodes))
            else:
                _apply(graph, frame, op, lowest(nodes))
            nodes = rest(nodes)
    return work
