"""Lowers a network to a list of steps, each making one value from earlier ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gnnx.engines.search import forward as codes
from gnnx.graphs.graph import Floats
from gnnx.network.layers import ATTENTION_SLOPE, LEAKY_SLOPE, Layer, Network

SLOPES = {"none": 1.0, "relu": 0.0, "leaky_relu": LEAKY_SLOPE}
CURVES = {"elu": codes.ELU, "tanh": codes.TANH, "sigmoid": codes.SIGMOID}
_AGGREGATES = {"sum": codes.SUM, "mean": codes.MEAN, "gcn": codes.GCN, "max": codes.EXTREME}


@dataclass(frozen=True, eq=False)
class Value:
    """A row for each node that depends on the letters within `hops`; or one row in all, if `single` or constant."""

    width: int
    hops: int = 0
    single: bool = False
    constant: Floats | None = None


@dataclass(frozen=True, eq=False)
class Step:
    """One operation of `forward`. A pool writes its part of the embedding at `column`."""

    code: int
    out: Value
    start: Value
    x: Value
    slope: float = 1.0
    weight: Floats | None = None
    scores: tuple[Value, ...] = ()
    pooled: bool = False
    column: int = 0

    @property
    def reads(self) -> tuple[Value, ...]:
        return (self.start, self.x, *self.scores)


@dataclass(frozen=True, eq=False)
class Readout:
    steps: list[Step]
    embedding: Value
    outputs: Value
    activations: list[tuple[Value, Value]]


def _constant(row: Floats) -> Value:
    return Value(len(row), constant=row)


class Program:
    """The steps of a network's `body`, and of a `readout` that pools it and runs the head."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._steps: list[Step] = []
        self.features = Value(network.inputs)
        self._states, _ = self._stack(network.body, self.features, exposed=False)
        self.body = self._steps

    def readout(self, exposed: bool) -> Readout:
        """With `exposed`, what enters and leaves each activation is a value of its own."""
        self._steps = []
        embedding = self._pool()
        *hidden, last = self._network.head
        states, activations = self._stack(tuple(hidden), embedding, exposed)
        outputs = self._linear_part(last, states[-1], 1.0)
        return Readout(self._steps, embedding, outputs, activations)

    def _emit(self, code: int, start: Value, x: Value, hop: int = 0, **more: Any) -> Value:
        out = Value(start.width, max(start.hops, x.hops + hop), x.single)
        self._steps.append(Step(code, out, start, x, **more))
        return out

    def _map(self, code: int, x: Value, slope: float = 1.0) -> Value:
        return self._emit(code, _constant(np.zeros(x.width)), x, slope=slope)

    def _times(self, x: Value, weight: Floats, start: Value | None = None, slope: float = 1.0) -> Value:
        start = start or _constant(np.zeros(weight.shape[1]))
        return self._emit(codes.AFFINE, start, x, weight=weight, slope=slope)

    def _linear_part(self, layer: Layer, x: Value, slope: float) -> Value:
        messages, own = layer.messages, _constant(layer.bias)
        if messages is None:
            return self._times(x, layer.weight, own, slope)
        if layer.weight.any():
            own = self._times(x, layer.weight, own)
        if messages.aggregation == "max":
            largest = self._emit(codes.EXTREME, _constant(np.zeros(x.width)), x, hop=1)
            return self._times(largest, messages.weight, own, slope)
        sent = self._times(x, messages.weight)
        if messages.source is None or messages.target is None:
            return self._emit(_AGGREGATES[messages.aggregation], own, sent, hop=1, slope=slope)
        scores = self._times(x, messages.source), self._times(x, messages.target)
        mixed = self._emit(codes.ATTEND, own, sent, hop=1, slope=ATTENTION_SLOPE, scores=scores)
        return mixed if slope == 1 else self._map(codes.ADD, mixed, slope)

    def _stack(
        self, layers: tuple[Layer, ...], x: Value, exposed: bool
    ) -> tuple[list[Value], list[tuple[Value, Value]]]:
        states, activations = [x], []
        for layer in layers:
            slope = SLOPES.get(layer.activation, 1.0)
            before = after = self._linear_part(layer, states[-1], 1.0 if exposed else slope)
            if layer.activation in CURVES:
                after = self._map(CURVES[layer.activation], before)
            elif exposed:
                after = self._map(codes.ADD, before, slope)
            activations.append((before, after))
            states.append(after if layer.skip is None else self._emit(codes.ADD, states[layer.skip], after))
        return states, activations

    def _pool(self) -> Value:
        """Parts are written in order, so each overwrites the last one's overhang."""
        network, states = self._network, self._states
        embedding = Value(sum(states[pool.state].width for pool in network.pools), single=True)
        column = 0
        for pool in network.pools:
            x = states[pool.state]
            zero = _constant(np.zeros(x.width))
            self._steps.append(Step(_AGGREGATES[pool.reducer], embedding, zero, x, pooled=True, column=column))
            column += x.width
        return embedding
