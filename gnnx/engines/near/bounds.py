"""A bound that knows the budget: f(G + T) <= f(G) + constant + Σ_{e in T} gain(e), for every set T of at most k edits.

Intervals come first. A node's sum of messages moves by no more than its k best additions and removals.

Back-substitution follows, as in CROWN, but of the change from G. Where λ multiplies a sum of messages, an edit of the
arc u → v adds ±λ_v·x_u, which x_u's interval bounds. A ReLU with λ > 0 takes its chord, and one with λ < 0 its tangent
at G. Any other operation takes its interval. Each relaxation leaves a gap at G, but only at a node whose row changes,
which is one near an edit. So the gaps are either all added to the constant, or charged to each edit that reaches them.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gnnx.engines.near.sweeps import Branch, room_after, within_hops
from gnnx.graphs.batch import Batch
from gnnx.graphs.edits import COST, NEW, OLD, EditBall, U, V
from gnnx.graphs.graph import Bools, Floats, Ints
from gnnx.network.activations import Rectifier
from gnnx.network.network import Network
from gnnx.network.operations import Activate, Affine, Aggregate, Attend, Degree, Embed, Gather, Input, Operation, Pool

Span = tuple[Floats, Floats]  # lower and upper limits. An arc's are those of every arc that leaves a node.
NOWHERE = -(10**6)


def bounded(network: Network, ball: EditBall, branch: Branch, edge_cost: float) -> Branch:
    """The branch with its edits sorted by their rates, for a network that `is_local` and has one output."""
    relaxation = _Relaxation(network, ball, branch)
    relaxation.substitute()
    edits = relaxation.edits
    tolls = edge_cost * np.where(edits[:, V] < 0, 0, np.sign(edits[:, OLD]) - np.sign(edits[:, NEW]))
    graph = relaxation.graph.adjacency
    value = relaxation.values[network.outputs].item() - edge_cost * (np.triu(graph) if ball.undirected else graph).sum()
    options = []
    for constant, gains in relaxation.gains():
        rates = (gains + tolls) / edits[:, COST]
        order = np.argsort(-rates, kind="stable")
        options.append(Branch(branch.made, branch.order[order], branch.left, value + constant, rates[order]))
    best = min(options, key=lambda option: ceiling(option, ball))
    return best if math.isfinite(best.limit) and np.isfinite(best.rates).all() else branch  # type: ignore[arg-type]


def ceiling(branch: Branch, ball: EditBall) -> float:
    """The bound on a branch, and on the graphs on the way to it."""
    if branch.rates is None:
        return math.inf
    units = np.repeat(branch.rates[: branch.left], ball.edits[branch.order[: branch.left], COST])
    return float(branch.limit + np.maximum(units[: branch.left], 0.0).sum())


@dataclass(frozen=True, eq=False)
class _Arcs:
    """Each node's in-neighbours, as a padded table, and how they may change."""

    senders: Ints
    real: Bools
    removable: Bools
    addable: Bools  # [sender, receiver]
    budget: Ints

    @property
    def most_added(self) -> Ints:
        return np.minimum(self.addable.sum(axis=0), self.budget)

    @property
    def most_removed(self) -> Ints:
        return np.minimum(self.removable.sum(axis=1), self.budget)

    def largest_sum(self, upper: Floats) -> Floats:
        """Over the present senders' upper limits, with the best changes. An added arc may come from any node."""
        rows, most = upper[self.senders], int(self.budget.max())
        added = -np.sort(-upper[self.addable.any(axis=1)], axis=0)[:most]
        added = added * (np.arange(len(added)) < self.most_added[:, None])[..., None]
        changes = -np.sort(-np.maximum(np.hstack([added, -rows * self.removable[..., None]]), 0.0), axis=1)[:, :most]
        allowed = np.arange(changes.shape[1]) < self.budget[:, None]
        return (rows * self.real[..., None]).sum(axis=1) + (changes * allowed[..., None]).sum(axis=1)

    def sums(self, x: Span) -> Span:
        return -self.largest_sum(-x[0]), self.largest_sum(x[1])

    def largest(self, upper: Floats) -> Floats:
        """The largest row that any sender may have: minus infinity where there can be none."""
        present = np.where(self.real[..., None], upper[self.senders], -np.inf).max(axis=1, initial=-np.inf)
        added = upper[self.addable.any(axis=1)].max(axis=0, initial=-np.inf)
        return np.where(self.most_added[:, None] > 0, np.maximum(present, added), present)

    def hull(self, x: Span) -> Span:
        return -self.largest(-x[0]), self.largest(x[1])


class _Relaxation:
    def __init__(self, network: Network, ball: EditBall, branch: Branch) -> None:
        self.network, self.ball, self.edits = network, ball, ball.edits[branch.order]
        self.graph = ball.edited(branch.made)
        self.values = network.values(Batch.of(self.graph, ball.edge_labels))
        self.arcs = self._arcs(np.minimum(room_after(ball, branch.made), branch.left))
        self.spans: dict[Operation, Span] = {}
        self.radii: dict[Operation, tuple[int, int]] = {}
        for each in network.operations:
            self.spans[each] = self._span(each, *(self.spans[source] for source in each.sources))
            self.radii[each] = self._radii(each)
        nodes = self.graph.nodes
        self.added, self.removed = np.zeros((2, nodes, nodes))
        self.on_inputs, self.constant = np.zeros(self.graph.features.shape), 0.0
        self.gaps: dict[tuple[int, int], Floats] = defaultdict(lambda: np.zeros(nodes))

    def substitute(self) -> None:
        weights = {self.network.outputs: np.ones((1, 1))}
        for each in reversed(self.network.operations):
            if each in weights:
                for source, weight in self._back(each, weights.pop(each)):
                    weights[source] = weights[source] + weight if source in weights else weight

    def gains(self) -> list[tuple[float, Floats]]:
        """The constant and each edit's gain: with all the gaps in the constant, and with them charged to the edits."""
        (u, v, old, new, _), table = self.edits.T, self.ball.rows.table
        retype, gains = v < 0, np.zeros(len(u))
        for wanted, arcs in ((old == 0, self.added), (new == 0, self.removed)):
            gains += wanted * (arcs[u, v] + arcs[v, u] * (self.ball.undirected & (u != v)))
        gains[retype] = (self.on_inputs[u[retype]] * (table[new[retype]] - table[old[retype]])).sum(axis=1)
        charges, skeleton = np.zeros((2, self.graph.nodes)), self.graph.skeleton
        balls = {hops: within_hops(skeleton, hops) for radii in self.gaps for hops in radii if hops >= 0}
        for radii, gaps in self.gaps.items():
            charges += [balls[hops] @ gaps if hops >= 0 else 0 * gaps for hops in radii]
        charged = gains + np.where(retype, charges[1, u], charges[0, u] + charges[0, v])
        return [(self.constant + sum(gaps.sum() for gaps in self.gaps.values()), gains), (self.constant, charged)]

    def _arcs(self, budget: Ints) -> _Arcs:
        adjacency, pairs = self.graph.adjacency, self.edits[self.edits[:, V] >= 0]
        free = np.zeros_like(adjacency)
        toggles = pairs[(pairs[:, OLD] == 0) | (pairs[:, NEW] == 0)]
        free[toggles[:, U], toggles[:, V]] = True
        free = (free | free.T if self.ball.undirected else free) & (budget > 0) & (budget > 0)[:, None]
        senders = np.argsort(~adjacency.T, axis=1, kind="stable")[:, : adjacency.sum(axis=0).max()]
        receivers = np.arange(len(adjacency))[:, None]
        real = adjacency[senders, receivers]
        return _Arcs(senders, real, real & free[senders, receivers], free & ~adjacency, budget)

    def _radii(self, each: Operation) -> tuple[int, int]:
        """How many hops from an edited edge's ends, and from a retyped node, a row can change."""
        if isinstance(each, Input | Degree):
            return (0, NOWHERE) if isinstance(each, Degree) else (NOWHERE, 0 if each.level == "node" else NOWHERE)
        edge, node = (max(self.radii[source][which] for source in each.sources) for which in (0, 1))
        if isinstance(each, Aggregate | Attend):
            return max(edge + 1, int(getattr(each, "how", "") == "gcn")), node + 1
        return edge, node

    def _span(self, each: Operation, *given: Span) -> Span:
        nodes = self.graph.nodes
        if isinstance(each, Input):
            return (
                self._inputs()
                if each.level == "node"
                else (np.zeros((nodes, each.width)), np.ones((nodes, each.width)))
            )
        if isinstance(each, Degree):
            degrees = self.arcs.real.sum(axis=1)
            return _table_hull(each.table, degrees - self.arcs.most_removed, degrees + self.arcs.most_added)
        lower, upper = given[0]
        if isinstance(each, Affine):
            middle = each.bias + sum((x[0] + x[1]) / 2 @ w for x, w in zip(given, each.weights, strict=True))
            radius = sum((x[1] - x[0]) / 2 @ np.abs(w) for x, w in zip(given, each.weights, strict=True))
            return middle - radius, middle + radius
        if isinstance(each, Activate):
            return each.function(lower), each.function(upper)
        if isinstance(each, Embed):
            return _table_hull(each.table, lower[:, each.column].round(), upper[:, each.column].round())
        if isinstance(each, Gather):
            anywhere = np.tile(lower.min(axis=0), (nodes, 1)), np.tile(upper.max(axis=0), (nodes, 1))
            return given[0] if each.end == "source" else anywhere
        if isinstance(each, Pool):
            return tuple(getattr(side, each.how)(axis=0, keepdims=True) for side in given[0])
        return self._messages(each.how if isinstance(each, Aggregate) else "attend", given[0])

    def _inputs(self) -> Span:
        retypes, rows = self.edits[self.edits[:, V] < 0], self.graph.features
        lower, upper = rows.copy(), rows.copy()
        np.minimum.at(lower, retypes[:, U], self.ball.rows.table[retypes[:, NEW]])
        np.maximum.at(upper, retypes[:, U], self.ball.rows.table[retypes[:, NEW]])
        return lower, upper

    def _messages(self, how: str, x: Span) -> Span:
        arcs = self.arcs
        if how == "sum":
            return arcs.sums(x)
        degrees = arcs.real.sum(axis=1)
        if how == "gcn":
            others = arcs.real & (arcs.senders != np.arange(len(degrees))[:, None])
            arcs = _Arcs(arcs.senders, others, arcs.removable & others, arcs.addable, arcs.budget)
            counts = others.sum(axis=1)[:, None] + 1
            shares = (counts + arcs.most_added[:, None]) ** -0.5, (counts - arcs.most_removed[:, None]) ** -0.5
            sent = _scaled(x, shares)
            lower, upper = arcs.sums(sent)
            return _scaled((lower + sent[0], upper + sent[1]), shares)
        lower, upper = arcs.hull(x)
        if how == "attend":
            return np.minimum(lower, x[0]), np.maximum(upper, x[1])
        silent = (degrees == arcs.most_removed)[:, None]
        return np.where(silent, np.minimum(lower, 0.0), lower), np.where(silent, np.maximum(upper, 0.0), upper)

    def _back(self, each: Operation, weight: Floats) -> list[tuple[Operation, Floats]]:
        """Bound weight·Δeach by the changes in its sources, noting what edits and gaps add to that."""
        if isinstance(each, Affine):
            return [(source, weight @ inner.T) for source, inner in each.terms]
        if isinstance(each, Input):
            self.on_inputs += weight
            return []
        x, rising, falling = (*each.sources, each)[0], np.maximum(weight, 0.0), np.minimum(weight, 0.0)
        lower, upper = self.spans[x]
        if isinstance(each, Pool) and each.how != "max":
            return [(x, np.tile(weight / (1 if each.how == "sum" else len(lower)), (len(lower), 1)))]
        if isinstance(each, Aggregate) and each.how == "sum" and x.level == "node":
            self.added += upper @ rising.T + lower @ falling.T
            self.removed -= lower @ rising.T + upper @ falling.T
            return [(x, sparse.csr_array(self.graph.adjacency, dtype=np.float64) @ weight)]
        if isinstance(each, Activate) and isinstance(each.function, Rectifier):
            z, (bottom, top), crossing = self.values[x], self.spans[each], (lower < 0) & (upper > 0)
            tangent = np.where(np.where(crossing, z, lower + upper) > 0, 1.0, each.function.slope)
            chord = np.where(crossing, (top - bottom) / np.where(crossing, upper - lower, 1.0), tangent)
            self._gap(each, rising * crossing * (bottom + chord * (z - lower) - self.values[each]))
            return [(x, rising * chord + falling * tangent)]
        lower, upper = self.spans[each]
        self._gap(each, rising * (upper - self.values[each]) + falling * (lower - self.values[each]))
        return []

    def _gap(self, each: Operation, gaps: Floats) -> None:
        if each.level == "graph":
            self.constant += float(gaps.sum())
        else:
            self.gaps[self.radii[each]] += np.maximum(gaps.sum(axis=1), 0.0)


def _scaled(x: Span, shares: Span) -> Span:
    """Times a positive number."""
    return np.minimum(x[0] * shares[0], x[0] * shares[1]), np.maximum(x[1] * shares[0], x[1] * shares[1])


def _table_hull(table: Floats, first: Ints | Floats, last: Ints | Floats) -> Span:
    """For each node, the limits of the table's rows from `first` to `last`."""
    ends = np.clip([first, last], 0, len(table) - 1).astype(np.int64).T.tolist()
    return tuple(np.array([most(table[a : b + 1], axis=0) for a, b in ends]) for most in (np.min, np.max))  # type: ignore[return-value]
