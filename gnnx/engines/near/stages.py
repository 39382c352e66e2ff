"""A network as instructions for one node, in stages: stage s computes what depends on the nodes within s hops.

So a node's values at stage s are a function of its Weisfeiler–Lehman colour after s rounds, where the first colour is
its label and, if the network reads degrees, its degree. A stage stores what later stages or the pools read.
"""

from dataclasses import dataclass

import numpy as np

from gnnx.engines.near import rows as op
from gnnx.engines.near.hoisting import PooledSum
from gnnx.graphs.graph import Floats, Ints
from gnnx.network.activations import Rectifier
from gnnx.network.network import Network, ordered
from gnnx.network.operations import Activate, Affine, Aggregate, Attend, Degree, Embed, Gather, Input, Operation, Pool

KNOWN = (Activate, Affine, Aggregate, Attend, Degree, Embed, Gather, Input, Pool, PooledSum)
ACTIVATIONS = {"relu": op.RELU, "elu": op.ELU, "tanh": op.TANH, "sigmoid": op.SIGMOID}
AGGREGATIONS = {"sum": op.SUM, "mean": op.MEAN, "max": op.MAX, "gcn": op.GCN}


def is_local(network: Network) -> bool:
    """Whether it has stages. A virtual node has none: every edit reaches every node."""
    return all(
        type(each) in KNOWN
        and (not isinstance(each, Activate) or each.function.name in ACTIVATIONS)
        and (not isinstance(each, Pool) or each.sources[0].level == "node")
        for each in network.operations
    )


@dataclass(frozen=True, eq=False)
class Stages:
    """Stage s is `steps[starts[s]:starts[s + 1]]` and stores `widths[s]` columns. The head follows the last stage.

    The head finds the pools in the first registers: `summed` columns of sums, each times its share, then maxima.
    """

    steps: Ints
    starts: Ints
    widths: Ints
    weights: Floats
    registers: int
    spare: int  # the widest message along an arc
    summed: int
    means: Floats  # 1 for each summed column that is a mean
    output: int
    by_degree: bool
    constant: float | None  # what the output adds to its sums, if that is all that the head does

    @property
    def reach(self) -> int:
        """How many hops from a changed label a pooled row can change."""
        return len(self.widths) - 1


def staged(network: Network) -> Stages:
    """The network has been hoisted, and has one output."""
    return _Writer(network).stages()


class _Writer:
    def __init__(self, network: Network) -> None:
        self.network, self.steps, self.weights, self.stored = network, [], [np.zeros(1)], 1  # type: ignore[var-annotated]
        operations = network.operations
        self.pools = sorted((each for each in operations if isinstance(each, Pool)), key=lambda p: p.how == "max")
        others = [each for each in operations if not isinstance(each, Pool)]
        ends = np.cumsum([each.width for each in (*self.pools, *others)]).tolist()
        self.register = dict(zip((*self.pools, *others), [0, *ends], strict=False))
        self.registers, self.stage = ends[-1], _stage_numbers(network)
        self.last = max((self.stage[pool.sources[0]] for pool in self.pools), default=0)
        self.held: dict[Operation, int] = {}

    def stages(self) -> Stages:
        operations, starts, widths = self.network.operations, [0], []
        nodes, needed = [each for each in operations if each.level == "node"], self._last_needed()
        for stage in range(self.last + 1):
            for each, column in self.held.items():
                self._step(op.LOAD, each, column)
            for each in nodes:
                if self.stage[each] == stage:
                    self._compute(each)
            kept = [each for each in nodes if self.stage[each] <= stage < needed[each]]
            widths.append(self._store(kept if stage < self.last else [pool.sources[0] for pool in self.pools]))
            starts.append(len(self.steps))
        head = [each for each in operations if each.level == "graph" and not isinstance(each, Pool)]
        for each in head:
            self._compute(each)
        means = [float(pool.how == "mean") for pool in self.pools if pool.how != "max" for _ in range(pool.width)]
        output, only_sums = self.network.outputs, len(means) == widths[-1]
        return Stages(
            np.array(self.steps, dtype=np.int64),
            np.array([*starts, len(self.steps)]),
            np.array(widths),
            np.concatenate(self.weights),
            self.registers,
            max((each.width for each in operations if each.level == "edge"), default=0),
            len(means),
            np.array(means, dtype=np.float64),
            self.register[self.network.outputs],
            any(isinstance(each, Degree) or getattr(each, "how", "") == "gcn" for each in operations),
            float(output.bias[0]) if isinstance(output, Affine) and head == [output] and only_sums else None,
        )

    def _last_needed(self) -> dict[Operation, int]:
        """The last stage that reads each operation. An arc's row is computed anew for each aggregation."""
        needed = dict.fromkeys(self.network.operations, 0)
        for each in reversed(self.network.operations):
            when = {"node": self.stage[each], "edge": needed[each], "graph": self.last}[each.level]
            for source in each.sources:
                needed[source] = max(needed[source], when)
        return needed

    def _store(self, kept: list[Operation]) -> int:
        self.held, column = {}, 0
        for each in kept:
            self.steps.append((op.STORE, column, each.width, self.register[each], 0, 0, 0))
            self.held[each], column = column, column + each.width
        return column

    def _step(
        self, kind: int, out: Operation, a: int = 0, b: int = 0, numbers: Floats | None = None, c: int = 0
    ) -> None:
        self.steps.append((kind, self.register[out], out.width, a, b, self.stored, c))
        if numbers is not None:
            self.weights.append(np.ravel(numbers).astype(np.float64))
            self.stored += numbers.size

    def _compute(self, each: Operation) -> None:
        first = self.register[each.sources[0]] if each.sources else 0
        if isinstance(each, Input):
            self._step(op.INPUT if each.level == "node" else op.MARK, each)
        elif isinstance(each, Affine):
            self._step(op.CONSTANT, each, numbers=each.bias)
            for source, weight in each.terms:
                plain = source.width == each.width and np.array_equal(weight, np.eye(each.width))
                kind, numbers = (op.ADD, None) if plain else (op.DOT, weight.T) if each.width < 4 else (op.AXPY, weight)
                self._step(kind, each, self.register[source], source.width, numbers)
        elif isinstance(each, Activate):
            slope = each.function.slope if isinstance(each.function, Rectifier) else 0.0
            self._step(ACTIVATIONS[each.function.name], each, first, numbers=np.array([slope]))
        elif isinstance(each, Embed):
            self._step(op.EMBED, each, first + each.column, len(each.table), each.table)
        elif isinstance(each, Degree):
            self._step(op.DEGREE, each, 0, len(each.table), each.table)
        elif isinstance(each, PooledSum):
            self._step(op.SCALE, each, first)
        else:
            self._pass_messages(each)

    def _pass_messages(self, each: Operation) -> None:
        x = each.sources[0]
        if isinstance(each, Attend):
            scores, own = self.held[each.sources[1]], self.register[each.sources[2]]
            self._step(op.ATTEND, each, self.held[x], scores, np.array([each.slope, each.heads]), own)
        elif isinstance(each, Gather):
            self._step(
                *((op.SENDER, each, self.held[x]) if each.end == "source" else (op.COPY, each, self.register[x]))
            )
        elif isinstance(each, Aggregate) and x.level == "node":
            self._step(AGGREGATIONS[each.how], each, self.held[x])
        elif isinstance(each, Aggregate):
            top = len(self.steps)
            self.steps.append(())
            for message in _along_arc(x):
                self._compute(message)
            self._step(op.POST, x, top)
            self.steps[top] = (op.ARCS, 0, 0, len(self.steps), 0, 0, 0)
            self._step(AGGREGATIONS[each.how], each, 0, 1)


def _along_arc(message: Operation) -> list[Operation]:
    """The operations on one arc that give a message, sources first."""
    wanted, operations = {message}, ordered([message])
    for each in reversed(operations):
        if each in wanted:
            wanted |= {source for source in each.sources if source.level == "edge"}
    return [each for each in operations if each in wanted]


def _stage_numbers(network: Network) -> dict[Operation, int]:
    stage: dict[Operation, int] = {}
    for each in network.operations:
        deepest = max((stage[source] for source in each.sources), default=0)
        if isinstance(each, Gather):
            stage[each] = deepest + (each.end == "source")
        elif type(each) in (Aggregate, Attend) and each.sources[0].level == "node":
            stage[each] = deepest + 1
        else:
            stage[each] = max(deepest, int(isinstance(each, Aggregate)))
    return stage
