"""Rows that require or forbid a pattern."""

import itertools
import math

import numpy as np
import rustworkx as rx

from gnnx.graphs.graph import Bools, Floats, Ints
from gnnx.graphs.isomorphism import Pattern
from gnnx.graphs.space import GraphSpace
from gnnx.linear.expression import Linear
from gnnx.linear.program import Program, Valuation

MOST_PLACEMENTS = 20_000  # past this, a solve forbids a pattern only where its solutions have held it


def placement_count(pattern: Pattern, nodes: int) -> int:
    return math.perm(nodes, len(pattern.types))


def placements(pattern: Pattern, nodes: int) -> Ints:
    """Every way to put the pattern's nodes on distinct nodes, a row each."""
    size = len(pattern.types)
    return np.array(list(itertools.permutations(range(nodes), size)), dtype=np.int64).reshape(-1, size)


def matches(pattern: Pattern, skeleton: Bools, types: Ints, most: int) -> Ints:
    """Up to `most` placements at which a graph holds the pattern."""
    host, guest = rx.PyGraph.from_adjacency_matrix(skeleton.astype(np.float64)), rx.PyGraph(multigraph=False)
    guest.add_nodes_from(pattern.types)
    guest.add_edges_from_no_data(pattern.edges)
    found = rx.vf2_mapping(
        host, guest, node_matcher=lambda node, kind: types[node] == kind, subgraph=True, induced=False, id_order=False
    )
    rows = [sorted(mapping.keys(), key=mapping.__getitem__) for mapping in itertools.islice(found, most)]
    return np.array(rows, dtype=np.int64).reshape(-1, len(pattern.types))


def ends(pattern: Pattern) -> Ints:
    """The first ends of the pattern's edges, and the second ends."""
    return np.array(pattern.edges, dtype=np.int64).reshape(-1, 2).T


def forbid(program: Program, pattern: Pattern, where: Ints, skeleton: Linear, types: Linear) -> None:
    """At each of these placements, an edge or a type of the pattern is missing."""
    (first, second), nodes = ends(pattern), skeleton.shape[0]
    u, v = where[:, first], where[:, second]
    edges = np.minimum(u, v) * nodes + np.maximum(u, v)
    labels = nodes * nodes + where * types.shape[1] + pattern.types
    parts = np.unique(np.sort(np.hstack([edges, labels]), axis=1), axis=0)
    program.at_most(Linear.join([skeleton, types])[parts].sum(axis=1), parts.shape[1] - 1)


def require(program: Program, space: GraphSpace, pattern: Pattern, skeleton: Linear, types: Linear) -> None:
    """Binaries choose one placement, at which every edge and type of the pattern is there."""
    nodes = space.nodes

    def placed(at: Valuation) -> Floats:
        found = matches(pattern, at.graph.skeleton, space.features.types_of(at.graph.features), 1)
        return np.eye(nodes)[found].sum(axis=0)

    place = program.binaries("place", np.ones((len(pattern.types), nodes)), placed)
    program.equal(place.sum(axis=1), 1.0)
    program.at_most(place.sum(axis=0), 1.0)
    program.at_most(place, types[np.arange(nodes), np.array(pattern.types)[:, None]])
    first, second = ends(pattern)
    program.at_most(place[first][:, :, None] + place[second][:, None, :] - 1.0, skeleton)
