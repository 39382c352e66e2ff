"""How a batch is handed to a module's `forward`, and how its answer is read."""

import copy
import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gnnx.errors import InputError
from gnnx.graphs.batch import Batch, Rows
from gnnx.spec.wording import nearest

NAMES = ("x", "edge_index", "edge_attr", "batch")
_EDGE_FEATURES = re.compile(r"(e|edge|bond)s?_?(attr|feat|type|label)")
Together = Literal["all", "one size", "none"]


class EdgesTouched(BaseException):
    """No `Exception`, so that the user's own handlers let it pass."""


class _OtherTouched(BaseException):
    """The same for another tensor, whose name is the argument."""


class _Withheld(Tensor):
    """Stands for the `edge_attr` of a module that is thought not to read it, or for a tensor that gnnx cannot give.

    It may be moved, copied and shared out among the graphs, no more.
    """

    key = "edge_attr"

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        moves = ("to", "cpu", "cuda", "clone", "detach", "contiguous", "float", "double", "long", "narrow")
        if getattr(func, "__name__", "") in moves and isinstance(args[0], cls):
            return args[0]
        if getattr(func, "__self__", None) is Tensor.layout:
            return torch.strided
        raise EdgesTouched if cls.key == "edge_attr" else _OtherTouched(cls.key)


@cache
def _withheld(key: str) -> Tensor:
    return torch.empty(0, dtype=torch.float64).as_subclass(type(key, (_Withheld,), {"key": key}))


class Tensors(NamedTuple):
    """A batch as PyG holds it."""

    x: Tensor
    edge_index: Tensor
    edge_attr: Tensor | None
    batch: Tensor
    ptr: Tensor
    arc_ptr: Tensor


@dataclass(frozen=True)
class Convention:
    """What a module takes and gives."""

    place: str
    """The file and line of its `forward`."""
    names: tuple[str, ...] | None
    """The arguments that it takes by name, or None for one PyG `Batch`."""
    flat: frozenset[str] = frozenset()
    """Those of `x` and `edge_attr` that it takes as vectors."""
    floats: frozenset[str] = frozenset()
    """Those that it takes as floats, though the data has integers."""
    has_edges: bool = False
    reads_edges: bool = False
    others: tuple[str, ...] = ()
    """What else the user's graphs hold. A module must not read it, since without it that is another network."""
    other_arguments: tuple[str, ...] = ()
    """Those of them for which `forward` has an optional argument."""
    coerce: bool = True
    """Whether its code names a precision or a device of its own."""
    part: int | str | None = None
    """Which item of a returned tuple or dict holds the outputs."""
    units: int = 0
    column: int | None = None
    padded: bool = False
    """Whether its one number z counts as the logits [0, z]."""
    head: tuple[str, int] | None = None
    """The submodule whose input is the pooled embedding, and that input's width."""
    together: Together = "all"
    """Which graphs may share a call, and still get the outputs that they get alone."""

    @property
    def classes(self) -> int:
        return 2 if self.padded else self.units if self.column is None else 1

    def tensors(self, batch: Batch, dtype: torch.dtype, device: torch.device) -> Tensors:
        """Copies all, since a module may write to its input."""

        def rows(name: str, given: Rows) -> Tensor:
            whole = given.table.dtype.kind in "iu" and name not in self.floats
            table = torch.tensor(given.table, dtype=torch.int64 if whole else dtype, device=device)
            values = table.index_select(0, indices(given.labels))
            return values[:, 0] if name in self.flat else values

        def indices(array: Any) -> Tensor:
            return torch.from_numpy(np.array(array, dtype=np.int64, order="C")).to(device)

        edges: Tensor | None = _withheld("edge_attr") if self.has_edges else None
        if self.reads_edges:
            assert batch.edges is not None, "the module reads edge labels, and the graphs have none"
            edges = rows("edge_attr", batch.edges)
        pointers = indices(batch.node_ptr), indices(batch.arc_ptr if self.names is None else ())
        return Tensors(rows("x", batch.nodes), indices(batch.arcs), edges, indices(batch.owner), *pointers)

    def call(self, module: nn.Module, tensors: Tensors) -> Any:
        optional = {name: _withheld(name) for name in self.other_arguments}
        try:
            if self.names is None:
                return module(self._as_batch(tensors), **optional)
            return module(**{name: getattr(tensors, name) for name in self.names}, **optional)
        except _OtherTouched as error:
            raise InputError(
                f"{self.place}: forward reads the graphs' '{error}', and gnnx can give only x, edge_index and "
                "edge_attr. Put it in x or edge_attr, or take it out of the graphs if the module runs without it."
            ) from None

    def _as_batch(self, tensors: Tensors) -> Any:
        data = copy.copy(_blank_batch())
        for name in (*NAMES, "ptr"):
            data[name] = getattr(tensors, name)
        graphs, ptr, arc_ptr = len(tensors.ptr) - 1, tensors.ptr, tensors.arc_ptr
        data._num_graphs = graphs
        data._slice_dict = {"x": ptr, "edge_index": arc_ptr, "edge_attr": arc_ptr}
        data._inc_dict = {"x": None, "edge_index": ptr, "edge_attr": None}
        for name in self.others:
            data[name], data._slice_dict[name], data._inc_dict[name] = _withheld(name), ptr, None
        return data

    def read(self, returned: Any, graphs: int) -> Tensor:
        """The outputs, a row a graph. Axes of length one may have been squeezed away, or left in."""
        if self.part is not None and isinstance(returned, tuple | list | Mapping):
            returned = parts_of(returned).get(self.part)
        wanted = [size for size in (graphs, self.units) if size != 1]
        if not isinstance(returned, Tensor) or [size for size in returned.shape if size != 1] != wanted:
            raise InputError(
                f"{self.place}: forward returned {described(returned)} for {graphs} graph{'s' * (graphs != 1)}; "
                f"expected a row for each graph, of the shape ({graphs}, {self.units})"
            )
        return returned.reshape(graphs, self.units)


def parts_of(returned: Any) -> dict[int | str | None, Any]:
    if isinstance(returned, Mapping):
        return dict(returned)
    return dict(enumerate(returned)) if isinstance(returned, tuple | list) else {None: returned}


def described(returned: Any) -> str:
    if isinstance(returned, Tensor):
        return f"a tensor of the shape {tuple(returned.shape)}"
    if isinstance(returned, tuple | list | Mapping) and returned:
        return f"a {type(returned).__name__} of {', '.join(map(described, list(parts_of(returned).values())[:5]))}"
    return "None" if returned is None else f"a {type(returned).__name__}"


def argument_names(module: nn.Module, place: str) -> tuple[str, ...] | None:
    """Which of `NAMES` its `forward` takes, or None if it takes one `Batch`."""
    try:
        parameters = list(inspect.signature(module.forward).parameters.values())
    except ValueError as error:
        raise InputError(f"{place}: cannot tell which arguments forward takes: {error}") from error
    plain = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    required = [each.name for each in plain if each.default is each.empty]
    names = tuple(each.name for each in plain if each.name in NAMES)
    takes_one = any(each.kind != each.VAR_KEYWORD for each in parameters) and len(required) <= 1
    if takes_one and "edge_index" not in names and len(names) <= 1:
        return None
    if unknown := [name for name in required if name not in NAMES]:
        near = nearest(unknown[0], [name for name in NAMES if name not in names])
        raise InputError(
            f"{place}: forward takes the argument '{unknown[0]}', which gnnx cannot fill. It must take one PyG Batch, "
            f"or else {', '.join(NAMES)} by name. " + (f"Is it '{near}'?" if near else "Give any other a default.")
        )
    if any(each.kind == each.VAR_KEYWORD for each in parameters):
        return tuple(dict.fromkeys((*names, "x", "edge_index", "batch")))
    return names


def unfilled_edges(module: nn.Module) -> str | None:
    """An optional argument of `forward` that looks like `edge_attr` by another name, and so is never given."""
    names = inspect.signature(module.forward).parameters
    return next((name for name in names if name not in NAMES and _EDGE_FEATURES.match(name)), None)


@cache
def _blank_batch() -> Any:
    """Making one anew costs as much as scoring a small graph."""
    from torch_geometric.data import Batch as PygBatch

    return PygBatch()
