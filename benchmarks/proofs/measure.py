"""Takes one measurement, in a process that has run nothing else."""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psutil

from benchmarks.proofs import machine
from benchmarks.proofs.cases import BASELINES, Case
from benchmarks.proofs.problems import landmarks_of, problem_of
from benchmarks.proofs.results import Measurement, Outcome, Run
from gnnx.engines.problem import Options, Problem
from gnnx.runner.starts import path_start
from gnnx.workers.jobs import Job, Listener, Report
from gnnx.workers.process import ENVIRONMENT, LocalBackend, kill_tree
from gnnx.workers.solve import solve_tasks
from gnnx.workers.tasks import Answer, Task

ROOT = Path(__file__).resolve().parents[2]
OMLT_GRACE = 60.0  # seconds past its limit, for imports and for HiGHS to overrun


def measure(case: Case, engine: str, limit: float, shared: Path) -> Measurement:
    problem = problem_of(case, shared)
    landmarks = landmarks_of(case, problem, shared)
    if engine in BASELINES:
        problem = replace(problem, goals=tuple(goal for goal in problem.goals if goal.target == case.sample))
    if engine == "omlt":
        run = _outside("omlt_run", (problem, limit), limit + OMLT_GRACE)
    elif engine == "oracle":
        run = _outside("oracle_run", (shared, case.model, case.nodes, case.variant == "valence"), limit)
    else:
        run = _inside(_task(problem, engine, limit))
    return Measurement(case.name, engine, limit, run, landmarks, machine.describe())


def _task(problem: Problem, engine: str, limit: float) -> Task:
    """As a spec's defaults would have it. The MILP checks for ties after its clock has stopped, so that is skipped."""
    match engine:
        case "textbook":
            problem = replace(problem, options=Options(formulation="textbook"))
            return Task(problem, "mip", limit, 1, path_start(problem.space), improve=False, check_ties=False)
        case "mip":
            return Task(problem, "mip", limit, 1, check_ties=False)
        case "auto":
            return Task(problem, "auto", limit, 1)
    return Task(problem, "search", limit, 2 if engine == "search-2" else 1)


class MeteredBackend(LocalBackend):
    """Adds up the time of the jobs that count towards an answer, and follows the solver process's peak memory."""

    def __init__(self) -> None:
        self._others = set(psutil.Process().children())
        self.seconds = self.megabytes = 0.0
        super().__init__()

    def run(self, job: Job, listen: Listener, stop: threading.Event) -> Report:
        solvers: set[psutil.Process] = set()

        def watch(report: Report) -> None:
            solvers.update(solvers or set(psutil.Process().children()) - self._others)
            self.megabytes = max([self.megabytes, *(machine.peak_megabytes(solver.pid) for solver in solvers)])
            listen(report)

        report = super().run(job, watch, stop)
        if report.trouble:
            raise RuntimeError(report.trouble)
        watch(report)
        self.seconds += 0.0 if job.work == "ties" else report.seconds
        return report


def _inside(task: Task) -> Run:
    answers: dict[int, Answer] = {}
    with closing(MeteredBackend()) as backend:
        if solve_tasks([task], backend, lambda _, goal, answer: answers.update({goal: answer})):
            raise KeyboardInterrupt
    outcomes = {goal.target: Outcome.of(answers[index].history) for index, goal in enumerate(task.problem.goals)}
    return Run(outcomes, backend.seconds, backend.megabytes)


def _outside(module: str, arguments: tuple[object, ...], timeout: float) -> Run:
    """Call a baseline's `run` in a new process, on one thread."""
    with tempfile.TemporaryDirectory() as scratch:
        exchange = Path(scratch) / "exchange.pickle"
        exchange.write_bytes(pickle.dumps(arguments))
        command = [sys.executable, "-m", "benchmarks.proofs.outside", module, str(exchange)]
        with subprocess.Popen(
            command, cwd=ROOT, env=os.environ | ENVIRONMENT, stdout=subprocess.DEVNULL, start_new_session=True
        ) as process:
            try:
                status = process.wait(timeout)
            except subprocess.TimeoutExpired as error:
                raise RuntimeError(f"it gave no answer in {timeout:g} s") from error
            finally:
                if process.returncode is None:
                    kill_tree(process.pid)
        if status:
            raise RuntimeError(f"it ended with status {status}")
        return pickle.loads(exchange.read_bytes())
