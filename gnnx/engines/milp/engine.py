"""The `mip` engine: which problems it takes, how long they may take, solving them, and writing them out."""

import math
from pathlib import Path

import pulp

from gnnx.clock import Clock
from gnnx.engines.counting import engine as counting
from gnnx.engines.ledger import Ledger
from gnnx.engines.milp import patterns, size
from gnnx.engines.milp.division import Division, region_seconds
from gnnx.engines.milp.formulation import Formulation, Plan
from gnnx.engines.milp.rounds import Rounds
from gnnx.engines.milp.topologies import topology_count
from gnnx.engines.problem import Problem
from gnnx.engines.solvers.audit import audited
from gnnx.errors import SpecError, UsageError
from gnnx.files import atomic
from gnnx.network.bounds import EmptySpaceError, root_bound

NEVER = 1e7  # seconds


def check(problem: Problem) -> None:
    """Raise unless some formulation takes the problem. Only shapes are read, so the network may be untrained."""
    _refuse_attention(problem)
    if not (_counts(problem) or _divides(problem)):
        size.require_fit(problem)


def estimate(problem: Problem) -> float:
    """Rough seconds to a proof of every goal, or infinity if none is expected."""
    if _attends(problem):
        return math.inf
    own = len(problem.goals) * (_division_seconds(problem) if _divides(problem) else _whole_seconds(problem))
    seconds = min(own, counting.estimate(problem)) if _counts(problem) else own
    return seconds if seconds < NEVER else math.inf


def solve(problem: Problem, ledger: Ledger, clock: Clock) -> None:
    """Offer graphs and prove bounds to the ledger, until it is settled, time is up or nothing more can be learned."""
    audited(ledger, clock, lambda: _solve(problem, ledger, clock))


def _solve(problem: Problem, ledger: Ledger, clock: Clock) -> None:
    goal = ledger.goal
    ledger.prove(root_bound(problem, goal) if _tuned(problem) else problem.interval_bound(goal))
    if _counts(problem) and not ledger.settled:
        counting.solve(problem, ledger, clock)
    if ledger.settled or clock.expired:
        return
    if _divides(problem):
        Division(problem, ledger, clock).run()
    elif size.formulation_size(problem) <= size.MOST_ENTRIES:
        Rounds(Plan.whole(problem, goal), ledger, clock, ledger.prove_rest).run()


def export(problem: Problem, path: Path) -> None:
    """Write the node-by-node MILP of the problem's first goal. It minimises the negated objective, with no constant."""
    suffix = path.suffix.lower()
    if suffix not in (".mps", ".lp"):
        raise UsageError(f"{path}: the name must end in .mps or .lp, which chooses the format.")
    _refuse_attention(problem)
    size.require_fit(problem, lazy=False)
    try:
        plan = Plan.whole(problem, problem.goals[0])
    except EmptySpaceError:
        plan = Plan.textbook(problem, problem.goals[0])
    formulation = Formulation(plan)
    layout, program = formulation.layout, formulation.program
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


def _divides(problem: Problem) -> bool:
    """Regions need features to range over: with constant ones, each would be a single graph."""
    features = problem.space.features
    varied = features.alphabet_size > 1 and features.lower != features.upper
    small = topology_count(problem.space) < math.inf and size.circuit_size(problem) <= size.MOST_CIRCUIT_ENTRIES
    return _tuned(problem) and varied and small


def _attends(problem: Problem) -> bool:
    return any(layer.messages and layer.messages.aggregation == "attention" for layer in problem.network.body)


def _refuse_attention(problem: Problem) -> None:
    if _attends(problem):
        raise SpecError("A MILP cannot hold the softmax of a gat layer. Use `type: search`.", ("explain", "type"))


def _division_seconds(problem: Problem) -> float:
    """Bounds loosen with depth, so deeper networks leave more regions open."""
    space, features = problem.space, problem.space.features
    bits = space.nodes * min(math.log2(features.alphabet_size), 1.5 * features.width)
    regions = 2 * topology_count(space) * 2 ** min(bits * (0.3 if problem.network.depth <= 2 else 0.6), 60)
    return 0.05 + regions * region_seconds(problem)


def _whole_seconds(problem: Problem) -> float:
    space = problem.space
    pairs = space.nodes * (space.nodes - 1) / (1 + space.undirected) + space.nodes * space.self_loops
    bits = pairs + space.nodes * min(math.log2(space.features.alphabet_size), 4 * space.features.width)
    return 0.05 + 1e-5 * size.formulation_size(problem) * 2 ** min(bits * (0.5 if _tuned(problem) else 0.9), 60)
