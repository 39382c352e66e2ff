"""Molecules as the rows that a model reads, with as few calls to RDKit as can be.

Where an atom's row follows from its element, charge, hydrogens, degree, radicals, hybridisation, aromaticity and being
in a ring, and a bond's from its type and conjugation, the featuriser is asked once for each such label.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from rdkit import Chem

from gnnx.engines.problem import Problem
from gnnx.engines.sharing.scorer import shared
from gnnx.errors import InputError
from gnnx.graphs.batch import Batch, Rows, Scorer
from gnnx.graphs.derivatives import Derivation, DerivedSpace
from gnnx.graphs.graph import Floats, Graph
from gnnx.network.goal import Goal


@dataclass(frozen=True, eq=False)
class MoleculeProblem(Problem):
    """A problem over a `DerivedSpace`. Its models read the featuriser's rows: `sized` has one for each size, if any.

    `tabular` says that the featuriser has `atom_row` and `bond_row`, and that no hydrogen is an atom.
    """

    featuriser: Any = None
    tabular: bool = False
    sized: Mapping[int, Scorer] = field(default_factory=dict)

    def rows(self, graph: Graph) -> Batch:
        assert isinstance(self.space, DerivedSpace)
        return self.featuriser(self.space.family.smiles(graph.derivation))

    def score(self, goal: Goal, graph: Graph) -> float:
        rows = self.rows(graph)
        model = self.sized.get(int(rows.node_ptr[-1]), self.model)
        return float(goal.value(*model(rows), self.space.edge_count(graph.adjacency))[0])

    def as_input(self, graph: Graph) -> Graph:
        """The graph as the model sees it. A hash of its row labels each edge."""
        rows, reads = self.rows(graph), not self.traced or self.network.reads_edges
        labels = [hash(tuple(row)) % 2**20 for row in rows.edges.values.tolist()] if rows.edges and reads else None
        return Graph.from_edges(rows.nodes.values, rows.arcs.T.tolist(), False, labels)


class Typed(NamedTuple):
    """The label of each atom and bond. `ends` has each bond's two atoms in turn."""

    atoms: list[int]
    bonds: list[int]
    ends: list[int]


class LabelTable:
    """Numbers the labels as they come. It raises ValueError for one that the featuriser has no row for."""

    def __init__(self, featuriser: Any) -> None:
        self.featuriser = featuriser
        self.numbers: dict[tuple[Any, ...], int] = {}
        self.atom_rows: list[Any] = []
        self.bond_rows: list[Any] = []
        self.conjugated: list[bool] = []

    def atom(self, a: Chem.Atom) -> int:
        key = (
            *(a.GetAtomicNum(), a.GetFormalCharge(), a.GetTotalNumHs(), a.GetDegree(), a.GetNumRadicalElectrons()),
            *(a.GetHybridization(), a.GetIsAromatic(), a.IsInRing()),
        )
        if (number := self.numbers.get(key)) is None:
            self.atom_rows.append(self.featuriser.atom_row(a))
            number = self.numbers[key] = len(self.atom_rows) - 1
        return number

    def bond(self, bond: Chem.Bond) -> int:
        key = bond.GetBondType(), bond.GetIsConjugated()
        if (number := self.numbers.get(key)) is None:
            self.bond_rows.append(self.featuriser.bond_row(bond))
            self.conjugated.append(key[1])
            number = self.numbers[key] = len(self.bond_rows) - 1
        return number

    def typed(self, mol: Chem.Mol) -> Typed:
        bonds = list(map(mol.GetBondWithIdx, range(mol.GetNumBonds())))
        ends = [end for bond in bonds for end in (bond.GetBeginAtomIdx(), bond.GetEndAtomIdx())]
        atoms = map(mol.GetAtomWithIdx, range(mol.GetNumAtoms()))
        return Typed(list(map(self.atom, atoms)), list(map(self.bond, bonds)), ends)

    def batch(self, molecules: list[Typed]) -> Batch:
        featuriser, (atoms, bonds, ends) = self.featuriser, map(_joined, zip(*molecules, strict=True))
        starts = np.cumsum([0, *(len(each.atoms) for each in molecules)])
        pairs = ends.reshape(-1, 2) + np.repeat(starts[:-1], [len(each.bonds) for each in molecules])[:, None]
        table = np.array(self.bond_rows, dtype=featuriser.edge_dtype).reshape(
            len(self.bond_rows), featuriser.edge_width
        )
        edges = Rows(table, np.repeat(bonds, 2)) if featuriser.edge_width else None
        nodes = Rows(np.array(self.atom_rows, dtype=featuriser.dtype), atoms)
        return Batch(starts, nodes, np.stack([pairs.ravel(), pairs[:, ::-1].ravel()]), edges)


def _joined(lists: Iterable[list[int]]) -> Any:
    whole: list[int] = []
    for each in lists:
        whole += each
    return np.array(whole, dtype=np.int64)


class Pending(NamedTuple):
    derivation: Derivation
    rows: Typed | Batch
    bonds: int


class Scoring:
    """Turns molecules into rows, and scores many at once."""

    def __init__(self, problem: MoleculeProblem, goal: Goal) -> None:
        self.problem, self.goal = problem, goal
        self.labels = LabelTable(problem.featuriser) if problem.tabular else None
        self.scorers = {id(model): shared(model) for model in (problem.model, *problem.sized.values())}

    def pending(self, derivation: Derivation, mol: Chem.Mol) -> Pending | None:
        """None for a molecule that the model has no rows for, such as one with a bond that the data lacks."""
        try:
            rows = self.labels.typed(mol) if self.labels else self.problem.featuriser(Chem.MolToSmiles(mol))
        except InputError:
            raise
        except ValueError:
            return None
        return Pending(derivation, rows, mol.GetNumBonds())

    def values(self, molecules: list[Pending]) -> Floats:
        problem, groups, values = self.problem, defaultdict(list), np.zeros(len(molecules))
        for index, (_, rows, _) in enumerate(molecules):
            size = len(rows.atoms) if isinstance(rows, Typed) else int(rows.node_ptr[-1])
            groups[id(problem.sized.get(size, problem.model))].append(index)
        for model, indices in groups.items():
            parts: list[Any] = [molecules[index].rows for index in indices]
            batch = self.labels.batch(parts) if self.labels else Batch.join(parts)
            edges = np.array([molecules[index].bonds for index in indices])
            values[indices] = self.goal.value(*self.scorers[model](batch), edges)
        return values
