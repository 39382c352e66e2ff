"""What a worker process does with each kind of job. Engines are imported only when a job needs them."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.engines.problem import Problem
from gnnx.engines.search.local import improve
from gnnx.errors import SpecError
from gnnx.network.bounds import root_bound
from gnnx.network.simplify import simplify
from gnnx.workers.jobs import Estimates, Job

# Local search, in seconds of effort and in shares of an engine's estimate or of the time limit.
GLANCE = 0.02
WARM_START = {"mip": 0.1, "search": 0.02}
LONGEST_WARM_START = 5.0
LONGEST_WARM_SHARE = 0.2
FIRST_STEP = 0.2
SEARCH_ROUND = 3  # the first of the rounds of random numbers that a search's warm start draws
DOUBTED = 5.0  # seconds: a shorter estimate is taken as it is
OUT_OF_REACH = 1000.0  # and so is one of this many times the limit
HOPELESS = 3.0  # an estimate this many times the limit leaves a share of the time to look for better graphs
HOPELESS_SHARE = {"mip": 0.15, "search": 0.5}


def prepare(job: Job) -> Job:
    """Import and compile what the job will need, which no clock counts, and simplify its network."""
    problem = job.problem if job.problem.options.formulation == "textbook" else simplify(job.problem)
    if job.work in ("mip", "ties", "survey"):
        import_module("gnnx.engines.milp.engine")
    if job.work in ("mip", "ties"):
        from gnnx.engines.counting import engine as counting

        if problem.options.formulation == "auto":
            counting.prepare(problem)
    elif _takes("gnnx.engines.search.exact", problem):
        from gnnx.engines.search import exact

        exact.prepare(problem)
    return replace(job, problem=problem)


def perform(job: Job, ledgers: Sequence[Ledger], clock: Clock, on_shard: Callable[[int], None]) -> Estimates | None:
    if job.work == "ties":
        from gnnx.engines.milp import engine

        engine.solve(job.problem, ledgers[0], clock)
    elif job.work == "shards":
        from gnnx.engines.search import exact

        for shard in sorted(job.shards):
            if exact.solve_shard(job.problem, shard, list(ledgers), clock):
                on_shard(shard)
    else:
        for ledger in ledgers:
            _begin(job, ledger, clock)
        if job.work == "survey":
            return _survey(job, ledgers, clock)
        if not all(ledger.settled for ledger in ledgers):
            _solve(job, ledgers, clock, on_shard)
    return None


def _takes(engine: str, problem: Problem) -> bool:
    try:
        import_module(engine).check(problem)
    except SpecError:
        return False
    return True


def _begin(job: Job, ledger: Ledger, clock: Clock) -> None:
    """A first graph and a first bound, unless an earlier job has seen to them."""
    if ledger.standing.rest < math.inf:
        return
    for graph in job.starts:
        ledger.offer(graph)
    ledger.prove(job.problem.interval_bound(ledger.goal))
    if job.improve:
        improve(ledger, clock, GLANCE)
    if job.problem.options.formulation != "textbook" and not clock.expired:
        ledger.prove(root_bound(job.problem, ledger.goal))


def _survey(job: Job, ledgers: Sequence[Ledger], clock: Clock) -> Estimates:
    from gnnx.engines.milp import engine

    problem = job.problem
    search = _warm_search(job, ledgers, clock) if _takes("gnnx.engines.search.exact", problem) else None
    if not _takes("gnnx.engines.milp.engine", problem):
        return Estimates(search, None)
    return Estimates(search, tuple(engine.estimate(replace(problem, goals=(goal,))) for goal in problem.goals))


def _warm_search(job: Job, ledgers: Sequence[Ledger], clock: Clock) -> float:
    """Give a search its warm start, and return its estimate.

    A poor incumbent overstates a search many times over, so the effort comes in doubling steps, each followed by a
    new estimate if it found a better graph.
    """
    estimate, spent = _search_estimate(job.problem, ledgers), 0.0
    for round_ in itertools.count(SEARCH_ROUND):
        effort = _warm_effort("search", estimate, job) - spent
        if not job.improve or effort <= GLANCE * len(ledgers):
            break
        doubted = DOUBTED < estimate < OUT_OF_REACH * job.seconds
        effort, before = min(effort, spent + FIRST_STEP) if doubted else effort, [each.cutoff for each in ledgers]
        for ledger in ledgers:
            improve(ledger, clock, effort / len(ledgers), round_=round_)
        spent += effort
        if doubted and before != [ledger.cutoff for ledger in ledgers]:
            estimate = _search_estimate(job.problem, ledgers)
    return estimate


def _warm_effort(engine: str, estimate: float, job: Job) -> float:
    return min(WARM_START[engine] * estimate, LONGEST_WARM_START, LONGEST_WARM_SHARE * job.seconds)


def _search_estimate(problem: Problem, ledgers: Sequence[Ledger]) -> float:
    from gnnx.engines.search import exact

    return exact.estimate(problem, [ledger.cutoff for ledger in ledgers])


def _solve(job: Job, ledgers: Sequence[Ledger], clock: Clock, on_shard: Callable[[int], None]) -> None:
    """A warm start in proportion to the work ahead, the engine, and local search with whatever time is left."""
    problem, name = job.problem, "mip" if job.work == "mip" else "search"
    if name == "mip":
        from gnnx.engines.milp import engine

        estimate = engine.estimate(problem)
        if job.improve and (effort := _warm_effort(name, estimate, job)) > GLANCE:
            improve(ledgers[0], clock, effort, round_=1)
    else:
        from gnnx.engines.search import exact

        estimate = _warm_search(job, ledgers, clock)
    if job.work == "warm":
        return
    hopeless = job.improve and estimate > HOPELESS * job.seconds * problem.options.threads
    share = clock.share(clock.left * (1 - HOPELESS_SHARE[name])) if hopeless else clock
    if name == "mip":
        engine.solve(problem, ledgers[0], share)
    else:
        exact.solve(problem, list(ledgers), share, set(job.shards), on_shard)
    unsettled = [ledger for ledger in ledgers if not ledger.settled] if job.improve else []
    for place, ledger in enumerate(unsettled):
        seconds = min(clock.left, 1e6) / (len(unsettled) - place)
        improve(ledger, clock.share(seconds), seconds, round_=2)
