"""The `explain.graph` section: which graphs an explanation may be."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    ConfigDict,
    Discriminator,
    Field,
    PlainValidator,
    Tag,
    WithJsonSchema,
    model_validator,
)

from gnnx.spec import limits
from gnnx.spec.fields import (
    DISTINCT,
    LIST,
    ONE_OR_MORE,
    WHOLE,
    WORD,
    Count,
    File,
    Flag,
    Name,
    Positive,
    Real,
    Section,
    Short,
    by_shape,
    check_order,
    is_list,
    to_whole,
)
from gnnx.spec.near import NearSpec
from gnnx.spec.wording import shown, suggestion

FeatureKind = Literal["one-hot", "constant", "binary", "integer", "continuous"]
Size = Annotated[int, Field(ge=1, le=limits.NODES), WHOLE]
Bound = Annotated[
    Annotated[Real, WORD] | Annotated[tuple[Real, ...], Field(min_length=1), LIST],
    by_shape("expected a number, or a list with one for each column"),
]
CAP_RULES = ("valence", "observed")
CAP_SCHEMA = {"anyOf": [{"type": "integer", "minimum": 0}, {"enum": list(CAP_RULES)}]}


def to_cap(value: Any) -> Any:
    if isinstance(value, str) and value[:1].isalpha():
        if value not in CAP_RULES:
            raise ValueError(f"{shown(value)} is neither a number nor a rule; {suggestion(value, CAP_RULES)}")
        return value
    if not 0 <= (cap := to_whole(value)) <= limits.COUNT:
        raise ValueError(f"must be between 0 and {limits.COUNT:,}, not {shown(value)}")
    return cap


Cap = Annotated[int | Literal["valence", "observed"], PlainValidator(to_cap), WithJsonSchema(CAP_SCHEMA)]


class SizeRange(Section):
    """Every size from `min` to `max`."""

    min: Size = Field(default=1, description="The smallest size.")
    max: Size = Field(description="The largest size.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        check_order(self.min, self.max)
        return self


def list_sizes(value: Any) -> Any:
    if isinstance(value, Mapping):
        sizes = SizeRange.model_validate(value)
        return tuple(range(sizes.min, sizes.max + 1))
    return value if is_list(value) else (value,)


Sizes = Annotated[
    tuple[Size, ...],
    Field(min_length=1),
    DISTINCT,
    AfterValidator(lambda sizes: tuple(sorted(sizes))),
    Short(list_sizes, lambda many: {"anyOf": [many["items"], SizeRange.model_json_schema()]}),
]


class CountRange(Section):
    """The least and the most of something. A number alone means exactly that many."""

    short_form = {"type": "integer", "minimum": 0}  # noqa: RUF012

    min: Count = Field(default=0, description="At least this many.")
    max: Count | None = Field(default=None, description="At most this many.")

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"min": to_whole(data), "max": to_whole(data)} if isinstance(data, str | int) else data

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        check_order(self.min, self.max)
        return self


class FeaturesSpec(Section):
    """The features that a node may have. The kind alone will do."""

    short_form = {"enum": list(get_args(FeatureKind))}  # noqa: RUF012

    kind: FeatureKind = Field(description="`one-hot`, `constant`, `binary`, `integer` or `continuous`.")
    min: Bound | None = Field(default=None, description="The lower bound: a number, or one for each column.")
    max: Bound | None = Field(default=None, description="The upper bound: a number, or one for each column.")

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"kind": data} if isinstance(data, str) else data


class GraphPattern(Section):
    """A pattern written as results write a graph."""

    node_types: Annotated[tuple[Name, ...], Field(min_length=1, max_length=limits.NODES)] | None = Field(
        default=None, description="The type of each node. Needed if the graphs have node types."
    )
    edges: tuple[Annotated[tuple[Count, ...], Field(min_length=2, max_length=2)], ...] = Field(
        description="Pairs of nodes, counted from 0. Direction is ignored."
    )
    edge_types: tuple[Name, ...] | None = Field(
        default=None, description="As in a result, beside `edges`. Matching ignores them."
    )
    features: tuple[tuple[Real, ...], ...] | None = Field(
        default=None, description="One row for each node, as in a result. Only the number of rows is used."
    )
    directed: Flag = Field(
        default=False, description="As in a result, so that one can be pasted. It does not affect matching."
    )
    smiles: Name | None = Field(default=None, description="As in a result. The nodes and edges are what is matched.")
    inputs: dict[str, Any] | None = Field(default=None, description="As in a result, and ignored.")
    fragment: Flag | None = Field(default=None, description="As in a result, and ignored.")

    @property
    def size(self) -> int:
        """The number of nodes."""
        return len(self.node_types or self.features or ()) or 1 + max(map(max, self.edges), default=0)

    @model_validator(mode="after")
    def _edges_fit(self) -> Self:
        if self.size > limits.NODES:
            raise ValueError(f"a pattern has at most {limits.NODES} nodes, not {self.size}")
        for edge in self.edges:
            if max(edge) >= self.size:
                raise ValueError(f"edge {list(edge)} names a node that is not there; nodes run 0 to {self.size - 1}")
        return self


class RunPattern(Section):
    """A substructure that an LRP run found."""

    run: File = Field(description="The folder of the LRP run.")
    target: Name | None = Field(default=None, description="The class whose ranking to read.")
    rank: Positive = Field(default=1, description="The substructure's rank, from 1.")


class SmartsPattern(Section):
    """A pattern that RDKit matches, where the graphs are molecules."""

    smarts: Name = Field(description="A SMARTS query, as `[O,N]~O`.")


PatternSpec = str | GraphPattern | RunPattern | SmartsPattern


def pattern_tag(value: Any) -> str | None:
    if isinstance(value, Mapping) and "smarts" in value:
        return "<smarts>"
    if isinstance(value, Mapping):
        return "<run>" if value.keys() & RunPattern.model_fields.keys() else "<graph>"
    tags = (str, "<smiles>"), (GraphPattern, "<graph>"), (RunPattern, "<run>"), (SmartsPattern, "<smarts>")
    return next((tag for kind, tag in tags if isinstance(value, kind)), None)


Patterns = Annotated[
    tuple[
        Annotated[
            Annotated[str, Field(min_length=1), Tag("<smiles>")]
            | Annotated[GraphPattern, Tag("<graph>")]
            | Annotated[RunPattern, Tag("<run>")]
            | Annotated[SmartsPattern, Tag("<smarts>")],
            Discriminator(
                pattern_tag,
                custom_error_type="expected",
                custom_error_message='expected a SMILES string (in quotes, if it starts with "["), '
                "{smarts}, {node_types, edges} or {run, target, rank}",
            ),
        ],
        ...,
    ],
    Field(max_length=limits.PATTERNS),
    ONE_OR_MORE,
]


class EnvironmentsSpec(Section):
    """Every node's environment must occur in the dataset. `observed` alone takes the defaults."""

    short_form = {"enum": ["observed"]}  # noqa: RUF012

    min_graphs: Positive = Field(default=1, description="In how many of the dataset's graphs it must occur.")
    radius: Annotated[int, Field(ge=0, le=1), WHOLE] = Field(
        default=1, description="1 for a node with its edges and neighbours, 0 for nodes and edges one by one."
    )

    @classmethod
    def expand(cls, data: Any) -> Any:
        if isinstance(data, str) and data != "observed":
            raise ValueError(f"expected observed or {{min_graphs, radius}}, not {shown(data)}")
        return {} if isinstance(data, str) else data


Rings = Annotated[
    Annotated[Literal["observed", "any"], WORD]
    | Annotated[tuple[Annotated[int, Field(ge=3, le=limits.NODES), WHOLE], ...], DISTINCT, LIST],
    by_shape("expected observed, any, or a list of ring sizes"),
]


class GraphSpec(NearSpec):
    """The graphs that an explanation may be."""

    model_config = ConfigDict(
        json_schema_extra={"anyOf": [{"required": [key]} for key in ("nodes", "near", "scaffold")]}
    )

    nodes: Sizes = Field(
        default=(),
        description="A size, a list, or `{min, max}`: one explanation for each target and size. Needed unless there "
        "is `near` or `scaffold`.",
    )
    features: FeaturesSpec | None = Field(
        default=None, description="`one-hot`, `constant`, or `{kind, min, max}`. Default: what the dataset has."
    )
    undirected: Flag = Field(default=True, description="If false, an edge [u, v] carries only u's message to v.")
    connected: Flag = Field(
        default=True, description="Whether the graph must be connected (weakly, if it is directed)."
    )
    self_loops: Flag = Field(default=False, description="Whether loops are allowed. A loop is one edge.")
    max_degree: Annotated[
        dict[Name, Cap],
        Short(lambda value: value if isinstance(value, Mapping) else {"default": value}, lambda _: CAP_SCHEMA),
    ] = Field(
        default_factory=dict,
        description="The most distinct other neighbours: a number, `valence`, `observed` (the dataset's maximum for "
        "each type), or a map of those by type, with `default` for the rest.",
    )
    edges: CountRange = Field(default_factory=CountRange, description="`{min, max}` of the number of edges.")
    counts: dict[Name, CountRange] = Field(
        default_factory=dict, description="`{min, max}` of the nodes of each type, as `{Br: {max: 0}}`."
    )
    require: Patterns = Field(
        default=(),
        description="Subgraphs that must occur: SMILES strings, graphs as results write them, or "
        "`{run, target, rank}`, all matched by node type, ignoring bond orders and direction; or `{smarts}`.",
    )
    forbid: Patterns = Field(default=(), description="Subgraphs that must not occur, written as for `require`.")
    environments: EnvironmentsSpec | None = Field(
        default=None,
        description="`observed`, or `{min_graphs, radius}`: build only from what the dataset holds. Default: "
        "`observed` where `dataset.features` is `pyg`, `ogb` or a function, but for `near` and `scaffold`.",
    )
    rings: Rings | None = Field(
        default=None,
        description="`observed` ring systems, a list of ring sizes (`[]` for trees), or `any`. The default follows "
        "that of `environments`.",
    )

    @classmethod
    def expand(cls, data: Any) -> Any:
        derived = isinstance(data, dict) and data.keys() & {"near", "scaffold"}
        return {"connected": False, **data} if derived else data

    @property
    def sizes(self) -> tuple[int, ...]:
        """The sizes to explain, ascending."""
        return self.nodes
