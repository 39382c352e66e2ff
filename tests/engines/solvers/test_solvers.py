import itertools
import math
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from gnnx.engines.problem import Options
from gnnx.engines.solvers import cbc, registry
from gnnx.engines.solvers.base import Request
from gnnx.errors import InputError
from gnnx.linear.expression import Linear
from gnnx.linear.program import Program

CONSTANT = 1000.5


@pytest.fixture(params=["highs", "cbc", "scip", "gurobi"])
def options(request, tmp_path):
    return Options(solver=request.param, log=str(tmp_path / "solver log.txt"))


def knapsack(items=10, rows=3, seed=0, scale=1.0):
    """`scale` multiplies the objective and the rows."""
    rng = np.random.default_rng(seed)
    weights, worth = rng.uniform(1, 9, (rows, items)), rng.uniform(1, 9, items)
    program = Program()
    x = program.binaries("x", np.ones(items))
    program.at_most(x.times(weights.T * scale), weights.sum(axis=1) / 2 * scale)
    choices = np.array(list(itertools.product([0, 1], repeat=items)))
    best = (choices[(choices @ weights.T <= weights.sum(axis=1) / 2).all(axis=1)] @ worth).max() + CONSTANT
    return program, ((x * worth).sum() + CONSTANT) * scale, best * scale


def planted_split(items=60, rows=7):
    """Equations that no solver finds a solution of in seconds, with a known one, and a bound it cannot close."""
    rng = np.random.default_rng(1)
    weights, planted = rng.integers(1, 100, (rows, items)), rng.integers(0, 2, items)
    program = Program()
    x = program.binaries("x", np.ones(items))
    program.equal(x.times(weights.T), weights @ planted)
    return program, x.sum() + CONSTANT, planted.astype(float)


def test_the_optimum_and_its_bound_include_the_constant(options):
    model, objective, best = knapsack()
    seen, bounds = [], []
    request = Request(model, objective, options, 60, on_solution=seen.append, on_state=bounds.append)
    outcome = registry.maximise(request)
    assert outcome.status == "optimal"
    assert outcome.objective == pytest.approx(best, abs=2e-3)
    assert best - 1e-6 <= outcome.bound <= best + 2e-3
    assert min(state.bound for state in bounds) >= best - 1e-6
    assert bounds[-1].open == 0
    assert seen[-1] is outcome.values


@pytest.mark.parametrize(("shift", "status"), [(-0.5, "optimal"), (0.5, "exhausted")])
def test_a_cutoff_is_a_floor_for_the_bound(options, shift, status):
    model, objective, best = knapsack()
    outcome = registry.maximise(Request(model, objective, options, 60, cutoff=best + shift))
    assert outcome.status == status
    assert outcome.bound == pytest.approx(max(best, best + shift), abs=2e-3)


def test_an_infeasible_model_has_no_values(options):
    model, objective, _ = knapsack()
    model.equal(model.binaries("y", np.ones(6)).sum() * 2, 7)
    outcome = registry.maximise(Request(model, objective, options, 60))
    assert (outcome.status, outcome.bound, outcome.values) == ("exhausted", -math.inf, None)


def test_a_model_without_integers_is_solved(options):
    model = Program()
    x = model.variables("x", -1, 5)
    model.at_most(2 * x, 3)
    outcome = registry.maximise(Request(model, 2 * x + 1, options, 60, cutoff=0.0))
    assert (outcome.status, outcome.bound) == ("optimal", pytest.approx(4, abs=1e-4))


@pytest.mark.parametrize("started", [False, True])
def test_a_stopped_run_is_not_optimal_and_keeps_its_start(options, started, capfd):
    (model, objective, planted), seen = planted_split(), []
    outcome = registry.maximise(
        Request(model, objective, options, 1.0, planted if started else None, on_state=seen.append)
    )
    known = planted.sum() + CONSTANT
    assert outcome.status == "stopped"
    assert outcome.bound >= known
    assert outcome.objective == (pytest.approx(known) if started else None)
    assert capfd.readouterr().out == ""
    assert Path(options.log).read_text()
    assert options.solver == "cbc" or seen[-1].open is not None


@pytest.mark.parametrize("careful", [False, True])
@pytest.mark.parametrize("scale", [1e9, 1e22])
def test_the_size_of_the_numbers_does_not_matter(options, scale, careful):
    model, objective, best = knapsack(scale=scale)
    outcome = registry.maximise(Request(model, objective, options, 60, cutoff=0.999 * best, careful=careful))
    assert outcome.status == "optimal"
    assert best <= outcome.bound <= best * (1 + 1e-5)


def test_terms_too_small_for_a_solver_still_count(options):
    """Each is below what HiGHS keeps, and together they are above any solver's tolerance."""
    program, count = Program(), 1500
    x, y = program.variables("x", 0.0, np.ones(count)), program.variables("y", -1.0, 1.0)
    program.equal(y, x.sum() * 1e-11)
    on = program.binaries("on", True)
    program.at_most(on * (count * 1e-11), y)
    assert registry.maximise(Request(program, y * 1e9, options, 60)).bound >= count * 1e-2


@pytest.mark.parametrize(("value", "status"), [(1.0, "optimal"), (2.0, "exhausted")])
def test_a_row_of_constants_is_true_or_false(options, value, status):
    program = Program()
    program.equal(Linear.of(1e15 * value + 0.25), 1e15)
    assert registry.maximise(Request(program, Linear.of(3.0), options, 60)).status == status


@pytest.mark.parametrize(("system", "machine", "native"), [("darwin", "arm64", True), ("linux", "x86_64", False)])
def test_apple_silicon_prefers_a_native_cbc(system, machine, native, monkeypatch):
    monkeypatch.setattr(cbc, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(cbc, "platform", SimpleNamespace(machine=lambda: machine))
    monkeypatch.setattr(cbc, "shutil", SimpleNamespace(which=str))
    assert (cbc.program() == "cbc") == native


def test_cbc_is_stopped_without_an_interrupt_on_windows(monkeypatch):
    sent, send = [], subprocess.Popen.send_signal
    monkeypatch.setattr(cbc, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(subprocess.Popen, "send_signal", lambda child, sign: (sent.append(sign), send(child, sign)))
    model, objective, _ = planted_split()
    outcome = registry.maximise(Request(model, objective, Options(solver="cbc"), 60, stop=lambda: True))
    assert (outcome.status, outcome.bound) == ("stopped", math.inf)
    assert sent and signal.SIGINT not in sent


def test_a_failure_in_a_callback_reaches_the_caller(options):
    def fail(values):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        registry.maximise(Request(*knapsack()[:2], options, 60, on_solution=fail))


def test_a_missing_solver_names_its_package(monkeypatch):
    monkeypatch.setattr(registry, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install pyscipopt"):
        registry.require("scip")
