"""Environments as rows of a MILP, given a choice of ring size for each pair. `layout` is the MILP's graph.

Each node picks an environment. At radius 1 each pair u < v carries a state, the types of its ends and of its edge, and
the states at a node add up to its environment's arms. States need not be binaries: the two environments, the edge's
label and its ring size leave only one.
"""

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from gnnx.graphs.graph import Floats, Graph

if TYPE_CHECKING:
    from gnnx.graphs.environments import Environment, Environments

MOST_STATES = 100_000  # variables


def add_environments(layout: Any, rule: "Environments", rings: Any) -> bool:
    """False, with no row added, if there would be too many."""
    space, program, usable = layout.space, layout.program, rule.usable(layout.space)
    states = sorted({(centre, *arm) for _, (centre, arms) in usable for arm in arms})
    if len(states) * rings.shape[0] > MOST_STATES:
        return False
    if not usable:
        program.at_most(1.0, 0.0)
        return True

    def picked(graph: Graph) -> Floats:
        own = zip(graph.features.argmax(axis=1).tolist(), rule.around(graph), strict=True)
        return np.array([[each == node for each in usable] for node in own], dtype=np.float64)

    picks = program.binaries("place", np.ones((space.nodes, len(usable))), lambda at: picked(at.graph))
    program.equal(picks.sum(axis=1), 1.0)
    if space.features.labels:
        program.equal(picks.times(np.eye(space.features.labels)[[label for label, _ in usable]]), layout.labels)
    environments, options = [each for _, each in usable], np.array([0, *rule.ring_sizes(space)])
    degrees = np.array([centre[1] for centre, _ in environments])
    program.equal((picks * degrees).sum(axis=1), layout.skeleton.sum(axis=1))
    if rule.radius == 0 and space.nodes > 1:
        _add_types(layout, rule, picks.times(np.equal.outer([each[0][2] for each in environments], options)), rings)
    elif states:
        carried = _add_states(layout, rule, rings, states)
        program.equal(picks.times(_arms(environments, states)), carried)
    return True


def _arms(environments: list["Environment"], states: list[Any]) -> Floats:
    counts = [Counter((centre, *arm) for arm in arms) for centre, arms in environments]
    return np.array([[each[state] for state in states] for each in counts], dtype=np.float64)


def _add_states(layout: Any, rule: "Environments", rings: Any, states: list[Any]) -> Any:
    """Returns how many arms of each state each node has."""
    space, program, numbers = layout.space, layout.program, {state: i for i, state in enumerate(states)}
    (u, v), options = np.triu_indices(space.nodes, 1), np.array([0, *rule.ring_sizes(space)])
    edge_labels = np.eye(max(space.edge_labels, 1))[[rule.edge_number(edge[0]) for _, edge, _ in states]]
    on_rings = np.equal.outer([edge[1] for _, edge, _ in states], options)

    def rule_of(at: Any) -> Floats:
        types = [centre for centre, _ in rule.around(at.graph)]
        ends = [np.array([[own == state[end] for state in states] for own in types]) for end in (0, 2)]
        return ends[0][u] * ends[1][v] * (at(layout.edge_labels)[u, v] @ edge_labels.T) * (at(rings) @ on_rings.T)

    carried = program.variables("state", 0.0, np.ones((len(u), len(states))), rule_of)
    program.equal(carried.times(edge_labels), layout.edge_labels[u, v])
    program.equal(carried.times(on_rings), rings)
    reverse = [numbers[state[::-1]] for state in states]
    return carried.grouped(u, space.nodes) + carried[:, reverse].grouped(v, space.nodes)


def _add_types(layout: Any, rule: "Environments", own_rings: Any, rings: Any) -> None:
    """Radius 0: a node's ring is the smallest of its edges', and each edge's label goes with its ring size."""
    space, program = layout.space, layout.program
    (u, v), options = np.triu_indices(space.nodes, 1), [0, *rule.ring_sizes(space)]
    if len(options) > 1:
        program.at_most(own_rings[:, 1:], (rings.grouped(u, space.nodes) + rings.grouped(v, space.nodes))[:, 1:])
        no_larger = own_rings[:, 1:].times(np.triu(np.ones((len(options) - 1,) * 2)))
        program.at_most(rings[:, 1:], no_larger[u])
        program.at_most(rings[:, 1:], no_larger[v])
    allowed = np.zeros((len(options), max(space.edge_labels, 1)))
    for label, size in rule.edges:
        if size in options:
            allowed[options.index(size), rule.edge_number(label)] = 1.0
    program.at_most(layout.edge_labels[u, v], rings.times(allowed))
