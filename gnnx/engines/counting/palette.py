"""The colours of nodes, and the kinds made of them.

A *letter* is a feature row. A *star* is a letter with the number of neighbours that have each letter. A *colour* is
all that a node's last message depends on: its letter under one convolution, its star under two. A *kind* is a colour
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
class Kinds:
    """A row for each kind: its own colour, then its neighbours' in order, padded with -1."""

    members: Ints

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Kinds":
        return Kinds(self.members[rows])

    def __add__(self, other: "Kinds") -> "Kinds":
        return Kinds(np.vstack([self.members, other.members]))

    @property
    def centre(self) -> Ints:
        return self.members[:, 0]

    @property
    def around(self) -> Ints:
        return self.members[:, 1:]

    def arcs(self) -> tuple[Ints, Ints, Ints]:
        """For each neighbour of each kind: the kind, its colour, and the neighbour's colour."""
        kind, slot = np.nonzero(self.around >= 0)
        return kind, self.centre[kind], self.around[kind, slot]


def letter_types(space: GraphSpace) -> Ints:
    """The node type of each letter."""
    return space.features.types_of(space.features.alphabet())


def letter_degrees(space: GraphSpace) -> list[range]:
    """The degrees open to each letter."""
    fewest = space.message_range[0]
    return [
        range(fewest, space.degree_caps[kind] + 1 if space.count_range[kind, 1] else 0) for kind in letter_types(space)
    ]


def multisets(items: int, size: int) -> int:
    return math.comb(items + size - 1, size) if size else 1


def star_count(space: GraphSpace) -> int:
    """At most how many stars there are."""
    degrees = letter_degrees(space)
    return sum(multisets(len(degrees), degree) for options in degrees for degree in options)


def partner_count(space: GraphSpace) -> int:
    """At most how many stars have a neighbour of any one letter."""
    degrees = letter_degrees(space)
    return sum(multisets(len(degrees), degree - 1) for options in degrees for degree in options if degree)


class Palette:
    """The stars that a space allows, and the colours that a network tells apart: stars if `deep`, else letters.

    Colours are sorted into *groups* at up to three levels: by letter, by letter and degree, and one by one.
    `groups[level, colour]` numbers the groups of all levels in one sequence, letters first.
    """

    def __init__(self, space: GraphSpace, deep: bool) -> None:
        self.space, self.deep = space, deep
        self.types = letter_types(space)
        self.letters = len(self.types)
        self.star_letter, self.sees = self._stars()
        self.degree = self.sees.sum(axis=1)
        self.width = int(self.degree.max(initial=0))
        self.letter = self.star_letter if deep else np.arange(self.letters)
        self.colours = len(self.letter)
        self.need = (np.eye(self.letters)[self.letter] + (self.sees if deep else 0)).astype(np.int64)
        through = (space.degree_caps[self.types] > 1).astype(np.int64)
        self.passable = through[self.star_letter]  # whether a star's letter can have a second neighbour
        self.onward = self.sees @ through  # how many of its neighbours' letters can
        self.component = space.nodes if space.connected else 1  # the least size of a component
        self.groups = self._groups()
        self.group_count = int(self.groups.max(initial=self.letters - 1)) + 1

    @property
    def families(self) -> list[tuple[int, int]]:
        """The pairs of levels whose groups the linear programs balance, coarsest first."""
        return [(0, 0), (1, 1), (2, 0), (2, 1)][: (1, 2, 4)[len(self.groups) - 1]]

    @cached_property
    def letter_range(self) -> Ints:
        """The least and most nodes of each letter, one row a letter."""
        ranges = np.minimum(self.space.count_range[self.types], self.space.nodes)
        if self.space.features.kind != "one-hot":
            return ranges * [self.letters == 1, 1]
        for pattern in self.space.require:
            ranges[:, 0] = np.maximum(ranges[:, 0], np.bincount(pattern.types, minlength=self.letters))
        return ranges

    @cached_property
    def slots(self) -> Ints:
        """The letter of each neighbour of each star, in order, padded with -1."""
        passed = (np.cumsum(self.sees, axis=1)[:, None, :] <= np.arange(self.width)[:, None]).sum(axis=2)
        return np.where(passed < self.letters, passed, -1)

    @cached_property
    def partners(self) -> tuple[Ints, Ints]:
        """The stars of letter u that can adjoin star s, as `items[start[i]:start[i + 1]]` for i = s * letters + u."""
        need = np.maximum(self.need, self.letter_range[:, 0]).astype(np.int16)
        keys, items = [np.zeros(0, dtype=np.int64)], [np.zeros(0, dtype=np.int64)]
        for t, u in itertools.product(range(self.letters), repeat=2):
            own = np.flatnonzero((self.letter == t) & (self.sees[:, u] > 0))
            other = np.flatnonzero((self.letter == u) & (self.sees[:, t] > 0))
            total = sum(np.maximum.outer(need[own, letter], need[other, letter]) for letter in range(self.letters))
            rows, columns = np.nonzero(np.less_equal(total, self.space.nodes))
            keys.append(own[rows] * self.letters + u)
            items.append(other[columns])
        key = np.concatenate(keys)
        order = np.argsort(key, kind="stable")
        return np.searchsorted(key[order], np.arange(self.colours * self.letters + 1)), np.concatenate(items)[order]

    def sees_of(self, kinds: Kinds) -> Ints:
        """How many neighbours of each letter each kind has."""
        if self.deep:
            return self.sees[kinds.centre]
        return np.vstack([np.eye(self.letters, dtype=np.int64), [0] * self.letters])[kinds.around].sum(axis=1)

    def tallies(self, letter: Ints, sees: Ints) -> Floats:
        """What each star adds to the edge count, then whether it can stand for each node of each required pattern."""
        nodes = [(pattern, node) for pattern in self.space.require for node in range(len(pattern.types))]
        return np.column_stack([sees.sum(axis=1) / 2, *(self._covers(letter, sees, *node) for node in nodes)])

    def _covers(self, letter: Ints, sees: Ints, pattern: Pattern, node: int) -> Bools:
        types = np.eye(self.space.features.types, dtype=np.int64)
        wanted = types[[pattern.types[other] for other in _adjoining(pattern, node)]].sum(axis=0)
        return (self.types[letter] == pattern.types[node]) & (sees @ types[self.types] >= wanted).all(axis=1)

    def _stars(self) -> tuple[Ints, Ints]:
        identity = np.eye(self.letters, dtype=np.int64)
        blocks = [np.zeros((0, 1 + self.letters), dtype=np.int64)]
        for letter, degrees in enumerate(letter_degrees(self.space)):
            for degree in degrees:
                words = list(itertools.combinations_with_replacement(range(self.letters), degree))
                counts = identity[np.array(words, dtype=np.int64).reshape(len(words), degree)].sum(axis=1)
                blocks.append(np.column_stack([np.full(len(words), letter), counts]))
        stars = np.vstack(blocks)
        own, sees = stars[:, 0], stars[:, 1:]
        need, (least, most) = sees + identity[own], self.letter_range.T
        keep = (need <= most).all(axis=1) & (np.maximum(need, least).sum(axis=1) <= self.space.nodes)
        for pattern in self.space.forbid:
            for node in range(len(pattern.types)):
                if all(node in edge for edge in pattern.edges) and len(_adjoining(pattern, node)) + 1 == len(
                    pattern.types
                ):
                    keep &= ~self._covers(own, sees, pattern, node)
        return own[keep], sees[keep]

    def _groups(self) -> Ints:
        levels, count = [self.letter], self.letters
        finer = [self.letter * (self.width + 1) + self.degree, np.arange(self.colours)] if self.deep else []
        for labels in finer:
            names, groups = np.unique(labels, return_inverse=True)
            if len(names) > len(np.unique(levels[-1])):
                levels.append(groups + count)
                count += len(names)
        return np.array(levels)


def _adjoining(pattern: Pattern, node: int) -> set[int]:
    return {u + v - node for u, v in pattern.edges if node in (u, v)}
