"""The scorer that search uses: on any device, and in float32 for the graphs that are far from mattering."""

import os
from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from gnnx.errors import InputError
from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Floats
from gnnx.models.isolation import find_device
from gnnx.models.module.scorer import CPU, ModuleScorer
from gnnx.models.samples import Samples, taken

MARGIN = 1e-2
"""Times the batch's largest output, or 1: how near the cutoff a float32 score is scored again."""
NEAR = 0.1
"""The share of the margin that an error may reach before float32 is given up."""
AUDIT_EVERY, AUDITED = 16, 32
"""In one batch of so many, so many graphs are scored again whatever their score."""
DEVICE_NODES, FEWEST_DEVICE_NODES = 250_000, 2_000
SWITCH = "GNNX_FLOAT64"

# After these, a rounding error can grow without limit, on graphs too rare for an audit to meet.
_JUMPS = {
    *("sort", "topk", "argmax", "argmin", "kthvalue", "median", "sign", "sgn", "round", "floor", "ceil", "trunc"),
    *("eq", "ne", "lt", "le", "gt", "ge", "threshold", "hardshrink", "bucketize", "searchsorted", "remainder", "fmod"),
    *("linalg_vector_norm", "nonzero", "_local_scalar_dense"),
}


class Screener:
    """Called, it gives float64. `screen` saves time on graphs that lie more than the margin below every cutoff."""

    def __init__(self, scorer: ModuleScorer, device: torch.device, float32: bool) -> None:
        self.scorer, self.device, self.float32 = scorer, device, float32
        self.fingerprint = f"{scorer.fingerprint} {device.type}"
        self.seconds_per_node = scorer.seconds_per_node / (1 if device == CPU else 20)
        self.batch_nodes = None if device == CPU else DEVICE_NODES
        self._batches, self._dismissed = count(), False

    @property
    def classes(self) -> int:
        return self.scorer.classes

    def __reduce__(self) -> tuple[Any, ...]:
        return Screener, (self.scorer, self.device, self.float32)

    def __call__(self, batch: Batch) -> tuple[Floats, Floats]:
        return self.scorer.exactly(batch, self.device if batch.node_ptr[-1] >= FEWEST_DEVICE_NODES else CPU)

    def screen(self, batch: Batch, excess: Callable[[Floats, Floats], Floats]) -> tuple[Floats, Floats]:
        """`excess` says how far each graph's objective is above the cutoff. Those left in float32 are below it."""
        if not self.float32 or not len(batch):
            return self(batch)
        with self.scorer.replica(torch.float32, self.device) as replica:
            outputs, embeddings = replica(batch)
        if not np.isfinite(outputs).all():
            self.float32 = False
            return self(batch)
        rough, margin = excess(outputs, embeddings), MARGIN * max(1.0, np.abs(outputs).max())
        again = ~(rough < -margin)
        if again.all():
            return self(batch)
        if not (number := next(self._batches)) % AUDIT_EVERY:
            again[np.random.default_rng(number).integers(len(batch), size=AUDITED)] = True
        if (rows := np.flatnonzero(again)).size:
            outputs[rows], embeddings[rows] = self(taken(batch, rows))
            measured = again & np.isfinite(rough)
            error = np.abs(excess(outputs, embeddings)[measured] - rough[measured]).max(initial=0)
            if error > NEAR * margin:
                self._give_up(error, margin)
                return self(batch)
        self._dismissed = True
        return outputs, embeddings

    def _give_up(self, error: float, margin: float) -> None:
        """An error past the margin itself casts doubt on the graphs that were dismissed before it."""
        self.float32 = False
        if error > margin and self._dismissed:
            raise InputError(
                f"{self.scorer.convention.place}: in float32 this module was off by {error:.3g} on some graph, past "
                f"the margin of {margin:.3g} that search allows for. Set {SWITCH}=1 to search in float64 alone."
            )


def searcher(scorer: ModuleScorer, samples: Samples, device: str) -> Screener:
    """It starts in float32 if the module has no jumps, and is accurate on the samples."""
    try:
        found = find_device(device)
    except InputError as error:
        reason = str(error.__cause__).splitlines()[0]
        raise InputError(
            f"cannot search on the device '{device}': {reason}. Set explain.solver.device to cpu."
        ) from error
    return Screener(scorer, found, not os.environ.get(SWITCH) and _suits_float32(scorer, samples, found))


def _suits_float32(scorer: ModuleScorer, samples: Samples, device: torch.device) -> bool:
    graphs = samples.ordinary([2, 3, 4, 5, 6, 8, 12] * 8)
    batch = graphs if samples.real is None else Batch.join([samples.real, graphs])
    try:
        with _JumpFinder() as finder:
            exact = scorer(batch)[0]
        with scorer.replica(torch.float32, device) as replica:
            error = np.abs(replica(batch)[0] - exact).max(axis=1)
    except InputError:
        return False
    return not finder.found and bool((error <= NEAR**2 * MARGIN * np.abs(exact).max(axis=1).clip(1)).all())


class _JumpFinder(TorchDispatchMode):
    """Looks for a discontinuous function of floats. A comparison with infinity, as GCN makes, is none."""

    found = False

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = func(*args, **(kwargs or {})), func.overloadpacket.__name__.removesuffix("_")
        if args and isinstance(args[0], torch.Tensor) and args[0].is_floating_point():
            infinite = len(args) > 1 and isinstance(args[1], float) and np.isinf(args[1])
            truncated = name == "_to_copy" and not result.is_floating_point()
            whole = (name in _JUMPS or truncated) and bool((args[0] == args[0].round()).all())  # labels and counts
            self.found |= (name in _JUMPS or truncated) and not infinite and not whole
        return result
