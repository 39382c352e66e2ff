"""What an operation is given to state itself in a MILP, and the products that several of them need.

Every encoding takes ranges that hold on all allowed graphs. They are its big-Ms.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from gnnx.graphs.box import GraphBox
from gnnx.graphs.graph import Bools, Floats, Ints
from gnnx.graphs.space import GraphSpace
from gnnx.linear.expression import Linear
from gnnx.linear.interval import Interval

if TYPE_CHECKING:
    from gnnx.linear.program import Program
    from gnnx.network.enclosure import Enclosure
    from gnnx.network.operations import Operation

SHORT = 3  # an expression of this many variables is used as it is

# Sizes are in entries. A coefficient is one, and a row or a variable is five, which is how they weigh in memory.
PRODUCT, PART, UNIT, ENCLOSURE = 35, 20, 40, 130


class Counts(NamedTuple):
    """What the size of an encoding depends on. `rows` is the operation's own number of them."""

    rows: int
    nodes: int
    arcs: int
    degrees: int


class Bounded(NamedTuple):
    """Expressions of shape (row, column), and a range for each."""

    value: Linear
    span: Interval

    def rows(self, index: Ints) -> "Bounded":
        return Bounded(self.value[index], self.span[index])


class Choice(NamedTuple):
    """Row v has the value `values[d]` for the one d with `picks[v, d] == 1`."""

    picks: Linear
    values: Ints


class GraphVariables(Protocol):
    """The graph in a MILP. An edge value has a row for each of the `pairs`, whether or not its gate is open."""

    space: GraphSpace
    box: GraphBox
    features: Linear
    pairs: tuple[Ints, Ints]  # the sender and the receiver of every arc that there may be
    gates: Linear  # whether each is there
    marks: Linear  # its one-hot label, or zeros if it is not there

    @property
    def degrees(self) -> Choice:
        """How many messages each node receives."""

    @property
    def looped_degrees(self) -> Choice:
        """The same once each node is given exactly one loop."""


@dataclass(eq=False)
class MilpBuilder:
    """A MILP on its way through a network. Unless `tuned`, it is the paper's: every ReLU takes a binary.

    `knots` are the refined knots of some of the `enclosures`, by position. `outflow` gives the sum of all that each
    node sends of a value, where that is known to be linear.
    """

    program: "Program"
    graph: GraphVariables
    tuned: bool
    knots: Mapping[int, Floats]
    outflow: Callable[["Operation"], Linear | None]
    enclosures: list["Enclosure"] = field(default_factory=list)

    def shortened(self, role: str, x: Bounded, where: Bools | bool = True) -> Linear:
        """x with a variable in place of each long expression, which keeps later rows sparse. Zero outside `where`."""
        long = (x.value.lengths > SHORT) & where
        kept = x.value * (~long & where)
        return kept + self.program.define(role, x.value, x.span, where=long) if long.any() else kept

    def product(self, gate: Linear, x: Bounded) -> Linear:
        """y = g x, for a gate g of 0 or 1 a row and l <= x <= u, by McCormick's inequalities:

            l g <= y <= u g        x - u (1 - g) <= y <= x - l (1 - g)

        At g = 0 the first pair gives y = 0, at g = 1 the second gives y = x, and the other pair is then slack.
        """
        program, gate, (value, span) = self.program, gate[:, None], x
        both = (gate.lengths > 0) & (value.lengths > 0)
        plain = (value * gate.constant + gate * value.constant - gate.constant * value.constant) * ~both
        if not both.any():
            return plain
        low, high = np.minimum(span.lower, 0.0) * both, np.maximum(span.upper, 0.0) * both
        y = program.variables("msg", low, high, lambda at: at(gate) * at(value))
        program.at_most((y - gate * span.upper)[both], 0.0)
        program.at_most((gate * span.lower - y)[both], 0.0)
        program.at_most((y - value + (1.0 - gate) * span.lower)[both], 0.0)
        program.at_most((value - (1.0 - gate) * span.upper - y)[both], 0.0)
        return y + plain

    def rescaled(self, x: Linear, picks: Linear, spans: Interval, factors: Floats) -> Linear:
        """Row v of x times `factors[d]`, for the d that `picks[v]` picks. `spans[v, d]` is then the row's range.

        This is the convex hull of the cases: x = sum(x_d) with l_d p_d <= x_d <= u_d p_d, so only the picked part is
        not zero, and the result is sum(factors[d] x_d).
        """
        if not picks.matrix.nnz:
            return x * (picks.constant @ factors)[:, None]
        picked = picks[:, :, None]
        spans, possible = spans.spread((*picks.shape, x.shape[1])), (picked.lengths > 0) | (picked.constant > 0)
        low, high = np.minimum(spans.lower, 0.0) * possible, np.maximum(spans.upper, 0.0) * possible
        parts = self.program.variables("part", low, high, lambda at: at(picked) * at(x)[:, None])
        self.program.at_most(parts, picked * spans.upper)
        self.program.at_most(picked * spans.lower, parts)
        self.program.equal(parts.sum(axis=1), x)
        return (parts * factors[:, None]).sum(axis=1)
