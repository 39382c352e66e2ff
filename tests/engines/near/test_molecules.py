import importlib.util
import itertools

import numpy as np
import pytest
from rdkit import Chem, rdBase

from gnnx.clock import Clock
from gnnx.data.featurisers import LibraryFeaturiser
from gnnx.engines.ledger import Ledger
from gnnx.engines.near import engine
from gnnx.engines.near.molecules import search_of
from gnnx.engines.near.offspring import Seen
from gnnx.engines.near.typed import MoleculeProblem
from gnnx.graphs.batch import Batch
from gnnx.graphs.derivatives import DerivedSpace
from gnnx.graphs.molecule_edits import KINDS, MoleculeBall
from gnnx.graphs.scaffolds import Scaffold
from gnnx.graphs.space import Features
from gnnx.network.activations import Tanh
from gnnx.network.goal import Goal
from gnnx.network.network import Network
from gnnx.network.operations import Activate, Affine, Aggregate, Gather, Input, Pool, linear

PYG = LibraryFeaturiser("pyg")
SOURCES = [
    ("CC(=O)Nc1cc[nH]n1", "C N O", KINDS),
    ("[O-][N+](=O)C1=CC=CCC1", "N O", KINDS),
    ("O=c1ccoc(C#N)c1", "C S Cl", KINDS),
    ("C[NH3+].[Cl-]", "C O P Na H", KINDS),
    ("OP(O)C=NC", "N O I", ("retype", "retype-edge")),
    ("C1CC1O", "C O", ("add-node", "remove-node")),
]


@pytest.fixture(scope="module")
def reference(shared):
    spec = importlib.util.spec_from_file_location("reference_edits", shared / "reference" / "edits.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    yield module
    rdBase.EnableLog("rdApp.error")


def network():
    """Every column of every atom and bond moves its output."""
    rng, atoms, bonds = np.random.default_rng(0), Input("node", 9), Input("edge", 3)
    x = Activate(linear(atoms, 0.2 * rng.normal(size=(9, 6))), Tanh())
    sent = Affine([(Gather(x), rng.normal(size=(6, 6))), (bonds, 0.2 * rng.normal(size=(3, 6)))], np.zeros(6))
    heard = Affine(
        [(Aggregate(Activate(sent, Tanh()), "sum"), 0.3 * rng.normal(size=(6, 6))), (x, np.eye(6))], np.zeros(6)
    )
    return Network(linear(Pool(Activate(heard, Tanh()), "sum"), rng.normal(size=(6, 1))))


def problem_of(family, tabular=True, **more):
    space = DerivedSpace(99, Features.one_hot(1), connected=False, constraints=(family,), type_of=(0,) * 119)
    return MoleculeProblem(network(), space, (Goal("highest", np.eye(1)),), featuriser=PYG, tabular=tabular, **more)


def ball_of(smiles, elements, kinds=KINDS, budget=2, **more):
    numbers = tuple(map(Chem.GetPeriodicTable().GetAtomicNumber, elements.split()))
    return MoleculeBall(Chem.CanonSmiles(smiles), budget, numbers, kinds, **more)


def scores(smiles):
    return dict(zip(smiles, network()(Batch.join([PYG(each) for each in smiles]))[0][:, 0], strict=True))


def readable(smiles):
    """PyG has no code for the five radical electrons that RDKit finds on some metals."""
    return all(atom.GetNumRadicalElectrons() < 5 for atom in Chem.MolFromSmiles(smiles).GetAtoms())


def solved(problem):
    ledger = Ledger(problem, problem.goals[0])
    engine.solve(ledger, Clock())
    return ledger.standing


@pytest.mark.parametrize(("smiles", "elements", "kinds"), SOURCES)
def test_the_molecules_and_their_scores_are_the_references(reference, smiles, elements, kinds):
    ball = ball_of(smiles, elements, kinds)
    expected = {made: d for made, d in reference.within(smiles, 2, elements.split(), kinds).items() if readable(made)}
    problem, truth = problem_of(ball, tabular="H" not in elements), scores(list(expected))
    search, found = search_of(problem, problem.goals[0]), {ball.source: 0}
    search._deepen(Clock())
    for distance, layer in enumerate(search.layers, 1):
        for molecules, values in search._scored(search._children(layer, Seen()), Clock()):
            for each, value in zip(molecules, values, strict=True):
                if (made := ball.replay(each.derivation)) is not None:
                    found.setdefault(made.smiles, distance)
                    assert value == pytest.approx(truth[made.smiles], abs=1e-9), made.smiles
    assert found == expected


def test_top_lists_the_best_with_their_fewest_edits(reference):
    ball, expected = ball_of("CC=O", "C N O", budget=3), reference.within("CC=O", 3, ["C", "N", "O"])
    standing, truth = solved(problem_of(ball, top=25)), scores(list(expected))
    listed = {ball.smiles(each.graph.derivation): len(each.graph.derivation) for each in standing.found[:25]}
    assert listed == {smiles: expected[smiles] for smiles in sorted(truth, key=truth.get)[-25:]}
    assert standing.rest <= standing.value(25) + 1e-4


def test_per_node_limits_the_bonds_edited_at_an_atom():
    def listed(per_node):
        ball = ball_of("CCC", "C", ("retype-edge",), per_node=per_node)
        return {ball.smiles(each.graph.derivation) for each in solved(problem_of(ball, top=9)).found}

    assert listed(0) == {"CCC"}
    assert listed(1) == {"CCC", "C=CC", "C#CC"}
    assert listed(2) == listed(None) == {"CCC", "C=CC", "C#CC", "C=C=C"}


def test_a_graph_is_admitted_only_with_the_steps_that_make_it():
    ball = ball_of("CCO", "N", budget=1)
    graph = next(each.graph for each in solved(problem_of(ball, top=3)).found if each.graph.derivation)
    assert ball.admits(graph)
    assert not ball_of("CCO", "S", ("retype",), budget=1).admits(graph)
    assert not ball_of("CCO", "N", budget=0).admits(graph)


@pytest.mark.parametrize("tabular", [True, False])
def test_a_scaffold_lists_what_molzip_makes(tabular):
    core, parts = "c1c([*:2])c([*:1])n([*:3])c1", ("*F", "*OC", "*[H]", "[*]c1ccccc1")
    expected = set()
    for chosen in itertools.product(parts, repeat=3):
        marked = [part.replace("[*]", "*").replace("*", f"[*:{place}]") for place, part in enumerate(chosen, 1)]
        expected.add(Chem.CanonSmiles(Chem.MolToSmiles(Chem.molzip(Chem.MolFromSmiles(".".join([core, *marked]))))))
    scaffold = Scaffold(core, (1, 2, 3), (parts,) * 3)
    standing = solved(problem_of(scaffold, tabular, top=100))
    listed = {scaffold.smiles(each.graph.derivation): each.value for each in standing.found}
    assert listed == pytest.approx(scores(list(expected)))
    assert standing.rest == -np.inf
