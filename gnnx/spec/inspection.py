"""Finds all of a spec's errors in one go."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gnnx.errors import Key
from gnnx.spec import limits
from gnnx.spec.checks import dataset, expect, explain, graph, model, near
from gnnx.spec.findings import Finding, findings_of
from gnnx.spec.root import Spec
from gnnx.spec.wording import shown

CHECKS = (*dataset.CHECKS, *model.CHECKS, *explain.CHECKS, *graph.CHECKS, *near.CHECKS, *expect.CHECKS)

# Stand-ins for required keys that are wrong, so that the rest can still be checked. No check reads them.
STAND_INS: dict[Key, Any] = {
    ("gnnx",): 1,
    ("dataset",): "mutag",
    ("model",): {},
    ("model", "layers"): [{"pool": "sum"}],
    ("model", "module"): "a:b",
    ("explain", "type"): "auto",
    ("explain", "graph"): {},
}
REPAIRS = 8


def inspect_spec(data: Any, base: Path) -> tuple[Spec | None, list[Finding]]:
    """The spec if it is valid, and otherwise what is wrong with it."""
    if not isinstance(data, Mapping):
        problem = "the spec is empty" if data is None else f"a spec is a mapping of keys to values, not {shown(data)}"
        return None, [Finding((), f"{problem}; 'gnnx init FILE' writes one to start from")]
    spec, findings = find_errors(data, base)
    return None if findings else spec, [replace(finding, key=as_written(data, finding.key)) for finding in findings]


def find_errors(data: Any, base: Path) -> tuple[Spec | None, list[Finding]]:
    """Wrong keys are taken out until the rest validates, so that the rules between keys can run on it."""
    findings: list[Finding] = []
    broken: list[Key] = []
    for _ in range(REPAIRS):
        try:
            spec = Spec.model_validate(data, context=base)
        except ValidationError as error:
            found = findings_of(error)
            findings = findings or found
            if error.error_count() > limits.ERRORS:
                break
            removed: list[Key] = []
            for finding in found:
                if not any(finding.key[: len(key)] == key for key in removed):
                    data, key = without(data, finding.key, ())
                    removed.append(key)
            broken += removed + [finding.meant for finding in found if finding.meant]
        else:
            further = (finding for check in CHECKS if check.can_run(broken) for finding in check.run(spec))
            return spec, findings + list(islice(further, limits.ERRORS + 1))
    return None, findings


def as_written(data: Any, key: Key) -> Key:
    """`key` without the parts that only the long form of a value has, as the 0 in `target.0` for `target: a`."""
    for length, part in enumerate(key):
        entries = dict(enumerate(data)) if isinstance(data, list | tuple) else data
        if not isinstance(entries, Mapping):
            return key if data is None else key[:length]
        data = entries.get(part)
    return key


def without(data: Any, key: Key, at: Key) -> tuple[Any, Key]:
    """A copy of `data` less the innermost mapping entry that holds `key`, and that entry's path."""
    if isinstance(data, Mapping) and key:
        here, entries = (*at, key[0]), {str(name): value for name, value in data.items()}
        name = str(key[0])
        if name in entries:
            entries[name], removed = without(entries[name], key[1:], here)
            if removed != here:
                return entries, removed
            del entries[name]
        elif here not in STAND_INS:
            return data, at
        return entries | ({name: STAND_INS[here]} if here in STAND_INS else {}), here
    if isinstance(data, list | tuple) and key and isinstance(index := key[0], int) and index < len(data):
        item, removed = without(data[index], key[1:], (*at, index))
        if removed != (*at, index):
            return [*data[:index], item, *data[index + 1 :]], removed
    return data, at
