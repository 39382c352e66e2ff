"""Search of a plain space in compiled code, which shares work between graphs and prunes with bounds."""

import math
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.listing.plain import PlainListing
from gnnx.engines.problem import Problem
from gnnx.engines.search.branching import FINISHED, FOUND, PRUNING, Evaluation, branch
from gnnx.engines.search.counts import graph_count
from gnnx.engines.search.head import PackedHead
from gnnx.engines.search.labelling import labelling_for
from gnnx.engines.search.lowering import Lowered, lowered
from gnnx.engines.search.machine import Code, Machine
from gnnx.engines.search.probe import probe, worth_probing
from gnnx.engines.search.shards import Candidate
from gnnx.engines.search.shares import Resumable, Share
from gnnx.engines.search.size import rough_estimate
from gnnx.engines.search.steps import fused
from gnnx.engines.search.tables import Tabulation
from gnnx.engines.search.topologies import ORIGIN, SLICE, Grower, adjacency
from gnnx.graphs.graph import Floats, Graph
from gnnx.graphs.space import Features, GraphSpace
from gnnx.jit import record
from gnnx.network import operations as ops
from gnnx.network.goal import Goal
from gnnx.network.network import Network

PROBED_TABLES = 10_000_000  # larger tables take too long to build for an estimate
SURVEYED_TOPOLOGIES = 2e7


class CompiledSearch:
    """For a space that is not plainly empty. Its shards are the listing's."""

    def __init__(self, listing: PlainListing, lowering: Lowered) -> None:
        self.listing, self.rules, self._lowering = listing, listing.rules, lowering
        self.tables = Tabulation(lowering.steps, self.rules)
        self._building = Resumable(self._build)

    def prepare(self) -> None:
        _compile()

    def ready(self, clock: Clock) -> bool:
        return self._building.finish(clock) and self.listing.ready(clock)

    def _build(self) -> Iterator[None]:
        self.point_code = Code(fused(self.tables.rest, ["graph"], self._lowering.ends), 1, self.rules.cap)
        yield
        self.box_code = Code(self.tables.rest, 2, self.rules.cap)
        self.head = PackedHead(self._lowering, self.listing.problem.goals)
        yield from self.tables.fill()

    def walker(self) -> "CompiledWalker":
        return CompiledWalker(self)

    def estimate(self, cutoffs: Sequence[float]) -> float:
        rough = rough_estimate(self.listing.problem)
        if not 0.02 < rough < math.inf or self.tables.size > PROBED_TABLES or not worth_probing(self.rules):
            return rough
        self.ready(Clock())
        walker = self.walker()
        walker.floors[:] = cutoffs
        forecast = probe(self.rules, walker.labelling.walk, lambda rows: walker.visit(Share(rows)))
        overhead = 1e-8 * self.tables.size + 3e-4 * self.listing.partition.shards
        return rough if forecast is None else 1e-9 * forecast.work + overhead

    def bounds(self, clock: Clock) -> Iterator[list[float] | None]:
        """The largest bound of any topology, where those are few enough."""
        if not self.rules.has_choices or graph_count(self.rules, labelled=False) > SURVEYED_TOPOLOGIES:
            return
        walker = self.walker()
        walker.pruning["shallow"], walker.floors[:] = True, -math.inf
        for found in walker.visit(Share(ORIGIN)):
            if found:
                np.maximum(walker.floors, walker.values, out=walker.floors)
            else:
                yield None
        yield walker.floors.tolist()


@cache
def _compile() -> None:
    """Every problem uses the same kernels, so a tiny one serves."""
    network = Network(ops.Pool(ops.Input("node", 2), "sum"))
    problem = Problem(network, GraphSpace(2, Features.one_hot(2)), (Goal.margin("", 0, 2),))
    search = CompiledSearch(PlainListing(problem), lowered(problem))
    search.ready(Clock())
    next(search.walker().walk(0))


class CompiledWalker:
    """One thread's memory, and the calls into the kernel."""

    def __init__(self, search: CompiledSearch) -> None:
        self._rules, self._partition, nodes = search.rules, search.listing.partition, search.rules.space.nodes
        self._grower, self.labelling = Grower(search.rules), labelling_for(search.rules)
        points, boxes = (
            Machine(search.point_code, search.tables.points, nodes),
            Machine(search.box_code, search.tables.boxes, nodes),
        )
        goals, coefficients = search.head.bound_to(points, boxes)
        self._alive = search, points, boxes, coefficients  # the kernel knows their memory by address
        self.pruning = record(PRUNING, price=1 + boxes.cost / points.cost)
        self._means = Evaluation(
            points.run, boxes.run, goals, self.pruning, np.zeros((1 + nodes + nodes**2, len(goals.each)))
        )
        self.floors: Floats = goals.each["floor"]
        self.values: Floats = goals.each["value"]
        self.explored, self.share = 0, 0.0

    def walk(self, shard: int) -> Iterator[Candidate | None]:
        share = self._partition.share(shard)
        for found in self.visit(share):
            self.explored, self.share = int(self.pruning["explored"]), share.behind(self._grower, self.labelling.walk)
            if found:
                graph = self.graph()
                for goal in np.flatnonzero(self.values > self.floors).tolist():
                    yield Candidate(goal, float(self.values[goal]), graph)
            else:
                yield None

    def visit(self, share: Share, budget: int = SLICE) -> Iterator[bool]:
        """Pauses, and True at each graph above a floor, which `graph` and `values` then describe."""
        for rows in share.topologies(self._grower, self.labelling.walk):
            status = None
            while status != FINISHED:
                status = branch(self.labelling, rows, self._means, budget)
                yield status == FOUND

    def graph(self) -> Graph:
        space, held, n = self._rules.space, self.labelling.graph, self._rules.space.nodes
        arcs = adjacency(held["ins"][:n])
        labels = held["edge_label"][:n, :n].T.astype(np.int64) * arcs if space.edge_labels else None
        return Graph(arcs, self._rules.alphabet[held["label"][:n]], labels)
