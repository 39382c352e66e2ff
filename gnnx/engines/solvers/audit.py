"""No bound is taken on a solver's word until graphs have had a chance to beat it.

A graph that does shows that the solver went wrong, and then none of its bounds stand. The work starts again: first
with careful requests, and if those fail too, without giving the solver any weights.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

from gnnx.clock import Clock
from gnnx.engines.ledger import Found, Ledger
from gnnx.engines.problem import tolerance

EFFORT = 0.02  # seconds of local search for one goal
ROUND = 7  # of its random numbers, so that it does not repeat a warm start


class RefutedError(Exception):
    """Unwinds an engine whose bounds have been withdrawn."""


def careful(ledger: Ledger) -> bool:
    """Whether requests must be careful."""
    return ledger.standing.refuted > 0


def distrusted(ledger: Ledger) -> bool:
    """Whether no bound may be taken from a model that holds weights."""
    return ledger.standing.refuted > 1


def audited(ledger: Ledger, clock: Clock, attempt: Callable[[], None]) -> None:
    """Run an attempt at the ledger's question, and again whenever a solver's bound is refuted."""

    @cache
    def rivals() -> tuple[Found, ...]:
        """They are kept from the ledger unless they beat a bound, so a solver that starts from nothing still does."""
        from gnnx.engines.search.local import improve

        scratch = Ledger(ledger.problem, ledger.goal)
        improve(scratch, clock, EFFORT, round_=ROUND)
        return scratch.found

    def challenge(bound: float) -> None:
        for rival in () if distrusted(ledger) else rivals():
            if rival.value > bound and ledger.standing.refuted == refuted:
                known = ledger.found
                ledger.offer(rival.graph)
                new = ledger.found is not known and ledger.standing.refuted == refuted
                if new and rival.value > bound + 0.1 * tolerance(rival.value):
                    ledger.withdraw(f"a graph scores {rival.value:.7g}, above its bound of {bound:.7g}")
        if ledger.standing.refuted > refuted:
            raise RefutedError

    refuted, ledger.challenge = -1, challenge
    try:
        while refuted < ledger.standing.refuted and (refuted < 0 or not clock.expired):
            refuted = ledger.standing.refuted
            with suppress(RefutedError):
                attempt()
    finally:
        ledger.challenge = None
