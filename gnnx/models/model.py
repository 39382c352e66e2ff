"""The torch model of declared layers, made of PyG's own classes."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric import nn as pyg

from gnnx.errors import InputError
from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Floats
from gnnx.models.architecture import Architecture, Jump
from gnnx.models.blocks import Block, Finish, Shapes
from gnnx.models.isolation import isolated
from gnnx.models.propagation import PygPropagation


class OneRowBatchNorm(nn.BatchNorm1d):
    """A batch norm that also takes a batch of one row in training, by using its running statistics."""

    def forward(self, x: Tensor) -> Tensor:
        if len(x) > 1:
            return super().forward(x)
        return functional.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)


class NamedActivation(nn.Module):
    """The function of that name in `torch.nn.functional`."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def forward(self, x: Tensor) -> Tensor:
        return getattr(functional, self.name)(x)


class SummedEmbeddings(nn.ModuleList):
    """An `Embedding` for each column, or a single one for the position of a one-hot row's 1."""

    def __init__(self, block: Block, shapes: Shapes) -> None:
        sizes = [shapes[f"{block.name}.{column}.weight"][0] for column in range(len(block.tables))]
        super().__init__(nn.Embedding(rows, block.width) for rows in sizes)
        self.label, self.one_hot = block.label, block.source.one_hot
        for weight in self.parameters():
            nn.init.xavier_uniform_(weight)

    def forward(self, rows: Tensor) -> Tensor:
        tables = list(self.parameters())
        if self.one_hot:
            return rows @ tables[0]
        columns = rows.round().long().T
        for column, (values, table) in enumerate(zip(columns, tables, strict=True)):
            if len(outside := values[(values < 0) | (values >= len(table))]):
                raise InputError(
                    f"{self.label} has a table of {len(table)} rows for column {column}, "
                    f"and a graph holds the value {int(outside[0])} there"
                )
        return torch.stack([functional.embedding(*pair) for pair in zip(columns, tables, strict=True)]).sum(dim=0)


class DeclaredModel(nn.Module):
    """With `weights`, a float64 model in eval mode that holds them; without, a fresh one to train."""

    def __init__(self, architecture: Architecture, weights: Mapping[str, Floats] | None = None) -> None:
        super().__init__()
        self.architecture = architecture
        self._shapes = architecture.shapes if weights is None else {name: a.shape for name, a in weights.items()}
        self._parts = {block.name: self._add(block) for block in architecture.blocks}
        if weights is not None:
            counters = {name: tensor for name, tensor in self.state_dict().items() if not tensor.is_floating_point()}
            self.double().eval().requires_grad_(False)
            self.load_state_dict(counters | {name: torch.tensor(array) for name, array in weights.items()})

    def forward(self, graphs: PygPropagation) -> tuple[Tensor, Tensor]:
        """The outputs, one column a class or the one number, and the pooled embedding."""
        architecture = self.architecture
        edges = graphs.edge_rows if architecture.edge_readers else None
        if architecture.edge_encoder:
            edges = self._through(architecture.edge_encoder, graphs.edge_rows, graphs)
        states = [graphs.node_rows]
        for part in architecture.body:
            if isinstance(part, Jump):
                states.append(pyg.JumpingKnowledge(part.mode)([states[state] for state in part.states]))
            else:
                states.append(self._through(part, states[-1], graphs, edges))
        x = embedding = torch.cat([graphs.pool(how, states[state]) for state, how in architecture.pools], dim=1)
        for block in architecture.head:
            x = self._through(block, x, graphs)
        if architecture.column is not None:
            x = x[:, [architecture.column]]
        return functional.pad(x, (architecture.outputs - x.shape[1], 0)), embedding

    def _through(self, block: Block, x: Tensor, graphs: PygPropagation, edges: Tensor | None = None) -> Tensor:
        layer, *after = self._parts[block.name]
        if block.edge_encoder:
            edges = layer.get_submodule("edge_encoder")(edges)
        output = graphs.convolve(block, layer, x, edges) if block.is_convolution else layer(x)
        for module in after:
            output = module(output)
        return output + x if block.residual else output

    def _add(self, block: Block) -> list[nn.Module]:
        """The layer and what follows it, each registered under its name."""
        parts = {block.name: self._layer(block), **self._finish(block.finish, block.norm_name, block.act_name)}
        for name, part in parts.items():
            group, index = name.split(".")
            if not hasattr(self, group):
                self.add_module(group, nn.ModuleDict())
            self.get_submodule(group).add_module(index, part)
        return list(parts.values())

    def _layer(self, block: Block) -> nn.Module:
        inputs, width, bias = block.inputs, block.width, block.bias
        match block.kind:
            case "sage":
                return pyg.SAGEConv(inputs, width, aggr=block.aggr, root_weight=bool(block.root), bias=bias)
            case "graph_conv":
                return pyg.GraphConv(inputs, width, aggr=block.aggr, bias=bias)
            case "gcn":
                return pyg.GCNConv(inputs, width, add_self_loops=block.normalize, normalize=block.normalize, bias=bias)
            case "gat":
                return pyg.GATConv(inputs, width // block.heads, heads=block.heads, bias=bias)
            case "gin":
                return pyg.GINConv(self._mlp(block))
            case "gine":
                conv = pyg.GINEConv(self._mlp(block), edge_dim=block.edge_dim or None)
                conv.edge_encoder = block.edge_encoder and self._layer(block.edge_encoder)
                return conv
            case "embedding":
                return SummedEmbeddings(block, self._shapes)
            case "dense":
                return self._linear(block.name, inputs, width)

    def _mlp(self, block: Block) -> nn.Module:
        parts: dict[str, nn.Module] = {}
        for step in block.mlp_steps():
            parts[step.name] = self._linear(step.name, step.inputs, step.finish.width)
            parts |= self._finish(step.finish, step.norm_name, step.act_name)
        return nn.Sequential(OrderedDict((name.rpartition(".")[2], part) for name, part in parts.items()))

    def _linear(self, name: str, inputs: int, width: int) -> nn.Module:
        return nn.Linear(inputs, width, bias=f"{name}.bias" in self._shapes)

    def _finish(self, finish: Finish, norm_name: str, act_name: str) -> dict[str, nn.Module]:
        """The norm and the activation that there are, in their order."""
        parts: dict[str, nn.Module] = {}
        if finish.norm:
            parts[norm_name] = OneRowBatchNorm(finish.width, affine=f"{norm_name}.weight" in self._shapes)
        if finish.act == "prelu":
            parts[act_name] = nn.PReLU(self._shapes[f"{act_name}.weight"][0])
        elif finish.act == "leaky_relu":
            parts[act_name] = nn.LeakyReLU(finish.slope)
        elif finish.act and finish.act != "none":
            parts[act_name] = NamedActivation(finish.act)
        return dict(reversed(parts.items())) if finish.act_first else parts


class PygScorer:
    """The model in float64, with all message passing left to PyG. Threads may share it, and it pickles."""

    def __init__(self, architecture: Architecture, weights: Mapping[str, Floats]) -> None:
        self.weights, self.classes = weights, architecture.outputs
        with isolated():
            self.model = DeclaredModel(architecture, weights)

    def __call__(self, batch: Batch) -> tuple[Floats, Floats]:
        with torch.inference_mode():
            outputs, embeddings = self.model(PygPropagation(batch, torch.device("cpu"), torch.float64))
        return outputs.numpy(), embeddings.numpy()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model.architecture, self.weights)
