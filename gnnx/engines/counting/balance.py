"""Balance rows: there are as many edges from one group of colours to another as there are back.

The row between groups p and q has the key `p * palette.group_count + q`, with p < q if they are of one level.
"""

import numpy as np
from scipy import sparse

from gnnx.engines.counting.palette import Kinds, Palette
from gnnx.graphs.graph import Floats, Ints

Family = tuple[int, int]


def entries(palette: Palette, kinds: Kinds, family: Family) -> tuple[Ints, Ints, Floats]:
    """The key, kind and coefficient of every entry in the rows between two levels. Repeats add up."""
    kind, own, other = kinds.arcs()
    first, second = palette.groups[family[0]], palette.groups[family[1]]
    p, q = np.append(first[own], first[other]), np.append(second[other], second[own])
    keep = (p < q) | (family[0] != family[1])
    return (p * palette.group_count + q)[keep], np.tile(kind, 2)[keep], np.repeat([1.0, -1.0], len(kind))[keep]


def matrix(palette: Palette, kinds: Kinds, keys: Ints, families: list[Family]) -> sparse.csr_array:
    """The rows with these keys, with a column for each kind."""
    if not len(keys):
        return sparse.csr_array((0, len(kinds)))
    key, kind, sign = map(np.concatenate, zip(*(entries(palette, kinds, family) for family in families), strict=True))
    order = np.argsort(keys)
    row = order[np.minimum(np.searchsorted(keys[order], key), len(keys) - 1)]
    held = keys[row] == key
    return sparse.csr_array((sign[held], (row[held], kind[held])), shape=(len(keys), len(kinds)))


def broken(palette: Palette, kinds: Kinds, counts: Floats, held: Ints) -> Ints:
    """The keys of rows, other than those `held`, that the counts break, from the coarsest family that has any."""
    for family in palette.families:
        key, kind, sign = entries(palette, kinds, family)
        keys, row = np.unique(key, return_inverse=True)
        fresh = np.setdiff1d(keys[np.abs(np.bincount(row, sign * counts[kind])) > 1e-6], held)
        if len(fresh):
            return fresh
    return held[:0]


def arc_prices(palette: Palette, keys: Ints, prices: Floats) -> Floats:
    """The rows, weighed and summed, as a table D: an arc from colour c to d earns `D[c, shade(d)] - D[d, shade(c)]`."""
    shades, shade_count = shade(palette), int(shade(palette).max()) + 1
    table = np.zeros((palette.group_count, shade_count))
    table[np.divmod(keys, palette.group_count)] = prices
    member = np.zeros(shade_count, dtype=np.int64)
    member[shades] = np.arange(palette.colours)
    return np.asarray(sum(table[:, palette.groups[b, member]][palette.groups[a]] for a, b in palette.families))


def shade(palette: Palette) -> Ints:
    """The group of each colour at the finest level that is on the right of any family."""
    return palette.groups[palette.families[-1][1]]
