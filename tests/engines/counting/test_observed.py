"""Counting under environments, ring systems, edge labels and labels that share a type."""

from dataclasses import replace

import numpy as np
import pytest

from gnnx.clock import Clock
from gnnx.engines.counting import engine, observed, tree
from gnnx.engines.counting.colours import HoodColours
from gnnx.engines.counting.limits import TallyLimits
from gnnx.engines.counting.realise import Wiring
from gnnx.engines.ledger import Ledger
from gnnx.graphs.environments import Environments, Labelled
from gnnx.graphs.graph import Graph
from gnnx.graphs.isomorphism import isomorphic
from gnnx.graphs.rings import Rings, Skeleton
from gnnx.graphs.space import Features, GraphSpace
from tests.engines.counting.test_counting import solved
from tests.support.brute import assert_proved
from tests.support.cases import LABELLED_SPACES, ONE, TWO, case
from tests.support.networks import random_graphs


def learnt(space, seed, radius=1, rings=True):
    """The space, with what a few random graphs hold as its constraints."""
    graphs = map(Graph, *random_graphs(space, 80, np.random.default_rng(seed)))
    real = [Labelled.of(graph) for graph in graphs if graph.is_connected()][: 25 if radius else 4]
    systems = [Rings.observed([each.skeleton for each in real[:3]])] * rings
    return replace(space, constraints=(Environments.observed(real, radius=radius), *systems))


BONDED = GraphSpace(4, TWO, edge_labels=2)
SPACES = {
    "environments": lambda: learnt(BONDED, 0),
    "any-rings": lambda: learnt(BONDED, 1, rings=False),
    "apart": lambda: learnt(replace(BONDED, connected=False), 2),
    "unlabelled": lambda: learnt(GraphSpace(5, ONE), 3),
    "radius-0": lambda: learnt(replace(BONDED, max_edges=4), 4, radius=0),
    "trees": lambda: GraphSpace(5, TWO, constraints=(Rings(),)),
    "squares": lambda: GraphSpace(5, ONE, connected=False, constraints=(Rings((4,)),)),
    "systems": lambda: GraphSpace(5, ONE, constraints=learnt(GraphSpace(4, ONE), 5).constraints[1:]),
    **{name: lambda name=name: LABELLED_SPACES[name] for name in ("bonds", "charges", "attributes")},
}


@pytest.mark.parametrize("name", SPACES)
def test_counting_agrees_with_brute_force(name, monkeypatch):
    space = SPACES[name]()
    reads = name in ("environments", "any-rings", "apart")
    for seed, kinds in enumerate([("sum", "sum"), ("gine", "gine") if reads else ("mean",)]):
        assert_proved(solved(case(space, {"kinds": kinds}, seed, top=3 - seed)))
        monkeypatch.setattr(tree, "SMALL", 0)


def test_too_many_environments_still_restrict_the_stars(monkeypatch):
    monkeypatch.setattr(engine, "_observed", lambda space: None)
    assert_proved(solved(case(learnt(BONDED, 0), "sum", top=3)))


def test_counting_declines_what_its_colours_cannot_hold():
    class Numbered:
        invariant = False

    assert not engine.suits(case(BONDED, "gine"))
    assert not engine.suits(case(GraphSpace(4, TWO, constraints=(Numbered(),)), "sum"))
    assert not engine.suits(case(GraphSpace(4, TWO), {"kinds": ("virtual",)}))


@pytest.fixture(scope="module")
def mutag(shared):
    """MUTAG's graphs, and a space of the given size that is made of their environments and ring systems."""
    owner, arcs, labels, bonds = (
        np.loadtxt(shared / f"data/tu/MUTAG/MUTAG_{part}.txt", delimiter=",", dtype=int)
        for part in ("graph_indicator", "A", "node_labels", "edge_labels")
    )
    real = []
    for graph in np.unique(owner):
        nodes, own = np.flatnonzero(owner == graph), (owner[arcs[:, 0] - 1] == graph) & (arcs[:, 0] < arcs[:, 1])
        skeleton = Skeleton(len(nodes), list(map(tuple, (arcs[own] - 1 - nodes[0]).tolist())))
        real.append(Labelled(skeleton, labels[nodes].tolist(), bonds[own].tolist()))
    rules = Environments.observed(real), Rings.observed([each.skeleton for each in real])
    return real, lambda nodes: GraphSpace(nodes, Features.one_hot(7), edge_labels=4, constraints=rules)


def neighbourhoods_of(scheme, graph):
    types, arms = graph.node_types(), [[] for _ in graph.labels]
    for (u, v), *edge in zip(graph.skeleton.edges, graph.edge_labels, graph.skeleton.ring_sizes, strict=True):
        arms[u].append(((tuple(edge), types[v]), v))
        arms[v].append(((tuple(edge), types[u]), u))
    arms = list(map(sorted, arms))
    colour = [scheme.environments.index((types[u], tuple(arm for arm, _ in own))) for u, own in enumerate(arms)]
    rows = [[colour[u], *(colour[v] for _, v in own), *[-1] * (scheme.width - len(own))] for u, own in enumerate(arms)]
    return HoodColours(np.array(rows))


@pytest.mark.parametrize("nodes", [13, 20, 23])
def test_real_graphs_meet_the_ring_rows_and_are_wired_again(mutag, nodes):
    real, space = [each for each in mutag[0] if len(each.labels) == nodes], mutag[1](nodes)
    scheme = observed.environment_scheme(space)
    limits, shapes = TallyLimits(scheme), [each for each in space.constraints[1].systems if each.nodes <= nodes]
    assert real
    for each in real:
        hoods, held = neighbourhoods_of(scheme, each), [system for _, system in each.skeleton.systems]
        totals = limits.tallies(hoods.centre, scheme.sees_of(hoods)).sum(axis=0)[1:]
        totals += limits.systems @ [held.count(shape) for shape in shapes]
        assert (limits.lower <= totals).all() and (totals <= limits.upper).all()
        wired = filter(None, Wiring(scheme, hoods, np.random.default_rng(0)).search())
        assert any(isomorphic(graph, each.graph(np.eye(7), 4)) for graph in wired)


def test_the_first_bounds_at_20_atoms_are_below_the_optimum_under_valence(mutag, shared):
    from benchmarks import reference

    problem = replace(reference.problem("mutag", 20, "mutagen", shared=shared), space=mutag[1](20), at_most=20.0)
    ledger = Ledger(problem, problem.goals[0])
    engine.solve(problem, ledger, Clock())
    best = max(problem.score(ledger.goal, each.graph(np.eye(7), 4)) for each in mutag[0] if len(each.labels) == 20)
    assert best <= ledger.standing.bound(1) <= 20.0
