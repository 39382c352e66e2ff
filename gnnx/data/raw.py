"""What a reader finds in a file, before the spec's classes, node types and selection are applied."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gnnx.data.dataset import Skipped
from gnnx.data.featurisers import Featuriser
from gnnx.data.labels import Labels
from gnnx.graphs.graph import Ints


@dataclass(frozen=True, eq=False)
class Carried:
    """What the nodes, or the arcs, carry: a label each, a vector each, both or neither.

    `names` gives the well-known names of a built-in dataset's labels, and `vocabulary` every label that the format can
    have, where that is known. With `every_label`, each of `labels.values` is a column, whether or not it occurs.
    """

    labels: Labels | None = None
    vectors: NDArray[Any] | None = None
    names: dict[str, str] = field(default_factory=dict)
    vocabulary: Collection[str] | None = None
    every_label: bool = False

    def take(self, items: Ints) -> "Carried":
        labels = None if self.labels is None else self.labels.take(items)
        return replace(self, labels=labels, vectors=None if self.vectors is None else self.vectors[items])


@dataclass(frozen=True, eq=False)
class RawGraphs:
    """Graph i has the next `sizes[i]` nodes. `arcs` is 2 × arcs with global node ids, in any order, repeats and all.

    `nodes` and `edges` hold what the spec asked for, and edges keep their labels in any case. `positions` counts graphs
    in the file, and `place` puts a position in words. `skipped` lists the unreadable ones. `class_names` gives the
    well-known names of a built-in dataset's labels. `smiles` and `names` have an entry for each position, and
    `featuriser` is what made the vectors of molecules.
    """

    source: str
    sizes: Ints
    arcs: Ints
    labels: Labels
    positions: Ints
    place: Callable[[int], str]
    nodes: Carried = Carried()
    edges: Carried = Carried()
    skipped: tuple[Skipped, ...] = ()
    class_names: dict[str, str] = field(default_factory=dict)
    smiles: list[str] | None = None
    names: list[str] | None = None
    featuriser: Featuriser | None = None
    flat: frozenset[str] = frozenset()


def both_ways(edges: ArrayLike) -> Ints:
    """Undirected edges as arcs: edge i gives arcs 2i and 2i + 1."""
    pairs = np.asarray(edges, dtype=np.int64).reshape(-1, 2)
    return np.hstack([pairs, pairs[:, ::-1]]).reshape(-1, 2).T
