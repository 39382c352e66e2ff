"""Listing the neighbourhoods that a space allows."""

import numpy as np

from gnnx.engines.counting.colours import Colouring, Neighbourhoods, label_degrees, multisets, star_count
from gnnx.graphs.graph import Bools, Ints
from gnnx.graphs.space import GraphSpace


def neighbourhood_count(space: GraphSpace, deep: bool) -> int:
    """At most how many neighbourhoods there are."""
    if not deep:
        return star_count(space)
    degrees, n = label_degrees(space), space.nodes
    partners = sum(multisets(len(degrees), degree - 1) for options in degrees for degree in options if degree)
    free = sum(multisets(partners, degree) for options in degrees for degree in options)
    if not 1 < n < 10:
        return free
    # Given the labels, each other node is a stranger, or a neighbour with its own set of neighbours.
    return min(free, multisets(len(degrees), n) * n * (1 + 2 ** (n - 2)) ** (n - 1))


def all_neighbourhoods(colouring: Colouring) -> Neighbourhoods:
    """Every neighbourhood that passes the tests of `possible` and has room for its labels."""
    if not colouring.deep:
        return Neighbourhoods(np.column_stack([colouring.star_label, colouring.slots]))
    start, items = colouring.partners
    members = np.full((colouring.colours, 1 + colouring.width), -1)
    members[:, 0] = np.arange(colouring.colours)
    need, finished = np.maximum(colouring.need, colouring.label_range[:, 0]).astype(np.int32), []
    for slot in range(colouring.width):
        growing = colouring.degree[members[:, 0]] > slot
        finished.append(members[~growing])
        members, need = members[growing], need[growing]
        key = colouring.ports[members[:, 0], slot]
        sizes = start[key + 1] - start[key]
        parent = np.repeat(np.arange(len(key)), sizes)
        chosen = items[np.arange(len(parent)) + (start[key + 1] - np.cumsum(sizes))[parent]]
        repeated = (colouring.ports[members[:, 0], slot - 1] == key) & (slot > 0)  # such slots are filled in order
        ordered = (chosen >= members[parent, slot]) | ~repeated[parent]
        parent, chosen = parent[ordered], chosen[ordered]
        need = np.maximum(need[parent], colouring.need[chosen])
        fits = need.sum(axis=1) <= colouring.space.nodes
        members, need = members[parent[fits]], need[fits]
        members[:, slot + 1] = chosen[fits]
    hoods = Neighbourhoods(np.vstack([*finished, members]))
    return hoods[possible(colouring, hoods)]


def possible(colouring: Colouring, hoods: Neighbourhoods) -> Bools:
    """Whether the neighbours can have their degrees, and do not close off a part of a connected graph."""
    n, degree = colouring.space.nodes, colouring.degree[hoods.centre]
    spare = -np.sort(-np.append(colouring.degree - 1, 0)[hoods.around], axis=1)
    onward = np.append(colouring.onward, 0)[hoods.around].sum(axis=1) - degree * colouring.passable[hoods.centre]
    keep = (onward > 0) | (1 + degree + spare.sum(axis=1) >= colouring.component)
    for k in range(1, colouring.width + 1):
        # Erdős–Gallai: the k busiest neighbours have only each other, the other neighbours and the strangers.
        room = k * (k - 1) + np.minimum(spare[:, k:], k).sum(axis=1) + k * (n - 1 - degree)
        keep &= spare[:, :k].sum(axis=1) <= room
    return keep


def label_need(colouring: Colouring, hoods: Neighbourhoods) -> Ints:
    """At least how many nodes of each label a graph has if it holds each neighbourhood."""
    if not colouring.deep:
        return colouring.sees_of(hoods) + colouring.need[hoods.centre]
    return np.vstack([colouring.need, np.zeros((1, colouring.labels), dtype=np.int32)])[hoods.members].max(axis=1)
