"""Gives a program's values their memory, for numbers or for intervals.

An interval is two neighbouring columns, lower then upper. Every operation but attention is monotone or splits into
monotone parts, so the same loops run intervals through a network twice as wide.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gnnx.engines.search import forward as codes
from gnnx.engines.search.bits import NODES
from gnnx.engines.search.forward import FRAME, OPERANDS, OPERATION
from gnnx.engines.search.program import Step, Value
from gnnx.engines.search.vectors import LANES, LINE, buffer, packed, padded
from gnnx.graphs.graph import Floats, Ints
from gnnx.jit import Record, record


@dataclass(frozen=True, eq=False)
class Table:
    """Values that are looked up: row `m * symbols + s` is for a node of symbol s whose senders are the multiset m."""

    rows: Floats
    columns: dict[Value, int]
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

    def __init__(self, steps: Sequence[Step], sides: int, degree: int) -> None:
        self.steps, self.sides, self.degree = steps, sides, degree
        self.weights = [self._weight(step) for step in steps]
        self.constants = {
            step.start: held(step.start.constant.repeat(sides)) for step in steps if step.start.constant is not None
        }

    def _weight(self, step: Step) -> Floats:
        if step.weight is None:
            # Attention gives a weighted mean, which lies between the least lower and the largest upper limit.
            return held(np.tile([-1.0 if step.code == codes.ATTEND else 1.0, 1.0], LANES // 2))
        if self.sides == 1:
            return packed(step.weight)
        positive, negative = np.maximum(step.weight, 0), np.minimum(step.weight, 0)
        return packed(np.kron(positive, np.eye(2)) + np.kron(negative, 1 - np.eye(2)))


class Machine:
    """One thread's memory for some code, and the operations that point into it."""

    def __init__(self, code: Code, table: Table, nodes: int) -> None:
        self.code, self.table, self._nodes = code, table, nodes
        self._memory: dict[Value, Floats] = {}
        self.frame = record(FRAME, reach=table.reach, looped=table.looped, symbols=table.step.shape[1])
        self.frame["row"][0] = np.arange(NODES)
        operations = [self._operation(*pair) for pair in zip(code.steps, code.weights, strict=True)]
        self.ops = np.array(operations, dtype=OPERATION)

    @property
    def cost(self) -> int:
        """The work of one pass in which every node has changed."""
        return 8 * self._nodes + int((self.ops["cost"] * np.where(self.ops["single"], 1, self._nodes)).sum())

    def address(self, value: Value) -> int:
        return self.operand(value)[0]

    def operand(self, value: Value) -> tuple[int, int, int]:
        sides, table = self.code.sides, self.table
        if value.constant is not None:
            return self.code.constants[value].ctypes.data, 0, 0
        if value in table.columns:
            return table.rows.ctypes.data + table.rows.itemsize * sides * table.columns[value], table.rows.strides[0], 1
        if value not in self._memory:
            self._memory[value] = buffer(1 if value.single else self._nodes, padded(sides * value.width, LINE) + LANES)
        return self._memory[value].ctypes.data, self._memory[value].strides[0], 0

    def _operation(self, step: Step, weight: Floats) -> Record:
        sides = self.code.sides
        op = record(OPERATION, code=step.code, slope=step.slope, weight=weight.ctypes.data, pooled=step.pooled)
        op["hops"], op["single"], op["itself"] = step.out.hops, step.out.single, step.code in (codes.GCN, codes.ATTEND)
        op["inputs"], op["width"] = sides * step.x.width, sides * step.start.width
        for name, value in zip(OPERANDS, (step.out, *step.reads), strict=False):
            op[name] = self.operand(value)
        op["out"][0] += weight.itemsize * sides * step.column
        if step.code == codes.ATTEND and sides == 1:
            op["inputs"] = step.scores[0].width
        elif step.code == codes.ATTEND:
            op["code"], op["slope"] = codes.EXTREME, 1.0
        op["cost"] = self._cost(op)
        return op

    def _cost(self, op: Record) -> int:
        code, vectors = op["code"], padded(op["width"]) // LANES
        senders = self._nodes if op["pooled"] else 1 + self.code.degree // 2
        if code == codes.AFFINE:
            return 6 + vectors * (4 + op["inputs"] * 3 // 2)
        if code > codes.ADD:
            return 10 * op["width"]
        if code == codes.ATTEND:
            return senders * (20 * op["inputs"] + 2 * vectors)
        return 6 + vectors * (2 if code == codes.ADD else 2 + 2 * senders)
