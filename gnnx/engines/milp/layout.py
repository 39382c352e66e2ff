"""The variables that are the graph itself, and the rows that keep it in the space."""

import itertools
from functools import cached_property

import numpy as np

from gnnx.engines.milp import patterns, symmetry
from gnnx.graphs.graph import Bools, Floats, Graph, Ints
from gnnx.graphs.space import GraphSpace
from gnnx.linear.expression import Linear
from gnnx.linear.program import Program
from gnnx.network.regions import Region

MOST_PERMUTED = 8  # nodes; a larger graph's other numberings are excluded one by one, as the solver meets them


class Layout:
    """A graph of the space, or of one region of it, whose edges are then constants.

    `letters` picks each node's row of the alphabet. It exists for one-hot features, and for others if `lettered`.
    """

    def __init__(self, program: Program, space: GraphSpace, region: Region | None, tuned: bool, lettered: bool) -> None:
        self.program, self.space, self.region, self.tuned = program, space, region, tuned
        shape, features = (space.nodes, space.features.width), space.features
        self.lower = np.broadcast_to(region.lower if region else features.lower, shape)
        self.upper = np.broadcast_to(region.upper if region else features.upper, shape)
        self._lettered = lettered or features.kind == "one-hot"
        self._slots = self._free_slots()
        arcs = program.binaries("edge", self._slots, lambda at: at.graph.adjacency)
        mirror = np.indices(arcs.shape)[::-1]
        self.adjacency = arcs + arcs[*mirror] * (space.undirected & (mirror[0] != mirror[1]))
        self.adjacency += region.adjacency if region else 0.0
        self.edges = (self.adjacency * (np.triu(np.ones(arcs.shape)) if space.undirected else 1.0)).sum()
        self.skeleton = self._skeleton()
        self.letters: Linear | None = None
        self.features, digits = self._features()
        self.types = self.features if features.kind == "one-hot" else Linear.of(np.ones((space.nodes, 1)))
        self._bits = Linear.join([arcs, digits])
        self._constrain()

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """The sender and the receiver of every edge that there may be."""
        slots = self._slots | self._slots.T
        senders, receivers = np.nonzero(self.region.adjacency if self.region else slots)
        return senders, receivers

    def read(self, x: Floats) -> Graph:
        """The graph of a solution, rounded and clipped into its bounds."""
        features = self.features.at(np.where(self.program.integer, x.round(), x))
        return Graph(self.adjacency.at(x) > 0.5, np.clip(features, self.lower, self.upper) + 0.0)

    def numberings(self, graph: Graph) -> tuple[Bools, Floats]:
        """The graph's numberings that this layout admits, as stacks: all of them, unless the graph is large."""
        if graph.nodes <= MOST_PERMUTED:
            orders = np.array(list(itertools.permutations(range(graph.nodes))))
            square = orders[:, :, None], orders[:, None, :]
            adjacency, skeleton, features = graph.adjacency[square], graph.skeleton[square], graph.features[orders]
        else:
            both = graph, symmetry.relabel(self.space, graph)
            adjacency, skeleton = np.stack([g.adjacency for g in both]), np.stack([g.skeleton for g in both])
            features = np.stack([g.features for g in both])
        if self.region is None:
            keep = symmetry.obeyed(self.space, skeleton, features, self.tuned)
        else:
            keep = (adjacency == self.region.adjacency).all(axis=(1, 2))
            keep &= ((self.lower <= features) & (features <= self.upper)).all(axis=(1, 2))
        return adjacency[keep], features[keep]

    def exclude(self, graph: Graph) -> None:
        """Cut off a graph with discrete features, in its `numberings`."""
        adjacency, features = self.numberings(graph)
        if len(adjacency):
            codes = [part.reshape(len(part), -1) for part in (adjacency & self._slots, self._digits(features))]
            bits = np.unique(np.hstack(codes), axis=0)
            self.program.at_most(1.0, self._bits.times(np.where(bits.T, -1.0, 1.0)) + bits.sum(axis=1))

    def _free_slots(self) -> Bools:
        slots = np.ones((self.space.nodes,) * 2, dtype=bool) & (self.region is None)
        np.fill_diagonal(slots, slots[0, 0] and self.space.self_loops)
        return np.triu(slots) if self.space.undirected else slots

    def _skeleton(self) -> Linear:
        apart = 1.0 - np.eye(self.space.nodes)
        if self.space.undirected:
            return self.adjacency * apart
        u, v = np.triu_indices(self.space.nodes, 1)
        forth, back = self.adjacency[u, v], self.adjacency[v, u]
        known = np.maximum(forth.constant, back.constant)
        upper = known if self.region else np.ones(len(u))
        joined = self.program.variables("joined", known, upper, lambda at: at.graph.skeleton[u, v], integer=True)
        self.program.at_most(forth, joined)
        self.program.at_most(back, joined)
        self.program.at_most(joined, forth + back)
        flat = Linear.join([joined, joined]).grouped(np.append(u * len(apart) + v, v * len(apart) + u), apart.size)
        return flat.reshape(*apart.shape)

    def _features(self) -> tuple[Linear, Linear]:
        """The features, and the binaries that spell them."""
        program, features = self.program, self.space.features
        if not features.discrete:
            return program.variables("x", self.lower, self.upper, lambda at: at.graph.features), Linear.of([])
        if self._lettered:
            alphabet = features.alphabet()
            allowed = ((self.lower[:, None] <= alphabet) & (alphabet <= self.upper[:, None])).all(axis=2)
            only = allowed & (allowed.sum(axis=1, keepdims=True) == 1)
            self.letters = program.variables("x", only, allowed, lambda at: self._digits(at.graph.features), True)
            program.equal(self.letters.sum(axis=1), 1.0)
            return self.letters.times(alphabet), self.letters
        allowed = self._powers <= (self.upper - self.lower)[..., None]
        digits = program.binaries("x", allowed, lambda at: self._digits(at.graph.features))
        values = (digits * self._powers).sum(axis=2) + self.lower
        program.at_most(values, self.upper)
        return values, digits

    @cached_property
    def _powers(self) -> Floats:
        return np.exp2(np.arange(int((self.upper - self.lower).max()).bit_length()))

    def _digits(self, features: Floats) -> Floats:
        if self._lettered:
            return (features[..., None, :] == self.space.features.alphabet()).all(axis=-1).astype(np.float64)
        return (features - self.lower)[..., None] // self._powers % 2

    def _constrain(self) -> None:
        program, space = self.program, self.space
        if self.region is None:
            symmetry.add_rules(program, space, self.skeleton, self.features, self.tuned)
        program.at_most(space.min_edges, self.edges)
        program.at_most(self.edges, space.nodes**2 if space.max_edges is None else space.max_edges)
        if space.max_degree:
            program.at_most(self.skeleton.sum(axis=1), (self.types * space.degree_caps).sum(axis=1))
        program.at_most(space.count_range[:, 0], self.types.sum(axis=0))
        program.at_most(self.types.sum(axis=0), space.count_range[:, 1])
        for pattern in space.require:
            patterns.require(program, space, pattern, self.skeleton, self.types)
