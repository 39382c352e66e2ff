"""Balance rows: as many edges of a type run from one group of colours to another as run back.

With x_k nodes of neighbourhood k, of which each has a_k(p, q, t) edges of type t from group p to group q, the row is

    sum_k x_k (a_k(p, q, t) - a_k(q, p, t)) = 0.

Its key is `(p * group_count + q) * edge_types + t`, with p < q if the groups are of one level.
"""

import numpy as np
from scipy import sparse

from gnnx.engines.counting.colours import ColourScheme, Family, HoodColours
from gnnx.graphs.graph import Floats, Ints


def entries(scheme: ColourScheme, hoods: HoodColours, family: Family) -> tuple[Ints, Ints, Floats]:
    """The key, column and coefficient of every entry in the rows between two levels. Repeats add up."""
    hood, own, other, edge = scheme.arcs(hoods)
    first, second = scheme.groups[family[0]], scheme.groups[family[1]]
    p, q = np.append(first[own], first[other]), np.append(second[other], second[own])
    keys, keep = (
        (p * scheme.group_count + q) * scheme.edge_types + np.tile(edge, 2),
        (p < q) | (family[0] != family[1]),
    )
    return keys[keep], np.tile(hood, 2)[keep], np.repeat([1.0, -1.0], len(hood))[keep]


def matrix(scheme: ColourScheme, hoods: HoodColours, keys: Ints, families: list[Family]) -> sparse.csr_array:
    """The rows with these keys, with a column for each neighbourhood."""
    if not len(keys):
        return sparse.csr_array((0, len(hoods)))
    key, hood, sign = map(np.concatenate, zip(*(entries(scheme, hoods, each) for each in families), strict=True))
    order = np.argsort(keys)
    row = order[np.minimum(np.searchsorted(keys[order], key), len(keys) - 1)]
    held = keys[row] == key
    return sparse.csr_array((sign[held], (row[held], hood[held])), shape=(len(keys), len(hoods)))


def broken(scheme: ColourScheme, hoods: HoodColours, counts: Floats, held: Ints) -> Ints:
    """The keys of rows, other than those `held`, that the counts break, from the coarsest family that has any."""
    for family in scheme.families:
        key, hood, sign = entries(scheme, hoods, family)
        keys, row = np.unique(key, return_inverse=True)
        fresh = np.setdiff1d(keys[np.abs(np.bincount(row, sign * counts[hood])) > 1e-6], held)
        if len(fresh):
            return fresh
    return held[:0]


def arc_prices(scheme: ColourScheme, keys: Ints, prices: Floats) -> Floats:
    """The rows, weighed and summed, as a table D with a row for each colour.

    An arc of type t from colour c to d adds `D[c, ends(d) + t] - D[d, ends(c) + t]` to a reduced cost.
    """
    types, groups = scheme.edge_types, scheme.groups
    coarse = groups[scheme.families[-1][1]]
    count = int(coarse.max()) + 1
    table = np.zeros((scheme.group_count, count, types))
    table[*np.divmod(keys // types, scheme.group_count), keys % types] = prices
    member = np.zeros(count, dtype=np.int64)
    member[coarse] = np.arange(scheme.colours)
    summed = np.asarray(sum(table[:, groups[b, member]][groups[a]] for a, b in scheme.families))
    return summed.reshape(scheme.colours, -1)


def ends(scheme: ColourScheme) -> Ints:
    """Where each colour's columns start in the table. They are its group's, at the finest level on a family's right."""
    return scheme.groups[scheme.families[-1][1]] * scheme.edge_types


def table_width(scheme: ColourScheme) -> int:
    return int(ends(scheme).max()) + scheme.edge_types
