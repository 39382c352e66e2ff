"""The functions that act on each number alone. All are non-decreasing, which interval bounds rely on."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gnnx.graphs.graph import Floats


class Activation(ABC):
    """`name` is the function's in a spec and in `torch.nn.functional`."""

    name: ClassVar[str]

    @abstractmethod
    def __call__(self, x: Floats) -> Floats: ...


@dataclass(frozen=True)
class Rectifier(Activation):
    """max(x, slope * x), for 0 <= slope < 1. `operations.rectified` builds any other slope from it."""

    name = "relu"
    slope: float = 0.0

    def __call__(self, x: Floats) -> Floats:
        return np.maximum(x, self.slope * x if self.slope else 0.0)


@dataclass(frozen=True)
class Elu(Activation):
    name = "elu"

    def __call__(self, x: Floats) -> Floats:
        return np.where(x > 0, x, np.expm1(np.minimum(x, 0.0)))


@dataclass(frozen=True)
class Tanh(Activation):
    name = "tanh"

    def __call__(self, x: Floats) -> Floats:
        return np.tanh(x)


@dataclass(frozen=True)
class Sigmoid(Activation):
    name = "sigmoid"

    def __call__(self, x: Floats) -> Floats:
        return 0.5 + 0.5 * np.tanh(0.5 * x)


ACTIVATIONS: dict[str, Activation] = {each.name: each for each in (Rectifier(), Elu(), Tanh(), Sigmoid())}
