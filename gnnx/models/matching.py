"""Which module of a checkpoint is which layer of the spec.

Kind and shape come first. Where they leave a choice, names decide, but only by rules that a reader would apply:
numbers give the order within a family of names, a batch norm belongs with the layer whose name is nearest, and a
family does one job. The rules are relaxed in turn until some match obeys them. If two do, that is doubt.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import islice

from gnnx.errors import InputError
from gnnx.models.checkpoint import Checkpoint, unwrapped
from gnnx.models.modules import Arrays, Module, detach_last_norms, find_modules, listed, natural
from gnnx.models.plan import Plan
from gnnx.models.slots import Slot, slots_of

MAX_STEPS = 20_000

Pairs = list[tuple[Slot, Module]]


@dataclass(frozen=True)
class Match:
    """The tensors under gnnx's names, and which module each layer took."""

    weights: Arrays
    pairs: list[tuple[str, str]]


def modules_of(checkpoint: Checkpoint) -> list[Module]:
    """The checkpoint's modules, all of a known kind."""
    arrays = {id(tensor): tensor.numpy() for tensor in checkpoint.tensors.values()}
    modules = find_modules({name: arrays[id(tensor)] for name, tensor in checkpoint.tensors.items()})
    if unknown := [module for module in modules if not module.readings]:
        raise InputError(f"{checkpoint.path}: no layer can take these weights:{listed(unknown)}")
    return modules


def match(plan: Plan, checkpoint: Checkpoint) -> Match:
    slots = slots_of(plan)
    named = {unwrapped(block.norm_prefix) for block in plan.blocks if block.norm_prefix}
    inside = any(block.mlp_norm for block in plan.blocks)
    modules = detach_last_norms(modules_of(checkpoint), lambda n: n.name in named or not (inside or n.trouble))
    try:
        pairs = _assign(slots, modules, checkpoint.native)
    except InputError as error:
        raise InputError(f"{checkpoint.path}: {error}") from None
    weights = {name: array for slot, module in pairs for name, array in slot.weights(module).items()}
    return Match(weights, [(slot.label, module.name_as(slot.kind)) for slot, module in pairs])


def _assign(slots: list[Slot], modules: list[Module], native: bool) -> Pairs:
    pinned = {slot: module for slot in slots if (module := _pinned(slot, modules, native))}
    free = [module for module in modules if module not in pinned.values()]
    options = {slot: [pinned[slot]] if slot in pinned else [m for m in free if not slot.misfit(m)] for slot in slots}
    _check_enough([slot for slot in slots if slot not in pinned], options, free, modules)
    for rigour in (2, 1, 0):
        found = list(islice(_Search(options, pinned, modules, rigour).matches([]), 2))
        if len(found) == 1:
            return found[0]
        if found:
            raise _doubt(next(a[0] for a, b in zip(*found, strict=True) if a != b), options)
    raise _doubt(max(slots, key=lambda slot: len(options[slot])), options)


def _pinned(slot: Slot, modules: list[Module], native: bool) -> Module | None:
    """The module that the spec names for a slot, or that gnnx itself saved for it."""
    wanted = unwrapped(slot.prefix) if slot.prefix is not None else slot.name
    module = next((module for module in modules if wanted in module.names), None)
    if slot.prefix is None:
        return module if native and module and not slot.misfit(module) else None
    if module is None:
        raise InputError(f"there is no module '{slot.prefix}' for {slot.label}. The file has:{listed(modules)}")
    if reason := slot.misfit(module):
        raise InputError(f"{slot.label} needs {slot.need}, and {module} does not fit: {reason}")
    return module


def _check_enough(
    slots: list[Slot], options: dict[Slot, list[Module]], free: list[Module], modules: list[Module]
) -> None:
    """Refuse unless kinds and shapes let every slot have a module, with none left over."""
    holder: dict[Module, Slot] = {}

    def seat(slot: Slot, tried: set[Module]) -> bool:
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
            "Add their layers to model.layers or, if the model never uses them, save the state dict without them."
        )


def _shares_a_width(slot: Slot, module: Module) -> bool:
    inputs, width = module.widths(slot.kind)
    return inputs == slot.block.inputs or width == slot.block.width


def _doubt(slot: Slot, options: dict[Slot, list[Module]]) -> InputError:
    key = "norm_prefix" if slot.is_norm else "prefix"
    return InputError(
        f"cannot tell which module is {slot.label}, as the names give no order. The candidates are:"
        f"{listed(options[slot])}\nName one with `{key}`, such as `{key}: {options[slot][0].name_as(slot.kind)}`."
    )


class _Search:
    """Lists the matches that obey the rules of one rigour.

    0: modules of one family that fit the same slots keep their order. 1: all modules of a family do, and a batch
    norm goes with the nearest name. 2: a family does one job, too.
    """

    def __init__(
        self, options: dict[Slot, list[Module]], pinned: dict[Slot, Module], modules: list[Module], rigour: int
    ) -> None:
        self.slots, self.options, self.pinned, self.rigour = list(options), options, pinned, rigour
        self.layers = [module for module in modules if "norm" not in module.readings]
        self.steps = 0
        queues: dict[Hashable, list[Module]] = defaultdict(list)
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
    return module.family, (slot.kind == "dense", slot.pooled and "#" in module.family.split("."))
