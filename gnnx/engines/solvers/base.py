"""What every solver adapter is asked, and what it answers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gnnx.engines.problem import Options
from gnnx.graphs.graph import Floats
from gnnx.linear.expression import Linear
from gnnx.linear.program import Program


class SolverState(NamedTuple):
    """A bound like `SolverOutcome.bound`, the nodes explored since the last state, and those now open."""

    bound: float
    explored: int
    open: int | None


@dataclass(frozen=True)
class Request:
    """Maximise `objective` over `program`. Solutions have a value for each of the program's variables.

    Those that do not beat `cutoff` are of no interest. `gap` is relative to max(1, |objective|). If `careful`, the
    rows are loosened past the solver's tolerances and its presolve is off, which is slower and harder to mislead.

    `on_solution` sees each improving solution, the last included. `stop` is polled.
    """

    program: Program
    objective: Linear
    options: Options
    seconds: float
    start: Floats | None = None
    cutoff: float = -math.inf
    gap: float = 1e-6
    careful: bool = False
    on_solution: Callable[[Floats], object] = lambda values: None
    on_state: Callable[[SolverState], None] = lambda state: None
    stop: Callable[[], bool] = lambda: False


@dataclass(frozen=True)
class SolverOutcome:
    """No solution of the model exceeds `bound`, which is never below the cutoff and is infinite if nothing is known.

    `exhausted` says that no solution was found to beat the cutoff: without one, that the model is infeasible.
    `objective` and `values` describe the best solution, if there is one; it may lie below the cutoff.
    The bound includes `allowance`, for what the solver cannot resolve of the objective's range.
    """

    status: Literal["optimal", "exhausted", "stopped"]
    bound: float
    objective: float | None = None
    values: Floats | None = None
    allowance: float = 0.0
