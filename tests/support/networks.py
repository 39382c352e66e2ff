"""Small random networks whose margin varies from graph to graph."""

from dataclasses import replace

import numpy as np

from gnnx.engines.problem import Options, Problem
from gnnx.network import evaluate
from gnnx.network.goal import Goal
from gnnx.network.layers import Layer, Messages, Network, Pool


def random_graphs(space, count, rng):
    """A stack of adjacency matrices and features that obey the space's flags, though not its constraints."""
    n, features = space.nodes, space.features
    adjacency = rng.random((count, n, n)) < rng.uniform(0.2, 0.9, (count, 1, 1))
    if space.undirected:
        adjacency = np.triu(adjacency) | np.triu(adjacency).swapaxes(1, 2)
    if not space.self_loops:
        adjacency &= ~np.eye(n, dtype=bool)
    if features.kind == "one-hot":
        return adjacency, np.eye(features.width)[rng.integers(features.width, size=(count, n))]
    rows = rng.uniform(features.lower, features.upper, (count, n, features.width))
    return adjacency, rows.round() if features.discrete else rows


def random_network(
    space,
    seed,
    kinds=("sum", "sum"),
    *,
    width=4,
    act="relu",
    pools=("mean",),
    dense=(4,),
    classes=2,
    residual=False,
    from_all=False,
):
    """`kinds` lists aggregations, "gin" or "dense". Units are centred on sample graphs, so few of them are dead."""
    rng = np.random.default_rng(seed)
    adjacency, features = random_graphs(space, 64, rng)

    def add(stack, start, out, kind, activation, skip=None):
        inputs = stack[-1].width if stack else start.shape[-1]
        weight, sent = rng.normal(size=(2, inputs, out))
        heads = rng.normal(size=(2, inputs, 2 - out % 2)) if kind == "attention" else (None, None)
        messages = None if kind == "dense" else Messages(kind, sent, *heads)
        layer = Layer(weight * (kind not in ("gcn", "attention")), np.zeros(out), "none", messages)
        before = evaluate.states([*stack, layer], start, adjacency)[-1].reshape(-1, out)
        scale = 1 / np.maximum(before.std(axis=0), 0.1)
        bias = rng.normal(scale=0.5, size=out) - before.mean(axis=0) * scale
        messages = messages and replace(messages, weight=sent * scale)
        stack.append(Layer(layer.weight * scale, bias, activation, messages, skip))

    body, head, outputs = [], [], []
    for kind in kinds:
        skip = len(body) if residual and body else None
        if kind == "gin":
            add(body, features, width, "sum", "relu")
        add(body, features, width, "dense" if kind == "gin" else kind, act, skip)
        outputs.append(len(body))
    pooling = tuple(Pool(state, reducer) for state in (outputs if from_all else [len(body)]) for reducer in pools)
    embedding = evaluate.embed(Network(space.features.width, tuple(body), pooling, ()), adjacency, features)
    for out in dense:
        add(head, embedding, out, "dense", act, len(head) if residual and head and head[-1].width == out else None)
    add(head, embedding, classes, "dense", "none")
    return Network(space.features.width, tuple(body), pooling, tuple(head))


def margin_problem(network, space, targets=None, options=Options(), **more):  # noqa: B008
    """The problem of maximising the margin of each class, or of those listed by index."""
    targets = range(network.classes) if targets is None else targets
    goals = tuple(Goal.margin(str(index), index, network.classes) for index in targets)
    return Problem(network, space, goals, options=options, **more)
