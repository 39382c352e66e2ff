"""One solve, as every adapter sees it: arrays of the standard size to minimise, and somewhere to report.

Adapters minimise the negated objective, because CBC can call a wrong answer optimal when it maximises from a start.
"""

import math
import time
from typing import Literal

import numpy as np
import pulp
from scipy.sparse import csr_array

from gnnx.clock import Clock
from gnnx.engines.solvers.base import Request, SolverOutcome, SolverState
from gnnx.graphs.graph import Floats
from gnnx.linear.program import CAREFUL, OBJECTIVE_SIZE, USUAL

FEASIBILITY = 1e-7  # for rows and integrality: a big-M multiplies whatever is let through here
RESOLUTION = 1e-9  # no solver is trusted more finely than this share of the objective's largest term
CAREFUL_RESOLUTION = 1e-6
REPORT_EVERY = 0.2  # seconds
HUGE = 1e19  # solvers write infinity as 1e20 or more


class SolverSession:
    """Minimise `cost @ x + offset` with `row_lower <= matrix @ x <= row_upper` and `lower <= x <= upper`.

    Solutions at or above `ceiling` are of no interest. The solver may stop within the request's relative gap, or within
    `absolute_gap`. Making a session raises TimeoutError if the time runs out.
    """

    def __init__(self, request: Request) -> None:
        self.request, self.clock, program = request, Clock(request.seconds), request.program
        objective, self._unit = program.scaled(request.objective)
        model, goal = program.to_pulp(objective, self.clock, CAREFUL if request.careful else USUAL)
        model.setObjective(-goal)
        self._read(model)
        place = {name: index for index, name in enumerate(program.names)}
        self._places = np.array([place.get(name, len(place)) for name in self.names], dtype=np.int64)
        self.start = None if request.start is None else np.append(request.start, 0.0)[self._places]
        self._allowance = (CAREFUL_RESOLUTION if request.careful else RESOLUTION) * OBJECTIVE_SIZE * self._unit
        ceiling = (self._allowance - request.cutoff) / self._unit
        reach = 2.0 * (np.abs(self.cost) @ np.maximum(-self.lower, self.upper) + 1.0)
        self.ceiling = max(ceiling, self.offset - reach) if ceiling < self.offset + reach else math.inf
        self.absolute_gap = request.gap / self._unit
        self.open: int | None = None  # nodes, for an adapter to set
        self._best: tuple[float, Floats] | None = None
        self._nodes = 0
        self._reported = 0.0
        self._failure: BaseException | None = None

    def solution(self, x: Floats) -> None:
        """Take a feasible solution. A variable that no row mentions is at its lower bound."""
        objective = -(float(self.cost @ x) + self.offset) * self._unit
        if self._failure is None and (self._best is None or objective > self._best[0]):
            values = np.append(self.request.program.lower, 0.0)
            values[self._places] = x
            self._best = objective, values[:-1]
            try:
                self.request.on_solution(self._best[1])
            except BaseException as failure:  # it cannot cross the solver's own frames; `finish` raises it
                self._failure = failure

    def progress(self, dual: float, nodes: float) -> bool:
        """Take the solver's lower bound and node count so far, and say whether it should stop."""
        if self._failure is not None:
            return True
        try:
            if time.monotonic() - self._reported > REPORT_EVERY:
                self._report(self._bound(dual), nodes)
            return self.clock.expired or self.request.stop()
        except BaseException as failure:
            self._failure = failure
            return True

    def finish(self, closed: bool, dual: float, nodes: float) -> SolverOutcome:
        """`closed` says that the solver finished its tree. `dual` is its lower bound, infinite if it found nothing."""
        if self._failure is not None:
            raise self._failure
        objective, values = self._best or (None, None)
        bound = self.request.cutoff if closed and dual >= min(self.ceiling, HUGE) else self._bound(dual)
        bound = bound if objective is None else max(bound, objective + self._allowance)
        self.open = 0 if closed else self.open
        self._report(bound, nodes)
        beaten = objective is not None and objective > self.request.cutoff
        status: Literal["optimal", "exhausted"] = "optimal" if beaten else "exhausted"
        return SolverOutcome(status if closed else "stopped", bound, objective, values, self._allowance)

    def finish_empty(self) -> SolverOutcome:
        """Settle a model in which nothing varies, which some solvers refuse."""
        totals = self.matrix @ self.lower
        feasible = bool(np.all((self.row_lower - FEASIBILITY <= totals) & (totals <= self.row_upper + FEASIBILITY)))
        if feasible:
            self.solution(self.lower)
        return self.finish(True, self.cost @ self.lower + self.offset if feasible else math.inf, 0)

    def _read(self, model: pulp.LpProblem) -> None:
        variables, rows, objective = model.variables(), model.constraints(), model.objective
        self.names = [variable.name for variable in variables]
        column = {name: index for index, name in enumerate(self.names)}
        self.lower = np.array([variable.lowBound for variable in variables], dtype=float)
        self.upper = np.array([variable.upBound for variable in variables], dtype=float)
        self.integer = np.array([variable.cat == pulp.LpInteger for variable in variables], dtype=bool)
        self.cost = np.array([objective.get(variable, 0.0) for variable in variables], dtype=float)
        self.offset = float(objective.constant)
        self.matrix = csr_array(
            (
                np.array([value for row in rows for value in row.values()], dtype=float),
                np.array([column[variable.name] for row in rows for variable in row.expr], dtype=np.int32),
                np.cumsum([0, *(len(row.expr) for row in rows)], dtype=np.int32),
            ),
            shape=(len(rows), len(column)),
        )
        self.row_lower = np.array([-math.inf if row.getLb() is None else row.getLb() for row in rows], dtype=float)
        self.row_upper = np.array([math.inf if row.getUb() is None else row.getUb() for row in rows], dtype=float)

    def _bound(self, dual: float) -> float:
        return max(self._allowance - dual * self._unit, self.request.cutoff) if abs(dual) < HUGE else math.inf

    def _report(self, bound: float, nodes: float) -> None:
        fresh = max(0, int(nodes) - self._nodes)
        self._nodes += fresh
        self._reported = time.monotonic()
        self.request.on_state(SolverState(bound, fresh, self.open))
