"""Scores once the graphs of a batch that are the same input to a model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gnnx.engines.listing.scoring import batch_nodes
from gnnx.engines.sharing.colours import Colouring
from gnnx.graphs.batch import Batch, Rows, Scorer
from gnnx.graphs.graph import Floats, Ints


def distinct(scorer: Scorer, node_inputs: Sequence[int], edge_inputs: Sequence[int]) -> Scorer:
    """Labels with the same entry are the same input. The scorer is returned as it is if none are."""
    if hasattr(getattr(scorer, "scorer", scorer), "screen"):  # a GPU is quicker than the comparing
        return scorer
    repeats = any(len(set(inputs)) < len(inputs) for inputs in (node_inputs, edge_inputs))
    return DistinctScorer(scorer, tuple(node_inputs), tuple(edge_inputs)) if repeats else scorer


@dataclass(frozen=True, eq=False)
class DistinctScorer:
    """For batches of graphs of one size, whose rows are one-hot labels. Only equal numberings are found."""

    scorer: Scorer
    node_inputs: tuple[int, ...]
    edge_inputs: tuple[int, ...]

    @property
    def classes(self) -> int:
        return self.scorer.classes

    @property
    def batch_nodes(self) -> int:
        return batch_nodes(self.scorer)

    def __call__(self, batch: Batch) -> tuple[Floats, Floats]:
        size = int(batch.node_ptr[1])
        keys = np.zeros((len(batch) * size, size + 1), dtype=np.int32)
        keys[:, size] = _inputs(batch.nodes, self.node_inputs)
        marks = 1 if batch.edges is None else 1 + _inputs(batch.edges, self.edge_inputs)
        keys[batch.arcs[0], batch.arcs[1] % size] = marks
        same = Colouring.by_row(keys.reshape(len(batch), -1))
        kept = np.zeros(len(batch), dtype=bool)
        kept[same.firsts] = True
        nodes = kept[batch.owner]
        arcs = nodes[batch.arcs[0]]
        edges = None if batch.edges is None else Rows(batch.edges.table, batch.edges.labels[arcs])
        rows, ends = Rows(batch.nodes.table, batch.nodes.labels[nodes]), (np.cumsum(nodes) - 1)[batch.arcs[:, arcs]]
        outputs, embeddings = self.scorer(Batch(batch.node_ptr[: len(same) + 1], rows, ends, edges))
        return outputs[same.of], embeddings[same.of]


def _inputs(rows: Rows, inputs: tuple[int, ...]) -> Ints:
    return np.take(inputs, rows.table.argmax(axis=1))[rows.labels] if inputs else rows.labels
