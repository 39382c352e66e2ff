"""Spaces of molecules that are made from one: they have no one size, and each carries the steps that made it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from rdkit import Chem

from gnnx.graphs.graph import Graph
from gnnx.graphs.space import GraphSpace

Derivation = tuple[tuple[int, ...], ...]


class Family(ABC):
    """The molecules that some steps make. It is a constraint on graphs that come from `graph_of`."""

    invariant = False

    @abstractmethod
    def molecule(self, derivation: Derivation) -> Chem.Mol | None:
        """As RDKit reads its canonical SMILES, or None if the steps are not allowed or make no valid molecule."""

    def admits(self, graph: Graph) -> bool:
        mol = self.molecule(graph.derivation)
        if mol is None:
            return False
        made = graph_of(mol)
        return np.array_equal(made.features, graph.features) and np.array_equal(made.edge_labels, graph.edge_labels)  # type: ignore[arg-type]

    def smiles(self, derivation: Derivation) -> str:
        return str(Chem.MolToSmiles(self.molecule(derivation)))


def graph_of(mol: Chem.Mol, derivation: Derivation = ()) -> Graph:
    """Two molecules are the same just if these graphs are isomorphic."""
    atoms = map(mol.GetAtomWithIdx, range(mol.GetNumAtoms()))
    rows = [(a.GetAtomicNum(), a.GetFormalCharge(), a.GetTotalNumHs(), a.GetIsAromatic()) for a in atoms]
    bonds = [mol.GetBondWithIdx(index) for index in range(mol.GetNumBonds())]
    ends = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds]
    return replace(
        Graph.from_edges(rows, ends, True, [int(bond.GetBondType()) for bond in bonds]), derivation=derivation
    )


@dataclass(frozen=True)
class DerivedSpace(GraphSpace):
    """The molecules of a family, its first constraint, that obey the rest. Those have `admits_molecule`.

    Counts, degrees and patterns speak of types. `type_of[z]` is that of the element with atomic number z, and -1
    for an element that the model does not see. `nodes` is the most atoms that a molecule may have.
    """

    type_of: tuple[int, ...] = ()

    @property
    def family(self) -> Family:
        assert isinstance(self.constraints[0], Family)
        return self.constraints[0]

    def contains(self, graph: Graph) -> bool:
        if not self.family.admits(graph):
            return False
        mol = self.family.molecule(graph.derivation)
        rules: tuple[Any, ...] = self.constraints[1:]
        return self._obeys_types(graph) and all(rule.admits_molecule(mol) for rule in rules)

    def _obeys_types(self, graph: Graph) -> bool:
        types = np.take(self.type_of, graph.features[:, 0].astype(np.int64))
        seen = np.flatnonzero(types >= 0)
        typed = Graph(graph.adjacency[np.ix_(seen, seen)], np.eye(self.features.width)[types[seen]])
        fields = {name: getattr(self, name) for name in GraphSpace.__dataclass_fields__}
        fields.update(nodes=len(seen), constraints=())
        return len(seen) > 0 and GraphSpace(**fields).contains(typed)
