"""The orders in which a file's modules could be layers, from their kinds, widths and names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from gnnx.models.recognition import SavedModel
from gnnx.models.saved import SavedModule
from gnnx.spec import limits

MAX_STATES = 20_000
MAX_CHAINS = 200
USUAL_POOLS: tuple[Any, ...] = ("mean", ["mean", "max"], ["sum", "mean", "max"])

Entry = dict[str, Any]


@dataclass(frozen=True)
class LayerGuess:
    """A spec's `layers` and `output`, for `inputs` columns of nodes and `edge_inputs` of arcs. `units` come out."""

    layers: tuple[Entry, ...]
    output: Entry
    inputs: int
    edge_inputs: int
    units: int


@dataclass(frozen=True)
class _Link:
    """A module and the kind that it is taken for."""

    module: SavedModule
    kind: str

    @property
    def inputs(self) -> int:
        return self.module.widths(self.kind)[0]

    @property
    def width(self) -> int:
        return self.module.widths(self.kind)[1]

    @property
    def convolves(self) -> bool:
        return self.kind not in ("dense", "embedding")


_Chain = list[_Link | Entry]


def guesses(saved: SavedModel) -> list[LayerGuess]:
    """The likeliest first. Whatever the weights do not show has its most usual value."""
    modules = saved.with_tables(lambda group: _named(group, "emb|table|encod|atom|bond")).modules
    layers = [module for module in modules if module.is_layer]
    has_gin = any(module.mlp for module in layers)
    encoder = next((m for m in layers if has_gin and not m.mlp and _named(m, "edge|bond")), None)
    links = [_Link(m, "gine" if m.mlp and encoder else _likeliest(m, layers)) for m in layers if m is not encoder]
    if not 0 < len(links) < limits.LAYERS - 1:
        return []
    chains = list(islice(_Chainer(links, True).chains(), MAX_CHAINS))
    chains += [chain for chain in islice(_Chainer(links, False).chains(), MAX_CHAINS) if chain not in chains][:20]
    ranked = sorted(enumerate(chains), key=lambda pair: (_oddness(pair[1]), pair[0]))
    return [_guess(chain, modules, encoder, saved) for _, chain in ranked]


def _named(module: SavedModule, pattern: str) -> bool:
    return bool(re.search(pattern, module.name, re.IGNORECASE))


def _likeliest(module: SavedModule, modules: list[SavedModule]) -> str:
    """The kind that a module most likely is. Its family and its name tell a GCN from a Linear or an Embedding."""
    if "embedding" in module.readings and _named(module, "emb|table"):
        return "embedding"
    if not module.readings.keys() >= {"dense", "gcn"}:
        return next(iter(module.readings))
    kin = {next(iter(m.readings)) for m in modules if m.family == module.family and len(m.readings) == 1}
    if kin in ({"gcn"}, {"dense"}):
        return kin.pop()
    return "gcn" if _named(module, r"(conv|gcn?)[^.]*(\.[0-9]+)?$") else "dense"


class _Chainer:
    """Orders modules so that their widths join up, from the narrowest input, with convolutions as early as can be.

    With `in_order` a family keeps the order of its numbers; without, only its members of one shape do.
    """

    def __init__(self, links: list[_Link], in_order: bool) -> None:
        self.links, self.in_order = links, in_order
        self.dead: set[object] = set()
        self.states = 0

    def chains(self) -> Iterator[_Chain]:
        return self._extend([], self.links, None, set())

    def _extend(self, chain: _Chain, left: list[_Link], width: int | None, done: set[str]) -> Iterator[_Chain]:
        """`done` holds `jk` and `pool` once they are in the chain."""
        state = (tuple(left), width, frozenset(done), bool(chain) and _convolves(chain[-1]))
        self.states += 1
        if state in self.dead or self.states > MAX_STATES:
            return
        found = not left and "pool" in done
        if found:
            yield chain
        for step, after in self._steps(chain, left, width, done):
            kinds = done if isinstance(step, _Link) else done | set(step)
            for whole in self._extend([*chain, step], [link for link in left if link != step], after, kinds):
                found = True
                yield whole
        if not found:
            self.dead.add(state)

    def _steps(
        self, chain: _Chain, left: list[_Link], width: int | None, done: set[str]
    ) -> Iterator[tuple[_Link | Entry, int]]:
        """What could come next, and the width after it."""
        if width and "pool" not in done and all(link.kind == "dense" for link in left):
            widths = [step.width for step in chain if isinstance(step, _Link) and step.convolves]
            several = len(widths) > 1 and _convolves(chain[-1])
            for count, pool in enumerate(USUAL_POOLS[: None if left else 1], 1):
                yield {"pool": pool}, count * width
                if several and left:
                    yield {"pool": pool, "from": "all"}, count * sum(widths)
            if several and left:
                yield {"jk": "cat"}, sum(widths)
            if several and len(set(widths)) == 1:
                yield {"jk": "max"}, width
        next_up = {(x.module.family, self.in_order or (x.kind, x.inputs, x.width)): x for x in reversed(left)}
        for link in sorted(left, key=lambda link: (link.inputs, link.kind == "dense")):
            if width in (None, link.inputs) and link in next_up.values() and not (chain and link.kind == "embedding"):
                yield link, link.width


def _convolves(step: _Link | Entry) -> bool:
    return isinstance(step, _Link) and step.convolves


def _oddness(chain: _Chain) -> int:
    """A Linear that is kept with the convolutions, as PyG's `gnn.lin` is, acts on nodes. Any other follows the pool."""
    pool = next(i for i, step in enumerate(chain) if isinstance(step, dict) and "pool" in step)
    last = max((i for i, step in enumerate(chain) if _convolves(step)), default=0)
    links = {i: step for i, step in enumerate(chain) if isinstance(step, _Link)}
    near = {i: link.module.nearness(links[last].module) for i, link in links.items() if i > last}
    on_nodes = {i for i in near if near[i] > min(near.values()) or links[i].module.name.startswith("node_lins")}
    misplaced = sum((i < pool) != (i in on_nodes) for i in near)
    return misplaced + 2 * (pool == len(chain) - 1) + 2 * ({"jk": "max"} in chain) + _idle_jump(chain, pool)


def _idle_jump(chain: _Chain, pool: int) -> bool:
    """`jk: cat` straight before the pool says what `from: all` does, but for the order of several pools."""
    return chain[pool - 1] == {"jk": "cat"}


def _guess(chain: _Chain, modules: list[SavedModule], encoder: SavedModule | None, saved: SavedModel) -> LayerGuess:
    links, last = [step for step in chain if isinstance(step, _Link)], chain[-1]
    hidden = links[:-1] if isinstance(last, _Link) else links
    norms, prelus = (_place([m for m in modules if kind in m.readings], hidden, kind) for kind in ("norm", "prelu"))
    if len(prelus) == 1 or (saved.spare and not prelus):
        prelus = dict.fromkeys(hidden, next(iter(prelus.values()), None) or saved.spare[0])
    entries = [_entry(s, norms.get(s), prelus.get(s), saved.native) if isinstance(s, _Link) else s for s in chain]
    if isinstance(last, _Link):
        output = {key: value for key, value in entries.pop().items() if key in ("prefix", "bias")}
    else:
        output, final = {"linear": False}, chain.index(links[-1])
        entries[final] = entries[final] | ({"act": "none"} if links[-1] not in prelus else {})
    reader = next((link for link in links if link.kind == "gine"), None)
    if reader and encoder:
        entries[chain.index(reader)] |= {"edge_prefix": encoder.name}
    source = encoder or (reader and reader.module.edge_encoder)
    edge_inputs = source.widths(_likeliest(source, []))[0] if source else reader.module.edge_dim if reader else 0
    return LayerGuess(tuple(entries), output, links[0].inputs, edge_inputs, links[-1].width)


def _place(parts: list[SavedModule], links: list[_Link], kind: str) -> dict[_Link, SavedModule]:
    """One norm or PReLU for each convolution if that fits; else each goes to the nearest name that it fits."""

    def fits(part: SavedModule, link: _Link) -> bool:
        return part.widths(kind)[1] in (link.width, 1 if kind == "prelu" else None)

    convolutions = [link for link in links if link.convolves]
    if len(parts) == len(convolutions) and all(map(fits, parts, convolutions)):
        return dict(zip(convolutions, parts, strict=True))
    placed: dict[_Link, SavedModule] = {}
    for part in sorted(parts, key=lambda part: -max((part.nearness(link.module) for link in links), default=0)):
        free = [link for link in links if link not in placed and fits(part, link)]
        if free:
            ranks = [(part.nearness(x.module), x.module.numbers == part.numbers, x.convolves) for x in free]
            placed[free[ranks.index(max(ranks))]] = part
    return placed


def _entry(link: _Link, norm: SavedModule | None, prelu: SavedModule | None, native: bool) -> Entry:
    module, arrays = link.module, link.module.readings[link.kind]
    entry: Entry = {link.kind: link.width}
    if link.kind in ("sage", "graph_conv"):
        entry["aggr"] = "mean" if link.kind == "sage" and not native else "sum"
        entry |= {"root_weight": False} if link.kind == "sage" and "lin_r.weight" not in arrays else {}
    elif link.kind == "gat":
        entry["heads"], entry["gat"] = arrays["att_src"].shape[1:]
    elif module.mlp:
        entry |= _mlp_entry(link, outer_norm=norm is not None)
        arrays = {key: array for step in module.mlp for key, array in step.linear.readings["dense"].items()}
        prelu = prelu or module.mlp[-1].prelu
    entry |= {"norm": "batch", "norm_prefix": norm.name} if norm else {}
    entry |= {} if link.kind == "embedding" or any(name.endswith("bias") for name in arrays) else {"bias": False}
    entry |= {"act": "prelu", "act_prefix": prelu.name} if prelu else {}
    return entry | {
        "act": entry.get("act", "none" if link.kind == "embedding" else "relu"),
        "prefix": module.name_as(link.kind),
    }


def _mlp_entry(link: _Link, outer_norm: bool) -> Entry:
    *inner, last = steps = link.module.mlp
    entry: Entry = {link.kind: [step.linear.widths("dense")[1] for step in steps]}
    acts = ["prelu" if step.prelu else "none" if step.has_no_activation else "relu" for step in inner]
    if last.norm and last.early and not outer_norm:
        entry |= {"norm": "batch", "act_first": True, "norm_prefix": last.norm.name}
    elif last.norm and last.early:
        acts.append("prelu" if last.prelu else "relu")
    if acts:
        entry["mlp_act"] = acts[0] if len(set(acts)) == 1 and len(acts) == len(inner) else acts
    normed = [step for step in (inner if "norm" in entry else steps) if step.norm]
    entry |= {"mlp_norm": "batch"} if normed else {}
    return entry | ({"mlp_act_first": True} if any(step.early for step in normed) else {})
