"""Subgraph matching on masks, for graphs whose nodes may not all have labels yet."""

from collections.abc import Sequence

import numpy as np

from gnnx.engines.search.bits import PER_LEVEL, PER_NODE, lowest, rest, size
from gnnx.jit import Record, helper, layout, record

PATIENCE = 200_000  # steps after which a match counts as undecided, and is left to the ledger

# kind[i]: node i's type. earlier[i]: the nodes before i that i is joined to. hosts[i]: where i may go in this match.
PATTERN = layout(
    "required nodes work",
    kind=PER_NODE,
    earlier=PER_NODE,
    degree=PER_NODE,
    hosts=PER_NODE,
    image=PER_NODE,
    todo=PER_LEVEL,
)


def encode(types: Sequence[int], edges: Sequence[tuple[int, int]], required: bool) -> Record:
    """Order a pattern's nodes so that each has as many neighbours before it as it can."""
    joined = np.zeros((len(types), len(types)), dtype=bool)
    for u, v in edges:
        joined[u, v] = joined[v, u] = True
    order: list[int] = []
    pattern = record(PATTERN, required=required, nodes=len(types))
    for place in range(len(types)):
        left = (v for v in range(len(types)) if v not in order)
        v = max(left, key=lambda v: (joined[v, order].sum(), joined[v].sum()))
        pattern["kind"][place], pattern["degree"][place] = types[v], joined[v].sum()
        pattern["earlier"][place] = sum(1 << i for i, u in enumerate(order) if joined[u, v])
        order.append(v)
    return pattern


@helper
def violated(graph: Record, pattern: Record) -> bool:
    """Whether a forbidden pattern is surely among its hosts, or a required one surely is not."""
    level = used = 0
    pattern.todo[0] = pattern.hosts[0]
    for steps in range(PATIENCE):
        pattern.work = 20 + 6 * steps
        if level == pattern.nodes:
            return not pattern.required
        if pattern.todo[level] == 0:
            if level == 0:
                return pattern.required != 0
            level -= 1
            used &= ~(1 << pattern.image[level])
            continue
        v = lowest(pattern.todo[level])
        pattern.todo[level] = rest(pattern.todo[level])
        if size(graph.links[v]) < pattern.degree[level]:
            continue
        pattern.image[level] = v
        used |= 1 << v
        level += 1
        if level < pattern.nodes:
            hosts, earlier = pattern.hosts[level] & ~used, pattern.earlier[level]
            while earlier:
                hosts &= graph.links[pattern.image[lowest(earlier)]]
                earlier = rest(earlier)
            pattern.todo[level] = hosts
    return False
