"""Whether a graph is unlike a class's training graphs, in its degrees, its node types or its embedding."""

import numpy as np
from scipy.spatial.distance import cdist

from gnnx.data.dataset import Dataset
from gnnx.graphs.graph import Floats, Graph, Ints

SHARE_SLACK = 0.25  # by how much a type's share of the nodes may pass the largest share seen
SPACING_QUANTILE = 0.99
SPACING_FACTOR = 1.5
RADIUS_SHARE = 0.25  # the least reach, in radii of the class, for datasets that repeat their graphs
SPACING_SAMPLE = 500


class Distribution:
    """What the graphs `rows` of a dataset have in common. `embeddings` has a row for every graph of the dataset."""

    def __init__(self, dataset: Dataset, embeddings: Floats, rows: Ints) -> None:
        self.names, self.embeddings = dataset.node_types, embeddings[rows]
        kinds = len(self.names or "1")
        inside = np.isin(dataset.batch, rows)
        self.degrees = np.full(kinds, -1)
        np.maximum.at(self.degrees, dataset.types[inside], dataset.degrees[inside])
        counts = np.bincount(dataset.batch * kinds + dataset.types, minlength=len(dataset) * kinds).reshape(-1, kinds)
        self.shares = (counts[rows] / dataset.sizes[rows, None]).max(axis=0)
        self.reach = _reach(self.embeddings) if embeddings.shape[1] else np.inf

    def surprises(self, graph: Graph, embedding: Floats, types: Ints | None) -> list[str]:
        """Each way in which the graph is unlike them, in words. `types` has its nodes' types, if they have any."""
        found = [] if types is None else self._by_type(graph, types)
        if types is None and graph.degrees.max() > self.degrees.max():
            found.append(f"a node has {graph.degrees.max()} neighbours, against at most {self.degrees.max()} there")
        distance = np.linalg.norm(self.embeddings - embedding, axis=1).min()
        if distance > self.reach + 1e-9:
            found.append(f"its embedding is {distance:.3g} from the nearest of them, where {self.reach:.3g} is far")
        return found

    def _by_type(self, graph: Graph, types: Ints) -> list[str]:
        found = []
        for kind in np.unique(types):
            name, degree, share = (self.names or ())[kind], graph.degrees[types == kind].max(), np.mean(types == kind)
            if self.degrees[kind] < 0:
                found.append(f"none of them has a node of type {name}")
                continue
            if degree > self.degrees[kind]:
                found.append(
                    f"a node of type {name} has {degree} neighbours, against at most {self.degrees[kind]} there"
                )
            if share > self.shares[kind] + SHARE_SLACK:
                found.append(f"{share:.0%} of its nodes are {name}, against at most {self.shares[kind]:.0%} there")
        return found


def _reach(embeddings: Floats) -> float:
    """How far from the nearest of these an embedding may be and still be like them."""
    sample = embeddings[:: max(1, len(embeddings) // SPACING_SAMPLE)]
    spacing = np.partition(cdist(sample, embeddings), 1, axis=1)[:, 1] if len(embeddings) > 1 else np.inf
    radius = np.sqrt(embeddings.var(axis=0).sum())
    return float(max(SPACING_FACTOR * np.quantile(spacing, SPACING_QUANTILE, method="higher"), RADIUS_SHARE * radius))
