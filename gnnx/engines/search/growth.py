"""Lists graphs without labels, each once, by adding one node at a time (McKay's canonical augmentation).

A graph's one parent is what is left after removing its canonical node: one of least degree, among those whose removal
keeps it connected if it has to be. A child is kept only if the new node is that one, and if no automorphism of the
parent gives it an earlier set of neighbours. Arrays below are indexed by the new node.
"""

import numpy as np

from gnnx.engines.search.bits import NODES, PER_LEVEL, everyone, lowest, read, rest, size
from gnnx.engines.search.patterns import violated
from gnnx.engines.search.symmetry import colour, explore, twins
from gnnx.graphs.graph import Ints
from gnnx.jit import Record, Records, helper, inlined, kernel, layout

ORBIT = 1024  # the most images of a neighbour set that are compared; past it a graph may be listed twice

# room[d]: the most nodes of degree d or more. fewest[v], most[v]: the edges that a graph on nodes 0..v may have.
GROWTH = layout(
    "connected loops cap crowded root active work",
    room=PER_LEVEL,
    fewest=PER_LEVEL,
    most=PER_LEVEL,
    removable=PER_LEVEL,
    degree=PER_LEVEL,
    top_degree=PER_LEVEL,
    forced=PER_LEVEL,
    pool=PER_LEVEL,
    pick=PER_LEVEL,
    senders=PER_LEVEL,
    both=PER_LEVEL,
    loop=PER_LEVEL,
    started=PER_LEVEL,
    generators=PER_LEVEL,
    orbit=(np.int64, (ORBIT, 2)),
    generator=(np.int8, (NODES, NODES, NODES)),
)


@helper
def _removable(graph: Record, v: int) -> bool:
    """Whether the graph stays connected without v."""
    others = everyone(graph.nodes) & ~(1 << v)
    reached = fresh = others & ~rest(others)
    while fresh:
        found = graph.links[lowest(fresh)] & others & ~reached
        reached |= found
        fresh = rest(fresh) | found
    return reached == others


@helper
def _open(state: Record, graph: Record, symmetry: Record) -> None:
    """Get ready to list the children of the graph."""
    new = graph.nodes
    colour(graph, symmetry)
    explore(graph, symmetry, 0)
    state.generators[new] = symmetry.generators
    for row in range(symmetry.generators):
        for v in range(new):
            state.generator[new, row, v] = symmetry.generator[row, v]
    removable, top = 0, min(new, state.cap, state.most[new] - graph.edges)
    for v in range(new):
        if not state.connected or _removable(graph, v):
            removable |= 1 << v
            top = min(top, size(graph.links[v]) + 1)
    missing = state.fewest[new] - graph.edges - state.loops
    least = max(state.connected * (new > 0), (missing + graph.directed) >> graph.directed)
    state.removable[new], state.degree[new], state.top_degree[new], state.started[new] = removable, least - 1, top, 0
    state.work += 100 + 3 * new * new


@inlined
def _filled(pick: int, pool: int, count: int) -> int:
    """`pick` with the first nodes of the pool added, until it has `count`."""
    while size(pick) < count:
        pick |= pool & -pool
        pool = rest(pool)
    return pick


@helper
def _next_degree(state: Record, graph: Record) -> bool:
    """Move to the first neighbour set of the next degree. Removable nodes of lower degree have to be in it."""
    new = graph.nodes
    while state.degree[new] < state.top_degree[new]:
        state.degree[new] += 1
        low = spare = 0
        for v in range(new):
            low |= (size(graph.links[v]) < state.degree[new]) << v
            spare |= (size(graph.links[v]) < state.cap) << v
        forced = low & state.removable[new]
        pool, count = spare & ~forced, state.degree[new] - size(forced)
        if 0 <= count <= size(pool):
            state.forced[new], state.pool[new], state.pick[new] = forced, pool, _filled(0, pool, count)
            state.senders[new] = state.both[new] = state.loop[new] = 0
            state.started[new] = 1
            return True
    return False


@inlined
def _advance(state: Record, graph: Record) -> bool:
    """Move to the next way to attach a node: by loop, then directions, then neighbours, then degree."""
    new = graph.nodes
    if state.started[new]:
        state.loop[new] ^= state.loops
        if state.loop[new]:
            return True
        pick, pool = state.pick[new], state.pool[new]
        if graph.directed:
            senders, neighbours = state.senders[new], pick | state.forced[new]
            state.both[new] = (state.both[new] - senders) & senders
            if state.both[new]:
                return True
            state.senders[new] = (senders - neighbours) & neighbours
            if state.senders[new]:
                return True
        carried = ((pick | ~pool) + (pick & -pick)) & pool
        if carried & ~pick:
            state.pick[new] = _filled(carried, pool, size(pick))
            return True
    return _next_degree(state, graph)


@helper
def _earliest(state: Record, new: int, senders: int, receivers: int) -> bool:
    """Whether no automorphism of the parent maps these neighbours to earlier ones."""
    state.orbit[0, 0], state.orbit[0, 1] = senders, receivers
    done, found = 0, 1
    while done < found < ORBIT:
        for row in range(state.generators[new]):
            first, second = state.orbit[done, 0], state.orbit[done, 1]
            nodes, ins, outs = first | second, 0, 0
            while nodes:
                v = lowest(nodes)
                ins |= (first >> v & 1) << state.generator[new, row, v]
                outs |= (second >> v & 1) << state.generator[new, row, v]
                nodes = rest(nodes)
            if ins < senders or (ins == senders and outs < receivers):
                return False
            at = 0
            while at < found and (state.orbit[at, 0] != ins or state.orbit[at, 1] != outs):
                at += 1
            state.work += 20 + at
            if at == found and found < ORBIT:
                state.orbit[found, 0], state.orbit[found, 1] = ins, outs
                found += 1
        done += 1
    return True


@inlined
def _toggle(graph: Record, v: int, sign: int) -> None:
    """Enter (+1) or withdraw (-1) the last node, whose own masks are set."""
    ins, outs, others = graph.ins[v], graph.outs[v], graph.links[v]
    graph.edges += sign * (size(ins) + graph.directed * size(outs & others))
    graph.nodes += sign
    while others:
        u = lowest(others)
        graph.links[u] ^= 1 << v
        graph.ins[u] ^= (outs >> u & 1) << v
        graph.outs[u] ^= (ins >> u & 1) << v
        others = rest(others)


@inlined
def _weight(graph: Record, v: int) -> int:
    """A quick invariant of a node, which settles most contests for the canonical one."""
    total, others = (size(graph.ins[v]) << 32) + (size(graph.outs[v]) << 24), graph.links[v]
    while others:
        degree = size(graph.links[lowest(others)])
        total += degree * degree
        others = rest(others)
    return total


@helper
def _canonical(state: Record, graph: Record, symmetry: Record) -> bool:
    """Whether the last node is the one to remove, by ever dearer tests."""
    new = graph.nodes - 1
    degree, rivals = size(graph.links[new]), 0
    for v in range(new):
        rivals |= (size(graph.links[v]) <= degree) << v
    if rivals == 0:
        return True
    weight, tied, only_twins = _weight(graph, new), 0, True
    while rivals:
        v = lowest(rivals)
        rivals = rest(rivals)
        surely = state.removable[new] >> v & 1 != 0 and graph.links[new] != 1 << v
        if state.connected and not surely and not _removable(graph, v):
            continue
        lead = 1 if size(graph.links[v]) < degree else _weight(graph, v) - weight
        if lead > 0:
            return False
        if lead == 0:
            tied |= 1 << v
            only_twins &= twins(graph, v, new)
    if only_twins:
        return True
    colour(graph, symmetry)
    cell = 1 << new
    while tied:
        v = lowest(tied)
        tied = rest(tied)
        if symmetry.colour[0, v] > symmetry.colour[0, new]:
            return False
        cell |= (symmetry.colour[0, v] == symmetry.colour[0, new]) << v
    return cell == 1 << new or explore(graph, symmetry, cell)


@inlined
def _has_room(state: Record, graph: Record) -> bool:
    """Whether the type counts allow this many nodes of each degree."""
    for degree in range(1, state.cap * state.crowded + 1):
        count = 0
        for v in range(graph.nodes):
            count += size(graph.links[v]) >= degree
        if count > state.room[degree]:
            return False
    return True


@inlined
def _clean(state: Record, graph: Record, forbidden: Records) -> bool:
    for index in range(len(forbidden)):
        pattern = forbidden[index]
        for v in range(pattern.nodes):
            pattern.hosts[v] = everyone(graph.nodes)
        found = violated(graph, pattern)
        state.work += pattern.work
        if found:
            return False
    return True


@kernel
def grow(
    state: Record, graph: Record, symmetry: Record, forbidden: Records, roots: Ints, out: Ints, budget: int
) -> int:
    """Write more descendants of `roots` to `out`, whose rows are wider, and return how many.

    All have been listed once `state.root` is the number of roots and `state.active` is 0.
    """
    count = state.work = symmetry.work = 0
    opening = False
    while opening or (count < len(out) and state.work + symmetry.work < budget):
        if opening:
            _open(state, graph, symmetry)
            opening = False
        elif not state.active:
            if state.root == len(roots):
                break
            read(graph, roots, state.root)
            state.root += 1
            state.active, opening = 1, True
        elif _advance(state, graph):
            new = graph.nodes
            state.work += 30 + 5 * new
            senders = receivers = neighbours = state.pick[new] | state.forced[new]
            if graph.directed:
                senders = state.senders[new]
                receivers = neighbours & ~senders | state.both[new]
            if state.generators[new] and not _earliest(state, new, senders, receivers):
                continue
            loop = state.loop[new] << new
            graph.ins[new], graph.outs[new], graph.links[new] = senders | loop, receivers | loop, neighbours
            _toggle(graph, new, 1)
            fits = state.fewest[new] <= graph.edges <= state.most[new] and _has_room(state, graph)
            if fits and _canonical(state, graph, symmetry) and _clean(state, graph, forbidden):
                if graph.nodes < out.shape[1]:
                    opening = True
                    continue
                for v in range(graph.nodes):
                    out[count, v] = graph.ins[v]
                count += 1
            _toggle(graph, new, -1)
        elif graph.nodes == roots.shape[1]:
            state.active = 0
        else:
            _toggle(graph, graph.nodes - 1, -1)
    state.work += symmetry.work
    return count
