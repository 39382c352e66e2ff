"""The variables that are the graph itself, and the rows that keep it in the space."""

import itertools
from functools import cached_property

import numpy as np

from gnnx.engines.milp import connectivity, patterns, symmetry
from gnnx.engines.milp.features import FeatureVariables
from gnnx.graphs.box import GraphBox
from gnnx.graphs.graph import Floats, Graph, Ints
from gnnx.graphs.neighbourhoods import Neighbourhoods
from gnnx.graphs.space import GraphSpace
from gnnx.linear.expression import Linear
from gnnx.linear.program import Program, Valuation
from gnnx.network.encoding import Choice

MOST_PERMUTED = 8  # nodes; a larger graph's other numberings are excluded one by one, as the solver meets them


class Layout:
    """A graph of the space, or of one region of it. Whatever the box fixes is a constant.

    A rule's `add_rows` may read `adjacency`, `skeleton`, `edges`, `edge_labels`, `features`, `labels` and `types`.
    `unstated` lists the constraints that rows do not say in full. `possible` is what is known of every node: its
    neighbourhood, which each node then picks, or its number of messages.
    """

    def __init__(
        self,
        program: Program,
        space: GraphSpace,
        region: GraphBox | None = None,
        tuned: bool = True,
        possible: Neighbourhoods | Ints | None = None,
    ) -> None:
        self.program, self.space, self.tuned = program, space, tuned
        self.box, self._symmetric = region or space.box, region is None and space.invariant
        self._rows = possible if isinstance(possible, Neighbourhoods) else space.neighbourhoods
        self._counts = possible if isinstance(possible, np.ndarray) else np.arange(space.nodes + space.self_loops)
        senders, receivers = self.pairs = np.nonzero(self.box.maybe)[0], np.nonzero(self.box.maybe)[1]
        own = (senders <= receivers) | (not space.undirected)
        self._slots = slots = senders[own], receivers[own]
        place = np.zeros(self.box.maybe.shape, dtype=np.int64)
        place[slots] = np.arange(own.sum())
        place = np.maximum(place, place.T) if space.undirected else place
        edges = program.variables("edge", self.box.surely[slots], 1.0, lambda at: at.graph.adjacency[slots], True)
        marks = self._marks(edges)
        self.edges, self.gates, self.marks = edges.sum(), edges[place[self.pairs]], marks[place[self.pairs]]
        self.adjacency, self.edge_labels = self._square(self.gates), self._square(self.marks)
        self.skeleton = self._skeleton()
        self._nodes = FeatureVariables(program, space.features, self.box, listed=self._rows is not None)
        self.features, self.labels, self.types = self._nodes.values, self._nodes.labels, self._nodes.types
        self._bits = Linear.join([marks, self._nodes.bits])
        self.chosen = None if self._rows is None else self._choose(self._rows)
        self._constrain(whole=region is None)
        self.unstated = [rule for rule in space.constraints if not (hasattr(rule, "add_rows") and rule.add_rows(self))]

    @cached_property
    def degrees(self) -> Choice:
        """How many messages each node receives."""
        if self._rows is None or self.chosen is None or not len(self._rows):
            return self._pick(self.adjacency.sum(axis=0), self._counts, self.box.message_range)
        values = np.unique(self._rows.degrees)
        rows = self.chosen.times(self._rows.degrees[:, None] == values)
        picks = self.program.binaries("degree", np.ones(rows.shape), lambda at: at(rows))
        self.program.equal(picks, rows)
        return Choice(picks, values)

    @cached_property
    def looped_degrees(self) -> Choice:
        """The same once each node is given exactly one loop."""
        nodes, (fewest, most) = self.space.nodes, self.box.message_range
        if not self.space.self_loops:
            return Choice(self.degrees.picks, self.degrees.values + 1)
        sizes = np.arange(1, min(self._counts.max() + 1, nodes) + 1)
        return self._pick((self.adjacency * (1.0 - np.eye(nodes))).sum(axis=0) + 1.0, sizes, (fewest, most + 1))

    def read(self, x: Floats) -> Graph:
        """The graph of a solution, rounded and clipped into its bounds."""
        x = np.where(self.program.integer, x.round(), x)
        labels = self.edge_labels.at(x).argmax(axis=2) if self.space.edge_labels else None
        features = np.clip(self.features.at(x), self.box.lower, self.box.upper) + 0.0
        return Graph(self.adjacency.at(x) > 0.5, features, labels)

    def numberings(self, graph: Graph) -> Graph:
        """A stack of the graph's numberings that this layout admits.

        It has them all, unless the graph is large, or a constraint could admit one numbering and refuse another.
        """
        orders = np.arange(graph.nodes)[None]
        if self.space.invariant and graph.nodes <= MOST_PERMUTED:
            orders = np.array(list(itertools.permutations(range(graph.nodes))))
        elif self.space.invariant:
            orders = np.array([orders[0], symmetry.numbering(self.space, graph)])
        keep = self.box.holds(every := _renumbered(graph, orders))
        if self._symmetric:
            skeleton = graph.skeleton[orders[:, :, None], orders[:, None, :]]
            keep &= symmetry.obeyed(self.space, skeleton, every.features, self.tuned)
        return _renumbered(graph, orders[keep])

    def exclude(self, graph: Graph) -> None:
        """Cut off a graph with discrete features in its `numberings`, each by a no-good row: some bit must differ."""
        graphs = self.numberings(graph)
        if count := len(graphs.adjacency):
            codes = [part.reshape(count, -1) for part in (self._marks_of(graphs), self._nodes.bits_of(graphs.features))]
            bits = np.unique(np.hstack(codes), axis=0)
            self.program.at_most(1.0, self._bits.times(np.where(bits.T, -1.0, 1.0)) + bits.sum(axis=1))

    def _square(self, rows: Linear) -> Linear:
        nodes = self.space.nodes
        return rows.grouped(self.pairs[0] * nodes + self.pairs[1], nodes * nodes).reshape(nodes, nodes, *rows.shape[1:])

    def _marks(self, edges: Linear) -> Linear:
        """A binary for each label of each edge. They sum to the edge's own."""
        if self.space.edge_labels < 2:
            return edges[:, None]
        allowed = np.ones((*edges.shape, self.space.edge_labels), dtype=bool)
        allowed = allowed if self.box.edge_labels is None else self.box.edge_labels[self._slots]
        only = allowed & (allowed.sum(axis=1, keepdims=True) == 1)
        marks = self.program.binaries("label", allowed & ~only, lambda at: self._marks_of(at.graph))
        marks += edges[:, None] * only
        self.program.equal(marks.sum(axis=1), edges)
        return marks

    def _marks_of(self, graphs: Graph) -> Floats:
        there = graphs.adjacency[..., *self._slots, None].astype(np.float64)
        if graphs.edge_labels is None or not self.space.edge_labels:
            return there
        return there * np.eye(self.space.edge_labels)[graphs.edge_labels[..., *self._slots]]

    def _skeleton(self) -> Linear:
        """Directed nodes are joined if there is an arc either way: at least each arc, and at most their sum."""
        nodes, box = self.space.nodes, self.box
        if self.space.undirected:
            return self.adjacency * (1.0 - np.eye(nodes))
        u, v = np.nonzero(np.triu(box.maybe | box.maybe.T, 1))
        forth, back, known = self.adjacency[u, v], self.adjacency[v, u], box.surely[u, v] | box.surely[v, u]
        joined = self.program.variables("joined", known, 1.0, lambda at: at.graph.skeleton[u, v], integer=True)
        self.program.at_most(forth, joined)
        self.program.at_most(back, joined)
        self.program.at_most(joined, forth + back)
        flat = Linear.join([joined, joined]).grouped(np.append(u * nodes + v, v * nodes + u), nodes * nodes)
        return flat.reshape(nodes, nodes)

    def _pick(self, counts: Linear, values: Ints, limits: tuple[Ints, Ints]) -> Choice:
        if not counts.matrix.nnz:
            return Choice(Linear.of(counts.constant[:, None] == values), values)
        allowed = (limits[0][:, None] <= values) & (values <= limits[1][:, None])
        only = allowed & (allowed.sum(axis=1, keepdims=True) == 1)
        picks = self.program.variables("degree", only, allowed, lambda at: at(counts)[:, None] == values, True)
        self.program.equal(picks.sum(axis=1), 1.0)
        self.program.equal((picks * values).sum(axis=1), counts)
        return Choice(picks, values)

    def _choose(self, rows: Neighbourhoods) -> Linear:
        """A binary for each node and neighbourhood. The one picked has the node's label and its counts of messages.

        An arc sends s_ae of node label a by edge label e: the s_ae sum over a to the arc's mark for e, and over e to
        at most the sender's a. So only the product of the two can be 1.
        """
        program, picks, (senders, receivers) = self.program, self._nodes.picks, self.pairs
        assert picks is not None
        marks = (self.marks if rows.heard.shape[2] > 1 else self.gates[:, None])[:, None, :]
        labels = picks[senders]
        used = rows.heard.any(axis=0)
        sent = program.variables(
            "msg", 0.0, np.tile(used, (len(senders), 1, 1)), lambda at: at(marks) * at(labels)[:, :, None]
        )
        program.equal(sent.sum(axis=1), marks[:, 0])
        program.at_most(sent.sum(axis=2), labels)
        heard, own = sent[:, used].grouped(receivers, self.space.nodes), np.eye(picks.shape[1])[rows.own]

        def rule(at: Valuation) -> Floats:
            return (at(picks) @ own.T) * (at(heard)[:, None].round() == rows.heard[:, used]).all(axis=2)

        chosen = program.binaries("kind", np.ones((self.space.nodes, len(rows))), rule)
        program.equal(chosen.times(own), picks)
        program.equal(chosen.times(rows.heard[:, used]), heard)
        return chosen

    def _constrain(self, whole: bool) -> None:
        program, space = self.program, self.space
        if self._symmetric:
            symmetry.add_rules(program, space, self.skeleton, self.features, self.tuned)
        elif whole and space.connected:
            connectivity.add_flow(program, self.skeleton, self.box)
        program.at_most(space.min_edges, self.edges)
        program.at_most(self.edges, space.nodes**2 if space.max_edges is None else space.max_edges)
        if space.max_degree:
            program.at_most(self.skeleton.sum(axis=1), (self.types * space.degree_caps).sum(axis=1))
        program.at_most(space.count_range[:, 0], self.types.sum(axis=0))
        program.at_most(self.types.sum(axis=0), space.count_range[:, 1])
        for pattern in space.require:
            patterns.require(program, space, pattern, self.skeleton, self.types)


def _renumbered(graph: Graph, orders: Ints) -> Graph:
    square = orders[:, :, None], orders[:, None, :]
    labels = None if graph.edge_labels is None else graph.edge_labels[square]
    return Graph(graph.adjacency[square], graph.features[orders], labels)
