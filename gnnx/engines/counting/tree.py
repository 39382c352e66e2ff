"""Branch and price: split the space until each part is closed by its bound or finished by a small MILP."""

import heapq
import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.counting import balance, branching, listing
from gnnx.engines.counting.integer import CountingModel
from gnnx.engines.counting.master import Master, Solution, new_solver
from gnnx.engines.counting.palette import Kinds
from gnnx.engines.counting.realise import offer_graphs
from gnnx.engines.counting.region import Region, whole_space
from gnnx.engines.counting.rows import column_ranges, head_rows, tightened
from gnnx.engines.counting.source import Listed, Prices, Source
from gnnx.engines.counting.table import Table
from gnnx.engines.ledger import Ledger
from gnnx.engines.solvers.base import Request
from gnnx.engines.solvers.registry import maximise
from gnnx.graphs.graph import Ints

SMALL = 30  # kinds few enough to go to the MILP at once
WHOLE = 300  # kinds few enough to go into the linear program at once
INHERITED = 150  # unused columns that a region hands down
TAIL = 0.1  # pricing stops when it could close no more than this share of the gap
PENALTY, MOST_PENALTY = 0.5, 1e3  # relative to the objective's range
GAIN = 1e-9  # a column must earn more than this to be worth adding
LAZY = 0.3  # pricing also stops within this share of the way up to the next region's bound
FEW = 120  # kinds in a MILP that only looks for good graphs
EVERY = 32  # regions between two such looks, at most
LOOK_ROUNDS, LOOK_NODES = 4, 100
ZERO = 1e-6


@dataclass(frozen=True, eq=False)
class Node:
    """A region with its kinds, its bound, and the columns and balance rows that its linear program starts from."""

    region: Region
    source: Source
    bound: float
    kinds: Kinds
    keys: Ints


class Tree:
    """Always works on the region with the highest bound, and proves that bound to the ledger as it falls."""

    def __init__(self, table: Table, ledger: Ledger, clock: Clock) -> None:
        self.table, self.palette, self.ledger, self.clock = table, table.palette, ledger, clock
        self._highs = new_solver(ledger.problem.options.threads)
        self._open: list[tuple[float, int, Node]] = []
        self._order = itertools.count()
        self._closed = -math.inf  # bounds the graphs that were set aside without being offered
        self._range = (-math.inf, math.inf)
        self._visits = self._next_try = 0
        self._usage = np.zeros(self.palette.colours)
        self._root: Node
        self._tried: dict[bytes, bool] = {}

    def search(self, source: Source) -> None:
        head = self.table.head
        region = tightened(self.table, whole_space(self.palette, head.units), source.largest, first=True)
        low, high = column_ranges(self.table, region, np.arange(head.units, len(head.bias)), source.largest)
        self._range = (low.min(), high.min())
        nothing = np.zeros((0, 1 + self.palette.width), dtype=np.int64)
        self._root = Node(region, source, high.min(), Kinds(nothing), nothing[:, 0])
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

    def _push(self, node: Node) -> None:
        heapq.heappush(self._open, (-node.bound, -next(self._order), node))

    def _set_aside(self, bound: float) -> None:
        if bound >= self._range[0] - 0.5:
            self._closed = max(self._closed, bound)

    def _prove(self, current: float = -math.inf) -> None:
        self.ledger.prove_rest(max(self._closed, current, -self._open[0][0] if self._open else -math.inf))

    def _visit(self, node: Node) -> list[Node]:
        """Bound a region, and return the parts of it that are still open."""
        if node.bound <= self._cutoff:
            self._set_aside(node.bound)
            return []
        source = node.source.within(node.region)
        if isinstance(source, Listed) and not len(source):
            return []
        region = tightened(self.table, node.region, source.largest, first=isinstance(source, Listed))
        if (region.lower > region.upper).any():
            return []
        node = replace(node, region=region, source=source)
        master = self._master(node)
        node, solution = self._relax(node, master)
        if solution is not None and node.bound > self._cutoff and not self._over:
            self._try_counts(master, solution)
            self._usage = 0.8 * self._usage + np.bincount(master.kinds.centre, solution.counts, self.palette.colours)
            if not isinstance(node.source, Listed) and self._visits >= self._next_try:
                self._next_try = self._visits + min(self._visits + 1, EVERY)
                self._try_colours()
        if node.bound <= self._cutoff or self._over:
            self._set_aside(node.bound)
            return []
        small = isinstance(node.source, Listed) and len(node.source) <= SMALL
        parts = [] if small or solution is None else branching.split(master, solution, region, self._cutoff)
        if not parts:
            self._finish(node)
            return []
        assert solution is not None
        used = solution.counts > ZERO
        kept = np.argsort(-solution.earnings - used, kind="stable")[: used.sum() + INHERITED]
        touched = balance.matrix(self.palette, master.kinds[used], master.keys, self.palette.families)
        keys = master.keys[(np.diff(touched.indptr) > 0) | (solution.balance_duals != 0)]
        return [Node(part, node.source, node.bound, master.kinds[kept], keys) for part in parts]

    def _master(self, node: Node) -> Master:
        rows = head_rows(self.table, node.region, self._range)
        master = Master(self._highs, self.table, node.region, rows, PENALTY * self._scale)
        if isinstance(node.source, Listed) and len(node.source) <= WHOLE:
            master.add_kinds(node.source.sheet.kinds)
        else:
            need = listing.letter_need(self.palette, node.kinds)
            master.add_kinds(node.kinds[node.region.admits(self.palette, node.kinds.members, need)])
        master.add_balance(node.keys)
        return master

    @property
    def _scale(self) -> float:
        return max(1.0, self._range[1] - self._range[0]) / self.table.nodes

    def _relax(self, node: Node, master: Master) -> tuple[Node, Solution | None]:
        """Add columns and balance rows until the bound closes the region or stops falling, then drop hopeless kinds."""
        n, proof, solution = self.table.nodes, None, None
        while not self._over and (solution := master.solve(self.clock.left)) is not None:
            gap = solution.value - self.ledger.cutoff
            enough = TAIL * min(gap, max(1.0, abs(solution.value))) if gap > 0 else -0.9 * gap
            rival = -self._open[0][0] if self._open else -math.inf
            if gap > 0:
                enough = max(enough, LAZY * (rival - solution.value))
            most, kinds = node.source.price(solution.prices, max(GAIN, enough / n))
            bound = solution.base + n * most
            if proof is None or bound < proof[0]:
                proof = (bound, solution.prices, most)
            if bound < node.bound:
                node = replace(node, bound=bound)
                self._prove(bound)
            if node.bound <= self._cutoff:
                return node, solution
            used = solution.counts > ZERO
            keys = balance.broken(self.palette, master.kinds[used], solution.counts[used], master.keys)
            flat = gap > 0 and proof[0] - solution.value <= enough
            if len(keys):
                master.add_kinds(kinds)
                master.add_balance(keys)
            elif flat or not master.add_kinds(kinds):
                if solution.shortfall <= ZERO or master.penalty >= MOST_PENALTY * self._scale:
                    break
                master.raise_penalty(5.0)
        if self._over or proof is None:
            return node, None
        return replace(node, source=self._hopeful(node.source, *proof)), solution

    def _hopeful(self, source: Source, bound: float, prices: Prices, most: float) -> Source:
        """Drop each kind that holds a graph to the cutoff even if all its other nodes earn the most."""
        self._set_aside(self._cutoff)
        return source.above(prices, most - (bound - self._cutoff))

    def _try_counts(self, master: Master, solution: Solution) -> None:
        counts = solution.counts.round()
        if np.abs(solution.counts - counts).max() < 1e-4:
            self._offer(master.kinds, counts.astype(np.int64), self.table.value(counts @ master.terms))

    def _try_colours(self) -> None:
        """Look for good graphs among those made of the colours that the linear programs have used the most."""
        ranked, source = np.argsort(-self._usage, kind="stable")[: (self._usage > ZERO).sum()], None
        for count in range(1, len(ranked) + 1):
            wider = self._root.source.among(ranked[:count])
            if not isinstance(wider, Listed) or len(wider) > FEW:
                break
            source = wider
        if not source:
            return
        sheet, region = source.sheet, tightened(self.table, self._root.region, source.largest, first=True)
        model = CountingModel(sheet, region, head_rows(self.table, region, self._range))
        for _ in range(LOOK_ROUNDS):
            counts = self._good_counts(model)
            if counts is None or not self._offer(sheet.kinds, counts, self.table.value(counts @ sheet.terms)):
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

    def _offer(self, kinds: Kinds, counts: Ints, value: float) -> bool:
        """Offer the graphs that have these counts, unless they are worthless. Say whether all have been offered."""
        kinds, counts = kinds[counts > 0], counts[counts > 0]
        key = np.unique(np.column_stack([kinds.members, counts]), axis=0).tobytes()
        if key not in self._tried and value > self._cutoff:
            self._tried[key] = offer_graphs(self.ledger, self.clock, self.palette, kinds, counts, value)
        return self._tried.get(key, False)

    def _finish(self, node: Node) -> None:
        """Solve the region's MILP, and cut off its best counts, until nothing in it beats the cutoff."""
        bound = node.bound
        if isinstance(node.source, Listed):
            if not len(node.source):
                return
            sheet = node.source.sheet
            model = CountingModel(sheet, node.region, head_rows(self.table, node.region, self._range))
            options = self.ledger.problem.options
            while bound > self._cutoff and not self._over:
                request = Request(model.model, model.objective, options, self.clock.left, cutoff=self._cutoff, gap=1e-7)
                outcome = maximise(request)
                bound = min(bound, outcome.bound)
                if outcome.values is None or outcome.status == "exhausted":
                    break
                counts = model.read(outcome.values)
                value = self.table.value(counts @ sheet.terms)
                if not self._offer(sheet.kinds, counts, value):
                    self._set_aside(value)
                model.exclude(counts)
                self._prove(bound)
        self._set_aside(bound)
