"""The Weisfeiler-Lehman colours of nodes, which are all that a message-passing network sees of them.

A *label* is a feature row. A *star* is a label with the number of neighbours that have each label: the colour after one
round of refinement. Here *colour* means the one before the network's last round: the label under one convolution, and
the star under two. A *neighbourhood*, `hood` for short, is the colour after the last round: a colour with the multiset
of the neighbours' colours. It fixes what a node adds to the embedding.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gnnx.graphs.environments import Environments
from gnnx.graphs.graph import Bools, Ints
from gnnx.graphs.isomorphism import Pattern
from gnnx.graphs.space import GraphSpace

Family = tuple[int, int]  # two levels of groups


@dataclass(frozen=True, eq=False)
class HoodColours:
    """A row for each: its own colour, then the colour of the neighbour in each slot, padded with -1."""

    members: Ints

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, rows: Ints | Bools | slice) -> "HoodColours":
        return HoodColours(self.members[rows])

    def __add__(self, other: "HoodColours") -> "HoodColours":
        return HoodColours(np.vstack([self.members, other.members]))

    @property
    def centre(self) -> Ints:
        return self.members[:, 0]

    @property
    def around(self) -> Ints:
        return self.members[:, 1:]


def label_types(space: GraphSpace) -> Ints:
    """The node type of each label."""
    return space.features.types_of(space.features.alphabet())


def label_range(space: GraphSpace) -> Ints:
    """The least and most nodes of each label, one row a label. A type's least holds only for a label that is alone."""
    types = label_types(space)
    ranges = type_range(space)[types]
    ranges[:, 0] *= np.bincount(types)[types] == 1
    return ranges


def type_range(space: GraphSpace) -> Ints:
    """The least and most nodes of each type, given the required patterns too."""
    ranges = np.minimum(space.count_range, [space.nodes + 1, space.nodes])
    for pattern in space.require:
        ranges[:, 0] = np.maximum(ranges[:, 0], np.bincount(pattern.types, minlength=len(ranges)))
    return ranges


def label_degrees(space: GraphSpace) -> list[list[int]]:
    """The degrees open to each label."""
    caps = np.where(space.count_range[:, 1] > 0, space.degree_caps, -1)[label_types(space)]
    degrees = [list(range(space.message_range[0], cap + 1)) for cap in caps]
    if (environments := space.constraint(Environments)) is None:
        return degrees
    seen = {(label, degree) for (label, degree, _), _ in environments.allowed}
    names = environments.labels or range(len(degrees))
    return [[degree for degree in own if (name, degree) in seen] for name, own in zip(names, degrees, strict=True)]


def multisets(items: int, size: int) -> int:
    return math.comb(items + size - 1, size) if size else 1


def star_count(space: GraphSpace) -> int:
    """At most how many stars there are."""
    degrees = label_degrees(space)
    return sum(multisets(len(degrees), degree) for options in degrees for degree in options)


def covers(space: GraphSpace, label: Ints, sees: Ints, pattern: Pattern, node: int) -> Bools:
    """Which stars have the type and the neighbours to stand for one node of a pattern."""
    types, identity = label_types(space), np.eye(space.features.types, dtype=np.int64)
    wanted = identity[[pattern.types[other] for other in _adjoining(pattern, node)]].sum(axis=0)
    return (types[label] == pattern.types[node]) & (sees @ identity[types] >= wanted).all(axis=1)


def fitting(space: GraphSpace, label: Ints, sees: Ints) -> Bools:
    """Which stars the counts leave room for, and hold no forbidden pattern that is itself a star."""
    need, (least, most) = sees + np.eye(sees.shape[1], dtype=np.int64)[label], label_range(space).T
    keep = (need <= most).all(axis=1) & (np.maximum(need, least).sum(axis=1) <= space.nodes)
    for pattern in space.forbid:
        for node in range(len(pattern.types)):
            if all(node in edge for edge in pattern.edges) and len(_adjoining(pattern, node)) == len(pattern.types) - 1:
                keep &= ~covers(space, label, sees, pattern, node)
    return keep


class ColourScheme:
    """The stars that a space allows, and the colours that a network tells apart: stars if `deep`, else labels.

    Star s has the label `star_label[s]` and `sees[s, u]` neighbours of label u. A node of colour c needs `need[c, u]`
    nodes of label u to exist. Colours are sorted into *groups* at up to three levels: by label, by label and degree,
    and one by one. `groups[level, colour]` numbers the groups of all levels in one sequence, labels first.

    The edge in a colour's slot has the type `edge_type[colour, slot]`. Type t has the label `edge_label[t]`, and the
    smallest ring through it has `edge_ring[t]` nodes. Plain stars know neither, and have a single type.
    """

    edge_label: Ints | None = None
    edge_ring: Ints | None = None

    def __init__(self, space: GraphSpace, deep: bool, stars: tuple[Ints, Ints] | None = None) -> None:
        self.space, self.deep = space, deep
        self.rows, self.types = space.features.alphabet(), label_types(space)
        self.labels, self.label_range = len(self.types), label_range(space)
        self.star_label, self.sees = stars or _stars(space)
        self.degree = self.sees.sum(axis=1)
        self.width = int(self.degree.max(initial=0))
        self.label = self.star_label if deep else np.arange(self.labels)
        self.colours = len(self.label)
        self.need = (np.eye(self.labels)[self.label] + (self.sees if deep else 0)).astype(np.int64)
        through = (space.degree_caps[self.types] > 1).astype(np.int64)
        self.passable = through[self.star_label]  # whether a star's label can have a second neighbour
        self.onward = self.sees @ through  # how many of its neighbours' labels can
        self.component = space.nodes if space.connected else 1  # the least size of a component
        self.edge_types, self.edge_type = 1, np.zeros((self.colours, self.width), dtype=np.int64)

    @cached_property
    def groups(self) -> Ints:
        levels, count = [self.label], self.labels
        for marks in (self._middle_level(), np.arange(self.colours)) if self.deep else ():
            names, groups = np.unique(marks, return_inverse=True)
            if len(names) > len(np.unique(levels[-1])):
                levels.append(groups + count)
                count += len(names)
        return np.array(levels)

    @cached_property
    def group_count(self) -> int:
        return int(self.groups.max(initial=self.labels - 1)) + 1

    @property
    def families(self) -> list[Family]:
        """The pairs of levels whose groups the master program balances, coarsest first."""
        return [(0, 0), (1, 1), (2, 0), (2, 1)][: (1, 2, 4)[len(self.groups) - 1]]

    @cached_property
    def slots(self) -> Ints:
        """The label of each neighbour of each star, in order, padded with -1."""
        passed = (np.cumsum(self.sees, axis=1)[:, None, :] <= np.arange(self.width)[:, None]).sum(axis=2)
        return np.where(passed < self.labels, passed, -1)

    @cached_property
    def ports(self) -> Ints:
        """For each slot of each star, which list of `partners` fills it. Interchangeable slots share one."""
        return np.arange(self.colours)[:, None] * self.labels + self.slots

    @cached_property
    def partners(self) -> tuple[Ints, Ints]:
        """The stars that can fill port p, as `items[start[p]:start[p + 1]]`."""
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

    def arcs(self, hoods: HoodColours) -> tuple[Ints, Ints, Ints, Ints]:
        """For each neighbour in each neighbourhood: its row, the centre's colour, its own, and the edge's type."""
        hood, slot = np.nonzero(hoods.around >= 0)
        return hood, hoods.centre[hood], hoods.around[hood, slot], self.edge_type[hoods.centre[hood], slot]

    def sees_of(self, hoods: HoodColours) -> Ints:
        """How many neighbours of each label each centre has."""
        if self.deep:
            return self.sees[hoods.centre]
        return np.vstack([np.eye(self.labels, dtype=np.int64), [0] * self.labels])[hoods.around].sum(axis=1)

    def _middle_level(self) -> Ints:
        return self.label * (self.width + 1) + self.degree


def _stars(space: GraphSpace) -> tuple[Ints, Ints]:
    degrees = label_degrees(space)
    identity = np.eye(len(degrees), dtype=np.int64)
    blocks = [np.zeros((0, 1 + len(degrees)), dtype=np.int64)]
    for label, options in enumerate(degrees):
        for degree in options:
            words = list(itertools.combinations_with_replacement(range(len(degrees)), degree))
            counts = identity[np.array(words, dtype=np.int64).reshape(len(words), degree)].sum(axis=1)
            blocks.append(np.column_stack([np.full(len(words), label), counts]))
    stars = np.vstack(blocks)
    stars = stars[fitting(space, stars[:, 0], stars[:, 1:]) & _observed(space, stars)]
    return np.ascontiguousarray(stars[:, 0]), np.ascontiguousarray(stars[:, 1:])


def _observed(space: GraphSpace, stars: Ints) -> Bools:
    """Which stars are what is left of an allowed environment, once its edges' types and its rings are forgotten."""
    environments = space.constraint(Environments)
    if environments is None or environments.radius == 0:
        return np.ones(len(stars), dtype=bool)
    names = environments.labels or range(stars.shape[1] - 1)
    seen = {(centre[0], *sorted(end[0] for _, end in arms)) for centre, arms in environments.allowed}
    spelt = ((names[star[0]], *sorted(names[u] for u in np.repeat(range(len(names)), star[1:]))) for star in stars)
    return np.array([star in seen for star in spelt], dtype=bool)


def _adjoining(pattern: Pattern, node: int) -> set[int]:
    return {u + v - node for u, v in pattern.edges if node in (u, v)}
