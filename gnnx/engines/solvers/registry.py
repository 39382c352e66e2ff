"""Finds the adapter for a solver's name."""

import math
from importlib import import_module
from importlib.util import find_spec

from gnnx.engines.problem import SolverName
from gnnx.engines.solvers import cbc
from gnnx.engines.solvers.base import Request, SolverOutcome
from gnnx.engines.solvers.session import SolverSession
from gnnx.errors import InputError

PACKAGES = {"highs": "highspy", "scip": "pyscipopt", "gurobi": "gurobipy"}


def require(solver: SolverName) -> None:
    """Raise unless the solver is installed."""
    if solver == "cbc":
        cbc.program()
    elif find_spec(PACKAGES[solver]) is None:
        raise InputError(f"The solver {solver} is not installed. Install it with `pip install {PACKAGES[solver]}`.")


def maximise(request: Request) -> SolverOutcome:
    try:
        session = SolverSession(request)
    except TimeoutError:
        return SolverOutcome("stopped", math.inf)
    if (session.lower == session.upper).all():
        return session.finish_empty()
    return import_module(f"gnnx.engines.solvers.{request.options.solver}").solve(session)
