"""What a node with discrete features can be, and can see of its in-neighbours."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gnnx.graphs.batch import Batch, Rows
from gnnx.graphs.graph import Bools, Floats, Ints

if TYPE_CHECKING:
    from gnnx.graphs.space import GraphSpace

MOST_LABELS = 32


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """Row k is a node of label `own[k]` that has `heard[k, a, e]` in-neighbours of label a by edges of label e.

    A label is a row of the features' alphabet. The last axis has one entry where edge labels are not told apart.
    """

    own: Ints
    heard: Ints

    def __len__(self) -> int:
        return len(self.own)

    def __getitem__(self, rows: Bools) -> "Neighbourhoods":
        return Neighbourhoods(self.own[rows], self.heard[rows])

    @property
    def degrees(self) -> Ints:
        """How many messages each row receives."""
        return self.heard.sum(axis=(1, 2))

    def batch(self, alphabet: Floats) -> Batch:
        """One graph whose first nodes are the rows. They receive their messages from a further node for each label."""
        row, label, edge = np.repeat(np.nonzero(self.heard), self.heard[self.heard > 0], axis=1)
        nodes = Rows(alphabet, np.append(self.own, np.arange(len(alphabet))))
        edges = Rows(np.eye(self.heard.shape[2]), edge)
        return Batch(np.array([0, len(nodes.labels)]), nodes, np.stack([len(self) + label, row]), edges)


def neighbourhoods(space: "GraphSpace", labelled: bool, most_rows: float) -> Neighbourhoods | None:
    """A row for every node of an allowed graph, or None if there could be more than `most_rows`.

    Edge labels are told apart if `labelled`, or if a constraint gives the rows.
    """
    if (given := space.neighbourhoods) is not None:
        return given if len(given) <= most_rows else None
    features, edge_labels = space.features, max(space.edge_labels * labelled, 1)
    if features.alphabet_size > MOST_LABELS:
        return None
    types = features.types_of(features.alphabet())
    labels = np.flatnonzero(space.usable_types[types])
    caps = np.minimum(space.degree_caps[types] + space.self_loops, space.message_counts.max(initial=0))
    kinds = len(labels) * edge_labels
    if not 0 < sum(math.comb(int(caps[label]) + kinds, kinds) for label in labels) <= most_rows:
        return None
    own, heard = labels, np.zeros((len(labels), len(types), edge_labels), dtype=np.int64)
    for label, edge in np.ndindex(len(labels), edge_labels):
        row, count = np.nonzero(np.arange(caps.max() + 1) <= (caps[own] - heard.sum(axis=(1, 2)))[:, None])
        own, heard = own[row], heard[row]
        heard[:, labels[label], edge] = count
    return possible(space, Neighbourhoods(own, heard))


def possible(space: "GraphSpace", rows: Neighbourhoods) -> Neighbourhoods:
    """The rows that the space's degrees, counts and forbidden patterns leave."""
    types, heard = space.features.types_of(space.features.alphabet()), rows.heard.sum(axis=2)
    if space.self_loops:  # count the fewest distinct other nodes
        heard = np.maximum(heard - np.eye(len(types), dtype=np.int64)[rows.own], 0)
    by_type, centres = np.eye(space.features.types, dtype=np.int64)[types], types[rows.own]
    around = heard @ by_type
    present = around + by_type[rows.own]
    keep = np.isin(rows.degrees, space.message_counts) & (heard.sum(axis=1) <= space.degree_caps[centres])
    keep &= (present <= space.count_range[:, 1]).all(axis=1)
    keep &= np.maximum(present, space.count_range[:, 0]).sum(axis=1) <= space.nodes
    for centre, leaves in _forbidden_stars(space):
        keep &= ~((centres == centre) & (around >= leaves).all(axis=1))
    return rows[keep]


def _forbidden_stars(space: "GraphSpace") -> Iterator[tuple[int, Ints]]:
    """The centre's type, and the leaves of each type, of every forbidden pattern that fits in one neighbourhood."""
    for pattern in space.forbid:
        for centre, kind in enumerate(pattern.types):
            if all(centre in edge for edge in pattern.edges):
                leaves = np.delete(np.array(pattern.types), centre)
                yield kind, np.bincount(leaves, minlength=space.features.types)
