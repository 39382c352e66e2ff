"""Balance rows: there are as many edges from one group of colours to another as there are back.

The row between groups p and q has the key `p * colouring.group_count + q`, with p < q if they are of one level.
"""

import numpy as np
from scipy import sparse

from gnnx.engines.counting.colours import Colouring, Neighbourhoods
from gnnx.graphs.graph import Floats, Ints

Family = tuple[int, int]


def entries(colouring: Colouring, hoods: Neighbourhoods, family: Family) -> tuple[Ints, Ints, Floats]:
    """The key, neighbourhood and coefficient of every entry in the rows between two levels. Repeats add up."""
    hood, own, other = hoods.arcs()
    first, second = colouring.groups[family[0]], colouring.groups[family[1]]
    p, q = np.append(first[own], first[other]), np.append(second[other], second[own])
    keep = (p < q) | (family[0] != family[1])
    return (p * colouring.group_count + q)[keep], np.tile(hood, 2)[keep], np.repeat([1.0, -1.0], len(hood))[keep]


def matrix(colouring: Colouring, hoods: Neighbourhoods, keys: Ints, families: list[Family]) -> sparse.csr_array:
    """The rows with these keys, with a column for each neighbourhood."""
    if not len(keys):
        return sparse.csr_array((0, len(hoods)))
    key, hood, sign = map(np.concatenate, zip(*(entries(colouring, hoods, family) for family in families), strict=True))
    order = np.argsort(keys)
    row = order[np.minimum(np.searchsorted(keys[order], key), len(keys) - 1)]
    held = keys[row] == key
    return sparse.csr_array((sign[held], (row[held], hood[held])), shape=(len(keys), len(hoods)))


def broken(colouring: Colouring, hoods: Neighbourhoods, counts: Floats, held: Ints) -> Ints:
    """The keys of rows, other than those `held`, that the counts break, from the coarsest family that has any."""
    for family in colouring.families:
        key, hood, sign = entries(colouring, hoods, family)
        keys, row = np.unique(key, return_inverse=True)
        fresh = np.setdiff1d(keys[np.abs(np.bincount(row, sign * counts[hood])) > 1e-6], held)
        if len(fresh):
            return fresh
    return held[:0]


def arc_prices(colouring: Colouring, keys: Ints, prices: Floats) -> Floats:
    """The rows, weighed and summed, as a table D: an arc from colour c to d earns `D[c, coarse(d)] - D[d, coarse(c)]`."""
    coarses, coarse_count = coarse(colouring), int(coarse(colouring).max()) + 1
    table = np.zeros((colouring.group_count, coarse_count))
    table[np.divmod(keys, colouring.group_count)] = prices
    member = np.zeros(coarse_count, dtype=np.int64)
    member[coarses] = np.arange(colouring.colours)
    return np.asarray(sum(table[:, colouring.groups[b, member]][colouring.groups[a]] for a, b in colouring.families))


def coarse(colouring: Colouring) -> Ints:
    """The group of each colour at the finest level that is on the right of any family."""
    return colouring.groups[colouring.families[-1][1]]
