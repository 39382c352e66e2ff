"""What every operation has: its value, its interval, its linear relaxations and its MILP encoding."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal, Self

import numpy as np
from scipy import sparse

from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Floats, Ints
from gnnx.linear.expression import Linear
from gnnx.linear.interval import Interval
from gnnx.network.encoding import Bounded, Counts, MilpBuilder
from gnnx.network.relaxation import Cases, Relaxation, Substituted, Support, Topologies

Level = Literal["node", "edge", "graph"]

FEW = 6000  # numbers, which are summed sooner than a sparse matrix is built


class Operation(ABC):
    """A value computed from `sources`, with `width` columns. Operations never change, and compare by identity."""

    hop: ClassVar[bool] = False  # whether it brings a node what other nodes hold
    columnwise: ClassVar[bool] = False  # whether each column is one function of that column of its only source

    def __init__(self, sources: Sequence["Operation"], level: Level, width: int) -> None:
        self.sources, self.level, self.width = tuple(sources), level, width

    @property
    def linear(self) -> bool:
        """Whether it is affine in its sources once the topology is fixed. If not, tight ranges for them pay."""
        return True

    @property
    def homogeneous(self) -> bool:
        """Whether a positive factor on a column of its first source comes out as that factor on the same column."""
        return self.columnwise

    @abstractmethod
    def value(self, batch: Batch, *inputs: Floats) -> Floats:
        """Its rows for a batch, given those of its sources."""

    @abstractmethod
    def interval(self, cases: Cases, *spans: Interval) -> Interval:
        """Its range on any topology. Ranges have one row, or for node values they may have one a case."""

    def substitute(self, cases: Cases, directions: Floats, support: Support, *spans: Interval) -> Substituted:
        """Back-substitution on any topology, for functions of one of its rows. `support` bounds those of other rows.

        Directions handed to a source of another level apply to a mean of that source's rows. This default hands on
        nothing, and uses the interval.
        """
        return self.interval(cases, *spans).support(directions), ()

    @abstractmethod
    def relax(self, topologies: Topologies, *spans: Interval) -> Relaxation:
        """Its relaxation on fixed topologies, where ranges have the shape (region, row, column)."""

    @abstractmethod
    def encode(self, milp: MilpBuilder, *inputs: Bounded) -> Linear:
        """Add its variables and rows to a MILP, and return its value there."""

    def entries(self, counts: Counts) -> int:
        """About how large that encoding is."""
        return counts.rows * self.width

    def reading(self, sources: Sequence["Operation"]) -> Self:
        """The same operation on other sources of the same levels, and unless it is columnwise, of the same widths."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__, sources=tuple(sources))
        other.width = sources[0].width if self.columnwise else self.width
        return other


class Rowwise(Operation):
    """An operation whose every row depends only on the same row of its sources."""

    @abstractmethod
    def apply(self, *inputs: Floats) -> Floats:
        """Its rows, given those of its sources, whatever they stand for."""

    @abstractmethod
    def relax_rows(self, *spans: Interval, alike: bool = False) -> Relaxation:
        """Its relaxation for each row of the ranges. If `alike`, the rows differ only in their offsets."""

    def value(self, batch: Batch, *inputs: Floats) -> Floats:
        return self.apply(*inputs)

    def relax(self, topologies: Topologies, *spans: Interval) -> Relaxation:
        return self.relax_rows(*spans)


def summed(x: Floats, rows: Ints, groups: Ints, count: int, shares: Floats | None = None) -> Floats:
    """Row g is the sum of `shares[i] * x[rows[i]]` over the i with `groups[i] == g`."""
    shares = np.ones(len(rows)) if shares is None else shares
    if len(rows) * (width := x.shape[1]) <= FEW:
        places, terms = groups[:, None] * width + np.arange(width), x[rows] * shares[:, None]
        return np.bincount(places.ravel(), terms.ravel(), count * width).astype(np.float64).reshape(count, width)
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
