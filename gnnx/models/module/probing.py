"""Finding out, by calling it, what a module takes and gives."""

import inspect
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from gnnx import usercode
from gnnx.data.arrays import other_tensors
from gnnx.data.dataset import Dataset
from gnnx.data.featurisers import FunctionFeaturiser
from gnnx.errors import InputError
from gnnx.graphs.batch import Batch
from gnnx.models.module.building import Built, copied
from gnnx.models.module.calling import Convention, EdgesTouched, argument_names, described, parts_of
from gnnx.models.module.precision import Coercion
from gnnx.models.module.scorer import CPU
from gnnx.models.samples import Samples, taken
from gnnx.spec.model import OutputSpec

GRAPHS = 7
SIZES = (*range(1, 13), 16, 24, 40)
"""Each is tried alone, since Python can branch on a size."""


class ColumnsError(InputError):
    """The module ran, and its `units` columns do not fit the classes."""

    def __init__(self, message: str, units: int = 0) -> None:
        super().__init__(message)
        self.units = units


@dataclass
class _Call:
    """What one call returned, whether it had to be coerced, and the shape of each submodule's input, in order."""

    graphs: int
    returned: Any = None
    coerced: bool = False
    inputs: list[tuple[str, tuple[int, ...]]] = field(default_factory=list)


def probe(built: Built, dataset: Dataset, samples: Samples, output: OutputSpec) -> Convention:
    """Raises an `InputError` if the module cannot be called on the data, or returns the wrong shape."""
    usual = samples.ordinary(range(3, 3 + GRAPHS))
    if samples.real is not None:
        usual = taken(samples.real, np.arange(GRAPHS) % len(samples.real))
    names = argument_names(built.module, built.place)
    others = tuple(sorted(_other_tensors(dataset)))
    optional = list(inspect.signature(built.module.forward).parameters)[names is None :]
    start = Convention(
        built.place,
        names,
        dataset.flat,
        has_edges=samples.edges is not None,
        others=others,
        other_arguments=tuple(name for name in others if name in optional),
    )
    convention, first = _first_call(built, start, usual)
    calls = [first]
    module = copied(built.module, built.place)
    for size in SIZES:
        with suppress(InputError):  # it matters only if the size is asked for
            convention, call = _call_with_edges(module, convention, samples.ordinary([size] * 2))
            calls.append(call)
    convention = replace(convention, coerce=any(call.coerced for call in calls), head=_head(calls))
    return _with_outputs(convention, first.returned, dataset, output)


def _other_tensors(dataset: Dataset) -> frozenset[str]:
    if not isinstance(dataset.featuriser, FunctionFeaturiser):
        return dataset.other_tensors
    return dataset.other_tensors | other_tensors(dataset.featuriser.function((dataset.smiles or ("CC",))[0].strip()))


def _first_call(built: Built, start: Convention, batch: Batch) -> tuple[Convention, _Call]:
    """Integer rows are given as they are, or else as floats."""
    rows = {"x": batch.nodes, "edge_attr": batch.edges}
    whole = [name for name, each in rows.items() if each is not None and each.table.dtype.kind in "iu"]
    errors = []
    for floats in dict.fromkeys(map(frozenset, ([], whole, whole[:1], whole[1:]))):
        lazy = any(map(is_lazy, built.module.parameters()))  # which the first call fills, once for all copies
        try:
            module = built.module if lazy else copied(built.module, built.place)
            return _call_with_edges(module, replace(start, floats=floats), batch)
        except InputError as error:
            errors.append(error)
    if "propagate() got an unexpected keyword" in str(errors[0]):
        raise InputError(
            f"{errors[0]}. Since version 2.5, PyG passes on only what the layer's `# propagate_type:` comment lists. "
            "Add the argument to that comment, or delete the comment."
        ) from errors[0].__cause__
    given = [
        f"{name} with {each.table.shape[1]} {'integer ' * (name in whole)}column{'s' * (each.table.shape[1] != 1)}"
        if each is not None
        else f"no {name}"
        for name, each in rows.items()
    ]
    raise InputError(f"{str(errors[0]).rstrip('.')}. It was given {' and '.join(given)}.") from errors[0].__cause__


def _call_with_edges(module: nn.Module, convention: Convention, batch: Batch) -> tuple[Convention, _Call]:
    """They are withheld until the module is seen to touch them."""
    with suppress(EdgesTouched):
        return convention, _call(module, convention, batch)
    convention = replace(convention, reads_edges=True)
    return convention, _call(module, convention, batch)


def _call(module: nn.Module, convention: Convention, batch: Batch) -> _Call:
    call, names = _Call(len(batch)), {part: name for name, part in module.named_modules() if name}

    def note(part: nn.Module, inputs: tuple[Any, ...]) -> None:
        if inputs and type(inputs[0]) is Tensor:
            call.inputs.append((names[part], tuple(inputs[0].shape)))

    hooks = [part.register_forward_pre_hook(note) for part in names if not isinstance(part, torch.jit.ScriptModule)]
    tensors, coercion = convention.tensors(batch, torch.float64, CPU), Coercion(torch.float64, CPU)
    try:
        with torch.no_grad(), usercode.guarded(convention.place, "forward"), coercion:
            call.returned = convention.call(module, tensors)
    finally:
        for hook in hooks:
            hook.remove()
    call.coerced = coercion.needed
    return call


def _head(calls: list[_Call]) -> tuple[str, int] | None:
    """The first submodule to be given a row a graph after the last that is given anything else, in every call."""

    def candidates(call: _Call) -> Iterator[tuple[str, int]]:
        counts = Counter(name for name, _ in call.inputs)
        for name, shape in reversed(call.inputs):
            if len(shape) != 2 or shape[0] != call.graphs:
                return
            if counts[name] == 1:
                yield name, shape[1]

    others = [set(candidates(call)) for call in calls[1:]]
    return next((each for each in list(candidates(calls[0]))[::-1] if all(each in other for other in others)), None)


def _with_outputs(convention: Convention, returned: Any, dataset: Dataset, output: OutputSpec) -> Convention:
    """Of several things returned, the outputs are the first that has the right shape."""
    widths = {
        part: value.numel() // GRAPHS
        for part, value in parts_of(returned).items()
        if isinstance(value, Tensor) and value.is_floating_point() and _has_rows(value)
    }
    if not widths:
        pool = " Does it pool the nodes of each graph, by `batch`?" * isinstance(returned, Tensor)
        raise InputError(
            f"{convention.place}: forward returned {described(returned)} for {GRAPHS} graphs; "
            f"expected a row of floats for each graph.{pool}"
        )
    faults = {part: _misfit(width, dataset, output) for part, width in widths.items()}
    for part, width in widths.items():
        if faults[part] is None:
            padded = len(dataset.classes) == 2 and (width == 1 or output.column is not None)
            return replace(convention, part=part, units=width, column=output.column, padded=padded)
    part, width = next(iter(widths.items()))
    raise ColumnsError(
        f"{convention.place}: forward returned {described(returned)} for {GRAPHS} graphs, but {faults[part]}", width
    )


def _has_rows(value: Tensor) -> bool:
    shape = [size for size in value.shape if size != 1]
    return shape[:1] == [GRAPHS] and len(shape) <= 2 and value.numel() > 0


def _misfit(width: int, dataset: Dataset, output: OutputSpec) -> str | None:
    classes = len(dataset.classes)
    if output.units not in (None, width):
        return f"model.output.units is {output.units}"
    if output.column is not None and output.column >= width:
        return f"model.output.column is {output.column}, and columns count from 0"
    if (1 if output.column is not None else width) in (dataset.outputs, 1 if classes == 2 else None):
        return None
    need = f"{dataset.name} has {classes} classes" if classes else "a regression has one number"
    several = classes <= 2 and output.column is None
    return need + ". If each column is a task, choose one with model.output.column." * several
