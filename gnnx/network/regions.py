"""CROWN bounds over regions: boxes of graphs that have one topology and one labelling of its edges.

Each value gets a lower and an upper affine function of the features on the way forward, and the goal is then
substituted back through the same relaxations. Regions go in batches, along the first axis of every array.
"""

from collections.abc import Sequence

import numpy as np

from gnnx.graphs.box import GraphBox
from gnnx.graphs.graph import Floats, Ints
from gnnx.graphs.space import Features, GraphSpace
from gnnx.linear.interval import ROUNDING, Interval
from gnnx.network.goal import Goal
from gnnx.network.intervals import Spans
from gnnx.network.network import Network
from gnnx.network.operations import Activate, Affine, Input, Operation, Pool
from gnnx.network.operations.inputs import Boxed
from gnnx.network.relaxation import Envelope, Relaxation, Topologies

REFINING_WORK = 3e6  # multiplications a region, up to which a pre-activation's range is also substituted back

Directions = dict[Operation, Floats]
"""Linear functions of a region's values, as coefficients of shape (region, row, function, column)."""


class FeatureSteps:
    """The features of regions, as `start` plus at most one of each group's `steps`, or any mixture of such points.

    An attribute that varies is a group of one step. A node's open labels are a group, with a step from the first to
    each of the others. `steps` has the shape (region, node, group, step, column), padded with zeros.
    """

    def __init__(self, features: Features, box: Interval) -> None:
        self.features, self.box = features, box
        count, nodes, width = box.lower.shape
        gaps, labelled = (box.upper - box.lower) * features.attributes, ~features.attributes
        left = (box.upper > 0) & labelled
        first = left & (np.cumsum(left, axis=2) == 1)
        self.start = np.where(labelled, first, box.lower)
        moving = (gaps > 0) | (left & ~first)
        place = np.where(labelled, np.cumsum(moving & labelled, axis=2) - 1, 0)
        opens = moving & (place == 0)
        group = np.cumsum(opens.reshape(count, -1), axis=1).reshape(opens.shape) - 1
        region, node, column = np.nonzero(moving)
        self.shape = (group.max(initial=0) + 1, place.max(initial=0) + 1)
        self.steps = np.zeros((count, nodes, *self.shape, width))
        amounts = np.where(labelled, 1.0, gaps)[moving, None]
        steps = np.eye(width)[column] * amounts - first[region, node] * labelled[column, None]
        self.steps[region, node, group[moving], place[moving]] = steps

    @property
    def envelope(self) -> Envelope:
        count, nodes, width = self.start.shape
        middle = np.concatenate([self.steps.reshape(count, nodes, -1, width), self.start[:, :, None]], axis=2)
        return Envelope(middle, np.zeros_like(middle))

    def gains(self, function: Floats) -> Floats:
        """The most that each group adds to affine functions of the steps, at (region, row, group, column)."""
        slopes = function[:, :, :-1].reshape(*function.shape[:2], *self.shape, -1)
        return slopes.max(axis=3, initial=0.0)

    def span(self, envelope: Envelope) -> Interval:
        ends = envelope.radius - envelope.middle, envelope.radius + envelope.middle
        lower, upper = (self.gains(end).sum(axis=2) + end[:, :, -1] for end in ends)
        return Interval(-lower, upper)

    def peak(self, slopes: Floats) -> Floats:
        """The largest value of functions of the features, from slopes of shape (region, node, function, column)."""
        features, lower, upper = self.features, self.box.lower[:, :, None], self.box.upper[:, :, None]
        total = np.zeros(1)
        if features.labels:
            labels = features.label_columns
            total = (slopes[..., labels] + np.where(upper[..., labels] > 0, 0.0, -np.inf)).max(axis=3).sum(axis=1)
        if features.labels < features.width:
            total = total + (np.maximum(slopes * lower, slopes * upper) @ features.attributes).sum(axis=1)
        return total


class RegionBounds:
    """A network over a batch of regions. `binaries` says roughly how many each region's MILP would have."""

    def __init__(self, network: Network, space: GraphSpace, regions: Sequence[GraphBox]) -> None:
        self.network, self.space = network, space
        adjacency = np.stack([region.surely for region in regions])
        labels = [0 * r.surely if r.edge_labels is None else r.edge_labels.argmax(axis=2) for r in regions]
        self._topologies = Topologies(adjacency, np.stack(labels))
        box = Interval(np.stack([region.lower for region in regions]), np.stack([region.upper for region in regions]))
        self._moves = FeatureSteps(space.features, box)
        self.binaries = np.zeros(len(regions))
        self.spans: Spans = {}
        self.sizes: dict[Operation, Floats] = {}
        self._envelopes: dict[Operation, Envelope] = {}
        self._relaxations: dict[Operation, Relaxation] = {}
        self._work = 0
        for operation in network.operations:
            if isinstance(operation, Input) and operation.level == "node":
                self.spans[operation], self.sizes[operation] = box, box.magnitude
                self._envelopes[operation] = self._moves.envelope
            else:
                self._add(operation)

    def bound(self, goal: Goal) -> tuple[Floats, Floats, Floats]:
        """Each region's upper limit; and for each feature, that bound's slope and its share of the bound's slack."""
        outputs, embedding, count = self.network.outputs, self.network.embedding, len(self.binaries)
        directions = {outputs: np.broadcast_to(goal.rows, (count, 1, *goal.rows.shape))}
        plain, offset = self.spans[outputs].times(goal.rows.T).upper[:, 0], np.zeros((count, 1))
        if goal.centre is not None and embedding is not None:  # |d| >= s d for any s from -1 to 1
            span = self.spans[embedding]
            below, above = span.lower - goal.centre, span.upper - goal.centre
            slope = goal.distance_cost * (above + below) / np.maximum(np.abs(above) + np.abs(below), 1e-300)
            directions[embedding] = directions.get(embedding, 0.0) - np.repeat(slope[:, None], len(goal.rows), axis=2)
            plain, offset = plain - goal.least_distance_cost(span), slope @ goal.centre
        pairs = directions.items()
        offset = offset + ROUNDING * sum((np.abs(d) * self.sizes[each][:, None]).sum(axis=(1, 3)) for each, d in pairs)
        slopes, limits = self._substitute(directions)
        limits = np.minimum(limits + offset, plain)
        edges, row = goal.edge_cost * self.space.edge_count(self._topologies.adjacency), limits.argmin(axis=1)
        return limits.min(axis=1) - edges, slopes[np.arange(count), :, row], self._blame(directions, row)

    def _add(self, operation: Operation) -> None:
        sources = operation.sources
        relaxation = operation.relax(self._topologies, *(self.spans[source] for source in sources))
        self._relaxations[operation] = relaxation
        size = self.sizes[operation] = relaxation.size(*(self.sizes[source] for source in sources))
        if isinstance(relaxation, Boxed):
            envelope = relaxation.envelope(int(np.prod(self._moves.shape)) + 1)
        else:
            envelope = relaxation.forward(*(self._envelopes[source] for source in sources))
        self._envelopes[operation], span = envelope, relaxation.span
        if relaxation.binaries is not None:
            self.binaries += relaxation.binaries.sum(axis=(1, 2))
        if isinstance(operation, Affine):
            self._work += size.shape[1] * sum(weight.size + 10 * operation.width for weight in operation.weights)
        if isinstance(operation, Affine | Pool):
            span = span.meet(self._moves.span(envelope).widened(size))
        activated = any(isinstance(reader, Activate) for reader in self.network.readers[operation])
        if activated and 2 * size[0].size * self._work <= REFINING_WORK and envelope.radius.any():
            span = span.meet(self._extent(operation).widened(size))
        self.spans[operation] = span

    def _extent(self, operation: Operation) -> Interval:
        count, rows, width = shape = self.sizes[operation].shape
        units = np.eye(rows * width).reshape(-1, rows, width).swapaxes(0, 1)
        both = np.concatenate([units, -units], axis=1)
        upper, lower = np.split(
            self._substitute({operation: np.broadcast_to(both, (count, *both.shape))})[1], 2, axis=1
        )
        return Interval(-lower.reshape(shape), upper.reshape(shape))

    def _substitute(self, pending: Directions) -> tuple[Floats, Floats]:
        """Slopes in the features of shape (region, node, function, column), and an upper limit on each function.

        `pending` gains the directions of every operation on the way.
        """
        count, nodes, width = self._moves.start.shape
        functions = next(iter(pending.values())).shape[2]
        total = np.zeros((count, functions))
        for operation, relaxation in reversed(self._relaxations.items()):
            if operation in pending:
                offsets, parts = relaxation.back(pending[operation])
                total += offsets.sum(axis=1) if isinstance(offsets, np.ndarray) else offsets
                for source, part in zip(operation.sources, parts, strict=False):
                    pending[source] = pending[source] + part if source in pending else part
        reached = (part for operation, part in pending.items() if operation not in self._relaxations)
        slopes = sum(reached, np.zeros((count, nodes, functions, width)))
        return slopes, total + self._moves.peak(slopes)

    def _blame(self, met: Directions, row: Ints) -> Floats:
        """What each relaxation costs the bound, shared among the features by how far they move its value."""
        region, moves = np.arange(len(row)), self._moves
        shares = np.zeros((len(row), moves.shape[0]))
        for operation, relaxation in self._relaxations.items():
            if relaxation.slack is not None and operation in met:
                lost = np.abs(met[operation][region, :, row]) * relaxation.slack
                upper = np.add(*self._envelopes[operation])
                if isinstance(relaxation, Boxed):  # it has no slopes, so its source's stand in
                    upper = np.add(*self._envelopes[operation.sources[0]])
                    lost = lost.sum(axis=2, keepdims=True) / upper.shape[3]
                reach = moves.gains(upper) + moves.gains(-upper)
                shares += np.einsum("bvgc,bvc->bg", reach / (reach.sum(axis=2, keepdims=True) + 1e-300), lost)
        return np.einsum("bg,bngc->bnc", shares, (moves.steps != 0).any(axis=3))
