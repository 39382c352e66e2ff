"""Our own copy of the user's module, in float64 and in eval mode."""

import copy
import hashlib
import inspect
import sys
from dataclasses import dataclass
from types import CodeType
from typing import Any

import torch
from torch import Tensor, nn

from gnnx import usercode
from gnnx.errors import InputError, SpecError
from gnnx.models.module.precision import converted
from gnnx.models.module.weights import load_weights
from gnnx.spec.code import FROM_PYTHON
from gnnx.spec.model import ModelSpec


@dataclass(frozen=True)
class Built:
    """`place` is the file and line of its `forward`."""

    module: nn.Module
    place: str
    code_hash: str


def build(spec: ModelSpec, given: object = None) -> Built:
    if given is not None:
        if not isinstance(given, nn.Module):
            raise InputError(f"model must be a torch module, not {_kind(given)}")
        name = type(given).__name__
        module = copied(_unwrapped(given), name)
        digest = _digest_of_classes(module)
    elif spec.module in (None, FROM_PYTHON):
        raise SpecError("this spec's module was passed from Python; pass it again as `model=`", ("model", "module"))
    else:
        code = usercode.load(str(spec.module), then=lambda maker: _made(maker, spec))
        module, name, digest = _unwrapped(code.value), code.place, code.digest
    place = _place_of(module) or name
    if type(module).forward is nn.Module.forward and "forward" not in vars(module):
        raise InputError(f"{name}: {type(module).__name__} has no forward")
    with usercode.guarded(place, "preparing the module"):
        converted(module, torch.float64, torch.device("cpu"))
        if spec.weights is not None:
            load_weights(module, spec.weights, name)
        module.eval()
    return Built(module, place, digest)


def copied(module: nn.Module, place: str) -> nn.Module:
    """A deep copy, without the history of any tensor that an earlier call left on it, or a Lightning trainer."""
    memo: dict[int, Any] = {}
    for part in module.modules():
        for name, value in vars(part).items():
            items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]
            memo |= {id(each): each.detach().clone() for each in items if isinstance(each, Tensor) and not each.is_leaf}
            if name == "_trainer":
                memo[id(value)] = None
    # PyG 2.6 draws random weights for a Linear before it copies the real ones.
    with usercode.guarded(place, "copying the module"), torch.random.fork_rng(devices=[]):
        return copy.deepcopy(module, memo)


def _made(maker: Any, spec: ModelSpec) -> nn.Module:
    place = str(spec.module)
    if isinstance(maker, nn.Module) and not spec.args:
        return copied(maker, place)
    if isinstance(maker, nn.Module) or not callable(maker):
        raise InputError(f"{place}: expected a class or function that returns a torch module, not {_kind(maker)}")
    with usercode.guarded(place, f"building it from model.args ({', '.join(spec.args) or 'none are given'})"):
        module = maker(**copy.deepcopy(spec.args))
    if not isinstance(module, nn.Module):
        raise InputError(f"{place}: returned {_kind(module)}, not a torch module")
    return module


def _kind(value: object) -> str:
    if isinstance(value, type):
        return f"the class {value.__name__} itself"
    return "None" if value is None else f"a {type(value).__name__}"


def _unwrapped(module: nn.Module) -> nn.Module:
    """What `torch.compile` or `DataParallel` holds."""
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return _unwrapped(module.module)
    inner = module._modules.get("_orig_mod")
    return module if inner is None else _unwrapped(inner)


def _place_of(module: nn.Module) -> str | None:
    code = getattr(inspect.unwrap(module.forward), "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code and usercode.is_users(code.co_filename) else None


def _digest_of_classes(module: nn.Module) -> str:
    """A class from a notebook has no file, so this reads the bytecode of its methods and the functions they call."""
    digest, seen = hashlib.sha256(), set()

    def read(code: CodeType, scope: dict[str, Any]) -> None:
        seen.add(code)
        constants = [sorted(map(repr, each)) if isinstance(each, frozenset) else each for each in code.co_consts]
        digest.update(code.co_code + repr([code.co_names, [c for c in constants if type(c) is not CodeType]]).encode())
        for inner in filter(inspect.iscode, constants):
            read(inner, scope)
        for name in code.co_names:
            visit(scope.get(name))

    def visit(value: object) -> None:
        if isinstance(value, bool | int | float | str):
            digest.update(repr(value).encode())
        elif inspect.isfunction(value) and inspect.isfunction(function := inspect.unwrap(value)):
            code = function.__code__
            if code not in seen and usercode.is_users(code.co_filename):
                read(code, function.__globals__)

    for part in module.modules():
        digest.update(type(part).__qualname__.encode())
        for kind in type(part).__mro__:
            if usercode.is_users(getattr(sys.modules.get(kind.__module__), "__file__", None) or "notebook"):
                for member in vars(kind).values():
                    visit(getattr(member, "__func__", member) if callable(member) else None)
        for name, value in vars(part).items():
            visit(None if name == "training" else value)
    return digest.hexdigest()
