import numpy as np
import pytest

from gnnx.analysis.expect import ModelChecks, judge
from gnnx.results.models import ModelInfo
from gnnx.spec.expect import ExpectSpec
from gnnx.spec.load import parse_spec
from tests.support.datafiles import load

OURS = np.array([[0.0, 1.5], [2, -1], [0.5, 0.25]])
LOG_SOFTMAX = OURS - np.log(np.exp(OURS).sum(axis=1, keepdims=True))


@pytest.mark.parametrize(
    ("theirs", "verdict", "words"),
    [
        (OURS, "holds", "match the file's, the worst"),
        (LOG_SOFTMAX, "holds", "up to one constant a graph"),
        (np.exp(LOG_SOFTMAX), "violated", "probabilities"),
        (OURS[:, ::-1], "violated", "opposite order"),
        (OURS + np.array([[0, 0], [0, 0], [1, 0]]), "violated", "dataset.hydrogens: written"),
        (OURS + np.array([[1, 0], [0, 0], [0, 0]]), "violated", "Most graphs match"),
        (2 * OURS, "violated", "Check the pooling"),
    ],
)
def test_the_check_of_logits_names_the_cause(tmp_path, theirs, verdict, words):
    (tmp_path / "t.csv").write_text("smiles,label\nC,0\nCC,1\nCN.[H+],0\n")
    np.savetxt(tmp_path / "logits.csv", theirs, delimiter=",")
    model = {"layers": [{"gcn": 2}, {"pool": "sum"}]}
    spec = parse_spec(
        {"gnnx": 1, "dataset": {"path": "t.csv"}, "model": model, "expect": {"logits": "logits.csv"}}, tmp_path
    )
    (check,) = ModelChecks(spec, load(path=tmp_path / "t.csv")).on(ModelInfo(parameters=1), OURS)
    assert check.verdict == verdict and words in check.message


def test_an_explanation_has_no_verdict_where_only_the_model_is_checked():
    assert judge(ExpectSpec(logits="logits.csv"), "feasible", 1, 2) is None
    assert judge(ExpectSpec(status="optimal"), "feasible", 1, 2) == "undecided"
