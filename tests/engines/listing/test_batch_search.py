"""Search in batches. tests/engines/search/test_exact.py runs it through threads, ties, thresholds and resuming."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import pytest

from gnnx.clock import Clock
from gnnx.engines.listing.engine import BatchSearch
from gnnx.engines.search import exact
from gnnx.engines.search.compiled import CompiledSearch
from gnnx.errors import InputError, SpecError
from gnnx.graphs.batch import Encoded, TableEncoder
from gnnx.graphs.space import Features, GraphSpace
from gnnx.network import operations as ops
from gnnx.network.network import Network
from tests.support.brute import assert_proved
from tests.support.cases import ALL_SPACES, case
from tests.support.networks import margin_problem, random_network
from tests.support.search import Countdown, Opaque, ledgers_for, solved, untraced

SPACE = GraphSpace(5, Features.one_hot(3))


@pytest.mark.parametrize("name", ALL_SPACES)
def test_an_untraced_model_agrees_with_brute_force(name):
    (ledger,) = solved(untraced(case(ALL_SPACES[name], "virtual", len(name), regularised=True, top=3)), seek_ties=True)
    assert_proved(ledger)


@dataclass(frozen=True)
class EvenEdges:
    invariant: bool = True

    def admits(self, graph):
        return graph.adjacency.sum() % 4 == 0


@pytest.mark.parametrize("wrap", [untraced, replace])
def test_graphs_that_a_constraint_refuses_take_no_rank(wrap):
    (ledger,) = solved(wrap(case(GraphSpace(4, Features.one_hot(2), constraints=(EvenEdges(),)), "sum", top=4)))
    assert_proved(ledger)


def test_a_constraint_that_reads_node_numbers_is_refused():
    with pytest.raises(SpecError, match="node numbers"):
        exact.check(case(replace(SPACE, constraints=(EvenEdges(invariant=False),)), "sum"))


def test_an_unfinished_untraced_search_has_graphs_and_no_bound():
    problem = untraced(case(replace(SPACE, nodes=12), "sum"))
    (ledger,) = ledgers = ledgers_for(problem)
    exact.search_for(problem).ready(Clock())
    exact.solve(problem, ledgers, Countdown(math.inf, until=lambda: ledger.found))
    assert ledger.found and ledger.standing.bound(1) == math.inf


@dataclass(frozen=True)
class Coarse(Opaque):
    """Screens as a scorer in low precision would: wrong by up to 0.1, but for the graphs near a cutoff."""

    batch_nodes: int = 200
    tally: list = field(default_factory=list)

    def screen(self, batch, excess):
        outputs, embeddings = self(batch)
        rough = (outputs * 5).round() / 5
        near = excess(rough, embeddings) > -0.25
        self.tally.append((len(batch), near.sum()))
        return np.where(near[:, None], outputs, rough), embeddings


def test_a_scorer_may_screen_against_the_cutoffs_and_size_its_batches():
    problem = margin_problem(random_network(SPACE, 0, classes=3), SPACE, top=2)
    scorer = Coarse(problem.model)
    for ledger in solved(replace(problem, model=Encoded(scorer, TableEncoder(np.eye(3))))):
        assert_proved(ledger)
    graphs, near = np.transpose(scorer.tally)
    assert graphs.max() == 40 and near.sum() < graphs.sum() / 2


def test_nan_is_an_error_and_never_a_proof():
    class Broken(Opaque):
        def __call__(self, batch):
            outputs, embeddings = self.network(batch)
            return np.where(batch.edge_counts(True)[:, None] == 10, np.nan, outputs), embeddings

    problem = case(SPACE, "sum")
    with pytest.raises(InputError, match="NaN"):
        solved(replace(problem, model=Broken(problem.model)))


class Square(ops.Rowwise):
    def __init__(self, x):
        super().__init__((x,), x.level, x.width)

    def apply(self, x):
        return x * x


def test_an_operation_without_a_kernel_is_scored_in_batches(monkeypatch):
    monkeypatch.setattr(Square, "__abstractmethods__", frozenset())
    hidden = ops.linear(ops.Aggregate(ops.Input("node", 3), "sum"), np.random.default_rng(0).normal(size=(3, 2)))
    problem = margin_problem(Network(ops.Pool(Square(hidden), "mean")), SPACE, [0])
    assert isinstance(exact.search_for(problem), BatchSearch)
    assert_proved(*solved(problem))


@pytest.mark.parametrize(("width", "kind"), [(32, CompiledSearch), (300, BatchSearch)])
def test_a_wide_network_is_scored_in_batches(width, kind):
    space = GraphSpace(4, Features.one_hot(2))
    problem = margin_problem(random_network(space, 0, ("gin",) * 5, width=width), space, [0])
    assert isinstance(exact.search_for(problem), kind)
    assert_proved(*solved(problem))
