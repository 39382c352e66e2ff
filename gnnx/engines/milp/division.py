"""Branch and bound over regions: one for each topology, halved by features, the highest bound first.

Most regions are closed by a linear bound alone. Once halving a region has cost as much as its MILP is expected to,
the solver takes that region whole. Costs are counted, never timed, so a run repeats.
"""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.engines.milp import size
from gnnx.engines.milp.formulation import Plan
from gnnx.engines.milp.rounds import Rounds
from gnnx.engines.milp.topologies import Topology, topologies
from gnnx.engines.problem import Problem
from gnnx.graphs.graph import Floats, Graph
from gnnx.network.regions import Circuit, Region

HANDFUL = 24  # a half with no more graphs is quicker to score than to bound
DOUBLING = 10  # this many more binaries double a MILP's expected cost
MOST_OPEN = 100_000  # regions; past this the lower half is put aside with its bound
BATCH_ENTRIES = 400_000
MOST_BATCH = 128


@dataclass(eq=False, slots=True)
class Branch:
    """A region and what is known of it. `credit` is how many more halvings within it come before its MILP."""

    topology: Topology
    region: Region
    parent: "Branch | None"
    bound: float = math.inf
    credit: float = math.inf
    cut: tuple[int, tuple[int, ...]] = (0, ())  # the node to halve at, and its column or its types in order

    def lineage(self) -> Iterator["Branch"]:
        branch: Branch | None = self
        while branch is not None:
            yield branch
            branch = branch.parent


def region_seconds(problem: Problem) -> float:
    """The rough cost of bounding one region."""
    return 5e-4 + 5e-8 * size.circuit_size(problem)


class Division:
    def __init__(self, problem: Problem, ledger: Ledger, clock: Clock) -> None:
        self.problem, self.ledger, self.clock = problem, ledger, clock
        self._features = problem.space.features
        self._open: list[tuple[float, int, Branch]] = []
        self._closed = -math.inf  # the highest bound of a region that has been put aside
        self._arrivals = itertools.count()
        self._batch = int(np.clip(BATCH_ENTRIES // size.circuit_size(problem), 2, MOST_BATCH))
        entries = size.formulation_size(problem)
        self._credit = (0.1 + 1e-5 * entries) / region_seconds(problem) if entries <= size.MOST_ENTRIES else math.inf

    def run(self) -> None:
        roots = (Branch(shape, region, None) for shape in topologies(self.problem.space) if (region := shape.root()))
        while batch := list(itertools.islice(roots, self._batch)):
            if self.clock.expired:
                return
            self._admit(batch)
        self._prove(-math.inf)
        while self._top > self._closed and not (self.ledger.settled or self.clock.expired):
            self._step()
            self._prove(-math.inf)

    @property
    def _top(self) -> float:
        return -self._open[0][0] if self._open else -math.inf

    def _prove(self, in_hand: float) -> None:
        self.ledger.prove_rest(max(self._closed, in_hand, self._top))

    def _step(self) -> None:
        halves: list[Branch] = []
        due = None
        while self._open and len(halves) < self._batch and due is None:
            branch = heapq.heappop(self._open)[2]
            lineage = list(branch.lineage())
            bound = min(member.bound for member in lineage)
            if bound < branch.bound or bound <= self.ledger.cutoff:
                self._keep(branch, bound)
                continue
            regions = (branch.topology.region(*half) for half in self._halves(branch))
            halves += [Branch(branch.topology, region, branch, bound) for region in regions if region]
            for member in lineage:
                member.credit -= 1
                due = member if member.credit < 0 else due
        self._admit(halves)
        if due is not None:
            self._solve(due)
        if len(self._open) > MOST_OPEN:
            self._open.sort()
            self._closed = max(self._closed, self._open[MOST_OPEN // 2][2].bound)
            del self._open[MOST_OPEN // 2 :]

    def _solve(self, branch: Branch) -> None:
        """Bound a region by its MILP. If that leaves a gap, its halves go on, and their big-Ms are smaller."""
        problem, ledger = self.problem, self.ledger
        within = [(-key, branch in entry.lineage()) for key, _, entry in self._open]
        here, elsewhere = (max((b for b, inside in within if inside == side), default=-math.inf) for side in (1, 0))
        stacks = Circuit(problem.network, problem.space, [branch.region]).stacks(0)

        def report(bound: float) -> None:
            ledger.prove_rest(max(self._closed, elsewhere, min(here, bound)))

        if here > ledger.cutoff:
            plan = Plan(problem, ledger.goal, *stacks, region=branch.region)
            branch.bound = min(branch.bound, Rounds(plan, ledger, self.clock, report).run())
        branch.credit = math.inf

    def _keep(self, branch: Branch, bound: float) -> None:
        branch.bound = bound
        if bound > self.ledger.cutoff:
            heapq.heappush(self._open, (-bound, -next(self._arrivals), branch))
        else:
            self._closed = max(self._closed, bound)

    def _admit(self, batch: Sequence[Branch]) -> None:
        """Bound some regions, and keep those that still matter."""
        self.ledger.count(len(batch))
        narrow = [self._graphs(branch.region) <= (HANDFUL if branch.parent else 1) for branch in batch]
        points = [(b.region, x) for b in itertools.compress(batch, narrow) for x in self._labellings(b.region)]
        self._closed = max(self._closed, self._try(points))
        wide = [branch for branch, scored in zip(batch, narrow, strict=True) if not scored]
        if not wide:
            return
        circuit = Circuit(self.problem.network, self.problem.space, [branch.region for branch in wide])
        bounds, slopes, blame = circuit.bound(self.ledger.goal)
        self._try([(b.region, self._corner(b.region, slope)) for b, slope in zip(wide, slopes, strict=True)])
        for place, branch in enumerate(wide):
            branch.credit = self._credit * 2 ** min(circuit.binaries[place] / DOUBLING, 100)
            branch.cut = self._cut(branch.region, slopes[place], blame[place])
            self._keep(branch, min(float(bounds[place]), branch.bound))

    def _try(self, points: Sequence[tuple[Region, Floats]]) -> float:
        """Offer those of these graphs that matter, and return the best value among the others."""
        if points:
            adjacency, features = np.stack([r.adjacency for r, _ in points]), np.stack([x for _, x in points])
            values = self.problem.scores(self.ledger.goal, Graph(adjacency, features))
            for place in np.argsort(-values, kind="stable"):
                if values[place] <= min(self.ledger.cutoff, self.ledger.standing.value(self.problem.top)):
                    return float(values[place])
                self.ledger.offer(Graph(adjacency[place].copy(), features[place].copy()))
        return -math.inf

    def _corner(self, region: Region, slopes: Floats) -> Floats:
        """The features at which the region's linear bound is reached."""
        if self._features.kind == "one-hot":
            return np.eye(self._features.width)[np.where(region.upper > 0, slopes, -np.inf).argmax(axis=1)]
        return np.where(slopes > 0, region.upper, region.lower)

    def _graphs(self, region: Region) -> float:
        if self._features.kind == "one-hot":
            return float(region.upper.sum(axis=1).prod())
        gaps = (region.upper - region.lower).ravel()
        return math.prod((gaps + 1).tolist()) if self._features.discrete or not gaps.any() else math.inf

    def _labellings(self, region: Region) -> Floats:
        if self._features.kind == "one-hot":
            return np.eye(self._features.width)[np.array(list(itertools.product(*map(np.flatnonzero, region.upper))))]
        steps = (range(int(gap) + 1) for gap in (region.upper - region.lower).ravel())
        return region.lower + np.array(list(itertools.product(*steps))).reshape(-1, *region.lower.shape)

    def _cut(self, region: Region, slopes: Floats, blame: Floats) -> tuple[int, tuple[int, ...]]:
        """Halve where the bound loses most; failing that, where it varies most."""
        gaps = region.upper - region.lower
        score = np.where(gaps > 0, blame + gaps * (1e-6 * np.abs(slopes) + 1e-12), -1.0)
        node, column = np.unravel_index(score.argmax(), score.shape)
        if self._features.kind != "one-hot":
            return int(node), (int(column),)
        left = np.flatnonzero(region.upper[node])
        return int(node), tuple(left[np.argsort(slopes[node, left], kind="stable")].tolist())

    def _halves(self, branch: Branch) -> list[tuple[Floats, Floats]]:
        (node, columns), lower, upper = branch.cut, branch.region.lower, branch.region.upper
        if self._features.kind == "one-hot":
            first, second = upper.copy(), upper.copy()
            first[node, columns[len(columns) // 2 :]] = second[node, columns[: len(columns) // 2]] = 0.0
            return [(lower, first), (lower, second)]
        cut = node, columns[0]
        middle, below, above = (lower[cut] + upper[cut]) / 2, upper.copy(), lower.copy()
        below[cut], above[cut] = (middle // 1, middle // 1 + 1) if self._features.discrete else (middle, middle)
        return [(lower, below), (above, upper)]
