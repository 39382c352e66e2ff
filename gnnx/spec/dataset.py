"""The `dataset` section."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PlainValidator, ValidationInfo, WithJsonSchema

from gnnx.spec import limits
from gnnx.spec.fields import DISTINCT, LIST, MAP, File, Flag, Name, Names, Section, by_shape, is_list, to_path
from gnnx.spec.wording import nearest, shown

BUILT_IN_CLASSES: dict[str, tuple[str, ...]] = {
    "is-acyclic": ("cyclic", "acyclic"),
    "shapes": ("lollipop", "wheel", "grid", "star", "other"),
    "triangles": (),
    "mutag": ("nonmutagen", "mutagen"),
}
GENERATED = ("is-acyclic", "shapes", "triangles")
MUTAG_TYPES = ("C", "N", "O", "F", "I", "Cl", "Br")
MUTAG_BONDS = ("aromatic", "single", "double", "triple")
FEATURES = ("labels", "attributes", "degree", "pyg", "ogb")
LIBRARY_WIDTH = 9
CODE = r"(.+\.py|[\w.]+):[\w.]+"

Naming = Annotated[
    Annotated[Names, LIST] | Annotated[dict[Name, Name], Field(min_length=1, max_length=limits.NAMES), DISTINCT, MAP],
    by_shape("expected a list of names, or a map from the file's label to a name"),
]


def plain_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.+-]*", name):
        raise ValueError(f"{shown(name)} is not a dataset's name; give a file or a folder under 'path'")
    return name


def to_features(value: Any, info: ValidationInfo) -> str | tuple[str, ...]:
    if is_list(value):
        if sorted(map(str, value)) == ["attributes", "labels"]:
            return tuple(value)
        if len(value) == 1 and value[0] in FEATURES:
            return str(value[0])
        raise ValueError("a list of features is [attributes, labels] or [labels, attributes]")
    if value in FEATURES:
        return str(value)
    if isinstance(value, str) and re.fullmatch(CODE, value):
        source, _, name = value.rpartition(":")
        return f"{to_path(source, info) if source.endswith('.py') else source}:{name}"
    match = nearest(value, FEATURES) if isinstance(value, str) else None
    expected = f"expected {', '.join(FEATURES)}, [attributes, labels] or FILE.py:function"
    raise ValueError(f"unknown features {shown(value)}; {f'did you mean {match!r}?' if match else expected}")


NodeFeatures = Annotated[
    str | tuple[str, ...],
    PlainValidator(to_features),
    WithJsonSchema(
        {
            "anyOf": [
                {"enum": list(FEATURES)},
                {"type": "string", "pattern": f"^{CODE}$"},
                {"type": "array", "items": {"enum": list(FEATURES)}, "minItems": 1, "maxItems": 2, "uniqueItems": True},
            ]
        }
    ),
]


def names_of(naming: tuple[str, ...] | dict[str, str]) -> tuple[str, ...]:
    return tuple(naming.values()) if isinstance(naming, dict) else naming


class DatasetSpec(Section):
    """The graphs: a built-in dataset, one of the TU collection, your own file, or only the names of classes."""

    short_form = {"enum": list(BUILT_IN_CLASSES)}  # noqa: RUF012

    name: Annotated[Name, AfterValidator(plain_name)] | None = Field(
        default=None,
        description="`is-acyclic`, `shapes`, `triangles`, `mutag`, or a dataset of the TU Dortmund collection.",
    )
    path: File | None = Field(
        default=None,
        description="A TU folder or zip, a SMILES table, a `.smi` or SDF file, or JSON Lines of NetworkX node-link "
        "graphs. A single file may be gzipped.",
    )
    given: Flag | None = Field(
        default=None, description="The graphs are passed from Python, as `dataset=`. `gnnx.run` sets this itself."
    )
    classes: Naming | None = Field(
        default=None,
        description="A map from the file's label to a name, in the order of the logits, or a list that names the "
        "sorted labels. Default: the sorted labels as text.",
    )
    node_types: Naming | None = Field(
        default=None,
        description="The same for the one-hot input columns. Where the file's types are already names, a list gives "
        "the column order, and `other` catches the rest.",
    )
    edge_types: Naming | None = Field(default=None, description="The same for the edge labels.")
    smiles: Name | None = Field(default=None, description="The table's column of SMILES strings.")
    label: Name | None = Field(default=None, description="The table's column of labels, or the SDF property.")
    name_column: Name | None = Field(
        default=None, description="The table's column of compound names. Default: one called `name`, `id` or the like."
    )
    keep: Names | None = Field(default=None, description="Use only these classes.")
    task: Literal["classification", "regression"] = Field(
        default="classification",
        description="`classification` or `regression`. `triangles` is regression.",
    )
    features: NodeFeatures | None = Field(
        default=None,
        description="A node's input: `labels` (the default, where there are any), `attributes`, both in a list, or "
        "`degree`. For molecules also `pyg`, `ogb`, or `FILE.py:function`, from a SMILES string to a `Data`.",
    )
    edge_features: Literal["labels", "attributes", "none"] | None = Field(
        default=None,
        description="An edge's input, for a model that reads one: `labels` (the default, where there are any), "
        "`attributes` or `none`.",
    )
    hydrogens: Literal["none", "written", "all"] | None = Field(
        default=None,
        description="Which hydrogens are nodes, with element features: `none` (the default), `written` (those that "
        "RDKit keeps, such as `[H+]`) or `all`.",
    )

    @classmethod
    def expand(cls, data: Any) -> Any:
        if isinstance(data, str):
            if data not in BUILT_IN_CLASSES:
                match = nearest(data, BUILT_IN_CLASSES)
                hint = f"did you mean {match!r}?" if match else f"expected one of: {', '.join(BUILT_IN_CLASSES)}."
                raise ValueError(
                    f"unknown built-in dataset {shown(data)}; {hint} "
                    "Write {name: NAME} for one of the TU collection, or {path: PATH} for your own"
                )
            data = {"name": data}
        if isinstance(data, dict) and data.get("name") == "triangles":
            return {"task": "regression", **data}
        return data

    @property
    def has_graphs(self) -> bool:
        return self.name is not None or self.path is not None or bool(self.given)

    @property
    def code(self) -> str | None:
        """The function that `features` names, which runs only where code is allowed."""
        return self.features if isinstance(self.features, str) and self.features not in FEATURES else None

    @property
    def has_featuriser(self) -> bool:
        """Whether the rows come from `pyg`, `ogb` or a function."""
        return self.features in ("pyg", "ogb") or self.code is not None

    @property
    def all_classes(self) -> tuple[str, ...] | None:
        """The classes before `keep`, or None if only the data can tell."""
        return names_of(self.classes) if self.classes else BUILT_IN_CLASSES.get(self.name or "")

    @property
    def known_classes(self) -> tuple[str, ...] | None:
        """The classes after `keep`, or None if only the data can tell. Their order is not promised."""
        return self.keep or self.all_classes

    @property
    def known_types(self) -> tuple[str, ...] | None:
        """The node types: empty if there are none, None if only the data can tell."""
        if self.node_types:
            return names_of(self.node_types)
        if self.features in ("attributes", "degree") or self.name in GENERATED:
            return ()
        if self.name == "mutag":
            return MUTAG_TYPES
        return None if self.has_graphs or self.has_featuriser else ()

    @property
    def known_edge_types(self) -> tuple[str, ...] | None:
        """The same for the edge labels."""
        if self.edge_types:
            return names_of(self.edge_types)
        if self.name == "mutag":
            return MUTAG_BONDS
        return None if (self.has_graphs or self.has_featuriser) and self.name not in GENERATED else ()

    @property
    def known_width(self) -> int | None:
        """The number of input columns, or None if only the data or the weights can tell."""
        if self.features in ("pyg", "ogb"):
            return LIBRARY_WIDTH
        if self.features not in (None, "labels", "attributes"):
            return None
        return 1 if self.name in GENERATED else len(self.known_types or ()) or None
