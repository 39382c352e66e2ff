"""With discrete features, all that a node holds before the second convolution is a row of one table."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gnnx.graphs.graph import Bools, Floats, Ints
from gnnx.graphs.space import GraphSpace
from gnnx.network.evaluate import activate, states
from gnnx.network.layers import Network

MOST_LETTERS = 32


@dataclass(frozen=True, eq=False)
class Table:
    """Row k is a node whose features are letter `own[k]`, and that hears `heard[k, a]` nodes of each letter a.

    `before` and `states` are as in `Stack`, for the body's leading layers. Each node of an allowed graph has a row.
    """

    own: Ints
    heard: Ints
    before: list[Floats]
    states: list[Floats]

    @property
    def degrees(self) -> Ints:
        """How many messages each row receives."""
        return self.heard.sum(axis=1)


def usable_types(space: GraphSpace) -> Bools:
    """The types that the counts and degree caps leave room for."""
    least, most = space.count_range.T
    room = np.minimum(most, space.nodes - (least.sum() - least))
    return (room > 0) & (space.degree_caps >= int(space.connected and space.nodes > 1))


def message_counts(space: GraphSpace) -> Ints:
    """Every number of messages that a node may receive."""
    cap = int(space.degree_caps[usable_types(space)].max(initial=0))
    most = min(cap + space.self_loops, space.edge_range[1])
    pairs = space.nodes * (space.nodes - 1) // (2 if space.undirected else 1) + space.nodes * space.self_loops
    fewest = space.nodes - 1 + space.self_loops - (pairs - space.min_edges)
    return np.arange(max(space.message_range[0], fewest), most + 1)


def tabulate(network: Network, space: GraphSpace, most_rows: float) -> Table | None:
    """The table, or None if there is none or it could have more than `most_rows` rows."""
    convolutions = [index for index, layer in enumerate(network.body) if layer.messages is not None]
    features = space.features
    if not convolutions or features.alphabet_size > MOST_LETTERS:
        return None
    first, end = [*convolutions, len(network.body)][:2]
    messages = network.body[first].messages
    assert messages is not None
    alphabet = features.alphabet()
    types = features.types_of(alphabet)
    letters = np.flatnonzero(usable_types(space)[types])
    caps = np.minimum(space.degree_caps[types] + space.self_loops, message_counts(space).max(initial=0))
    rows = sum(math.comb(int(caps[letter]) + len(letters), len(letters)) for letter in letters)
    if messages.aggregation in ("gcn", "attention") or not 0 < rows <= most_rows:
        return None
    own, heard = _neighbourhoods(space, types, letters, caps)
    early = states(network.body[:first], alphabet)
    if messages.aggregation == "max":
        gathered = np.full((len(own), early[-1].shape[1]), -np.inf)
        for letter in letters:
            np.maximum(gathered, early[-1][letter], out=gathered, where=heard[:, letter, None] > 0)
        gathered[~heard.any(axis=1)] = 0.0
    else:
        gathered = heard @ early[-1]
        if messages.aggregation == "mean":
            gathered /= np.maximum(heard.sum(axis=1, keepdims=True), 1)
    table = Table(own, heard, [], [alphabet[own]])
    for index, layer in enumerate(network.body[:end]):
        before = table.states[-1] @ layer.weight + layer.bias + (gathered @ messages.weight if index == first else 0.0)
        table.before.append(before)
        table.states.append(
            activate(layer.activation, before) + (0.0 if layer.skip is None else table.states[layer.skip])
        )
    return table


def _neighbourhoods(space: GraphSpace, types: Ints, letters: Ints, caps: Ints) -> tuple[Ints, Ints]:
    identity = np.eye(len(types), dtype=np.int64)
    own, heard = letters, np.zeros((len(letters), len(types)), dtype=np.int64)
    for letter in letters:
        row, count = np.nonzero(np.arange(caps.max() + 1) <= (caps[own] - heard.sum(axis=1))[:, None])
        own, heard = own[row], heard[row] + count[:, None] * identity[letter]
    others = np.maximum(heard - identity[own], 0) if space.self_loops else heard  # the fewest distinct other nodes
    by_type = np.eye(space.features.types, dtype=np.int64)[types]
    around = others @ by_type
    present = around + by_type[own]
    keep = np.isin(heard.sum(axis=1), message_counts(space)) & (others.sum(axis=1) <= space.degree_caps[types[own]])
    keep &= (present <= space.count_range[:, 1]).all(axis=1)
    keep &= np.maximum(present, space.count_range[:, 0]).sum(axis=1) <= space.nodes
    for centre, leaves in _forbidden_stars(space):
        keep &= ~((types[own] == centre) & (around >= leaves).all(axis=1))
    return own[keep], heard[keep]


def _forbidden_stars(space: GraphSpace) -> Iterator[tuple[int, Ints]]:
    """The centre's type, and the leaves of each type, of every forbidden pattern that fits in one neighbourhood."""
    for pattern in space.forbid:
        for centre, kind in enumerate(pattern.types):
            if all(centre in edge for edge in pattern.edges):
                leaves = np.delete(np.array(pattern.types), centre)
                yield kind, np.bincount(leaves, minlength=space.features.types)
