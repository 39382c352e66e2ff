"""How to split a region whose linear program did not close it."""

import math

import numpy as np

from gnnx.engines.counting.master import Master, Solution
from gnnx.engines.counting.region import Region

HEAD_SHARE = 0.5  # a unit is split if relaxing the head causes at least this share of the gap
FRACTION = 1e-3  # a count nearer than this to a whole number is taken as whole


def split(master: Master, solution: Solution, region: Region, cutoff: float) -> list[Region]:
    """Two regions that cover this one, or none if every unit is exact and the count of every colour is fixed."""
    table, palette, n = master.table, master.palette, master.table.nodes
    totals = solution.counts @ master.terms
    before, after = np.split(solution.variables[:-1], 2)
    excess = (after - np.maximum(before, 0.0)) * (solution.pressure + 1e-6) * (region.lower < 0) * (region.upper > 0)
    error = solution.value - table.value(totals)
    loose = excess.max(initial=0.0) > 1e-9
    if loose and error >= HEAD_SHARE * min(solution.value - cutoff, max(1.0, abs(solution.value))):
        return region.split_unit(int(excess.argmax()))
    groups = palette.groups[:, master.kinds.centre]
    counts = np.bincount(groups.ravel(), np.tile(solution.counts, len(groups)), minlength=palette.group_count)
    ranges = np.tile([0, n], (len(counts), 1))
    ranges[list(region.counts)] = list(region.counts.values())
    counts = counts.clip(*ranges.T)
    edges = float(np.clip(totals[table.tallies.start], *region.edges))
    for depth, level in enumerate(map(np.unique, groups)):
        fraction = np.abs(counts[level] - counts[level].round())
        if fraction.max() > FRACTION:
            group = int(level[fraction.argmax()])
            return region.split_count(group, math.floor(counts[group]), n)
        if depth == 0 and abs(edges - round(edges)) > FRACTION:
            return region.split_edges(math.floor(edges))
    if loose and error > 1e-6:
        return region.split_unit(int(excess.argmax()))
    for level in map(np.unique, groups):
        spare = counts[level].round() - ranges[level, 0]
        if spare.max() > 0:
            group = int(level[spare.argmax()])
            return region.split_count(group, round(counts[group]) - 1, n)
    return []
