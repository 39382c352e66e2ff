"""Every engine and solver against brute force, on badly scaled networks, through the path that a run takes.

`python -m tests.support.fuzz` runs more seeds of the same problems, and counts the outcomes.
"""

import json
import os
from dataclasses import replace

import numpy as np
import pytest
import yaml

import gnnx
from gnnx.engines.ledger import Found
from gnnx.engines.problem import tolerance
from gnnx.workers import work
from gnnx.workers.child import Run
from gnnx.workers.process import LocalBackend
from tests.support import fuzz

SEEDS = range(*map(int, os.environ.get("GNNX_FUZZ", "0 72").split()))
FAULTS = (
    "decayed-unit",
    "small-coefficients",
    "large-false-optimum",
    "large-false-infeasible",
    "large-false-expect",
    "large-textbook-cbc",
    "large-crash",
)


@pytest.mark.parametrize("seed", SEEDS)
def test_engines_agree_with_brute_force(seed):
    case = fuzz.trial(seed)
    ledger, lowest = fuzz.solved(case, 120)
    assert not list(fuzz.faults(case, ledger, lowest))
    assert fuzz.proved(case, ledger) or (ledger.standing.doubt and not case.problem.space.features.discrete)
    assert not ledger.standing.refuted or case.weights in fuzz.WEIGHTS[4:]


def test_the_judge_sees_a_false_bound_and_a_false_value():
    case = next(case for case in map(fuzz.trial, range(72)) if case.problem.space.features.discrete and len(case.truth))
    ledger, lowest = fuzz.solved(case, 120)
    shift = 2 * tolerance(case.truth[0])
    assert "below the true" in next(fuzz.faults(case, ledger, np.full_like(lowest, case.truth[0] - shift)))
    ledger.standing = replace(ledger.standing, found=(Found(case.truth[0] + shift, ledger.found[0].graph),))
    assert "above the true" in next(fuzz.faults(case, ledger, lowest))


@pytest.fixture
def in_process(monkeypatch):
    """Jobs run here, which saves starting a worker for each."""

    def run(backend, job, listen, stop):
        run = Run(work.prepare(job))
        work.perform(run.job, run.ledgers, run.clock, run.shards.add)
        return run.report()

    monkeypatch.setattr(LocalBackend, "run", run)


@pytest.mark.parametrize("solver", fuzz.SOLVERS)
@pytest.mark.parametrize("name", FAULTS)
def test_the_known_faults_are_proved_right(name, solver, shared, in_process, monkeypatch):
    truth = json.loads((shared / "faults/truth.json").read_text())[name]
    monkeypatch.chdir(shared / "faults" / name)
    spec = yaml.safe_load((shared / "faults" / name / "spec.yaml").read_text())
    spec["explain"]["solver"] |= {"name": solver, "time_limit": 600}
    if "expect" in spec:
        assert [entry.verdict for entry in gnnx.run(spec).explanations] == ["violated"]
        del spec["expect"]
    entries = gnnx.run(spec).explanations
    assert [entry.status for entry in entries] == ["optimal"] * len(truth)
    assert [entry.objective for entry in entries] == pytest.approx(truth, rel=1e-6)
    assert all(entry.bound >= true - 1e-6 * abs(true) for entry, true in zip(entries, truth, strict=True))
