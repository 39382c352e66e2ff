"""SCIP, through PySCIPOpt."""

import math

import numpy as np
import pyscipopt
from pyscipopt import SCIP_EVENTTYPE

from gnnx.engines.solvers.base import SolverOutcome
from gnnx.engines.solvers.session import FEASIBILITY, SolverSession

WATCHED = [SCIP_EVENTTYPE.BESTSOLFOUND, SCIP_EVENTTYPE.NODESOLVED, SCIP_EVENTTYPE.LPSOLVED]


def solve(session: SolverSession) -> SolverOutcome:
    model, columns = _load(session)
    if session.start is not None:
        start = model.createSol()
        for column, value in zip(columns, session.start, strict=True):
            model.setSolVal(start, column, value)
        model.addSol(start)

    def take_best() -> None:
        best = model.getBestSol()
        session.solution(np.array([model.getSolVal(best, column) for column in columns]))

    def watch(_: pyscipopt.Model, event: pyscipopt.scip.Event) -> None:
        if event.getType() == SCIP_EVENTTYPE.BESTSOLFOUND:
            take_best()
            return
        session.open = model.getNLeaves() + model.getNChildren() + model.getNSiblings()
        if session.progress(model.getDualbound(), model.getNTotalNodes()):
            model.interruptSolve()

    model.attachEventHandlerCallback(watch, WATCHED)
    model.optimize()
    if model.getNSols():
        take_best()
    state, nodes = model.getStatus(), model.getNTotalNodes()
    dual = math.inf if state == "infeasible" else model.getDualbound()
    model.setLogfile(None)
    return session.finish(state in ("optimal", "gaplimit", "infeasible"), dual, nodes)


def _load(session: SolverSession) -> tuple[pyscipopt.Model, list[pyscipopt.Variable]]:
    request, matrix = session.request, session.matrix
    model = pyscipopt.Model()
    model.hideOutput()
    if request.options.log is not None:
        model.setLogfile(request.options.log)
    columns = [
        model.addVar(vtype="I" if whole else "C", lb=_finite(lower), ub=_finite(upper), obj=cost)
        for whole, lower, upper, cost in zip(session.integer, session.lower, session.upper, session.cost, strict=True)
    ]
    model.addObjoffset(session.offset)
    for row, (lower, upper) in enumerate(zip(session.row_lower, session.row_upper, strict=True)):
        span = slice(matrix.indptr[row], matrix.indptr[row + 1])
        terms = zip(matrix.indices[span].tolist(), matrix.data[span].tolist(), strict=True)
        total = pyscipopt.quicksum(value * columns[index] for index, value in terms)
        model.addCons(pyscipopt.scip.ExprCons(total, lhs=_finite(lower), rhs=_finite(upper)))
    if math.isfinite(session.ceiling):
        model.setObjlimit(session.ceiling)
    model.setParams(
        {
            "limits/time": min(session.clock.left, 1e8),
            "limits/gap": request.gap,
            "limits/absgap": session.absolute_gap,
            "numerics/feastol": FEASIBILITY,
            "randomization/randomseedshift": request.options.seed % 2**30,
        }
    )
    if request.careful:
        model.setPresolve(pyscipopt.SCIP_PARAMSETTING.OFF)
    return model, columns


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
