"""The definitions of environments, rings and molecules."""

import pickle

import networkx as nx
import numpy as np
import pytest
from rdkit import Chem

from gnnx.fingerprint import fingerprint
from gnnx.graphs.environments import Environments, Labelled
from gnnx.graphs.molecules import Molecules, Smarts, plain
from gnnx.graphs.rings import Rings, Skeleton
from tests.support.environments import SMILES, molecule_space


def skeleton(smiles):
    return Skeleton.of_molecule(Chem.MolFromSmiles(smiles))


def learnt(smiles, *options):
    return Environments.observed([Labelled.of_molecule(plain(each)) for each in smiles], *options)


def test_an_edges_ring_is_the_shortest_way_round():
    for seed in range(30):
        graph = nx.gnm_random_graph(12, 14, seed)
        for (u, v), size in zip(edges := list(graph.edges), Skeleton(12, edges).ring_sizes, strict=True):
            rest = nx.restricted_view(graph, [], [(u, v)])
            assert size == (nx.shortest_path_length(rest, u, v) + 1 if nx.has_path(rest, u, v) else 0)


def test_ring_systems_are_whole_and_unlabelled():
    rings = Rings.observed(map(skeleton, ["c1ccc2ccccc2c1", "C1CC1C1CC1", "C1CC1.O1CCCC1", "C1CCC2CCCCC2C1"]), 2)
    admitted = {"C1NCC2CCOCC2C1CC1CO1": True, "CCCC": True, "C1CCCCC1": False, "C1CCCC1": False, "C1CC12CC2": False}
    assert {each: rings.admits_skeleton(skeleton(each)) for each in admitted} == admitted
    assert Rings((5,)).admits_skeleton(skeleton("C1CC2CCC1C2")) and not Rings().admits_skeleton(skeleton("C1CC1"))


def test_environments_count_once_a_graph():
    real, hexane, ether = ["CCCCCCCC", "CCCCCCO", "COC"], plain("CCCCCC"), plain("CCCOCCC")
    assert learnt(real, 2).admits_molecule(hexane) and not learnt(real, 3).admits_molecule(hexane)
    assert learnt(real, 1, 0).admits_molecule(ether) and not learnt(real).admits_molecule(ether)
    assert learnt(real).admits_molecule(plain("C" * 300))


@pytest.mark.parametrize("smiles", SMILES)
def test_a_molecule_is_one_graph_in_any_numbering(smiles):
    mol = plain(smiles)
    space = molecule_space(mol.GetNumAtoms())
    molecules = space.constraint(Molecules)
    graph = molecules.graph(mol).relabelled(np.random.default_rng(0).permutation(space.nodes))
    assert space.contains(graph) and molecules.smiles(graph) == Chem.MolToSmiles(mol)
    kinds = [molecules.atoms[label].kind[0] for label in graph.features.argmax(axis=1)]
    assert [atom.GetAtomicNum() for atom in molecules.molecule(graph).GetAtoms()] == kinds


def test_labels_that_rdkit_would_not_give_are_no_molecule():
    molecules = molecule_space(5).constraint(Molecules)
    furan, ethanol = molecules.labelled(plain("c1ccoc1")), molecules.labelled(plain("CCO"))
    assert molecules.read(furan._replace(labels=[furan.labels[0]] * 5)) is None
    assert molecules.read(ethanol._replace(edge_labels=[molecules.bonds.index((1, True))] * 2)) is None
    assert molecules.graph(plain("CS")) is None


def test_smarts():
    assert Smarts("[O,N]~O", True).admits_molecule(plain("CNO")) and Smarts("N", False).admits_molecule(plain("CO"))
    assert [Smarts(text, True).query for text in ("C(", "", "C O")] == [None] * 3


def test_a_space_pickles_without_what_it_has_cached():
    space = molecule_space(5)
    before = fingerprint(space)
    assert len(space.neighbourhoods)
    assert fingerprint(pickle.loads(pickle.dumps(space))) == fingerprint(space) == before
