"""Learns `environments` and `rings` from a dataset, and says what the labels of such a space stand for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem

from gnnx.data.dataset import Dataset
from gnnx.data.featurisers import AtomFeaturiser
from gnnx.data.smiles import bond_name
from gnnx.errors import Key, SpecError
from gnnx.graphs.batch import Encoder, TableEncoder
from gnnx.graphs.environments import Environments, Labelled
from gnnx.graphs.graph import Bools, Graph
from gnnx.graphs.isomorphism import isomorphic
from gnnx.graphs.molecule_encoders import HydrogenEncoder, SmilesEncoder, labelled_graphs
from gnnx.graphs.molecules import SINGLE, AtomLabel, Molecules, Smarts, atom_labels, bond_specimen, plain
from gnnx.graphs.rings import Rings, Skeleton
from gnnx.graphs.space import Constraint, Features, GraphSpace
from gnnx.spec.checks.graph import FEATURES, GRAPH
from gnnx.spec.graph import GraphSpec, SmartsPattern
from gnnx.spec.wording import shown

ENVIRONMENTS, RINGS = (*GRAPH, "environments"), (*GRAPH, "rings")


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """What a space takes from the data.

    `features` and `encoder` are set where the graphs are molecules, whose labels are finer than the dataset's node
    types. Elsewhere the dataset's own stand. `edge_names` has a name for each edge label that the space must have, and
    may repeat one. Labels with the same entry in `node_inputs`, or in `edge_inputs`, have the same input row.
    """

    dataset: Dataset
    rules: tuple[Environments | Rings | Smarts, ...] = ()
    molecules: Molecules | None = None
    features: Features | None = None
    edge_names: tuple[str, ...] = ()
    encoder: Encoder | None = None
    node_inputs: tuple[int, ...] = ()
    edge_inputs: tuple[int, ...] = ()
    real: Sequence[Labelled | None] = field(default=(), repr=False)  # the dataset's graphs in the space's labels
    plain_smiles: Sequence[str | None] = field(default=(), repr=False)

    @property
    def constraints(self) -> tuple[Constraint, ...]:
        """For `GraphSpace.constraints`, the quickest to check first."""
        smarts = [rule for rule in self.rules if isinstance(rule, Smarts)]
        learnt = [rule for rule in self.rules if not isinstance(rule, Smarts)]
        return (*learnt, *([self.molecules] if self.molecules else []), *smarts)

    @cached_property
    def admitted(self) -> Bools:
        """Which of the dataset's graphs `environments` and `rings` admit, whatever their size."""
        return np.array([each is not None and self._admits(each) for each in self.real], dtype=bool)

    def smiles(self, graph: Graph) -> str | None:
        return None if self.molecules is None else self.molecules.smiles(graph)

    def row_of(self, graph: Graph) -> int | None:
        """The first of the dataset's graphs that an answer is, stereochemistry and isotopes aside."""
        if self.molecules is not None:
            smiles = self.smiles(graph)
            return self.plain_smiles.index(smiles) if smiles and smiles in self.plain_smiles else None
        alphabet, edge_labels = np.eye(graph.features.shape[1]), int(graph.edge_labels is not None)
        sized = ((row, each) for row, each in enumerate(self.real) if each and len(each.labels) == graph.nodes)
        return next((row for row, each in sized if isomorphic(graph, each.graph(alphabet, edge_labels))), None)

    def allowed(self, space: GraphSpace) -> dict[int, Graph]:
        """The dataset's graphs that lie in a space, by row, in its labels."""
        sized = {row: each for row, each in enumerate(self.real) if each and len(each.labels) == space.nodes}
        graphs = {row: each.graph(np.eye(space.features.width), space.edge_labels) for row, each in sized.items()}
        return {row: graph for row, graph in graphs.items() if space.contains(graph)}

    def _admits(self, graph: Labelled) -> bool:
        return all(rule.admits_labelled(graph) for rule in self.rules if not isinstance(rule, Smarts))


def vocabulary_of(graph: GraphSpec, dataset: Dataset) -> Vocabulary:
    """It is empty, and costs nothing, where the spec has no `environments`, `rings` or SMARTS."""
    _check(graph, dataset)
    if graph.environments is None:
        if graph.rings in (None, "any"):
            return Vocabulary(dataset, _smarts(graph, dataset, None))
        real = _real_graphs(dataset)
        rings = _rings(graph, [each.skeleton for each in real])
        return Vocabulary(dataset, (*rings, *_smarts(graph, dataset, None)), real=real)
    vocabulary = _of_molecules(graph, dataset) if dataset.is_molecular else _of_graphs(graph, dataset)
    sized = (each for each in vocabulary.real if each and len(each.labels) in (graph.nodes or ()))
    examples = tuple(filter(vocabulary._admits, sized))
    environments, *others = vocabulary.rules
    assert isinstance(environments, Environments)
    return replace(vocabulary, rules=(replace(environments, examples=examples), *others))


def _check(graph: GraphSpec, dataset: Dataset) -> None:
    if graph.rings == "observed" and not len(dataset) and graph.environments is None:
        raise SpecError("observed rings need a dataset's graphs; give dataset.path, or a list of ring sizes", RINGS)
    if graph.environments is None:
        return
    if not len(dataset):
        raise SpecError("environments are learnt from a dataset's graphs, and this one has none", ENVIRONMENTS)
    if dataset.feature_kind in ("continuous", "mixed"):
        raise SpecError("environments need discrete labels, and this dataset's features are continuous", ENVIRONMENTS)
    if graph.features is not None and graph.features.kind != ("one-hot" if dataset.node_types else "constant"):
        raise SpecError(f"under environments nodes carry the data's labels, not {graph.features.kind} ones", FEATURES)
    if not dataset.undirected or not graph.undirected:
        raise SpecError("environments are defined for undirected graphs only", ENVIRONMENTS)
    if graph.self_loops:
        raise SpecError("environments hold no loops", (*GRAPH, "self_loops"))


def _real_graphs(dataset: Dataset) -> list[Labelled]:
    if not dataset.undirected:
        return [Labelled.of(dataset.graph(row)) for row in range(len(dataset))]
    graphs = labelled_graphs(dataset.labelled()) if len(dataset) else []
    types = np.split(dataset.types, dataset.node_ptr[1:-1])
    return [each._replace(labels=own.tolist()) for each, own in zip(graphs, types, strict=False)]


def _rings(graph: GraphSpec, skeletons: Sequence[Skeleton]) -> tuple[Rings, ...]:
    if graph.rings == "observed":
        return (Rings.observed(skeletons, graph.environments.min_graphs if graph.environments else 1),)
    return (Rings(tuple(sorted(graph.rings))),) if isinstance(graph.rings, tuple) else ()


def _smarts(graph: GraphSpec, dataset: Dataset, molecules: Molecules | None) -> tuple[Smarts, ...]:
    whole = molecules is not None or (dataset.featuriser is not None and not graph.nodes)
    rules = []
    for group in ("require", "forbid"):
        for place, given in enumerate(getattr(graph, group)):
            if isinstance(given, SmartsPattern):
                rules.append(Smarts(given.smarts.strip(), group == "require", molecules))
                _check_smarts(rules[-1], whole, (*GRAPH, group, place))
    return tuple(rules)


def _check_smarts(rule: Smarts, whole: bool, key: Key) -> None:
    if rule.query is None:
        raise SpecError(f"{shown(rule.text)} is not valid SMARTS", (*key, "smarts"))
    if not whole:
        need = "a dataset read from SMILES or SDF, with environments, near or scaffold"
        raise SpecError(f"SMARTS is matched on whole molecules, which need {need}", key)


def _learnt(graph: GraphSpec, real: Sequence[Labelled]) -> tuple[Environments, tuple[Rings, ...]]:
    assert graph.environments is not None
    environments = Environments.observed(real, graph.environments.min_graphs, graph.environments.radius)
    return environments, _rings(graph, [each.skeleton for each in real])


def _of_graphs(graph: GraphSpec, dataset: Dataset) -> Vocabulary:
    real = _real_graphs(dataset)
    environments, rings = _learnt(graph, real)
    smarts = _smarts(graph, dataset, None)
    return Vocabulary(dataset, (environments, *rings, *smarts), edge_names=dataset.edge_types or (), real=real)


def _of_molecules(graph: GraphSpec, dataset: Dataset) -> Vocabulary:
    assert dataset.smiles is not None and dataset.node_types is not None
    mols = [plain(smiles) for smiles in dataset.smiles]
    read = {row: Labelled.of_molecule(mol) for row, mol in enumerate(mols) if mol is not None}
    fine = {row: each._replace(labels=atom_labels(mols[row], each)) for row, each in read.items()}
    environments, rings = _learnt(graph, list(read.values()))
    seen = sorted({label for each in fine.values() for label in each.labels})
    molecules = Molecules.within(environments, seen)
    types = {label: kind for label in molecules.atoms if (kind := _type_of(label, dataset)) is not None}
    if (last := len(dataset.node_types) - 1) not in types.values():
        types[_spare(dataset, seen)] = last
    molecules = replace(molecules, atoms=tuple(types))
    environments = replace(environments, labels=tuple(label.kind for label in types), edge_labels=molecules.bonds)
    vocabulary = Vocabulary(
        dataset,
        (environments, *rings, *_smarts(graph, dataset, molecules)),
        molecules,
        replace(Features.one_hot(len(types)), label_types=tuple(types.values())),
        tuple(bond_name(bond_specimen(kind).GetBondWithIdx(0)) for kind in molecules.bonds),
        real=[molecules.numbered(fine[row]) if row in fine else None for row in range(len(mols))],
        plain_smiles=[mol and Chem.MolToSmiles(mol) for mol in mols],
    )
    return _with_encoder(vocabulary, molecules)


def _spare(dataset: Dataset, seen: Sequence[AtomLabel]) -> AtomLabel:
    """A label that no environment has, so that a space knows all the node types even if none is left of the last."""
    element = next(label.kind[0] for label in seen if _type_of(label, dataset) is not None)
    return AtomLabel((element, 0, 0, False, int(Chem.HybridizationType.OTHER)), 0, False, 0)


def _type_of(label: AtomLabel, dataset: Dataset) -> int | None:
    """The dataset's node type for an atom, or None if the model has no row for it."""
    featuriser, names, specimen = dataset.featuriser, dataset.node_types or (), label.specimen()
    atom = specimen.GetAtomWithIdx(0)
    if isinstance(featuriser, AtomFeaturiser):
        try:
            featuriser.atom_row(atom)
        except ValueError:
            return None
        if atom.GetSymbol() == "H" and featuriser.hydrogens == "none":
            return None
    return next((names.index(name) for name in (atom.GetSymbol(), "other") if name in names), None)


def _with_encoder(vocabulary: Vocabulary, molecules: Molecules) -> Vocabulary:
    dataset, featuriser = vocabulary.dataset, vocabulary.dataset.featuriser
    if featuriser is None:
        raise SpecError("these molecules' rows follow no known featuriser; give dataset.features", ENVIRONMENTS)
    if not isinstance(featuriser, AtomFeaturiser) or (featuriser.hydrogens == "all" and featuriser.kind != "elements"):
        return replace(vocabulary, encoder=SmilesEncoder(molecules, featuriser, dataset.take(np.arange(1))))
    atoms, bonds = [label.specimen() for label in molecules.atoms], list(map(bond_specimen, molecules.bonds))
    if added := featuriser.hydrogens == "all" and any(label.kind[2] for label in molecules.atoms):
        atoms, bonds = [*atoms, Chem.MolFromSmiles("[H]", sanitize=False)], [*bonds, bond_specimen((SINGLE, False))]
    nodes = _table(lambda mol: featuriser.atom_row(mol.GetAtomWithIdx(0)), atoms, featuriser.dtype)
    edges = _table(lambda mol: featuriser.bond_row(mol.GetBondWithIdx(0)), bonds, featuriser.dtype)
    tables, hydrogens = TableEncoder(nodes, edges if edges.size else None), [a.kind[2] for a in molecules.atoms]
    if added:
        nodes, edges = np.column_stack([nodes[:-1], hydrogens]), edges[:-1]
    encoder = HydrogenEncoder(tables, np.array(hydrogens)) if added else tables
    return replace(vocabulary, encoder=encoder, node_inputs=_classes(nodes), edge_inputs=_classes(edges))


def _table(row: Callable[[Chem.Mol], tuple[int, ...]], specimens: list[Chem.Mol], dtype: type) -> NDArray[Any]:
    return np.array([row(mol) for mol in specimens], dtype=dtype)


def _classes(table: NDArray[Any]) -> tuple[int, ...]:
    numbers: dict[bytes, int] = {}
    return tuple(numbers.setdefault(row.tobytes(), len(numbers)) for row in table)
