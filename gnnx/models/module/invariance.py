"""Testing what a proof assumes: that an output depends on neither node order, the rest of the batch, nor chance."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from gnnx.errors import InputError
from gnnx.graphs.batch import Batch, Scorer
from gnnx.graphs.graph import Floats
from gnnx.models.samples import Samples, renumbered, taken

TOLERANCE = 1e-6
"""Relative to a graph's largest output, or to 1."""
ORDERS = 8
BATCH = "the rest of the batch"


@dataclass(frozen=True, eq=False)
class Invariance:
    scorer: Scorer
    samples: Samples

    def on_samples(self) -> str | None:
        """What the output was seen to depend on, if anything."""
        if self.samples.real is not None and (cause := self.broken_by(self.samples.real, orders=2)):
            return cause
        for sizes in ([2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 8, 9, 12], [4] * 4, [3, 40], [1, 5, 5]):
            with suppress(InputError):  # the module need not take graphs that nobody asks about
                if cause := self.broken_by(self.samples.ordinary(sizes), orders=2):
                    return cause
        return None

    def holds_on(self, batch: Batch) -> bool:
        return self.broken_by(batch, ORDERS) is None

    def broken_by(self, batch: Batch, orders: int) -> str | None:
        rng, rows = np.random.default_rng(0), np.arange(len(batch))
        outputs = self.scorer(batch)[0]
        if not _same(self.scorer(batch)[0], outputs):
            return "chance"
        for chosen in (np.concatenate([rows[::-1], rows, rows[:1]]), rows[:1], rows[-1:]):
            if not _same(self.scorer(taken(batch, chosen))[0], outputs[chosen]):
                return BATCH
        if (among := self._among_others(batch)) is not None and not _same(among, outputs):
            return BATCH
        copies = np.tile(rows, orders)
        if not _same(self.scorer(renumbered(taken(batch, copies), rng))[0], outputs[copies]):
            return "how nodes are numbered"
        return None

    def _among_others(self, batch: Batch) -> Floats | None:
        """Its outputs between other graphs of its first graph's size, as search scores it."""
        others = self.samples.ordinary([int(batch.sizes[0])] * 2, seed=1)
        if batch.edges is None:
            others = Batch(others.node_ptr, others.nodes, others.arcs)
        elif others.edges is None or others.edges.table.shape[1] != batch.edges.table.shape[1]:
            return None
        try:
            return self.scorer(Batch.join([others, batch, others]))[0][2:-2]
        except InputError:
            return None


def _same(outputs: Floats, expected: Floats) -> bool:
    scale = np.maximum(np.abs(expected).max(axis=1, keepdims=True), 1)
    return bool((np.abs(outputs - expected) <= TOLERANCE * scale).all())
