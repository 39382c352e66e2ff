"""Operations on each row alone. Sums and concatenations are affine too."""

from collections.abc import Sequence

import numpy as np

from gnnx.graphs.graph import Floats
from gnnx.network.activations import Activation, Rectifier
from gnnx.network.operations.base import Operation, Rowwise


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


class Activate(Rowwise):
    def __init__(self, x: Operation, function: Activation) -> None:
        super().__init__((x,), x.level, x.width)
        self.function = function

    def apply(self, *inputs: Floats) -> Floats:
        return self.function(inputs[0])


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
