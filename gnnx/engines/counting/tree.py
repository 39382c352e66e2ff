"""Branch and price: split the space until each part is closed by its dual bound or finished by a small MILP."""

import heapq
import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.counting import balance, branching, listing
from gnnx.engines.counting.colours import HoodColours
from gnnx.engines.counting.integer import CountingModel
from gnnx.engines.counting.master import Master, MasterSolution, new_solver
from gnnx.engines.counting.pricing import ListedPricer, Pricer, Prices
from gnnx.engines.counting.realise import offer_graphs
from gnnx.engines.counting.rows import HeadScale, head_rows, tightened
from gnnx.engines.counting.subproblem import Subproblem
from gnnx.engines.counting.terms import Contributions
from gnnx.engines.ledger import Ledger
from gnnx.engines.problem import tolerance
from gnnx.engines.solvers import audit
from gnnx.engines.solvers.base import Request
from gnnx.engines.solvers.registry import maximise
from gnnx.graphs.graph import Ints

SMALL = 30  # neighbourhoods few enough to go to the MILP at once
WHOLE = 300  # neighbourhoods few enough to go into the master program at once
INHERITED = 150  # unused columns that a subproblem hands down
TAIL = 0.1  # column generation stops when it could close no more than this share of the gap
LAZY = 0.3  # and also within this share of the way up to the next subproblem's bound
PENALTY, MOST_PENALTY = 0.5, 1e3  # for breaking a row by 1, in the objective's units
GAIN = 1e-10  # in those units too: a column needs a reduced cost above this to be worth adding
FEW = 120  # neighbourhoods in a MILP that only looks for good graphs
EVERY = 32  # subproblems between two such looks, at most
LOOK_ROUNDS, LOOK_NODES = 4, 100
ZERO = 1e-6


@dataclass(frozen=True, eq=False)
class TreeNode:
    """A subproblem with its pricer, its bound, and the columns and balance rows that its master program starts from."""

    subproblem: Subproblem
    pricer: Pricer
    bound: float
    hoods: HoodColours
    keys: Ints


class Tree:
    """Always works on the subproblem with the highest bound, and proves that bound to the ledger as it falls.

    It proves nothing below `floor`, which is under every graph's score: to say that no graph is left is for its caller.
    """

    def __init__(self, table: Contributions, pricer: Pricer, ledger: Ledger, clock: Clock) -> None:
        self.table, self.scheme, self.ledger, self.clock = table, table.scheme, ledger, clock
        whole = tightened(table, Subproblem.whole(table), pricer.largest, first=True)
        self._scale = scale = HeadScale.of(table, whole, pricer.largest)
        self.floor = scale.least - max(scale.unit, 2 * tolerance(scale.least))
        nothing = np.zeros((0, 1 + self.scheme.width), dtype=np.int64)
        self._root = TreeNode(whole, pricer, scale.most, HoodColours(nothing), nothing[:, 0])
        self._highs = new_solver(ledger.problem.options.threads)
        self._open: list[tuple[float, int, TreeNode]] = []
        self._order = itertools.count()
        self._closed = self.floor  # bounds the graphs that were set aside without being offered
        self._visits = self._next_try = 0
        self._usage = np.zeros(self.scheme.colours)
        self._tried: dict[bytes, bool] = {}

    def search(self) -> None:
        self._push(self._root)
        self._prove()
        while self._open and not self._over:
            for child in self._visit(heapq.heappop(self._open)[2]):
                self._push(child)
            self._visits += 1
            self.ledger.count(1, open=len(self._open))
            self._prove()

    @property
    def _over(self) -> bool:
        return self.ledger.settled or self.clock.expired

    @property
    def _cutoff(self) -> float:
        return max(self.ledger.cutoff, self.floor)

    @property
    def _next_bound(self) -> float:
        return -self._open[0][0] if self._open else -math.inf

    def _push(self, node: TreeNode) -> None:
        heapq.heappush(self._open, (-node.bound, -next(self._order), node))

    def _set_aside(self, bound: float) -> None:
        self._closed = max(self._closed, bound)

    def _prove(self, current: float = -math.inf) -> None:
        self.ledger.prove_rest(max(self._closed, current, self._next_bound))

    def _visit(self, node: TreeNode) -> list[TreeNode]:
        """Bound a subproblem, and return the parts of it that are still open."""
        if node.bound <= self._cutoff:
            self._set_aside(node.bound)
            return []
        pricer = node.pricer.within(node.subproblem)
        if isinstance(pricer, ListedPricer) and not len(pricer):
            return []
        subproblem = tightened(self.table, node.subproblem, pricer.largest, first=isinstance(pricer, ListedPricer))
        if (subproblem.lower > subproblem.upper).any():
            return []
        node = replace(node, subproblem=subproblem, pricer=pricer)
        master = self._master(node)
        node, solution = self._generate_columns(node, master)
        if solution is not None and node.bound > self._cutoff and not self._over:
            self._look_for_graphs(node, master, solution)
        if node.bound <= self._cutoff or self._over:
            self._set_aside(node.bound)
            return []
        small = isinstance(node.pricer, ListedPricer) and len(node.pricer) <= SMALL * (
            not audit.distrusted(self.ledger)
        )
        if solution is None or small or not (parts := branching.split(master, solution, subproblem, self._cutoff)):
            self._set_aside(self._finish(node))
            return []
        used = solution.counts > ZERO
        kept = np.lexsort((-solution.reduced_costs, ~used))[: used.sum() + INHERITED]
        touched = balance.matrix(self.scheme, master.hoods[used], master.keys, self.scheme.families)
        keys = master.keys[touched.any(axis=1) | (solution.balance_duals != 0)]
        return [TreeNode(part, node.pricer, node.bound, master.hoods[kept], keys) for part in parts]

    def _master(self, node: TreeNode) -> Master:
        rows = head_rows(self.table, node.subproblem, self._scale)
        master = Master(self._highs, self.table, node.subproblem, rows, PENALTY)
        if isinstance(node.pricer, ListedPricer) and len(node.pricer) <= WHOLE:
            master.add_columns(node.pricer.pool.hoods)
        else:
            need = listing.label_need(self.scheme, node.hoods)
            master.add_columns(node.hoods[node.subproblem.admits(self.scheme, node.hoods.members, need)])
        master.add_balance(node.keys)
        return master

    def _generate_columns(self, node: TreeNode, master: Master) -> tuple[TreeNode, MasterSolution | None]:
        """Add columns and balance rows until the bound closes the subproblem or stops falling.

        Each of a graph's n nodes has at most the highest reduced cost, so `base + n * highest` bounds it.
        """
        n, proof, solution = self.table.nodes, None, None
        while not self._over and (solution := master.solve(self.clock.left)) is not None:
            gap = solution.value - self.ledger.cutoff
            enough = TAIL * min(gap, max(1.0, abs(solution.value))) if gap > 0 else -0.9 * gap
            if gap > 0:
                enough = max(enough, LAZY * (self._next_bound - solution.value))
            highest, hoods = node.pricer.price(solution.prices, max(GAIN * self._scale.unit, enough / n))
            bound = solution.base + n * highest
            if proof is None or bound < proof[0]:
                proof = (bound, solution.prices, highest)
            if bound < node.bound:
                node = replace(node, bound=bound)
                self._prove(bound)
            if node.bound <= self._cutoff:
                return node, solution
            used = solution.counts > ZERO
            keys = balance.broken(self.scheme, master.hoods[used], solution.counts[used], master.keys)
            flat = gap > 0 and proof[0] - solution.value <= enough
            if len(keys):
                master.add_columns(hoods)
                master.add_balance(keys)
            elif flat or not master.add_columns(hoods):
                if solution.shortfall <= ZERO or master.penalty >= MOST_PENALTY:
                    break
                master.raise_penalty(5.0)
        if self._over or proof is None:
            return node, None
        return replace(node, pricer=self._fix_columns(node.pricer, *proof)), solution

    def _fix_columns(self, pricer: Pricer, bound: float, prices: Prices, highest: float) -> Pricer:
        """Reduced-cost fixing: a graph with a node of reduced cost c scores at most `bound - highest + c`."""
        self._set_aside(self._cutoff)
        return pricer.above(prices, highest - (bound - self._cutoff))

    def _look_for_graphs(self, node: TreeNode, master: Master, solution: MasterSolution) -> None:
        counts = solution.counts.round()
        if np.abs(solution.counts - counts).max(initial=0.0) < 1e-4 and counts.sum() == self.table.nodes:
            self._offer(master.hoods, counts.astype(np.int64), self.table.value(counts @ master.terms))
        self._usage = 0.8 * self._usage + np.bincount(master.hoods.centre, solution.counts, self.scheme.colours)
        if not isinstance(node.pricer, ListedPricer) and self._visits >= self._next_try:
            self._next_try = self._visits + min(self._visits + 1, EVERY)
            self._try_colours()

    def _try_colours(self) -> None:
        """Look for good graphs among those made of the colours that the master programs have used the most."""
        ranked, pricer = np.argsort(-self._usage, kind="stable")[: (self._usage > ZERO).sum()], None
        for count in range(1, len(ranked) + 1):
            wider = self._root.pricer.among(ranked[:count])
            if not isinstance(wider, ListedPricer) or len(wider) > FEW:
                break
            pricer = wider
        if not pricer:
            return
        pool, subproblem = pricer.pool, tightened(self.table, self._root.subproblem, pricer.largest, True)
        if (subproblem.lower > subproblem.upper).any():
            return
        model = CountingModel(pool, subproblem, head_rows(self.table, subproblem, self._scale))
        for _ in range(LOOK_ROUNDS):
            counts = self._good_counts(model)
            if counts is None or not self._offer(pool.hoods, counts, self.table.value(counts @ pool.terms)):
                return
            model.exclude(counts)

    def _good_counts(self, model: CountingModel) -> Ints | None:
        """Counts that beat the cutoff, if the solver finds some within a few nodes."""
        explored: list[int] = []
        request = replace(
            self._request(model, gap=1e-3),
            on_state=lambda state: explored.append(state.explored),
            stop=lambda: sum(explored) > LOOK_NODES,
        )
        outcome = maximise(request)
        if outcome.values is None or outcome.objective is None or outcome.objective <= self._cutoff:
            return None
        return model.read(outcome.values)

    def _request(self, model: CountingModel, gap: float) -> Request:
        options, careful = self.ledger.problem.options, audit.careful(self.ledger)
        return Request(model.program, model.objective, options, self.clock.left, None, self._cutoff, gap, careful)

    def _offer(self, hoods: HoodColours, counts: Ints, value: float) -> bool:
        """Offer the graphs that have these counts, unless they are worthless. Say whether all have been offered."""
        hoods, counts = hoods[counts > 0], counts[counts > 0]
        key = np.unique(np.column_stack([hoods.members, counts]), axis=0).tobytes()
        if key not in self._tried and value > self._cutoff:
            self._tried[key] = offer_graphs(self.ledger, self.clock, self.scheme, hoods, counts, value)
        return self._tried.get(key, False)

    def _finish(self, node: TreeNode) -> float:
        """Solve the subproblem's MILP, cutting off its best counts until none matters. Returns the bound left."""
        bound, ledger = node.bound, self.ledger
        if not isinstance(node.pricer, ListedPricer):
            return bound
        if not len(node.pricer):
            return -math.inf
        pool = node.pricer.pool
        model = CountingModel(pool, node.subproblem, head_rows(self.table, node.subproblem, self._scale))
        while bound > self._cutoff and not (ledger.settled_by(bound) or self.clock.expired or audit.distrusted(ledger)):
            outcome = maximise(self._request(model, gap=1e-7))
            ledger.rely()
            bound = min(bound, outcome.bound)
            if outcome.values is None:
                break
            counts = model.read(outcome.values)
            value = self.table.value(counts @ pool.terms)
            if not self._offer(pool.hoods, counts, value):
                self._set_aside(value)
            model.exclude(counts)
            self._prove(bound)
        return bound
