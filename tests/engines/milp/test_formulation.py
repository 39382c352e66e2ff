"""The formulations on their own: no counting, no regions, and no start unless the test gives one."""

import numpy as np
import pytest

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.engines.milp import symmetry
from gnnx.engines.milp.formulation import Formulation, Plan
from gnnx.engines.milp.rounds import Rounds, start_of
from gnnx.engines.solvers.base import Request
from gnnx.engines.solvers.registry import maximise
from gnnx.graphs.graph import Graph
from gnnx.graphs.space import GraphSpace
from gnnx.network import evaluate
from tests.support.brute import all_graphs, assert_proved
from tests.support.cases import REAL, SHAPES, SPACES, case
from tests.support.networks import random_graphs

BOTH = ["auto", "textbook"]
EXACT = [name for name in SHAPES if name not in ("elu", "tanh", "sigmoid")]


def solved(problem, starts=(), **more):
    ledger = Ledger(problem, problem.goals[0], **more)
    for graph in starts:
        ledger.offer(graph)
    Rounds(Plan.whole(problem, ledger.goal), ledger, Clock(), ledger.prove_rest).run()
    return ledger


@pytest.mark.parametrize("formulation", BOTH)
@pytest.mark.parametrize("name", SPACES)
def test_every_graph_is_a_start(name, formulation):
    space, rng = SPACES[name], np.random.default_rng(0)
    adjacency, features = all_graphs(space)
    for seed, shape in enumerate(SHAPES):
        problem = case(space, shape, seed, formulation, regularised=seed % 2)
        built = Formulation(Plan.whole(problem, problem.goals[0]))
        for index in rng.permutation(len(adjacency))[:4]:
            graph = Graph(adjacency[index], features[index]).relabelled(rng.permutation(space.nodes))
            value = problem.score(problem.goals[0], graph)
            assert built.objective.at(start_of(built, graph, value)) == pytest.approx(value)


@pytest.mark.parametrize("formulation", BOTH)
@pytest.mark.parametrize("shape", EXACT)
def test_pinned_input_gives_the_logits(shape, formulation):
    loose = GraphSpace(3, REAL, undirected=False, connected=False, self_loops=True)
    for seed, space in enumerate([loose, SPACES["loops"]]):
        problem, rng = case(space, shape, seed, formulation), np.random.default_rng(len(shape))
        graph = next(filter(space.contains, map(Graph, *random_graphs(space, 50, rng))))
        graph = symmetry.relabel(space, graph)
        built = Formulation(Plan.whole(problem, problem.goals[0]))
        built.program.equal(built.layout.adjacency, graph.adjacency)
        built.program.equal(built.layout.features, graph.features)
        weights = rng.normal(size=problem.network.classes)
        truth = evaluate.logits(problem.network, graph.adjacency, graph.features) @ weights
        objective = (built.logits * weights).sum()
        for sign in (1, -1):
            outcome = maximise(Request(built.program, sign * objective, problem.options, 60.0))
            assert (sign * outcome.objective, sign * outcome.bound) == pytest.approx((truth, truth), abs=1e-4)


@pytest.mark.parametrize("formulation", BOTH)
@pytest.mark.parametrize("name", SPACES)
def test_every_space_agrees_with_brute_force(name, formulation):
    seed = list(SPACES).index(name)
    assert_proved(solved(case(SPACES[name], ["sum", "shallow"][seed % 2], seed, formulation, width=2)))


@pytest.mark.parametrize("formulation", BOTH)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_layer_agrees_with_brute_force(shape, formulation):
    seed = list(SHAPES).index(shape)
    space = SPACES[["directed", "loops", "disconnected"][seed % 3]]
    assert_proved(solved(case(space, shape, seed, formulation, width=2)))
