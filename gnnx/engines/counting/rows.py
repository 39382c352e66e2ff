"""The head and the tallies as linear rows, shared by the linear programs and the MILP."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from gnnx.engines.counting.subproblem import Subproblem
from gnnx.engines.counting.terms import Contributions
from gnnx.graphs.graph import Floats, Ints

MARGIN = 1e-9  # relative: computed ranges are widened by this, against rounding


@dataclass(frozen=True, eq=False)
class HeadRows:
    """`lower <= terms @ totals + variables @ v <= upper`, where `totals` are the terms summed over the nodes.

    v holds each unit's input, then each unit's output, then the objective, and lies between `least` and `most`.
    `caps[row]` is the unit whose output the row limits from above, or -1.
    """

    terms: Floats
    variables: Floats
    lower: Floats
    upper: Floats
    caps: Ints
    least: Floats
    most: Floats


def head_rows(table: Contributions, subproblem: Subproblem, objective: tuple[float, float]) -> HeadRows:
    """Exact for a unit whose sign the subproblem decides. Others get the triangle."""
    head, units, low, high = table.head, table.head.units, subproblem.lower, subproblem.upper
    term, variable = np.eye(table.size), np.eye(2 * units + 1)
    before, after = variable[:units], variable[units:-1]
    slope, intercept = _secants(low, high)
    live = np.flatnonzero(high > 0)
    tallies = table.size - table.tallies.start
    reads = -head.links.T @ after
    blocks: list[tuple[ArrayLike, Floats, ArrayLike, ArrayLike, ArrayLike]] = [
        (-term[:units], before + reads[:units], head.bias[:units], head.bias[:units], -1),
        (-term[units : table.driven.stop], variable[-1] + reads[units:], -np.inf, head.bias[units:], -1),
        (0.0, after[live] - before[live], 0.0, np.inf, -1),
        (0.0, after[live] - slope[live, None] * before[live], -np.inf, intercept[live], live),
        (term[table.tallies][:1], np.zeros((1, len(variable))), *subproblem.edges, -1),
        (term[table.tallies][1:], np.zeros((tallies - 1, len(variable))), 1.0, np.inf, -1),
    ]
    count = sum(len(block[1]) for block in blocks)
    rows = HeadRows(
        np.empty((count, table.size)),
        np.empty((count, len(variable))),
        np.empty(count),
        np.empty(count),
        np.empty(count, dtype=np.int64),
        least=np.concatenate([low, np.maximum(low, 0.0), objective[:1]]),
        most=np.concatenate([high, np.maximum(high, 0.0), objective[1:]]),
    )
    start = 0
    for block in blocks:
        at = slice(start, start := start + len(block[1]))
        rows.terms[at], rows.variables[at], rows.lower[at], rows.upper[at], rows.caps[at] = block
    return rows


def tightened(
    table: Contributions, subproblem: Subproblem, largest: Callable[[Floats], Floats], first: bool
) -> Subproblem:
    """Narrow the range of each undecided unit, layer by layer, leaving out the first layer unless `first`.

    `largest` bounds each row of weights times the terms of any one node.
    """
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
    table: Contributions, subproblem: Subproblem, columns: Ints, largest: Callable[[Floats], Floats]
) -> tuple[Floats, Floats]:
    """The range of some of the head's columns, by substituting linear bounds back to the terms."""
    head, low, high = table.head, subproblem.lower, subproblem.upper
    weights = np.zeros((2 * len(columns), table.size))
    weights[np.arange(len(weights)), np.tile(columns, 2)] = np.repeat([1.0, -1.0], len(columns))
    driven, constant = weights[:, table.driven], np.zeros(len(weights))
    direct = driven @ head.links.T
    read = np.flatnonzero(direct.any(axis=0))
    boxed = np.maximum(direct[:, read] * np.maximum(low[read], 0), direct[:, read] * np.maximum(high[read], 0))
    plain = np.where(head.inputs[:, np.tile(columns, 2)].any(axis=0), np.inf, boxed.sum(axis=1) + driven @ head.bias)
    for unit in range(read.max(initial=-1), -1, -1):
        pull = driven @ head.links[unit]
        if high[unit] <= 0 or not pull.any():
            continue
        if low[unit] >= 0:
            driven[:, unit] += pull
            continue
        driven[:, unit] += np.minimum(pull, 0.0) * (high[unit] > -low[unit])
        slope = high[unit] / (high[unit] - low[unit])
        driven[:, unit] += np.maximum(pull, 0.0) * slope
        constant -= np.maximum(pull, 0.0) * slope * low[unit]
    bound = np.minimum(table.nodes * largest(weights) + driven @ head.bias + constant, plain)
    bound += MARGIN * np.maximum(1.0, np.abs(bound))
    return -bound[len(columns) :], bound[: len(columns)]


def _secants(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The line through a ReLU's values at the ends of each range."""
    slope = np.where(low >= 0, 1.0, np.maximum(high, 0.0) / np.maximum(high - low, 1e-300))
    return slope, -slope * np.minimum(low, 0.0)
