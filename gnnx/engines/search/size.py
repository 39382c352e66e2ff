"""How long a search takes if nothing is pruned, in the kernels and in batches. Imports no compiled code."""

import math

from gnnx.engines.listing.choice import own_listing
from gnnx.engines.listing.scoring import seconds_per_node
from gnnx.engines.problem import Problem
from gnnx.engines.search.counts import check_space, graph_count
from gnnx.engines.search.lowering import Lowered, NoKernelError, lowered
from gnnx.engines.search.rules import Rules
from gnnx.errors import SpecError

CACHED_WEIGHTS = 100_000  # past this many, a product of one row waits for memory
PRUNING = 2.0  # how much slower the kernels may be at a graph, since their bounds may spare them most graphs
PRUNED_DEPTH = 3  # intervals through more rounds of messages than this are too wide to prune
TOPOLOGY_SECONDS = 5e-7


def kernel_steps(problem: Problem) -> Lowered | None:
    """The steps of a problem on a plain space that the kernels can take, unless BLAS on batches would be quicker."""
    if not problem.traced or Rules(problem.space).empty:
        return None
    try:
        steps = lowered(problem)
    except NoKernelError:
        return None
    allowance = PRUNING if Rules(problem.space).has_choices and problem.network.depth <= PRUNED_DEPTH else 1.0
    return steps if kernel_seconds(problem, steps) <= allowance * batch_seconds(problem) else None


def kernel_seconds(problem: Problem, lowering: Lowered) -> float:
    """For one graph. What lies within one hop of a node is mostly looked up, unless GCN or an edge is involved."""
    n, rules = problem.space.nodes, Rules(problem.space)
    tabled = not any(step.out.hops == 1 and (step.kind == "gcn" or step.out.level == "edge") for step in lowering.steps)
    steps = [step for step in lowering.steps if step.out.hops > tabled]
    weights = [step.x.width * step.out.width * (step.kind == "affine") for step in steps]
    product = 0.09 if sum(weights) < CACHED_WEIGHTS else 0.15
    rows = {"graph": 1, "node": n, "edge": n * min(rules.cap, 3)}
    each = (rows[s.out.level] * (product * count + 0.3 * s.out.width) for s, count in zip(steps, weights, strict=True))
    return 1e-9 * (150 + sum(each))


def batch_seconds(problem: Problem) -> float:
    return problem.space.nodes * seconds_per_node(problem.model)


def rough_estimate(problem: Problem) -> float:
    """One thread's seconds on a plain space if bounds were to rule nothing out; infinite for any other problem."""
    if own_listing(problem.space) is not None:
        return math.inf
    try:
        check_space(problem)
    except SpecError:
        return math.inf
    rules, steps = Rules(problem.space), kernel_steps(problem)
    each = batch_seconds(problem) if steps is None else kernel_seconds(problem, steps)
    return TOPOLOGY_SECONDS * graph_count(rules, labelled=False) + each * graph_count(rules)
