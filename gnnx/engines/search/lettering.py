"""Branch and bound over the letters of each topology's nodes, for all goals at once.

Nodes get their letters by falling degree: hubs narrow the bounds most, and a change at the rim dirties least.
`depth` is how many of the nodes that have a choice have been given a letter.
"""

import math

import numpy as np

from gnnx.engines.search.bits import NODES, PER_LEVEL, everyone, mix, plus, read, size
from gnnx.engines.search.forward import forward
from gnnx.engines.search.objective import ceiling, value
from gnnx.engines.search.patterns import violated
from gnnx.engines.search.symmetry import colour, explore
from gnnx.graphs.graph import Floats, Ints
from gnnx.jit import Record, Records, helper, inlined, kernel, layout

GROUP = 1024  # the most automorphisms that are listed; a larger group leaves some repeats, which the ledger drops
SEARCH, SURVEY, PROBE = range(3)  # report graphs; only bound each topology; or only count work, on a random subtree
DONE, PAUSED, FOUND = range(3)
LEAST, MOST, HOLDERS, HOSTS = range(4)  # the columns of the table of types

# choices and blank are indexed by degree, credit by the number of nodes left, and other arrays by depth.
WALK = layout(
    "mode row level free split part parts constrained work explored seed",
    "price weighted",
    choices=PER_LEVEL,
    blank=PER_LEVEL,
    order=PER_LEVEL,
    letter=PER_LEVEL,
    name=PER_LEVEL,
    open=PER_LEVEL,
    live=PER_LEVEL,
    below=(np.float64, NODES + 1),
    credit=(np.float64, NODES + 1),
    weight=(np.float64, NODES + 1),
    active=(np.int64, GROUP),
    key=(np.int64, GROUP),
    group=(np.int8, (GROUP + 1, NODES)),
)


@inlined
def _begin(walk: Record, graph: Record) -> None:
    """Order the nodes that have a choice, and pick the depth at which the letterings are dealt out to shards."""
    free = walk.open[0] = 0
    for v in range(graph.nodes):
        degree = size(graph.links[v])
        graph.symbol[v] = walk.blank[degree]
        if walk.choices[degree] > 1:
            at = free
            while at > 0 and size(graph.links[walk.order[at - 1]]) < degree:
                walk.order[at] = walk.order[at - 1]
                at -= 1
            walk.order[at] = v
            walk.open[0] |= 1 << v
            free += 1
    walk.free = walk.split = free
    walk.below[free] = 1.0
    for depth in range(free - 1, -1, -1):
        walk.below[depth] = walk.below[depth + 1] * walk.choices[size(graph.links[walk.order[depth]])]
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
    """Whether no automorphism is yet known to give an earlier lettering. Those that give a later one are set aside."""
    at, live = 0, walk.live[depth - 1]
    while at < live:
        element, place, lead = walk.active[at], 0, 0
        while lead == 0 and place < depth:
            v = walk.order[place]
            image = walk.group[element, v]
            if walk.open[depth] >> image & 1:
                break
            lead, place = graph.symbol[image] - graph.symbol[v], place + 1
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
def _allowed(walk: Record, graph: Record, depth: int, types: Ints, patterns: Records) -> bool:
    """Whether the counts and patterns can still be met. With one type, every node holds it from the start."""
    kinds, unknown = len(types), walk.open[depth] * (len(types) > 1)
    for kind in range(kinds):
        types[kind, HOLDERS] = types[kind, HOSTS] = 0
    for v in range(graph.nodes):
        if unknown >> v & 1:
            for kind in range(walk.choices[size(graph.links[v])]):
                types[kind, HOSTS] |= 1 << v
        else:
            types[graph.symbol[v] * (kinds > 1), HOLDERS] |= 1 << v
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
    for index in range(len(patterns)):
        pattern = patterns[index]
        for place in range(pattern.nodes):
            kind = pattern.letter[place]
            pattern.hosts[place] = types[kind, HOLDERS] | types[kind, HOSTS] * pattern.required
        broken = violated(graph, pattern)
        walk.work += pattern.work
        if broken:
            return False
    return True


@inlined
def _next_letter(walk: Record, graph: Record) -> bool:
    """Give the current node its next letter; or, after the last, blank it and step back."""
    level = walk.level
    v = walk.order[level]
    degree = size(graph.links[v])
    walk.letter[level] += 1
    if walk.letter[level] == walk.choices[degree]:
        graph.symbol[v] = walk.blank[degree]
        walk.level -= 1
        return False
    graph.symbol[v] = walk.letter[level]
    walk.open[level + 1] = walk.open[level] & ~(1 << v)
    walk.name[level + 1] = mix(plus(walk.name[level], walk.letter[level]))
    return True


@inlined
def _worth_bounding(walk: Record, depth: int) -> bool:
    """Whether bounds at this height have lately saved more than they cost. If not, one is still tried now and then."""
    left = walk.free - depth
    if walk.mode == SURVEY or walk.below[depth] > 40 * walk.price:
        return True
    worth = walk.credit[left] >= 0
    walk.credit[left] += -walk.price if worth else walk.price / 24
    return worth


@inlined
def _sampled_out(walk: Record, depth: int) -> bool:
    """In a probe, follow about three branches from every two nodes, and weigh each by those that it stands for."""
    share = min(1.0, 1.5 * walk.below[depth] / walk.below[depth - 1])
    walk.seed, walk.weight[depth] = mix(walk.seed), walk.weight[depth - 1] / share
    return walk.seed & 0xFFFFFF >= share * 0x1000000


@kernel
def letter(
    walk: Record,
    graph: Record,
    symmetry: Record,
    types: Ints,
    patterns: Records,
    point: Record,
    point_ops: Records,
    point_step: Ints,
    box: Record,
    box_ops: Records,
    box_step: Ints,
    head: Record,
    hidden: Records,
    goals: Records,
    ceilings: Floats,
    rows: Ints,
    budget: int,
) -> int:
    """Go on through the topologies in `rows`. On FOUND, `graph` is one that scores above some goal's floor."""
    walk.work = counted = 0
    weight = 0.0
    while True:
        walk.weighted, counted = walk.weighted + weight * (walk.work - counted), walk.work
        if walk.work >= budget:
            return PAUSED
        level, depth = walk.level, walk.level + 1
        weight = walk.weight[max(level, 0)]
        walk.work += 12
        if level < 0:
            if walk.row == len(rows):
                return DONE
            read(graph, rows, walk.row)
            walk.row += 1
            walk.work += 6 * graph.nodes
            _begin(walk, graph)
            point.changed = box.changed = everyone(graph.nodes)
        else:
            point.changed |= 1 << walk.order[level]
            box.changed |= 1 << walk.order[level]
            if not _next_letter(walk, graph):
                continue
        if depth == walk.split and walk.name[depth] & walk.parts - 1 != walk.part:
            continue
        if depth > 0 and not _leads(walk, graph, depth):
            continue
        if walk.constrained and not _allowed(walk, graph, depth, types, patterns):
            continue
        if depth == walk.free and walk.mode != SURVEY:
            walk.work += forward(graph, point, point_ops, point_step) + 8 * len(goals)
            walk.explored += 1
            found = False
            for index in range(len(goals)):
                goal = goals[index]
                goal.value = value(head, goal, graph.edges)
                found |= goal.value > goal.floor
            if found and walk.mode == SEARCH:
                return FOUND
            continue
        bounding, alive = _worth_bounding(walk, depth), False
        head.work = forward(graph, box, box_ops, box_step) if bounding else 0
        for index in range(len(goals)):
            goal = goals[index]
            limit = ceilings[level, index] if depth > 0 else math.inf
            if bounding and limit > goal.floor:
                limit = min(limit, ceiling(head, hidden, goal, graph.edges))
            ceilings[depth, index] = limit
            alive |= limit > goal.floor
            if walk.mode == SURVEY:
                goal.floor = max(goal.floor, limit)
        walk.work += head.work
        walk.explored += bounding
        if not alive:
            left = walk.free - depth
            walk.credit[left] = min(walk.credit[left] + walk.below[depth], 100 * walk.price)
        elif walk.mode == SEARCH or (walk.mode == PROBE and (depth == 0 or not _sampled_out(walk, depth))):
            if depth == 0:
                _list_group(walk, graph, symmetry)
            walk.level, walk.letter[depth] = depth, -1
