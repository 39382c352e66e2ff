"""A module's network at each size, recorded on demand and checked against the module."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch

from gnnx.errors import InputError
from gnnx.graphs.batch import Batch
from gnnx.models.samples import Samples, connected, taken
from gnnx.models.tracing.combination import Combination
from gnnx.models.tracing.recorder import Recorder, Watcher
from gnnx.models.tracing.symbols import ROUNDING, Marker, NoRuleError, Obstacle, Placeholder, Recording, Symbol, affine
from gnnx.network.network import Network
from gnnx.network.operations import Input
from gnnx.network.passes import merged

if TYPE_CHECKING:
    from gnnx.models.module.scorer import ModuleScorer

TOLERANCE = 1e-8
"""How far a trace may be from the module, relative to the largest number compared."""
SWEPT_NODES = 30
"""The largest size at which every number of arcs can be tried, for a module whose own code asks for that number."""


@dataclass(frozen=True, eq=False)
class Trace:
    """`shifted` says that the module ends in a log-softmax, which the network leaves out."""

    network: Network
    shifted: bool
    counts_arcs: bool

    def same_as(self, other: "Trace") -> bool:
        return self.shifted == other.shifted and _same_network(self.network, other.network)


class Tracer:
    """With `simple`, networks need hold only for undirected graphs without loops.

    `untraced` is None if the module can be traced at a typical size.
    """

    def __init__(self, scorer: "ModuleScorer", samples: Samples, simple: bool) -> None:
        self.scorer, self.samples, self.simple = scorer, samples, simple
        self._lock = threading.RLock()
        self._at: dict[int, Trace | str] = {}
        self._trusted: list[Trace] = []
        real = [] if samples.real is None else [int(np.sort(samples.real.sizes)[len(samples.real) // 2])]
        outcomes = [self._outcome(size) for size in (5, *real)]
        self.shifted = any(trace.shifted for trace in self._trusted)
        self.untraced = None if self._trusted else str(outcomes[0])

    def network_at(self, nodes: int) -> Network | None:
        """One object for all the sizes whose traces are equal."""
        trace = None if self.untraced else self._outcome(nodes)
        return trace.network if isinstance(trace, Trace) and trace.shifted <= self.shifted else None

    def _outcome(self, nodes: int) -> Trace | str:
        with self._lock, torch.inference_mode(False), np.errstate(all="ignore"):
            if nodes not in self._at:
                try:
                    self._at[nodes] = self._traced(nodes)
                except NoRuleError as error:
                    self._at[nodes] = str(error)
                except InputError as error:
                    self._at[nodes] = f"it fails on a graph that a trace must be checked on: {error}"
            return self._at[nodes]

    def _traced(self, nodes: int) -> Trace:
        """Rows are told from columns only where there are several, so one node borrows the trace for two."""
        size = max(nodes, 2)
        trace = self._recorded(self._batch(size, graphs=3, dense=False))
        known = next((each for each in self._trusted if each.same_as(trace)), None)
        other = known or self._recorded(self._batch(size, graphs=2, dense=True))
        if not trace.same_as(other):
            raise NoRuleError("what it computes depends on the number of edges or of graphs")
        for batch in self._checks(nodes, trace.counts_arcs or other.counts_arcs, thorough=known is None):
            self._check(known or trace, batch)
        if known is None:
            self._trusted.append(trace)
        return known or trace

    def _batch(self, size: int, graphs: int, dense: bool) -> Batch:
        rng, parts = np.random.default_rng(size), []
        for _ in range(graphs):
            extra = rng.random((size, size)) < (12 / size if dense else 0)
            extra[0, 0] = True
            parts.append(self.samples.graph(self._allowed(connected(size, rng) | extra), rng))
        return Batch.join(parts)

    def _allowed(self, adjacency: np.ndarray) -> np.ndarray:
        return (adjacency | adjacency.T) & ~np.eye(len(adjacency), dtype=bool) if self.simple else adjacency

    def _recorded(self, batch: Batch) -> Trace:
        recording = Recording(batch, self.simple, Input("node", batch.nodes.table.shape[1]))
        recorder, convention = Recorder(recording), self.scorer.convention
        with self.scorer.replica() as replica:
            tensors = replica.tensors(batch)
            recorder.bind(tensors.x, Symbol("node", 0, tensors.x.shape, Combination.of(recording.nodes)))
            recorder.bind(tensors.edge_index, Symbol("arcs", 1, batch.arcs.shape, Combination.of(recording.ends)))
            recorder.bind(tensors.arc_ptr, Obstacle("taking the batch apart, graph by graph"))
            if convention.reads_edges and batch.edges is not None and tensors.edge_attr is not None:
                edges = Combination.of(Input("edge", batch.edges.table.shape[1]))
                recorder.bind(tensors.edge_attr, Symbol("arcs", 0, tensors.edge_attr.shape, edges))
            with recorder, Watcher(recorder):
                outputs, embedding = replica.forward(tensors)
        return self._finished(recorder, outputs, embedding)

    def _finished(self, recorder: Recorder, outputs: torch.Tensor, embedding: torch.Tensor | None) -> Trace:
        convention, recording = self.scorer.convention, recorder.recording
        last = recorder.symbol(outputs)
        if isinstance(last, Obstacle) or recorder.refusal:
            raise NoRuleError(last.reason if isinstance(last, Obstacle) else recorder.refusal)
        marker = last.content if isinstance(last, Symbol) and isinstance(last.content, Marker) else None
        shifted = marker is not None and marker.kind == "log_softmax" and convention.classes == convention.units > 1
        shifted &= convention.column is None
        x = marker.logits if shifted and marker and marker.logits else _of_graphs(last)
        if convention.column is not None:
            x = x.select(np.array([convention.column]))
        if convention.padded:
            x = x @ np.array([[0.0, 1.0]])
        pooled = None if embedding is None else recording.operation(_of_graphs(recorder.symbol(embedding)), "graph")
        network = Network(recording.operation(x, "graph"), pooled)
        if any(isinstance(each, Placeholder) for each in network.operations):
            raise NoRuleError("it computes with the numbers of nodes")
        return Trace(merged(network), shifted, recorder.counts_arcs)

    def _checks(self, nodes: int, counts_arcs: bool, thorough: bool) -> Iterator[Batch]:
        """Graphs of this size, together and alone. A trace that was trusted at another size needs fewer."""
        samples, rng = self.samples, np.random.default_rng(nodes)
        graphs = [samples.graph(self._allowed(shape), rng) for shape in unusual(nodes, rng)]
        yield from graphs if thorough else graphs[:2]
        if samples.real is not None and (real := np.flatnonzero(samples.real.sizes == nodes)).size:
            graphs.append(taken(samples.real, real))
        if thorough or nodes == 1:
            graphs.append(samples.every_label(nodes))
        yield Batch.join(graphs)
        if counts_arcs:
            yield from self._every_arc_count(nodes, rng)

    def _every_arc_count(self, nodes: int, rng: np.random.Generator) -> Iterator[Batch]:
        if nodes > SWEPT_NODES:
            raise NoRuleError("its code asks for the number of edges")
        places = np.argwhere(np.triu(np.ones((nodes, nodes)), 1 if self.simple else -nodes))
        adjacency = np.zeros((nodes, nodes), dtype=bool)
        for u, v in rng.permutation(places):
            adjacency[u, v] = True
            yield self.samples.graph(self._allowed(adjacency), rng)

    def _check(self, trace: Trace, batch: Batch) -> None:
        for shifted, ours, theirs in zip((trace.shifted, False), trace.network(batch), self.scorer(batch), strict=True):
            errors = ours - theirs if ours.shape == theirs.shape else np.full((1, 1), np.inf)
            errors = errors - errors[:, :1] if shifted else errors
            if not (np.abs(errors) <= TOLERANCE * np.abs(theirs).max(initial=0) + ROUNDING**2).all():
                size, arcs = batch.sizes[0], batch.arc_ptr[1]
                which = f"a graph of {size} nodes and {arcs} arcs" if len(batch) == 1 else f"graphs of {size} nodes"
                raise NoRuleError(f"its trace disagrees with it on {which}")


def unusual(size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Adjacency matrices: empty, sparse and directed, a star each way, a path, loops, and dense if that is small."""
    loops, star, chance = np.eye(size, dtype=bool), np.zeros((size, size), dtype=bool), rng.random((size, size))
    star[0, 1:] = True
    shapes = [
        chance < 0,
        chance < 1.5 / size,
        star,
        star.T,
        np.eye(size, k=1, dtype=bool),
        connected(size, rng) | loops,
    ]
    return shapes + ([~loops, chance < 1, chance < 0.5] if size <= 20 else [chance < 10 / size])


def _of_graphs(symbol: object) -> Combination:
    if isinstance(symbol, Obstacle):
        raise NoRuleError(symbol.reason)
    if not isinstance(symbol, Symbol):
        raise NoRuleError("its output does not depend on the graph")
    if (symbol.domain, symbol.axis) != ("graph", 0):
        raise NoRuleError("its output is not pooled by `batch`")
    return affine(symbol.content, symbol)


def _same_network(a: Network, b: Network) -> bool:
    """The same operations on the same sources, with weights that differ only by rounding."""
    twins = dict(zip(a.operations, b.operations, strict=False))

    def same(x: object, y: object) -> bool:
        if isinstance(x, np.ndarray) and isinstance(y, np.ndarray):
            return x.shape == y.shape and bool((np.abs(x - y) <= ROUNDING * np.abs(x).max(axis=0)).all())
        if isinstance(x, tuple) and isinstance(y, tuple):
            return len(x) == len(y) and all(map(same, x, y))
        return bool(twins.get(x, x) == y)  # type: ignore[call-overload]

    alike = (type(x) is type(y) and same(tuple(vars(x).values()), tuple(vars(y).values())) for x, y in twins.items())
    return len(a.operations) == len(b.operations) and all(alike) and same(tuple(a.ends), tuple(b.ends))
