"""Balance rows: as many edges of a type run from one group of colours to another as run back.

With x_k nodes of neighbourhood k, of which each has a_k(p, q, t) edges of type t from group p to group q, the row is

    sum_k x_k (a_k(p, q, t) - a_k(q, p, t)) = 0.

Its key is `(p * group_count + q) * edge_types + t`, with p < q if the groups are of one level.
"""

import numpy as np

from gnnx.engines.counting.colours import ColourScheme, Family, HoodColours
from gnnx.graphs.graph import Floats, Ints


def entries(scheme: ColourScheme, hoods: HoodColours, families: list[Family]) -> tuple[Ints, Ints, Floats]:
    """The keys of the entries in each family's rows, or -1 for none, then their columns and their coefficients."""
    hood, own, other, edge = scheme.arcs(hoods)
    left, right = np.array(families).T
    p, q = scheme.groups[left][:, np.append(own, other)], scheme.groups[right][:, np.append(other, own)]
    keys = (p * scheme.group_count + q) * scheme.edge_types + np.append(edge, edge)
    return (
        np.where((p < q) | (left != right)[:, None], keys, -1),
        np.append(hood, hood),
        np.repeat([1.0, -1.0], len(hood)),
    )


def matrix(scheme: ColourScheme, hoods: HoodColours, keys: Ints, families: list[Family]) -> Floats:
    """The rows with these keys, with a column for each neighbourhood."""
    if not len(keys):
        return np.zeros((0, len(hoods)))
    key, hood, sign = entries(scheme, hoods, families)
    order = np.argsort(keys)
    row = order[np.minimum(np.searchsorted(keys[order], key), len(keys) - 1)]
    sums = np.bincount((row * len(hoods) + hood).ravel(), (sign * (keys[row] == key)).ravel(), len(keys) * len(hoods))
    return sums.reshape(len(keys), len(hoods)).astype(np.float64, copy=False)


def broken(scheme: ColourScheme, hoods: HoodColours, counts: Floats, held: Ints) -> Ints:
    """The keys of rows, other than those `held`, that the counts break, from the coarsest family that has any."""
    key, hood, sign = entries(scheme, hoods, scheme.families)
    keys, first, row = np.unique(key.ravel(), return_index=True, return_inverse=True)
    fresh = np.abs(np.bincount(row, np.tile(sign * counts[hood], len(key)))) > 1e-6
    fresh &= ~np.isin(keys, np.append(held, -1), assume_unique=True)
    family = first[fresh] // max(key.shape[1], 1)
    return keys[fresh][family == family.min(initial=len(key))]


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
