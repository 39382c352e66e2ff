"""The commands. Only this module prints, and only here do errors become exit statuses.

Each command imports what it needs, so that `gnnx validate` never waits for torch.
"""

import json
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gnnx.errors import GnnxError, InputError, SpecError, UsageError
from gnnx.files import DISK_FAULTS, unwritable

if TYPE_CHECKING:
    from gnnx.results.folder import RunFolder
    from gnnx.results.models import Result
    from gnnx.runner.inputs import Inputs
    from gnnx.spec.root import Spec

NO_GRAPH, EXPECT_FAILED, BUG, INTERRUPTED = 4, 5, 70, 130

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="The YAML spec.", show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Put the result, and nothing else, on standard output.")]
AllowCode = Annotated[bool, typer.Option("--allow-code", help="Let the Python code that the spec names run.")]
RunPath = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, or its result.json.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in explain.graph.nodes=6.")
]


class Format(StrEnum):
    text = "text"
    json = "json"
    github = "github"


def main() -> None:
    app(prog_name="gnnx")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("gnnx", version("gnnx"))
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Find what a graph neural network has learned about a class, and prove it."""
    from gnnx.report.text import spell_out_the_unwritable

    spell_out_the_unwritable(sys.stdout)


@app.command()
def run(
    spec: Annotated[Path | None, typer.Argument(metavar="SPEC", help="The YAML spec.", show_default=False)] = None,
    as_json: AsJson = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder: new or empty.")] = None,
    overrides: Overrides = None,
    resume: Annotated[Path | None, typer.Option(metavar="RUN", help="Go on with this run folder.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Solve on this Dask cluster.")] = None,
    allow_code: AllowCode = False,
) -> None:
    """Train or load the model, explain it, and write a run folder."""
    with _handled(spec or (resume and resume / "spec.yaml")), ExitStack() as working:
        loaded, folder = _open_run(spec, out, overrides or [], resume)
        inputs = working.enter_context(_inputs(loaded, allow_code))
        from gnnx.results.folder import RunFolder
        from gnnx.runner.run import run_spec

        def show_result(result: "Result") -> None:
            working.close()
            _print(result, as_json)

        folder = folder or RunFolder.create(out, spec.stem if spec else "run")
        result = run_spec(inputs, folder, scheduler, resume is not None, show_result)
    raise typer.Exit(_status(result))


@app.command()
def predict(
    spec: SpecPath, as_json: AsJson = False, overrides: Overrides = None, allow_code: AllowCode = False
) -> None:
    """Give accuracy and logits on the dataset, to check that gnnx holds the model you trained."""
    with _handled(spec):
        from gnnx.spec.load import load_spec

        with _inputs(load_spec(spec, overrides or []), allow_code) as inputs:
            from gnnx.runner.run import predict_spec

            result = predict_spec(inputs)
        _print(result, as_json)
    raise typer.Exit(_status(result))


@app.command()
def check(
    run: RunPath,
    time_limit: Annotated[str, typer.Option(metavar="TIME", help="For all the solving: 90s, 10m or 6h.")] = "10m",
    as_json: AsJson = False,
    allow_code: AllowCode = False,
) -> None:
    """Prove a finished run's answers again, by another route."""
    with _handled():
        from gnnx.results.folder import RunFolder

        seconds, folder = _seconds(time_limit), RunFolder.open(run)
    with _handled(folder.spec_path):
        from gnnx.spec.load import load_spec

        with _inputs(load_spec(folder.spec_path), allow_code) as inputs:
            from gnnx.runner.check import check_run

            checked = check_run(folder, inputs, seconds)
        if as_json:
            _print_json(checked.model_dump_json(indent=2))
        else:
            from rich.console import Console

            from gnnx.report.check import print_check

            print_check(Console(), checked)
    raise typer.Exit(0 if checked.confirmed else EXPECT_FAILED)


@app.command()
def validate(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Specs, or folders of specs.")],
    style: Annotated[Format, typer.Option("--format", help="How to write the errors.")] = Format.text,
) -> None:
    """Check specs, without torch, data or weights."""
    with _handled():
        from gnnx.spec import validate as specs

        errors = specs.validate(paths)
        if text := specs.format_diagnostics(errors, style.value):
            print(text, file=sys.stderr if style == Format.text else sys.stdout)
        if not errors and style == Format.text:
            count = len(specs.spec_files(paths))
            print("1 spec is valid." if count == 1 else f"{count} specs are valid.")
    raise typer.Exit(SpecError.exit_code if errors else 0)


@app.command()
def show(folder: RunPath, as_json: AsJson = False) -> None:
    """Print a finished run again."""
    with _handled():
        from gnnx.results.folder import RunFolder

        _print(RunFolder.open(folder).read_result(), as_json, skipped=True)


@app.command()
def export(
    spec: SpecPath,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A .mps or .lp file to write.")],
    overrides: Overrides = None,
    allow_code: AllowCode = False,
) -> None:
    """Write the MILP of the first target and size as MPS or LP."""
    with _handled(spec):
        from gnnx.spec.load import load_spec

        with _inputs(load_spec(spec, overrides or []), allow_code) as inputs:
            from gnnx.runner.export import export_spec

            export_spec(inputs, output)


@app.command()
def init(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The spec to write.")] = Path("spec.yaml"),
    weights: Annotated[Path | None, typer.Option(metavar="FILE", help="Draft the layers from these weights.")] = None,
    data: Annotated[Path | None, typer.Option(metavar="PATH", help="The graphs that the model reads.")] = None,
    logits: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your model's logits on them, which settle the draft's guesses.")
    ] = None,
    module: Annotated[
        str | None, typer.Option(metavar="FILE.py:NAME", help="Your own class, in place of drafted layers.")
    ] = None,
    allow_code: Annotated[bool, typer.Option("--allow-code", help="Run the module, to check the draft.")] = False,
) -> None:
    """Write a commented starter spec that runs offline as it is."""
    with _handled():
        if not (weights or module) and (data or logits):
            raise UsageError("--data and --logits describe a model of your own: add --weights or --module")
        if file.exists():
            raise UsageError(f"cannot write {file}: File exists")
        after = "Run it with gnnx run"
        if not (weights or module):
            from gnnx.spec.starter import starter_spec

            text = starter_spec()
        else:
            from rich.console import Console

            from gnnx.models.draft import draft_spec
            from gnnx.models.module.draft import ModuleRequest, draft_module
            from gnnx.report.live import live_display

            with live_display(Console(stderr=True), None) as emit:
                if module:
                    draft = draft_module(ModuleRequest(module, file, weights, data, logits), allow_code, emit)
                elif weights:
                    draft = draft_spec(weights, file, data, logits, emit)
            for remark in draft.remarks:
                print(remark)
            text = draft.text
            after = after if draft.settled else "Confirm the lines marked in it, then check it with gnnx predict"
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("x", encoding="utf-8") as new:
                new.write(text)
        except OSError as error:
            raise unwritable(file, error) from error
        print(f"Wrote {file}. {after} {file}{' --allow-code' * bool(module)}")


@app.command()
def schema() -> None:
    """Print the JSON Schema of a spec."""
    from gnnx.spec.schema import json_schema

    print(json.dumps(json_schema(), indent=2))


def _open_run(
    spec: Path | None, out: Path | None, overrides: list[str], resume: Path | None
) -> tuple["Spec", "RunFolder | None"]:
    """The spec, and the folder if one is resumed."""
    from gnnx.spec.load import load_spec

    if resume is None:
        if spec is None:
            raise UsageError("give a spec to run, or --resume and a run folder")
        return load_spec(spec, overrides), None
    from gnnx.results.folder import RunFolder

    if out is not None:
        raise UsageError("--resume goes on in the run's own folder, so it takes no --out")
    folder = RunFolder.open(resume, finished=False)
    loaded = load_spec(spec or folder.spec_path, overrides)
    apart = {"explain": {"solver"}}
    if loaded.model_dump(exclude=apart) != load_spec(folder.spec_path).model_dump(exclude=apart):
        raise UsageError(f"only explain.solver may differ from {folder.spec_path} when a run is resumed")
    return loaded, folder


@contextmanager
def _inputs(spec: "Spec", allow_code: bool) -> Iterator["Inputs"]:
    """The spec's inputs, with progress shown until the block ends."""
    from rich.console import Console

    from gnnx.report.live import live_display
    from gnnx.runner.inputs import Inputs

    solver = getattr(spec.explain, "solver", None)
    with live_display(Console(stderr=True), solver and solver.time_limit) as emit:
        yield Inputs(spec, emit, allow_code)


def _seconds(text: str) -> float:
    from gnnx.spec.fields import to_seconds

    try:
        if (seconds := to_seconds(text)) <= 0:
            raise ValueError("must be above 0")
    except ValueError as error:
        raise UsageError(f"--time-limit: {error}") from None
    return seconds


def _print_json(text: str) -> None:
    sys.stdout.buffer.write(text.encode() + b"\n")
    sys.stdout.flush()


def _print(result: "Result", as_json: bool, skipped: bool = False) -> None:
    """`skipped` lists the graphs left out, which loading them has done already for any command but `show`."""
    if as_json:
        _print_json(result.to_json())
        return
    from rich.console import Console

    from gnnx.report.terminal import print_predictions, print_result

    (print_predictions if result.predictions else print_result)(Console(), result, skipped)


def _status(result: "Result") -> int:
    if result.interrupted:
        return INTERRUPTED
    if result.expect is not None:
        return 0 if result.expect == "holds" else EXPECT_FAILED
    return NO_GRAPH if result.explanations and all(entry.graph is None for entry in result.explanations) else 0


@contextmanager
def _handled(spec: Path | None = None) -> Iterator[None]:
    try:
        yield
    except GnnxError as error:
        from gnnx.spec.load import describe

        located = isinstance(error, SpecError) and spec is not None
        message = describe(spec, error) if located else f"Error: {error}"  # type: ignore[arg-type]
        print("".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in message), file=sys.stderr)
        raise typer.Exit(error.exit_code) from None
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    except BrokenPipeError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in DISK_FAULTS:
            print(f"Error: cannot write {error.filename or 'to the disk'}: {error.strerror}", file=sys.stderr)
            raise typer.Exit(InputError.exit_code) from None
        traceback.print_exc()
        print("This is a bug in gnnx. Please report it with the spec and the lines above.", file=sys.stderr)
        raise typer.Exit(BUG) from None
