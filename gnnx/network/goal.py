"""What is maximised, as a function of a network's outputs."""

from dataclasses import dataclass

import numpy as np

from gnnx.graphs.graph import Floats, Ints
from gnnx.linear.interval import Interval


@dataclass(frozen=True, eq=False)
class Goal:
    """Maximise `min(rows @ logits) - edge_cost * edges - distance_cost * |embedding - centre|_1`.

    The margin has one row for each rival class; a logit or a weighted sum has one row. `edge_cost` may have
    either sign, `distance_cost` is never negative, and `centre` is set whenever it is positive.
    """

    target: str
    rows: Floats
    edge_cost: float = 0.0
    distance_cost: float = 0.0
    centre: Floats | None = None

    @classmethod
    def margin(cls, target: str, index: int, classes: int) -> "Goal":
        identity = np.eye(classes)
        return cls(target, identity[index] - np.delete(identity, index, axis=0))

    def value(self, logits: Floats, embedding: Floats, edges: Ints | int) -> Floats:
        """The objective of one graph, or of each in a stack."""
        value = (logits @ self.rows.T).min(axis=-1) - self.edge_cost * edges
        if self.centre is not None:
            value = value - self.distance_cost * np.abs(embedding - self.centre).sum(axis=-1)
        return value

    def least_distance_cost(self, embedding: Interval) -> Floats:
        """The least that the distance term can cost in a box of embeddings, or in each of a stack."""
        if self.centre is None:
            return np.zeros(embedding.lower.shape[:-1])
        nearest = np.clip(self.centre, embedding.lower, embedding.upper)
        return self.distance_cost * np.abs(nearest - self.centre).sum(axis=-1)
