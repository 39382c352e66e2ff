"""Exact search over the edits of a graph.

The kernel scores a network whose operations are local. For any other model it only lists the sets of edits, and the
model scores them in batches.
"""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.engines.near.base import NearSearch, check_clock, offer_best
from gnnx.engines.near.bounds import bounded, ceiling
from gnnx.engines.near.hoisting import hoisted
from gnnx.engines.near.objective import scalar
from gnnx.engines.near.stages import is_local, staged
from gnnx.engines.near.sweeps import Branch, Sweeper, room_after
from gnnx.engines.problem import Problem
from gnnx.engines.sharing.scorer import shared
from gnnx.graphs.edits import COST, EditBall, U, V
from gnnx.graphs.graph import Floats, Graph, Ints
from gnnx.network.goal import Goal
from gnnx.network.network import Network
from gnnx.network.operations import Input, Pool, linear

CANDIDATES = 2048  # the most that the kernel hands over at once
BATCH_NODES = 20_000
LONG = {True: 2e7, False: 2e4}  # graphs in a long level, with and without the kernel's scores


def worth_a_bound(nodes: int) -> int:
    """The fewest graphs in a branch that is bounded. Scoring them takes several times as long as the bound does."""
    return max(100_000, 10 * nodes**2)


class GraphSearch(NearSearch):
    def __init__(self, problem: Problem, goal: Goal, ball: EditBall) -> None:
        self.problem, self.goal, self.ball = problem, goal, ball
        self.budget, self.stop_at_flip = ball.budget, ball.stop_at_flip
        self.compiled = problem.traced and is_local(problem.network)
        self.network = scalar(problem.network, goal) if self.compiled else _nothing(ball.features.width)
        self.scorer = problem.model if self.compiled else shared(problem.model)
        capacity = CANDIDATES if self.compiled else max(1, BATCH_NODES // ball.source.nodes)
        stages = staged(hoisted(self.network, ball.undirected))
        self.sweeper = Sweeper(ball, problem.space, stages, goal.edge_cost, capacity)
        self.order = np.arange(len(ball.edits))
        self.worth = worth_a_bound(ball.source.nodes)
        self.single_values: Floats | None = None

    def distance(self, graph: Graph) -> int:
        return self.ball.distance(graph) or 0

    def is_long(self, edits: int) -> bool:
        return math.comb(len(self.order), edits) > LONG[self.compiled]

    def singles(self, clock: Clock) -> tuple[float, ...]:
        """It also puts the best edits first, and keeps their values for the first level."""
        values = self.single_values = self._steps((), clock, sift=False)
        self.order = np.argsort(-values, kind="stable")
        if self.compiled:
            own = self.problem.score(self.goal, self.ball.source)
            self.sweeper.singles[:] = np.where(self.ball.edits[:, COST] == 1, values - own, np.inf)
        best, (u, v) = np.full(self.ball.source.nodes, -np.inf), self.ball.edits[:, [U, V]].T
        np.maximum.at(best, u, values)
        np.maximum.at(best, np.where(v < 0, u, v), values)
        return tuple(best.tolist())

    def guesses(self, clock: Clock) -> list[Graph]:
        made: tuple[int, ...] = ()
        with suppress(TimeoutError):
            while len(made) < self.budget and (values := self._steps(made, clock)).max(initial=-np.inf) > -np.inf:
                made += (int(values.argmax()),)
        return [self.ball.edited(made[: count + 1]) for count in range(len(made))]

    def bound(self, edits: int) -> float:
        if not self.compiled:
            return math.inf
        return ceiling(bounded(self.network, self.ball, Branch((), self.order, edits), self.goal.edge_cost), self.ball)

    def offer_level(self, ledger: Ledger, edits: int, clock: Clock) -> None:
        if edits == 0:
            ledger.offer(self.ball.source)
            ledger.count(1)
        elif edits == 1 and self.single_values is not None:
            self._offer_singles(self.single_values, ledger, clock)
        else:
            self._branch(Branch((), self.order, edits), ledger, clock)

    def _offer_singles(self, values: Floats, ledger: Ledger, clock: Clock) -> None:
        """Their values are known, so the kernel only sifts those above the cutoff by its rules."""
        self.sweeper.cutoff = -np.inf
        for further, _, _ in self.sweeper.found(Branch((), self.order[values[self.order] > ledger.cutoff], 1)):
            self._offer(further, values[further[:, 0]], ledger, clock)
            if ledger.settled:
                break
        ledger.count(len(self.order))

    def _offer(self, chosen: Ints, values: Floats, ledger: Ledger, clock: Clock) -> None:
        offer_best(ledger, values, lambda row: self.ball.edited(chosen[row][chosen[row] >= 0]), clock)

    def _branch(self, branch: Branch, ledger: Ledger, clock: Clock) -> None:
        """Large branches are bounded and split here, by their first edit. The kernel takes what is left of them."""
        ball, first = self.ball, 0
        if self.compiled and math.comb(len(branch.order), branch.left) >= self.worth:
            branch = bounded(self.network, ball, branch, self.goal.edge_cost)
            if ceiling(branch, ball) <= ledger.cutoff:
                return
        while self._splits(branch, first) and branch.rates is not None:
            if branch.limit + branch.left * branch.rates[first] <= ledger.cutoff or ledger.settled:
                return
            check_clock(clock)
            edit, first = int(branch.order[first]), first + 1
            made = (*branch.made, edit)
            left = branch.left - int(ball.edits[edit, COST])
            self._branch(Branch(made, self._open(made, branch.order[first:]), left), ledger, clock)
        rates = None if branch.rates is None else branch.rates[first:]
        self._sweep(replace(branch, order=branch.order[first:], rates=rates), ledger, clock)

    def _splits(self, branch: Branch, first: int) -> bool:
        """A child's own bound must cost little beside its graphs, since it may prune none of them."""
        others = len(branch.order) - first - 1
        enough = others > 0 and math.comb(others, branch.left - 1) >= 4 * self.worth
        return enough and branch.left > self.ball.edits[branch.order[first], COST]

    def _open(self, made: tuple[int, ...], order: Ints) -> Ints:
        """Those of some edits that can follow the ones made."""
        edits, room, nodes = self.ball.edits, room_after(self.ball, made), self.ball.source.nodes
        u, v, _, _, cost = edits[order].T
        taken = np.isin(u * (nodes + 1) + v, edits[list(made), U] * (nodes + 1) + edits[list(made), V])
        return order[~taken & ((v < 0) | (np.minimum(room[u], room[v]) >= cost))]

    def _sweep(self, branch: Branch, ledger: Ledger, clock: Clock) -> None:
        self.sweeper.cutoff = ledger.cutoff if self.compiled else -np.inf
        for further, values, explored in self.sweeper.found(branch):
            chosen = _after(branch.made, further)
            self._offer(chosen, self._scores(chosen, values), ledger, clock)
            ledger.count(explored)
            if ledger.settled:
                return
            check_clock(clock)
            self.sweeper.cutoff = ledger.cutoff if self.compiled else -np.inf

    def _steps(self, made: tuple[int, ...], clock: Clock, sift: bool = True) -> Floats:
        """The objective after each one further edit: minus infinity where it cannot follow."""
        scores, self.sweeper.cutoff = np.full(len(self.order), -np.inf), -np.inf
        for further, values, _ in self.sweeper.found(Branch(made, self._open(made, self.order), 1), sift):
            scores[further[:, 0]] = self._scores(_after(made, further), values)
            check_clock(clock)
        return scores

    def _scores(self, chosen: Ints, kernel_values: Floats) -> Floats:
        if self.compiled or not len(chosen):
            return kernel_values
        batch = self.ball.batch(chosen)
        return self.goal.value(*self.scorer(batch), batch.edge_counts(self.ball.undirected))


def _after(made: tuple[int, ...], further: Ints) -> Ints:
    return np.hstack([np.tile(np.array(made, dtype=np.int64), (len(further), 1)), further])


def _nothing(width: int) -> Network:
    return Network(Pool(linear(Input("node", width), np.zeros((width, 1))), "sum"))
