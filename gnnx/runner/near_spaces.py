"""The allowed graphs near one source, or on a scaffold."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from rdkit import Chem, rdBase

from gnnx.data.dataset import Dataset
from gnnx.data.reading import read_lines
from gnnx.errors import InputError, Key, SpecError
from gnnx.graphs import chemistry
from gnnx.graphs.derivatives import DerivedSpace, Family
from gnnx.graphs.edits import EditBall
from gnnx.graphs.molecule_edits import KINDS, MoleculeBall
from gnnx.graphs.scaffolds import Piece, Scaffold, piece_of
from gnnx.graphs.space import Features, GraphSpace
from gnnx.runner.near_sources import GraphSource, MoleculeSource
from gnnx.runner.setting import Setting
from gnnx.runner.spaces import index_of
from gnnx.spec import limits
from gnnx.spec.checks.graph import UNTYPED
from gnnx.spec.checks.near import EDITS, SCAFFOLD, SUBSTITUENTS
from gnnx.spec.near import EditsSpec
from gnnx.spec.wording import shown

COMMON = 0.01  # the share of the molecules that must hold an element for it to be a default
ELEMENTS = (*EDITS, "elements")
PERIODIC = Chem.GetPeriodicTable()


def graph_space(setting: Setting, source: GraphSource, edits: EditsSpec) -> GraphSpace:
    """The source's own rows and loops are allowed, whatever the dataset has."""
    spec, graph, kinds = setting.explain.graph, source.graph, edits.kinds or ("add-edge", "remove-edge")
    space = setting.space(graph.nodes)
    lower = np.minimum(space.features.lower, graph.features.min(axis=0))
    upper = np.maximum(space.features.upper, graph.features.max(axis=0))
    features = replace(space.features, lower=tuple(lower.tolist()), upper=tuple(upper.tolist()))
    ball = EditBall(
        graph,
        features,
        edits.max,
        add="add-edge" in kinds,
        remove="remove-edge" in kinds,
        labels=_labels(setting, edits) if "retype" in kinds else (),
        per_node=edits.per_node,
        undirected=source.undirected,
        loops=spec.self_loops,
        edge_labels=space.edge_labels,
        stop_at_flip=edits.stop == "flip",
    )
    loops = spec.self_loops if "self_loops" in spec.model_fields_set else bool(graph.adjacency.diagonal().any())
    constraints = ball, *space.constraints
    return replace(space, features=features, undirected=source.undirected, self_loops=loops, constraints=constraints)


def _labels(setting: Setting, edits: EditsSpec) -> tuple[int, ...]:
    if (types := setting.encoding.node_types) is None:
        raise SpecError(f"retype {UNTYPED}", (*EDITS, "kinds"))
    return tuple(sorted(index_of("node type", name, types, ELEMENTS) for name in edits.elements or types))


def molecule_ball(source: MoleculeSource, edits: EditsSpec, elements: tuple[int, ...]) -> MoleculeBall:
    return MoleculeBall(source.smiles, edits.max, elements, edits.kinds or KINDS, edits.per_node, edits.stop == "flip")


def derived_space(setting: Setting, family: Family, most_atoms: int) -> DerivedSpace:
    """One more type takes the elements that the dataset lacks, which a featuriser may read all the same."""
    space, dataset = setting.space(most_atoms), setting.dataset
    types, cap = dataset.node_types or (), setting.explain.graph.max_degree.get("default")
    rest = types.index("other") if "other" in types else len(types)
    symbols = map(PERIODIC.GetElementSymbol, range(119))
    type_of = [types.index(symbol) if symbol in types else rest for symbol in symbols]
    type_of[1] = -1 if dataset.featuriser is not None and dataset.featuriser.hydrogens == "none" else type_of[1]
    caps = (*space.max_degree[: len(types)], cap if isinstance(cap, int) else most_atoms) if space.max_degree else ()
    own: dict[str, Any] = {
        "features": Features.one_hot(len(types) + 1),
        "undirected": True,
        "max_degree": caps,
        "counts": (*space.counts, (0, most_atoms)) if space.counts else (),
        "edge_labels": 0,
        "constraints": (family, *setting.vocabulary.rules),
    }
    fields = {name: getattr(space, name) for name in GraphSpace.__dataclass_fields__}
    return DerivedSpace(**fields | own, type_of=tuple(type_of))


def elements_of(edits: EditsSpec, dataset: Dataset) -> tuple[int, ...]:
    """Atomic numbers, rising."""
    if not {"retype", "add-node"} & set(edits.kinds or KINDS):
        return ()
    for name in edits.elements or ():
        if not chemistry.are_elements([name]):
            raise SpecError(f"{shown(name)} is not an element's symbol", ELEMENTS)
        _require_readable(f"C[{name}]", dataset, f"the element {name}", ELEMENTS)
    if edits.elements is None and not len(dataset):
        raise SpecError("give elements: the dataset has no molecules to take them from", EDITS)
    return tuple(sorted(map(PERIODIC.GetAtomicNumber, edits.elements or _common_elements(dataset))))


def _common_elements(dataset: Dataset) -> list[str]:
    types = dataset.node_types or ()
    held = np.zeros((len(dataset), len(types)), dtype=bool)
    held[dataset.batch, dataset.types] = True
    common = (name for name, share in zip(types, held.mean(axis=0), strict=True) if share >= COMMON)
    return [name for name in common if name != "H" and chemistry.are_elements([name])]


def _require_readable(smiles: str, dataset: Dataset, what: str, key: Key) -> None:
    """Only one-hot elements can be told from a probe: to other featurisers it may be a strange molecule."""
    featuriser = dataset.featuriser
    if featuriser is not None and featuriser.kind == "elements":
        for atom in list(Chem.MolFromSmiles(smiles, sanitize=False).GetAtoms())[1:]:
            try:
                if atom.GetAtomicNum() > (featuriser.hydrogens == "none"):
                    featuriser.atom_row(atom)  # type: ignore[attr-defined]
            except ValueError as error:
                raise SpecError(f"the model cannot read {what}: {error}", key) from error


def scaffold_of(setting: Setting) -> Scaffold:
    spec, dataset = setting.explain.graph, setting.dataset
    core, given = spec.scaffold or "", spec.substituents or ()
    places = tuple(sorted({joint.place for joint in _piece(core, dataset, "", SCAFFOLD).joints}))
    if not places:
        raise SpecError(f"{shown(core)} has no place to fill; mark one as [*:1]", SCAFFOLD)
    if not isinstance(given, dict):
        return Scaffold(core, places, (_substituents(given, dataset, SUBSTITUENTS),) * len(places))
    if set(given) != set(places):
        has, named = (", ".join(map(str, sorted(each))) for each in (places, given))
        raise SpecError(f"the scaffold has the places {has}, but substituents are given for {named}", SUBSTITUENTS)
    choices = (_substituents(given[place], dataset, (*SUBSTITUENTS, str(place))) for place in places)
    return Scaffold(core, places, tuple(choices))


def _substituents(given: Path | tuple[str, ...], dataset: Dataset, key: Key) -> tuple[str, ...]:
    """In a file, blank lines and those that start with # are left out, and so is a name after the SMILES."""
    listed = [(smiles, "", (*key, place)) for place, smiles in enumerate(given)] if isinstance(given, tuple) else []
    if isinstance(given, Path):
        lines = ((line.replace(",", " ").replace(";", " ").split(), n) for n, line in enumerate(read_lines(given), 1))
        listed = [(words[0].strip('"'), f"{given}:{n}: ", key) for words, n in lines if words and words[0][0] != "#"]
        if not 0 < len(listed) <= limits.NAMES:
            raise InputError(f"{given} lists {len(listed):,} substituents, and must list 1 to {limits.NAMES:,}")
    distinct: dict[str, str] = {}
    for smiles, where, own_key in listed:
        if len(_piece(smiles, dataset, where, own_key).joints) != 1:
            raise SpecError(f"{where}{shown(smiles)} needs exactly one *, where it is joined on, as *OC", own_key)
        with rdBase.BlockLogs():
            distinct.setdefault(Chem.CanonSmiles(smiles, useChiral=0), smiles)
    return tuple(distinct.values())


def _piece(smiles: str, dataset: Dataset, where: str, key: Key) -> Piece:
    try:
        piece = piece_of(smiles)
    except ValueError as error:
        raise SpecError(f"{where}{shown(smiles)} {error}", key) from error
    _require_readable(f"C.{smiles}", dataset, f"{where}{shown(smiles)}", key)
    return piece
