"""An answer's graph as results write it, and the changes that made it."""

from collections.abc import Sequence

import numpy as np
from rdkit import Chem

from gnnx.data.dataset import Dataset
from gnnx.data.smiles import bond_name
from gnnx.graphs.batch import Batch
from gnnx.graphs.derivatives import Derivation
from gnnx.graphs.edits import EditBall, marks_of
from gnnx.graphs.graph import Graph
from gnnx.graphs.molecule_edits import ADD_NODE, ORDERS, REMOVE_NODE, RETYPE, Edit, Edited, MoleculeBall
from gnnx.graphs.scaffolds import Scaffold
from gnnx.results.graph import ResultGraph
from gnnx.results.near import Change


def graph_changes(ball: EditBall, graph: Graph, types: Sequence[str] | None, edge_types: Sequence[str]) -> list[Change]:
    before, after, changes = ball.marks, marks_of(graph), []
    names = (None, *edge_types) if edge_types else (None, None)
    for u, v in np.argwhere(np.triu(before != after) if ball.undirected else before != after).tolist():
        if before[u, v]:
            changes.append(Change(kind="remove-edge", nodes=[u, v], before=names[before[u, v]]))
        if after[u, v]:
            changes.append(Change(kind="add-edge", nodes=[u, v], after=names[after[u, v]]))
    old, new = (ball.features.types_of(each.features) for each in (ball.source, graph))
    for node in np.flatnonzero(old != new).tolist() if types else ():
        changes.append(Change(kind="retype", nodes=[node], before=types[old[node]], after=types[new[node]]))  # type: ignore[index]
    return changes


def molecule_changes(ball: MoleculeBall, derivation: Derivation) -> list[Change]:
    """In an order in which each leaves a valid molecule."""
    return [_change(ball.replay(derivation[:count]), Edit(*step)) for count, step in enumerate(derivation)]  # type: ignore[arg-type]


def _change(parent: Edited, edit: Edit) -> Change:
    node, symbol = parent.numbers[edit.atom], parent.mol.GetAtomWithIdx(edit.atom).GetSymbol()
    if edit.name == REMOVE_NODE:
        return Change(kind="remove-node", nodes=[node], before=symbol)
    if edit.name == RETYPE:
        return Change(kind="retype", nodes=[node], before=symbol, after=Chem.Atom(edit.value).GetSymbol())
    if edit.name == ADD_NODE:
        return Change(kind="add-node", nodes=[node, parent.free], after=Chem.Atom(edit.value).GetSymbol())
    before = bond_name(parent.mol.GetBondBetweenAtoms(edit.atom, edit.other))
    nodes = sorted((node, parent.numbers[edit.other]))
    return Change(kind="retype-edge", nodes=nodes, before=before, after=ORDERS[edit.value].name.lower())


def scaffold_changes(scaffold: Scaffold, derivation: Derivation) -> list[Change]:
    filled = zip(scaffold.places, scaffold.choices, derivation[0], strict=True)
    return [Change(kind="substitute", place=place, after=choices[chosen]) for place, choices, chosen in filled]


def written_molecule(mol: Chem.Mol, rows: Batch, dataset: Dataset) -> ResultGraph:
    """`rows` is the model's input."""
    ends = ((bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), bond_name(bond)) for bond in mol.GetBonds())
    bonds = sorted((min(u, v), max(u, v), name) for u, v, name in ends)
    made = ResultGraph(
        node_types=[atom.GetSymbol() for atom in mol.GetAtoms()],
        edges=[(u, v) for u, v, _ in bonds],
        edge_types=[name for _, _, name in bonds],
        smiles=Chem.MolToSmiles(mol),
    )
    made.use_columns(dataset.node_types or (), dataset.edge_types)
    made.use_rows(rows, dataset.flat)
    return made
