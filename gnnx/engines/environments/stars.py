"""What may stand at each node of a skeleton.

A star is a node's label with a state for each of its arms, in order. A typing gives each node a star, and is allowed
exactly when the two ends of every edge have states that are each other's reverse. At radius 1 a state is the edge's
type with those of its two ends. Otherwise it is only the edge's label.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gnnx.graphs.environments import Environments
from gnnx.graphs.molecules import Molecules
from gnnx.graphs.rings import Rings
from gnnx.graphs.space import GraphSpace

Small = NDArray[np.int32]
Stub = tuple[int, int]  # a node's degree, and the size of its smallest ring
Arm = tuple[int, Stub | None]  # an edge's ring size, and the stub at its far end where that is known
Ends = tuple[tuple[int, Stub, int], ...]  # an environment's arms, each with its state

MOST_STARS = 300_000  # for one node
MOST_NUMBERS = 60_000_000  # in one array that grows


class TooLargeError(Exception):
    """What a listing would have to hold does not fit in memory."""


class Growing:
    """An array that is only ever added to, so that a view of it stays true."""

    def __init__(self, *shape: int, first: Sequence[int] = ()) -> None:
        self._room, self.used = np.zeros((64, *shape), dtype=np.int32), len(first)
        self._room[: len(first)].flat[:] = first

    @property
    def values(self) -> Small:
        return self._room[: self.used]

    def extend(self, rows: Any) -> None:
        end = self.used + len(rows)
        if end > len(self._room):
            if end * self._room[0].size > MOST_NUMBERS:
                raise TooLargeError
            room = np.zeros((end + end // 2, *self._room.shape[1:]), dtype=np.int32)
            room[: self.used] = self.values
            self._room = room
        self._room[self.used : end] = rows
        self.used = end


class StarArrays(NamedTuple):
    """Star s has the label `label[s]` and the states `state[s]`. The other two have an entry a state."""

    label: Small
    state: Small
    reverse: Small
    edge_label: Small


class Stars:
    """The stars of a space, made as shapes of node ask for them. This class allows any label anywhere."""

    def __init__(self, space: GraphSpace) -> None:
        self.space, self.rings = space, space.constraint(Rings)
        self.types = space.features.types_of(space.features.alphabet())
        self.caps = np.where(space.count_range[:, 1] > 0, space.degree_caps, -1)[self.types]
        self.reverse = self.edge_label = np.arange(max(space.edge_labels, 1), dtype=np.int32)
        self.width = max(self._learn(), 1)
        self.longest = 1
        self._label, self._state = Growing(), Growing(self.width)
        self._spans: dict[tuple[Stub, tuple[Arm, ...]], tuple[int, int]] = {}

    @staticmethod
    def of(space: GraphSpace) -> "Stars":
        environments = space.constraint(Environments)
        return (Stars if environments is None else _Joined if environments.radius else _Apart)(space)

    @property
    def arrays(self) -> StarArrays:
        return StarArrays(self._label.values, self._state.values, self.reverse, self.edge_label)

    def span(self, stub: Stub, arms: tuple[Arm, ...]) -> tuple[int, int]:
        """Where the stars of one shape start, and how many they are. They are sorted by their first arm's state."""
        if (stub, arms) not in self._spans:
            stars = sorted(itertools.islice(self._stars(stub, arms), MOST_STARS)) if self.has(stub, arms) else []
            if len(stars) == MOST_STARS:
                raise TooLargeError
            start, padding = self._label.used, (0,) * (self.width - len(arms))
            if stars:
                self._state.extend([states + padding for states, _ in stars])
                self._label.extend([label for _, label in stars])
            self._spans[stub, arms], self.longest = (start, len(stars)), max(self.longest, len(stars))
        return self._spans[stub, arms]

    def has(self, stub: Stub, arms: Iterable[Arm]) -> bool:
        """False if no star has this stub and these arms on rings. Other arms do not count."""
        return stub[0] <= self.width

    def may_grow(self, sizes: Sequence[int]) -> bool:
        """Whether a node whose ring edges have these sizes, sorted, may be allowed once more rings are added.

        More rings give it more ring edges, and never make a size larger.
        """
        least = min(self.rings.sizes, default=self.space.nodes + 1) if self.rings else 3
        return len(sizes) <= self.width and sizes[0] >= least

    def _learn(self) -> int:
        """Read the space's environments, and return the largest degree."""
        return int(self.caps.max())

    def _stars(self, stub: Stub, arms: tuple[Arm, ...]) -> Iterator[tuple[tuple[int, ...], int]]:
        states = itertools.product(range(len(self.reverse)), repeat=len(arms))
        labels = np.flatnonzero(self.caps >= stub[0]).tolist()
        return ((each, label) for each in states for label in labels)


class _Apart(Stars):
    """Radius 0: nodes and edges are allowed one by one."""

    def _learn(self) -> int:
        environments = self.space.constraint(Environments)
        assert environments is not None
        self._molecules = self.space.constraint(Molecules)
        self._labels: dict[Stub, list[int]] = defaultdict(list)
        self._edges: dict[int, list[int]] = defaultdict(list)
        for label, ((_, degree, ring), _) in environments.usable(self.space):
            self._labels[degree, ring].append(label)
        for label, ring in environments.edges:
            self._edges[ring].append(environments.edge_number(label))
        self._smallest = min((ring for ring in self._edges if ring), default=self.space.nodes + 1)
        return max((degree for degree, _ in self._labels), default=0)

    def has(self, stub: Stub, arms: Iterable[Arm]) -> bool:
        return stub in self._labels and all(ring in self._edges for ring, _ in arms)

    def may_grow(self, sizes: Sequence[int]) -> bool:
        fits = any(degree >= len(sizes) and 0 < ring <= sizes[0] for degree, ring in self._labels)
        return fits and sizes[0] >= self._smallest and super().may_grow(sizes)

    def _stars(self, stub: Stub, arms: tuple[Arm, ...]) -> Iterator[tuple[tuple[int, ...], int]]:
        molecules = self._molecules
        for states in itertools.product(*(self._edges[ring] for ring, _ in arms)):
            for label in self._labels[stub]:
                if molecules is None or molecules.atoms[label].takes(molecules.bonds[each] for each in states):
                    yield states, label


class _Joined(Stars):
    """Radius 1: each star is an environment, with its arms in some order."""

    def _learn(self) -> int:
        environments = self.space.constraint(Environments)
        assert environments is not None
        usable = environments.usable(self.space)
        states = sorted({(centre, *arm) for _, (centre, arms) in usable for arm in arms})
        self._numbers = {state: number for number, state in enumerate(states)}
        self.reverse = np.array([self._numbers[state[::-1]] for state in states], dtype=np.int32)
        self.edge_label = np.array([environments.edge_number(edge[0]) for _, edge, _ in states], dtype=np.int32)
        self._by_shape: dict[Any, dict[tuple[Stub, ...], list[tuple[int, Ends]]]] = {}
        for label, (centre, arms) in usable:
            ends = tuple((edge[1], end[1:], self._numbers[centre, edge, end]) for edge, end in arms)
            by_bridges = self._by_shape.setdefault(_key(centre[1:], (each[:2] for each in ends)), {})
            by_bridges.setdefault(tuple(sorted(stub for ring, stub, _ in ends if not ring)), []).append((label, ends))
        self._profiles = {tuple(ring for ring, _ in arms) for _, arms in self._by_shape}
        return max((len(arms) for _, (_, arms) in usable), default=0)

    def has(self, stub: Stub, arms: Iterable[Arm]) -> bool:
        return _key(stub, arms) in self._by_shape

    def may_grow(self, sizes: Sequence[int]) -> bool:
        final = (each for each in self._profiles if len(each) >= len(sizes))
        return any(all(map(int.__le__, each, sizes)) for each in final) and super().may_grow(sizes)

    def _stars(self, stub: Stub, arms: tuple[Arm, ...]) -> Iterator[tuple[tuple[int, ...], int]]:
        known = sorted(end for ring, end in arms if end and not ring)
        for bridges, environments in self._by_shape[_key(stub, arms)].items():
            if len(known) < len(bridges) or list(bridges) == known:
                yield from ((states, label) for label, ends in environments for states in _orders(ends, arms))


def _key(stub: Stub, arms: Iterable[Arm]) -> tuple[Stub, tuple[Arm, ...]]:
    return stub, tuple(sorted(arm for arm in arms if arm[0]))


def _orders(ends: Ends, arms: tuple[Arm, ...]) -> Iterator[tuple[int, ...]]:
    """Each distinct way to give the arms their states."""
    if not arms:
        yield ()
        return
    for i, (ring, stub, state) in enumerate(ends):
        if ring == arms[0][0] and arms[0][1] in (None, stub) and ends.index(ends[i]) == i:
            for rest in _orders(ends[:i] + ends[i + 1 :], arms[1:]):
                yield (state, *rest)
