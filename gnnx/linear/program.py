"""A MILP under construction. Each variable comes with its value for a given graph, so any graph can be a start."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pulp
from numpy.typing import ArrayLike
from scipy import sparse

from gnnx.clock import Clock
from gnnx.graphs.graph import Bools, Floats, Graph
from gnnx.linear.expression import Linear
from gnnx.linear.interval import Interval

LARGEST = 1024.0  # columns and rows are scaled by powers of two until their magnitudes lie between 1 and this
NOISE = 1e-12  # relative: differences this small are rounding
ROOM = 1e-4  # relative: left around a defined variable's range, since presolve mishandles bounds that just bind


@dataclass(frozen=True)
class Point:
    """A graph, and the values of the variables made so far. Calling it evaluates an expression."""

    graph: Graph
    x: Floats

    def __call__(self, expression: Linear) -> Floats:
        return expression.at(self.x)


Rule = Callable[[Point], ArrayLike]


@dataclass(frozen=True)
class Rows:
    """`matrix @ x <= limit`, or equal to it."""

    matrix: sparse.csr_array
    limit: Floats
    equal: bool


class Program:
    """Variables and rows. A variable whose bounds meet is a constant, and a row that the bounds imply is left out."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.lower, self.upper = np.zeros(0), np.zeros(0)
        self.integer = np.zeros(0, dtype=bool)
        self.rows: list[Rows] = []
        self._rules: list[tuple[Rule, Bools, Floats]] = []

    def variables(self, role: str, lower: ArrayLike, upper: ArrayLike, rule: Rule, integer: bool = False) -> Linear:
        """An array of new variables, named after `role`. `rule` gives their values."""
        low, high = np.broadcast_arrays(np.asarray(lower, dtype=np.float64), np.asarray(upper, dtype=np.float64))
        size = np.maximum(np.abs(low), np.abs(high))
        free = np.asarray(high - low > NOISE * size)
        scale = _scale(size[free])
        first, count = len(self.names), len(scale)
        self.names += [f"{role}{column}" for column in range(first, first + count)]
        self.lower, self.upper = np.append(self.lower, low[free] / scale), np.append(self.upper, high[free] / scale)
        self.integer = np.append(self.integer, np.full(count, integer))
        self._rules.append((rule, free, scale))
        starts = np.append(0, np.cumsum(free))
        matrix = sparse.csr_array((scale, np.arange(first, first + count), starts), shape=(free.size, first + count))
        return Linear(matrix, np.where(free, 0.0, low))

    def binaries(self, role: str, allowed: ArrayLike, rule: Rule) -> Linear:
        """A binary wherever `allowed` is true, and zero elsewhere."""
        return self.variables(role, 0.0, allowed, rule, integer=True)

    def define(self, role: str, expression: Linear, span: Interval, where: Bools | bool = True) -> Linear:
        """Variables equal to a long expression, which keep it out of later rows. Zero outside `where`."""
        size = np.maximum(np.abs(span.lower), np.abs(span.upper))
        varies = np.broadcast_to((span.upper - span.lower > NOISE * size) & where, expression.shape)
        room = ROOM * size * varies
        result = self.variables(
            role, (span.lower - room) * where, (span.upper + room) * where, lambda at: at(expression)
        )
        self.equal((result - expression)[varies], 0.0)
        return result

    def at_most(self, left: Linear | ArrayLike, right: Linear | ArrayLike) -> None:
        self._add(Linear.of(left) - right, equal=False)

    def equal(self, left: Linear, right: Linear | ArrayLike) -> None:
        self._add(left - right, equal=True)

    def complete(self, graph: Graph) -> Floats:
        """The value of every variable for a graph."""
        point, first = Point(graph, np.zeros(len(self.names))), 0
        for rule, free, scale in self._rules:
            point.x[first : first + len(scale)] = np.broadcast_to(rule(point), free.shape)[free] / scale
            first += len(scale)
        return point.x

    def violation(self, x: Floats) -> float:
        """By how much the worst row or bound fails."""
        failures = [self.lower - x, x - self.upper]
        for rows in self.rows:
            excess = rows.matrix @ x[: rows.matrix.shape[1]] - rows.limit
            failures.append(np.abs(excess) if rows.equal else excess)
        return max(float(failure.max(initial=0.0)) for failure in failures)

    def to_pulp(self, objective: Linear, clock: Clock) -> tuple[pulp.LpProblem, pulp.LpAffineExpression]:
        """The PuLP model and objective. Raises TimeoutError once the clock runs out."""
        model = pulp.LpProblem("gnnx")
        kinds = np.where(self.integer, pulp.LpInteger, pulp.LpContinuous).tolist()
        columns = list(map(model.add_variable, self.names, self.lower.tolist(), self.upper.tolist(), kinds))

        def expression(matrix: sparse.csr_array, row: int) -> pulp.LpAffineExpression:
            part = slice(matrix.indptr[row], matrix.indptr[row + 1])
            terms = map(columns.__getitem__, matrix.indices[part].tolist())
            return pulp.LpAffineExpression(zip(terms, matrix.data[part].tolist(), strict=True))

        for block, rows in enumerate(self.rows):
            sense = pulp.LpConstraintEQ if rows.equal else pulp.LpConstraintLE
            for row, limit in enumerate(rows.limit.tolist()):
                if clock.expired:
                    raise TimeoutError
                model.addConstraint(pulp.LpConstraint(expression(rows.matrix, row), sense, f"r{block}_{row}", limit))
        return model, expression(objective.matrix, 0) + float(objective.constant)

    def _add(self, excess: Linear, equal: bool) -> None:
        matrix, limit = excess.widened(len(self.names)), -excess.constant.ravel()
        row = np.repeat(np.arange(len(limit)), np.diff(matrix.indptr))
        size = np.zeros(len(limit))
        np.maximum.at(size, row, np.abs(matrix.data))
        scale = _scale(size)
        data = np.where(np.abs(matrix.data) > NOISE * size[row], matrix.data / scale[row], 0.0)
        limit = limit / scale
        if equal:
            needed = (size > 0) | (np.abs(limit) > 1e-9)
        else:
            ends = np.where(data > 0, self.upper[matrix.indices], self.lower[matrix.indices])
            needed = np.bincount(row, data * ends, len(limit)) > limit + np.where(size > 0, 0.0, 1e-9)
        if (needed & (size == 0)).any():  # a false statement about constants, said in a way that every format holds
            self.at_most(2.0, self.binaries("never", True, lambda at: 0.0))
        keep = np.flatnonzero(needed & (size > 0))
        matrix = sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)[keep]
        matrix.eliminate_zeros()
        self.rows.append(Rows(matrix, limit[keep], equal))


def _scale(size: Floats) -> Floats:
    ratio = np.where(size > 0, size / np.clip(size, 1.0, LARGEST), 1.0)
    return np.exp2(np.round(np.log2(ratio)))
