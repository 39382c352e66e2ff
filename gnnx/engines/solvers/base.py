"""What every solver adapter is asked, and what it answers."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import pulp

from gnnx.engines.problem import Options

Values = Mapping[str, float]
"""A value for each variable, by its name."""


@dataclass(frozen=True)
class Request:
    """Maximise `objective` under the constraints of `model`, whose own objective and sense are overwritten.

    `start` gives a value to every variable. Solutions that do not beat `cutoff` are of no interest.
    `gap` is relative to max(1, |objective|). The solver's own model is rebuilt at each call, so the caller may
    add constraints or change bounds between calls.

    `on_solution` sees each improving solution, the last included. `on_bound` sees a bound that means what
    `Outcome.bound` does, and the nodes explored since it was last called. `stop` is polled.
    """

    model: pulp.LpProblem
    objective: pulp.LpAffineExpression
    options: Options
    seconds: float
    start: Values | None = None
    cutoff: float = -math.inf
    gap: float = 1e-6
    on_solution: Callable[[Values], None] = lambda values: None
    on_bound: Callable[[float, int], None] = lambda bound, nodes: None
    stop: Callable[[], bool] = lambda: False


@dataclass(frozen=True)
class Outcome:
    """No solution of the model exceeds `bound`, which is never below the cutoff and is infinite if nothing is known.

    `exhausted` says that no solution beats the cutoff: without one, that the model is infeasible.
    `objective` and `values` describe the best solution, if there is one; it may lie below the cutoff.
    """

    status: Literal["optimal", "exhausted", "stopped"]
    bound: float
    objective: float | None = None
    values: Values | None = None
