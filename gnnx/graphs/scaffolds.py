"""The molecules that fill a scaffold's places with substituents."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from rdkit import Chem, rdBase

from gnnx.graphs.derivatives import Derivation, Family


class Joint(NamedTuple):
    """Where a `*` was: its place's number, the atom that it was bonded to, and that bond."""

    place: int
    atom: int
    bond: Chem.BondType


class Piece(NamedTuple):
    """A Kekulé structure without its `*` atoms. For a lone hydrogen it has no atoms."""

    mol: Chem.Mol
    joints: tuple[Joint, ...]


@lru_cache(maxsize=1 << 14)
def piece_of(smiles: str) -> Piece:
    """Stereochemistry and isotopes are dropped. Places with no number take the lowest free ones. Raises ValueError."""
    with rdBase.BlockLogs():
        if (read := Chem.MolFromSmiles(smiles)) is None:
            raise ValueError("is not valid SMILES")
    mol = Chem.RWMol(read)
    Chem.RemoveStereochemistry(mol)
    Chem.Kekulize(mol, clearAromaticFlags=True)
    stars = [atom for atom in mol.GetAtoms() if not atom.GetAtomicNum()]
    if any(star.GetDegree() != 1 or not star.GetNeighbors()[0].GetAtomicNum() for star in stars):
        raise ValueError("has a * that is not bonded to exactly one atom")
    given = [star.GetAtomMapNum() or star.GetIsotope() for star in stars]
    free, gone = (n for n in range(1, len(stars) + 1) if n not in given), [star.GetIdx() for star in stars]
    joints = []
    for star, place in zip(stars, given, strict=True):
        anchor = star.GetNeighbors()[0].GetIdx()
        anchor -= sum(index < anchor for index in gone)
        joints.append(Joint(place or next(free), anchor, star.GetBonds()[0].GetBondType()))
    for index in reversed(gone):
        mol.RemoveAtom(index)
    for atom in mol.GetAtoms():
        atom.SetIsotope(0)
        atom.SetAtomMapNum(0)
    hydrogen = mol.GetNumAtoms() == 1 and mol.GetAtomWithIdx(0).GetAtomicNum() == 1
    return Piece(Chem.Mol() if hydrogen else mol.GetMol(), tuple(joints))


@dataclass(frozen=True)
class Scaffold(Family):
    """`choices` has the substituents of each of `places`. A derivation is one step: an index into each.

    A number that marks several places gives them the same substituent. Of a place's bond and its substituent's, the
    higher order holds.
    """

    core: str
    places: tuple[int, ...]
    choices: tuple[tuple[str, ...], ...]

    def sanitised(self, chosen: Sequence[int]) -> Chem.RWMol | None:
        """Block RDKit's logs first."""
        core = piece_of(self.core)
        mol = Chem.RWMol(core.mol)
        for place, anchor, bond in core.joints:
            column = self.places.index(place)
            part, (joint,) = piece_of(self.choices[column][chosen[column]])
            if part.GetNumAtoms():
                first = mol.GetNumAtoms()
                mol.InsertMol(part)
                mol.AddBond(anchor, first + joint.atom, max(bond, joint.bond))
            elif (atom := mol.GetAtomWithIdx(anchor)).GetNoImplicit():
                atom.SetNumExplicitHs(atom.GetNumExplicitHs() + int(bond))
        return None if Chem.SanitizeMol(mol, catchErrors=True) else mol

    def molecule(self, derivation: Derivation) -> Chem.Mol | None:
        (chosen,) = derivation
        with rdBase.BlockLogs():
            mol = self.sanitised(chosen)
            return mol and Chem.MolFromSmiles(Chem.MolToSmiles(mol))
