"""Sources, and every graph within their edits, by breadth-first search over single edits."""

from dataclasses import replace

import numpy as np

from gnnx.graphs.edits import EditBall
from gnnx.graphs.graph import Graph
from gnnx.graphs.isomorphism import isomorphic
from gnnx.graphs.space import Features, GraphSpace


def near_space(nodes, budget, seed, kinds=("add", "remove"), density=0.4, per_node=None, flip=False, **rules):
    """The space around a random source with three node types."""
    rng = np.random.default_rng(seed)
    space = GraphSpace(nodes, Features.one_hot(3), **{"connected": False, **rules})
    marks = (rng.random((nodes, nodes)) < density) * rng.integers(1, max(space.edge_labels, 1) + 1, (nodes, nodes))
    marks = marks if space.self_loops else marks * (1 - np.eye(nodes, dtype=int))
    marks = np.triu(marks) + np.triu(marks, 1).T if space.undirected else marks
    source = _graph(marks, rng.integers(3, size=nodes), space)
    flags = {"undirected": space.undirected, "loops": space.self_loops, "edge_labels": space.edge_labels}
    labels = (0, 1, 2) if "retype" in kinds else ()
    ball = EditBall(source, space.features, budget, "add" in kinds, "remove" in kinds, labels, per_node, **flags)
    return replace(space, constraints=(replace(ball, stop_at_flip=flip), *space.constraints))


def _graph(marks, labels, space):
    return Graph(marks > 0, np.eye(3)[labels], np.maximum(marks - 1, 0) if space.edge_labels else None)


def ball_of(space):
    """Each graph that edits reach, with the fewest that do. Other constraints are not applied."""
    ball = space.constraints[0]
    start = ball.marks, ball.source.features.argmax(axis=1), np.zeros(space.nodes, dtype=int)
    found, layer = {(start[0].tobytes(), start[1].tobytes()): (0, start)}, [start]
    for distance in range(1, ball.budget + 1):
        layer = [made for state in layer for made in _one_edit(*state, ball) if _is_new(made, distance, found)]
    return [(distance, _graph(marks, labels, space)) for distance, (marks, labels, _) in found.values()]


def _is_new(made, distance, found):
    return found.setdefault((made[0].tobytes(), made[1].tobytes()), (distance, made))[1] is made


def _one_edit(marks, labels, load, ball):
    for u, v in np.ndindex(marks.shape):
        if (ball.undirected and u > v) or (ball.per_node is not None and load[[u, v]].max() >= ball.per_node):
            continue
        additions = range(1, max(ball.edge_labels, 1) + 1) if ball.add and (u != v or ball.loops) else ()
        for mark in [0] * ball.remove if marks[u, v] else additions:
            new, more = marks.copy(), load.copy()
            new[u, v], more[[u, v]] = mark, load[[u, v]] + 1
            if ball.undirected:
                new[v, u] = mark
            yield new, labels, more
    for node in range(len(labels)):
        for label in ball.labels:
            yield marks, np.where(np.arange(len(labels)) == node, label, labels), load


def scored_ball(problem, reference=None):
    """The value, distance and graph of each allowed graph, best first."""
    plain = replace(problem.space, constraints=problem.space.constraints[1:])
    listed = [(distance, graph) for distance, graph in ball_of(problem.space) if plain.contains(graph)]
    if not listed:
        return []
    parts = zip(*((graph.adjacency, graph.features, graph.edge_labels) for _, graph in listed), strict=True)
    stack = Graph(*(None if part[0] is None else np.array(part) for part in parts))
    values = (reference or problem).scores(problem.goals[0], stack)
    return sorted(((value, *pair) for value, pair in zip(values, listed, strict=True)), key=lambda row: -row[0])


def distinct_best(scored, count):
    kept = []
    for value, _, graph in scored:
        if len(kept) < count and not any(
            abs(value - known) < 1e-6 and isomorphic(graph, other) for known, other in kept
        ):
            kept.append((value, graph))
    return [value for value, _ in kept]
