"""Encoders for molecules whose input rows are no table of their labels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from rdkit import Chem

from gnnx.errors import InputError
from gnnx.graphs.batch import Batch, Rows, TableEncoder
from gnnx.graphs.environments import Labelled
from gnnx.graphs.graph import Ints
from gnnx.graphs.molecules import Molecules
from gnnx.graphs.rings import Skeleton


def labels_of(one_hot: Rows) -> Ints:
    return one_hot.table.argmax(axis=1)[one_hot.labels]


def labelled_graphs(batch: Batch) -> list[Labelled]:
    """Each undirected graph of a batch whose rows are one-hot or constant."""
    labels, (sources, targets) = labels_of(batch.nodes).tolist(), batch.arcs
    once = np.flatnonzero(sources < targets)
    marks = np.zeros(len(once), dtype=np.int64) if batch.edges is None else labels_of(batch.edges)[once]
    ends = batch.arcs[:, once] - batch.node_ptr[batch.owner[sources[once]]]
    edges, edge_labels = list(zip(*ends.tolist(), strict=True)), marks.tolist()
    nodes, arcs = batch.node_ptr.tolist(), np.searchsorted(once, batch.arc_ptr).tolist()
    return [
        Labelled(Skeleton(end - start, edges[first:last]), labels[start:end], edge_labels[first:last])
        for start, end, first, last in zip(nodes, nodes[1:], arcs, arcs[1:], strict=False)
    ]


@dataclass(frozen=True, eq=False)
class SmilesEncoder:
    """Gives each molecule's canonical SMILES to a featuriser.

    A graph that is no molecule gets the rows of `stand_in`. Its score means nothing, and no ledger keeps it.
    """

    molecules: Molecules
    featuriser: Callable[[str], Batch]
    stand_in: Batch

    def __call__(self, batch: Batch) -> Batch:
        read = map(self.molecules.read, labelled_graphs(batch))
        return Batch.join([self.stand_in if mol is None else self._rows(Chem.MolToSmiles(mol)) for mol in read])

    def _rows(self, smiles: str) -> Batch:
        try:
            return self.featuriser(smiles)
        except ValueError as error:
            raise InputError(f"the allowed molecule {smiles} cannot be featurised: {error}") from error


@dataclass(frozen=True, eq=False)
class HydrogenEncoder:
    """Adds `hydrogens[label]` nodes at each atom. The last rows of `tables` are those of a hydrogen and of its bond."""

    tables: TableEncoder
    hydrogens: Ints

    def __call__(self, batch: Batch) -> Batch:
        assert self.tables.nodes is not None and batch.edges is not None
        labels = labels_of(batch.nodes)
        room = 1 + self.hydrogens[labels]
        starts = np.concatenate([[0], np.cumsum(room)])
        nodes, atoms = np.full(starts[-1], len(self.tables.nodes) - 1), np.repeat(starts[:-1], room)
        nodes[starts[:-1]] = labels
        added = np.flatnonzero(atoms != np.arange(len(atoms)))
        arcs = np.hstack([starts[batch.arcs], [atoms[added], added], [added, atoms[added]]])
        order, edges = np.lexsort(arcs[::-1]), None
        if (table := self.tables.edges) is not None:
            edges = Rows(table, np.append(labels_of(batch.edges), np.full(2 * len(added), len(table) - 1))[order])
        return Batch(starts[batch.node_ptr], Rows(self.tables.nodes, nodes), arcs[:, order], edges)
