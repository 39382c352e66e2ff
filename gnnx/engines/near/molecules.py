"""Search among the molecules near a source or on a scaffold. Each is listed and scored: a finished list is a proof."""

import itertools
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress

from rdkit import Chem, rdBase

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.engines.near.base import NearSearch, check_clock, offer_best
from gnnx.engines.near.offspring import Parent, Seen
from gnnx.engines.near.typed import MoleculeProblem, Pending, Scoring
from gnnx.engines.problem import Problem
from gnnx.graphs.derivatives import Derivation, DerivedSpace, Family, graph_of
from gnnx.graphs.graph import Floats, Graph
from gnnx.graphs.molecule_edits import ADD_NODE, Edit, Edited, MoleculeBall
from gnnx.graphs.scaffolds import Scaffold
from gnnx.network.goal import Goal

BATCH = 2000  # molecules
BATCH_SECONDS = 0.3
LONG = 50_000  # molecules in a long level
GUESS_TRIES = 50  # of the best molecules at each greedy step, to find an allowed one


def search_of(problem: Problem, goal: Goal) -> NearSearch:
    assert isinstance(problem, MoleculeProblem)
    assert isinstance(problem.space, DerivedSpace)
    family, scoring = problem.space.family, Scoring(problem, goal)
    if isinstance(family, Scaffold):
        return ScaffoldSearch(family, scoring)
    assert isinstance(family, MoleculeBall)
    return MoleculeSearch(family, scoring)


class _Listed(NearSearch):
    def __init__(self, family: Family, scoring: Scoring) -> None:
        self.family, self.scoring = family, scoring
        self.offered: set[str] = set()

    def _scored(self, listed: Iterable[Pending | None], clock: Clock) -> Iterator[tuple[list[Pending], Floats]]:
        """What was listed when the clock ran out is still scored."""
        rest, more = iter(listed), True
        while more:
            check_clock(clock)
            molecules, part, more = [], clock.share(BATCH_SECONDS), False
            with rdBase.BlockLogs():
                for each in rest:
                    molecules += [each] if each is not None else []
                    if more := len(molecules) == BATCH or part.expired:
                        break
            yield molecules, self.scoring.values(molecules)

    def _offer(self, ledger: Ledger, scored: Iterable[tuple[list[Pending], Floats]], clock: Clock) -> None:
        self.offered = set()
        for molecules, values in scored:
            offer_best(ledger, values, lambda i, each=molecules: self._new_graph(each[i].derivation), clock)  # type: ignore[misc]
            ledger.count(len(molecules))
            if ledger.settled:
                return

    def _new_graph(self, derivation: Derivation) -> Graph | None:
        mol = self.family.molecule(derivation)
        if mol is None or (smiles := Chem.MolToSmiles(mol)) in self.offered:
            return None
        self.offered.add(smiles)
        return graph_of(mol, derivation)


class MoleculeSearch(_Listed):
    """`layers[k]` has a derivation for each molecule k edits away. A layer is made only to be edited further."""

    def __init__(self, ball: MoleculeBall, scoring: Scoring) -> None:
        super().__init__(ball, scoring)
        self.ball, self.budget, self.stop_at_flip = ball, ball.budget, ball.stop_at_flip
        self.source = self._replayed(())
        self.layers: list[list[Derivation]] = [[()]]
        self.known = {self._identity(self.source)}
        self.first: list[tuple[list[Pending], Floats]] = []

    def distance(self, graph: Graph) -> int:
        return len(graph.derivation)

    def is_long(self, edits: int) -> bool:
        return math.comb(sum(len(values) for _, values in self.first), edits) > LONG

    def singles(self, clock: Clock) -> tuple[float, ...]:
        self.first = list(self._scored(self._children([()], None), clock))
        best = [-math.inf] * len(self.source.numbers)
        for molecules, values in self.first:
            for each, value in zip(molecules, values.tolist(), strict=True):
                edit = Edit(*each.derivation[0])
                for atom in {edit.atom, *edit.touched} if edit.name != ADD_NODE else (edit.atom,):
                    best[atom] = max(best[atom], value)
        return tuple(best)

    def guesses(self, clock: Clock) -> list[Graph]:
        graphs: list[Graph] = []
        with suppress(TimeoutError):
            while len(graphs) < self.budget:
                scored = self._scored(self._children([graphs[-1].derivation if graphs else ()], None), clock)
                ranked = sorted((-value, each.derivation) for part in scored for each, value in zip(*part, strict=True))
                made = (graph_of(mol, steps) for _, steps in ranked[:GUESS_TRIES] if (mol := self.ball.molecule(steps)))
                if (graph := next(filter(self.scoring.problem.space.contains, made), None)) is None:
                    break
                graphs.append(graph)
        return graphs

    def offer_level(self, ledger: Ledger, edits: int, clock: Clock) -> None:
        if edits == 0:
            ledger.offer(graph_of(self.source.mol))
            ledger.count(1)
            return
        while len(self.layers) < edits:
            self._deepen(clock)
        scored = self.first if edits == 1 else self._scored(self._children(self.layers[edits - 1], Seen()), clock)
        self._offer(ledger, scored, clock)

    def _replayed(self, derivation: Derivation) -> Edited:
        made = self.ball.replay(derivation)
        assert made is not None
        return made

    def _edits(self, derivations: list[Derivation], seen: Seen | None) -> Iterator[tuple[Parent, Edit]]:
        """With `seen`, only those edits that make a structure which is new."""
        for derivation in derivations:
            parent = Parent(self._replayed(derivation), len(self.source.numbers), seen or Seen())
            for edit in self.ball.edits(parent.edited):
                if not parent.is_hopeless(edit) and (seen is None or seen.is_new(parent.key(edit))):
                    yield parent, edit

    def _children(self, derivations: list[Derivation], seen: Seen | None) -> Iterator[Pending | None]:
        return (parent.child(edit, self.scoring) for parent, edit in self._edits(derivations, seen))

    def _deepen(self, clock: Clock) -> None:
        layer = []
        for parent, edit in self._edits(self.layers[-1], Seen()):
            check_clock(clock)
            if (made := parent.edited.after(edit)) is not None and (identity := self._identity(made)) not in self.known:
                self.known.add(identity)
                layer.append(made.derivation)
        self.layers.append(layer)

    def _identity(self, made: Edited) -> tuple[str, tuple[int, ...]]:
        """Under `per_node`, what may follow depends also on which atoms' bonds were edited."""
        return made.smiles, () if self.ball.per_node is None else tuple(map(made.load.count, made.numbers))


class ScaffoldSearch(_Listed):
    """All the combinations are one level."""

    budget, stop_at_flip = 0, False

    def __init__(self, scaffold: Scaffold, scoring: Scoring) -> None:
        super().__init__(scaffold, scoring)
        self.scaffold, self.sizes = scaffold, [len(each) for each in scaffold.choices]

    def distance(self, graph: Graph) -> int:
        return 0

    def is_long(self, edits: int) -> bool:
        return math.prod(self.sizes) > LONG

    def offer_level(self, ledger: Ledger, edits: int, clock: Clock) -> None:
        if self.is_long(edits):
            self._climb(ledger, clock)
        self._offer(ledger, self._scored(map(self._filled, itertools.product(*map(range, self.sizes))), clock), clock)

    def _climb(self, ledger: Ledger, clock: Clock) -> None:
        """Improve one place at a time, so that a list which is cut short still leaves a good molecule."""
        best, chosen = -math.inf, (0,) * len(self.sizes)
        while True:
            moves = [(*chosen[:at], i, *chosen[at + 1 :]) for at, size in enumerate(self.sizes) for i in range(size)]
            self._offer(ledger, self._scored(map(self._filled, moves), clock), clock)
            if not ledger.standing.value(1) > best:
                return
            best, (chosen,) = ledger.standing.value(1), ledger.found[0].graph.derivation

    def _filled(self, chosen: tuple[int, ...]) -> Pending | None:
        mol = self.scaffold.sanitised(chosen)
        return mol and self.scoring.pending((chosen,), mol)
