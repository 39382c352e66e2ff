"""A goal's value on one graph, and its ceiling over all the graphs that share intervals for what is pooled.

The ceiling is the lower of the outputs' intervals and a CROWN bound: an output is carried back through the head, by
back-substitution, as a linear function that lies above it, which is then maximised over the pooled intervals.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gnnx.engines.search.lowering import Lowered
from gnnx.engines.search.machine import Machine, held
from gnnx.engines.search.steps import Instruction, Register
from gnnx.engines.search.vectors import LANES, add, affine, buffer, get, load, packed, padded, put, splat, store
from gnnx.graphs.graph import Floats
from gnnx.jit import Record, Records, helper, inlined, layout, record
from gnnx.network.activations import Elu, Rectifier, Sigmoid, Tanh
from gnnx.network.goal import Goal

CURVATURE: dict[type, float] = {Elu: 1.0, Tanh: 0.77, Sigmoid: 0.1}  # at least the largest |f''|

# A goal owns outputs `first` to `end`. Graphs that score above its `floor` are reported, with their score in `value`.
GOAL = layout("first end centre", "edge_cost distance_cost floor value")

# Addresses of the embedding and the outputs, as numbers and as intervals, and of all `count` coefficients.
READOUT = layout("width embedding outputs embedding_range output_ranges coefficients count work")

# One move of back-substitution, for the coefficients at `own`. It bounds their product with the intervals at `before`,
# or adds to the coefficients at `into`: themselves, their product with `transposed`, or each times a unit's slope.
CONCRETISE, COPY, MULTIPLY, RELAX = range(4)
MOVE = layout("code own into width inputs transposed before after", "slope curvature")


class Goals(NamedTuple):
    readout: Record
    moves: Records
    each: Records


@inlined
def value(readout: Record, goal: Record, edges: int) -> float:
    least = math.inf
    for row in range(goal.first, goal.end):
        least = min(least, get(readout.outputs, row))
    for column in range(readout.width if goal.centre else 0):
        least -= goal.distance_cost * abs(get(readout.embedding, column) - get(goal.centre, column))
    return least - goal.edge_cost * edges


@inlined
def _line(move: Record, unit: int, above: bool) -> tuple[float, float]:
    """The slope and intercept of a line above, or below, a unit's activation f over its pre-activation range [l, u].

    A rectifier is convex, so it lies below its chord, and above both x and `slope * x`, of which the nearer is taken.
    A smooth f lies within max |f''| (u - l)² / 8 of its chord, and between f(l) and f(u).
    """
    low, high = get(move.before, 2 * unit), get(move.before, 2 * unit + 1)
    bottom, top = get(move.after, 2 * unit), get(move.after, 2 * unit + 1)
    span = high - low
    bulge = move.curvature * span * span / 8
    if move.curvature == 0 and not (above and low < 0 < high):
        return (1.0 if high > -low else move.slope), 0.0
    if move.curvature > 0 and (2 * bulge >= top - bottom or span < 1e-6):
        return 0.0, top if above else bottom
    chord = (top - bottom) / span
    return chord, top - chord * high + (bulge if above else -bulge)


@helper
def _back_substituted(readout: Record, moves: Records, row: int) -> float:
    """An upper limit on one output. The outputs' coefficients come first."""
    for block in range(readout.count // LANES):
        store(readout.coefficients, block * LANES, splat(0.0))
    put(readout.coefficients, row, 1.0)
    bound = 0.0
    for index in range(len(moves)):
        move = moves[index]
        if move.code == MULTIPLY:
            affine(move.into, move.into, move.own, move.transposed, move.width, move.inputs, 1.0)
        elif move.code == COPY:
            for block in range((move.width + LANES - 1) // LANES):
                store(move.into, block * LANES, add(load(move.into, block * LANES), load(move.own, block * LANES)))
        elif move.code == RELAX:
            for unit in range(move.width):
                coefficient = get(move.own, unit)
                slope, intercept = _line(move, unit, coefficient > 0)
                put(move.into, unit, get(move.into, unit) + coefficient * slope)
                bound += coefficient * intercept
        else:
            for unit in range(move.width):
                coefficient = get(move.own, unit)
                bound += coefficient * get(move.before, 2 * unit + (coefficient > 0))
        readout.work += move.width * (2 + move.inputs // 10)
    return bound


@inlined
def ceiling(goals: Goals, goal: Record, edges: int) -> float:
    """An upper limit on the goal, worked out only as far as it takes to get under the floor."""
    readout, cost = goals.readout, goal.edge_cost * edges
    for column in range(readout.width if goal.centre else 0):
        centre, ranges = get(goal.centre, column), readout.embedding_range
        cost += goal.distance_cost * max(get(ranges, 2 * column) - centre, centre - get(ranges, 2 * column + 1), 0.0)
    least = math.inf
    for row in range(goal.first, goal.end):
        least = min(least, get(readout.output_ranges, 2 * row + 1) - cost)
    for row in range(goal.first, goal.end if len(goals.moves) else 0):
        if least > goal.floor and get(readout.output_ranges, 2 * row) - cost <= goal.floor:
            least = min(least, _back_substituted(readout, goals.moves, row) - cost)
    return least


class PackedHead:
    """The goals, and the steps between the pools and the outputs, packed once for all threads."""

    def __init__(self, lowering: Lowered, goals: Sequence[Goal]) -> None:
        self._lowering, self._goals = lowering, goals
        self._centres = [None if goal.centre is None else held(goal.centre) for goal in goals]
        self._steps: list[Instruction] = []
        reached = {lowering.outputs: None}
        for step in reversed(lowering.steps):
            if step.out in reached:
                self._steps.append(step)
                reached |= dict.fromkeys(each for each in step.reads if each.rows is None and not step.pools)
        *starts, self._count = np.cumsum([0, *(padded(each.width) for each in reached)]).tolist()
        self._starts: dict[Register, int] = dict(zip(reached, starts, strict=True))
        self._transposed = {step: packed(step.weight.T) for step in self._steps if step.weight is not None}

    def bound_to(self, points: Machine, boxes: Machine) -> tuple[Goals, Floats]:
        """One thread's goals, and the coefficients, which must be kept alive with them."""
        lowering, coefficients = self._lowering, buffer(self._count)
        readout = record(READOUT, coefficients=coefficients.ctypes.data, count=self._count)
        readout["outputs"], readout["output_ranges"] = (each.address(lowering.outputs) for each in (points, boxes))
        if (embedding := lowering.embedding) is not None:
            readout["width"] = embedding.width
            readout["embedding"], readout["embedding_range"] = points.address(embedding), boxes.address(embedding)
        places = {each: coefficients.ctypes.data + coefficients.itemsize * at for each, at in self._starts.items()}
        bends = any(step.function is not None for step in self._steps)
        moves = [move for step in self._steps if bends for move in self._moves(step, places, boxes)]
        return Goals(readout, np.array(moves, dtype=MOVE), self._records()), coefficients

    def _moves(self, step: Instruction, places: dict[Register, int], boxes: Machine) -> list[Record]:
        def move(code: int, register: Register, **more: float) -> Record:
            made = record(MOVE, code=code, own=places[step.out], width=step.out.width, **more)
            made["into"], made["before"] = places.get(register, 0), boxes.address(register)
            return made

        def carried(register: Register) -> Record:
            return move(COPY if register.rows is None else CONCRETISE, register)

        if step.pools:
            return [move(CONCRETISE, step.out)]
        if (function := step.function) is not None:
            shape = (
                {"slope": function.slope}
                if isinstance(function, Rectifier)
                else {"curvature": CURVATURE[type(function)]}
            )
            return [move(RELAX, step.x, after=boxes.address(step.out), **shape)]
        start = [] if step.start.is_zero else [carried(step.start)]
        if step.weight is None:
            return [*start, carried(step.x)]
        return [*start, move(MULTIPLY, step.x, inputs=step.x.width, transposed=self._transposed[step].ctypes.data)]

    def _records(self) -> Records:
        goals = np.zeros(len(self._goals), GOAL)
        goals["end"] = np.cumsum([len(goal.rows) for goal in self._goals])
        goals["first"][1:] = goals["end"][:-1]
        goals["centre"] = [0 if centre is None else centre.ctypes.data for centre in self._centres]
        goals["edge_cost"] = [goal.edge_cost for goal in self._goals]
        goals["distance_cost"] = [goal.distance_cost for goal in self._goals]
        return goals
