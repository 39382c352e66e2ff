"""Lowers an operation graph to steps. Imports no compiled code.

Chains of linear operations are multiplied out, and weights are moved ahead of sums over neighbours and behind pools.
That saves arithmetic, lets more be tabulated, and gives narrower intervals.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from gnnx.engines.problem import Problem
from gnnx.engines.search.rules import Rules
from gnnx.engines.search.steps import FAR, Instruction, Kind, Register, fused
from gnnx.graphs.graph import Floats
from gnnx.network import operations as ops
from gnnx.network.activations import Elu, Rectifier, Sigmoid, Tanh
from gnnx.network.network import Network
from gnnx.network.operations import Level, Operation

KNOWN_LIMIT = 16_000_000  # numbers held in the registers that have a row for each label
FUNCTIONS = (Rectifier, Elu, Tanh, Sigmoid)


class NoKernelError(Exception):
    """The kernels cannot run this network, so it is scored in batches."""


class Lowered(NamedTuple):
    """`outputs` has the rows of every goal in turn. `embedding` is there only if a goal reads it."""

    steps: list[Instruction]
    outputs: Register
    embedding: Register | None = None

    @property
    def ends(self) -> list[Register]:
        return [self.outputs] if self.embedding is None else [self.outputs, self.embedding]


def lowered(problem: Problem) -> Lowered:
    """Steps come in the order of their hops. Rectifiers on the graph's own row stay apart, for bounds to see into."""
    rows = np.concatenate([goal.rows for goal in problem.goals]).T
    embedding = problem.network.embedding if any(goal.centre is not None for goal in problem.goals) else None
    network = Network(ops.linear(problem.network.outputs, rows), embedding)
    lowering = _Lowering(network, Rules(problem.space))
    for operation in network.operations:
        if isinstance(operation, ops.Activate):  # in order, so that recursion stays shallow
            lowering.register(operation)
    ends = [lowering.register(end) for end in network.ends]
    steps = sorted(lowering.steps, key=lambda step: step.out.hops)
    return Lowered(fused(steps, ("node", "edge"), ends), *ends)


@dataclass
class _Combination:
    """`bias + sum(operation @ weight)`."""

    bias: Floats
    weights: dict[Operation, Floats] = field(default_factory=dict)

    def add(self, operation: Operation, weight: Floats) -> None:
        self.weights[operation] = self.weights.get(operation, 0.0) + weight


@dataclass(frozen=True)
class _Term:
    """A step that has yet to be given its start."""

    kind: Kind
    x: Register
    level: Level
    hops: int
    weight: Floats | None = None
    scores: tuple[Register, ...] = ()
    slope: float = 1.0

    @classmethod
    def plain(cls, x: Register) -> "_Term":
        return cls("add", x, x.level, x.hops)


def _is_identity(weight: Floats) -> bool:
    return weight.shape[0] == weight.shape[1] == np.count_nonzero(weight) and bool((weight.diagonal() == 1).all())


def _times(first: Floats, second: Floats) -> Floats:
    return first if _is_identity(second) else first @ second


def _zero(width: int) -> Register:
    return Register.constant(np.zeros(width))


def _hop(x: Register) -> int:
    """The hops of what a node gathers from x."""
    return min(FAR, max(1, x.hops + (x.level != "edge")))


class _Lowering:
    def __init__(self, network: Network, rules: Rules) -> None:
        self._network, self._rules = network, rules
        self._registers: dict[Operation, Register] = {}
        self._known = 0
        self.steps: list[Instruction] = []

    def register(self, operation: Operation) -> Register:
        if operation not in self._registers:
            self._registers[operation] = self._lower(operation)
        return self._registers[operation]

    def _lower(self, operation: Operation) -> Register:
        if isinstance(operation, ops.Input):
            rows = self._rules.alphabet if operation.level == "node" else np.eye(operation.width)
            return Register.known(rows, operation.level)
        if isinstance(operation, ops.Affine):
            return self._total(self._expanded(operation, np.eye(operation.width)), operation.level)
        if isinstance(operation, ops.Rowwise):
            return self._rowwise(operation)
        return self._added(_zero(operation.width), self._own_term(operation))

    def _rowwise(self, operation: ops.Rowwise) -> Register:
        x, *others = map(self.register, operation.sources)
        if x.rows is not None and not others:
            self._reserve(len(x.rows) * operation.width)
            return Register.known(operation.apply(x.rows), x.level)
        if not isinstance(operation, ops.Activate) or type(operation.function) not in FUNCTIONS:
            raise NoKernelError(type(operation).__name__)
        out = Register(x.width, x.level, max(1, x.hops))
        self.steps.append(Instruction("add", out, _zero(x.width), x, function=operation.function))
        return out

    def _own_term(self, operation: Operation) -> _Term:
        """The term that computes an operation which mixes rows."""
        if isinstance(operation, ops.Degree):
            return _Term("degree", _zero(operation.width), "node", 1, operation.table)
        x, *scores = map(self.register, operation.sources)
        if isinstance(operation, ops.Attend) and len(scores) == 2:
            return _Term("attend", x, "node", max(map(_hop, (x, *scores))), None, tuple(scores), operation.slope)
        return self._mixing(operation, x)

    def _mixing(self, operation: Operation, x: Register) -> _Term:
        if isinstance(operation, ops.Broadcast) or (isinstance(operation, ops.Gather) and x.level == "graph"):
            return _Term.plain(x)
        if isinstance(operation, ops.Gather):
            hops = _hop(x) if operation.end == "source" else max(1, x.hops)
            return _Term.plain(Register(x.width, "edge", hops, of=x, end=operation.end))
        if isinstance(operation, ops.Pool) and x.level != "edge":
            return _Term(operation.how, x, "graph", FAR)
        if not isinstance(operation, ops.Aggregate):
            raise NoKernelError(type(operation).__name__)
        if x.of is not None and x.end == "source":
            x = x.of
        elif x.level == "edge" and (x.of is not None or x.rows is not None):
            x = self._emit(_zero(x.width), _Term.plain(x))
        return _Term(operation.how, x, "node", _hop(x))

    def _has_one_reader(self, operation: Operation) -> bool:
        return len(self._network.readers.get(operation, ())) == 1 and operation not in self._network.ends

    def _expanded(self, affine: ops.Affine, weight: Floats) -> _Combination:
        """`affine @ weight`, in terms of what lies behind the affine operations that only it reads."""
        total, waiting = _Combination(np.zeros(weight.shape[1])), [(affine, weight)]
        while waiting:
            operation, weight = waiting.pop()
            total.bias += operation.bias @ weight
            for source, own in operation.terms:
                inner = (self._unpooled(source) or source) if self._has_one_reader(source) else None
                if isinstance(inner, ops.Affine):
                    waiting.append((inner, _times(own, weight)))
                else:
                    total.add(source, _times(own, weight))
        return total

    def _unpooled(self, pool: Operation) -> ops.Affine | None:
        """A sum or mean of an affine operation, as an affine operation of sums or means."""
        if not isinstance(pool, ops.Pool) or pool.how == "max" or not self._has_one_reader(pool.sources[0]):
            return None
        inner = pool.sources[0]
        if not isinstance(inner, ops.Affine) or any(isinstance(x, ops.Aggregate) for x in inner.sources):
            return None
        copies = self._rules.space.nodes if pool.how == "sum" else 1
        return ops.Affine([(ops.Pool(x, pool.how), weight) for x, weight in inner.terms], copies * inner.bias)

    def _product(self, operation: Operation, weight: Floats) -> Register:
        if isinstance(operation, ops.Affine) and self._has_one_reader(operation):
            return self._total(self._expanded(operation, weight), operation.level)
        return self._total(_Combination(np.zeros(weight.shape[1]), {operation: weight}), operation.level)

    def _total(self, combination: _Combination, level: Level) -> Register:
        """Terms of few hops come first, so that a change recomputes little and the most can be tabulated."""
        total = Register.constant(combination.bias)
        terms = [self._term(operation, weight) for operation, weight in combination.weights.items()]
        for term in sorted(terms, key=lambda term: (term.hops, term.kind != "add", term.x.rows is None)):
            if term.level == "graph" and level != "graph":
                term = _Term.plain(self._added(_zero(total.width), term))
            total = self._added(total, term)
        return total

    def _term(self, operation: Operation, weight: Floats) -> _Term:
        if isinstance(operation, ops.Degree):
            return self._own_term(ops.Degree(operation.table @ weight))
        if self._has_one_reader(operation):
            sums = isinstance(operation, ops.Aggregate) and operation.how != "max"
            if isinstance(operation, ops.Gather) or (sums and operation.sources[0].level == "node"):
                return self._mixing(operation, self._product(operation.sources[0], weight))
            if isinstance(operation, ops.Aggregate | ops.Attend) and _is_identity(weight):
                return self._own_term(operation)
        x = self.register(operation)
        if _is_identity(weight):
            return _Term.plain(x)
        if x.rows is None:
            return replace(_Term.plain(x), kind="affine", weight=weight)
        self._reserve(len(x.rows) * weight.shape[1])
        return _Term.plain(Register.known(x.rows @ weight, x.level))

    def _added(self, start: Register, term: _Term) -> Register:
        if term.kind == "add" and start.is_zero:
            return term.x
        if term.kind == "add" and start.rows is not None and term.x.rows is not None:
            return Register.known(start.rows + term.x.rows, start.level if term.level == "graph" else term.level)
        return self._emit(start, term)

    def _emit(self, start: Register, term: _Term) -> Register:
        out = Register(start.width, start.level if term.level == "graph" else term.level, max(1, start.hops, term.hops))
        self.steps.append(Instruction(term.kind, out, start, term.x, term.weight, scores=term.scores, slope=term.slope))
        return out

    def _reserve(self, numbers: int) -> None:
        self._known += numbers
        if self._known > KNOWN_LIMIT:
            raise NoKernelError("too many labels for a network this wide")
