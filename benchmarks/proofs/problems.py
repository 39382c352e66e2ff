"""From a case to the problem that the engines are given."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import reference
from benchmarks.proofs.cases import Case
from benchmarks.proofs.results import Landmarks
from benchmarks.zoo import CHECKPOINTS
from gnnx.data.dataset import Dataset
from gnnx.engines.bounds import interval_bound
from gnnx.engines.problem import Problem
from gnnx.graphs.graph import Graph
from gnnx.graphs.space import Features, GraphSpace
from gnnx.models.lower import blank_network
from gnnx.network.goal import Goal
from gnnx.network.network import Network
from gnnx.network.operations import Input
from gnnx.spec.model import ModelSpec

RANDOM: dict[str, dict[str, Any]] = {"sage": {"sage": 8}, "gin": {"gin": [16, 16]}, "gat": {"gat": 8, "heads": 2}}


def problem_of(case: Case, shared: Path) -> Problem:
    if case.model in reference.CLASSES:
        problem = reference.problem(case.model, case.nodes, case.target, case.variant == "valence", shared)
    else:
        network, classes = _checkpoint(case.model, shared) if case.model in CHECKPOINTS else _random(case.model)
        width = next(each.width for each in network.operations if isinstance(each, Input))
        goals = (Goal.margin(name, i, len(classes)) for i, name in enumerate(classes) if case.target in (None, name))
        problem = Problem(network, GraphSpace(case.nodes, Features.one_hot(width)), tuple(goals))
    space, width = problem.space, problem.space.features.width
    if case.variant == "continuous":
        space = replace(space, features=Features("continuous", (0.0,) * width, (1.0,) * width))
    return replace(problem, space=replace(space, undirected=case.variant != "directed"))


def landmarks_of(case: Case, problem: Problem, shared: Path) -> dict[str, Landmarks]:
    space, listed = problem.space, case.variant in ("", "valence")
    rows = space.features.alphabet() if space.features.discrete else np.empty(0)
    graphs = (Graph(~np.eye(case.nodes, dtype=bool), np.tile(row, (case.nodes, 1))) for row in rows)
    complete = list(filter(space.contains, graphs))
    return {
        goal.target: Landmarks(
            reference.optimum(case.model, case.nodes, goal.target, bool(case.variant), shared) if listed else None,
            interval_bound(problem, goal),
            max((problem.score(goal, graph) for graph in complete), default=None),
        )
        for goal in problem.goals
    }


@cache
def _checkpoint(model: str, shared: Path) -> tuple[Network, list[str]]:
    from gnnx.models.declared import obtain_model  # imports torch, which no other case needs

    folder = shared / "data/checkpoints"
    about = json.loads((folder / f"{model}.expected.json").read_bytes())
    classes = [each["name"] for each in about["classes"]]
    spec = ModelSpec.model_validate({**CHECKPOINTS[model], "weights": str(folder / about["file"])})
    network = obtain_model(spec, Dataset.from_graphs([], [], classes, about["input"]["column_names"]), 0).network_at(1)
    assert network is not None
    return network, classes


def _random(model: str) -> tuple[Network, list[str]]:
    spec = ModelSpec.model_validate({"layers": [RANDOM[model], RANDOM[model], {"pool": "mean"}, {"dense": 8}]})
    return blank_network(spec, Dataset.from_graphs([], [], ["a", "b"], "wxyz")), ["a", "b"]
