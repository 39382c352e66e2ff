"""A smooth function in a MILP, enclosed by a chain of triangles that touches the curve at its knots.

Between two knots the curve is convex or concave, so it lies in the triangle of its chord and its two end tangents.
A binary p_k picks the triangle, and weights w_kj >= 0 with sum_j w_kj = p_k pick a point in it:

    z = sum(w_kj x_kj)        y = sum(w_kj y_kj)        sum(p_k) = 1

Every (z, f(z)) is such a point, so a bound stays true. A knot at z makes the enclosure exact there.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gnnx.graphs.graph import Bools, Floats, Ints
from gnnx.linear.expression import Linear
from gnnx.linear.interval import Interval
from gnnx.network.encoding import Bounded, MilpBuilder

if TYPE_CHECKING:
    from gnnx.network.activations import Smooth

ERROR = 1e-7  # of a unit's range: a solution this near the curve asks for no new knot
NEAREST = 1e-9  # of its input's range: and nor does one this near a knot


@dataclass(frozen=True, eq=False)
class Triangles:
    """Triangle k belongs to unit `unit[k]`, and has the corners (xs[k, j], ys[k, j]), from left to right."""

    curve: "Smooth"
    unit: Ints
    xs: Floats
    ys: Floats

    @classmethod
    def through(cls, curve: "Smooth", points: Floats) -> "Triangles":
        """The chain through each unit's row of sorted points. A middle corner lies beyond both end tangents."""
        used = np.diff(points, axis=1) > 0
        used[:, 0] |= ~used.any(axis=1)
        left, right = points[:, :-1][used], points[:, 1:][used]
        start, end, width = curve(left), curve(right), right - left
        out, into = curve.derivative(left), curve.derivative(right)
        step = np.divide(end - start - into * width, out - into, out=width / 2, where=np.abs(out - into) > 1e-12)
        step = np.clip(step, 0.0, width)
        tangents = np.stack([start + out * step, end - into * (width - step)])
        apex = np.where(into > out, tangents.min(axis=0), tangents.max(axis=0))
        xs, ys = np.column_stack([left, left + step, right]), np.column_stack([start, apex, end])
        return cls(curve, np.nonzero(used)[0], xs, ys)

    def holding(self, z: Floats) -> Bools:
        """The one triangle of each unit that lies over its z."""
        changes, z = np.diff(self.unit, prepend=-1, append=-1) != 0, z[self.unit]
        return (changes[:-1] | (z >= self.xs[:, 0])) & (changes[1:] | (z < self.xs[:, 2]))

    def weights(self, z: Floats) -> Floats:
        """The curve's point above z as a mixture of each triangle's corners, however thin the triangle."""

        def ratio(top: Floats, bottom: Floats, otherwise: float) -> Floats:
            return np.clip(np.divide(top, bottom, out=np.full_like(top, otherwise), where=bottom != 0), 0.0, 1.0)

        xs, ys = self.xs, self.ys
        z, width, rise = np.clip(z[self.unit], xs[:, 0], xs[:, 2]), xs[:, 2] - xs[:, 0], ys[:, 2] - ys[:, 0]
        here, peak = ratio(z - xs[:, 0], width, 0.0), ratio(xs[:, 1] - xs[:, 0], width, 0.0)
        apex = ratio(self.curve(z) - ys[:, 0] - here * rise, ys[:, 1] - ys[:, 0] - peak * rise, 0.0)
        apex = np.minimum(apex, np.minimum(ratio(here, peak, 1.0), ratio(1.0 - here, 1.0 - peak, 1.0)))
        return np.column_stack([1.0 - here - apex * (1.0 - peak), apex, here - apex * peak])


class Enclosure:
    """`after` can be `gate * curve(before)`, and nothing far from it. Units are flattened, and have a row of `knots`.

    Where a unit's gate is 0, no triangle is picked and its `before` is free. `heights` is each triangle's part of
    `after`.
    """

    def __init__(self, milp: MilpBuilder, curve: "Smooth", x: Bounded, gate: Linear | None = None) -> None:
        program, self.before = milp.program, x.value.reshape(-1)
        span = Interval(x.span.lower.ravel(), x.span.upper.ravel())
        self.span = Interval(np.minimum(span.lower, curve.highest), np.minimum(span.upper, curve.highest))
        count, lower, upper = len(span.lower), self.span.lower[:, None], self.span.upper[:, None]
        self.gate = Linear.of(np.ones(count)) if gate is None else gate
        self.knots = milp.knots.get(len(milp.enclosures), np.tile(curve.knots, (count, 1)))
        milp.enclosures.append(self)
        points = np.sort(np.hstack([lower, np.clip(self.knots, lower, upper), upper]), axis=1)
        self.chain = chain = Triangles.through(curve, points)
        sure = ((np.bincount(chain.unit) == 1) & (self.gate.lengths == 0) & (self.gate.constant == 1))[chain.unit]
        self.pieces = program.variables(
            "piece", sure, 1.0, lambda at: chain.holding(at(self.before)) * at(self.gate)[chain.unit], integer=True
        )
        weights = program.variables(
            "mix", 0.0, np.ones(chain.xs.shape), lambda at: chain.weights(at(self.before)) * at(self.pieces)[:, None]
        )
        program.equal(self.summed(self.pieces), self.gate)
        program.equal(weights.sum(axis=1), self.pieces)
        gated = milp.product(self.gate, Bounded(self.before[:, None], span[:, None]))
        program.equal(self.summed((weights * chain.xs).sum(axis=1)), gated[:, 0])
        self.heights = (weights * chain.ys).sum(axis=1)
        self.after = self.summed(self.heights)

    def summed(self, parts: Linear) -> Linear:
        """Each unit's sum over its triangles."""
        return parts.grouped(self.chain.unit, len(self.knots))

    def refined(self, x: Floats) -> Floats:
        """The knots, with one more wherever the solution x is off."""
        z, width = self.before.at(x), self.span.upper - self.span.lower
        known = np.column_stack([self.span.lower, self.knots, self.span.upper])
        off = self.off(x) & (self.gate.at(x) > 0.5) & (np.abs(known - z[:, None]).min(axis=1) > NEAREST * width)
        return np.column_stack([self.knots, np.where(off, z, self.knots[:, 0])]) if off.any() else self.knots

    def off(self, x: Floats) -> Bools:
        curve = self.chain.curve
        rise = curve(self.span.upper) - curve(self.span.lower)
        return np.abs(self.after.at(x) - curve(np.minimum(self.before.at(x), self.span.upper))) > ERROR * rise
