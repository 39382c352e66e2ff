"""The verdicts of `expect`."""

import math
from collections.abc import Iterable

import numpy as np

from gnnx.data.dataset import Dataset
from gnnx.data.logits import read_logits
from gnnx.engines.ledger import verdict
from gnnx.engines.problem import Status
from gnnx.graphs.graph import Floats
from gnnx.results.models import Check, ModelInfo, Verdict
from gnnx.spec.expect import Bounds, ExpectSpec

LOGIT_TOLERANCE = 1e-4


def overall(verdicts: Iterable[Verdict | None]) -> Verdict:
    """The worst of them."""
    given = set(verdicts)
    return "violated" if "violated" in given else "undecided" if "undecided" in given else "holds"


def judge(expect: ExpectSpec | None, status: Status, value: float, bound: float) -> Verdict | None:
    """The verdict on one explanation, whose optimum lies in [value, bound]. Both are minus infinity if infeasible."""
    if expect is None:
        return None
    verdicts: list[Verdict] = []
    if expect.objective is not None:
        verdicts.append(verdict(value, bound, expect.objective.min, expect.objective.max))
    if expect.status not in (None, status):
        could_become = {"feasible": ("optimal",), "unknown": ("optimal", "infeasible")}.get(status, ())
        verdicts.append("undecided" if expect.status in could_become else "violated")
    return overall(verdicts)


class ModelChecks:
    """The assertions on the model itself. Making one reads the file of logits, so do that before training."""

    def __init__(self, expect: ExpectSpec | None, dataset: Dataset) -> None:
        self.accuracy, self.dataset = expect.accuracy if expect else None, dataset
        self.logits = read_logits(expect.logits, dataset) if expect and expect.logits else None

    def on(self, model: ModelInfo, logits: Floats) -> list[Check]:
        checks = [_accuracy(self.accuracy, model)] if self.accuracy else []
        return checks + ([] if self.logits is None else [_logits(self.logits, logits, self.dataset)])


def _accuracy(wanted: Bounds, model: ModelInfo) -> Check:
    scores = model.accuracy
    overall_score, test_score = (None, None) if scores is None else (scores.all, scores.test)
    name, value = ("overall", overall_score) if test_score is None else ("test", test_score)
    if value is None:
        return Check(name="accuracy", verdict="undecided", message="There are no graphs to measure accuracy on.")
    limits = [
        f"at {word} {limit:g}" for word, limit in (("least", wanted.min), ("most", wanted.max)) if limit is not None
    ]
    seed = "" if model.seed is None else f" with seed {model.seed}"
    message = f"The {name} accuracy{seed} is {value:.4g}, and must be {' and '.join(limits)}."
    return Check(name="accuracy", verdict=verdict(value, value, wanted.min, wanted.max), message=message)


def _logits(theirs: Floats, ours: Floats, dataset: Dataset) -> Check:
    errors = np.abs(theirs - ours).max(axis=1)
    worst, wrong = int(errors.argmax()), int((errors > LOGIT_TOLERANCE).sum())
    if not wrong and math.isfinite(errors[worst]):
        message = f"All {len(errors):,} graphs' logits match the file's, the worst to {errors[worst]:.1e}."
        return Check(name="logits", verdict="holds", message=message)
    message = (
        f"{wrong:,} of {len(errors):,} graphs' logits differ from the file's by more than {LOGIT_TOLERANCE:g}. "
        f"Graph {dataset.index[worst]} has {ours[worst].round(5).tolist()} here and {theirs[worst].round(5).tolist()} "
        "there. Check the pooling, aggregation and activations, and the order of classes and node types."
    )
    return Check(name="logits", verdict="violated", message=message)
