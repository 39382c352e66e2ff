import json
from pathlib import Path

import pytest

import gnnx


def tampered(change):
    path = Path("run/result.json")
    result = json.loads(path.read_text())
    change(result["explanations"])
    path.write_text(json.dumps(result))
    return gnnx.check("run").answers


def test_a_small_run_is_scored_again_in_torch(cli, reference):
    gnnx.run(reference("mutag", [2, 3], {"max_degree": "valence"}, top=2), out="run")
    said = cli("check", "run").stdout
    assert "every allowed graph in torch" in said
    assert "8 answers: 8 confirmed" in said


def test_a_worse_graph_called_optimal_is_contradicted(cli, reference):
    gnnx.run(reference("acyclic", 5, target="cyclic", top=2), out="run")

    def promote(entries):
        entries[0] = entries[1] | {"rank": 1, "bound": entries[1]["objective"]}

    assert [answer.finding for answer in tampered(promote)] == ["contradicted", "confirmed"]
    assert "A graph scores" in cli("check", "run", status=5).stdout


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"objective": 1e3, "bound": 1e3}, "Its graph scores"),
        ({"logits": [0.0, 0.0]}, "has the logits"),
        ({"graph": {"features": [[1.0]] * 3, "edges": [[0, 1]]}}, "not an allowed one"),
        ({"status": "infeasible", "graph": None, "objective": None, "bound": None}, "there is no graph"),
    ],
)
def test_a_false_entry_is_contradicted(reference, change, said):
    gnnx.run(reference("acyclic", 3, target="cyclic"), out="run")
    (answer,) = tampered(lambda entries: entries[0].update(change))
    assert answer.finding == "contradicted"
    assert said in answer.detail


def test_continuous_features_go_to_another_solver(reference):
    features = {"kind": "continuous", "min": 0, "max": 1}
    gnnx.run(reference("acyclic", 3, {"features": features}, type="mip", target="acyclic"), out="run")
    (answer,) = gnnx.check("run").answers
    assert (answer.finding, answer.route) == ("confirmed", "MILPs on scip, where the run used highs")


def test_a_proof_that_cannot_be_repeated_in_time_is_undecided(cli, reference):
    gnnx.run(reference("shapes", 9, target="wheel"), out="run")
    assert "1 undecided" in cli("check", "run", "--time-limit", "0.01", status=5).stdout
    cli("check", "run", "--time-limit", "soon", status=2)
