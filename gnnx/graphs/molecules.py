"""Labelled graphs that stand for whole molecules, and the constraints on them that RDKit decides."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from rdkit import Chem, rdBase

from gnnx.graphs.environments import Environment, Environments, Labelled
from gnnx.graphs.graph import Graph
from gnnx.graphs.rings import Edge, Skeleton

AtomKind = tuple[int, int, int, bool, int]  # element, charge, hydrogens, aromaticity and hybridisation
BondKind = tuple[int, bool]  # RDKit's bond type, and conjugation

SINGLE, DOUBLE, TRIPLE, AROMATIC = 1, 2, 3, 12
_DONORS = (1, 5, 6, 7, 8, 9, 15, 16, 17, 33, 34, 35, 53)  # a dative bond starts at one of these


class AtomLabel(NamedTuple):
    """All that the rows of `pyg` and `ogb` say of an atom without stereochemistry."""

    kind: AtomKind
    degree: int
    in_ring: bool
    radicals: int

    def specimen(self) -> Chem.Mol:
        """A fragment whose first atom has this label."""
        mol = Chem.RWMol()
        mol.AddAtom(_atom(self.kind))
        for _ in range(self.degree):
            mol.AddBond(0, mol.AddAtom(Chem.Atom(0)), Chem.BondType.SINGLE)
        if self.in_ring:
            mol.AddBond(1, 2, Chem.BondType.SINGLE)
        mol.UpdatePropertyCache(strict=False)
        Chem.FastFindRings(mol)
        mol.GetAtomWithIdx(0).SetHybridization(Chem.HybridizationType.values[self.kind[4]])
        mol.GetAtomWithIdx(0).SetNumRadicalElectrons(self.radicals)
        return mol

    def takes(self, bonds: Iterable[BondKind]) -> bool:
        """False only if RDKit never gives this label to an atom with these bonds."""
        bonds = sorted(bonds)
        if self.kind[3]:
            orders = [SINGLE if order == AROMATIC else order for order, _ in bonds]
            forms = [orders, [*orders[:-1], DOUBLE]] if bonds and bonds[-1][0] == AROMATIC else []
            return any(_radicals(self.kind, tuple(form)) == self.radicals for form in forms) or bool(self.radicals)
        orders = [order for order, _ in bonds]
        if not set(orders) <= {SINGLE, DOUBLE, TRIPLE}:
            return AROMATIC not in orders
        return _radicals(self.kind, tuple(orders)) == self.radicals and _perceived(self.kind, tuple(bonds))


def bond_specimen(kind: BondKind) -> Chem.Mol:
    """A fragment whose only bond is of this kind."""
    mol = Chem.RWMol(Chem.MolFromSmiles("*.*"))
    mol.AddBond(0, 1, Chem.BondType.values[kind[0]])
    mol.GetBondWithIdx(0).SetIsConjugated(kind[1])
    return mol


def plain(smiles: str) -> Chem.Mol | None:
    """The molecule without stereochemistry or isotopes, as RDKit reads its canonical SMILES."""
    with rdBase.BlockLogs():
        mol = Chem.MolFromSmiles(smiles)
        return mol and Chem.MolFromSmiles(Chem.MolToSmiles(mol, isomericSmiles=False))


def atom_labels(mol: Chem.Mol, graph: Labelled) -> list[AtomLabel]:
    """The label of each atom, given `Labelled.of_molecule(mol)`."""
    return [
        AtomLabel(kind, degree, ring > 0, mol.GetAtomWithIdx(i).GetNumRadicalElectrons())
        for i, (kind, degree, ring) in enumerate(graph.node_types())
    ]


@dataclass(frozen=True)
class Molecules:
    """Label i is `atoms[i]` and edge label j is `bonds[j]`. A graph is admitted if RDKit reads it back with its own
    labels, so each molecule is one graph, up to renumbering.
    """

    atoms: tuple[AtomLabel, ...]
    bonds: tuple[BondKind, ...]

    invariant = True

    @classmethod
    def within(cls, environments: Environments, seen: Iterable[AtomLabel]) -> "Molecules":
        """The labels that environments can give, of which `seen` are those of the molecules that they came from."""
        centres = {(kind, degree, ring > 0) for (kind, degree, ring), _ in environments.allowed}
        edges = [*environments.edges, *(edge for _, arms in environments.allowed for edge, _ in arms)]
        atoms, bonds = {label for label in seen if label[:3] in centres}, sorted({kind for kind, _ in edges})
        if environments.radius == 0:  # other bonds than the data's may leave an atom of a known type a radical
            for kind, degree, in_ring in centres:
                for own in combinations_with_replacement([each for each in bonds if each[0] <= TRIPLE], degree):
                    radicals = None if kind[3] else _radicals(kind, tuple(order for order, _ in own))
                    if radicals and _perceived(kind, own):
                        atoms.add(AtomLabel(kind, degree, in_ring, radicals))
        return cls(tuple(sorted(atoms)), tuple(bonds) or ((SINGLE, False),))

    def admits(self, graph: Graph) -> bool:
        return self.molecule(graph) is not None

    def __str__(self) -> str:
        return "RDKit's verdict on each molecule under `environments`"

    def labels_for(self, environment: Environment) -> list[int]:
        """The labels that an environment's centre may have. They differ only in their radical electrons."""
        (kind, degree, ring), arms = environment
        labels = self._variants.get((kind, degree, ring > 0), [])
        bonds = [bond for (bond, _), _ in arms]
        return [i for i in labels if self.atoms[i].takes(bonds)] if len(labels) > 1 and arms else labels

    def molecule(self, graph: Graph) -> Chem.Mol | None:
        """The sanitised molecule, with its atoms in the graph's order, or None if the graph is not admitted."""
        return self.read(Labelled.of(graph))

    def smiles(self, graph: Graph) -> str | None:
        """The canonical SMILES, or None if the graph is not admitted."""
        mol = self.molecule(graph)
        return None if mol is None else Chem.MolToSmiles(mol)

    def read(self, graph: Labelled) -> Chem.Mol | None:
        atoms, bonds = [self.atoms[i] for i in graph.labels], [self.bonds[j] for j in graph.edge_labels]
        return _read(tuple(atoms), tuple(graph.skeleton.edges), tuple(bonds))

    def labelled(self, mol: Chem.Mol) -> Labelled | None:
        """A sanitised molecule in these labels, or None if it has an atom or a bond that none stands for."""
        graph = Labelled.of_molecule(mol)
        return self.numbered(Labelled(graph.skeleton, atom_labels(mol, graph), graph.edge_labels))

    def numbered(self, graph: Labelled) -> Labelled | None:
        """The same for a graph of atom labels and bond kinds."""
        labels = [self._numbers.get(each) for each in graph.labels]
        edge_labels = [self._numbers.get(each) for each in graph.edge_labels]
        return None if None in labels or None in edge_labels else Labelled(graph.skeleton, labels, edge_labels)

    def graph(self, mol: Chem.Mol) -> Graph | None:
        found = self.labelled(mol)
        return found and found.graph(np.eye(len(self.atoms)), len(self.bonds))

    @cached_property
    def _variants(self) -> dict[tuple[AtomKind, int, bool], list[int]]:
        variants: dict[tuple[AtomKind, int, bool], list[int]] = {}
        for number, label in enumerate(self.atoms):
            variants.setdefault(label[:3], []).append(number)
        return variants

    @cached_property
    def _numbers(self) -> dict[AtomLabel | BondKind, int]:
        numbers: dict[AtomLabel | BondKind, int] = {label: i for i, label in enumerate(self.atoms)}
        return numbers | {kind: i for i, kind in enumerate(self.bonds)}


@dataclass(frozen=True)
class Smarts:
    """A SMARTS query that a molecule must match, or must not. Graphs are read by `molecules`."""

    text: str
    wanted: bool
    molecules: Molecules | None = None

    invariant = True

    @property
    def query(self) -> Chem.Mol | None:
        """None if the text is not SMARTS."""
        return _query(self.text)

    def __str__(self) -> str:
        return f"the SMARTS {self.text}"

    def admits_molecule(self, mol: Chem.Mol) -> bool:
        return bool(mol.HasSubstructMatch(self.query) == self.wanted)

    def admits(self, graph: Graph) -> bool:
        assert self.molecules is not None
        mol = self.molecules.molecule(graph)
        return mol is not None and self.admits_molecule(mol)


@lru_cache(maxsize=256)
def _query(text: str) -> Chem.Mol | None:
    with rdBase.BlockLogs():
        query = Chem.MolFromSmarts(text) if text.isascii() and len(text.split()) == 1 else None
    return query if query is not None and query.GetNumAtoms() else None


def _atom(kind: AtomKind) -> Chem.Atom:
    atom = Chem.Atom(kind[0])
    atom.SetFormalCharge(kind[1])
    atom.SetNumExplicitHs(kind[2])
    atom.SetNoImplicit(True)
    atom.SetIsAromatic(kind[3])
    return atom


@lru_cache(maxsize=256)
def _read(atoms: tuple[AtomLabel, ...], edges: tuple[Edge, ...], bonds: tuple[BondKind, ...]) -> Chem.Mol | None:
    draft = Chem.RWMol()
    for label in atoms:
        draft.AddAtom(_atom(label.kind))
    for (u, v), (order, _) in zip(edges, bonds, strict=True):
        ends = (u, v) if atoms[u].kind[0] in _DONORS else (v, u)
        draft.AddBond(*ends, Chem.BondType.values[order])
    draft.UpdatePropertyCache(strict=False)
    with rdBase.BlockLogs():
        mol = Chem.MolFromSmiles(Chem.MolToSmiles(draft))
    if mol is None or mol.GetNumAtoms() != len(atoms):
        return None
    written = [int(node) for node in draft.GetProp("_smilesAtomOutputOrder").strip("[],").split(",")]
    mol = Chem.RenumberAtoms(mol, np.argsort(written).tolist())
    read = Labelled.of_molecule(mol)
    same = _by_edge(read.skeleton, read.edge_labels) == _by_edge(Skeleton(len(atoms), edges), bonds)
    return mol if same and tuple(atom_labels(mol, read)) == atoms else None


def _by_edge(skeleton: Skeleton, bonds: Sequence[BondKind]) -> dict[frozenset[int], BondKind]:
    return dict(zip(map(frozenset, skeleton.edges), bonds, strict=True))


@cache
def _surrounded(kind: AtomKind, orders: tuple[int, ...]) -> Chem.Mol | None:
    """An atom whose bonds lead to carbons that conjugate wherever anything could, or None if its valence is refused."""
    mol = Chem.RWMol()
    mol.AddAtom(_atom((*kind[:3], False, 0)))
    for order in orders:
        mol.AddBond(0, mol.AddAtom(Chem.Atom(6)), Chem.BondType.values[order])
    for end, order in enumerate(orders, 1):
        for onward in (DOUBLE,) if order == SINGLE else (SINGLE, DOUBLE):
            mol.AddBond(end, end := mol.AddAtom(Chem.Atom(6)), Chem.BondType.values[onward])
    steps = Chem.SanitizeFlags
    wanted = steps.SANITIZE_PROPERTIES | steps.SANITIZE_FINDRADICALS | steps.SANITIZE_SETCONJUGATION
    with rdBase.BlockLogs():
        return None if Chem.SanitizeMol(mol, wanted, catchErrors=True) else mol


def _radicals(kind: AtomKind, orders: tuple[int, ...]) -> int | None:
    mol = _surrounded(kind, orders)
    return None if mol is None else mol.GetAtomWithIdx(0).GetNumRadicalElectrons()


@cache
def _perceived(kind: AtomKind, bonds: tuple[BondKind, ...]) -> bool:
    """Whether the bonds can be conjugated as they say, and then give the atom its hybridisation."""
    mol = Chem.Mol(_surrounded(kind, tuple(order for order, _ in bonds)))
    for bond, (_, conjugated) in zip(mol.GetBonds(), bonds, strict=False):
        if conjugated and not bond.GetIsConjugated():
            return False
        bond.SetIsConjugated(conjugated)
    Chem.SetHybridization(mol)
    return int(mol.GetAtomWithIdx(0).GetHybridization()) == kind[4]
