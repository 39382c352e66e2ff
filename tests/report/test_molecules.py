import io
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
from rdkit import Chem
from rich.console import Console

from gnnx.data.featurisers import LibraryFeaturiser
from gnnx.report import fonts, notebook, words
from gnnx.report.files import write_explanation, write_report
from gnnx.report.marks import ADDED, REMOVED, Marks
from gnnx.report.scene import scene
from gnnx.report.terminal import print_predictions
from gnnx.results import models as m
from gnnx.results.folder import RunFolder
from tests.report.test_files import shows
from tests.report.test_terminal import of, shown
from tests.support import results as made

NITRO = ("CNOO", [(0, 1), (1, 2), (1, 3)], ["single", "double", "single"])
RING = [(0, 1), (1, 2), (2, 3), (3, 4), (0, 4)]


@pytest.mark.parametrize(
    ("graph", "smiles"),
    [
        (NITRO, "C[N+](=O)[O-]"),
        (("NCCCC", RING, ["aromatic"] * 5), "c1cc[nH]c1"),
        (("CC", [(0, 1)], ["aromatic"]), None),
        (("CF", [(0, 1)], ["double"]), None),
    ],
)
def test_bonds_give_the_compound_or_none(graph, smiles):
    graph = made.linked(*graph)
    assert (graph.smiles, graph.is_compound, graph.is_skeleton) == (smiles, bool(smiles), False)
    assert ("not a valid molecule" in words.describe(graph)) == (smiles is None)


def test_rdkit_atoms_are_numbered_as_the_nodes():
    graph = made.linked("ONOC", [(0, 1), (1, 2), (1, 3)], ["single", "double", "single"])
    assert [(a.GetSymbol(), a.GetFormalCharge()) for a in graph.to_rdkit().GetAtoms()] == [
        *zip("ONOC", (-1, 1, 0, 0), strict=True)
    ]


def test_a_stored_graph_still_gives_the_models_input():
    labelled, featurised = made.linked(*NITRO), made.compound("CC=O")
    rows = LibraryFeaturiser("pyg")(featurised.smiles)
    featurised.use_rows(rows)
    stored = made.result(explanations=[made.explanation(labelled), made.explanation(featurised)]).to_json()
    labelled, featurised = (entry.graph for entry in m.Result.model_validate_json(stored).explanations)
    assert labelled.to_pyg().edge_attr.argmax(dim=1).tolist() == [1, 1, 2, 1, 2, 1]
    assert labelled.to_networkx().edges[1, 2] == {"type": "double"}
    data = featurised.to_pyg()
    assert np.array_equal(data.x, rows.nodes.values) and np.array_equal(data.edge_attr, rows.edges.values)
    assert (data.x.is_floating_point(), data.smiles) == (False, "CC=O")


def test_a_skeleton_is_not_shown_as_a_compound():
    entry = made.explanation()
    for output in (of(entry), notebook.html(entry)):
        assert "skeleton" in output and entry.graph.smiles not in output


def test_what_a_chemist_is_told():
    output = shown(made.molecule_run(), width=200)
    for phrase in (
        "no allowed molecule of 9 atoms made of environments seen in BBBP has a higher margin",
        *("to within 0.00045", "admit 57% of the real molecules", "not in the dataset", "0 Nitrobenzene"),
        *(
            "SMILES N#Cc1ccc(Cl)cc1",
            "N0#C1",
            "untraced",
            "Set2Set",
            "assumes that it is invariant",
            "The time limit stopped it",
        ),
    ):
        assert phrase in output


def test_the_lowest_prediction_keeps_its_sign():
    output = shown(made.molecule_run("lowest"), width=200)
    for phrase in ("-4.500 -4.500", "has a lower prediction", "is below -6.000", "from -14.000 to 1.000"):
        assert phrase in output


def test_unchecked_weights_and_model_warnings_are_said():
    chance = m.ResultWarning(code="chance", message="No better than guessing.")
    said = {
        c: of(made.explanation(), model=m.ModelInfo(parameters=1, checked=c, warnings=[chance])) for c in (True, False)
    }
    assert ["never checked" in said[checked] for checked in (True, False)] == [False, True]
    assert "Warning, chance: No better" in said[True]


def test_a_molecules_files(tmp_path):
    folder, result = RunFolder(tmp_path), made.molecule_run(made.HOSTILE[0])
    result.explanations.append(result.explanations[0].model_copy(update={"rank": words.SHOWN_RANKS + 1}))
    for entry in result.explanations:
        write_explanation(folder, entry, result)
    write_report(folder, result, made.evidence(), "")
    assert [len(list(folder.graphs_path.glob(f"*.{kind}"))) for kind in ("png", "svg", "graphml")] == [2, 2, 3]
    first, second = (
        "".join(ElementTree.parse(path).getroot().itertext()) for path in sorted(folder.graphs_path.glob("*.svg"))
    )
    assert "proved optimal to within 0.00045" in first and "out of distribution" in second
    read = nx.read_graphml(next(folder.graphs_path.glob("*rank1.graphml")), node_type=int)
    assert read.edges[0, 1]["type"] == "triple"
    records = [
        (Chem.MolToSmiles(mol, isomericSmiles=False), mol.GetProp("rank"))
        for mol in Chem.SDMolSupplier(str(tmp_path / "molecules.sdf"))
    ]
    assert records == [(entry.graph.smiles, str(entry.rank)) for entry in result.explanations]


def test_marks_and_edge_types_are_drawn():
    marks = Marks({0: ADDED}, {(0, 1): ADDED})
    drawn = scene(made.compound("CC=O"), marks)
    assert ADDED.upper() in drawn.molecule.svg(drawn.size)
    invalid = scene(made.linked("CFC", [(0, 1), (1, 2)], ["triple", "aromatic"]), Marks({}, {(0, 2): ADDED}))
    assert (len(invalid.lines), len(invalid.dashed), list(invalid.halos)) == (4, 2, [ADDED])
    typed = scene(made.linked("aaa", [(0, 1), (1, 2)], "xy", ["a"], ["x", "y"]))
    assert [name for colour, name in typed.key if colour in typed.coloured] == ["edge x", "edge y"]


def test_a_character_that_no_font_has_is_spelled_out():
    assert fonts.typeset("Яд \U0010fffd") == ("Яд [U+10FFFD]", ["DejaVu Sans"])


def test_any_name_can_be_printed_in_any_encoding():
    assert "\\u6bd2" in shown(made.graph_run(["a", "毒"]), encoding="cp1252")


def test_many_logits_stay_whole_in_80_columns():
    logits = [-12.3456 + i for i in range(15)]
    rows = [m.Prediction(index=0, label="c3", predicted="c14", logits=logits)]
    console = Console(file=io.StringIO(), width=80)
    print_predictions(console, made.result([f"c{i}" for i in range(15)], predictions=rows))
    assert all(f"{value:+.4f}" in console.file.getvalue().split() for value in logits)


def test_records_display_in_a_notebook():
    run, lrp = made.molecule_run(), made.lrp_run()
    for record in (run, run.explanations[0], run.explanations[0].graph, lrp, lrp.locations[0], lrp.substructures[0]):
        assert '<svg class="graph"' in notebook.html(record) and ":root" not in notebook.html(record)
    assert notebook.html(run.model) is None


def test_a_character_is_set_in_a_font_that_has_it():
    italic = "\U0001d434"  # DejaVu Serif, which comes with Matplotlib, has it, and DejaVu Sans does not
    text, families = fonts.typeset(italic)
    assert (text, len(families)) == (italic, 2)


def test_a_mistake_is_said_and_drawn(tmp_path):
    result = made.lrp_run()
    location = result.locations[0]
    location.predicted, location.misleading = "nonmutagen", location.parts[2:]
    write_report(RunFolder(tmp_path), result, made.evidence(), "")
    assert shows(tmp_path / "graphs/located-7.png", REMOVED)
    for output in (shown(result), notebook.html(location)):
        assert "wrong about this graph: it predicts nonmutagen. These parts misled it most" in output
