"""Exact search: every allowed graph is scored or ruled out by a bound. docs/search.md has the method."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from gnnx.clock import Clock
from gnnx.engines.bounds import require_embeddable
from gnnx.engines.ledger import Ledger
from gnnx.engines.listing.base import Listing
from gnnx.engines.listing.choice import own_listing
from gnnx.engines.listing.engine import BatchSearch
from gnnx.engines.listing.plain import PlainListing
from gnnx.engines.problem import Options, Problem
from gnnx.engines.search.compiled import CompiledSearch
from gnnx.engines.search.shards import Search, Sweep
from gnnx.engines.search.size import kernel_steps, kernels_pay
from gnnx.fingerprint import fingerprint
from gnnx.graphs.batch import Encoded
from gnnx.graphs.space import GraphSpace

SHARD_FORMAT = 2  # raise it whenever a shard's number comes to mean other graphs

SURVEY_AFTER = 1.0  # seconds, or a quarter of the time limit: a search that ends sooner needs no interim bound
SURVEY_ANYWAY = 20.0  # seconds

_latest: dict[str, Search] = {}
_latest_lock = threading.Lock()


def _listing_class(space: GraphSpace) -> type[Listing]:
    return own_listing(space) or PlainListing


def check(problem: Problem) -> None:
    """Refuse a problem that search cannot take at all. Only shapes matter."""
    _listing_class(problem.space).check(problem)
    require_embeddable(problem)


def shard_count(space: GraphSpace) -> int:
    """The model has no say, since a cluster and a resumed run must number the shards alike however it is simplified."""
    return _listing_class(space).shard_count(space)


def search_for(problem: Problem) -> Search:
    """The kernels where they are the quicker, or else batches. The latest is kept, for the calls that follow."""
    with _latest_lock:
        kept = next((search for search in _latest.values() if search.listing.problem is problem), None)
        if kept is None and (key := _key(problem)) not in _latest:
            check(problem)
            _latest.clear()
            _latest[key] = _new_search(problem)
        return next(iter(_latest.values()))


def _key(problem: Problem) -> str:
    """A model that cannot be named by its content is named by its identity, which the kept search keeps alive."""
    model = problem.model
    name = getattr(model.scorer if isinstance(model, Encoded) else model, "fingerprint", None)
    question = replace(problem, options=Options(seed=problem.options.seed))
    return fingerprint(question if problem.traced or name else {**vars(question), "model": id(model)})


def _new_search(problem: Problem) -> Search:
    listing = _listing_class(problem.space)(problem)
    if isinstance(listing, PlainListing) and (steps := kernel_steps(problem)) is not None:
        search = CompiledSearch(listing, steps)
        if kernels_pay(problem, search.tables.rest):
            return search
    return BatchSearch(listing)


def prepare(problem: Problem) -> None:
    """Compile the kernels that the problem needs, or load them from disk."""
    search_for(problem).prepare()


def estimate(problem: Problem, cutoffs: Sequence[float]) -> float:
    """One thread's seconds to a proof, given a cutoff for each goal. The same arguments give the same figure."""
    return search_for(problem).estimate(cutoffs)


def space_size(problem: Problem) -> float:
    """About how many graphs a search would list if it pruned none, perhaps infinitely many."""
    return _listing_class(problem.space)(problem).size()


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
    search = search_for(problem)
    if isinstance(search.listing, PlainListing) and search.listing.rules.empty:
        for ledger in ledgers:
            ledger.prove(-math.inf)
    if all(ledger.settled for ledger in ledgers) or not search.ready(clock):
        return
    waiting = [index for index in range(shard_count(problem.space)) if index not in (done or ())]
    sweep, survey = Sweep(search, ledgers, waiting, clock), _survey(search, ledgers, clock.share(math.inf))
    if sweep.run(problem.options.threads, on_shard, meanwhile=lambda: next(survey, None)):
        for ledger, cutoff in zip(ledgers, sweep.used, strict=True):
            if not ledger.settled:
                ledger.prove_rest(cutoff)


def _survey(search: Search, ledgers: Sequence[Ledger], clock: Clock) -> Iterator[None]:
    """Bound the whole space, a slice at a time, so that a search that is stopped has a bound to show."""
    while not _needs_bound(clock, ledgers[0].standing.fraction or 0.0):
        yield
    for bounds in search.bounds(clock):
        for ledger, bound in zip(ledgers, bounds or (), strict=False):
            ledger.prove(bound)
        yield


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
    search = search_for(problem)
    if not 0 <= index < (shards := shard_count(problem.space)):
        raise IndexError(f"shard {index} of {shards}")
    finished = search.ready(clock) and Sweep(search, ledgers, [index], clock).run(1, None)
    return finished or all(ledger.settled for ledger in ledgers)
