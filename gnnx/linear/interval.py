"""Interval arithmetic on arrays, rounded outward."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gnnx.graphs.graph import Floats

ROUNDING = 2.0**-43
"""A floating-point sum of a thousand terms is off by at most this share of the sum of their magnitudes."""


def times(x: Floats, weight: Floats) -> Floats:
    """`x @ weight` as one matrix product, which is far quicker than one for each matrix of a stack."""
    return (x.reshape(-1, x.shape[-1]) @ weight).reshape(*x.shape[:-1], weight.shape[1])


@dataclass(frozen=True, eq=False)
class Interval:
    """A lower and an upper limit for each entry."""

    lower: Floats
    upper: Floats

    @classmethod
    def around(cls, middle: Floats | float, radius: Floats) -> "Interval":
        return cls(middle - radius, middle + radius)

    @property
    def magnitude(self) -> Floats:
        return np.maximum(self.upper, -self.lower)

    @property
    def overall(self) -> "Interval":
        """One range that covers every row."""
        return Interval(self.lower.min(axis=0), self.upper.max(axis=0))

    def __getitem__(self, index: Any) -> "Interval":
        return Interval(self.lower[index], self.upper[index])

    def spread(self, shape: tuple[int, ...]) -> "Interval":
        return Interval(np.broadcast_to(self.lower, shape), np.broadcast_to(self.upper, shape))

    def padded(self) -> "Interval":
        """Each end moved outward by `ROUNDING` of itself. A sum of such ends is a limit, however its terms cancel."""
        return Interval(self.lower - ROUNDING * np.abs(self.lower), self.upper + ROUNDING * np.abs(self.upper))

    def widened(self, sizes: Floats) -> "Interval":
        """With room for rounding, if each end is a sum of terms whose magnitudes add up to `sizes`."""
        return Interval(self.lower - ROUNDING * sizes, self.upper + ROUNDING * sizes)

    def meet(self, other: "Interval") -> "Interval":
        """The common part of two ranges of one quantity. It is never left reversed."""
        lower, upper = np.maximum(self.lower, other.lower), np.minimum(self.upper, other.upper)
        return Interval(np.minimum(lower, upper), np.maximum(lower, upper))

    def __add__(self, other: "Interval") -> "Interval":
        first, second = self.padded(), other.padded()
        return Interval(first.lower + second.lower, first.upper + second.upper)

    def times(self, weight: Floats) -> "Interval":
        """The range of `x @ weight`."""
        x, positive, negative = self.padded(), np.maximum(weight, 0.0), np.minimum(weight, 0.0)
        return Interval(
            times(x.lower, positive) + times(x.upper, negative), times(x.upper, positive) + times(x.lower, negative)
        )

    def scaled(self, least: NDArray[Any] | float, most: NDArray[Any] | float) -> "Interval":
        """The range of `c * x` for any c with 0 <= least <= c <= most."""
        lower, upper = self.lower, self.upper
        return Interval(np.minimum(lower * least, lower * most), np.maximum(upper * least, upper * most)).padded()

    def support(self, directions: Floats) -> Floats:
        """The largest `direction @ x` for each row of `directions`, and for each of this interval's rows."""
        x = self.padded()
        return x.upper @ np.maximum(directions, 0.0).T + x.lower @ np.minimum(directions, 0.0).T
