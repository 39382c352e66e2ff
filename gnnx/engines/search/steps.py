"""The steps that the compiled kernels run, each making one register from earlier ones. Imports no compiled code."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from gnnx.graphs.graph import Floats
from gnnx.network.activations import Activation, Rectifier
from gnnx.network.operations import Level

FAR = 1 << 20  # the hops of what has passed through a pool, and so depends on every node

Kind = Literal["affine", "add", "sum", "mean", "gcn", "max", "attend", "degree"]


@dataclass(frozen=True, eq=False)
class Register:
    """A row for each node or arc, or one for the graph. A node's row depends on the labels within `hops` of it.

    An arc counts as part of its target, and an edge's label as one hop from both its ends. `rows` is set where the
    register is known before the search: it has a row for each node label, or for each edge label, or is one constant.
    With `of`, the register holds nothing itself, and each arc reads that register at the node that is its `end`.
    """

    width: int
    level: Level
    hops: int = 0
    rows: Floats | None = None
    of: "Register | None" = None
    end: Literal["source", "target"] = "source"

    @classmethod
    def known(cls, rows: Floats, level: Level) -> "Register":
        return cls(rows.shape[1], level, int(level == "edge"), rows)

    @classmethod
    def constant(cls, row: Floats) -> "Register":
        return cls.known(row[None], "graph")

    @property
    def stored(self) -> "Register":
        return self.of or self

    @property
    def is_zero(self) -> bool:
        return self.level == "graph" and self.rows is not None and not self.rows.any()


@dataclass(frozen=True, eq=False)
class Instruction:
    """`out = function(start + term)`, where the term depends on `kind`:

    - `affine`: `x @ weight`. `add`: x. `degree`: the row of `weight` for the node's in-degree.
    - `sum`, `mean`, `gcn`, `max`: x aggregated over the node's in-neighbours or incoming arcs; or, where `out` is the
      graph's, over all nodes.
    - `attend`: x weighed by the attention that `scores` and `slope` give.
    """

    kind: Kind
    out: Register
    start: Register
    x: Register
    weight: Floats | None = None
    function: Activation | None = None
    scores: tuple[Register, ...] = ()
    slope: float = 1.0

    @property
    def reads(self) -> tuple[Register, ...]:
        return (self.start, self.x, *self.scores)

    @property
    def pools(self) -> bool:
        return self.out.level == "graph" and self.kind not in ("affine", "add")


def fused(steps: Sequence[Instruction], levels: Collection[Level], kept: Collection[Register]) -> list[Instruction]:
    """The steps, with each rectifier at these levels made part of the step before it, if nothing else reads that."""
    readers = Counter([*(register.stored for step in steps for register in step.reads), *kept])
    made: dict[Register, Instruction] = {}
    for step in steps:
        before = made.get(step.x)
        rectifies = isinstance(step.function, Rectifier) and step.kind == "add" and step.start.is_zero
        free = before is not None and before.function is None and before.kind != "attend" and readers[step.x] == 1
        if rectifies and free and step.out.level in levels:
            made[step.out] = replace(made.pop(step.x), out=step.out, function=step.function)
        else:
            made[step.out] = step
    return list(made.values())
