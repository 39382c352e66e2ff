"""A goal's value on one graph, and its ceiling over all the graphs that share an interval for the embedding."""

import math

import numpy as np

from gnnx.engines.search.machine import Machine, held
from gnnx.engines.search.program import SLOPES, Readout
from gnnx.engines.search.vectors import affine, buffer, get, packed, put
from gnnx.graphs.graph import Floats
from gnnx.jit import Record, Records, helper, inlined, layout, record
from gnnx.network.goal import Goal
from gnnx.network.layers import Network

CURVATURE = {"elu": 1.0, "tanh": 0.77, "sigmoid": 0.1}  # at least the largest second derivative

# A goal owns outputs `first` to `end`. Graphs that score above its `floor` are reported, with their score in `value`.
GOAL = layout("first end centre", "edge_cost distance_cost floor value")

# Addresses: the embedding and outputs as numbers and as intervals; the last layer, a row an output; and scratch rows.
HEAD = layout("width last_width embedding outputs embedding_range output_ranges rows biases first last scaled work")

# A hidden layer. `leaving`, `entering` and `skipped` are the coefficients on its output, its input and what it adds.
HIDDEN = layout("inputs width before after transposed bias leaving entering skipped", "slope curvature")


@inlined
def value(head: Record, goal: Record, edges: int) -> float:
    least = math.inf
    for row in range(goal.first, goal.end):
        least = min(least, get(head.outputs, row))
    for column in range(head.width if goal.centre else 0):
        least -= goal.distance_cost * abs(get(head.embedding, column) - get(goal.centre, column))
    return least - goal.edge_cost * edges


@inlined
def _line(layer: Record, unit: int, above: bool) -> tuple[float, float]:
    """The slope and intercept of a line above, or below, a unit's activation over its range."""
    low, high = get(layer.before, 2 * unit), get(layer.before, 2 * unit + 1)
    bottom, top = get(layer.after, 2 * unit), get(layer.after, 2 * unit + 1)
    span = high - low
    if layer.curvature > 0:
        bulge = layer.curvature * span * span / 8
        if 2 * bulge >= top - bottom or span < 1e-6:
            return 0.0, top if above else bottom
        chord = (top - bottom) / span
        return chord, top - chord * high + (bulge if above else -bulge)
    if above and low < 0 < high:
        chord = (top - bottom) / span
        return chord, top - chord * high
    return (1.0 if high > -low else layer.slope), 0.0


@helper
def _linear_bound(head: Record, hidden: Records, row: int) -> float:
    """Carry one output back through the head as a linear function above it, and maximise that over the embedding."""
    for index in range(len(hidden)):
        for unit in range(hidden[index].inputs):
            put(hidden[index].entering, unit, 0.0)
    for unit in range(head.last_width):
        put(head.last, unit, get(head.rows, row * head.last_width + unit))
    bound = get(head.biases, row)
    for index in range(len(hidden) - 1, -1, -1):
        layer = hidden[index]
        for unit in range(layer.width):
            coefficient = get(layer.leaving, unit)
            if layer.skipped:
                put(layer.skipped, unit, get(layer.skipped, unit) + coefficient)
            slope, intercept = _line(layer, unit, coefficient > 0)
            put(head.scaled, unit, coefficient * slope)
            bound += coefficient * (slope * get(layer.bias, unit) + intercept)
        affine(layer.entering, layer.entering, head.scaled, layer.transposed, layer.width, layer.inputs, 1.0)
        head.work += layer.width * (6 + layer.inputs // 10)
    for column in range(head.width):
        coefficient = get(head.first, column)
        bound += coefficient * get(head.embedding_range, 2 * column + (coefficient > 0))
    head.work += 2 * head.width
    return bound


@inlined
def ceiling(head: Record, hidden: Records, goal: Record, edges: int) -> float:
    """An upper limit on the goal, worked out only as far as it takes to get under the floor."""
    cost = goal.edge_cost * edges
    for column in range(head.width if goal.centre else 0):
        centre = get(goal.centre, column)
        outside = max(
            get(head.embedding_range, 2 * column) - centre, centre - get(head.embedding_range, 2 * column + 1)
        )
        cost += goal.distance_cost * max(outside, 0.0)
    least = math.inf
    for row in range(goal.first, goal.end):
        least = min(least, get(head.output_ranges, 2 * row + 1) - cost)
    for row in range(goal.first, goal.end if len(hidden) else 0):
        if least > goal.floor and get(head.output_ranges, 2 * row) - cost <= goal.floor:
            least = min(least, _linear_bound(head, hidden, row) - cost)
    return least


class Objective:
    """The goals and the head, packed once for all threads. The network's outputs are the goals' rows, in order."""

    def __init__(self, network: Network, goals: tuple[Goal, ...]) -> None:
        *self._layers, last = network.head
        self._goals = goals
        self._rows, self._biases = held(last.weight.T), held(last.bias)
        self._hidden = [(packed(layer.weight.T), held(layer.bias)) for layer in self._layers]
        self._centres = [None if goal.centre is None else held(goal.centre) for goal in goals]

    def goals(self) -> Records:
        goals = np.zeros(len(self._goals), GOAL)
        goals["end"] = np.cumsum([len(goal.rows) for goal in self._goals])
        goals["first"][1:] = goals["end"][:-1]
        goals["centre"] = [0 if centre is None else centre.ctypes.data for centre in self._centres]
        goals["edge_cost"] = [goal.edge_cost for goal in self._goals]
        goals["distance_cost"] = [goal.distance_cost for goal in self._goals]
        return goals

    def head(
        self, points: Machine, plain: Readout, boxes: Machine, exposed: Readout
    ) -> tuple[Record, Records, list[Floats]]:
        """One thread's head and hidden layers, and the scratch rows that must be kept alive with them."""
        widths = [plain.embedding.width, *(layer.width for layer in self._layers)]
        scratch = [buffer(width) for width in (*widths, max(widths))]
        *states, scaled = (row.ctypes.data for row in scratch)
        head = record(HEAD, width=widths[0], last_width=widths[-1], first=states[0], last=states[-1], scaled=scaled)
        head["rows"], head["biases"] = self._rows.ctypes.data, self._biases.ctypes.data
        head["embedding"], head["outputs"] = points.address(plain.embedding), points.address(plain.outputs)
        head["embedding_range"], head["output_ranges"] = map(boxes.address, (exposed.embedding, exposed.outputs))
        hidden = np.zeros(len(self._layers), HIDDEN)
        hidden["inputs"], hidden["width"] = widths[:-1], widths[1:]
        hidden["entering"], hidden["leaving"] = states[:-1], states[1:]
        for entry, layer, arrays, values in zip(hidden, self._layers, self._hidden, exposed.activations, strict=True):
            entry["transposed"], entry["bias"] = (array.ctypes.data for array in arrays)
            entry["before"], entry["after"] = map(boxes.address, values)
            entry["skipped"] = 0 if layer.skip is None else states[layer.skip]
            entry["slope"], entry["curvature"] = SLOPES.get(layer.activation, 0), CURVATURE.get(layer.activation, 0)
        return head, hidden, scratch
