"""Listing the neighbourhoods that a space allows."""

import numpy as np

from gnnx.engines.counting.colours import ColourScheme, HoodColours, label_degrees, multisets, star_count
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


def all_neighbourhoods(scheme: ColourScheme) -> HoodColours:
    """Every neighbourhood that passes the tests of `possible` and has room for its labels."""
    if not scheme.deep:
        return HoodColours(np.column_stack([scheme.star_label, scheme.slots]))
    start, items = scheme.partners
    members = np.full((scheme.colours, 1 + scheme.width), -1)
    members[:, 0] = np.arange(scheme.colours)
    need, finished = np.maximum(scheme.need, scheme.label_range[:, 0]).astype(np.int32), []
    for slot in range(scheme.width):
        growing = scheme.degree[members[:, 0]] > slot
        finished.append(members[~growing])
        members, need = members[growing], need[growing]
        key = scheme.ports[members[:, 0], slot]
        sizes = start[key + 1] - start[key]
        parent = np.repeat(np.arange(len(key)), sizes)
        chosen = items[np.arange(len(parent)) + (start[key + 1] - np.cumsum(sizes))[parent]]
        repeated = (scheme.ports[members[:, 0], slot - 1] == key) & (slot > 0)  # such slots are filled in order
        ordered = (chosen >= members[parent, slot]) | ~repeated[parent]
        parent, chosen = parent[ordered], chosen[ordered]
        need = np.maximum(need[parent], scheme.need[chosen])
        fits = need.sum(axis=1) <= scheme.space.nodes
        members, need = members[parent[fits]], need[fits]
        members[:, slot + 1] = chosen[fits]
    hoods = HoodColours(np.vstack([*finished, members]))
    return hoods[possible(scheme, hoods)]


def possible(scheme: ColourScheme, hoods: HoodColours) -> Bools:
    """Whether the neighbours can have their degrees, and do not close off a part of a connected graph."""
    n, degree = scheme.space.nodes, scheme.degree[hoods.centre]
    spare = -np.sort(-np.append(scheme.degree - 1, 0)[hoods.around], axis=1)
    onward = np.append(scheme.onward, 0)[hoods.around].sum(axis=1) - degree * scheme.passable[hoods.centre]
    keep = (onward > 0) | (1 + degree + spare.sum(axis=1) >= scheme.component)
    for k in range(1, scheme.width + 1):
        # Erdős–Gallai: the k busiest neighbours have only each other, the other neighbours and the strangers.
        room = k * (k - 1) + np.minimum(spare[:, k:], k).sum(axis=1) + k * (n - 1 - degree)
        keep &= spare[:, :k].sum(axis=1) <= room
    return keep


def label_need(scheme: ColourScheme, hoods: HoodColours) -> Ints:
    """At least how many nodes of each label a graph has if it holds each neighbourhood."""
    if not scheme.deep:
        return scheme.sees_of(hoods) + scheme.need[hoods.centre]
    return np.vstack([scheme.need, np.zeros((1, scheme.labels), dtype=np.int32)])[hoods.members].max(axis=1)
