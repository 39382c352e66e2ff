"""Loading a checkpoint into a module strictly: every tensor has a place, and every place a tensor."""

from collections.abc import Iterable
from pathlib import Path

import torch
from torch import nn
from torch.nn.parameter import is_lazy

from gnnx.errors import InputError
from gnnx.models.checkpoint import Tensors, read_checkpoint, unwrapped

# By PyG class and today's name, the names that earlier versions stored. A bare `weight` was stored transposed.
_FORMERLY = {
    "GCNConv": {"lin.weight": ["weight"]},
    "GraphConv": {
        "lin_rel.weight": ["lin_l.weight"],
        "lin_rel.bias": ["lin_l.bias"],
        "lin_root.weight": ["lin_r.weight"],
    },
    "GATConv": {"lin.weight": ["lin_src.weight", "lin_l.weight"], "att_src": ["att_l"], "att_dst": ["att_r"]},
    "NNConv": {"lin.weight": ["root"]},
    "TopKPooling": {"select.weight": ["weight"]},
}
_TRANSPOSED = {("GCNConv", "weight"), ("NNConv", "root")}
_TWINS = {"lin_src.weight": "lin_dst.weight", "lin_l.weight": "lin_r.weight"}  # GAT stored its one matrix twice


def load_weights(module: nn.Module, path: Path, name: str) -> None:
    own = {key: value for key, value in module.state_dict(keep_vars=True).items() if isinstance(value, torch.Tensor)}
    wanted = {unwrapped(key): key for key in own if not key.endswith("num_batches_tracked")}
    stored = _modernised(_without_prefix(read_checkpoint(path).tensors, wanted), module)
    loaded = {id(own[key]): stored[short] for short, key in wanted.items() if short in stored}
    missing = [key for key in wanted.values() if id(own[key]) not in loaded]
    extra = [short for short in stored if short not in wanted]
    misshapen = [
        f"{key} is {tuple(stored[short].shape)} in the file and {tuple(own[key].shape)} in the module"
        for short, key in wanted.items()
        if short in stored and not is_lazy(own[key]) and stored[short].shape != own[key].shape
    ]
    faults = {"the file lacks ": missing, "the module has no place for ": extra, "": misshapen}
    if found := [lead + _some(items) for lead, items in faults.items() if items]:
        raise InputError(f"{path}: these weights do not fit {name}: {'; '.join(found)}. Check model.args.")
    state = module.state_dict()
    state.update({key: loaded[id(own[key])] for key in wanted.values()})
    module.load_state_dict(state)


def _some(items: list[str]) -> str:
    return ", ".join(items[:4]) + (f" and {len(items) - 4} more" if len(items) > 4 else "")


def _without_prefix(stored: Tensors, wanted: Iterable[str]) -> Tensors:
    """A training wrapper, such as Lightning's, puts its own attribute before every name."""
    inner = stored
    while not inner.keys() & set(wanted):
        if len({key.partition(".")[0] for key in inner}) != 1 or not all("." in key for key in inner):
            return stored
        inner = {key.partition(".")[2]: tensor for key, tensor in inner.items()}
    return inner


def _modernised(stored: Tensors, module: nn.Module) -> Tensors:
    tensors = dict(stored)
    for path, part in module.named_modules():
        kind, prefix = type(part).__name__, unwrapped(path) + "." * bool(unwrapped(path))
        if not type(part).__module__.startswith("torch_geometric."):
            continue
        for new, olds in _FORMERLY.get(kind, {}).items():
            old = next((old for old in olds if prefix + old in tensors), None)
            if old is None or prefix + new in tensors or new not in part.state_dict():
                continue
            tensor = tensors.pop(prefix + old)
            tensors[prefix + new] = tensor.T if (kind, old) in _TRANSPOSED else tensor
            twin = prefix + _TWINS.get(old, old)
            if kind == "GATConv" and twin in tensors and torch.equal(tensors[twin], tensor):
                del tensors[twin]
    return tensors
