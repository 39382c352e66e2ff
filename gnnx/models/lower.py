"""From declared layers and their weights to the operation graph. Needs no torch."""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from gnnx.data.dataset import Dataset
from gnnx.graphs.graph import Floats
from gnnx.models.architecture import Architecture, Jump, ModelEnds, trainable
from gnnx.models.blocks import Block, Finish
from gnnx.network import operations as ops
from gnnx.network.activations import ACTIVATIONS, Rectifier
from gnnx.network.network import Network
from gnnx.network.operations import Affine, Operation
from gnnx.spec.model import ModelSpec

NORM_EPS = 1e-5

Weights = Mapping[str, Floats]


def lower(architecture: Architecture, weights: Weights) -> Network:
    """The network that computes what the model does in eval mode. A single logit z becomes [0, z]."""
    edges: Operation = ops.Input("edge", architecture.ends.edges.width)
    if architecture.edge_encoder:
        edges = _BlockLowering(weights, edges).block(architecture.edge_encoder, edges)
    lowering = _BlockLowering(weights, edges)
    states: list[Operation] = [ops.Input("node", architecture.ends.nodes.width)]
    for part in architecture.body:
        states.append(_jumped(part, states) if isinstance(part, Jump) else lowering.block(part, states[-1]))
    x: Operation
    x = embedding = ops.concatenate(*(ops.Pool(states[state], how) for state, how in architecture.pools))
    for block in architecture.head:
        x = lowering.block(block, x)
    if architecture.column is not None or x.width != architecture.outputs:
        choice = np.zeros((x.width, architecture.outputs))
        choice[architecture.column or 0, -1] = 1
        x = _times(x, choice, np.zeros(architecture.outputs))
    return Network(x, embedding)


def blank_network(spec: ModelSpec, dataset: Dataset, inputs: int | None = None) -> Network:
    """A network of the spec's shape, for checks of size before training. Its weights are random, so none is zero."""
    architecture, rng = trainable(spec, ModelEnds.of(dataset, inputs)), np.random.default_rng(0)
    weights = {name: rng.uniform(-1, 1, shape) / np.sqrt(shape[-1]) for name, shape in architecture.shapes.items()}
    return lower(
        architecture, weights | {name: 1 + w**2 for name, w in weights.items() if name.endswith("running_var")}
    )


class _BlockLowering:
    def __init__(self, weights: Weights, edges: Operation) -> None:
        self.weights, self.edges = weights, edges

    def block(self, block: Block, x: Operation) -> Operation:
        output = self.finished(self.layer(block, x), block.finish, block.norm_name, block.act_name)
        return ops.add(output, x) if block.residual else output

    def layer(self, block: Block, x: Operation) -> Operation:
        name = block.name
        match block.kind:
            case "dense":
                return ops.linear(x, *self.linear(name))
            case "embedding":
                tables = [self.weights[f"{name}.{column}.weight"] for column in range(len(block.tables))]
                if block.source.one_hot:
                    return ops.linear(x, tables[0])
                return ops.add(*(ops.Embed(x, column, table) for column, table in enumerate(tables)))
            case "sage" | "graph_conv":
                sent, own = ("lin_l", "lin_r") if block.kind == "sage" else ("lin_rel", "lin_root")
                weight, bias = self.linear(f"{name}.{sent}")
                root = [(x, self.linear(f"{name}.{own}")[0])] if block.root else []
                return Affine([*root, (ops.Aggregate(x, block.aggr), weight)], bias)
            case "gin" | "gine":
                return self.gin(block, x)
        weight, bias = self.linear(f"{name}.lin")[0], self.weights.get(f"{name}.bias", np.zeros(block.width))
        if block.kind == "gcn":
            return ops.linear(ops.Aggregate(x, "gcn" if block.normalize else "sum"), weight, bias)
        by_head = weight.reshape(block.inputs, block.heads, -1)
        source, target = (ops.linear(x, (by_head * self.weights[f"{name}.att_{e}"]).sum(-1)) for e in ("src", "dst"))
        return ops.linear(ops.Attend(ops.linear(x, weight), source, target), np.eye(block.width), bias)

    def gin(self, block: Block, x: Operation) -> Operation:
        """mlp((1 + eps) x_v + the sum over u of m_uv), where m_uv is x_u, or relu(x_u + e_uv) for `gine`."""
        received = ops.Aggregate(x if block.kind == "gin" else self.messages(block, x), "sum")
        terms = [(x, 1 + self.weights[f"{block.name}.eps"].item()), (received, 1.0)]
        for step in block.mlp_steps():
            weight, bias = self.linear(step.name)
            x = Affine([(source, share * weight) for source, share in terms], bias)
            x = self.finished(x, step.finish, step.norm_name, step.act_name)
            terms = [(x, 1.0)]
        return x

    def messages(self, block: Block, x: Operation) -> Operation:
        edges = self.layer(block.edge_encoder, self.edges) if block.edge_encoder else self.edges
        weight, bias = self.linear(f"{block.name}.lin") if block.edge_dim else (np.eye(x.width), np.zeros(x.width))
        return ops.Activate(Affine([(ops.Gather(x), np.eye(x.width)), (edges, weight)], bias), Rectifier())

    def linear(self, name: str) -> tuple[Floats, Floats]:
        weight = np.ascontiguousarray(self.weights[f"{name}.weight"].T)
        return weight, self.weights.get(f"{name}.bias", np.zeros(weight.shape[1]))

    def finished(self, x: Operation, finish: Finish, norm_name: str, act_name: str) -> Operation:
        if finish.act_first:
            return self.normed(self.activated(x, finish, act_name), finish, norm_name)
        return self.activated(self.normed(x, finish, norm_name), finish, act_name)

    def activated(self, x: Operation, finish: Finish, name: str) -> Operation:
        match finish.act:
            case None | "none":
                return x
            case "leaky_relu":
                return ops.rectified(x, finish.slope)
            case "prelu":
                return ops.rectified(x, self.weights[f"{name}.weight"])
        return ops.Activate(x, ACTIVATIONS[finish.act])

    def normed(self, x: Operation, finish: Finish, name: str) -> Operation:
        """weight (x - mean) / sqrt(variance + eps) + bias."""
        if not finish.norm:
            return x
        weights = self.weights
        scale = weights.get(f"{name}.weight", 1.0) / np.sqrt(weights[f"{name}.running_var"] + NORM_EPS)
        mean, bias = weights[f"{name}.running_mean"], weights.get(f"{name}.bias", 0.0)
        if isinstance(x, Affine):
            return Affine([(source, weight * scale) for source, weight in x.terms], (x.bias - mean) * scale + bias)
        return ops.linear(x, np.diag(scale), bias - mean * scale)


def _times(x: Operation, weight: Floats, bias: Floats) -> Affine:
    """`x @ weight + bias`, as one operation with x if that is affine."""
    if isinstance(x, Affine):
        return Affine([(source, own @ weight) for source, own in x.terms], x.bias @ weight + bias)
    return ops.linear(x, weight, bias)


def _jumped(jump: Jump, states: list[Operation]) -> Operation:
    parts = [states[state] for state in jump.states]
    return ops.concatenate(*parts) if jump.mode == "cat" else reduce(_larger, parts)


def _larger(a: Operation, b: Operation) -> Operation:
    """max(a, b) = a + relu(b - a)."""
    same = np.eye(a.width)
    return ops.add(a, ops.Activate(Affine([(b, same), (a, -same)], np.zeros(a.width)), Rectifier()))
