"""The graphs of a space in shards of batches, whatever is to score them."""

import itertools
import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.environments.catalogue import Catalogue, Fillings
from gnnx.engines.environments.stars import Small, TooLargeError
from gnnx.engines.environments.typings import Limits, Writer
from gnnx.engines.listing.base import Cursor
from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Ints
from gnnx.graphs.space import GraphSpace

BATCH_NODES = 200_000
PARTS = 8  # of a shard, at the least, so that shards come out about even
COUNTED = 30_000  # graphs: once a size has so many, larger ones are extrapolated
COUNTED_PIECES = 400  # likewise for frames, branches and ring systems


class Stretch(NamedTuple):
    """The fillings of a frame that start with some rows."""

    fillings: Fillings
    rows: Small
    left: Ints


def shard_count(space: GraphSpace) -> int:
    return 1 if space.nodes < 6 else 8 if space.nodes < 11 else 32 if space.nodes < 17 else 256


class Lister:
    def __init__(self, space: GraphSpace) -> None:
        self.space, self.catalogue = space, Catalogue(space)
        self.limits = Limits.of(self.catalogue.stars)
        self._parts: list[Stretch] | None = None
        self._too_large = False

    def ready(self, clock: Clock) -> bool:
        """Carry on with the catalogue. It is never ready if it would not fit in memory."""
        if self._parts is None and not self._too_large:
            centres = []
            try:
                for each in self.catalogue.centres(self.space.nodes):
                    if clock.expired:
                        return False
                    centres += [each] if each else []
            except TooLargeError:
                self._too_large = True
                return False
            size = max(1.0, sum(each.count for each in centres) / (PARTS * shard_count(self.space)))
            self._parts = [Stretch(each, *part) for each in centres for part in each.parts(size)]
        return self._parts is not None

    def batches(self, cursor: Cursor) -> Iterator[Batch | None]:
        assert self._parts is not None
        parts = self._parts[cursor.shard :: shard_count(self.space)]
        return self._written(parts, self.space.nodes, self.limits, cursor)

    def every_batch(self, graphs: int = 4096) -> Iterator[Batch | None]:
        """The shards in turn, once it is ready."""
        for shard in range(shard_count(self.space)):
            yield from self.batches(Cursor(shard, graphs, np.zeros(0)))

    @cached_property
    def size(self) -> float:
        """How many graphs there are, counted where they are few and else extrapolated from smaller sizes."""
        counts = [0.0]
        try:
            for nodes in range(1, self.space.nodes + 1):
                count, pieces = self._count(nodes)
                counts.append(count)
                if nodes < self.space.nodes and nodes > 3 and (count > COUNTED or pieces > COUNTED_PIECES):
                    growth = max(1.5, math.sqrt(sum(counts[-2:]) / max(1, sum(counts[-4:-2]))))
                    level = max(1, sum(counts[-2:])) * growth / (growth + 1)
                    return level * 10 ** min(300.0, (self.space.nodes - nodes) * math.log10(growth))
        except TooLargeError:
            return math.inf
        return counts[-1]

    def _count(self, nodes: int) -> tuple[float, int]:
        """The graphs of a size, from a share of its skeletons if they are many, and what they are made of."""
        centres = [each for each in self.catalogue.centres(nodes) if each]
        parts = [Stretch(each, *next(each.parts(math.inf))) for each in centres]
        limits = self.limits if nodes == self.space.nodes else self.limits.upper()
        cursor = Cursor(0, 4096, np.zeros(0))
        batches = itertools.islice(self._written(parts, nodes, limits, cursor), 100)
        count = sum(len(batch) for batch in batches if batch is not None)
        return count / max(cursor.share, 1 / (len(parts) + 1)), len(centres) + self.catalogue.systems.grown(nodes)

    def _written(self, parts: list[Stretch], nodes: int, limits: Limits, cursor: Cursor) -> Iterator[Batch | None]:
        catalogue, (least, most) = self.catalogue, self.space.edge_range
        assembly, writer = catalogue.assembly(), Writer(catalogue.stars, nodes, max(1, BATCH_NODES // nodes))
        for done, part in enumerate(parts, 1):
            for rows in part.fillings.completed(part.rows, part.left):
                edges = catalogue.rings.values[rows].sum(axis=1) + self.space.nodes - 1
                rows = rows[(edges <= most) & ((edges >= least) | (nodes < self.space.nodes))]
                writer.start()
                while not writer.write(assembly, limits, rows, cursor.graphs):
                    yield writer.take() if len(writer) >= min(cursor.graphs, writer.room) else None
                if len(rows) > 1000:
                    yield None
            cursor.share = done / len(parts)
        if len(writer):
            yield writer.take()
