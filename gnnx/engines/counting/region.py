"""A part of the space of graphs, as branching carves it out."""

from dataclasses import dataclass, replace

import numpy as np

from gnnx.engines.counting.palette import Palette
from gnnx.graphs.graph import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Region:
    """The graphs with the edge count, the number of nodes in some groups, and each unit's input in these ranges."""

    edges: tuple[int, int]
    counts: dict[int, tuple[int, int]]
    lower: Floats
    upper: Floats

    def count_range(self, group: int, nodes: int) -> tuple[int, int]:
        return self.counts.get(group, (0, nodes))

    def letter_range(self, letters: int) -> Ints:
        return np.array([self.counts[letter] for letter in range(letters)])

    def split_edges(self, most: int) -> list["Region"]:
        return [replace(self, edges=edges) for edges in ((self.edges[0], most), (most + 1, self.edges[1]))]

    def split_count(self, group: int, most: int, nodes: int) -> list["Region"]:
        low, high = self.count_range(group, nodes)
        return [replace(self, counts=self.counts | {group: part}) for part in ((low, most), (most + 1, high))]

    def split_unit(self, unit: int) -> list["Region"]:
        chosen = np.arange(len(self.lower)) == unit
        return [
            replace(self, upper=np.where(chosen, 0.0, self.upper)),
            replace(self, lower=np.where(chosen, 0.0, self.lower)),
        ]

    def admits(self, palette: Palette, members: Ints, need: Ints) -> Bools:
        """Which rows of `members`, each the colours of distinct nodes, fit the counts. `need` is of their letters."""
        n, (least, most) = palette.space.nodes, self.letter_range(palette.letters).T
        keep = (need <= most).all(axis=1) & (np.maximum(need, least).sum(axis=1) <= n)
        for level in palette.groups[1:]:
            low, high = level.min(), level.max()
            ranges = [(group, part) for group, part in self.counts.items() if low <= group <= high]
            if not ranges:
                continue
            groups, total = np.append(level, -1)[members], (members >= 0).sum(axis=1)
            for group, (fewest, largest) in ranges:
                count = (groups == group).sum(axis=1)
                keep &= count <= largest
                total += np.maximum(fewest - count, 0)
            keep &= total <= n
        return keep


def whole_space(palette: Palette, units: int) -> Region:
    counts = {letter: (least, most) for letter, (least, most) in enumerate(palette.letter_range.tolist())}
    return Region(palette.space.edge_range, counts, np.full(units, -np.inf), np.full(units, np.inf))
