"""How large a problem's MILP is, from shapes alone.

Sizes are in entries. A coefficient is one entry, and a row or a variable is five, which is how they weigh in memory.
"""

from gnnx.engines.milp import patterns
from gnnx.engines.problem import Problem
from gnnx.errors import SpecError
from gnnx.network.layers import SMOOTH, Layer

MOST_ENTRIES = 3_000_000
MOST_CIRCUIT_ENTRIES = 4_000_000

PRODUCT, PART, UNIT, ENCLOSURE, EDGE = 35, 20, 40, 130, 30  # the entries of one such piece


def formulation_size(problem: Problem, lazy: bool = True) -> int:
    """The entries of the node-by-node MILP. If `lazy`, a pattern with very many placements costs nothing at first."""
    network, space = problem.network, problem.space
    n = space.nodes
    size = EDGE * n * n + UNIT * n * space.features.width
    size += sum(n * _layer_size(layer) + _message_size(layer, problem) for layer in network.body)
    size += sum(n * network.widths[pool.state] * (PRODUCT if pool.reducer == "max" else 1) for pool in network.pools)
    size += sum(map(_layer_size, network.head))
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


def circuit_size(problem: Problem) -> int:
    """The coefficients that bounding one region takes."""
    space = problem.space
    return space.nodes * (space.nodes * space.features.width + 1) * sum(problem.network.widths)


def _layer_size(layer: Layer) -> int:
    return layer.weight.size + layer.width * (ENCLOSURE if layer.activation in SMOOTH else UNIT)


def _message_size(layer: Layer, problem: Problem) -> int:
    if layer.messages is None:
        return 0
    space, inputs = problem.space, len(layer.weight)
    n, degrees = space.nodes, space.message_range[1] + 1
    rescalings = {"mean": 1, "gcn": 2}.get(layer.messages.aggregation, 0)
    return n * (layer.messages.weight.size + inputs * (PRODUCT * n + PART * degrees * rescalings))
