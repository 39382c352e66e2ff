import numpy as np
import pytest

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.engines.search.local import improve
from gnnx.graphs.graph import Graph
from gnnx.graphs.isomorphism import Pattern
from gnnx.graphs.space import Features, GraphSpace
from tests.support.brute import ranking
from tests.support.cases import LABELLED_SPACES
from tests.support.networks import margin_problem, random_graphs, random_network

THREE = Features.one_hot(3)


def improved(space, effort=0.15):
    problem = margin_problem(random_network(space, 3, ("gine" if space.edge_labels else "sum", "sum")), space, [1])
    ledger = Ledger(problem, problem.goals[0])
    improve(ledger, Clock(), effort)
    return ledger


@pytest.mark.parametrize(
    "space",
    [
        GraphSpace(1, THREE, self_loops=True),
        GraphSpace(6, Features.constant()),
        GraphSpace(3, Features("integer", (-1.0, 0.0), (1.0, 1.0)), undirected=False, connected=False),
        GraphSpace(5, THREE, max_degree=(4, 2, 1), counts=((1, 2), (0, 5), (2, 5)), max_edges=5),
        GraphSpace(5, THREE, require=(Pattern((0, 1, 2), ((0, 1), (1, 2))),), forbid=(Pattern((0, 0), ((0, 1),)),)),
        GraphSpace(4, Features.one_hot(2), max_degree=(3, 2), edge_labels=2),
        *LABELLED_SPACES.values(),
    ],
)
def test_it_finds_small_optima_and_repeats(space):
    ledger = improved(space)
    assert ledger.standing.value(1) == pytest.approx(ranking(ledger.problem, ledger.goal)[0])
    assert np.array_equal(improved(space).found[0].graph.adjacency, ledger.found[0].graph.adjacency)
    assert ledger.standing.rest == np.inf


def test_it_beats_sampling_on_continuous_features():
    space = GraphSpace(3, Features("continuous", (-1.0, 0.0), (1.0, 2.0)), connected=False)
    ledger = improved(space)
    sampled = ledger.problem.scores(ledger.goal, Graph(*random_graphs(space, 5000, np.random.default_rng(0))))
    assert ledger.standing.value(1) >= sampled.max()


def test_continuous_attributes_leave_the_label_beside_them_whole():
    space = GraphSpace(3, Features("continuous", (-1.0, 0.0), (1.0, 2.0)).beside(THREE, 1), max_degree=(2, 1, 1))
    ledger = improved(space)
    graphs = Graph(*random_graphs(space, 500, np.random.default_rng(0)))
    allowed = [space.contains(Graph(*each)) for each in zip(graphs.adjacency, graphs.features, strict=True)]
    assert ledger.standing.value(1) >= ledger.problem.scores(ledger.goal, graphs)[allowed].max()
