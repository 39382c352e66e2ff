"""One solve, as every adapter sees it: arrays to minimise, and somewhere to report.

Adapters minimise the negated objective, because CBC can call a wrong answer optimal when it maximises from a start.
"""

import math
import time

import numpy as np
import pulp
from scipy.sparse import csr_array

from gnnx.clock import Clock
from gnnx.engines.solvers.base import Outcome, Request
from gnnx.graphs.graph import Floats

FEASIBILITY = 1e-7  # for rows and integrality: a big-M multiplies whatever is let through here
REPORT_EVERY = 0.2  # seconds
HUGE = 1e19  # solvers write infinity as 1e20 or more


class Session:
    """Minimise `cost @ x + offset` with `row_lower <= matrix @ x <= row_upper` and `lower <= x <= upper`."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.clock = Clock(request.seconds)
        rows = list(request.model._constraints.values())
        place = {variable.name: variable for variable in request.objective}
        for row in rows:
            place.update((variable.name, variable) for variable in row.expr)
        place.update((variable.name, variable) for variable in request.model._variables)
        self.names = list(place)
        column = {name: index for index, name in enumerate(self.names)}
        variables = place.values()
        self.lower = np.array([-math.inf if v.lowBound is None else v.lowBound for v in variables], dtype=float)
        self.upper = np.array([math.inf if v.upBound is None else v.upBound for v in variables], dtype=float)
        self.integer = np.array([v.cat == pulp.LpInteger for v in variables], dtype=bool)
        self.cost = np.zeros(len(column))
        self.cost[[column[v.name] for v in request.objective]] = [-c for c in request.objective.values()]
        self.offset = -float(request.objective.constant)
        self.matrix = csr_array(
            (
                np.array([c for row in rows for c in row.expr.values()], dtype=float),
                np.array([column[v.name] for row in rows for v in row.expr], dtype=np.int32),
                np.cumsum([0, *(len(row.expr) for row in rows)], dtype=np.int32),
            ),
            shape=(len(rows), len(column)),
        )
        self.matrix.eliminate_zeros()
        self.row_lower = np.array([-math.inf if r.getLb() is None else r.getLb() for r in rows], dtype=float)
        self.row_upper = np.array([math.inf if r.getUb() is None else r.getUb() for r in rows], dtype=float)
        self.start = None if request.start is None else np.array([request.start[name] for name in self.names], float)
        self.ceiling = -request.cutoff
        self._best: tuple[float, dict[str, float]] | None = None
        self._nodes = 0
        self._reported = 0.0
        self._failure: BaseException | None = None

    def solution(self, x: Floats) -> None:
        """Take a feasible solution."""
        objective = -(float(self.cost @ x) + self.offset)
        if self._failure is None and (self._best is None or objective > self._best[0]):
            self._best = objective, dict(zip(self.names, x.tolist(), strict=True))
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

    def finish(self, closed: bool, dual: float, nodes: float) -> Outcome:
        """`closed` says that the solver finished its tree. `dual` is its lower bound, infinite if it found nothing."""
        if self._failure is not None:
            raise self._failure
        objective, values = self._best or (None, None)
        exhausted = closed and dual >= min(self.ceiling, HUGE)
        bound = self.request.cutoff if exhausted else self._bound(dual)
        bound = bound if objective is None else max(bound, objective)
        self._report(bound, nodes)
        beaten = objective is not None and objective > self.request.cutoff
        status = "stopped" if not closed else "optimal" if beaten else "exhausted"
        return Outcome(status, bound, objective, values)  # type: ignore[arg-type]

    def finish_empty(self) -> Outcome:
        """Settle a model with no variables, which solvers refuse."""
        feasible = bool(np.all(self.row_lower <= FEASIBILITY) and np.all(self.row_upper >= -FEASIBILITY))
        if feasible:
            self.solution(np.zeros(0))
        return self.finish(True, self.offset if feasible else math.inf, 0)

    def _bound(self, dual: float) -> float:
        return max(-dual, self.request.cutoff) if abs(dual) < HUGE else math.inf

    def _report(self, bound: float, nodes: float) -> None:
        fresh = max(0, int(nodes) - self._nodes)
        self._nodes += fresh
        self._reported = time.monotonic()
        self.request.on_bound(bound, fresh)
