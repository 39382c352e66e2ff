"""Attention, as in GAT. It is the one operation that multiplies two values, so its relaxations are never exact."""

from dataclasses import dataclass

import numpy as np

from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Bools, Floats, Ints
from gnnx.linear.expression import Linear
from gnnx.linear.interval import Interval
from gnnx.network.activations import TINY, Rectifier, Smooth
from gnnx.network.enclosure import ERROR, Enclosure
from gnnx.network.encoding import ENCLOSURE, PRODUCT, UNIT, Bounded, Counts, MilpBuilder
from gnnx.network.operations.base import Operation, largest, summed
from gnnx.network.operations.messages import looped
from gnnx.network.relaxation import Cases, Envelope, Relaxation, Substituted, Topologies

BINARIES = 25.0  # for each entry: a MILP must be refined many times over, so halving a box is nearly always quicker


class Attend(Operation):
    """GAT's weighted mean of x. Every node is given exactly one loop, and the scores have a column a head.

    At node v, head h weighs u by the softmax over u of leaky_relu(source[u, h] + target[v, h], slope), and fills the
    h-th equal share of the columns.
    """

    hop = True

    def __init__(self, x: Operation, source: Operation, target: Operation, slope: float = 0.2) -> None:
        super().__init__((x, source, target), "node", x.width)
        self.slope, self.heads = slope, source.width

    @property
    def linear(self) -> bool:
        return False

    @property
    def homogeneous(self) -> bool:
        return True

    def bent(self, z: Floats) -> Floats:
        return np.where(z > 0, z, self.slope * z)

    def scores(self, z: Interval) -> Interval:
        """The range of `bent`, which has its extremes at z's ends or at zero."""
        points = self.bent(np.stack([z.lower, z.upper, np.clip(0.0, z.lower, z.upper)]))
        return Interval(points.min(axis=0), points.max(axis=0)).padded()

    def value(self, batch: Batch, *inputs: Floats) -> Floats:
        (x, source, target), (sources, targets) = inputs, looped(batch)
        scores = self.bent(source[sources] + target[targets])
        shares = np.exp(scores - largest(scores, targets, len(x))[targets])
        shares /= summed(shares, np.arange(len(targets)), targets, len(x))[targets]
        heads = zip(np.split(x, self.heads, axis=1), shares.T, strict=True)
        return np.hstack([summed(columns, sources, targets, len(x), share) for columns, share in heads])

    def interval(self, cases: Cases, *spans: Interval) -> Interval:
        """A weighted mean stays in the range of what it averages."""
        return spans[0].overall[None].padded()

    def relax(self, topologies: Topologies, *spans: Interval) -> Relaxation:
        return MeanValueForm(self, topologies.hears | np.eye(topologies.hears.shape[1], dtype=bool), *spans)

    def encode(self, milp: MilpBuilder, *inputs: Bounded) -> Linear:
        """With scores e_i on the arcs into a node, gates g_i and one more variable L, the softmax is

            a_i = g_i exp(e_i - L)        sum(a_i) = 1

        since the sum forces L = log(sum(g_i exp(e_i))). Both exp and the products a_i x_i are enclosed.
        """
        (x, source, target), graph, nodes = inputs, milp.graph, np.arange(milp.graph.space.nodes)
        apart = graph.pairs[0] != graph.pairs[1]
        senders, receivers = (np.append(nodes, end[apart]) for end in graph.pairs)
        gates = Linear.join([Linear.of(np.ones(len(nodes))), graph.gates[apart]])[:, None] * np.ones(self.heads)
        z = Bounded(source.value[senders] + target.value[receivers], source.span[senders] + target.span[receivers])
        scores = z.value * self.slope + Rectifier().encode(milp, z) * (1 - self.slope)
        exponents = _less_log_sum(milp, Bounded(scores, self.scores(z.span)), gates, receivers)
        shares = Shares(milp, exponents, gates.reshape(-1), x.rows(senders))
        milp.program.equal(shares.after.reshape(-1, self.heads).grouped(receivers, len(nodes)), 1.0)
        return shares.products.reshape(-1, self.width).grouped(receivers, len(nodes))

    def entries(self, counts: Counts) -> int:
        return (counts.arcs + counts.rows) * (self.heads * (UNIT + PRODUCT + ENCLOSURE) + self.width * 4 * PRODUCT)


class MeanValueForm(Relaxation):
    """With a box's centre c and radius r, and every derivative in it within J ± R, the mean value theorem gives

        |y(p) - y(c) - J (p - c)| <= R r

    which shrinks with the square of the box. For y_v = sum(a_vu x_u), the derivative by x_u is a_vu, and that by the
    score e_vu is a_vu (x_u - y_v). Those sum to zero, so the target term counts only where scores' slopes differ.
    Where the remainder is wider than y's plain range, that range is used instead.

    Arrays run over (region, v, u, column), with a head's scores repeated for each of its columns.
    """

    def __init__(self, operation: Attend, hears: Bools, *spans: Interval) -> None:
        x, source, target = spans
        self.head = np.repeat(np.arange(operation.heads), operation.width // operation.heads)
        z, there = source[:, None] + target[:, :, None], hears[..., None]
        shares = _softmax_range(operation, source[:, None], target[:, :, None], there)[..., self.head]
        self.span = _mean_range(shares, x[:, None], there)
        kinks = np.where(np.stack([z.lower > 0, z.upper > 0]), 1.0, operation.slope)[..., self.head]
        by_score = _product(shares, x[:, None] + Interval(-self.span.upper, -self.span.lower)[:, :, None])

        def by_input(less: float) -> Interval:
            return _product(by_score, Interval(kinks.min(axis=0) - less, kinks.max(axis=0) - less))

        def on_target(part: Interval) -> Interval:
            own = np.eye(hears.shape[1])[..., None]
            return Interval(own * part.lower.sum(axis=2, keepdims=True), own * part.upper.sum(axis=2, keepdims=True))

        derivatives = [shares, by_input(0.0), on_target(by_input(1.0)).meet(on_target(by_input(operation.slope)))]
        boxes = [x[:, None], source[:, None][..., self.head], target[:, None][..., self.head]]
        centres = [(box.lower + box.upper) / 2 for box in boxes]
        scores = operation.bent(centres[1] + centres[2].swapaxes(1, 2))
        weights = np.where(there, scores, -np.inf)
        weights = np.exp(weights - weights.max(axis=2, keepdims=True))
        self._linearise(derivatives, boxes, (weights * centres[0]).sum(axis=2) / weights.sum(axis=2))

    def _linearise(self, derivatives: list[Interval], boxes: list[Interval], central: Floats) -> None:
        pairs = zip(derivatives, boxes, strict=True)
        remainder = sum(((d.upper - d.lower) * (box.upper - box.lower)).sum(axis=2) for d, box in pairs) / 4
        plain = (self.span.upper - self.span.lower) / 2
        useful = remainder < plain
        self.slopes = [(d.lower + d.upper) / 2 * useful[:, :, None] for d in derivatives]
        moved = sum((s * (box.lower + box.upper) / 2).sum(axis=2) for s, box in zip(self.slopes, boxes, strict=True))
        self.offset = np.where(useful, central - moved, self.span.lower + plain)
        self.remainder = np.minimum(remainder, plain)
        self.slack = 2 * self.remainder
        self.binaries = np.where(self.remainder > 1e-9 * self.span.magnitude, BINARIES, 0.0)
        self._terms = (derivatives[0].upper * boxes[0].magnitude).sum(axis=2) + np.abs(self.offset)

    def forward(self, *sources: Envelope) -> Envelope:
        middle = self._applied(self.slopes, [source.middle for source in sources])
        radius = self._applied([np.abs(slope) for slope in self.slopes], [source.radius for source in sources])
        middle[:, :, -1] += self.offset
        radius[:, :, -1] += self.remainder
        return Envelope(middle, radius)

    def back(self, directions: Floats) -> Substituted:
        x, source, target = (np.einsum("bvuc,bvrc->burc", slope, directions) for slope in self.slopes)
        heads = np.eye(self.head[-1] + 1)[self.head]
        offsets = directions @ self.offset[..., None] + np.abs(directions) @ self.remainder[..., None]
        return offsets[..., 0], [x, source @ heads, target @ heads]

    def size(self, *sizes: Floats) -> Floats:
        moved = self._applied([np.abs(slope) for slope in self.slopes], [size[:, :, None] for size in sizes])
        return moved[:, :, 0] + self._terms

    def _applied(self, slopes: list[Floats], sources: list[Floats]) -> Floats:
        columns = [sources[0], sources[1][..., self.head], sources[2][..., self.head]]
        return np.sum([np.einsum("bvuc,buic->bvic", *pair) for pair in zip(slopes, columns, strict=True)], axis=0)


def _product(first: Interval, second: Interval) -> Interval:
    corners = np.stack([a * b for a in (first.lower, first.upper) for b in (second.lower, second.upper)])
    return Interval(corners.min(axis=0), corners.max(axis=0)).padded()


def _softmax_range(operation: Attend, source: Interval, target: Interval, there: Bools) -> Interval:
    """a_u = 1 / (1 + sum over the other w of exp(e_w - e_u)).

    Both scores have the same target term. If `bent` rises, their difference is monotone in it, so its ends decide.
    """
    ends = [Interval(end, end) for end in (target.lower, target.upper)] if operation.slope >= 0 else [target]
    scores = [operation.scores(source + end) for end in ends]
    most = np.max([e.upper[:, :, None] - e.lower[:, :, :, None] for e in scores], axis=0)  # of e_w - e_u
    others = there[:, :, None] & ~np.eye(there.shape[2], dtype=bool)[..., None]
    shares = (there / (1.0 + (np.exp(np.minimum(d, 700.0)) * others).sum(axis=3)) for d in (most, -most.swapaxes(2, 3)))
    return Interval(*shares).padded()


def _mean_range(shares: Interval, x: Interval, there: Bools) -> Interval:
    """Every row gets its least share, and what is left goes to the highest, or the lowest."""
    left = np.maximum(1.0 - shares.lower.sum(axis=2), 0.0)

    def most(values: Floats) -> Floats:
        return (shares.lower * values).sum(axis=2) + left * np.where(there, values, -np.inf).max(axis=2)

    return Interval(-most(-x.lower), most(x.upper)).widened((x.magnitude * there).max(axis=2))


@dataclass(frozen=True)
class Exp(Smooth):
    """The exponential of a softmax, whose shares never exceed 1."""

    name = "exp"
    knots = (-3.0, -1.0)
    highest = 0.0

    def __call__(self, x: Floats) -> Floats:
        return np.exp(x)

    def derivative(self, x: Floats) -> Floats:
        return np.exp(x)

    def turns(self, slope: Floats) -> list[Floats]:
        return [np.log(np.maximum(slope, TINY))]


def _less_log_sum(milp: MilpBuilder, scores: Bounded, gates: Linear, receivers: Ints) -> Bounded:
    """e_i - L, where L is least with only the arcs that are sure, and greatest with all."""
    nodes, (value, span) = milp.graph.space.nodes, scores

    def log_sum(values: Floats, there: Bools | bool) -> Floats:
        totals = np.full((nodes, values.shape[1]), -np.inf)
        np.logaddexp.at(totals, receivers, np.where(there, values, -np.inf))
        return totals

    sure = (gates.lengths == 0) & (gates.constant == 1)
    limits = Interval(log_sum(span.lower, sure), log_sum(span.upper, True)).padded().widened(np.ones(1))
    total = milp.program.variables("lse", limits.lower, limits.upper, lambda at: log_sum(at(value), at(gates) > 0.5))
    return Bounded(value - total[receivers], span + Interval(-limits.upper, -limits.lower)[receivers])


class Shares(Enclosure):
    """Attention's shares a, with a unit for each arc and head, and their `products` with that head's columns of x.

    Triangle k holds a in [c_k, d_k]. With x in [l, u] split into parts x_k, as a is into parts a_k, of which only the
    picked one is not zero, McCormick's inequalities for the picked triangle are linear:

        sum(c_k x_k + l a_k - c_k l p_k) <= a x <= sum(d_k x_k + l a_k - d_k l p_k)
        sum(d_k x_k + u a_k - d_k u p_k) <= a x <= sum(c_k x_k + u a_k - c_k u p_k)

    They are exact where a is at a knot, so the knots that refine exp refine the products too.
    """

    def __init__(self, milp: MilpBuilder, exponents: Bounded, gates: Linear, x: Bounded) -> None:
        super().__init__(milp, Exp(), exponents, gates)
        program, unit, count = milp.program, self.chain.unit, len(self.knots)
        self.x = x.value.reshape(count, -1)
        self.x_span = span = Interval(x.span.lower.reshape(count, -1), x.span.upper.reshape(count, -1))
        lower, upper, picked = span.lower[unit], span.upper[unit], self.pieces[:, None]
        parts = program.variables(
            "part", np.minimum(lower, 0.0), np.maximum(upper, 0.0), lambda at: at(picked) * at(self.x)[unit]
        )
        program.at_most(picked * lower, parts)
        program.at_most(parts, picked * upper)
        rest, closed = self.x - self.summed(parts), (1.0 - gates)[:, None]
        program.at_most(closed * span.lower, rest)
        program.at_most(rest, closed * span.upper)
        reach = span.scaled(0, 1)
        self.products = program.variables(
            "msg", reach.lower, reach.upper, lambda at: at(self.after)[:, None] * at(self.x)
        )

        def plane(share: Floats, end: Floats) -> Linear:
            return self.summed(parts * share + self.heights[:, None] * end - picked * (share * end))

        least, most = self.chain.ys[:, :1], self.chain.ys[:, 2:]
        for below, above, end in ((least, most, lower), (most, least, upper)):
            program.at_most(plane(below, end), self.products)
            program.at_most(self.products, plane(above, end))

    def off(self, x: Floats) -> Bools:
        error = np.abs(self.products.at(x) - self.after.at(x)[:, None] * self.x.at(x))
        return super().off(x) | (error > ERROR * self.x_span.magnitude).any(axis=1)
