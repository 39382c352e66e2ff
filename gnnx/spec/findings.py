"""What is wrong with a spec, before it has a position, and pydantic's errors put into our words."""

import re
from dataclasses import dataclass

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from gnnx.errors import Key
from gnnx.spec import limits
from gnnx.spec.explain import TYPES
from gnnx.spec.fields import UnknownKey
from gnnx.spec.model import KINDS
from gnnx.spec.wording import dotted, nearest, shown, suggestion

# What pydantic adds to an error's path to say which member of a union it tried.
TAGS = {
    "[key]",
    *(f"<{tag}>" for tag in ("word", "list", "map", "smiles", "graph", "run", "smarts", "position", *KINDS)),
}
MESSAGES = {
    "model_type": "expected a mapping of keys to values, not {input}",
    "dict_type": "expected a mapping, not {input}",
    "tuple_type": "expected a list, not {input}",
    "string_type": "expected text, not {input}",
    "string_too_short": "must not be empty",
    "greater_than": "must be above {gt:g}, not {input}",
    "greater_than_equal": "must be at least {ge:g}, not {input}",
    "less_than": "must be below {lt:g}, not {input}",
    "less_than_equal": "{input} is past the limit of {le:,.0f}",
    "too_short": "needs {min_length} or more entries",
    "too_long": "has more entries than the limit of {max_length}",
    "value_error": "{error}",
}


@dataclass(frozen=True)
class Finding:
    """`at_key` blames the key rather than its value. `meant` is the key that a misspelt one probably stands for."""

    key: Key
    message: str
    at_key: bool = False
    meant: Key | None = None

    def __str__(self) -> str:
        return f"{dotted(self.key)}: {self.message}" if self.key else self.message


def findings_of(error: ValidationError) -> list[Finding]:
    details = error.errors(include_url=False)[: limits.ERRORS + 1]
    findings = [finding_of(detail) for detail in details]
    # A misspelt key is one mistake, though a required key then goes missing too; and a list whose only
    # entry is wrong is not also too short.
    meant = {finding.meant for finding in findings}
    parents = {finding.key[:-1] for finding in findings}
    return [
        finding
        for finding, detail in zip(findings, details, strict=True)
        if not (detail["type"] == "missing" and finding.key in meant)
        and not (detail["type"] == "too_short" and finding.key in parents)
    ]


def finding_of(detail: ErrorDetails) -> Finding:
    key, value = tuple(part for part in detail["loc"] if part not in TAGS), detail["input"]
    if isinstance(value, UnknownKey):
        word = str(detail["loc"][-1])
        match = nearest(word, value.known)
        hint = suggestion(word, value.known)
        if re.fullmatch(r"\w+:\S+", word):
            hint = "put a space after the colon"
        return Finding(key, f"unknown key; {hint}", at_key=True, meant=(*key[:-1], match) if match else None)
    if detail["type"] == "missing":
        hints: dict[Key, str] = {("gnnx",): "; start with 'gnnx: 1'", ("explain", "type"): f"; {suggestion('', TYPES)}"}
        return Finding(key, f"this required key is missing{hints.get(key, '')}", at_key=True)
    if detail["type"] == "literal_error":
        return Finding(key, wrong_choice(key, value, detail["ctx"]["expected"]))
    template = MESSAGES.get(detail["type"])
    if detail["type"].startswith(("less", "greater")) and isinstance(value, str):
        value = float(value) if re.fullmatch(r"[-+.e0-9]+", value) else value
    return Finding(key, template.format(input=shown(value), **detail.get("ctx", {})) if template else detail["msg"])


def wrong_choice(key: Key, value: object, expected: str) -> str:
    if key == ("gnnx",):
        return f"this gnnx reads format version 1, not {shown(value)}"
    choices = TYPES if key == ("explain", "type") else re.findall(r"'([^']*)'", expected)
    return f"{shown(value)} is not allowed; {suggestion(value if isinstance(value, str) else '', choices)}"
