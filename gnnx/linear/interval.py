"""Interval arithmetic on arrays."""

from dataclasses import dataclass

import numpy as np

from gnnx.graphs.graph import Floats


@dataclass(frozen=True, eq=False)
class Interval:
    """A lower and an upper limit for each column."""

    lower: Floats
    upper: Floats

    def __add__(self, other: "Interval") -> "Interval":
        return Interval(self.lower + other.lower, self.upper + other.upper)

    def times(self, weight: Floats, bias: Floats | float = 0.0) -> "Interval":
        """The range of `x @ weight + bias`."""
        positive, negative = np.maximum(weight, 0.0), np.minimum(weight, 0.0)
        return Interval(
            self.lower @ positive + self.upper @ negative + bias, self.upper @ positive + self.lower @ negative + bias
        )

    def scaled(self, least: float, most: float) -> "Interval":
        """The range of `c * x` for any c with 0 <= least <= c <= most."""
        return Interval(
            np.minimum(least * self.lower, most * self.lower), np.maximum(least * self.upper, most * self.upper)
        )
