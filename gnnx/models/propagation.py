"""Two equal ways to pass messages over a batch in torch, and batches of a size that suits a model."""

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
from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Ints
from gnnx.models.blocks import Block
from gnnx.spec.model import Reducer

CHUNK = 2**20  # numbers
POOLS = {"sum": pyg.global_add_pool, "mean": pyg.global_mean_pool, "max": pyg.global_max_pool}


def chunks(dataset: Dataset, rows: Ints, width: int) -> Iterator[Ints]:
    """The rows in order, in groups whose messages take little memory even in a layer of that width."""
    chunk = np.cumsum(dataset.sizes[rows] + np.diff(dataset.edge_ptr)[rows]) // max(1, CHUNK // width)
    for start, stop in pairwise([*np.flatnonzero(np.diff(chunk, prepend=-1)), len(rows)]):
        yield rows[start:stop]


class PygPropagation:
    """Leaves everything to PyG. Every reported number is computed this way."""

    def __init__(self, batch: Batch, device: torch.device, dtype: torch.dtype) -> None:
        self.batch, self.device, self.dtype = batch, device, dtype

    @property
    def node_rows(self) -> Tensor:
        return torch.as_tensor(self.batch.nodes.values, dtype=self.dtype, device=self.device)

    @property
    def edge_rows(self) -> Tensor:
        assert self.batch.edges is not None, "the model reads edge labels, and the graphs have none"
        return torch.as_tensor(self.batch.edges.values, dtype=self.dtype, device=self.device)

    def convolve(self, block: Block, conv: nn.Module, x: Tensor, edges: Tensor | None) -> Tensor:
        return conv(x, self._edge_index, edges) if block.kind == "gine" else conv(x, self._edge_index)

    def pool(self, reducer: Reducer, x: Tensor) -> Tensor:
        return POOLS[reducer](x, torch.as_tensor(self.batch.owner, device=self.device), len(self.batch))

    @cached_property
    def _edge_index(self) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(self.batch.arcs), dtype=torch.int64, device=self.device)


class SparsePropagation(PygPropagation):
    """For training on the CPU: sums and means as sparse products, which never make a row for each arc.

    The arcs must be sorted by source, as a dataset's are.
    """

    def __init__(self, batch: Batch, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(batch, device, dtype)
        self._operators: dict[str, _Operator] = {}

    def convolve(self, block: Block, conv: Any, x: Tensor, edges: Tensor | None) -> Tensor:
        match block.kind:
            case "sage" if block.aggr != "max":
                received = conv.lin_l(self._gather(block.aggr, x))
                return received + conv.lin_r(x) if block.root else received
            case "graph_conv" if block.aggr != "max":
                return conv.lin_rel(self._gather(block.aggr, x)) + conv.lin_root(x)
            case "gin":
                return conv.nn(self._gather("sum", x) + (1 + conv.eps) * x)
            case "gcn":
                received = self._gather("gcn" if block.normalize else "sum", x)
                return nn.functional.linear(received, conv.lin.weight, conv.bias)
        return super().convolve(block, conv, x, edges)

    def pool(self, reducer: Reducer, x: Tensor) -> Tensor:
        return super().pool(reducer, x) if reducer == "max" else self._gather(f"pool {reducer}", x)

    def _gather(self, how: str, x: Tensor) -> Tensor:
        if how not in self._operators:
            self._operators[how] = _Operator(self._matrix(how))
        return _Product.apply(x, self._operators[how])

    def _matrix(self, how: str) -> sparse.sparray:
        """A row for each receiver, and a column for each sender."""
        batch, nodes = self.batch, self.batch.node_ptr[-1]
        if how.startswith("pool"):
            share = np.repeat(1 / batch.sizes if how == "pool mean" else np.ones(len(batch.sizes)), batch.sizes)
            return sparse.csr_array((share.astype(np.float32), np.arange(nodes), batch.node_ptr))
        sources, targets = batch.arcs
        arc_ptr = pointers(np.bincount(sources, minlength=nodes))
        share = np.ones(len(targets), dtype=np.float32)
        if how == "mean":
            share /= np.bincount(targets)[targets]
        elif how == "gcn":
            share = np.insert(share * (targets != sources), arc_ptr[:-1], 1)  # exactly one loop for each node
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
