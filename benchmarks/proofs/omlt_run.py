"""OMLT's formulation of a GNN whose graph is not fixed, on HiGHS with one thread.

The layers are those that `omlt.io.torch_geometric.gnn_with_non_fixed_graph` makes of a PyG model. They are built
from the arrays here, so that importing torch costs OMLT neither time nor memory.
"""

import math
import os
import tempfile
from collections.abc import Callable
from itertools import combinations, pairwise
from pathlib import Path

import highspy
import numpy as np
import pyomo.environ as pyo
from omlt import OmltBlock
from omlt.neuralnet import FullSpaceNNFormulation, NetworkDefinition
from omlt.neuralnet.layer import DenseLayer, GNNLayer, InputLayer, Layer

from benchmarks.proofs.machine import peak_megabytes
from benchmarks.proofs.results import Outcome, Run
from benchmarks.reference import Sage
from gnnx.clock import Clock
from gnnx.engines.problem import TOLERANCE, Problem
from gnnx.graphs.graph import Floats, Graph
from gnnx.graphs.space import GraphSpace
from gnnx.network.network import Network
from gnnx.workers.jobs import Point


def run(problem: Problem, limit: float) -> Run:
    """Solve for the problem's one goal. Building counts, and every graph is scored again, as in gnnx."""
    (goal,), clock = problem.goals, Clock(limit)
    highs, graph_of = _load(_model(problem), problem.space)
    history = [Point(0.0, -math.inf, math.inf, 0)]

    def offer(solution: Floats) -> None:
        graph = graph_of(solution)
        value = problem.score(goal, graph) if problem.space.contains(graph) else -math.inf
        history.append(Point(clock.elapsed, max(value, history[-1].best), math.inf, 0))

    settings = {"threads": 1, "time_limit": clock.left, "mip_rel_gap": TOLERANCE / 2, "mip_abs_gap": TOLERANCE / 2}
    for name, setting in settings.items():
        highs.setOptionValue(name, setting)
    highs.cbMipImprovingSolution += lambda event: offer(np.array(event.data_out.mip_solution))
    highs.run()
    info, state = highs.getInfo(), highs.getModelStatus()
    if state not in (highspy.HighsModelStatus.kOptimal, highspy.HighsModelStatus.kTimeLimit):
        raise RuntimeError(f"HiGHS ended with: {highs.modelStatusToString(state)}")
    if info.primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible:
        offer(np.array(highs.getSolution().col_value))
    outcome = Outcome.of([*history, Point(clock.elapsed, history[-1].best, -info.mip_dual_bound, info.mip_node_count)])
    return Run({goal.target: outcome}, outcome.seconds, peak_megabytes(os.getpid()))


def _definition(network: Network, space: GraphSpace) -> NetworkDefinition:
    sage, n = Sage.of(network), space.nodes
    layers: list[Layer] = [InputLayer([n * space.features.width])]
    for own, sent, bias in sage.convolutions:
        weights = np.kron(np.eye(n), own) + np.kron(1 - np.eye(n), sent)
        layers.append(GNNLayer([n * len(own)], [n * len(bias)], weights, np.tile(bias, n), n, activation="relu"))
    width = len(sage.dense[0][0])
    layers.append(DenseLayer([n * width], [width], np.tile(np.eye(width) / n, (n, 1)), np.zeros(width)))
    for place, (weight, bias) in enumerate(sage.dense, 1):
        activation = "linear" if place == len(sage.dense) else "relu"
        layers.append(DenseLayer([len(weight)], [len(bias)], weight, bias, activation=activation))
    bounds = list(zip(space.features.lower, space.features.upper, strict=True)) * n
    definition = NetworkDefinition(scaled_input_bounds=dict(enumerate(bounds)))
    for each in layers:
        definition.add_layer(each)
    for pair in pairwise(layers):
        definition.add_edge(*pair)
    return definition


def _model(problem: Problem) -> pyo.ConcreteModel:
    """Connected, undirected graphs by the rule that `textbook` uses: each node has an earlier neighbour."""
    space, n, width = problem.space, problem.space.nodes, problem.space.features.width
    if space != GraphSpace(n, space.features) or space.features.kind in ("binary", "integer"):
        raise ValueError("OMLT is given only unconstrained graphs, with constant, one-hot or continuous features")
    model = pyo.ConcreteModel()
    model.gnn, model.rules, model.margin = OmltBlock(), pyo.ConstraintList(), pyo.Var()
    model.gnn.A = adjacency = pyo.Var(range(n), range(n), within=pyo.Binary)
    for v in range(n):
        adjacency[v, v].fix(1)  # OMLT's way to give a node its own term
    model.gnn.build_formulation(FullSpaceNNFormulation(_definition(problem.network, space)))
    for u, v in combinations(range(n), 2):
        model.rules.add(adjacency[u, v] == adjacency[v, u])
    for v in range(1, n):
        model.rules.add(sum(adjacency[u, v] for u in range(v)) >= 1)
    for v in range(n) if space.features.kind == "one-hot" else ():
        row = [model.gnn.inputs[v * width + column] for column in range(width)]
        for variable in row:
            variable.domain = pyo.Binary
        model.rules.add(sum(row) == 1)
    for weights in problem.goals[0].rows.tolist():
        model.rules.add(model.margin <= sum(weight * model.gnn.outputs[i] for i, weight in enumerate(weights)))
    model.objective = pyo.Objective(expr=-model.margin)
    return model


def _load(model: pyo.ConcreteModel, space: GraphSpace) -> tuple[highspy.Highs, Callable[[Floats], Graph]]:
    """HiGHS holding the model, and a reader of its solutions. Pyomo's own interface would hide the incumbents."""
    highs, features = highspy.Highs(), space.features
    highs.setOptionValue("output_flag", False)
    with tempfile.TemporaryDirectory() as scratch:
        path, key = model.write(str(Path(scratch) / "model.lp"))
        highs.readModel(path)
    names = model.solutions.symbol_map[key].byObject
    pairs = list(combinations(range(space.nodes), 2))
    edges = [highs.getColByName(names[id(model.gnn.A[pair])])[1] for pair in pairs]
    inputs = [highs.getColByName(names[id(variable)])[1] for variable in model.gnn.inputs.values()]

    def graph_of(values: Floats) -> Graph:
        rows = np.clip(values[inputs].reshape(space.nodes, -1), features.lower, features.upper)
        chosen = (pair for pair, value in zip(pairs, values[edges], strict=True) if value > 0.5)
        return Graph.from_edges(rows.round() if features.discrete else rows, chosen)

    return highs, graph_of
