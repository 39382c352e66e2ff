"""A source of kinds too many to list, which searches them in a compiled loop."""

from dataclasses import dataclass, replace

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.counting import balance, kernel, listing
from gnnx.engines.counting.circuit import Builder
from gnnx.engines.counting.palette import Kinds
from gnnx.engines.counting.region import Region
from gnnx.engines.counting.source import Listed, Prices, Source
from gnnx.engines.counting.table import Table
from gnnx.graphs.graph import Floats, Ints

WORK = 2_000_000  # candidates weighed between looks at the clock, and for one centre before it is given up
SHARE = 0.3  # columns that earn less than this share of the best are not sought
LOOSE = 1.0  # the same share where only a limit is wanted
BATCH = 150
MOST_KEPT = 20_000  # hopeful kinds few enough to list


class Tail:
    """The terms of a kind as a circuit of its centre's states and its neighbours' messages."""

    def __init__(self, table: Table) -> None:
        palette, layers = table.palette, table.network.body[table.last :]
        messages = layers[0].messages
        assert messages is not None
        own = [*table.colour_states, palette.tallies(palette.letter, palette.sees)]
        sent = table.colour_states[-1] @ messages.weight
        ends = np.cumsum([part.shape[1] for part in own])
        builder = Builder(ends[-1] + sent.shape[1], sum(layer.width for layer in layers))
        *states, tallies, received = np.split(builder.inputs, ends, axis=1)
        builder.extend(states, layers, received)
        self.circuit = builder.finish(np.hstack([table.drive(states, tallies[:, :1]), tallies]))
        self.offset = np.hstack(own) @ self.circuit.inputs[: ends[-1]] + self.circuit.bias
        self.message = sent @ self.circuit.inputs[ends[-1] :]
        self.scale = 1 / np.maximum(palette.degree, 1) if messages.aggregation == "mean" else np.ones(palette.colours)

    def earnings(self, prices: Prices) -> kernel.Earnings:
        """The kernel's form of the prices, with only the units that they depend on."""
        units, links = self.circuit.units, self.circuit.links
        weight = links[:, units:] @ prices.terms
        used = weight != 0
        while (wider := used | links[:, :units][:, used].any(axis=1)).sum() > used.sum():
            used = wider
        kept = np.flatnonzero(used)
        links = links[np.ix_(kept, kept)]
        fed = kept[: np.flatnonzero(self.message[:, kept].any(axis=0)).max(initial=-1) + 1]
        return kernel.Earnings(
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
class Searched:
    table: Table
    tail: Tail
    stars: kernel.Stars
    clock: Clock

    @classmethod
    def of(cls, table: Table, clock: Clock) -> "Searched":
        palette, space = table.palette, table.palette.space
        stars = kernel.Stars(
            np.ascontiguousarray(palette.letter),
            np.ascontiguousarray(balance.shade(palette)),
            palette.degree,
            palette.passable,
            palette.onward,
            palette.slots,
            palette.need,
            *palette.partners,
            allowed=np.ones(palette.colours, dtype=bool),
            least=np.ascontiguousarray(palette.letter_range[:, 0]),
            nodes=space.nodes,
            component=palette.component,
        )
        return cls(table, Tail(table), stars, clock)

    def within(self, region: Region) -> "Searched":
        palette = self.table.palette
        allowed = region.admits(palette, np.arange(palette.colours)[:, None], palette.need)
        least = np.ascontiguousarray(region.letter_range(palette.letters)[:, 0])
        return replace(self, stars=self.stars._replace(allowed=allowed, least=least))

    def among(self, colours: Ints) -> Source:
        """The kinds made of these colours alone, listed if they are few enough."""
        allowed = np.isin(np.arange(self.table.palette.colours), colours)
        narrowed = replace(self, stars=self.stars._replace(allowed=allowed))
        return narrowed.above(self._plain(np.zeros(self.table.size)), -1.0)

    def largest(self, weights: Floats) -> Floats:
        room = self.table.palette.colours + 1
        return np.array([self._sweep(self._plain(row), -np.inf, LOOSE, room).limits.max() for row in weights])

    def price(self, prices: Prices, least: float) -> tuple[float, Kinds]:
        haul = self._sweep(prices, least, SHARE, BATCH)
        return haul.limits.max(), _kinds(haul)

    def above(self, prices: Prices, least: float) -> Source:
        haul = self._sweep(prices, least, -1.0, MOST_KEPT)
        if haul.limits.max() > least:
            return self
        kinds = _kinds(haul)
        return Listed.of(self.table, kinds[listing.possible(self.table.palette, kinds)])

    def _plain(self, weights: Floats) -> Prices:
        colours = self.table.palette.colours
        return Prices(weights, np.zeros(colours), np.zeros((colours, self.stars.shade.max() + 1)))

    def _sweep(self, prices: Prices, bar: float, share: float, room: int) -> kernel.Haul:
        """Bound every centre, then search them from the highest bound down. The limits hold wherever that stops."""
        members = np.empty((room, 1 + self.table.palette.width), dtype=np.int64)
        limits = np.where(self.stars.allowed, np.inf, -np.inf)
        haul = kernel.Haul(members, np.empty(room), np.zeros(1, dtype=np.int64), limits)
        earnings = self.tail.earnings(prices)
        frames = kernel.Frames.empty(self.stars, len(earnings.weight))
        for least in (np.inf, bar):
            centres = np.argsort(-limits, kind="stable")[: (limits > bar).sum()]
            while len(centres) and haul.found[0] < room and not self.clock.expired:
                centres = centres[kernel.sweep(self.stars, earnings, frames, haul, centres, least, share, WORK) :]
        return haul


def _kinds(haul: kernel.Haul) -> Kinds:
    members = haul.members[: haul.found[0]]
    around = np.sort(members[:, 1:].astype(np.uint64), axis=1).astype(np.int64)  # unsigned, so that padding stays last
    return Kinds(np.column_stack([members[:, 0], around]))
