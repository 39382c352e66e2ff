"""Tabulates all that a node computes from its own letter and the multiset of its senders' letters.

That is the first convolution and the next one's matrix products, which are most of a shallow network's arithmetic.
A second table gives the exact range of each column where some of the letters are still wildcards.
"""

import math
from collections.abc import Iterator

import numpy as np

from gnnx.engines.search import forward as codes
from gnnx.engines.search.bits import GRAPH, NODES, everyone
from gnnx.engines.search.forward import forward
from gnnx.engines.search.machine import Code, Machine, Table, held
from gnnx.engines.search.program import Program, Step
from gnnx.engines.search.rules import Rules
from gnnx.engines.search.size import TABLE_LIMIT
from gnnx.engines.search.topologies import SLICE
from gnnx.engines.search.vectors import LINE, buffer, get, padded
from gnnx.graphs.graph import Floats, Ints
from gnnx.jit import Record, Records, kernel, record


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
def _fill(
    star: Record,
    frame: Record,
    ops: Records,
    step: Ints,
    counts: Ints,
    copies: Ints,
    rows: Floats,
    first: int,
    end: int,
) -> None:
    """Run each row's neighbourhood as a star around node 0, and copy out (address, stride, tabled, column, width)."""
    letters = counts.shape[1]
    for row in range(first, end):
        frame.changed = 1
        if row == first or row % letters == 0:
            star.nodes = 1
            for letter in range(letters):
                for _ in range(counts[row // letters, letter]):
                    star.symbol[star.nodes] = letter
                    star.nodes += 1
            frame.changed = everyone(star.nodes)
            star.hears[0] = frame.changed & ~1
        star.symbol[0] = row % letters
        forward(star, frame, ops, step)
        for copy in range(len(copies)):
            address = copies[copy, 0] + copies[copy, 1] * frame.row[copies[copy, 2], 0]
            for column in range(copies[copy, 4]):
                rows[row, copies[copy, 3] + column] = get(address, column)


@kernel
def _enclose(
    points: Floats, point_step: Ints, boxes: Floats, step: Ints, counts: Ints, spans: Ints, first: int, end: int
) -> None:
    """Fill the ranges of multisets `end - 1` down to `first`, each from those with one wildcard fewer."""
    letters, symbols, width = point_step.shape[1], step.shape[1], points.shape[1]
    for multiset in range(end - 1, first - 1, -1):
        wildcard, others = -1, 0
        for symbol in range(letters, symbols):
            if wildcard < 0 and counts[multiset, symbol]:
                wildcard = symbol
        for symbol in range(symbols):
            for _ in range(counts[multiset, symbol] - (symbol == wildcard)):
                others = step[others, symbol] if wildcard >= 0 else point_step[others, symbol]
        for own in range(symbols):
            row = multiset * symbols + own
            if own < letters and wildcard < 0:
                for column in range(width):
                    boxes[row, 2 * column] = boxes[row, 2 * column + 1] = points[others * letters + own, column]
                continue
            for letter in range(spans[(wildcard if own < letters else own) - letters]):
                case = step[others, letter] * symbols + own if own < letters else multiset * symbols + letter
                sofar = row if letter else case
                column = 0
                while column < 2 * width:
                    boxes[row, column] = min(boxes[sofar, column], boxes[case, column])
                    boxes[row, column + 1] = max(boxes[sofar, column + 1], boxes[case, column + 1])
                    column += 2


class Tables:
    """`points` and `boxes` exist once `fill` is exhausted. `rest` is the part of the body left to run."""

    def __init__(self, program: Program, readout: list[Step], rules: Rules) -> None:
        self._program, self._rules = program, rules
        first = next((step.code for step in program.body if step.out.hops), codes.GCN)
        self._looped = first != codes.ATTEND
        self._senders = rules.cap + (rules.space.self_loops and self._looped)
        self._split(readout, reach=int(first != codes.GCN and self._senders < NODES))
        if self.size > TABLE_LIMIT:
            self._split(readout, reach=0)

    def _split(self, readout: list[Step], reach: int) -> None:
        body = self._program.body
        self._reach, self._senders = reach, self._senders * reach
        self._tabled = [step for step in body if step.out.hops <= reach]
        self.rest = [step for step in body if step.out.hops > reach]
        needed = {value for step in self.rest + readout for value in step.reads}
        kept = [value for value in (self._program.features, *(step.out for step in self._tabled)) if value in needed]
        *starts, self._width = np.cumsum([0, *(padded(value.width, LINE) for value in kept)]).tolist()
        self._columns = dict(zip(kept, starts, strict=True))

    @property
    def size(self) -> int:
        """How many numbers the two tables and their indexes hold."""
        letters, symbols = self._rules.letters, self._rules.symbols
        points, boxes = (math.comb(count + self._senders, count) * count for count in (letters, symbols))
        return (points + 2 * boxes) * (self._width + 2)

    def fill(self) -> Iterator[None]:
        """Build the tables, pausing every so often."""
        rules, width = self._rules, self._width
        counts, step = multisets(rules.letters, self._senders)
        self.points = Table(buffer(counts.size, width), self._columns, step, self._reach, self._looped)
        yield from self._fill_points(counts)
        counts, step = multisets(rules.symbols, self._senders)
        self.boxes = Table(buffer(counts.size, 2 * width), self._columns, step, self._reach, self._looped)
        spans, stride = np.array(rules.wildcards, dtype=np.int64), 1 + SLICE // (4 * width * rules.symbols**2)
        for end in range(len(counts), 0, -stride):
            yield
            _enclose(
                self.points.rows, self.points.step, self.boxes.rows, step, counts, spans, max(0, end - stride), end
            )

    def _fill_points(self, counts: Ints) -> Iterator[None]:
        letters = Table(held(self._rules.alphabet), {self._program.features: 0}, np.zeros_like(counts[:1]))
        machine = Machine(Code(self._tabled, 1, self._senders), letters, self._senders + 1)
        machine.ops["single"] = machine.ops["hops"]
        places = [(*machine.operand(value), column, value.width) for value, column in self._columns.items()]
        star, copies, stride = record(GRAPH), np.array(places, dtype=np.int64), 1 + SLICE // machine.cost
        for first in range(0, counts.size, stride):
            yield
            end = min(first + stride, counts.size)
            _fill(star, machine.frame, machine.ops, letters.step, counts, copies, self.points.rows, first, end)
