"""A plain genetic algorithm over the molecules of one size that a dataset's environments and rings allow.

It edits molecules in RDKit, as graph-based optimisers do, and shares no code with gnnx. The first population is the
dataset's allowed molecules of that size. A child is a crossover or a mutation, and is kept only if it is allowed.
"""

import random
import time
from collections.abc import Callable, Sequence

from rdkit import Chem

POPULATION, CHILDREN = 100, 100
CROSSOVER, AGAIN = 0.3, 0.5  # the chances of a crossover, and of one more mutation
ELEMENTS = (6, 6, 6, 7, 7, 8, 8, 9, 16, 17, 35, 53)
ORDERS = (Chem.BondType.SINGLE, Chem.BondType.SINGLE, Chem.BondType.DOUBLE, Chem.BondType.TRIPLE)


def evolve(
    first: Sequence[str],
    allowed: Callable[[Chem.Mol], bool],
    score: Callable[[list[str]], Sequence[float]],
    seed: int,
    seconds: float,
    enough: float,
) -> float:
    """The best score after so many seconds, or as soon as it is `enough`."""
    rng, deadline = random.Random(seed), time.perf_counter() + seconds
    scores, seen = dict(zip(first, score(list(first)), strict=True)), set(first)
    while max(scores.values()) < enough and time.perf_counter() < deadline:
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)[:POPULATION]
        parents, children = [_kekulised(each) for each in ranked], list[str]()
        while len(children) < CHILDREN and time.perf_counter() < deadline:
            mother, father = (parents[min(rng.choices(range(len(parents)), k=2))] for _ in range(2))
            child = _crossed(mother, father, rng) if rng.random() < CROSSOVER else _mutated(mother, rng)
            if child is None or Chem.SanitizeMol(child, catchErrors=True):
                continue
            if (smiles := Chem.MolToSmiles(child)) not in seen and "." not in smiles:
                seen.add(smiles)
                children += [smiles] * ((mol := Chem.MolFromSmiles(smiles)) is not None and allowed(mol))
        scores |= zip(children, score(children) if children else (), strict=True)
    return max(scores.values())


def _kekulised(smiles: str) -> Chem.Mol:
    Chem.Kekulize(mol := Chem.MolFromSmiles(smiles), clearAromaticFlags=True)
    for atom in mol.GetAtoms():
        atom.SetNoImplicit(False)
        atom.SetNumExplicitHs(0)
    return mol


def _mutated(parent: Chem.Mol, rng: random.Random) -> Chem.RWMol:
    """Another element, another bond order, a bond moved, or one added or removed."""
    mol = Chem.RWMol(parent)
    while True:
        kind, bond = rng.random(), rng.choice(list(mol.GetBonds()))
        ends, (u, v) = [bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()], rng.sample(range(mol.GetNumAtoms()), 2)
        if kind < 0.4:
            mol.ReplaceAtom(u, Chem.Atom(rng.choice(ELEMENTS)))
        elif kind < 0.55:
            bond.SetBondType(rng.choice(ORDERS))
        else:
            if kind < 0.95 and mol.GetNumBonds() > 1:
                mol.RemoveBond(*ends)
                u = rng.choice(ends)
            if (kind < 0.9 or kind >= 0.95) and u != v and mol.GetBondBetweenAtoms(u, v) is None:
                mol.AddBond(u, v, Chem.BondType.SINGLE)
        if rng.random() > AGAIN:
            return mol


def _crossed(mother: Chem.Mol, father: Chem.Mol, rng: random.Random) -> Chem.RWMol | None:
    """A side of a bridge in each, whose sizes add up to the parents' own."""
    pairs = [(a, b) for a in _sides(mother) for b in _sides(father) if len(a[1]) + len(b[1]) == mother.GetNumAtoms()]
    if not pairs:
        return None
    (u, own), (v, other) = rng.choice(pairs)
    child, shift = Chem.RWMol(Chem.CombineMols(mother, father)), mother.GetNumAtoms()
    child.AddBond(u, v + shift, Chem.BondType.SINGLE)
    for atom in sorted(set(range(2 * shift)) - own - {each + shift for each in other}, reverse=True):
        child.RemoveAtom(atom)
    return child


def _sides(mol: Chem.Mol) -> list[tuple[int, set[int]]]:
    """Each end of a single bond on no ring, with the atoms on its side."""
    distances = Chem.GetDistanceMatrix(mol)
    bridges = (b for b in mol.GetBonds() if not b.IsInRing() and b.GetBondType() == Chem.BondType.SINGLE)
    ends = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bridges]
    both = [*ends, *(pair[::-1] for pair in ends)]
    return [(u, set((distances[u] < distances[v]).nonzero()[0].tolist())) for u, v in both]
