"""The keys of `explain.graph` that start from something real: a source and its edits, or a scaffold."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from gnnx.spec import limits
from gnnx.spec.fields import (
    DISTINCT,
    LIST,
    MAP,
    NUMBER,
    ONE_OR_MORE,
    WHOLE,
    WORD,
    Count,
    File,
    Flag,
    Name,
    Names,
    Positive,
    Real,
    Section,
    Short,
    by_shape,
    distinct,
    is_list,
)

MOST_EDITS = 64
SOURCE_NODES = 2048

EditKind = Literal["add-edge", "remove-edge", "retype", "add-node", "remove-node", "retype-edge"]
GRAPH_KINDS = ("add-edge", "remove-edge", "retype")
MOLECULE_KINDS = ("retype", "add-node", "remove-node", "retype-edge")

Smiles = Annotated[str, Field(min_length=1)]


class SourceGraph(Section):
    """A source written as results write a graph."""

    node_types: Annotated[tuple[Name, ...], Field(min_length=1, max_length=SOURCE_NODES)] | None = Field(
        default=None, description="The type of each node. Needed if the graphs have node types."
    )
    features: Annotated[tuple[tuple[Real, ...], ...], Field(min_length=1, max_length=SOURCE_NODES)] | None = Field(
        default=None, description="One row for each node, if the graphs have no node types."
    )
    edges: tuple[Annotated[tuple[Count, ...], Field(min_length=2, max_length=2)], ...] = Field(
        description="Pairs of nodes, counted from 0."
    )
    edge_types: tuple[Name, ...] | None = Field(
        default=None, description="The type of each edge. Needed if the network reads them."
    )
    directed: Flag = Field(default=False, description="Whether an edge [u, v] carries only u's message to v.")
    smiles: Name | None = Field(default=None, description="On a dataset of molecules, this is the source.")
    fragment: Flag = Field(default=False, description="As in a result, so that one can be pasted. It is not read.")
    inputs: dict[str, Any] | None = Field(default=None, description="Likewise.")

    @property
    def size(self) -> int:
        """The number of nodes."""
        return len(self.node_types or self.features or ()) or 1 + max(map(max, self.edges), default=0)

    @model_validator(mode="after")
    def _edges_fit(self) -> Self:
        if self.size > SOURCE_NODES:
            raise ValueError(f"a source has at most {SOURCE_NODES:,} nodes, not {self.size:,}")
        for edge in self.edges:
            if max(edge) >= self.size:
                raise ValueError(f"edge {list(edge)} names a node that is not there; nodes run 0 to {self.size - 1}")
        if self.edge_types is not None and len(self.edge_types) != len(self.edges):
            raise ValueError(f"has {len(self.edge_types)} edge_types for {len(self.edges)} edges")
        return self


def source_tag(value: Any) -> str | None:
    if isinstance(value, Mapping | SourceGraph):
        return "<graph>"
    if value is None or is_list(value):
        return None
    return "<smiles>" if isinstance(value, str) and not re.fullmatch(NUMBER, value) else "<position>"


def distinct_sources(sources: tuple[Any, ...]) -> tuple[Any, ...]:
    distinct([source for source in sources if not isinstance(source, SourceGraph)])
    return sources


SOURCE = 'a position in the file, a SMILES string (in quotes, if it starts with "["), or {node_types, edges}'
SourceSpec = Annotated[
    Annotated[Count, Tag("<position>")] | Annotated[Smiles, Tag("<smiles>")] | Annotated[SourceGraph, Tag("<graph>")],
    Discriminator(source_tag, custom_error_type="expected", custom_error_message=f"expected {SOURCE}"),
]
Sources = Annotated[
    Annotated[Literal["all"], WORD]
    | Annotated[tuple[SourceSpec, ...], Field(min_length=1), AfterValidator(distinct_sources), LIST],
    by_shape(f"expected all, or {SOURCE}"),
    Short(
        lambda value: value if is_list(value) or value == "all" else (value,),
        lambda _: {"type": ["integer", "string", "object"]},
    ),
]


class EditsSpec(Section):
    """How far from its source an explanation may be. A number alone is `max`."""

    short_form = {"type": "integer", "minimum": 0, "maximum": MOST_EDITS}  # noqa: RUF012

    max: Annotated[int, Field(ge=0, le=MOST_EDITS), WHOLE] = Field(description="The most edits.")
    kinds: Annotated[tuple[EditKind, ...], Field(min_length=1), DISTINCT, ONE_OR_MORE] | None = Field(
        default=None,
        description="For graphs: `add-edge`, `remove-edge` (the default is these two) and `retype`. For molecules: "
        "`retype`, `add-node`, `remove-node` and `retype-edge` (the default is all).",
    )
    elements: Annotated[Names, ONE_OR_MORE] | None = Field(
        default=None,
        description="What an atom may become, or be added as. Default: those in at least 1% of the dataset's "
        "molecules, but not hydrogen; for graphs, every node type.",
    )
    per_node: Count | None = Field(default=None, description="The most edge edits at one node.")
    stop: Literal["flip"] | None = Field(
        default=None, description="`flip` stops at the fewest edits that make the objective positive."
    )

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"max": data} if isinstance(data, str | int) else data


def listed(value: Any) -> Any:
    """One substituent alone is a list of one. No file's name starts as it does."""
    return (value,) if isinstance(value, str) and value.startswith(("*", "[*")) else value


def choices_tag(value: Any) -> str | None:
    return "<list>" if is_list(value) else "<word>" if isinstance(value, str | os.PathLike) else None


Fragments = Annotated[tuple[Smiles, ...], Field(min_length=1, max_length=limits.NAMES), LIST]
Choices = Annotated[
    Annotated[File, WORD] | Fragments,
    Discriminator(
        choices_tag, custom_error_type="expected", custom_error_message="expected a list of SMILES strings, or a file"
    ),
    Short(listed, lambda _: {"type": "string"}),
]
Substituents = Annotated[
    Annotated[File, WORD] | Fragments | Annotated[dict[Positive, Choices], Field(min_length=1), MAP],
    by_shape("expected a list of SMILES strings, a file with one a line, or a map from place to either"),
    Short(listed, lambda _: {"type": "string"}),
]


class NearSpec(Section):
    """The keys that replace `nodes`."""

    near: Sources | None = Field(
        default=None,
        description="The sources to edit: positions in the file, `all`, a SMILES string, or a graph as results write "
        "it. Other constraints then hold only if written, `connected` too.",
    )
    edits: EditsSpec | None = Field(default=None, description="How far from its source an explanation may be.")
    scaffold: Smiles | None = Field(
        default=None, description="A SMILES string with places to fill, marked `[*:1]`, `[*:2]` and so on."
    )
    substituents: Substituents | None = Field(
        default=None,
        description="What may fill the scaffold's places, as `*OC`: a list, a file with one a line, or a map from "
        "place to either.",
    )

    @property
    def derived(self) -> bool:
        """Whether the allowed graphs are made from a source or a scaffold, and so have no one size."""
        return self.near is not None or self.scaffold is not None
