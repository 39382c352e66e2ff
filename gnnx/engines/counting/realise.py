"""From counts of neighbourhoods to the graphs that have them, all of which share one value."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.counting.colours import Colouring, Neighbourhoods
from gnnx.engines.ledger import ROUNDING, Ledger
from gnnx.graphs.graph import Graph, Ints
from gnnx.graphs.isomorphism import holds

FIRST_STEPS = 40  # for each node, in the first attempt; every further attempt is half as long again
MOST_STEPS = 300_000


def offer_graphs(
    ledger: Ledger, clock: Clock, colouring: Colouring, hoods: Neighbourhoods, counts: Ints, value: float
) -> bool:
    """Offer graphs with these counts until more would change nothing. Say whether none is left that was not offered."""
    nodes, rng = hoods[np.repeat(np.arange(len(hoods)), counts)], np.random.default_rng(ledger.problem.options.seed)
    steps = FIRST_STEPS * len(nodes)
    while True:
        wiring = Wiring(colouring, nodes, rng)
        for step, graph in enumerate(wiring.search()):
            if graph is not None:
                ledger.offer(graph)
                if value <= ledger.cutoff + ROUNDING * max(1.0, abs(value)) or ledger.settled:
                    return False
            if clock.expired:
                return False
            if step > steps:
                break
        else:
            return True
        if steps > MOST_STEPS:
            return False
        steps += steps // 2


class Wiring:
    """A backtracking search that gives each node neighbours of the colours that its neighbourhood asks for."""

    def __init__(self, colouring: Colouring, nodes: Neighbourhoods, rng: np.random.Generator) -> None:
        self.space, self.rng = colouring.space, rng
        self.features = self.space.features.alphabet()[colouring.label[nodes.centre]]
        self.types = colouring.types[colouring.label[nodes.centre]]
        self.colour: list[int] = nodes.centre.tolist()
        self.hood = [tuple(row) for row in nodes.members.tolist()]
        self.wants = [Counter(colour for colour in hood[1:] if colour >= 0) for hood in self.hood]
        self.open = [want.total() for want in self.wants]
        self.links = [0] * len(nodes)  # each node's neighbours, as bits
        self.adjacency = np.zeros((len(nodes), len(nodes)), dtype=bool)
        self.having = {colour: np.flatnonzero(nodes.centre == colour).tolist() for colour in set(self.colour)}

    def search(self) -> Iterator[Graph | None]:
        """Every graph at least once up to renumbering, and None for each step between."""
        if not self._balanced():
            return
        stack = [iter([(int(np.argmax(self.open)), 0)])]
        while stack:
            state = next(stack[-1], None)
            if state is None:
                stack.pop()
            elif not any(self.open):
                yield Graph(self.adjacency.copy(), self.features)
            else:
                yield None
                node, barred = state if self.open[state[0]] else (self._next_node(), 0)
                if node >= 0:
                    stack.append(self._joins(node, barred))

    def _balanced(self) -> bool:
        arcs = Counter((hood[0], colour) for hood in self.hood for colour in hood[1:] if colour >= 0)
        return all(count % 2 == 0 if a == b else count == arcs[b, a] for (a, b), count in arcs.items()) and all(
            len(self._partners(node, colour, 0)) >= count
            for node, want in enumerate(self.wants)
            for colour, count in want.items()
        )

    def _next_node(self) -> int:
        """A node that wants neighbours, or -1 if the graph so far cannot become an allowed one."""
        wanting = [node for node, count in enumerate(self.open) if count]
        if self.space.connected:
            reached = [node for node in wanting if self.links[node]]
            if not reached or sum(self.open) < 2 * (len(wanting) - len(reached)):
                return -1
            wanting = reached
        if any(holds(self.adjacency, self.types, pattern) for pattern in self.space.forbid):
            return -1
        return max(wanting, key=self.open.__getitem__)

    def _partners(self, node: int, colour: int, barred: int) -> list[int]:
        barred |= self.links[node] | 1 << node
        return [u for u in self.having.get(colour, ()) if self.wants[u][self.colour[node]] and not barred >> u & 1]

    def _joins(self, node: int, barred: int) -> Iterator[tuple[int, int]]:
        """Join the node to each possible partner in turn. Of interchangeable ones, one is tried and then all barred."""
        colour = next(colour for colour, count in self.wants[node].items() if count)
        twins: dict[tuple[tuple[int, ...], int], list[int]] = {}
        for other in self._partners(node, colour, barred):
            twins.setdefault((self.hood[other], self.links[other]), []).append(other)
        classes = list(twins.values())
        left = sum(map(len, classes))
        for _, members in sorted((self.rng.random() / len(members), members) for members in classes):
            if left < self.wants[node][colour]:
                return
            self._toggle(node, members[0], -1)
            yield node, barred
            self._toggle(node, members[0], 1)
            barred |= sum(1 << other for other in members)
            left -= len(members)

    def _toggle(self, first: int, second: int, change: int) -> None:
        for u, v in ((first, second), (second, first)):
            self.links[u] ^= 1 << v
            self.adjacency[u, v] = change < 0
            self.wants[u][self.colour[v]] += change
            self.open[u] += change
