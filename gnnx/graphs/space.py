"""The set of graphs that an explanation may be, with every name already resolved to an index."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol, TypeVar

import numpy as np

from gnnx.graphs.box import GraphBox
from gnnx.graphs.graph import Bools, Floats, Graph, Ints
from gnnx.graphs.isomorphism import Pattern, holds
from gnnx.graphs.neighbourhoods import Neighbourhoods, possible

FeatureKind = Literal["constant", "one-hot", "binary", "integer", "continuous"]


@dataclass(frozen=True)
class Features:
    """The feature rows that a node may have. The bounds hold for each column, and are whole unless continuous.

    A one-hot row stands for a label. Each label is a node type of its own, unless `label_types` gives the type of each,
    as where one element has a label for each of its charges. In a row of any other kind, the columns of `block` are a
    one-hot label, and `kind` describes the attributes beside them.
    """

    kind: FeatureKind
    lower: tuple[float, ...]
    upper: tuple[float, ...]
    label_types: tuple[int, ...] = ()
    block: range = range(0)

    @classmethod
    def constant(cls, width: int = 1) -> "Features":
        return cls("constant", (1.0,) * width, (1.0,) * width)

    @classmethod
    def one_hot(cls, types: int) -> "Features":
        return cls("one-hot", (0.0,) * types, (1.0,) * types)

    def beside(self, labels: "Features", start: int) -> "Features":
        """These attributes, with one-hot labels put in from column `start`."""
        lower = self.lower[:start] + labels.lower + self.lower[start:]
        upper = self.upper[:start] + labels.upper + self.upper[start:]
        return Features(self.kind, lower, upper, labels.label_types, range(start, start + labels.width))

    @property
    def width(self) -> int:
        return len(self.lower)

    @property
    def discrete(self) -> bool:
        return self.kind != "continuous"

    @property
    def labels(self) -> int:
        """How many columns are a one-hot label. With none, nodes have no types."""
        return self.width if self.kind == "one-hot" else len(self.block)

    @property
    def label_columns(self) -> slice:
        return slice(self.block.start, self.block.start + self.labels)

    @property
    def attributes(self) -> Bools:
        """Which columns are not the label's."""
        marks = np.ones(self.width, dtype=bool)
        marks[self.label_columns] = False
        return marks

    @property
    def types(self) -> int:
        """How many node types constraints can tell apart: one, unless there are labels."""
        return max(self.label_types, default=max(self.labels - 1, 0)) + 1

    @property
    def type_of_label(self) -> Ints:
        return np.array(self.label_types or range(self.labels), dtype=np.int64)

    @property
    def alphabet_size(self) -> float:
        """How many different rows there are."""
        if not self.discrete:
            return math.inf
        return max(self.labels, 1) * math.prod(high - low + 1 for low, high in self._attribute_bounds)

    def alphabet(self) -> Floats:
        """Every row, for discrete features, in the order of their labels. Check `alphabet_size` first."""
        columns = [np.arange(low, high + 1) for low, high in self._attribute_bounds]
        values = np.array(list(itertools.product(*columns)), dtype=np.float64)
        rows = np.zeros((max(self.labels, 1), len(values), self.width))
        rows[..., self.attributes] = values
        rows[..., self.label_columns] = np.eye(len(rows), self.labels)[:, None]
        return rows.reshape(-1, self.width)

    def types_of(self, rows: Floats) -> Ints:
        """The type of each row along the last axis."""
        if not self.labels:
            return np.zeros(rows.shape[:-1], dtype=np.int64)
        labels = rows[..., self.label_columns].argmax(axis=-1)
        return np.take(self.label_types, labels) if self.label_types else labels

    def contains(self, rows: Floats) -> bool:
        if rows.shape[1] != self.width or not np.all((rows >= self.lower) & (rows <= self.upper)):
            return False
        label = rows[:, self.label_columns]
        whole = rows if self.discrete else label
        return np.array_equal(whole, whole.round()) and (not self.labels or bool(np.all(label.sum(axis=1) == 1)))

    @property
    def _attribute_bounds(self) -> list[tuple[float, float]]:
        return list(itertools.compress(zip(self.lower, self.upper, strict=True), self.attributes))


class Constraint(Protocol):
    """A rule that graphs must obey, beyond those that every engine knows.

    To tighten bounds and the MILP it may also have any of these methods:

    - `box(space) -> GraphBox`: limits within which all its graphs lie;
    - `neighbourhoods(space) -> Neighbourhoods | None`: the only ones that its graphs' nodes have;
    - `add_rows(layout) -> bool`: states itself in a MILP, and says whether it is then stated in full.
    """

    @property
    def invariant(self) -> bool:
        """Whether renumbering a graph's nodes never changes the outcome. Only then may symmetry be broken."""

    def admits(self, graph: Graph) -> bool: ...


Rule = TypeVar("Rule", bound=Constraint)


@dataclass(frozen=True)
class GraphSpace:
    """The allowed graphs of one size.

    `max_degree` and `counts` have an entry for each of `features.types`, or are empty. A degree counts distinct
    other neighbours in either direction. A loop is one edge, and so is each direction of a directed pair.
    Each edge has one of `edge_labels` labels, unless that is 0.
    """

    nodes: int
    features: Features
    undirected: bool = True
    connected: bool = True
    self_loops: bool = False
    max_degree: tuple[int, ...] = ()
    min_edges: int = 0
    max_edges: int | None = None
    counts: tuple[tuple[int, int], ...] = ()
    require: tuple[Pattern, ...] = ()
    forbid: tuple[Pattern, ...] = ()
    edge_labels: int = 0
    constraints: tuple[Constraint, ...] = ()

    def constraint(self, kind: type[Rule]) -> Rule | None:
        """The first constraint of a class."""
        return next((rule for rule in self.constraints if isinstance(rule, kind)), None)

    @property
    def invariant(self) -> bool:
        """Whether every renumbering of an allowed graph is allowed."""
        return all(rule.invariant for rule in self.constraints)

    @cached_property
    def degree_caps(self) -> Ints:
        """The largest degree of each type."""
        return np.minimum(self.max_degree or (self.nodes,) * self.features.types, self.nodes - 1)

    @cached_property
    def count_range(self) -> Ints:
        """The least and most nodes of each type, one row a type."""
        return np.array(self.counts or ((0, self.nodes),) * self.features.types, dtype=np.int64)

    @property
    def edge_range(self) -> tuple[int, int]:
        """The least and most edges, tightened by connectivity and the caps. Reversed if no graph fits."""
        ends = self.nodes * int(self.degree_caps.max())
        most = ends // 2 * (1 if self.undirected else 2) + self.nodes * self.self_loops
        least = max(self.min_edges, self.nodes - 1 if self.connected else 0)
        return least, most if self.max_edges is None else min(most, self.max_edges)

    @property
    def message_range(self) -> tuple[int, int]:
        """The fewest and most messages that a node can receive, its own loop included."""
        fewest = int(self.undirected and self.connected and self.nodes > 1)
        return fewest, max(fewest, int(self.degree_caps.max()) + self.self_loops)

    @cached_property
    def usable_types(self) -> Bools:
        """The types that the counts and degree caps leave room for."""
        least, most = self.count_range.T
        room = np.minimum(most, self.nodes - (least.sum() - least))
        return (room > 0) & (self.degree_caps >= int(self.connected and self.nodes > 1))

    @cached_property
    def message_counts(self) -> Ints:
        """Every number of messages that a node may receive."""
        n, loops = self.nodes, self.self_loops
        most = min(int(self.degree_caps[self.usable_types].max(initial=0)) + loops, self.edge_range[1])
        pairs = n * (n - 1) // (2 if self.undirected else 1) + n * loops
        fewest = max(self.message_range[0], n - 1 + loops - (pairs - self.min_edges))
        boxed = self.box.message_range
        return np.arange(max(fewest, boxed[0].min()), min(most, boxed[1].max()) + 1)

    @cached_property
    def box(self) -> GraphBox:
        """Limits on every allowed graph: those of the first constraint that gives any."""
        for rule in self.constraints:
            if hasattr(rule, "box"):
                return rule.box(self)
        maybe, features = ~np.eye(self.nodes, dtype=bool) | self.self_loops, self.features
        lower, upper = (
            np.tile(np.array(end, dtype=float), (self.nodes, 1)) for end in (features.lower, features.upper)
        )
        return GraphBox(np.zeros_like(maybe), maybe, lower, upper)

    @cached_property
    def neighbourhoods(self) -> Neighbourhoods | None:
        """The only ones that a node may have, if a constraint lists them."""
        lists = (rule.neighbourhoods(self) for rule in self.constraints if hasattr(rule, "neighbourhoods"))
        return next((possible(self, rows) for rows in lists if rows is not None), None)

    def edge_count(self, adjacency: Bools) -> Ints:
        """The number of edges of one adjacency matrix, or of each in a stack."""
        return (np.triu(adjacency) if self.undirected else adjacency).sum(axis=(-2, -1))

    def contains(self, graph: Graph) -> bool:
        adjacency = graph.adjacency
        if graph.nodes != self.nodes or not self.features.contains(graph.features) or not self._labelled(graph):
            return False
        types = self.features.types_of(graph.features)
        counts = np.bincount(types, minlength=self.features.types)
        least, most = self.edge_range
        return bool(
            (not self.undirected or np.array_equal(adjacency, adjacency.T))
            and (self.self_loops or not adjacency.diagonal().any())
            and least <= self.edge_count(adjacency) <= most
            and np.all(graph.degrees <= self.degree_caps[types])
            and np.all((self.count_range[:, 0] <= counts) & (counts <= self.count_range[:, 1]))
            and (not self.connected or graph.is_connected())
            and all(holds(graph.skeleton, types, pattern) for pattern in self.require)
            and not any(holds(graph.skeleton, types, pattern) for pattern in self.forbid)
            and all(rule.admits(graph) for rule in self.constraints)
        )

    def _labelled(self, graph: Graph) -> bool:
        labels = graph.edge_labels
        if labels is None:
            return not self.edge_labels
        symmetric = not self.undirected or np.array_equal(labels, labels.T)
        return symmetric and bool(np.all((labels >= 0) & (labels < self.edge_labels)))
