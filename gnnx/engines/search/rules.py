"""A graph space in the search's terms. Needs no compiled code.

A label is a feature row that some node may have. Labels are sorted by falling degree cap, so those open to a node of a
given degree are always the first few. A wildcard stands for such a run of labels; labels and wildcards are symbols.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from gnnx.graphs.graph import Floats, Ints
from gnnx.graphs.space import Features, GraphSpace


@lru_cache(maxsize=4)
def _typed_alphabet(features: Features) -> tuple[Floats, Ints]:
    rows = features.alphabet()
    return rows, features.types_of(rows)


@dataclass(frozen=True)
class Rules:
    space: GraphSpace

    @cached_property
    def types(self) -> Ints:
        """The types that may occur, by falling cap."""
        order = np.argsort(-self.space.degree_caps, kind="stable")
        return order[(self.space.count_range[order, 1] > 0) & (self._labels_of_type[order] > 0)]

    @property
    def typed(self) -> bool:
        """Whether labels differ in type."""
        return len(self.types) > 1

    @cached_property
    def label_types(self) -> Ints:
        """The type of each label, as a place in `types`."""
        return np.repeat(np.arange(len(self.types)), self._labels_of_type[self.types])

    @property
    def labels(self) -> int:
        return len(self.label_types)

    @cached_property
    def alphabet(self) -> Floats:
        """The feature row of each label."""
        rows, types = _typed_alphabet(self.space.features)
        return np.concatenate([rows[:0], *(rows[types == kind] for kind in self.types)])

    @cached_property
    def open_types(self) -> list[int]:
        """How many types are open to a node of each degree, up to the largest that any allows."""
        caps = self.space.degree_caps[self.types]
        return [int((caps >= degree).sum()) for degree in range(caps.max(initial=0) + 1)]

    @cached_property
    def choices(self) -> list[int]:
        """And how many labels."""
        return np.searchsorted(self.label_types, self.open_types).tolist()

    @property
    def cap(self) -> int:
        return len(self.choices) - 1

    @property
    def has_choices(self) -> bool:
        """Whether a topology can be labelled in more than one way."""
        return self.labels > 1 or self.space.edge_labels > 1

    @cached_property
    def wildcards(self) -> list[int]:
        """How many labels each wildcard stands for. Wildcard i is symbol `labels + i`."""
        return sorted({count for count in self.choices if count > 1})

    @property
    def symbols(self) -> int:
        return self.labels + len(self.wildcards)

    def blank(self, degree: int) -> int:
        """The symbol of a node that has not been given a label."""
        count = self.choices[degree]
        return self.labels + self.wildcards.index(count) if count > 1 else 0

    def room(self, degree: int) -> int:
        """The most nodes that can have at least this degree."""
        able, (least, most) = self.space.degree_caps >= degree, self.space.count_range.T
        return int(min(most[able].sum(), self.space.nodes - least[~able].sum()))

    @property
    def empty(self) -> bool:
        """Whether the space is empty on the face of it."""
        space, least = self.space, self.space.count_range[:, 0]
        most = space.count_range[:, 1] * (self._labels_of_type > 0)
        unmatchable = any(len(p.types) > space.nodes or not set(p.types) <= set(self.types) for p in space.require)
        counts_fit = np.all(least <= most) and least.sum() <= space.nodes <= most.sum()
        return unmatchable or not counts_fit or space.edge_range[0] > space.edge_range[1]

    @cached_property
    def _labels_of_type(self) -> Ints:
        return np.bincount(_typed_alphabet(self.space.features)[1], minlength=self.space.features.types)
