"""Input splitting: branch and bound over regions, one for each topology, halved by features, the highest bound first.

Most regions are closed by a linear bound alone. Once halving a region has cost as much as its MILP is expected to,
the solver takes that region whole. Costs are counted, never timed, so a run repeats.
"""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.engines.milp import size
from gnnx.engines.milp.formulation import Blueprint
from gnnx.engines.milp.rounds import Rounds
from gnnx.engines.milp.topologies import Topology, topologies
from gnnx.engines.problem import Problem
from gnnx.graphs.box import GraphBox
from gnnx.graphs.graph import Floats, Graph
from gnnx.network.regions import RegionBounds

HANDFUL = 24  # a half with no more graphs is quicker to score than to bound
DOUBLING = 10  # this many more binaries double a MILP's expected cost
MOST_OPEN = 100_000  # regions; past this the lower half is put aside with its bound
BATCH_ENTRIES = 400_000
MOST_BATCH = 128


@dataclass(eq=False, slots=True)
class OpenRegion:
    """A region and what is known of it. `credit` is how many more halvings within it come before its MILP."""

    topology: Topology
    region: GraphBox
    parent: "OpenRegion | None"
    bound: float = math.inf
    credit: float = math.inf
    cut: tuple[int, tuple[int, ...]] = (0, ())  # the node to halve at, and its column or its labels in order

    def lineage(self) -> Iterator["OpenRegion"]:
        branch: OpenRegion | None = self
        while branch is not None:
            yield branch
            branch = branch.parent


def region_seconds(problem: Problem) -> float:
    """The rough cost of bounding one region."""
    return 5e-4 + 5e-8 * size.region_size(problem)


class InputSplitting:
    def __init__(self, problem: Problem, ledger: Ledger, clock: Clock) -> None:
        self.problem, self.ledger, self.clock = problem, ledger, clock
        self._features, self._attributes = problem.space.features, problem.space.features.attributes
        self._open: list[tuple[float, int, OpenRegion]] = []
        self._closed = -math.inf  # the highest bound of a region that has been put aside
        self._arrivals = itertools.count()
        self._batch = int(np.clip(BATCH_ENTRIES // size.region_size(problem), 2, MOST_BATCH))
        entries = size.formulation_size(problem)
        self._credit = (0.1 + 1e-5 * entries) / region_seconds(problem) if entries <= size.MOST_ENTRIES else math.inf

    def run(self) -> None:
        roots = (
            OpenRegion(shape, region, None) for shape in topologies(self.problem.space) if (region := shape.root())
        )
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
        halves: list[OpenRegion] = []
        due = None
        while self._open and len(halves) < self._batch and due is None:
            branch = heapq.heappop(self._open)[2]
            lineage = list(branch.lineage())
            bound = min(member.bound for member in lineage)
            if bound < branch.bound or bound <= self.ledger.cutoff:
                self._keep(branch, bound)
                continue
            regions = (branch.topology.region(*half) for half in self._halves(branch))
            halves += [OpenRegion(branch.topology, region, branch, bound) for region in regions if region]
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

    def _solve(self, branch: OpenRegion) -> None:
        """Bound a region by its MILP. If that leaves a gap, its halves go on, and their big-Ms are smaller."""
        problem, ledger = self.problem, self.ledger
        within = [(-key, branch in entry.lineage()) for key, _, entry in self._open]
        here, elsewhere = (max((b for b, inside in within if inside == side), default=-math.inf) for side in (1, 0))

        def report(bound: float) -> None:
            ledger.prove_rest(max(self._closed, elsewhere, min(here, bound)))

        if here > ledger.cutoff:
            blueprint = Blueprint.within(problem, ledger.goal, branch.region)
            branch.bound = min(branch.bound, Rounds(blueprint, ledger, self.clock, report).run())
        branch.credit = math.inf

    def _keep(self, branch: OpenRegion, bound: float) -> None:
        branch.bound = bound
        if bound > self.ledger.cutoff:
            heapq.heappush(self._open, (-bound, -next(self._arrivals), branch))
        else:
            self._closed = max(self._closed, bound)

    def _admit(self, batch: Sequence[OpenRegion]) -> None:
        """Bound some regions, and keep those that still matter."""
        self.ledger.count(len(batch), open=len(self._open))
        narrow = [self._graphs(branch.region) <= (HANDFUL if branch.parent else 1) for branch in batch]
        points = [(b, x) for b in itertools.compress(batch, narrow) for x in self._labellings(b.region)]
        self._closed = max(self._closed, self._try(points))
        wide = [branch for branch, scored in zip(batch, narrow, strict=True) if not scored]
        if not wide:
            return
        relaxed = RegionBounds(self.problem.network, self.problem.space, [branch.region for branch in wide])
        bounds, slopes, blame = relaxed.bound(self.ledger.goal)
        self._try([(b, self._corner(b.region, slope)) for b, slope in zip(wide, slopes, strict=True)])
        for place, branch in enumerate(wide):
            branch.credit = self._credit * 2 ** min(relaxed.binaries[place] / DOUBLING, 100)
            branch.cut = self._cut(branch.region, slopes[place], blame[place])
            self._keep(branch, min(float(bounds[place]), branch.bound))

    def _try(self, points: Sequence[tuple[OpenRegion, Floats]]) -> float:
        """Offer those of these graphs that matter, and return the best value among the others."""
        if points:
            shapes = [branch.topology.graph for branch, _ in points]
            labels = [shape.edge_labels for shape in shapes if shape.edge_labels is not None]
            adjacency, features = np.stack([shape.adjacency for shape in shapes]), np.stack([x for _, x in points])
            values = self.problem.scores(
                self.ledger.goal, Graph(adjacency, features, np.stack(labels) if labels else None)
            )
            for place in np.argsort(-values, kind="stable"):
                if values[place] <= min(self.ledger.cutoff, self.ledger.standing.value(self.problem.top)):
                    return float(values[place])
                self.ledger.offer(replace(shapes[place], features=features[place].copy()))
        return -math.inf

    def _corner(self, region: GraphBox, slopes: Floats) -> Floats:
        """The features at which the region's linear bound is reached."""
        corner, labels = np.where(slopes > 0, region.upper, region.lower), self._features.label_columns
        if self._features.labels:
            best = np.where(region.upper[:, labels] > 0, slopes[:, labels], -np.inf).argmax(axis=1)
            corner[:, labels] = np.eye(self._features.labels)[best]
        return corner

    def _graphs(self, region: GraphBox) -> float:
        gaps = (region.upper - region.lower)[:, self._attributes].ravel()
        labels = region.upper[:, self._features.label_columns].sum(axis=1).prod() if self._features.labels else 1
        return labels * math.prod((gaps + 1).tolist()) if self._features.discrete or not gaps.any() else math.inf

    def _labellings(self, region: GraphBox) -> Floats:
        """The features of every graph in a region."""
        columns, points = self._features.label_columns, region.lower[None]
        if self._features.labels:
            words = np.array(list(itertools.product(*map(np.flatnonzero, region.upper[:, columns]))))
            points = np.repeat(points, len(words), axis=0)
            points[..., columns] = np.eye(self._features.labels)[words]
        gaps = (region.upper - region.lower) * self._attributes
        if not gaps.any():
            return points
        steps = np.array(list(itertools.product(*(range(int(gap) + 1) for gap in gaps.ravel()))))
        return (points[:, None] + steps.reshape(-1, *gaps.shape)).reshape(-1, *gaps.shape)

    def _cut(self, region: GraphBox, slopes: Floats, blame: Floats) -> tuple[int, tuple[int, ...]]:
        """Halve where the bound loses most; failing that, where it varies most."""
        gaps = region.upper - region.lower
        score = np.where(gaps > 0, blame + gaps * (1e-6 * np.abs(slopes) + 1e-12), -1.0)
        node, column = np.unravel_index(score.argmax(), score.shape)
        if self._attributes[column]:
            return int(node), (int(column),)
        left = np.flatnonzero(region.upper[node] * ~self._attributes)
        return int(node), tuple(left[np.argsort(slopes[node, left], kind="stable")].tolist())

    def _halves(self, branch: OpenRegion) -> list[tuple[Floats, Floats]]:
        (node, columns), lower, upper = branch.cut, branch.region.lower, branch.region.upper
        if not self._attributes[columns[0]]:
            first, second = upper.copy(), upper.copy()
            first[node, columns[len(columns) // 2 :]] = second[node, columns[: len(columns) // 2]] = 0.0
            return [(lower, first), (lower, second)]
        cut = node, columns[0]
        middle, below, above = (lower[cut] + upper[cut]) / 2, upper.copy(), lower.copy()
        below[cut], above[cut] = (middle // 1, middle // 1 + 1) if self._features.discrete else (middle, middle)
        return [(lower, below), (above, upper)]
