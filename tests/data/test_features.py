import gzip
import pickle

import numpy as np
import pytest
from rdkit import Chem

from gnnx.data.featurisers import LibraryFeaturiser
from gnnx.errors import InputError, SpecError
from gnnx.graphs.batch import Batch
from tests.support.datafiles import class_names, load, write_tu

MOLECULES = [("ethanol", "CCO", 1), ("aspirin", "CC(=O)Oc1ccccc1C(=O)O", 0), ("salt", "CC#N.[H+].[Cl-]", 1)]
FUNCTION = """
from types import SimpleNamespace
import numpy as np
from rdkit import Chem

def rows(smiles):
    mol = Chem.AddHs(Chem.MolFromSmiles(smiles))
    if "S" in smiles:
        raise KeyError("sulphur")
    arcs = np.argwhere(Chem.GetAdjacencyMatrix(mol))[::-1]
    orders = [mol.GetBondBetweenAtoms(u, v).GetBondTypeAsDouble() for u, v in arcs.tolist()]
    return SimpleNamespace(x=[[a.GetMass()] for a in mol.GetAtoms()], edge_index=arcs.T, edge_attr=orders)

def text(smiles):
    return smiles
"""


@pytest.fixture
def csv(tmp_path):
    (tmp_path / "t.csv").write_text("name,smiles,label\n" + "".join(f"{n},{s},{y}\n" for n, s, y in MOLECULES))
    return tmp_path / "t.csv"


def same(first, second):
    def arcs(batch):
        return sorted(np.hstack([batch.arcs.T, batch.edges.values]).tolist())

    return np.array_equal(first.nodes.values, second.nodes.values) and arcs(first) == arcs(second)


def test_pyg_rows_are_pygs_on_all_of_bbbp(shared):
    from torch_geometric.utils.smiles import e_map, from_smiles, x_map

    dataset = load(path=shared / "data/tables/BBBP.csv", label="p_np", features="pyg")
    assert (len(dataset), dataset.names[0], dataset.features.dtype) == (2039, "Propanolol", np.int64)
    assert (dataset.node_sizes, dataset.edge_sizes) == tuple(tuple(map(len, m.values())) for m in (x_map, e_map))
    for row, smiles in enumerate(dataset.smiles):
        ours, theirs = dataset.take([row]), from_smiles(smiles)
        assert np.array_equal(ours.nodes.values, theirs.x) and np.array_equal(ours.arcs, theirs.edge_index)
        assert np.array_equal(ours.edges.values, theirs.edge_attr)
    numbers = [Chem.GetPeriodicTable().GetAtomicNumber(name) for name in dataset.node_types]
    assert np.array_equal(np.array(numbers)[dataset.types], dataset.features[:, 0])


def test_ogb_rows():
    ogb = LibraryFeaturiser("ogb")
    graph = ogb("Cl[C@H](/C=C/C)Br")
    assert graph.nodes.values[1].tolist() == [5, 2, 4, 5, 1, 0, 2, 0, 0]
    assert graph.edges.values[graph.arcs.T.tolist().index([2, 3])].tolist() == [1, 2, 0]
    assert (ogb.node_sizes, ogb.edge_sizes) == ((119, 5, 12, 12, 10, 6, 6, 2, 2), (5, 6, 2))
    assert ogb("[Na+]").nodes.values[0, 6] == 5 and ogb("[Na+]").edges.values.shape == (0, 3)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"hydrogens": "written"},
        {"hydrogens": "all"},
        {"node_types": ["O", "other", "C"], "edge_types": ["single", "other"]},
        {"features": "ogb"},
    ],
)
def test_the_featuriser_makes_the_datasets_rows_again(csv, keys):
    dataset = load(path=csv, **keys)
    featuriser = pickle.loads(pickle.dumps(dataset.featuriser))
    assert (
        featuriser.fingerprint
        == dataset.featuriser.fingerprint
        != load(path=csv, features="pyg").featuriser.fingerprint
    )
    assert same(Batch.join([featuriser(smiles) for smiles in dataset.smiles[::-1]]), dataset.take([2, 1, 0]))


def test_hydrogens(csv):
    sizes = {kind: load(path=csv, hydrogens=kind).sizes.tolist() for kind in ("none", "written", "all")}
    assert sizes == {"none": [3, 13, 4], "written": [3, 13, 5], "all": [9, 21, 8]}
    with pytest.raises(ValueError, match="no column for the type 'S'"):
        load(path=csv).featuriser("CS")


def test_a_function_makes_the_rows_and_rdkit_the_labels(csv):
    (csv.parent / "mine.py").write_text(FUNCTION)
    csv.write_text(csv.read_text() + "thiol,CS,0\n")
    dataset = load(path=csv, features=f"{csv.parent}/mine.py:rows")
    assert (dataset.feature_kind, dataset.flat, dataset.sizes.tolist()) == ("molecular", {"edge_attr"}, [9, 21, 8])
    assert "mine.py:9" in dataset.skipped[0].cause and "sulphur" in dataset.skipped[0].cause
    assert set(dataset.features[dataset.types == dataset.node_types.index("H"), 0]) == {1.008}
    assert set(dataset.edge_features[dataset.edge_labels == dataset.edge_types.index("aromatic"), 0]) == {1.5}
    assert same(pickle.loads(pickle.dumps(dataset.featuriser))("CCO"), dataset.take([0]))
    with pytest.raises(InputError, match="did not return a graph"):
        load(path=csv, features=f"{csv.parent}/mine.py:text")


def test_a_featuriser_needs_no_graphs():
    dataset = load(classes=["a", "b"], features="pyg")
    assert (len(dataset), dataset.width, dataset.edge_width, dataset.is_molecular) == (0, 9, 3, True)


def test_degrees(tmp_path):
    dataset = load(path=write_tu(tmp_path), features="degree")
    assert (dataset.features.argmax(axis=1).tolist(), dataset.width, dataset.node_types) == (
        [1, 2, 1, 1, 1, 0],
        3,
        None,
    )
    assert np.array_equal(dataset.with_degree_width(5).features, np.eye(5)[[1, 2, 1, 1, 1, 0]])
    with pytest.raises(InputError, match=r"up to 1, but graph 0 .* degree 2"):
        dataset.with_degree_width(2)


def test_attributes_and_labels_come_in_the_order_written(tmp_path):
    parts = {kind: load(path=write_tu(tmp_path), features=kind).features for kind in ("attributes", "labels")}
    for order in (["attributes", "labels"], ["labels", "attributes"]):
        dataset = load(path=tmp_path, features=order)
        assert np.array_equal(dataset.features, np.hstack([parts[kind] for kind in order]))
        assert np.array_equal(dataset.features[:, dataset.type_columns], np.eye(4)[dataset.types])


def test_edge_labels_are_named_ordered_and_outlive_their_rows(tmp_path):
    dataset = load(path=write_tu(tmp_path), edge_types={1: "strong", 0: "weak"})
    assert (dataset.edge_types, dataset.edge_features[:, 0].tolist()) == (("strong", "weak"), [0, 0, 1, 1, 0, 0])
    assert load(path=tmp_path, edge_types={0: "weak"}).index.tolist() == [1, 2]
    withheld = load(path=tmp_path, edge_features="none")
    assert withheld.take().edges is None and withheld.graph(0).edge_labels[1].tolist() == [0, 0, 1]
    assert load(path=write_tu(tmp_path, edge_labels="0\n"), edge_features="none").edge_labels is None


def test_mutags_bonds_make_its_molecules(shared, monkeypatch):
    from gnnx.data.written import real_graph

    monkeypatch.setenv("GNNX_DATA", str(shared / "data/tu"))
    dataset = load(name="mutag")
    assert dataset.edge_types == ("aromatic", "single", "double", "triple")
    assert real_graph(dataset, 1).smiles == Chem.CanonSmiles("[O-][N+](=O)c1cccc2cccnc12")


def sdf(title=True):
    records = []
    for name, smiles, label in MOLECULES:
        mol = Chem.MolFromSmiles(smiles)
        mol.SetProp("_Name" if title else "ID", name)
        mol.SetProp("label", str(label))
        records.append(Chem.SDWriter.GetText(mol))
    return "".join(records)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.sdf", sdf()),
        ("m.SDF", sdf().replace("\n", "\r\n").replace("$$$$\r\n", "$$$$\r\n\r\n")),
        ("m.sdf.gz", sdf(title=False).lstrip().removesuffix("$$$$\n")),
        ("m.smi", "".join(f"{s} {n} {y}\n" for n, s, y in MOLECULES)),
        ("m.smi", "My molecules\n\n" + "".join(f"{s}\t{y}\t{n}\n" for n, s, y in MOLECULES)),
        ("m.smi", "SMILES Name Class\n" + "".join(f"{s} {n} {y}\n" for n, s, y in MOLECULES)),
        ("m.csv.gz", "Compound ID;smiles;y\n" + "".join(f"{n};{s};{y}\n" for n, s, y in MOLECULES)),
    ],
    ids=lambda value: value[:8],
)
def test_other_files_of_molecules(tmp_path, name, text):
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    dataset = load(path=tmp_path / name)
    assert (dataset.name, dataset.names, class_names(dataset)) == ("m", ("ethanol", "aspirin", "salt"), ["1", "0", "1"])
    assert [Chem.CanonSmiles(s) for s in dataset.smiles] == [Chem.CanonSmiles(s) for _, s, _ in MOLECULES]


def test_a_bad_record_is_skipped_and_named(tmp_path, capfd):
    (tmp_path / "m.sdf").write_text(sdf().replace("  1  2  1  0", "  1  9  1  0", 1))
    dataset = load(path=tmp_path / "m.sdf")
    assert (dataset.index.tolist(), dataset.skipped[0].place) == ([1, 2], "record 1 (line 1)")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "content", "keys", "words"),
    [
        ("m.sdf", b"smiles,label\nC,1\n", {}, "not an SDF file"),
        ("m.sdf", sdf().encode(), {"label": "pIC50"}, "no property is called 'pIC50'; it has 'label'"),
        ("m.smi", b"C methane\nCC ethane\nCCC propane\n", {}, "no column of labels"),
        ("m.smi", b"C 1 0\nCC 2 1\n", {}, r"Set dataset\.label"),
        ("m.csv.gz", b"smiles,label\n", {}, "cannot be read"),
        ("m.csv.gz", gzip.compress(b"smiles,label\nC,1\n" * 99)[:-20], {}, "cannot be read"),
        ("m.csv", b"smiles,label\nC,1\nCC,0\n", {"edge_types": ["Single", "triple"]}, "spells 'Single' as 'single'"),
        ("m.jsonl", b'{"nodes": [{}], "edges": [], "graph": {"label": 1}}', {"features": "pyg"}, "no SMILES"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_file_of_molecules(tmp_path, name, content, keys, words):
    (tmp_path / name).write_bytes(content)
    with pytest.raises((InputError, SpecError), match=words):
        load(path=tmp_path / name, **keys)


def test_a_gzipped_file_may_not_expand_without_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("gnnx.data.reading.FREE_EXPANSION_BYTES", 1000)
    (tmp_path / "m.csv.gz").write_bytes(gzip.compress(b"smiles,label\n" + b"\n" * 1_000_000))
    with pytest.raises(InputError, match="expands to"):
        load(path=tmp_path / "m.csv.gz")


def test_types_that_look_alike_are_pointed_out(tmp_path):
    notes = []
    load(path=write_tu(tmp_path, edge_labels="a\na\nA\nA\nb\nb\n"), notes=notes)
    assert "'A', 'a' differ only in letter case" in notes[0]
