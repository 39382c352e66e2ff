"""Gives registers their memory, for numbers or for intervals.

An interval is two neighbouring columns, lower then upper. Sums, means, maxima and activations are non-decreasing, so
they act on each limit alone, and with W⁺ and W⁻ the positive and negative parts of a weight,

    lower(x W) = lower(x) W⁺ + upper(x) W⁻        upper(x W) = upper(x) W⁺ + lower(x) W⁻.

So the same loops do interval propagation, on a network twice as wide. Attention gives a weighted mean, which lies
between the least lower limit and the largest upper limit of what it weighs.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gnnx.engines.search import forward as codes
from gnnx.engines.search.bits import NODES
from gnnx.engines.search.forward import FRAME, OPERANDS, OPERATION, Pass
from gnnx.engines.search.steps import FAR, Instruction, Register
from gnnx.engines.search.vectors import LANES, LINE, buffer, packed, padded
from gnnx.graphs.graph import Floats, Ints
from gnnx.jit import Record, record
from gnnx.network.activations import Elu, Rectifier, Sigmoid, Tanh

_CURVES: dict[type, int] = {Elu: codes.ELU, Tanh: codes.TANH, Sigmoid: codes.SIGMOID}
_KINDS = {
    "affine": codes.AFFINE,
    "add": codes.ADD,
    "sum": codes.SUM,
    "mean": codes.MEAN,
    "gcn": codes.GCN,
    "max": codes.EXTREME,
    "attend": codes.ATTEND,
    "degree": codes.DEGREE,
}


@dataclass(frozen=True, eq=False)
class Lookup:
    """Registers in a table: row `m * symbols + s` is for a node of symbol s whose in-neighbours are the multiset m."""

    rows: Floats
    columns: dict[Register, int]
    step: Ints
    reach: int = 0
    looped: bool = True


def held(row: Floats) -> Floats:
    """A copy of an array that compiled code may read by address."""
    copy = buffer(*row.shape)
    copy[...] = row
    return copy


class Code:
    """Steps with their weights packed, which threads share. `sides` is 1 for numbers and 2 for intervals."""

    def __init__(self, steps: Sequence[Instruction], sides: int, degree: int) -> None:
        self.steps, self.sides, self.degree = steps, sides, degree
        self.weights = [self._weight(step) for step in steps]
        known = ((each, each.rows) for step in steps for each in step.reads if each.level != "node")
        self.known = {each: self._rows(rows) for each, rows in known if rows is not None}

    def _rows(self, rows: Floats) -> Floats:
        """Intervals have one more row, for an edge that has no label yet."""
        if self.sides == 1:
            return held(rows)
        return held(np.vstack([rows.repeat(2, axis=1), np.column_stack([rows.min(0), rows.max(0)]).ravel()]))

    def _weight(self, step: Instruction) -> Floats:
        if step.weight is None:  # the signs by which EXTREME tells a maximum from a minimum
            return held(np.tile([-1.0 if step.kind == "attend" else 1.0, 1.0], LANES // 2))
        if step.kind == "degree":
            return held(step.weight.repeat(self.sides, axis=1))
        if self.sides == 1:
            return packed(step.weight)
        wide = np.empty((2 * step.weight.shape[0], 2 * step.weight.shape[1]))
        wide[::2, ::2] = wide[1::2, 1::2] = np.maximum(step.weight, 0)
        wide[::2, 1::2] = wide[1::2, ::2] = np.minimum(step.weight, 0)
        return packed(wide)


class Machine:
    """One thread's memory for some code, and the operations that point into it."""

    def __init__(self, code: Code, lookup: Lookup, nodes: int) -> None:
        self._code, self._lookup, self._nodes = code, lookup, nodes
        self._memory: dict[Register, Floats] = {}
        frame = record(FRAME, reach=lookup.reach, looped=lookup.looped, symbols=lookup.step.shape[1])
        frame["row"][0] = np.arange(NODES)
        operations = [self._operation(*pair) for pair in zip(code.steps, code.weights, strict=True)]
        self.run = Pass(frame, np.array(operations, dtype=OPERATION), lookup.step)

    @property
    def cost(self) -> int:
        """The work of one pass in which every node has changed."""
        ops = self.run.ops
        return 8 * self._nodes + int((ops["cost"] * np.where(ops["single"], 1, self._nodes)).sum())

    def address(self, register: Register) -> int:
        return self.operand(register)[0]

    def operand(self, register: Register) -> tuple[int, int, int, int]:
        sides, lookup = self._code.sides, self._lookup
        if register.of is not None:
            return *self.operand(register.of)[:3], codes.SOURCE if register.end == "source" else codes.TARGET
        if register in lookup.columns:
            offset = lookup.rows.itemsize * sides * lookup.columns[register]
            return lookup.rows.ctypes.data + offset, lookup.rows.strides[0], 1, codes.OWN
        if register.rows is not None:
            rows, end = self._code.known[register], codes.LABEL
        else:
            if register not in self._memory:
                count = {"graph": 1, "node": self._nodes, "edge": self._nodes**2}[register.level]
                self._memory[register] = buffer(count, padded(sides * register.width, LINE) + LANES)
            rows, end = self._memory[register], codes.OWN
        return rows.ctypes.data, rows.strides[0] * (register.level != "graph"), 0, end

    def _operation(self, step: Instruction, weight: Floats) -> Record:
        sides, out = self._code.sides, step.out
        op = record(OPERATION, code=_CURVES.get(type(step.function), _KINDS[step.kind]), weight=weight.ctypes.data)
        op["slope"] = step.function.slope if isinstance(step.function, Rectifier) else step.slope
        op["hops"] = codes.EVERYWHERE if out.hops == FAR else out.hops
        op["single"], op["per_arc"], op["pooled"] = out.level == "graph", out.level == "edge", step.pools
        op["inputs"], op["width"], op["itself"] = (
            sides * step.x.width,
            sides * out.width,
            step.kind in ("gcn", "attend"),
        )
        for name, register in zip(OPERANDS, (out, *step.reads), strict=False):
            op[name] = self.operand(register)
        op["block"] = op["x"][1] * self._nodes * (step.x.level == "edge")
        if step.kind == "degree":
            op["block"], op["inputs"] = weight.strides[0], len(weight) - 1
        elif step.kind == "attend" and sides == 1:
            op["inputs"] = step.scores[0].width
        elif step.kind == "attend":
            op["code"], op["slope"] = codes.EXTREME, 1.0
        op["cost"] = self._cost(op) * (self._senders if op["per_arc"] else 1)
        return op

    @property
    def _senders(self) -> int:
        return 1 + self._code.degree // 2

    def _cost(self, op: Record) -> int:
        code, vectors = op["code"], padded(op["width"]) // LANES
        senders = self._nodes if op["pooled"] else self._senders
        if code == codes.AFFINE:
            return 6 + vectors * (4 + op["inputs"] * 3 // 2)
        if code > codes.ADD:
            return 10 * op["width"]
        if code == codes.ATTEND:
            return senders * (20 * op["inputs"] + 2 * vectors)
        return 6 + vectors * (2 if code >= codes.DEGREE else 2 + 2 * senders)
