"""The graphs of a space before they have labels, in batches. A topology is a row of in-neighbour masks."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gnnx.engines.search.bits import GRAPH
from gnnx.engines.search.growth import GROWTH, grow
from gnnx.engines.search.patterns import PATTERN, encode
from gnnx.engines.search.rules import Rules
from gnnx.engines.search.symmetry import SYMMETRY
from gnnx.graphs.graph import Bools, Ints
from gnnx.graphs.isomorphism import Pattern
from gnnx.graphs.space import Features, GraphSpace
from gnnx.jit import Records, record

SLICE = 15_000_000  # work between two looks at the clock
BATCH = 1 << 14
ORIGIN = np.zeros((1, 0), dtype=np.int64)  # the graph with no nodes, from which all others descend


def adjacency(ins: Ints) -> Bools:
    """The adjacency matrix of a topology."""
    return ins[None, :] >> np.arange(len(ins))[:, None] & 1 == 1


def encoded(rules: Rules, require: tuple[Pattern, ...], forbid: tuple[Pattern, ...]) -> Records:
    """The patterns that could occur, for the matcher."""
    place = {kind: index for index, kind in enumerate(rules.types.tolist())}
    records = [
        encode([place[kind] for kind in pattern.types], pattern.edges, required)
        for patterns, required in ((forbid, False), (require, True))
        for pattern in patterns
        if len(pattern.types) <= rules.space.nodes and set(pattern.types) <= place.keys()
    ]
    return np.array(records, dtype=PATTERN)


class Grower:
    """One thread's generator. `work` adds up what it has done, and `started` counts the roots it has taken up."""

    def __init__(self, rules: Rules) -> None:
        space, n = rules.space, rules.space.nodes
        self.nodes, self.work = n, 0
        self._graph = record(GRAPH, directed=not space.undirected)
        self._symmetry = record(SYMMETRY)
        self._forbidden = encoded(rules, (), () if rules.typed else space.forbid)
        room = [rules.room(degree) for degree in range(rules.cap + 1)]
        self._state = state = record(
            GROWTH, connected=space.connected, loops=space.self_loops, cap=rules.cap, crowded=min(room) < n
        )
        state["room"][: len(room)] = room
        gains = np.minimum(np.arange(n), rules.cap) * (1 if space.undirected else 2) + space.self_loops
        state["fewest"][:n] = space.min_edges - (gains.sum() - gains.cumsum())
        state["most"][:n] = space.edge_range[1] - space.connected * np.arange(n)[::-1]

    @property
    def started(self) -> int:
        return int(self._state["root"])

    def descendants(self, roots: Ints, nodes: int, budget: int = SLICE) -> Iterator[Ints]:
        """The roots' descendants of a size. A batch may be empty, and is overwritten by the next."""
        state, roots = self._state, np.ascontiguousarray(roots)
        state["root"] = state["active"] = 0
        if roots.shape[1] == nodes:
            yield roots
            return
        out = np.empty((BATCH, nodes), dtype=np.int64)
        while state["active"] or state["root"] < len(roots):
            count = grow(state, self._graph, self._symmetry, self._forbidden, roots, out, budget)
            self.work += int(state["work"])
            yield out[:count]


def adjacencies(space: GraphSpace) -> Iterator[Bools]:
    """Every topology that an allowed graph may have, once up to isomorphism, whatever the features are."""
    rules = Rules(replace(space, features=Features.one_hot(space.features.types)))
    for rows in () if rules.empty else Grower(rules).descendants(ORIGIN, space.nodes):
        yield from map(adjacency, rows)
