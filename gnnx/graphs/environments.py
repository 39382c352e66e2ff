"""The constraint that every node's environment occurs in a dataset. docs/molecules.md has the definition."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from gnnx.graphs.environment_rows import add_environments
from gnnx.graphs.graph import Graph
from gnnx.graphs.neighbourhoods import Neighbourhoods
from gnnx.graphs.ring_rows import ring_choices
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

    def edge_types(self) -> list[EdgeType]:
        return list(zip(self.edge_labels, self.skeleton.ring_sizes, strict=True))

    def environments(self, radius: int) -> list[Environment]:
        types = self.node_types()
        arms: list[list[tuple[EdgeType, NodeType]]] = [[] for _ in types]
        for (u, v), edge in zip(self.skeleton.edges, self.edge_types(), strict=True) if radius else ():
            arms[u].append((edge, types[v]))
            arms[v].append((edge, types[u]))
        return [(centre, tuple(sorted(own))) for centre, own in zip(types, arms, strict=True)]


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
            nodes.update(set(graph.environments(radius)))
            edges.update(() if radius else set(graph.edge_types()))
        return cls(radius, _common(nodes, min_graphs), _common(edges, min_graphs))

    @cached_property
    def _known(self) -> tuple[frozenset[Environment], frozenset[EdgeType]]:
        return frozenset(self.allowed), frozenset(self.edges)

    def admits(self, graph: Graph) -> bool:
        return not graph.adjacency.diagonal().any() and self.admits_labelled(Labelled.of(graph))

    def admits_labelled(self, graph: Labelled) -> bool:
        return self._holds(self._translated(graph))

    def admits_molecule(self, mol: Any) -> bool:
        """Whether environments learnt from molecules admit a sanitised one, whatever its stereochemistry."""
        return self._holds(Labelled.of_molecule(mol))

    def edge_number(self, label: Label) -> int:
        """The space's edge label that stands for one in the environments."""
        return self.edge_labels.index(label) if self.labels else label

    def around(self, graph: Graph) -> list[Environment]:
        """Each node's environment."""
        return self._translated(Labelled.of(graph)).environments(self.radius)

    def ring_sizes(self, space: GraphSpace) -> list[int]:
        """Those that an edge of the space may have."""
        sizes = {size for _, size in self.edges} | {edge[1] for _, arms in self.allowed for edge, _ in arms}
        rings = space.constraint(Rings)
        return sorted(size for size in sizes if 0 < size <= space.nodes and (not rings or size in rings.possible_sizes))

    def neighbourhoods(self, space: GraphSpace) -> Neighbourhoods | None:
        """The environments without their degrees and ring sizes."""
        if self.radius == 0:
            return None
        usable, labels = self.usable(space), defaultdict(set)
        for label, (centre, _) in usable:
            labels[centre].add(label)
        rows: set[tuple[Any, ...]] = {
            (label, *sorted(heard))
            for label, (_, arms) in usable
            for heard in product(*([(a, self.edge_number(edge[0])) for a in labels[end]] for edge, end in arms))
        }
        counts = np.zeros((len(rows), space.features.width, max(space.edge_labels, 1)), dtype=np.int64)
        for row, (_, *heard) in enumerate(sorted(rows)):
            for label, edge in heard:
                counts[row, label, edge] += 1
        return Neighbourhoods(np.array(sorted(row[0] for row in rows), dtype=np.int64), counts)

    def add_rows(self, layout: Any) -> bool:
        rings = ring_choices(layout, self.ring_sizes(layout.space))
        return rings is not None and add_environments(layout, self, rings)

    def __str__(self) -> str:
        return "`environments` at this size"

    def usable(self, space: GraphSpace) -> list[tuple[int, Environment]]:
        """The environments that a graph of the space might hold, each after a label that its centre may have."""
        return self._usable(space)

    @cached_property
    def _usable(self) -> Callable[[GraphSpace], list[tuple[int, Environment]]]:
        return lru_cache(maxsize=2)(self._find_usable)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), (self.radius, self.allowed, self.edges, self.labels, self.edge_labels, self.examples)

    def _find_usable(self, space: GraphSpace) -> list[tuple[int, Environment]]:
        own: dict[Label, list[int]] = defaultdict(list)
        for number, label in enumerate(self.labels or range(space.features.width)):
            own[label].append(number)
        molecules = next((rule for rule in space.constraints if hasattr(rule, "labels_for")), None)
        types = space.features.types_of(np.eye(space.features.width))
        caps = np.where(space.count_range[:, 1] > 0, space.degree_caps, -1)[types]
        ids: dict[tuple[Any, ...], int] = {}
        usable = [
            (
                (label, each),
                {ids.setdefault((each[0], edge, end), len(ids)) for edge, end in each[1]},
                [ids.setdefault((end, edge, each[0]), len(ids)) for edge, end in each[1]],
            )
            for each in self.allowed
            if _fits(each, space)
            for label in (own[each[0][0]] if molecules is None else molecules.labels_for(each))
            if each[0][1] <= caps[label]
        ]
        while True:  # the far end of each arm needs an environment too
            offered = set().union(*(arms for _, arms, _ in usable))
            kept = [each for each in usable if offered.issuperset(each[2])]
            if len(kept) == len(usable):
                return [each for each, _, _ in kept]
            usable = kept

    def _holds(self, graph: Labelled) -> bool:
        nodes, edges = self._known
        return nodes.issuperset(graph.environments(self.radius)) and edges.issuperset(
            () if self.radius else graph.edge_types()
        )

    def _translated(self, graph: Labelled) -> Labelled:
        if not self.labels:
            return graph
        labels, edge_labels = [self.labels[i] for i in graph.labels], [self.edge_labels[j] for j in graph.edge_labels]
        return Labelled(graph.skeleton, labels, edge_labels)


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
