"""Small spaces of environments and rings, learnt from a few graphs or molecules."""

from dataclasses import replace
from functools import cache

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.environments.lister import Lister
from gnnx.graphs.environments import Environments, Labelled
from gnnx.graphs.molecules import Molecules, atom_labels, plain
from gnnx.graphs.rings import Rings, Skeleton
from gnnx.graphs.space import Features, GraphSpace

SMILES = [
    *("CCO", "CCCCC", "CC(C)CO", "CC(=O)O", "CCC(=O)OC", "CCN", "CNCC", "COCC", "C=CC=O", "CC#N", "ClCCCl", "NCCO"),
    *("Cc1ccccc1", "Oc1ccncc1", "c1ccoc1", "Cc1ccc[nH]1", "CC1CC1", "C1CCOC1", "CC(C)(C)O", "C[NH3+]", "[13CH4]"),
    *("C[C@H](N)C(=O)O", "C/C=C/C", "CCC(C)C", "CCCO", "CCCN"),
]


@cache
def random_graphs(nodes, labels, edge_labels, count=60):
    """Connected graphs of one size, with a few rings."""
    rng, graphs = np.random.default_rng(nodes), []
    for _ in range(count):
        edges = {(int(rng.integers(v)), v) for v in range(1, nodes)}
        edges |= {tuple(sorted(rng.choice(nodes, 2, replace=False).tolist())) for _ in range(rng.integers(3))}
        marks = rng.integers(max(edge_labels, 1), size=len(edges)).tolist()
        graphs.append(Labelled(Skeleton(nodes, sorted(edges)), rng.integers(labels, size=nodes).tolist(), marks))
    return tuple(graphs)


def graph_space(nodes, radius=1, rings="observed", labels=2, edge_labels=0, count=60, **more):
    """`radius` is None for no environments, and `rings` is "observed", sizes or None."""
    real = random_graphs(min(nodes, 7), labels, edge_labels, count)
    rules = [] if radius is None else [Environments.observed(real, 1, radius)]
    if rings is not None:
        rules.append(Rings.observed([each.skeleton for each in real]) if rings == "observed" else Rings(rings))
    features = Features.one_hot(labels) if labels > 1 else Features.constant()
    return GraphSpace(nodes, features, edge_labels=edge_labels, constraints=tuple(rules), **more)


@cache
def molecule_space(nodes, radius=1):
    mols = list(map(plain, SMILES))
    real = list(map(Labelled.of_molecule, mols))
    environments = Environments.observed(real, 1, radius)
    molecules = Molecules.within(environments, {x for pair in zip(mols, real, strict=True) for x in atom_labels(*pair)})
    environments = replace(environments, labels=tuple(a.kind for a in molecules.atoms), edge_labels=molecules.bonds)
    rules = environments, Rings.observed([each.skeleton for each in real]), molecules
    return GraphSpace(
        nodes, Features.one_hot(len(molecules.atoms)), edge_labels=len(molecules.bonds), constraints=rules
    )


def batches(space, graphs=4096):
    lister = Lister(space)
    assert lister.ready(Clock())
    return (batch for batch in lister.every_batch(graphs) if batch is not None)


def listed(space):
    """All that the generator gives, allowed or not."""
    return [batch.graph(index) for batch in batches(space, 7) for index in range(len(batch))]


def count(space):
    return sum(map(len, batches(space)))


def listed_smiles(space):
    molecules = space.constraint(Molecules)
    return [molecules.smiles(graph) for graph in listed(space) if space.contains(graph)]
