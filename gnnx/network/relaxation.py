"""Linear relaxations: an operation held between two linear functions of its sources, as in CROWN.

Values have the shape (..., row, column). Linear functions of them, and functions that bound them, have one more axis
before the columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gnnx.graphs.graph import Bools, Floats, Ints
from gnnx.graphs.space import GraphSpace
from gnnx.linear.interval import Interval

if TYPE_CHECKING:
    from gnnx.network.operations import Operation

Substituted = tuple[Floats | float, Sequence[Floats]]
"""Offsets k of shape (..., row, function) and directions d_i, with `directions @ value <= k + sum(d_i @ source_i)`."""

Support = Callable[["Operation", Floats], Floats]
"""Upper limits on linear functions of any one row of an operation, of shape (case, function)."""


class Envelope(NamedTuple):
    """Values lie within `middle ± radius`: functions of shape (region, row, input, column). The last input is 1."""

    middle: Floats
    radius: Floats

    @classmethod
    def between(cls, low: Floats, high: Floats) -> "Envelope":
        return cls((high + low) / 2, (high - low) / 2)


@dataclass(frozen=True, eq=False)
class Cases:
    """What is known of nodes whatever the topology: one in case i receives from `least[i]` to `most[i]` messages."""

    space: GraphSpace
    least: Ints
    most: Ints

    @property
    def senders(self) -> Bools:
        """The cases of nodes that send. In an undirected graph, they receive too."""
        return self.most >= min(self.space.undirected, self.most.max())


@dataclass(frozen=True, eq=False)
class Topologies:
    """A stack of fixed topologies. Arcs are in order, and padded to one number by arcs that have no ends."""

    adjacency: Bools
    edge_labels: Ints

    @cached_property
    def hears(self) -> Bools:
        """Whether node v receives from node u, at (region, v, u)."""
        return self.adjacency.swapaxes(1, 2)

    @cached_property
    def slots(self) -> Ints:
        """Where each arc is in its flattened adjacency matrix."""
        flat = self.adjacency.reshape(len(self.adjacency), -1)
        return np.argsort(~flat, axis=1, kind="stable")[:, : max(1, flat.sum(axis=1).max())]

    def ends(self, target: bool) -> Bools:
        """Which node is each arc's source or target, at (region, arc, node)."""
        nodes = self.adjacency.shape[1]
        real = np.take_along_axis(self.adjacency.reshape(-1, nodes * nodes), self.slots, axis=1)
        return (np.divmod(self.slots, nodes)[target][..., None] == np.arange(nodes)) & real[..., None]


class Relaxation(ABC):
    """Holds while the sources stay in the ranges that it was made for. The value then lies in `span`.

    If it is not exact, `slack` says how far apart its two sides can be, and `binaries` about how many a MILP would
    take for each entry.
    """

    span: Interval
    slack: Floats | None = None
    binaries: Floats | Bools | None = None

    @abstractmethod
    def forward(self, *sources: Envelope) -> Envelope:
        """Bounds on the value, from those on the sources."""

    @abstractmethod
    def back(self, directions: Floats) -> Substituted:
        """One step of back-substitution."""

    @abstractmethod
    def size(self, *sizes: Floats) -> Floats:
        """The summed magnitudes of the terms that either direction adds up for an entry, which limit its rounding."""


@dataclass(eq=False)
class Lines(Relaxation):
    """`lower_slope * z + lower_offset <= f(z) <= upper_slope * z + upper_offset`, entry by entry, with slopes >= 0."""

    span: Interval
    lower_slope: Floats
    lower_offset: Floats
    upper_slope: Floats
    upper_offset: Floats

    def forward(self, *sources: Envelope) -> Envelope:
        ((middle, radius),) = sources
        low, high = (middle - radius) * self.lower_slope[:, :, None], (middle + radius) * self.upper_slope[:, :, None]
        low[:, :, -1] += self.lower_offset
        high[:, :, -1] += self.upper_offset
        return Envelope.between(low, high)

    def back(self, directions: Floats) -> Substituted:
        """A positive coefficient takes the upper line, and a negative one the lower."""
        up, below = np.maximum(directions, 0.0), self.lower_slope[..., None, :]
        offsets = up @ (self.upper_offset - self.lower_offset)[..., None] + directions @ self.lower_offset[..., None]
        up *= self.upper_slope[..., None, :] - below
        up += directions * below
        return offsets[..., 0], [up]

    def size(self, *sizes: Floats) -> Floats:
        offsets = np.abs(self.lower_offset) + np.abs(self.upper_offset)
        return np.maximum(self.lower_slope, self.upper_slope) * sizes[0] + offsets


class Mixing(Relaxation):
    """Exact: row v takes `share[:, v, u]`, which is never negative, of the source's row u."""

    def __init__(self, share: Floats, x: Interval) -> None:
        self.share, x = share, x.padded()
        self.span = Interval(share @ x.lower, share @ x.upper)

    def forward(self, *sources: Envelope) -> Envelope:
        return Envelope(*(_mixed(self.share, part) for part in sources[0]))

    def back(self, directions: Floats) -> Substituted:
        return 0.0, [_mixed(self.share.swapaxes(1, 2), directions)]

    def size(self, *sizes: Floats) -> Floats:
        return self.share @ sizes[0]


def _mixed(share: Floats, values: Floats) -> Floats:
    return (share @ values.reshape(*values.shape[:2], -1)).reshape(*share.shape[:2], *values.shape[2:])
