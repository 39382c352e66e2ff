"""Specs from files and from Python, and back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from gnnx.errors import Key, SpecError, UsageError
from gnnx.spec import limits
from gnnx.spec.code import Unquoted, typed
from gnnx.spec.document import START, Document, Position, YamlError, read_document
from gnnx.spec.explain import GraphExplainSpec
from gnnx.spec.fields import Section
from gnnx.spec.inspection import inspect_spec
from gnnx.spec.model import KINDS
from gnnx.spec.overrides import apply_override
from gnnx.spec.root import Spec

Adapt = Callable[[Any], Any]
"""Changes a spec's data before it is checked."""


@dataclass(frozen=True, order=True)
class Diagnostic:
    """One error in a file. Lines and columns count from 1."""

    file: str
    line: int
    column: int
    message: str

    def __str__(self) -> str:
        text = f"{self.file}:{self.line}:{self.column}: {self.message}"
        return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


class InvalidSpecError(SpecError):
    """All the errors of a spec file, each with its position already."""


def read_file(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            return read_document(file.read(limits.FILE_BYTES + 1))
    except OSError as error:
        raise YamlError(START, f"cannot be read: {error.strerror}") from None


def check_file(
    path: Path, overrides: Sequence[str] = (), adapt: Adapt = lambda data: data
) -> tuple[Spec | None, list[Diagnostic]]:
    """The spec in a file if it is valid, and otherwise its errors in the file's order."""
    try:
        document = read_file(path)
    except YamlError as error:
        return None, [Diagnostic(str(path), *error.position, str(error))]
    root = document.root
    overridden: list[Key] = []
    for override in overrides:
        root, key = apply_override(root, override)
        overridden.append(key)
    spec, findings = inspect_spec(adapt(root.plain()), path.absolute().parent)
    errors: list[tuple[Position, str]] = list(document.repeats)
    for finding in findings:
        from_set = any(
            finding.key[: len(key)] == key or (finding.at_key and key[: len(finding.key)] == finding.key)
            for key in overridden
        )
        errors.append((root.locate(finding.key, at_key=finding.at_key), f"{finding}{' (from --set)' * from_set}"))
    errors.sort()
    if len(errors) > limits.ERRORS:
        errors[limits.ERRORS :] = [(errors[limits.ERRORS][0], f"stopped after {limits.ERRORS} errors")]
    return None if errors else spec, [Diagnostic(str(path), *position, message) for position, message in errors]


def load_spec(path: str | Path, overrides: Sequence[str] = (), adapt: Adapt = lambda data: data) -> Spec:
    """Read and check a spec file. Each override is `a.b.c=yaml`. Paths come out absolute."""
    path = Path(path)
    if not path.exists() or path.is_dir():
        raise UsageError(f"{path}: {'is a folder, not a spec file' if path.is_dir() else 'no such spec file'}")
    spec, diagnostics = check_file(path, overrides, adapt)
    if spec is None:
        raise InvalidSpecError("\n".join(map(str, diagnostics)))
    return spec


def parse_spec(data: Mapping[str, Any], base: Path) -> Spec:
    """Check a spec given as Python data. Its paths are relative to `base`."""
    spec, findings = inspect_spec(data, Path(base).absolute())
    if spec is None:
        raise SpecError("\n".join(map(str, findings)), findings[0].key)
    return spec


def describe(path: str | Path, error: SpecError) -> str:
    """An error that was found after loading, as `file:line:column: message`."""
    if isinstance(error, InvalidSpecError):
        return str(error)
    try:
        # A pipe has been read already, and opening it again would wait for ever.
        line, column = read_file(Path(path)).root.locate(error.key) if Path(path).is_file() else START
    except YamlError:
        line, column = START
    return f"{path}:{line}:{column}: {error}"


def _absent(default: Any) -> tuple[Any, ...]:
    """The values that say no more than leaving the key out. Where the default is None, an empty list says more."""
    return (None,) if default is None else (None, (), {})


def plain(value: Any) -> Any:
    if isinstance(value, Section):
        entries = {
            field.alias or name: plain(getattr(value, name))
            for name, field in type(value).model_fields.items()
            if field.is_required() or getattr(value, name) not in _absent(field.default)
        }
        return dict(sorted(entries.items(), key=lambda entry: entry[0] not in KINDS))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, Path | str) else value


def spec_data(spec: Spec) -> dict[str, Any]:
    """The spec as JSON-ready data, with every default that applies written out."""
    data = plain(spec)
    if spec.model.train and spec.model.train.folds:
        del data["model"]["train"]["test_fraction"]
    if isinstance(spec.explain, GraphExplainSpec) and spec.explain.type == "search":
        del data["explain"]["solver"]["name"], data["explain"]["solver"]["formulation"]
    if isinstance(spec.explain, GraphExplainSpec) and spec.explain.graph.derived:  # these hold only if written
        for key in {"undirected", "self_loops"} - spec.explain.graph.model_fields_set:
            del data["explain"]["graph"][key]
    return data


def dump_spec(spec: Spec) -> str:
    """The resolved spec as YAML, which loads back equal from any folder."""
    style: dict[str, Any] = {"sort_keys": False, "default_flow_style": None, "allow_unicode": True, "width": 120}
    return str(yaml.dump(spec_data(spec), Dumper=_Dumper, **style))


class _Dumper(yaml.SafeDumper):
    """Also quotes the text that `model.args` would read as something else, such as 1e-3."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if typed(Unquoted(text)) == text else "'")


_Dumper.add_representer(str, _Dumper.represent_text)
