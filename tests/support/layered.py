"""Random networks in the layered form."""

from dataclasses import replace

import numpy as np

from gnnx.network import evaluate
from gnnx.network.layers import Layer, Messages, Network, Pool


def layered_network(
    space,
    rng,
    adjacency,
    features,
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
