import subprocess
import sys

import matplotlib
import networkx as nx
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from gnnx.report.files import write_explanation, write_report
from gnnx.report.marks import HALO
from gnnx.report.scene import ATOMS
from gnnx.results.folder import RunFolder
from tests.support import results as made


@pytest.fixture
def folder(tmp_path):
    return RunFolder(tmp_path / "run")


def shows(path, colour):
    return (np.abs(imread(path)[..., :3] - to_rgb(colour)).max(axis=-1) < 0.005).sum() > 100


def test_an_explanation_is_a_picture_and_graphml(folder):
    entry = made.explanation()
    write_explanation(folder, entry)
    picture = folder.graphs_path / "mutagen-n6-rank1.png"
    assert [name for name in ("N", "O", "F", "I", "Cl", "Br") if shows(picture, ATOMS[name])] == ["N", "O", "Cl"]
    read = nx.read_graphml(picture.with_suffix(".graphml"), node_type=int)
    assert [name for _, name in read.nodes(data="type")] == entry.graph.node_types
    assert (sorted(read.edges), read.graph["smiles"]) == (entry.graph.edges, entry.graph.smiles)


def test_graphml_keeps_direction_loops_and_features(folder):
    graph = made.untyped(nx.DiGraph([(0, 0), (1, 0)]), [[0.1, 2], [3, 4]])
    write_explanation(folder, made.explanation(graph, seed=3))
    read = nx.read_graphml(folder.graphs_path / "mutagen-n2-rank1-seed3.graphml", node_type=int)
    assert (read.is_directed(), list(read.edges), read.nodes[0]) == (True, [(0, 0), (1, 0)], {"x0": 0.1, "x1": 2})


def test_no_graph_no_file(folder):
    write_explanation(folder, made.no_graph("infeasible"))
    assert not folder.path.exists()


@pytest.mark.filterwarnings("error")
def test_any_class_name_gets_its_own_files_quietly(folder, tmp_path, capfd):
    names = [*made.HOSTILE, "a", "A", "a/", "..", "", "1.5", "x" * 300, "x" * 301]
    for name in names:
        write_explanation(folder, made.explanation(made.typed([name], [], [name]), target=name))
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {path.parent for path in written} == {folder.graphs_path}
    assert len({path.name.lower() for path in written}) == 2 * len(names)
    assert all(len(nx.read_graphml(path)) == 1 for path in folder.graphs_path.glob("*.graphml"))
    assert capfd.readouterr() == ("", "")


def test_a_users_matplotlib_settings_change_nothing(folder):
    picture = folder.graphs_path / "mutagen-n6-rank1.png"
    write_explanation(folder, made.explanation())
    before = picture.read_bytes()
    theirs = {"text.usetex": True, "savefig.bbox": "tight", "figure.facecolor": "black", "font.family": "serif"}
    with matplotlib.rc_context(theirs):
        write_explanation(folder, made.explanation())
    assert picture.read_bytes() == before


def test_pictures_need_neither_pyplot_nor_torch():
    code = "import sys, gnnx.report.files; print({'torch', 'matplotlib.pyplot'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("classes", "galleries"),
    [(made.CLASSES, {"mutagen-substructures", "nonmutagen-substructures"}), (None, {"substructures"})],
)
def test_an_lrp_run_has_galleries_and_highlighted_parts(folder, classes, galleries):
    write_report(folder, made.lrp_run(classes), made.evidence(classes), "gnnx: 1")
    highlighted = {path.stem: shows(path, HALO) for path in folder.graphs_path.glob("*.png")}
    assert highlighted == {**dict.fromkeys(galleries, False), "located-7": True}
    assert len(list(folder.graphs_path.glob("*.graphml"))) == 3 * len(galleries) + 1
    assert folder.report_path.read_text(encoding="utf-8").startswith("<!doctype html>")
