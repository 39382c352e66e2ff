"""The Local Relational Pooling network, evaluated once for each distinct path."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from gnnx.graphs.graph import Floats, Ints
from gnnx.lrp.path_plan import PathPlan, PathStage
from gnnx.lrp.paths import PAD
from gnnx.spec.model import LrpLayer, ModelSpec

BLOCK = 200_000  # distinct paths evaluated at once, which bounds the memory that activations take


class SparseSums:
    """A fixed sparse matrix that multiplies dense ones.

    Bags of embeddings run on every device, and with the transpose kept, so does the backward pass, with no scatter.
    """

    def __init__(self, matrix: csr_array, like: Tensor) -> None:
        self._matrix, self._like = matrix, like
        self._columns, self._starts = (
            torch.tensor(part, dtype=torch.int64, device=like.device) for part in (matrix.indices, matrix.indptr[:-1])
        )
        self._weights = like.new_tensor(matrix.data)

    @classmethod
    def picking(cls, rows: Ints, total: int, like: Tensor) -> "SparseSums":
        """Output i adds up the rows that `rows[i]` names, of `total`. `PAD` names none."""
        rows = rows.reshape(len(rows), -1)
        real = rows != PAD
        starts = np.append(0, np.cumsum(real.sum(axis=1)))
        return cls(csr_array((np.ones(starts[-1]), rows[real], starts), shape=(len(rows), total)), like)

    @cached_property
    def transposed(self) -> "SparseSums":
        return SparseSums(self._matrix.T.tocsr(), self._like)

    def __matmul__(self, dense: Tensor) -> Tensor:
        return _SparseSum.apply(self, dense)

    def times(self, dense: Tensor) -> Tensor:
        """The product, outside autograd."""
        table = dense.detach().contiguous()
        return torch.embedding_bag(table, self._columns, self._starts, per_sample_weights=self._weights)[0]


class _SparseSum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, sums: SparseSums, dense: Tensor) -> Tensor:
        context.sums = sums
        return sums.times(dense)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, context.sums.transposed.times(gradients[0])


@dataclass(frozen=True, eq=False)
class StageTensors:
    """A `PathStage` on a device. `entries` adds up a subgraph's nodes and edges, each projected for its place."""

    entries: SparseSums
    degrees: Tensor
    subgraph_of: SparseSums
    degrees_of: SparseSums
    pool: SparseSums
    own: Tensor
    roots: Tensor

    @classmethod
    def of(cls, stage: PathStage, inputs: int, edges: int, like: Tensor) -> "StageTensors":
        places, pairs = stage.nodes.shape[1], stage.links.shape[1]
        nodes = np.where(stage.nodes == PAD, PAD, stage.nodes * places + np.arange(places))
        links = np.where(stage.links == PAD, PAD, inputs * places + stage.links * pairs + np.arange(pairs))
        return cls(
            entries=SparseSums.picking(np.hstack([nodes, links]), inputs * places + edges * pairs, like),
            degrees=like.new_tensor(stage.degrees),
            subgraph_of=SparseSums.picking(stage.subgraph_of, len(stage.nodes), like),
            degrees_of=SparseSums.picking(stage.degrees_of, len(stage.degrees), like),
            pool=SparseSums(stage.pool, like),
            own=torch.tensor(stage.own, device=like.device),
            roots=torch.tensor(stage.nodes[:, 0], device=like.device),
        )


class PathTensors:
    """A plan as tensors, with the type and device of `like`."""

    def __init__(self, plan: PathPlan, like: Tensor) -> None:
        self.node_table, self.edge_table = like.new_tensor(plan.node_table), like.new_tensor(plan.edge_table)
        inputs = [len(plan.node_table), *(stage.pool.shape[0] for stage in plan.stages[:-1])]
        self.stages = [
            StageTensors.of(stage, rows, len(plan.edge_table), like)
            for stage, rows in zip(plan.stages, inputs, strict=True)
        ]


class Lrp(nn.Module):
    """One layer: f(p) = f1(subgraph) * f2(degrees), each f being Linear, ReLU, Linear.

    f1's first Linear keeps only the weights that can matter in the paper's tensor, which is symmetric and half
    zeros: a block of `nodes` for each place on the path, and a block of `edges` for each pair (0, 1), (0, 2) ...
    """

    def __init__(self, spec: LrpLayer, node_width: int, edge_width: int) -> None:
        super().__init__()
        self.spec, width = spec, spec.width
        places, pairs = spec.depth + 1, spec.depth * (spec.depth + 1) // 2
        inputs = places * node_width + pairs * (1 + edge_width)
        self.nodes = _weights(inputs, node_width, places * width)
        self.edges = _weights(inputs, 1 + edge_width, pairs * width)
        self.bias = _weights(inputs, width) if spec.bias else None
        self.f1_out = nn.Linear(width, width, spec.bias)
        self.f2_in, self.f2_out = nn.Linear(places, width, spec.bias), nn.Linear(width, width, spec.bias)

    def paths(self, states: Tensor, edge_table: Tensor, stage: StageTensors) -> Tensor:
        """f of each distinct path. The first Linear is applied to the tables, so no path's tensor is ever built."""
        width = self.spec.width
        projected = [(states @ self.nodes).view(-1, width), (edge_table @ self.edges).view(-1, width)]
        hidden = stage.entries @ torch.cat(projected)
        subgraphs = self.f1_out((hidden if self.bias is None else hidden + self.bias).relu_())
        degrees = self.f2_out(self.f2_in(stage.degrees).relu_())
        return (stage.subgraph_of @ subgraphs) * (stage.degrees_of @ degrees)

    def forward(self, states: Tensor, edge_table: Tensor, stage: StageTensors) -> Tensor:
        """The next node states."""
        averages = stage.pool @ self.paths(states, edge_table, stage)
        result = averages if self.spec.act == "none" else getattr(functional, self.spec.act)(averages)
        return result + states[stage.own] if self.spec.residual else result


class LrpNet(nn.Module):
    """Stacked layers, a mean pool and the output layer."""

    def __init__(self, spec: ModelSpec, node_width: int, edge_width: int, outputs: int) -> None:
        super().__init__()
        layers = lrp_layers(spec)
        widths = [node_width, *(layer.width for layer in layers)]
        self.layers = nn.ModuleList(Lrp(layer, width, edge_width) for layer, width in zip(layers, widths, strict=False))
        self.output = nn.Linear(widths[-1], spec.output.units or outputs, spec.output.bias)
        self._single_logit = self.output.out_features < outputs

    def outputs(self, batch: PathTensors) -> Tensor:
        """The output layer applied to each distinct path of the last layer."""
        layers: list[Any] = list(self.layers)
        states, last = batch.node_table, batch.stages[-1]
        for layer, stage in zip(layers[:-1], batch.stages, strict=False):
            states = layer(states, batch.edge_table, stage)
        paths = layers[-1].paths(states, batch.edge_table, last)
        if layers[-1].spec.residual:
            paths = paths + last.subgraph_of @ states[last.roots]
        outputs = self.output(paths)
        return functional.pad(outputs, (1, 0)) if self._single_logit else outputs

    def forward(self, batch: PathTensors) -> Tensor:
        """The logits of each graph."""
        return batch.stages[-1].pool @ self.outputs(batch)

    @torch.no_grad()
    def path_outputs(self, plan: PathPlan) -> Floats:
        """`outputs` for a plan of any size, in float64."""
        pieces = (PathTensors(piece, self.output.weight) for piece in plan.by_path(BLOCK))
        return np.concatenate([self.outputs(piece).double().numpy() for piece in pieces])


def lrp_layers(spec: ModelSpec) -> list[LrpLayer]:
    return [layer for layer in spec.layers if isinstance(layer, LrpLayer)]


def _weights(inputs: int, *shape: int) -> nn.Parameter:
    """A part of a Linear with this many inputs, drawn as torch draws them."""
    return nn.Parameter(torch.empty(shape).uniform_(-(inputs**-0.5), inputs**-0.5))
