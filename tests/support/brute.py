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


@cache
def all_graphs(space):
    """Every allowed graph once up to isomorphism, as stacks. Keep the labelled graphs under about 100,000."""
    n, alphabet = space.nodes, space.features.alphabet()
    slots = [
        (u, v) for u in range(n) for v in range(n) if (u <= v or not space.undirected) and (u != v or space.self_loops)
    ]
    bits = np.array(list(itertools.product([False, True], repeat=len(slots))), dtype=bool).reshape(2 ** len(slots), -1)
    shapes = np.zeros((len(bits), n, n), dtype=bool)
    for column, (u, v) in enumerate(slots):
        shapes[:, u, v] = bits[:, column]
        shapes[:, v, u] |= bits[:, column] & space.undirected
    edges = bits.sum(axis=1)
    keep = (edges >= space.min_edges) & (edges <= (n * n if space.max_edges is None else space.max_edges))
    if space.connected:
        keep &= (np.linalg.matrix_power((shapes | shapes.swapaxes(1, 2)) + np.eye(n), n) > 0).all(axis=(1, 2))
    orders = [list(order) for order in itertools.permutations(range(n))]
    powers = 2 ** np.arange(n * n)

    def code(stack, order):
        return stack[:, order][:, :, order].reshape(len(stack), n * n) @ powers

    shapes = shapes[keep]
    for order in orders:
        shapes = shapes[code(shapes, orders[0]) <= code(shapes, order)]
    words = np.array(list(itertools.product(range(len(alphabet)), repeat=n)))
    first = np.ones((len(shapes), len(words)), dtype=bool)
    digits = len(alphabet) ** np.arange(n)
    for order in orders:
        first[code(shapes, order) == code(shapes, orders[0])] &= words @ digits <= words[:, order] @ digits
    shape, word = np.nonzero(first)
    adjacency, letters = shapes[shape], words[word]
    types = letters if space.features.kind == "one-hot" else np.zeros_like(letters)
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
    return adjacency[keep], alphabet[letters[keep]]


def ranking(problem, goal):
    """The objective of every allowed graph up to isomorphism, best first."""
    adjacency, features = all_graphs(problem.space)
    return np.sort(problem.scores(goal, Graph(adjacency, features)))[::-1] if len(adjacency) else np.array([])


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
