import numpy as np
import pytest

from gnnx.data.molecules import molecular_graph
from gnnx.data.smiles import parse_pattern
from gnnx.errors import InputError, SpecError
from tests.support.datafiles import class_names, load, type_names

CLEAN = "name,smiles,label\nethanol,CCO,1\nbenzene,c1ccccc1,0\nsalt,[Na+].[Cl-],1\n"


@pytest.fixture
def table(tmp_path):
    def read(text, encoding="utf-8", **keys):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return load(path=tmp_path / "t.csv", **keys)

    return read


def test_bbbp(shared, capfd):
    notes = []
    dataset = load(path=shared / "data/tables/BBBP.csv", label="p_np", notes=notes)
    rows = [60, 62, 392, 615, 643, 646, 647, 648, 649, 650, 686]
    assert (len(dataset), dataset.targets.sum()) == (2039, 1560)
    assert [skipped.position + 1 for skipped in dataset.skipped] == rows
    assert sorted([*(dataset.index + 1), *rows]) == list(range(1, 2051))
    assert all(f"row {row} (line {row + 1})" in notes[0] for row in rows)
    assert "H" not in dataset.node_types
    assert capfd.readouterr() == ("", "")


def test_atoms_and_bonds(table):
    dataset = table(CLEAN)
    assert dataset.node_types == ("C", "O", "Na", "Cl")
    assert (type_names(dataset, 0), dataset.graph(0).edges(True)) == (["C", "C", "O"], [(0, 1), (1, 2)])
    assert dataset.edge_features.tolist() == [[0, 1]] * 4 + [[1, 0]] * 12
    assert table(CLEAN, edge_features="none").edge_features is None


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " "),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("smiles,label", "SMILES,Label"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        "My SMILES table, second draft\n\n" + CLEAN,
        'A 5" disk;;\n' + CLEAN.replace(",", ";"),
        CLEAN.replace(",1\n", ",1.0\n", 1),
        CLEAN.replace(",", ";").replace(";1\n", ";1,0\n"),
        CLEAN.replace("ethanol", '"a, ""b""\nc"').rstrip(),
        CLEAN.replace("salt", "name,smiles,label\nsalt"),
    ],
)
def test_tables_as_people_save_them(table, text):
    dataset = table(text)
    assert (dataset.index.tolist(), class_names(dataset), dataset.skipped) == ([0, 1, 2], ["1", "0", "1"], ())
    assert dataset.fingerprint == table(CLEAN).fingerprint


def test_other_encodings(table):
    assert len(table(CLEAN.replace("salt", "sél"), "cp1252")) == 3
    with pytest.raises(InputError, match="line 3: the label is not UTF-8"):
        table(CLEAN.replace(",0", ",zéro"), "cp1252")
    with pytest.raises(InputError, match="Save the file as UTF-8"):
        table(CLEAN, "utf-16")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("x,C(,1", "not valid SMILES"),
        ("x,CC O,1", "the character ' '"),
        ("x,CC≡N,1", "the character '≡'"),
        ("x,C(C)(C)(C)(C)C,1", "valence"),
        ("x,[H][H],1", "no atom but hydrogen"),
        ("x,,1", "empty"),
        (f"x,{'C' * 5001},1", "past the limit"),
        ("x,CS,", "no label"),
        ("x,CS", "no label"),
        ("x,CS,#N/A", "missing"),
        ("N,N,CS,1", "4 cells"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_row_is_skipped_and_named(table, row, cause):
    dataset = table(CLEAN.replace("benzene", f"\n{row}\nbenzene"))
    (skipped,) = dataset.skipped
    assert (skipped.position, skipped.place, dataset.index.tolist()) == (1, "row 2 (line 4)", [0, 2, 3])
    assert cause in skipped.cause
    assert dataset.fingerprint == table(CLEAN).fingerprint


@pytest.mark.parametrize(
    ("text", "keys", "words"),
    [
        ("", {}, "is empty"),
        ("smiles,label\n", {}, "no rows"),
        (CLEAN, {"smiles": "structure"}, "'name', 'smiles', 'label'"),
        (CLEAN, {"label": "activity"}, "no column is called 'activity'"),
        (CLEAN.replace("name", "smiles"), {}, "2 columns are called"),
        (CLEAN.replace("benzene", '"benzene'), {}, "line 3: check the quotes"),
        ("smiles,label\nx,0\ny,1\n", {}, r"no graph can be used.*row 1 \(line 2\)"),
        ("smiles;y\nC;1,234\nN;2\n", {"task": "regression"}, "line 2: the number '1,234' is ambiguous"),
        ("smiles;y\nC;0.5\nN;1.234,5\n", {"task": "regression"}, "line 3: .* is ambiguous"),
    ],
)
def test_a_bad_table(table, text, keys, words):
    with pytest.raises(InputError, match=words):
        table(text, **keys)


def test_the_label_column_is_not_guessed_among_several(table):
    with pytest.raises(SpecError, match=r"dataset\.label.*'name', 'p_np'"):
        table(CLEAN.replace("label", "p_np"))


def test_numeric_targets(table):
    assert table("smiles;y\nC;-0,5\nN;1,234\nO;>9\nS;2\n", task="regression").targets.tolist() == [-0.5, 1.234, 2]
    with pytest.raises(SpecError, match="task: regression"):
        table("smiles,y\n" + "".join(f"C,{i}.5\n" for i in range(21)))


def test_a_list_of_elements_is_the_column_order(table):
    dataset = table(CLEAN, node_types=["O", "other", "Se", "C"])
    assert np.array_equal(dataset.types, [3, 3, 0, *[3] * 6, 1, 1])
    assert table(CLEAN, node_types=["O", "C"]).index.tolist() == [0, 1]
    for wrong, words in (("BR", "did you mean 'Br'"), ("CL", "spells 'CL' as 'Cl'")):
        with pytest.raises(SpecError, match=words) as error:
            table(CLEAN, node_types=["C", wrong])
        assert error.value.key[:2] == ("dataset", "node_types")


def test_every_hydrogen_is_dropped():
    molecule = molecular_graph("[2H]C([H])=N[H].[H+]")
    assert (molecule.atoms, molecule.arcs.tolist(), molecule.bonds) == (["C", "N"], [[0, 1], [1, 0]], ["double"] * 2)


def test_both_spellings_of_an_aromatic_ring_agree():
    assert molecular_graph("C1=CC=CC=C1").bonds == molecular_graph("c1ccccc1").bonds == ["aromatic"] * 12


@pytest.mark.parametrize(
    ("smiles", "atoms", "edges"),
    [
        ("N(O)O", ["N", "O", "O"], [(0, 1), (0, 2)]),
        ("cc", ["C", "C"], [(0, 1)]),
        ("[H]N(=O)=O", ["H", "N", "O", "O"], [(0, 1), (1, 2), (1, 3)]),
        ("[NH2].Cl", ["N", "Cl"], []),
    ],
)
def test_patterns(smiles, atoms, edges):
    assert parse_pattern(smiles) == (atoms, edges)


@pytest.mark.parametrize("smiles", ["", "C1CC", "N O", "Xx"])
def test_a_bad_pattern_is_refused_quietly(smiles, capfd):
    with pytest.raises(ValueError, match="SMILES"):
        parse_pattern(smiles)
    assert capfd.readouterr() == ("", "")
