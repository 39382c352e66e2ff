"""The columnwise maximum of a group of rows, which is zero for an empty group. Messages and pools both take it."""

import numpy as np

from gnnx.graphs.graph import Bools, Floats, Ints
from gnnx.linear.expression import Linear
from gnnx.linear.interval import Interval
from gnnx.network.encoding import Bounded, MilpBuilder
from gnnx.network.operations.base import largest
from gnnx.network.relaxation import Envelope, Relaxation, Substituted


def split_maximum(directions: Floats, x: Interval) -> tuple[Floats, Floats]:
    """Offsets k and directions d with `directions @ max(rows) <= k + d @ mean(rows)`, for any rows in the range x.

    A positive coefficient takes the range's upper end. A negative one takes the mean, which is at most the maximum.
    """
    return x.overall.support(np.maximum(directions, 0.0))[None], np.minimum(directions, 0.0)


class Maximum(Relaxation):
    """Group v is the rows u with `members[:, v, u]`.

    The maximum is at least the row with the best lower limit. If row w has the best upper limit and the others are at
    most c, it is at most max(x_w, c), which is convex in x_w and so lies under its chord.
    """

    def __init__(self, members: Bools, x: Interval) -> None:
        lower, upper = (np.where(members[..., None], end[:, None], -np.inf) for end in (x.lower, x.upper))
        rows = np.arange(members.shape[2])[:, None]
        surest, highest = ((end.argmax(axis=2, keepdims=True) == rows) & members[..., None] for end in (lower, upper))
        start, end = np.where(highest, lower, 0.0).sum(axis=2), np.where(highest, upper, 0.0).sum(axis=2)
        floor = np.maximum(np.where(highest, -np.inf, upper).max(axis=2), start)
        slope = np.divide(end - floor, end - start, out=np.zeros_like(end), where=end > start)
        self.below, self.above = surest.astype(np.float64), highest * slope[:, :, None]
        self.offset = floor - slope * start
        self.span = Interval(np.where(surest, lower, 0.0).sum(axis=2), end)
        self.slack, self.binaries = floor - self.span.lower, floor > self.span.lower

    def forward(self, *sources: Envelope) -> Envelope:
        ((middle, radius),) = sources
        high = np.einsum("bvuc,buic->bvic", self.above, middle + radius)
        high[:, :, -1] += self.offset
        return Envelope.between(np.einsum("bvuc,buic->bvic", self.below, middle - radius), high)

    def back(self, directions: Floats) -> Substituted:
        up = np.maximum(directions, 0.0)
        slopes = np.einsum("bvuc,bvrc->burc", self.above, up) + np.einsum(
            "bvuc,bvrc->burc", self.below, directions - up
        )
        return (up @ self.offset[..., None])[..., 0], [slopes]

    def size(self, *sizes: Floats) -> Floats:
        return np.einsum("bvuc,buc->bvc", self.below + self.above, sizes[0]) + np.abs(self.offset)


def encode_maximum(milp: MilpBuilder, rows: Bounded, groups: Ints, present: Linear, filled: Linear) -> Linear:
    """y for each group, over its rows x_i in [l_i, u_i] that are `present` (g_i). `filled` says whether any is.

    With y in [L, U], binaries w_i pick the winner, unless a row is sure to lose:

        w_i <= g_i        sum(w_i) = filled
        y >= x_i - (1 - g_i) (u_i - L)        y <= x_i + (1 - w_i) (U - l_i)

    So y is at least every present row and at most the winner. Two more rows make it zero in an empty group:
    y <= sum(u_i w_i), and y >= filled * (the least that a filled group can give).
    """
    program, (x, span), count = milp.program, rows, filled.shape[0]
    present, filled = present[:, None], filled[:, None]
    certain = not present.matrix.nnz
    high, low = largest(span.upper, groups, count), -largest(-span.lower, groups, count)
    low = largest(span.lower, groups, count) if certain else low
    least, most = (low, high) if certain else (np.minimum(low, 0.0), np.maximum(high, 0.0))
    possible = span.upper >= low[groups]

    def peaks(values: Floats, there: Floats) -> Floats:
        return np.nan_to_num(largest(np.where(there > 0.5, values, -np.inf), groups, count), neginf=0.0)

    def winners(values: Floats, there: Floats) -> Bools:
        best = (there > 0.5) & (values == peaks(values, there)[groups])
        place = np.where(best, np.arange(len(groups))[:, None], -1.0)
        return best & (place == largest(place, groups, count)[groups])

    y = program.variables("max", least, most, lambda at: peaks(at(x), at(present)))
    winner = program.binaries("wins", possible, lambda at: winners(at(x), at(present) * possible))
    program.at_most(winner, present)
    program.equal(winner.grouped(groups, count), filled)
    program.at_most(x - (1.0 - present) * (span.upper - least[groups]), y[groups])
    program.at_most(y[groups], x + (1.0 - winner) * (most[groups] - span.lower))
    program.at_most(y, (winner * span.upper).grouped(groups, count))
    program.at_most(filled * low, y)
    return y
