"""Listing the kinds that a space allows."""

import numpy as np

from gnnx.engines.counting.palette import Kinds, Palette, letter_degrees, multisets, partner_count, star_count
from gnnx.graphs.graph import Bools, Ints
from gnnx.graphs.space import GraphSpace


def kind_count(space: GraphSpace, deep: bool) -> int:
    """At most how many kinds there are."""
    if not deep:
        return star_count(space)
    degrees, partners, n = letter_degrees(space), partner_count(space), space.nodes
    free = sum(multisets(partners, degree) for options in degrees for degree in options)
    if not 1 < n < 10:
        return free
    # Given the letters, each other node is a stranger, or a neighbour with its own set of neighbours.
    return min(free, multisets(len(degrees), n) * n * (1 + 2 ** (n - 2)) ** (n - 1))


def all_kinds(palette: Palette) -> Kinds:
    """Every kind that passes the tests of `possible` and has room for its letters."""
    if not palette.deep:
        return Kinds(np.column_stack([palette.star_letter, palette.slots]))
    start, items = palette.partners
    members = np.full((palette.colours, 1 + palette.width), -1)
    members[:, 0] = np.arange(palette.colours)
    need, finished = np.maximum(palette.need, palette.letter_range[:, 0]).astype(np.int32), []
    for slot in range(palette.width):
        growing = palette.degree[members[:, 0]] > slot
        finished.append(members[~growing])
        members, need = members[growing], need[growing]
        key = members[:, 0] * palette.letters + palette.slots[members[:, 0], slot]
        sizes = start[key + 1] - start[key]
        parent = np.repeat(np.arange(len(key)), sizes)
        chosen = items[np.arange(len(parent)) + (start[key + 1] - np.cumsum(sizes))[parent]]
        ordered = (chosen >= members[parent, slot]) | (slot == 0)
        parent, chosen = parent[ordered], chosen[ordered]
        need = np.maximum(need[parent], palette.need[chosen])
        fits = need.sum(axis=1) <= palette.space.nodes
        members, need = members[parent[fits]], need[fits]
        members[:, slot + 1] = chosen[fits]
    kinds = Kinds(np.vstack([*finished, members]))
    return kinds[possible(palette, kinds)]


def possible(palette: Palette, kinds: Kinds) -> Bools:
    """Whether the neighbours can have their degrees, and the kind does not close off a part of a connected graph."""
    n, degree = palette.space.nodes, palette.degree[kinds.centre]
    spare = -np.sort(-np.append(palette.degree - 1, 0)[kinds.around], axis=1)
    onward = np.append(palette.onward, 0)[kinds.around].sum(axis=1) - degree * palette.passable[kinds.centre]
    keep = (onward > 0) | (1 + degree + spare.sum(axis=1) >= palette.component)
    for k in range(1, palette.width + 1):
        # Erdős–Gallai: the k busiest neighbours have only each other, the other neighbours and the strangers.
        room = k * (k - 1) + np.minimum(spare[:, k:], k).sum(axis=1) + k * (n - 1 - degree)
        keep &= spare[:, :k].sum(axis=1) <= room
    return keep


def letter_need(palette: Palette, kinds: Kinds) -> Ints:
    """At least how many nodes of each letter a graph has if it holds each kind."""
    if not palette.deep:
        return palette.sees_of(kinds) + palette.need[kinds.centre]
    return np.vstack([palette.need, np.zeros((1, palette.letters), dtype=np.int32)])[kinds.members].max(axis=1)
