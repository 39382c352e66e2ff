"""Compiled: depth-first search over sets of edits, which recolours and rescores only the nodes that an edit reaches.

A colour is a 64-bit hash of a node's last colour and the multiset of its in-neighbours' colours and edge labels.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gnnx.engines.near.rows import EditedGraph, Memory, compute, entry, run
from gnnx.graphs.edits import COST, NEW, OLD, U, V
from gnnx.jit import Record, helper, inlined, kernel, layout

STATE = layout(
    "undirected by_degree summed output most_cost fresh depth stamp edges found explored "
    "sift connected fewest_edges most_edges",
    "edge_cost",
)


class Trail(NamedTuple):
    """The search's stack, with a row for each depth, and what the last edit overwrote."""

    at: Any  # the place in `order` that each depth has come to
    left: Any
    limit: Any  # the bound, before the edits still to come
    value: Any
    totals: Any
    room: Any  # edge edits left at each node
    close: Any  # how many edited nodes are near each node
    pooled: Any  # each node's row at the last stage
    dirty: Any
    stamps: Any
    sizes: Any
    old_colours: Any
    old_rows: Any
    sums: Any  # behind each colour, where the search stands
    shifts: Any  # of those, all zero between two uses
    steps: Any


class Choices(NamedTuple):
    """The edits, and what is known of them. An edit's `single` gain holds wherever no other edit is `near` it."""

    edits: Any
    order: Any
    rates: Any  # beside `order`, falling: a bound on an edit's gain, for each unit of its cost
    singles: Any
    near: Any
    shares: Any  # of each summed column, and then the constant of an additive network
    salts: Any  # odd random numbers: for a node itself, then for each mark on an arc and on a loop


class Sieve(NamedTuple):
    """The rules that are quick to check, and the graphs that passed them."""

    types: Any
    caps: Any
    counts: Any
    tally: Any
    queue: Any
    star_salts: Any  # [label, mark], where mark 0 is the centre
    stars: Any  # the sorted sums of the allowed neighbourhoods' salts; empty if all are allowed
    chosen: Any
    values: Any


@inlined
def _mixed(x: np.uint64) -> np.uint64:
    x = (x ^ (x >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    x = (x ^ (x >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return x ^ (x >> np.uint64(32))


@inlined
def _first_sum(state: Record, salts: Any, label: int, degree: int, loop: bool) -> np.uint64:
    return np.uint64(label + 1 + ((2 * degree + loop) << 32 if state.by_degree else 0)) * salts[1]


@inlined
def _colour_sum(state: Record, graph: EditedGraph, salts: Any, stage: int, v: int) -> np.uint64:
    """What is mixed to give a colour. It is linear in the colours of the stage before."""
    if stage == 0:
        return _first_sum(state, salts, graph.label[v], graph.in_count[v], graph.marks[v, v] > 0)
    total = graph.colours[stage - 1, v] * salts[0]
    for j in range(graph.in_count[v]):
        u = graph.ins[v, j]
        total += graph.colours[stage - 1, u] * salts[2 * graph.marks[u, v] + (u == v)]
    return total


@inlined
def _unlist(lists: Any, counts: Any, v: int, u: int) -> None:
    counts[v] -= 1
    for j in range(counts[v]):
        if lists[v, j] == u:
            lists[v, j] = lists[v, counts[v]]


@inlined
def _set(state: Record, graph: EditedGraph, u: int, v: int, new: int) -> None:
    if v < 0:
        graph.label[u] = new
        return
    old = graph.marks[u, v]
    state.edges += (new > 0) - (old > 0)
    for _ in range(2 if state.undirected and u != v else 1):
        graph.marks[u, v] = new
        if old == 0:
            graph.ins[v, graph.in_count[v]], graph.outs[u, graph.out_count[u]] = u, v
            graph.in_count[v] += 1
            graph.out_count[u] += 1
        elif new == 0:
            _unlist(graph.ins, graph.in_count, v, u)
            _unlist(graph.outs, graph.out_count, u, v)
        u, v = v, u


@inlined
def _mark(state: Record, trail: Trail, count: int, v: int) -> int:
    trail.dirty[count] = v
    count += trail.stamps[v] != state.stamp
    trail.stamps[v] = state.stamp
    return count


@inlined
def _recolour(state: Record, graph: EditedGraph, trail: Trail, salts: Any, u: int, v: int, stays: bool) -> int:
    """Carry an edit through the stages, or colour every node if u is -1. Returns how many nodes it reached."""
    state.stamp += 1
    count = spread = np.int64(0)
    for w in range(len(graph.label) if u < 0 else 0):
        count = _mark(state, trail, count, w)
    for stage in range(len(graph.colours)):
        end = count
        for i in range(spread, end):
            for j in range(graph.out_count[trail.dirty[i]]):
                count = _mark(state, trail, count, graph.outs[trail.dirty[i], j])
        spread = end
        if u >= 0 and stage == (0 if v < 0 or state.by_degree else 1):
            count = _mark(state, trail, count, u)
            count = _mark(state, trail, count, u if v < 0 else v)
        for i in range(count):
            w = trail.dirty[i]
            trail.old_colours[stage, i] = graph.colours[stage, w]
            total = _colour_sum(state, graph, salts, stage, w)
            graph.colours[stage, w], trail.sums[stage, w] = _mixed(total), total if stays else trail.sums[stage, w]
        trail.sizes[stage] = count
    return int(count)


@inlined
def _repool(state: Record, memory: Memory, graph: EditedGraph, trail: Trail, count: int, depth: int) -> int:
    """Fetch the rows of the nodes reached, and put the sums one row down the stack. Returns the work done."""
    last, work = len(memory.widths) - 1, 40 + count * (10 + memory.widths[-1] // 2)
    before, after = trail.totals[depth], trail.totals[depth + 1]
    for k in range(state.summed):
        after[k] = before[k]
    for i in range(count):
        w = trail.dirty[i]
        at = entry(memory, last, graph.colours[last, w])
        if memory.keys[at] != graph.colours[last, w]:
            work += compute(memory, graph, w)
        new, row, old = memory.cache[at + 1 :], trail.pooled[w], trail.old_rows[i]
        for k in range(len(row)):
            old[k], row[k] = row[k], new[k]
        for k in range(state.summed):
            after[k] += row[k] - old[k]
    return work


@inlined
def _restore(graph: EditedGraph, trail: Trail, count: int) -> None:
    for stage in range(len(graph.colours)):
        for i in range(trail.sizes[stage]):
            graph.colours[stage, trail.dirty[i]] = trail.old_colours[stage, i]
    for i in range(count):
        row, old = trail.pooled[trail.dirty[i]], trail.old_rows[i]
        for k in range(len(row)):
            row[k] = old[k]


@inlined
def _objective(
    state: Record, memory: Memory, graph: EditedGraph, trail: Trail, shares: Any, depth: int
) -> tuple[float, int]:
    """Its value, and the work done. An additive network has no head: its one sum is its output, but for a constant."""
    registers, maxima, work = memory.registers, trail.pooled.shape[1] - state.summed, 0
    if state.output < 0:
        value = shares[state.summed]
        for k in range(state.summed):
            value += shares[k] * trail.totals[depth, k]
        return value - state.edge_cost * state.edges, work
    for k in range(state.summed):
        registers[k] = shares[k] * trail.totals[depth, k]
    largest = registers[state.summed :]
    for v in range(len(trail.pooled) if maxima else 0):
        row, work = trail.pooled[v][state.summed :], work + 2 + maxima // 4
        for k in range(maxima):
            largest[k] = max(largest[k], row[k]) if v else row[k]
    work += run(memory, graph, len(memory.widths), np.int64(0))
    return registers[state.output] - state.edge_cost * state.edges, work


@helper
def _passes(state: Record, graph: EditedGraph, sieve: Sieve) -> bool:
    nodes, tally, queue = len(graph.label), sieve.tally, sieve.queue
    if not state.fewest_edges <= state.edges <= state.most_edges:
        return False
    for kind in range(len(sieve.counts)):
        tally[kind] = 0
    for v in range(nodes):
        kind, degree, star = sieve.types[graph.label[v]], 0, sieve.star_salts[graph.label[v], 0]
        for j in range(graph.in_count[v]):
            u = graph.ins[v, j]
            degree, star = degree + (u != v), star + sieve.star_salts[graph.label[u], graph.marks[u, v]]
        for j in range(graph.out_count[v]):
            degree += graph.marks[graph.outs[v, j], v] == 0
        if degree > sieve.caps[kind] or (len(sieve.stars) and not _listed(sieve.stars, star)):
            return False
        tally[kind] += 1
    for kind in range(len(sieve.counts)):
        if not sieve.counts[kind, 0] <= tally[kind] <= sieve.counts[kind, 1]:
            return False
    if not state.connected:
        return True
    for v in range(nodes):
        tally[v] = v == 0
    queue[0], count, done = 0, 1, 0
    while done < count:
        v, done = queue[done], done + 1
        for j in range(graph.in_count[v] + graph.out_count[v]):
            u = graph.ins[v, j] if j < graph.in_count[v] else graph.outs[v, j - graph.in_count[v]]
            if not tally[u]:
                tally[u], queue[count], count = 1, u, count + 1
    return count == nodes


@inlined
def _listed(ordered: Any, key: np.uint64) -> bool:
    low, high = 0, len(ordered) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < key else (low, middle)
    return bool(ordered[low] == key)


@inlined
def _peek(state: Record, memory: Memory, graph: EditedGraph, trail: Trail, choices: Choices, edit: int) -> float:
    """What an edit between two nodes adds to a network that is one sum, or NaN unless the cache has every row.

    Nothing is changed: it carries only the differences of the colours' sums from stage to stage.
    """
    edits, salts, dirty, steps, shifts = choices.edits, choices.salts, trail.dirty, trail.steps, trail.shifts
    u, v, old, new = np.uint64(edits[edit, U]), np.uint64(edits[edit, V]), edits[edit, OLD], edits[edit, NEW]
    salt = salts[2 * new] * np.uint64(new > 0) - salts[2 * old] * np.uint64(old > 0)
    state.stamp += 1
    stamp, last, count = state.stamp, len(graph.colours) - 1, 2
    dirty[0], dirty[1], trail.stamps[u], trail.stamps[v] = u, v, stamp, stamp
    if state.by_degree:
        step = _first_sum(state, salts, -1, 1, False) * np.uint64((new > 0) - (old > 0))
        shifts[u], shifts[v] = step * np.uint64(state.undirected), step
    for stage in range(last):
        end, colours = count, graph.colours[stage]
        for i in range(end):
            w = np.uint64(dirty[i])
            steps[i] = _mixed(trail.sums[stage, w] + shifts[w]) - colours[w]
            shifts[w] = steps[i] * salts[0]
        for i in range(end if stage or state.by_degree else 0):
            w = np.uint64(dirty[i])
            for j in range(graph.out_count[w]):
                x = np.uint64(graph.outs[w, j])
                shifts[x] += steps[i] * salts[np.uint64(2 * graph.marks[w, x] + (w == x))]
                dirty[np.uint64(count)], count, trail.stamps[x] = x, count + (trail.stamps[x] != stamp), stamp
        shifts[v] += (colours[u] + steps[0]) * salt
        shifts[u] += (colours[v] + steps[1]) * salt * np.uint64(state.undirected)
    gain, known = 0.0, True
    for i in range(count):
        w = np.uint64(dirty[i])
        colour, shifts[w] = _mixed(trail.sums[last, w] + shifts[w]), 0
        at = np.uint64(entry(memory, last, colour))
        gain, known = gain + memory.cache[at + np.uint64(1)] - trail.pooled[w, 0], known & (memory.keys[at] == colour)
    return choices.shares[0] * gain - state.edge_cost * ((new > 0) - (old > 0)) if known else math.nan


@inlined
def _next(state: Record, memory: Memory, graph: EditedGraph, trail: Trail, choices: Choices, cutoff: float) -> int:
    """Move the deepest cursor to an edit that fits and may lead above the cutoff. Returns it, or -1 if none is left."""
    depth, edits = state.depth, choices.edits
    left = trail.left[depth]
    for at in range(trail.at[depth], len(choices.order) - (left - 1) // state.most_cost):
        if trail.limit[depth] + left * choices.rates[at] <= cutoff:
            break
        edit = choices.order[at]
        u, v, cost = edits[edit, U], edits[edit, V], edits[edit, COST]
        if cost > left or edits[edit, OLD] != (graph.label[u] if v < 0 else graph.marks[u, v]):
            continue
        if v >= 0 and min(trail.room[u], trail.room[v]) < cost:
            continue
        alone = cost == left and trail.close[u] + trail.close[u if v < 0 else v] == 0
        if alone and trail.value[depth] + choices.singles[edit] <= cutoff:
            continue
        quick = state.output < 0 and state.summed == 1 and cost == left and v >= 0 and u != v
        if not (quick and trail.value[depth] + _peek(state, memory, graph, trail, choices, edit) <= cutoff):
            trail.at[depth] = at
            return int(edit)
        state.explored += 1
    return -1


@inlined
def _spend(trail: Trail, choices: Choices, edit: int, sign: int) -> None:
    u, v, cost = choices.edits[edit, U], choices.edits[edit, V], choices.edits[edit, COST]
    if v >= 0:
        trail.room[u] -= sign * cost
        trail.room[v] -= sign * cost * (u != v)
    first, second = choices.near[u], choices.near[u if v < 0 else v]
    for w in range(len(first)):
        trail.close[w] += sign * (first[w] + second[w])


@kernel
def sweep(state: Record, parts: tuple[Memory, EditedGraph, Trail, Choices, Sieve], cutoff: float, work: int) -> bool:
    """Collect the sets of edits that cost exactly `left[0]` and score above the cutoff. Returns whether that is all.

    It stops early once the work is spent or the sieve is full, and the next call carries on.
    """
    memory, graph, trail, choices, sieve = parts
    state.found, none = 0, np.int64(-1)  # a literal would compile each helper twice
    while work > 0 and state.found < len(sieve.values):
        depth, edit, u, v = state.depth, none, none, none
        back = False
        if not state.fresh:
            edit = _next(state, memory, graph, trail, choices, cutoff)
            back = edit < 0
            if back and depth == 0:
                return True
            edit = choices.order[trail.at[depth - 1]] if back else edit
            u, v = choices.edits[edit, U], choices.edits[edit, V]
            _set(state, graph, u, v, choices.edits[edit, OLD if back else NEW])
        stays = state.fresh > 0 or back or choices.edits[edit, COST] < trail.left[depth]
        count = _recolour(state, graph, trail, choices.salts, u, v, stays)
        work -= _repool(state, memory, graph, trail, count, depth)
        if back:
            _spend(trail, choices, edit, none)
            state.depth, work = depth - 1, work - 30 * (len(choices.order) - trail.at[depth - 1])
            trail.at[depth - 1] += 1
            continue
        value, spent = _objective(state, memory, graph, trail, choices.shares, depth + 1)
        work -= spent
        if state.fresh:
            state.fresh, trail.value[0] = 0, value
            for k in range(state.summed):
                trail.totals[0, k] = trail.totals[1, k]
        elif stays:
            cost = choices.edits[edit, COST]
            _spend(trail, choices, edit, -none)
            state.depth, trail.value[depth + 1] = depth + 1, value
            trail.at[depth + 1], trail.left[depth + 1] = trail.at[depth] + 1, trail.left[depth] - cost
            trail.limit[depth + 1] = trail.limit[depth] + cost * choices.rates[trail.at[depth]]
        else:
            state.explored += 1
            if not value <= cutoff:
                work -= 5 * len(graph.label)
                if not state.sift or _passes(state, graph, sieve):
                    for i in range(sieve.chosen.shape[1]):
                        sieve.chosen[state.found, i] = choices.order[trail.at[i]] if i <= depth else -1
                    sieve.values[state.found] = math.inf if math.isnan(value) else value
                    state.found += 1
            _set(state, graph, u, v, choices.edits[edit, OLD])
            _restore(graph, trail, count)
            trail.at[depth] += 1
    return False
