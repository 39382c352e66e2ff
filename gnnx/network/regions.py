"""Linear bounds over the graphs that share one topology and have their features in a box.

With the edges fixed the network is a plain circuit. Each value in it gets a lower and an upper affine function of the
features on the way forward, and the goal is then carried back through the same relaxations. Regions go in batches,
along the first axis of every array.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from gnnx.graphs.graph import Bools, Floats, Ints
from gnnx.graphs.space import GraphSpace
from gnnx.linear.interval import Interval
from gnnx.network.bounds import least_distance_cost
from gnnx.network.evaluate import times
from gnnx.network.goal import Goal
from gnnx.network.intervals import Stack
from gnnx.network.layers import SMOOTH, Activation, Layer, Messages, Network, Pool
from gnnx.network.lines import enclose, image, meet

REFINING_WORK = 3e6  # multiplications a region, up to which a layer's ranges are also carried back


@dataclass(frozen=True, eq=False)
class Region:
    """One topology, and a box for each node's features. For one-hot features `upper` marks the types left open."""

    adjacency: Bools
    lower: Floats
    upper: Floats


@dataclass(eq=False)
class Signal:
    """Values of shape (region, node, column), within `middle ± radius` and within `span`.

    Both functions have shape (region, node, input, column), with a last input that is always 1. `back` turns
    directions of shape (region, node, row, column) into an offset and directions on each of the `sources`.
    """

    middle: Floats
    radius: Floats
    span: Interval
    sources: Sequence["Signal"] = ()
    back: Callable[[Floats], tuple[Floats | float, Sequence[Floats]]] = field(default=lambda rows: (0.0, ()))
    slack: Floats | None = None  # of a relaxation: how far apart its two sides can be


class Circuit:
    """A network over a batch of regions. `binaries` says roughly how many each region's MILP would have."""

    def __init__(self, network: Network, space: GraphSpace, regions: Sequence[Region]) -> None:
        self.network, self.space = network, space
        self.adjacency = np.stack([region.adjacency for region in regions])
        self.box = Interval(np.stack([r.lower for r in regions]), np.stack([r.upper for r in regions]))
        self._tape: list[Signal] = []
        self._work = 0
        self.binaries = np.zeros(len(regions))
        picks, self._inputs = self._open_inputs()
        self.body = self._stack(network.body, self._record(Signal(picks, np.zeros_like(picks), self.box)))
        self.head = self._stack(network.head, self._joined([self._pool(pool) for pool in network.pools]))

    def bound(self, goal: Goal) -> tuple[Floats, Floats, Floats]:
        """Each region's upper limit; and for each feature, that bound's slope and its share of the bound's slack."""
        logits, count = self.head[1][-1], len(self.adjacency)
        directions, offset = {logits: np.broadcast_to(goal.rows, (count, 1, *goal.rows.shape))}, np.zeros((count, 1))
        if goal.centre is not None:  # a distance is at least any multiple of the difference between -1 and 1
            embedding = self.head[1][0]
            below, above = embedding.span.lower - goal.centre, embedding.span.upper - goal.centre
            slope = goal.distance_cost * (above + below) / np.maximum(np.abs(above) + np.abs(below), 1e-300)
            directions[embedding], offset = np.repeat(-slope[:, None], len(goal.rows), axis=2), slope @ goal.centre
        slopes, limits = self._pull(directions)
        plain = logits.span.times(goal.rows.T).upper[:, 0] - least_distance_cost(goal, self.head[1][0].span)
        limits = np.minimum(limits + offset, plain)
        edges = goal.edge_cost * self.space.edge_count(self.adjacency)
        row = limits.argmin(axis=1)
        return limits.min(axis=1) - edges, slopes[np.arange(count), :, row], self._blame(directions, row)

    def _blame(self, met: dict[Signal, Floats], row: Ints) -> Floats:
        """What each relaxation costs the bound, shared among the features by how far they move its input."""
        count, region = len(row), np.arange(len(row))
        shares = np.zeros(self._inputs.lower.shape)
        for signal, directions in met.items():
            if signal.slack is None:
                continue
            lost = np.abs(directions[region, :, row]) * signal.slack
            slopes = (signal.middle + signal.radius)[:, :, :-1].reshape(count, lost.shape[1], *shares.shape[1:], -1)
            gaps = (self._inputs.upper - self._inputs.lower)[:, None, :, :, None]
            if self.space.features.kind == "one-hot":
                slopes = np.where(gaps > 0, slopes, slopes[:, :, :, :1])
                moves = np.ptp(slopes, axis=3, keepdims=True)
            else:
                moves = np.abs(slopes) * gaps
            shares += np.einsum("bvnfc,bvc->bnf", moves, lost / (moves.sum(axis=(2, 3)) + 1e-300))
        return (shares.reshape(count, 1, 1, -1) @ self._tape[0].middle[:, :, :-1])[:, :, 0]

    def stacks(self, region: int) -> tuple[Stack, Stack]:
        """The ranges in the body, with a row a node, and in the head."""

        def spans(signals: list[Signal], index: tuple[int, ...]) -> list[Interval]:
            return [Interval(signal.span.lower[index], signal.span.upper[index]) for signal in signals]

        return Stack(*(spans(s, (region,)) for s in self.body)), Stack(*(spans(s, (region, 0)) for s in self.head))

    def _stack(self, layers: Sequence[Layer], start: Signal) -> tuple[list[Signal], list[Signal]]:
        befores, states = [], [start]
        for layer in layers:
            terms = [(states[-1], layer.weight)] if layer.messages is None or layer.weight.any() else []
            if layer.messages is not None:
                terms.append((self._aggregate(layer.messages, states[-1]), layer.messages.weight))
            before = self._affine(terms, layer.bias)
            if layer.activation != "none":
                self._refine(before)
            after = self._activate(layer.activation, before)
            befores.append(before)
            states.append(after if layer.skip is None else self._add(after, states[layer.skip]))
        return befores, states

    def _record(self, signal: Signal) -> Signal:
        self._tape.append(signal)
        return signal

    def _open_inputs(self) -> tuple[Floats, Interval]:
        """The features as functions of only those that can vary, grouped by node and padded; and the box of those."""
        lower, upper = self.box.lower, self.box.upper
        varies, region = lower < upper, np.arange(len(lower))[:, None]
        nodes = np.argsort(~varies.any(axis=2), axis=1, kind="stable")[:, : varies.any(axis=2).sum(axis=1).max()]
        columns = np.argsort(~varies[region, nodes], axis=2, kind="stable")[..., : max(1, varies.sum(axis=2).max())]
        where, count = (region[..., None], nodes[..., None], columns), columns[0].size
        picks = np.zeros((*lower.shape[:2], count + 1, lower.shape[2]))
        picks[where[0], where[1], np.arange(count).reshape(columns.shape[1:]), columns] = varies[where]
        picks[:, :, -1] = np.where(varies, 0.0, lower)
        return picks, Interval(
            lower[where], np.where(varies[region, nodes].any(axis=2, keepdims=True), upper[where], 1)
        )

    def _peak(self, slopes: Floats, box: Interval) -> Floats:
        """The largest value of functions of the features, from slopes of shape (region, node, feature, ...)."""
        lower, upper = (end.reshape(*end.shape, *(1,) * (slopes.ndim - 3)) for end in (box.lower, box.upper))
        if self.space.features.kind == "one-hot":
            return (slopes + np.where(upper > 0, 0.0, -np.inf)).max(axis=2).sum(axis=1)
        return np.maximum(slopes * lower, slopes * upper).sum(axis=(1, 2))

    def _span(self, middle: Floats, radius: Floats) -> Interval:
        def largest(function: Floats) -> Floats:
            count, nodes, _, width = function.shape
            slopes = function[:, :, :-1].reshape(count, nodes, *self._inputs.lower.shape[1:], width)
            return self._peak(np.moveaxis(slopes, 1, 3), self._inputs) + function[:, :, -1]

        return Interval(-largest(radius - middle), largest(middle + radius))

    def _pull(self, directions: dict[Signal, Floats]) -> tuple[Floats, Floats]:
        """Slopes in the features of shape (region, node, row, feature), and an upper limit on each row.

        `directions` gains those of every signal on the way.
        """
        pending, total = directions, np.zeros(1)
        for step in reversed(self._tape[1:]):
            if step in pending:
                offset, parts = step.back(pending[step])
                total = total + offset
                for source, part in zip(step.sources, parts, strict=True):
                    pending[source] = pending[source] + part if source in pending else part
        slopes = pending[self._tape[0]]
        return slopes, total + self._peak(slopes.swapaxes(2, 3), self.box)

    def _refine(self, signal: Signal) -> None:
        count, nodes, width = signal.span.lower.shape
        if signal.radius.any() and 2 * nodes * width * self._work <= REFINING_WORK:
            units = np.eye(nodes * width).reshape(-1, nodes, width).swapaxes(0, 1)
            rows = np.concatenate([units, -units], axis=1)
            upper, lower = np.split(self._pull({signal: np.broadcast_to(rows, (count, *rows.shape))})[1], 2, axis=1)
            signal.span = meet(signal.span, Interval(-lower.reshape(count, nodes, -1), upper.reshape(count, nodes, -1)))

    def _affine(self, terms: Sequence[tuple[Signal, Floats]], bias: Floats) -> Signal:
        middle = reduce(np.add, (times(x.middle, weight) for x, weight in terms))
        radius = reduce(np.add, (times(x.radius, np.abs(weight)) for x, weight in terms))
        middle[:, :, -1] += bias
        plain = Interval(bias, bias)
        for x, weight in terms:
            centre = times((x.span.upper + x.span.lower) / 2, weight)
            reach = times((x.span.upper - x.span.lower) / 2, np.abs(weight))
            plain += Interval(centre - reach, centre + reach)
        self._work += middle.shape[1] * sum(weight.size + 10 * len(bias) for _, weight in terms)

        def back(rows: Floats) -> tuple[Floats, list[Floats]]:
            return rows.sum(axis=1) @ bias, [times(rows, weight.T) for _, weight in terms]

        return self._record(
            Signal(middle, radius, meet(self._span(middle, radius), plain), [x for x, _ in terms], back)
        )

    def _add(self, x: Signal, y: Signal) -> Signal:
        total = Signal(x.middle + y.middle, x.radius + y.radius, x.span + y.span, (x, y), lambda r: (0.0, (r, r)))
        return self._record(total)

    def _joined(self, parts: Sequence[Signal]) -> Signal:
        lower, upper = [part.span.lower for part in parts], [part.span.upper for part in parts]
        middle, radius = [part.middle for part in parts], [part.radius for part in parts]
        cuts = np.cumsum([part.shape[-1] for part in lower])[:-1]
        middles, radii, lowers, uppers = (np.concatenate(arrays, axis=-1) for arrays in (middle, radius, lower, upper))
        span = meet(Interval(lowers, uppers), self._span(middles, radii))
        return self._record(Signal(middles, radii, span, parts, lambda rows: (0.0, np.split(rows, cuts, axis=-1))))

    def _between(
        self, low: Floats, high: Floats, span: Interval, source: Signal, back: Callable, slack: Floats
    ) -> Signal:
        return self._record(Signal((high + low) / 2, (high - low) / 2, span, (source,), back, slack))

    def _activate(self, activation: Activation, x: Signal) -> Signal:
        if activation == "none":
            return x
        lines = enclose(activation, x.span)
        below, above = lines.lower_slope[:, :, None], lines.upper_slope[:, :, None]
        low, high = (x.middle - x.radius) * below, (x.middle + x.radius) * above
        low[:, :, -1] += lines.lower_offset
        high[:, :, -1] += lines.upper_offset

        def back(rows: Floats) -> tuple[Floats, list[Floats]]:
            up = np.maximum(rows, 0.0)
            offset = up @ (lines.upper_offset - lines.lower_offset)[..., None] + rows @ lines.lower_offset[..., None]
            return offset.sum(axis=(1, 3)), [up * (above - below) + rows * below]

        bent = (x.span.lower < 0) & (x.span.upper > 0)
        slack = lines.upper_offset - lines.lower_offset
        self.binaries += (bent + 2 * (slack > 1e-6) * (activation in SMOOTH)).sum(axis=(1, 2))
        return self._between(low, high, image(activation, x.span), x, back, slack)

    def _mix(self, share: Floats, x: Signal) -> Signal:
        """Node v takes `share[:, v, u]`, which is never negative, of node u's value."""

        def mixed(matrix: Floats, values: Floats) -> Floats:
            return (matrix @ values.reshape(*values.shape[:2], -1)).reshape(*matrix.shape[:2], *values.shape[2:])

        middle, radius, lower, upper = (mixed(share, a) for a in (x.middle, x.radius, x.span.lower, x.span.upper))
        mix = Signal(middle, radius, Interval(lower, upper), (x,), lambda r: (0.0, [mixed(share.swapaxes(1, 2), r)]))
        return self._record(mix)

    def _maximum(self, hears: Bools, x: Signal) -> Signal:
        """At least the node with the best lower limit; at most the chord of the node with the best upper limit."""
        lower, upper = (np.where(hears[..., None], end[:, None], -np.inf) for end in (x.span.lower, x.span.upper))
        nodes = np.arange(hears.shape[2])[:, None]
        surest, highest = ((end.argmax(axis=2, keepdims=True) == nodes) & hears[..., None] for end in (lower, upper))
        start, end = np.where(highest, lower, 0.0).sum(axis=2), np.where(highest, upper, 0.0).sum(axis=2)
        floor = np.maximum(np.where(highest, -np.inf, upper).max(axis=2), start)
        slope = np.divide(end - floor, end - start, out=np.zeros_like(end), where=end > start)
        below, above, offset = surest.astype(np.float64), highest * slope[:, :, None], floor - slope * start
        low = np.einsum("bvuc,buic->bvic", below, x.middle - x.radius)
        high = np.einsum("bvuc,buic->bvic", above, x.middle + x.radius)
        high[:, :, -1] += offset

        def back(rows: Floats) -> tuple[Floats, list[Floats]]:
            up = np.maximum(rows, 0.0)
            slopes = np.einsum("bvuc,bvrc->burc", above, up) + np.einsum("bvuc,bvrc->burc", below, rows - up)
            return (up @ offset[..., None]).sum(axis=(1, 3)), [slopes]

        span = Interval(np.where(surest, lower, 0.0).sum(axis=2), end)
        self.binaries += (floor > span.lower).sum(axis=(1, 2))
        return self._between(low, high, span, x, back, floor - span.lower)

    def _aggregate(self, messages: Messages, x: Signal) -> Signal:
        hears = self.adjacency.swapaxes(1, 2)
        if messages.aggregation == "max":
            return self._maximum(hears, x)
        if messages.aggregation == "gcn":
            hears = hears | np.eye(self.space.nodes, dtype=bool)
        count = np.maximum(hears.sum(axis=2, keepdims=True), 1)
        divisors = {"sum": 1.0, "mean": count, "gcn": np.sqrt(count * count.swapaxes(1, 2))}
        return self._mix(hears / divisors[messages.aggregation], x)

    def _pool(self, pool: Pool) -> Signal:
        x, everyone = self.body[1][pool.state], np.ones((len(self.adjacency), 1, self.space.nodes), dtype=bool)
        if pool.reducer == "max":
            return self._maximum(everyone, x)
        return self._mix(everyone / (1.0 if pool.reducer == "sum" else self.space.nodes), x)
