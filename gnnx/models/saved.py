"""A module as a weights file shows it."""

import re
from dataclasses import dataclass, field
from itertools import takewhile

from gnnx.graphs.graph import Floats

Arrays = dict[str, Floats]

MAX_LISTED = 24

_MATRIX = {  # the tensor whose shape gives a kind's output and input widths
    "sage": "lin_l.weight",
    "graph_conv": "lin_rel.weight",
    "gcn": "lin.weight",
    "gat": "lin.weight",
    "dense": "weight",
    "norm": "running_mean",
    "prelu": "weight",
}


@dataclass(frozen=True, eq=False)
class SavedStep:
    """A Linear of a GIN's MLP, and what stands between it and the next.

    Only a `Sequential` numbers the modules that have no weights. `early` and `late` say whether it has one before the
    norm (or, with no norm, at all) and one after it, and are None where the names do not show that.
    """

    linear: "SavedModule"
    norm: "SavedModule | None" = None
    prelu: "SavedModule | None" = None
    early: bool | None = None
    late: bool | None = None

    @property
    def has_no_activation(self) -> bool:
        """Whether the names prove it."""
        return self.early is False and (self.norm is None or self.late is False)


@dataclass(frozen=True, eq=False)
class SavedModule:
    """`readings` has the tensors under today's names and layouts, for each kind that the module could be.

    Without a reading, `trouble` says why. A Linear with no bias that is called `x.lin` may be a GCN called `x`,
    so it has both `names`. A GIN has an `mlp`, and may have an `edge_encoder` of its own.
    """

    names: tuple[str, ...]
    readings: dict[str, Arrays] = field(default_factory=dict)
    trouble: str = ""
    mlp: tuple[SavedStep, ...] = ()
    edge_encoder: "SavedModule | None" = None

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def family(self) -> str:
        """The name with its numbers blanked. Only within a family do names give an order."""
        return re.sub(r"[0-9]+", "#", self.name)

    @property
    def numbers(self) -> list[str]:
        return re.findall(r"[0-9]+", self.name)

    @property
    def is_layer(self) -> bool:
        return not self.readings.keys() & {"norm", "prelu"}

    @property
    def edge_dim(self) -> int:
        """The columns that a GINEConv's own Linear takes, or 0."""
        weight = self.readings.get("gine", {}).get("lin.weight")
        return 0 if weight is None else weight.shape[1]

    def name_as(self, kind: str) -> str:
        return self.names[-1] if kind == "dense" else self.name

    def nearness(self, other: "SavedModule") -> int:
        """How many leading parts the two names share."""
        parts = zip(self.name.split("."), other.name.split("."), strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], parts)))

    def widths(self, kind: str) -> tuple[int, int]:
        """Of its input and its output. A single table takes one-hot rows, and several take a column each."""
        if self.mlp:
            return self.mlp[0].linear.widths("dense")[0], self.mlp[-1].linear.widths("dense")[1]
        if kind == "embedding":
            first, *others = self.readings[kind].values()
            return 1 + len(others) if others else len(first), first.shape[1]
        matrix = self.readings[kind][_MATRIX[kind]]
        return matrix.shape[-1], matrix.shape[0]

    def __str__(self) -> str:
        kinds = [self._as(kind) for kind in self.readings if kind != "gine" or "gin" not in self.readings]
        return f"{self.name} ({' or '.join(kinds) or self.trouble})"

    def _as(self, kind: str) -> str:
        inputs, width = self.widths(kind)
        if kind == "embedding":
            return f"embedding {width} of {', '.join(str(len(t)) for t in self.readings[kind].values())} rows"
        if kind == "sage" and "lin_r.weight" not in self.readings[kind]:
            return f"sage {inputs}→{width} with no root weight"
        prelu = "PReLU" if width == 1 else f"PReLU {width}, or a norm that is not supported"
        return {"norm": f"batch norm {width}", "prelu": prelu}.get(kind, f"{kind} {inputs}→{width}")


def natural(name: str) -> list[tuple[int, str]]:
    """A sorting key that puts conv2 before conv10."""
    pieces = re.split(r"([0-9]+)", name)
    return [(len(piece.lstrip("0")), piece.lstrip("0")) if i % 2 else (0, piece) for i, piece in enumerate(pieces)]


def in_natural_order(modules: list[SavedModule]) -> list[SavedModule]:
    return sorted(modules, key=lambda module: natural(module.name))


def listed(modules: list[SavedModule]) -> str:
    lines = [str(module) for module in modules[:MAX_LISTED]]
    more = [f"and {len(modules) - MAX_LISTED} more"] if len(modules) > MAX_LISTED else []
    return "".join(f"\n  {line}" for line in lines + more)


def summed_tables(tables: list[SavedModule], names: tuple[str, ...]) -> SavedModule | None:
    """One embedding of these modules, a column each, if all could be its tables."""
    weights = [table.readings.get("embedding", {}).get("0.weight") for table in tables]
    arrays = {f"{column}.weight": weight for column, weight in enumerate(weights) if weight is not None}
    if len(arrays) < len(tables) or len({weight.shape[1] for weight in arrays.values()}) != 1:
        return None
    return SavedModule(names, {"embedding": arrays})
