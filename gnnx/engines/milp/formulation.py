"""The node-by-node MILP: a graph's variables, each operation's encoding on them, and the goal."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.milp.layout import Layout
from gnnx.engines.problem import Problem
from gnnx.graphs.box import GraphBox
from gnnx.graphs.graph import Floats
from gnnx.linear.expression import Linear
from gnnx.linear.interval import ROUNDING, Interval
from gnnx.linear.program import Program
from gnnx.network.activations import Smooth
from gnnx.network.bounds import SpaceBounds
from gnnx.network.encoding import Bounded, MilpBuilder
from gnnx.network.goal import Goal
from gnnx.network.intervals import Spans, propagate
from gnnx.network.operations import Activate, Affine, Input, Operation, Rowwise
from gnnx.network.regions import RegionBounds
from gnnx.network.table import NodeTable

MOST_TABLE_ENTRIES = 300_000  # nodes times rows times width


@dataclass(frozen=True, eq=False)
class Blueprint:
    """What a formulation is built from. `spans` have one row, or in a region, one for each of an operation's.

    `leads` are the ranges of the goal's rows, and `rounding` is how far rounded coefficients may move the objective.
    """

    problem: Problem
    goal: Goal
    spans: Spans
    leads: Interval
    rounding: float
    bounds: SpaceBounds | None = None
    region: GraphBox | None = None

    @classmethod
    def textbook(cls, problem: Problem, goal: Goal) -> "Blueprint":
        spans = propagate(problem.network, problem.space)
        outputs = spans[problem.network.outputs]
        return cls(problem, goal, spans, outputs.times(goal.rows.T)[0], _rounding(goal, outputs.magnitude))

    @classmethod
    def whole(cls, problem: Problem, goal: Goal, clock: Clock | None = None) -> "Blueprint":
        """The one for the whole space. Under `auto` this may raise EmptySpaceError."""
        if problem.options.formulation == "textbook":
            return cls.textbook(problem, goal)
        bounds = SpaceBounds(problem.network, problem.space, clock)
        spans = {operation: span.overall[None] for operation, span in bounds.spans.items()}
        return cls(
            problem, goal, spans, bounds.leads(goal), _rounding(goal, bounds.sizes[problem.network.outputs]), bounds
        )

    @classmethod
    def within(cls, problem: Problem, goal: Goal, region: GraphBox) -> "Blueprint":
        bounds, outputs = RegionBounds(problem.network, problem.space, [region]), problem.network.outputs
        arcs = {"edge": region.surely.sum()}
        spans = {operation: span[0, : arcs.get(operation.level)] for operation, span in bounds.spans.items()}
        leads = spans[outputs].times(goal.rows.T)[0]
        return cls(problem, goal, spans, leads, _rounding(goal, bounds.sizes[outputs]), region=region)

    @property
    def tuned(self) -> bool:
        return self.bounds is not None or self.region is not None

    @property
    def table(self) -> NodeTable | None:
        """The table, if it is short enough to choose a row from at every node, and the nodes are all alike."""
        table, space = None if self.bounds is None else self.bounds.table, self.problem.space
        if table is None or not space.invariant:
            return None
        widest = max((values.size for values in table.values.values()), default=0)
        return table if space.nodes * widest <= MOST_TABLE_ENTRIES else None


def _rounding(goal: Goal, sizes: Floats) -> float:
    return ROUNDING * float((sizes @ np.abs(goal.rows).T).max())


class Formulation:
    """`objective` can reach the goal's value at every allowed graph, and exceeds it only within an enclosure.

    `knots` are the refined knots of some of the `enclosures`, by position. Raises TimeoutError once the clock runs out.
    """

    def __init__(
        self, blueprint: Blueprint, knots: Mapping[int, Floats] | None = None, clock: Clock | None = None
    ) -> None:
        self.blueprint, self.program = blueprint, Program()
        network, space, table, bounds = (
            blueprint.problem.network,
            blueprint.problem.space,
            blueprint.table,
            blueprint.bounds,
        )
        self._table = table
        possible = table.rows if table else bounds.degrees if bounds else None
        self.layout = Layout(self.program, space, blueprint.region, blueprint.tuned, possible)
        self._milp = MilpBuilder(self.program, self.layout, blueprint.tuned, knots or {}, self._outflow)
        self.enclosures = self._milp.enclosures
        self._values: dict[Operation, Bounded] = {}
        for operation in self._needed():
            if clock is not None and clock.expired:
                raise TimeoutError
            self._values[operation] = self._encoded(operation)
        self.outputs = self._values[network.outputs].value[0]
        self.objective = self._lead() - self._distance_cost() - self.layout.edges * blueprint.goal.edge_cost

    def _tabled(self, operation: Operation) -> bool:
        return self._table is not None and operation in self._table.values and not isinstance(operation, Input)

    def _needed(self) -> list[Operation]:
        """What the goal reads, short of what only the table's values are made from."""
        network = self.blueprint.problem.network
        needed = {network.outputs} if self.blueprint.goal.centre is None else set(network.ends)
        for operation in reversed(network.operations):
            if operation in needed and not self._tabled(operation):
                needed.update(operation.sources)
        return [operation for operation in network.operations if operation in needed]

    def _encoded(self, operation: Operation) -> Bounded:
        network, tabled = self.blueprint.problem.network, self._tabled(operation)
        inputs = [] if tabled else [self._values[source] for source in operation.sources]
        if tabled and self._table is not None and self.layout.chosen is not None:
            value = self.layout.chosen.times(self._table.values[operation])
        elif isinstance(operation, Rowwise) and not any(x.value.matrix.nnz for x in inputs):
            value = Linear.of(operation.apply(*(x.value.constant for x in inputs)))
        else:
            value = operation.encode(self._milp, *inputs)
        span = self.blueprint.spans[operation].spread(value.shape)
        if self.blueprint.tuned:
            span = self._narrowed(operation, Bounded(value, span), inputs)
        readers = network.readers[operation]
        if readers and not (len(readers) == 1 and isinstance(readers[0], Activate)):
            value = self._milp.shortened("unit", Bounded(value, span))
            if not tabled:
                self._limit_by_degree(operation, value)
        return Bounded(value, span)

    def _narrowed(self, operation: Operation, x: Bounded, inputs: list[Bounded]) -> Interval:
        """Each row's own range, which is narrower where the box makes constants of some of its inputs."""
        span = x.span.meet(x.value.span(Interval(self.program.lower, self.program.upper)))
        if inputs and isinstance(operation, Rowwise) and x.value.shape[0]:
            span = span.meet(operation.relax_rows(*(each.span for each in inputs)).span)
        return span

    def _limit_by_degree(self, operation: Operation, value: Linear) -> None:
        """A layer's output lies in the range of the degree that its node picks."""
        bounds = self.blueprint.bounds
        if bounds is None or operation.level != "node" or not bounds.space.invariant:
            return
        rectified = isinstance(operation, Activate) and not isinstance(operation.function, Smooth)
        if rectified or (isinstance(operation, Affine) and any(source.hop for source in operation.sources)):
            picks, degrees = self.layout.degrees
            span = bounds.spans[operation][np.searchsorted(bounds.degrees, degrees)]
            self.program.at_most(value, picks.times(span.upper))
            self.program.at_most(picks.times(span.lower), value)

    def _outflow(self, operation: Operation) -> Linear | None:
        """In an undirected graph a node sends its value once for each message that it gets. Its row says both."""
        table, chosen = self._table, self.layout.chosen
        if table is None or chosen is None or operation not in table.values or not self.layout.space.undirected:
            return None
        return chosen.times(table.rows.degrees[:, None] * table.values[operation])

    def _lead(self) -> Linear:
        """The least of the goal's rows. Maximising needs no selectors; `textbook` has them as the paper does."""
        program, rows, span = self.program, self.blueprint.goal.rows, self.blueprint.leads
        leads = self.outputs.times(rows.T)
        lead = program.variables("lead", span.lower.min(), span.upper.min(), lambda at: at(leads).min())
        program.at_most(lead, leads)
        if not self.blueprint.tuned:
            rival = program.binaries("rival", np.ones(len(rows)), lambda at: np.eye(len(rows))[at(leads).argmin()])
            program.equal(rival.sum(), 1.0)
            program.at_most(leads - (1.0 - rival) * (span.upper - span.lower.min()), lead)
        return lead

    def _distance_cost(self) -> Linear:
        """It is subtracted, so d >= x - c and d >= c - x are enough to make d = |x - c|."""
        goal, embedding = self.blueprint.goal, self.blueprint.problem.network.embedding
        if goal.centre is None or embedding is None:
            return Linear.of(0.0)
        value, span = self._values[embedding]
        offset, farthest = value - goal.centre, np.maximum(span.upper - goal.centre, goal.centre - span.lower)
        distance = self.program.variables("far", 0.0, farthest, lambda at: np.abs(at(offset)))
        self.program.at_most(offset, distance)
        self.program.at_most(offset * -1.0, distance)
        return distance.sum() * goal.distance_cost
