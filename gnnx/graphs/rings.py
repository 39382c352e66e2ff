"""The rings of a graph, and the constraint on them. Labels, directions and loops play no part."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from operator import eq
from typing import TYPE_CHECKING, Any

import rustworkx as rx

from gnnx.graphs.graph import Graph
from gnnx.graphs.ring_rows import ring_choices

if TYPE_CHECKING:
    from gnnx.graphs.environments import Labelled

Edge = tuple[int, int]


def neighbours_of(nodes: int, edges: Iterable[Edge]) -> list[list[int]]:
    around: list[list[int]] = [[] for _ in range(nodes)]
    for u, v in edges:
        around[u].append(v)
        around[v].append(u)
    return around


@dataclass(frozen=True, eq=False)
class RingSystem:
    """A connected graph with every edge on a ring, or a single node. Isomorphic systems are equal."""

    nodes: int
    edges: tuple[Edge, ...]

    @cached_property
    def neighbours(self) -> list[list[int]]:
        return neighbours_of(self.nodes, self.edges)

    @cached_property
    def ring_sizes(self) -> dict[Edge, int]:
        """The size of the smallest ring through each edge, under both orders of its ends."""
        sizes = {}
        for u, v in self.edges:
            reached, front, size = {u, v}, set(self.neighbours[u]) - {v}, 3
            while front.isdisjoint(self.neighbours[v]):
                reached |= front
                front, size = {w for x in front for w in self.neighbours[x]} - reached, size + 1
            sizes[u, v] = sizes[v, u] = size
        return sizes

    @cached_property
    def colours(self) -> list[int]:
        """Each node's Weisfeiler–Lehman colour, hashed, with ring sizes as the edges' labels."""
        colours, sizes = [0] * self.nodes, self.ring_sizes
        for _ in range(3):
            colours = [
                hash((colours[u], *sorted([(sizes[u, v], colours[v]) for v in around])))
                for u, around in enumerate(self.neighbours)
            ]
        return colours

    @cached_property
    def coloured(self) -> rx.PyGraph:
        graph = rx.PyGraph(multigraph=False)
        graph.add_nodes_from(self.colours)
        graph.add_edges_from_no_data(self.edges)
        return graph

    def __hash__(self) -> int:
        return hash(tuple(sorted(self.colours)))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RingSystem):
            return NotImplemented
        return self.edges == other.edges or rx.is_isomorphic(self.coloured, other.coloured, eq, id_order=False)

    def __reduce__(self) -> tuple[type, tuple[int, tuple[Edge, ...]]]:
        return type(self), (self.nodes, self.edges)


_system = lru_cache(maxsize=4096)(RingSystem)


@dataclass(frozen=True)
class Skeleton:
    """A graph without labels. Each edge is listed once, and none is a loop."""

    nodes: int
    edges: Sequence[Edge]

    @classmethod
    def of(cls, graph: Graph) -> "Skeleton":
        return cls(graph.nodes, Graph(graph.skeleton, graph.features).edges(undirected=True))

    @classmethod
    def of_molecule(cls, mol: Any) -> "Skeleton":
        bonds = map(mol.GetBondWithIdx, range(mol.GetNumBonds()))
        return cls(mol.GetNumAtoms(), [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds])

    @cached_property
    def systems(self) -> list[tuple[list[int], RingSystem]]:
        """Each piece that is left when the edges on no ring are cut, after the nodes that it has here."""
        graph = rx.PyGraph(multigraph=False)
        graph.add_nodes_from(range(self.nodes))
        graph.add_edges_from_no_data(self.edges)
        graph.remove_edges_from(list(rx.bridges(graph)))  # type: ignore[arg-type]  # its stub has 1-tuples
        systems, edges = [], graph.edge_list()
        for piece in sorted(sorted(piece) for piece in rx.connected_components(graph) if len(piece) > 1):
            place = {node: i for i, node in enumerate(piece)}
            own = sorted((place[min(edge)], place[max(edge)]) for edge in edges if edge[0] in place)
            systems.append((piece, _system(len(piece), tuple(own))))
        return systems

    @cached_property
    def ring_sizes(self) -> list[int]:
        """The size of the smallest ring through each edge, or 0."""
        sizes = {
            (piece[u], piece[v]): size for piece, system in self.systems for (u, v), size in system.ring_sizes.items()
        }
        return [sizes.get(edge, 0) for edge in self.edges]


@dataclass(frozen=True)
class Rings:
    """Every ring system is among `systems`. Without them, the smallest ring through each ring edge is in `sizes`."""

    sizes: tuple[int, ...] = ()
    systems: tuple[RingSystem, ...] | None = None

    invariant = True

    @classmethod
    def observed(cls, skeletons: Iterable[Skeleton], min_graphs: int = 1) -> "Rings":
        counts = Counter(system for each in skeletons for system in dict.fromkeys(s for _, s in each.systems))
        return cls(systems=tuple(system for system, count in counts.items() if count >= min_graphs))

    @cached_property
    def _known(self) -> Callable[[int], frozenset[RingSystem]]:
        """The systems of so many nodes."""
        return cache(lambda nodes: frozenset(each for each in self.systems or () if each.nodes == nodes))

    @cached_property
    def possible_sizes(self) -> frozenset[int]:
        """The sizes that the smallest ring through an edge may have."""
        return frozenset(self.sizes).union(*(system.ring_sizes.values() for system in self.systems or ()))

    def allows(self, system: RingSystem) -> bool:
        if self.systems is None:
            return set(system.ring_sizes.values()) <= set(self.sizes)
        return system in self._known(system.nodes)

    def admits_skeleton(self, skeleton: Skeleton) -> bool:
        return all(self.allows(system) for _, system in skeleton.systems)

    def admits(self, graph: Graph) -> bool:
        return self.admits_skeleton(Skeleton.of(graph))

    def admits_labelled(self, graph: "Labelled") -> bool:
        return self.admits_skeleton(graph.skeleton)

    def admits_molecule(self, mol: Any) -> bool:
        return self.admits_skeleton(Skeleton.of_molecule(mol))

    def add_rows(self, layout: Any) -> bool:
        """Rows say which sizes rings have and how many they may be, but not which systems they make."""
        space, most = layout.space, [0]
        sizes = sorted(size for size in self.possible_sizes if size <= space.nodes)
        for nodes in range(1, space.nodes + 1):
            fitting = (each for each in self.systems or () if each.nodes <= nodes)
            most.append(max([most[-1], *(most[nodes - s.nodes] + len(s.edges) - s.nodes + 1 for s in fitting)]))
        if self.systems is not None or not sizes:
            layout.program.at_most(layout.skeleton.sum(), 2 * (space.nodes - 1 + most[-1]))
        if space.connected and not sizes:
            return True
        own = next((rule.ring_sizes(space) for rule in space.constraints if hasattr(rule, "ring_sizes")), sizes)
        return ring_choices(layout, own) is not None and (self.systems is None or not sizes)

    def __hash__(self) -> int:
        """Hashing the systems would colour every one, even those too large to matter."""
        return hash((self.sizes, len(self.systems or ())))

    def __str__(self) -> str:
        return "`rings` at this size" if self.systems is None else "`rings: observed`"

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), (self.sizes, self.systems)
