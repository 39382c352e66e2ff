"""Pricing: finding the columns of highest reduced cost for the master program."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from gnnx.engines.counting import balance, listing
from gnnx.engines.counting.colours import HoodColours
from gnnx.engines.counting.subproblem import Subproblem
from gnnx.engines.counting.terms import Contributions
from gnnx.graphs.graph import Bools, Floats, Ints

BATCH = 60  # columns added to the master program at once


@dataclass(frozen=True, eq=False)
class Prices:
    """The master program's duals, in the form that pricing needs. A neighbourhood's reduced cost is

    `terms @ its terms + colours[its colour]`, plus what `balance.arc_prices` says for each neighbour.
    """

    terms: Floats
    colours: Floats
    arcs: Floats


class Pricer(Protocol):
    """The neighbourhoods that the graphs of a subproblem may hold."""

    def within(self, subproblem: Subproblem) -> "Pricer":
        """The pricer for a part of the subproblem."""

    def among(self, colours: Ints) -> "Pricer":
        """The neighbourhoods that are made of these colours alone."""

    def largest(self, weights: Floats) -> Floats:
        """For each row of weights, a limit on its product with the terms of any neighbourhood."""

    def price(self, prices: Prices, least: float) -> tuple[float, HoodColours]:
        """A limit on every reduced cost, and some of the best neighbourhoods among those above `least`."""

    def above(self, prices: Prices, least: float) -> "Pricer":
        """A pricer that keeps every neighbourhood whose reduced cost is above `least`."""


@dataclass(frozen=True, eq=False)
class ColumnPool:
    """HoodColours with their terms and their need of labels."""

    table: Contributions
    hoods: HoodColours
    terms: Floats
    need: Ints

    @cached_property
    def arcs(self) -> tuple[Ints, Ints]:
        """Where each neighbour's two prices lie in the flattened table. Padding is priced as the centre: at zero."""
        scheme, centre = self.table.scheme, self.hoods.members[:, :1]
        ends, width, edge = balance.ends(scheme), balance.table_width(scheme), scheme.edge_type[centre[:, 0]]
        around = np.where(self.hoods.around < 0, centre, self.hoods.around)
        return centre * width + ends[around] + edge, around * width + ends[centre] + edge

    def reduced_costs(self, prices: Prices) -> Floats:
        out, back = self.arcs
        arcs = (prices.arcs.take(out) - prices.arcs.take(back)) @ np.ones(out.shape[1])
        return self.terms @ prices.terms + prices.colours[self.hoods.centre] + arcs


class ListedPricer:
    """A pricer that holds all its neighbourhoods: some rows of a pool that subproblems share."""

    def __init__(self, whole: ColumnPool, rows: Ints) -> None:
        self._whole, self._rows = whole, rows

    @classmethod
    def of(cls, table: Contributions, hoods: HoodColours) -> "ListedPricer":
        pool = ColumnPool(table, hoods, table.terms(hoods), listing.label_need(table.scheme, hoods))
        return cls(pool, np.arange(len(hoods)))

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def pool(self) -> ColumnPool:
        whole, rows = self._whole, self._rows
        if len(rows) == len(whole.hoods):
            return whole
        return ColumnPool(whole.table, whole.hoods[rows], whole.terms[rows], whole.need[rows])

    def within(self, subproblem: Subproblem) -> "ListedPricer":
        whole, rows = self._whole, self._rows
        return self._only(subproblem.admits(whole.table.scheme, whole.hoods.members[rows], whole.need[rows]))

    def among(self, colours: Ints) -> "ListedPricer":
        return self._only(np.asarray(np.isin(self.pool.hoods.members, [*colours, -1]).all(axis=1)))

    def largest(self, weights: Floats) -> Floats:
        return (weights @ self.pool.terms.T).max(axis=1)

    def price(self, prices: Prices, least: float) -> tuple[float, HoodColours]:
        reduced_costs = self.pool.reduced_costs(prices)
        gaining = np.flatnonzero(reduced_costs > least)
        if len(gaining) > BATCH:
            gaining = gaining[np.argpartition(-reduced_costs[gaining], BATCH)[:BATCH]]
        return float(reduced_costs.max()), self.pool.hoods[gaining]

    def above(self, prices: Prices, least: float) -> "ListedPricer":
        return self._only(self.pool.reduced_costs(prices) > least)

    def _only(self, keep: Bools) -> "ListedPricer":
        return ListedPricer(self._whole, self._rows[keep])
