"""Search that scores a listing's batches, with any scorer."""

from collections.abc import Iterator, Sequence

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.listing.base import Cursor, Listing
from gnnx.engines.listing.scoring import batch_nodes, objectives, seconds_per_node
from gnnx.engines.search.shards import Candidate
from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Floats

ARCS_PER_NODE = 4  # a batch of denser graphs holds fewer, so that its memory stays the same


class BatchSearch:
    def __init__(self, listing: Listing) -> None:
        self.listing = listing

    def prepare(self) -> None:
        self.listing.prepare()

    def ready(self, clock: Clock) -> bool:
        return self.listing.ready(clock)

    def walker(self) -> "BatchWalker":
        return BatchWalker(self.listing)

    def estimate(self, cutoffs: Sequence[float]) -> float:
        listing = self.listing
        if (seconds := listing.seconds()) is not None:
            return seconds
        return listing.size() * listing.space.nodes * seconds_per_node(listing.problem.model)

    def bounds(self, clock: Clock) -> Iterator[list[float] | None]:
        yield [self.listing.bound(goal, clock) for goal in self.listing.problem.goals]


class BatchWalker:
    def __init__(self, listing: Listing) -> None:
        self._listing, self._scorer = listing, listing.scorer()
        self._nodes = batch_nodes(self._scorer)
        self.floors: Floats = np.zeros(len(listing.problem.goals))
        self.explored, self.share = 0, 0.0

    def walk(self, shard: int) -> Iterator[Candidate | None]:
        space = self._listing.space
        cursor = Cursor(shard, self._graphs(space.nodes, 2 * space.min_edges), self.floors)
        for batch in self._listing.batches(cursor):
            if batch is not None:
                yield from self._candidates(batch)
                self.explored += len(batch)
                cursor.graphs = self._graphs(batch.node_ptr[-1] / len(batch), batch.arcs.shape[1] / len(batch))
            self.share = cursor.share
            yield None

    def _graphs(self, nodes: float, arcs: float) -> int:
        return max(1, int(self._nodes / max(nodes, arcs / ARCS_PER_NODE)))

    def _candidates(self, batch: Batch) -> Iterator[Candidate]:
        """The best come first, so that the floors rise past most of the others."""
        for goal, values in enumerate(objectives(self._listing.problem, self._scorer, batch, self.floors)):
            above = np.flatnonzero(values > self.floors[goal])
            for index in above[np.argsort(-values[above], kind="stable")].tolist():
                if values[index] <= self.floors[goal]:
                    break
                yield Candidate(goal, float(values[index]), batch.graph(index))
