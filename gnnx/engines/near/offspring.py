"""The molecules one edit from another: which are new, and their rows without a trip through SMILES."""

import random
from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
from rdkit import Chem

from gnnx.engines.near.typed import LabelTable, Pending, Scoring, Typed
from gnnx.graphs.molecule_edits import ADD_NODE, ORDERS, REMOVE_NODE, RETYPE, RETYPE_EDGE, Edit, Edited

ORGANIC = frozenset({5, 6, 7, 8, 9, 15, 16, 17, 35, 53})  # SMILES leaves their hydrogens implicit, as an edit does
MOST_REMEMBERED = 4_000_000


class Seen:
    """The structures that edits have been tried for, since the same edits in another order make the same one.

    A structure is the set of its atoms and bonds, as they are before RDKit sees them. Its key is the XOR of 128 random
    bits for each. Atoms have the source's numbers, and an added one is named after the atom that it hangs from.
    """

    def __init__(self) -> None:
        bits = random.Random(0)
        self.salts: dict[Any, int] = defaultdict(lambda: bits.getrandbits(128))
        self.keys: set[int] = set()
        self.hopeless: set[tuple[Any, ...]] = set()

    def is_new(self, key: int) -> bool:
        if key in self.keys:
            return False
        if len(self.keys) == MOST_REMEMBERED:
            self.keys.clear()
        self.keys.add(key)
        return True


class Parent:
    def __init__(self, edited: Edited, source_atoms: int, seen: Seen) -> None:
        self.edited, self.salts, self.hopeless, mol = edited, seen.salts, seen.hopeless, edited.mol
        bonds = list(map(mol.GetBondWithIdx, range(mol.GetNumBonds())))
        self.ends = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds]
        self.around: list[dict[int, int]] = [{} for _ in edited.numbers]  # from each neighbour to its bond
        for index, (u, v) in enumerate(self.ends):
            self.around[u][v] = self.around[v][u] = index
        self.names: dict[int, Any] = {i: number for i, number in enumerate(edited.numbers) if number < source_atoms}
        for atom in sorted(set(range(len(self.around))) - self.names.keys(), key=edited.numbers.__getitem__):
            self.names[atom] = self._leaf_name(min(self.around[atom].keys() & self.names.keys(), default=None))
        self.atoms = [_described(mol.GetAtomWithIdx(index)) for index in range(len(self.around))]
        self.atom_keys = [self.salts[self.names[index], *atom] for index, atom in enumerate(self.atoms)]
        self.bond_keys = [
            self._bond_key(*ends, bond.GetBondType()) for ends, bond in zip(self.ends, bonds, strict=True)
        ]
        self.typed: Typed | None = None
        self.whole = self.salts[tuple(sorted(edited.load))]
        for key in self.atom_keys + self.bond_keys:
            self.whole ^= key

    def is_hopeless(self, edit: Edit) -> bool:
        """Whether RDKit has refused the valence that this edit gives, to the same atoms with the same neighbours."""
        return self._situation(edit) in self.hopeless

    def _situation(self, edit: Edit) -> tuple[Any, ...]:
        stars = self._stars
        return edit.kind, edit.value, stars[edit.atom], edit.other >= 0 and (stars[edit.other], self._order(*edit[1:3]))

    def _order(self, u: int, v: int) -> int:
        return int(self.edited.kekule.GetBondWithIdx(self.around[u][v]).GetBondType())

    @cached_property
    def _stars(self) -> list[str]:
        return [
            repr((own, sorted((self._order(u, v), *self.atoms[v][:2], len(self.around[v])) for v in self.around[u])))
            for u, own in enumerate(self.atoms)
        ]

    def key(self, edit: Edit) -> int:
        """That of the structure which the edit makes."""
        key, salts, (_, atom, other, value), name = self.whole, self.salts, edit, edit.name
        for index in edit.touched:
            element, charge, aromatic, _ = self.atoms[index]
            element, charge = (value, 0) if name == RETYPE else (element, charge)
            key ^= self.atom_keys[index] ^ salts[self.names[index], element, charge, aromatic, None]
        if name == ADD_NODE:
            leaf = self._leaf_name(atom)
            key ^= salts[leaf, value, 0, False, None] ^ salts[frozenset((leaf, self.names[atom])), ORDERS[1]]
        elif name == REMOVE_NODE:
            key ^= self.atom_keys[atom] ^ self.bond_keys[self.around[atom][other]]
        elif name == RETYPE_EDGE:
            load, numbers = self.edited.load, self.edited.numbers
            key ^= self.bond_keys[self.around[atom][other]] ^ self._bond_key(atom, other, ORDERS[value])
            key ^= salts[tuple(sorted(load))] ^ salts[tuple(sorted((*load, numbers[atom], numbers[other])))]
        return key

    def child(self, edit: Edit, scoring: Scoring) -> Pending | None:
        """None unless the edit makes a molecule. Now and then it is one that RDKit would not read back."""
        edited, labels = self.edited, scoring.labels
        mol, failed = edited.sanitised(edit)
        if failed:
            if failed == Chem.SanitizeFlags.SANITIZE_PROPERTIES:
                self.hopeless.add(self._situation(edit))
            return None
        derivation = (*edited.derivation, tuple(edit))
        if labels is not None and self._is_plain(mol, edit):
            try:
                typed = labels.typed(mol) if edit.name == REMOVE_NODE else self._patched(mol, edit, labels)
                return Pending(derivation, typed, len(typed.bonds))
            except ValueError:
                pass
        made = edited.read_back(mol, edit) if edited.stays_aromatic(mol, edit) else None
        return None if made is None else scoring.pending(derivation, made.mol)

    @cached_property
    def _orders(self) -> Any:
        return Chem.GetAdjacencyMatrix(self.edited.mol, useBO=True, force=True)

    def _is_plain(self, mol: Chem.Mol, edit: Edit) -> bool:
        """Whether the edit is among organic atoms, and RDKit has neither moved a bond nor changed what is aromatic."""
        name, (_, atom, other, value), expected = edit.name, edit, self._orders
        elements = [self.atoms[index][0] for index in edit.touched] + [value] * (name in (RETYPE, ADD_NODE))
        if not ORGANIC.issuperset(elements):
            return False
        orders = Chem.GetAdjacencyMatrix(mol, useBO=True, force=True)
        if name == ADD_NODE:
            orders = orders[:-1, :-1] if orders[atom, -1] == orders[-1, atom] == 1 else orders
        elif name == REMOVE_NODE:
            expected = np.delete(np.delete(expected, atom, 0), atom, 1)
        elif name == RETYPE_EDGE:
            expected = expected.copy()
            expected[atom, other] = expected[other, atom] = value
        return bool(orders.tobytes() == expected.tobytes())

    def _patched(self, mol: Chem.Mol, edit: Edit, labels: LabelTable) -> Typed:
        """An atom decides the conjugation of its own and its neighbours' bonds, and those their ends' hybridisation."""
        atoms, bonds, ends = self.typed = self.typed or labels.typed(self.edited.mol)
        atoms, bonds, changed, around = atoms.copy(), bonds.copy(), set(edit.touched), self.around
        for index in {bond for atom in edit.touched for u in (atom, *around[atom]) for bond in around[u].values()}:
            bond = mol.GetBondWithIdx(index)
            if bond.GetIsConjugated() != labels.conjugated[bonds[index]]:
                bonds[index] = labels.bond(bond)
                changed.update(self.ends[index])
        if edit.name == ADD_NODE:
            ends = [*ends, edit.atom, len(atoms)]
            bonds.append(labels.bond(mol.GetBondWithIdx(len(bonds))))
            atoms.append(labels.atom(mol.GetAtomWithIdx(len(atoms))))
        elif edit.name == RETYPE_EDGE:
            index = around[edit.atom][edit.other]
            bonds[index] = labels.bond(mol.GetBondWithIdx(index))
        for index in changed:
            atoms[index] = labels.atom(mol.GetAtomWithIdx(index))
        return Typed(atoms, bonds, ends)

    def _leaf_name(self, anchor: int | None) -> Any:
        name, taken = (self.names.get(anchor), 0), self.names.values()  # type: ignore[arg-type]
        while name in taken:
            name = name[0], name[1] + 1
        return name

    def _bond_key(self, u: int, v: int, kind: Chem.BondType) -> int:
        ends = self.names[u], self.names[v]
        return self.salts[ends if kind == Chem.BondType.DATIVE else frozenset(ends), kind]


def _described(atom: Chem.Atom) -> tuple[int, int, bool, int | None]:
    """Its element, charge and aromaticity, and its hydrogens if they do not follow from its bonds."""
    fixed = atom.GetNoImplicit() or atom.GetNumExplicitHs()
    return atom.GetAtomicNum(), atom.GetFormalCharge(), atom.GetIsAromatic(), atom.GetTotalNumHs() if fixed else None
