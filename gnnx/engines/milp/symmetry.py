"""Rules that keep few of a graph's numberings, and always at least one. They read only the skeleton.

- Chain: in a connected graph, each node but the first has an earlier neighbour. This is also what makes it connected.
- Root: node 0 has the least key: its label, its first feature, or minus its degree if the features are constant.
- Order: for v from 1, the neighbours of v, read as a binary number, are at least those of v + 1.

With any root, the numbering whose skeleton reads largest obeys the order rule, and so the chain rule too.
"""

import numpy as np

from gnnx.graphs.graph import Bools, Floats, Graph
from gnnx.graphs.space import Features, GraphSpace
from gnnx.linear.expression import Linear
from gnnx.linear.program import Program

DIGITS = 10  # the order rule compares only this many nodes, which keeps its coefficients small


def key_weights(features: Features) -> Floats:
    """What turns a node's features into its key. All zero if they cannot vary."""
    if features.labels:
        return (np.arange(features.width, dtype=np.float64) - features.block.start) * ~features.attributes
    varies = np.less(features.lower, features.upper)
    return (varies & (np.cumsum(varies) == 1)).astype(np.float64)


def add_rules(program: Program, space: GraphSpace, skeleton: Linear, features: Linear, tuned: bool) -> None:
    """The chain rule, and if `tuned` the other two."""
    n = space.nodes
    if space.connected:
        program.at_most(1.0, (skeleton * np.tri(n, k=-1)).sum(axis=1)[1:])
    if tuned:
        weights = key_weights(space.features)
        keys = (features * weights if weights.any() else skeleton * -1.0).sum(axis=1)
        program.at_most(keys[0], keys[1:])
        program.at_most(0.0, ((skeleton[1:-1] - skeleton[2:]) * _digits(n)).sum(axis=1))


def obeyed(space: GraphSpace, skeleton: Bools, features: Floats, tuned: bool) -> Bools:
    """Which graphs of a stack obey the rules."""
    holds: Bools = (np.tril(skeleton)[:, 1:].sum(axis=2) > 0).all(axis=1) | (not space.connected)
    if tuned:
        keys, lead = _keys(space, skeleton, features), skeleton[:, 1:-1].astype(np.int8) - skeleton[:, 2:]
        holds &= (keys[:, 0] == keys.min(axis=1)) & ((lead * _digits(space.nodes)).sum(axis=2) >= 0).all(axis=1)
    return holds


def relabel(space: GraphSpace, graph: Graph) -> Graph:
    """The graph in a numbering that obeys every rule in force. None is where the numbering matters."""
    return graph.relabelled(numbering(space, graph)) if space.invariant else graph


def numbering(space: GraphSpace, graph: Graph) -> list[int]:
    """An order of the nodes that obeys every rule."""
    skeleton = graph.skeleton
    order = [int(_keys(space, skeleton, graph.features).argmin())]
    while rest := [node for node in range(graph.nodes) if node not in order]:
        order.append(max(rest, key=lambda node: skeleton[node, order].tolist()))
    v = 1
    while v < graph.nodes - 1:  # each swap makes the skeleton read larger, so this ends
        others = order[:v] + order[v + 2 :]
        if skeleton[order[v], others].tolist() < skeleton[order[v + 1], others].tolist():
            order[v], order[v + 1] = order[v + 1], order[v]
            v = 0
        v += 1
    return order


def _keys(space: GraphSpace, skeleton: Bools, features: Floats) -> Floats:
    weights = key_weights(space.features)
    return features @ weights if weights.any() else -1.0 * skeleton.sum(axis=-1)


def _digits(nodes: int) -> Floats:
    """For each v from 1 to n - 2, the weight of every other node in the comparison of v with v + 1."""
    v, u = np.ogrid[1 : nodes - 1, :nodes]
    place = np.where(u < v, u, u - 2)
    return np.where((u != v) & (u != v + 1) & (place < DIGITS), 2.0 ** (min(DIGITS, nodes - 2) - 1 - place), 0.0)
