"""Sets up the kernel's arrays for one source, and runs it from any set of edits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gnnx.engines.near.kernel import STATE, Choices, Sieve, Trail, sweep
from gnnx.engines.near.rows import EditedGraph, Memory
from gnnx.engines.near.stages import Stages
from gnnx.graphs.edits import COST, EditBall, U, V, marks_of
from gnnx.graphs.graph import Bools, Floats, Ints
from gnnx.graphs.space import GraphSpace
from gnnx.jit import record

QUANTUM = 10_000_000  # the work between two looks at the clock
TABLE_CELLS = 1 << 21  # the most numbers in one stage's cache


@dataclass(frozen=True, eq=False)
class Branch:
    """The graphs that have the edits `made`, and more from `order` that cost exactly `left`.

    None scores above `limit` plus, for each further edit, its cost times its entry in `rates`, which never rise.
    """

    made: tuple[int, ...]
    order: Ints
    left: int
    limit: float = 0.0
    rates: Floats | None = None


def within_hops(skeleton: Bools, hops: int) -> Bools:
    """Which pairs of nodes are at most so many hops apart."""
    step, reached = sparse.csr_array(skeleton, dtype=np.float32), np.eye(len(skeleton), dtype=bool)
    for _ in range(hops):
        reached |= step @ reached.astype(np.float32) > 0
    return reached


def room_after(ball: EditBall, made: Sequence[int]) -> Ints:
    """How many more edge edits each node may have."""
    room = ball.room
    for u, v, cost in ball.edits[list(made)][:, [U, V, COST]].tolist():
        room[[u, v]] -= cost * (v >= 0)
    return room


class Sweeper:
    """`cutoff` may be changed at any time. Once `singles` holds each edit's own gain, far-apart edits simply add up."""

    def __init__(self, ball: EditBall, space: GraphSpace, stages: Stages, edge_cost: float, capacity: int) -> None:
        self.ball, self.space, self.stages, self.cutoff = ball, space, stages, -np.inf
        self.singles = np.full(len(ball.edits), np.inf)
        self.rng = np.random.default_rng(0)
        self.salts = self._salts(2 * max(ball.edge_labels, 1) + 2)
        self.memory, self.sieve = self._memory(), self._sieve(capacity)
        nodes, (fewest, most) = ball.source.nodes, space.edge_range
        self.near = np.zeros((nodes, 0), dtype=np.int64)
        if stages.constant is not None:
            hops = stages.reach - (not stages.by_degree and not ball.labels)
            self.near = within_hops(ball.source.skeleton, 2 * max(hops, 0)).astype(np.int64)
        self.state = record(STATE, undirected=ball.undirected, by_degree=stages.by_degree, summed=stages.summed)
        self.state["connected"], self.state["edge_cost"] = space.connected, edge_cost
        self.state["fewest_edges"], self.state["most_edges"] = fewest, most
        self.state["most_cost"] = ball.edits[:, COST].max(initial=1)
        self.state["output"] = stages.output if stages.constant is None else -1
        self.shares = np.append(np.where(stages.means > 0, 1 / nodes, 1.0), stages.constant or 0.0)

    def found(self, branch: Branch, sift: bool = True) -> Iterator[tuple[Ints, Floats, int]]:
        """Sets of further edits that score above the cutoff, their scores, and how many sets were scored."""
        trail, rates = self._trail(branch), np.full(len(branch.order), np.inf) if branch.rates is None else branch.rates
        choices = Choices(self.ball.edits, branch.order, rates, self.singles, self.near, self.shares, self.salts)
        parts, state = (self.memory, self._wiring(branch.made), trail, choices, self.sieve), self.state
        state["fresh"], state["depth"], state["sift"], finished = 1, 0, sift, False
        while not finished:
            state["explored"] = 0
            finished = sweep(state, parts, self.cutoff, QUANTUM)
            count = state["found"]
            yield self.sieve.chosen[:count, : branch.left], self.sieve.values[:count], int(state["explored"])

    def compile(self) -> None:
        next(self.found(Branch((), np.zeros(0, dtype=np.int64), 1)))

    def _salts(self, shape: int | tuple[int, int]) -> Ints:
        return self.rng.integers(0, 2**64, shape, dtype=np.uint64) | np.uint64(1)  # type: ignore[return-value]

    def _memory(self) -> Memory:
        stages, nodes, widths = self.stages, self.ball.source.nodes, self.stages.widths
        graphs = float(len(self.ball.edits) + 1) ** min(self.ball.budget, 4)
        wanted = np.minimum(64.0 * len(self.ball.rows.table) * 32.0 ** np.arange(len(widths)), 8 * (graphs + nodes))
        slots = 2 ** np.log2(np.clip(wanted, 2, np.minimum(1 << 17, TABLE_CELLS // (widths + 1)))).astype(np.int64)
        ends = np.cumsum(slots * (widths + 1))
        cache = np.zeros(ends[-1] + 1)
        return Memory(
            stages.steps,
            stages.starts,
            widths,
            stages.weights,
            np.ascontiguousarray(self.ball.rows.table, dtype=np.float64),
            np.zeros(stages.registers + 1),
            np.append(0, ends[:-1]),
            (slots - 1).astype(np.uint64),
            cache,
            cache.view(np.uint64),
            np.zeros((len(widths) + 1, nodes, max(widths.max(), stages.spare))),
            np.zeros((len(widths), nodes), dtype=np.uint64),
            np.zeros((len(widths), nodes + 1), dtype=np.int64),
        )

    def _sieve(self, capacity: int) -> Sieve:
        space, table = self.space, self.ball.rows.table
        salts, stars = self._salts((len(table), max(space.edge_labels, 1) + 1)), np.zeros(0, dtype=np.uint64)
        if (allowed := space.neighbourhoods if space.features.kind == "one-hot" else None) is not None:
            heard = allowed.heard.astype(np.uint64)
            stars = np.sort(salts[allowed.own, 0] + (heard * salts[:, 1:]).sum(axis=(1, 2)))
        tally = np.zeros(max(space.nodes, space.features.types), dtype=np.int64)
        chosen = np.zeros((capacity, max(self.ball.budget, 1)), dtype=np.int64)
        rules = space.features.types_of(table), space.degree_caps.astype(np.int64), space.count_range
        return Sieve(*rules, tally, tally.copy(), salts, stars, chosen, np.zeros(capacity))

    def _wiring(self, made: Sequence[int]) -> EditedGraph:
        ball, graph = self.ball, self.ball.edited(made)
        label, adjacency = ball.rows.labels.copy(), graph.adjacency
        for u, v, _, new, _ in ball.edits[list(made)].tolist():
            label[u] = new if v < 0 else label[u]
        self.state["edges"] = self.space.edge_count(adjacency)
        lists = []
        for arcs in (adjacency.T, adjacency):
            counts, (node, other) = arcs.sum(axis=1), np.nonzero(arcs)
            others = np.zeros((len(arcs), counts.max() + ball.budget + 1), dtype=np.int64)
            others[node, np.arange(len(node)) - (np.cumsum(counts) - counts)[node]] = other
            lists += [others, counts]
        colours = np.zeros((len(self.stages.widths), len(label)), dtype=np.uint64)
        return EditedGraph(label, marks_of(graph).astype(np.int16), *lists, colours)  # type: ignore[call-arg]

    def _trail(self, branch: Branch) -> Trail:
        nodes, widths, depths = self.ball.source.nodes, self.stages.widths, max(self.ball.budget, 1) + 2
        ends = self.ball.edits[list(branch.made)][:, [U, V]].ravel()
        close = self.near[ends[ends >= 0]].sum(axis=0) if self.near.size else np.ones(nodes, dtype=np.int64)
        return Trail(
            np.zeros(depths, dtype=np.int64),
            np.full(depths, branch.left),
            np.full(depths, branch.limit),
            np.zeros(depths),
            np.zeros((depths, self.stages.summed)),
            room_after(self.ball, branch.made),
            close,
            np.zeros((nodes, widths[-1])),
            np.zeros(nodes + 1, dtype=np.int64),
            np.zeros(nodes, dtype=np.int64),
            np.zeros(len(widths), dtype=np.int64),
            np.zeros((len(widths), nodes), dtype=np.uint64),
            np.zeros((nodes, widths[-1])),
            np.zeros((len(widths), nodes), dtype=np.uint64),
            np.zeros(nodes, dtype=np.uint64),
            np.zeros(nodes + 1, dtype=np.uint64),
        )
