"""Tabulates all that a node computes from its own label and the multiset of its in-neighbours' labels.

That is the first convolution and the next one's matrix products, which are most of a shallow network's arithmetic.
A second table gives the exact range of each column where some of the labels are still wildcards: the range for a
wildcard is the hull of the ranges for the labels that it stands for.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gnnx.engines.search.bits import GRAPH, NODES, everyone
from gnnx.engines.search.forward import Pass, forward
from gnnx.engines.search.machine import Code, Lookup, Machine
from gnnx.engines.search.rules import Rules
from gnnx.engines.search.steps import Instruction, Register
from gnnx.engines.search.topologies import SLICE
from gnnx.engines.search.vectors import LINE, buffer, get, padded
from gnnx.graphs.graph import Floats, Ints
from gnnx.jit import Record, kernel, record

TABLE_LIMIT = 48_000_000  # numbers held in a problem's tables


class Multisets(NamedTuple):
    """A table being filled: each multiset's symbol counts, its number with one more of a symbol, and the rows."""

    counts: Ints
    step: Ints
    rows: Floats


def multisets(symbols: int, most: int) -> tuple[Ints, Ints]:
    """The symbol counts of every multiset up to a size, and the number of each with one more of a symbol.

    A multiset's number is the combinatorial rank of its running counts, which grows if a symbol gives way to an
    earlier one.
    """
    counts = np.zeros((math.comb(symbols + most, most), symbols), dtype=np.int64)
    step = np.zeros_like(counts)
    ways = np.array([[math.comb(total + s, s) for s in range(symbols)] for total in range(most)], dtype=np.int64)
    first = 0
    for size in range(most):
        level = np.arange(first, math.comb(symbols + size, size))
        gains = ways[counts[level].cumsum(axis=1), np.arange(symbols)]
        step[level] = level[:, None] + gains[:, ::-1].cumsum(axis=1)[:, ::-1]
        for symbol in range(symbols):
            counts[step[level, symbol]] = counts[level]
            counts[step[level, symbol], symbol] += 1
        first += len(level)
    return counts, step


@kernel
def _fill(star: Record, run: Pass, points: Multisets, copies: Ints, first: int, end: int) -> None:
    """Run each row's neighbourhood as a star around node 0, and copy out (address, stride, tabled, column, width)."""
    frame, counts, labels = run.frame, points.counts, points.counts.shape[1]
    for row in range(first, end):
        frame.changed = 1
        if row == first or row % labels == 0:
            star.nodes = 1
            for label in range(labels):
                for _ in range(counts[row // labels, label]):
                    star.label[star.nodes] = label
                    star.nodes += 1
            frame.changed = everyone(star.nodes)
            star.ins[0] = frame.changed & ~1
        star.label[0] = row % labels
        forward(star, run)
        for copy in range(len(copies)):
            address = copies[copy, 0] + copies[copy, 1] * frame.row[copies[copy, 2], 0]
            for column in range(copies[copy, 4]):
                points.rows[row, copies[copy, 3] + column] = get(address, column)


@kernel
def _enclose(points: Multisets, ranges: Multisets, spans: Ints, first: int, end: int) -> None:
    """Fill the ranges of multisets `end - 1` down to `first`, each from those with one wildcard fewer."""
    counts, step, boxes = ranges.counts, ranges.step, ranges.rows
    labels, symbols, width = points.step.shape[1], step.shape[1], points.rows.shape[1]
    for multiset in range(end - 1, first - 1, -1):
        wildcard, others = -1, 0
        for symbol in range(labels, symbols):
            if wildcard < 0 and counts[multiset, symbol]:
                wildcard = symbol
        for symbol in range(symbols):
            for _ in range(counts[multiset, symbol] - (symbol == wildcard)):
                others = step[others, symbol] if wildcard >= 0 else points.step[others, symbol]
        for own in range(symbols):
            row = multiset * symbols + own
            if own < labels and wildcard < 0:
                for column in range(width):
                    boxes[row, 2 * column] = boxes[row, 2 * column + 1] = points.rows[others * labels + own, column]
                continue
            for label in range(spans[(wildcard if own < labels else own) - labels]):
                case = step[others, label] * symbols + own if own < labels else multiset * symbols + label
                sofar = row if label else case
                column = 0
                while column < 2 * width:
                    boxes[row, column] = min(boxes[sofar, column], boxes[case, column])
                    boxes[row, column + 1] = max(boxes[sofar, column + 1], boxes[case, column + 1])
                    column += 2


def _columns(registers: Sequence[Register]) -> tuple[dict[Register, int], int]:
    """Where each register starts in a table's row, and how wide that is."""
    *starts, width = np.cumsum([0, *(padded(register.width, LINE) for register in registers)]).tolist()
    return dict(zip(registers, starts, strict=True)), width


def _of_labels(register: Register) -> bool:
    return register.level == "node" and register.rows is not None


class Tabulation:
    """`points` and `boxes` exist once `fill` is exhausted. `rest` is the steps that are left to run."""

    def __init__(self, steps: Sequence[Instruction], rules: Rules) -> None:
        self._steps, self._rules = steps, rules
        # GCN reads its neighbours' degrees. Attention gives every node one loop, so it cannot count loops as others do.
        self._looped = any(step.out.hops == 1 and step.kind in ("sum", "mean", "max", "degree") for step in steps)
        barred = ("gcn", "attend") if self._looped and rules.space.self_loops else ("gcn",)
        tabled: dict[Register, Instruction] = {}
        for step in steps:
            at_hand = all(each in tabled or (each.rows is not None and each.level != "edge") for each in step.reads)
            if at_hand and step.out.level == "node" and step.out.hops == 1 and step.kind not in barred:
                tabled[step.out] = step
        self._split(tabled)
        if self._senders >= NODES or self.size > TABLE_LIMIT:
            self._split({})

    def _split(self, tabled: dict[Register, Instruction]) -> None:
        self._tabled, self.rest = list(tabled.values()), [step for step in self._steps if step.out not in tabled]
        self._senders = (self._rules.cap + (self._rules.space.self_loops and self._looped)) * bool(tabled)
        needed = dict.fromkeys(register.stored for step in self.rest for register in step.reads)
        self._columns, self._width = _columns([each for each in needed if each in tabled or _of_labels(each)])

    @property
    def size(self) -> int:
        """How many numbers the two tables and their indexes hold."""
        labels, symbols = self._rules.labels, self._rules.symbols
        points, boxes = (math.comb(count + self._senders, count) * count for count in (labels, symbols))
        return (points + 2 * boxes) * (self._width + 2)

    def fill(self) -> Iterator[None]:
        """Build the tables, pausing every so often."""
        rules, width = self._rules, self._width
        points, self.points = self._table(rules.labels, width)
        yield from self._fill_points(points)
        boxes, self.boxes = self._table(rules.symbols, 2 * width)
        spans, stride = np.array(rules.wildcards, dtype=np.int64), 1 + SLICE // (4 * (1 + width) * rules.symbols**2)
        for end in range(len(boxes.counts), 0, -stride):
            yield
            _enclose(points, boxes, spans, max(0, end - stride), end)

    def _table(self, symbols: int, width: int) -> tuple[Multisets, Lookup]:
        counts, step = multisets(symbols, self._senders)
        rows = buffer(counts.size, width)
        return Multisets(counts, step, rows), Lookup(rows, self._columns, step, bool(self._tabled), self._looped)

    def _fill_points(self, points: Multisets) -> Iterator[None]:
        read = [*self._columns, *(register for step in self._tabled for register in step.reads)]
        columns, width = _columns(list(dict.fromkeys(filter(_of_labels, read))))
        labels = Lookup(buffer(self._rules.labels, width), columns, np.zeros_like(points.counts[:1]))
        for register, column in columns.items():
            labels.rows[:, column : column + register.width] = register.rows
        machine = Machine(Code(self._tabled, 1, self._senders), labels, self._senders + 1)
        machine.run.ops["single"] = True
        places = [(*machine.operand(each)[:3], column, each.width) for each, column in self._columns.items()]
        star, copies = record(GRAPH), np.array(places, dtype=np.int64).reshape(-1, 5)
        stride = 1 + SLICE // machine.cost
        for first in range(0, len(points.rows), stride):
            yield
            _fill(star, machine.run, points, copies, first, min(first + stride, len(points.rows)))
