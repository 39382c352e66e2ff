"""How large a search is, from counting alone. Imports no compiled code."""

import math
from decimal import Decimal

import numpy as np

from gnnx.engines.problem import Problem
from gnnx.engines.search.rules import Rules
from gnnx.errors import SpecError
from gnnx.graphs.space import GraphSpace

MAX_NODES = 64
MAX_LETTERS = 65_536
MAX_WEIGHTS = 10_000_000
TABLE_LIMIT = 48_000_000  # numbers held in a problem's tables
_MOST_LINKS = 400  # graphs that may have more edges than this are taken to be beyond counting
TYPICAL_SECONDS = 2e-6  # for one graph
_GRAPH = ("explain", "graph")


def check(problem: Problem) -> None:
    """Refuse a problem that search cannot take at all. Only shapes matter."""
    space, network = problem.space, problem.network
    if not space.features.discrete:
        raise SpecError(
            "search needs discrete features, and these are continuous; use `type: mip`", (*_GRAPH, "features")
        )
    if space.nodes > MAX_NODES:
        raise SpecError(f"search takes graphs of up to {MAX_NODES} nodes, not {space.nodes}", (*_GRAPH, "nodes"))
    widths = network.widths
    first = next((i for i, layer in enumerate(network.body) if layer.messages), len(network.body))
    most = min(MAX_LETTERS, TABLE_LIMIT // (3 * (sum(widths[: first + 1]) + 2 * sum(widths[first + 1 : first + 2]))))
    if (letters := space.features.alphabet_size) > most:
        raise SpecError(
            f"a node may have {Decimal(letters):.2g} different feature rows, "
            f"and search takes up to {most:,} for this network; narrow the bounds, or use `type: mip`",
            (*_GRAPH, "features"),
        )
    weights = sum(layer.weight.size * (1 + bool(layer.messages)) for layer in network.body + network.head)
    if weights > MAX_WEIGHTS:
        raise SpecError(
            f"the network has {weights:,} weights, and search takes up to {MAX_WEIGHTS:,}", ("model", "layers")
        )


def rough_estimate(problem: Problem) -> float:
    """One thread's seconds if bounds were to rule nothing out; infinite for what `check` refuses."""
    try:
        check(problem)
    except SpecError:
        return math.inf
    rules = Rules(problem.space)
    return 1e-9 * (500 * graph_count(rules, lettered=False) + _work_per_graph(problem) * graph_count(rules))


def shard_count(space: GraphSpace) -> int:
    """Into how many parts the search is split: a power of two.

    The network has no say, since a cluster and a resumed run must number the shards alike however it is simplified.
    """
    seconds = min(TYPICAL_SECONDS * graph_count(Rules(space)), 1e6)
    return 1 << int(math.log2(min(max(1.0, min(seconds / 0.02, 64), seconds / 0.5), 1024)))


def graph_count(rules: Rules, lettered: bool = True) -> float:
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
            ways = _log_choose(n - 1, degree) + lettered * math.log(rules.choices[degree])
            grown[degree:] = np.logaddexp(grown[degree:], ends[: len(ends) - degree] + ways)
        ends = grown
    terms = [
        ends[2 * m] - _log_choose(2 * pairs, 2 * m) + _log_choose(pairs, m) + m * math.log(1 if space.undirected else 3)
        for m in range(max(fewest, (n - 1) * space.connected), most + 1)
    ]
    total = np.logaddexp.reduce([-np.inf, *terms]) + n * space.self_loops * math.log(2) - math.lgamma(n + 1)
    return math.inf if total > 700 else 1 + 1.3 * math.exp(total)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _work_per_graph(problem: Problem) -> float:
    """Nanoseconds. What comes before the second aggregation is mostly looked up, unless the first is GCN's."""
    network, n = problem.network, problem.space.nodes
    convolutions = [i for i, layer in enumerate(network.body) if layer.messages]
    first = network.body[convolutions[0]].messages if convolutions else None
    tabled = [*convolutions, len(network.body), len(network.body)][0 if first and first.aggregation == "gcn" else 1]
    products = sum(layer.weight.size * (1 + bool(layer.messages)) for layer in network.body[tabled + 1 :])
    sums = sum(layer.width for layer in network.body[tabled:])
    return 150 + 0.09 * (n * products + sum(layer.weight.size for layer in network.head)) + 0.6 * n * sums
