"""The folder that keeps one run. Each file appears whole or not at all."""

import json
import platform
import re
import time
from dataclasses import dataclass
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import Self, TypeVar

from pydantic import BaseModel, ValidationError

from gnnx.errors import InputError, UsageError
from gnnx.files import atomic, unwritable
from gnnx.results.models import FORMAT, Evidence, Result

LIBRARIES = (
    *("gnnx", "torch", "torch-geometric", "numpy", "scipy", "numba", "rdkit"),
    *("pulp", "highspy", "pyscipopt", "gurobipy", "distributed"),
)
RESULT, VERSIONS = "result.json", "versions.json"

Stored = TypeVar("Stored", bound=BaseModel)


def installed_versions() -> dict[str, str]:
    """The versions of Python and of those libraries that can change a result, without importing any."""
    versions = {"python": platform.python_version()}
    for name in LIBRARIES:
        if found := next(iter(metadata.distributions(name=name)), None):
            versions[name] = found.version
    return versions


def slug(name: str) -> str:
    """A short, lower-case form of a name that is safe in a path on any system. Different names may share one."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def create(cls, out: Path | None, name: str) -> Self:
        """Claim `out`, which must be new or empty, or else a new `runs/<name>-<time>` under the working directory."""
        try:
            folder = cls(_fresh(name) if out is None else _empty(out))
            try:
                (folder.path / VERSIONS).touch(exist_ok=False)
            except FileExistsError:
                raise UsageError(f"{folder.path} has just been taken by another run; choose another folder") from None
            folder.write_text(VERSIONS, json.dumps(installed_versions(), indent=2))
        except OSError as error:
            raise unwritable(f"the run folder {out or 'in runs/'}", error) from error
        return folder

    @classmethod
    def open(cls, path: Path, *, finished: bool = True) -> Self:
        """The run at a folder or at its result.json. To resume a run that was killed, pass `finished=False`."""
        folder = cls(path.parent if path.name == RESULT and not path.is_dir() else path)
        if not folder.path.exists():
            raise InputError(f"{path}: no such run folder")
        if not folder.result_path.is_file() and not (folder.path / VERSIONS).is_file():
            raise InputError(f"{path} is not a run: give a folder that gnnx run wrote, or its {RESULT}")
        if finished:
            folder.read_result()
        return folder

    @property
    def result_path(self) -> Path:
        return self.path / RESULT

    @property
    def evidence_path(self) -> Path:
        return self.path / "evidence.json"

    @property
    def spec_path(self) -> Path:
        return self.path / "spec.yaml"

    @property
    def log_path(self) -> Path:
        return self.path / "solver.log"

    @property
    def report_path(self) -> Path:
        return self.path / "report.html"

    @property
    def graphs_path(self) -> Path:
        return self.path / "graphs"

    @property
    def resume_path(self) -> Path:
        """Scratch space for unfinished work. Whoever uses it makes it."""
        return self.path / "resume"

    def weights_path(self, seed: int | None = None) -> Path:
        """Pass a seed only in a run with `seeds`."""
        return self.path / ("weights.safetensors" if seed is None else f"weights-seed{seed}.safetensors")

    def write_text(self, name: str, text: str) -> None:
        with atomic(self.path / name) as scratch:
            scratch.write_text(text.rstrip("\n") + "\n", encoding="utf-8")

    def write_spec(self, text: str) -> None:
        self.write_text(self.spec_path.name, text)

    def write_evidence(self, evidence: Evidence) -> None:
        self.write_text(self.evidence_path.name, evidence.model_dump_json())

    def write_result(self, result: Result) -> None:
        self.write_text(RESULT, result.to_json())

    def read_versions(self) -> dict[str, str]:
        return _read_json(self.path / VERSIONS)

    def read_evidence(self) -> Evidence:
        return _parse(Evidence, _read_json(self.evidence_path), self.evidence_path)

    def read_result(self) -> Result:
        """The result, with `run_folder` set to where the folder is now."""
        if not self.result_path.exists():
            raise InputError(
                f"{self.path} has no {RESULT}: the run is still going, or stopped before its end. "
                f"If it was interrupted, go on with: gnnx run --resume {self.path}"
            )
        fields = _read_json(self.result_path)
        version = fields.get("gnnx")
        if isinstance(version, int) and version > FORMAT:
            raise InputError(
                f"{self.result_path} is in format {version}, and this gnnx reads up to {FORMAT}: upgrade gnnx"
            )
        result = _parse(Result, fields, self.result_path)
        if result.run_folder is not None and Path(result.run_folder).resolve() != self.path.resolve():
            result.run_folder = str(self.path)
        return result


def _fresh(name: str) -> Path:
    runs = Path("runs")
    runs.mkdir(exist_ok=True)
    stem = f"{slug(name) or 'run'}-{time.strftime('%Y%m%d-%H%M%S')}"
    attempts = count(2)
    path = runs / stem
    while True:
        try:
            path.mkdir()
        except FileExistsError:
            path = runs / f"{stem}-{next(attempts)}"
        else:
            return path


def _empty(out: Path) -> Path:
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file; --out needs a new or empty folder")
    out.mkdir(parents=True, exist_ok=True)
    if any(out.iterdir()):
        raise UsageError(f"{out} is not empty, and a run never overwrites anything; give --out a new or empty folder")
    return out


def _read_json(path: Path) -> dict:
    try:
        fields = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(fields, dict):
        raise InputError(f"{path} was not written by gnnx: it holds no JSON object")
    return fields


def _parse(model: type[Stored], fields: dict, path: Path) -> Stored:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path} is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
