"""Trying guesses against the user's logits."""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np

from gnnx.data.dataset import Dataset
from gnnx.data.logits import Agreement, compare_logits
from gnnx.errors import InputError, SpecError
from gnnx.events import Emit, Step
from gnnx.graphs.batch import Batch, Rows
from gnnx.graphs.graph import Floats, Ints
from gnnx.models.architecture import ModelEnds, declared
from gnnx.models.drafting.chains import LayerGuess
from gnnx.models.drafting.variations import small_variations, usual_variations
from gnnx.models.lower import lower
from gnnx.models.matching import WeightsMatch, match
from gnnx.models.recognition import SavedModel
from gnnx.network.network import Network
from gnnx.spec.model import ModelSpec

MAX_TRIALS = 4_000
ROUND = 200
SAMPLE = 12  # graphs that every guess is tried on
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


class LogitTrials:
    """Rounds of the usual variations alternate with rounds of small changes to the nearest guesses so far."""

    def __init__(self, saved: SavedModel, dataset: Dataset, logits: Floats) -> None:
        self.saved, self.dataset, self.logits, self.ends = saved, dataset, logits, ModelEnds.of(dataset)
        smaller = np.argsort(dataset.sizes, kind="stable")[: max(SAMPLE, len(dataset) // 2)]
        self._sample(smaller[:: max(1, len(smaller) // SAMPLE)][:SAMPLE])
        self.kinds = np.unique(dataset.features[:ROWS_SEEN], axis=0)
        self.tried: dict[str, tuple[float, LayerGuess]] = {}
        self.frontier: list[tuple[float, int, LayerGuess]] = []
        self.order = count()

    def settle(self, guesses: Sequence[LayerGuess], emit: Emit) -> Settlement:
        settlement = self._search(guesses, emit)
        emit(Step("Trying guesses", MAX_TRIALS, MAX_TRIALS))
        return settlement

    def _search(self, guesses: Sequence[LayerGuess], emit: Emit) -> Settlement:
        usual, small = usual_variations(guesses), self._descent()
        for done in range(0, MAX_TRIALS, 2 * ROUND):
            emit(Step("Trying guesses", done, MAX_TRIALS))
            for source in (usual, small):
                for guess in islice((each for each in source if repr(each) not in self.tried), ROUND):
                    if self._holds(guess := self._with_nearest_column(guess)):
                        return self._among_rivals(guess)
        nearest = min(self.tried.values(), key=lambda pair: pair[0])[1]
        return Settlement(nearest, self._agreement(nearest), [], len(self.tried))

    def _descent(self) -> Iterator[LayerGuess]:
        """Small variations of the nearest guess not yet varied."""
        while self.frontier:
            yield from small_variations(heapq.heappop(self.frontier)[2])

    def _with_nearest_column(self, guess: LayerGuess) -> LayerGuess:
        """Where the network has several tasks, one pass tries them all."""
        if "column" not in guess.output:
            return guess
        whole = replace(guess, output={key: value for key, value in guess.output.items() if key != "column"})
        outputs = self._outputs(self._network(whole, replace(self.ends, classes=guess.units)), self.batch)
        wanted = np.diff(self.logits[self.rows]) if self.ends.classes else self.logits[self.rows]
        column = int(np.argmin([_distance(wanted, each[:, None]) for each in outputs.T]))
        return replace(guess, output=guess.output | {"column": column})

    def _holds(self, guess: LayerGuess) -> bool:
        """Try it on the sample and then on all. A graph that only the second test needed joins the sample."""
        outputs = self._outputs(self._network(guess), self.batch)
        distance = _distance(self.logits[self.rows], outputs)
        self.tried[repr(guess)] = distance, guess
        if math.isfinite(distance):
            heapq.heappush(self.frontier, (distance, next(self.order), guess))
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
            if self._holds(other) and not np.allclose(self._outputs(self._network(other), odd), own, 1e-9, 1e-9)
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


def _distance(theirs: Floats, ours: Floats) -> float:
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
