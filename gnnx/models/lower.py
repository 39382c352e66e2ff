"""From a plan and its weights to the form that the engines read. Needs no torch."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gnnx.graphs.graph import Floats
from gnnx.models.plan import Block, Plan, make_plan
from gnnx.network.layers import Layer, Messages, Network
from gnnx.spec.model import ModelSpec

NORM_EPS = 1e-5

Weights = Mapping[str, Floats]


def lower(plan: Plan, weights: Weights) -> Network:
    """The network that computes what the model does in eval mode. A single logit z becomes [0, z]."""
    body, states = _stack(plan.body, weights)
    head, _ = _stack(plan.head, weights)
    if head[-1].width == 1:
        head[-1] = Layer(np.pad(head[-1].weight, ((0, 0), (1, 0))), np.pad(head[-1].bias, (1, 0)))
    pools = tuple(replace(pool, state=states[pool.state]) for pool in plan.pools)
    return Network(plan.inputs, tuple(body), pools, tuple(head))


def blank_network(spec: ModelSpec, inputs: Any, classes: Any = None) -> Network:
    """A network of the spec's shape, for checks of size before training. Its weights are random, so none is zero."""
    if not isinstance(inputs, int):
        inputs, classes = classes or inputs.width, len(inputs.classes)
    plan, rng = make_plan(spec, inputs, classes), np.random.default_rng(0)
    weights = {name: rng.uniform(-1, 1, shape) / np.sqrt(shape[-1]) for name, shape in plan.shapes.items()}
    return lower(plan, weights | {name: 1 + w**2 for name, w in weights.items() if name.endswith("running_var")})


def _stack(blocks: tuple[Block, ...], weights: Weights) -> tuple[list[Layer], list[int]]:
    """The layers, and the state that each block reads; the last is the output."""
    layers: list[Layer] = []
    states = [0]
    for block in blocks:
        *inner, last = _layers(block, weights)
        last = _normed(last, weights, block.norm_name)
        layers += [*inner, replace(last, activation=block.act, skip=states[-1] if block.residual else None)]
        states.append(len(layers))
    return layers, states


def _layers(block: Block, weights: Weights) -> list[Layer]:
    def get(part: str) -> Floats:
        return weights[f"{block.name}.{part}"]

    def linear(part: str) -> Layer:
        weight = np.ascontiguousarray(get(f"{part}weight").T)
        return Layer(weight, weights.get(f"{block.name}.{part}bias", np.zeros(weight.shape[1])))

    match block.kind:
        case "dense":
            return [linear("")]
        case "sage" | "graph_conv":
            sent, own = map(linear, ("lin_l.", "lin_r.") if block.kind == "sage" else ("lin_rel.", "lin_root."))
            return [Layer(own.weight, sent.bias, messages=Messages(block.aggr, sent.weight))]
        case "gin":
            first = linear("nn.0.")
            first = Layer(first.weight * (1 + get("eps")), first.bias, "relu", Messages("sum", first.weight))
            second = linear("nn.3.")
            return [_normed(first, weights, f"{block.name}.nn.1"), _normed(second, weights, f"{block.name}.nn.4")]
    weight = linear("lin.").weight
    messages = Messages("gcn", weight)
    if block.kind == "gat":
        by_head = weight.reshape(block.inputs, block.heads, -1)
        messages = Messages("attention", weight, *((by_head * get(part)).sum(-1) for part in ("att_src", "att_dst")))
    return [Layer(np.zeros_like(weight), get("bias") if block.bias else np.zeros(block.width), messages=messages)]


def _normed(layer: Layer, weights: Weights, name: str) -> Layer:
    """The layer with the batch norm of that name folded in, if there is one."""
    if f"{name}.running_mean" not in weights:
        return layer
    scale = weights.get(f"{name}.weight", 1.0) / np.sqrt(weights[f"{name}.running_var"] + NORM_EPS)
    bias = (layer.bias - weights[f"{name}.running_mean"]) * scale + weights.get(f"{name}.bias", 0.0)
    messages = layer.messages and replace(layer.messages, weight=layer.messages.weight * scale)
    return replace(layer, weight=layer.weight * scale, bias=bias, messages=messages)
