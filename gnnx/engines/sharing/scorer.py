"""A network's value on a batch, with a row for each Weisfeiler–Lehman colour in place of each node.

After k rounds of messages a node's row depends only on its colour after k refinements. Graphs that a search lists
together are much alike, so there are far fewer colours than nodes. Nothing is kept between batches.
"""

import math
from functools import cached_property

import numpy as np

from gnnx.engines.sharing.colours import Colouring, Inbox
from gnnx.engines.sharing.combining import Groups, add_sums, write_maxima
from gnnx.engines.sharing.hoisting import hoisted, is_identity, with_sums
from gnnx.graphs.batch import Batch, Encoded, Rows, Scorer
from gnnx.graphs.graph import Floats, Ints
from gnnx.network.activations import Rectifier
from gnnx.network.network import Network
from gnnx.network.operations import Activate, Affine, Aggregate, Degree, Gather, Input, Operation, Pool, Rowwise

UNSHARED = math.inf  # the rounds of an operation that has a row for every node, as after a virtual node
SMALL_TABLE = 1024
BATCH_NODES, UNSHARED_BATCH, BATCH_NUMBERS = 100_000, 2048, 100_000_000


def shared(model: Scorer, nodes: int | None = None) -> Scorer:
    """The same function, for batches of similar graphs. Anything but a network is returned as it is.

    Given `nodes`, it is quicker, and holds only for graphs of that size.
    """
    if isinstance(model, Encoded):
        return Encoded(shared(model.scorer), model.encoder)
    if not isinstance(model, Network):
        return model
    return SharedScorer(model if nodes is None else with_sums(model, nodes))


def prepare() -> None:
    """Compile the kernels, or load them from disk."""
    row, groups = np.zeros((1, 1)), Groups.singly(np.zeros(1, dtype=np.int64))
    Colouring.by_key(groups.rows).refined(Inbox.of(groups.ptr, np.zeros((2, 1), dtype=np.int64), None))
    add_sums(row, row, groups)
    write_maxima(row, row, groups)


def _paired(first: Ints, second: Ints) -> Ints:
    return first * (second.max(initial=0) + 1) + second


class SharedScorer:
    """Threads may call it at once."""

    def __init__(self, network: Network) -> None:
        self.plain, self.network = network, hoisted(network)
        operations = self.network.operations
        self.normalised = any(isinstance(each, Aggregate) and each.how == "gcn" for each in operations)
        self.reads_degrees = self.normalised or any(isinstance(each, Degree) for each in operations)
        self.rounds: dict[Operation, float] = {}
        self.reads_targets: set[Operation] = set()
        for each in operations:
            known = isinstance(each, Rowwise | Input | Degree | Gather | Aggregate) and each.level != "graph"
            before = max((self.rounds[source] for source in each.sources), default=0)
            reused = each.level == "edge" and isinstance(each, Rowwise) and len(self.network.readers[each]) > 1
            self.rounds[each] = before + isinstance(each, Aggregate) if known and not (reused and before) else UNSHARED
            if each.level == "edge" and (getattr(each, "end", "") == "target" or self.reads_targets & {*each.sources}):
                self.reads_targets.add(each)
        self.weights = {
            each: [None if is_identity(weight) else np.ascontiguousarray(weight) for weight in each.weights]
            for each in operations
            if isinstance(each, Affine)
        }

    def __reduce__(self) -> tuple[type, tuple[Network]]:
        return type(self), (self.plain,)

    @property
    def classes(self) -> int:
        return self.network.classes

    def __call__(self, batch: Batch) -> tuple[Floats, Floats]:
        if self.normalised and (batch.arcs[0] == batch.arcs[1]).any():
            return self.plain(batch)
        tables, embedding = _Evaluation(self, batch).run(), self.network.embedding
        return tables[self.network.outputs], np.zeros((len(batch), 0)) if embedding is None else tables[embedding]

    @property
    def batch_nodes(self) -> int:
        """As many as fit in memory if no node shared its rows, and few enough for the cache if many have none."""
        if self._unshared:
            return UNSHARED_BATCH
        return 1 + min(BATCH_NODES, BATCH_NUMBERS // sum(each.width for each in self.rounds if each.level != "graph"))

    @property
    def _unshared(self) -> bool:
        return any(rounds == UNSHARED and each.level != "graph" for each, rounds in self.rounds.items())

    def seconds(self, nodes: int) -> float:
        """Roughly what a graph costs, in a batch of a thousand or more that differ in a few nodes each."""
        products = sum(weight.size for own in self.weights.values() for weight in own if weight is not None)
        fresh = nodes if self._unshared else nodes / 10
        return nodes * (1 + self.network.depth) * 3e-8 + fresh * products * 4e-11

    def only_reader(self, operation: Operation) -> Operation | None:
        readers = self.network.readers[operation]
        return readers[0] if len(readers) == 1 and operation not in self.network.ends else None


class _Evaluation:
    """One batch. An operation on nodes has a table with a row a colour; one on arcs is computed where it is read."""

    def __init__(self, scorer: SharedScorer, batch: Batch) -> None:
        self._scorer, self._batch = scorer, batch
        self._tables: dict[Operation, Floats] = {}
        self._colourings: dict[float, Colouring] = {}
        self._sums: dict[Operation, Floats] = {}
        inputs = (each for each in scorer.network.operations if isinstance(each, Input))
        self._inputs = {each.level: self._distinct(each) for each in inputs}

    def run(self) -> dict[Operation, Floats]:
        for operation in self._scorer.network.operations:
            later = operation.level == "edge" and self._scorer.rounds[operation] < UNSHARED
            if not (later or isinstance(operation, Input) or self._is_fused(operation)):
                self._tables[operation] = np.ascontiguousarray(self._table(operation))
        return self._tables

    def _distinct(self, operation: Input) -> Rows:
        """An input's rows, with one label for all those that the network cannot tell apart."""
        rows = self._batch.nodes if operation.level == "node" else self._batch.edges
        assert rows is not None, "the network reads edge labels, and the graphs have none"
        seen = table = np.asarray(rows.table, dtype=np.float64)
        readers = self._scorer.network.readers[operation]
        affine = [each for each in readers if isinstance(each, Affine)]
        if len(table) <= SMALL_TABLE and affine == readers:
            seen = np.hstack([table @ weight for each in affine for x, weight in each.terms if x is operation])
        classes = Colouring.by_row(seen)
        return Rows(table[classes.firsts], classes.of[rows.labels])

    @cached_property
    def _inbox(self) -> Inbox:
        edges = self._inputs.get("edge")
        return Inbox.of(self._batch.node_ptr, self._batch.arcs, None if edges is None else edges.labels)

    @cached_property
    def _degrees(self) -> Ints:
        return np.diff(self._inbox.ptr)

    def _colouring(self, rounds: float) -> Colouring:
        if rounds not in self._colourings:
            nodes = int(self._batch.node_ptr[-1])
            if rounds == UNSHARED:
                found = Colouring(np.arange(nodes), np.arange(nodes))
            elif rounds:
                found = self._colouring(rounds - 1).refined(self._inbox)
            else:
                labels = self._inputs["node"].labels if "node" in self._inputs else np.zeros(nodes, dtype=np.int64)
                found = Colouring.by_key(_paired(labels, self._degrees) if self._scorer.reads_degrees else labels)
            self._colourings[rounds] = found
        return self._colourings[rounds]

    def _rows(self, operation: Operation, items: Ints) -> Rows:
        """An operation's rows for some of the batch's nodes, arcs or graphs."""
        if isinstance(operation, Input):
            return Rows(self._inputs[operation.level].table, self._inputs[operation.level].labels[items])
        if self._scorer.rounds[operation] == UNSHARED:
            return Rows(self._tables[operation], items)
        if operation.level == "node":
            return Rows(self._tables[operation], self._colouring(self._scorer.rounds[operation]).of[items])
        if isinstance(operation, Gather):
            return self._rows(operation.sources[0], self._batch.arcs[int(operation.end == "target")][items])
        assert isinstance(operation, Rowwise)
        alike = self._alike(operation, items)
        return Rows(np.ascontiguousarray(self._rowwise(operation, items[alike.firsts])), alike.of)

    def _alike(self, operation: Operation, arcs: Ints) -> Colouring:
        """Which arcs an operation cannot tell apart."""
        colours = self._colouring(self._scorer.rounds[operation]).of
        keys = colours[self._batch.arcs[0][arcs]]
        if "edge" in self._inputs:
            keys = _paired(keys, self._inputs["edge"].labels[arcs])
        if operation in self._scorer.reads_targets:
            keys = _paired(Colouring.by_key(keys).of, colours[self._batch.arcs[1][arcs]])
        return Colouring.by_key(keys)

    def _table(self, operation: Operation) -> Floats:
        if isinstance(operation, Pool):
            return self._pooled(operation)
        rounds = self._scorer.rounds[operation]
        items = self._all(operation) if rounds == UNSHARED else self._colouring(rounds).firsts
        if isinstance(operation, Degree):
            return operation.table[np.minimum(self._degrees[items], len(operation.table) - 1)]
        if isinstance(operation, Aggregate):
            return self._aggregated(operation, items, np.zeros((len(items), operation.width)))
        return self._rowwise(operation, items) if isinstance(operation, Rowwise) else self._plainly(operation)

    def _all(self, operation: Operation) -> Ints:
        batch = self._batch
        return np.arange(
            {"node": batch.node_ptr[-1], "edge": batch.arcs.shape[1], "graph": len(batch)}[operation.level]
        )

    def _plainly(self, operation: Operation) -> Floats:
        return operation.value(self._batch, *(self._rows(x, self._all(x)).values for x in operation.sources))

    def _own(self, source: Operation, reader: Operation, items: Ints) -> Floats | None:
        """A source's table, if it has the very rows that the reader is to have."""
        if self._scorer.rounds[source] != self._scorer.rounds[reader]:
            return None
        if isinstance(source, Rowwise) and source not in self._tables:
            return self._rowwise(source, items)
        return self._tables.get(source)

    def _rowwise(self, operation: Rowwise, items: Ints) -> Floats:
        if isinstance(operation, Affine):
            return self._affine(operation, items)
        own = [self._own(source, operation, items) for source in operation.sources]
        inputs = [self._rows(x, items).values if y is None else y for x, y in zip(operation.sources, own, strict=True)]
        relu = isinstance(operation, Activate) and operation.function == Rectifier()
        if relu and isinstance(operation.sources[0], Affine) and self._scorer.only_reader(operation.sources[0]):
            return np.maximum(inputs[0], 0.0, out=inputs[0])
        return operation.apply(*inputs)

    def _affine(self, operation: Affine, items: Ints) -> Floats:
        total, rest = None, []
        for source, weight in zip(operation.sources, self._scorer.weights[operation], strict=True):
            if weight is None or (own := self._own(source, operation, items)) is None:
                rest.append((source, weight))
            elif total is None:
                total = own @ weight
            else:
                total += own @ weight
        if total is None:
            total = np.empty((len(items), operation.width))
            total[:] = operation.bias
        elif operation.bias.any():
            total += operation.bias
        for source, weight in rest:
            if isinstance(source, Aggregate) and self._is_fused(source):
                self._aggregated(source, items, total)
            else:
                rows = self._rows(source, items)
                rows = rows if weight is None or len(rows.table) <= len(items) else Rows.of(rows.values)
                add_sums(total, rows.table if weight is None else rows.table @ weight, Groups.singly(rows.labels))
        return total

    def _is_fused(self, operation: Operation) -> bool:
        """Whether it is a sum of messages that is added straight into its reader's table."""
        reader, rounds = self._scorer.only_reader(operation), self._scorer.rounds
        if not isinstance(operation, Aggregate) or operation.how == "max" or not isinstance(reader, Affine):
            return False
        bare = self._scorer.weights[reader][reader.sources.index(operation)] is None
        return bare and rounds[operation] == rounds[reader]

    def _aggregated(self, operation: Aggregate, nodes: Ints, out: Floats) -> Floats:
        inbox, degrees, (source,) = self._inbox, self._degrees[nodes], operation.sources
        ptr = np.concatenate([[0], np.cumsum(degrees)])
        messages = np.arange(ptr[-1]) + np.repeat(inbox.ptr[nodes] - ptr[:-1], degrees)
        rows = self._rows(source, (inbox.arcs if source.level == "edge" else inbox.senders)[messages])
        groups = Groups(ptr, rows.labels)
        if operation.how == "mean":
            groups = groups._replace(shares=np.repeat(1 / np.maximum(degrees, 1), degrees))
        elif operation.how == "gcn":
            products = np.repeat(degrees + 1, degrees) * (self._degrees[inbox.senders[messages]] + 1)
            groups = groups._replace(shares=1 / np.sqrt(products))
            add_sums(out, rows.table, Groups.singly(self._rows(source, nodes).labels, 1 / (degrees + 1)))
        (write_maxima if operation.how == "max" else add_sums)(out, rows.table, groups)
        return out

    def _pooled(self, operation: Pool) -> Floats:
        batch, (source,) = self._batch, operation.sources
        if operation.how == "max" or source not in self._sums:
            rows = self._inputs["node"] if isinstance(source, Input) else None
            rows = rows or Rows(self._tables[source], self._colouring(self._scorer.rounds[source]).of)
            out, groups = np.zeros((len(batch), operation.width)), Groups(batch.node_ptr, rows.labels)
            if operation.how == "max":
                write_maxima(out, rows.table, groups)
                return out
            add_sums(out, rows.table, groups)
            self._sums[source] = out
        return self._sums[source] if operation.how == "sum" else self._sums[source] / batch.sizes[:, None]
