"""A first spec for the user's own module."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from gnnx.data.dataset import Dataset
from gnnx.data.logits import Agreement, compare_logits, read_logits
from gnnx.errors import InputError, UsageError
from gnnx.events import Emit, silent
from gnnx.models.checkpoint import read_checkpoint
from gnnx.models.draft import Draft
from gnnx.models.drafting.readings import GRAPH_FEATURES, MOLECULE_FEATURES, plain_reading, read_data
from gnnx.models.drafting.sections import dataset_section, explain_section, quoted, relative, written
from gnnx.models.fitted import Fitted
from gnnx.models.module.obtain import obtain_module
from gnnx.models.module.probing import ColumnsError
from gnnx.spec.model import ModelSpec

Options = dict[str, Any]

HEAD = "# Drafted for your own module. It names code, so run it with --allow-code.\ngnnx: 1\n\n"
NO_DATA = """\
dataset:
  # path: graphs.jsonl  # a TU folder, a SMILES table or JSON Lines; `gnnx predict` needs it
  classes: {classes}  # CONFIRM: your class names, in the order of the logits
"""
TYPES = "  node_types: {names}  # CONFIRM: a name for each one-hot input column, in order\n"
UNKNOWN_TYPES = (
    "  # node_types: [C, N, O]  # CONFIRM: a name for each one-hot input column; without it, x is all ones\n"
)
UNCHECKED = "The module was not imported, so nothing here is checked against it. With --allow-code it would be."
MOST_CLASSES = 20


@dataclass(frozen=True)
class ModuleRequest:
    """What `gnnx init --module` was given. `module` is as typed."""

    module: str
    spec_path: Path
    weights: Path | None = None
    data: Path | None = None
    logits: Path | None = None


@dataclass(frozen=True)
class _Attempt:
    options: Options
    output: Options
    fitted: Fitted
    agreement: Agreement | None = None


def draft_module(request: ModuleRequest, allow_code: bool, emit: Emit = silent) -> Draft:
    """A valid spec, to be saved at `request.spec_path`. The code is run only if that is allowed."""
    if request.logits and not request.data:
        raise UsageError("--logits needs --data, the graphs that they were computed on")
    try:
        spec = ModelSpec.model_validate({"module": request.module})
    except ValidationError as error:
        raise UsageError(f"--module: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from error
    spec = spec.model_copy(update={"weights": request.weights})
    needed = _required_arguments(str(spec.module))
    if not allow_code or needed:
        remark = f"Give model.args the values of {', '.join(needed)}. Nothing is checked yet." if needed else UNCHECKED
        return Draft(_unchecked(request, needed, emit), [remark])
    best = _best(request, spec, emit)
    dataset, agreement = best.fitted.dataset, best.agreement
    if request.data:
        section = dataset_section(dataset, request.data, request.spec_path, best.options)
    else:
        section = _without_data(len(dataset.classes), dataset.width, dataset.edge_width * best.fitted.reads_edges)
    settled = agreement is not None and agreement.holds
    output = f"  output: {written(best.output)}{'' if settled else '  # CONFIRM: the column of your task'}\n"
    text = _text(request, section, output * bool(best.output), dataset)
    return Draft(text, list(_remarks(best)), settled)


def _text(request: ModuleRequest, data: str, more: str, dataset: Dataset | None) -> str:
    source, _, name = request.module.rpartition(":")
    if source.endswith(".py"):
        module = f'{relative(Path(source).expanduser(), request.spec_path)[:-1]}:{name}"'
    else:
        module = quoted(request.module)
    weights = f"  weights: {relative(request.weights, request.spec_path)}\n" if request.weights else ""
    expect = f"\nexpect:\n  logits: {relative(request.logits, request.spec_path)}\n" if request.logits else ""
    return f"{HEAD}{data}\nmodel:\n  module: {module}\n{weights}{more}\n{explain_section(dataset)}{expect}"


def _unchecked(request: ModuleRequest, needed: list[str], emit: Emit) -> str:
    """What the data and the weights' shapes tell."""
    tensors = read_checkpoint(request.weights).tensors if request.weights else {}
    shapes = [tensor.shape for tensor in tensors.values() if tensor.dim() == 2]
    args = "".join(f"    {name}: null  # CONFIRM\n" for name in needed)
    args = f"  args:\n{args}" if needed else "  # args: {width: 64}  # keyword arguments for the class\n"
    if request.data is None:
        classes = max(shapes[-1][0], 2) if shapes and shapes[-1][0] <= MOST_CLASSES else 2
        return _text(request, _without_data(classes, shapes[0][1] if shapes else None, 0), args, None)
    options, dataset = plain_reading(request.data, MOST_CLASSES, emit)
    section = dataset_section(dataset, request.data, request.spec_path, options)
    if dataset.is_molecular and shapes and all(dataset.width != shape[1] for shape in shapes):
        library = "ogb" if any(shape[0] == 119 for shape in shapes) and all(s[0] != 22 for s in shapes) else "pyg"
        with suppress(InputError):
            dataset = read_data(request.data, options := options | {"features": library}, emit)
            section = dataset_section(dataset, request.data, request.spec_path, options)
            section += (
                "  # CONFIRM: features is pyg, ogb, or your own FILE.py:function from a SMILES string to a Data\n"
            )
    return _text(request, section, args, dataset)


def _without_data(classes: int, inputs: int | None, edge_inputs: int) -> str:
    def names(word: str, count: int) -> str:
        return written([f"{word}{i}" for i in range(count)])

    types = TYPES.format(names=names("type", inputs)) if inputs and inputs > 1 else UNKNOWN_TYPES
    edges = f"  edge_types: {names('edge', edge_inputs)}  # CONFIRM: the same for the edges\n" * bool(edge_inputs)
    return NO_DATA.format(classes=names("class", classes)) + types + edges


def _required_arguments(module: str) -> list[str]:
    """Those of its constructor that have no default, read from the file without running it."""
    source, _, name = module.rpartition(":")
    if not source.endswith(".py"):
        return []
    try:
        body: list[Any] = ast.parse(Path(source).read_bytes(), source).body
    except OSError as error:
        raise InputError(f"{source}: cannot read it: {error.strerror}") from error
    except SyntaxError as error:
        raise InputError(f"{source}:{error.lineno}: {error.msg}") from error
    found = next((each for each in reversed(body) if getattr(each, "name", None) == name), None)
    is_class = isinstance(found, ast.ClassDef)
    if isinstance(found, ast.ClassDef):
        found = next((each for each in found.body if getattr(each, "name", None) == "__init__"), None)
    if not isinstance(found, ast.FunctionDef):
        return []
    plain, args = found.args.args[is_class:], found.args
    named = [each for each, default in zip(args.kwonlyargs, args.kw_defaults, strict=True) if default is None]
    return [each.arg for each in plain[: max(len(plain) - len(args.defaults), 0)] + named]


def _readings(request: ModuleRequest, spec: ModelSpec, emit: Emit) -> Iterator[tuple[Options, Dataset]]:
    """Each way to read the data. Without any, each number of edge types that the weights suggest."""
    if request.data is None:
        blank = Dataset.from_graphs([], [], ("class0", "class1"))
        tensors = read_checkpoint(spec.weights).tensors.values() if spec.weights else ()
        widths = [each.shape[1] for each in tensors if each.dim() == 2]
        # The first matrix's width comes first, since one column can pass by broadcasting.
        for nodes in [*(replace(blank, features=np.zeros((0, width))) for width in widths[:1]), blank]:
            yield {}, nodes
            for width in sorted(set(widths))[:3]:
                yield {}, nodes.with_edge_labels([f"edge{i}" for i in range(width)], [])
        return
    task, plain = plain_reading(request.data, MOST_CLASSES, emit)
    yield task, plain
    for options in MOLECULE_FEATURES if plain.is_molecular else [*GRAPH_FEATURES, {"features": "degree"}]:
        with suppress(InputError):
            yield task | options, read_data(request.data, task | options, silent)


def _best(request: ModuleRequest, spec: ModelSpec, emit: Emit) -> _Attempt:
    """The first reading that the module takes and that gives the logits, or else the nearest."""
    errors, tried = [], []
    for options, dataset in _readings(request, spec, emit):
        try:
            for attempt in _attempts(request, spec, options, dataset):
                if attempt.agreement is None or attempt.agreement.holds:
                    return attempt
                tried.append((attempt.agreement.errors.max(), attempt))
        except InputError as error:
            errors.append(error)
    if not tried:
        raise errors[0]
    return min(tried, key=lambda pair: pair[0])[1]


def _attempts(request: ModuleRequest, spec: ModelSpec, options: Options, dataset: Dataset) -> Iterator[_Attempt]:
    """The module's outputs as they are, then each column as a task: two tasks look like two classes."""

    def attempt(output: Options, dataset: Dataset) -> _Attempt:
        chosen = spec.output.model_copy(update=output)
        fitted = obtain_module(spec.model_copy(update={"output": chosen}), dataset, simple=True)
        theirs = read_logits(request.logits, dataset, chosen) if request.logits else None
        return _Attempt(options, output, fitted, None if theirs is None else compare_logits(theirs, fitted.logits))

    try:
        first = attempt({}, dataset)
    except ColumnsError as error:
        if request.data is None:
            yield attempt({}, replace(dataset, classes=tuple(f"class{i}" for i in range(error.units))))
            return
        units = error.units
    else:
        yield first
        units = 2 if len(dataset.classes) == 2 else 0
    yield from (attempt({"units": units, "column": each}, dataset) for each in range(units))


def _remarks(best: _Attempt) -> Iterator[str]:
    fitted, agreement = best.fitted, best.agreement
    yield (
        f"The module is not traced ({fitted.untraced}), so search will run it."
        if fitted.untraced
        else ("The module is traced, so every engine applies.")
    )
    if agreement is not None and agreement.holds:
        shifted = ", but for one constant a graph, as log-probabilities have" * agreement.shifted
        yield f"It gives your logits on all {len(fitted.dataset):,} graphs, to {agreement.errors.max():.1g}{shifted}."
    elif agreement is not None:
        yield (
            f"Not settled: it is off your logits by up to {agreement.errors.max():.3g}, on {agreement.wrong:,} graphs. "
            "Check that they come from eval mode, and the features and the order of the node types."
        )
