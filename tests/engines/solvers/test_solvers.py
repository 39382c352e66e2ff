import itertools
import math
from pathlib import Path

import numpy as np
import pulp
import pytest

from gnnx.engines.problem import Options
from gnnx.engines.solvers import registry
from gnnx.engines.solvers.base import Request
from gnnx.errors import InputError

CONSTANT = 1000.5


@pytest.fixture(params=["highs", "cbc", "scip", "gurobi"])
def options(request, tmp_path):
    return Options(solver=request.param, log=str(tmp_path / "solver log.txt"))


def knapsack(items=10, rows=3, seed=0):
    rng = np.random.default_rng(seed)
    weights, worth = rng.uniform(1, 9, (rows, items)), rng.uniform(1, 9, items)
    model = pulp.LpProblem()
    x = [model.add_variable(f"x{i}", cat="Binary") for i in range(items)]
    for row in weights:
        model += pulp.LpAffineExpression(zip(x, row, strict=True)) <= row.sum() / 2
    choices = np.array(list(itertools.product([0, 1], repeat=items)))
    best = (choices[(choices @ weights.T <= weights.sum(axis=1) / 2).all(axis=1)] @ worth).max() + CONSTANT
    return model, pulp.LpAffineExpression(zip(x, worth, strict=True), constant=CONSTANT), best


def planted_split(items=60, rows=7):
    """Equations that no solver finds a solution of in seconds, with a known one, and a bound it cannot close."""
    rng = np.random.default_rng(1)
    weights, planted = rng.integers(1, 100, (rows, items)), rng.integers(0, 2, items)
    model = pulp.LpProblem()
    x = [model.add_variable(f"x{i}", cat="Binary") for i in range(items)]
    for row in weights:
        model += pulp.LpAffineExpression(zip(x, row.tolist(), strict=True)) == int(row @ planted)
    objective = pulp.LpAffineExpression([(v, 1.0) for v in x], constant=CONSTANT)
    return model, objective, {v.name: float(value) for v, value in zip(x, planted, strict=True)}


def test_the_optimum_and_its_bound_include_the_constant(options):
    model, objective, best = knapsack()
    seen, bounds = [], []
    request = Request(model, objective, options, 60, on_solution=seen.append, on_bound=lambda b, _: bounds.append(b))
    outcome = registry.maximise(request)
    assert outcome.status == "optimal"
    assert outcome.objective == pytest.approx(best, abs=2e-3)
    assert best - 1e-6 <= outcome.bound <= best + 2e-3
    assert min(bounds) >= best - 1e-6
    assert seen[-1] == outcome.values


@pytest.mark.parametrize(("shift", "status"), [(-0.5, "optimal"), (0.5, "exhausted")])
def test_a_cutoff_is_a_floor_for_the_bound(options, shift, status):
    model, objective, best = knapsack()
    outcome = registry.maximise(Request(model, objective, options, 60, cutoff=best + shift))
    assert outcome.status == status
    assert outcome.bound == pytest.approx(max(best, best + shift), abs=2e-3)


def test_an_infeasible_model_has_no_values(options):
    model, objective, _ = knapsack()
    model += 2 * pulp.lpSum(model.variables()) == 7
    outcome = registry.maximise(Request(model, objective, options, 60))
    assert (outcome.status, outcome.bound, outcome.values) == ("exhausted", -math.inf, None)


def test_a_model_without_integers_is_solved(options):
    model = pulp.LpProblem()
    x = model.add_variable("x", -1, 5)
    model += 2 * x <= 3
    outcome = registry.maximise(Request(model, 2 * x + 1, options, 60, cutoff=0.0))
    assert (outcome.status, outcome.bound) == ("optimal", pytest.approx(4, abs=1e-4))


@pytest.mark.parametrize("started", [False, True])
def test_a_stopped_run_is_not_optimal_and_keeps_its_start(options, started, capfd):
    model, objective, planted = planted_split()
    outcome = registry.maximise(Request(model, objective, options, 1.5, start=planted if started else None))
    known = sum(planted.values()) + CONSTANT
    assert outcome.status == "stopped"
    assert outcome.bound >= known
    assert outcome.objective == (pytest.approx(known) if started else None)
    assert capfd.readouterr().out == ""
    assert Path(options.log).read_text()


def test_a_failure_in_a_callback_reaches_the_caller(options):
    def fail(values):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        registry.maximise(Request(*knapsack()[:2], options, 60, on_solution=fail))


def test_a_missing_solver_names_its_package(monkeypatch):
    monkeypatch.setattr(registry, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install pyscipopt"):
        registry.require("scip")
