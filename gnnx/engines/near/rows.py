"""Compiled: a node's values at each stage, remembered by its colour and computed only for a colour not seen before."""

import math
from typing import Any, NamedTuple

import numpy as np

from gnnx.jit import helper, inlined

# A step is (kind, out, width, a, b, w, c): it fills `width` registers from `out`, and its numbers start at weights[w].
INPUT, MARK, LOAD, SENDER, COPY, STORE, ARCS, POST, CONSTANT, ADD, AXPY, DOT, EMBED, DEGREE, SCALE = range(15)
RELU, ELU, TANH, SIGMOID, SUM, MEAN, MAX, GCN, ATTEND = range(15, 24)


class EditedGraph(NamedTuple):
    """The graph being edited, and each node's colour at each stage."""

    label: Any
    marks: Any  # [source, target]: 0 for no arc, else one more than its label
    ins: Any
    in_count: Any
    outs: Any
    out_count: Any
    colours: Any


class Memory(NamedTuple):
    """The stages, and what they have computed.

    `cache` has a direct-mapped table for each stage, from `tables[stage]`. An entry is a colour, read through `keys`,
    and then the stage's columns. `held[stage, node]` is a copy for the colour `held_colour[stage, node]`, which no
    later entry can evict. The last plane of `held` takes the messages along one node's arcs.
    """

    steps: Any
    starts: Any
    widths: Any
    weights: Any
    inputs: Any
    registers: Any
    tables: Any
    masks: Any
    cache: Any
    keys: Any
    held: Any
    held_colour: Any
    missing: Any  # [stage, 0] counts the nodes listed after it


@inlined
def entry(memory: Memory, stage: int, colour: np.uint64) -> int:
    return memory.tables[stage] + np.int64(colour & memory.masks[stage]) * (memory.widths[stage] + 1)


@helper
def compute(memory: Memory, graph: EditedGraph, node: int) -> int:
    """Put a node's last stage in the cache, with whatever that needs. Returns the work done."""
    last, missing, work = len(memory.widths) - 1, memory.missing, 0
    missing[last, 0], missing[last, 1] = 1, node
    for stage in range(last - 1, -1, -1):
        missing[stage, 0] = 0
        for i in range(1, missing[stage + 1, 0] + 1):
            v = missing[stage + 1, i]
            for j in range(graph.in_count[v] + 1):
                u = graph.ins[v, j] if j < graph.in_count[v] else v
                colour = graph.colours[stage, u]
                if memory.held_colour[stage, u] == colour:
                    continue
                memory.held_colour[stage, u], at = colour, entry(memory, stage, colour)
                if memory.keys[at] == colour:
                    _copy(memory.held[stage, u], memory.cache[at + 1 :], memory.widths[stage])
                else:
                    missing[stage, 0] += 1
                    missing[stage, missing[stage, 0]] = u
    for stage in range(last + 1):
        for i in range(1, missing[stage, 0] + 1):
            v = missing[stage, i]
            work += run(memory, graph, stage, v)
            at = entry(memory, stage, graph.colours[stage, v])
            memory.keys[at] = graph.colours[stage, v]
            _copy(memory.cache[at + 1 :], memory.held[stage, v], memory.widths[stage])
    return work


@inlined
def _copy(out: Any, x: Any, width: int) -> None:
    for k in range(width):
        out[k] = x[k]


@inlined
def _add(out: Any, x: Any, share: float, width: int) -> None:
    for k in range(width):
        out[k] += share * x[k]


@helper
def run(memory: Memory, graph: EditedGraph, stage: int, v: int) -> int:
    """One stage for one node, or the head if `stage` is past the last. Returns the work done."""
    steps, registers, held = memory.steps, memory.registers, memory.held
    at, arc, work, degree = memory.starts[stage], 0, 50, graph.in_count[v]
    while at < memory.starts[stage + 1]:
        kind, width, a, b = steps[at, 0], steps[at, 2], steps[at, 3], steps[at, 4]
        out, x, numbers = registers[steps[at, 1] :], registers[a:], memory.weights[steps[at, 5] :]
        work += 8 + width // 4
        if kind == AXPY:
            work += b * width // 8
            for i in range(b):
                if x[i] != 0.0:
                    _add(out, numbers[i * width :], x[i], width)
        elif kind == ADD:
            _add(out, x, 1.0, width)
        elif kind == DOT:
            work += b * width
            for k in range(width):
                total, column = 0.0, numbers[k * b :]
                for i in range(b):
                    total += x[i] * column[i]
                out[k] += total
        elif kind == RELU:
            for k in range(width):
                out[k] = max(x[k], numbers[0] * x[k])
        elif kind == SCALE:
            for k in range(width):
                out[k] = degree * x[k]
        elif kind == MARK:
            for k in range(width):
                out[k] = graph.marks[graph.ins[v, arc], v] == k + 1
        elif kind == ARCS:
            arc, at = 0, at if degree else a - 1
        elif kind == ATTEND:
            _attend(out, held[stage - 1], graph, v, steps[at], numbers, registers)
        elif kind >= SUM:
            _aggregate(out, held[len(held) - 1 if b else stage - 1], graph, v, steps[at])
        elif kind > RELU:
            for k in range(width):
                out[k] = _smooth(kind, x[k])
        else:
            if kind == INPUT:
                x = memory.inputs[graph.label[v]]
            elif kind in (LOAD, SENDER):
                x = held[stage - 1, v if kind == LOAD else graph.ins[v, arc]][a:]
            elif kind in (CONSTANT, EMBED, DEGREE):
                index = 0 if kind == CONSTANT else min(degree if kind == DEGREE else int(x[0] + 0.5), b - 1)
                x = numbers[index * width :]
            elif kind == STORE:
                out = held[stage, v][steps[at, 1] :]
            elif kind == POST:
                x, out, arc = out, held[len(held) - 1, arc], arc + 1
                at = a if arc < degree else at
            _copy(out, x, width)
        at += 1
    return work


@inlined
def _smooth(kind: int, x: float) -> float:
    if kind == ELU:
        return x if x > 0 else math.expm1(x)
    return math.tanh(x) if kind == TANH else 0.5 + 0.5 * math.tanh(0.5 * x)


@inlined
def _looped_degree(graph: EditedGraph, v: int) -> int:
    return graph.in_count[v] + (graph.marks[v, v] == 0)


@inlined
def _aggregate(out: Any, rows: Any, graph: EditedGraph, v: int, step: Any) -> None:
    """Of the in-neighbours' rows from column a or, with b, of the messages that were posted."""
    kind, width, degree = step[0], step[2], graph.in_count[v]
    for k in range(width):
        out[k] = -math.inf if kind == MAX and degree else 0.0
    for j in range(_looped_degree(graph, v) if kind == GCN else degree):
        u = graph.ins[v, j] if j < degree else v
        x = rows[j if step[4] else u][step[3] :]
        if kind == MAX:
            for k in range(width):
                out[k] = max(out[k], x[k])
        else:
            share = 1.0 if kind == SUM else 1.0 / degree
            if kind == GCN:
                share = 1.0 / math.sqrt(_looped_degree(graph, u) * _looped_degree(graph, v))
            _add(out, x, share, width)


@inlined
def _attend(out: Any, rows: Any, graph: EditedGraph, v: int, step: Any, numbers: Any, registers: Any) -> None:
    """A softmax in one pass: what has been summed is scaled down whenever a larger score comes."""
    slope, heads = numbers[0], int(numbers[1])
    width = step[2] // heads
    for head in range(heads):
        part, largest, total = out[head * width :], -math.inf, 0.0
        for j in range(_looped_degree(graph, v)):
            u = graph.ins[v, j] if j < graph.in_count[v] else v
            score = rows[u, step[4] + head] + registers[step[6] + head]
            score = score if score > 0 else slope * score
            top = max(largest, score)
            kept, share = total * math.exp(largest - top), math.exp(score - top)
            largest, total = top, kept + share
            for k in range(width):
                part[k] = ((kept * part[k] if j else 0.0) + share * rows[u, step[3] + head * width + k]) / total
