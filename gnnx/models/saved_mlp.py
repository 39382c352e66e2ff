"""The MLP of a GIN in a weights file: the order of its Linears, and what the names show between them."""

from itertools import pairwise, permutations

from gnnx.models.saved import SavedModule, SavedStep, in_natural_order, natural

MAX_UNORDERED = 5


def read_mlp(name: str, parts: list[SavedModule]) -> tuple[SavedStep, ...] | str:
    """The steps of the MLP at `name`, or else what is wrong with it."""
    parts = in_natural_order(parts)
    linears, norms, prelus = ([part for part in parts if kind in part.readings] for kind in ("dense", "norm", "prelu"))
    if not linears or len(linears) + len(norms) + len(prelus) < len(parts):
        return f"whose MLP is not made of Linears, batch norms and PReLUs: {', '.join(map(str, parts))}"
    if len({linear.family for linear in linears}) > 1:
        tried = permutations(linears) if len(linears) <= MAX_UNORDERED else ()
        orders = [
            each for each in tried if all(a.widths("dense")[1] == b.widths("dense")[0] for a, b in pairwise(each))
        ]
        if len(orders) != 1:
            return "whose Linears have names that do not give their order"
        linears = list(orders[0])
    norm_at, prelu_at = _placed(norms, linears), _placed(prelus, linears)
    if len(prelus) == 1 and prelus[0].numbers == linears[0].numbers[:-1]:  # PyG's MLP has one for all
        prelu_at = dict.fromkeys(range(max(len(linears) - 1, 1)), prelus[0])
    if norm_at is None or prelu_at is None:
        return f"whose {'batch norms' if norm_at is None else 'PReLUs'} do not follow its Linears, one each"
    return tuple(
        _step(name, linear, norm_at.get(place), prelu_at.get(place), following)
        for place, (linear, following) in enumerate(pairwise([*linears, None]))
        if linear
    )


def _placed(parts: list[SavedModule], linears: list[SavedModule]) -> dict[int, SavedModule] | None:
    """Which Linear each part follows, or None if the names do not say."""
    placed, numbers = {}, [linear.numbers for linear in linears]
    for part in parts:
        if part.family == linears[0].family:
            place = sum(natural(linear.name) < natural(part.name) for linear in linears) - 1
        elif numbers.count(part.numbers) == 1:  # lists such as lins.0 and norms.0, or names such as fc1 and bn1
            place = numbers.index(part.numbers)
        else:
            place = 0 if len(parts) == 1 and len(linears) <= 2 else -1
        placed[place] = part
    return placed if len(placed) == len(parts) and -1 not in placed else None


def _step(
    mlp: str, linear: SavedModule, norm: SavedModule | None, prelu: SavedModule | None, following: SavedModule | None
) -> SavedStep:
    """Consecutive numbers prove that nothing lies between only in the MLP itself: a list within it is never called."""
    sequential = linear.name.rpartition(".")[0] == mlp and linear.name.rpartition(".")[2].isdecimal()
    closed = following if sequential else None
    if norm is None:
        return SavedStep(linear, None, prelu, _apart(linear, closed))
    early = _apart(linear, norm)
    return SavedStep(linear, norm, prelu, early if early or sequential else None, _apart(norm, closed))


def _apart(first: SavedModule, second: SavedModule | None) -> bool | None:
    if second is None or first.family != second.family:
        return None
    return int(second.numbers[-1][-9:]) != int(first.numbers[-1][-9:]) + 1
