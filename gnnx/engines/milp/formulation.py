"""The node-by-node MILP: a graph's variables, the network on them, and the goal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gnnx.engines.milp import encodings
from gnnx.engines.milp.enclosure import Enclosure, enclose
from gnnx.engines.milp.layout import Layout
from gnnx.engines.problem import Problem
from gnnx.graphs.graph import Floats, Ints
from gnnx.linear.expression import Linear
from gnnx.linear.interval import Interval
from gnnx.linear.program import Point, Program
from gnnx.network import intervals
from gnnx.network.bounds import Ranges, overall
from gnnx.network.goal import Goal
from gnnx.network.intervals import Stack
from gnnx.network.layers import LEAKY_SLOPE, SMOOTH, Layer, Pool
from gnnx.network.lines import image
from gnnx.network.regions import Region
from gnnx.network.table import Table

MOST_TABLE_ENTRIES = 300_000  # nodes times rows times width


@dataclass(frozen=True, eq=False)
class Plan:
    """What a formulation is built from. The body's ranges hold for every node, or have a row for each."""

    problem: Problem
    goal: Goal
    body: Stack
    head: Stack
    ranges: Ranges | None = None
    region: Region | None = None

    @classmethod
    def textbook(cls, problem: Problem, goal: Goal) -> "Plan":
        return cls(problem, goal, *intervals.propagate(problem.network, problem.space))

    @classmethod
    def whole(cls, problem: Problem, goal: Goal) -> "Plan":
        """The plan for the whole space. Under `auto` this may raise EmptySpaceError."""
        if problem.options.formulation == "textbook":
            return cls.textbook(problem, goal)
        ranges = Ranges(problem.network, problem.space)
        body = Stack([overall(span) for span in ranges.body.before], [overall(span) for span in ranges.body.states])
        return cls(problem, goal, body, ranges.head.stack, ranges)

    @property
    def tuned(self) -> bool:
        return self.ranges is not None or self.region is not None

    @property
    def table(self) -> Table | None:
        """The table, if it is short enough to choose a row from at every node."""
        table = None if self.ranges is None else self.ranges.table
        if table is None:
            return None
        return table if self.problem.space.nodes * table.states[-1].size <= MOST_TABLE_ENTRIES else None


class Formulation:
    """`objective` can reach the goal's value at every allowed graph, and exceeds it only within an enclosure.

    `knots` are the refined knots of some of the `enclosures`, by position.
    """

    def __init__(self, plan: Plan, knots: Mapping[int, Floats] | None = None) -> None:
        self.plan, self.program, self._knots = plan, Program(), knots or {}
        network, space = plan.problem.network, plan.problem.space
        self._table = plan.table
        self.layout = Layout(self.program, space, plan.region, plan.tuned, lettered=self._table is not None)
        self.enclosures: list[Enclosure] = []
        self._degrees = plan.ranges.degrees if plan.ranges else np.arange(space.nodes + space.self_loops)
        self._states = [self.layout.features]
        if self._table is not None:
            self._tabulate(self._table)
        self._extend(network.body, plan.body, self._states)
        pooled = Linear.join([self._pool(pool) for pool in network.pools])
        head = [self.program.define("pool", pooled, plan.head.states[0])]
        self._extend(network.head, plan.head, head)
        self.logits = head[-1]
        self.objective = self._lead() - self._distance_cost(head[0]) - self.layout.edges * plan.goal.edge_cost

    def _extend(self, layers: Sequence[Layer], spans: Stack, states: list[Linear]) -> None:
        for index in range(len(states) - 1, len(layers)):
            layer = layers[index]
            before = states[index].times(layer.weight) + layer.bias
            if layer.messages is not None:
                before += self._aggregate(index, layer.messages.aggregation).times(layer.messages.weight)
            after = self._activate(layer, before, spans.before[index])
            if self.plan.ranges and spans is self.plan.body:
                by_degree = image(layer.activation, self.plan.ranges.body.before[index])
                if layer.activation not in SMOOTH:
                    self.program.at_most(after, self._heard.times(by_degree.upper))
                    self.program.at_most(self._heard.times(by_degree.lower), after)
            states.append(after if layer.skip is None else after + states[layer.skip])

    def _activate(self, layer: Layer, before: Linear, span: Interval) -> Linear:
        if layer.activation == "none":
            return self.program.define("unit", before, span)
        if layer.activation not in SMOOTH:
            leak = LEAKY_SLOPE if layer.activation == "leaky_relu" else 0.0
            return encodings.rectify(self.program, before, span, leak, self.plan.tuned)
        enclosure = enclose(self.program, layer.activation, before, span, self._knots.get(len(self.enclosures)))
        self.enclosures.append(enclosure)
        return self.program.define("unit", enclosure.after.reshape(*before.shape), image(layer.activation, span))

    @cached_property
    def _chosen(self) -> Linear:
        """Each node's row of the table."""
        table, letters = self._table, self.layout.letters
        assert table is not None and letters is not None
        own = np.eye(letters.shape[1])[table.own]
        heard = self._sum(letters, Interval(np.zeros(1), np.ones(1)), *self.layout.pairs, one_hot=True)

        def rule(at: Point) -> Floats:
            return (at(letters) @ own.T) * (at(heard)[:, None] == table.heard).all(axis=2)

        chosen = self.program.binaries("kind", np.ones((letters.shape[0], len(own))), rule)
        self.program.equal(chosen.times(own), letters)
        self.program.equal(chosen.times(table.heard), heard)
        return chosen

    def _tabulate(self, table: Table) -> None:
        for values, span in zip(table.states[1:], self.plan.body.states[1:], strict=False):
            self._states.append(self.program.define("unit", self._chosen.times(values), span))

    @cached_property
    def _heard(self) -> Linear:
        """For each node, which of `_degrees` is its number of messages."""
        if self._table is not None:
            rows = self._chosen.times(self._table.degrees[:, None] == self._degrees)
            picked = self.program.binaries("degree", np.ones(rows.shape), lambda at: at(rows))
            self.program.equal(picked, rows)
            return picked
        return self._pick(self.layout.adjacency.sum(axis=0), self._degrees)

    @cached_property
    def _gcn_sizes(self) -> tuple[Linear, Ints]:
        """The same with each node given exactly one loop, and the values picked from."""
        space = self.plan.problem.space
        if not space.self_loops:
            return self._heard, self._degrees + 1
        sizes = np.arange(1, min(self._degrees.max() + 1, space.nodes) + 1)
        return self._pick((self.layout.adjacency * (1.0 - np.eye(space.nodes))).sum(axis=0) + 1.0, sizes), sizes

    def _pick(self, counts: Linear, values: Ints) -> Linear:
        if not counts.matrix.nnz:
            return Linear.of(counts.constant[:, None] == values)
        shape = (*counts.shape, len(values))
        picked = self.program.binaries("degree", np.ones(shape), lambda at: at(counts)[:, None] == values)
        self.program.equal(picked.sum(axis=1), 1.0)
        self.program.equal((picked * values).sum(axis=1), counts)
        return picked

    def _aggregate(self, index: int, aggregation: str) -> Linear:
        x, (senders, receivers) = self._states[index], self.layout.pairs
        span = _spread(self.plan.body.states[index], x.shape)
        if aggregation == "gcn":
            return self._gcn(x, span)
        if aggregation == "max":
            filled = self._heard.times((self._degrees > 0)[:, None])[:, 0]
            present = self.layout.adjacency[senders, receivers]
            return encodings.maximum(self.program, x[senders], _rows(span, senders), receivers, present, filled)
        one_hot = self.plan.tuned and index == 0 and self.plan.problem.space.features.kind == "one-hot"
        total = self._sum(x, span, senders, receivers, one_hot, self._outflow(index))
        if aggregation == "sum":
            return total
        each, count = overall(span), self._degrees[:, None]
        sums = Interval(count * each.lower, count * each.upper)
        return encodings.rescale(self.program, total, self._heard, sums, 1.0 / np.maximum(self._degrees, 1))

    def _outflow(self, index: int) -> Linear | None:
        """All that each node sends, where its row of the table says so."""
        table = self._table
        if table is None or index >= len(table.states) or not self.plan.problem.space.undirected:
            return None
        return self._chosen.times(table.degrees[:, None] * table.states[index])

    def _sum(
        self, x: Linear, span: Interval, senders: Ints, receivers: Ints, one_hot: bool, outflow: Linear | None = None
    ) -> Linear:
        gates, nodes = self.layout.adjacency[senders, receivers], x.shape[0]
        span = _spread(span, x.shape)
        sent = encodings.product(self.program, gates, x[senders], _rows(span, senders))
        if one_hot:
            self.program.equal(sent.sum(axis=1), gates)
        if outflow is not None:
            self.program.equal(sent.grouped(senders, nodes), outflow)
        most = np.bincount(receivers).max(initial=0)
        return self.program.define("sum", sent.grouped(receivers, nodes), overall(span).scaled(0, most))

    def _gcn(self, x: Linear, span: Interval) -> Linear:
        picked, sizes = self._gcn_sizes
        factors: Floats = 1 / np.sqrt(sizes)
        sent = encodings.rescale(self.program, x, picked, _rows(span, np.s_[:, None]), factors)
        each = overall(span).scaled(factors.min(), factors.max())
        if picked.matrix.nnz:
            sent = self.program.define("sent", sent, each)
        senders, receivers = self.layout.pairs
        apart = senders != receivers
        total = sent + self._sum(sent, each, senders[apart], receivers[apart], one_hot=False)
        sums = Interval(sizes[:, None] * each.lower, sizes[:, None] * each.upper)
        return encodings.rescale(self.program, total, picked, sums, factors)

    def _pool(self, pool: Pool) -> Linear:
        x = self._states[pool.state]
        nodes = x.shape[0]
        if pool.reducer != "max":
            return x.sum(axis=0) * (1.0 if pool.reducer == "sum" else 1.0 / nodes)
        span, together = self.plan.body.states[pool.state], np.zeros(nodes, dtype=np.int64)
        return encodings.maximum(self.program, x, span, together, Linear.of(np.ones(nodes)), Linear.of([1.0]))

    def _lead(self) -> Linear:
        """The least of the goal's rows. Maximising needs no selectors; `textbook` has them as the paper does."""
        program, rows = self.program, self.plan.goal.rows
        leads, span = self.logits.times(rows.T), self.plan.head.states[-1].times(rows.T)
        lead = program.variables("lead", span.lower.min(), span.upper.min(), lambda at: at(leads).min())
        program.at_most(lead, leads)
        if not self.plan.tuned:
            rival = program.binaries("rival", np.ones(len(rows)), lambda at: np.eye(len(rows))[at(leads).argmin()])
            program.equal(rival.sum(), 1.0)
            program.at_most(leads - (1.0 - rival) * (span.upper - span.lower.min()), lead)
        return lead

    def _distance_cost(self, embedding: Linear) -> Linear:
        goal, span = self.plan.goal, self.plan.head.states[0]
        if goal.centre is None:
            return Linear.of(0.0)
        offset, farthest = embedding - goal.centre, np.maximum(span.upper - goal.centre, goal.centre - span.lower)
        distance = self.program.variables("far", 0.0, farthest, lambda at: np.abs(at(offset)))
        self.program.at_most(offset, distance)
        self.program.at_most(offset * -1.0, distance)
        return distance.sum() * goal.distance_cost


def _spread(span: Interval, shape: tuple[int, ...]) -> Interval:
    return Interval(np.broadcast_to(span.lower, shape), np.broadcast_to(span.upper, shape))


def _rows(span: Interval, index: Ints | tuple[slice, None]) -> Interval:
    return Interval(span.lower[index], span.upper[index])
