"""Batches of graphs, cut from a dataset's flat arrays, and two equal ways to pass messages over them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch_geometric import nn as pyg

from gnnx.data.dataset import Dataset, pointers
from gnnx.graphs.graph import Floats, Ints
from gnnx.models.plan import Block, Plan
from gnnx.network.layers import Reducer

CHUNK = 2**20  # numbers
POOLS = {"sum": pyg.global_add_pool, "mean": pyg.global_mean_pool, "max": pyg.global_max_pool}


@dataclass(frozen=True, eq=False)
class Batch:
    """The graphs at `rows` of a dataset. Node u's arcs lead to `targets[arc_ptr[u] : arc_ptr[u + 1]]`."""

    rows: Ints
    features: Floats
    sizes: Ints
    arc_ptr: Ints
    targets: Ints

    @cached_property
    def sources(self) -> Ints:
        return np.repeat(np.arange(len(self.features)), np.diff(self.arc_ptr))


class Batcher:
    """Cuts batches with a few array operations each, whatever their number of graphs."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._sizes, self._arcs = dataset.sizes, np.diff(dataset.edge_ptr)
        self._fanout = np.bincount(dataset.edges[0], minlength=len(dataset.features))

    def take(self, rows: Ints) -> Batch:
        dataset, sizes, arcs = self.dataset, self._sizes[rows], self._arcs[rows]
        shift = dataset.node_ptr[rows] - pointers(sizes)[:-1]
        nodes = np.arange(sizes.sum()) + np.repeat(shift, sizes)
        chosen = np.arange(arcs.sum()) + np.repeat(dataset.edge_ptr[rows] - pointers(arcs)[:-1], arcs)
        targets = dataset.edges[1][chosen] - np.repeat(shift, arcs)
        return Batch(rows, dataset.features[nodes], sizes, pointers(self._fanout[nodes]), targets)

    def chunks(self, rows: Ints, plan: Plan) -> Iterator[Batch]:
        """The rows in order, in batches whose messages take little memory even in the plan's widest layer."""
        work = max(1, CHUNK // max(max(block.inputs, block.hidden, block.width) for block in plan.blocks))
        chunk = np.cumsum(self._sizes[rows] + self._arcs[rows]) // work
        for start, stop in pairwise([*np.flatnonzero(np.diff(chunk, prepend=-1)), len(rows)]):
            yield self.take(rows[start:stop])


class PygStructure:
    """Leaves everything to PyG. Every reported number is computed this way."""

    def __init__(self, batch: Batch, device: torch.device) -> None:
        self.batch, self.device = batch, device

    def convolve(self, block: Block, conv: nn.Module, x: Tensor) -> Tensor:
        return conv(x, self._edge_index)

    def pool(self, reducer: Reducer, x: Tensor) -> Tensor:
        return POOLS[reducer](x, self._graph_of_node, len(self.batch.sizes))

    @cached_property
    def _edge_index(self) -> Tensor:
        return torch.as_tensor(np.stack([self.batch.sources, self.batch.targets]), device=self.device)

    @cached_property
    def _graph_of_node(self) -> Tensor:
        return torch.as_tensor(np.repeat(np.arange(len(self.batch.sizes)), self.batch.sizes), device=self.device)


class SparseStructure(PygStructure):
    """For training on the CPU: sums and means as sparse products, which never make a row for each arc."""

    def __init__(self, batch: Batch, device: torch.device) -> None:
        super().__init__(batch, device)
        self._operators: dict[str, _Operator] = {}

    def convolve(self, block: Block, conv: Any, x: Tensor) -> Tensor:
        match block.kind:
            case "sage" if block.aggr != "max":
                return conv.lin_l(self._gather(block.aggr, x)) + conv.lin_r(x)
            case "graph_conv" if block.aggr != "max":
                return conv.lin_rel(self._gather(block.aggr, x)) + conv.lin_root(x)
            case "gin":
                return conv.nn(self._gather("sum", x) + (1 + conv.eps) * x)
            case "gcn":
                return nn.functional.linear(self._gather("gcn", x), conv.lin.weight, conv.bias)
        return super().convolve(block, conv, x)

    def pool(self, reducer: Reducer, x: Tensor) -> Tensor:
        return super().pool(reducer, x) if reducer == "max" else self._gather(f"pool {reducer}", x)

    def _gather(self, how: str, x: Tensor) -> Tensor:
        if how not in self._operators:
            self._operators[how] = _Operator(self._matrix(how))
        return _Product.apply(x, self._operators[how])

    def _matrix(self, how: str) -> sparse.sparray:
        """A row for each receiver, and a column for each sender."""
        batch, nodes = self.batch, len(self.batch.features)
        if how.startswith("pool"):
            share = np.repeat(1 / batch.sizes if how == "pool mean" else np.ones(len(batch.sizes)), batch.sizes)
            return sparse.csr_array((share.astype(np.float32), np.arange(nodes), pointers(batch.sizes)))
        targets, arc_ptr = batch.targets, batch.arc_ptr
        share = np.ones(len(targets), dtype=np.float32)
        if how == "mean":
            share /= np.bincount(targets)[targets]
        elif how == "gcn":
            share = np.insert(share * (targets != batch.sources), arc_ptr[:-1], 1)  # exactly one loop for each node
            targets, arc_ptr = np.insert(targets, arc_ptr[:-1], np.arange(nodes)), arc_ptr + np.arange(nodes + 1)
            scale = np.bincount(targets, share) ** -0.5
            share *= scale[targets] * np.repeat(scale, np.diff(arc_ptr))
        return sparse.csc_array((share, targets, arc_ptr), shape=(nodes, nodes))


@dataclass(frozen=True, eq=False)
class _Operator:
    matrix: sparse.sparray

    @cached_property
    def transposed(self) -> sparse.sparray:
        return self.matrix.T


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, operator: _Operator) -> Tensor:
        ctx.operator = operator
        return torch.from_numpy(operator.matrix @ x.detach().numpy())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(ctx.operator.transposed @ gradient.numpy()), None
