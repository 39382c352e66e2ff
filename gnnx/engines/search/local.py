"""Local search: anneals a population of graphs to fill a ledger with good ones. It proves nothing."""

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.ledger import ROUNDING, Ledger
from gnnx.engines.listing.scoring import seconds_per_node
from gnnx.engines.problem import Problem
from gnnx.engines.search.local_moves import Population
from gnnx.graphs.graph import Floats, Ints
from gnnx.graphs.isomorphism import occurrences

FIRST_STEPS = 30
LONGEST_STEP = 0.05  # seconds: for a costly model the population shrinks, so that the clock is heeded
RESAMPLE_EVERY = 15
OCCURRENCES = 24  # forbidden patterns are counted this far, so that removing one of several is progress


def improve(ledger: Ledger, clock: Clock, effort: float, round_: int = 0) -> None:
    """Work for about `effort` seconds, counted in operations and not by the clock, so that a run repeats exactly.

    Even with no time it offers a first graph, if its seeds hold one. Each `round_` draws other random numbers.
    """
    problem = ledger.problem
    rng = np.random.default_rng([problem.options.seed, round_])
    each = _seconds_per_graph(problem)
    types = problem.space.features.types
    fewest = np.clip(LONGEST_STEP / each, 8, max(32, types))
    size = int(np.clip(1.2e-3 / each if problem.traced else 8e-3 / each, fewest, max(128, types)))
    left, steps = int(effort / (8e-4 + size * each)), FIRST_STEPS
    while True:
        steps = left if left < 3 * steps else steps
        _anneal(ledger, Population.seeded(problem.space, rng, size), steps, clock)
        left, steps = left - steps, 2 * steps
        if left <= 0 or clock.expired or ledger.settled:
            return


def _seconds_per_graph(problem: Problem) -> float:
    space = problem.space
    rules = len(space.require) + len(space.forbid) + 3 * len(space.constraints)
    return space.nodes * (seconds_per_node(problem.model) + space.nodes * 5e-8) + rules * 3e-5


def _anneal(ledger: Ledger, now: Population, steps: int, clock: Clock) -> None:
    """Fewer broken rules always win; among equals, the Metropolis rule decides on the objective."""
    problem, rng, size = ledger.problem, now.rng, len(now.each)
    faults = _faults(now) + _pattern_faults(now, now.each)
    for member in np.flatnonzero(faults == 0)[: 0 if ledger.found else 1].tolist():
        ledger.offer(now.graphs(member))
    if ledger.found and clock.expired:
        return
    values = problem.scores(ledger.goal, now.graphs(now.each))
    seen: set[float] = set()
    _offer(ledger, now, np.where(faults == 0, values, -np.inf), seen)
    typical_loss = 0.0
    for step in range(steps):
        if clock.expired or ledger.settled:
            return
        trial = now.copy()
        moves = trial.moves()
        for move in rng.integers(len(moves), size=1 + (rng.random() < 0.25)):
            moves[move]()
        trial.mend()
        new_faults, new_values = _faults(trial), np.full(size, -np.inf)
        live = np.flatnonzero(new_faults <= faults)
        if len(live):
            new_values[live] = problem.scores(ledger.goal, trial.graphs(live))
        loss = (values - new_values)[live]
        if (loss > 0).any():
            typical_loss += (np.median(loss[loss > 0]) - typical_loss) * (0.1 if typical_loss else 1.0)
        temperature = typical_loss * 0.4 * 0.03 ** (step / steps)
        fit = new_values >= values + temperature * np.log(1 - rng.random(size))
        hopeful = np.flatnonzero((new_faults < faults) | fit)
        new_faults[hopeful] += _pattern_faults(trial, hopeful)
        taken = hopeful[((new_faults < faults) | (fit & (new_faults == faults)))[hopeful]]
        now.adopt(trial, taken)
        values[taken], faults[taken] = new_values[taken], new_faults[taken]
        _offer(ledger, trial, np.where(new_faults == 0, new_values, -np.inf), seen)
        if step % max(RESAMPLE_EVERY, steps // 20) == RESAMPLE_EVERY - 1:
            order = np.lexsort((-values, faults))
            order[-size // 8 :] = order[: size - size * 7 // 8]
            now, values, faults = now.copy(order), values[order], faults[order]


def _offer(ledger: Ledger, graphs: Population, values: Floats, seen: set[float]) -> None:
    """Offer those that could be kept. A value that came before is mostly a renumbering, so it is seldom tried again."""
    for member in np.argsort(-values, kind="stable")[: ledger.capacity + 2]:
        value = float(values[member])
        if value <= ledger.standing.value(ledger.capacity) + ROUNDING * max(1.0, abs(value)) or value == -np.inf:
            return
        if (key := round(value, 8)) not in seen or graphs.rng.random() < 0.03:
            seen.add(key)
            ledger.offer(graphs.graphs(int(member)))


def _faults(graphs: Population) -> Ints:
    """How far each graph is from the space, patterns aside."""
    space, skeleton = graphs.space, graphs.skeleton
    edges, (least, most) = space.edge_count(graphs.adjacency), space.edge_range
    faults = np.maximum(least - edges, 0) + np.maximum(edges - most, 0)
    types = space.features.types_of(graphs.features)
    if space.max_degree:
        faults += np.maximum(skeleton.sum(axis=2) - space.degree_caps[types], 0).sum(axis=1)
    if space.counts:
        counts = (types[..., None] == np.arange(space.features.types)).sum(axis=1)
        faults += np.abs(counts - counts.clip(*space.count_range.T)).sum(axis=1)
    if space.connected:
        reach = (skeleton | np.eye(space.nodes, dtype=bool)).astype(np.float32)
        for _ in range(max(space.nodes - 2, 0).bit_length()):
            reach = np.minimum(reach @ reach, 1)
        faults += (1 / reach.sum(axis=2)).sum(axis=1).round().astype(np.int64) - 1
    return faults


def _pattern_faults(graphs: Population, members: Ints) -> Ints:
    """The faults that take a look at each graph: patterns, and the space's other constraints."""
    space = graphs.space
    faults = np.zeros(len(members), dtype=np.int64)
    if space.require or space.forbid:
        skeleton, types = graphs.skeleton, space.features.types_of(graphs.features)
        for place, member in enumerate(members):
            host = skeleton[member], types[member]
            faults[place] += sum(space.nodes * (not occurrences(*host, pattern, 1)) for pattern in space.require)
            faults[place] += sum(occurrences(*host, pattern, OCCURRENCES) for pattern in space.forbid)
    for rule in space.constraints:
        faults += np.array([not rule.admits(graphs.graphs(member)) for member in members.tolist()], dtype=bool)
    return faults
