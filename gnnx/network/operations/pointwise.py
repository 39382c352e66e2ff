"""Operations on each row alone. Sums and concatenations are affine too."""

from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from operator import add as plus

import numpy as np

from gnnx.graphs.graph import Floats
from gnnx.linear.expression import Linear
from gnnx.linear.interval import Interval, times
from gnnx.network.activations import Activation, Rectifier
from gnnx.network.encoding import Bounded, Counts, MilpBuilder
from gnnx.network.operations.base import Operation, Rowwise
from gnnx.network.relaxation import Cases, Envelope, Relaxation, Substituted


class Affine(Rowwise):
    """`bias + sum(x @ weight)` over one or more sources x of one level. Each weight has the shape (in, out)."""

    def __init__(self, terms: Sequence[tuple[Operation, Floats]], bias: Floats) -> None:
        super().__init__([x for x, _ in terms], terms[0][0].level, len(bias))
        assert all(x.level == self.level and weight.shape == (x.width, self.width) for x, weight in terms)
        self.weights, self.bias = tuple(weight for _, weight in terms), bias

    @property
    def terms(self) -> list[tuple[Operation, Floats]]:
        return list(zip(self.sources, self.weights, strict=True))

    def apply(self, *inputs: Floats) -> Floats:
        total = inputs[0] @ self.weights[0]
        for x, weight in zip(inputs[1:], self.weights[1:], strict=True):
            total += x @ weight
        total += self.bias
        return total

    def interval(self, cases: Cases, *spans: Interval) -> Interval:
        return self.relax_rows(*spans).span

    def relax_rows(self, *spans: Interval, alike: bool = False) -> Relaxation:
        return AffineMap(self, spans)

    def encode(self, milp: MilpBuilder, *inputs: Bounded) -> Linear:
        return reduce(plus, (x.value.times(weight) for x, weight in zip(inputs, self.weights, strict=True))) + self.bias

    def entries(self, counts: Counts) -> int:
        return counts.rows * sum(int(np.count_nonzero(weight)) for weight in self.weights)


class AffineMap(Relaxation):
    """Exact. A radius passes through |W|, since a negative weight swaps the lower and the upper side."""

    def __init__(self, operation: Affine, spans: Sequence[Interval]) -> None:
        self.weights, self.bias = operation.weights, operation.bias
        self.span = reduce(plus, map(Interval.times, spans, self.weights), Interval(self.bias, self.bias))

    def forward(self, *sources: Envelope) -> Envelope:
        middle = _total((x.middle for x in sources), self.weights)
        middle[:, :, -1] += self.bias
        return Envelope(middle, _total((x.radius for x in sources), self._absolute))

    def back(self, directions: Floats) -> Substituted:
        return times(directions, self.bias[:, None])[..., 0], [times(directions, weight.T) for weight in self.weights]

    def size(self, *sizes: Floats) -> Floats:
        return _total(sizes, self._absolute) + np.abs(self.bias)

    @cached_property
    def _absolute(self) -> list[Floats]:
        return [np.abs(weight) for weight in self.weights]


def _total(inputs: Iterable[Floats], weights: Iterable[Floats]) -> Floats:
    return reduce(plus, map(times, inputs, weights))


class Activate(Rowwise):
    """An activation of every entry. Its mathematics is the activation's own."""

    columnwise = True

    def __init__(self, x: Operation, function: Activation) -> None:
        super().__init__((x,), x.level, x.width)
        self.function = function

    @property
    def linear(self) -> bool:
        return False

    @property
    def homogeneous(self) -> bool:
        return self.function.homogeneous

    def apply(self, *inputs: Floats) -> Floats:
        return self.function(inputs[0])

    def interval(self, cases: Cases, *spans: Interval) -> Interval:
        return self.function.image(spans[0])

    def relax_rows(self, *spans: Interval, alike: bool = False) -> Relaxation:
        return self.function.lines(spans[0], spans[0].overall if alike else None)

    def encode(self, milp: MilpBuilder, *inputs: Bounded) -> Linear:
        return self.function.encode(milp, inputs[0])

    def entries(self, counts: Counts) -> int:
        return counts.rows * self.width * self.function.entries


def linear(x: Operation, weight: Floats, bias: Floats | None = None) -> Affine:
    return Affine([(x, weight)], np.zeros(weight.shape[1]) if bias is None else bias)


def add(*parts: Operation) -> Affine:
    return Affine([(part, np.eye(part.width)) for part in parts], np.zeros(parts[0].width))


def concatenate(*parts: Operation) -> Affine:
    ends = np.cumsum([part.width for part in parts])
    blocks = np.split(np.eye(ends[-1]), ends[:-1])
    return Affine(list(zip(parts, blocks, strict=True)), np.zeros(ends[-1]))


def rectified(x: Operation, slopes: Floats | float) -> Operation:
    """x above zero and `slopes * x` below, for any slope or one a column: that is `s x + (1 - s) relu(x)`."""
    each = np.broadcast_to(np.asarray(slopes, dtype=np.float64), x.width)
    if (each == each[0]).all() and 0 <= each[0] < 1:
        return Activate(x, Rectifier(float(each[0])))
    return Affine([(x, np.diag(each)), (Activate(x, Rectifier()), np.diag(1 - each))], np.zeros(x.width))
