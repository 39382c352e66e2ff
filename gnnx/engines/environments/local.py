"""Local search among allowed graphs, at any size. It proves nothing.

An archive keeps the best graph of each niche: a skeleton with so many edges of each label. A step takes a good graph
that has not been taken often, changes its skeleton or not, and scores every typing that keeps the labels far from the
change. No such neighbourhood is scored twice. When the best graph stays the same, the best skeletons get far larger
neighbourhoods, and at last the search starts again.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from random import Random

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.environments.moves import Moves
from gnnx.engines.environments.retyping import Neighbourhood, Retyper, name_of
from gnnx.engines.environments.seeding import grown
from gnnx.engines.environments.sketch import Sketch
from gnnx.engines.environments.stars import Stars
from gnnx.engines.environments.typings import Limits, graph_at, graphs_at
from gnnx.engines.ledger import ROUNDING, Ledger
from gnnx.engines.sharing.colours import Colouring
from gnnx.engines.sharing.scorer import SharedScorer
from gnnx.graphs.batch import Batch, Scorer
from gnnx.graphs.environments import Environments, Labelled
from gnnx.graphs.graph import Floats, Graph, Ints
from gnnx.graphs.molecules import Molecules, Smarts

# Effort, in rough seconds.
SKETCH = 3.5e-5  # a node of a skeleton that is tried
READING = 3e-5  # an atom that RDKit reads
UNTRACED = 5e-5  # a node that a module scores
CALL = 2e-3  # of a scorer or a ledger
FIRST_GRAPH = 2.0  # what is spent on finding one, whatever the effort
SEEDING = 0.02  # a node, on growing more of them

NEIGHBOURHOOD = 3e-4  # seconds of scoring for a skeleton, at the least. The tail is heavy.
LARGEST = 4000  # typings of one
WIDE, WIDENED = 0.2, 6  # the same once steps stop finding better graphs, and for how many skeletons
STEPS = 24  # scored together
SEEDS = 8
PATIENCE = 2  # steps a node with no better graph, after which it starts again, if that is also half of its steps
NICHES = 4  # that one neighbourhood may fill
RESERVES = 5
OVERALL = 0.5
KEPT = 1500
REPEAT = 4  # a step that meets nothing new counts as so many


@dataclass
class _Member:
    """RDKit is asked about it only once it is taken. If it is refused, the next of `reserves` takes its place."""

    graph: Labelled
    value: float
    reserves: tuple[tuple[Labelled, float], ...] = ()
    taken: int = 0

    @cached_property
    def family(self) -> int:
        """Graphs with as many rings and the same labels among their edges compete with each other."""
        return hash((len(self.graph.edge_labels), *sorted(set(self.graph.edge_labels))))


def improve(ledger: Ledger, stars: Stars, scorer: Scorer, clock: Clock, effort: float, round_: int) -> None:
    """Work for about `effort` seconds, counted in operations. Each `round_` draws other random numbers."""
    search = _Search(ledger, stars, scorer, [ledger.problem.options.seed, round_])
    while not (ledger.settled or (search.spent and (search.spent >= effort or clock.expired))):
        search.seed(clock, effort)
        steps, best, found_at = 0, -np.inf, 0
        while search.members and search.spent < effort and not (clock.expired or ledger.settled):
            search.step()
            steps += 1
            if search.best > best:
                best, found_at = search.best, steps
            if steps - found_at == stars.space.nodes:
                search.widen(clock)
            elif steps - found_at > max(PATIENCE * stars.space.nodes, found_at):
                break


def _chances(ranked: Collection[_Member]) -> Floats:
    """A part goes by rank. The rest goes by rank within a family, so that one good family does not take over."""
    families = Colouring.by_key(np.array([each.family for each in ranked]) % 2**62).of
    order = np.argsort(families, kind="stable")
    within = np.empty(len(ranked))
    within[order] = np.arange(len(ranked)) - np.searchsorted(families[order], families[order])
    fresh = (np.array([each.taken for each in ranked]) + 8.0) ** -3
    overall, apart = fresh * (np.arange(len(ranked)) + 4.0) ** -1.5, fresh * (within + 2) ** -2 / (families + 4)
    return OVERALL * overall / overall.sum() + (1 - OVERALL) * apart / apart.sum()


class _Search:
    def __init__(self, ledger: Ledger, stars: Stars, scorer: Scorer, seed: list[int]) -> None:
        self._ledger, self._scorer, self._space = ledger, scorer, stars.space
        self._rng, self._limits = np.random.default_rng(seed), Limits.of(stars)
        self._moves, self._retyper = Moves(stars, Random(str(seed))), Retyper(stars, self._rng)
        self._alphabet, nodes = self._space.features.alphabet(), self._space.nodes
        self._each = 1.5 * scorer.seconds(nodes) if isinstance(scorer, SharedScorer) else UNTRACED * nodes
        self._codes = self._rng.integers(2**40, size=max(1, self._space.edge_labels))
        self._scored: set[Neighbourhood] = set()
        self._widened: set[Neighbourhood] = set()
        self._offered: set[tuple[int, float]] = set()  # niches with values
        self.members: dict[int, _Member] = {}
        self.spent, self.best = 0.0, -np.inf

    def seed(self, clock: Clock, effort: float) -> None:
        """Start afresh from graphs grown at random and some real ones; at first from all, and from the ledger's."""
        environments, nodes, start = self._space.constraint(Environments), self._space.nodes, self.spent
        real = [each for each in getattr(environments, "examples", ()) if len(each.labels) == nodes]
        most = SEEDS // 2 if start else 1 + int(min(effort, 1e6) / (4 * (self._each + READING * nodes)))
        known = [] if start else [self._labelled(found.graph) for found in self._ledger.found]
        self.members, self._scored, self.best, seeds = {}, set(), -np.inf, 0
        self._admit(known + self._moves.rng.sample(real, min(most, len(real))))
        for graph in grown(self._moves, self._retyper, self._limits):
            self.spent += SKETCH * nodes
            seeds += graph is not None and self._admit([graph])
            enough = seeds >= SEEDS or self.spent - start > min(effort / 8, SEEDING * nodes)
            first = not self._ledger.found
            if (enough and self.members) or self.spent > effort + first * FIRST_GRAPH or clock.expired:
                break

    def step(self) -> None:
        parents, skeletons, sizes = self._parents(), [], []
        for parent in parents:
            sketch = self._moves.changed(parent.graph, self._moves.rng.choice(parents).graph, self._space.nodes)
            graphs = int(np.clip(NEIGHBOURHOOD / self._each * self._moves.rng.paretovariate(0.8), 4, LARGEST))
            self.spent += SKETCH * self._space.nodes
            found = self._retyper.load(sketch, graphs) if self._fits(sketch) else None
            parent.taken += REPEAT if found in self._scored else 1
            if found is not None and found not in self._scored:
                self._scored.add(found)
                skeletons.append(found.skeleton)
                sizes.append(self._retyper.write(self._limits, 2 * graphs))
        if any(sizes):
            self._collect(self._retyper.writer.take(), np.repeat(skeletons, sizes), np.cumsum([0, *sizes]))

    def widen(self, clock: Clock) -> None:
        """Retype the best few skeletons in far larger neighbourhoods, once each."""
        ranked, left = sorted(self.members.values(), key=lambda member: -member.value), WIDENED
        for member in ranked[: 10 * WIDENED]:
            sketch, graphs = Sketch.of(member.graph), max(4, int(WIDE / self._each))
            sketch.touched = [self._moves.rng.randrange(len(sketch))]
            if left and (found := self._retyper.load(sketch, graphs)) and found not in self._widened:
                self._widened.add(found)
                left -= 1
                while graphs > 0 and not clock.expired and (size := self._retyper.write(self._limits, graphs)):
                    self._collect(self._retyper.writer.take(), np.full(size, found.skeleton), np.array([0, size]))
                    graphs -= size // 2 + 1

    def _collect(self, batch: Batch, niches: Ints, ends: Ints) -> None:
        values = self._values(batch)
        if batch.edges is not None and len(batch.edges.labels):
            niches = niches + np.add.reduceat(self._codes[batch.edges.labels], batch.arc_ptr[:-1])
        for index in np.argsort(-values, kind="stable")[: 4 * self._ledger.capacity + 8].tolist():
            if self._may_rank(values[index]):
                self._offer(int(niches[index]), _Member(graph_at(batch, index), float(values[index])))
        for start, end in pairwise(ends.tolist()):
            order = start + np.argsort(-values[start:end], kind="stable")
            for index in order[np.sort(np.unique(niches[order], return_index=True)[1])[:NICHES]].tolist():
                if self._is_better(niche := int(niches[index]), float(values[index])):
                    best = order[niches[order] == niche][: 1 + RESERVES]
                    first, *reserves = zip(graphs_at(batch, best), values[best].tolist(), strict=True)
                    self.members[niche] = _Member(*first, tuple(reserves))

    def _parents(self) -> list[_Member]:
        ranked = sorted(self.members.items(), key=lambda item: -item[1].value)[:KEPT]
        self.members, self.spent = dict(ranked), self.spent + 5e-7 * len(ranked)
        drawn = [ranked[rank] for rank in self._rng.choice(len(ranked), STEPS, p=_chances(self.members.values()))]
        for niche, member in dict(drawn).items():
            while not member.taken and not self._is_molecule(member.graph):
                if not member.reserves:
                    del self.members[niche]
                    break
                (graph, value), rest = member.reserves[0], member.reserves[1:]
                self.members[niche] = member = _Member(graph, value, rest)
        parents = [self.members[niche] for niche, _ in drawn if niche in self.members]
        self.best = max([self.best, *(member.value for member in parents)])
        return parents

    def _fits(self, sketch: Sketch) -> bool:
        least, most = self._space.edge_range
        return len(sketch) == self._space.nodes and least <= len(sketch.edges) <= most

    def _values(self, batch: Batch) -> Floats:
        self.spent += len(batch) * self._each + CALL
        return self._ledger.goal.value(*self._scorer(batch), batch.edge_counts(undirected=True))

    def _may_rank(self, value: float) -> bool:
        return value - ROUNDING * max(1.0, abs(value)) > self._ledger.standing.value(self._ledger.capacity)

    def _is_better(self, niche: int, value: float) -> bool:
        held = self.members[niche].value if niche in self.members else -np.inf
        return value - ROUNDING * max(1.0, abs(value)) > held

    def _offer(self, niche: int, member: _Member) -> None:
        """Show the ledger a graph, unless it has seen one of the same niche and value."""
        if (key := (niche, round(member.value, 8))) not in self._offered:
            self.spent += CALL
            self._offered.add(key)
            if self._ledger.offer(self._graph(member.graph)) > -np.inf and self._is_better(niche, member.value):
                self.members[niche] = member

    def _admit(self, graphs: list[Labelled]) -> int:
        """Keep those that are allowed, and say how many they are."""
        self.spent += len(graphs) * READING * self._space.nodes
        if graphs := [each for each in graphs if self._space.contains(self._graph(each))]:
            values = self._values(Batch.join([Batch.of(self._graph(each), self._space.edge_labels) for each in graphs]))
            for index in np.argsort(-values, kind="stable"):
                graph, value = graphs[index], float(values[index])
                codes = 2 * int(self._codes[list(graph.edge_labels)].sum()) if self._space.edge_labels else 0
                niche = name_of(Sketch.of(graph).neighbours()) + codes
                if self._may_rank(value):
                    self._offer(niche, _Member(graph, value))
                if self._is_better(niche, value):
                    self.members[niche] = _Member(graph, value)
        return len(graphs)

    def _is_molecule(self, graph: Labelled) -> bool:
        if (molecules := self._space.constraint(Molecules)) is None:
            return True
        self.spent += READING * self._space.nodes
        mol, rules = molecules.read(graph), self._space.constraints
        return mol is not None and all(rule.admits_molecule(mol) for rule in rules if isinstance(rule, Smarts))

    def _graph(self, graph: Labelled) -> Graph:
        return graph.graph(self._alphabet, self._space.edge_labels)

    def _labelled(self, graph: Graph) -> Labelled:
        labels = (graph.features[:, None] == self._alphabet).all(axis=2).argmax(axis=1)
        return Labelled.of(graph)._replace(labels=labels.tolist())
