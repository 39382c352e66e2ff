"""Arrays of affine expressions, kept as one sparse matrix so that a layer is a few array operations."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from gnnx.graphs.graph import Floats, Ints
from gnnx.linear.interval import Interval


@dataclass(frozen=True, eq=False)
class Linear:
    """`matrix @ x + constant`, in the shape of `constant`. Columns past the matrix's last count as zero."""

    matrix: sparse.csr_array
    constant: Floats

    __array_ufunc__ = None  # so that `array * linear` comes here

    @classmethod
    def of(cls, value: "Linear | ArrayLike") -> "Linear":
        if isinstance(value, Linear):
            return value
        constant = np.asarray(value, dtype=np.float64)
        return cls(sparse.csr_array((constant.size, 0)), constant)

    @classmethod
    def join(cls, parts: list["Linear"]) -> "Linear":
        """The parts flattened, one after another."""
        columns = max(part.matrix.shape[1] for part in parts)
        matrix = sparse.vstack([part.widened(columns) for part in parts], format="csr")
        return cls(matrix, np.concatenate([part.constant.ravel() for part in parts]))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.constant.shape

    @property
    def lengths(self) -> Ints:
        """How many variables each entry has."""
        return np.diff(self.matrix.indptr).reshape(self.shape)

    def span(self, variables: Interval) -> Interval:
        """The range of each entry, given those of the variables."""
        x, constant = variables[: self.matrix.shape[1]].padded(), Interval(self.constant, self.constant)
        up, down = self.matrix.maximum(0.0), self.matrix.minimum(0.0)
        lower, upper = up @ x.lower + down @ x.upper, up @ x.upper + down @ x.lower
        return Interval(lower.reshape(self.shape), upper.reshape(self.shape)) + constant

    def widened(self, columns: int) -> sparse.csr_array:
        matrix = self.matrix
        return sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), shape=(matrix.shape[0], columns))

    def at(self, x: Floats) -> Floats:
        return (self.matrix @ x[: self.matrix.shape[1]]).reshape(self.shape) + self.constant

    def reshape(self, *shape: int) -> "Linear":
        return Linear(self.matrix, self.constant.reshape(shape))

    def __getitem__(self, index: Any) -> "Linear":
        return self._picked(self._places[index])

    def __add__(self, other: "Linear | ArrayLike") -> "Linear":
        if not isinstance(other, Linear):
            constant = self.constant + np.asarray(other, dtype=np.float64)
            return Linear(self._spread(constant.shape).matrix, constant)
        constant = self.constant + other.constant
        columns = max(self.matrix.shape[1], other.matrix.shape[1])
        left, right = (part._spread(constant.shape).widened(columns) for part in (self, other))
        return Linear(left + right, constant)

    def __mul__(self, factor: ArrayLike) -> "Linear":
        constant = self.constant * np.asarray(factor, dtype=np.float64)
        matrix = self._spread(constant.shape).matrix.copy()
        matrix.data *= np.repeat(np.broadcast_to(factor, constant.shape).ravel(), np.diff(matrix.indptr))
        matrix.eliminate_zeros()
        return Linear(matrix, constant)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: "Linear | ArrayLike") -> "Linear":
        return self + Linear.of(other) * -1.0

    def __rsub__(self, other: ArrayLike) -> "Linear":
        return self * -1.0 + other

    def times(self, weight: ArrayLike) -> "Linear":
        """`self @ weight`."""
        weight = np.asarray(weight, dtype=np.float64)
        blocks = sparse.kron(sparse.eye(int(np.prod(self.shape[:-1]))), sparse.csr_array(weight.T), format="csr")
        return Linear(sparse.csr_array(blocks) @ self.matrix, self.constant @ weight)

    def sum(self, axis: int | None = None) -> "Linear":
        constant = np.asarray(self.constant.sum(axis=axis, keepdims=True))
        targets = np.broadcast_to(np.arange(constant.size).reshape(constant.shape), self.shape)
        return self._collected(targets, constant.squeeze(axis).shape)

    def grouped(self, groups: Ints, count: int) -> "Linear":
        """Sums along the first axis: entry i goes to entry `groups[i]` of `count`."""
        shape = (count, *self.shape[1:])
        return self._collected(np.arange(int(np.prod(shape))).reshape(shape)[groups], shape)

    @property
    def _places(self) -> Ints:
        return np.arange(self.constant.size).reshape(self.shape)

    def _picked(self, places: Ints) -> "Linear":
        return Linear(self.matrix[np.ravel(places)], np.asarray(self.constant.ravel()[places]))

    def _spread(self, shape: tuple[int, ...]) -> "Linear":
        return self if shape == self.shape else self._picked(np.broadcast_to(self._places, shape))

    def _collected(self, targets: Ints, shape: tuple[int, ...]) -> "Linear":
        size = targets.size
        summing = sparse.csr_array((np.ones(size), (targets.ravel(), np.arange(size))), (int(np.prod(shape)), size))
        return Linear(summing @ self.matrix, (summing @ self.constant.ravel()).reshape(shape))
