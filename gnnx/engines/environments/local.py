"""Local search among allowed graphs, at any size. It proves nothing.

It keeps the best typing found for each skeleton. A step takes a good one that has seldom been taken, changes the
skeleton or not, and scores every typing that keeps the labels far from the change.
"""

from dataclasses import dataclass
from random import Random

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.environments.moves import Moves
from gnnx.engines.environments.retyping import Retyper, name_of
from gnnx.engines.environments.seeding import grown
from gnnx.engines.environments.sketch import Sketch
from gnnx.engines.environments.stars import Stars
from gnnx.engines.environments.typings import Limits, graph_at
from gnnx.engines.ledger import ROUNDING, Ledger
from gnnx.engines.sharing.scorer import SharedScorer
from gnnx.graphs.batch import Batch, Scorer
from gnnx.graphs.environments import Environments, Labelled
from gnnx.graphs.graph import Floats, Graph
from gnnx.graphs.molecules import Molecules, Smarts

# Effort, in rough seconds.
SKETCH = 1e-5  # a node of a skeleton that is tried
READING = 3e-5  # an atom that RDKit reads
UNTRACED = 5e-5  # a node that a module scores
FIRST_GRAPH = 2.0  # what is spent on finding one, whatever the effort

NEIGHBOURHOOD = 1e-3  # seconds of scoring for each skeleton
STEPS = 24  # scored together
SEEDS = 8
KEPT = 2000
TRIES = 3  # typings of a neighbourhood that RDKit may refuse before it is given up


@dataclass
class _Member:
    graph: Labelled
    value: float
    taken: int = 0


def improve(ledger: Ledger, stars: Stars, scorer: Scorer, clock: Clock, effort: float, round_: int) -> None:
    """Work for about `effort` seconds, counted in operations. Each `round_` draws other random numbers."""
    search = _Search(ledger, stars, scorer, [ledger.problem.options.seed, round_])
    if not ledger.settled:
        search.seed(clock, effort)
    while search.members and search.spent < effort and not (clock.expired or ledger.settled):
        search.step()


class _Search:
    def __init__(self, ledger: Ledger, stars: Stars, scorer: Scorer, seed: list[int]) -> None:
        self._ledger, self._scorer, self._space = ledger, scorer, stars.space
        self._rng, self._limits = np.random.default_rng(seed), Limits.of(stars)
        self._moves, self._retyper = Moves(stars, Random(str(seed))), Retyper(stars, self._rng)
        self._alphabet, nodes = self._space.features.alphabet(), self._space.nodes
        self._each = 3 * scorer.seconds(nodes) if isinstance(scorer, SharedScorer) else UNTRACED * nodes
        self.members: dict[int, _Member] = {}
        self.spent = 0.0

    def seed(self, clock: Clock, effort: float) -> None:
        """Start from the ledger's graphs, the real ones, and some that are grown at random."""
        environments = self._space.constraint(Environments)
        real = [each for each in getattr(environments, "examples", ()) if len(each.labels) == self._space.nodes]
        most = max(1, int(effort / (4 * (self._each + READING * self._space.nodes))))
        self._admit([self._labelled(found.graph) for found in self._ledger.found] + real[:most])
        seeds = 0
        for graph in grown(self._moves, self._retyper, self._limits):
            self.spent += 2 * SKETCH * self._space.nodes
            seeds += graph is not None and self._admit([graph])
            if seeds >= SEEDS or clock.expired or self.spent > (effort / 8 if self.members else effort + FIRST_GRAPH):
                break

    def step(self) -> None:
        graphs, names, ends = int(np.clip(NEIGHBOURHOOD / self._each, 4, 128)), [], [0]
        parents = self._parents()
        for parent in parents:
            parent.taken += 1
            sketch = self._moves.changed(parent.graph, self._moves.rng.choice(parents).graph, self._space.nodes)
            self.spent += SKETCH * self._space.nodes
            if self._fits(sketch) and (name := self._retyper.add(sketch, self._limits, graphs)) is not None:
                names.append(name)
                ends.append(len(self._retyper.writer))
        if names:
            batch = self._retyper.writer.take()
            values = self._values(batch)
            for name, start, end in zip(names, ends, ends[1:], strict=False):
                for index in start + np.argsort(-values[start:end], kind="stable")[:TRIES]:
                    if not self._is_better(name, values[index]) or self._keep(
                        name, graph_at(batch, index), values[index]
                    ):
                        break

    def _parents(self) -> list[_Member]:
        ranked = sorted(self.members.items(), key=lambda item: -item[1].value)[:KEPT]
        self.members, self.spent = dict(ranked), self.spent + 5e-7 * len(ranked)
        weights = np.array([1 / ((rank + 4) ** 1.5 * (4 + each.taken)) for rank, (_, each) in enumerate(ranked)])
        return [ranked[rank][1] for rank in self._rng.choice(len(ranked), STEPS, p=weights / weights.sum())]

    def _fits(self, sketch: Sketch) -> bool:
        least, most = self._space.edge_range
        return len(sketch) == self._space.nodes and least <= len(sketch.edges) <= most

    def _values(self, batch: Batch) -> Floats:
        self.spent += len(batch) * self._each + 1e-3
        return self._ledger.goal.value(*self._scorer(batch), batch.edge_counts(undirected=True))

    def _is_better(self, name: int, value: float) -> bool:
        """Whether it beats its skeleton's member, or else might enter the ledger."""
        if name not in self.members:
            return True
        last = self._ledger.standing.value(self._ledger.capacity)
        known = any(abs(value - found.value) <= ROUNDING * max(1.0, abs(value)) for found in self._ledger.found)
        return not known and value > min(self.members[name].value, last) + ROUNDING * max(1.0, abs(value))

    def _admit(self, graphs: list[Labelled]) -> int:
        """Keep those that are allowed, and say how many they are."""
        whole = [(each, self._graph(each)) for each in graphs]
        allowed = [(each, graph) for each, graph in whole if self._space.contains(graph)]
        self.spent += len(graphs) * READING * self._space.nodes
        if allowed:
            values = self._values(Batch.join([Batch.of(graph, self._space.edge_labels) for _, graph in allowed]))
            for index in np.argsort(-values, kind="stable"):
                if self._is_better(name := name_of(Sketch.of(allowed[index][0]).neighbours()), values[index]):
                    self._keep(name, allowed[index][0], values[index])
        return len(allowed)

    def _keep(self, name: int, graph: Labelled, value: float) -> bool:
        """False if RDKit refuses the graph."""
        if (molecules := self._space.constraint(Molecules)) is not None:
            self.spent += READING * self._space.nodes
            mol, rules = molecules.read(graph), self._space.constraints
            if mol is None or not all(rule.admits_molecule(mol) for rule in rules if isinstance(rule, Smarts)):
                return False
        if value > self._ledger.standing.value(self._ledger.capacity):
            self.spent += 2e-3
            if self._ledger.offer(self._graph(graph)) == -np.inf:
                return False
        if name not in self.members or value > self.members[name].value:
            self.members[name] = _Member(graph, float(value))
        return True

    def _graph(self, graph: Labelled) -> Graph:
        return graph.graph(self._alphabet, self._space.edge_labels)

    def _labelled(self, graph: Graph) -> Labelled:
        labels = (graph.features[:, None] == self._alphabet).all(axis=2).argmax(axis=1)
        return Labelled.of(graph)._replace(labels=labels.tolist())
