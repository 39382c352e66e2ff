"""The functions that act on each number alone, each with all that bounds and MILPs need to know of it.

All are non-decreasing, with slopes of at most 1. A new smooth one is a subclass of `Smooth`, listed in `ACTIVATIONS`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gnnx.graphs.graph import Bools, Floats
from gnnx.linear.expression import Linear
from gnnx.linear.interval import Interval
from gnnx.network.enclosure import Enclosure
from gnnx.network.encoding import ENCLOSURE, UNIT, Bounded, MilpBuilder
from gnnx.network.relaxation import Lines

TINY = 1e-300


def undecided(z: Interval) -> Bools:
    """Where a range holds both signs."""
    return (z.lower < 0) & (z.upper > 0)


class Activation(ABC):
    """`name` is the function's in a spec and in `torch.nn.functional`."""

    name: ClassVar[str]
    homogeneous: ClassVar[bool] = False  # whether f(c z) = c f(z) for every c > 0
    entries: ClassVar[int]  # of one unit in a MILP

    @abstractmethod
    def __call__(self, x: Floats) -> Floats: ...

    @abstractmethod
    def turns(self, slope: Floats) -> list[Floats]:
        """Every z at which `f(z) - slope * z` can turn. Further points do no harm."""

    @abstractmethod
    def encode(self, milp: MilpBuilder, z: Bounded) -> Linear:
        """The function of some pre-activations."""

    def image(self, z: Interval) -> Interval:
        return Interval(self(z.lower), self(z.upper)).padded()

    def lines(self, z: Interval, suited: Interval | None = None) -> Lines:
        """A line above the function and one below it over z, with the slopes that suit z or another range.

        Any slope s would do: `f - s z` has its extremes at z's ends or where it turns, and those are the offsets.
        """
        below, above = self.slopes(suited or z)
        least, most = self._gaps(below, z).min(axis=0), self._gaps(above, z).max(axis=0)
        lines = Lines(self.image(z), below, least, above, most)
        lines.slack = most - least
        lines.binaries = undecided(z) + 2.0 * (lines.slack > 1e-6) * (not self.homogeneous)
        return lines

    def slopes(self, z: Interval) -> tuple[Floats, Floats]:
        """Those of the lower and the upper line: the chord's."""
        width, rise = z.upper - z.lower, self(z.upper) - self(z.lower)
        chord = np.clip(np.divide(rise, width, out=np.zeros_like(rise), where=width > 0), 0.0, 1.0)
        return chord, chord

    def _gaps(self, slope: Floats, z: Interval) -> Floats:
        points = np.stack([z.lower, z.upper, *(np.clip(turn, z.lower, z.upper) for turn in self.turns(slope))])
        return self(points) - slope * points


@dataclass(frozen=True)
class Rectifier(Activation):
    """max(x, slope * x), for 0 <= slope < 1. `operations.rectified` builds any other slope from it."""

    name = "relu"
    homogeneous = True
    entries = UNIT
    slope: float = 0.0

    def __call__(self, x: Floats) -> Floats:
        return np.maximum(x, self.slope * x if self.slope else 0.0)

    def turns(self, slope: Floats) -> list[Floats]:
        return [np.zeros_like(slope)]

    def slopes(self, z: Interval) -> tuple[Floats, Floats]:
        """CROWN's: the function is convex, so its chord is above it, and below is the branch that covers more of z."""
        return np.where(z.upper > -z.lower, 1.0, self.slope), super().slopes(z)[1]

    def encode(self, milp: MilpBuilder, z: Bounded) -> Linear:
        """Big-M. For l <= z <= u, a binary b says which of z's two parts may be positive:

            z = p - n        0 <= p <= u b        0 <= n <= -l (1 - b)        f(z) = p - slope * n

        If l >= 0 or u <= 0 the unit is linear, and takes no binary.
        """
        program, (value, span) = milp.program, z
        switched = undecided(span) | (not milp.tuned)
        high, low = np.maximum(span.upper, 0.0) * switched, np.maximum(-span.lower, 0.0) * switched
        on = program.binaries("on", switched, lambda at: at(value) > 0)
        above = program.variables("pos", 0.0, high, lambda at: np.maximum(at(value), 0.0))
        below = program.variables("neg", 0.0, low, lambda at: np.maximum(-at(value), 0.0))
        program.equal((above - below - value)[switched], 0.0)
        program.at_most(above, on * high)
        program.at_most(below, (1.0 - on) * low)
        slope = np.where(span.upper > 0, 1.0, self.slope) * ~switched
        return above - below * self.slope + milp.shortened("unit", z, where=slope > 0) * slope


class Smooth(Activation):
    """A curve with a continuous derivative, which is convex or concave wherever it has none of its `knots`."""

    entries = ENCLOSURE
    knots: ClassVar[tuple[float, ...]]
    highest: ClassVar[float] = np.inf  # no larger input is enclosed

    @abstractmethod
    def derivative(self, x: Floats) -> Floats: ...

    def encode(self, milp: MilpBuilder, z: Bounded) -> Linear:
        return Enclosure(milp, self, z).after.reshape(*z.value.shape)


@dataclass(frozen=True)
class Elu(Smooth):
    name = "elu"
    knots = (-1.5, 0.0)

    def __call__(self, x: Floats) -> Floats:
        return np.where(x > 0, x, np.expm1(np.minimum(x, 0.0)))

    def derivative(self, x: Floats) -> Floats:
        return np.exp(np.minimum(x, 0.0))

    def turns(self, slope: Floats) -> list[Floats]:
        return [np.log(np.maximum(slope, TINY))]


@dataclass(frozen=True)
class Tanh(Smooth):
    name = "tanh"
    knots = (-1.5, 0.0, 1.5)

    def __call__(self, x: Floats) -> Floats:
        return np.tanh(x)

    def derivative(self, x: Floats) -> Floats:
        return 4 * Sigmoid().derivative(2 * x)

    def turns(self, slope: Floats) -> list[Floats]:
        turn = np.arccosh(np.clip(slope, TINY, 1.0) ** -0.5)
        return [turn, -turn]


@dataclass(frozen=True)
class Sigmoid(Smooth):
    name = "sigmoid"
    knots = (-3.0, 0.0, 3.0)

    def __call__(self, x: Floats) -> Floats:
        small = np.exp(-np.abs(x))
        return np.where(x > 0, 1.0, small) / (1.0 + small)

    def derivative(self, x: Floats) -> Floats:
        return self(x) * self(-x)

    def turns(self, slope: Floats) -> list[Floats]:
        return [2 * turn for turn in Tanh().turns(4 * slope)]


ACTIVATIONS: dict[str, Activation] = {each.name: each for each in (Rectifier(), Elu(), Tanh(), Sigmoid())}
