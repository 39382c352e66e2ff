"""The pricer for neighbourhoods too many to list, which searches them in a compiled loop."""

from dataclasses import dataclass, replace

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.counting import balance, kernel, listing, shape
from gnnx.engines.counting.colours import HoodColours
from gnnx.engines.counting.pricing import ListedPricer, Pricer, Prices
from gnnx.engines.counting.relus import ReluBuilder, unit_count
from gnnx.engines.counting.subproblem import Subproblem
from gnnx.engines.counting.terms import Contributions
from gnnx.graphs.graph import Floats, Ints
from gnnx.network import operations as ops

WORK = 2_000_000  # candidates weighed between looks at the clock, and for one centre before it is given up
SHARE = 0.3  # columns with a reduced cost under this share of the best are not sought
LOOSE = 1.0  # the same share where only a limit is wanted
BATCH = 150
MOST_KEPT = 20_000  # hopeful neighbourhoods few enough to list


class LastRound:
    """The terms of a neighbourhood as ReLUs of its centre's rows and the sum of its neighbours' messages."""

    def __init__(self, table: Contributions) -> None:
        scheme, values, last = table.scheme, table.colour_values(), shape.last_round(table.network)
        sums = [each for each in last if isinstance(each, ops.Aggregate)]
        rest = [each for each in last if each not in sums] + [table.drive]
        own = list(dict.fromkeys(x for each in rest for x in each.sources if x not in last))
        tallies = table.limits.tallies(np.arange(scheme.colours), scheme.sees)
        builder = ReluBuilder([tallies.shape[1], *(each.width for each in (*own, *sums))], unit_count(rest))
        known = dict(zip((*own, *sums), builder.inputs[1:], strict=True))
        builder.extend(known, rest)
        counted = builder.inputs[0]
        self.form = builder.finish(np.hstack([known[table.drive] + counted[:, :1] * table.per_edge, counted]))
        centres = np.hstack([tallies, *(values[each] for each in own)])
        sent = np.hstack([values[shape.sender(each) or each] for each in sums])
        self.offset = centres @ self.form.inputs[: centres.shape[1]] + self.form.bias
        self.message = sent @ self.form.inputs[centres.shape[1] :]
        self.scale = 1 / np.maximum(scheme.degree, 1) if sums[0].how == "mean" else np.ones(scheme.colours)

    def reduced_costs(self, prices: Prices) -> kernel.ReducedCost:
        """The kernel's form of the prices, with only the units that they depend on."""
        units, links = self.form.units, self.form.links
        weight = links[:, units:] @ prices.terms
        used = weight != 0
        while (wider := used | links[:, :units][:, used].any(axis=1)).sum() > used.sum():
            used = wider
        kept = np.flatnonzero(used)
        links = links[np.ix_(kept, kept)]
        fed = kept[: np.flatnonzero(self.message[:, kept].any(axis=0)).max(initial=-1) + 1]
        return kernel.ReducedCost(
            own=self.offset[:, units:] @ prices.terms + prices.colours,
            sent=self.message[:, units:] @ prices.terms,
            arcs=np.ascontiguousarray(prices.arcs),
            scale=self.scale,
            offset=self.offset.take(kept, axis=1),
            message=self.message.take(fed, axis=1),
            links=np.ascontiguousarray(links),
            reach=np.column_stack([links != 0, np.ones(len(kept))]).argmax(axis=1),
            weight=weight[kept],
            plain=min(len(fed), int(np.append(links.any(axis=0), True).argmax())),
        )


@dataclass(frozen=True, eq=False)
class CompiledPricer:
    table: Contributions
    last_round: LastRound
    stars: kernel.SchemeArrays
    clock: Clock

    @classmethod
    def of(cls, table: Contributions, clock: Clock) -> "CompiledPricer":
        scheme, space = table.scheme, table.scheme.space
        stars = kernel.SchemeArrays(
            np.ascontiguousarray(scheme.label),
            np.ascontiguousarray(balance.ends(scheme)),
            scheme.degree,
            scheme.passable,
            scheme.onward,
            scheme.slots,
            scheme.need,
            *scheme.partners,
            allowed=np.ones(scheme.colours, dtype=bool),
            least=np.ascontiguousarray(scheme.label_range[:, 0]),
            nodes=space.nodes,
            component=scheme.component,
        )
        return cls(table, LastRound(table), stars, clock)

    def within(self, subproblem: Subproblem) -> "CompiledPricer":
        scheme = self.table.scheme
        allowed = subproblem.admits(scheme, np.arange(scheme.colours)[:, None], scheme.need)
        least = np.ascontiguousarray(subproblem.label_range(scheme.labels)[:, 0])
        return replace(self, stars=self.stars._replace(allowed=allowed, least=least))

    def among(self, colours: Ints) -> Pricer:
        """The neighbourhoods made of these colours alone, listed if they are few enough."""
        allowed = np.isin(np.arange(self.table.scheme.colours), colours)
        narrowed = replace(self, stars=self.stars._replace(allowed=allowed))
        return narrowed.above(self._plain(np.zeros(self.table.size)), -1.0)

    def largest(self, weights: Floats) -> Floats:
        room = self.table.scheme.colours + 1
        return np.array([self._sweep(self._plain(row), -np.inf, LOOSE, room).limits.max() for row in weights])

    def price(self, prices: Prices, least: float) -> tuple[float, HoodColours]:
        findings = self._sweep(prices, least, SHARE, BATCH)
        return findings.limits.max(), _kinds(findings)

    def above(self, prices: Prices, least: float) -> Pricer:
        findings = self._sweep(prices, least, -1.0, MOST_KEPT)
        if findings.limits.max() > least:
            return self
        hoods = _kinds(findings)
        return ListedPricer.of(self.table, hoods[listing.possible(self.table.scheme, hoods)])

    def _plain(self, weights: Floats) -> Prices:
        colours = self.table.scheme.colours
        return Prices(weights, np.zeros(colours), np.zeros((colours, balance.table_width(self.table.scheme))))

    def _sweep(self, prices: Prices, bar: float, share: float, room: int) -> kernel.Findings:
        """Bound every centre, then search them from the highest bound down. The limits hold wherever that stops."""
        members = np.empty((room, 1 + self.table.scheme.width), dtype=np.int64)
        limits = np.where(self.stars.allowed, np.inf, -np.inf)
        findings = kernel.Findings(members, np.empty(room), np.zeros(1, dtype=np.int64), limits)
        reduced_costs = self.last_round.reduced_costs(prices)
        frames = kernel.Frames.empty(self.stars, len(reduced_costs.weight))
        for least in (np.inf, bar):
            centres = np.argsort(-limits, kind="stable")[: (limits > bar).sum()]
            while len(centres) and findings.found[0] < room and not self.clock.expired:
                centres = centres[
                    kernel.sweep(self.stars, reduced_costs, frames, findings, centres, least, share, WORK) :
                ]
        return findings


def _kinds(findings: kernel.Findings) -> HoodColours:
    members = findings.members[: findings.found[0]]
    around = np.sort(members[:, 1:].astype(np.uint64), axis=1).astype(np.int64)  # unsigned, so that padding stays last
    return HoodColours(np.column_stack([members[:, 0], around]))
