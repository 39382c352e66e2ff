"""How to split a subproblem whose master program did not close it."""

import math

import numpy as np

from gnnx.engines.counting.master import Master, MasterSolution
from gnnx.engines.counting.subproblem import Subproblem
from gnnx.graphs.graph import Floats

HEAD_SHARE = 0.5  # a unit is split if relaxing the head causes at least this share of the gap
FRACTION = 1e-3  # a count nearer than this to a whole number is taken as whole


def split(master: Master, solution: MasterSolution, subproblem: Subproblem, cutoff: float) -> list[Subproblem]:
    """Two subproblems that cover this one, or none if every unit is exact and the count of every colour is fixed.

    The unit to split is the one whose relaxed output, weighed by its secant's dual, lies farthest above its ReLU.
    """
    units, totals = len(subproblem.lower), solution.counts @ master.terms
    before, after, systems = np.split(solution.variables[:-1], [units, 2 * units])
    undecided = (subproblem.lower < 0) & (subproblem.upper > 0)
    excess = (after - np.maximum(before, 0.0)) * (solution.secant_duals + 1e-6) * undecided
    error = (solution.value - master.table.value(totals)) * (excess.max(initial=0.0) > 1e-9)
    size = max(1.0, abs(solution.value))
    if error > 0 and error >= HEAD_SHARE * min(solution.value - cutoff, size):
        return subproblem.split_unit(int(excess.argmax()))
    if (system := _fractional(systems)) is not None:
        return subproblem.split_system(system, math.floor(systems[system]))
    groups, n = master.scheme.groups, master.table.nodes
    ranges = np.tile([0, n], (master.scheme.group_count, 1))
    ranges[list(subproblem.counts)] = list(subproblem.counts.values())
    members = groups[:, master.hoods.centre].ravel()
    counts = np.bincount(members, np.tile(solution.counts, len(groups)), len(ranges)).clip(*ranges.T)
    edges = float(np.clip(totals[master.table.tallies.start], *subproblem.edges))
    for depth, level in enumerate(map(np.unique, groups)):
        if (place := _fractional(counts[level])) is not None:
            return subproblem.split_count(int(level[place]), math.floor(counts[level[place]]), n)
        if depth == 0 and abs(edges - round(edges)) > FRACTION:
            return subproblem.split_edges(math.floor(edges))
    if error > 1e-7 * size:
        return subproblem.split_unit(int(excess.argmax()))
    for level in map(np.unique, groups):
        spare = counts[level].round() - ranges[level, 0]
        if spare.max() > 0:
            group = int(level[spare.argmax()])
            return subproblem.split_count(group, round(counts[group]) - 1, n)
    return []


def _fractional(counts: Floats) -> int | None:
    """Which count is farthest from whole, if any is."""
    fraction = np.abs(counts - counts.round())
    return int(fraction.argmax()) if fraction.max(initial=0.0) > FRACTION else None
