"""The graphs within a few edits of one numbered graph."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gnnx.graphs.batch import Batch, Rows
from gnnx.graphs.graph import Floats, Graph, Ints
from gnnx.graphs.space import Features, GraphSpace

if TYPE_CHECKING:
    from gnnx.graphs.box import GraphBox

# The columns of a table of edits. An edge edit changes the mark of [U, V] from OLD to NEW: 0 for no edge, else one more
# than its label. A retype has V = -1, and changes node U's row.
U, V, OLD, NEW, COST = range(5)


def marks_of(graph: Graph) -> Ints:
    return graph.adjacency * (1 if graph.edge_labels is None else graph.edge_labels + 1)


@dataclass(frozen=True, eq=False)
class EditBall:
    """The graphs that at most `budget` edits make of `source`, with its nodes numbered as they are.

    A node may be retyped to any of `labels`. Removing an edge and adding it with another label is two edits. At most
    `per_node` edge edits meet at a node, which may differ by node. A loop may be added only with `loops`. With
    `stop_at_flip`, the budget shrinks to the fewest edits that make the objective positive, as only an engine can tell.
    """

    source: Graph
    features: Features
    budget: int
    add: bool = True
    remove: bool = True
    labels: tuple[int, ...] = ()
    per_node: int | tuple[int, ...] | None = None
    undirected: bool = True
    loops: bool = False
    edge_labels: int = 0
    stop_at_flip: bool = False

    invariant = False

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def admits(self, graph: Graph) -> bool:
        return (distance := self.distance(graph)) is not None and distance <= self.budget

    def distance(self, graph: Graph) -> int | None:
        """The fewest edits that make this very numbering, or None if none do."""
        before, after = self.marks, marks_of(graph)
        changed = np.triu(before != after) if self.undirected else before != after
        removed, added = changed & (before > 0), changed & (after > 0)
        costs = removed.astype(np.int64) + added
        load = costs.sum(axis=0) + costs.sum(axis=1) - costs.diagonal()
        retyped = (graph.features != self.source.features).any(axis=1)
        columns = self.features.label_columns
        allowed = (
            (self.remove or not removed.any())
            and (self.add or not added.any())
            and (self.loops or not added.diagonal().any())
            and bool((load <= self.room).all())
            and bool((graph.features == self.source.features)[:, self.features.attributes].all())
            and bool(graph.features[retyped, columns][:, list(self.labels)].any(axis=1).all())
        )
        return int(costs.sum() + retyped.sum()) if allowed else None

    @property
    def room(self) -> Ints:
        """The most edge edits at each node, whatever the budget."""
        return np.full(self.source.nodes, 4 * self.source.nodes if self.per_node is None else self.per_node)

    @cached_property
    def marks(self) -> Ints:
        return marks_of(self.source)

    @cached_property
    def rows(self) -> Rows:
        """The source's rows, in a table that holds every row that a retype can give. One-hot row t is label t."""
        if self.features.kind == "one-hot":
            return Rows(np.eye(self.features.width), self.source.features.argmax(axis=1))
        table, index = np.unique(np.vstack([self.source.features, *self._retyped]), axis=0, return_inverse=True)
        return Rows(table, index.ravel()[: self.source.nodes])

    @cached_property
    def edits(self) -> Ints:
        """Every edit of the source, one a row. A graph of the ball takes at most one for each pair or node."""
        marks, nodes = self.marks, self.source.nodes
        u, v = np.triu_indices(nodes) if self.undirected else np.indices(marks.shape).reshape(2, -1)
        old, parts = marks[u, v], [np.zeros((0, 5), dtype=np.int64)]
        for new in range(max(self.edge_labels, 1) + 1):
            cost = (old > 0) + np.full(len(u), int(new > 0))
            wanted = (old != new) & (self.remove | (old == 0)) & (cost <= np.minimum(self.room[u], self.room[v]))
            wanted &= (self.add & (self.loops | (u != v))) if new else True
            parts.append(np.column_stack([u, v, old, np.full(len(u), new), cost])[wanted])
        known, own = {row.tobytes(): index for index, row in enumerate(self.rows.table)}, self.rows.labels
        for rows in self._retyped:
            made = np.array([known[row.tobytes()] for row in rows])
            parts.append(np.column_stack([range(nodes), [-1] * nodes, own, made, [1] * nodes])[made != own])
        return np.vstack(parts)

    def edited(self, chosen: Iterable[int]) -> Graph:
        """The source after some rows of `edits`."""
        marks, labels = self.marks.copy(), self.rows.labels.copy()
        for u, v, _, new, _ in self.edits[list(chosen)].tolist():
            if v < 0:
                labels[u] = new
            else:
                marks[u, v] = new
                if self.undirected:
                    marks[v, u] = new
        return Graph(marks > 0, self.rows.table[labels], np.maximum(marks - 1, 0) if self.edge_labels else None)

    def batch(self, chosen: Ints) -> Batch:
        """A graph for each row of `chosen`, which is padded with -1. No matrix of pairs is made."""
        count, nodes = len(chosen), self.source.nodes
        own = np.flatnonzero(self.marks)
        owner, place = np.nonzero(chosen >= 0)
        u, v, old, new, _ = self.edits[chosen[owner, place]].T
        labels = np.tile(self.rows.labels, (count, 1))
        labels[owner[v < 0], u[v < 0]] = new[v < 0]
        arcs = np.column_stack([owner, u * nodes + v, old, new])[v >= 0]
        if self.undirected:
            arcs = np.vstack([arcs, np.column_stack([owner, v * nodes + u, old, new])[(v >= 0) & (u != v)]])
        kept, lost, made = np.ones((count, len(own)), dtype=bool), arcs[arcs[:, 2] > 0], arcs[arcs[:, 3] > 0]
        kept[lost[:, 0], np.searchsorted(own, lost[:, 1])] = False
        graph, arc = np.nonzero(kept)
        keys = np.concatenate([graph * nodes**2 + own[arc], made[:, 0] * nodes**2 + made[:, 1]])
        order = np.argsort(keys, kind="stable")
        marks = np.concatenate([self.marks.ravel()[own[arc]], made[:, 3]])[order]
        source, target = np.divmod(keys[order], nodes)
        ends = np.stack([source, source - source % nodes + target])
        edges = Rows(np.eye(self.edge_labels), marks - 1) if self.edge_labels else None
        return Batch(np.arange(count + 1) * nodes, Rows(self.rows.table, labels.ravel()), ends, edges)

    def box(self, space: GraphSpace) -> "GraphBox":
        """What the MILP may take as constant."""
        from gnnx.graphs.box import GraphBox

        edits, adjacency = self.edits[self.edits[:, COST] <= self.budget], self.source.adjacency
        pairs, retypes = edits[edits[:, V] >= 0], edits[edits[:, V] < 0]
        open_ = self.marks[..., None] == np.arange(max(self.edge_labels, 1) + 1)
        open_[pairs[:, U], pairs[:, V], pairs[:, NEW]] = True
        open_ = open_ | open_.transpose(1, 0, 2) if self.undirected else open_
        lower, upper = self.source.features.copy(), self.source.features.copy()
        np.minimum.at(lower, retypes[:, U], self.rows.table[retypes[:, NEW]])
        np.maximum.at(upper, retypes[:, U], self.rows.table[retypes[:, NEW]])
        labels, flips = open_[..., 1:] if self.edge_labels else None, min(self.budget, int(self.room.max()))
        return GraphBox(~open_[..., 0], open_[..., 1:].any(axis=2), lower, upper, labels, adjacency, flips)

    def add_rows(self, layout: Any) -> bool:
        """The budget, on a `Layout` within `box`.

        With a for the adjacency and e for the source's own label, a pair costs a if the source has no edge there, and
        otherwise 1 + a - 2 e: none if kept, one if removed, two if relabelled. A node costs 1 less its own label.
        """
        there, nodes = self.source.adjacency, self.source.nodes
        same = layout.adjacency * there
        if self.edge_labels:
            same = (layout.edge_labels * (self.marks[..., None] == np.arange(1, self.edge_labels + 1))).sum(axis=2)
        once = np.triu(np.ones((nodes, nodes))) if self.undirected else np.ones((nodes, nodes))
        costs = (layout.adjacency + there.astype(np.float64) - same * 2.0) * once
        total = costs.sum()
        if self.labels:
            total = total + nodes - (layout.labels * self.source.features[:, self.features.label_columns]).sum()
        layout.program.at_most(total, self.budget)
        if self.room.min() < self.budget:
            layout.program.at_most(costs.sum(axis=0) + (costs * (1 - np.eye(nodes))).sum(axis=1), self.room)
        return True

    def within(self, space: GraphSpace, budget: int) -> GraphSpace:
        """A space that has this ball, with another budget."""
        ball = replace(self, budget=budget)
        return replace(space, constraints=tuple(ball if rule is self else rule for rule in space.constraints))

    @property
    def _retyped(self) -> list[Floats]:
        """For each of `labels`, the source's rows if every node had it."""
        made = []
        for label in self.labels:
            made.append(self.source.features.copy())
            made[-1][:, self.features.label_columns] = np.eye(self.features.labels)[label]
        return made
