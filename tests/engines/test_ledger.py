import math
from dataclasses import replace

import numpy as np
import pytest

from gnnx.engines.ledger import Ledger
from gnnx.engines.problem import Problem, status_of
from gnnx.errors import ProofError
from gnnx.graphs.graph import Graph
from gnnx.graphs.space import Features, GraphSpace
from tests.support.brute import all_graphs, assert_proved, ranking
from tests.support.networks import margin_problem, random_network

SPACE = GraphSpace(4, Features.one_hot(2))
PROBLEM = margin_problem(random_network(SPACE, 0, act="leaky_relu"), SPACE, [0])
GOAL = PROBLEM.goals[0]
GRAPHS = sorted(map(Graph, *all_graphs(SPACE)), key=lambda graph: -PROBLEM.score(GOAL, graph))
VALUES = ranking(PROBLEM, GOAL)


def test_the_top_graphs_are_kept_once_each():
    ledger = Ledger(replace(PROBLEM, top=4), GOAL)
    for graph in reversed(GRAPHS):
        ledger.offer(graph)
        ledger.offer(graph.relabelled([2, 0, 3, 1]))
    assert not ledger.settled
    ledger.prove_rest(ledger.cutoff)
    assert ledger.settled
    assert_proved(ledger)


def test_a_graph_outside_the_space_is_refused():
    ledger = Ledger(PROBLEM, GOAL)
    assert ledger.offer(Graph.from_edges(GRAPHS[0].features, [(0, 1)])) == -math.inf
    assert not ledger.found


def test_a_bound_below_a_graph_is_a_bug_in_either_order():
    first, second = Ledger(PROBLEM, GOAL), Ledger(PROBLEM, GOAL)
    first.offer(GRAPHS[0])
    with pytest.raises(ProofError):
        first.prove(VALUES[0] - 0.01)
    second.prove(VALUES[0] - 0.01)
    with pytest.raises(ProofError):
        second.offer(GRAPHS[0])


def test_a_solvers_bound_below_a_graph_is_withdrawn():
    ledger = Ledger(PROBLEM, GOAL)
    ledger.prove(VALUES[0] + 1)
    ledger.rely()
    ledger.prove_rest(VALUES[0] - 0.01)
    ledger.offer(GRAPHS[0])
    assert (ledger.standing.value(1), ledger.standing.rest) == pytest.approx((VALUES[0], VALUES[0] + 1))
    assert "above its bound" in ledger.standing.doubt
    ledger.prove_rest(VALUES[0])
    assert ledger.standing.doubt is None


class EdgeCount:
    """Scores a graph by its edges, whatever their labels."""

    classes = 2

    def __call__(self, batch):
        return np.outer(batch.edge_counts(True), [1.0, 0.0]), np.zeros((len(batch), 0))


@pytest.mark.parametrize("top", [1, 2, 3])
@pytest.mark.parametrize("order", [1, -1])
def test_graphs_that_are_the_same_input_are_distinct_but_no_tie(top, order):
    def path(labels, bonds):
        return Graph.from_edges(np.eye(3)[labels], [(0, 1), (1, 2)], labels=bonds)

    space = GraphSpace(3, Features.one_hot(3), edge_labels=2)
    problem = Problem(EdgeCount(), space, (GOAL,), top, node_inputs=(0, 0, 1), edge_inputs=(0, 0))
    ledger = Ledger(problem, GOAL, seek_ties=True)
    twins = [path([0, 2, 0], [0, 0]), path([1, 2, 0], [0, 0]), path([0, 2, 0], [1, 0]), path([1, 2, 1], [1, 1])]
    for graph in twins[::order]:
        ledger.offer(graph)
    assert len(ledger.found) == top and not any(map(ledger.standing.tied, range(1, top + 1)))
    ledger.offer(path([2, 0, 0], [0, 0]))
    assert all(map(ledger.standing.tied, range(1, top + 1)))


def test_edge_labels_that_a_network_does_not_read_make_no_tie():
    ledger = Ledger(replace(PROBLEM, space=replace(SPACE, edge_labels=2), top=2), GOAL)
    for label in (0, 1):
        ledger.offer(replace(GRAPHS[0], edge_labels=GRAPHS[0].adjacency * label))
    assert len(ledger.found) == 2 and not ledger.standing.tied(1)


@pytest.mark.parametrize("key", ["at_least", "at_most"])
@pytest.mark.parametrize("shift", [-0.01, 0.01])
def test_a_threshold_is_settled_by_a_graph_or_a_bound(key, shift):
    ledger = Ledger(replace(PROBLEM, **{key: VALUES[0] + shift}), GOAL)
    ledger.offer(GRAPHS[0])
    assert ledger.settled == (shift < 0)
    ledger.prove(VALUES[0] + 0.005)
    assert ledger.settled


@pytest.mark.parametrize(
    ("objective", "bound", "status"),
    [
        (100, 100.009, "optimal"),
        (100, 100.011, "feasible"),
        (0, 0.0002, "feasible"),
        (None, -math.inf, "infeasible"),
        (None, -1e9, "unknown"),
    ],
)
def test_status(objective, bound, status):
    assert status_of(objective, bound) == status
