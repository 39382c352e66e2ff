"""The head and the tallies as linear rows, shared by the master program and the MILP.

For a pre-activation z in [l, u] with l < 0 < u, the output y = relu(z) is relaxed to the triangle

    y >= 0,    y >= z,    y <= u (z - l) / (u - l),

which is its convex hull. A unit whose sign is decided is exact.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from gnnx.engines.counting.subproblem import Subproblem
from gnnx.engines.counting.terms import Contributions
from gnnx.graphs.graph import Floats, Ints
from gnnx.linear.interval import Interval
from gnnx.linear.program import power_of_two
from gnnx.network.activations import Rectifier

MARGIN = 1e-9  # relative: computed ranges are widened by this, against rounding
WEIGHT = 4.0  # of the head's rows, so that breaking one costs the master program more than it can gain
SMALLEST = 1e-6  # relative: no quantity is scaled as if its range were narrower than this

Largest = Callable[[Floats], Floats]
"""For each row of weights, a limit on its product with the terms of any one node."""


@dataclass(frozen=True, eq=False)
class HeadScale:
    """The objective lies between `least` and `most`. It is measured in `unit`s, and each ReLU in its own of `units`.

    They are chosen so that one node adds about 1 to each, whatever the size of the weights.
    """

    least: float
    most: float
    unit: float
    units: Floats

    @classmethod
    def of(cls, table: Contributions, whole: Subproblem, largest: Largest) -> "HeadScale":
        low, high = column_ranges(table, whole, np.arange(table.head.units, len(table.head.bias)), largest)
        least, most = float(low.min()), float(high.min())
        span = max(1.0, most - least, SMALLEST * abs(most))
        sizes = np.maximum(np.maximum(-whole.lower, whole.upper), SMALLEST)
        return cls(least, most, float(power_of_two(span / table.nodes)), power_of_two(sizes / table.nodes))


@dataclass(frozen=True, eq=False)
class HeadRows:
    """`lower <= terms @ totals + variables @ v <= upper`, where `totals` are the terms summed over the nodes.

    v lies between `least` and `most`. It holds each unit's pre-activation, each unit's output, the number of each ring
    system, and the objective in multiples of `unit`. `caps[row]` is the unit whose secant the row is, or -1.
    """

    terms: Floats
    variables: Floats
    lower: Floats
    upper: Floats
    caps: Ints
    least: Floats
    most: Floats
    unit: float


def head_rows(table: Contributions, subproblem: Subproblem, scale: HeadScale) -> HeadRows:
    head, units, limits = table.head, table.head.units, table.limits
    low, high = subproblem.lower / scale.units, subproblem.upper / scale.units
    term, variable = np.eye(table.size), np.eye(2 * units + len(subproblem.systems) + 1)
    before, after, systems = variable[:units], variable[units : 2 * units], variable[2 * units : -1]
    lines, live = Rectifier().lines(Interval(low, high)), np.flatnonzero(high > 0)
    sizes = np.append(scale.units, np.full(len(head.bias) - units, scale.unit)) / WEIGHT
    driven, bias = term[table.driven] / sizes[:, None], head.bias / sizes
    reads = (head.links[live].T * scale.units[live] / sizes[:, None]) @ after[live]
    least, most = np.append(subproblem.edges[0], limits.lower), np.append(subproblem.edges[1], limits.upper)
    blocks: list[tuple[ArrayLike, Floats, ArrayLike, ArrayLike, ArrayLike]] = [
        (-driven[:units], WEIGHT * before - reads[:units], bias[:units], bias[:units], -1),
        (-driven[units:], WEIGHT * variable[-1] - reads[units:], -np.inf, bias[units:], -1),
        (0.0, after[live] - before[live], 0.0, np.inf, -1),
        (0.0, after[live] - lines.upper_slope[live, None] * before[live], -np.inf, lines.upper_offset[live], live),
        (term[table.tallies], np.vstack([0 * variable[0], limits.systems @ systems]), least, most, -1),
    ]
    count = sum(len(block[1]) for block in blocks)
    rows = HeadRows(
        np.empty((count, table.size)),
        np.empty((count, len(variable))),
        np.empty(count),
        np.empty(count),
        np.empty(count, dtype=np.int64),
        least=np.concatenate([low, np.maximum(low, 0.0), subproblem.systems[:, 0], [scale.least / scale.unit]]),
        most=np.concatenate([high, np.maximum(high, 0.0), subproblem.systems[:, 1], [scale.most / scale.unit]]),
        unit=scale.unit,
    )
    start = 0
    for block in blocks:
        at = slice(start, start := start + len(block[1]))
        rows.terms[at], rows.variables[at], rows.lower[at], rows.upper[at], rows.caps[at] = block
    return rows


def tightened(table: Contributions, subproblem: Subproblem, largest: Largest, first: bool) -> Subproblem:
    """Narrow the range of each undecided unit, layer by layer, leaving out the first layer unless `first`."""
    head, units = table.head, table.head.units
    depth = np.zeros(units, dtype=np.int64)
    for unit in np.flatnonzero(~head.first):
        depth[unit] = 1 + depth[head.links[:, unit] != 0].max()
    for layer in range(0 if first else 1, depth.max(initial=0) + 1):
        chosen = np.flatnonzero((depth == layer) & (subproblem.lower < 0) & (subproblem.upper > 0))
        if len(chosen):
            low, high = column_ranges(table, subproblem, chosen, largest)
            lower, upper = subproblem.lower.copy(), subproblem.upper.copy()
            lower[chosen], upper[chosen] = np.maximum(lower[chosen], low), np.minimum(upper[chosen], high)
            subproblem = replace(subproblem, lower=lower, upper=upper)
    return subproblem


def column_ranges(
    table: Contributions, subproblem: Subproblem, columns: Ints, largest: Largest
) -> tuple[Floats, Floats]:
    """The range of some of the head's columns, by back-substitution as in CROWN, or by intervals if that is tighter.

    Replacing each ReLU, last first, by a line above or below it leaves `w @ totals + c`, and that is at most
    `n max(w @ terms) + c`.
    """
    head = table.head
    low, high = (np.where(np.isfinite(end), end, 0.0) for end in (subproblem.lower, subproblem.upper))  # not yet read
    lines, signed = Rectifier().lines(Interval(low, high)), np.tile(columns, 2)
    weights = np.zeros((len(signed), table.size))
    weights[np.arange(len(weights)), signed] = np.repeat([1.0, -1.0], len(columns))
    driven, constant = weights[:, table.driven], np.zeros(len(weights))
    direct = driven @ head.links.T
    boxed = np.maximum(direct * np.maximum(low, 0), direct * np.maximum(high, 0)).sum(axis=1) + driven @ head.bias
    for unit in range(np.flatnonzero(direct.any(axis=0)).max(initial=-1), -1, -1):
        if high[unit] > 0 and (factor := driven @ head.links[unit]).any():
            above, below = np.maximum(factor, 0.0), np.minimum(factor, 0.0)
            driven[:, unit] += above * lines.upper_slope[unit] + below * lines.lower_slope[unit]
            constant += above * lines.upper_offset[unit] + below * lines.lower_offset[unit]
    summed = table.nodes * largest(weights)
    rounding = MARGIN * np.maximum(1.0, np.abs(summed) + np.abs(driven) @ np.abs(head.bias) + np.abs(constant))
    bound = np.minimum(
        summed + driven @ head.bias + constant, np.where(head.inputs[:, signed].any(axis=0), np.inf, boxed)
    )
    return -(bound + rounding)[len(columns) :], (bound + rounding)[: len(columns)]
