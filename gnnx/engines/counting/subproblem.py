"""A part of the space of graphs, as branching carves it out."""

from dataclasses import dataclass, replace

import numpy as np

from gnnx.engines.counting.colours import ColourScheme
from gnnx.engines.counting.terms import Contributions
from gnnx.graphs.graph import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Subproblem:
    """The graphs within some ranges: of the edge count, of the number of nodes in some groups, of the number of each
    ring system, and of each of the head's pre-activations.
    """

    edges: tuple[int, int]
    counts: dict[int, tuple[int, int]]
    systems: Ints
    lower: Floats
    upper: Floats

    @classmethod
    def whole(cls, table: Contributions) -> "Subproblem":
        scheme, most, endless = table.scheme, table.limits.most_systems, np.full(table.head.units, np.inf)
        counts = {label: (least, most) for label, (least, most) in enumerate(scheme.label_range.tolist())}
        return cls(scheme.space.edge_range, counts, np.column_stack([0 * most, most]), -endless, endless)

    def label_range(self, labels: int) -> Ints:
        return np.array([self.counts[label] for label in range(labels)])

    def split_edges(self, most: int) -> list["Subproblem"]:
        return [replace(self, edges=edges) for edges in ((self.edges[0], most), (most + 1, self.edges[1]))]

    def split_count(self, group: int, most: int, nodes: int) -> list["Subproblem"]:
        low, high = self.counts.get(group, (0, nodes))
        return [replace(self, counts=self.counts | {group: part}) for part in ((low, most), (most + 1, high))]

    def split_system(self, system: int, most: int) -> list["Subproblem"]:
        fewer, more = self.systems.copy(), self.systems.copy()
        fewer[system, 1], more[system, 0] = most, most + 1
        return [replace(self, systems=fewer), replace(self, systems=more)]

    def split_unit(self, unit: int) -> list["Subproblem"]:
        chosen = np.arange(len(self.lower)) == unit
        return [
            replace(self, upper=np.where(chosen, 0.0, self.upper)),
            replace(self, lower=np.where(chosen, 0.0, self.lower)),
        ]

    def admits(self, scheme: ColourScheme, members: Ints, need: Ints) -> Bools:
        """Which rows of `members`, each the colours of distinct nodes, fit the counts. `need` is of their labels."""
        n, (least, most) = scheme.space.nodes, self.label_range(scheme.labels).T
        keep = (need <= most).all(axis=1) & (np.maximum(need, least).sum(axis=1) <= n)
        for level in scheme.groups[1:]:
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
