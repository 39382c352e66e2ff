"""Automorphisms and canonical choices, by colour refinement and individualisation.

Colours are hashes. Two that collide could cause a repeat but never a loss: every automorphism is checked edge by edge.
"""

import numpy as np

from gnnx.engines.search.bits import NODES, PER_LEVEL, PER_NODE, lowest, mix, plus, rest, size
from gnnx.jit import Record, helper, inlined, layout

FIRST, BEST = 0, 1  # the two leaves of the search tree that others are compared with

SYMMETRY = layout(
    "generators work",
    colour=(np.int64, (NODES + 1, NODES)),
    sent=PER_NODE,
    todo=PER_LEVEL,
    tried=PER_LEVEL,
    path=PER_LEVEL,
    trace=PER_LEVEL,
    like_first=PER_LEVEL,
    against_best=PER_LEVEL,
    leaf_colour=(np.int64, (2, NODES)),
    leaf_path=(np.int64, (2, NODES + 1)),
    leaf_trace=(np.int64, (2, NODES + 1)),
    orbit=PER_NODE,
    generator=(np.int8, (NODES + 1, NODES)),
)


@inlined
def twins(graph: Record, u: int, v: int) -> bool:
    """Whether swapping two nodes, and no others, is an automorphism."""
    ins_u, ins_v = graph.ins[u], graph.ins[v]
    outside = ((ins_u ^ ins_v) | (graph.outs[u] ^ graph.outs[v])) & ~(1 << u | 1 << v)
    return outside | ((ins_u >> u ^ ins_v >> v) | (ins_u >> v ^ ins_v >> u)) & 1 == 0


@helper
def refine(graph: Record, state: Record, level: int) -> int:
    """Split colours by their neighbours' colours until none splits. Returns a hash of the outcome."""
    nodes, classes = graph.nodes, 0
    while True:
        for v in range(nodes):
            state.sent[v] = mix(state.colour[level, v])
        trace = found = 0
        for v in range(nodes):
            total, senders = state.colour[level, v], graph.ins[v]
            while senders:
                total = plus(total, state.sent[lowest(senders)])
                senders = rest(senders)
            total, receivers = mix(total), graph.outs[v] * graph.directed
            while receivers:
                total = plus(total, state.sent[lowest(receivers)])
                receivers = rest(receivers)
            state.colour[level, v] = total
            trace = plus(trace, mix(total))
            u = 0
            while state.colour[level, u] != total:
                u += 1
            found += u == v
        state.work += nodes * (20 + nodes)
        if found <= classes:
            return trace
        classes = found


@helper
def colour(graph: Record, state: Record) -> None:
    """Give the nodes their first colours, which no renumbering changes."""
    for v in range(graph.nodes):
        state.colour[0, v] = 2 * size(graph.links[v]) + (graph.ins[v] >> v & 1)
    refine(graph, state, 0)


@helper
def _shared_colour(state: Record, nodes: int, level: int) -> int:
    """The nodes of the least colour that several have, or none."""
    cell = least = 0
    for v in range(nodes):
        here = state.colour[level, v]
        if cell == 0 or here < least:
            same = 0
            for u in range(v, nodes):
                same |= (state.colour[level, u] == here) << u
            if rest(same):
                cell, least = same, here
    return cell


@helper
def _adopt(state: Record, nodes: int) -> None:
    """Keep the automorphism in the next free row if it joins orbits. Those that do generate the group."""
    joined = False
    for v in range(nodes):
        kept, lost = state.orbit[v], state.orbit[state.generator[state.generators, v]]
        if kept != lost:
            joined = True
            for u in range(nodes):
                if state.orbit[u] == lost:
                    state.orbit[u] = kept
    state.generators += joined


@helper
def _matches(graph: Record, state: Record, level: int, leaf: int) -> bool:
    """Whether equal colours here and in a kept leaf map the graph onto itself. The map goes in the next free row."""
    nodes, row = graph.nodes, state.generators
    for v in range(nodes):
        u = 0
        while u < nodes and state.leaf_colour[leaf, u] != state.colour[level, v]:
            u += 1
        if u == nodes:
            return False
        state.generator[row, v] = u
    for v in range(nodes):
        image, senders = 0, graph.ins[v]
        while senders:
            image |= 1 << state.generator[row, lowest(senders)]
            senders = rest(senders)
        if image != graph.ins[state.generator[row, v]]:
            return False
    return True


@helper
def _redundant(graph: Record, state: Record, level: int, v: int, on_first_path: bool) -> bool:
    """Whether singling out v would only mirror a choice already tried at this level."""
    tried = state.tried[level]
    while tried:
        u = lowest(tried)
        tried = rest(tried)
        if on_first_path and state.orbit[u] == state.orbit[v]:
            return True
        if twins(graph, u, v):
            if on_first_path:
                for w in range(graph.nodes):
                    state.generator[state.generators, w] = v if w == u else u if w == v else w
                _adopt(state, graph.nodes)
            return True
    return False


@helper
def _leaf(graph: Record, state: Record, depth: int, is_first: bool) -> int:
    """Compare a colouring that tells all nodes apart with the kept ones. Returns the level to go on from."""
    for leaf in range(2):
        if is_first or (leaf == BEST and state.against_best[depth] > 0):
            for v in range(graph.nodes):
                state.leaf_colour[leaf, v] = state.colour[depth, v]
            for level in range(depth + 1):
                state.leaf_path[leaf, level], state.leaf_trace[leaf, level] = state.path[level], state.trace[level]
                state.against_best[level] = 0
            continue
        alike = state.like_first[depth] != 0 if leaf == FIRST else state.against_best[depth] == 0
        if alike and _matches(graph, state, depth, leaf):
            _adopt(state, graph.nodes)
            level = 0
            while level < depth - 1 and state.path[level] == state.leaf_path[leaf, level]:
                level += 1
            return level
    return depth - 1


@helper
def explore(graph: Record, state: Record, cell: int) -> bool:
    """Find generators of the automorphism group, after `colour`.

    `cell` is empty, or a set of nodes that the group maps onto itself and that holds the last node. The result then
    says whether that node is the canonical choice from the set, up to automorphism.
    """
    nodes = graph.nodes
    state.generators = 0
    for v in range(nodes):
        state.orbit[v] = v
    state.todo[0] = cell if cell else _shared_colour(state, nodes, 0)
    state.tried[0], state.like_first[0], state.against_best[0] = 0, 1, 0
    level, fork, is_first = 0, nodes, True
    while level >= 0:
        if state.todo[level] == 0:
            level -= 1
            continue
        v = nodes - 1 if cell != 0 and is_first and level == 0 else lowest(state.todo[level])
        state.todo[level] &= ~(1 << v)
        if not is_first:
            fork = min(fork, level)
        if _redundant(graph, state, level, v, level <= fork):
            continue
        state.tried[level] |= 1 << v
        state.path[level], depth = v, level + 1
        for u in range(nodes):
            state.colour[depth, u] = state.colour[level, u]
        state.colour[depth, v] = mix(plus(state.colour[level, v], depth))
        state.trace[depth] = trace = refine(graph, state, depth)
        alike, against = state.like_first[level], state.against_best[level]
        if not is_first:
            best = state.leaf_trace[BEST, depth]
            alike &= trace == state.leaf_trace[FIRST, depth]
            against = against if against else (trace > best) - (trace < best)
        state.like_first[depth], state.against_best[depth] = alike, against
        if against < 0 and not alike:
            continue
        state.todo[depth], state.tried[depth] = _shared_colour(state, nodes, depth), 0
        if state.todo[depth] and depth < nodes:
            level = depth
        else:
            level = _leaf(graph, state, depth, is_first)
            is_first = False
    return state.leaf_path[BEST, 0] == nodes - 1
