"""Branch and bound over the labellings of each topology, for all goals at once."""

import math
from typing import NamedTuple

import numpy as np

from gnnx.engines.search.forward import Pass, forward
from gnnx.engines.search.head import Goals, ceiling, value
from gnnx.engines.search.labelling import DEPTHS, DONE, READY, Labelling, advance, descend
from gnnx.graphs.graph import Floats, Ints
from gnnx.jit import Record, inlined, kernel, layout

FINISHED, PAUSED, FOUND = range(3)

# A bound costs as much as scoring `price` graphs. credit[k]: what bounds with k labels left have lately saved.
# A `shallow` walk gives no labels, and reports the topologies whose bound is above a floor.
PRUNING = layout("shallow explored", "price", credit=(np.float64, DEPTHS))


class Evaluation(NamedTuple):
    """One thread's means to score a graph and to bound a branch. `ceilings` has a row a depth and a column a goal."""

    points: Pass
    boxes: Pass
    goals: Goals
    pruning: Record
    ceilings: Floats


@inlined
def _beats_a_floor(state: Labelling, means: Evaluation) -> bool:
    goals, found = means.goals.each, False
    state.walk.work += forward(state.graph, means.points) + 8 * len(goals)
    means.pruning.explored += 1
    for index in range(len(goals)):
        goal = goals[index]
        goal.value = value(means.goals.readout, goal, state.graph.edges)
        found |= goal.value > goal.floor
    return found


@inlined
def _worth_bounding(walk: Record, pruning: Record) -> bool:
    """Whether bounds at this height have lately saved more than they cost. If not, one is still tried now and then."""
    left = walk.free - walk.depth
    if pruning.shallow or walk.below[walk.depth] > 40 * pruning.price:
        return True
    worth = pruning.credit[left] >= 0
    pruning.credit[left] += -pruning.price if worth else pruning.price / 24
    return worth


@inlined
def _may_beat_a_floor(state: Labelling, means: Evaluation) -> bool:
    """A branch's ceiling is the lower of its parent's and, if that is worth working out, its own."""
    walk, goals, pruning, depth = state.walk, means.goals, means.pruning, state.walk.depth
    bounding, alive = _worth_bounding(walk, pruning), False
    goals.readout.work = forward(state.graph, means.boxes) if bounding else 0
    for index in range(len(goals.each)):
        goal = goals.each[index]
        limit = means.ceilings[depth - 1, index] if depth > 0 else math.inf
        if bounding and limit > goal.floor:
            limit = min(limit, ceiling(goals, goal, state.graph.edges))
        means.ceilings[depth, index] = goal.value = limit
        alive |= limit > goal.floor
    walk.work += goals.readout.work
    pruning.explored += bounding
    if not alive:
        left = walk.free - depth
        pruning.credit[left] = min(pruning.credit[left] + walk.below[depth], 100 * pruning.price)
    return alive


@kernel
def branch(state: Labelling, rows: Ints, means: Evaluation, budget: int) -> int:
    """Go on through the topologies in `rows`. On FOUND, the graph at hand has a `value` above some goal's floor."""
    walk, points, boxes = state.walk, means.points.frame, means.boxes.frame
    end = walk.work + budget
    while walk.work < end:
        status = advance(state, rows)
        if status == DONE:
            return FINISHED
        if status != READY:
            continue
        points.changed, boxes.changed = points.changed | walk.changed, boxes.changed | walk.changed
        points.rewired, boxes.rewired = points.rewired | walk.rewired, boxes.rewired | walk.rewired
        walk.changed = walk.rewired = 0
        if walk.depth == walk.free:
            if _beats_a_floor(state, means) and not walk.sampling:
                return FOUND
        elif _may_beat_a_floor(state, means):
            if means.pruning.shallow:
                return FOUND
            descend(state)
    return PAUSED
