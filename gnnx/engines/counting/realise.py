"""From counts of neighbourhoods to the graphs that have them, all of which share one value."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.counting.closure import RingClosure
from gnnx.engines.counting.colours import ColourScheme, HoodColours
from gnnx.engines.counting.labelling import edge_labellings
from gnnx.engines.ledger import ROUNDING, Ledger
from gnnx.graphs.graph import Graph, Ints
from gnnx.graphs.isomorphism import holds

FIRST_STEPS = 40  # for each node, in the first attempt; every further attempt is half as long again
MOST_STEPS = 300_000

Want = tuple[int, int]  # an edge's type, and the colour at its other end


def offer_graphs(
    ledger: Ledger, clock: Clock, scheme: ColourScheme, hoods: HoodColours, counts: Ints, value: float
) -> bool:
    """Offer graphs with these counts until more would change nothing. Say whether none is left that was not offered."""
    nodes, rng = hoods[np.repeat(np.arange(len(hoods)), counts)], np.random.default_rng(ledger.problem.options.seed)
    steps = FIRST_STEPS * len(nodes)
    while True:
        wiring = Wiring(scheme, nodes, rng)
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
    """A backtracking search that gives each node the edges and the neighbours' colours that its neighbourhood has."""

    def __init__(self, scheme: ColourScheme, nodes: HoodColours, rng: np.random.Generator) -> None:
        self.scheme, self.space, self.rng = scheme, scheme.space, rng
        self.features = scheme.rows[scheme.label[nodes.centre]]
        self.types = scheme.types[scheme.label[nodes.centre]]
        self.colour: list[int] = nodes.centre.tolist()
        self.hood = [tuple(row) for row in nodes.members.tolist()]
        self.wants: list[Counter[Want]] = [Counter() for _ in self.hood]
        for node, _, other, edge in np.column_stack(scheme.arcs(nodes)).tolist():
            self.wants[node][edge, other] += 1
        self.open = [want.total() for want in self.wants]
        self.links = [0] * len(nodes)  # each node's neighbours, as bits
        self.marks = np.zeros((len(nodes), len(nodes)), dtype=np.int64)  # one more than each edge's type
        self.having = {colour: np.flatnonzero(nodes.centre == colour).tolist() for colour in set(self.colour)}
        self.rings = None if scheme.edge_ring is None else RingClosure(scheme.edge_ring.tolist(), self.wants)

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
                yield from self._graphs()
            else:
                yield None
                node, barred = state if self.open[state[0]] else (self._next_node(), 0)
                if node >= 0:
                    stack.append(self._joins(node, barred))

    def _graphs(self) -> Iterator[Graph | None]:
        graph, labels = Graph(self.marks > 0, self.features), self.scheme.edge_label
        if not self.space.edge_labels:
            yield graph
        elif labels is None:
            yield from edge_labellings(self.space, graph)
        else:
            yield Graph(graph.adjacency, self.features, np.append(0, labels)[self.marks])

    def _balanced(self) -> bool:
        arcs: Counter[tuple[int, int, int]] = Counter()
        for own, wants in zip(self.colour, self.wants, strict=True):
            arcs.update({(own, *want): count for want, count in wants.items()})
        paired = all(count % 2 == 0 if a == b else count == arcs[b, edge, a] for (a, edge, b), count in arcs.items())
        return paired and all(
            len(self._partners(node, want, 0)) >= count
            for node, wants in enumerate(self.wants)
            for want, count in wants.items()
        )

    def _next_node(self) -> int:
        """A node that wants neighbours, or -1 if the graph so far cannot become an allowed one."""
        wanting = [node for node, count in enumerate(self.open) if count]
        if self.space.connected:
            reached = [node for node in wanting if self.links[node]]
            if not reached or sum(self.open) < 2 * (len(wanting) - len(reached)):
                return -1
            wanting = reached
        if any(holds(self.marks > 0, self.types, pattern) for pattern in self.space.forbid):
            return -1
        if self.rings is None:
            return max(wanting, key=self.open.__getitem__)
        return self.rings.next_node(self.links, wanting)

    def _partners(self, node: int, want: Want, barred: int) -> list[int]:
        barred |= self.links[node] | 1 << node
        answer = want[0], self.colour[node]
        return [u for u in self.having.get(want[1], ()) if self.wants[u][answer] and not barred >> u & 1]

    def _joins(self, node: int, barred: int) -> Iterator[tuple[int, int]]:
        """Join the node to each possible partner in turn, for its first want.

        Of interchangeable partners one is tried, and then all are barred from that want.
        """
        want = next(want for want, count in self.wants[node].items() if count)
        twins: dict[tuple[tuple[int, ...], bytes], list[int]] = {}
        for other in self._partners(node, want, barred):
            twins.setdefault((self.hood[other], self.marks[other].tobytes()), []).append(other)
        classes = list(twins.values())
        left = sum(map(len, classes))
        for _, members in sorted((self.rng.random() / len(members), members) for members in classes):
            if left < self.wants[node][want]:
                return
            self._toggle(node, members[0], want[0], -1)
            yield node, barred if self.wants[node][want] else 0
            self._toggle(node, members[0], want[0], 1)
            barred |= sum(1 << other for other in members)
            left -= len(members)

    def _toggle(self, first: int, second: int, edge: int, change: int) -> None:
        for u, v in ((first, second), (second, first)):
            self.links[u] ^= 1 << v
            self.marks[u, v] = (edge + 1) * (change < 0)
            self.wants[u][edge, self.colour[v]] += change
            self.open[u] += change
        if self.rings is not None and change < 0:
            self.rings.edges.append((first, second, edge))
        elif self.rings is not None:
            self.rings.edges.pop()
