"""The MILP that finishes a subproblem: a whole count for each neighbourhood that is left, and the head exactly."""

import numpy as np
import pulp

from gnnx.engines.counting import balance
from gnnx.engines.counting.pricing import Catalogue
from gnnx.engines.counting.rows import HeadRows
from gnnx.engines.counting.subproblem import Subproblem
from gnnx.engines.solvers.base import Values
from gnnx.graphs.graph import Floats, Ints


class CountingModel:
    """Every graph of the subproblem that holds only the catalogue's neighbourhoods is a solution, with its own score as objective."""

    def __init__(self, catalogue: Catalogue, subproblem: Subproblem, rows: HeadRows) -> None:
        self.model = pulp.LpProblem("counting")
        self.hoods, self.colouring, self.nodes = catalogue.hoods, catalogue.table.colouring, catalogue.table.nodes
        self._names = 0
        self.counts = [self._variable(0, self.nodes) for _ in range(len(catalogue.hoods))]
        self.objective = self._head(catalogue, subproblem, rows)
        self._groups(subproblem)
        self._edges()
        self._presence()

    def read(self, values: Values) -> Ints:
        return np.array([round(values[count.name]) for count in self.counts])

    def exclude(self, counts: Ints) -> None:
        """Cut off these counts. Any others have the same sum, so they are lower somewhere."""
        lower = []
        for hood in np.flatnonzero(counts):
            lower.append(self._variable(0, 1))
            self.model += self.counts[hood] + int(self.nodes + 1 - counts[hood]) * lower[-1] <= self.nodes
        self.model += pulp.lpSum(lower) >= 1

    def _head(self, catalogue: Catalogue, subproblem: Subproblem, rows: HeadRows) -> pulp.LpAffineExpression:
        variables = [self._variable(*ends, pulp.LpContinuous) for ends in zip(rows.least, rows.most, strict=True)]
        for row, low, high in zip(
            np.hstack([rows.terms @ catalogue.terms.T, rows.variables]), rows.lower, rows.upper, strict=True
        ):
            self._constrain(_sum([*self.counts, *variables], row), low, high)
        units = len(subproblem.lower)
        for unit in np.flatnonzero((subproblem.lower < 0) & (subproblem.upper > 0)):
            before, after, on = variables[unit], variables[units + unit], self._variable(0, 1)
            self.model += after <= float(subproblem.upper[unit]) * on
            self.model += after <= before - float(subproblem.lower[unit]) * (1 - on)
        return pulp.LpAffineExpression(variables[-1])

    def _groups(self, subproblem: Subproblem) -> None:
        self.model += pulp.lpSum(self.counts) == self.nodes
        for group, (least, most) in subproblem.counts.items():
            if (least, most) != (0, self.nodes):
                inside = (self.colouring.groups[:, self.hoods.centre] == group).any(axis=0)
                self._constrain(_sum(self.counts, inside * 1.0), least, most)

    def _edges(self) -> None:
        """Edges between two colours are seen alike from both, and those within a colour have two ends."""
        family = (len(self.colouring.groups) - 1,) * 2
        keys = np.unique(balance.entries(self.colouring, self.hoods, family)[0])
        for row in balance.matrix(self.colouring, self.hoods, keys, [family]).toarray():
            self.model += _sum(self.counts, row) == 0
        inner = (self.hoods.around == self.hoods.members[:, :1]).sum(axis=1)
        for colour in np.unique(self.hoods.centre[inner % 2 == 1]):
            self.model += _sum(self.counts, (self.hoods.centre == colour) * inner % 2) == 2 * self._variable(
                0, self.nodes
            )

    def _presence(self) -> None:
        """A neighbourhood that holds m nodes of one colour needs m nodes of that colour to exist."""
        for colour in np.unique(self.hoods.members[self.hoods.members >= 0]):
            held = (self.hoods.members == colour).sum(axis=1)
            total = _sum(self.counts, (self.hoods.centre == colour) * 1.0)
            for size in np.unique(held[held > 1]).tolist():
                enough = self._variable(0, 1)
                self.model += total >= size * enough
                self.model += _sum(self.counts, (held >= size) * 1.0) <= self.nodes * enough

    def _variable(self, least: float, most: float, category: str = pulp.LpInteger) -> pulp.LpVariable:
        self._names += 1
        return self.model.add_variable(f"v{self._names}", float(least), float(most), category)

    def _constrain(self, expression: pulp.LpAffineExpression, least: float, most: float) -> None:
        if least == most:
            self.model += expression == float(least)
            return
        if least > -np.inf:
            self.model += expression >= float(least)
        if most < np.inf:
            self.model += expression <= float(most)


def _sum(variables: list[pulp.LpVariable], weights: Floats) -> pulp.LpAffineExpression:
    return pulp.LpAffineExpression([(variables[index], float(weights[index])) for index in np.flatnonzero(weights)])
