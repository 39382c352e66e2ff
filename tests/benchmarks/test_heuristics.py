from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch

from benchmarks import reference
from benchmarks.heuristics import relaxation, xgnn
from benchmarks.heuristics.__main__ import write_docs
from benchmarks.heuristics.cases import Case, Score, cases, dataset, proved
from benchmarks.heuristics.dense import Classifier, Graphs, tensor
from benchmarks.heuristics.measure import METHODS, Outcome
from benchmarks.heuristics.present import tables
from benchmarks.markdown import DOCS, around
from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Graph
from gnnx.graphs.space import Features, GraphSpace


@pytest.fixture(autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def likes_type_two():
    """The margin of class 1 rises with the share of nodes of type 2, and is positive from a quarter."""
    body, head = (np.eye(3), np.zeros((3, 3)), np.zeros(3)), (np.array([[0, 0], [0, 0], [0, 4.0]]), np.array([1.0, 0]))
    return Classifier(reference.Sage([body], [head]).network(), 1)


def padded(edges, types, slots, width):
    graph = Graph.from_edges(np.eye(width)[types], edges)
    spare = slots - graph.nodes
    return Graphs(
        tensor(np.pad(graph.adjacency, (0, spare)))[None, None],
        tensor(np.pad(graph.features, ((0, spare), (0, 0))))[None, None],
    )


def plain(shape):
    return Graph.from_edges(np.ones((len(shape), 1)), shape.edges)


def test_padding_does_not_change_the_logits(shared):
    network = reference.network("mutag", shared)
    graphs = padded([(0, 1), (1, 2), (1, 3)], [0, 1, 2, 2], 6, 7)
    (graph,) = graphs.unpadded()
    expected = network(Batch.of(graph))[0][0]
    assert graph.nodes == 4
    np.testing.assert_allclose(Classifier(network, 1).logits(graphs)[0, 0], expected, atol=1e-4)


def test_the_largest_component_is_kept():
    (graph,) = padded([(0, 4), (1, 2), (2, 5)], [0, 1, 2, 0, 0, 1], 6, 3).largest_component().unpadded()
    assert (graph.edges(True), graph.features.argmax(1).tolist()) == ([(0, 1), (1, 2)], [1, 2, 1])


@pytest.mark.parametrize(
    ("slots", "start", "end", "edges"),
    [(3, 0, 2, 3), (4, 0, 5, 3), (3, 0, 1, None), (3, 0, 3, None), (4, 1, 4, None)],
    ids=["new edge", "new node", "repeated edge", "past the size", "past a cap"],
)
def test_legal_moves(slots, start, end, edges):
    path = padded([(0, 1), (1, 2)], [0, 1, 0], slots, 2)
    grown, legal = xgnn.move(path, torch.tensor([[start]]), torch.tensor([[end]]), tensor([4, 2]))
    assert (len(grown.unpadded()[0].edges(True)) if legal else None) == edges


def test_xgnn_learns_which_type_pays(likes_type_two, monkeypatch):
    monkeypatch.setattr(xgnn, "STEPS", 2)  # in longer episodes, the penalties on a full graph drown the reward
    trainer = xgnn.Trainer(likes_type_two, GraphSpace(6, Features.one_hot(3)), range(6))

    def chance_of_type_two():
        graphs = Graphs(*(part.expand(-1, 200, -1, -1) for part in trainer.first))
        luck = tensor(1 - np.random.default_rng(0).random((6, 200, 2)))
        return float((xgnn.Policy(trainer.weights, 3).choose(graphs, luck)[1] == 6 + 2).float().mean())

    before = chance_of_type_two()
    for _ in range(40):
        trainer.episode()
    assert before < 0.4 < 0.9 < chance_of_type_two()


def test_a_seed_does_not_depend_on_the_others(likes_type_two):
    space = GraphSpace(5, Features.one_hot(3), max_degree=(4, 1, 3))
    settings = replace(relaxation.PUBLISHED["nonmutagen"], logit=10)

    def last_seed(seeds):
        grown, _ = xgnn.explain(likes_type_two, space, seeds, episodes=2)
        assert all(replace(space, nodes=graph.nodes).contains(graph) for graph in grown)
        relaxed = relaxation.gnninterpreter(likes_type_two, 5, seeds, settings, np.array([0, 0, 1.0]))
        assert all(graph.features[:, 2].mean() >= 0.8 for graph in relaxed)
        return [(graphs[-1].edges(True), graphs[-1].features.tolist()) for graphs in (grown, relaxed)]

    assert last_seed([0, 1, 2]) == last_seed([2]) != last_seed([1])


def test_the_margin_relaxation_finds_an_easy_optimum(likes_type_two):
    assert all(graph.features[:, 2].all() for graph in relaxation.climb_margin(likes_type_two, 4, [0, 1]))


def test_every_size_has_its_proved_graph(shared):
    for case in (replace(case, shared=shared) for case in cases()):
        margins = {nodes: case.margin(proved(case, nodes)) for nodes in range(1, case.nodes + 1)}
        assert margins[case.nodes] > 0
        for nodes, margin in margins.items():
            known = reference.optimum(case.model, nodes, case.target, case.valence, shared)
            assert margin == pytest.approx(known, abs=1e-5) if known is not None else nodes <= 3


def test_the_molecules_are_read_in_the_networks_order(shared):
    network, data = reference.network("mutag", shared), dataset("mutag", shared)
    graphs = map(data.graph, range(len(data)))
    predicted = [network(Batch.of(graph))[0].argmax() for graph in graphs]
    assert np.mean(predicted == data.targets) > 0.85


def test_shares(shared):
    case = Case("shapes", "lollipop", 6, shared=shared)
    negative, best = case.score(proved(case, 5)), case.score(proved(case, 6))
    assert negative.optimum < 0
    assert (negative.share, negative.optimal, best.share, best.optimal) == (0, False, 1, True)
    assert Score(best.graph, 1.0, 4.0).share == 0.25
    with pytest.raises(ValueError, match="outside the space"):
        case.score(plain(nx.empty_graph(4)))


def test_docs_are_rewritten_between_the_marks_only(shared, tmp_path):
    page = tmp_path / "benchmarks.md"
    page.write_text("stale".join(around(DOCS, "heuristics")), encoding="utf-8")
    case = Case("acyclic", "cyclic", 6, shared=shared)
    outcome = Outcome([case.score(plain(shape)) for shape in (nx.complete_graph(6), nx.path_graph(4))], 0.5)
    results = {case: dict.fromkeys(METHODS, outcome)}
    write_docs(results, "a command", tmp_path)
    text = page.read_text(encoding="utf-8")
    assert around(tmp_path, "heuristics") == around(DOCS, "heuristics")
    assert "stale" not in text
    assert "| XGNN | 50% | 1 of 2 |" in text
    assert "| 50% ± 50 | 0–100% | 1 of 2 | 2 | 50% | 0.50 |" in tables(results)
    assert (tmp_path / "images/heuristics.png").read_bytes().startswith(b"\x89PNG")
