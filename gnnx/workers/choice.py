"""How `auto` shares the time between the engines."""

import math
from collections.abc import Sequence

DOUBT = 2.0  # a search is still tried if its estimate is within this many times the limit
HEDGE = 0.4  # the share of a search's time that the MILP may spend on goals that it should prove sooner
GAMBLE = 0.2  # and on goals that it might: its own estimate is far rougher than the search's
SHORTEST_GAMBLE = 1.0  # seconds


def attempts(search: float, mip: Sequence[float], limit: float) -> list[float]:
    """The seconds that the MILP gets for each goal, before one search takes those that are left.

    `search` is the estimate for all goals together, and `mip` has one for each. A goal that gets the whole limit is
    the MILP's alone: a search that needs over half of it would have no time after a failed attempt.
    """
    tight = search > limit / 2
    budget = min(search, limit) if tight else HEDGE * search
    hopeful = [estimate <= budget / len(mip) for estimate in mip]
    attempt = limit if tight else budget / max(1, sum(hopeful))
    gamble = GAMBLE * min(search / len(mip), limit)
    return [
        attempt if likely else gamble if estimate < math.inf and gamble >= SHORTEST_GAMBLE else 0.0
        for estimate, likely in zip(mip, hopeful, strict=True)
    ]
