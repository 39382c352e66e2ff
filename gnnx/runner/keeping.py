"""Writes a run's folder. A file that cannot be written stops nothing: the failure is raised once the result is out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gnnx.errors import UnsavedError
from gnnx.results.folder import VERSIONS, RunFolder
from gnnx.results.models import Evidence, Explanation, Result
from gnnx.spec.load import dump_spec
from gnnx.spec.root import Spec
from gnnx.workers.store import Store


class Keeper:
    """`began` says that the folder holds work, and so must stay even if the run is refused."""

    def __init__(self, folder: RunFolder, spec: Spec) -> None:
        self.folder, self.began = folder, False
        self.store = Store(folder.resume_path)
        self._spec = dump_spec(spec)
        self._failures: dict[str, OSError] = {}

    def spec(self) -> None:
        with self._writing("the spec"):
            self.folder.write_spec(self._spec)

    def weights(self, save: Callable[[Path], None], seed: int | None) -> None:
        self.began = True
        with self._writing("the weights"):
            save(self.folder.weights_path(seed))

    def log(self) -> str | None:
        """The file for solvers to append to."""
        with self._writing("the solver's log"):
            self.folder.log_path.touch()
            return str(self.folder.log_path.absolute())
        return None

    def explanation(self, result: Result, entry: Explanation) -> None:
        from gnnx.report.files import write_explanation

        with self._writing("the graphs and pictures"):
            write_explanation(self.folder, entry, result)

    def result(self, result: Result) -> None:
        result.run_folder = str(self.folder.path)
        with self._writing("the result"):
            self.folder.write_result(result)

    def report(self, result: Result, evidence: Evidence) -> None:
        """Write the rest, and then raise if anything could not be written."""
        from gnnx.report.files import write_report

        with self._writing("the evidence"):
            self.folder.write_evidence(evidence)
        with self._writing("the report"):
            write_report(self.folder, result, evidence, self._spec)
        failures = self._failures | ({"the progress": self.store.unsaved} if self.store.unsaved else {})
        if failures:
            causes = "; ".join(f"{what} ({error.strerror or error})" for what, error in failures.items())
            kept = "" if "the result" in failures else f" The result itself is in {self.folder.result_path}."
            raise UnsavedError(f"cannot write to {self.folder.path}: {causes}.{kept}", result)

    def withdraw(self) -> None:
        """Leave nothing behind a run that was refused, so that the same `--out` can be used again."""
        with suppress(OSError):
            self.folder.spec_path.unlink(missing_ok=True)
            (self.folder.path / VERSIONS).unlink(missing_ok=True)
            self.folder.path.rmdir()

    @contextmanager
    def _writing(self, what: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._failures.setdefault(what, error)
