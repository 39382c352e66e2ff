"""Gurobi, through gurobipy."""

import math

import gurobipy
import numpy as np
from gurobipy import GRB

from gnnx.engines.solvers.base import SolverOutcome
from gnnx.engines.solvers.session import FEASIBILITY, SolverSession
from gnnx.errors import InputError

UNLICENSED = (GRB.Error.NO_LICENSE, GRB.Error.SIZE_LIMIT_EXCEEDED)


def solve(session: SolverSession) -> SolverOutcome:
    try:
        with gurobipy.Env(params=_settings(session)) as environment, gurobipy.Model(env=environment) as model:
            return _optimise(session, model)
    except gurobipy.GurobiError as error:
        if error.errno not in UNLICENSED:
            raise
        raise InputError(f"Gurobi cannot solve this MILP: {error}. The solver highs needs no licence.") from error


def _settings(session: SolverSession) -> dict[str, object]:
    options = session.request.options
    return {
        "LogToConsole": 0,
        "OutputFlag": int(options.log is not None),
        "LogFile": options.log or "",
        "Threads": options.threads,
        "Seed": options.seed % 2**30,
        "TimeLimit": min(session.clock.left, 1e8),
        "MIPGap": session.request.gap,
        "MIPGapAbs": session.absolute_gap,
        "IntFeasTol": FEASIBILITY,
        "FeasibilityTol": FEASIBILITY,
        "DualReductions": 0,  # or "infeasible" may come back as "infeasible or unbounded"
        **({"Presolve": 0, "NumericFocus": 3} if session.request.careful else {}),
    }


def _optimise(session: SolverSession, model: gurobipy.Model) -> SolverOutcome:
    kinds = np.where(session.integer, GRB.INTEGER, GRB.CONTINUOUS)
    x = model.addMVar(len(kinds), lb=session.lower, ub=session.upper, obj=session.cost, vtype=kinds)
    model.ObjCon = session.offset
    equal = session.row_lower == session.row_upper
    senses = np.where(equal, "=", np.where(np.isfinite(session.row_upper), "<", ">"))
    model.addMConstr(session.matrix, x, senses, np.where(senses == ">", session.row_lower, session.row_upper))
    if session.start is not None:
        x.Start = session.start
    if math.isfinite(session.ceiling):
        model.Params.Cutoff = session.ceiling

    def watch(_: gurobipy.Model, where: int) -> None:
        dual, nodes = -math.inf, 0
        if where == GRB.Callback.MIPSOL:
            session.solution(model.cbGetSolution(x))
        elif where == GRB.Callback.MIP:
            dual, nodes = model.cbGet(GRB.Callback.MIP_OBJBND), model.cbGet(GRB.Callback.MIP_NODCNT)
            session.open = int(model.cbGet(GRB.Callback.MIP_NODLFT))
        if session.progress(dual, nodes):
            model.terminate()

    model.optimize(watch)
    if model.SolCount:
        session.solution(x.X)
    if model.Status in (GRB.INFEASIBLE, GRB.CUTOFF):
        return session.finish(True, math.inf, model.NodeCount)
    solved = model.Status == GRB.OPTIMAL
    if not model.IsMIP:
        return session.finish(solved, model.ObjVal if solved else -math.inf, 0)
    trusted = solved or model.Status in (GRB.TIME_LIMIT, GRB.INTERRUPTED)
    return session.finish(solved, model.ObjBound if trusted else -math.inf, model.NodeCount)
