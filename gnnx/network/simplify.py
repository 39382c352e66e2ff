"""A smaller network with the same objective on every allowed graph."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gnnx.engines.problem import Problem
from gnnx.graphs.graph import Bools
from gnnx.linear.interval import Interval
from gnnx.network.intervals import propagate
from gnnx.network.layers import Layer, Network, Pool


def simplify(problem: Problem) -> Problem:
    """Fold a linear last convolution into the head, and drop units that are always zero or never read."""
    network = problem.network
    keep_embedding = any(goal.centre is not None for goal in problem.goals) or _skipped(network.head, 0)
    if not keep_embedding:
        network = _fold_tail(network, problem.space.nodes)
    while _units(smaller := _drop_units(network, problem, keep_embedding)) < _units(network):
        network = smaller
    return replace(problem, model=network)


def _units(network: Network) -> int:
    return sum(layer.width for layer in (*network.body, *network.head))


def _skipped(layers: Sequence[Layer], state: int) -> bool:
    return any(layer.skip == state for layer in layers)


def _attends(layer: Layer) -> bool:
    return layer.messages is not None and layer.messages.aggregation == "attention"


def _pool_rows(network: Network) -> list[np.ndarray]:
    """The rows of the head's first matrix that each pool feeds."""
    return np.split(network.head[0].weight, np.cumsum([network.widths[pool.state] for pool in network.pools])[:-1])


def _fold_tail(network: Network, nodes: int) -> Network:
    """With no activation between them, the head's first matrix can act before a sum or a mean as well as after."""
    if not network.body:
        return network
    last, first, state = network.body[-1], network.head[0], len(network.body)
    parts = list(zip(network.pools, _pool_rows(network), strict=True))
    tail = [(pool.reducer, rows) for pool, rows in parts if pool.state == state]
    linear = last.activation == "none" and last.skip is None and not _attends(last)
    if not linear or not tail or first.width >= last.width or any(reducer == "max" for reducer, _ in tail):
        return network
    matrix = np.sum([rows * (nodes if reducer == "sum" else 1) for reducer, rows in tail], axis=0)
    messages = last.messages and replace(last.messages, weight=last.messages.weight @ matrix)
    others = [(pool, rows) for pool, rows in parts if pool.state != state]
    return Network(
        network.inputs,
        (*network.body[:-1], Layer(last.weight @ matrix, last.bias @ matrix, "none", messages)),
        (*(pool for pool, _ in others), Pool(state, "mean")),
        (replace(first, weight=np.vstack([*(rows for _, rows in others), np.eye(first.width)])), *network.head[1:]),
    )


def _drop_units(network: Network, problem: Problem, keep_embedding: bool) -> Network:
    body_ranges, head_ranges = propagate(network, problem.space)
    pooled = {pool.state: np.zeros(network.widths[pool.state], dtype=bool) for pool in network.pools}
    for pool, rows in zip(network.pools, _pool_rows(network), strict=True):
        pooled[pool.state] |= rows.any(axis=1)
    body = _needed(network.body, body_ranges.states, pooled)
    head = _needed(network.head, head_ranges.states, {})
    for state in pooled if keep_embedding else ():
        body[state][:] = True
    head[0] = np.concatenate([body[pool.state] for pool in network.pools])
    head[-1][:] = True
    return replace(network, body=_narrowed(network.body, body), head=_narrowed(network.head, head))


def _needed(layers: Sequence[Layer], ranges: Sequence[Interval], pooled: dict[int, Bools]) -> list[Bools]:
    """The columns to keep of each state. Inputs, both ends of a skip, and attention heads keep all of theirs."""
    masks = [np.ones(len(ranges[0].lower), dtype=bool)]
    for state, layer in enumerate(layers, 1):
        read = pooled.get(state, np.zeros(layer.width, dtype=bool)).copy()
        for reader in layers[state : state + 1]:
            sent = reader.messages
            matrices = [reader.weight] if sent is None else [reader.weight, sent.weight, sent.source, sent.target]
            read |= np.hstack([matrix for matrix in matrices if matrix is not None]).any(axis=1)
        mask = read & ((ranges[state].lower != 0) | (ranges[state].upper != 0))
        mask[0] |= not mask.any()
        masks.append(mask | (layer.skip is not None or _skipped(layers, state) or _attends(layer)))
    return masks


def _narrowed(layers: Sequence[Layer], masks: Sequence[Bools]) -> tuple[Layer, ...]:
    narrowed = []
    for layer, rows, columns in zip(layers, masks[:-1], masks[1:], strict=True):
        sent = layer.messages and replace(
            layer.messages,
            weight=layer.messages.weight[np.ix_(rows, columns)],
            source=None if layer.messages.source is None else layer.messages.source[rows],
            target=None if layer.messages.target is None else layer.messages.target[rows],
        )
        narrowed.append(
            replace(layer, weight=layer.weight[np.ix_(rows, columns)], bias=layer.bias[columns], messages=sent)
        )
    return tuple(narrowed)
