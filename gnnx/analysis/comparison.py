"""Whether a second answer to a question bears out the first."""

import math

from gnnx.engines.problem import tolerance
from gnnx.results.check import Finding
from gnnx.results.models import Explanation


def limit_of(entry: Explanation) -> float:
    """The most that an entry says a graph of its rank can score."""
    if entry.status == "infeasible":
        return -math.inf
    if entry.status == "optimal" and entry.objective is not None:
        return entry.objective + tolerance(entry.objective)
    return math.inf if entry.bound is None else entry.bound + 0.1 * tolerance(entry.bound)


def compare(first: Explanation, second: Explanation) -> tuple[Finding, str]:
    """The finding, and its reason. Each bound is taken to its own tolerance, and each graph at its exact score."""
    claimed, proved = limit_of(first), limit_of(second)
    if second.objective is not None and second.objective > claimed:
        said = "there is no graph" if first.status == "infeasible" else f"none passes {claimed:.7g}"
        return "contradicted", f"A graph scores {second.objective:.7g}, where the run says that {said}."
    if first.objective is not None and first.objective > proved:
        return "contradicted", f"No allowed graph of this rank reaches {first.objective:.7g}."
    bound = proved if second.bound is None else second.bound
    if bound <= claimed or (first.status == second.status == "optimal"):
        return "confirmed", ""
    if first.stopped == "expect" and first.verdict == second.verdict:
        return "confirmed", f"The same verdict: {first.verdict}."
    return "undecided", "The time ran out before its bound came down to the run's."
