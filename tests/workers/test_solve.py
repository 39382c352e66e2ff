import json
import os
import signal
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from gnnx.engines.ledger import Ledger, Standing, verdict
from gnnx.errors import InputError
from gnnx.events import Note, Solving
from gnnx.graphs.isomorphism import Pattern
from gnnx.graphs.space import Features, GraphSpace
from gnnx.workers import process, work
from gnnx.workers.child import Run
from gnnx.workers.jobs import Job
from gnnx.workers.process import LocalBackend
from gnnx.workers.solve import solve_tasks
from gnnx.workers.store import Store
from gnnx.workers.tasks import Task
from tests.support.brute import assert_proved, ranking
from tests.support.networks import margin_problem, random_network
from tests.support.solving import answers_to, long_search

SPACE = GraphSpace(4, Features.one_hot(2), max_degree=(3, 2), forbid=(Pattern((1, 1), ((0, 1),)),))
PROBLEM = margin_problem(random_network(SPACE, 5, classes=3, act="leaky_relu"), SPACE, top=2)
HARD_SPACE = GraphSpace(7, Features("continuous", (0.0,) * 3, (1.0,) * 3))
HARD = margin_problem(random_network(HARD_SPACE, 0, width=12), HARD_SPACE, [0])


@pytest.fixture(scope="module")
def backend():
    with closing(LocalBackend()) as backend:
        yield backend


@pytest.mark.parametrize("engine", ["mip", "search", "auto"])
@pytest.mark.parametrize("improve", [False, True])
def test_each_engine_proves_every_goal(backend, engine, improve):
    answers = answers_to(Task(PROBLEM, engine, 300, improve=improve), backend)
    for goal, answer in zip(PROBLEM.goals, answers, strict=True):
        assert_proved(Ledger(PROBLEM, goal, answer.standing))
        assert answer.finished
        assert answer.engine in ({"mip", "search"} if engine == "auto" else {engine})
        assert answer.history[-1].best == answer.standing.value(1)


@pytest.mark.parametrize("engine", ["mip", "search"])
@pytest.mark.parametrize("key", ["at_least", "at_most"])
@pytest.mark.parametrize("shift", [-0.01, 0.01])
def test_verdicts_agree_with_brute_force(backend, engine, key, shift):
    goal = PROBLEM.goals[0]
    best = ranking(PROBLEM, goal)[0]
    problem = replace(PROBLEM, goals=(goal,), top=1, **{key: best + shift})
    standing = answers_to(Task(problem, engine, 300, improve=False), backend)[0].standing
    assert standing.value(1) <= best + 1e-9 <= standing.bound(1) + 2e-9
    holds = (shift > 0) == (key == "at_most")
    assert verdict(standing.value(1), standing.bound(1), problem.at_least, problem.at_most) == (
        "holds" if holds else "violated"
    )


def test_the_work_reported_is_the_proofs_without_the_check_for_ties(backend, monkeypatch):
    run, reports = backend.run, {}

    def recorded(job, *more):
        reports[job.work] = run(job, *more)
        return reports[job.work]

    monkeypatch.setattr(backend, "run", recorded)
    space = GraphSpace(3, Features.one_hot(3))
    problem = margin_problem(random_network(space, 2, ("attention",), act="tanh"), space, [0])
    [answer] = answers_to(Task(problem, "mip", 300), backend)
    proof, ties = (reports[kind].standings[0] for kind in ("mip", "ties"))
    assert ties.explored > proof.explored
    assert answer.standing.tie_checked(1)
    assert (answer.history[-1].explored, answer.history[-1].open) == (proof.explored, 0)


def test_a_hopeless_search_uses_all_its_time_however_fast_local_search_is(monkeypatch):
    monkeypatch.setattr(work, "_improve", lambda *_, **__: None)
    space = GraphSpace(20, Features.one_hot(3))
    problem = margin_problem(random_network(space, 1, ("sum", "attention"), act="tanh"), space, [0])
    run = Run(work.prepare(Job("search", problem, (Standing(),), 0.5)))
    work.perform(run.job, run.ledgers, run.clock, run.shards.add)
    assert run.clock.expired


def sabotaged(backend, signal_number, seconds):
    """Run a hard job, and signal its process once it has a graph."""
    backend.run(Job("mip", PROBLEM, (Standing(),) * 3, 0), lambda _: None, threading.Event())
    child, pids = backend._idle[-1], []
    (Path(child._scratch.name) / "left-by-a-solver").mkdir()

    def listen(report):
        if report.standings[0].found and not pids:
            pids.append(child._process.pid)
            os.kill(pids[0], signal_number)

    report = backend.run(Job("mip", HARD, (Standing(),), seconds), listen, threading.Event())
    with pytest.raises(ProcessLookupError):
        os.kill(pids[0], 0)
    assert not Path(child._scratch.name).exists()
    assert report.standings[0].value(1) < report.standings[0].bound(1) < float("inf")
    return report


def test_a_solver_that_hangs_is_killed_and_its_graph_kept(backend):
    assert sabotaged(backend, signal.SIGSTOP, 2).trouble is None


def test_a_solver_that_dies_is_reported_and_its_graph_kept(backend):
    assert "status -9" in sabotaged(backend, signal.SIGKILL, 600).trouble


def test_an_interrupted_search_resumes_from_its_shards(backend, tmp_path):
    task, store, received, events = long_search(), Store(tmp_path), [], []

    def interrupt(event):
        if isinstance(event, Solving) and not event.finished and (event.fraction or 0) > 0.2:
            signal.raise_signal(signal.SIGINT)

    assert solve_tasks([task], backend, lambda *answer: received.append(answer[-1]), interrupt, store)
    assert not received[0].finished
    assert received[0].standing.bound(1) > received[0].standing.value(1) + 0.01
    assert store.load(task).shards
    resumed, whole = answers_to(task, backend, store=store)[0], answers_to(task, backend)[0]
    assert resumed.standing.value(1) == pytest.approx(whole.standing.value(1))
    assert resumed.standing.bound(1) == pytest.approx(whole.standing.bound(1), abs=1e-4)
    assert resumed.standing.explored < received[0].standing.explored + whole.standing.explored
    assert answers_to(task, backend, store=store, emit=events.append)[0].seconds == resumed.seconds
    assert not events
    assert store.load(replace(task, problem=replace(task.problem, top=2))) is None


def test_damaged_progress_is_named(backend, tmp_path):
    task = Task(PROBLEM, "search", 300)
    answers_to(task, backend, store=Store(tmp_path))
    (stored,) = tmp_path.iterdir()
    stored.write_text("{}")
    with pytest.raises(InputError, match=stored.name):
        answers_to(task, backend, store=Store(tmp_path))


def test_a_slow_start_is_explained_once(monkeypatch):
    monkeypatch.setattr(process, "PATIENCE", 0.0)
    events = []
    with closing(LocalBackend()) as fresh:
        solve_tasks([Task(PROBLEM, engine, 300) for engine in ("search", "mip")], fresh, lambda *_: None, events.append)
    assert sum(isinstance(event, Note) and "compiles" in event.text for event in events) == 1


def test_a_child_that_never_reports_is_given_up(monkeypatch):
    monkeypatch.setattr(process, "SILENCE", 0.2)
    with closing(LocalBackend()) as fresh:
        os.kill(fresh._idle[0]._process.pid, signal.SIGSTOP)
        with pytest.raises(InputError, match="had not begun"):
            answers_to(Task(PROBLEM, "search", 300), fresh)


def rewritten(tmp_path, backend, **changes):
    """A task whose stored progress has only the second best graph, and a false bound that proves it."""
    task = Task(replace(PROBLEM, goals=PROBLEM.goals[:1]), "search", 300, improve=False)
    answers_to(task, backend, store=Store(tmp_path))
    (stored,) = tmp_path.iterdir()
    fields = json.loads(stored.read_text()) | changes
    standing = fields["answers"][0]["standing"]
    standing.update(found=standing["found"][1:], rest=standing["found"][-1]["value"])
    stored.write_text(json.dumps(fields))
    return task


def test_format_1_gives_its_graphs_and_not_its_bounds(backend, tmp_path):
    task = rewritten(tmp_path, backend, format=1)
    assert len(Store(tmp_path).starts(task)) == 2
    (answer,) = answers_to(task, backend, store=Store(tmp_path))
    assert_proved(Ledger(task.problem, task.problem.goals[0], answer.standing))


def test_a_later_format_is_refused(backend, tmp_path):
    with pytest.raises(InputError, match="format 3"):
        answers_to(rewritten(tmp_path, backend, format=3), backend, store=Store(tmp_path))
