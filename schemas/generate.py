"""`python -m schemas.generate` rewrites the JSON Schema and the tables of docs/spec.md from the spec's models."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from pydantic.fields import FieldInfo

from gnnx.spec import dataset, expect, explain, graph, limits, model, near, root
from gnnx.spec.fields import Section
from gnnx.spec.schema import json_schema

SCHEMA = Path(__file__).with_name("gnnx.schema.json")
REFERENCE = SCHEMA.parents[1] / "docs" / "spec.md"
TABLE = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)

SECTIONS: dict[str, type[Section]] = {
    name: value
    for module in (root, dataset, model, explain, graph, near, expect)
    for name, value in vars(module).items()
    if isinstance(value, type) and issubclass(value, Section) and value.__module__ == module.__name__
}
LIMITS = {
    "Bytes in a file": limits.FILE_BYTES,
    "Levels of nesting": limits.NESTING,
    "Keys and values, with aliases expanded": limits.VALUES,
    "Characters in a value": limits.TEXT,
    "Errors reported for a file": limits.ERRORS,
    "Names in `classes`, `node_types`, `keep` or `target`": limits.NAMES,
    "Layers": limits.LAYERS,
    "A layer's width": limits.WIDTH,
    "`heads`": limits.HEADS,
    "`depth`": limits.DEPTH,
    "`epochs`": limits.EPOCHS,
    "`folds`": limits.FOLDS,
    "`nodes`, and the nodes of a pattern": limits.NODES,
    "Patterns in `require` or `forbid`": limits.PATTERNS,
    "`top`": limits.TOP,
    "Entries in `seeds`": limits.SEEDS,
    "A seed": limits.SEED,
    "`threads`": limits.THREADS,
    "`time_limit`, in seconds": limits.SECONDS,
    "`sample`": limits.SAMPLE,
    "Any other whole number": limits.COUNT,
}


def table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ("---",) * len(header), *rows))


def default_of(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default_factory or field.default in (None, ()):
        return ""
    return f"`{field.default:g}`" if isinstance(field.default, float) else f"`{str(field.default).lower()}`"


def own_fields(section: type[Section]) -> dict[str, FieldInfo]:
    """A section's fields by their key in a spec, less those that it inherits or leaves to its subclasses."""
    return {
        field.alias or name: field
        for name, field in section.model_fields.items()
        if name in vars(section).get("__annotations__", {}) and (field.description or not section.__subclasses__())
    }


def render(name: str) -> str:
    if name == "limits":
        return table(("What", "At most"), ((what, f"{limit:,}") for what, limit in LIMITS.items()))
    if name == "layers":
        layers = [(section.kind, section) for section in SECTIONS.values() if hasattr(section, "kind")]
        return table(
            ("Layer", "Key", "Default", "Meaning"),
            (
                (f"`{kind}`" * (key == kind), f"`{key}`", default_of(field), str(field.description))
                for kind, section in layers
                for key, field in own_fields(section).items()
            ),
        )
    fields = own_fields(SECTIONS[name]).items()
    return table(("Key", "Default", "Meaning"), ((f"`{k}`", default_of(f), str(f.description)) for k, f in fields))


def generated() -> dict[Path, str]:
    """What each file should hold."""
    page = TABLE.sub(lambda match: match[1] + render(match[2]) + match[3], REFERENCE.read_text(encoding="utf-8"))
    return {SCHEMA: json.dumps(json_schema(), indent=2) + "\n", REFERENCE: page}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
