"""Which module of a checkpoint is which layer of the spec.

Kind and shape come first. Where they leave a choice, names decide, but only by rules that a reader would apply:
numbers give the order within a family of names, a batch norm belongs with the layer whose name is nearest, and a
family does one job. The rules are relaxed in turn until some match obeys them. If two do, that is doubt.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from gnnx.errors import InputError
from gnnx.models.architecture import SHARED_ENCODER, Architecture
from gnnx.models.blocks import Block, Prefixes, edge_encoder
from gnnx.models.checkpoint import unwrapped
from gnnx.models.prelus import match_prelus
from gnnx.models.recognition import SavedModel
from gnnx.models.saved import Arrays, SavedModule, listed, natural
from gnnx.models.slots import Slot, slots_of

MAX_STEPS = 20_000

Pairs = list[tuple[Slot, SavedModule]]


@dataclass(frozen=True)
class WeightsMatch:
    """The layers as the weights settle them, and the tensors under gnnx's names.

    `pairs` says which module each layer took, and `remarks` where the weights overruled a default.
    """

    architecture: Architecture
    weights: Arrays
    pairs: list[tuple[str, str]]
    remarks: list[str]


def match(architecture: Architecture, saved: SavedModel) -> WeightsMatch:
    modules = _modules_for(architecture, saved)
    prelus, modules = [m for m in modules if "prelu" in m.readings], [m for m in modules if "prelu" not in m.readings]
    if encoder := _shared_encoder(architecture, modules):
        architecture = architecture.with_edge_encoder(encoder)
    try:
        pairs = _assign(slots_of(architecture), modules, saved.native)
        slopes = match_prelus([(slot.block, module) for slot, module in pairs if not slot.is_norm], prelus, saved)
    except InputError as error:
        raise InputError(f"{saved.path}: {error}") from None
    filled = [slot.fill(module) for slot, module in pairs]
    return WeightsMatch(
        architecture.with_blocks({each.block.name: each.block for each in reversed(filled)}),
        {name: array for each in filled for name, array in each.weights.items()}
        | {f"{block.act_name}.weight": module.readings["prelu"]["weight"] for block, module in slopes},
        [(slot.label, module.name_as(slot.kind)) for slot, module in pairs]
        + [(f"{block.label} prelu", module.name) for block, module in slopes],
        [remark for each in filled for remark in each.remarks],
    )


def _modules_for(architecture: Architecture, saved: SavedModel) -> list[SavedModule]:
    """The file's modules, cut up as these layers need them."""
    blocks, ends = architecture.blocks, architecture.ends
    columns = {len(block.tables) for block in blocks if block.kind == "embedding"}
    columns |= {len(ends.edges.sizes or ())} if architecture.edge_readers else set()
    modules = saved.with_tables(lambda group: len(group.readings["embedding"]) in columns).modules
    return [part for module in modules for part in _without_ending(module, blocks)]


def _without_ending(module: SavedModule, blocks: tuple[Block, ...]) -> list[SavedModule]:
    """The module, and apart from it the norm and the PReLU that end its MLP, where `norm` and `act` stand for them."""
    if not module.mlp:
        return [module]
    last, parts = module.mlp[-1], []
    if norm := last.norm:
        named = any(block.prefixes.norm and unwrapped(block.prefixes.norm) == norm.name for block in blocks)
        ending = [block.mlp[-1] for block in blocks if block.mlp and block.mlp[-1].norm]
        follows = last.early and any(b.finish.act_first for b in blocks) and all(f.act == "none" for f in ending)
        if named or follows or not ending:
            trouble = f"{norm.name} does not directly follow {last.linear.name}" if last.early else ""
            last, parts = replace(last, norm=None), [replace(norm, trouble=trouble)]
    inner = any(block.mlp and block.mlp[-1].act == "prelu" for block in blocks) or (last.norm and last.early)
    if (prelu := last.prelu) and not inner and any(block.finish.act == "prelu" for block in blocks):
        last, parts = replace(last, prelu=None), [*parts, prelu]
    return [replace(module, mlp=(*module.mlp[:-1], last)), *parts]


def _shared_encoder(architecture: Architecture, modules: list[SavedModule]) -> Block | None:
    """The encoder that gives the `gine` layers their edge rows, where the dataset's own would not fit them."""
    readers, edges = architecture.edge_readers, architecture.ends.edges
    if not readers or any(module.edge_encoder for module in modules):
        return None
    width = next((module.edge_dim for module in modules if module.edge_dim), readers[0].inputs)
    prefix = next((block.prefixes.edges for block in readers if block.prefixes.edges), None)
    if width == edges.width and not prefix and not any(m.name.startswith(SHARED_ENCODER) for m in modules):
        return None
    encoders = [edge_encoder("embedding", edges, width, SHARED_ENCODER)] if edges.one_hot or edges.sizes else []
    encoders += [edge_encoder("dense", edges, width, SHARED_ENCODER, bias) for bias in (True, False)]
    fitting = [each for each in encoders if not all(map(Slot(each, pooled=False).misfit, modules))]
    if not fitting and not prefix:
        return None
    return replace((fitting or encoders)[0], prefixes=Prefixes(prefix))


def _assign(slots: list[Slot], modules: list[SavedModule], native: bool) -> Pairs:
    pinned = {slot: module for slot in slots if (module := _pinned(slot, modules, native))}
    free = [module for module in modules if module not in pinned.values()]
    options = {slot: [pinned[slot]] if slot in pinned else [m for m in free if not slot.misfit(m)] for slot in slots}
    _check_enough([slot for slot in slots if slot not in pinned], options, free, modules)
    for rigour in (2, 1, 0):
        found = list(islice(_Matcher(options, pinned, modules, rigour).matches([]), 2))
        if len(found) == 1:
            return found[0]
        if found:
            raise _doubt(next(a[0] for a, b in zip(*found, strict=True) if a != b), options)
    raise _doubt(max(slots, key=lambda slot: len(options[slot])), options)


def _pinned(slot: Slot, modules: list[SavedModule], native: bool) -> SavedModule | None:
    """The module that the spec names for a slot, or that gnnx itself saved for it."""
    wanted = unwrapped(slot.prefix) if slot.prefix is not None else slot.name
    single = f"{wanted}.0" if slot.kind == "embedding" else None  # a list of one table
    module = next((module for module in modules if wanted in module.names or module.name == single), None)
    if slot.prefix is None:
        return module if native and module and not slot.misfit(module) else None
    if module is None:
        raise InputError(f"there is no module '{slot.prefix}' for {slot.label}. The file has:{listed(modules)}")
    if reason := slot.misfit(module):
        raise InputError(f"{slot.label} needs {slot.need}, and {module} does not fit: {reason}")
    return module


def _check_enough(
    slots: list[Slot], options: dict[Slot, list[SavedModule]], free: list[SavedModule], modules: list[SavedModule]
) -> None:
    """Refuse unless kinds and shapes let every slot have a module, with none left over."""
    holder: dict[SavedModule, Slot] = {}

    def seat(slot: Slot, tried: set[SavedModule]) -> bool:
        for module in sorted(options[slot], key=lambda module: module in holder):
            if module not in tried:
                tried.add(module)
                if module not in holder or seat(holder[module], tried):
                    holder[module] = slot
                    return True
        return False

    unseated = [slot for slot in slots if not seat(slot, set())]
    left = [module for module in free if module not in holder]
    if unseated:
        slot = unseated[0]
        near = sorted((m for m in left if slot.kind in m.readings), key=lambda m: not _shares_a_width(slot, m))
        why = f" The nearest is {near[0].name_as(slot.kind)}, but {slot.misfit(near[0])}." if near else ""
        other = "other " if options[slot] else ""
        raise InputError(
            f"{slot.label} needs {slot.need}, and no {other}module fits.{why} The file has:{listed(modules)}"
        )
    if left:
        rivals = [m for m in holder if any(extra in options[holder[m]] for extra in left)]
        also = f"\nThe candidates for the same layers are:{listed(rivals)}" if rivals else ""
        raise InputError(
            f"weights are left over that no layer takes:{listed(left)}{also}\n"
            f"{_advice(left)} or, if the model never uses them, save the state dict without them."
        )


def _advice(left: list[SavedModule]) -> str:
    tables = any("embedding" in module.readings and "emb" in module.name.lower() for module in left)
    return f"Add their layers to model.layers{' (an Embedding is `embedding: W`)' * tables}"


def _shares_a_width(slot: Slot, module: SavedModule) -> bool:
    inputs, width = module.widths(slot.kind)
    return inputs == slot.block.inputs or width == slot.block.width


def _doubt(slot: Slot, options: dict[Slot, list[SavedModule]]) -> InputError:
    key = "norm_prefix" if slot.is_norm else "edge_prefix" if slot.name == SHARED_ENCODER else "prefix"
    return InputError(
        f"cannot tell which module is {slot.label}, as the names give no order. The candidates are:"
        f"{listed(options[slot])}\nName one with `{key}`, such as `{key}: {options[slot][0].name_as(slot.kind)}`."
    )


class _Matcher:
    """Lists the matches that obey the rules of one rigour.

    0: modules of one family that fit the same slots keep their order. 1: all modules of a family do, and a batch
    norm goes with the nearest name. 2: a family does one job, too.
    """

    def __init__(
        self,
        options: dict[Slot, list[SavedModule]],
        pinned: dict[Slot, SavedModule],
        modules: list[SavedModule],
        rigour: int,
    ) -> None:
        self.slots, self.options, self.pinned, self.rigour = list(options), options, pinned, rigour
        self.layers = [module for module in modules if module.is_layer]
        self.steps = 0
        queues: dict[Hashable, list[SavedModule]] = defaultdict(list)
        for module in sorted(set(modules) - set(pinned.values()), key=lambda module: natural(module.name)):
            fits = tuple(module in fitting for fitting in options.values())
            queues[module.family, "norm" in module.readings, () if rigour else fits].append(module)
        self.earlier = {module: queue[i - 1] for queue in queues.values() for i, module in enumerate(queue) if i}

    def matches(self, pairs: Pairs) -> Iterator[Pairs]:
        if len(pairs) == len(self.slots):
            yield pairs
            return
        slot, used = self.slots[len(pairs)], {module for _, module in pairs}
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise _doubt(max(self.slots, key=lambda slot: len(self.options[slot])), self.options)
        for module in self.options[slot]:
            in_turn = module not in used and (module not in self.earlier or self.earlier[module] in used)
            if slot in self.pinned or (in_turn and self._allowed([*pairs, (slot, module)])):
                yield from self.matches([*pairs, (slot, module)])

    def _allowed(self, pairs: Pairs) -> bool:
        slot, module = pairs[-1]
        if self.rigour >= 1 and slot.is_norm:
            nearest = max(module.nearness(layer) for layer in self.layers)
            if module.nearness(pairs[-2][1]) < nearest:
                return False
        if self.rigour < 2:
            return True
        subject, job = _job(pairs, len(pairs) - 1)
        return all(other == job for same, other in (_job(pairs, i) for i in range(len(pairs))) if same == subject)


def _job(pairs: Pairs, i: int) -> tuple[Hashable, Hashable]:
    """A subject and its job.

    A family of layers holds convolutions or Linears, has one family of norms and, if it is a list such as `mlp.0`,
    stays on one side of the pool.
    """
    slot, module = pairs[i]
    if slot.is_norm:
        return ("norms of", pairs[i - 1][1].family), module.family
    return module.family, (slot.block.is_convolution, slot.pooled and "#" in module.family.split("."))
