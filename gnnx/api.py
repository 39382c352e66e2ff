"""gnnx from Python. Each function imports what it needs, so that `import gnnx` is quick."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gnnx.events import Emit, silent

if TYPE_CHECKING:
    from gnnx.results.check import CheckResult
    from gnnx.results.models import Result
    from gnnx.runner.inputs import Inputs

SpecSource = str | PathLike[str] | Mapping[str, Any]


def run(
    spec: SpecSource,
    *,
    model: Any = None,
    dataset: Iterable[Any] | None = None,
    out: str | PathLike[str] | None = None,
    scheduler: str | None = None,
    allow_code: bool = False,
    progress: bool = False,
) -> "Result":
    """Run a spec, given as a path or a dict, and return its result. Nothing is printed unless `progress` is set.

    `model` is a torch module, which is not changed, and `dataset` a PyG dataset or a list of `Data`. Each stands in for
    what the spec's section names, so that section may be left out. Code that a spec names runs only with `allow_code`.

    Paths in a dict are relative to the working directory. A run folder is written only if `out` names one.
    `scheduler` is the address of a Dask cluster. Bad input raises a subclass of `gnnx.errors.GnnxError`; a failed
    `expect` and an interrupt do not raise, and show in the result's `expect` and `interrupted`.
    """
    from gnnx.results.folder import RunFolder
    from gnnx.runner.run import run_spec

    with _events(progress) as emit:
        inputs = _inputs(spec, model, dataset, allow_code, emit)
        return run_spec(inputs, None if out is None else RunFolder.create(Path(out), "run"), scheduler)


def predict(
    spec: SpecSource | None = None,
    *,
    model: Any = None,
    dataset: Iterable[Any] | None = None,
    allow_code: bool = False,
    progress: bool = False,
) -> "Result":
    """The model's accuracy and outputs on the dataset, as gnnx holds both. The arguments are those of `run`."""
    from gnnx.runner.run import predict_spec

    with _events(progress) as emit:
        return predict_spec(_inputs({} if spec is None else spec, model, dataset, allow_code, emit))


def check(
    folder: str | PathLike[str],
    *,
    model: Any = None,
    dataset: Iterable[Any] | None = None,
    time_limit: float = 600.0,
    allow_code: bool = False,
    progress: bool = False,
) -> "CheckResult":
    """Prove a run folder's answers again, within `time_limit` seconds. Pass any `model` and `dataset` that it had."""
    from gnnx.results.folder import RunFolder
    from gnnx.runner.check import check_run
    from gnnx.runner.inputs import Inputs
    from gnnx.spec.load import load_spec

    opened = RunFolder.open(Path(folder))
    with _events(progress) as emit:
        return check_run(opened, Inputs(load_spec(opened.spec_path), emit, allow_code, model, dataset), time_limit)


def _inputs(spec: SpecSource, model: Any, graphs: Iterable[Any] | None, allow_code: bool, emit: Emit) -> "Inputs":
    from gnnx.runner.inputs import Inputs
    from gnnx.spec.given import with_given
    from gnnx.spec.load import load_spec, parse_spec

    graphs = list(graphs) if isinstance(graphs, Iterator) else graphs

    def task(column: int | None) -> str:
        from gnnx.data.given import task_of

        return task_of(graphs or (), column)

    def adapt(data: Any) -> Any:
        return with_given(data, model is not None, None if graphs is None else task)

    if isinstance(spec, Mapping):
        return Inputs(parse_spec(adapt({"gnnx": 1, **spec}), Path.cwd()), emit, allow_code, model, graphs)
    return Inputs(load_spec(Path(spec), adapt=adapt), emit, allow_code, model, graphs)


@contextmanager
def _events(progress: bool) -> Iterator[Emit]:
    if not progress:
        yield silent
        return
    from gnnx.runner.progress import progress_bar

    with progress_bar() as emit:
        yield emit
