"""Measurements, and the file that keeps them."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from gnnx.engines.problem import Status, status_of, tolerance
from gnnx.errors import InputError
from gnnx.files import atomic
from gnnx.workers.jobs import Point


@dataclass(frozen=True)
class Outcome:
    """One class's answer. `found` is when its value was first reached; without a graph the value is minus infinity."""

    value: float
    bound: float
    seconds: float
    found: float | None = None

    @classmethod
    def of(cls, history: Sequence[Point]) -> "Outcome":
        """From a history whose last point is the final state."""
        last = history[-1]
        reached = (point.seconds for point in history if point.best >= last.best - tolerance(last.best))
        return cls(last.best, last.bound, last.seconds, next(reached) if last.best > -math.inf else None)

    @property
    def gap(self) -> float:
        return max(0.0, self.bound - self.value)

    @property
    def status(self) -> Status:
        return status_of(self.value if self.value > -math.inf else None, self.bound)


@dataclass(frozen=True)
class Run:
    """What an engine gave for each class. `seconds` is for all of them, and `geng` is the oracle's further time."""

    outcomes: dict[str, Outcome]
    seconds: float
    megabytes: float
    geng: float = 0.0

    @property
    def proved(self) -> bool:
        return all(outcome.status == "optimal" for outcome in self.outcomes.values())

    @property
    def slowest(self) -> float:
        return max(outcome.seconds for outcome in self.outcomes.values())


@dataclass(frozen=True)
class Landmarks:
    """For one class: optima.json's value, the plain interval bound, and the best complete graph of a single type."""

    optimum: float | None
    interval: float
    complete: float | None


@dataclass(frozen=True)
class Measurement:
    case: str
    engine: str
    limit: float
    run: Run
    landmarks: dict[str, Landmarks]
    machine: str


class Results:
    """The latest measurement of each case and engine. Several processes may add to one file at once."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self.stored: dict[tuple[str, str], Measurement] = {}
        self._read()

    def add(self, measurement: Measurement) -> None:
        key = measurement.case, measurement.engine
        if self.path is None:
            self.stored[key] = measurement
            return
        with FileLock(f"{self.path}.lock"), atomic(self.path) as scratch:
            self._read()
            self.stored[key] = measurement
            scratch.write_text(json.dumps([asdict(each) for each in self.stored.values()], indent=1), encoding="utf-8")

    def _read(self) -> None:
        if self.path is None or not self.path.exists():
            return
        try:
            measurements = TypeAdapter(list[Measurement]).validate_json(self.path.read_bytes())
        except ValidationError as error:
            raise InputError(f"{self.path} holds no results of this benchmark: {error.errors()[0]['msg']}") from error
        self.stored = {(each.case, each.engine): each for each in measurements}
