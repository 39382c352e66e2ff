"""The molecules within a few edits of one. RDKit decides what is valid, and aromatic atoms must stay aromatic."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from rdkit import Chem, rdBase

from gnnx.graphs.derivatives import Derivation, Family

KINDS = RETYPE, ADD_NODE, REMOVE_NODE, RETYPE_EDGE = "retype", "add-node", "remove-node", "retype-edge"
ORDERS = {1: Chem.BondType.SINGLE, 2: Chem.BondType.DOUBLE, 3: Chem.BondType.TRIPLE}


class Edit(NamedTuple):
    """`value` is an atomic number or a bond order. `other` is the atom at the bond's far end, where one matters."""

    kind: int
    atom: int
    other: int
    value: int

    @property
    def name(self) -> str:
        return KINDS[self.kind]

    @property
    def touched(self) -> tuple[int, ...]:
        """The atoms whose hydrogens are counted anew."""
        return (
            (self.atom,) if self.other < 0 else (self.other,) if self.name == REMOVE_NODE else (self.atom, self.other)
        )


class Edited:
    """A molecule as RDKit reads its canonical SMILES, and the edits that made it.

    `numbers` has each atom's number in the source, where an added atom takes the next one that is free. `load` lists,
    by those numbers, the ends of every bond that was edited.
    """

    def __init__(
        self, smiles: str, mol: Chem.Mol, numbers: list[int], parent: "Edited | None", edit: Edit | None
    ) -> None:
        self.smiles, self.mol, self.numbers = smiles, mol, numbers
        self.derivation: Derivation = ()
        self.free, self.load = len(numbers), ()  # type: int, tuple[int, ...]
        if parent is not None and edit is not None:
            self.derivation = (*parent.derivation, tuple(edit))
            self.free = parent.free + (edit.name == ADD_NODE)
            ends = tuple(parent.numbers[atom] for atom in edit.touched) if edit.name == RETYPE_EDGE else ()
            self.load = parent.load + ends

    @cached_property
    def kekule(self) -> Chem.Mol:
        Chem.Kekulize(mol := Chem.Mol(self.mol), clearAromaticFlags=True)
        return mol

    @cached_property
    def aromatic(self) -> list[int]:
        return [atom.GetIdx() for atom in self.mol.GetAromaticAtoms()]

    def sanitised(self, edit: Edit) -> tuple[Chem.RWMol, Chem.SanitizeFlags]:
        """The molecule after an edit, with its atoms in their order, and the check that it fails. Block logs first."""
        mol, name = Chem.RWMol(self.kekule), edit.name
        for index in edit.touched:
            atom = mol.GetAtomWithIdx(index)
            atom.SetNoImplicit(False)
            atom.SetNumExplicitHs(0)
            atom.SetNumRadicalElectrons(0)
        if name == RETYPE:
            atom.SetAtomicNum(edit.value)
            atom.SetFormalCharge(0)
        elif name == ADD_NODE:
            mol.AddBond(edit.atom, mol.AddAtom(Chem.Atom(edit.value)), ORDERS[1])
        elif name == REMOVE_NODE:
            mol.RemoveAtom(edit.atom)
        else:
            mol.GetBondBetweenAtoms(edit.atom, edit.other).SetBondType(ORDERS[edit.value])
        return mol, Chem.SanitizeMol(mol, catchErrors=True)

    def stays_aromatic(self, mol: Chem.Mol, edit: Edit) -> bool:
        gone = edit.atom if edit.name == REMOVE_NODE else len(self.numbers)
        return all(mol.GetAtomWithIdx(index - (index > gone)).GetIsAromatic() for index in self.aromatic)

    def after(self, edit: Edit) -> "Edited | None":
        with rdBase.BlockLogs():
            mol, failed = self.sanitised(edit)
            return self.read_back(mol, edit) if not failed and self.stays_aromatic(mol, edit) else None

    def read_back(self, mol: Chem.Mol, edit: Edit) -> "Edited | None":
        """Through SMILES until that changes nothing, which is at once unless hydrogens were added."""
        numbers = self.numbers + [self.free] * (edit.name == ADD_NODE)
        if edit.name == REMOVE_NODE:
            del numbers[edit.atom]
        smiles = Chem.MolToSmiles(mol)
        for _ in range(2):
            order = [numbers[index] for index in mol.GetPropsAsDict(True, True)["_smilesAtomOutputOrder"]]
            if (mol := Chem.MolFromSmiles(smiles)) is None:
                return None
            numbers = order if mol.GetNumAtoms() == len(order) else _without_hydrogens(smiles, order)
            written, smiles = smiles, Chem.MolToSmiles(mol)
            if written == smiles:
                break
        return Edited(smiles, mol, numbers, self, edit)


def _without_hydrogens(smiles: str, numbers: list[int]) -> list[int]:
    """The numbers of the atoms that reading the string keeps."""
    options = Chem.SmilesParserParams()
    options.removeHs = False
    mol = Chem.MolFromSmiles(smiles, options)
    for atom, number in zip(mol.GetAtoms(), numbers, strict=True):
        atom.SetIntProp("number", number)
    return [atom.GetIntProp("number") for atom in Chem.RemoveHs(mol).GetAtoms()]


@dataclass(frozen=True)
class MoleculeBall(Family):
    """`source` is a canonical SMILES with no stereochemistry, and `elements` are atomic numbers."""

    source: str
    budget: int
    elements: tuple[int, ...]
    kinds: tuple[str, ...] = KINDS
    per_node: int | None = None
    stop_at_flip: bool = False

    def edits(self, parent: Edited) -> Iterator[Edit]:
        """Every edit that may be tried next."""
        mol, wanted = parent.mol, [kind in self.kinds for kind in KINDS]
        for index in range(mol.GetNumAtoms()):
            atom = mol.GetAtomWithIdx(index)
            if wanted[0]:
                own = atom.GetAtomicNum()
                yield from (Edit(0, index, -1, element) for element in self.elements if element != own)
            if wanted[1] and atom.GetTotalNumHs():
                yield from (Edit(1, index, -1, element) for element in self.elements)
            if wanted[2] and atom.GetDegree() == 1:
                yield Edit(2, index, atom.GetNeighbors()[0].GetIdx(), 0)
        for bond in map(mol.GetBondWithIdx, range(mol.GetNumBonds() * wanted[3])):
            u, v, own = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), bond.GetBondType()
            load = max(parent.load.count(parent.numbers[end]) for end in (u, v))
            if own in ORDERS.values() and (self.per_node is None or load < self.per_node):
                yield from (Edit(3, u, v, order) for order, kind in ORDERS.items() if kind != own)

    def replay(self, derivation: Derivation) -> Edited | None:
        return _replayed(self, derivation) if len(derivation) <= self.budget else None

    def molecule(self, derivation: Derivation) -> Chem.Mol | None:
        made = self.replay(derivation)
        return made and made.mol


@lru_cache(maxsize=1024)
def _replayed(ball: MoleculeBall, derivation: Derivation) -> Edited | None:
    if not derivation:
        with rdBase.BlockLogs():
            mol = Chem.MolFromSmiles(ball.source)
        return Edited(ball.source, mol, list(range(mol.GetNumAtoms())), None, None)
    parent, edit = _replayed(ball, derivation[:-1]), Edit(*derivation[-1])
    return parent.after(edit) if parent is not None and edit in ball.edits(parent) else None
