"""A population of graphs, and the random changes that local search makes to all of them at once."""

from collections.abc import Callable

import numpy as np

from gnnx.graphs.graph import Bools, Floats, Graph, Ints
from gnnx.graphs.space import GraphSpace


class Population:
    """Stacks of graphs that obey the space's feature bounds, direction and loop rule, but perhaps nothing else.

    `edge_labels` has a label for every pair of nodes, which an edge takes if it appears there.
    """

    def __init__(self, space: GraphSpace, rng: np.random.Generator, graphs: Graph) -> None:
        self.space, self.rng = space, rng
        self.adjacency, self.features, self.edge_labels = graphs.adjacency, graphs.features, graphs.edge_labels
        self.each = np.arange(len(self.adjacency))

    @classmethod
    def seeded(cls, space: GraphSpace, rng: np.random.Generator, size: int) -> "Population":
        """The densest regular graph, a star and a path of each single type, then random trees with more edges."""
        n = space.nodes
        new = cls(space, rng, Graph(np.zeros((size, n, n), dtype=bool), np.zeros((size, n, space.features.width))))
        shape = new.each // space.features.types % 8
        for v in range(n):
            new.features[:, v] = new.random_rows()
        same = (shape < 3) | (rng.random(size) < 0.3)
        new.features[same] = new.features[same, :1]
        if labels := space.features.labels:
            new.features[shape < 3, :, space.features.label_columns] = new.one_hot(new.each[shape < 3, None] % labels)
        if space.edge_labels:
            drawn = rng.integers(space.edge_labels, size=(size, n, n))
            drawn[same] = drawn[same, :1, :1]
            new.edge_labels = np.triu(drawn) + np.triu(drawn, 1).swapaxes(1, 2) if space.undirected else drawn
        for v in range(1, n):
            near = np.maximum(v - 1 - rng.integers(3, size=size), 0)
            new.link(np.select([shape == 1, shape == 2, shape == 3], [0, v - 1, near], rng.integers(v, size=size)), v)
        around = np.abs(np.arange(n)[:, None] - np.arange(n))
        around = np.minimum(around, n - around)
        cap = space.degree_caps[space.features.types_of(new.features[shape == 0, 0]), None, None]
        new.adjacency[shape == 0] = (around <= cap // 2) | ((2 * around == n) & (cap % 2 == 1))
        density = (shape >= 5) * rng.random(size) * space.degree_caps.max() / n
        extra = rng.random((size, n, n)) < density[:, None, None]
        new.adjacency |= np.triu(extra) | np.triu(extra).swapaxes(1, 2) if space.undirected else extra
        if space.require:
            new.plant()
        new.mend()
        return new

    def copy(self, members: Ints | None = None) -> "Population":
        members = self.each if members is None else members
        labels = None if self.edge_labels is None else self.edge_labels[members]
        return Population(self.space, self.rng, Graph(self.adjacency[members], self.features[members], labels))

    def adopt(self, other: "Population", members: Ints) -> None:
        self.adjacency[members], self.features[members] = other.adjacency[members], other.features[members]
        if self.edge_labels is not None and other.edge_labels is not None:
            self.edge_labels[members] = other.edge_labels[members]

    def graphs(self, members: int | Ints) -> Graph:
        """One member, or a stack of them."""
        labels = None if self.edge_labels is None else self.edge_labels[members] * self.adjacency[members]
        return Graph(self.adjacency[members].copy(), self.features[members].copy(), labels)

    @property
    def skeleton(self) -> Bools:
        either = self.adjacency if self.space.undirected else self.adjacency | self.adjacency.swapaxes(1, 2)
        return either & ~np.eye(self.space.nodes, dtype=bool)

    def moves(self) -> list[Callable[[], None]]:
        """The moves that can matter in this space, the more useful ones more than once."""
        moves = [
            self.flip,
            self.flip,
            self.flip,
            self.rewire,
            self.rewire,
            self.cross,
            self.twin,
            self.hang,
            self.splice,
        ]
        if self.space.features.alphabet_size > 1:
            moves += [self.retype, self.retype, self.retype, self.retype_alike, self.exchange]
        if self.space.features.kind in ("integer", "binary", "continuous"):
            moves += [self.nudge] * 8
        if self.space.edge_labels > 1:
            moves += [self.relabel, self.relabel, self.relabel, self.relabel_alike]
        return moves + [self.plant] * bool(self.space.require)

    def flip(self) -> None:
        u, v = self.random_nodes(), self.random_nodes()
        self.link(u, v, ~self.adjacency[self.each, u, v])

    def rewire(self) -> None:
        """Move one end of an edge."""
        u = self.random_nodes()
        self.link(u, self.random_neighbours(u), False)
        self.link(u, self.random_nodes())

    def cross(self) -> None:
        """Swap the ends of two edges, which keeps every degree."""
        u, v = self.random_nodes(), self.random_nodes()
        a, b = self.random_neighbours(u), self.random_neighbours(v)
        self.link(u, a, False)
        self.link(v, b, False)
        self.link(u, b)
        self.link(v, a)

    def twin(self) -> None:
        """Make one node a copy of another."""
        u, v = self.random_nodes(), self.random_nodes()
        self.adjacency[self.each, u] = self.adjacency[self.each, v]
        self.adjacency[self.each, :, u] = self.adjacency[self.each, :, v]
        self.features[self.each, u] = self.features[self.each, v]
        if self.edge_labels is not None:
            self.edge_labels[self.each, u] = self.edge_labels[self.each, v]
            self.edge_labels[self.each, :, u] = self.edge_labels[self.each, :, v]
        self.link(u, v, self.rng.random(len(u)) < 0.5)

    def hang(self) -> None:
        """Hang a node elsewhere, as a leaf."""
        self.link(self._detach(), self.random_nodes())

    def splice(self) -> None:
        """Put a node into the middle of an edge."""
        u, a = self._detach(), self.random_nodes()
        b = self.random_neighbours(a)
        self.link(a, b, False)
        self.link(a, u)
        self.link(u, b)

    def retype(self) -> None:
        self.features[self.each, self.random_nodes()] = self.random_rows()

    def retype_alike(self) -> None:
        """Give new features to all the nodes that share one node's."""
        alike = (self.features == self.features[self.each, self.random_nodes(), None]).all(axis=2, keepdims=True)
        self.features[:] = np.where(alike, self.random_rows()[:, None], self.features)

    def relabel(self) -> None:
        """Give an edge a new label."""
        assert self.edge_labels is not None
        u = self.random_nodes()
        v, labels = self.random_neighbours(u), self.rng.integers(self.space.edge_labels, size=len(u))
        self.edge_labels[self.each, u, v] = labels
        if self.space.undirected:
            self.edge_labels[self.each, v, u] = labels

    def relabel_alike(self) -> None:
        """Give a new label to all the edges that have one label."""
        assert self.edge_labels is not None
        old, new = self.rng.integers(self.space.edge_labels, size=(2, len(self.each), 1, 1))
        self.edge_labels = np.where(self.edge_labels == old, new, self.edge_labels)

    def exchange(self) -> None:
        u, v = self.random_nodes(), self.random_nodes()
        self.features[self.each, u], self.features[self.each, v] = (
            self.features[self.each, v],
            self.features[self.each, u],
        )

    def nudge(self) -> None:
        """Shift a few feature values by a step of any scale."""
        allowed, shape = self.space.features, self.features.shape
        chosen = self.rng.random(shape) < self.features[0].size ** -self.rng.uniform(0.3, 1, (shape[0], 1, 1))
        chosen &= allowed.attributes
        scale = np.subtract(allowed.upper, allowed.lower) * 10 ** self.rng.uniform(-3, 0.3, (shape[0], 1, 1))
        step = chosen * self.rng.normal(size=shape) * scale
        step = np.sign(step) * np.ceil(np.abs(step)) if allowed.discrete else step
        np.clip(self.features + step, allowed.lower, allowed.upper, out=self.features)

    def plant(self) -> None:
        """Lay the required patterns over random nodes."""
        for pattern in self.space.require:
            if len(pattern.types) <= self.space.nodes:
                image = self.rng.random(self.adjacency.shape[:2]).argsort(axis=1)[:, : len(pattern.types)]
                if (allowed := self.space.features).labels:
                    fits = np.equal.outer(pattern.types, allowed.type_of_label)
                    self.features[self.each[:, None], image, allowed.label_columns] = self.random_labels(fits)
                for u, v in pattern.edges:
                    self.link(image[:, u], image[:, v])

    def mend(self) -> None:
        """Remove loops that are not allowed, and give a node past its degree cap a type that can bear it."""
        space = self.space
        if not space.self_loops:
            self.adjacency &= ~np.eye(space.nodes, dtype=bool)
        if space.degree_caps.min() < space.degree_caps.max():
            degrees = self.skeleton.sum(axis=2)
            over = degrees > space.degree_caps[space.features.types_of(self.features)]
            fits = (space.degree_caps >= degrees[over, None]) & (space.count_range[:, 1] > 0)
            self.features[over, space.features.label_columns] = self.random_labels(
                fits[:, space.features.type_of_label]
            )

    def link(self, u: Ints | int, v: Ints | int, present: Bools | bool = True) -> None:
        self.adjacency[self.each, u, v] = present
        if self.space.undirected:
            self.adjacency[self.each, v, u] = present

    def random_nodes(self) -> Ints:
        return self.rng.integers(self.space.nodes, size=len(self.each))

    def random_neighbours(self, nodes: Ints) -> Ints:
        """A neighbour of each node, or any node where it has none."""
        rows = self.adjacency[self.each, nodes]
        return (rows + self.rng.random(rows.shape)).argmax(axis=1)

    def random_rows(self) -> Floats:
        """Feature rows. Bounded columns often sit at a bound, as optima tend to."""
        allowed = self.space.features
        rows = np.zeros((len(self.each), allowed.width))
        if allowed.kind != "one-hot":
            share = self.rng.uniform(-0.5, 1.5, rows.shape).clip(0, 1)
            rows = np.minimum(allowed.lower + share * np.subtract(allowed.upper, allowed.lower), allowed.upper)
        if allowed.labels:
            rows[:, allowed.label_columns] = self.one_hot(self.rng.integers(allowed.labels, size=len(rows)))
        return rows.round() if allowed.discrete else rows

    def random_labels(self, fits: Bools) -> Bools:
        """For each row, one of the labels that fit, one-hot."""
        return self.one_hot((fits + self.rng.random(fits.shape)).argmax(axis=1))

    def one_hot(self, labels: Ints) -> Bools:
        return labels[..., None] == np.arange(self.space.features.labels)

    def _detach(self) -> Ints:
        """Cut a node out, join two of its neighbours, and half the time give it new features."""
        u = self.random_nodes()
        self.link(self.random_neighbours(u), self.random_neighbours(u))
        self.adjacency[self.each, u] = self.adjacency[self.each, :, u] = False
        fresh = self.rng.random((len(u), 1)) < 0.5
        self.features[self.each, u] = np.where(fresh, self.random_rows(), self.features[self.each, u])
        return u
