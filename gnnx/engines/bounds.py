"""Upper limits on a goal over a whole space, which need no search. Without a traced network they are infinite."""

import math

from gnnx.clock import Clock
from gnnx.engines.problem import Problem
from gnnx.errors import SpecError
from gnnx.network.bounds import EmptySpaceError, SpaceBounds
from gnnx.network.goal import Goal
from gnnx.network.intervals import propagate
from gnnx.network.operations import Embed, Input


def require_embeddable(problem: Problem) -> None:
    """Raise if the space allows a feature for which one of the network's embeddings has no row."""
    features = problem.space.features
    for each in problem.network.operations if problem.traced else ():
        if isinstance(each, Embed) and isinstance(each.sources[0], Input) and each.level == "node":
            low, high = features.lower[each.column], features.upper[each.column]
            if low < 0 or high >= len(each.table) or not (features.discrete or low == high):
                raise SpecError(
                    f"Feature column {each.column} is {features.kind} from {low:g} to {high:g}, but the model's "
                    f"embedding of it takes the whole numbers from 0 to {len(each.table) - 1}.",
                    ("explain", "graph", "features"),
                )


def interval_bound(problem: Problem, goal: Goal) -> float:
    """The bound that plain interval propagation gives."""
    if not problem.traced:
        return math.inf
    outputs = propagate(problem.network, problem.space)[problem.network.outputs]
    edges = max(-goal.edge_cost * count for count in problem.space.edge_range)
    return float(outputs.times(goal.rows.T).upper.min()) + edges


def root_bound(problem: Problem, goal: Goal, clock: Clock | None = None) -> float:
    """The CROWN bound, as far as the clock allows: minus infinity if there is plainly no graph."""
    if not problem.traced:
        return math.inf
    try:
        return min(SpaceBounds(problem.network, problem.space, clock).bound(goal), interval_bound(problem, goal))
    except EmptySpaceError:
        return -math.inf
