"""The modules of a checkpoint, recognised by the names and shapes of their tensors in every PyG version."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gnnx.errors import InputError
from gnnx.graphs.graph import Floats
from gnnx.models.checkpoint import Checkpoint
from gnnx.models.saved import Arrays, SavedModule, in_natural_order, listed, summed_tables
from gnnx.models.saved_mlp import read_mlp

_LOSS_WEIGHT = re.compile(r"(^|\.)\w*(loss|criterion)\w*\.(pos_)?weight$", re.IGNORECASE)
_GAT_LAYOUTS = (  # weights, which must be equal; then the attention vectors of the source and of the target
    (("lin.weight",), "att_src", "att_dst"),
    (("lin_src.weight", "lin_dst.weight"), "att_src", "att_dst"),
    (("lin_l.weight", "lin_r.weight"), "att_l", "att_r"),
    (("lin.weight",), "att_j", "att_i"),
)
_PYG_PARTS = {"lin_l", "lin_r", "lin_rel", "lin_root", "lin_key", "lin_query", "lin_value", "lin_src", "lin_dst"}


@dataclass(frozen=True)
class SavedModel:
    """A checkpoint's modules in natural order, all of a known kind.

    `spare` holds other names of the PReLUs within MLPs, which a layer may take and need not.
    """

    path: Path
    native: bool
    modules: list[SavedModule]
    spare: list[SavedModule]

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> "SavedModel":
        arrays = {id(tensor): tensor.numpy() for tensor in checkpoint.tensors.values()}
        own, aliases = _without_aliases({name: arrays[id(tensor)] for name, tensor in checkpoint.tensors.items()})
        modules = in_natural_order(list(_walk("", own)))
        if any(module.readings.keys() == {"gcn"} and f"{module.name}.lin.weight" in own for module in modules):
            modules = [_not_old_gcn(module) for module in modules]
        if unknown := [module for module in modules if not module.readings]:
            raise InputError(
                f"{checkpoint.path}: no layer can take these weights:{listed(unknown)}\n"
                "To explain the model as it is, name its class under model.module."
            )
        spare = [module for module in _walk("", aliases) if "prelu" in module.readings]
        return cls(checkpoint.path, checkpoint.native, modules, spare)

    def with_tables(self, wanted: Callable[[SavedModule], bool]) -> "SavedModel":
        """With each family of tables, such as `atoms.tables.0` and `.1`, made one embedding if that is wanted."""
        families: dict[str, list[SavedModule]] = defaultdict(list)
        for module in self.modules:
            families[module.name.rstrip("0123456789")].append(module)
        modules = []
        for stem, members in families.items():
            group = summed_tables(members, self._names(stem, members)) if len(members) > 1 else None
            modules += [group] if group and wanted(group) else members
        return replace(self, modules=in_natural_order(modules))

    def _names(self, stem: str, members: list[SavedModule]) -> tuple[str, ...]:
        """The stem, and each module above it that holds nothing else."""
        names, others = [stem.rstrip(".") or "0"], [module.name for module in self.modules if module not in members]
        while (above := names[-1].rpartition(".")[0]) and not any(name.startswith(f"{above}.") for name in others):
            names.append(above)
        return tuple(names)


def _without_aliases(tensors: Arrays) -> tuple[Arrays, Arrays]:
    """The model's tensors, and second names for those within a GIN. One tensor in the file is one object here."""
    gins = tuple(f"{name.removesuffix('eps')}nn." for name in tensors if name.endswith(".eps"))
    in_a_gin = {id(array) for name, array in tensors.items() if name.startswith(gins)}
    aliases = {name: array for name, array in tensors.items() if not name.startswith(gins) and id(array) in in_a_gin}
    own = {n: a for n, a in tensors.items() if n not in aliases and not (_LOSS_WEIGHT.search(n) and a.ndim < 2)}
    return own, aliases


def _not_old_gcn(module: SavedModule) -> SavedModule:
    """In a file with today's GCN names, a square weight does not belong to a GCN."""
    if module.readings.keys() >= {"dense", "gcn"} and len(module.names) == 1:
        return replace(module, readings={kind: arrays for kind, arrays in module.readings.items() if kind != "gcn"})
    return module


def _walk(name: str, tensors: Arrays) -> Iterator[SavedModule]:
    """The modules at or under a name, given its tensors by their names within it."""
    if name and (module := _recognise(name, tensors)):
        yield module
        return
    children = _children(tensors)
    if own := children.pop("", None):
        shapes = ", ".join(f"{key} {list(array.shape)}" for key, array in own.items())
        yield SavedModule((name or "the top level",), trouble=f"of no known kind, with {shapes}{_guess(tensors)}")
    for child, inside in children.items():
        yield from _walk(f"{name}.{child}" if name else child, inside)


def _guess(tensors: Arrays) -> str:
    if "att" in tensors and "lin_l.weight" in tensors:
        return "; GATv2Conv is not supported"
    if "weight" in tensors and tensors["weight"].ndim == 1:
        return "; the only norm supported is a batch norm with running statistics"
    return ""


def _recognise(name: str, tensors: Arrays) -> SavedModule | None:
    def has(*required: str, optional: tuple[str, ...] = ()) -> bool:
        matrices = all(tensors[key].ndim == 2 for key in required if key in tensors and key.endswith("weight"))
        return matrices and set(required) <= tensors.keys() <= {*required, *optional}

    if has("running_mean", "running_var", optional=("weight", "bias")) and tensors["running_mean"].ndim == 1:
        return SavedModule((name,), {"norm": tensors})
    if has("weight", optional=("bias",)):
        return SavedModule((name,), _single_matrix(tensors))
    if tensors.keys() == {"weight"} and tensors["weight"].ndim == 1:
        return SavedModule((name,), {"prelu": tensors})
    if has("lin.weight"):
        return SavedModule((name, f"{name}.lin"), {"gcn": tensors, "dense": {"weight": tensors["lin.weight"]}})
    if has("lin.weight", "bias"):
        return SavedModule((name,), {"gcn": tensors})
    if has("lin_l.weight", "lin_r.weight", optional=("lin_l.bias",)):
        renamed = {key.replace("lin_r.", "lin_root.").replace("lin_l.", "lin_rel."): a for key, a in tensors.items()}
        return SavedModule((name,), {"sage": tensors, "graph_conv": renamed})
    if has("lin_l.weight", optional=("lin_l.bias",)):
        return SavedModule((name,), {"sage": tensors})
    if has("lin_rel.weight", "lin_root.weight", optional=("lin_rel.bias",)):
        return SavedModule((name,), {"graph_conv": tensors})
    if has("weight", "lin.weight", optional=("lin.bias",)):
        names = {"weight": "lin_rel.weight", "lin.weight": "lin_root.weight", "lin.bias": "lin_rel.bias"}
        return SavedModule((name,), {"graph_conv": {names[k]: a.T if k == "weight" else a for k, a in tensors.items()}})
    if "eps" in tensors and any(key.startswith(("nn.", "mlp.")) for key in tensors):
        return _gin(name, tensors)
    bias = {"bias": tensors["bias"]} if "bias" in tensors else {}
    for weights, source, target in _GAT_LAYOUTS:
        if has(*weights, source, target, optional=("bias",)):
            if not np.array_equal(tensors[weights[0]], tensors[weights[-1]]):
                return SavedModule((name,), trouble="a bipartite GATConv, which is not supported")
            return _gat(name, tensors[weights[0]], tensors[source], tensors[target], bias)
    if has("weight", "att", optional=("bias",)) and tensors["att"].ndim == 3:
        target_half, source_half = np.array_split(tensors["att"], 2, axis=-1)
        return _gat(name, tensors["weight"].T, source_half, target_half, bias)
    if all("." in key for key in tensors) and (parts := _PYG_PARTS & {key.partition(".")[0] for key in tensors}):
        return SavedModule((name,), trouble=f"a convolution with {min(parts)} that no declared layer computes")
    return None


def _single_matrix(tensors: Arrays) -> dict[str, Arrays]:
    """A Linear stores (out, in) and a GCN of PyG 1 stored (in, out), so only the bias can tell them apart.

    An Embedding stores (rows, out), and has none.
    """
    weight = tensors["weight"]
    bias = {"bias": tensors["bias"]} if "bias" in tensors else {}
    readings = {"dense": tensors, "gcn": {"lin.weight": weight.T, **bias}}
    sizes = dict(zip(readings, weight.shape, strict=True))
    fitting = {kind: arrays for kind, arrays in readings.items() if not bias or bias["bias"].shape == (sizes[kind],)}
    return (fitting or {"dense": tensors}) if bias else fitting | {"embedding": {"0.weight": weight}}


def _gat(name: str, weight: Floats, source: Floats, target: Floats, bias: Arrays) -> SavedModule:
    if source.ndim != 3 or (bias and bias["bias"].shape != weight.shape[:1]):
        return SavedModule((name,), trouble="a GATConv whose heads are not concatenated, which is not supported")
    return SavedModule((name,), {"gat": {"lin.weight": weight, "att_src": source, "att_dst": target, **bias}})


def _gin(name: str, tensors: Arrays) -> SavedModule:
    """A GINConv or a GINEConv, or one written by hand in OGB's style, with `mlp` and an edge encoder."""
    children = _children(tensors)
    child = "nn" if "nn" in children else "mlp"
    own, lin = children.pop(""), children.pop("lin", {})
    mlp = read_mlp(f"{name}.{child}", list(_walk(f"{name}.{child}", children.pop(child))))
    if isinstance(mlp, str):
        return SavedModule((name,), trouble=f"a GINConv {mlp}")
    parts = in_natural_order([part for key, inside in children.items() for part in _walk(f"{name}.{key}", inside)])
    encoder = parts[0] if len(parts) == 1 and "dense" in parts[0].readings else summed_tables(parts, (name,))
    plain = own.keys() == {"eps"} and own["eps"].size == 1 and len(children) <= 1 and (encoder or not parts)
    if not plain or (lin and (lin.keys() != {"weight", "bias"} or lin["weight"].ndim != 2)):
        others = ", ".join(key for key in tensors if not key.startswith(f"{child}."))
        return SavedModule((name,), trouble=f"neither a GINConv nor a GINEConv, with {others} beside its MLP")
    arrays = {"eps": own["eps"].reshape(1)} | {f"lin.{key}": array for key, array in lin.items()}
    kinds = ("gine",) if lin or encoder else ("gin", "gine")
    return SavedModule((name,), dict.fromkeys(kinds, arrays), mlp=mlp, edge_encoder=encoder)


def _children(tensors: Arrays) -> dict[str, Arrays]:
    """By the first part of their names. A module's own tensors are under the empty name."""
    children: dict[str, Arrays] = defaultdict(dict)
    for key, array in tensors.items():
        child, dot, rest = key.partition(".")
        children[child if dot else ""][rest if dot else key] = array
    return dict(children)
