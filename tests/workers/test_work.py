import math
from dataclasses import replace

import pytest

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger, Standing
from gnnx.engines.search import local
from gnnx.graphs.space import Features, GraphSpace
from gnnx.workers import work
from gnnx.workers.jobs import Job
from tests.support.brute import assert_proved
from tests.support.environments import graph_space
from tests.support.networks import margin_problem, random_network
from tests.support.search import untraced

SMALL = GraphSpace(4, Features.one_hot(2), edge_labels=2)
LARGE = GraphSpace(20, Features.one_hot(7), max_degree=(4,) * 7)


def performed(kind, problem, seconds=60.0, standings=None):
    job = work.prepare(Job(kind, problem, standings or (Standing(),) * len(problem.goals), seconds))
    ledgers = [Ledger(job.problem, *pair) for pair in zip(job.problem.goals, job.standings, strict=True)]
    return ledgers, work.perform(job, ledgers, Clock(seconds), lambda shard: None)


@pytest.mark.parametrize("wrap", [replace, untraced])
@pytest.mark.parametrize("kind", ["survey", "search"])
def test_with_no_time_at_all_every_goal_has_a_graph(kind, wrap):
    problem = wrap(margin_problem(random_network(LARGE, 0, ("gin",) * 5, width=64), LARGE))
    ledgers, _ = performed(kind, problem, seconds=0.0)
    assert all(ledger.found and (ledger.standing.rest < math.inf) == problem.traced for ledger in ledgers)


@pytest.mark.parametrize("wrap", [replace, untraced])
def test_a_search_after_a_survey_does_not_warm_up_again(wrap, monkeypatch):
    problem = wrap(margin_problem(random_network(SMALL, 0, ("gine", "sum")), SMALL))
    ledgers, estimates = performed("survey", problem)
    assert estimates.search < 60 and (estimates.mip is not None) == problem.traced
    monkeypatch.setattr(local, "improve", lambda *_, **__: pytest.fail("warmed up twice"))
    for ledger in performed("search", problem, standings=tuple(ledger.standing for ledger in ledgers))[0]:
        assert_proved(ledger)


@pytest.mark.parametrize(("seconds", "warms_up"), [(work.AMPLE, False), (work.AMPLE / 2, True)])
def test_a_brief_list_with_ample_time_is_proved_with_no_warm_start(seconds, warms_up, monkeypatch):
    space, efforts = graph_space(4), []
    monkeypatch.setattr(work, "_improve", lambda ledger, clock, effort, round_=0: efforts.append(effort))
    for ledger in performed("search", margin_problem(random_network(space, 0, ("gin", "sum")), space), seconds)[0]:
        assert_proved(ledger)
    assert bool(efforts) == warms_up
