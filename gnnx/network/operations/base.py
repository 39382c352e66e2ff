"""What every operation has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal, Self

import numpy as np
from scipy import sparse

from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Floats, Ints

Level = Literal["node", "edge", "graph"]


class Operation(ABC):
    """A value computed from `sources`, with `width` columns. Operations never change, and compare by identity."""

    hop: ClassVar[bool] = False  # whether it brings a node what other nodes hold

    def __init__(self, sources: Sequence["Operation"], level: Level, width: int) -> None:
        self.sources, self.level, self.width = tuple(sources), level, width

    @abstractmethod
    def value(self, batch: Batch, *inputs: Floats) -> Floats:
        """Its rows for a batch, given those of its sources."""

    def reading(self, sources: Sequence["Operation"]) -> Self:
        """The same operation on other sources, each of the same level and width as the one that it replaces."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__, sources=tuple(sources))
        return other


class Rowwise(Operation):
    """An operation whose every row depends only on the same row of its sources."""

    @abstractmethod
    def apply(self, *inputs: Floats) -> Floats:
        """Its rows, given those of its sources, whatever they stand for."""

    def value(self, batch: Batch, *inputs: Floats) -> Floats:
        return self.apply(*inputs)


def summed(x: Floats, rows: Ints, groups: Ints, count: int, shares: Floats | None = None) -> Floats:
    """Row g is the sum of `shares[i] * x[rows[i]]` over the i with `groups[i] == g`."""
    shares = np.ones(len(rows)) if shares is None else shares
    return sparse.coo_array((shares, (groups, rows)), shape=(count, len(x))) @ x


def largest(x: Floats, groups: Ints, count: int) -> Floats:
    """Row g is the columnwise maximum of the rows of x in group g, or zero if it has none."""
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups, minlength=count)
    result, starts = np.zeros((count, x.shape[1])), np.cumsum(sizes) - sizes
    for place in range(sizes.max(initial=0)):
        filled = np.flatnonzero(sizes > place)
        rows = x[order[starts[filled] + place]]
        result[filled] = np.maximum(result[filled], rows) if place else rows
    return result
