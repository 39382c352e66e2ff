"""Holding a module to one precision and one device, whatever its code asks for."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_CASTS = {Tensor.float, Tensor.double, Tensor.half, Tensor.bfloat16}
_LEGACY = (torch.FloatTensor, torch.DoubleTensor, "torch.FloatTensor", "torch.DoubleTensor", "torch.cuda.FloatTensor")
_FACTORIES = {
    getattr(torch, name)
    for name in "tensor as_tensor zeros ones empty full eye arange linspace logspace rand randn scalar_tensor".split()  # noqa: SIM905
}
_WRITES = ("__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__")


def converted(module: nn.Module, dtype: torch.dtype, device: torch.device) -> nn.Module:
    """The module itself, with the tensors that it keeps as plain attributes converted too."""
    for part in module.modules():
        for name, value in list(vars(part).items()):
            if isinstance(value, Tensor):
                vars(part)[name] = value.to(device, dtype if value.is_floating_point() else None)
    return nn.Module.to(module, device, dtype)


class Coercion(TorchFunctionMode):
    """Within it, in this thread, `.float()`, `.cuda()` and `torch.zeros(n)` all give the chosen type and device.

    It slows every call to torch, so `needed` says whether it changed anything.
    """

    def __init__(self, dtype: torch.dtype, device: torch.device) -> None:
        super().__init__()
        self.dtype, self.device, self.needed = dtype, device, False

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if func in _CASTS or func is Tensor.cuda:
            self.needed = True
            return args[0].to(self.device if func is Tensor.cuda else self.dtype)
        if args and self._is_foreign(args[0]) and (name in _WRITES or (name.endswith("_") and name[0] != "_")):
            self.needed, args[0].data = True, args[0].data.to(self.dtype)  # a copy would lose what is written
        args = [self._coerced(each, func is Tensor.to) for each in args]
        kwargs = {key: self._coerced(each, key == "device") for key, each in (kwargs or {}).items()}
        if func in _FACTORIES:
            kwargs["device"] = self.device
        result = func(*args, **kwargs)
        if not self._is_foreign(result):
            return result
        self.needed = True
        if func in _FACTORIES:
            return func(*args, **kwargs | {"dtype": self.dtype})
        if name in ("div", "__truediv__", "__rtruediv__", "__rdiv__", "pow", "__pow__", "sqrt", "rsqrt", "log", "mul"):
            return func(*(each.to(self.dtype) if isinstance(each, Tensor) else each for each in args), **kwargs)
        return result.to(self.dtype)

    def _is_foreign(self, value: Any) -> bool:
        return type(value) in (Tensor, nn.Parameter) and value.is_floating_point() and value.dtype != self.dtype

    def _coerced(self, value: Any, may_be_device: bool = False) -> Any:
        new = value
        if self._is_foreign(value):
            new = value.to(self.dtype)
        elif isinstance(value, torch.dtype):
            new = self.dtype if value.is_floating_point else value
        elif isinstance(value, torch.device) or (may_be_device and isinstance(value, str)):
            new = value if torch.device(value) == self.device else self.device
        elif isinstance(value, type | str) and value in _LEGACY:
            new = self.dtype
        elif type(value) in (list, tuple) and any(map(self._is_foreign, value)):
            new = type(value)(map(self._coerced, value))
        self.needed |= new is not value
        return new
