"""How to split a subproblem whose linear program did not close it."""

import math

import numpy as np

from gnnx.engines.counting.master import Master, MasterSolution
from gnnx.engines.counting.subproblem import Subproblem

HEAD_SHARE = 0.5  # a unit is split if relaxing the head causes at least this share of the gap
FRACTION = 1e-3  # a count nearer than this to a whole number is taken as whole


def split(master: Master, solution: MasterSolution, subproblem: Subproblem, cutoff: float) -> list[Subproblem]:
    """Two subproblems that cover this one, or none if every unit is exact and the count of every colour is fixed."""
    table, colouring, n = master.table, master.colouring, master.table.nodes
    totals = solution.counts @ master.terms
    before, after = np.split(solution.variables[:-1], 2)
    excess = (
        (after - np.maximum(before, 0.0)) * (solution.pressure + 1e-6) * (subproblem.lower < 0) * (subproblem.upper > 0)
    )
    error = solution.value - table.value(totals)
    loose = excess.max(initial=0.0) > 1e-9
    if loose and error >= HEAD_SHARE * min(solution.value - cutoff, max(1.0, abs(solution.value))):
        return subproblem.split_unit(int(excess.argmax()))
    groups = colouring.groups[:, master.hoods.centre]
    counts = np.bincount(groups.ravel(), np.tile(solution.counts, len(groups)), minlength=colouring.group_count)
    ranges = np.tile([0, n], (len(counts), 1))
    ranges[list(subproblem.counts)] = list(subproblem.counts.values())
    counts = counts.clip(*ranges.T)
    edges = float(np.clip(totals[table.tallies.start], *subproblem.edges))
    for depth, level in enumerate(map(np.unique, groups)):
        fraction = np.abs(counts[level] - counts[level].round())
        if fraction.max() > FRACTION:
            group = int(level[fraction.argmax()])
            return subproblem.split_count(group, math.floor(counts[group]), n)
        if depth == 0 and abs(edges - round(edges)) > FRACTION:
            return subproblem.split_edges(math.floor(edges))
    if loose and error > 1e-6:
        return subproblem.split_unit(int(excess.argmax()))
    for level in map(np.unique, groups):
        spare = counts[level].round() - ranges[level, 0]
        if spare.max() > 0:
            group = int(level[spare.argmax()])
            return subproblem.split_count(group, round(counts[group]) - 1, n)
    return []
