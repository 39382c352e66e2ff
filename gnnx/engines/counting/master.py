"""The restricted master program: the linear program over the counts of some neighbourhoods.

Write its rows as `lower <= A x + B v <= upper`, for counts x and the head's variables v, of which t is the objective.
For any multipliers y at all, and with `side_i = upper_i` where y_i > 0 and `lower_i` elsewhere, every graph has

    t <= y @ side + max over v's box of (t - y @ B v) + sum_k x_k (-y @ A_k).

The first two parts are `base`, and `-y @ A_k` is the reduced cost of neighbourhood k. The solver only suggests y, so
nothing that it drops or rounds can make this Lagrangian bound false.
"""

from dataclasses import dataclass

import highspy
import numpy as np

from gnnx.engines.counting import balance
from gnnx.engines.counting.colours import HoodColours
from gnnx.engines.counting.pricing import Prices
from gnnx.engines.counting.rows import HeadRows
from gnnx.engines.counting.subproblem import Subproblem
from gnnx.engines.counting.terms import Contributions
from gnnx.graphs.graph import Floats, Ints

PRIMAL, DUAL = 4, 1  # HiGHS's simplex strategies
ROUNDING = 1e-13  # relative to the sizes of the bound's parts, and added to it

Compressed = tuple[int, Ints, Ints, Floats]  # as HiGHS takes them: the entries' number, starts, indices and values


@dataclass(frozen=True, eq=False)
class MasterSolution:
    """No graph of the subproblem scores above `base` plus the reduced costs of its nodes at `prices`.

    `shortfall` is how far rows are broken. `variables` and the duals are in the rows' own scale.
    """

    value: float
    counts: Floats
    variables: Floats
    shortfall: float
    base: float
    prices: Prices
    secant_duals: Floats
    reduced_costs: Floats
    balance_duals: Floats


def new_solver(threads: int) -> highspy.Highs:
    highspy.Highs.resetGlobalScheduler(True)
    highs = highspy.Highs()
    settings = {"output_flag": False, "threads": threads, "presolve": "off", "solver": "simplex"}
    for name, value in (settings | {"large_matrix_value": np.inf}).items():
        highs.setOptionValue(name, value)
    return highs


class Master:
    """The rows are the head's, then the counts of groups, the node count, and balance rows as they are added.

    Each that holds counts may be broken at a `penalty`. So the program always has duals, they stay small, and an empty
    subproblem shows as a bound that falls without end as the penalty rises.
    """

    def __init__(
        self, highs: highspy.Highs, table: Contributions, subproblem: Subproblem, rows: HeadRows, penalty: float
    ) -> None:
        self.highs, self.table, self.rows, self.penalty = highs, table, rows, penalty
        self.scheme, n = table.scheme, table.nodes
        counts = {group: part for group, part in subproblem.counts.items() if part != (0, n)}
        self.groups = np.array(list(counts), dtype=np.int64)
        self.hoods = HoodColours(np.zeros((0, 1 + self.scheme.width), dtype=np.int64))
        self.terms = np.zeros((0, table.size))
        self.keys = np.zeros(0, dtype=np.int64)
        self.lower = np.concatenate([rows.lower, [part[0] for part in counts.values()], [n]])
        self.upper = np.concatenate([rows.upper, [part[1] for part in counts.values()], [n]])
        self._known: set[bytes] = set()
        self._count_columns, self._slack_columns = np.zeros((2, 0), dtype=np.int32)
        self._strategy = DUAL
        highs.clearModel()
        highs.addRows(len(self.lower), self.lower, self.upper, *_compressed(np.zeros((len(self.lower), 0))))
        cost, least = np.zeros(len(rows.least)), rows.least.copy()
        cost[-1], least[-1] = -1.0, -np.inf
        self._append(cost, least, rows.most, _compressed(rows.variables.T))
        self._add_slacks(
            np.append(np.flatnonzero(rows.terms.any(axis=1)), len(rows.lower) + np.arange(len(counts) + 1))
        )

    def add_columns(self, hoods: HoodColours) -> int:
        """Add those that are new, and say how many were."""
        hoods = hoods[np.array([row.tobytes() not in self._known for row in hoods.members], dtype=bool)]
        if not len(hoods):
            return 0
        self._known.update(row.tobytes() for row in hoods.members)
        terms, zeros = self.table.terms(hoods), np.zeros(len(hoods))
        inside = (self.scheme.groups[:, hoods.centre] == self.groups[:, None, None]).any(axis=1)
        balanced = balance.matrix(self.scheme, hoods, self.keys, self.scheme.families)
        columns = _compressed(np.hstack([terms @ self.rows.terms.T, inside.T, zeros[:, None] + 1, balanced.T]))
        self._count_columns = np.append(self._count_columns, self._append(zeros, zeros, zeros + np.inf, columns))
        self.hoods, self.terms = self.hoods + hoods, np.vstack([self.terms, terms])
        return len(hoods)

    def add_balance(self, keys: Ints) -> None:
        if not len(keys):
            return
        rows, zeros = balance.matrix(self.scheme, self.hoods, keys, self.scheme.families), np.zeros(len(keys))
        count, starts, columns, values = _compressed(rows)
        self.highs.addRows(len(keys), zeros, zeros, count, starts, self._count_columns[columns], values)
        self._add_slacks(len(self.lower) + np.arange(len(keys)))
        self.keys = np.append(self.keys, keys)
        self.lower, self.upper = np.append(self.lower, zeros), np.append(self.upper, zeros)
        self._strategy = DUAL

    def raise_penalty(self, factor: float) -> None:
        self.penalty *= factor
        count = len(self._slack_columns)
        self.highs.changeColsCost(count, self._slack_columns, np.full(count, self.penalty))

    def solve(self, seconds: float) -> MasterSolution | None:
        """Nothing, if the time ran out or the solver failed."""
        highs = self.highs
        highs.setOptionValue("time_limit", highs.getRunTime() + seconds)
        for strategy in (self._strategy, DUAL):
            highs.setOptionValue("simplex_strategy", strategy)
            highs.run()
            if highs.getModelStatus() == highspy.HighsModelStatus.kOptimal:
                self._strategy = PRIMAL
                return self._solution()
            highs.clearSolver()
        return None

    def _solution(self) -> MasterSolution:
        found, rows = self.highs.getSolution(), self.rows
        values, duals = np.array(found.col_value), -np.array(found.row_dual)
        sides = np.where(duals > 0, self.upper, self.lower)
        duals[np.isinf(sides)], sides[np.isinf(sides)] = 0.0, 0.0
        head, groups, nodes, balanced = np.split(duals, np.cumsum([len(rows.lower), len(self.groups), 1]))
        reduced = -head @ rows.variables
        reduced[-1] += 1.0
        by_group = np.zeros(self.scheme.group_count)
        by_group[self.groups] = groups
        parts = np.append(duals * sides, np.maximum(reduced * rows.least, reduced * rows.most))
        return MasterSolution(
            value=-self.highs.getObjectiveValue() * rows.unit,
            counts=values[self._count_columns],
            variables=values[: len(rows.least)],
            shortfall=float(values[self._slack_columns].sum()),
            base=float(parts.sum() + ROUNDING * np.abs(parts).sum()) * rows.unit,
            prices=Prices(
                -head @ rows.terms * rows.unit,
                -(by_group[self.scheme.groups].sum(axis=0) + nodes) * rows.unit,
                balance.arc_prices(self.scheme, self.keys, -balanced * rows.unit),
            ),
            secant_duals=np.bincount(rows.caps + 1, head, minlength=self.table.head.units + 1)[1:].astype(np.float64),
            reduced_costs=-np.array(found.col_dual)[self._count_columns],
            balance_duals=balanced,
        )

    def _add_slacks(self, rows: Ints) -> None:
        count = 2 * len(rows)
        columns = count, np.arange(count), np.tile(rows, 2), np.repeat([1.0, -1.0], len(rows))
        added = self._append(np.full(count, self.penalty), np.zeros(count), np.full(count, np.inf), columns)
        self._slack_columns = np.append(self._slack_columns, added)

    def _append(self, cost: Floats, least: Floats, most: Floats, columns: Compressed) -> np.ndarray:
        start = self.highs.getNumCol()
        self.highs.addCols(len(cost), cost, least, most, *columns)
        return np.arange(start, self.highs.getNumCol(), dtype=np.int32)


def _compressed(rows: Floats) -> Compressed:
    row, column = np.nonzero(rows)
    return len(row), np.searchsorted(row, np.arange(len(rows))), column, rows[row, column]
