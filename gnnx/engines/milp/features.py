"""The variables of the nodes' features."""

import numpy as np

from gnnx.graphs.box import GraphBox
from gnnx.graphs.graph import Bools, Floats
from gnnx.graphs.space import Features
from gnnx.linear.expression import Linear
from gnnx.linear.program import Program


class FeatureVariables:
    """`values` has a row a node. `labels` and `types` are one-hot, and `bits` are the binaries that spell the values.

    If `listed`, each node `picks` its whole row from the alphabet. Otherwise it picks only its label, and a whole
    attribute is written in binary digits.
    """

    def __init__(self, program: Program, features: Features, box: GraphBox, listed: bool) -> None:
        self._program, self._box = program, box
        self._columns = np.ones(features.width, dtype=bool) if listed else ~features.attributes
        self._choices = features.alphabet() if listed else np.eye(features.width)[self._columns]
        self._gaps = (box.upper - box.lower) * ~self._columns
        self._powers = np.exp2(np.arange(int(self._gaps.max()).bit_length() if features.discrete else 0))
        self.picks = self._pick() if len(self._choices) else None
        digits = program.binaries(
            "x", self._powers <= self._gaps[..., None], lambda at: self._digits(at.graph.features)
        )
        if features.discrete:
            self.values = (digits * self._powers).sum(axis=2) + box.lower * ~self._columns
            program.at_most(self.values, box.upper * ~self._columns)
        else:
            lower, upper = (end * ~self._columns for end in (box.lower, box.upper))
            self.values = program.variables("x", lower, upper, lambda at: at.graph.features)
        if self.picks is not None:
            self.values += self.picks.times(self._choices)
        self.bits = Linear.join([digits] if self.picks is None else [digits, self.picks])
        self.labels = self.values[:, features.label_columns]
        self.types = Linear.of(np.ones((len(box.lower), 1)))
        if features.labels:
            self.types = self.labels.times(np.eye(features.types)[features.type_of_label])

    def bits_of(self, rows: Floats) -> Floats:
        """The `bits` of each graph in a stack of discrete features."""
        return np.hstack([part.reshape(len(rows), -1) for part in (self._digits(rows), self._picked(rows))])

    def _pick(self) -> Linear:
        lower, upper = self._box.lower[:, None], self._box.upper[:, None]
        allowed = ((lower <= self._choices) & (self._choices <= upper))[..., self._columns].all(axis=2)
        only = allowed & (allowed.sum(axis=1, keepdims=True) == 1)
        picks = self._program.variables("x", only, allowed, lambda at: self._picked(at.graph.features), True)
        self._program.equal(picks.sum(axis=1), 1.0)
        return picks

    def _picked(self, rows: Floats) -> Bools:
        return np.asarray((rows[..., None, self._columns] == self._choices[:, self._columns]).all(axis=-1))

    def _digits(self, rows: Floats) -> Floats:
        return ((rows - self._box.lower) * ~self._columns)[..., None] // self._powers % 2
