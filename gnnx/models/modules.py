"""The modules of a checkpoint, recognised by the names and shapes of their tensors in every PyG version."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np

from gnnx.graphs.graph import Floats

Arrays = dict[str, Floats]

MAX_LISTED = 24

_LOSS_WEIGHT = re.compile(r"(^|\.)\w*(loss|criterion)\w*\.(pos_)?weight$", re.IGNORECASE)
_GAT_LAYOUTS = (  # weights, which must be equal; then the attention vectors of the source and of the target
    (("lin.weight",), "att_src", "att_dst"),
    (("lin_src.weight", "lin_dst.weight"), "att_src", "att_dst"),
    (("lin_l.weight", "lin_r.weight"), "att_l", "att_r"),
    (("lin.weight",), "att_j", "att_i"),
)
_ENDS = {  # the tensors whose shapes give a kind's input and output widths
    "sage": ("lin_l.weight", "lin_l.weight"),
    "graph_conv": ("lin_rel.weight", "lin_rel.weight"),
    "gcn": ("lin.weight", "lin.weight"),
    "gat": ("lin.weight", "lin.weight"),
    "gin": ("nn.0.weight", "nn.3.weight"),
    "dense": ("weight", "weight"),
    "norm": ("running_mean", "running_mean"),
}


@dataclass(frozen=True, eq=False)
class Module:
    """`readings` has the tensors under today's names and layouts, for each kind that the module could be.

    Without a reading, `trouble` says why. A Linear with no bias that is called `x.lin` may be a GCN called `x`,
    so it has both `names`. `inner` holds a GIN's batch norms, by the number of the Linear that each follows.
    """

    names: tuple[str, ...]
    readings: dict[str, Arrays] = field(default_factory=dict)
    trouble: str = ""
    inner: dict[int, "Module"] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def family(self) -> str:
        """The name with its numbers blanked. Only within a family do names give an order."""
        return re.sub(r"[0-9]+", "#", self.name)

    @property
    def numbers(self) -> list[str]:
        return re.findall(r"[0-9]+", self.name)

    def name_as(self, kind: str) -> str:
        return self.names[-1] if kind == "dense" else self.name

    def nearness(self, other: "Module") -> int:
        """How many leading parts the two names share."""
        parts = zip(self.name.split("."), other.name.split("."), strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], parts)))

    def widths(self, kind: str) -> tuple[int, int]:
        first, last = _ENDS[kind]
        return self.readings[kind][first].shape[-1], self.readings[kind][last].shape[0]

    def __str__(self) -> str:
        kinds = (
            f"batch norm {self.widths(kind)[1]}" if kind == "norm" else "{} {}→{}".format(kind, *self.widths(kind))
            for kind in self.readings
        )
        return f"{self.name} ({' or '.join(kinds) or self.trouble})"


def natural(name: str) -> list[tuple[int, str]]:
    """A sorting key that puts conv2 before conv10."""
    pieces = re.split(r"([0-9]+)", name)
    return [(len(piece.lstrip("0")), piece.lstrip("0")) if i % 2 else (0, piece) for i, piece in enumerate(pieces)]


def listed(modules: list[Module]) -> str:
    lines = [str(module) for module in modules[:MAX_LISTED]]
    more = [f"and {len(modules) - MAX_LISTED} more"] if len(modules) > MAX_LISTED else []
    return "".join(f"\n  {line}" for line in lines + more)


def find_modules(tensors: Arrays) -> list[Module]:
    """Every module, in natural order. Tensors that are one object in the file must be one object here."""
    gins = tuple(f"{name.removesuffix('eps')}nn." for name in tensors if name.endswith(".eps"))
    in_a_gin = {id(array) for name, array in tensors.items() if name.startswith(gins)}
    kept = {
        name: array
        for name, array in tensors.items()
        if (name.startswith(gins) or id(array) not in in_a_gin) and not (_LOSS_WEIGHT.search(name) and array.ndim < 2)
    }
    modules = list(_walk("", kept))
    if any(module.readings.keys() == {"gcn"} and f"{module.name}.lin.weight" in kept for module in modules):
        modules = [_not_old_gcn(module) for module in modules]
    return sorted(modules, key=lambda module: natural(module.name))


def detach_last_norms(modules: list[Module], wanted: Callable[[Module], bool]) -> list[Module]:
    """Make modules of their own of the wanted batch norms that end a GIN's MLP, where `norm: batch` would stand."""
    result = []
    for module in modules:
        if 2 in module.inner and wanted(module.inner[2]):
            rest = {place: norm for place, norm in module.inner.items() if place != 2}
            result += [replace(module, inner=rest), replace(module.inner[2], trouble="")]
        else:
            result.append(module)
    return result


def _not_old_gcn(module: Module) -> Module:
    """In a file with today's GCN names, a square weight belongs to a Linear."""
    square = module.readings.keys() == {"dense", "gcn"} and len(module.names) == 1
    return replace(module, readings={"dense": module.readings["dense"]}) if square else module


def _walk(name: str, tensors: Arrays) -> Iterator[Module]:
    """The modules at or under a name, given its tensors by their names within it."""
    if name and (module := _recognise(name, tensors)):
        yield module
        return
    children: dict[str, Arrays] = defaultdict(dict)
    for key, array in tensors.items():
        child, dot, rest = key.partition(".")
        children[child if dot else ""][rest if dot else key] = array
    if own := children.pop("", None):
        listed = ", ".join(f"{key} {list(array.shape)}" for key, array in own.items())
        yield Module((name or "the top level",), trouble=f"of no known kind, with {listed}{_guess(tensors)}")
    for child, inside in children.items():
        yield from _walk(f"{name}.{child}" if name else child, inside)


def _guess(tensors: Arrays) -> str:
    if "att" in tensors and "lin_l.weight" in tensors:
        return "; GATv2Conv is not supported"
    if "weight" in tensors and tensors["weight"].ndim == 1:
        return "; the only norm supported is a batch norm with running statistics"
    return ""


def _recognise(name: str, tensors: Arrays) -> Module | None:
    def has(*required: str, optional: tuple[str, ...] = ()) -> bool:
        matrices = all(tensors[key].ndim == 2 for key in required if key in tensors and key.endswith("weight"))
        return matrices and set(required) <= tensors.keys() <= {*required, *optional}

    if has("running_mean", "running_var", optional=("weight", "bias")) and tensors["running_mean"].ndim == 1:
        return Module((name,), {"norm": tensors})
    if has("weight", optional=("bias",)):
        return Module((name,), _single_matrix(tensors))
    if has("lin.weight"):
        return Module((name, f"{name}.lin"), {"gcn": tensors, "dense": {"weight": tensors["lin.weight"]}})
    if has("lin.weight", "bias"):
        return Module((name,), {"gcn": tensors})
    if has("lin_l.weight", "lin_r.weight", optional=("lin_l.bias",)):
        renamed = {key.replace("lin_r.", "lin_root.").replace("lin_l.", "lin_rel."): a for key, a in tensors.items()}
        return Module((name,), {"sage": tensors, "graph_conv": renamed})
    if has("lin_rel.weight", "lin_root.weight", optional=("lin_rel.bias",)):
        return Module((name,), {"graph_conv": tensors})
    if has("weight", "lin.weight", optional=("lin.bias",)):
        names = {"weight": "lin_rel.weight", "lin.weight": "lin_root.weight", "lin.bias": "lin_rel.bias"}
        return Module((name,), {"graph_conv": {names[k]: a.T if k == "weight" else a for k, a in tensors.items()}})
    if "eps" in tensors and all(key == "eps" or key.startswith("nn.") for key in tensors):
        return _gin(name, tensors)
    bias = {"bias": tensors["bias"]} if "bias" in tensors else {}
    for weights, source, target in _GAT_LAYOUTS:
        if has(*weights, source, target, optional=("bias",)):
            if not np.array_equal(tensors[weights[0]], tensors[weights[-1]]):
                return Module((name,), trouble="a bipartite GATConv, which is not supported")
            return _gat(name, tensors[weights[0]], tensors[source], tensors[target], bias)
    if has("weight", "att", optional=("bias",)) and tensors["att"].ndim == 3:
        target_half, source_half = np.array_split(tensors["att"], 2, axis=-1)
        return _gat(name, tensors["weight"].T, source_half, target_half, bias)
    return None


def _single_matrix(tensors: Arrays) -> dict[str, Arrays]:
    """A Linear stores (out, in) and a GCN of PyG 1 stored (in, out), so only the bias can tell them apart."""
    weight = tensors["weight"]
    bias = {"bias": tensors["bias"]} if "bias" in tensors else {}
    readings = {"dense": tensors, "gcn": {"lin.weight": weight.T, **bias}}
    sizes = dict(zip(readings, weight.shape, strict=True))
    fitting = {kind: arrays for kind, arrays in readings.items() if not bias or bias["bias"].shape == (sizes[kind],)}
    return fitting or {"dense": tensors}


def _gat(name: str, weight: Floats, source: Floats, target: Floats, bias: Arrays) -> Module:
    if source.ndim != 3 or (bias and bias["bias"].shape != weight.shape[:1]):
        return Module((name,), trouble="a GATConv whose heads are not concatenated, which is not supported")
    return Module((name,), {"gat": {"lin.weight": weight, "att_src": source, "att_dst": target, **bias}})


def _gin(name: str, tensors: Arrays) -> Module:
    parts = list(_walk(f"{name}.nn", {key.removeprefix("nn."): a for key, a in tensors.items() if key != "eps"}))
    parts.sort(key=lambda part: natural(part.name))
    linears = [part for part in parts if "dense" in part.readings]
    norms = [part for part in parts if "norm" in part.readings]
    if len(linears) != 2 or len(norms) > 2 or len(parts) > 2 + len(norms) or tensors["eps"].size != 1:
        found = ", ".join(part.name for part in parts)
        return Module((name,), trouble=f"a GINConv whose MLP is not two Linears and their batch norms: {found}")
    if linears[0].family != linears[1].family:
        orders = [pair for pair in (linears, linears[::-1]) if pair[0].widths("dense")[1] == pair[1].widths("dense")[0]]
        if len(orders) != 1:
            return Module((name,), trouble="a GINConv whose Linears have names that do not give their order")
        linears = orders[0]
    inner = dict(_placed(norm, norms, linears) for norm in norms)
    if len(inner) < len(norms) or 0 in inner:
        return Module((name,), trouble="a GINConv whose batch norms do not follow its Linears, one each")
    arrays = {"eps": tensors["eps"].reshape(1)}
    for place, linear in zip((0, 3), linears, strict=True):
        arrays |= {f"nn.{place}.{key}": array for key, array in linear.readings["dense"].items()}
    return Module((name,), {"gin": arrays}, inner=inner)


def _placed(norm: Module, norms: list[Module], linears: list[Module]) -> tuple[int, Module]:
    """Which Linear of a GIN's MLP a batch norm follows, counted from 1, or 0 if that is not known."""
    if norm.family != linears[0].family:  # lists such as lins.0 and norms.0, or names such as fc1 and bn1
        numbers = [linear.numbers for linear in linears]
        if numbers.count(norm.numbers) == 1:
            return numbers.index(norm.numbers) + 1, norm
        return (1 if len(norms) == 1 else 0), norm
    before = [linear for linear in linears if natural(linear.name) < natural(norm.name)]
    if before and int(norm.numbers[-1][-9:]) != int(before[-1].numbers[-1][-9:]) + 1:
        trouble = f"{norm.name} does not directly follow {before[-1].name}, so it may come after an activation"
        return len(before), replace(norm, trouble=trouble + ", which gnnx cannot express")
    return len(before), norm
