"""Stacks of padded graphs in torch, and a reference network that takes them with fractional edges and types."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from benchmarks.reference import Sage
from gnnx.graphs.graph import Graph
from gnnx.network.network import Network


def tensor(values: ArrayLike) -> Tensor:
    return torch.tensor(np.asarray(values), dtype=torch.float32)


class Graphs(NamedTuple):
    """Axes are seed, sample, node, and then node or type. An absent node has no type and no edge."""

    adjacency: Tensor
    types: Tensor

    @property
    def present(self) -> Tensor:
        return self.types.sum(-1) > 0

    def where(self, keep: Tensor, other: "Graphs") -> "Graphs":
        keep = keep[..., None, None]
        return Graphs(self.adjacency.where(keep, other.adjacency), self.types.where(keep, other.types))

    def largest_component(self) -> "Graphs":
        """Of equally large components, the one with the lowest node."""
        nodes = self.adjacency.shape[-1]
        reach = torch.linalg.matrix_power(self.adjacency + torch.eye(nodes), nodes - 1) > 0
        keep = reach.take_along_dim(reach.sum(-1).argmax(-1)[..., None, None], dim=-2).mT
        return Graphs(self.adjacency * keep, self.types * keep)

    def unpadded(self) -> list[Graph]:
        """The first sample of each seed."""
        return [
            Graph(adjacency[keep][:, keep].numpy() > 0, types[keep].double().numpy())
            for adjacency, types, keep in zip(self.adjacency[:, 0], self.types[:, 0], self.present[:, 0], strict=True)
        ]


class Classifier:
    """A reference network (sum aggregation, ReLU and a mean pool) and the class to explain."""

    def __init__(self, network: Network, target: int) -> None:
        sage = Sage.of(network)
        self.target, self.types, self.classes = target, len(sage.convolutions[0][0]), network.classes
        self.body = [tuple(map(tensor, layer)) for layer in sage.convolutions]
        self.head = [tuple(map(tensor, layer)) for layer in sage.dense]

    def embed(self, graphs: Graphs) -> Tensor:
        x, present = graphs.types, graphs.present[..., None]
        for own, sent, bias in self.body:
            x = (x @ own + graphs.adjacency @ (x @ sent) + bias).relu()
        return (x * present).sum(-2) / present.sum(-2)

    def classify(self, x: Tensor) -> Tensor:
        for weight, bias in self.head[:-1]:
            x = (x @ weight + bias).relu()
        return x @ self.head[-1][0] + self.head[-1][1]

    def logits(self, graphs: Graphs) -> Tensor:
        return self.classify(self.embed(graphs))

    def probability(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1)[..., self.target]

    def margin(self, logits: Tensor) -> Tensor:
        rivals = [rival for rival in range(self.classes) if rival != self.target]
        return logits[..., self.target] - logits[..., rivals].amax(-1)


class Best:
    """The graph with the largest margin that each seed has offered."""

    def __init__(self, graphs: Graphs) -> None:
        self.graphs, self.margins = graphs, torch.full(graphs.types.shape[:2], -torch.inf)

    def offer(self, graphs: Graphs, margins: Tensor) -> None:
        self.graphs = graphs.where(margins > self.margins, self.graphs)
        self.margins = self.margins.maximum(margins)
