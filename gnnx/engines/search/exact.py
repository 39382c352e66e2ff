"""Exact search: every allowed graph is scored or ruled out by a bound. docs/search.md has the method."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.engines.problem import Problem
from gnnx.engines.search.lettering import SURVEY
from gnnx.engines.search.plan import Plan, plan_for
from gnnx.engines.search.probe import probe
from gnnx.engines.search.rules import Rules
from gnnx.engines.search.shards import Sweep
from gnnx.engines.search.size import check, graph_count, rough_estimate, shard_count
from gnnx.engines.search.walker import Walker
from gnnx.graphs.space import Features, GraphSpace
from gnnx.network.goal import Goal
from gnnx.network.layers import Layer, Network, Pool

__all__ = ["SHARD_FORMAT", "check", "estimate", "prepare", "shard_count", "solve", "solve_shard"]

SHARD_FORMAT = 1  # raise it whenever a shard's number comes to mean other graphs

PROBED_TOPOLOGIES = 1e11  # past this no sample is needed to tell that there will be no proof
PROBED_TABLES = 10_000_000  # larger tables take too long to build for an estimate
SURVEYED_TOPOLOGIES = 2e7
SURVEY_AFTER = 1.0  # seconds, or a quarter of the time limit: a search that ends sooner needs no interim bound
SURVEY_ANYWAY = 20.0  # seconds


def prepare(problem: Problem) -> None:
    """Compile the kernels, or load them from disk. Every problem uses the same ones."""
    check(problem)
    _load_kernels()


@cache
def _load_kernels() -> None:
    network = Network(2, (), (Pool(0, "sum"),), (Layer(np.eye(2), np.zeros(2)),))
    plan = Plan(Problem(network, GraphSpace(2, Features.one_hot(2)), (Goal.margin("", 0, 2),)))
    plan.ready(Clock())
    next(Walker(plan).walk(plan.roots))


def estimate(problem: Problem, cutoffs: Sequence[float]) -> float:
    """One thread's seconds to a proof, given a cutoff for each goal. The same arguments give the same figure."""
    rough, rules = rough_estimate(problem), Rules(problem.space)
    if not 0.02 < rough < math.inf or graph_count(rules, lettered=False) > PROBED_TOPOLOGIES:
        return rough
    plan = plan_for(problem)
    if plan.tables.size > PROBED_TABLES:
        return rough
    plan.ready(Clock())
    work = probe(plan, cutoffs)
    return rough if work is None else 1e-9 * work + 1e-8 * plan.tables.size + 3e-4 * plan.shards


def solve(
    problem: Problem,
    ledgers: Sequence[Ledger],
    clock: Clock,
    done: set[int] | None = None,
    on_shard: Callable[[int], None] | None = None,
) -> None:
    """Offer graphs and prove bounds to each goal's ledger, until all are settled or the time is up.

    Shards in `done` are skipped, their graphs being in the ledgers already. `on_shard` hears of each other shard once
    its graphs have been offered. Ledgers and `on_shard` are called from the calling thread only.
    """
    check(problem)
    if Rules(problem.space).empty:
        for ledger in ledgers:
            ledger.prove(-math.inf)
    if all(ledger.settled for ledger in ledgers):
        return
    plan = plan_for(problem)
    if not plan.ready(clock):
        return
    sweep = Sweep(plan, ledgers, [index for index in range(plan.shards) if index not in (done or ())], clock)
    survey = _survey(plan, ledgers, clock.share(math.inf))
    if sweep.run(problem.options.threads, on_shard, meanwhile=lambda: next(survey, None)):
        for ledger, cutoff in zip(ledgers, sweep.used, strict=True):
            if not ledger.settled:
                ledger.prove_rest(cutoff)


def _survey(plan: Plan, ledgers: Sequence[Ledger], clock: Clock) -> Iterator[None]:
    """Bound every topology as a whole, a slice at a time, so that a search that is stopped has a bound to show."""
    if plan.rules.letters == 1 or graph_count(plan.rules, lettered=False) > SURVEYED_TOPOLOGIES:
        return
    while not _needs_bound(clock, ledgers[0].standing.fraction or 0.0):
        yield
    walker = Walker(plan, SURVEY)
    walker.floors[:] = -math.inf
    for _ in walker.walk(plan.roots):
        yield
    for ledger, bound in zip(ledgers, walker.floors.tolist(), strict=True):
        ledger.prove(bound)


def _needs_bound(clock: Clock, fraction: float) -> bool:
    """Whether a search this far along is likely to be stopped: by its limit or, as it drags on, by the user."""
    behind = (
        clock.elapsed >= min(SURVEY_AFTER, clock.limit / 4) and clock.elapsed > 0.7 * max(fraction, 1e-9) * clock.limit
    )
    return behind or clock.elapsed >= SURVEY_ANYWAY


def solve_shard(problem: Problem, index: int, ledgers: Sequence[Ledger], clock: Clock) -> bool:
    """Search one shard on one thread, offering graphs and proving nothing.

    True if it finished: every graph of the shard above a ledger's cutoff has then been offered, unless it is settled.
    """
    check(problem)
    if Rules(problem.space).empty:
        return True
    plan = plan_for(problem)
    if not 0 <= index < plan.shards:
        raise IndexError(f"shard {index} of {plan.shards}")
    finished = plan.ready(clock) and Sweep(plan, ledgers, [index], clock).run(1, None)
    return finished or all(ledger.settled for ledger in ledgers)
