"""The generator lists each allowed graph once, and no other."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from rdkit import Chem

from gnnx.clock import Clock
from gnnx.engines.environments import catalogue
from gnnx.engines.environments.emptiness import emptied_by
from gnnx.engines.environments.lister import Lister
from gnnx.engines.ledger import Ledger
from gnnx.engines.search import exact
from gnnx.graphs.batch import Batch, Encoded, TableEncoder
from gnnx.graphs.graph import Graph
from gnnx.graphs.isomorphism import Pattern
from gnnx.graphs.molecules import Molecules, Smarts
from gnnx.graphs.rings import Rings
from gnnx.graphs.space import Features, GraphSpace
from tests.support.brute import all_graphs, assert_proved
from tests.support.cases import BOND, case
from tests.support.environments import count, graph_space, listed, listed_smiles, molecule_space
from tests.support.networks import random_network

PATH = Pattern((1, 0, 1), ((0, 1), (1, 2)))
SPACES = {
    "observed": graph_space(5),
    "any-rings": graph_space(5, rings=None),
    "sizes": graph_space(5, rings=(4, 5)),
    "trees": graph_space(5, rings=()),
    "bonds": graph_space(4, edge_labels=2),
    "unlabelled": graph_space(6, labels=1),
    "radius-0": graph_space(5, radius=0, count=6),
    "radius-0-bonds": graph_space(4, radius=0, edge_labels=2, count=4),
    "rings-alone": graph_space(5, radius=None),
    "sizes-alone": graph_space(4, radius=None, rings=(3, 4), labels=1, edge_labels=3),
    "counts": graph_space(5, counts=((2, 3), (0, 5))),
    "degrees-and-edges": graph_space(5, max_degree=(3, 2), min_edges=5, max_edges=5),
    "patterns": graph_space(5, require=(BOND,), forbid=(PATH,)),
    "binary": GraphSpace(3, Features("binary", (0.0, 0.0), (1.0, 1.0)), constraints=(Rings((3,)),)),
    "one-node": graph_space(2, radius=None, rings=()),
}
SPACES["one-node"] = replace(SPACES["one-node"], nodes=1)


def values(space, graphs):
    network = random_network(space, 0, ("gine" if space.edge_labels else "sum",) * 3, width=6, act="tanh")
    return np.sort(np.concatenate([network(Batch.of(graph, space.edge_labels))[0][:, 0] for graph in graphs]))


@pytest.mark.parametrize("name", SPACES)
def test_it_lists_what_brute_force_does(name):
    space = SPACES[name]
    graphs, truth = listed(space), Graph(*all_graphs(space))
    assert len(graphs) == len(truth.adjacency) == Lister(space).size > 1
    assert all(map(space.contains, graphs))
    np.testing.assert_allclose(values(space, graphs), values(space, [truth]), atol=1e-9)


def colourings(graph, labels):
    """Up to symmetry, by Burnside's lemma."""
    cycles = [
        nx.number_connected_components(nx.Graph(each.items())) for each in nx.vf2pp_all_isomorphisms(graph, graph)
    ]
    return sum(labels**each for each in cycles) // len(cycles)


def test_symmetric_skeletons_give_no_repeats():
    connected = [graph for graph in nx.graph_atlas_g() if len(graph) == 6 and nx.is_connected(graph)]
    assert count(graph_space(6, None, (3, 4, 5, 6))) == sum(colourings(graph, 2) for graph in connected)
    assert count(graph_space(7, None, (), 3)) == sum(colourings(tree, 3) for tree in nx.nonisomorphic_trees(7))
    assert count(graph_space(12, None, (), 1)) == nx.number_of_nonisomorphic_trees(12)


def test_fillings_may_come_in_small_chunks(monkeypatch):
    whole = count(space := graph_space(9, None, (5, 6), 1))
    monkeypatch.setattr(catalogue, "CHUNK", 2)
    assert count(space) == whole > 100


@pytest.mark.parametrize("untraced", [False, True])
@pytest.mark.parametrize("name", ["observed", "bonds", "patterns"])
def test_search_proves_every_rank(name, untraced):
    problem = case(SPACES[name], "gcn", regularised=True, top=4)
    if untraced:
        problem = replace(problem, model=Encoded(problem.model, TableEncoder()), edge_inputs=(0, 0))
    exact.solve(problem, [ledger := Ledger(problem, problem.goals[0])], Clock())
    assert_proved(ledger)


def test_a_catalogue_that_does_not_fit_proves_nothing(monkeypatch):
    monkeypatch.setattr(catalogue, "MOST_PIECES", 3)
    lister = Lister(SPACES["observed"])
    assert not lister.ready(Clock()) and lister.size == np.inf


def test_a_catalogue_that_was_stopped_carries_on():
    lister = Lister(SPACES["any-rings"])
    assert not lister.ready(Clock(0.0)) and lister.ready(Clock())
    assert sum(len(batch) for batch in lister.every_batch() if batch) == count(SPACES["any-rings"])


@pytest.mark.parametrize("wanted", [True, False])
@pytest.mark.parametrize(
    ("text", "decided"),
    [
        ("[O,N]~C", True),
        ("[!C;R]", True),
        ("[CH2X4]-[OH]", True),
        ("a:[n,o]", True),
        ("C=O.O", True),
        ("[$(C=O)]O", False),
        ("[r5]@*", False),
        ("[!$(CC)]!@*", False),
    ],
)
def test_smarts_drives_the_generator(text, decided, wanted):
    space, query = molecule_space(6), Chem.MolFromSmarts(text)
    truth = [each for each in listed_smiles(space) if Chem.MolFromSmiles(each).HasSubstructMatch(query) == wanted]
    molecules = space.constraint(Molecules)
    narrow = replace(space, constraints=(*space.constraints, Smarts(text, wanted, molecules)))
    assert sorted(listed_smiles(narrow)) == sorted(truth) != []
    assert not decided or sum(map(molecules.admits, listed(narrow))) == len(truth)


def test_radius_0_holds_every_molecule_of_its_types():
    """Against all that RDKit makes of four atoms of C, N, O and Cl with any bonds, radicals aside."""
    space, found = molecule_space(4, radius=0), set()
    for shape in ("{}{}{}{}{}{}{}", "{}{}{}({}{}){}{}", "{}{}{}1{}{}{}{}1"):
        for parts in np.ndindex(4, 3, 4, 3, 4, 3, 4):
            text = shape.format(*(("C", "N", "O", "Cl")[x] if i % 2 == 0 else "-=#"[x] for i, x in enumerate(parts)))
            mol = Chem.MolFromSmiles(text, sanitize=False)
            if not Chem.DetectChemistryProblems(mol):
                Chem.SanitizeMol(mol)
                if all(rule.admits_molecule(mol) for rule in space.constraints[:2]):
                    found.add(Chem.MolToSmiles(mol))
    smiles = listed_smiles(space)
    assert len(set(smiles)) == len(smiles) and len(found) > len(listed_smiles(molecule_space(4)))
    assert {each for each in smiles if "[" not in each} == found


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ({"nodes": 1}, "environments"),
        ({"max_degree": (1, 1)}, "max_degree"),
        ({"min_edges": 9, "counts": ((0, 4), (0, 4))}, "edges"),
        ({"counts": ((0, 2), (0, 2)), "forbid": (BOND,)}, "counts"),
        ({"counts": ((1, 5), (1, 5)), "forbid": (BOND,)}, "forbid"),
        ({"forbid": (BOND,), "require": (PATH,)}, "require"),
        ({"connected": False}, None),
    ],
)
def test_an_empty_space_names_its_cause(change, key):
    assert emptied_by(replace(SPACES["observed"], **change)) == key
