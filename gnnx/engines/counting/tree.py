"""Branch and price: split the space until each part is closed by its bound or finished by a small MILP."""

import heapq
import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.counting import balance, branching, listing
from gnnx.engines.counting.colours import Neighbourhoods
from gnnx.engines.counting.integer import CountingModel
from gnnx.engines.counting.master import Master, MasterSolution, new_solver
from gnnx.engines.counting.pricing import ListedPricer, Pricer, Prices
from gnnx.engines.counting.realise import offer_graphs
from gnnx.engines.counting.rows import column_ranges, head_rows, tightened
from gnnx.engines.counting.subproblem import Subproblem, whole_space
from gnnx.engines.counting.terms import Contributions
from gnnx.engines.ledger import Ledger
from gnnx.engines.solvers.base import Request
from gnnx.engines.solvers.registry import maximise
from gnnx.graphs.graph import Ints

SMALL = 30  # neighbourhoods few enough to go to the MILP at once
WHOLE = 300  # neighbourhoods few enough to go into the linear program at once
INHERITED = 150  # unused columns that a subproblem hands down
TAIL = 0.1  # pricing stops when it could close no more than this share of the gap
PENALTY, MOST_PENALTY = 0.5, 1e3  # relative to the objective's range
GAIN = 1e-9  # a column must earn more than this to be worth adding
LAZY = 0.3  # pricing also stops within this share of the way up to the next subproblem's bound
FEW = 120  # neighbourhoods in a MILP that only looks for good graphs
EVERY = 32  # subproblems between two such looks, at most
LOOK_ROUNDS, LOOK_NODES = 4, 100
ZERO = 1e-6


@dataclass(frozen=True, eq=False)
class TreeNode:
    """A subproblem with its neighbourhoods, its bound, and the columns and balance rows that its linear program starts from."""

    subproblem: Subproblem
    pricer: Pricer
    bound: float
    hoods: Neighbourhoods
    keys: Ints


class Tree:
    """Always works on the subproblem with the highest bound, and proves that bound to the ledger as it falls."""

    def __init__(self, table: Contributions, ledger: Ledger, clock: Clock) -> None:
        self.table, self.colouring, self.ledger, self.clock = table, table.colouring, ledger, clock
        self._highs = new_solver(ledger.problem.options.threads)
        self._open: list[tuple[float, int, TreeNode]] = []
        self._order = itertools.count()
        self._closed = -math.inf  # bounds the graphs that were set aside without being offered
        self._range = (-math.inf, math.inf)
        self._visits = self._next_try = 0
        self._usage = np.zeros(self.colouring.colours)
        self._root: TreeNode
        self._tried: dict[bytes, bool] = {}

    def search(self, pricer: Pricer) -> None:
        head = self.table.head
        subproblem = tightened(self.table, whole_space(self.colouring, head.units), pricer.largest, first=True)
        low, high = column_ranges(self.table, subproblem, np.arange(head.units, len(head.bias)), pricer.largest)
        self._range = (low.min(), high.min())
        nothing = np.zeros((0, 1 + self.colouring.width), dtype=np.int64)
        self._root = TreeNode(subproblem, pricer, high.min(), Neighbourhoods(nothing), nothing[:, 0])
        self._push(self._root)
        self._prove()
        while self._open and not self._over:
            for child in self._visit(heapq.heappop(self._open)[2]):
                self._push(child)
            self._visits += 1
            self.ledger.count(1)
            self._prove()

    @property
    def _over(self) -> bool:
        return self.ledger.settled or self.clock.expired

    @property
    def _cutoff(self) -> float:
        """The ledger's cutoff, but no lower than a value below every graph's."""
        return max(self.ledger.cutoff, self._range[0] - 1.0)

    def _push(self, node: TreeNode) -> None:
        heapq.heappush(self._open, (-node.bound, -next(self._order), node))

    def _set_aside(self, bound: float) -> None:
        if bound >= self._range[0] - 0.5:
            self._closed = max(self._closed, bound)

    def _prove(self, current: float = -math.inf) -> None:
        self.ledger.prove_rest(max(self._closed, current, -self._open[0][0] if self._open else -math.inf))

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
        node, solution = self._relax(node, master)
        if solution is not None and node.bound > self._cutoff and not self._over:
            self._try_counts(master, solution)
            self._usage = 0.8 * self._usage + np.bincount(master.hoods.centre, solution.counts, self.colouring.colours)
            if not isinstance(node.pricer, ListedPricer) and self._visits >= self._next_try:
                self._next_try = self._visits + min(self._visits + 1, EVERY)
                self._try_colours()
        if node.bound <= self._cutoff or self._over:
            self._set_aside(node.bound)
            return []
        small = isinstance(node.pricer, ListedPricer) and len(node.pricer) <= SMALL
        parts = [] if small or solution is None else branching.split(master, solution, subproblem, self._cutoff)
        if not parts:
            self._finish(node)
            return []
        assert solution is not None
        used = solution.counts > ZERO
        kept = np.argsort(-solution.reduced_costs - used, kind="stable")[: used.sum() + INHERITED]
        touched = balance.matrix(self.colouring, master.hoods[used], master.keys, self.colouring.families)
        keys = master.keys[(np.diff(touched.indptr) > 0) | (solution.balance_duals != 0)]
        return [TreeNode(part, node.pricer, node.bound, master.hoods[kept], keys) for part in parts]

    def _master(self, node: TreeNode) -> Master:
        rows = head_rows(self.table, node.subproblem, self._range)
        master = Master(self._highs, self.table, node.subproblem, rows, PENALTY * self._scale)
        if isinstance(node.pricer, ListedPricer) and len(node.pricer) <= WHOLE:
            master.add_columns(node.pricer.catalogue.hoods)
        else:
            need = listing.label_need(self.colouring, node.hoods)
            master.add_columns(node.hoods[node.subproblem.admits(self.colouring, node.hoods.members, need)])
        master.add_balance(node.keys)
        return master

    @property
    def _scale(self) -> float:
        return max(1.0, self._range[1] - self._range[0]) / self.table.nodes

    def _relax(self, node: TreeNode, master: Master) -> tuple[TreeNode, MasterSolution | None]:
        """Add columns and balance rows until the bound closes the subproblem or stops falling, then drop hopeless neighbourhoods."""
        n, proof, solution = self.table.nodes, None, None
        while not self._over and (solution := master.solve(self.clock.left)) is not None:
            gap = solution.value - self.ledger.cutoff
            enough = TAIL * min(gap, max(1.0, abs(solution.value))) if gap > 0 else -0.9 * gap
            rival = -self._open[0][0] if self._open else -math.inf
            if gap > 0:
                enough = max(enough, LAZY * (rival - solution.value))
            most, hoods = node.pricer.price(solution.prices, max(GAIN, enough / n))
            bound = solution.base + n * most
            if proof is None or bound < proof[0]:
                proof = (bound, solution.prices, most)
            if bound < node.bound:
                node = replace(node, bound=bound)
                self._prove(bound)
            if node.bound <= self._cutoff:
                return node, solution
            used = solution.counts > ZERO
            keys = balance.broken(self.colouring, master.hoods[used], solution.counts[used], master.keys)
            flat = gap > 0 and proof[0] - solution.value <= enough
            if len(keys):
                master.add_columns(hoods)
                master.add_balance(keys)
            elif flat or not master.add_columns(hoods):
                if solution.shortfall <= ZERO or master.penalty >= MOST_PENALTY * self._scale:
                    break
                master.raise_penalty(5.0)
        if self._over or proof is None:
            return node, None
        return replace(node, pricer=self._hopeful(node.pricer, *proof)), solution

    def _hopeful(self, pricer: Pricer, bound: float, prices: Prices, most: float) -> Pricer:
        """Drop each neighbourhood that holds a graph to the cutoff even if all its other nodes earn the most."""
        self._set_aside(self._cutoff)
        return pricer.above(prices, most - (bound - self._cutoff))

    def _try_counts(self, master: Master, solution: MasterSolution) -> None:
        counts = solution.counts.round()
        if np.abs(solution.counts - counts).max() < 1e-4:
            self._offer(master.hoods, counts.astype(np.int64), self.table.value(counts @ master.terms))

    def _try_colours(self) -> None:
        """Look for good graphs among those made of the colours that the linear programs have used the most."""
        ranked, pricer = np.argsort(-self._usage, kind="stable")[: (self._usage > ZERO).sum()], None
        for count in range(1, len(ranked) + 1):
            wider = self._root.pricer.among(ranked[:count])
            if not isinstance(wider, ListedPricer) or len(wider) > FEW:
                break
            pricer = wider
        if not pricer:
            return
        catalogue, subproblem = (
            pricer.catalogue,
            tightened(self.table, self._root.subproblem, pricer.largest, first=True),
        )
        model = CountingModel(catalogue, subproblem, head_rows(self.table, subproblem, self._range))
        for _ in range(LOOK_ROUNDS):
            counts = self._good_counts(model)
            if counts is None or not self._offer(catalogue.hoods, counts, self.table.value(counts @ catalogue.terms)):
                return
            model.exclude(counts)

    def _good_counts(self, model: CountingModel) -> Ints | None:
        """Counts that beat the cutoff, if the solver finds some within a few nodes."""
        explored: list[int] = []
        request = Request(
            model.model,
            model.objective,
            self.ledger.problem.options,
            self.clock.left,
            cutoff=self._cutoff,
            gap=1e-3,
            on_bound=lambda _, nodes: explored.append(nodes),
            stop=lambda: sum(explored) > LOOK_NODES,
        )
        outcome = maximise(request)
        if outcome.values is None or outcome.objective is None or outcome.objective <= self._cutoff:
            return None
        return model.read(outcome.values)

    def _offer(self, hoods: Neighbourhoods, counts: Ints, value: float) -> bool:
        """Offer the graphs that have these counts, unless they are worthless. Say whether all have been offered."""
        hoods, counts = hoods[counts > 0], counts[counts > 0]
        key = np.unique(np.column_stack([hoods.members, counts]), axis=0).tobytes()
        if key not in self._tried and value > self._cutoff:
            self._tried[key] = offer_graphs(self.ledger, self.clock, self.colouring, hoods, counts, value)
        return self._tried.get(key, False)

    def _finish(self, node: TreeNode) -> None:
        """Solve the subproblem's MILP, and cut off its best counts, until nothing in it beats the cutoff."""
        bound = node.bound
        if isinstance(node.pricer, ListedPricer):
            if not len(node.pricer):
                return
            catalogue = node.pricer.catalogue
            model = CountingModel(catalogue, node.subproblem, head_rows(self.table, node.subproblem, self._range))
            options = self.ledger.problem.options
            while bound > self._cutoff and not self._over:
                request = Request(model.model, model.objective, options, self.clock.left, cutoff=self._cutoff, gap=1e-7)
                outcome = maximise(request)
                bound = min(bound, outcome.bound)
                if outcome.values is None or outcome.status == "exhausted":
                    break
                counts = model.read(outcome.values)
                value = self.table.value(counts @ catalogue.terms)
                if not self._offer(catalogue.hoods, counts, value):
                    self._set_aside(value)
                model.exclude(counts)
                self._prove(bound)
        self._set_aside(bound)
