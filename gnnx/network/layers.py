"""The one form that every layer kind lowers to."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gnnx.graphs.graph import Floats
from gnnx.network import network
from gnnx.network import operations as ops
from gnnx.network.activations import ACTIVATIONS, Rectifier

Activation = Literal["none", "relu", "leaky_relu", "elu", "tanh", "sigmoid"]
Aggregation = Literal["sum", "mean", "max", "gcn", "attention"]
Reducer = Literal["sum", "mean", "max"]

LEAKY_SLOPE = 0.01
ATTENTION_SLOPE = 0.2
SMOOTH: tuple[Activation, ...] = ("elu", "tanh", "sigmoid")


@dataclass(frozen=True, eq=False)
class Messages:
    """The term `aggregate(x) @ weight` of a convolution, with `weight` of shape (in, out).

    Node v aggregates over the nodes u with an edge [u, v], itself included if it has a loop:

    - `sum`, `mean`, `max`: column by column, and zero for a node that receives nothing;
    - `gcn`: every node is given exactly one loop, d counts the messages that a node then receives,
      and u's row is scaled by 1 / sqrt(d_u d_v);
    - `attention`: every node is given exactly one loop. Head h weighs u by the softmax over u of
      leaky_relu(x_u @ source[:, h] + x_v @ target[:, h], 0.2), and fills the h-th equal share of the columns.
    """

    aggregation: Aggregation
    weight: Floats
    source: Floats | None = None
    target: Floats | None = None


@dataclass(frozen=True, eq=False)
class Layer:
    """`activation(x @ weight + messages + bias) + states[skip]`, with any batch norm folded in.

    `weight` has shape (in, out), and is zero where a node has no term of its own (GCN, GAT).
    `states[0]` is the input of the layer's stack, and `states[i + 1]` the output of its layer i.
    """

    weight: Floats
    bias: Floats
    activation: Activation = "none"
    messages: Messages | None = None
    skip: int | None = None

    @property
    def width(self) -> int:
        return len(self.bias)


@dataclass(frozen=True)
class Pool:
    """One part of the embedding: `states[state]` of the body, reduced over the nodes."""

    state: int
    reducer: Reducer


@dataclass(frozen=True, eq=False)
class Network(network.Network):
    """`body` acts on nodes, `pools` are concatenated into the embedding, and `head` turns that into logits.

    Head layers have no messages. The last has no activation and no skip, and one column a class.
    """

    inputs: int
    body: tuple[Layer, ...]
    pools: tuple[Pool, ...]
    head: tuple[Layer, ...]

    def __post_init__(self) -> None:
        states = _operations(self.body, ops.Input("node", self.inputs))
        embedding = ops.concatenate(*(ops.Pool(states[pool.state], pool.reducer) for pool in self.pools))
        self.__dict__.update(vars(network.Network(_operations(self.head, embedding)[-1], embedding)))

    @property
    def classes(self) -> int:
        return self.head[-1].width

    @property
    def widths(self) -> tuple[int, ...]:
        """The width of each state of the body."""
        return (self.inputs, *(layer.width for layer in self.body))

    @property
    def depth(self) -> int:
        """How many hops a node's output can see."""
        return sum(layer.messages is not None for layer in self.body)


def _operations(layers: tuple[Layer, ...], start: ops.Operation) -> list[ops.Operation]:
    states = [start]
    for layer in layers:
        x, sent = states[-1], layer.messages
        terms = [(x, layer.weight)] if sent is None or layer.weight.any() else []
        if sent is not None and sent.aggregation == "attention":
            assert sent.source is not None and sent.target is not None
            parts = (ops.linear(x, matrix) for matrix in (sent.weight, sent.source, sent.target))
            terms.append((ops.Attend(next(parts), next(parts), next(parts)), np.eye(layer.width)))
        elif sent is not None and sent.aggregation != "attention":
            terms.append((ops.Aggregate(x, sent.aggregation), sent.weight))
        x = ops.Affine(terms, layer.bias)
        if layer.activation != "none":
            x = ops.Activate(x, ACTIVATIONS.get(layer.activation, Rectifier(LEAKY_SLOPE)))
        states.append(x if layer.skip is None else ops.add(x, states[layer.skip]))
    return states
