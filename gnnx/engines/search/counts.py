"""How many graphs a space has, from counting alone. Imports no compiled code."""

import math
from decimal import Decimal

import numpy as np

from gnnx.engines.problem import Problem
from gnnx.engines.search.rules import Rules
from gnnx.errors import SpecError
from gnnx.graphs.space import GraphSpace

MAX_NODES = 64
MAX_LABELS = 65_536
MAX_ALPHABET = 16_000_000  # numbers in the table of every feature row
_MOST_LINKS = 400  # graphs that may have more edges than this are taken to be beyond counting
_GRAPH = ("explain", "graph")


def check_space(problem: Problem) -> None:
    """Refuse a space that cannot be built from its topologies."""
    space = problem.space
    mip = "use `type: mip`" if problem.traced else "use `type: mip` with a model that can be traced"
    if not space.features.discrete:
        raise SpecError(f"search needs discrete features, and these are continuous; {mip}", (*_GRAPH, "features"))
    if space.nodes > MAX_NODES:
        raise SpecError(f"search takes graphs of up to {MAX_NODES} nodes, not {space.nodes}", (*_GRAPH, "nodes"))
    most = min(MAX_LABELS, MAX_ALPHABET // space.features.width)
    if (labels := space.features.alphabet_size) > most:
        raise SpecError(
            f"a node may have {Decimal(labels):.2g} different feature rows, "
            f"and search takes up to {most:,}; narrow the bounds, or {mip}",
            (*_GRAPH, "features"),
        )
    if not space.invariant:
        raise SpecError(f"search cannot list graphs under a constraint that reads node numbers; {mip}", _GRAPH)


def shard_count(space: GraphSpace) -> int:
    """Into how many parts the graphs are split: a power of two.

    Small spaces get a shard for each thousand graphs, so that threads can share a slow scorer's work.
    """
    count = graph_count(Rules(space))
    return 1 << int(math.log2(min(max(1.0, min(count / 1000, 64), count / 250_000), 1024)))


def graph_count(rules: Rules, labelled: bool = True) -> float:
    """Roughly how many graphs there are up to isomorphism, leaving patterns and most type counts aside.

    For each number of links, the share of graphs whose degrees fit is taken from dealing out the links' ends at random.
    """
    space, n = rules.space, rules.space.nodes
    if rules.empty:
        return 0.0
    pairs = n * (n - 1) // 2
    most = min(pairs, space.edge_range[1], n * rules.cap // 2)
    if most > _MOST_LINKS:
        return math.inf
    fewest = (space.min_edges - n * space.self_loops) // (1 if space.undirected else 2)
    ends = np.full(2 * most + 1, -np.inf)
    ends[0] = 0.0
    for _ in range(n):
        grown = np.full_like(ends, -np.inf)
        for degree in range(int(space.connected and n > 1), min(rules.cap, 2 * most) + 1):
            ways = _log_choose(n - 1, degree) + labelled * math.log(rules.choices[degree])
            grown[degree:] = np.logaddexp(grown[degree:], ends[: len(ends) - degree] + ways)
        ends = grown
    arc = max(1, labelled * space.edge_labels)
    link = math.log(arc if space.undirected else arc * (2 + arc))
    terms = [
        ends[2 * m] - _log_choose(2 * pairs, 2 * m) + _log_choose(pairs, m) + m * link
        for m in range(max(fewest, (n - 1) * space.connected), most + 1)
    ]
    total = np.logaddexp.reduce([-np.inf, *terms]) + n * space.self_loops * math.log(1 + arc) - math.lgamma(n + 1)
    return math.inf if total > 700 else 1 + 1.3 * math.exp(total)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
