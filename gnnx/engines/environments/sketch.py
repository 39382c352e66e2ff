"""Random changes to a skeleton. Its labels go along as hints for the next typing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from random import Random

from gnnx.graphs.environments import Labelled
from gnnx.graphs.rings import Edge, RingSystem, neighbours_of

FREE = -1  # in place of a hint


@dataclass
class Sketch:
    """A connected graph. `edges` has each edge's hint, under its ends in rising order, and `touched` the nodes at
    which it was changed. A change that cannot be made leaves it as it is.
    """

    hints: list[int]
    edges: dict[Edge, int]
    touched: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, graph: Labelled) -> "Sketch":
        edges = zip(graph.skeleton.edges, graph.edge_labels, strict=True)
        return cls(list(graph.labels), {(min(edge), max(edge)): label for edge, label in edges})

    @classmethod
    def of_system(cls, system: RingSystem) -> "Sketch":
        return cls([FREE] * system.nodes, {(min(edge), max(edge)): FREE for edge in system.edges})

    def __len__(self) -> int:
        return len(self.hints)

    def neighbours(self) -> list[list[int]]:
        return neighbours_of(len(self), self.edges)

    def add_leaf(self, rng: Random, degree: int) -> None:
        self.attach(rng, degree, Sketch([FREE], {}), 0)

    def subdivide(self, rng: Random) -> None:
        if self.edges:
            u, v = self._cut(rng.choice(list(self.edges)))
            self.hints.append(FREE)
            self._join(u, len(self) - 1)
            self._join(v, len(self) - 1)

    def remove_node(self, rng: Random) -> None:
        """Take out a leaf, or more seldom a node between two others, which are then joined."""
        around = self.neighbours()
        weights = [{1: 3.0, 2: 1.0}.get(len(near), 0.0) for near in around]
        if any(weights):
            (v,) = rng.choices(range(len(self)), weights)
            self.touched += around[v]
            if len(around[v]) == 2:
                self._join(*around[v])
            self.keep([u for u in range(len(self)) if u != v])

    def close_ring(self, rng: Random, sizes: Sequence[int]) -> None:
        """Add an edge, or a path of new nodes, that makes a ring of one of these sizes."""
        around, size, path = self.neighbours(), rng.choice(sizes), [rng.randrange(len(self))]
        for _ in range(rng.choice([1, rng.randrange(size), size - 1])):
            if onward := [v for v in around[path[-1]] if v not in path]:
                path.append(rng.choice(onward))
        ear = [path[0], *range(len(self), len(self) + size - len(path)), path[-1]]
        self.hints += [FREE] * (len(ear) - 2)
        for u, v in pairwise(ear):
            self._join(u, v)

    def cut(self, rng: Random) -> "tuple[Sketch, int] | None":
        """Remove an edge. If it was a bridge, one side goes with it, and is returned with the node that it hung by."""
        if not self.edges:
            return None
        root = rng.choice(self._cut(rng.choice(list(self.edges))))
        side = self.reached([root])
        if len(side) == len(self):
            return None
        branch = Sketch(self.hints, self.edges)
        branch.keep(side)
        self.keep(sorted(set(range(len(self))) - set(side)))
        return branch, 0

    def attach(self, rng: Random, degree: int, branch: "Sketch", root: int, at: int | None = None) -> None:
        """Hang a branch on a node, or on any whose degree is below the one given."""
        free = [v for v, near in enumerate(self.neighbours()) if len(near) < degree] if at is None else [at]
        if free:
            start = len(self)
            self.hints = self.hints + branch.hints
            self.edges |= {(u + start, v + start): hint for (u, v), hint in branch.edges.items()}
            self._join(rng.choice(free), start + root)

    def reached(self, starts: Sequence[int]) -> list[int]:
        """The nodes in the order of their distance from some."""
        around, order = self.neighbours(), list(dict.fromkeys(starts))
        seen = set(order)
        for u in order:
            order += [v for v in around[u] if v not in seen]
            seen.update(around[u])
        return order

    def keep(self, nodes: Sequence[int]) -> None:
        """Only these nodes, numbered in this order."""
        new = {old: number for number, old in enumerate(nodes)}
        kept = ((new[u], new[v], hint) for (u, v), hint in self.edges.items() if u in new and v in new)
        self.edges = {(u, v) if u < v else (v, u): hint for u, v, hint in kept}
        self.hints, self.touched = [self.hints[v] for v in nodes], [new[v] for v in self.touched if v in new]

    def _join(self, u: int, v: int) -> None:
        self.edges[min(u, v), max(u, v)] = FREE
        self.touched += (u, v)

    def _cut(self, edge: Edge) -> Edge:
        del self.edges[edge]
        self.touched += edge
        return edge
