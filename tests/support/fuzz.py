"""Seeded problems with badly scaled weights, solved from no start and judged against brute force.

    python -m tests.support.fuzz 0 3000

runs a range of seeds and prints the counts. The truth comes from the network as it was before it was rescaled.
"""

import argparse
import sys
from collections import Counter
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from gnnx.engines.ledger import Standing, verdict
from gnnx.engines.problem import Options, Problem, status_of, tolerance
from gnnx.errors import SpecError
from gnnx.graphs.graph import Graph
from gnnx.graphs.isomorphism import Pattern
from gnnx.graphs.space import Features, GraphSpace
from gnnx.network import operations as ops
from gnnx.network.network import Network
from gnnx.network.passes import rewritten
from gnnx.workers import work
from gnnx.workers.child import Run
from gnnx.workers.jobs import Job
from tests.support.brute import ranking
from tests.support.networks import margin_problem, random_graphs, random_network, rescaled

SOLVERS = ("highs", "cbc", "scip", "gurobi")
ROUTES = (*((solver, way) for way in ("auto", "textbook") for solver in SOLVERS), ("search", "auto"))
WEIGHTS = ("plain", "units", "outputs", "units and outputs", "tiny beside large", "large", "decayed", "cancelling")
KINDS = ["sum", "sum", "sum", "mean", "max", "gcn", "gin"]
MORE_KINDS = ["gine", "gine", "pair-max", "degree", "virtual", "attention"]
ENGINES = {"mip": "gnnx.engines.milp.engine", "search": "gnnx.engines.search.exact"}
ERROR = 1e-7  # relative: a bound may lie this far below the truth, which is itself computed in floats


@dataclass(frozen=True)
class Trial:
    """`truth` has every graph's value, best first. With continuous features it has those of a sample."""

    engine: str
    weights: str
    problem: Problem
    truth: np.ndarray

    @property
    def route(self):
        options = self.problem.options
        return "search" if self.engine == "search" else f"{options.solver} {options.formulation}"


def random_space(rng, most, continuous):
    """`most` is the largest size with constant features, undirected edges and no loops."""

    def pattern():
        size = int(rng.integers(1, 4))
        edges = [(u, v) for v in range(size) for u in range(v) if rng.random() < 0.7]
        return Pattern(tuple(rng.integers(features.types, size=size).tolist()), tuple(edges))

    if continuous:
        return GraphSpace(2, Features("continuous", (-1.0,), (2.0,)), connected=rng.random() < 0.5)
    integer = Features("integer", (-1.0,), (1.0,))
    features = [Features.constant(), Features.one_hot(2), Features.one_hot(3), integer][rng.integers(4)]
    undirected, loops, labels = rng.random() < 0.85, rng.random() < 0.15, 2 * (rng.random() < 0.15)
    most = max(2, most - (features.kind != "constant") - (not undirected) - loops - bool(labels))
    nodes = int(rng.choice([1, 2, max(2, most - 1), most], p=[0.03, 0.04, 0.38, 0.55]))
    rules = {
        "max_degree": tuple(rng.integers(1, 4, features.types).tolist()),
        "min_edges": int(rng.integers(nodes + 2)),
        "max_edges": int(rng.integers(nodes - 1, nodes + 3)),
        "counts": tuple((int(rng.random() < 0.4), int(rng.integers(2, 7))) for _ in range(features.types)),
        "require": (pattern(),),
        "forbid": (pattern(),),
    }
    chosen = {name: rules[name] for name in rng.choice(list(rules), rng.integers(3), replace=False)}
    return GraphSpace(nodes, features, undirected, rng.random() < 0.75, loops, edge_labels=labels, **chosen)


def random_shape(rng, small):
    """The arguments of `random_network`."""
    kinds = rng.choice(KINDS, rng.choice([1, 1, 2] if small else [1, 2, 2, 2, 3])).tolist()
    if rng.random() < 0.25:
        kinds[rng.integers(len(kinds))] = str(rng.choice(MORE_KINDS))
    return {
        "kinds": kinds,
        "width": 2 if small else int(rng.integers(2, 4)),
        "act": str(rng.choice(["relu", "leaky_relu", "prelu", "tanh", "elu"], p=[0.7, 0.12, 0.08, 0.05, 0.05])),
        "pools": [("mean",), ("sum",), ("mean",), ("max", "sum")][rng.integers(4)],
        "dense": (3 - small,) * rng.integers(3),
        "classes": int(rng.integers(2, 5)),
        "residual": rng.random() < 0.2,
        "from_all": rng.random() < 0.2,
    }


def largest_size(shape, engine, formulation):
    """One at which the route takes a fraction of a second. A MILP with a variable for each edge is the slow one."""
    kinds = set(shape["kinds"])
    curved = shape["act"] in ("tanh", "elu") or "attention" in kinds
    counted = len(shape["kinds"]) <= 2 and len(shape["pools"]) == 1 and not kinds & {"gcn", "virtual"}
    if engine == "search" or (formulation == "auto" and counted and not curved):
        return 5
    return 4 - curved - (formulation == "textbook" and len(shape["kinds"]) > 1) - (len(shape["kinds"]) > 2)


def distorted(network, weights, rng):
    """Another network, with the sizes of weights that training, or the lack of it, can leave."""

    def rule(operation, sources):
        if not isinstance(operation, ops.Affine):
            return operation.reading(sources)
        terms, bias = list(zip(sources, operation.weights, strict=True)), operation.bias
        if weights == "cancelling":  # each unit is the small difference of two large ones
            offset = 10.0 ** rng.uniform(0, 6, len(bias))
            raised = ops.rectified(ops.Affine(terms, bias + offset), 0.0)
            return ops.linear(raised, np.eye(len(bias)), -offset) if rng.random() < 0.5 else ops.Affine(terms, bias)
        if weights == "tiny beside large":
            return ops.Affine([(x, weight * mixed(weight.shape)) for x, weight in terms], bias * mixed(bias.shape))
        decayed = np.where(rng.random(len(bias)) < 0.3, 10.0 ** rng.uniform(-11, -5, len(bias)), 1.0)
        factor = decayed if weights == "decayed" else 10.0 ** rng.uniform(1, 3.5)
        return ops.Affine([(x, weight * factor) for x, weight in terms], bias * factor)

    def mixed(shape):
        powers = [np.zeros(shape), rng.uniform(-12, -3, shape), rng.uniform(1, 5, shape)]
        return 10.0 ** np.choose(rng.choice(3, shape, p=[0.55, 0.3, 0.15]), powers)

    return rewritten(network, rule)


def random_goal(problem, rng, embedding):
    goal, network = problem.goals[0], problem.network
    if rng.random() < 0.3:
        goal = replace(goal, rows=rng.normal(size=(1, network.classes)))
    if rng.random() < 0.3:
        goal = replace(goal, edge_cost=rng.normal(scale=0.3))
    if embedding and rng.random() < 0.2:
        goal = replace(goal, distance_cost=0.3, centre=rng.random(network.embedding.width))
    return goal


def true_values(problem, rng):
    space, goal = problem.space, problem.goals[0]
    if space.features.discrete:
        return ranking(problem, goal)
    graphs = Graph(*random_graphs(space, 2000, rng))
    return np.sort(problem.scores(goal, graphs)[graphs.adjacency[:, 0, 1] | (not space.connected)])[::-1]


def trial(seed):
    """Each run of 72 seeds has every route with every sort of weights."""
    rng = np.random.default_rng(seed)
    (solver, formulation), weights = ROUTES[seed % len(ROUTES)], WEIGHTS[seed % len(WEIGHTS)]
    engine = "search" if solver == "search" else "mip"
    continuous = engine == "mip" and rng.random() < 0.05
    shape = random_shape(rng, small=formulation == "textbook" or continuous)
    space = random_space(rng, largest_size(shape, engine, formulation), continuous)
    network = random_network(space, seed, **shape)
    if weights in WEIGHTS[4:]:
        network = distorted(network, weights, rng)
    options = Options("highs" if solver == "search" else solver, formulation, seed=seed)
    top = int(rng.choice([1, 1, 3])) if space.features.discrete else 1
    problem = margin_problem(network, space, [0], options, top=top)
    problem = replace(problem, goals=(random_goal(problem, rng, embedding=weights not in WEIGHTS[1:4]),))
    truth = true_values(problem, rng)
    if weights in WEIGHTS[1:4]:
        factor, goal = 10.0 ** (rng.uniform(-12, 9) * ("outputs" in weights)), problem.goals[0]
        model = rescaled(Network(network.outputs), rng, (-12, 9) if "units" in weights else (0, 0), factor)
        problem = replace(problem, model=model, goals=(replace(goal, edge_cost=goal.edge_cost * factor),))
        truth = truth * factor
    if space.features.discrete and rng.random() < 0.25:
        near = rng.choice(truth[:4]) if len(truth) else 0.0
        limit = near + rng.choice([-0.01, 0.01]) * max(1.0, abs(near))
        problem = replace(problem, **{str(rng.choice(["at_least", "at_most"])): float(limit)})
    return Trial(engine, weights, problem, truth)


def solved(case, seconds):
    """The ledger after the path that a run takes, and the lowest bound that each rank had on the way."""
    problem = case.problem
    import_module(ENGINES[case.engine]).check(problem)
    ties = problem.at_least is None and problem.at_most is None and problem.space.features.discrete
    run = Run(work.prepare(Job(case.engine, problem, (Standing(),), seconds, improve=False, seek_ties=ties)))
    (ledger,), lowest = run.ledgers, np.full(problem.top, np.inf)
    ledger.watcher = lambda _: np.minimum(lowest, [*map(ledger.standing.bound, range(1, len(lowest) + 1))], out=lowest)
    work.perform(run.job, run.ledgers, run.clock, run.shards.add)
    return ledger, lowest


def faults(case, ledger, lowest):
    """What is false in an answer."""
    problem, standing, exact = case.problem, ledger.standing, case.problem.space.features.discrete
    limits, truth = (problem.at_least, problem.at_most), [*case.truth, *[-np.inf] * problem.top]
    for rank, true in enumerate(truth[: problem.top], 1):
        value, error = standing.value(rank), ERROR * max(1.0, abs(true)) if true > -np.inf else 0.0
        if lowest[rank - 1] < true - error:
            yield f"rank {rank} had the bound {lowest[rank - 1]}, below the true {true}"
        if exact and value > true + error:
            yield f"rank {rank} has the value {value}, above the true {true}"
        if verdict(value, standing.bound(rank), *limits) not in ("undecided", verdict(true, true, *limits)):
            yield f"rank {rank} has the wrong verdict"
        checked = ledger.seek_ties and ledger.settled and value > -np.inf and standing.tie_checked(rank)
        if checked and (problem.network.reads_edges or not problem.space.edge_labels):
            near = np.abs(case.truth - value) / tolerance(value)
            if (near <= 1.01).sum() < 2 if standing.tied(rank) else (near <= 0.99).sum() > 1:
                yield f"rank {rank} is wrong about a tie"


def proved(case, ledger):
    standing, limits = ledger.standing, (case.problem.at_least, case.problem.at_most)
    ends = [(standing.value(rank), standing.bound(rank)) for rank in range(1, case.problem.top + 1)]
    if limits != (None, None):
        return all(verdict(*each, *limits) != "undecided" for each in ends)
    return all(status_of(None if v == -np.inf else v, bound) in ("optimal", "infeasible") for v, bound in ends)


def judge(seed, seconds):
    """The trial, its counts, and a note on anything but a plain proof."""
    case = trial(seed)
    try:
        ledger, lowest = solved(case, seconds)
    except SpecError as error:
        return case, ["refused"], str(error)
    except Exception as error:
        return case, ["wrong"], repr(error)
    if found := list(faults(case, ledger, lowest)):
        return case, ["wrong"], "; ".join(found)
    marks = ["proved" if proved(case, ledger) else "unproved", *["withdrawn"] * bool(ledger.standing.refuted)]
    return case, marks, ledger.standing.doubt or ""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("end", type=int, help="one past the last seed")
    parser.add_argument("--time-limit", type=float, default=30.0, help="seconds for each problem")
    arguments, counts = parser.parse_args(), {}
    for seed in range(arguments.first, arguments.end):
        case, marks, note = judge(seed, arguments.time_limit)
        for group in (case.route, case.weights, "all"):
            counts.setdefault(group, Counter()).update(["problems", *marks])
        if marks != ["proved"]:
            print(f"seed {seed} ({case.route}, {case.weights}): {', '.join(marks)}. {note}", flush=True)
    columns = ("problems", "wrong", "proved", "unproved", "refused", "withdrawn")
    print(f"{'':18}", *(f"{column:>9}" for column in columns))
    for group in sorted(counts, key=lambda group: (group == "all", group in WEIGHTS, group)):
        print(f"{group:18}", *(f"{counts[group][column]:9}" for column in columns))
    sys.exit(bool(counts["all"]["wrong"]))


if __name__ == "__main__":
    main()
