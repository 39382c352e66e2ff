"""Bounds that hold for every graph of a space, at a cost that hardly depends on its size.

Nodes are told apart only by how many messages they receive. A linear function of a node's state is carried back
through the layers, along straight lines around each activation, until it meets the table or the features.
"""

import math
from functools import partial

import numpy as np

from gnnx.engines.problem import Problem
from gnnx.graphs.graph import Floats
from gnnx.graphs.space import GraphSpace
from gnnx.linear.interval import Interval
from gnnx.network.goal import Goal
from gnnx.network.intervals import Stack
from gnnx.network.layers import Messages, Network
from gnnx.network.lines import Head, Lines, box_support, enclose, extent, image, meet
from gnnx.network.table import message_counts, tabulate, usable_types

WORK = 2e9  # multiplications, which decide how far back a function is carried and how long a table may be
MOST_ROWS = 30_000
MOST_REACH = 4

Directions = dict[int, Floats]
"""Linear functions of one node, a row each, as their coefficients on some of the body's states."""


class EmptySpaceError(Exception):
    """The constraints plainly leave no graph."""


class Ranges:
    """The ranges in a network over a space. Those of the `body` have a row for each of `degrees`, in messages."""

    def __init__(self, network: Network, space: GraphSpace) -> None:
        self.network, self.space = network, space
        widest = max(network.widths)
        cost = 4 * sum(layer.weight.size * layer.width for layer in network.body) + 1
        self._reach = int(np.clip(math.log2(WORK / cost), 0, MOST_REACH))
        branches = 2 ** min(max(network.depth - 2, 0), self._reach)
        self.table = tabulate(network, space, min(MOST_ROWS, WORK / widest**2 / branches))
        self.degrees = message_counts(space) if self.table is None else np.unique(self.table.degrees)
        least, most = space.count_range.T
        counted = (least <= most).all() and least.sum() <= space.nodes <= most[usable_types(space)].sum()
        if not (counted and len(self.degrees) and space.edge_range[0] <= space.edge_range[1]):
            raise EmptySpaceError
        self._rows = [] if self.table is None else [np.flatnonzero(self.table.degrees == d) for d in self.degrees]
        self._known = 0 if self.table is None else len(self.table.before)
        self._lines: list[Lines] = []
        self._sent: dict[Messages, Interval] = {}
        self.body = Stack([], [extent(lambda rows: self._exact({0: rows}), np.eye(network.inputs))])
        for index in range(len(network.body)):
            self._add_layer(index)
        self.head = Head(network.head, self._embedding(), self.embedding_support)

    def support(self, directions: Directions, reach: int) -> Floats:
        """An upper limit on each function for each degree, passing back through at most `reach` convolutions."""
        pending, total = dict(directions), np.zeros(1)
        while pending and (state := max(pending)) > self._known:
            layer, here = self.network.body[state - 1], pending.pop(state)
            if reach == 0:
                total = total + box_support(here, self.body.states[state])
                continue
            reach -= layer.messages is not None
            slopes, offsets = self._lines[state - 1].pull(here)
            total = total + offsets + (slopes @ layer.bias)[:, None] + self._heard(state - 1, slopes, reach)
            if layer.weight.any():
                pending[state - 1] = pending.get(state - 1, 0.0) + slopes @ layer.weight.T
            if layer.skip is not None:
                pending[layer.skip] = pending.get(layer.skip, 0.0) + here
        return total + self._exact(pending) if pending else total

    def embedding_support(self, directions: Floats) -> Floats:
        """An upper limit on each `direction @ embedding`."""
        pools, widths = self.network.pools, self.network.widths
        parts = np.split(directions, np.cumsum([widths[pool.state] for pool in pools])[:-1], axis=1)
        average: Directions = {}
        peaks = np.zeros(len(directions))
        for pool, part in zip(pools, parts, strict=True):
            if pool.reducer == "max":  # a maximum is at least the mean
                peaks += np.maximum(part, 0.0) @ overall(self.body.states[pool.state]).upper
                part = np.minimum(part, 0.0)
            average[pool.state] = average.get(pool.state, 0.0) + part * (
                self.space.nodes if pool.reducer == "sum" else 1
            )
        return peaks + np.minimum(self.support(average, 0), self.support(average, self._reach)).max(axis=1)

    def bound(self, goal: Goal) -> float:
        """An upper limit on the goal's objective."""
        lead = self.head.support(goal.rows, len(self.network.head)).min()
        edges = max(-goal.edge_cost * count for count in self.space.edge_range)
        return float(lead + edges - least_distance_cost(goal, self.head.stack.states[0]))

    def _add_layer(self, index: int) -> None:
        layer, identity = self.network.body[index], np.eye(self.network.body[index].width)
        if self.table is not None and index < self._known:
            before, after = self._tabled(self.table.before[index]), self._tabled(self.table.states[index + 1])
        else:
            before = extent(partial(self._entering, index, 0), identity, layer.bias)
            if self._reach and index > self._known:
                before = meet(before, extent(partial(self._entering, index, self._reach), identity, layer.bias))
            after = image(layer.activation, before)
            after = after if layer.skip is None else after + self.body.states[layer.skip]
        self._lines.append(enclose(layer.activation, overall(before), before))
        self.body.before.append(before)
        self.body.states.append(after)

    def _embedding(self) -> Interval:
        factors = [(pool.state, self.space.nodes if pool.reducer == "sum" else 1) for pool in self.network.pools]
        parts = [overall(self.body.states[state]).scaled(factor, factor) for state, factor in factors]
        return Interval(np.concatenate([part.lower for part in parts]), np.concatenate([part.upper for part in parts]))

    def _tabled(self, values: Floats) -> Interval:
        groups = [values[rows] for rows in self._rows]
        return Interval(np.stack([g.min(axis=0) for g in groups]), np.stack([g.max(axis=0) for g in groups]))

    def _exact(self, directions: Directions) -> Floats:
        """The largest value of functions of the features and the tabulated states."""
        space, table = self.space, self.table
        if table is not None:
            parts = directions.items()
            values = (sum(part @ table.states[state][rows].T for state, part in parts) for rows in self._rows)
            return np.stack([np.max(value, axis=1) for value in values], axis=1)
        if space.features.kind == "one-hot":
            fits = usable_types(space) & (space.degree_caps + space.self_loops >= self.degrees[:, None])
            return np.stack([directions[0][:, types].max(axis=1) for types in fits], axis=1)
        box = Interval(np.array([space.features.lower]), np.array([space.features.upper]))
        return np.repeat(box_support(directions[0], box), len(self.degrees), axis=1)

    def _entering(self, index: int, reach: int, directions: Floats) -> Floats:
        """Limits on functions of what enters a layer's activation, less the bias."""
        own = self.support({index: directions @ self.network.body[index].weight.T}, reach)
        return own + self._heard(index, directions, reach)

    def _heard(self, index: int, directions: Floats, reach: int) -> Floats:
        """Limits on functions of a layer's message term."""
        messages, degrees = self.network.body[index].messages, self.degrees
        if messages is None:
            return np.zeros(1)
        if messages.aggregation == "attention":  # each column is an average of that column over some nodes
            if messages not in self._sent:
                sent = extent(lambda rows: self.support({index: rows}, self._reach), messages.weight)
                self._sent[messages] = meet(overall(sent), overall(self.body.states[index]).times(messages.weight))
            return np.repeat(box_support(directions, self._sent[messages])[:, None], len(degrees), axis=1)
        slopes, peak = directions @ messages.weight.T, np.zeros((len(directions), 1))
        if messages.aggregation == "max":  # a maximum is at least any one neighbour's value
            peak = (np.maximum(slopes, 0.0) @ overall(self.body.states[index]).upper)[:, None]
            slopes = np.minimum(slopes, 0.0)
        sent_by = self.support({index: slopes}, reach)
        senders = degrees >= min(self.space.undirected, degrees.max())
        if messages.aggregation != "gcn":
            best = peak + sent_by[:, senders].max(axis=1, keepdims=True)
            return best * (degrees if messages.aggregation == "sum" else degrees > 0)
        sizes = [np.clip(degrees + 1 - loop, 1, self.space.nodes) for loop in range(1 + self.space.self_loops)]
        best = np.max([(sent_by / np.sqrt(size))[:, senders].max(axis=1, keepdims=True) for size in sizes], axis=0)
        return np.max([sent_by / size + best * (size - 1) / np.sqrt(size) for size in sizes], axis=0)


def overall(cases: Interval) -> Interval:
    """One range that covers every row of cases."""
    return Interval(cases.lower.min(axis=0), cases.upper.max(axis=0))


def least_distance_cost(goal: Goal, embedding: Interval) -> Floats:
    """The least that the distance term can cost in a box of embeddings, or in each of a stack."""
    if goal.centre is None:
        return np.zeros(embedding.lower.shape[:-1])
    return goal.distance_cost * np.abs(np.clip(goal.centre, embedding.lower, embedding.upper) - goal.centre).sum(
        axis=-1
    )


def root_bound(problem: Problem, goal: Goal) -> float:
    """An upper limit on the goal over the whole space: minus infinity if there is plainly no graph."""
    try:
        return min(Ranges(problem.network, problem.space).bound(goal), problem.interval_bound(goal))
    except EmptySpaceError:
        return -math.inf
