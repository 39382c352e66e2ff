"""What a node of each kind contributes. Everything that the head needs is a sum of these over the nodes."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from gnnx.engines.counting.circuit import Circuit, head_circuit
from gnnx.engines.counting.palette import Kinds, Palette
from gnnx.graphs.graph import Floats, Ints
from gnnx.network import evaluate
from gnnx.network.goal import Goal
from gnnx.network.layers import Layer, Messages, Network

CHUNK = 4096  # kinds evaluated at once


def convolutions(network: Network) -> list[int]:
    return [index for index, layer in enumerate(network.body) if layer.messages is not None]


class Table:
    """The *terms* of a kind are two runs of columns:

    - `driven`: its part of each of the head's columns;
    - `tallies`: its part of the edge count, and of the counts that required patterns need.
    """

    def __init__(self, network: Network, goal: Goal, palette: Palette) -> None:
        self.network, self.palette = network, palette
        self.nodes = palette.space.nodes
        self.head: Circuit = head_circuit(network, goal)
        self.last = max(convolutions(network), default=len(network.body))
        self.driven = slice(0, len(self.head.bias))
        self.size = self.driven.stop + 1 + sum(len(pattern.types) for pattern in palette.space.require)
        self.tallies = slice(self.driven.stop, self.size)

    @cached_property
    def colour_states(self) -> list[Floats]:
        """The body's states before the last convolution, with a row for each colour."""
        palette, body = self.palette, self.network.body
        split = convolutions(self.network)[0] if palette.deep else self.last
        states = evaluate.states(body[:split], palette.space.features.alphabet())
        if not palette.deep:
            return states
        return _convolved(body[split : self.last], states, palette.letter, palette.slots)

    def terms(self, kinds: Kinds) -> Floats:
        """A row for each kind."""
        terms = np.empty((len(kinds), self.size))
        for start in range(0, len(kinds), CHUNK):
            part, rows = kinds[start : start + CHUNK], terms[start : start + CHUNK]
            states = _convolved(self.network.body[self.last :], self.colour_states, part.centre, part.around)
            rows[:, self.tallies] = self.palette.tallies(self.palette.letter[part.centre], self.palette.sees_of(part))
            rows[:, self.driven] = self.drive(states, rows[:, self.tallies][:, :1])
        return terms

    def drive(self, states: Sequence[Floats], edges: Floats) -> Floats:
        """A node's part of the head's columns."""
        parts = [states[pool.state] / (self.nodes if pool.reducer == "mean" else 1) for pool in self.network.pools]
        return np.hstack([*parts, edges]) @ self.head.inputs

    def value(self, totals: Floats) -> float:
        """The objective, given the terms summed over the nodes."""
        return float(self.head.outputs(totals[self.driven]).min())


def _convolved(layers: Sequence[Layer], inputs: Sequence[Floats], centre: Ints, around: Ints) -> list[Floats]:
    """The states of centres, through a convolution over the rows `around` of `inputs` and then dense layers."""
    states = [state[centre] for state in inputs]
    for layer in layers:
        before = states[-1] @ layer.weight + layer.bias
        if layer.messages is not None:
            before += _received(layer.messages, inputs[-1], centre, around)
        after = evaluate.activate(layer.activation, before)
        states.append(after if layer.skip is None else after + states[layer.skip])
    return states


def _received(messages: Messages, x: Floats, centre: Ints, around: Ints) -> Floats:
    present = around >= 0
    if messages.aggregation in ("sum", "mean"):
        degree = present.sum(axis=1)
        hears = sparse.csr_array(
            (np.ones(degree.sum()), around[present], np.append(0, np.cumsum(degree))), shape=(len(centre), len(x))
        )
        return hears @ x @ messages.weight / (np.maximum(degree, 1)[:, None] if messages.aggregation == "mean" else 1)
    star = np.zeros((len(centre), around.shape[1] + 1, around.shape[1] + 1), dtype=bool)
    star[:, 1:, 0] = present
    return evaluate.received(messages, star, x[np.column_stack([centre, around])])[:, 0]
