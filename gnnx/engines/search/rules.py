"""A graph space in the search's terms. Needs no compiled code.

A letter is a feature row that some node may have. Letters are sorted by falling degree cap, so those open to a node of
a given degree are always the first few. A wildcard stands for such a run of letters; letters and wildcards are symbols.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gnnx.graphs.graph import Floats, Ints
from gnnx.graphs.space import GraphSpace


@dataclass(frozen=True)
class Rules:
    space: GraphSpace

    @cached_property
    def types(self) -> Ints:
        """The types that may occur, by falling cap."""
        order = np.argsort(-self.space.degree_caps, kind="stable")
        return order[self.space.count_range[order, 1] > 0]

    @property
    def typed(self) -> bool:
        """Whether letters differ in type. If so, letter i has type `types[i]`."""
        return len(self.types) > 1

    @property
    def letters_per_type(self) -> int:
        features = self.space.features
        return 1 if features.kind == "one-hot" else int(features.alphabet_size)

    @property
    def letters(self) -> int:
        return len(self.types) * self.letters_per_type

    @cached_property
    def alphabet(self) -> Floats:
        rows = self.space.features.alphabet()
        return rows[self.types] if self.space.features.kind == "one-hot" else rows

    @cached_property
    def choices(self) -> list[int]:
        """How many letters are open to a node of each degree, up to the largest that any letter allows."""
        caps = self.space.degree_caps[self.types]
        return [int((caps >= degree).sum()) * self.letters_per_type for degree in range(caps.max(initial=0) + 1)]

    @property
    def cap(self) -> int:
        return len(self.choices) - 1

    @cached_property
    def wildcards(self) -> list[int]:
        """How many letters each wildcard stands for. Wildcard i is symbol `letters + i`."""
        return sorted({count for count in self.choices if count > 1})

    @property
    def symbols(self) -> int:
        return self.letters + len(self.wildcards)

    def blank(self, degree: int) -> int:
        """The symbol of a node that has not been given a letter."""
        count = self.choices[degree]
        return self.letters + self.wildcards.index(count) if count > 1 else 0

    def room(self, degree: int) -> int:
        """The most nodes that can have at least this degree."""
        able, (least, most) = self.space.degree_caps >= degree, self.space.count_range.T
        return int(min(most[able].sum(), self.space.nodes - least[~able].sum()))

    @property
    def empty(self) -> bool:
        """Whether the space is empty on the face of it."""
        space, (least, most) = self.space, self.space.count_range.T
        unmatchable = any(len(p.types) > space.nodes or not set(p.types) <= set(self.types) for p in space.require)
        counts_fit = np.all(least <= most) and least.sum() <= space.nodes <= most.sum()
        return unmatchable or not counts_fit or space.edge_range[0] > space.edge_range[1]
