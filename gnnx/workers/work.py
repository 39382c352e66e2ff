"""What a worker process does with each kind of job. Engines are imported only when a job needs them."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from importlib import import_module

from gnnx.clock import Clock
from gnnx.engines.bounds import interval_bound, root_bound
from gnnx.engines.ledger import Ledger
from gnnx.engines.listing.choice import own_listing
from gnnx.engines.problem import Problem
from gnnx.engines.search import local
from gnnx.engines.search.size import rough_estimate
from gnnx.engines.simplify import simplified
from gnnx.errors import SpecError
from gnnx.workers.jobs import Estimates, Job

SEARCH, MILP, NEAR = "gnnx.engines.search.exact", "gnnx.engines.milp.engine", "gnnx.engines.near.engine"

# Local search, in seconds of effort and in shares of an engine's estimate or of the time limit.
GLANCE = 0.02
WARM_START = {"mip": 0.04, "search": 0.02}
LONGEST_WARM_START = {"mip": 3.0, "search": 5.0}
LONGEST_WARM_SHARE = 0.2
FIRST_STEP = 0.2
SEARCH_ROUND = 3  # the first of the rounds of random numbers that a search's warm start draws
LATE_ROUND = 1000  # and of those for the time that is still left after one round of `_use_up`
DOUBTED = 5.0  # seconds: a shorter estimate is taken as it is
OUT_OF_REACH = 1000.0  # and so is one of this many times the limit
HOPELESS = 3.0  # an estimate this many times the limit leaves a share of the time to look for better graphs
HOPELESS_SHARE = {"mip": 0.15, "search": 0.5}
UNBOUNDED = 30.0  # and one of this many times the limit leaves nearly all, where searching would tighten no bound
UNBOUNDED_SHARE = 0.9
BRIEF, AMPLE = 0.5, 30.0  # seconds: an estimate and a time limit with which a list needs no warm start
ROOT_BOUND_SHARE = 0.3  # of the time left, for the first bounds of all goals


def prepare(job: Job) -> Job:
    """Import and compile what the job will need, which no clock counts, and simplify its network."""
    if job.work.startswith("near-"):
        import_module(NEAR).prepare(job.problem, job.work.endswith("mip"))
        return job
    problem = simplified(job.problem)
    if job.work in ("mip", "ties"):
        import_module(MILP).prepare(problem)
    elif job.work == "survey" and problem.traced:
        import_module(MILP)
    searches = job.work not in ("mip", "ties") or own_listing(problem.space) is not None
    if searches and _takes(SEARCH, problem):
        import_module(SEARCH).prepare(problem)
    return replace(job, problem=problem)


def perform(job: Job, ledgers: Sequence[Ledger], clock: Clock, on_shard: Callable[[int], None]) -> Estimates | None:
    if job.work.startswith("near-"):
        import_module(NEAR).solve(ledgers[0], clock, job.work.endswith("mip"))
    elif job.work == "ties":
        from gnnx.engines.milp import engine

        engine.solve(job.problem, ledgers[0], clock)
    elif job.work == "shards":
        from gnnx.engines.search import exact

        for shard in sorted(job.shards):
            if exact.solve_shard(job.problem, shard, list(ledgers), clock):
                on_shard(shard)
    elif (brief := _brief_estimate(job, ledgers, clock)) is not None:
        for ledger in ledgers:
            for graph in job.starts:
                ledger.offer(graph)
            ledger.prove(interval_bound(job.problem, ledger.goal))
        _search(job, ledgers, clock, on_shard, brief)
    else:
        fresh = [ledger for ledger in ledgers if _is_fresh(ledger)]
        _first_graphs(job, fresh, clock)
        _first_bounds(job.problem, [ledger for ledger in ledgers if ledger.standing.rest == math.inf], clock)
        if job.work == "survey":
            return _survey(job, ledgers, clock)
        if all(ledger.settled for ledger in ledgers):
            return None
        if job.work == "mip":
            _mip(job, ledgers[0], clock)
        else:
            estimate = _warm_search(job, ledgers, clock) if fresh else None
            if job.work == "search":
                _search(job, ledgers, clock, on_shard, estimate)
    return None


def _takes(engine: str, problem: Problem) -> bool:
    try:
        import_module(engine).check(problem)
    except SpecError:
        return False
    return True


def _improve(ledger: Ledger, clock: Clock, effort: float, round_: int = 0) -> None:
    """The local search of the space's own listing, if it has one."""
    problem = ledger.problem
    if own_listing(problem.space) is not None and _takes(SEARCH, problem):
        import_module(SEARCH).search_for(problem).listing.improve(ledger, clock, effort, round_)
    else:
        local.improve(ledger, clock, effort, round_)


def _brief_estimate(job: Job, ledgers: Sequence[Ledger], clock: Clock) -> float | None:
    """The estimate for a list that prunes by no cutoff, if it is over sooner than a warm start and a bound would be."""
    problem = job.problem
    if job.work != "search" or job.seconds < AMPLE or not problem.traced or own_listing(problem.space) is None:
        return None
    estimate = _search_estimate(problem, ledgers, clock)
    return estimate if estimate <= BRIEF else None


def _is_fresh(ledger: Ledger) -> bool:
    """Whether no earlier job has given it a start. An untraced model's leaves graphs, but no bound."""
    return ledger.standing.rest == math.inf and not ledger.found


def _first_graphs(job: Job, ledgers: Sequence[Ledger], clock: Clock) -> None:
    """These come before anything else, so that every goal has a graph however short the limit."""
    for ledger in ledgers:
        for graph in job.starts:
            ledger.offer(graph)
        if job.improve:
            _improve(ledger, clock, GLANCE)


def _first_bounds(problem: Problem, ledgers: Sequence[Ledger], clock: Clock) -> None:
    for ledger in ledgers:
        ledger.prove(interval_bound(problem, ledger.goal))
    for ledger in ledgers:
        if problem.options.formulation != "textbook" and not clock.expired:
            ledger.prove(root_bound(problem, ledger.goal, clock.share(ROOT_BOUND_SHARE * clock.left / len(ledgers))))


def _survey(job: Job, ledgers: Sequence[Ledger], clock: Clock) -> Estimates:
    problem = job.problem
    search = _warm_search(job, ledgers, clock) if _takes(SEARCH, problem) else None
    if not problem.traced or not _takes(MILP, problem):
        return Estimates(search, None)
    estimate = import_module(MILP).estimate
    each = (math.inf if clock.expired else estimate(replace(problem, goals=(goal,))) for goal in problem.goals)
    return Estimates(search, tuple(each))


def _warm_search(job: Job, ledgers: Sequence[Ledger], clock: Clock) -> float:
    """Give a search its warm start, and return its estimate.

    A poor incumbent overstates a search many times over, so the effort comes in doubling steps, each followed by a
    new estimate if it found a better graph.
    """
    estimate, spent = _search_estimate(job.problem, ledgers, clock), 0.0
    for round_ in itertools.count(SEARCH_ROUND):
        effort = _warm_effort("search", estimate, job) - spent
        if not job.improve or effort <= GLANCE * len(ledgers) or clock.expired:
            break
        doubted = DOUBTED < estimate < OUT_OF_REACH * job.seconds
        effort, before = min(effort, spent + FIRST_STEP) if doubted else effort, [each.cutoff for each in ledgers]
        for place, ledger in enumerate(ledgers):
            _improve(ledger, clock.share(clock.left / (len(ledgers) - place)), effort / len(ledgers), round_)
        spent += effort
        if doubted and before != [ledger.cutoff for ledger in ledgers]:
            estimate = _search_estimate(job.problem, ledgers, clock)
    return estimate


def _warm_effort(engine: str, estimate: float, job: Job) -> float:
    return min(WARM_START[engine] * estimate, LONGEST_WARM_START[engine], LONGEST_WARM_SHARE * job.seconds)


def _search_estimate(problem: Problem, ledgers: Sequence[Ledger], clock: Clock) -> float:
    from gnnx.engines.search import exact

    return math.inf if clock.expired else exact.estimate(problem, [ledger.cutoff for ledger in ledgers])


def _mip(job: Job, ledger: Ledger, clock: Clock) -> None:
    """A warm start in proportion to the work ahead, then the engine, and then local search."""
    from gnnx.engines.milp import engine

    if clock.expired:
        return
    estimate = engine.estimate(job.problem)
    if job.improve and (effort := _warm_effort("mip", estimate, job)) > GLANCE:
        _improve(ledger, clock, effort, round_=1)
    _solve(job, [ledger], clock, estimate, lambda share: engine.solve(job.problem, ledger, share))


def _search(
    job: Job, ledgers: Sequence[Ledger], clock: Clock, on_shard: Callable[[int], None], estimate: float | None
) -> None:
    """Without an `estimate`, one is made only if the search might be hopeless."""
    from gnnx.engines.search import exact

    if estimate is None:
        rough = rough_estimate(job.problem)
        estimate = rough if rough <= job.seconds else _search_estimate(job.problem, ledgers, clock)

    def search(share: Clock) -> None:
        exact.solve(job.problem, list(ledgers), share, set(job.shards), on_shard)

    _solve(job, ledgers, clock, estimate, search)


def _solve(job: Job, ledgers: Sequence[Ledger], clock: Clock, estimate: float, engine: Callable[[Clock], None]) -> None:
    """The engine and then local search. The engine may take all the time left, unless a proof is hopeless."""
    problem, reach = job.problem, job.seconds * job.problem.options.threads
    if not job.improve or estimate <= HOPELESS * reach:
        engine(clock)
        _use_up(job, ledgers, clock, [2])
        return
    bounded = job.work == "mip" or (problem.traced and own_listing(problem.space) is None)
    share = HOPELESS_SHARE[job.work] if bounded or estimate <= UNBOUNDED * reach else UNBOUNDED_SHARE
    engine(clock.share(clock.left * (1 - share)))
    # Effort is counted in work, so a fast machine ends one round before the time that the engine gave up for it.
    _use_up(job, ledgers, clock, itertools.chain([2], itertools.count(LATE_ROUND)))


def _use_up(job: Job, ledgers: Sequence[Ledger], clock: Clock, rounds: Iterable[int]) -> None:
    """These rounds of local search, with whatever time is left."""
    for round_ in rounds:
        unsettled = [ledger for ledger in ledgers if not ledger.settled] if job.improve else []
        if clock.expired or not unsettled:
            return
        for place, ledger in enumerate(unsettled):
            if (seconds := min(clock.left, 1e6) / (len(unsettled) - place)) > 0:
                _improve(ledger, clock.share(seconds), seconds, round_)
