"""The colours of nodes, and the neighbourhoods made of them.

A *label* is a feature row. A *star* is a label with the number of neighbours that have each label. A *colour* is
all that a node's last message depends on: its label under one convolution, its star under two. A *neighbourhood* is a colour
with the colours of the neighbours, and fixes what a node adds to the embedding.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gnnx.graphs.graph import Bools, Floats, Ints
from gnnx.graphs.isomorphism import Pattern
from gnnx.graphs.space import GraphSpace


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """A row for each neighbourhood: its own colour, then its neighbours' in order, padded with -1."""

    members: Ints

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Neighbourhoods":
        return Neighbourhoods(self.members[rows])

    def __add__(self, other: "Neighbourhoods") -> "Neighbourhoods":
        return Neighbourhoods(np.vstack([self.members, other.members]))

    @property
    def centre(self) -> Ints:
        return self.members[:, 0]

    @property
    def around(self) -> Ints:
        return self.members[:, 1:]

    def arcs(self) -> tuple[Ints, Ints, Ints]:
        """For each neighbour of each neighbourhood: the neighbourhood, its colour, and the neighbour's colour."""
        hood, slot = np.nonzero(self.around >= 0)
        return hood, self.centre[hood], self.around[hood, slot]


def label_types(space: GraphSpace) -> Ints:
    """The node type of each label."""
    return space.features.types_of(space.features.alphabet())


def label_degrees(space: GraphSpace) -> list[range]:
    """The degrees open to each label."""
    fewest = space.message_range[0]
    return [
        range(fewest, space.degree_caps[hood] + 1 if space.count_range[hood, 1] else 0) for hood in label_types(space)
    ]


def multisets(items: int, size: int) -> int:
    return math.comb(items + size - 1, size) if size else 1


def star_count(space: GraphSpace) -> int:
    """At most how many stars there are."""
    degrees = label_degrees(space)
    return sum(multisets(len(degrees), degree) for options in degrees for degree in options)


def partner_count(space: GraphSpace) -> int:
    """At most how many stars have a neighbour of any one label."""
    degrees = label_degrees(space)
    return sum(multisets(len(degrees), degree - 1) for options in degrees for degree in options if degree)


class Colouring:
    """The stars that a space allows, and the colours that a network tells apart: stars if `deep`, else labels.

    Colours are sorted into *groups* at up to three levels: by label, by label and degree, and one by one.
    `groups[level, colour]` numbers the groups of all levels in one sequence, labels first.
    """

    def __init__(self, space: GraphSpace, deep: bool) -> None:
        self.space, self.deep = space, deep
        self.types = label_types(space)
        self.rows = space.features.alphabet()  # the network's input for each label
        self.labels = len(self.types)
        self.star_label, self.sees = self._stars()
        self.degree = self.sees.sum(axis=1)
        self.width = int(self.degree.max(initial=0))
        self.label = self.star_label if deep else np.arange(self.labels)
        self.colours = len(self.label)
        self.need = (np.eye(self.labels)[self.label] + (self.sees if deep else 0)).astype(np.int64)
        through = (space.degree_caps[self.types] > 1).astype(np.int64)
        self.passable = through[self.star_label]  # whether a star's label can have a second neighbour
        self.onward = self.sees @ through  # how many of its neighbours' labels can
        self.component = space.nodes if space.connected else 1  # the least size of a component
        self.groups = self._groups()
        self.group_count = int(self.groups.max(initial=self.labels - 1)) + 1

    @property
    def families(self) -> list[tuple[int, int]]:
        """The pairs of levels whose groups the linear programs balance, coarsest first."""
        return [(0, 0), (1, 1), (2, 0), (2, 1)][: (1, 2, 4)[len(self.groups) - 1]]

    @cached_property
    def label_range(self) -> Ints:
        """The least and most nodes of each label, one row a label."""
        ranges = np.minimum(self.space.count_range[self.types], self.space.nodes)
        if self.space.features.kind != "one-hot":
            return ranges * [self.labels == 1, 1]
        for pattern in self.space.require:
            ranges[:, 0] = np.maximum(ranges[:, 0], np.bincount(pattern.types, minlength=self.labels))
        return ranges

    @cached_property
    def slots(self) -> Ints:
        """The label of each neighbour of each star, in order, padded with -1."""
        passed = (np.cumsum(self.sees, axis=1)[:, None, :] <= np.arange(self.width)[:, None]).sum(axis=2)
        return np.where(passed < self.labels, passed, -1)

    @cached_property
    def partners(self) -> tuple[Ints, Ints]:
        """The stars of label u that can adjoin star s, as `items[start[i]:start[i + 1]]` for i = s * labels + u."""
        need = np.maximum(self.need, self.label_range[:, 0]).astype(np.int16)
        keys, items = [np.zeros(0, dtype=np.int64)], [np.zeros(0, dtype=np.int64)]
        for t, u in itertools.product(range(self.labels), repeat=2):
            own = np.flatnonzero((self.label == t) & (self.sees[:, u] > 0))
            other = np.flatnonzero((self.label == u) & (self.sees[:, t] > 0))
            total = sum(np.maximum.outer(need[own, label], need[other, label]) for label in range(self.labels))
            rows, columns = np.nonzero(np.less_equal(total, self.space.nodes))
            keys.append(own[rows] * self.labels + u)
            items.append(other[columns])
        key = np.concatenate(keys)
        order = np.argsort(key, kind="stable")
        return np.searchsorted(key[order], np.arange(self.colours * self.labels + 1)), np.concatenate(items)[order]

    def sees_of(self, hoods: Neighbourhoods) -> Ints:
        """How many neighbours of each label each neighbourhood has."""
        if self.deep:
            return self.sees[hoods.centre]
        return np.vstack([np.eye(self.labels, dtype=np.int64), [0] * self.labels])[hoods.around].sum(axis=1)

    def tallies(self, label: Ints, sees: Ints) -> Floats:
        """What each star adds to the edge count, then whether it can stand for each node of each required pattern."""
        nodes = [(pattern, node) for pattern in self.space.require for node in range(len(pattern.types))]
        return np.column_stack([sees.sum(axis=1) / 2, *(self._covers(label, sees, *node) for node in nodes)])

    def _covers(self, label: Ints, sees: Ints, pattern: Pattern, node: int) -> Bools:
        types = np.eye(self.space.features.types, dtype=np.int64)
        wanted = types[[pattern.types[other] for other in _adjoining(pattern, node)]].sum(axis=0)
        return (self.types[label] == pattern.types[node]) & (sees @ types[self.types] >= wanted).all(axis=1)

    def _stars(self) -> tuple[Ints, Ints]:
        identity = np.eye(self.labels, dtype=np.int64)
        blocks = [np.zeros((0, 1 + self.labels), dtype=np.int64)]
        for label, degrees in enumerate(label_degrees(self.space)):
            for degree in degrees:
                words = list(itertools.combinations_with_replacement(range(self.labels), degree))
                counts = identity[np.array(words, dtype=np.int64).reshape(len(words), degree)].sum(axis=1)
                blocks.append(np.column_stack([np.full(len(words), label), counts]))
        stars = np.vstack(blocks)
        own, sees = stars[:, 0], stars[:, 1:]
        need, (least, most) = sees + identity[own], self.label_range.T
        keep = (need <= most).all(axis=1) & (np.maximum(need, least).sum(axis=1) <= self.space.nodes)
        for pattern in self.space.forbid:
            for node in range(len(pattern.types)):
                if all(node in edge for edge in pattern.edges) and len(_adjoining(pattern, node)) + 1 == len(
                    pattern.types
                ):
                    keep &= ~self._covers(own, sees, pattern, node)
        return own[keep], sees[keep]

    def _groups(self) -> Ints:
        levels, count = [self.label], self.labels
        finer = [self.label * (self.width + 1) + self.degree, np.arange(self.colours)] if self.deep else []
        for labels in finer:
            names, groups = np.unique(labels, return_inverse=True)
            if len(names) > len(np.unique(levels[-1])):
                levels.append(groups + count)
                count += len(names)
        return np.array(levels)


def _adjoining(pattern: Pattern, node: int) -> set[int]:
    return {u + v - node for u, v in pattern.edges if node in (u, v)}
