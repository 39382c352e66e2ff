"""Where the linear programs get their columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from gnnx.engines.counting import balance, listing
from gnnx.engines.counting.palette import Kinds
from gnnx.engines.counting.region import Region
from gnnx.engines.counting.table import Table
from gnnx.graphs.graph import Bools, Floats, Ints

BATCH = 60  # columns added to a linear program at once


@dataclass(frozen=True, eq=False)
class Prices:
    """A kind earns `terms @ its terms + colours[its colour]`, and what `balance.arc_prices` says for each neighbour."""

    terms: Floats
    colours: Floats
    arcs: Floats


class Source(Protocol):
    """The kinds that the graphs of a region may hold."""

    def within(self, region: Region) -> "Source":
        """The source for a part of the region."""

    def among(self, colours: Ints) -> "Source":
        """The kinds that are made of these colours alone."""

    def largest(self, weights: Floats) -> Floats:
        """For each row of weights, a limit on its product with the terms of any kind."""

    def price(self, prices: Prices, least: float) -> tuple[float, Kinds]:
        """A limit on what any kind earns, and some of the best among those that earn more than `least`."""

    def above(self, prices: Prices, least: float) -> "Source":
        """The source with no kind dropped that earns more than `least`."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """Kinds with their terms and their need of letters."""

    table: Table
    kinds: Kinds
    terms: Floats
    need: Ints

    @cached_property
    def arcs(self) -> tuple[Ints, Ints]:
        """Where each neighbour's two prices lie in the flattened table. Padding is priced as the centre: at zero."""
        shade, centre = balance.shade(self.table.palette), self.kinds.members[:, :1]
        around, width = np.where(self.kinds.around < 0, centre, self.kinds.around), shade.max() + 1
        return centre * width + shade[around], around * width + shade[centre]

    def earnings(self, prices: Prices) -> Floats:
        out, back = self.arcs
        arcs = (prices.arcs.take(out) - prices.arcs.take(back)) @ np.ones(out.shape[1])
        return self.terms @ prices.terms + prices.colours[self.kinds.centre] + arcs


class Listed:
    """A source that holds all its kinds: some rows of a sheet that regions share."""

    def __init__(self, whole: Sheet, rows: Ints) -> None:
        self._whole, self._rows = whole, rows

    @classmethod
    def of(cls, table: Table, kinds: Kinds) -> "Listed":
        sheet = Sheet(table, kinds, table.terms(kinds), listing.letter_need(table.palette, kinds))
        return cls(sheet, np.arange(len(kinds)))

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def sheet(self) -> Sheet:
        whole, rows = self._whole, self._rows
        if len(rows) == len(whole.kinds):
            return whole
        return Sheet(whole.table, whole.kinds[rows], whole.terms[rows], whole.need[rows])

    def within(self, region: Region) -> "Listed":
        whole, rows = self._whole, self._rows
        return self._only(region.admits(whole.table.palette, whole.kinds.members[rows], whole.need[rows]))

    def among(self, colours: Ints) -> "Listed":
        return self._only(np.asarray(np.isin(self.sheet.kinds.members, [*colours, -1]).all(axis=1)))

    def largest(self, weights: Floats) -> Floats:
        return (weights @ self.sheet.terms.T).max(axis=1)

    def price(self, prices: Prices, least: float) -> tuple[float, Kinds]:
        earnings = self.sheet.earnings(prices)
        gaining = np.flatnonzero(earnings > least)
        if len(gaining) > BATCH:
            gaining = gaining[np.argpartition(-earnings[gaining], BATCH)[:BATCH]]
        return float(earnings.max()), self.sheet.kinds[gaining]

    def above(self, prices: Prices, least: float) -> "Listed":
        return self._only(self.sheet.earnings(prices) > least)

    def _only(self, keep: Bools) -> "Listed":
        return Listed(self._whole, self._rows[keep])
