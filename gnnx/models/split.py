"""Seeded, stratified splits of a dataset into training and test graphs."""

from typing import NamedTuple

import numpy as np

from gnnx.errors import SpecError
from gnnx.graphs.graph import Bools, Floats, Ints


class Split(NamedTuple):
    """Sorted rows of the dataset."""

    train: Ints
    test: Ints


def splits(targets: Ints | Floats, seed: int, test_fraction: float, folds: int | None = None) -> list[Split]:
    """One split for each fold or, without `folds`, a single one that holds out `test_fraction` of the graphs.

    Graphs are sorted by class or numeric target and dealt out evenly, so a class with fewer graphs than
    folds is simply missing from some test sets.
    """
    count = len(targets)
    shuffled = np.random.default_rng(seed).permutation(count)
    place = np.empty(count, dtype=np.int64)
    place[shuffled[np.argsort(targets[shuffled], kind="stable")]] = np.arange(count)
    if folds is not None:
        if folds > count:
            raise SpecError(f"{folds} folds need as many graphs, and there are {count}", ("model", "train", "folds"))
        return [_split(place % folds == fold) for fold in range(folds)]
    held = min(max(round(test_fraction * count), test_fraction > 0), count - 1)
    return [_split(np.isin(place, ((np.arange(held) + 0.5) * count / max(held, 1)).astype(np.int64)))]


def _split(is_test: Bools) -> Split:
    return Split(np.flatnonzero(~is_test), np.flatnonzero(is_test))
