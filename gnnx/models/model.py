"""The torch model of a plan, made of PyG's own layers."""

from collections.abc import Callable, Mapping
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric import nn as pyg

from gnnx.graphs.graph import Floats
from gnnx.models.plan import Block, Plan
from gnnx.network.layers import LEAKY_SLOPE, Reducer

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": lambda x: x,
    "relu": torch.relu,
    "leaky_relu": lambda x: functional.leaky_relu(x, LEAKY_SLOPE),
    "elu": functional.elu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
}


class Structure(Protocol):
    """The edges of a batch of graphs, and which nodes belong to which graph."""

    def convolve(self, block: Block, conv: nn.Module, x: Tensor) -> Tensor: ...

    def pool(self, reducer: Reducer, x: Tensor) -> Tensor: ...


class Norm(nn.BatchNorm1d):
    """A batch norm that also takes a batch of one row in training, by using its running statistics."""

    def forward(self, x: Tensor) -> Tensor:
        if len(x) > 1:
            return super().forward(x)
        return functional.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)


class Classifier(nn.Module):
    """With `weights`, a float64 model in eval mode that holds them; without, a fresh one to train."""

    def __init__(self, plan: Plan, weights: Mapping[str, Floats] | None = None) -> None:
        super().__init__()
        self.plan = plan
        self._names = plan.shapes.keys() if weights is None else weights.keys()
        self._body = [self._add(block) for block in plan.body]
        self._head = [self._add(block) for block in plan.head]
        if weights is not None:
            counters = {name: tensor for name, tensor in self.state_dict().items() if not tensor.is_floating_point()}
            self.double().eval().requires_grad_(False)
            self.load_state_dict(counters | {name: torch.tensor(array) for name, array in weights.items()})

    def forward(self, x: Tensor, structure: Structure) -> tuple[Tensor, Tensor]:
        """The logits, one column a class, and the pooled embedding."""
        states = [x]
        for block, (layer, norm) in zip(self.plan.body, self._body, strict=True):
            x = _finish(block, norm, layer(x) if block.kind == "dense" else structure.convolve(block, layer, x), x)
            states.append(x)
        x = embedding = torch.cat([structure.pool(pool.reducer, states[pool.state]) for pool in self.plan.pools], dim=1)
        for block, (layer, norm) in zip(self.plan.head, self._head, strict=True):
            x = _finish(block, norm, layer(x), x)
        return (functional.pad(x, (1, 0)) if x.shape[1] == 1 else x), embedding

    def _add(self, block: Block) -> tuple[nn.Module, nn.Module]:
        parts = self._layer(block), self._norm(block.norm_name, block.width)
        for name, part in zip((block.name, block.norm_name), parts, strict=True):
            group, index = name.split(".")
            if not hasattr(self, group):
                self.add_module(group, nn.ModuleDict())
            self.get_submodule(group).add_module(index, part)
        return parts

    def _layer(self, block: Block) -> nn.Module:
        match block.kind:
            case "sage":
                return pyg.SAGEConv(block.inputs, block.width, aggr=block.aggr, bias=block.bias)
            case "graph_conv":
                return pyg.GraphConv(block.inputs, block.width, aggr=block.aggr, bias=block.bias)
            case "gcn":
                return pyg.GCNConv(block.inputs, block.width, bias=block.bias)
            case "gat":
                return pyg.GATConv(block.inputs, block.width // block.heads, heads=block.heads, bias=block.bias)
            case "gin":
                first = self._linear(f"{block.name}.nn.0", block.inputs, block.hidden)
                second = self._linear(f"{block.name}.nn.3", block.hidden, block.width)
                norms = self._norm(f"{block.name}.nn.1", block.hidden), self._norm(f"{block.name}.nn.4", block.width)
                return pyg.GINConv(nn.Sequential(first, norms[0], nn.ReLU(), second, norms[1]))
            case "dense":
                return self._linear(block.name, block.inputs, block.width)

    def _linear(self, name: str, inputs: int, width: int) -> nn.Module:
        return nn.Linear(inputs, width, bias=f"{name}.bias" in self._names)

    def _norm(self, name: str, width: int) -> nn.Module:
        if f"{name}.running_mean" not in self._names:
            return nn.Identity()
        return Norm(width, affine=f"{name}.weight" in self._names)


def _finish(block: Block, norm: nn.Module, output: Tensor, given: Tensor) -> Tensor:
    output = ACTIVATIONS[block.act](norm(output))
    return output + given if block.residual else output
