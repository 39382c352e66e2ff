"""The network's value in float64. Every function takes one graph or a stack of graphs of one size."""

from collections.abc import Sequence

import numpy as np

from gnnx.graphs.graph import Bools, Floats
from gnnx.network.layers import ATTENTION_SLOPE, LEAKY_SLOPE, Activation, Layer, Messages, Network


def activate(activation: Activation, x: Floats) -> Floats:
    """Apply an activation. All of them are non-decreasing, which interval bounds rely on."""
    match activation:
        case "none":
            return x
        case "relu":
            return np.maximum(x, 0.0)
        case "leaky_relu":
            return np.maximum(x, LEAKY_SLOPE * x)
        case "elu":
            return np.where(x > 0, x, np.expm1(np.minimum(x, 0.0)))
        case "tanh":
            return np.tanh(x)
        case "sigmoid":
            return 0.5 + 0.5 * np.tanh(0.5 * x)


def times(x: Floats, weight: Floats) -> Floats:
    """`x @ weight` as one matrix product, which is far quicker than one for each graph of a stack."""
    return (x.reshape(-1, x.shape[-1]) @ weight).reshape(*x.shape[:-1], weight.shape[1])


def received(messages: Messages, adjacency: Bools, x: Floats) -> Floats:
    """The message term of a convolution."""
    hears = np.swapaxes(adjacency, -1, -2)
    if messages.aggregation == "max":
        largest = np.full(x.shape, -np.inf)
        for u in range(x.shape[-2]):
            np.maximum(largest, x[..., u, None, :], out=largest, where=hears[..., u, None])
        return times(np.where(hears.any(axis=-1, keepdims=True), largest, 0.0), messages.weight)
    sent = times(x, messages.weight)
    if messages.aggregation in ("gcn", "attention"):
        hears = hears | np.eye(x.shape[-2], dtype=bool)
    if messages.aggregation == "attention":
        return _attend(messages, hears, x, sent)
    share = hears.astype(np.float64)
    if messages.aggregation == "sum":
        return share @ sent
    count = np.maximum(share.sum(axis=-1, keepdims=True), 1.0)
    if messages.aggregation == "mean":
        return share @ sent / count
    return share @ (sent / np.sqrt(count)) / np.sqrt(count)


def _attend(messages: Messages, hears: Bools, x: Floats, sent: Floats) -> Floats:
    assert messages.source is not None and messages.target is not None
    source, target = times(x, messages.source), times(x, messages.target)
    heads = []
    for head, columns in enumerate(np.split(sent, source.shape[-1], axis=-1)):
        score = target[..., :, None, head] + source[..., None, :, head]
        score = np.where(hears, np.maximum(score, ATTENTION_SLOPE * score), -np.inf)
        share = np.exp(score - score.max(axis=-1, keepdims=True))
        heads.append(share @ columns / share.sum(axis=-1, keepdims=True))
    return np.concatenate(heads, axis=-1)


def states(layers: Sequence[Layer], x: Floats, adjacency: Bools | None = None) -> list[Floats]:
    """The input and every layer's output. A head needs no adjacency."""
    values = [x]
    for layer in layers:
        before = times(values[-1], layer.weight) + layer.bias
        if layer.messages is not None:
            assert adjacency is not None
            before += received(layer.messages, adjacency, values[-1])
        after = activate(layer.activation, before)
        values.append(after if layer.skip is None else after + values[layer.skip])
    return values


def embed(network: Network, adjacency: Bools, features: Floats) -> Floats:
    """The pooled embedding."""
    values = states(network.body, features, adjacency)
    return np.concatenate([getattr(values[pool.state], pool.reducer)(axis=-2) for pool in network.pools], axis=-1)


def classify(network: Network, embedding: Floats) -> Floats:
    """The logits of an embedding."""
    return states(network.head, embedding)[-1]


def logits(network: Network, adjacency: Bools, features: Floats) -> Floats:
    return classify(network, embed(network, adjacency, features))
