"""Counting on its own, with no start and no other formulation to finish its work."""

import os
from dataclasses import replace

import numpy as np
import pytest

from gnnx.clock import Clock
from gnnx.engines.counting import balance, compiled, engine, listing, tree
from gnnx.engines.counting import shape as shapes
from gnnx.engines.counting.colours import ColourScheme, HoodColours
from gnnx.engines.counting.pricing import ListedPricer, Prices
from gnnx.engines.counting.rows import tightened
from gnnx.engines.counting.subproblem import Subproblem
from gnnx.engines.counting.terms import Contributions
from gnnx.engines.ledger import Ledger
from gnnx.graphs.graph import Graph
from gnnx.graphs.space import GraphSpace
from tests.support.brute import all_graphs, assert_proved, ranking
from tests.support.cases import BOND, ONE, SPACES, THREE, TRIANGLE, TWO, case

SEEDS = range(*map(int, os.environ.get("GNNX_FUZZ", "0 1").split()))
PLAIN = {
    **{name: space for name, space in SPACES.items() if space.undirected and not space.self_loops},
    "five": GraphSpace(5, ONE),
    "five-apart": GraphSpace(5, ONE, connected=False, forbid=(TRIANGLE,)),
    "molecules": GraphSpace(5, TWO, max_degree=(3, 1), require=(BOND,)),
    "three-types": GraphSpace(4, THREE, max_degree=(3, 2, 1), counts=((1, 4), (0, 4), (0, 2))),
}
SHAPES = [
    {"kinds": ("sum", "sum")},
    {"kinds": ("mean", "mean"), "act": "leaky_relu", "pools": ("sum", "mean"), "classes": 3},
    {"kinds": ("max", "sum"), "dense": (3, 3), "residual": True, "from_all": True},
    {"kinds": ("sum",), "classes": 4},
]


def table_of(space, shape, seed=0):
    problem = case(space, shape, seed, regularised=seed % 2)
    return problem, Contributions(
        problem.network, problem.goals[0], ColourScheme(space, deep=shapes.depth(problem.network) == 2)
    )


def kinds_of(scheme, adjacency, features):
    """The neighbourhood of each node of one graph."""
    label = (features[:, None] == scheme.space.features.alphabet()).all(axis=2).argmax(axis=1)
    colour = label
    if scheme.deep:
        sees = adjacency @ np.eye(scheme.labels)[label]
        same = (label[:, None] == scheme.label) & (sees[:, None] == scheme.sees).all(axis=2)
        assert same.any(axis=1).all()
        colour = same.argmax(axis=1)
    rows = [[colour[v], *sorted(colour[row]), *[-1] * (scheme.width - row.sum())] for v, row in enumerate(adjacency)]
    return HoodColours(np.array(rows))


def solved(problem, **more):
    """A ledger after counting, whose every interim bound was checked too."""
    best = max(ranking(problem, problem.goals[0]), default=-np.inf)

    def watch(ledger):
        assert ledger.standing.bound(1) >= best - 1e-5

    ledger = Ledger(problem, problem.goals[0], watcher=watch, **more)
    assert engine.suits(problem)
    engine.solve(problem, ledger, Clock())
    return ledger


@pytest.mark.parametrize("name", PLAIN)
@pytest.mark.parametrize("shape", [0, 2, 3])
def test_every_graph_is_a_balanced_sum_of_listed_kinds(name, shape):
    problem, table = table_of(PLAIN[name], SHAPES[shape], shape)
    scheme, hoods = table.scheme, listing.all_neighbourhoods(table.scheme)
    assert len(hoods) <= listing.neighbourhood_count(scheme.space, scheme.deep)
    listed = {(row[0], *sorted(row[1:])) for row in hoods.members.tolist()}
    subproblem = tightened(table, Subproblem.whole(table), ListedPricer.of(table, hoods).largest, first=True)
    graphs = all_graphs(scheme.space)
    for adjacency, features, score in zip(*graphs, problem.scores(problem.goals[0], Graph(*graphs)), strict=True):
        own = kinds_of(scheme, adjacency, features)
        assert {(row[0], *sorted(row[1:])) for row in own.members.tolist()} <= listed
        assert not len(balance.broken(scheme, own, np.ones(len(own)), np.zeros(0, dtype=np.int64)))
        totals = table.terms(own).sum(axis=0)
        assert table.value(totals) == pytest.approx(score)
        columns = totals[table.driven] + table.head.bias
        for unit in range(table.head.units):
            assert subproblem.lower[unit] <= columns[unit] <= subproblem.upper[unit]
            columns = columns + max(columns[unit], 0.0) * table.head.links[unit]


@pytest.mark.parametrize("name", PLAIN)
@pytest.mark.parametrize("shape", range(3))
def test_pricing_bounds_every_listed_kind(name, shape):
    _, table = table_of(PLAIN[name], SHAPES[shape], shape)
    scheme, rng = table.scheme, np.random.default_rng(shape)
    listed, searched = (
        ListedPricer.of(table, listing.all_neighbourhoods(scheme)),
        compiled.CompiledPricer.of(table, Clock()),
    )
    for _ in range(5):
        arcs = rng.normal(size=(scheme.colours, balance.table_width(scheme)))
        prices = Prices(rng.normal(size=table.size), rng.normal(size=scheme.colours), arcs)
        reduced_costs = listed.pool.reduced_costs(prices)
        for least in (reduced_costs.min() - 1, np.median(reduced_costs) - 1e-6, reduced_costs.max() + 1):
            assert searched.price(prices, least)[0] >= reduced_costs.max() - 1e-9
            assert len(searched.above(prices, least)) == (reduced_costs > least).sum()
        assert searched.largest(prices.terms[None]) >= listed.largest(prices.terms[None]) - 1e-9


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", PLAIN)
@pytest.mark.parametrize("way", ["listed", "branched", "priced"])
def test_counting_agrees_with_brute_force(name, way, seed, monkeypatch):
    if way != "listed":
        monkeypatch.setattr(tree, "SMALL", 0)
        monkeypatch.setattr(tree, "WHOLE", 0)
    if way == "priced":
        monkeypatch.setattr(engine, "MOST_LISTED", 0)
        monkeypatch.setattr(compiled, "MOST_KEPT", 40)
    seed += list(PLAIN).index(name) + len(way)
    shape = SHAPES[seed % (3 if way == "priced" else 4)]
    assert_proved(solved(case(PLAIN[name], shape, seed, regularised=seed % 3 == 0, top=1 + seed % 2)))


def test_counts_that_no_graph_has_give_no_answer():
    problem = case(replace(PLAIN["five"], min_edges=7, forbid=(TRIANGLE,)), SHAPES[0])
    assert solved(problem).standing.bound(1) == -np.inf
