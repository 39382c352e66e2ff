"""A dataset's graphs as results write them."""

from gnnx.data.dataset import Dataset
from gnnx.results.graph import ResultGraph


def real_graph(dataset: Dataset, row: int) -> ResultGraph:
    types = None if dataset.feature_kind == "mixed" else dataset.node_types
    graph = ResultGraph.from_graph(dataset.graph(row), types, dataset.undirected, dataset.edge_types)
    if dataset.smiles is not None:
        graph.smiles = dataset.smiles[row]
    attributes = dataset.edge_features is not None and (dataset.encoder is None or dataset.encoder.edges is None)
    if dataset.feature_kind == "categorical" or attributes or dataset.feature_kind == "molecular" or dataset.flat:
        graph.use_rows(dataset.take([row]), dataset.flat)
    return graph
