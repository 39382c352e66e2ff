"""Plain interval propagation: the paper's bounds, and the baseline that every tighter bound is held against."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gnnx.graphs.space import GraphSpace
from gnnx.linear.interval import Interval
from gnnx.network.evaluate import activate
from gnnx.network.layers import Layer, Messages, Network


@dataclass(frozen=True)
class Stack:
    """Ranges through a stack of layers: `before[i]` enters layer i's activation, and `states` are as in `Layer`."""

    before: list[Interval]
    states: list[Interval]


def through(layers: Sequence[Layer], start: Interval, space: GraphSpace) -> Stack:
    """Carry an interval through a body or a head."""
    stack = Stack([], [start])
    for layer in layers:
        before = stack.states[-1].times(layer.weight, layer.bias)
        if layer.messages is not None:
            before += _aggregated(layer.messages, stack.states[-1], space).times(layer.messages.weight)
        after = Interval(activate(layer.activation, before.lower), activate(layer.activation, before.upper))
        stack.before.append(before)
        stack.states.append(after if layer.skip is None else after + stack.states[layer.skip])
    return stack


def _aggregated(messages: Messages, x: Interval, space: GraphSpace) -> Interval:
    most = space.nodes - 1 + space.self_loops
    match messages.aggregation:
        case "sum":
            return x.scaled(0, most)
        case "mean" | "max":
            return x.scaled(0, 1)
        case "gcn":  # d factors of at most 1 / sqrt(d) each
            return x.scaled(0, np.sqrt(space.nodes))
        case "attention":
            return x


def propagate(network: Network, space: GraphSpace) -> tuple[Stack, Stack]:
    """The ranges in the body and in the head, over every graph of the space's size and feature bounds."""
    body = through(network.body, Interval(np.array(space.features.lower), np.array(space.features.upper)), space)
    factors = [space.nodes if pool.reducer == "sum" else 1 for pool in network.pools]
    parts = [body.states[pool.state].scaled(c, c) for pool, c in zip(network.pools, factors, strict=True)]
    embedding = Interval(np.concatenate([p.lower for p in parts]), np.concatenate([p.upper for p in parts]))
    return body, through(network.head, embedding, space)
