"""A first spec for a weights file: what the tensors tell is filled in, and the rest is marked to be confirmed."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from gnnx.errors import InputError
from gnnx.models.checkpoint import Checkpoint, read_checkpoint
from gnnx.models.matching import match, modules_of
from gnnx.models.modules import Module, listed
from gnnx.models.plan import make_plan
from gnnx.spec import limits
from gnnx.spec.model import ModelSpec

MAX_STATES = 20_000
USUAL_POOLS: tuple[Any, ...] = ("mean", ["mean", "max"], ["sum", "mean", "max"])

Entry = dict[str, Any]

TEMPLATE = """\
# Drafted from a weights file. Weights give kinds and widths only: each line marked CONFIRM holds a guess.
# Compare them with your model's forward(), point `dataset` at your graphs, and run `gnnx predict`:
# its logits must be your model's.
gnnx: 1

dataset:
  # path: graphs.jsonl  # a TU folder, a SMILES table or JSON Lines; `gnnx predict` needs it
  classes: [{classes}]  # CONFIRM: your class names, in the order of the logits
{node_types}
model:
  weights: {weights}
  # act: relu, leaky_relu, none, elu, tanh or sigmoid. aggr and pool: sum, mean or max.
  # Add `residual: true` where a layer's input is added to its output. A norm acts before the activation.
  layers:
{layers}
  output: {output}

explain:
  type: auto
  target: all
  graph: {{nodes: 4}}
  solver: {{time_limit: 1m}}
"""
ONE_HOT = """\
  # CONFIRM: a name for each one-hot input column, in order. For other features, delete `node_types`
  # and set explain.graph.features, such as {{kind: continuous, min: 0, max: 1}}.
  node_types: [{names}]
"""
CONSTANT = "  # CONFIRM: the model has one input column, taken to be the constant 1.\n"


@dataclass(frozen=True)
class _Link:
    """A module and the kind that it is taken for."""

    module: Module
    kind: str

    @property
    def inputs(self) -> int:
        return self.module.widths(self.kind)[0]

    @property
    def width(self) -> int:
        return self.module.widths(self.kind)[1]


def draft_spec(weights: Path, spec_path: Path) -> str:
    """The text of a valid spec, to be saved at `spec_path`, that loads `weights`."""
    checkpoint = read_checkpoint(weights)
    modules = modules_of(checkpoint)
    links = [_Link(module, _likeliest(module, modules)) for module in modules if "norm" not in module.readings]
    chains = (_Chainer(links, in_order).first() for in_order in (True, False) if len(links) < limits.LAYERS)
    chain = next(filter(None, chains), None)
    if chain is None:
        raise InputError(
            f"{weights}: these modules do not form one chain of at most {limits.LAYERS} layers: convolutions, "
            f"a pool, and Linears that end in the logits:{listed(modules)}"
        )
    *steps, last = chain
    links = [step for step in chain if isinstance(step, _Link)]
    norms = _place_norms([module for module in modules if "norm" in module.readings], links[:-1])
    layers = [_entry(step, norms.get(step), checkpoint.native) if isinstance(step, _Link) else step for step in steps]
    assert isinstance(last, _Link)
    output = {key: value for key, value in _entry(last, None, False).items() if key in ("prefix", "bias")}
    output |= {"units": 1} if last.width == 1 else {}
    inputs, classes = links[0].inputs, max(last.width, 2)
    _check(checkpoint, {"layers": layers, "output": output}, inputs, classes)
    return TEMPLATE.format(
        classes=", ".join(f"class{i}" for i in range(classes)),
        node_types=ONE_HOT.format(names=", ".join(f"type{i}" for i in range(inputs))) if inputs > 1 else CONSTANT,
        weights=_quoted(_relative(weights, spec_path)),
        layers="\n".join(f"    - {_flow(layer)}  # CONFIRM: {_unknown(layer)}" for layer in layers),
        output=_flow(output),
    )


def _likeliest(module: Module, modules: list[Module]) -> str:
    """The kind that a module most likely is. Its family and its name tell a GCN from a Linear."""
    if module.readings.keys() != {"dense", "gcn"}:
        return next(iter(module.readings))
    kin = {
        kind
        for other in modules
        if other.family == module.family and len(other.readings) == 1
        for kind in other.readings
    }
    if kin in ({"gcn"}, {"dense"}):
        return kin.pop()
    return "gcn" if re.search(r"(conv|gcn?)[^.]*(\.[0-9]+)?$", module.name, re.IGNORECASE) else "dense"


class _Chainer:
    """Orders modules so that their widths join up, from the narrowest input, with convolutions as early as can be.

    With `in_order` a family keeps the order of its numbers; without, only its members of one shape do.
    """

    def __init__(self, links: list[_Link], in_order: bool) -> None:
        self.links, self.in_order = links, in_order
        self.tried: set[object] = set()

    def first(self) -> list[_Link | Entry] | None:
        return next(self._extend([], self.links, None, False), None)

    def _extend(
        self, chain: list[_Link | Entry], left: list[_Link], width: int | None, pooled: bool
    ) -> Iterator[list[_Link | Entry]]:
        state = (tuple(left), width, pooled)
        if state in self.tried or len(self.tried) > MAX_STATES:
            return
        self.tried.add(state)
        if not left and pooled:
            yield chain
        if left and width and not pooled and all(link.kind == "dense" for link in left):
            every = sum(step.width for step in chain if isinstance(step, _Link) and step.kind != "dense")
            for count, pool in enumerate(USUAL_POOLS, 1):
                yield from self._extend([*chain, {"pool": pool}], left, count * width, True)
                if isinstance(chain[-1], _Link) and chain[-1].kind != "dense":
                    yield from self._extend([*chain, {"pool": pool, "from": "all"}], left, count * every, True)
        next_up = {(x.module.family, self.in_order or (x.kind, x.inputs, x.width)): x for x in reversed(left)}
        for link in sorted(left, key=lambda link: (link.inputs, link.kind == "dense")):
            if width in (None, link.inputs) and link in next_up.values():
                yield from self._extend([*chain, link], [other for other in left if other != link], link.width, pooled)


def _place_norms(norms: list[Module], links: list[_Link]) -> dict[_Link, Module]:
    """One batch norm for each convolution if that fits; else each goes to the nearest name among those of its width."""
    convolutions = [link for link in links if link.kind != "dense"]
    if [link.width for link in convolutions] == [norm.widths("norm")[1] for norm in norms]:
        return dict(zip(convolutions, norms, strict=True))
    placed: dict[_Link, Module] = {}
    for norm in sorted(norms, key=lambda norm: -max((norm.nearness(link.module) for link in links), default=0)):
        free = [link for link in links if link not in placed and link.width == norm.widths("norm")[1]]
        if free:
            ranks = [(norm.nearness(x.module), x.module.numbers == norm.numbers, x.kind != "dense") for x in free]
            placed[free[ranks.index(max(ranks))]] = norm
    return placed


def _entry(link: _Link, norm: Module | None, native: bool) -> Entry:
    arrays = link.module.readings[link.kind]
    entry: Entry = {link.kind: link.width}
    if link.kind in ("sage", "graph_conv"):
        entry["aggr"] = "mean" if link.kind == "sage" and not native else "sum"
    elif link.kind == "gat":
        entry["heads"], entry["gat"] = arrays["att_src"].shape[1:]
    elif link.kind == "gin":
        entry["gin"] = [len(arrays["nn.0.weight"]), link.width]
        entry |= {"mlp_norm": "batch"} if link.module.inner else {}
    entry |= {"norm": "batch"} if norm else {}
    entry |= {} if any(name.endswith("bias") for name in arrays) else {"bias": False}
    entry |= {"act": "relu", "prefix": link.module.name_as(link.kind)}
    return entry | ({"norm_prefix": norm.name} if norm else {})


def _unknown(entry: Entry) -> str:
    if isinstance(entry.get("pool"), list):
        return "which pools, and their order" + ("" if "from" in entry else ", or `from: all`")
    notes = {
        "pool": "which pool",
        "aggr": "aggr",
        "act": "act",
        "dense": "its side of the pool",
        "norm": "that this norm is its own",
    }
    return ", ".join(note for key, note in notes.items() if key in entry)


def _check(checkpoint: Checkpoint, model: Entry, inputs: int, classes: int) -> None:
    """Refuse here whatever would stop the draft from loading."""
    try:
        spec = ModelSpec.model_validate(model)
    except ValidationError as error:
        raise InputError(f"{checkpoint.path}: no spec can describe these weights: {error.errors()[0]['msg']}") from None
    match(make_plan(spec, inputs, classes), checkpoint)


def _relative(weights: Path, spec_path: Path) -> str:
    path = Path(os.path.relpath(weights.parent.resolve() / weights.name, spec_path.parent.resolve())).as_posix()
    return f"./{path}" if path.startswith("~") else path


def _quoted(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', width=math.inf, allow_unicode=True).strip()


def _flow(entry: Entry) -> str:
    def written(key: str, value: Any) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(str, value))}]"
        return _quoted(value) if key.endswith("prefix") else str(value).lower()

    return "{" + ", ".join(f"{key}: {written(key, value)}" for key, value in entry.items()) + "}"
