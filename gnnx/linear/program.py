"""A MILP under construction, and the one path by which any MILP is scaled for a solver.

Solvers work to absolute tolerances and discard small coefficients. So every continuous variable, every row and the
objective are brought to a standard size, by powers of two, which round nothing. A term that is still too small for a
solver is replaced by its range: `l <= r + a x <= u` becomes `l - max(a x) <= r <= u - min(a x)`, which loses nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pulp
from numpy.typing import ArrayLike
from scipy import sparse

from gnnx.clock import Clock
from gnnx.graphs.graph import Bools, Floats, Graph
from gnnx.linear.expression import Linear
from gnnx.linear.interval import Interval

SIZE = 64.0  # of a continuous variable, and of a row's largest term
OBJECTIVE_SIZE = 2.0**14  # of the objective's largest term
TINY_COST = 1e-9  # relative to the objective's largest term
LARGEST_WHOLE = 2.0**16  # a row of whole numbers up to this is left as it is
NOISE = 1e-12  # relative: differences this small are rounding
FINEST = 1e-3  # in a row smaller than this share of its constants, or of 1, their rounding would show
NARROW = 1e-2  # relative: a range as narrow as this is measured from its middle
ROOM = 1e-4  # relative: left around a defined variable's range, since presolve mishandles bounds that just bind


class Care(NamedTuple):
    """A term below the share `tiny` of its row's size is moved to the row's limits, and `margin` is added to those.

    With `everywhere`, all rows but those of whole numbers get the margin, so that no solution lies near their edges.
    """

    tiny: float
    margin: float
    everywhere: bool


USUAL, CAREFUL = Care(2e-8, 2e-8, everywhere=False), Care(1e-5, 1e-6, everywhere=True)


@dataclass(frozen=True)
class Valuation:
    """A graph, and the values of the variables made so far. Calling it evaluates an expression."""

    graph: Graph
    x: Floats

    def __call__(self, expression: Linear) -> Floats:
        return expression.at(self.x)


Rule = Callable[[Valuation], ArrayLike]


@dataclass(frozen=True)
class RowBlock:
    """`lower <= matrix @ x <= upper`. An `exact` row holds whole numbers alone, and is not scaled."""

    matrix: sparse.csr_array
    lower: Floats
    upper: Floats
    exact: Bools


class Program:
    """Variables and rows. A variable whose bounds meet is a constant, and a row that the bounds imply is left out.

    A variable may come with a rule for its value at a given graph, so that any graph can be a start.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        self.lower, self.upper = np.zeros(0), np.zeros(0)
        self.integer = np.zeros(0, dtype=bool)
        self.rows: list[RowBlock] = []
        self._rules: list[tuple[Rule | None, Bools, Floats, Floats]] = []

    def variables(
        self, role: str, lower: ArrayLike, upper: ArrayLike, rule: Rule | None = None, integer: ArrayLike = False
    ) -> Linear:
        """An array of new variables, named after `role`. Each is `origin + scale * x` for one of the solver's x."""
        low, high = np.broadcast_arrays(np.asarray(lower, dtype=np.float64), np.asarray(upper, dtype=np.float64))
        size = np.maximum(np.abs(low), np.abs(high))
        free, whole = np.asarray(high - low > NOISE * size), np.broadcast_to(np.asarray(integer, bool), low.shape)
        origin = np.where(free & (whole | (high - low > NARROW * size)), 0.0, (low + high) / 2)
        low, high = (low - origin)[free], (high - origin)[free]
        scale = np.where(whole[free], 1.0, power_of_two(np.maximum(-low, high) / SIZE))
        first, count = len(self.names), len(scale)
        self.names += [f"{role}{column}" for column in range(first, first + count)]
        self.lower, self.upper = np.append(self.lower, low / scale), np.append(self.upper, high / scale)
        self.integer = np.append(self.integer, whole[free])
        self._rules.append((rule, free, origin[free], scale))
        starts = np.append(0, np.cumsum(free))
        matrix = sparse.csr_array((scale, np.arange(first, first + count), starts), shape=(free.size, first + count))
        return Linear(matrix, origin)

    def binaries(self, role: str, allowed: ArrayLike, rule: Rule | None = None) -> Linear:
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
        loose = np.where(varies, 0.0, np.inf)
        self._add(result - expression, -loose, loose, np.abs(expression.constant))
        return result

    def at_most(self, left: Linear | ArrayLike, right: Linear | ArrayLike) -> None:
        left = Linear.of(left)
        self._add(left - right, -np.inf, 0.0, np.abs(left.constant))

    def equal(self, left: Linear, right: Linear | ArrayLike) -> None:
        self._add(left - right, 0.0, 0.0, np.abs(left.constant))

    def between(self, lower: ArrayLike, expression: Linear, upper: ArrayLike) -> None:
        """Either limit may be infinite."""
        self._add(expression, lower, upper, np.abs(expression.constant))

    def complete(self, graph: Graph) -> Floats:
        """The value of every variable for a graph."""
        at, first = Valuation(graph, np.zeros(len(self.names))), 0
        for rule, free, origin, scale in self._rules:
            assert rule is not None
            at.x[first : first + len(scale)] = (np.broadcast_to(rule(at), free.shape)[free] - origin) / scale
            first += len(scale)
        return at.x

    def violation(self, x: Floats) -> float:
        """By how much the worst row or bound fails, as a share of the standard size."""
        failures = [self.lower - x, x - self.upper]
        for rows in self.rows:
            totals = rows.matrix @ x[: rows.matrix.shape[1]]
            failures += [rows.lower - totals, totals - rows.upper]
        return max(float(failure.max(initial=0.0)) for failure in failures) / SIZE

    def scaled(self, objective: Linear) -> tuple[Linear, float]:
        """An objective of the standard size, and a unit. Their product is never below the objective given.

        A term too small for a solver goes into the constant, at its largest.
        """
        matrix = objective.widened(len(self.names)).copy()
        sizes = self._sizes(matrix)
        size = max(sizes.max(initial=0.0), FINEST * max(1.0, abs(float(objective.constant))))
        small = sizes < TINY_COST * size
        constant = objective.constant + self._ends(matrix)[1][small].sum()
        matrix.data[small] = 0.0
        unit = float(power_of_two(size / OBJECTIVE_SIZE))
        return Linear(matrix, np.asarray(constant)) * (1 / unit), unit

    def to_pulp(
        self, objective: Linear, clock: Clock, care: Care = USUAL
    ) -> tuple[pulp.LpProblem, pulp.LpAffineExpression]:
        """The PuLP model and objective. Raises TimeoutError once the clock runs out."""
        model = pulp.LpProblem("gnnx")
        kinds = np.where(self.integer, pulp.LpInteger, pulp.LpContinuous).tolist()
        columns = list(map(model.add_variable, self.names, self.lower.tolist(), self.upper.tolist(), kinds))

        def expression(matrix: sparse.csr_array, row: int) -> pulp.LpAffineExpression:
            part = slice(matrix.indptr[row], matrix.indptr[row + 1])
            terms = map(columns.__getitem__, matrix.indices[part].tolist())
            return pulp.LpAffineExpression(zip(terms, matrix.data[part].tolist(), strict=True))

        for block, rows in enumerate(self._relaxed(rows, care) for rows in self.rows):
            for row, (lower, upper) in enumerate(zip(rows.lower.tolist(), rows.upper.tolist(), strict=True)):
                if clock.expired:
                    raise TimeoutError
                terms = expression(rows.matrix, row)
                if not len(terms) and max(lower, -upper) <= CAREFUL.margin * SIZE:
                    continue
                if not len(terms):  # a false statement about constants, said in a way that every format holds
                    terms, lower, upper = 1 * model.add_variable(f"never{block}_{row}", 0, 1), 2.0, np.inf
                for name, sense, limit in _sides(lower, upper):
                    model.addConstraint(pulp.LpConstraint(terms, sense, f"{name}{block}_{row}", limit))
        return model, expression(objective.matrix, 0) + float(objective.constant)

    def _add(self, expression: Linear, lower: ArrayLike, upper: ArrayLike, constants: Floats) -> None:
        """`constants` is the size of the numbers that the expression's constant was computed from.

        Where scaling would magnify their rounding until a solver could see it, the limits make room for it.
        """
        matrix, shape = expression.widened(len(self.names)), expression.shape
        low, high = (np.ravel(np.broadcast_to(end, shape) - expression.constant) for end in (lower, upper))
        row, (least, most) = _row_of(matrix), self._ends(matrix)
        size, constants = np.zeros(len(low)), np.maximum(np.broadcast_to(constants, shape).ravel(), 1.0)
        np.maximum.at(size, row, np.maximum(-least, most))
        whole = self.integer[matrix.indices] & (matrix.data % 1 == 0)
        exact = (np.bincount(row, ~whole, len(size)) == 0) & (size >= 1) & (size <= LARGEST_WHOLE)
        exact &= (low == np.floor(low)) & (high == np.floor(high))
        size = np.where(size > 0, size, FINEST * constants)
        scale = np.where(exact, 1.0, power_of_two(np.maximum(size, NOISE * constants) / SIZE))
        rounding = np.maximum(NOISE * constants, USUAL.margin * size) * ((size < FINEST * constants) & ~exact)
        low, high = low - rounding, high + rounding
        above, below = np.bincount(row, least, len(size)) >= low, np.bincount(row, most, len(size)) <= high
        keep, apart = np.flatnonzero(~(above & below)), low < high
        low, high = np.where(above & apart, -np.inf, low), np.where(below & apart, np.inf, high)
        if len(keep):
            scaled = sparse.csr_array((matrix.data / scale[row], matrix.indices, matrix.indptr), shape=matrix.shape)
            self.rows.append(RowBlock(scaled[keep], (low / scale)[keep], (high / scale)[keep], exact[keep]))

    def _relaxed(self, rows: RowBlock, care: Care) -> RowBlock:
        """The rows with each tiny term moved to the limits. Limits that stay within rounding of each other are one."""
        matrix, count, row = rows.matrix.copy(), len(rows.lower), _row_of(rows.matrix)
        tiny = (self._sizes(matrix) < care.tiny * SIZE) & ~rows.exact[row]
        least, most = (np.bincount(row, end * tiny, count) for end in self._ends(matrix))
        matrix.data[tiny] = 0.0
        matrix.eliminate_zeros()
        loose = (most - least > NOISE * SIZE) | (care.everywhere & ~rows.exact)
        margin = np.where(loose, care.margin * SIZE, 0.0)
        lower, upper = rows.lower - most - margin, rows.upper - least + margin
        return RowBlock(matrix, np.where((rows.lower == rows.upper) & ~loose, upper, lower), upper, rows.exact)

    def _ends(self, matrix: sparse.csr_array) -> tuple[Floats, Floats]:
        """The least and the most of each stored term."""
        first, second = matrix.data * self.lower[matrix.indices], matrix.data * self.upper[matrix.indices]
        return np.minimum(first, second), np.maximum(first, second)

    def _sizes(self, matrix: sparse.csr_array) -> Floats:
        least, most = self._ends(matrix)
        return np.maximum(-least, most)


def power_of_two(size: ArrayLike) -> Floats:
    """The nearest power of two to each positive number."""
    return np.exp2(np.round(np.log2(np.maximum(size, 1e-300))))


def _row_of(matrix: sparse.csr_array) -> np.ndarray:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def _sides(lower: float, upper: float) -> list[tuple[str, int, float]]:
    if lower == upper:
        return [("r", pulp.LpConstraintEQ, upper)]
    return [
        side for side in (("s", pulp.LpConstraintGE, lower), ("r", pulp.LpConstraintLE, upper)) if abs(side[2]) < np.inf
    ]
