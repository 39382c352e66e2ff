"""The formulations on their own: no counting, no splitting, and no start unless the test gives one."""

from dataclasses import replace

import numpy as np
import pytest

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.engines.milp import symmetry
from gnnx.engines.milp.formulation import Blueprint, Formulation
from gnnx.engines.milp.rounds import Rounds, start_of
from gnnx.engines.simplify import simplified
from gnnx.engines.solvers.base import Request
from gnnx.engines.solvers.registry import maximise
from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Graph
from gnnx.graphs.space import Features, GraphSpace
from tests.support.brute import all_graphs, assert_proved
from tests.support.cases import ALL_SHAPES, ALL_SPACES, LABELLED_SPACES, OPERATION_SHAPES, REAL, SHAPES, TWO, case
from tests.support.networks import random_graphs

BOTH = ["auto", "textbook"]
EXACT = [name for name in ALL_SHAPES if name not in ("elu", "tanh", "sigmoid", "attention")]
LOOSE = GraphSpace(3, REAL.beside(TWO, 0), undirected=False, connected=False, self_loops=True, edge_labels=2)


def solved(problem):
    ledger = Ledger(problem, problem.goals[0])
    Rounds(Blueprint.whole(simplified(problem), ledger.goal), ledger, Clock(), ledger.prove_rest).run()
    return ledger


def pinned(problem, graph, knots=None):
    """A formulation that admits one graph, a mixture of its outputs, and that mixture's true value."""
    built, space = Formulation(Blueprint.whole(problem, problem.goals[0]), knots), problem.space
    built.program.equal(built.layout.adjacency, graph.adjacency)
    built.program.equal(built.layout.features, graph.features)
    if space.edge_labels:
        built.program.equal(
            built.layout.edge_labels.times(np.arange(space.edge_labels)[:, None])[..., 0], graph.edge_labels
        )
    weights = np.random.default_rng(0).normal(size=problem.network.classes)
    return built, (built.outputs * weights).sum(), problem.network(Batch.of(graph, space.edge_labels))[0][0] @ weights


def some_graph(space, seed):
    graphs = map(Graph, *random_graphs(space, 50, np.random.default_rng(seed)))
    return symmetry.relabel(space, next(filter(space.contains, graphs)))


@pytest.mark.parametrize("formulation", BOTH)
@pytest.mark.parametrize("name", ALL_SPACES)
def test_every_graph_is_a_start(name, formulation):
    space, rng = ALL_SPACES[name], np.random.default_rng(0)
    graphs, turn = list(map(Graph, *all_graphs(space))), list(ALL_SPACES).index(name) + BOTH.index(formulation)
    for seed, shape in list(enumerate(ALL_SHAPES))[turn % 2 :: 2]:
        problem = case(space, shape, seed, formulation, regularised=seed % 3)
        built = Formulation(Blueprint.whole(problem, problem.goals[0]))
        for index in rng.permutation(len(graphs))[:4]:
            graph = graphs[index].relabelled(rng.permutation(space.nodes))
            value = problem.score(problem.goals[0], graph)
            assert built.objective.at(start_of(built, graph, value)) == pytest.approx(value)


@pytest.mark.parametrize("formulation", BOTH)
@pytest.mark.parametrize("shape", EXACT)
def test_pinned_input_gives_the_logits(shape, formulation):
    for seed, space in enumerate([LOOSE, ALL_SPACES["loops"]]):
        problem = case(space, shape, seed, formulation)
        built, mixture, truth = pinned(problem, some_graph(space, len(shape)))
        for sign in (1, -1):
            assert sign * maximise(
                Request(built.program, mixture * sign, problem.options, 60.0)
            ).bound == pytest.approx(truth, abs=1e-4)


@pytest.mark.parametrize(("formulation", "sign"), [("auto", 1), ("textbook", -1)])
def test_attention_is_enclosed_and_refines_to_its_value(formulation, sign):
    space = replace(LOOSE, nodes=2, features=REAL, edge_labels=0)
    problem = case(space, {"kinds": ("attention",), "dense": (), "act": "none"}, 1, formulation, width=1)
    graph, knots, gaps = Graph.from_edges([[-0.5, 0.4], [0.3, 1.2]], [(0, 1), (0, 0)], undirected=False), {}, []
    while len(gaps) < 12 and min(gaps, default=1) > 1e-4:
        built, mixture, truth = pinned(problem, graph, knots)
        outcome = maximise(Request(built.program, mixture * sign, problem.options, 60.0))
        gaps.append(outcome.bound - sign * truth)
        knots = {place: enclosure.refined(outcome.values) for place, enclosure in enumerate(built.enclosures)}
    assert gaps[0] > 1e-3 and -1e-6 <= min(gaps) <= 1e-4


@pytest.mark.parametrize("formulation", BOTH)
@pytest.mark.parametrize("name", ALL_SPACES)
def test_every_space_agrees_with_brute_force(name, formulation):
    seed = list(ALL_SPACES).index(name)
    shape = {"kinds": ("gine",)} if name in LABELLED_SPACES else ["sum", "shallow"][seed % 2]
    assert_proved(solved(case(ALL_SPACES[name], shape, seed, formulation, width=2, top=1 + (name in LABELLED_SPACES))))


@pytest.mark.parametrize("formulation", BOTH)
@pytest.mark.parametrize("shape", ALL_SHAPES)
def test_every_layer_agrees_with_brute_force(shape, formulation):
    seed = list(ALL_SHAPES).index(shape)
    name = ["directed", "loops", "disconnected"][seed % 3] if shape in SHAPES else "bonds"
    space = (
        replace(ALL_SPACES[name], edge_labels=0)
        if shape in OPERATION_SHAPES and "gine" not in str(ALL_SHAPES[shape])
        else ALL_SPACES[name]
    )
    small = {"attention": {"kinds": ("attention",) * (1 + (formulation == "auto")), "dense": (), "width": 1}}
    assert_proved(solved(case(space, small.get(shape, shape), seed, formulation, width=2)))


@pytest.mark.parametrize("formulation", BOTH)
def test_an_embedding_agrees_with_brute_force(formulation):
    space = GraphSpace(3, Features("integer", (0.0,), (2.0,)))
    assert_proved(solved(case(space, {"kinds": ("embed", "gcn")}, 0, formulation, width=2)))
