"""A solver that lies must cost time, and never the truth."""

import math
from dataclasses import replace

import numpy as np
import pytest

from gnnx.clock import Clock
from gnnx.engines.counting import engine as counting
from gnnx.engines.ledger import Ledger
from gnnx.engines.milp import engine
from gnnx.engines.solvers import audit, highs
from gnnx.graphs.space import GraphSpace
from tests.support.brute import assert_proved, ranking
from tests.support.cases import REAL, SPACES, TWO, case


@pytest.fixture
def lie(monkeypatch):
    """Makes HiGHS say that a model with weights has no solution, unless `spared` says otherwise of the request."""

    def install(spared):
        told, solve = [], highs.solve

        def lying(session):
            if spared(session.request) or not session.cost.any():
                return solve(session)
            told.append(session.request.careful)
            return session.finish(True, math.inf, 0)

        monkeypatch.setattr(highs, "solve", lying)
        return told

    return install


def solved(problem, best):
    def watch(ledger):
        assert ledger.standing.bound(1) >= best - 1e-7

    ledger = Ledger(problem, problem.goals[0], watcher=watch)
    engine.solve(problem, ledger, Clock())
    return ledger


@pytest.mark.parametrize("always", [False, True])
@pytest.mark.parametrize("formulation", ["auto", "textbook"])
@pytest.mark.parametrize("claim", ["infeasible", "bound"])
def test_a_false_claim_is_withdrawn_and_the_truth_proved(lie, claim, formulation, always):
    told = lie(lambda request: request.careful and not always)
    problem = case(GraphSpace(3, TWO), "sum", 1, formulation, width=2)
    truth = ranking(problem, problem.goals[0])
    problem = replace(problem, at_most=(truth[0] + truth[1]) / 2) if claim == "bound" else problem
    ledger = solved(problem, truth[0])
    assert told and ledger.standing.refuted and ledger.settled and ledger.standing.doubt is None
    assert ledger.standing.value(1) == pytest.approx(truth[0])


def test_infeasible_is_not_believed_of_weights_even_if_no_graph_beats_it(lie, monkeypatch):
    monkeypatch.setattr("gnnx.engines.search.local.improve", lambda *_, **__: None)
    lie(lambda request: request.careful)
    for formulation in ("auto", "textbook"):
        problem = case(GraphSpace(3, TWO), "sum", 1, formulation, width=2)
        ledger = solved(problem, -np.inf)
        assert ledger.standing.refuted
        assert_proved(ledger)


def test_counting_confirms_the_last_graph_without_weights(monkeypatch):
    models, search = [], counting._search
    monkeypatch.setattr(counting, "_search", lambda *given: (models.append(given[0].network), search(*given))[1])
    problem = case(SPACES["constant"], "sum", top=8)
    ledger = Ledger(problem, problem.goals[0])
    counting.solve(problem, ledger, Clock())
    assert_proved(ledger)
    assert len(ledger.found) == 6 and not any(weight.any() for weight in models[-1].outputs.sources[0].weights)


def test_without_another_method_the_answer_is_unproved_and_says_why(lie):
    lie(lambda request: False)
    ledger = solved(case(GraphSpace(2, REAL), "sum", 1, "textbook", width=2), -np.inf)
    assert audit.distrusted(ledger) and ledger.found and not ledger.settled
    assert "highs is not to be trusted" in ledger.standing.doubt
