"""From a SMILES string to the rows that a model reads. Only the user's own function imports torch."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from gnnx.data.arrays import graph_arrays
from gnnx.data.labels import quoted
from gnnx.data.naming import Order
from gnnx.data.smiles import Hydrogens, atoms_and_bonds, bond_name, read_molecule
from gnnx.errors import InputError
from gnnx.fingerprint import fingerprint
from gnnx.graphs.batch import Batch, Rows
from gnnx.spec.dataset import DatasetSpec

if TYPE_CHECKING:
    from gnnx.usercode import UserFunction

Row = tuple[int, ...]


class Featuriser(ABC):
    """It pickles, so that workers can run it."""

    hydrogens: Hydrogens = "written"

    @property
    @abstractmethod
    def kind(self) -> str:
        """`elements`, `pyg`, `ogb` or `function`."""

    @property
    @abstractmethod
    def fingerprint(self) -> str: ...

    @abstractmethod
    def __call__(self, smiles: str) -> Batch:
        """One graph. Raises ValueError, with the cause, for a molecule that has no rows."""

    def molecule(self, smiles: str) -> Any:
        """RDKit's reading of the string. Raises ValueError with the cause."""
        return read_molecule(smiles, self.hydrogens)


class AtomFeaturiser(Featuriser):
    """Each atom and each bond has a row of its own. The sizes count the values of each integer column."""

    dtype: type = np.int64
    edge_dtype: type = np.int64

    @property
    def node_sizes(self) -> Row | None:
        return None

    @property
    def edge_sizes(self) -> Row | None:
        return None

    @property
    @abstractmethod
    def edge_width(self) -> int:
        """0 where the model is given no bonds' rows."""

    @abstractmethod
    def atom_row(self, atom: Any) -> Row: ...

    @abstractmethod
    def bond_row(self, bond: Any) -> Row: ...

    def __call__(self, smiles: str) -> Batch:
        return self.of(self.molecule(smiles))

    def of(self, mol: Any) -> Batch:
        """The graph of a sanitised RDKit molecule, with its arcs sorted by source and then target."""
        atoms, bonds, ends = atoms_and_bonds(mol, self.hydrogens != "none")
        arcs = sorted(arc for i, (u, v) in enumerate(ends) for arc in ((u, v, i), (v, u, i)))
        listed = np.array(arcs, dtype=np.int64).reshape(-1, 3).T
        table: NDArray[Any] = np.array([self.bond_row(bond) for bond in bonds], dtype=self.edge_dtype)
        edges = Rows(table.reshape(-1, self.edge_width), listed[2]) if self.edge_width else None
        nodes = Rows.of(np.array([self.atom_row(atom) for atom in atoms], dtype=self.dtype))
        return Batch(np.array([0, len(atoms)]), nodes, listed[:2], edges)


@dataclass(frozen=True, eq=False)
class ElementFeaturiser(AtomFeaturiser):
    """One-hot elements, and one-hot bond types unless `bonds` is None."""

    atoms: Order
    bonds: Order | None
    hydrogens: Hydrogens = "none"

    dtype = edge_dtype = np.float64

    @property
    def kind(self) -> str:
        return "elements"

    @property
    def fingerprint(self) -> str:
        return fingerprint((self.atoms, self.bonds, self.hydrogens))

    @property
    def edge_width(self) -> int:
        return len(self.bonds.names) if self.bonds else 0

    def atom_row(self, atom: Any) -> Row:
        return _one_hot(self.atoms, atom.GetSymbol(), "node_types")

    def bond_row(self, bond: Any) -> Row:
        return _one_hot(self.bonds, bond_name(bond), "edge_types") if self.bonds else ()


def _one_hot(order: Order, label: str, key: str) -> Row:
    if (column := order.positions.get(label, order.rest)) < 0:
        raise ValueError(f"{key} has no column for the type {quoted(label)}")
    return tuple(int(i == column) for i in range(len(order.names)))


@dataclass(frozen=True)
class _Column:
    """A property of an atom or bond, coded by its place among `values`. If `open`, one more code takes the rest."""

    getter: str
    values: Sequence[object]
    open: bool = False

    @cached_property
    def _codes(self) -> Mapping[object, int]:
        return {value: code for code, value in enumerate(self.values)}

    def code(self, item: Any) -> int:
        value = getattr(item, self.getter)()
        value = value if type(value) in (int, bool) else str(value)
        if value not in self._codes and not self.open:
            raise ValueError(f"the featuriser has no code for {value}, which RDKit's {self.getter} gives")
        return self._codes.get(value, len(self.values))


def _words(text: str, prefix: str = "") -> tuple[str, ...]:
    return tuple(prefix + word for word in text.split())


_FLAG = (False, True)
_CHIRAL = _words("UNSPECIFIED TETRAHEDRAL_CW TETRAHEDRAL_CCW OTHER", "CHI_")
_PYG_CHIRAL = _CHIRAL + _words("TETRAHEDRAL ALLENE SQUAREPLANAR TRIGONALBIPYRAMIDAL OCTAHEDRAL", "CHI_")
_PYG_BONDS = _words(
    "UNSPECIFIED SINGLE DOUBLE TRIPLE QUADRUPLE QUINTUPLE HEXTUPLE ONEANDAHALF TWOANDAHALF THREEANDAHALF FOURANDAHALF "
    "FIVEANDAHALF AROMATIC IONIC HYDROGEN THREECENTER DATIVEONE DATIVE DATIVEL DATIVER OTHER ZERO"
)
_ATOM_COLUMNS = {
    "pyg": (
        _Column("GetAtomicNum", range(119)),
        _Column("GetChiralTag", _PYG_CHIRAL),
        _Column("GetTotalDegree", range(11)),
        _Column("GetFormalCharge", range(-5, 7)),
        _Column("GetTotalNumHs", range(9)),
        _Column("GetNumRadicalElectrons", range(5)),
        _Column("GetHybridization", _words("UNSPECIFIED S SP SP2 SP3 SP3D SP3D2 OTHER")),
        _Column("GetIsAromatic", _FLAG),
        _Column("IsInRing", _FLAG),
    ),
    "ogb": (
        _Column("GetAtomicNum", range(1, 119), open=True),
        _Column("GetChiralTag", _CHIRAL, open=True),
        _Column("GetTotalDegree", range(11), open=True),
        _Column("GetFormalCharge", range(-5, 6), open=True),
        _Column("GetTotalNumHs", range(9), open=True),
        _Column("GetNumRadicalElectrons", range(5), open=True),
        _Column("GetHybridization", _words("SP SP2 SP3 SP3D SP3D2"), open=True),
        _Column("GetIsAromatic", _FLAG),
        _Column("IsInRing", _FLAG),
    ),
}
_BOND_COLUMNS = {
    "pyg": (
        _Column("GetBondType", _PYG_BONDS),
        _Column("GetStereo", _words("NONE ANY Z E CIS TRANS", "STEREO")),
        _Column("GetIsConjugated", _FLAG),
    ),
    "ogb": (
        _Column("GetBondType", _words("SINGLE DOUBLE TRIPLE AROMATIC"), open=True),
        _Column("GetStereo", _words("NONE Z E CIS TRANS ANY", "STEREO")),
        _Column("GetIsConjugated", _FLAG),
    ),
}


@dataclass(frozen=True)
class LibraryFeaturiser(AtomFeaturiser):
    """The rows of `torch_geometric.utils.from_smiles`, or of `ogb.utils.smiles2graph`."""

    library: Literal["pyg", "ogb"]
    with_bonds: bool = True
    dtype: type = np.int64
    edge_dtype: type = np.int64

    @property
    def kind(self) -> str:
        return self.library

    @property
    def fingerprint(self) -> str:
        return f"{self.library} {self.with_bonds} {self.dtype} {self.edge_dtype}"

    @property
    def node_sizes(self) -> Row:
        return tuple(len(column.values) + column.open for column in _ATOM_COLUMNS[self.library])

    @property
    def edge_sizes(self) -> Row | None:
        return tuple(len(column.values) + column.open for column in self._bond_columns) or None

    @property
    def edge_width(self) -> int:
        return len(self._bond_columns)

    @property
    def _bond_columns(self) -> tuple[_Column, ...]:
        return _BOND_COLUMNS[self.library] if self.with_bonds else ()

    def atom_row(self, atom: Any) -> Row:
        return tuple([column.code(atom) for column in _ATOM_COLUMNS[self.library]])

    def bond_row(self, bond: Any) -> Row:
        return tuple([column.code(bond) for column in self._bond_columns])


@dataclass(frozen=True, eq=False)
class FunctionFeaturiser(Featuriser):
    """The user's function from a SMILES string to a PyG `Data`."""

    function: "UserFunction"
    with_bonds: bool = True

    @property
    def kind(self) -> str:
        return "function"

    @property
    def fingerprint(self) -> str:
        return f"{self.function.fingerprint} {self.with_bonds}"

    def __call__(self, smiles: str) -> Batch:
        graph = self.described(smiles)[0]
        return graph if graph.arcs.size else replace(graph, edges=self._no_bonds)

    def described(self, smiles: str) -> tuple[Batch, frozenset[str]]:
        """The graph as the function gave it, and which of `x` and `edge_attr` were vectors."""
        try:
            return graph_arrays(self.function(smiles), self.with_bonds, need_x=True)
        except InputError as error:
            raise FunctionError(str(error)) from error
        except ValueError as error:
            raise FunctionError(f"{self.function.place} did not return a graph: {error}") from error

    @cached_property
    def _no_bonds(self) -> Rows | None:
        """An empty `edge_attr` seldom has the width and type of a full one."""
        edges = self.described("CC")[0].edges
        return None if edges is None else Rows.of(edges.table[:0])


class FunctionError(InputError, ValueError):
    """The user's function failed on a molecule."""


def featuriser_of(spec: DatasetSpec) -> Featuriser | None:
    """The one that `features` names. The caller has checked that code is allowed."""
    with_bonds = spec.edge_features != "none"
    if spec.code is not None:
        from gnnx import usercode

        return FunctionFeaturiser(usercode.UserFunction(usercode.load(spec.code)), with_bonds)
    return LibraryFeaturiser("pyg" if spec.features == "pyg" else "ogb", with_bonds) if spec.has_featuriser else None
