"""Runs a lowered network on one graph, redoing only the nodes within reach of a change."""

import math

import numpy as np

from gnnx.engines.search.bits import NODES, PER_NODE, everyone, lowest, rest, size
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

# AFFINE: start + x @ weight. SUM, MEAN, GCN, EXTREME, ATTEND: start + an aggregate of x over the senders.
# ADD: start + x. Each is then rectified with its `slope`, except ATTEND. The rest are smooth functions of x.
AFFINE, SUM, MEAN, GCN, EXTREME, ATTEND, ADD, ELU, TANH, SIGMOID = range(10)

OPERANDS = ("out", "start", "x", "source", "target")

# An operand is (address, stride, tabled): a node's row is its place in the table if tabled, or else its number.
# A `single` operation is done for node 0 alone. Senders are those heard, and `itself` or `pooled` adds to them.
OPERATION = layout(
    "code hops single itself pooled inputs width weight cost",
    "slope",
    **dict.fromkeys(OPERANDS, (np.int64, 3)),
)

# `reach`: whether the table is indexed by senders as well as by own symbol. `looped`: whether a loop is one of them.
FRAME = layout("changed reach looped symbols", row=(np.int64, (2, NODES)), share=(np.float64, PER_NODE[1]))

_INVERSE = 1 / np.maximum(np.arange(NODES + 1), 1)
_INVERSE_ROOT = np.sqrt(_INVERSE)


@inlined
def _at(frame: Record, operand: Ints, v: int) -> int:
    return operand[0] + operand[1] * frame.row[operand[2], v]


@inlined
def _spread(graph: Record, nodes: int) -> int:
    reached = nodes
    while nodes:
        reached |= graph.tells[lowest(nodes)]
        nodes = rest(nodes)
    return reached


@inlined
def _total(frame: Record, op: Record, senders: int, column: int) -> object:
    total = splat(0.0)
    while senders:
        total = add(total, load(_at(frame, op.x, lowest(senders)), column))
        senders = rest(senders)
    return total


@inlined
def _scaled_total(graph: Record, frame: Record, op: Record, senders: int, column: int) -> object:
    total = splat(0.0)
    while senders:
        u = lowest(senders)
        share = splat(_INVERSE_ROOT[size(graph.hears[u] | 1 << u)])
        total = add_product(share, load(_at(frame, op.x, u), column), total)
        senders = rest(senders)
    return total


@inlined
def _extreme(frame: Record, op: Record, senders: int, column: int) -> object:
    """The largest value in lanes where the weight is 1, and the least where it is -1."""
    sign = load(op.weight, 0)
    best = splat(-math.inf if senders else 0.0)
    while senders:
        best = larger(best, multiply(sign, load(_at(frame, op.x, lowest(senders)), column)))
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
            frame.share[lowest(left)] = score = max(score, op.slope * score)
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
    for column in range(width):
        value = get(x, column)
        if code == ELU:
            value = value if value > 0 else math.exp(value) - 1
        elif code == TANH:
            value = 2 / (1 + math.exp(-2 * value)) - 1
        else:
            value = 1 / (1 + math.exp(-value))
        put(out, column, value)


@inlined
def _apply(graph: Record, frame: Record, op: Record, v: int) -> None:
    code, width, slope, column = op.code, op.width, op.slope, 0
    out, start = _at(frame, op.out, v), _at(frame, op.start, v)
    senders = everyone(graph.nodes) if op.pooled else graph.hears[v] | op.itself << v
    if code == AFFINE:
        affine(out, start, _at(frame, op.x, v), op.weight, op.inputs, width, slope)
    elif code <= MEAN:
        scale = splat(_INVERSE[size(senders)] if code == MEAN else 1.0)
        while column < width:
            total = _total(frame, op, senders, column)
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
                term = _extreme(frame, op, senders, column)
            else:
                term = load(_at(frame, op.x, v), column)
            store(out, column, rectify(add(term, load(start, column)), slope))
            column += LANES


@helper
def forward(graph: Record, frame: Record, ops: Records, step: Ints) -> int:
    """Bring every row up to date with the nodes in `frame.changed`, and return the work done.

    `step[m, s]` numbers the multiset m of symbols with s added.
    """
    hops, dirty = frame.reach, frame.changed
    frame.changed = 0
    dirty = nodes = _spread(graph, dirty) if hops else dirty
    work = 8 * size(nodes)
    while nodes:
        v = lowest(nodes)
        nodes = rest(nodes)
        heard, senders = 0, graph.hears[v] & ~((1 - frame.looped) << v) if hops else 0
        if frame.symbols == 1:
            heard, senders = size(senders), 0
        while senders:
            heard = step[heard, graph.symbol[lowest(senders)]]
            senders = rest(senders)
        frame.row[1, v] = heard * frame.symbols + graph.symbol[v]
    for index in range(len(ops)):
        op = ops[index]
        while hops < op.hops:
            hops, dirty = hops + 1, _spread(graph, dirty)
        nodes = 1 if op.single else dirty
        work += op.cost * size(nodes)
        while nodes:
            _apply(graph, frame, op, lowest(nodes))
            nodes = rest(nodes)
    return work
