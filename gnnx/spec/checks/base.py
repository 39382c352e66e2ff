"""What the checks share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from gnnx.errors import Key
from gnnx.spec.findings import Finding
from gnnx.spec.root import Spec
from gnnx.spec.wording import shown, suggestion

Findings = Iterator[Finding]


@dataclass(frozen=True)
class SpecRule:
    """A rule, and the keys that it reads. It is skipped where one of them is wrong already."""

    run: Callable[[Spec], Findings]
    keys: tuple[Key, ...]

    def can_run(self, broken: Sequence[Key]) -> bool:
        return not any(key[: len(bad)] == bad[: len(key)] for key in self.keys for bad in broken)


def reads(*keys: str) -> Callable[[Callable[[Spec], Findings]], SpecRule]:
    return lambda run: SpecRule(run, tuple(tuple(key.split(".")) for key in keys))


def misplaced(key: Key, reason: str) -> Finding:
    """A key that should not be there at all."""
    return Finding(key, reason, at_key=True)


def unknown(what: str, name: str, known: Sequence[str] | None, key: Key, *, at_key: bool = False) -> Findings:
    """Report a name that is not among `known`, unless only the data can tell."""
    if known is not None and name not in known:
        yield Finding(key, f"unknown {what} {shown(name)}; {suggestion(name, known)}", at_key=at_key)
