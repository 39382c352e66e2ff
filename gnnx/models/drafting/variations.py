"""The ways in which a guess could be wrong: what a state dict does not show."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any, get_args

from gnnx.models.drafting.chains import Entry, LayerGuess
from gnnx.spec.model import ActivationName

RARE_SLOPES = (0.02, 0.05, 0.15, 0.25, 0.3, 0.5)
ACTS: list[Entry] = [{"act": name} for name in get_args(ActivationName) if name != "prelu"]
ACTS += [{"act": "leaky_relu", "slope": slope} for slope in (0.1, 0.2)]
NO_ACT: Entry = {"act": "none"}
REDUCERS = ("mean", "sum", "max")
CONVOLUTIONS = {"sage", "graph_conv", "gcn", "gin", "gine", "gat"}

Combination = tuple[int, ...]
Edit = Callable[[LayerGuess], LayerGuess]


class _Places:
    """The positions of a guess's layers, by their part in the network."""

    def __init__(self, guess: LayerGuess) -> None:
        layers = guess.layers
        self.pool = next(i for i, layer in enumerate(layers) if "pool" in layer)
        self.convolutions = [i for i, layer in enumerate(layers) if layer.keys() & CONVOLUTIONS]
        dense = [i for i, layer in enumerate(layers) if "dense" in layer]
        first = min(self.convolutions, default=self.pool)
        self.encoders = [i for i in dense if i < first]
        self.readouts = [i for i in dense if first < i < self.pool]
        self.head = [i for i in dense if i > self.pool]
        self.hidden = [*self.encoders, *self.convolutions, *self.readouts, *self.head]
        self.residuals = [i for i in self.convolutions if i and _width(layers[i]) == _width(layers[i - 1])]


class UsualChoices:
    """The choices that people make for a whole network. A combination has an index for each: first, which chain."""

    def __init__(self, chains: Sequence[LayerGuess]) -> None:
        self.chains, self.axes = chains, _axes()
        self.sizes = (len(chains), *map(len, self.axes))

    def guess(self, combination: Combination) -> LayerGuess:
        guess = self.chains[combination[0]]
        for axis, index in zip(self.axes, combination[1:], strict=True):
            guess = axis[index][1](guess) if index else guess
        return guess

    def along(self, combination: Combination, place: int) -> list[Combination]:
        """With every option of one choice."""
        return [(*combination[:place], index, *combination[place + 1 :]) for index in range(self.sizes[place])]

    def in_order(self) -> Iterator[Combination]:
        """The most usual first, leaving out the choices that no chain has."""
        first = (0,) * len(self.sizes)
        live = [
            place
            for place in range(len(self.sizes))
            if not place or any(self.guess(each) != self.chains[each[0]] for each in self._options(place))
        ]
        heap = [(0.0, first, 0)]
        while heap:
            _, combination, last = heapq.heappop(heap)
            yield combination
            for place in live:
                if place >= last and combination[place] + 1 < self.sizes[place]:
                    further = self.along(combination, place)[combination[place] + 1]
                    cost = further[0] ** 0.5 + sum(axis[i][0] for axis, i in zip(self.axes, further[1:], strict=True))
                    heapq.heappush(heap, (cost, further, place))

    def _options(self, place: int) -> Iterator[Combination]:
        """Each chain with one choice made otherwise."""
        for chain in range(len(self.chains)):
            yield from self.along((chain, *(0 for _ in self.axes)), place)[1:]


def _axes() -> list[list[tuple[float, Edit]]]:
    """Each choice's options, with how unusual each is."""

    def setting(part: Callable[[_Places], list[int]], *options: tuple[float, Entry]) -> list[tuple[float, Edit]]:
        def edit(change: Entry) -> Edit:
            return lambda guess: _changed(guess, part(_Places(guess)), change, keep_prelu=change != NO_ACT)

        return [(0.0, lambda guess: guess), *((cost, edit(change)) for cost, change in options)]

    def pool(index: int) -> Edit:
        return lambda guess: _with_pool(guess, _pools(guess)[index]) if index < len(_pools(guess)) else guess

    acts = [(2.5 if "slope" in act else 2.0, act) for act in ACTS[1:]]
    return [
        setting(lambda at: at.hidden, *acts),
        setting(lambda at: at.convolutions[-1:], (0.5, NO_ACT)),
        setting(lambda at: at.encoders, (0.5, NO_ACT)),
        setting(lambda at: at.readouts, (0.2, NO_ACT)),
        setting(lambda at: at.head, (0.5, {"act": "relu"}), *((3.0, act) for act in ACTS[1:])),
        setting(lambda at: at.convolutions, (0.5, {"aggr": "sum"}), (0.5, {"aggr": "mean"}), (1.5, {"aggr": "max"})),
        setting(lambda at: at.hidden, (1, {"act_first": True})),
        setting(lambda at: at.residuals, (1.5, {"residual": True})),
        setting(lambda at: at.convolutions, (2.5, {"normalize": False})),
        [(0.0, lambda guess: guess), (0.5, _act_within)],
        [(0.3 * index, pool(index)) for index in range(6)],
    ]


def small_variations(guess: LayerGuess) -> Iterator[LayerGuess]:
    """The guess with one option changed, in one layer or in all of a part."""
    at = _Places(guess)
    parts = [at.hidden, at.convolutions, at.convolutions[:-1], at.head, at.residuals]
    changes: list[Entry] = [*ACTS, *({"aggr": how} for how in REDUCERS)]
    changes += [{key: slope} for key in ("slope", "mlp_slope") for slope in RARE_SLOPES]
    changes += [{key: flag} for key in ("act_first", "residual", "normalize") for flag in (True, False)]
    changes += [{f"mlp_{key}": value for key, value in act.items()} for act in ACTS]
    changes += [{"mlp_act_first": True}, {"mlp_act_first": False}]
    yield from (_with_pool(guess, pool) for pool in _pools(guess))
    for places in [*parts, *([i] for i, layer in enumerate(guess.layers) if "act" in layer)]:
        yield from (_changed(guess, places, change) for change in changes)
        yield _act_last_within(guess, places)


def _changed(guess: LayerGuess, places: list[int], change: Entry, keep_prelu: bool = False) -> LayerGuess:
    def edited(layer: Entry) -> Entry:
        key = next(iter(change))
        if not _takes(layer, key) or (keep_prelu and key == "act" and layer["act"] == "prelu"):
            return layer
        outdated = {"act": ("slope", "act_prefix"), "mlp_act": ("mlp_slope",)}.get(key, ())
        entry = {name: value for name, value in (layer | change).items() if name in change or name not in outdated}
        if isinstance(layer.get(key), list):
            entry[key] = [change[key]] * len(layer[key])
        if (key, change[key]) in (("residual", False), ("normalize", True)) or (
            key.endswith("first") and not change[key]
        ):
            return entry if key.endswith("first") and key in layer else {k: v for k, v in entry.items() if k != key}
        return entry

    return replace(guess, layers=tuple(edited(layer) if i in places else layer for i, layer in enumerate(guess.layers)))


def _takes(layer: Entry, key: str) -> bool:
    if key.endswith("slope"):
        return layer.get(key.replace("slope", "act")) == "leaky_relu"
    needs = {"act_first": "norm", "mlp_act_first": "mlp_norm", "normalize": "gcn", "residual": "act"}
    return needs.get(key, key) in layer and not (key == "residual" and "embedding" in layer)


def _act_within(guess: LayerGuess) -> LayerGuess:
    """With the first convolution's activation within the MLPs too, as PyG's `GIN` has it."""
    places = _Places(guess).convolutions
    first = guess.layers[places[0]] if places else {}
    change = {f"mlp_{key}": first[key] for key in ("act", "slope") if key in first}
    return _changed(guess, places, change) if change and first["act"] != "prelu" else guess


def _act_last_within(guess: LayerGuess, places: list[int]) -> LayerGuess:
    """With each MLP ending in its own activation, which matters where a norm follows."""

    def edited(layer: Entry) -> Entry:
        if "norm" not in layer or not isinstance(layer.get("mlp_act"), str):
            return layer
        return layer | {"mlp_act": [layer["mlp_act"]] * len(next(iter(layer.values())))}

    return replace(guess, layers=tuple(edited(layer) if i in places else layer for i, layer in enumerate(guess.layers)))


def _pools(guess: LayerGuess) -> list[Any]:
    """The guess's own pool first, then the others of as many parts."""
    own = guess.layers[_Places(guess).pool]["pool"]
    every = list(REDUCERS) if isinstance(own, str) else [list(each) for each in permutations(REDUCERS, len(own))]
    return [own, *(pool for pool in every if pool != own)]


def _with_pool(guess: LayerGuess, pool: Any) -> LayerGuess:
    return replace(guess, layers=tuple(layer | {"pool": pool} if "pool" in layer else layer for layer in guess.layers))


def _width(layer: Entry) -> int:
    size = next(iter(layer.values()))
    return (size[-1] if isinstance(size, list) else size) * layer.get("heads", 1)
