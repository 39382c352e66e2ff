"""Walks the labellings of each topology depth first, keeping one of each set that its automorphisms make equal.

Nodes get their labels by falling degree, and then edges get theirs: hubs narrow the bounds most, and a change at the
rim dirties least. `depth` is how many of the nodes and edges that have a choice have been given a label. The rest hold
a wildcard, which for an edge is the number of edge labels.
"""

from typing import NamedTuple

import numpy as np

from gnnx.engines.search.bits import GRAPH, NODES, PER_LEVEL, everyone, lowest, mix, plus, read, rest, size
from gnnx.engines.search.patterns import violated
from gnnx.engines.search.rules import Rules
from gnnx.engines.search.symmetry import SYMMETRY, colour, explore
from gnnx.engines.search.topologies import encoded
from gnnx.graphs.graph import Ints
from gnnx.jit import Record, Records, helper, inlined, layout, record

GROUP = 1024  # the most automorphisms that are listed; a larger group leaves some repeats, which the ledger drops
DEPTHS = NODES + NODES * NODES + 1
DONE, SKIPPED, READY = range(3)
LEAST, MOST, HOLDERS, HOSTS = range(4)  # the columns of the table of types

_PER_DEPTH = (np.int64, DEPTHS)

# choices, open_types and blank are indexed by degree, active and key by automorphism, and other arrays by depth.
# At each depth, `node` gets one of `options` labels; or, from `free_nodes` on, the edge from `source` to it does.
# `changed` and `rewired` gather the nodes whose own label, or whose edges' labels, have changed.
# A `sampling` walk follows random branches. `weighted` and `leaves` then estimate the whole walk's work and graphs.
WALK = layout(
    "row level depth free free_nodes edge_labels split part parts constrained changed rewired "
    "work sampling seed tallied",
    "scale weighted leaves",
    choices=PER_LEVEL,
    open_types=PER_LEVEL,
    blank=PER_LEVEL,
    node=_PER_DEPTH,
    source=_PER_DEPTH,
    options=_PER_DEPTH,
    label=_PER_DEPTH,
    name=_PER_DEPTH,
    open=_PER_DEPTH,
    live=_PER_DEPTH,
    below=(np.float64, DEPTHS),
    weight=(np.float64, DEPTHS),
    active=(np.int64, GROUP),
    key=(np.int64, GROUP),
    group=(np.int8, (GROUP + 1, NODES)),
)


class Labelling(NamedTuple):
    """One thread's place among the labellings, and the constraints on them."""

    walk: Record
    graph: Record
    symmetry: Record
    types: Ints
    label_types: Ints
    patterns: Records


def labelling_for(rules: Rules) -> Labelling:
    space, degrees = rules.space, slice(rules.cap + 1)
    types = np.zeros((len(rules.types), 4), dtype=np.int64)
    types[:, [LEAST, MOST]] = space.count_range[rules.types]
    patterns = encoded(rules, space.require, space.forbid if rules.typed else ())
    counted = types[:, LEAST].any() or (types[:, MOST] < space.nodes).any()
    walk = record(WALK, constrained=bool(counted or len(patterns)), edge_labels=space.edge_labels, parts=1, level=-1)
    walk["weight"][0] = 1.0
    walk["choices"][degrees], walk["open_types"][degrees] = rules.choices, rules.open_types
    walk["blank"][degrees] = [rules.blank(degree) for degree in range(rules.cap + 1)]
    graph = record(GRAPH, directed=not space.undirected)
    return Labelling(walk, graph, record(SYMMETRY), types, rules.label_types, patterns)


@inlined
def _label_edge(graph: Record, u: int, v: int, label: int) -> None:
    graph.edge_label[v, u] = label
    if not graph.directed:
        graph.edge_label[u, v] = label


@helper
def _begin(walk: Record, graph: Record) -> None:
    """Order what has a choice of labels, and pick the depth at which the labellings are dealt out to shards."""
    free = walk.open[0] = 0
    for v in range(graph.nodes):
        degree = size(graph.links[v])
        graph.label[v] = walk.blank[degree]
        if walk.choices[degree] > 1:
            at = free
            while at > 0 and size(graph.links[walk.node[at - 1]]) < degree:
                walk.node[at], walk.options[at] = walk.node[at - 1], walk.options[at - 1]
                at -= 1
            walk.node[at], walk.options[at] = v, walk.choices[degree]
            walk.open[0] |= 1 << v
            free += 1
    walk.free_nodes = free
    for v in range(graph.nodes * (walk.edge_labels > 1)):
        sources = graph.ins[v] if graph.directed else graph.ins[v] & everyone(v + 1)
        while sources:
            walk.node[free], walk.source[free], walk.options[free] = v, lowest(sources), walk.edge_labels
            _label_edge(graph, lowest(sources), v, walk.edge_labels)
            sources, free = rest(sources), free + 1
    walk.free = walk.split = free
    walk.below[free] = 1.0
    for depth in range(free - 1, -1, -1):
        walk.below[depth] = walk.below[depth + 1] * walk.options[depth]
    while walk.split > 0 and walk.below[0] >= 8 * walk.parts * walk.below[walk.split - 1]:
        walk.split -= 1


@helper
def _list_group(walk: Record, graph: Record, symmetry: Record) -> None:
    """List automorphisms by multiplying generators. Entry 0 is the identity."""
    symmetry.work = 0
    colour(graph, symmetry)
    explore(graph, symmetry, 0)
    key = 0
    for v in range(graph.nodes):
        walk.group[0, v] = v
        key = mix(key ^ v)
    walk.key[0], done, found = key, 0, 1
    while done < found:
        for row in range(symmetry.generators * (found < GROUP)):
            key = at = 0
            for v in range(graph.nodes):
                walk.group[found, v] = image = symmetry.generator[row, walk.group[done, v]]
                key = mix(key ^ image)
            while at < found and walk.key[at] != key:
                at += 1
            symmetry.work += at + 8 * graph.nodes
            if at == found < GROUP:
                walk.key[found], walk.active[found - 1] = key, found
                found += 1
        done += 1
    walk.live[0] = found - 1
    walk.work += symmetry.work


@inlined
def _leads(walk: Record, graph: Record, depth: int) -> bool:
    """The lex-leader rule: whether no automorphism is yet known to give an earlier sequence of labels.

    The least labelling of each orbit always passes. Automorphisms that give a later one are set aside for the subtree.
    """
    at, live = 0, walk.live[depth - 1]
    while at < live:
        element, place, lead = walk.active[at], 0, 0
        while lead == 0 and place < depth:
            image = walk.group[element, walk.node[place]]
            if place < walk.free_nodes:
                label, is_open = graph.label[image], walk.open[depth] >> image & 1 != 0
            else:
                label = graph.edge_label[image, walk.group[element, walk.source[place]]]
                is_open = label == walk.edge_labels
            if is_open:
                break
            lead, place = label - walk.label[place], place + 1
        walk.work += 3 + 3 * place
        if lead < 0:
            return False
        if lead > 0:
            live -= 1
            walk.active[at], walk.active[live] = walk.active[live], element
        else:
            at += 1
    walk.live[depth] = live
    return True


@helper
def _allowed(state: Labelling) -> bool:
    """Whether the counts and patterns can still be met. With one type, every node holds it from the start."""
    walk, graph, types = state.walk, state.graph, state.types
    kinds, unknown = len(types), walk.open[walk.depth] * (len(types) > 1)
    for kind in range(kinds):
        types[kind, HOLDERS] = types[kind, HOSTS] = 0
    for v in range(graph.nodes):
        if unknown >> v & 1:
            for kind in range(walk.open_types[size(graph.links[v])]):
                types[kind, HOSTS] |= 1 << v
        else:
            types[state.label_types[graph.label[v] * (kinds > 1)], HOLDERS] |= 1 << v
    walk.work += 4 * (kinds + graph.nodes)
    owed = room = 0
    for kind in range(kinds):
        have = size(types[kind, HOLDERS])
        more = min(size(types[kind, HOSTS]), types[kind, MOST] - have)
        if more < 0 or have + more < types[kind, LEAST]:
            return False
        owed, room = owed + max(0, types[kind, LEAST] - have), room + more
        types[kind, HOSTS] *= more > 0
    if not owed <= size(unknown) <= room:
        return False
    for index in range(len(state.patterns)):
        pattern = state.patterns[index]
        for place in range(pattern.nodes):
            kind = pattern.kind[place]
            pattern.hosts[place] = types[kind, HOLDERS] | types[kind, HOSTS] * pattern.required
        broken = violated(graph, pattern)
        walk.work += pattern.work
        if broken:
            return False
    return True


@inlined
def _next_label(walk: Record, graph: Record) -> bool:
    """Give the current node or edge its next label; or, after the last, give it back its wildcard and step back."""
    level = walk.level
    v = walk.node[level]
    walk.label[level] = label = walk.label[level] + 1
    more = label < walk.options[level]
    if level < walk.free_nodes:
        graph.label[v] = label if more else walk.blank[size(graph.links[v])]
        walk.changed |= 1 << v
    else:
        _label_edge(graph, walk.source[level], v, label)
        walk.rewired |= 1 << v | 1 << walk.source[level]
    if not more:
        walk.level -= 1
        return False
    walk.open[level + 1] = walk.open[level] & ~(1 << v)
    walk.name[level + 1] = mix(plus(walk.name[level], label))
    return True


@inlined
def advance(state: Labelling, rows: Ints) -> int:
    """Take one step through the topologies in `rows`. On READY, the graph is labelled down to `walk.depth`."""
    walk, graph = state.walk, state.graph
    walk.weighted += walk.scale * (walk.work - walk.tallied)
    walk.tallied, walk.scale = walk.work, walk.weight[max(walk.level, 0)]
    walk.work += 12
    walk.depth = depth = walk.level + 1
    if depth == 0:
        if walk.row == len(rows):
            return DONE
        read(graph, rows, walk.row)
        walk.row += 1
        walk.work += 6 * graph.nodes
        walk.changed = everyone(graph.nodes)
        _begin(walk, graph)
    elif not _next_label(walk, graph):
        return SKIPPED
    if depth == walk.split and walk.name[depth] & walk.parts - 1 != walk.part:
        return SKIPPED
    if depth > 0 and not _leads(walk, graph, depth):
        return SKIPPED
    if walk.constrained and depth <= walk.free_nodes and not _allowed(state):
        return SKIPPED
    return READY


@inlined
def descend(state: Labelling) -> None:
    """Go on into the labellings that complete the one at hand.

    A sampling walk follows about three branches from every two nodes of the tree, and weighs each by those that it
    stands for (Knuth's estimator).
    """
    walk, depth = state.walk, state.walk.depth
    if depth == 0:
        _list_group(walk, state.graph, state.symmetry)
    elif walk.sampling:
        share = min(1.0, 1.5 / walk.options[depth - 1])
        walk.seed, walk.weight[depth] = mix(walk.seed), walk.weight[depth - 1] / share
        if walk.seed & 0xFFFFFF >= share * 0x1000000:
            return
    else:
        walk.weight[depth] = 1.0
    walk.level, walk.label[depth] = depth, -1
