"""Whether the edges wired so far can still get the rings that their types say. Sets of nodes are bits."""

import math
from collections import Counter


class RingClosure:
    """`sizes` has the size of the smallest ring through each type of edge, or 0. `wants` are the wiring's own."""

    def __init__(self, sizes: list[int], wants: list[Counter[tuple[int, int]]]) -> None:
        self.sizes, self.wants = sizes, wants
        self.edges: list[tuple[int, int, int]] = []  # both ends and the type, oldest first

    def next_node(self, links: list[int], wanting: list[int]) -> int:
        """The node to go on from, or -1 if some edge cannot get its ring. The oldest open ring is closed first."""
        loose = sum(1 << node for node, wants in enumerate(self.wants) if any(self.sizes[edge] for edge, _ in +wants))
        if not all(self._possible(links, loose, *edge) for edge in reversed(self.edges)):
            return -1
        return next((end for edge in self.edges for end in edge[:2] if loose >> end & 1), wanting[0])

    def _possible(self, links: list[int], loose: int, first: int, second: int, edge: int) -> bool:
        """No ring through the edge is too short, and one of its size exists or could be closed between loose ends."""
        size = self.sizes[edge]
        ring, near = _walk(links, first, second, loose, size or len(links))
        if ring < math.inf or not size:
            return ring == (size or math.inf)
        return near + _walk(links, second, first, loose, size)[1] + 2 <= size


def _walk(links: list[int], start: int, end: int, loose: int, longest: int) -> tuple[float, float]:
    """The smallest ring through an edge, if it is at most `longest`, and how far its start is from a loose node."""
    front = links[start] & ~(1 << end)
    reached, near = front | 1 << start, 0 if loose >> start & 1 else math.inf
    for distance in range(1, longest):
        if front >> end & 1:
            return distance + 1, near
        if front & loose:
            near = min(near, distance)
        grown = 0
        while front:
            grown |= links[(front & -front).bit_length() - 1]
            front &= front - 1
        front = grown & ~reached
        reached |= front
        if not front:
            break
    return math.inf, near
