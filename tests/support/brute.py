"""Exhaustive enumeration, sharing no code with the engines' generation or constraint checks."""

import itertools
from functools import cache

import numpy as np

from gnnx.engines.problem import tolerance
from gnnx.graphs.graph import Graph


def _holds(skeleton, types, pattern):
    found = np.zeros(len(skeleton), dtype=bool)
    for image in itertools.permutations(range(skeleton.shape[1]), len(pattern.types)):
        here = (types[:, list(image)] == pattern.types).all(axis=1)
        for u, v in pattern.edges:
            here &= skeleton[:, image[u], image[v]]
        found |= here
    return found


def _shapes(space):
    """Every numbered graph without features, as one more than each edge's label, and 0 where there is no edge."""
    n = space.nodes
    slots = [
        (u, v) for u in range(n) for v in range(n) if (u <= v or not space.undirected) and (u != v or space.self_loops)
    ]
    marks = np.array(list(itertools.product(range(max(space.edge_labels, 1) + 1), repeat=len(slots))), dtype=np.int8)
    shapes = np.zeros((len(marks), n, n), dtype=np.int8)
    for column, (u, v) in enumerate(slots):
        shapes[:, u, v] = marks[:, column]
        if space.undirected:
            shapes[:, v, u] = marks[:, column]
    edges = (marks > 0).sum(axis=1)
    keep = (edges >= space.min_edges) & (edges <= (n * n if space.max_edges is None else space.max_edges))
    if space.connected:
        keep &= (np.linalg.matrix_power(shapes + shapes.swapaxes(1, 2) + np.eye(n), n) > 0).all(axis=(1, 2))
    return shapes[keep]


@cache
def all_graphs(space):
    """Every allowed graph once up to isomorphism, as the fields of a stack: edge labels come third, if there are any.

    Keep the labelled graphs under about 100,000. The space's `constraints` are asked about each graph.
    """
    n, alphabet, shapes = space.nodes, space.features.alphabet(), _shapes(space)
    orders = [list(order) for order in itertools.permutations(range(n))]
    powers = (max(space.edge_labels, 1) + 1) ** np.arange(n * n)

    def code(stack, order):
        return stack[:, order][:, :, order].reshape(len(stack), n * n) @ powers

    for order in orders:
        shapes = shapes[code(shapes, orders[0]) <= code(shapes, order)]
    words = np.array(list(itertools.product(range(len(alphabet)), repeat=n)))
    first = np.ones((len(shapes), len(words)), dtype=bool)
    digits = len(alphabet) ** np.arange(n)
    for order in orders:
        first[code(shapes, order) == code(shapes, orders[0])] &= words @ digits <= words[:, order] @ digits
    shape, word = np.nonzero(first)
    adjacency, types = shapes[shape] > 0, space.features.types_of(alphabet)[words[word]]
    skeleton = (adjacency | adjacency.swapaxes(1, 2)) & ~np.eye(n, dtype=bool)
    keep = np.ones(len(adjacency), dtype=bool)
    if space.max_degree:
        keep &= (skeleton.sum(axis=2) <= np.array(space.max_degree)[types]).all(axis=1)
    for kind, (least, most) in enumerate(space.counts):
        keep &= ((types == kind).sum(axis=1) >= least) & ((types == kind).sum(axis=1) <= most)
    for pattern in space.require:
        keep &= _holds(skeleton, types, pattern)
    for pattern in space.forbid:
        keep &= ~_holds(skeleton, types, pattern)
    labels = np.maximum(shapes[shape[keep]].astype(np.int64) - 1, 0)
    fields = (adjacency[keep], alphabet[words[word[keep]]], *[labels] * bool(space.edge_labels))
    return _admitted(space, fields, orders[:1] if space.invariant else orders) if space.constraints else fields


def _admitted(space, fields, orders):
    """The graphs that the constraints admit in one of these numberings, so numbered."""
    keep = []
    for place, graph in enumerate(map(Graph, *fields)):
        for other in map(graph.relabelled, orders):
            if all(rule.admits(other) for rule in space.constraints):
                for stack, part in zip(fields, (other.adjacency, other.features, other.edge_labels), strict=False):
                    stack[place] = part
                keep.append(place)
                break
    return tuple(stack[keep] for stack in fields)


def ranking(problem, goal):
    """The objective of every allowed graph up to isomorphism, best first."""
    graphs = Graph(*all_graphs(problem.space))
    return np.sort(problem.scores(goal, graphs))[::-1] if len(graphs.adjacency) else np.array([])


def assert_proved(ledger):
    """Every rank of the ledger has brute force's value, and a bound that proves it."""
    truth, standing = ranking(ledger.problem, ledger.goal), ledger.standing
    for rank in range(1, ledger.problem.top + 1):
        if rank > len(truth):
            assert standing.bound(rank) == -np.inf
            continue
        true = truth[rank - 1]
        assert abs(standing.value(rank) - true) <= tolerance(true), (rank, standing.value(rank), true)
        assert -0.1 * tolerance(true) <= standing.bound(rank) - true <= tolerance(true), (
            rank,
            standing.bound(rank),
            true,
        )
