"""A dataset's paths, within the limit on how many there may be."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gnnx.data.dataset import Dataset
from gnnx.errors import SpecError
from gnnx.events import Emit, Note, Step
from gnnx.graphs.graph import Floats, Ints
from gnnx.lrp.path_plan import PathPlan, make_plan, path_weights
from gnnx.lrp.paths import Bags, SimpleGraphs, TooManyPaths, list_bags, path_limit, sample_bags


@dataclass(frozen=True, eq=False)
class Paths:
    """`bags` are the last layer's, and `kinds` says which of the plan's distinct paths each of their rows is."""

    graphs: SimpleGraphs
    bags: Bags
    kinds: Ints
    plan: PathPlan

    @cached_property
    def owners(self) -> Ints:
        """The graph of each path."""
        return self.graphs.owners[self.bags.roots]

    @cached_property
    def weights(self) -> Floats:
        """The weight of each path's output in its graph's logits."""
        return path_weights(self.graphs, self.bags)

    @cached_property
    def bag_sizes(self) -> Floats:
        """How many paths each graph's bags hold in all."""
        return np.bincount(self.owners, self.bags.counts).astype(np.float64)


def find_paths(dataset: Dataset, depths: Sequence[int], sample: int | None, seed: int, emit: Emit) -> Paths:
    """List the paths for layers of these depths, or draw `sample` of them from each node."""
    if not dataset.undirected:
        emit(Note("LRP reads graphs as undirected, so the edges' directions are ignored."))
    if loops := int((dataset.edges[0] == dataset.edges[1]).sum()):
        emit(Note(f"LRP follows simple paths, so self-loops ({loops:,}) are ignored."))
    graphs = SimpleGraphs.from_edges(dataset.node_ptr, dataset.edges.T)
    bags = {}
    for depth in sorted(set(depths), reverse=True):  # the deepest is the first to pass the limit
        if sample is None:
            bags[depth] = _listed(graphs, depth, depths.index(depth), emit)
        else:
            bags[depth] = _sampled(graphs, depth, sample, seed, emit)
    emit(Step("Merging repeated paths", 0, 1))
    plan, kinds = make_plan(graphs, dataset.features, dataset.edge_features, [bags[depth] for depth in depths])
    emit(Step("Merging repeated paths", 1, 1, f"{plan.stages[-1].distinct:,} distinct of {len(kinds):,}"))
    return Paths(graphs, bags[depths[-1]], kinds, plan)


def _listed(graphs: SimpleGraphs, depth: int, layer: int, emit: Emit) -> Bags:
    try:
        return list_bags(graphs, depth, emit)
    except TooManyPaths as error:
        remedies = [f"use depth {error.depth}, which fits with {error.paths:,} paths"] if error.depth else []
        if draws := min(path_limit(depth) // graphs.nodes, 32):
            remedies.append(f"set explain.sample (to {draws}, say) to estimate from that many paths a node")
        raise SpecError(
            f"depth {depth} gives more than the limit of {path_limit(depth):,} paths on this dataset: "
            + ", or ".join(remedies or ["no depth fits, so use fewer graphs"]),
            ("model", "layers", layer, "depth"),
        ) from error


def _sampled(graphs: SimpleGraphs, depth: int, draws: int, seed: int, emit: Emit) -> Bags:
    limit = path_limit(depth)
    if draws > (most := limit // graphs.nodes):
        raise SpecError(
            f"{draws:,} paths from each of {graphs.nodes:,} nodes is more than the limit of {limit:,} paths: "
            + (f"sample: {most} would fit" if most else "use fewer graphs"),
            ("explain", "sample"),
        )
    return sample_bags(graphs, depth, draws, np.random.default_rng([seed, depth]), emit)
