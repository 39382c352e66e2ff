"""Trying guesses against the user's logits."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np

from gnnx.data.dataset import Dataset
from gnnx.data.logits import Agreement, compare_logits
from gnnx.errors import InputError, SpecError
from gnnx.events import Emit, Step
from gnnx.graphs.batch import Batch, Rows
from gnnx.graphs.graph import Floats, Ints
from gnnx.models.architecture import ModelEnds, declared
from gnnx.models.drafting.chains import LayerGuess
from gnnx.models.drafting.variations import Combination, UsualChoices, small_variations
from gnnx.models.lower import lower
from gnnx.models.matching import WeightsMatch, match
from gnnx.models.recognition import SavedModel
from gnnx.network.network import Network
from gnnx.spec.model import ModelSpec

TASK = "Trying guesses"
MAX_TRIALS = 6_000
ROUND = 150
DESCENTS = 3
GAIN = 0.1  # in the logarithm of the error: less is taken for chance
SAMPLE = 24  # graphs that every guess is tried on
CHUNK = 64
ROWS_SEEN = 20_000


@dataclass(frozen=True)
class Settlement:
    """The nearest guess. If it holds, `rivals` hold too, and yet differ from it on graphs unlike the data."""

    guess: LayerGuess
    agreement: Agreement
    rivals: list[LayerGuess]
    trials: int


def loaded(guess: LayerGuess, ends: ModelEnds, saved: SavedModel) -> WeightsMatch:
    return match(declared(ModelSpec.model_validate({"layers": guess.layers, "output": guess.output}), ends), saved)


class _Stop(Exception):
    """The search is over, with the guess that holds if there is one."""


class LogitTrials:
    """A search for the guess that gives the logits.

    Each round tries the next most usual combinations of choices, then descends from a few of the nearest, one choice
    at a time. A descent that ends nearer than any before goes on by changes to single layers.
    """

    def __init__(self, saved: SavedModel, dataset: Dataset, logits: Floats, emit: Emit) -> None:
        self.saved, self.dataset, self.logits, self.emit = saved, dataset, logits, emit
        self.ends, self.kinds = ModelEnds.of(dataset), np.unique(dataset.features[:ROWS_SEEN], axis=0)
        smaller = np.argsort(dataset.sizes, kind="stable")[: max(SAMPLE, len(dataset) // 2)]
        self._sample(smaller[:: max(1, len(smaller) // SAMPLE)][:SAMPLE])
        self.tried: dict[str, tuple[float, LayerGuess]] = {}

    def settle(self, chains: Sequence[LayerGuess]) -> Settlement:
        found = None
        try:
            self._search(UsualChoices(chains))
        except _Stop as stop:
            (found,) = stop.args
        self.emit(Step(TASK, MAX_TRIALS, MAX_TRIALS))
        if found:
            return self._among_rivals(found)
        nearest = min(self.tried.values(), key=lambda pair: pair[0])[1]
        return Settlement(nearest, self._agreement(nearest), [], len(self.tried))

    def _search(self, choices: UsualChoices) -> None:
        @cache
        def distance(combination: Combination) -> float:
            return self._distance(choices.guess(combination))

        order, rng = choices.in_order(), np.random.default_rng(0)
        starts: list[Combination] = []
        descents: Counter[int] = Counter()  # from each chain
        best, least = (0,) * len(choices.sizes), math.inf
        while fresh := sorted(islice(order, ROUND), key=distance):
            starts += fresh
            for _ in range(DESCENTS):
                start = min(starts, key=lambda each: (descents[each[0]] // 2, distance(each)))
                descents[start[0]] += 1
                starts = [each for each in starts if each != start] or starts
                shaken = np.where(rng.random(len(best)) < 0.3, rng.integers(choices.sizes), best)
                for end in (_descended(each, choices, distance) for each in (start, tuple(shaken.tolist()))):
                    if distance(end) < least:
                        best, least = end, distance(end)
                        self._refine(choices.guess(end))

    def _refine(self, guess: LayerGuess) -> None:
        while self._distance(nearer := min(small_variations(guess), key=self._distance)) < self._distance(guess) - GAIN:
            guess = nearer

    def _distance(self, guess: LayerGuess) -> float:
        """How far a guess is from the logits of the sample. Ends the search at one that holds, or at the limit."""
        if (key := repr(guess)) not in self.tried:
            if len(self.tried) >= MAX_TRIALS:
                raise _Stop(None)
            if not len(self.tried) % ROUND:
                self.emit(Step(TASK, len(self.tried), MAX_TRIALS))
            guess = self._with_nearest_column(guess)
            outputs = self._outputs(self._network(guess), self.batch)
            self.tried[key] = _gap(self.logits[self.rows], outputs), guess
            if self._holds(guess, outputs):
                raise _Stop(guess)
        return self.tried[key][0]

    def _with_nearest_column(self, guess: LayerGuess) -> LayerGuess:
        """Where the network has several tasks, one pass tries them all."""
        if "column" not in guess.output:
            return guess
        whole = replace(guess, output={key: value for key, value in guess.output.items() if key != "column"})
        outputs = self._outputs(self._network(whole, replace(self.ends, classes=guess.units)), self.batch)
        wanted = np.diff(self.logits[self.rows]) if self.ends.classes else self.logits[self.rows]
        column = int(np.argmin([_gap(wanted, each[:, None]) for each in outputs.T]))
        return replace(guess, output=guess.output | {"column": column})

    def _holds(self, guess: LayerGuess, outputs: Floats) -> bool:
        """Given its outputs on the sample. A graph that only the test on all shows to be wrong joins the sample."""
        if not compare_logits(self.logits[self.rows], outputs).holds:
            return False
        agreement = self._agreement(guess)
        if not agreement.holds:
            self._sample(np.append(self.rows, agreement.worst))
        return agreement.holds

    def _among_rivals(self, guess: LayerGuess) -> Settlement:
        """A neighbour that fits far better takes the guess's place, and one that fits as well is a rival."""
        others = {repr(each): each for each in small_variations(guess) if each != guess}
        agreement, odd = self._agreement(guess), _rewired(self.batch, self.kinds)
        own = self._outputs(self._network(guess), odd)
        rivals = [
            (self._agreement(other), other)
            for other in others.values()
            if self._holds(other, self._outputs(self._network(other), self.batch))
            and not np.allclose(self._outputs(self._network(other), odd), own, 1e-9, 1e-9)
        ]
        better = [pair for pair in rivals if pair[0].errors.max() < agreement.errors.max() / 10]
        if better:
            return self._among_rivals(min(better, key=lambda pair: pair[0].errors.max())[1])
        return Settlement(guess, agreement, [other for _, other in rivals], len(self.tried))

    def _sample(self, rows: Ints) -> None:
        self.rows, self.batch = rows, self.dataset.take(rows)

    def _agreement(self, guess: LayerGuess) -> Agreement:
        network, groups = (
            self._network(guess),
            np.array_split(np.arange(len(self.dataset)), len(self.dataset) // CHUNK + 1),
        )
        return compare_logits(self.logits, np.vstack([self._outputs(network, self.dataset.take(g)) for g in groups]))

    def _network(self, guess: LayerGuess, ends: ModelEnds | None = None) -> Network | None:
        try:
            found = loaded(guess, ends or self.ends, self.saved)
        except (InputError, SpecError):
            return None
        return lower(found.architecture, found.weights)

    def _outputs(self, network: Network | None, batch: Batch) -> Floats:
        """NaN for a guess that cannot be built, or whose tables are too short for the data."""
        try:
            with np.errstate(all="ignore"):
                return network(batch)[0] if network else self._unknown(batch)
        except IndexError:
            return self._unknown(batch)

    def _unknown(self, batch: Batch) -> Floats:
        return np.full((len(batch), self.logits.shape[1]), np.nan)


def _descended(start: Combination, choices: UsualChoices, distance: Callable[[Combination], float]) -> Combination:
    """Coordinate descent. The chain is changed last, once the other choices suit it."""
    before, current = None, start
    while current != before:
        before = current
        for place in reversed(range(len(start))):
            current = min([current, *choices.along(current, place)], key=distance)
    return current


def _gap(theirs: Floats, ours: Floats) -> float:
    """It weighs most what is left of the error after the best stretch, since a wrong pool mostly stretches."""
    if not np.isfinite(ours).all():
        return math.inf
    if theirs.shape[1] > 1:
        theirs, ours = (rows - rows.mean(axis=1, keepdims=True) for rows in (theirs, ours))
    wanted, got = (rows - rows.mean(axis=0) for rows in (theirs, ours))
    stretch = max((wanted * got).sum(), 0) / max(np.square(got).sum(), 1e-300)
    error = float(np.linalg.norm(theirs - ours))
    return math.log(error + 1e-12) / 4 + math.log(float(np.linalg.norm(wanted - stretch * got)) + 1e-12)


def _rewired(batch: Batch, kinds: Floats) -> Batch:
    """Graphs unlike these: their nodes' rows drawn evenly from `kinds`, and their arcs to other targets."""
    rng = np.random.default_rng(0)
    owners = batch.owner[batch.arcs[0]]
    targets = batch.node_ptr[owners] + rng.integers(batch.sizes[owners])
    nodes = Rows(kinds, rng.integers(len(kinds), size=batch.node_ptr[-1]))
    return replace(batch, nodes=nodes, arcs=np.stack([batch.arcs[0], targets]))
