import os
import signal
import socket
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import reference
from gnnx.engines.ledger import Ledger
from gnnx.engines.problem import Options, status_of
from gnnx.engines.simplify import simplified
from gnnx.errors import InputError
from gnnx.events import Note, Solving
from gnnx.graphs.space import Features, GraphSpace
from gnnx.workers import cluster as cluster_module
from gnnx.workers.process import LocalBackend
from gnnx.workers.solve import open_backend
from gnnx.workers.tasks import Task
from tests.support.brute import assert_proved
from tests.support.networks import margin_problem, random_network
from tests.support.solving import answers_to, long_search


@pytest.fixture(scope="module")
def address():
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def backend(address):
    with closing(open_backend(address)) as backend:
        yield backend


def test_milps_run_on_the_workers_and_send_their_log_back(backend, tmp_path):
    space, log = GraphSpace(4, Features.constant(), self_loops=True), tmp_path / "solver.log"
    problem = margin_problem(random_network(space, 0), space, options=Options(formulation="textbook", log=str(log)))
    answers = answers_to(Task(problem, "mip", 300, improve=False, check_ties=False), backend)
    for goal, answer in zip(problem.goals, answers, strict=True):
        assert_proved(Ledger(problem, goal, answer.standing))
    assert "HiGHS" in log.read_text()


def test_a_search_survives_a_killed_worker(backend):
    task, victims = long_search(), list(backend._client.run(os.getpid).values())[:1]

    def kill_midway(event):
        if isinstance(event, Solving) and (event.fraction or 0) > 0.1 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    spread = answers_to(task, backend, emit=kill_midway)[0].standing
    with closing(LocalBackend()) as local:
        alone = answers_to(task, local)[0].standing
    assert not victims
    assert status_of(spread.value(1), spread.bound(1)) == "optimal"
    assert spread.value(1) == pytest.approx(alone.value(1), abs=1e-12)
    assert np.array_equal(spread.found[0].graph.adjacency, alone.found[0].graph.adjacency)


def test_workers_that_simplify_the_network_number_the_shards_alike(backend, shared):
    problem = reference.problem("mutag", 10, "nonmutagen", True, shared)
    assert [each.width for each in simplified(problem).network.operations] != [
        each.width for each in problem.network.operations
    ]
    standing = answers_to(Task(problem, "search", 300), backend)[0].standing
    optimum = reference.optimum("mutag", 10, "nonmutagen", True, shared)
    assert (standing.value(1), standing.bound(1)) == pytest.approx((optimum, optimum), abs=1e-4)


def test_a_shard_that_never_comes_back_leaves_no_proof(backend, monkeypatch):
    collect, events = backend._collect, []

    def lose_one(job, future):
        report = collect(job, future)
        return replace(report, shards=report.shards - {0}, trouble="lost") if 0 in job.shards else report

    monkeypatch.setattr(backend, "_collect", lose_one)
    task = long_search()
    task = replace(task, problem=replace(task.problem, space=replace(task.problem.space, nodes=7)))
    standing = answers_to(task, backend, emit=events.append)[0].standing
    assert status_of(standing.value(1) if standing.found else None, standing.bound(1)) in ("feasible", "unknown")
    assert Note("lost") in events


def test_an_address_with_no_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match=address):
            open_backend(address)


@pytest.mark.parametrize("part", [0, 1, 2], ids=["source", "format", "count"])
def test_every_job_checks_that_its_worker_numbers_shards_alike(backend, monkeypatch, part):
    """The cluster has passed its first check, as it would have before a worker joined."""
    numbering_of = cluster_module.numbering_of

    def other(job):
        return tuple("other" if place == part else value for place, value in enumerate(numbering_of(job)))

    monkeypatch.setattr(cluster_module, "numbering_of", other)
    with pytest.raises(InputError, match="same gnnx on every worker"):
        answers_to(long_search(), backend)
