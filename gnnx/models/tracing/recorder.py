"""Following one call of a module, operation by operation."""

import sys
from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import PurePath
from types import FrameType
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from gnnx import usercode
from gnnx.models.tracing import arithmetic, layout, messages
from gnnx.models.tracing.symbols import Call, NoRuleError, Obstacle, Recording, Symbol
from gnnx.network.activations import ACTIVATIONS

_NAMES: dict[Callable[[Call], Any], tuple[str, ...]] = {
    layout.copy: layout.COPIES,
    layout.move: layout.MOVES,
    layout.join: ("cat", "stack"),
    arithmetic.cast: ("_to_copy",),
    arithmetic.assign: ("index_put", "_index_put_impl"),
    arithmetic.add: ("add", "sub", "rsub"),
    arithmetic.multiply: ("mul",),
    arithmetic.divide: ("div",),
    arithmetic.matrix_product: ("mm", "addmm", "mv"),
    arithmetic.batch_norm: ("native_batch_norm", "_native_batch_norm_legit_no_training"),
    arithmetic.activate: (*arithmetic.PIECEWISE, *ACTIVATIONS),
    arithmetic.fold: ("sum", "mean", "max", "min", "amax", "amin"),
    arithmetic.where: ("where",),
    arithmetic.embedding: ("embedding",),
    arithmetic.softmax: ("_softmax", "_log_softmax"),
    arithmetic.logarithm: ("log",),
    arithmetic.exponential: ("exp",),
    messages.compare: ("eq", "ne"),
    messages.negate: ("bitwise_not", "logical_not"),
    messages.index: ("index", "index_select"),
    messages.scatter: ("scatter_add", "index_add", "scatter_reduce"),
}
RULES = {name: rule for rule, names in _NAMES.items() for name in names}
# These read only a tensor's shape and type.
_FILLS = {f"new_{kind}" for kind in ("zeros", "ones", "full", "empty")} | {
    f"{kind}_like" for kind in ("zeros", "ones", "full", "empty")
}
# These hand values or memory to Python without passing through the dispatcher.
_EXPORTS = {"numpy", "tolist", "__array__", "__dlpack__", "data_ptr", "untyped_storage", "__reduce_ex__", "apply_"}
_SIZES = {"size", "shape", "numel", "nelement", "__len__", "__iter__"}


class Recorder(TorchDispatchMode):
    """Tensors are known by their memory, so that a write through one view spoils all the others.

    `refusal` is set if a followed value reached Python, where it could steer anything. `counts_arcs` is set if code
    other than PyG's asked how many arcs there are.
    """

    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self.recording, self.counts_arcs = recording, False
        self.refusal: str | None = None
        self._views: dict[int, dict[tuple[Any, ...], Symbol | Obstacle]] = {}
        self._alive: list[Tensor] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch would wrap every operation for its compiler

    def bind(self, tensor: Tensor, symbol: Symbol | Obstacle) -> None:
        memory, view = _address(tensor)
        self._views.setdefault(memory, {})[view] = symbol
        self._alive.append(tensor)

    def symbol(self, value: Any) -> Any:
        """A followed tensor's symbol or obstacle. Anything else is itself."""
        if isinstance(value, list | tuple):
            return [self.symbol(each) for each in value]
        if not isinstance(value, Tensor):
            return value
        if value.layout != torch.strided:
            return Obstacle(located("a sparse tensor"))
        memory, view = _address(value)
        if memory not in self._views or not value.numel():
            return value
        views = self._views[memory]
        written = next((each for each in views.values() if isinstance(each, Obstacle)), None)
        return views.get(view) or written or Obstacle(located("a write to part of a tensor"))

    def refuse(self) -> None:
        self.refusal = self.refusal or located("Python code that reads a tensor's values")

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        schema, kwargs = func._schema.arguments, kwargs or {}
        name = func.overloadpacket.__name__.removesuffix("_")
        given = {each.name: each.default_value for each in schema} | dict(zip((e.name for e in schema), args)) | kwargs  # noqa: B905
        arguments = {key: self.symbol(value) for key, value in given.items()}
        followed = [each for each in _flat(arguments.values()) if isinstance(each, Symbol | Obstacle)]
        if torch.Tag.nondeterministic_seeded in func.tags:
            followed.append(Obstacle(located("chance")))
        if not followed or name in _FILLS:
            return func(*args, **kwargs)
        written = [each.name for each in schema if each.alias_info and each.alias_info.is_write]
        arguments |= {key: arguments[key].clone() for key in written if isinstance(arguments[key], Tensor)}
        result = func(*args, **kwargs)
        outputs = list(_flat([result]))
        if not all(isinstance(each, Tensor) or each is None for each in outputs):
            self.refuse()
        obstacle = min((each for each in followed if isinstance(each, Obstacle)), key=attrgetter("order"), default=None)
        found = obstacle or _apply(Call(func, name, arguments, result, self.recording), written)
        if (
            torch.Tag.dynamic_output_shape in func.tags
            and isinstance(found, Obstacle)
            and _shaped_by_value(name, given)
        ):
            self.refusal = self.refusal or found.reason  # Python can read the result's shape unseen
        for tensor in _flat(given[key] for key in written):
            if isinstance(tensor, Tensor) and tensor.layout == torch.strided:
                self._views[_address(tensor)[0]] = {}
                self._alive.append(tensor)
        for tensor, symbol in zip(outputs, found if isinstance(found, list) else [found] * len(outputs), strict=True):
            if isinstance(tensor, Tensor) and tensor.layout == torch.strided and symbol is not None:
                self.bind(tensor, Obstacle(located(str(symbol))) if isinstance(symbol, NoRuleError) else symbol)
        return result


class Watcher(TorchFunctionMode):
    """Tells a recorder what the dispatcher does not see."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        name = func.__self__.__name__ if name == "__get__" else name
        if name in _EXPORTS or name in _SIZES:
            symbol = self.recorder.symbol(args[0])
            if name in _EXPORTS and isinstance(symbol, Symbol | Obstacle):
                self.recorder.refuse()
            elif isinstance(symbol, Symbol | Obstacle) and _may_count_arcs(symbol, args[1:]) and not _asked_by_pyg():
                self.recorder.counts_arcs = True
        return func(*args, **(kwargs or {}))


def _apply(call: Call, written: list[str]) -> Any:
    try:
        if written not in ([], ["self"]):
            raise NoRuleError(f"{call.name} with out=")
        if isinstance(call.result, Tensor) and (symbol := arithmetic.of_degree(call)):
            return symbol
        if call.name not in RULES:
            raise NoRuleError
        return RULES[call.name](call)
    except NoRuleError as error:
        return Obstacle(located(str(error) or f"the operation {call.name.strip('_').removeprefix('native_')}"))


def _shaped_by_value(name: str, given: dict[str, Any]) -> bool:
    return name != "index" or any(
        each is not None and each.dtype in (torch.bool, torch.uint8) for each in given["indices"]
    )


def _may_count_arcs(symbol: Symbol | Obstacle, dims: tuple[Any, ...]) -> bool:
    if isinstance(symbol, Obstacle):
        return True
    on_rows = not dims or not isinstance(dims[0], int) or dims[0] % len(symbol.shape) == symbol.axis
    return symbol.domain not in ("node", "graph") and on_rows


def _asked_by_pyg() -> bool:
    """A `Data` only passes the question on."""
    names = (frame.f_globals.get("__name__", "") for frame in _frames())
    asker = next((name for name in names if not name.startswith(("gnnx.", "torch.", "torch_geometric.data."))), "")
    return asker.startswith("torch_geometric.") or asker.endswith(("_propagate", "_edge_updater"))


def located(what: str) -> str:
    """With the innermost submodule that is running, and the user's innermost line."""
    layer = line = None
    for frame in _frames():
        if frame.f_globals.get("__name__", "").startswith("gnnx.models.module"):
            if frame.f_code.co_name == "call":
                break
            continue
        owner = frame.f_locals.get("self") if frame.f_code.co_name == "forward" else None
        if layer is None and isinstance(owner, nn.Module) and "aggr.basic" not in type(owner).__module__:
            layer = type(owner).__name__
        if line is None and usercode.is_users(frame.f_code.co_filename):
            line = f"{PurePath(frame.f_code.co_filename).name}:{frame.f_lineno}"
    return what + (f", in {layer}" if layer else "") + (f" ({line})" if line and layer else "")


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def _address(tensor: Tensor) -> tuple[int, tuple[Any, ...]]:
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage()._cdata, (tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype)


def _flat(values: Any) -> Iterator[Any]:
    for value in values:
        yield from value if isinstance(value, list | tuple) else [value]
