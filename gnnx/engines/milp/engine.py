"""The `mip` engine: which problems it takes, how long they may take, solving them, and writing them out."""

import math
from pathlib import Path

import pulp

from gnnx.clock import Clock
from gnnx.engines.bounds import interval_bound, require_embeddable, root_bound
from gnnx.engines.counting import engine as counting
from gnnx.engines.ledger import Ledger
from gnnx.engines.milp import patterns, size
from gnnx.engines.milp.formulation import Blueprint, Formulation
from gnnx.engines.milp.rounds import Rounds
from gnnx.engines.milp.splitting import InputSplitting, region_seconds
from gnnx.engines.milp.topologies import topologies, topology_count
from gnnx.engines.problem import Problem
from gnnx.engines.solvers.audit import audited
from gnnx.errors import SpecError, UsageError
from gnnx.files import atomic
from gnnx.network.bounds import EmptySpaceError
from gnnx.network.operations import Attend

NEVER = 1e7  # seconds


def check(problem: Problem) -> None:
    """Raise unless some formulation takes the problem. Only shapes are read, so the network may be untrained."""
    _require_traced(problem)
    if not (_counts(problem) or _splits(problem)):
        size.require_fit(problem)


def prepare(problem: Problem) -> None:
    """Compile the kernels that solving will need. No clock counts this."""
    if problem.traced and _tuned(problem):
        counting.prepare(problem)
    if problem.traced and _splits(problem):
        next(topologies(problem.space), None)


def estimate(problem: Problem) -> float:
    """Rough seconds to a proof of every goal, or infinity if none is expected."""
    if not problem.traced:
        return math.inf
    own = len(problem.goals) * (_splitting_seconds(problem) if _splits(problem) else _whole_seconds(problem))
    seconds = min(own, counting.estimate(problem)) if _counts(problem) else own
    return seconds if seconds < NEVER else math.inf


def solve(problem: Problem, ledger: Ledger, clock: Clock) -> None:
    """Offer graphs and prove bounds to the ledger, until it is settled, time is up or nothing more can be learned."""
    audited(ledger, clock, lambda: _solve(problem, ledger, clock))


def _solve(problem: Problem, ledger: Ledger, clock: Clock) -> None:
    goal = ledger.goal
    ledger.prove(root_bound(problem, goal, clock) if _tuned(problem) else interval_bound(problem, goal))
    if _counts(problem) and not ledger.settled:
        counting.solve(problem, ledger, clock)
    if ledger.settled or clock.expired:
        return
    if _splits(problem):
        InputSplitting(problem, ledger, clock).run()
    elif size.formulation_size(problem) <= size.MOST_ENTRIES:
        Rounds(Blueprint.whole(problem, goal, clock), ledger, clock, ledger.prove_rest).run()


def export(problem: Problem, path: Path) -> None:
    """Write the node-by-node MILP of the problem's first goal. It minimises the negated objective, with no constant."""
    suffix = path.suffix.lower()
    if suffix not in (".mps", ".lp"):
        raise UsageError(f"{path}: the name must end in .mps or .lp, which chooses the format.")
    _require_traced(problem)
    size.require_fit(problem, lazy=False)
    try:
        blueprint = Blueprint.whole(problem, problem.goals[0])
    except EmptySpaceError:
        blueprint = Blueprint.textbook(problem, problem.goals[0])
    formulation = Formulation(blueprint)
    layout, program = formulation.layout, formulation.program
    for rule in layout.unstated:
        raise SpecError(
            f"No file can hold {rule}: `mip` enforces it by cutting off graphs one by one. Leave it out to export.",
            ("explain", "graph"),
        )
    for pattern in problem.space.forbid:
        where = patterns.placements(pattern, problem.space.nodes)
        patterns.forbid(program, pattern, where, layout.skeleton, layout.types)
    model, objective = program.to_pulp(formulation.objective, Clock())
    value = model.add_variable("objective")
    model.addConstraint(value == objective, "goal")
    model.sense = pulp.LpMinimize
    model.setObjective(-value)
    with atomic(path) as scratch:
        (model.writeMPS if suffix == ".mps" else model.writeLP)(str(scratch))


def _tuned(problem: Problem) -> bool:
    return problem.options.formulation == "auto"


def _counts(problem: Problem) -> bool:
    return _tuned(problem) and counting.suits(problem)


def _splits(problem: Problem) -> bool:
    """Regions need features to range over, and `textbook` has none. Attention is the exception to both.

    The paper has no formulation of it, and its enclosures over a whole space keep a solver busy on three nodes.
    """
    space, features = problem.space, problem.space.features
    varied = features.alphabet_size > 1 and features.lower != features.upper
    attends = any(isinstance(operation, Attend) for operation in problem.network.operations)
    small = topology_count(space) < math.inf and size.region_size(problem) <= size.MOST_REGION_ENTRIES
    return ((_tuned(problem) and varied) or attends) and space.invariant and small


def _require_traced(problem: Problem) -> None:
    if not problem.traced:
        raise SpecError(
            "The model could not be traced, so no MILP can state it. Use `type: search`, which runs the model itself.",
            ("explain", "type"),
        )
    require_embeddable(problem)


def _splitting_seconds(problem: Problem) -> float:
    """Bounds loosen with depth, so deeper networks leave more regions open."""
    space, features = problem.space, problem.space.features
    bits = space.nodes * min(math.log2(features.alphabet_size), 1.5 * features.width)
    regions = 2 * topology_count(space) * 2 ** min(bits * (0.3 if problem.network.depth <= 2 else 0.6), 60)
    return 0.05 + regions * region_seconds(problem)


def _whole_seconds(problem: Problem) -> float:
    space = problem.space
    slots, varying = (
        space.box.free.sum() / (1 + space.undirected),
        (space.box.lower < space.box.upper).any(axis=1).sum(),
    )
    bits = slots * math.log2(max(space.edge_labels, 1) + 1) + varying * min(
        math.log2(space.features.alphabet_size), 4 * space.features.width
    )
    return 0.05 + 1e-5 * size.formulation_size(problem) * 2 ** min(bits * (0.5 if _tuned(problem) else 0.9), 60)
