"""The network as engines see it."""

from dataclasses import replace

import numpy as np

from gnnx.engines.problem import Problem
from gnnx.graphs.batch import TableEncoder
from gnnx.network.network import Network
from gnnx.network.passes import encoded, merged, pruned, standardised, tail_folded


def simplified(problem: Problem) -> Problem:
    """The problem with a network of standard scale that gives every allowed graph the same objective.

    Its embedding is left out unless a goal reads it. Unless the formulation is `textbook`, it is made smaller too.
    """
    if not problem.traced:
        return problem
    space, network = problem.space, problem.network
    embedded = any(goal.centre is not None for goal in problem.goals)
    network = merged(Network(network.outputs, network.embedding if embedded else None))
    if problem.options.formulation != "textbook":
        nodes = np.eye(space.features.width) if space.features.kind == "one-hot" else None
        network = encoded(network, TableEncoder(nodes, np.eye(space.edge_labels) if network.reads_edges else None))
        network = merged(pruned(tail_folded(network, space.nodes), space))
    return replace(problem, model=standardised(network, space))
