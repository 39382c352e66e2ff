"""Compounds as graphs: atoms are nodes labelled by element, and bonds are edges labelled by type."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gnnx.data.arrays import joined_rows
from gnnx.data.dataset import Skipped, pointers
from gnnx.data.featurisers import AtomFeaturiser, Featuriser, FunctionFeaturiser
from gnnx.data.labels import Labels
from gnnx.data.naming import OTHER
from gnnx.data.raw import Carried, RawGraphs, both_ways
from gnnx.data.reading import choose_features
from gnnx.data.smiles import Hydrogens, atoms_and_bonds, bond_name, bond_names, elements, read_molecule
from gnnx.events import Emit, Step
from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Ints
from gnnx.spec.dataset import DatasetSpec


@dataclass(frozen=True)
class Compound:
    """An entry of a file. `place` says where it is, and `fault` why it cannot be used."""

    place: str
    smiles: str
    label: str
    name: str = ""
    fault: str | None = None


@dataclass(frozen=True)
class MolecularGraph:
    """A symbol for each node and a bond type for each arc, with the featuriser's graph if there is one."""

    atoms: list[str]
    arcs: Ints
    bonds: list[str]
    rows: Batch | None = None
    flat: frozenset[str] = frozenset()


def molecular_graph(smiles: str, hydrogens: Hydrogens = "none", featuriser: Featuriser | None = None) -> MolecularGraph:
    """Raises ValueError with the cause."""
    mol = read_molecule(smiles, featuriser.hydrogens if featuriser else hydrogens)
    if isinstance(featuriser, AtomFeaturiser):
        return _labelled(mol, featuriser.of(mol), frozenset())
    if isinstance(featuriser, FunctionFeaturiser):
        return _labelled(mol, *featuriser.described(smiles.strip()))
    atoms, bonds, ends = atoms_and_bonds(mol, hydrogens != "none")
    names = [name for name in map(bond_name, bonds) for _ in range(2)]
    return MolecularGraph([atom.GetSymbol() for atom in atoms], both_ways(ends), names)


def _labelled(mol: Any, rows: Batch, flat: frozenset[str]) -> MolecularGraph:
    """Label a featuriser's graph, whichever hydrogens it keeps. A node that is no atom in RDKit's order is `*`."""
    from rdkit import Chem

    size, arcs = int(rows.node_ptr[-1]), [(min(arc), max(arc)) for arc in rows.arcs.T.tolist()]
    mol = Chem.AddHs(mol) if size >= mol.GetNumAtoms(onlyExplicit=False) > mol.GetNumAtoms() else mol
    atoms, bonds, ends = atoms_and_bonds(mol, size >= mol.GetNumAtoms())
    if len(atoms) > size or not set(ends) <= set(arcs):
        atoms, bonds, ends = [], [], []
    named = dict(zip(ends, map(bond_name, bonds), strict=True))
    symbols = [atom.GetSymbol() for atom in atoms] + ["*"] * (size - len(atoms))
    return MolecularGraph(symbols, rows.arcs, [named.get(arc, OTHER) for arc in arcs], rows, flat)


def read_molecules(
    source: str, compounds: Sequence[Compound], spec: DatasetSpec, featuriser: Featuriser | None, emit: Emit
) -> RawGraphs:
    """A position counts the compounds. One that cannot be read is skipped."""
    if featuriser is None:
        choose_features("features", spec.features, source, labels=True, attributes=False)
        choose_features("edge_features", spec.edge_features, source, labels=True, attributes=False)
    task = f"Reading {Path(source).name}"
    graphs, skipped = {}, []
    for position, compound in enumerate(compounds):
        if position % 500 == 0:
            emit(Step(task, position, len(compounds)))
        try:
            if compound.fault:
                raise ValueError(compound.fault)
            graphs[position] = molecular_graph(compound.smiles, spec.hydrogens or "none", featuriser)
        except ValueError as error:
            skipped.append(Skipped(position, compound.place, str(error)))
    emit(Step(task, len(compounds), len(compounds)))
    held = list(graphs.values())
    sizes = np.array([len(graph.atoms) for graph in held], dtype=np.int64)
    arcs = [graph.arcs + start for graph, start in zip(held, pointers(sizes), strict=False)]
    atoms = Labels.of((atom for graph in held for atom in graph.atoms), order=elements())
    bonds = Labels.of(bond for graph in held for bond in graph.bonds)
    node_rows, edge_rows = _rows({f"{source}, {compounds[at].place}": graph for at, graph in graphs.items()})
    as_graphs = spec.features == "degree"
    return RawGraphs(
        source=source,
        sizes=sizes,
        arcs=np.hstack([both_ways([]), *arcs]),
        labels=Labels.of(compounds[position].label for position in graphs),
        positions=np.array(list(graphs), dtype=np.int64),
        place=lambda position: compounds[position].place,
        nodes=Carried() if as_graphs else Carried(atoms, node_rows, vocabulary=elements()),
        edges=Carried(bonds, edge_rows, vocabulary=bond_names()),
        skipped=tuple(skipped),
        smiles=None if as_graphs else [compound.smiles.strip() for compound in compounds],
        names=[compound.name for compound in compounds] if any(compound.name for compound in compounds) else None,
        featuriser=featuriser,
        flat=frozenset().union(*(graph.flat for graph in held)),
    )


def _rows(graphs: dict[str, MolecularGraph]) -> tuple[NDArray[Any] | None, NDArray[Any] | None]:
    batches = {place: graph.rows for place, graph in graphs.items() if graph.rows is not None}
    return joined_rows(batches) if batches else (None, None)
