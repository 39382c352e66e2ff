"""SMILES strings as graphs. RDKit is imported on first use, so that other datasets do not wait for it."""

from functools import cache
from typing import Any, Literal

from gnnx.data.labels import quoted

MAX_SMILES_LENGTH = 5000

Hydrogens = Literal["none", "written", "all"]


@cache
def elements() -> tuple[str, ...]:
    """Every symbol by atomic number, after SMILES's wildcard `*`."""
    from rdkit import Chem

    return tuple(Chem.GetPeriodicTable().GetElementSymbol(number) for number in range(119))


@cache
def bond_names() -> tuple[str, ...]:
    from rdkit import Chem

    return tuple(sorted(name.lower() for name in Chem.BondType.names))


def bond_name(bond: Any) -> str:
    """`single`, `double`, `triple`, `aromatic`..."""
    return str(bond.GetBondType().name.lower())


def read_molecule(smiles: str, hydrogens: Hydrogens = "written") -> Any:
    """RDKit's molecule, with every hydrogen as an atom under `all`. Raises ValueError with the cause."""
    from rdkit import Chem, rdBase

    text = _checked(smiles)
    with rdBase.BlockLogs():
        if (mol := Chem.MolFromSmiles(text) or Chem.MolFromSmiles(text.split(" |")[0])) is None:
            raise ValueError(rejection(_parse(text)))
    if hydrogens == "none" and not mol.GetNumHeavyAtoms() and not atoms_and_bonds(mol, False)[0]:
        raise ValueError("the molecule has no atom but hydrogen")
    return Chem.AddHs(mol) if hydrogens == "all" else mol


def rejection(unchecked: Any) -> str:
    """Why RDKit does not take a molecule that it could parse."""
    from rdkit import Chem

    try:
        Chem.SanitizeMol(unchecked)
    except (ValueError, RuntimeError) as error:
        return f"RDKit rejects the molecule: {' '.join(str(error).split())}"
    return "RDKit rejects the molecule"


def atoms_and_bonds(mol: Any, hydrogens: bool) -> tuple[list[Any], list[Any], list[tuple[int, int]]]:
    """The atoms that are nodes, the bonds between them, and each bond's nodes, the lower first."""
    atoms = list(map(mol.GetAtomWithIdx, range(mol.GetNumAtoms())))
    kept = [i for i, atom in enumerate(atoms) if hydrogens or atom.GetAtomicNum() != 1]
    node = {atom: i for i, atom in enumerate(kept)}
    bonds, ends = [], []
    for bond in map(mol.GetBondWithIdx, range(mol.GetNumBonds())):
        u, v = sorted((bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()))
        if u in node and v in node:
            bonds.append(bond)
            ends.append((node[u], node[v]))
    return [atoms[i] for i in kept], bonds, ends


def parse_pattern(smiles: str) -> tuple[list[str], list[tuple[int, int]]]:
    """The element symbols and edges of a fragment. Raises ValueError with the cause.

    Valence and aromaticity are not checked, so `N(O)O` and `cc` are patterns. A hydrogen written as an atom of its
    own, `[H]`, is kept; one written inside another atom, as in `[NH2]`, is not.
    """
    from rdkit import rdBase

    with rdBase.BlockLogs():
        atoms, _, ends = atoms_and_bonds(_parse(_checked(smiles)), hydrogens=True)
    return [atom.GetSymbol() for atom in atoms], ends


def _checked(smiles: str) -> str:
    text = smiles.strip()
    if not text:
        raise ValueError("the SMILES is empty")
    if len(text) > MAX_SMILES_LENGTH:
        raise ValueError(f"the SMILES has {len(text):,} characters, past the limit of {MAX_SMILES_LENGTH:,}")
    # RDKit would read the part before a space or a foreign character, and drop the rest without a word.
    if odd := [char for char in text.split(" |")[0] if not "!" <= char <= "~"]:
        raise ValueError(f"{quoted(text)} is not valid SMILES: it holds the character {odd[0]!r}")
    return text


def _parse(text: str) -> Any:
    from rdkit import Chem

    options = Chem.SmilesParserParams()
    options.sanitize = options.removeHs = options.parseName = False
    mol = Chem.MolFromSmiles(text.split(" |")[0], options)
    if mol is None:
        raise ValueError(f"{quoted(text)} is not valid SMILES: check its symbols, brackets and ring numbers")
    return mol
