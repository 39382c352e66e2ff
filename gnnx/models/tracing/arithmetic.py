"""Rules for operations on each row alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnnx.graphs.graph import Floats
from gnnx.models.tracing.combination import Combination, constant
from gnnx.models.tracing.symbols import (
    Call,
    Content,
    Marker,
    NoRuleError,
    OfDegree,
    Softmax,
    Symbol,
    Weighted,
    affine,
    aligned,
    described,
    row_of,
)
from gnnx.network.activations import ACTIVATIONS, Activation
from gnnx.network.operations import Activate, Aggregate, Embed, Gather, Input, Operation, Pool, rectified


def of_degree(call: Call) -> Symbol | None:
    """Any pointwise function of one degree is run on its table."""
    tensors = {key: each for key, each in call.arguments.items() if isinstance(each, Symbol | Tensor)}
    contents = [each.content for each in tensors.values() if isinstance(each, Symbol)]
    degrees = [each for each in contents if isinstance(each, OfDegree)]
    kinds = {(each.counted, end) for each in degrees for end in each.tables}
    pointwise = torch.Tag.pointwise in call.function.tags or call.name in ("masked_fill", "_to_copy")
    if not pointwise or len(degrees) != len(contents) or len(kinds) != 1:
        return None
    counted, end = kinds.pop()
    frame, operands = aligned(list(tensors.values()), tuple(call.result.shape))
    tables, length = {}, len(degrees[0].tables[end])
    for (key, given), each in zip(tensors.items(), operands, strict=True):
        if isinstance(each, OfDegree):
            tables[key] = each.tables[end].clone()
        elif isinstance(given, Tensor) and isinstance(each, Combination) and np.ptp(each.bias) == 0:
            tables[key] = torch.full((length,) * bool(given.dim()), each.bias[0], dtype=torch.float64).to(given.dtype)
        else:
            return None
    return replace(frame, content=OfDegree(counted, {end: call.run(call.arguments | tables)}))


def assign(call: Call) -> Symbol:
    """`x[mask] = number`, where both are functions of one degree."""
    (mask, *others), number = call["indices"], call["values"]
    fits = isinstance(mask, Symbol) and isinstance(mask.content, OfDegree) and mask.shape == tuple(call.result.shape)
    if others or call["accumulate"] or not fits or not isinstance(number, Tensor) or number.dim():
        raise NoRuleError("a write to part of a tensor")
    arguments = {"self": call["self"], "mask": mask, "value": number.item()}
    filled = replace(call, function=torch.ops.aten.masked_fill.Scalar, name="masked_fill", arguments=arguments)
    if any(table.dtype != torch.bool for table in mask.content.tables.values()) or not (symbol := of_degree(filled)):
        raise NoRuleError("a write to part of a tensor")
    return symbol


def cast(call: Call) -> Symbol:
    """To an integer type only from another, or for the input's own whole numbers."""
    x, dtype = call["self"], call.result.dtype
    selection = x.content.selection if isinstance(x.content, Combination) else None
    if dtype == torch.float64 and not (isinstance(x.content, Marker) and x.content.logits is None):
        return x
    if selection and dtype in (torch.int64, torch.int32):
        source, columns = selection
        batch = call.recording.batch
        rows = batch.nodes if source.level == "node" else batch.edges
        if source is call.recording.ends or (
            isinstance(source, Input) and rows and not (rows.table % 1)[:, columns].any()
        ):
            return x
    raise NoRuleError(f"a cast to {dtype}")


def add(call: Call) -> Symbol:
    """`add`, `sub` and `rsub`."""
    frame, (a, b) = aligned([call["self"], call["other"]], tuple(call.result.shape))
    a, b = (b, a) if call.name == "rsub" else (a, b)
    scale = call["alpha"] * (1 if call.name == "add" else -1)
    if isinstance(b, Softmax) and b.step == "max at arcs" and scale == -1 and a is b.scores:
        if not np.array_equal(b.heads, np.arange(frame.width)):
            raise NoRuleError(described(b))
        return replace(frame, content=replace(b, step="shifted"))
    if isinstance(a, Softmax) and a.step.startswith("sum") and _is_constant(b, within=1e-15):
        return replace(frame, content=a)  # the sum is at least 1, so this is lost in rounding
    return replace(frame, content=affine(a, frame) + affine(b, frame) * scale)


def multiply(call: Call) -> Symbol:
    frame, (a, b) = aligned([call["self"], call["other"]], tuple(call.result.shape))
    return replace(frame, content=_product(call, frame, a, b))


def divide(call: Call) -> Symbol:
    frame, (a, b) = aligned([call["self"], call["other"]], tuple(call.result.shape))
    if call["rounding_mode"]:
        raise NoRuleError("a rounded division")
    if isinstance(a, Softmax) and isinstance(b, Softmax) and (a.step, b.step) == ("exp", "sum at arcs"):
        if a.scores is not b.scores or not np.array_equal(a.heads, b.heads):
            raise NoRuleError(described(a))
        return replace(frame, content=replace(a, step="shares"))
    if isinstance(b, OfDegree):
        inverse = {end: 1 / table.to(torch.float64) for end, table in b.tables.items()}
        return replace(frame, content=_product(call, frame, a, replace(b, tables=inverse)))
    if not isinstance(b, Combination) or b.terms or not b.bias.all():
        raise NoRuleError("a division by a computed value")
    size, x = call.recording.size, affine(a, frame)
    if (b.bias == size).all() and (mean := _averaged(call, x, Pool)):
        return replace(frame, content=mean)
    return replace(frame, content=x * (1 / b.bias))


def _product(call: Call, frame: Symbol, a: Content, b: Content) -> Content:
    if isinstance(b, Combination) and (not isinstance(a, Combination) or b.terms):
        a, b = b, a
    if isinstance(a, OfDegree) and isinstance(b, OfDegree) and a.counted == b.counted:
        tables = {end: a.tables.get(end, 1) * b.tables.get(end, 1) for end in a.tables | b.tables}
        return replace(a, tables=tables)  # type: ignore[arg-type]
    if isinstance(a, Combination) and isinstance(b, OfDegree | Softmax) and frame.domain != "node":
        return Weighted(a, b)
    if isinstance(a, Combination) and isinstance(b, OfDegree) and a.terms:
        table = b.tables["target"].to(torch.float64).numpy()
        inverse = np.isfinite(table[0]) and np.allclose(table[1:] * np.arange(1, len(table)), 1, rtol=1e-14, atol=0)
        if b.counted == ("arcs", "target") and inverse and (mean := _averaged(call, a, Aggregate)):
            return mean
        raise NoRuleError(described(b))
    x, y = affine(a, frame), affine(b, frame)
    if x.terms and y.terms:
        raise NoRuleError("a product of two computed values")
    x, y = (y, x) if y.terms else (x, y)
    if frame.domain == "node" and len(x.terms) > 1:
        x.settled()  # GIN scales the rows that it also sends
    return x * y.bias


def _averaged(call: Call, x: Combination, kind: type[Pool | Aggregate]) -> Combination | None:
    """The same combination of means, if it is one of sums."""
    if x.bias.any() or not all(isinstance(each, kind) and each.how == "sum" for each in x.terms):
        return None
    return Combination({call.recording.once(kind, each.sources[0], "mean"): w for each, w in x.terms.items()}, x.bias)


def _is_constant(x: Content, within: float) -> bool:
    return isinstance(x, Combination) and not x.terms and bool((np.abs(x.bias) <= within).all())


def matrix_product(call: Call) -> Symbol:
    """`mm`, `addmm` and `mv`, with a constant matrix on either side."""
    left, right = list(call.arguments.values())[call.name == "addmm" :][:2]
    x, matrix, axis = (left, right, 0) if isinstance(left, Symbol) else (right, left, 1)
    if not isinstance(x, Symbol) or not isinstance(matrix, Tensor):
        raise NoRuleError("a product of two computed matrices")
    if x.axis != axis:
        raise NoRuleError("a matrix that mixes rows")
    weight = matrix.detach().numpy().astype(np.float64).reshape(len(matrix), -1)
    product = affine(x.content, x) @ (weight.T if axis else weight)
    result = replace(x, shape=tuple(call.result.shape), content=product)
    if call.name != "addmm":
        return result
    offset = aligned([result, call["self"]], result.shape)[1][1]
    return replace(result, content=product * call["alpha"] + affine(offset, result) * call["beta"])


def batch_norm(call: Call) -> list[Any]:
    x = call["input"]
    if call["training"] or call["running_mean"] is None:
        raise NoRuleError("a batch norm that uses the batch's own statistics")
    if not isinstance(x, Symbol) or any(isinstance(each, Symbol) for each in list(call.arguments.values())[1:]):
        raise NoRuleError

    def row(name: str, default: float = 0.0) -> Floats:
        channels = default if call[name] is None else call[name].reshape(-1, *[1] * (len(x.shape) - 2))
        return row_of(channels, x.shape, x.axis)

    scale = row("weight", 1.0) / np.sqrt(row("running_var") + call["eps"])
    content = affine(x.content, x) * scale + constant(row("bias") - row("running_mean") * scale)
    return [replace(x, content=content)] + [None] * (len(call.result) - 1)


def fold(call: Call) -> Any:
    """`sum`, `mean`, `max` and `min` over columns."""
    if call["other"] is not None:
        return activate(call)
    x, dims = call["self"], np.atleast_1d(call["dim"] if call["dim"] is not None else []).astype(int)
    axes = sorted(int(each) % len(x.shape) for each in dims)
    if not axes or x.axis in axes:
        raise NoRuleError(f"a {call.name} over the whole batch")
    columns = np.moveaxis(np.arange(x.width).reshape(x.row_shape), axes, range(len(axes)))
    groups, whole = columns.reshape(int(np.prod(columns.shape[: len(axes)])), -1), affine(x.content, x)
    if call.name in ("sum", "mean"):
        content = whole @ (np.eye(x.width)[:, groups].sum(axis=1) / (len(groups) if call.name == "mean" else 1))
    else:
        content = reduce(lambda a, b: _extreme(call, a, b, "max" in call.name), map(whole.select, groups))
    values = call.result if isinstance(call.result, Tensor) else call.result[0]
    symbol = Symbol(x.domain, x.axis - (not call["keepdim"]) * sum(a < x.axis for a in axes), values.shape, content)
    return symbol if values is call.result else [symbol, NoRuleError("the position of a maximum")]


def _applied(call: Call, x: Combination, make: Callable[[Operation], Operation]) -> Combination:
    """An operation on x's rows. If x reads only one end of each arc, it is done once, at the nodes."""
    if not x.terms:
        return constant(_on_constant(make, x.bias))
    for end in ("source", "target"):
        if (nodes := at_end(x, end)) is not None:
            return Combination.of(call.recording.once(Gather, make(nodes.settled()), end))
    return Combination.of(make(x.settled()))


def _on_constant(make: Callable[[Operation], Operation], row: Floats) -> Floats:
    def value(operation: Any) -> Floats:
        return operation.apply(*map(value, operation.sources)) if operation.sources else row[None]

    return value(make(Input("node", len(row))))[0]


def at_end(x: Combination, end: str) -> Combination | None:
    """The nodes' rows, if each arc's row is that of the node at this end."""
    if not all(isinstance(each, Gather) and each.end == end for each in x.terms):
        return None
    return Combination({each.sources[0]: weight for each, weight in x.terms.items()}, x.bias)


def _rectified(call: Call, x: Combination, slopes: Floats | float = 0.0) -> Combination:
    return _applied(call, x, lambda operation: rectified(operation, slopes))


def _extreme(call: Call, a: Combination, b: Combination, largest: bool) -> Combination:
    """max(a, b) = b + relu(a - b), and min(a, b) = b - relu(b - a)."""
    return _rectified(call, a - b) + b if largest else b - _rectified(call, b - a)


def _named(call: Call, x: Combination, function: Activation) -> Combination:
    return _applied(call, x, lambda operation: Activate(operation, function))


def activate(call: Call) -> Symbol:
    """The functions of `PIECEWISE`, and the activations that the operation graph knows by name."""
    name, shape = call.name, tuple(call.result.shape)
    keys = [key for key, each in call.arguments.items() if each is not None and not isinstance(each, str)]
    frame, contents = aligned([call[key] for key in keys], shape)
    given = {key: affine(each, frame) for key, each in zip(keys, contents, strict=True)}
    x = given.pop("self")
    if name in ("relu", "leaky_relu", "_prelu_kernel", "abs", "neg"):
        slope = next(iter(given.values()), constant(np.full(x.width, -float(name == "abs"))))
        if slope.terms:
            raise NoRuleError
        x = x * -1.0 if name == "neg" else _rectified(call, x, slope.bias)
    elif name in PIECEWISE:
        for key, limit in given.items():
            x = _extreme(call, x, limit, name.startswith("max") if key == "other" else key.startswith("min"))
    elif name == "elu" and call["input_scale"] == 1 and call["alpha"] != 1:
        bent = _named(call, x, ACTIVATIONS[name]) * call["alpha"]
        x = (bent + _rectified(call, x) * (1 - call["alpha"])) * call["scale"]
    elif all(call[each.name] == each.default_value for each in call.function._schema.arguments[1:]):
        x = _named(call, x, ACTIVATIONS[name])
    else:
        raise NoRuleError(f"{name} with options")
    return replace(frame, content=x)


PIECEWISE = (
    *("relu", "leaky_relu", "_prelu_kernel", "abs", "neg", "hardtanh"),
    *("clamp", "clamp_min", "clamp_max", "maximum", "minimum", "max", "min"),
)


def where(call: Call) -> Symbol:
    """With a constant condition, such as one on the graph's size."""
    frame, contents = aligned([call["condition"], call["self"], call["other"]], tuple(call.result.shape))
    condition, yes, no = (affine(each, frame) for each in contents)
    if condition.terms:
        raise NoRuleError("a choice that reads a value")
    chosen = np.arange(frame.width) + frame.width * (condition.bias == 0)
    return replace(frame, content=Combination.beside([yes, no]).select(chosen))


def looked_up(call: Call, table: Tensor, indices: Symbol) -> Symbol:
    """`table[indices]`, a column of the indices at a time."""
    rows, x = table.detach().numpy().astype(np.float64).reshape(len(table), -1), affine(indices.content, indices)
    if not x.terms:
        content = constant(rows[x.bias.round().astype(np.int64)].ravel())
    else:
        source, columns = x.selection or (x.settled(), np.arange(x.width))
        content = Combination.beside([Combination.of(Embed(source, int(each), rows)) for each in columns])
    return replace(indices, shape=tuple(call.result.shape), content=content)


def embedding(call: Call) -> Symbol:
    if not isinstance(call["weight"], Tensor):
        raise NoRuleError
    return looked_up(call, call["weight"], call["indices"])


def softmax(call: Call) -> Symbol:
    x = call["self"]
    if x.domain != "graph" or call["dim"] % len(x.shape) == x.axis or x.shape[call["dim"]] != x.width:
        raise NoRuleError
    return replace(x, content=Marker(call.name.lstrip("_"), affine(x.content, x)))


def logarithm(call: Call) -> Symbol:
    x = call["self"]
    if not isinstance(x.content, Marker) or x.content.kind != "softmax":
        raise NoRuleError
    return replace(x, content=replace(x.content, kind="log_softmax"))


def exponential(call: Call) -> Symbol:
    x = call["self"]
    if not isinstance(x.content, Softmax) or x.content.step != "shifted":
        raise NoRuleError
    return replace(x, content=replace(x.content, step="exp"))
