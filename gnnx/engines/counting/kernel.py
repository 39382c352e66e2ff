"""Compiled pricing: branch and bound over one neighbour at a time, for the highest reduced cost.

With some neighbours chosen, each pre-activation `z = c + sum_s m_s` over the open slots s lies in a known range. For
any knots with `sum_s k_s = -c`, subadditivity gives

    relu(z) <= sum_s relu(m_s - k_s).

ReLUs of positive weight that read only messages are bounded so, and the others by CROWN's lines. The reduced cost is
then at most a sum over the open slots, and the best candidate for each slot bounds every way to fill them.
"""

from typing import NamedTuple

import numpy as np

from gnnx.graphs.graph import Bools, Floats, Ints
from gnnx.jit import helper, kernel, reducing


class SchemeArrays(NamedTuple):
    """The scheme's arrays, with the stars and the least count of each label that a subproblem allows."""

    label: Ints
    end: Ints
    degree: Ints
    passable: Ints
    onward: Ints
    slots: Ints
    need: Ints
    start: Ints
    partners: Ints
    allowed: Bools
    least: Ints
    nodes: int
    component: int


class ReducedCost(NamedTuple):
    """A neighbourhood with centre s and neighbours c has the reduced cost

        own[s] + weight @ relu(z) + sum_c (scale[s] * sent[c] + arcs[s, end[c]] - arcs[c, end[s]]),

    where `z = offset[s] + relu(z) @ links`, plus `scale[s] * sum_c message[c]` for the leading units.
    `links[j]` is zero before column `reach[j]`, and the first `plain` units get messages but no links.
    """

    own: Floats
    sent: Floats
    arcs: Floats
    scale: Floats
    offset: Floats
    message: Floats
    links: Floats
    reach: Ints
    weight: Floats
    plain: int


class Findings(NamedTuple):
    """The first `found[0]` neighbourhoods with their reduced costs, and for each centre a limit on its own."""

    members: Ints
    reduced_costs: Floats
    found: Ints
    limits: Floats


class Frames(NamedTuple):
    """The search's stack, with a row for each number of neighbours chosen.

    `units` and `partial` are the pre-activations and the linear part of the reduced cost so far. `ceiling` bounds what
    each of the `size` candidates can lead to, and `at` is the next to try. `least` and `most` bound a slot's message.
    """

    units: Floats
    partial: Floats
    need: Ints
    candidates: Ints
    ceiling: Floats
    size: Ints
    at: Ints
    chosen: Ints
    least: Floats
    most: Floats
    arcs: Floats
    work: Floats

    @classmethod
    def empty(cls, stars: SchemeArrays, units: int) -> "Frames":
        depth, count = stars.slots.shape[1] + 1, len(stars.label)
        totals, least, most = np.zeros((3, depth, units))
        size, at, chosen = np.zeros((3, depth), dtype=np.int64)
        need, candidates = (np.zeros((depth, width), dtype=np.int64) for width in (len(stars.least), count))
        ceiling, arcs, work = np.zeros((depth, count)), np.zeros(count), np.zeros((5, units))
        return cls(totals, np.zeros(depth), need, candidates, ceiling, size, at, chosen, least, most, arcs, work)


@kernel
def sweep(
    stars: SchemeArrays,
    cost: ReducedCost,
    frames: Frames,
    findings: Findings,
    centres: Ints,
    bar: float,
    share: float,
    work: int,
) -> int:
    """Search centres in turn, until about `work` candidates have been weighed or the findings are full. Say how many.

    With a negative `share`, find every neighbourhood above `bar`. Otherwise find each centre's best, if it beats both
    `bar` and that share of the best so far. With an infinite `bar`, only set each limit to a first bound.
    A centre that takes more than `work` by itself is given up, and keeps that limit.
    """
    best, spent = -np.inf, 0
    for row in range(findings.found[0]):
        best = max(best, findings.reduced_costs[row])
    for index in range(len(centres)):
        found = findings.found[0]
        if spent > work or found == len(findings.reduced_costs):
            return index
        least = max(bar, share * best) if share > 0 else bar
        if findings.limits[centres[index]] > least or bar == np.inf:
            spent += _search(stars, cost, frames, findings, centres[index], least, share < 0, work)
        if findings.found[0] > found:
            best = max(best, findings.reduced_costs[found])
    return len(centres)


@helper
def _search(
    stars: SchemeArrays,
    cost: ReducedCost,
    frames: Frames,
    findings: Findings,
    centre: int,
    bar: float,
    every: bool,
    patience: int,
) -> int:
    """Depth first through one centre's neighbourhoods. Returns the work done."""
    degree, slots, row, label = stars.degree[centre], stars.slots[centre], findings.found[0], stars.label
    candidates, ceiling, size, at, chosen = frames.candidates, frames.ceiling, frames.size, frames.at, frames.chosen
    units, partial, message, scale = frames.units, frames.partial, cost.message, cost.scale[centre]
    _open(stars, cost, frames, centre)
    work, level = size[0] + 1, 0
    while level >= 0:
        if at[level] < 0:
            work += size[level]
            bound = _weigh(stars, cost, frames, centre, level, bar)
            if level == 0:
                findings.limits[centre] = bound
                if bound <= bar:
                    return work
                _sort(label, candidates[0], ceiling[0], size[0])
        if work > patience or row == len(findings.reduced_costs):
            return work
        if level == degree:
            value = partial[level] + _evaluate(units[level], cost.links, cost.reach, cost.weight)
            if value > bar and not _closes(stars, centre, chosen[:degree]):
                _record(findings, row, centre, chosen[:degree], value)
                row, bar = (row + 1, bar) if every else (row, value)
            level -= 1
            continue
        place = at[level]
        at[level] += 1
        if place >= size[level] or label[candidates[level, place]] != slots[level]:
            level -= 1
        elif ceiling[level, place] > bar:
            other = chosen[level] = candidates[level, place]
            partial[level + 1] = partial[level] + frames.arcs[other]
            for unit in range(units.shape[1]):
                units[level + 1, unit] = units[level, unit]
            for unit in range(message.shape[1]):
                units[level + 1, unit] += scale * message[other, unit]
            level, work = level + 1, work + 1
            if level < degree:
                _narrow(stars, frames, level, slots[level], bar)
            at[level] = -1 if level < degree else 0
    findings.limits[centre] = bar
    return work


@helper
def _open(stars: SchemeArrays, cost: ReducedCost, frames: Frames, centre: int) -> None:
    """Fill the first frame. Candidates are sorted by label, as the slots are."""
    labels, need, size = len(stars.least), frames.need[0], 0
    frames.partial[0] = cost.own[centre]
    for unit in range(len(cost.weight)):
        frames.units[0, unit] = cost.offset[centre, unit]
    for label in range(labels):
        need[label] = max(stars.need[centre, label], stars.least[label])
    for index in range(stars.start[centre * labels], stars.start[(centre + 1) * labels]):
        other = stars.partners[index]
        if stars.allowed[other] and _fits(need, stars.need[other], stars.nodes):
            arcs = cost.arcs[centre, stars.end[other]] - cost.arcs[other, stars.end[centre]]
            frames.arcs[other] = arcs + cost.scale[centre] * cost.sent[other]
            frames.candidates[0, size] = other
            size += 1
    frames.size[0], frames.at[0] = size, -1


@helper
def _narrow(stars: SchemeArrays, frames: Frames, level: int, label: int, bar: float) -> None:
    """Hand down the candidates from the one just chosen on, so that each multiset is met once."""
    need, candidates, ceiling, size, total = frames.need[level], frames.candidates, frames.ceiling, 0, 0
    for index in range(len(need)):
        need[index] = max(frames.need[level - 1, index], stars.need[frames.chosen[level - 1], index])
        total += need[index]
    roomy = total + stars.slots.shape[1] <= stars.nodes
    for place in range(frames.at[level - 1] - 1, frames.size[level - 1]):
        other = candidates[level - 1, place]
        hopeful = ceiling[level - 1, place] > bar and stars.label[other] >= label
        if hopeful and (roomy or _fits(need, stars.need[other], stars.nodes)):
            candidates[level, size] = other
            size += 1
    frames.size[level] = size


@reducing
def _weigh(stars: SchemeArrays, cost: ReducedCost, frames: Frames, centre: int, level: int, bar: float) -> float:
    """Bound the neighbourhoods that extend a frame, and in `ceiling` those that do so with each candidate.

    The knots cut every open slot's range in the proportion in which zero cuts the unit's, which is never worse than
    the secant.
    """
    candidates, ceiling, size = frames.candidates[level], frames.ceiling[level], frames.size[level]
    low, high, slope, bend, knot = frames.work[0], frames.work[1], frames.work[2], frames.work[3], frames.work[4]
    message, label, slots, scale = cost.message, stars.label, stars.slots[centre], cost.scale[centre]
    frames.at[level], frames.size[level] = 0, 0
    if not _ranges(stars, cost, frames, centre, level, size):
        return -np.inf
    bound, place, best = frames.partial[level] + _linearise(cost, frames.units[level], low, high, slope, bend), 0, 0.0
    for slot in range(level, stars.degree[centre]):
        if slot == level or slots[slot] != slots[slot - 1]:
            first, best, least, most = place, -np.inf, frames.least[slot], frames.most[slot]
            for unit in range(cost.plain):
                part = low[unit] / (low[unit] - high[unit]) if bend[unit] > 0 else 0.0
                knot[unit] = least[unit] + part * (most[unit] - least[unit])
            while place < size and label[candidates[place]] == slots[slot]:
                row, total = message[candidates[place]], 0.0
                for unit in range(len(row)):
                    past = row[unit] - knot[unit]
                    total += slope[unit] * row[unit] + bend[unit] * (past if past > 0 else 0.0)
                ceiling[place] = scale * total + frames.arcs[candidates[place]]
                best = max(best, ceiling[place])
                place += 1
            for index in range(first, place):
                ceiling[index] -= best
        bound += best
    if bound > bar:
        frames.size[level] = size
        for place in range(size):
            ceiling[place] += bound
    return bound


@reducing
def _ranges(stars: SchemeArrays, cost: ReducedCost, frames: Frames, centre: int, level: int, size: int) -> bool:
    """Find the range of each open slot's message and of the units' totals. Say whether every slot can be had."""
    candidates, slots, low, high = frames.candidates[level], stars.slots[centre], frames.work[0], frames.work[1]
    width, place, first = cost.message.shape[1], 0, level
    for unit in range(len(low)):
        low[unit] = high[unit] = frames.units[level, unit]
    for slot in range(level, stars.degree[centre]):
        first = first if slots[slot] == slots[first] else slot
        least, most = frames.least[first], frames.most[first]
        if slot == first:
            if place == size or stars.label[candidates[place]] != slots[slot]:
                return False
            for unit in range(width):
                least[unit], most[unit] = np.inf, -np.inf
            while place < size and stars.label[candidates[place]] == slots[slot]:
                row = cost.message[candidates[place]]
                for unit in range(width):
                    least[unit] = row[unit] if row[unit] < least[unit] else least[unit]
                    most[unit] = row[unit] if row[unit] > most[unit] else most[unit]
                place += 1
        for unit in range(width):
            low[unit] += cost.scale[centre] * least[unit]
            high[unit] += cost.scale[centre] * most[unit]
    return True


@reducing
def _linearise(cost: ReducedCost, base: Floats, low: Floats, high: Floats, slope: Floats, bend: Floats) -> float:
    """Bound what the units add by the value returned, `slope` times the open messages, and `bend` times some ReLUs."""
    links, reach, units, intercept = cost.links, cost.reach, len(base), 0.0
    for unit in range(units):
        least, most = max(low[unit], 0.0), max(high[unit], 0.0)
        for later in range(reach[unit], units):
            link = links[unit, later]
            low[later] += link * (least if link > 0 else most)
            high[later] += link * (most if link > 0 else least)
    for unit in range(units - 1, -1, -1):
        factor = bend[unit] = 0.0
        if high[unit] > 0:
            factor = cost.weight[unit]
            for later in range(reach[unit], units):
                factor += links[unit, later] * slope[later]
            if low[unit] < 0 and factor > 0 and unit < cost.plain:
                factor, bend[unit] = 0.0, factor
            elif low[unit] < 0:
                factor *= high[unit] / (high[unit] - low[unit])
                intercept -= max(factor, 0.0) * low[unit]
        slope[unit] = factor
        intercept += factor * base[unit]
    return intercept


@reducing
def _evaluate(inputs: Floats, links: Floats, reach: Ints, weight: Floats) -> float:
    """What the units cost. Overwrites `inputs`."""
    total = 0.0
    for unit in range(len(weight)):
        output = inputs[unit] if inputs[unit] > 0 else 0.0
        total += weight[unit] * output
        for later in range(reach[unit], len(weight)):
            inputs[later] += output * links[unit, later]
    return total


@helper
def _sort(label: Ints, candidates: Ints, ceiling: Floats, size: int) -> None:
    """Put the most promising candidates of each label first."""
    for index in range(1, size):
        other, value, place = candidates[index], ceiling[index], index
        while place and label[candidates[place - 1]] == label[other] and ceiling[place - 1] < value:
            candidates[place], ceiling[place] = candidates[place - 1], ceiling[place - 1]
            place -= 1
        candidates[place], ceiling[place] = other, value


@helper
def _record(findings: Findings, row: int, centre: int, chosen: Ints, value: float) -> None:
    for slot in range(findings.members.shape[1] - 1):
        findings.members[row, slot + 1] = chosen[slot] if slot < len(chosen) else -1
    findings.members[row, 0], findings.reduced_costs[row], findings.found[0] = centre, value, row + 1


@helper
def _fits(need: Ints, other: Ints, nodes: int) -> bool:
    total = 0
    for label in range(len(need)):
        total += max(need[label], other[label])
    return total <= nodes


@helper
def _closes(stars: SchemeArrays, centre: int, chosen: Ints) -> bool:
    """Whether the neighbourhood's component ends within two steps, short of the size that it must have."""
    size, onward = 1, 0
    for other in chosen:
        size += stars.degree[other]
        onward += stars.onward[other] - stars.passable[centre]
    return onward == 0 and size < stars.component
