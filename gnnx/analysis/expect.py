"""The verdicts of `expect`."""

from collections.abc import Iterable

import numpy as np

from gnnx.data.dataset import Dataset
from gnnx.data.logits import TOLERANCE, compare_logits, read_logits
from gnnx.engines.ledger import verdict
from gnnx.engines.problem import Status
from gnnx.graphs.graph import Bools, Floats
from gnnx.results.models import Check, ModelInfo, Verdict
from gnnx.spec.expect import Bounds, ExpectSpec
from gnnx.spec.root import Spec


def overall(verdicts: Iterable[Verdict | None]) -> Verdict:
    """The worst of them."""
    given = set(verdicts)
    return "violated" if "violated" in given else "undecided" if "undecided" in given else "holds"


def judge(expect: ExpectSpec | None, status: Status, value: float, bound: float) -> Verdict | None:
    """The verdict on one explanation, whose optimum lies in [value, bound]. Both are minus infinity if infeasible.

    There is none where `expect` asserts nothing of explanations.
    """
    if expect is None or (expect.objective is None and expect.status is None):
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

    def __init__(self, spec: Spec, dataset: Dataset) -> None:
        expect = spec.expect
        self.accuracy, self.dataset = expect.accuracy if expect else None, dataset
        self.logits = read_logits(expect.logits, dataset, spec.model.output) if expect and expect.logits else None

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
    agreement = compare_logits(theirs, ours)
    errors, worst = agreement.errors, agreement.worst
    noun = "logits" if dataset.classes else "predictions"
    shift = " up to one constant a graph, as log-probabilities do" * agreement.shifted
    if agreement.holds:
        message = f"All {len(errors):,} graphs' {noun} match the file's{shift}, the worst to {errors[worst]:.1e}."
        return Check(name="logits", verdict="holds", message=message)
    beyond = ", even after one constant a graph is taken off" * agreement.shifted
    message = (
        f"{agreement.wrong:,} of {len(errors):,} graphs' {noun} differ from the file's by more than {TOLERANCE:g}"
        f"{beyond}. Graph {dataset.index[worst]} has {ours[worst].round(5).tolist()} here and "
        f"{theirs[worst].round(5).tolist()} there. {_hint(theirs, ours, errors > TOLERANCE, dataset)}"
    )
    return Check(name="logits", verdict="violated", message=message)


def _hint(theirs: Floats, ours: Floats, wrong: Bools, dataset: Dataset) -> str:
    """The likeliest cause."""
    if dataset.classes and np.isfinite(ours).all():
        odds = np.exp(ours - ours.max(axis=1, keepdims=True))
        if np.allclose(theirs[:, 1:], (odds / odds.sum(axis=1, keepdims=True))[:, 1:], rtol=0, atol=TOLERANCE):
            return "The file holds this model's probabilities. Save the logits, before the softmax or sigmoid."
        if compare_logits(theirs, ours[:, ::-1]).holds:
            return "They match with the classes in the opposite order: check the file's columns and dataset.classes."
    featuriser = dataset.featuriser
    if featuriser and featuriser.kind == "elements" and featuriser.hydrogens == "none" and not wrong.all():
        molecules = (featuriser.molecule((dataset.smiles or ())[row]) for row in np.flatnonzero(wrong))
        if all(any(atom.GetAtomicNum() == 1 for atom in mol.GetAtoms()) for mol in molecules):
            return (
                "Each of them has a hydrogen that RDKit keeps as an atom, such as [H+], and gnnx drops. "
                "Set dataset.hydrogens: written."
            )
    hydrogens = ", and dataset.hydrogens" if featuriser and featuriser.kind == "elements" else ""
    if 2 * wrong.sum() < len(wrong):
        return f"Most graphs match, so check what sets these apart: their node and edge types{hydrogens}."
    return f"Check the pooling, aggregation and activations, the order of classes and node types{hydrogens}."
