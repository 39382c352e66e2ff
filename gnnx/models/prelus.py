"""Which PReLU of a checkpoint is whose. Unlike other modules, one may serve many layers."""

from gnnx.errors import InputError
from gnnx.models.blocks import Block
from gnnx.models.checkpoint import unwrapped
from gnnx.models.recognition import SavedModel
from gnnx.models.saved import SavedModule, in_natural_order, listed

Taken = list[tuple[Block, SavedModule]]


def match_prelus(layers: Taken, prelus: list[SavedModule], saved: SavedModel) -> Taken:
    """The PReLU of each block that has one, given the module that each block took."""
    wanting = [(block, module) for block, module in layers if block.finish.act == "prelu"]
    named = {block: _named(block, [*prelus, *saved.spare], saved.native) for block, _ in wanting}
    free = [prelu for prelu in prelus if prelu not in named.values()]
    rest = [(block, module) for block, module in wanting if named[block] is None]
    taken = [(block, prelu) for block, prelu in named.items() if prelu]
    taken += _by_names(rest, free or saved.spare) if rest else []
    for block, prelu in taken:
        if (slopes := prelu.widths("prelu")[1]) not in (1, block.width):
            raise InputError(f"{block.label} is {block.width} wide, and its PReLU {prelu.name} has {slopes} slopes")
    if left := [prelu for prelu in prelus if all(prelu is not each for _, each in taken)]:
        raise InputError(
            f"weights are left over that no layer takes:{listed(left)}\n"
            "Add `act: prelu` to each layer that a PReLU follows."
        )
    return taken


def _named(block: Block, prelus: list[SavedModule], native: bool) -> SavedModule | None:
    prefix = block.prefixes.act
    wanted = unwrapped(prefix) if prefix else block.act_name if native else None
    prelu = next((prelu for prelu in prelus if prelu.name == wanted), None)
    if prefix and prelu is None:
        raise InputError(f"there is no PReLU '{prefix}' for {block.label}. The file has:{listed(prelus) or ' none'}")
    return prelu


def _by_names(layers: Taken, prelus: list[SavedModule]) -> Taken:
    """Layers take the PReLUs nearest to them by name: a single one together, or a numbered family in order."""
    if not prelus:
        raise InputError(f"{layers[0][0].label} has `act: prelu`, and the file holds no slopes for it")
    groups: dict[tuple[SavedModule, ...], list[Block]] = {}
    for block, module in layers:
        nearest = max(prelu.nearness(module) for prelu in prelus)
        near = in_natural_order([prelu for prelu in prelus if prelu.nearness(module) == nearest])
        groups.setdefault(tuple(near), []).append(block)
    taken: Taken = []
    for group, blocks in groups.items():
        if len(group) > 1 and (len(group) != len(blocks) or len({prelu.family for prelu in group}) > 1):
            raise InputError(
                f"cannot tell which PReLU follows {blocks[0].label}. The candidates are:{listed(list(group))}\n"
                f"Name one with `act_prefix`, such as `act_prefix: {group[0].name}`, and give each of them a layer."
            )
        taken += [(block, group[place % len(group)]) for place, block in enumerate(blocks)]
    return taken
