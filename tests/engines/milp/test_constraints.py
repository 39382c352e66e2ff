"""Constraints in the MILP: as rows, as neighbourhoods, as a box, and by refusal alone."""

from dataclasses import dataclass, replace

import numpy as np
import pulp
import pytest

from gnnx.clock import Clock
from gnnx.engines.bounds import root_bound
from gnnx.engines.ledger import Ledger
from gnnx.engines.milp import engine
from gnnx.engines.milp.formulation import Blueprint, Formulation
from gnnx.engines.milp.rounds import Rounds, start_of
from gnnx.engines.milp.splitting import InputSplitting
from gnnx.errors import SpecError
from gnnx.graphs.batch import Encoded, TableEncoder
from gnnx.graphs.box import GraphBox
from gnnx.graphs.graph import Graph
from gnnx.graphs.neighbourhoods import neighbourhoods
from gnnx.graphs.space import Features, GraphSpace
from tests.support.brute import all_graphs, assert_proved, ranking
from tests.support.cases import ALL_SPACES, TWO, case

BOTH = ["auto", "textbook"]
BONDS = ALL_SPACES["bonds"]
SOURCE = Graph.from_edges(np.eye(2)[[0, 1, 1, 0]], [(0, 3), (1, 2), (2, 3)])


@dataclass(frozen=True)
class FewOfLabel:
    """No node of label 1 has two edges of label 0. It gives the MILP no help."""

    invariant = True

    def admits(self, graph):
        return not (graph.features[:, 1] * (graph.adjacency & (graph.edge_labels == 0)).sum(axis=0) > 1).any()


@dataclass(frozen=True)
class Listed(FewOfLabel):
    def neighbourhoods(self, space):
        rows = neighbourhoods(replace(space, constraints=()), True, np.inf)
        return rows[(rows.own == 0) | (rows.heard[:, :, 0].sum(axis=1) < 2)]

    def add_rows(self, layout):
        return True


@dataclass(frozen=True)
class TwoFlips:
    """At most two edges differ from the source's, and the first two nodes stay apart."""

    invariant = False

    def admits(self, graph):
        near = (graph.adjacency != SOURCE.adjacency).sum() <= 4 and not graph.adjacency[0, 1]
        return near and np.array_equal(graph.features, SOURCE.features)

    def box(self, space):
        maybe = ~np.eye(4, dtype=bool)
        maybe[0, 1] = maybe[1, 0] = False
        return GraphBox(np.zeros_like(maybe), maybe, SOURCE.features, SOURCE.features, None, SOURCE.adjacency, 2)

    def add_rows(self, layout):
        layout.program.at_most((layout.adjacency * (1.0 - 2 * SOURCE.adjacency) + SOURCE.adjacency).sum(), 4.0)
        return True


def solved(problem):
    ledger = Ledger(problem, problem.goals[0])
    Rounds(Blueprint.whole(problem, ledger.goal), ledger, Clock(), ledger.prove_rest).run()
    return ledger


@pytest.mark.parametrize("formulation", BOTH)
@pytest.mark.parametrize("rule", [FewOfLabel(), Listed()], ids=["refused", "listed"])
def test_a_rule_on_neighbourhoods_holds(rule, formulation):
    space = replace(BONDS, constraints=(rule,))
    problems = (case(space, {"kinds": ("gine",)}, seed, formulation, width=2) for seed in range(50))
    problem = next(
        p for p in problems if ranking(p, p.goals[0])[0] < ranking(replace(p, space=BONDS), p.goals[0])[0] - 0.01
    )
    assert_proved(solved(problem))
    ledger = Ledger(problem, problem.goals[0])
    InputSplitting(problem, ledger, Clock()).run()
    assert_proved(ledger)


def test_listed_neighbourhoods_tighten_the_bound():
    problems = [case(replace(BONDS, constraints=(Listed(),)), "gine", seed) for seed in range(8)]
    gains = [root_bound(replace(p, space=BONDS), p.goals[0]) - root_bound(p, p.goals[0]) for p in problems]
    assert max(gains) > 0.01
    assert all(root_bound(p, p.goals[0]) >= ranking(p, p.goals[0])[0] for p in problems)


@pytest.mark.parametrize("formulation", BOTH)
@pytest.mark.parametrize("connected", [True, False])
def test_a_rule_that_knows_the_numbering_holds(connected, formulation):
    space = GraphSpace(4, TWO, connected=connected, constraints=(TwoFlips(),))
    for seed, shape in enumerate(["sum", "mean"] if connected else ["max", "gcn"]):
        problem = case(space, shape, seed, formulation, width=2, top=1 + seed % 2)
        built = Formulation(Blueprint.whole(problem, problem.goals[0]))
        assert not built.layout.features.matrix.nnz
        for graph in map(Graph, *all_graphs(space)):
            start_of(built, graph, problem.score(problem.goals[0], graph))
        assert_proved(solved(problem))


def test_a_box_knows_the_most_that_flips_can_bring():
    box, rng = TwoFlips().box(None), np.random.default_rng(0)
    values = np.zeros((4, 4, 3))
    values[box.maybe] = rng.normal(size=(box.maybe.sum(), 3))
    columns = (np.arange(16)[:, None] >> np.arange(4) & 1).astype(bool)
    for node in range(4):
        near = columns[
            (columns <= box.maybe[:, node]).all(axis=1) & ((columns != box.centre[:, node]).sum(axis=1) <= 2)
        ]
        assert box.most_received(values[box.maybe])[node] == pytest.approx((near @ values[:, node]).max(axis=0))


@pytest.mark.parametrize("formulation", BOTH)
def test_an_export_has_the_optimum(formulation, tmp_path):
    problem = case(replace(BONDS, constraints=(Listed(),)), {"kinds": ("gine",)}, 1, formulation, width=2)
    engine.export(problem, tmp_path / "model.mps")
    variables, model = pulp.LpProblem.fromMPS(str(tmp_path / "model.mps"))
    model.solve(pulp.HiGHS(msg=False))
    assert variables["objective"].value() == pytest.approx(ranking(problem, problem.goals[0])[0], abs=1e-4)


def test_what_no_milp_can_state_is_refused(tmp_path):
    problem = case(replace(BONDS, constraints=(FewOfLabel(),)), "gine")
    with pytest.raises(SpecError, match="FewOfLabel"):
        engine.export(problem, tmp_path / "model.mps")
    with pytest.raises(SpecError, match="type: search"):
        engine.check(replace(problem, model=Encoded(problem.model, TableEncoder())))
    problem = case(GraphSpace(2, Features("integer", (0.0,), (2.0,))), {"kinds": ("embed",)})
    with pytest.raises(SpecError, match="from 0 to 2"):
        engine.check(replace(problem, space=GraphSpace(2, Features("integer", (0.0,), (3.0,)))))
