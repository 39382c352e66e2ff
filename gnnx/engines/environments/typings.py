"""The typings of skeletons, each once up to symmetry, written straight into a batch's arrays."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from gnnx.engines.environments.domains import Domains
from gnnx.engines.environments.patterns import Host, Masks, masks_of, matches
from gnnx.engines.environments.pieces import Assembly, Symmetries, assemble
from gnnx.engines.environments.stars import Small, StarArrays, Stars
from gnnx.graphs.batch import Batch, Rows
from gnnx.graphs.environments import Labelled
from gnnx.graphs.graph import Ints
from gnnx.graphs.rings import Skeleton
from gnnx.jit import Records, helper, inlined, kernel, layout

STEPS = 400_000  # between pauses
PLACE = layout("filling depth graphs arcs room short")


class Limits(NamedTuple):
    """Each label's type, the least and most nodes of each type, and the patterns."""

    types: Ints
    counts: Ints
    masks: Masks

    @classmethod
    def of(cls, stars: Stars) -> "Limits":
        return cls(np.asarray(stars.types, dtype=np.int64), stars.space.count_range, masks_of(stars.space))

    def upper(self) -> "Limits":
        """Those that a smaller graph can meet too: no least counts, and no part of a required pattern."""
        masks = self.masks._replace(size=self.masks.size * ~self.masks.wanted)
        return Limits(self.types, self.counts * np.array([0, 1]), masks)


class Typing(NamedTuple):
    """A depth-first search in hand. Node v has `star[v]`, the `at[v]`-th of its domain, if v is above the depth.

    The one record of `place` has the filling's number, the depth (-1 between fillings), how many graphs and arcs are
    written, the room for graphs, and how many nodes the least `counts` still lack.
    """

    place: Records
    at: Small
    star: Small
    label: Small
    edge: Small
    tally: Ints
    host: Host

    @classmethod
    def empty(cls, nodes: int, types: int) -> "Typing":
        at, star, label, edge = (np.zeros(shape, dtype=np.int32) for shape in (nodes, nodes, nodes, (nodes, nodes)))
        return cls(np.zeros(1, PLACE), at, star, label, edge, np.zeros(types, dtype=np.int64), Host.empty(nodes))


class Written(NamedTuple):
    """Graphs of one size: a label a node, and each arc's ends and label."""

    labels: Ints
    arcs: Ints
    edge_labels: Ints


class _Sorted(Batch):
    """Undirected graphs without loops, whose arcs are sorted by source."""

    @cached_property
    def arc_ptr(self) -> Ints:
        return np.searchsorted(self.arcs[0], self.node_ptr)

    def edge_counts(self, undirected: bool) -> Ints:
        return np.diff(self.arc_ptr) // (1 + undirected)


class Writer:
    """Collects typings of one size into batches, whose arrays the next batch uses again."""

    def __init__(self, stars: Stars, nodes: int, room: int) -> None:
        self.nodes, self.room, self._typing = nodes, room, Typing.empty(nodes, stars.space.features.types)
        self._place, self._edge_labels = self._typing.place[0], stars.space.edge_labels
        self._alphabet, arcs = stars.space.features.alphabet(), room * nodes * min(stars.width, nodes)
        self._out = Written(*(np.empty(shape, dtype=np.int64) for shape in (room * nodes, (2, arcs), arcs)))

    def __len__(self) -> int:
        return int(self._place["graphs"])

    def start(self) -> None:
        """Set out on other fillings."""
        self._place["filling"], self._place["depth"] = 0, -1

    def write(self, assembly: Assembly, limits: Limits, fillings: Small, most: int) -> bool:
        """Add graphs until there are `most` in all, or a pause is due. True once the fillings are done."""
        self._place["room"] = min(most, self.room)
        write_typings(assembly, limits, self._typing, fillings, self._out)
        return bool(self._place["filling"] == len(fillings))

    def take(self) -> Batch:
        graphs, arcs, out = len(self), int(self._place["arcs"]), self._out
        self._place["graphs"] = self._place["arcs"] = 0
        nodes = Rows(self._alphabet, out.labels[: graphs * self.nodes])
        edges = Rows(np.eye(self._edge_labels), out.edge_labels[:arcs]) if self._edge_labels else None
        return _Sorted(np.arange(graphs + 1) * self.nodes, nodes, out.arcs[:, :arcs], edges)


def graph_at(batch: Batch, index: int) -> Labelled:
    """One graph of a writer's batch."""
    return graphs_at(batch, np.array([index]))[0]


def graphs_at(batch: Batch, indices: Ints) -> list[Labelled]:
    """Some typings of one skeleton in a writer's batch."""
    index = indices[0]
    first, end = batch.node_ptr[index : index + 2].tolist()
    own = np.arange(*batch.arc_ptr[index : index + 2])
    own = own[batch.arcs[0, own] < batch.arcs[1, own]]
    skeleton = Skeleton(end - first, list(zip(*(batch.arcs[:, own] - first).tolist(), strict=True)))
    arcs = (batch.arc_ptr[indices] - batch.arc_ptr[index])[:, None] + own
    edge_labels = np.zeros_like(arcs) if batch.edges is None else batch.edges.labels[arcs]
    labels = batch.nodes.labels.reshape(len(batch), -1)[indices]
    return [Labelled(skeleton, *each) for each in zip(labels.tolist(), edge_labels.tolist(), strict=True)]


@kernel
def write_typings(assembly: Assembly, limits: Limits, typing: Typing, fillings: Small, out: Written) -> None:
    """Carry on until the fillings are done, the room is full, or it is time for a pause.

    A filling with no columns stands for the skeleton that is in the domains already.
    """
    place, domains, stars, nodes = typing.place[0], assembly.domains, assembly.stars, len(typing.at)
    steps = 0
    while steps < STEPS and place.filling < len(fillings) and place.graphs < place.room:
        steps += 1
        v = place.depth
        if v < 0:
            steps += 10 * nodes
            typable = fillings.shape[1] == 0 or assemble(assembly, fillings[place.filling]) > 0
            if typable and _begin(domains, stars, limits, typing):
                place.depth = 0
            else:
                place.filling += 1
        elif not _next_star(domains, stars, limits, typing, v):
            place.depth -= 1
            place.filling += v == 0
            if v > 0:
                _tally(limits, typing, v - 1, -1)
        elif not _least(assembly.symmetries, domains, typing, v):
            continue
        elif v < nodes - 1:
            _tally(limits, typing, v, 1)
            place.depth += 1
            _first_star(domains, stars, typing, v + 1)
        elif len(limits.masks.size) == 0 or _obeys(domains, limits.masks, typing):
            _write(domains, typing, out)


@helper
def _begin(domains: Domains, stars: StarArrays, limits: Limits, typing: Typing) -> bool:
    """Set out on a skeleton, unless no typing of it could hold a required pattern."""
    host, masks, nodes = typing.host, limits.masks, len(typing.at)
    typing.at[0], typing.place[0].short = 0, 0
    for kind in range(len(typing.tally)):
        typing.tally[kind] = 0
        typing.place[0].short += limits.counts[kind, 0]
    for v in range(nodes if len(masks.size) else 0):
        for u in range(nodes):
            host.edges[v, u] = 0
        for arm in range(domains.degree[v]):
            host.edges[v, domains.neighbours[v, arm]] = -1
    for pattern in range(len(masks.size)):
        for v in range(nodes if masks.wanted[pattern] else 0):
            host.nodes[v] = 0
            for i in range(domains.left[v]):
                host.nodes[v] |= masks.nodes[pattern, stars.label[domains.stars[v, i]]]
        if masks.wanted[pattern] and not matches(masks, pattern, host, domains, nodes):
            return False
    return True


@inlined
def _asked(domains: Domains, stars: StarArrays, typing: Typing, v: int, arm: int) -> int:
    """The state that an earlier neighbour leaves for an arm."""
    return stars.reverse[stars.state[typing.star[domains.neighbours[v, arm]], domains.back[v, arm]]]


@inlined
def _first_star(domains: Domains, stars: StarArrays, typing: Typing, v: int) -> None:
    state, low, high = _asked(domains, stars, typing, v, 0), 0, domains.left[v]
    while low < high:
        middle = (low + high) >> 1
        if stars.state[domains.stars[v, middle], 0] < state:
            low = middle + 1
        else:
            high = middle
    typing.at[v] = low


@inlined
def _next_star(domains: Domains, stars: StarArrays, limits: Limits, typing: Typing, v: int) -> bool:
    """Give a node its next star that agrees with the earlier nodes and leaves the counts within reach."""
    while typing.at[v] < domains.left[v]:
        star = domains.stars[v, typing.at[v]]
        typing.at[v] += 1
        if v > 0 and stars.state[star, 0] != _asked(domains, stars, typing, v, 0):
            return False
        kind = limits.types[stars.label[star]]
        short = typing.place[0].short - (typing.tally[kind] < limits.counts[kind, 0])
        fits = typing.tally[kind] < limits.counts[kind, 1] and short < len(typing.at) - v
        for arm in range(1, domains.degree[v]):
            if domains.neighbours[v, arm] < v:
                fits &= stars.state[star, arm] == _asked(domains, stars, typing, v, arm)
        if fits:
            typing.star[v], typing.label[v] = star, stars.label[star]
            for arm in range(domains.degree[v]):
                typing.edge[v, domains.neighbours[v, arm]] = stars.edge_label[stars.state[star, arm]]
            return True
    return False


@inlined
def _tally(limits: Limits, typing: Typing, v: int, change: int) -> None:
    kind = limits.types[typing.label[v]]
    before = max(0, limits.counts[kind, 0] - typing.tally[kind])
    typing.tally[kind] += change
    typing.place[0].short += max(0, limits.counts[kind, 0] - typing.tally[kind]) - before


@inlined
def _least(symmetries: Symmetries, domains: Domains, typing: Typing, depth: int) -> bool:
    """False if a symmetry whose span ends here makes the typing smaller.

    A typing reads, node by node, the label and then those of the edges to earlier nodes. A branch is thus one stretch
    of it, so the typing that no frame's symmetry makes smaller is the least under all the skeleton's automorphisms.
    """
    for symmetry in range(symmetries.used[0]):
        v, change = symmetries.spans[symmetry, 0], 0
        while symmetries.spans[symmetry, 1] == depth and v <= depth and change == 0:
            image = symmetries.images[symmetry, v]
            change = typing.label[image] - typing.label[v]
            for arm in range(domains.degree[v]):
                u = domains.neighbours[v, arm]
                if u < v and change == 0:
                    change = typing.edge[image, symmetries.images[symmetry, u]] - typing.edge[v, u]
            v += 1
        if change < 0:
            return False
    return True


@helper
def _obeys(domains: Domains, masks: Masks, typing: Typing) -> bool:
    host, nodes = typing.host, len(typing.at)
    for v in range(nodes):
        for arm in range(domains.degree[v]):
            u = domains.neighbours[v, arm]
            host.edges[v, u] = 1 << min(typing.edge[v, u], 62)
    for pattern in range(len(masks.size)):
        for v in range(nodes):
            host.nodes[v] = masks.nodes[pattern, typing.label[v]]
        if matches(masks, pattern, host, domains, nodes) != masks.wanted[pattern]:
            return False
    return True


@inlined
def _write(domains: Domains, typing: Typing, out: Written) -> None:
    place = typing.place[0]
    first, arc = place.graphs * len(typing.at), place.arcs
    for v in range(len(typing.at)):
        out.labels[first + v] = typing.label[v]
        for arm in range(domains.degree[v]):
            u = domains.neighbours[v, arm]
            out.arcs[0, arc], out.arcs[1, arc], out.edge_labels[arc] = first + v, first + u, typing.edge[v, u]
            arc += 1
    place.graphs, place.arcs = place.graphs + 1, arc
