"""HiGHS, called directly: PuLP's wrapper drops the start and the dual bound, and calls a stopped run optimal."""

import math
import os
import re

import highspy
import numpy as np

from gnnx.engines.solvers.base import SolverOutcome
from gnnx.engines.solvers.session import FEASIBILITY, SolverSession

State = highspy.HighsModelStatus
STOPPED = (State.kTimeLimit, State.kInterrupt)
PROVING = {  # with a cutoff in hand, looking for solutions only delays the proof
    "mip_heuristic_effort": 0.0,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
}
QUEUE = re.compile(r" \w? +\d+[km]? +(\d+)([km]?) +\d+[km]? +[\d.]+%")  # a log line's nodes: done, open, leaves


def solve(session: SolverSession) -> SolverOutcome:
    highspy.Highs.resetGlobalScheduler(True)  # or the thread count of the process's first solve would stay
    highs = load(session, session.request.options.log or os.devnull)
    if session.start is not None:
        start = highspy.HighsSolution()
        start.col_value = session.start
        highs.setSolution(start)
    highs.cbMipImprovingSolution += lambda event: session.solution(np.array(event.data_out.mip_solution))
    highs.cbMipInterrupt += lambda event: event.interrupt(
        session.progress(event.data_out.mip_dual_bound, event.data_out.mip_node_count)
    )
    highs.cbLogging += lambda event: _note_open(session, event.message)
    highs.run()
    state, info = highs.getModelStatus(), highs.getInfo()
    if info.primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible:
        session.solution(np.array(highs.getSolution().col_value))
    if state == State.kInfeasible:
        return session.finish(True, math.inf, info.mip_node_count)
    if not session.integer.any():
        solved = state == State.kOptimal
        return session.finish(solved, info.objective_function_value if solved else -math.inf, 0)
    trusted = state == State.kOptimal or state in STOPPED
    return session.finish(state == State.kOptimal, info.mip_dual_bound if trusted else -math.inf, info.mip_node_count)


def _note_open(session: SolverSession, line: str) -> None:
    """HiGHS gives the number of open nodes only in its log."""
    if match := QUEUE.match(line):
        session.open = int(match[1]) * {"": 1, "k": 10**3, "m": 10**6}[match[2]]


def load(session: SolverSession, log: str | None) -> highspy.Highs:
    """A HiGHS instance that holds the model and its settings."""
    request, matrix = session.request, session.matrix
    highs = highspy.Highs()
    settings = {
        "log_to_console": False,
        "output_flag": log is not None,
        "log_file": log or "",
        "mip_min_logging_interval": 0.5,
        "presolve": "off" if request.careful else "choose",
        "threads": request.options.threads,
        "random_seed": request.options.seed % 2**31,
        "time_limit": max(session.clock.left, 0.01),
        "mip_rel_gap": request.gap,
        "mip_abs_gap": session.absolute_gap,
        "mip_feasibility_tolerance": FEASIBILITY,
        "objective_bound": session.ceiling if session.integer.any() else math.inf,
    }
    if session.ceiling < math.inf:
        settings |= PROVING
    for name, value in settings.items():
        highs.setOptionValue(name, value)
    highs.passModel(
        matrix.shape[1],
        matrix.shape[0],
        matrix.nnz,
        int(highspy.MatrixFormat.kRowwise),
        int(highspy.ObjSense.kMinimize),
        session.offset,
        session.cost,
        session.lower,
        session.upper,
        session.row_lower,
        session.row_upper,
        matrix.indptr,
        matrix.indices,
        matrix.data,
        session.integer.astype(np.int32),
    )
    return highs
