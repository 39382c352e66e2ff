"""Predicts a search's work by running a seeded random sample of it, bounds and all."""

import math
from collections.abc import Sequence

import numpy as np

from gnnx.engines.search.lettering import PROBE
from gnnx.engines.search.plan import Plan
from gnnx.engines.search.rules import Rules
from gnnx.engines.search.topologies import ORIGIN, Grower
from gnnx.engines.search.walker import Walker
from gnnx.graphs.graph import Ints

GROWING = 30_000_000  # the work spent on sampling topologies
LETTERING = 50_000_000  # and on sampling their letterings
DRAWS = 24  # the most times that a topology is sampled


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


def probe(plan: Plan, cutoffs: Sequence[float]) -> float | None:
    """The predicted work, or None if the sample says nothing: not one topology was drawn and walked within budget."""
    sample, total, work = sample_topologies(plan.rules, np.random.default_rng(0))
    if total in (0, math.inf):
        return None
    walker = Walker(plan, PROBE)
    walker.floors[:] = cutoffs
    spent = drawn = 0
    while spent < LETTERING and drawn < DRAWS * len(sample):
        rows = sample[drawn % len(sample) :][: 1 + drawn // 3]
        for _ in walker.walk(rows):
            spent += int(walker.state["work"])
            if spent > 3 * LETTERING:
                return None
        drawn += len(rows)
    return work + float(walker.state["weighted"]) * total / drawn
