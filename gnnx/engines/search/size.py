"""How long a search takes if nothing is pruned, in the kernels and in batches. Imports no compiled code."""

import math
from collections.abc import Sequence

from gnnx.engines.listing.choice import own_listing
from gnnx.engines.listing.scoring import seconds_per_node
from gnnx.engines.problem import Problem
from gnnx.engines.search.counts import check_space, graph_count
from gnnx.engines.search.lowering import Lowered, NoKernelError, lowered
from gnnx.engines.search.rules import Rules
from gnnx.engines.search.steps import Instruction
from gnnx.errors import SpecError

CACHED_WEIGHTS = 100_000  # past this many, a product of one row waits for memory
PRUNING = 2.0  # how much slower the kernels may be at a graph, since their bounds may spare them most graphs
PRUNED_DEPTH = 3  # intervals through more rounds of messages than this are too wide to prune
TOPOLOGY_SECONDS = 5e-7


def kernel_steps(problem: Problem) -> Lowered | None:
    """The steps of a problem on a plain space, if the kernels can take it."""
    if not problem.traced or Rules(problem.space).empty:
        return None
    try:
        return lowered(problem)
    except NoKernelError:
        return None


def kernels_pay(problem: Problem, steps: Sequence[Instruction]) -> bool:
    """Whether running these steps for each graph should beat BLAS on batches."""
    prunes = Rules(problem.space).has_choices and problem.network.depth <= PRUNED_DEPTH
    return _kernel_seconds(problem, steps) <= (PRUNING if prunes else 1.0) * _batch_seconds(problem)


def rough_estimate(problem: Problem) -> float:
    """One thread's seconds on a plain space if bounds were to rule nothing out; infinite for any other problem."""
    if own_listing(problem.space) is not None:
        return math.inf
    try:
        check_space(problem)
    except SpecError:
        return math.inf
    rules, each = Rules(problem.space), _batch_seconds(problem)
    if (lowering := kernel_steps(problem)) is not None:
        each = min(each, _kernel_seconds(problem, _untabled(lowering.steps)))
    return TOPOLOGY_SECONDS * graph_count(rules, labelled=False) + each * graph_count(rules)


def _untabled(steps: Sequence[Instruction]) -> list[Instruction]:
    """What lies within one hop of a node is mostly looked up, unless GCN or an edge is involved."""
    tabled = not any(step.out.hops == 1 and (step.kind == "gcn" or step.out.level == "edge") for step in steps)
    return [step for step in steps if step.out.hops > tabled]


def _kernel_seconds(problem: Problem, steps: Sequence[Instruction]) -> float:
    n = problem.space.nodes
    weights = [step.x.width * step.out.width * (step.kind == "affine") for step in steps]
    product = 0.09 if sum(weights) < CACHED_WEIGHTS else 0.15
    rows = {"graph": 1, "node": n, "edge": n * min(Rules(problem.space).cap, 3)}
    each = (rows[s.out.level] * (product * count + 0.3 * s.out.width) for s, count in zip(steps, weights, strict=True))
    return 1e-9 * (150 + sum(each))


def _batch_seconds(problem: Problem) -> float:
    return problem.space.nodes * seconds_per_node(problem.model)
