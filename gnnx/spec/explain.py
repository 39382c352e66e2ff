"""The `explain` section."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Discriminator, Field, Tag

from gnnx.spec import limits
from gnnx.spec.fields import (
    DISTINCT,
    LIST,
    MAP,
    NAME_SCHEMA,
    ONE_OR_MORE,
    REAL,
    WHOLE,
    WORD,
    Count,
    Flag,
    Name,
    Names,
    NonNegative,
    Real,
    Seconds,
    Section,
    Seed,
    Short,
    by_shape,
    is_list,
)
from gnnx.spec.graph import GraphSpec
from gnnx.spec.model import known_device

TYPES = ("mip", "search", "auto", "lrp")

DIRECTIONS = ("highest", "lowest")
"""The targets of a regression."""

Top = Annotated[int, Field(ge=1, le=limits.TOP), WHOLE]
Target = Annotated[
    Annotated[Literal["all"], WORD] | Annotated[Names, LIST],
    by_shape("expected a class name, a list of them, or all"),
    Short(lambda value: value if is_list(value) or value == "all" else (value,), lambda _: NAME_SCHEMA),
]
Objective = Annotated[
    Annotated[Literal["margin", "logit"], WORD]
    | Annotated[tuple[Real, ...], Field(min_length=1), LIST]
    | Annotated[dict[Name, Real], Field(min_length=1), MAP],
    by_shape("expected margin, logit, or a weight for each class"),
]
TARGET = "A class name, a list of them, or `all`. A number is read as a name, never as a position."


class SolverSpec(Section):
    """How to solve."""

    name: Literal["highs", "cbc", "scip", "gurobi"] = Field(
        default="highs", description="The MILP solver: `highs`, `cbc`, `scip` or `gurobi`. Not for `type: search`."
    )
    time_limit: Seconds = Field(
        default=600.0,
        description="For each explanation, warm start and building included: seconds, or `90s`, `10m`, `6h`.",
    )
    gap: NonNegative = Field(default=0.0, description="Stop once the bound is within this share of the best value.")
    threads: Annotated[int, Field(ge=1, le=limits.THREADS), WHOLE] | None = Field(
        default=None, description="How many threads to use. Search takes all cores by default."
    )
    device: Annotated[str, AfterValidator(known_device)] = Field(
        default="cpu",
        description="Where search runs a `model.module`, named as `model.train.device` is.",
    )
    formulation: Literal["auto", "textbook"] = Field(
        default="auto",
        description="`auto`, the tuned MILP, or `textbook`, the paper's own. `textbook` is not for `search`.",
    )
    start: Literal["search", "path", "dataset", "none"] = Field(
        default="search",
        description="The first graph: `search`, `path` (the default for `textbook`), `dataset` or `none`.",
    )

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"start": "path", **data} if isinstance(data, dict) and data.get("formulation") == "textbook" else data


class RegulariseSpec(Section):
    """Penalties that are subtracted from the objective."""

    edges: Real = Field(default=0.0, description="The cost of each edge.")
    embedding: NonNegative = Field(
        default=0.0, description="The cost of the L1 distance to the class's mean embedding."
    )


class GraphExplainSpec(Section):
    """Find the allowed graph that the network most prefers for a class, and prove it."""

    type: Literal["mip", "search", "auto"] = Field(
        description="`mip` solves MILPs, `search` searches exactly, and `auto` takes whichever should prove it first."
    )
    target: Target | None = Field(
        default=None,
        description=f"{TARGET} For a regression, `highest` or `lowest`. Default: `all`, but with `near` any class "
        "other than the source's.",
    )
    graph: GraphSpec = Field(description="The graphs that an explanation may be.")
    top: Top = Field(default=1, description="The best k graphs, no two isomorphic. Needs discrete features.")
    objective: Objective = Field(
        default="margin",
        description="`margin` (the target's logit minus the largest other), `logit`, or a weight for each class: "
        "a map by name, or a list in the order of the logits.",
    )
    regularise: RegulariseSpec | None = Field(
        default=None, description="Penalties that are subtracted from the objective."
    )
    seeds: Annotated[tuple[Seed, ...], Field(min_length=1, max_length=limits.SEEDS), DISTINCT] | None = Field(
        default=None, description="Train and explain once for each of these seeds."
    )
    solver: SolverSpec = Field(default_factory=SolverSpec, description="How to solve.")

    @classmethod
    def expand(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        graph = data.get("graph")
        near = graph.get("near") if isinstance(graph, Mapping) else getattr(graph, "near", None)
        return {"target": "all", **data} if near is None else data

    @property
    def sizes(self) -> tuple[int, ...]:
        """The sizes to explain, ascending."""
        return self.graph.sizes


class LrpExplainSpec(Section):
    """Find the parts of the real graphs that drive each class, with Local Relational Pooling."""

    type: Literal["lrp"] = Field(description="`lrp` takes apart a model made of `lrp` layers.")
    target: Target = Field(default="all", description=TARGET)
    top: Top = Field(default=9, description="How many substructures and parts to rank: the paper's m.")
    locate: Annotated[tuple[Count, ...], DISTINCT, ONE_OR_MORE] = Field(
        default=(), description="The graphs to take apart, by their position in the file, from 0."
    )
    rank_by: Literal["contrast", "loss"] = Field(
        default="contrast", description="`contrast`, or the paper's `loss`. Both are always reported."
    )
    by_bond: Flag | None = Field(
        default=None,
        description="Tell substructures apart by their edge labels. Default: true for molecules whose bonds the model "
        "reads, else false.",
    )
    gamma: Annotated[float, Field(gt=0), REAL] = Field(
        default=100.0, description="The paper's γ, which scales a part's loss."
    )
    sample: Annotated[int, Field(ge=1, le=limits.SAMPLE), WHOLE] | None = Field(
        default=None,
        description="Draw this many paths for each node instead of listing all. Results are then estimates.",
    )


def explain_tag(value: Any) -> str:
    """A wrong `type` is reported beside the errors of the kind of section that the other keys suggest."""
    if not isinstance(value, Mapping):
        return "<lrp>" if isinstance(value, LrpExplainSpec) else "<graph>"
    if value.get("type") in TYPES:
        return "<lrp>" if value["type"] == "lrp" else "<graph>"
    return "<graph>" if value.keys() - LrpExplainSpec.model_fields.keys() else "<lrp>"


ExplainSpec = Annotated[
    Annotated[GraphExplainSpec, Tag("<graph>")] | Annotated[LrpExplainSpec, Tag("<lrp>")], Discriminator(explain_tag)
]
