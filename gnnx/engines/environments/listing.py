"""A space of environments or rings, as the search engine sees it."""

from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.environments import lister
from gnnx.engines.environments.lister import Lister
from gnnx.engines.environments.local import improve
from gnnx.engines.environments.retyping import Retyper
from gnnx.engines.environments.sketch import Sketch
from gnnx.engines.ledger import Ledger
from gnnx.engines.listing.base import Cursor, Listing
from gnnx.engines.search.topologies import adjacencies
from gnnx.engines.sharing import scorer as sharing
from gnnx.engines.sharing.distinct import distinct
from gnnx.graphs.batch import Batch, Scorer
from gnnx.graphs.rings import Rings
from gnnx.graphs.space import Features, GraphSpace


class EnvironmentListing(Listing):
    @classmethod
    def shard_count(cls, space: GraphSpace) -> int:
        return lister.shard_count(space)

    @cached_property
    def _lister(self) -> Lister:
        return Lister(self.space)

    @cached_property
    def _scorer(self) -> Scorer:
        problem, model = self.problem, sharing.shared(self.problem.model, self.space.nodes)
        return model if problem.traced else distinct(model, problem.node_inputs, problem.edge_inputs)

    def prepare(self) -> None:
        _load_kernels()
        rings = self.space.constraint(Rings)
        if rings is None or 3 in rings.sizes:
            next(adjacencies(GraphSpace(3, Features.constant())))

    def size(self) -> float:
        return self._lister.size

    def seconds(self) -> float | None:
        scorer = self._scorer
        return self.size() * scorer.seconds(self.space.nodes) if isinstance(scorer, sharing.SharedScorer) else None

    def ready(self, clock: Clock) -> bool:
        return self._lister.ready(clock)

    def batches(self, cursor: Cursor) -> Iterator[Batch | None]:
        return self._lister.batches(cursor)

    def scorer(self) -> Scorer:
        return self._scorer

    def improve(self, ledger: Ledger, clock: Clock, effort: float, round_: int = 0) -> None:
        improve(ledger, self._lister.catalogue.stars, self._scorer, clock, effort, round_)


@cache
def _load_kernels() -> None:
    sharing.prepare()
    small = Lister(GraphSpace(3, Features.one_hot(2), constraints=(Rings(),)))
    small.ready(Clock())
    list(small.every_batch())
    Retyper(small.catalogue.stars, np.random.default_rng(0)).load(Sketch([0, 0], {(0, 1): 0}), 1)
