"""Spaces and network shapes that between them use every option, small enough to enumerate."""

from dataclasses import replace

import numpy as np

from gnnx.engines.problem import Options, Problem
from gnnx.graphs.isomorphism import Pattern
from gnnx.graphs.space import Features, GraphSpace
from gnnx.network.goal import Goal
from tests.support.networks import random_network

ONE, TWO, THREE = Features.constant(), Features.one_hot(2), Features.one_hot(3)
REAL = Features("continuous", (-1.0, 0.0), (1.0, 2.0))
TRIANGLE = Pattern((0, 0, 0), ((0, 1), (1, 2), (0, 2)))
BOND = Pattern((0, 1), ((0, 1),))

SPACES = {
    "constant": GraphSpace(4, ONE),
    "one-hot": GraphSpace(3, THREE),
    "binary": GraphSpace(3, Features("binary", (0.0, 0.0), (1.0, 1.0))),
    "integer": GraphSpace(3, Features("integer", (-1.0, 2.0), (1.0, 2.0))),
    "directed": GraphSpace(3, TWO, undirected=False),
    "disconnected": GraphSpace(3, TWO, connected=False),
    "loops": GraphSpace(3, TWO, self_loops=True),
    "anything": GraphSpace(3, ONE, undirected=False, connected=False, self_loops=True),
    "one-node": GraphSpace(1, THREE, self_loops=True),
    "caps": GraphSpace(4, TWO, max_degree=(2, 1)),
    "directed-caps": GraphSpace(3, TWO, undirected=False, self_loops=True, max_degree=(1, 2), max_edges=4),
    "edges": GraphSpace(4, ONE, connected=False, min_edges=4, max_edges=5),
    "counts": GraphSpace(3, THREE, counts=((1, 1), (0, 3), (0, 1))),
    "require": GraphSpace(3, TWO, undirected=False, require=(BOND,)),
    "forbid": GraphSpace(4, TWO, connected=False, forbid=(TRIANGLE, BOND)),
}

SHAPES = {
    "sum": {"kinds": ("sum", "sum")},
    "deep": {"kinds": ("sum", "sum", "sum"), "classes": 3, "pools": ("sum",)},
    "shallow": {"kinds": ("sum",), "classes": 4},
    "mean": {"kinds": ("mean", "mean"), "act": "leaky_relu"},
    "max": {"kinds": ("max", "max"), "pools": ("max",)},
    "gcn": {"kinds": ("gcn", "gcn"), "pools": ("sum", "max"), "dense": ()},
    "gin": {"kinds": ("dense", "gin"), "residual": True, "from_all": True, "dense": (3, 3)},
    "signed": {"kinds": ("sum", "max", "gcn"), "act": "none", "residual": True},
    "elu": {"kinds": ("gcn", "sum"), "act": "elu", "dense": ()},
    "tanh": {"kinds": ("sum", "mean"), "act": "tanh", "dense": ()},
    "sigmoid": {"kinds": ("sum",), "act": "sigmoid", "pools": ("mean", "max")},
}

LABELLED_SPACES = {
    "bonds": GraphSpace(3, TWO, edge_labels=2),
    "directed-bonds": GraphSpace(2, TWO, undirected=False, connected=False, self_loops=True, edge_labels=2),
    "plain-bonds": GraphSpace(4, ONE, max_degree=(2,), edge_labels=3),
    "charges": GraphSpace(3, replace(THREE, label_types=(0, 1, 0)), max_degree=(2, 1), counts=((0, 3), (1, 2))),
    "attributes": GraphSpace(3, Features("binary", (0.0,), (1.0,)).beside(TWO, 1), max_degree=(2, 1), require=(BOND,)),
}

OPERATION_SHAPES = {
    "gine": {"kinds": ("gine", "gine"), "dense": ()},
    "pair": {"kinds": ("pair-max", "gine-mean"), "pools": ("sum",)},
    "degree": {"kinds": ("degree", "sum"), "act": 0.3},
    "virtual": {"kinds": ("sum", "virtual", "gine"), "dense": ()},
    "attention": {"kinds": ("attention", "attention"), "dense": ()},
    "prelu": {"kinds": ("sum", "sum"), "act": "prelu", "jump": True},
    "headless": {"kinds": ("sum", "mean"), "act": -0.5, "dense": None, "pools": ("max",)},
}

ALL_SPACES, ALL_SHAPES = SPACES | LABELLED_SPACES, SHAPES | OPERATION_SHAPES


def case(space, shape, seed=0, formulation="auto", regularised=False, width=3, **more):
    """A problem with one goal. `shape` is a key of ALL_SHAPES, or the arguments themselves."""
    network = random_network(space, seed, **{"width": width} | (ALL_SHAPES[shape] if isinstance(shape, str) else shape))
    goal = Goal.margin("target", seed % network.classes, network.classes)
    if regularised:
        centre = np.random.default_rng(seed).normal(size=network.embedding.width)
        goal = replace(goal, edge_cost=0.2 * (-1) ** seed, distance_cost=0.3, centre=centre)
    return Problem(network, space, (goal,), **{"options": Options(formulation=formulation), **more})
