"""Predicts a walk's work and its number of graphs, by running a seeded random sample of it."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from gnnx.engines.search.counts import graph_count
from gnnx.engines.search.rules import Rules
from gnnx.engines.search.topologies import ORIGIN, Grower
from gnnx.graphs.graph import Ints
from gnnx.jit import Record

PROBED_TOPOLOGIES = 1e11  # past this no sample is needed to tell that there will be no proof
GROWING = 30_000_000  # the work spent on sampling topologies
LABELLING = 50_000_000  # and on sampling their labellings
DRAWS = 24  # the most times that a topology is sampled


class Forecast(NamedTuple):
    work: float
    graphs: float


def worth_probing(rules: Rules) -> bool:
    return graph_count(rules, labelled=False) <= PROBED_TOPOLOGIES


def sample_topologies(rules: Rules, rng: np.random.Generator) -> tuple[Ints, float, float]:
    """Some topologies in random order, how many there are in all, and the work of listing them all.

    Each size is grown from as many random graphs of the size before as the budget allows.
    """
    grower, sample, total, work = Grower(rules), ORIGIN, 1.0, 0.0
    for nodes in range(1, rules.space.nodes + 1):
        before, used, batches = grower.work, 0, [np.zeros((0, nodes), dtype=np.int64)]
        budget = max(GROWING - before, GROWING // 4) // min(4, rules.space.nodes + 1 - nodes)
        while used < len(sample) and grower.work - before < budget:
            parents = sample[used : used + 1 + used // 2]
            for batch in grower.descendants(parents, nodes):
                batches.append(batch.copy())
                if grower.work > 4 * GROWING:
                    return batch, math.inf, math.inf
            used += len(parents)
        scale = total / max(1, used)
        sample = rng.permutation(np.concatenate(batches))
        total, work = scale * len(sample), work + scale * (grower.work - before)
    return sample, total, work


def probe(rules: Rules, walk: Record, through: Callable[[Ints], Iterable[object]]) -> Forecast | None:
    """`through(rows)` takes a new `walk` through some topologies. None if not one was drawn and walked in budget."""
    if not worth_probing(rules):
        return None
    sample, total, work = sample_topologies(rules, np.random.default_rng(0))
    if total in (0, math.inf):
        return None
    walk["sampling"], drawn = True, 0
    while walk["work"] < LABELLING and drawn < DRAWS * len(sample):
        rows = sample[drawn % len(sample) :][: 1 + drawn // 3]
        if any(walk["work"] > 3 * LABELLING for _ in through(rows)):
            return None
        drawn += len(rows)
    return Forecast(work + float(walk["weighted"]) * total / drawn, float(walk["leaves"]) * total / drawn)
