"""Straight lines above and below an activation, and the bounds on a head that follow from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gnnx.graphs.graph import Floats
from gnnx.linear.interval import Interval
from gnnx.network.evaluate import activate
from gnnx.network.intervals import Stack
from gnnx.network.layers import LEAKY_SLOPE, Activation, Layer

Support = Callable[[Floats], Floats]
"""For each row c of a matrix, an upper limit on `c @ x` over some set of vectors x."""


@dataclass(frozen=True, eq=False)
class Lines:
    """`lower_slope * z + lower_offset <= activation(z) <= upper_slope * z + upper_offset`, unit by unit."""

    lower_slope: Floats
    lower_offset: Floats
    upper_slope: Floats
    upper_offset: Floats

    def pull(self, directions: Floats) -> tuple[Floats, Floats]:
        """Slopes s and offsets k with `directions @ activation(z) <= s @ z + k`.

        Offsets that have a row for each of several cases give k a column for each.
        """
        up, down = np.maximum(directions, 0.0), np.minimum(directions, 0.0)
        return up * self.upper_slope + down * self.lower_slope, up @ self.upper_offset.T + down @ self.lower_offset.T


def enclose(activation: Activation, span: Interval, cases: Interval | None = None) -> Lines:
    """Lines with slopes that suit `span`, each moved as close as it can go over `cases` (by default the span)."""
    width = span.upper - span.lower
    rise = activate(activation, span.upper) - activate(activation, span.lower)
    below = above = np.clip(np.divide(rise, width, out=np.zeros_like(rise), where=width > 0), 0.0, 1.0)
    if activation in ("relu", "leaky_relu"):
        below = np.where(span.upper > -span.lower, 1.0, 0.0 if activation == "relu" else LEAKY_SLOPE)
    cases = cases or span
    return Lines(below, _gaps(activation, below, cases).min(axis=0), above, _gaps(activation, above, cases).max(axis=0))


def _gaps(activation: Activation, slope: Floats, span: Interval) -> Floats:
    """`activation(z) - slope * z` at every point of the span where it can be least or greatest."""
    turns = [np.zeros_like(slope)]
    if activation == "elu":
        turns.append(np.log(np.maximum(slope, 1e-300)))
    elif activation in ("tanh", "sigmoid"):
        stretch = 1.0 if activation == "tanh" else 2.0
        turn = stretch * np.arccosh(np.clip(stretch**2 * slope, 1e-300, 1.0) ** -0.5)
        turns += [turn, -turn]
    points = np.stack([span.lower, span.upper, *(np.clip(turn, span.lower, span.upper) for turn in turns)])
    return activate(activation, points) - slope * points


def image(activation: Activation, span: Interval) -> Interval:
    """The range of an activation's output."""
    return Interval(activate(activation, span.lower), activate(activation, span.upper))


def meet(first: Interval, second: Interval) -> Interval:
    """The common part of two ranges of one quantity. Rounding never leaves it reversed."""
    lower, upper = np.maximum(first.lower, second.lower), np.minimum(first.upper, second.upper)
    return Interval(np.minimum(lower, upper), np.maximum(lower, upper))


def box_support(directions: Floats, box: Interval) -> Floats:
    """The largest `direction @ x` in a box, with a column for each box if there are several."""
    return np.maximum(directions, 0.0) @ box.upper.T + np.minimum(directions, 0.0) @ box.lower.T


def extent(support: Support, weight: Floats, bias: Floats | float = 0.0) -> Interval:
    """The range of `x @ weight + bias`."""
    upper, lower = np.split(support(np.concatenate([weight.T, -weight.T])), 2)
    return Interval(bias - lower.T, bias + upper.T)


class Head:
    """The ranges in a head, and linear bounds through it, given what is known of the embedding."""

    def __init__(self, layers: Sequence[Layer], embedding: Interval, support: Support) -> None:
        self.layers, self._embedding = layers, support
        self.stack = Stack([], [embedding])
        self.lines: list[Lines] = []
        for index, layer in enumerate(layers):
            before = extent(lambda rows, state=index: self.support(rows, state), layer.weight, layer.bias)  # type: ignore[misc]
            after = image(layer.activation, before)
            self.lines.append(enclose(layer.activation, before))
            self.stack.before.append(before)
            self.stack.states.append(after if layer.skip is None else after + self.stack.states[layer.skip])

    def pull(self, directions: Floats, state: int) -> tuple[Floats, Floats]:
        """Slopes s and offsets k with `directions @ states[state] <= s @ embedding + k`."""
        pending, offset = {state: directions}, np.zeros(len(directions))
        for index in reversed(range(state)):
            layer, here = self.layers[index], pending.pop(index + 1)
            slopes, offsets = self.lines[index].pull(here)
            offset += offsets + slopes @ layer.bias
            pending[index] = pending.get(index, 0.0) + slopes @ layer.weight.T
            if layer.skip is not None:
                pending[layer.skip] = pending.get(layer.skip, 0.0) + here
        return pending[0], offset

    def support(self, directions: Floats, state: int) -> Floats:
        """An upper limit on each `direction @ states[state]`."""
        slopes, offsets = self.pull(directions, state)
        return np.minimum(self._embedding(slopes) + offsets, box_support(directions, self.stack.states[state]))
