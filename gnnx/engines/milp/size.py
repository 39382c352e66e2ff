"""How large a problem's MILP is, from shapes alone.

Sizes are in entries. A coefficient is one entry, and a row or a variable is five, which is how they weigh in memory.
"""

import numpy as np

from gnnx.engines.milp import patterns
from gnnx.engines.problem import Problem
from gnnx.errors import SpecError
from gnnx.network.encoding import Counts
from gnnx.network.operations import Affine, Input

MOST_ENTRIES = 3_000_000
MOST_REGION_ENTRIES = 4_000_000
EDGE = 30  # the entries of one possible arc


def formulation_size(problem: Problem, lazy: bool = True) -> int:
    """The entries of the node-by-node MILP. If `lazy`, a pattern with very many placements costs nothing at first."""
    space, n = problem.space, problem.space.nodes
    arcs, (fewest, most) = int(space.box.maybe.sum()), space.box.message_range
    rows = {"node": n, "edge": arcs, "graph": 1}
    degrees = min(space.message_range[1], int((most - fewest).max())) + 1
    size = EDGE * arcs * max(space.edge_labels, 1)
    size += sum(each.entries(Counts(rows[each.level], n, arcs, degrees)) for each in problem.network.operations)
    if (listed := space.neighbourhoods) is not None:
        size += n * (6 * len(listed) + int(np.count_nonzero(listed.heard))) + 7 * arcs * int(
            listed.heard.any(axis=0).sum()
        )
    size += sum(8 * n * n * len(pattern.edges) for pattern in space.require)
    for pattern in space.forbid:
        count = patterns.placement_count(pattern, n)
        if not lazy or count <= patterns.MOST_PLACEMENTS:
            size += count * (5 + len(pattern.types) + len(pattern.edges))
    return size


def require_fit(problem: Problem, lazy: bool = True) -> None:
    """Raise if the node-by-node MILP is past the limit."""
    size = formulation_size(problem, lazy)
    if size > MOST_ENTRIES:
        raise SpecError(
            f"The MILP for {problem.space.nodes} nodes would have about {size:,} entries, and the limit is "
            f"{MOST_ENTRIES:,}. Ask for fewer nodes, or use a narrower network.",
            ("explain", "graph", "nodes"),
        )


def region_size(problem: Problem) -> int:
    """The coefficients that bounding one region takes."""
    space, layers = problem.space, (each for each in problem.network.operations if isinstance(each, Affine | Input))
    rows = {"node": space.nodes, "edge": space.nodes * space.message_range[1], "graph": 0}
    return (space.nodes * space.features.width + 1) * max(sum(rows[each.level] * each.width for each in layers), 1)
