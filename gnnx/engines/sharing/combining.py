"""Sums and maxima of the rows of a table, in groups."""

from typing import NamedTuple

import numpy as np

from gnnx.graphs.graph import Floats, Ints
from gnnx.jit import kernel

_UNWEIGHTED = np.zeros(0)


class Groups(NamedTuple):
    """Group g holds the rows `rows[ptr[g]:ptr[g + 1]]` of a table. Each counts `shares` times, if those are given."""

    ptr: Ints
    rows: Ints
    shares: Floats = _UNWEIGHTED

    @classmethod
    def singly(cls, rows: Ints, shares: Floats = _UNWEIGHTED) -> "Groups":
        return cls(np.arange(len(rows) + 1), rows, shares)


@kernel
def add_sums(out: Floats, table: Floats, groups: Groups) -> None:
    for group in range(len(out)):
        total = out[group]
        for member in range(groups.ptr[group], groups.ptr[group + 1]):
            row, share = table[groups.rows[member]], groups.shares[member] if len(groups.shares) else 1.0
            for column in range(len(total)):
                total[column] += share * row[column]


@kernel
def write_maxima(out: Floats, table: Floats, groups: Groups) -> None:
    """The row of an empty group stays as it is."""
    for group in range(len(out)):
        largest = out[group]
        for member in range(groups.ptr[group], groups.ptr[group + 1]):
            row = table[groups.rows[member]]
            if member == groups.ptr[group]:
                for column in range(len(largest)):
                    largest[column] = row[column]
            else:
                for column in range(len(largest)):
                    largest[column] = row[column] if row[column] > largest[column] else largest[column]
