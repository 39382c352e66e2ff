"""Affine combinations of operations, which become operations themselves only where something needs one."""

from collections.abc import Sequence

import numpy as np

from gnnx.graphs.graph import Floats, Ints
from gnnx.network.operations import Affine, Operation


class Combination:
    """`bias + sum(x @ weight)`. With no terms it is the same constant in every row."""

    def __init__(self, terms: dict[Operation, Floats], bias: Floats) -> None:
        self.terms, self.bias = terms, bias

    @classmethod
    def of(cls, operation: Operation) -> "Combination":
        return cls({operation: np.eye(operation.width)}, np.zeros(operation.width))

    @classmethod
    def beside(cls, parts: Sequence["Combination"]) -> "Combination":
        """Their columns, concatenated."""
        bias, start = np.concatenate([part.bias for part in parts]), 0
        terms = {x: np.zeros((x.width, len(bias))) for part in parts for x in part.terms}
        for part in parts:
            for x, weight in part.terms.items():
                terms[x][:, start : start + part.width] = weight
            start += part.width
        return cls(terms, bias)

    @property
    def width(self) -> int:
        return len(self.bias)

    @property
    def plain(self) -> Operation | None:
        """The operation that it equals, if it does nothing to one."""
        if len(self.terms) != 1 or self.bias.any():
            return None
        ((x, weight),) = self.terms.items()
        return x if np.array_equal(weight, np.eye(x.width)) else None

    @property
    def selection(self) -> tuple[Operation, Ints] | None:
        """The operation whose columns it picks, and those columns, if that is all it does."""
        if len(self.terms) != 1 or self.bias.any():
            return None
        ((x, weight),) = self.terms.items()
        columns = weight.argmax(axis=0)
        return (x, columns) if np.array_equal(weight, np.eye(x.width)[:, columns]) else None

    def settled(self) -> Operation:
        """As one operation, which whatever reads it from now on will share. It must have a term."""
        if (operation := self.plain) is None:
            operation = Affine(list(self.terms.items()), self.bias)
            self.terms, self.bias = {operation: np.eye(self.width)}, np.zeros(self.width)
        return operation

    def select(self, columns: Ints) -> "Combination":
        terms = {x: weight[:, columns] for x, weight in self.terms.items()}
        return Combination({x: weight for x, weight in terms.items() if weight.any()}, self.bias[columns])

    def __add__(self, other: "Combination") -> "Combination":
        if not other.terms and not other.bias.any():
            return self
        terms = dict(self.terms)
        for x, weight in other.terms.items():
            terms[x] = terms[x] + weight if x in terms else weight
        return Combination(terms, self.bias + other.bias)

    def __sub__(self, other: "Combination") -> "Combination":
        return self + other * -1.0

    def __mul__(self, scale: Floats | float) -> "Combination":
        if np.all(scale == 1):
            return self
        return Combination({x: weight * scale for x, weight in self.terms.items()}, self.bias * scale)

    def __matmul__(self, matrix: Floats) -> "Combination":
        return Combination({x: weight @ matrix for x, weight in self.terms.items()}, self.bias @ matrix)


def constant(row: Floats) -> Combination:
    return Combination({}, row)
