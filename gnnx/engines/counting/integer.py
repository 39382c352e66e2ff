"""The MILP that finishes a subproblem: a whole count for each neighbourhood that is left, and the head exactly.

A ReLU y of a pre-activation z in [l, u] gets a binary b and the big-M rows `y <= u b` and `y <= z - l (1 - b)`, beside
the triangle's `y >= 0` and `y >= z`.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from gnnx.engines.counting import balance
from gnnx.engines.counting.pricing import ColumnPool
from gnnx.engines.counting.rows import HeadRows
from gnnx.engines.counting.subproblem import Subproblem
from gnnx.graphs.graph import Floats, Ints
from gnnx.linear.expression import Linear
from gnnx.linear.program import Program


class CountingModel:
    """Every graph of the subproblem that holds only the pool's neighbourhoods is a solution, at its own score.

    The rows are gathered as dense blocks, each a map from the first of a run of variables to their coefficients.
    """

    def __init__(self, pool: ColumnPool, subproblem: Subproblem, rows: HeadRows) -> None:
        self.program, self.hoods = Program(), pool.hoods
        self.scheme, self.nodes = pool.table.scheme, pool.table.nodes
        self._bounds = np.zeros((3, 0))  # each variable's least, its most, and whether it is whole
        self._blocks: list[tuple[dict[int, Floats], ArrayLike, ArrayLike]] = []
        self._variables(np.zeros(len(self.hoods)), self.nodes)
        objective = self._head(pool.terms, subproblem, rows)
        self._groups(subproblem)
        self._edges()
        self._presence()
        variables = self._build()
        self.counts, self.objective = variables[: len(self.hoods)], variables[objective] * rows.unit

    def read(self, values: Floats) -> Ints:
        return self.counts.at(values).round().astype(np.int64)

    def exclude(self, counts: Ints) -> None:
        """Cut off these counts. Any others have the same sum, so they are lower somewhere."""
        used = np.flatnonzero(counts)
        lower = self.program.binaries("lower", np.ones(len(used)))
        self.program.between(-np.inf, self.counts[used] + lower * (self.nodes + 1 - counts[used]), self.nodes)
        self.program.between(1.0, lower.sum(), np.inf)

    def _head(self, terms: Floats, subproblem: Subproblem, rows: HeadRows) -> int:
        """Returns the objective's variable."""
        units, place = len(subproblem.lower), np.arange(len(rows.least))
        first = self._variables(rows.least, rows.most, whole=(place >= 2 * units) & (place < place[-1]))
        self._blocks.append(({0: rows.terms @ terms.T, first: rows.variables}, rows.lower, rows.upper))
        undecided = np.flatnonzero((subproblem.lower < 0) & (subproblem.upper > 0))
        on, variable = self._variables(np.zeros(len(undecided)), 1), np.eye(len(place))
        before, after = variable[undecided], variable[units + undecided]
        low, high = rows.least[undecided], rows.most[undecided]
        self._blocks.append(({first: after, on: -np.diag(high)}, -np.inf, 0.0))
        self._blocks.append(({first: after - before, on: -np.diag(low)}, -np.inf, -low))
        return first + len(place) - 1

    def _groups(self, subproblem: Subproblem) -> None:
        self._blocks.append(({0: np.ones((1, len(self.hoods)))}, self.nodes, self.nodes))
        groups, ranges = np.array(list(subproblem.counts)), np.array(list(subproblem.counts.values()))
        inside = (self.scheme.groups[:, self.hoods.centre] == groups[:, None, None]).any(axis=1)
        limited = (ranges != (0, self.nodes)).any(axis=1)
        self._blocks.append(({0: inside[limited]}, ranges[limited, 0], ranges[limited, 1]))

    def _edges(self) -> None:
        """Edges between two colours are seen alike from both, and those within a colour have two ends."""
        scheme, family = self.scheme, (len(self.scheme.groups) - 1,) * 2
        keys = np.setdiff1d(balance.entries(scheme, self.hoods, [family])[0], [-1])
        self._blocks.append(({0: balance.matrix(scheme, self.hoods, keys, [family])}, 0.0, 0.0))
        hood, own, other, edge = scheme.arcs(self.hoods)
        sorts, row = np.unique((own * scheme.edge_types + edge)[own == other], return_inverse=True)
        ends = np.zeros((len(sorts), len(self.hoods)))
        np.add.at(ends, (row, hood[own == other]), 1.0)
        odd = (ends % 2)[(ends % 2).any(axis=1)]
        self._blocks.append(({0: odd, self._variables(np.zeros(len(odd)), self.nodes): -2 * np.eye(len(odd))}, 0, 0))

    def _presence(self) -> None:
        """A neighbourhood that holds m nodes of one colour needs m nodes of that colour to exist."""
        members = self.hoods.members
        colours = np.unique(members[members >= 0])
        held = (members == colours[:, None, None]).sum(axis=2)
        colour, size = np.unique(np.stack([np.nonzero(held > 1)[0], held[held > 1]]), axis=1)
        enough = self._variables(np.zeros(len(size)), 1)
        self._blocks.append(({0: self.hoods.centre == colours[colour, None], enough: -np.diag(size)}, 0.0, np.inf))
        self._blocks.append(({0: held[colour] >= size[:, None], enough: -self.nodes * np.eye(len(size))}, -np.inf, 0.0))

    def _variables(self, least: ArrayLike, most: ArrayLike, whole: ArrayLike = True) -> int:
        """Returns the first of them."""
        first = self._bounds.shape[1]
        self._bounds = np.hstack([self._bounds, np.broadcast_arrays(least, most, whole)])
        return first

    def _build(self) -> Linear:
        least, most, whole = self._bounds
        variables, parts = self.program.variables("v", least, most, integer=whole), []
        for runs, lower, upper in self._blocks:
            part = np.zeros((len(next(iter(runs.values()))), len(least) + 2))
            for first, coefficients in runs.items():
                part[:, first : first + coefficients.shape[1]] += coefficients
            part[:, -2], part[:, -1] = lower, upper
            parts.append(part)
        rows = np.vstack(parts)
        totals = Linear(sparse.csr_array(rows[:, :-2]) @ variables.matrix, rows[:, :-2] @ variables.constant)
        self.program.between(rows[:, -2], totals, rows[:, -1])
        return variables
