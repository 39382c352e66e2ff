"""LRP written the plain way, one path at a time, and graphs with a known answer. Tests and the benchmark share them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gnnx.data.dataset import Dataset
from gnnx.graphs.graph import Graph
from gnnx.lrp.network import Lrp, LrpNet
from gnnx.results.graph import ResultGraph
from gnnx.spec.load import parse_spec
from gnnx.spec.root import Spec


def bag(graph: nx.Graph, path: list[int], depth: int) -> Iterator[list[int]]:
    """Depth-first search onward from a path, cut off at `depth` edges."""
    steps = sorted(set(graph[path[-1]]) - set(path)) if len(path) <= depth else []
    if not steps:
        yield path
    for step in steps:
        yield from bag(graph, [*path, step], depth)


@dataclass(frozen=True)
class EveryPath:
    """A row for each path of a dataset. `places` is padded with one past the last node.

    `links[path, i, j]` is a 1 and the edge's features, or zeros where those two nodes are not neighbours.
    """

    paths: list[list[int]]
    places: Tensor
    links: Tensor
    degrees: Tensor
    shares: Tensor

    @classmethod
    def of(cls, dataset: Dataset, depth: int, dtype: torch.dtype) -> "EveryPath":
        nodes = len(dataset.features)
        extra = np.zeros((dataset.edges.shape[1], 0)) if dataset.edge_features is None else dataset.edge_features
        graph = nx.empty_graph(nodes + 1)
        graph.add_edges_from((u, v, {"arc": arc}) for arc, (u, v) in enumerate(dataset.edges.T.tolist()) if u != v)
        bags = [list(bag(graph, [root], depth)) for root in range(nodes)]
        paths = [path for each in bags for path in each]
        places = [path + [nodes] * (depth + 1 - len(path)) for path in paths]
        arcs = [[[graph.get_edge_data(u, v, {"arc": -1})["arc"] for v in row] for u in row] for row in places]
        links = np.pad(np.pad(extra, ((0, 0), (1, 0)), constant_values=1), ((0, 1), (0, 0)))
        return cls(
            paths,
            torch.tensor(places),
            torch.tensor(links[arcs], dtype=dtype),
            torch.tensor([[len(graph[u]) for u in row] for row in places], dtype=dtype),
            torch.tensor([1 / len(each) for each in bags for _ in each], dtype=dtype),
        )

    def tensors(self, states: Tensor) -> Tensor:
        """The paper's B_p: adjacency and edge features off the diagonal, node features on it."""
        padded = torch.cat([states, torch.zeros_like(states[:1])])
        diagonal = torch.diag_embed(padded[self.places].transpose(1, 2), dim1=1, dim2=2)
        return torch.cat([self.links, diagonal], dim=3).flatten(1)


class PathByPath:
    """Runs a network's weights on every path of a dataset, repeats and all, as the paper writes the model."""

    def __init__(self, net: LrpNet, dataset: Dataset) -> None:
        like = net.output.weight
        self.net, self.features = net, like.new_tensor(dataset.features)
        self.layers: list[Any] = list(net.layers)
        self.paths = [EveryPath.of(dataset, layer.spec.depth, like.dtype) for layer in self.layers]
        self.graph_of, self.sizes = torch.tensor(dataset.batch), like.new_tensor(dataset.sizes)
        self.first_tensors = self.paths[0].tensors(self.features)

    def outputs(self) -> Tensor:
        """The output layer on each path of the last layer."""
        return self.net.output(self._run()[0])

    def logits(self) -> Tensor:
        states = self._run()[1]
        totals = states.new_zeros(len(self.sizes), states.shape[1]).index_add(0, self.graph_of, states)
        return self.net.output(totals / self.sizes[:, None])

    def _run(self) -> tuple[Tensor, Tensor]:
        """The last layer's value for each path, and for each node."""
        states = self.features
        for layer, every in zip(self.layers, self.paths, strict=True):
            tensors = self.first_tensors if states is self.features else every.tensors(states)
            f1 = layer.f1_out(functional.linear(tensors, _first_weights(layer), layer.bias).relu())
            values, roots = f1 * layer.f2_out(layer.f2_in(every.degrees).relu()), every.places[:, 0]
            means = values.new_zeros(len(states), values.shape[1]).index_add(0, roots, values * every.shares[:, None])
            if layer.spec.act != "none":
                means = getattr(functional, layer.spec.act)(means)
            values, states = (values + states[roots], means + states) if layer.spec.residual else (values, means)
        return values, states


def _first_weights(layer: Lrp) -> Tensor:
    """f1's first Linear, spread over the whole of B_p."""
    places, width, links = layer.spec.depth + 1, layer.spec.width, len(layer.edges)
    weights = layer.nodes.new_zeros(places, places, links + len(layer.nodes), width)
    above, on = torch.triu_indices(places, places, 1), torch.arange(places)
    weights[above[0], above[1], :links] = layer.edges.view(links, -1, width).transpose(0, 1)
    weights[on, on, links:] = layer.nodes.view(-1, places, width).transpose(0, 1)
    return weights.view(-1, width).T


def planted(motif: nx.Graph, seed: int, branching: bool = False) -> tuple[Dataset, dict[int, list[int]]]:
    """200 random trees of 25 nodes, every other one with the motif in place of a node, and where each motif is.

    The tree is joined to one node of the motif or, with `branching`, to any of them.
    """
    rng = np.random.default_rng(seed)
    graphs, motifs = [], {}
    for index in range(200):
        start = motif if index % 2 else nx.empty_graph(1)
        lowest = 0 if branching else len(start) - 1
        edges = [*start.edges, *((node, int(rng.integers(lowest, node))) for node in range(len(start), 25))]
        order = rng.permutation(25)
        graphs.append(Graph.from_edges(np.ones((25, 1)), edges).relabelled(order))
        if index % 2:
            motifs[index] = np.flatnonzero(order < len(motif)).tolist()
    return Dataset.from_graphs(graphs, np.arange(200) % 2, ("tree", "planted")), motifs


def same_shape(found: ResultGraph, shape: nx.Graph, types: str | None = None) -> bool:
    """Whether a result's graph is this one, whose node i has the type `types[i]`."""
    wanted = shape.copy()
    nx.set_node_attributes(wanted, dict(enumerate(types or "")), "type")
    return nx.is_isomorphic(found.to_networkx(), wanted, node_match=lambda a, b: a.get("type") == b.get("type"))


def lrp_spec(
    depth: int, train: dict[str, Any] | None = None, explain: dict[str, Any] | None = None, **top: Any
) -> Spec:
    """A spec for one layer of width 32. Its dataset is a placeholder, and `top` replaces whole sections."""
    model = {"layers": [{"lrp": 32, "depth": depth}, {"pool": "mean"}], "train": {"lr": 1e-2, **(train or {})}}
    sections = {"gnnx": 1, "dataset": {"path": "given"}, "model": model, "explain": {"type": "lrp", **(explain or {})}}
    return parse_spec(sections | top, Path())
