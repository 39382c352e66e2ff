import networkx as nx
import numpy as np
import pytest

from gnnx.report import layout, words
from gnnx.report.scene import ATOMS, RADIUS, part_scene, scene
from tests.support import results as made

GRAPHS = {
    "one node": made.untyped(nx.empty_graph(1)),
    "lone nodes": made.typed("CCONF", [(0, 1)]),
    "loops": made.untyped(nx.Graph([(0, 0), (0, 1), (2, 2)])),
    "star": made.untyped(nx.star_graph(30)),
    "lollipop": made.untyped(nx.lollipop_graph(5, 3)),
    "bipartite": made.untyped(nx.complete_bipartite_graph(3, 5)),
    "cubane": made.molecule("C12C3C4C1C5C2C3C45"),
    "complete carbon": made.typed("C" * 20, nx.complete_graph(20).edges),
    "50 carbons": made.typed("C" * 50, nx.random_regular_graph(4, 50, seed=1).edges),
    "400 nodes": made.untyped(nx.grid_2d_graph(20, 20)),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_everything_is_in_view_and_no_nodes_overlap(name):
    graph = GRAPHS[name]
    drawn = scene(graph)
    assert (len(drawn.nodes), len(drawn.lines)) == (graph.nodes, len(graph.edges))
    centres = np.array([node.at for node in drawn.nodes])
    assert (np.abs(centres[:, None] - centres) + np.eye(graph.nodes)).min() > 2 * RADIUS
    for point in (
        np.concatenate([centres - RADIUS * (1 + 1j), centres + RADIUS * (1 + 1j), *drawn.lines]) - drawn.corner
    ):
        assert 0 <= point.real <= drawn.size.real and 0 <= point.imag <= drawn.size.imag


@pytest.mark.parametrize("graph", nx.graph_atlas_g()[3:209:3], ids=lambda graph: graph.name)
def test_no_edge_of_a_small_graph_runs_under_a_node(graph):
    points = layout.positions(made.untyped(graph))
    for u, v in graph.edges:
        line = np.linspace(points[u], points[v], 40)
        assert np.abs(line[:, None] - np.delete(points, [u, v])).min(initial=1) > RADIUS


def test_a_molecule_has_regular_rings_and_the_papers_colours():
    graph = made.molecule("c1ccccc1N(=O)=O")
    drawn = scene(graph)
    ring = np.array([node.at for node in drawn.nodes[:6]])
    assert np.abs(ring - ring.mean()) == pytest.approx(1, abs=1e-3)
    assert [node.colour for node in drawn.nodes[5:8]] == [ATOMS["C"], ATOMS["N"], ATOMS["O"]]


def test_letters_that_happen_to_be_elements_are_not_atoms():
    assert not made.typed("BC", [(0, 1)], ["A", "B", "C"]).is_molecular
    assert made.typed(["C", "other"], [(0, 1)], ["C", "N", "other"]).is_molecular


def test_arrows_point_at_their_targets_and_opposite_ones_part():
    graph = made.untyped(nx.DiGraph([(0, 1), (1, 0), (2, 1)]))
    drawn = scene(graph)
    for (_, target), arrow in zip(graph.edges, drawn.arrows, strict=True):
        assert abs(arrow[0] - drawn.nodes[target].at) == pytest.approx(RADIUS, abs=0.08)
    assert abs(drawn.lines[0][:, None] - drawn.lines[1]).min() > 0.15


def test_features_and_long_type_names_get_a_key():
    assert [name for _, name in scene(made.untyped(nx.path_graph(2), [[0, 2.5], [1, 0]])).key] == ["0, 2.5", "1, 0"]
    assert len(scene(made.untyped(nx.path_graph(12), np.arange(12.0)[:, None])).key) == 2
    assert len({colour for colour, _ in scene(made.typed(["heavy", "helix"], [], ["heavy", "helix"])).key}) == 2
    assert not scene(made.untyped(nx.path_graph(2))).key


def test_a_part_is_marked_and_a_large_graph_is_cropped_to_it():
    drawn = part_scene(made.molecule("CCNO"), [2, 3])
    assert [node.faded for node in drawn.nodes] == [True, True, False, False]
    assert (len(drawn.lines), len(drawn.faded_lines)) == (1, 2)
    cropped = part_scene(GRAPHS["400 nodes"], [210, 211])
    assert [node.label for node in cropped.nodes if not node.faded] == ["210", "211"]
    assert len(cropped.nodes) < 50


def test_shapes_are_named_only_when_isomorphic_to_their_namesakes():
    for graph in [*nx.graph_atlas_g()[4:209], nx.complete_multipartite_graph(1, 3, 3), nx.windmill_graph(2, 4)]:
        n = len(graph)
        known = {"path": nx.path_graph(n), "star": nx.star_graph(n - 1), "triangle": nx.complete_graph(3)}
        known |= {"ring": nx.cycle_graph(n), "complete graph": nx.complete_graph(n), "wheel": nx.wheel_graph(n)}
        name = next((name for name, shape in known.items() if nx.is_isomorphic(graph, shape)), None)
        assert words.shape(made.untyped(graph)) == (name or ("tree" if nx.is_tree(graph) else None))
