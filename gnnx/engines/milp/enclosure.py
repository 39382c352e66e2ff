"""Smooth activations, enclosed by a chain of triangles that touches the curve at its knots."""

from dataclasses import dataclass

import numpy as np

from gnnx.graphs.graph import Floats
from gnnx.linear.expression import Linear
from gnnx.linear.interval import Interval
from gnnx.linear.program import Point, Program
from gnnx.network.evaluate import activate
from gnnx.network.layers import Activation

FIRST_KNOTS = {"elu": (-1.5, 0.0), "tanh": (-1.5, 0.0, 1.5), "sigmoid": (-3.0, 0.0, 3.0)}
"""Zero is among them, so that the curve is convex or concave between any two."""

ERROR = 1e-7  # a solution this near the curve asks for no new knot


@dataclass(frozen=True, eq=False)
class Enclosure:
    """One layer's units, flattened. `knots` has a row for each unit."""

    activation: Activation
    before: Linear
    after: Linear
    knots: Floats

    def refined(self, x: Floats) -> Floats:
        """The knots, with one more wherever the solution x is off the curve."""
        z = self.before.at(x)
        off = np.abs(self.after.at(x) - activate(self.activation, z)) > ERROR
        return np.column_stack([self.knots, np.where(off, z, 0.0)]) if off.any() else self.knots


def enclose(
    program: Program, activation: Activation, before: Linear, span: Interval, knots: Floats | None
) -> Enclosure:
    """Variables that can take the activation's value, and no value far from it."""
    lower, upper = (np.broadcast_to(end, before.shape).reshape(-1, 1) for end in (span.lower, span.upper))
    before = before.reshape(-1)
    knots = np.tile(FIRST_KNOTS[activation], (len(lower), 1)) if knots is None else knots
    points = np.sort(np.hstack([lower, np.clip(knots, lower, upper), upper]), axis=1)
    used = np.diff(points, axis=1) > 0
    used[:, 0] |= ~used.any(axis=1)
    unit = np.nonzero(used)[0]
    xs, ys = _triangles(activation, points[:, :-1][used], points[:, 1:][used])
    first = np.append(True, unit[1:] != unit[:-1])
    last = np.append(first[1:], True)

    def inside(at: Point) -> Floats:
        z = at(before)[unit]
        return (first | (z >= xs[:, 0])) & (last | (z < xs[:, 2]))

    piece = program.variables("piece", first & last, 1.0, inside, integer=True)
    weights = program.variables(
        "mix", 0.0, np.ones(xs.shape), lambda at: _weights(activation, xs, ys, at(before)[unit]) * at(piece)[:, None]
    )
    program.equal(piece.grouped(unit, len(lower)), 1.0)
    program.equal(weights.sum(axis=1), piece)
    program.equal((weights * xs).sum(axis=1).grouped(unit, len(lower)), before)
    return Enclosure(activation, before, (weights * ys).sum(axis=1).grouped(unit, len(lower)), knots)


def _slope(activation: Activation, z: Floats) -> Floats:
    y = activate(activation, z)
    return {"elu": np.minimum(y + 1.0, 1.0), "tanh": 1.0 - y * y, "sigmoid": y * (1.0 - y)}[activation]


def _triangles(activation: Activation, left: Floats, right: Floats) -> tuple[Floats, Floats]:
    """The corners: both ends of the arc, and between them a point beyond both of its end tangents."""
    start, end = activate(activation, left), activate(activation, right)
    out, into, width = _slope(activation, left), _slope(activation, right), right - left
    step = np.divide(end - start - into * width, out - into, out=width / 2, where=np.abs(out - into) > 1e-12)
    step = np.clip(step, 0.0, width)
    tangents = np.stack([start + out * step, end - into * (width - step)])
    apex = np.where(into > out, tangents.min(axis=0), tangents.max(axis=0))
    return np.column_stack([left, left + step, right]), np.column_stack([start, apex, end])


def _weights(activation: Activation, xs: Floats, ys: Floats, z: Floats) -> Floats:
    """The curve's point above z as a mixture of a triangle's corners, however thin the triangle."""

    def ratio(top: Floats, bottom: Floats, otherwise: float) -> Floats:
        return np.clip(np.divide(top, bottom, out=np.full_like(top, otherwise), where=bottom != 0), 0.0, 1.0)

    width, rise = xs[:, 2] - xs[:, 0], ys[:, 2] - ys[:, 0]
    here, peak = ratio(z - xs[:, 0], width, 0.0), ratio(xs[:, 1] - xs[:, 0], width, 0.0)
    apex = ratio(activate(activation, z) - ys[:, 0] - here * rise, ys[:, 1] - ys[:, 0] - peak * rise, 0.0)
    apex = np.minimum(apex, np.minimum(ratio(here, peak, 1.0), ratio(1.0 - here, 1.0 - peak, 1.0)))
    return np.column_stack([1.0 - here - apex * (1.0 - peak), apex, here - apex * peak])
