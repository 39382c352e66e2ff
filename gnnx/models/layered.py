"""The layered form, for the engines that do not yet read the operation graph."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gnnx.graphs.graph import Floats
from gnnx.models.architecture import Architecture
from gnnx.models.blocks import Block, Finish
from gnnx.network.layers import Layer, Messages, Network, Pool

Weights = Mapping[str, Floats]


def layered(architecture: Architecture, weights: Weights) -> Network | None:
    body: Any = architecture.body
    finishes = [f for b in architecture.blocks for f in (b.finish, *b.mlp)]
    if (
        not all(isinstance(b, Block) and b.kind not in ("gine", "embedding") and b.root and b.normalize for b in body)
        or any(f.act == "prelu" or f.slope != 0.01 or f.act_first for f in finishes)
        or any(b.mlp and b.mlp[-1].act != "none" for b in body)
        or not (architecture.ends.classes and architecture.column is None)
        or architecture.blocks[-1].label != "output"
    ):
        return None
    layers, states = _stack(body, weights)
    head, _ = _stack(architecture.head, weights)
    if head[-1].width == 1:
        head[-1] = Layer(np.pad(head[-1].weight, ((0, 0), (1, 0))), np.pad(head[-1].bias, (1, 0)))
    pools = tuple(Pool(states[state], how) for state, how in architecture.pools)
    return Network(architecture.ends.nodes.width, tuple(layers), pools, tuple(head))


def _stack(blocks: tuple[Block, ...], weights: Weights) -> tuple[list[Layer], list[int]]:
    layers: list[Layer] = []
    states = [0]
    for block in blocks:
        *inner, last = _layers(block, weights)
        last = _finished(last, weights, block.norm_name, block.finish)
        layers += [*inner, replace(last, skip=states[-1] if block.residual else None)]
        states.append(len(layers))
    return layers, states


def _layers(block: Block, weights: Weights) -> list[Layer]:
    def get(part: str) -> Floats:
        return weights[f"{block.name}.{part}"]

    def linear(name: str) -> Layer:
        weight = np.ascontiguousarray(weights[f"{name}.weight"].T)
        return Layer(weight, weights.get(f"{name}.bias", np.zeros(weight.shape[1])))

    match block.kind:
        case "dense":
            return [linear(block.name)]
        case "sage" | "graph_conv":
            parts = ("lin_l", "lin_r") if block.kind == "sage" else ("lin_rel", "lin_root")
            sent, own = (linear(f"{block.name}.{part}") for part in parts)
            return [Layer(own.weight, sent.bias, messages=Messages(block.aggr, sent.weight))]
        case "gin":
            steps = list(block.mlp_steps())
            first, *rest = (linear(step.name) for step in steps)
            first = Layer(first.weight * (1 + get("eps")), first.bias, messages=Messages("sum", first.weight))
            return [_finished(x, weights, s.norm_name, s.finish) for x, s in zip((first, *rest), steps, strict=True)]
    weight = linear(f"{block.name}.lin").weight
    messages = Messages("gcn", weight)
    if block.kind == "gat":
        by_head = weight.reshape(block.inputs, block.heads, -1)
        messages = Messages("attention", weight, *((by_head * get(part)).sum(-1) for part in ("att_src", "att_dst")))
    return [Layer(np.zeros_like(weight), get("bias") if block.bias else np.zeros(block.width), messages=messages)]


def _finished(layer: Layer, weights: Weights, name: str, finish: Finish) -> Layer:
    act: Any = finish.act
    if not finish.norm:
        return replace(layer, activation=act)
    scale = weights.get(f"{name}.weight", 1.0) / np.sqrt(weights[f"{name}.running_var"] + 1e-5)
    bias = (layer.bias - weights[f"{name}.running_mean"]) * scale + weights.get(f"{name}.bias", 0.0)
    messages = layer.messages and replace(layer.messages, weight=layer.messages.weight * scale)
    return replace(layer, weight=layer.weight * scale, bias=bias, messages=messages, activation=act)
