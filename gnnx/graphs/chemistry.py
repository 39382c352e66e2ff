"""Graphs whose node types are elements, read as molecules. One without bond types is a skeleton."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, combinations, islice

import rustworkx as rx
from rdkit import Chem, rdBase

from gnnx.graphs.valence import VALENCE

LARGEST_SMILES = 1000  # atoms: RDKit writes SMILES recursively
BONDS = {name.lower(): kind for name, kind in Chem.BondType.names.items() if name != "OTHER"}
HYDROGEN_TRIES = 64
MATCH_STEPS = 200_000

Edges = Sequence[Sequence[int]]


@cache
def _atomic_numbers() -> dict[str, int]:
    table = Chem.GetPeriodicTable()
    return {table.GetElementSymbol(number): number for number in range(1, 119)}


def are_elements(types: Iterable[str]) -> bool:
    return set(types) <= _atomic_numbers().keys()


def are_bonds(types: Iterable[str]) -> bool:
    return set(types) <= BONDS.keys()


def molecule(types: Sequence[str], edges: Edges, bonds: Sequence[str] | None = None) -> Chem.Mol:
    """The atoms joined by these bonds, or else by single ones, unchecked. A type that is no element is a dummy atom."""
    built = Chem.RWMol()
    for name in types:
        built.AddAtom(Chem.Atom(_atomic_numbers().get(name, 0)))
    named = zip(edges, ["single"] * len(edges) if bonds is None else bonds, strict=True)
    for (u, v), bond in sorted({(min(edge), max(edge)): bond for edge, bond in named if edge[0] != edge[1]}.items()):
        built.AddBond(u, v, BONDS[bond])
    return built.GetMol()


def fragment(types: Sequence[str], edges: Edges, bonds: Sequence[str] | None = None) -> Chem.Mol:
    """A piece of a molecule, whose open valences no hydrogen fills. Without `bonds` they are of any kind."""
    built = molecule(types, edges, ["unspecified"] * len(edges) if bonds is None else bonds)
    for atom in built.GetAtoms():
        atom.SetNoImplicit(True)
    built.UpdatePropertyCache(strict=False)
    Chem.FastFindRings(built)
    return built


def pattern(types: Sequence[str], edges: Edges, bonds: Sequence[str] | None = None) -> str | None:
    """A fragment in SMILES notation, with `~` for a bond of unknown kind."""
    if not 0 < len(types) <= LARGEST_SMILES:
        return None
    built = fragment(types, edges, bonds)
    symbols = [_symbol(atom) for atom in built.GetAtoms()]
    return Chem.MolFragmentToSmiles(built, list(range(len(types))), atomSymbols=symbols)


def _symbol(atom: Chem.Atom) -> str:
    symbol = atom.GetSymbol().lower() if atom.GetIsAromatic() else atom.GetSymbol()
    return symbol if symbol in ("*", *"BCNOPSFIbcnops", "Cl", "Br") else f"[{symbol}]"


def compound(types: Sequence[str], edges: Edges, bonds: Sequence[str]) -> Chem.Mol | None:
    """The molecule with these bonds, or None if there is none.

    Labelled graphs hold no charges or hydrogens, so the two that bonds imply are put back: the charges of a nitrogen
    with four bonds, as in a nitro group, and the fewest hydrogens on aromatic nitrogens that close their rings.
    """
    if not 0 < len(types) <= LARGEST_SMILES or not are_elements(types) or any(u == v for u, v in edges):
        return None
    built = molecule(types, edges, bonds)
    Chem.FastFindRings(built)
    if any(bond.GetIsAromatic() and not bond.IsInRing() for bond in built.GetBonds()):
        return None
    nitrogens = [atom for atom in built.GetAtoms() if atom.GetSymbol() == "N"]
    for atom in nitrogens:
        _charge(atom)
    bare = [atom.GetIdx() for atom in nitrogens if atom.GetIsAromatic() and atom.GetDegree() == 2]
    for chosen in islice(chain.from_iterable(combinations(bare, n) for n in range(len(bare) + 1)), HYDROGEN_TRIES):
        tried = Chem.Mol(built)
        for index in chosen:
            tried.GetAtomWithIdx(index).SetNumExplicitHs(1)
        with rdBase.BlockLogs(), suppress(ValueError, RuntimeError):
            Chem.SanitizeMol(tried)
            return tried
    return None


def _charge(nitrogen: Chem.Atom) -> None:
    oxides = [
        other
        for bond in nitrogen.GetBonds()
        if (other := bond.GetOtherAtom(nitrogen)).GetSymbol() == "O"
        if other.GetDegree() == 1 and bond.GetBondType() == Chem.BondType.SINGLE
    ]
    valence = sum(bond.GetBondTypeAsDouble() for bond in nitrogen.GetBonds())
    if valence == 4 and (oxides or not nitrogen.GetIsAromatic()):
        nitrogen.SetFormalCharge(1)
        for oxygen in oxides[:1]:
            oxygen.SetFormalCharge(-1)


def smiles(types: Sequence[str], edges: Edges, bonds: Sequence[str] | None = None) -> str | None:
    """The canonical SMILES of an undirected graph, or None unless it is a molecule whose valences are allowed.

    A skeleton's has every bond single, and so names some other compound.
    """
    if bonds is not None:
        return None if (built := compound(types, edges, bonds)) is None else Chem.MolToSmiles(built)
    if not 0 < len(types) <= LARGEST_SMILES or not are_elements(types) or any(u == v for u, v in edges):
        return None
    built = molecule(types, edges)
    if any(atom.GetDegree() > VALENCE.get(atom.GetSymbol(), len(types)) for atom in built.GetAtoms()):
        return None
    with rdBase.BlockLogs():
        failed = Chem.SanitizeMol(built, Chem.SanitizeFlags.SANITIZE_PROPERTIES, catchErrors=True)
    return None if failed else Chem.MolToSmiles(built)


def read(text: str) -> Chem.Mol | None:
    with rdBase.BlockLogs():
        return Chem.MolFromSmiles(text)


def numbered(mol: Chem.Mol, types: Sequence[str], edges: Edges, bonds: Sequence[str]) -> Chem.Mol | None:
    """The molecule with atom i as the graph's node i, and hydrogens as the graph has them. None if it is not that."""
    with rdBase.BlockLogs():
        forms = (form(mol) for form in (Chem.Mol, lambda whole: Chem.RemoveAllHs(whole, False), Chem.AddHs))
        same = next((form for form in forms if form.GetNumAtoms() == len(types)), None)
    if same is None:
        return None
    same.UpdatePropertyCache(strict=False)
    built = molecule(types, edges, bonds)
    ours, theirs = _labelled(built), _labelled(same)
    if ours.nodes() == theirs.nodes() and set(ours.weighted_edge_list()) == set(theirs.weighted_edge_list()):
        return same
    for edge_matcher in (lambda a, b: a == b, None):  # RDKit may find a ring aromatic that the graph does not
        maps = rx.vf2_mapping(
            ours, theirs, lambda a, b: a == b or 0 in (a, b), edge_matcher, id_order=False, call_limit=MATCH_STEPS
        )
        if (found := next(maps, None)) is not None:
            return Chem.RenumberAtoms(same, [found[node] for node in range(len(types))])
    return None


def _labelled(mol: Chem.Mol) -> rx.PyGraph:
    graph = rx.PyGraph()
    graph.add_nodes_from([atom.GetAtomicNum() for atom in mol.GetAtoms()])
    for bond in mol.GetBonds():
        u, v = sorted((bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()))
        graph.add_edge(u, v, int(bond.GetBondType()))
    return graph
