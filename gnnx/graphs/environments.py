"""The constraint that every node's environment occurs in a dataset. docs/molecules.md has the definition."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gnnx.graphs.graph import Graph
from gnnx.graphs.rings import Rings, Skeleton
from gnnx.graphs.space import GraphSpace

Label = Any  # a number in a labelled graph; in a molecule, what RDKit says of an atom or a bond
NodeType = tuple[Label, int, int]  # with its degree, and the size of the smallest ring through it or 0
EdgeType = tuple[Label, int]  # with the size of the smallest ring through it or 0
Environment = tuple[NodeType, tuple[tuple[EdgeType, NodeType], ...]]


class Labelled(NamedTuple):
    """An undirected graph as lists. `edge_labels` runs beside the skeleton's edges."""

    skeleton: Skeleton
    labels: Sequence[Label]
    edge_labels: Sequence[Label]

    @classmethod
    def of(cls, graph: Graph) -> "Labelled":
        """A graph whose rows are one-hot or constant. Without edge labels, every edge has the label 0."""
        skeleton, marks = Skeleton.of(graph), graph.edge_labels
        edge_labels = [0 if marks is None else int(marks[edge]) for edge in skeleton.edges]
        return cls(skeleton, graph.features.argmax(axis=1).tolist(), edge_labels)

    @classmethod
    def of_molecule(cls, mol: Any) -> "Labelled":
        atoms = [
            (a.GetAtomicNum(), a.GetFormalCharge(), a.GetTotalNumHs(), a.GetIsAromatic(), int(a.GetHybridization()))
            for a in map(mol.GetAtomWithIdx, range(mol.GetNumAtoms()))
        ]
        bonds = list(map(mol.GetBondWithIdx, range(mol.GetNumBonds())))
        skeleton = Skeleton(len(atoms), [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds])
        return cls(skeleton, atoms, [(int(bond.GetBondType()), bond.GetIsConjugated()) for bond in bonds])

    def graph(self, alphabet: Any, edge_labels: int) -> Graph:
        """With `alphabet[label]` as each node's row, and with the edges' labels if the space has any."""
        rows = alphabet[np.asarray(self.labels)]
        return Graph.from_edges(rows, self.skeleton.edges, labels=self.edge_labels if edge_labels else None)

    def node_types(self) -> list[NodeType]:
        degrees, rings = [0] * len(self.labels), [0] * len(self.labels)
        for edge, size in zip(self.skeleton.edges, self.skeleton.ring_sizes, strict=True):
            for end in edge:
                degrees[end] += 1
                if size and not 0 < rings[end] <= size:
                    rings[end] = size
        return list(zip(self.labels, degrees, rings, strict=True))

    def pieces(self, radius: int) -> tuple[set[Environment], set[EdgeType]]:
        """What must be allowed: at radius 1 the environments, and at radius 0 the nodes and edges one by one."""
        types, edges = self.node_types(), list(zip(self.edge_labels, self.skeleton.ring_sizes, strict=True))
        if radius == 0:
            return {(centre, ()) for centre in types}, set(edges)
        arms: list[list[tuple[EdgeType, NodeType]]] = [[] for _ in types]
        for (u, v), edge in zip(self.skeleton.edges, edges, strict=True):
            arms[u].append((edge, types[v]))
            arms[v].append((edge, types[u]))
        return {(centre, tuple(sorted(own))) for centre, own in zip(types, arms, strict=True)}, set()


@dataclass(frozen=True, eq=False)
class Environments:
    """Every node's environment is among `allowed`. At radius 0 those have no arms, and every edge is among `edges`.

    The space's label i stands for `labels[i]` in them, and its edge label j for `edge_labels[j]`; where these are
    empty, for itself. `examples` are real graphs in the space's labels, for local search to start from.
    """

    radius: int
    allowed: tuple[Environment, ...]
    edges: tuple[EdgeType, ...] = ()
    labels: tuple[Label, ...] = ()
    edge_labels: tuple[Label, ...] = ()
    examples: tuple[Labelled, ...] = ()

    invariant = True

    @classmethod
    def observed(cls, graphs: Iterable[Labelled], min_graphs: int = 1, radius: int = 1) -> "Environments":
        nodes: Counter[Environment] = Counter()
        edges: Counter[EdgeType] = Counter()
        for graph in graphs:
            for counts, seen in zip((nodes, edges), graph.pieces(radius), strict=True):
                counts.update(seen)  # type: ignore[arg-type]
        return cls(radius, _common(nodes, min_graphs), _common(edges, min_graphs))

    @cached_property
    def _known(self) -> tuple[frozenset[Environment], frozenset[EdgeType]]:
        return frozenset(self.allowed), frozenset(self.edges)

    def admits(self, graph: Graph) -> bool:
        return not graph.adjacency.diagonal().any() and self.admits_labelled(Labelled.of(graph))

    def admits_labelled(self, graph: Labelled) -> bool:
        skeleton, labels, edge_labels = graph
        if self.labels:
            labels, edge_labels = [self.labels[i] for i in labels], [self.edge_labels[j] for j in edge_labels]
        return self._holds(Labelled(skeleton, labels, edge_labels))

    def admits_molecule(self, mol: Any) -> bool:
        """Whether environments learnt from molecules admit a sanitised one, whatever its stereochemistry."""
        return self._holds(Labelled.of_molecule(mol))

    def edge_number(self, label: Label) -> int:
        """The space's edge label that stands for one in the environments."""
        return self.edge_labels.index(label) if self.labels else label

    def usable(self, space: GraphSpace) -> list[tuple[int, Environment]]:
        """The environments that a graph of the space might hold, each after a label that its centre may have."""
        own: dict[Label, list[int]] = defaultdict(list)
        for number, label in enumerate(self.labels or range(space.features.width)):
            own[label].append(number)
        molecules = next((rule for rule in space.constraints if hasattr(rule, "labels_for")), None)
        types = space.features.types_of(np.eye(space.features.width))
        caps = np.where(space.count_range[:, 1] > 0, space.degree_caps, -1)[types]
        usable = [
            (label, each)
            for each in self.allowed
            if _fits(each, space)
            for label in (own[each[0][0]] if molecules is None else molecules.labels_for(each))
            if each[0][1] <= caps[label]
        ]
        while True:  # the far end of each arm needs an environment too
            arms = {(end, edge, centre) for _, (centre, around) in usable for edge, end in around}
            kept = [each for each in usable if all((each[1][0], *arm) in arms for arm in each[1][1])]
            if len(kept) == len(usable):
                return kept
            usable = kept

    def _holds(self, graph: Labelled) -> bool:
        nodes, edges = graph.pieces(self.radius)
        return nodes <= self._known[0] and edges <= self._known[1]


def _fits(environment: Environment, space: GraphSpace) -> bool:
    """Whether there are nodes enough for an environment, and its rings may be allowed."""
    (_, degree, ring), arms = environment
    rings, sizes = space.constraint(Rings), {ring, *(size for (_, size), _ in arms)} - {0}
    beyond = sum(max(end[1], end[2]) for edge, end in arms if not edge[1])
    least = max(1 + degree, max(sizes, default=1) + beyond)
    lone = space.connected and space.nodes > 1 and not degree
    return least <= space.nodes and not lone and (rings is None or sizes <= rings.possible_sizes)


def _common(counts: Counter[Any], least: int) -> tuple[Any, ...]:
    return tuple(sorted(piece for piece, count in counts.items() if count >= least))
