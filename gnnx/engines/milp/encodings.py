"""Exact encodings of the piecewise-linear operations. Each takes ranges that hold on every allowed graph."""

import numpy as np

from gnnx.graphs.graph import Floats, Ints
from gnnx.linear.expression import Linear
from gnnx.linear.interval import Interval
from gnnx.linear.program import NOISE, Point, Program


def undecided(span: Interval) -> np.ndarray:
    """Where a range holds both signs, beyond rounding."""
    return np.minimum(-span.lower, span.upper) > NOISE * (span.upper - span.lower)


def rectify(program: Program, before: Linear, span: Interval, leak: float, tuned: bool) -> Linear:
    """`max(before, leak * before)`. If `tuned`, a unit whose sign is decided takes no binary."""
    switched = np.broadcast_to(undecided(span) if tuned else True, before.shape)
    high, low = np.maximum(span.upper, 0.0) * switched, np.maximum(-span.lower, 0.0) * switched
    on = program.binaries("on", switched, lambda at: at(before) > 0)
    above = program.variables("pos", 0.0, high, lambda at: np.maximum(at(before), 0.0))
    below = program.variables("neg", 0.0, low, lambda at: np.maximum(-at(before), 0.0))
    program.equal((above - below - before)[switched], 0.0)
    program.at_most(above, on * high)
    program.at_most(below, (1.0 - on) * low)
    slope = np.where(span.upper > -span.lower, 1.0, leak) * ~switched
    return above - below * leak + program.define("unit", before, span, where=slope > 0) * slope


def product(program: Program, gate: Linear, x: Linear, span: Interval) -> Linear:
    """`gate[:, None] * x`, for gates that are 0 or 1."""
    gate = gate[:, None]
    if not gate.matrix.nnz:
        return x * gate.constant
    if not x.matrix.nnz:
        return gate * x.constant
    lower, upper = np.broadcast_to(span.lower, x.shape), np.broadcast_to(span.upper, x.shape)
    result = program.variables("msg", np.minimum(lower, 0.0), np.maximum(upper, 0.0), lambda at: at(gate) * at(x))
    program.at_most(result, gate * upper)
    program.at_most(gate * lower, result)
    program.at_most(result, x - (1.0 - gate) * lower)
    program.at_most(x - (1.0 - gate) * upper, result)
    return result


def rescale(program: Program, x: Linear, cases: Linear, spans: Interval, factors: Floats) -> Linear:
    """Row v of x times `factors[d]`, where `cases[v]` picks one d, and `spans[v, d]` is then the row's range."""
    if not cases.matrix.nnz:
        return x * (cases.constant @ factors)[:, None]
    picked = cases[:, :, None]
    lower, upper = (np.broadcast_to(end, (*cases.shape, x.shape[1])) for end in (spans.lower, spans.upper))
    parts = program.variables(
        "part", np.minimum(lower, 0.0), np.maximum(upper, 0.0), lambda at: at(picked) * at(x)[:, None]
    )
    program.at_most(parts, picked * upper)
    program.at_most(picked * lower, parts)
    program.equal(parts.sum(axis=1), x)
    return (parts * factors[:, None]).sum(axis=1)


def maximum(program: Program, x: Linear, span: Interval, groups: Ints, present: Linear, filled: Linear) -> Linear:
    """For each group, the columnwise maximum of its rows of x that are `present`; zero where `filled` says none is."""
    shape = (filled.shape[0], x.shape[1])
    present, filled = present[:, None], filled[:, None]
    lower, upper = np.broadcast_to(span.lower, x.shape), np.broadcast_to(span.upper, x.shape)

    def largest(values: Floats) -> Floats:
        result = np.full(shape, -np.inf)
        np.maximum.at(result, groups, values)
        return result

    def peaks(at: Point) -> Floats:
        return np.nan_to_num(largest(np.where(at(present) > 0.5, at(x), -np.inf)), neginf=0.0)

    def winners(at: Point) -> Floats:
        rank = np.where((at(present) > 0.5) & possible, at(x), -np.inf)
        place = np.where((rank == largest(rank)[groups]) & (rank > -np.inf), np.arange(len(groups))[:, None], -1.0)
        return (place >= 0) & (place == largest(place)[groups])

    high = np.nan_to_num(largest(upper), neginf=0.0)
    certain = not present.matrix.nnz
    low = np.nan_to_num(largest(lower) if certain else -largest(-lower), neginf=0.0, posinf=0.0)
    least, most = (low, high) if certain else (np.minimum(low, 0.0), np.maximum(high, 0.0))
    possible = upper >= low[groups]
    result = program.variables("max", least, most, peaks)
    winner = program.binaries("wins", possible, winners)
    program.at_most(winner, present)
    program.equal(winner.grouped(groups, shape[0]), filled)
    program.at_most(x - (1.0 - present) * (upper - least[groups]), result[groups])
    program.at_most(result[groups], x + (1.0 - winner) * (most[groups] - lower))
    program.at_most(result, (winner * upper).grouped(groups, shape[0]))
    program.at_most(filled * low, result)
    return result
