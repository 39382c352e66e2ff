import json
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import highspy
import numpy as np
import pytest
import yaml

from gnnx.engines.solvers import registry
from gnnx.models import declared

SPECS = Path(__file__).resolve().parents[2] / "specs"


def test_init_then_run_then_show(cli):
    cli("init", "first.yaml")
    cli("init", "first.yaml", status=2)
    result = cli("run", "first.yaml", "--json", "--set", "model.train.epochs=2").json
    folder = Path(result["run_folder"])
    assert {entry["status"] for entry in result["explanations"]} == {"optimal"}
    assert json.loads((folder / "result.json").read_text()) == result == cli("show", folder, "--json").json
    assert {"spec.yaml", "weights.safetensors", "versions.json", "solver.log", "report.html"} <= {
        p.name for p in folder.iterdir()
    }
    assert len(list(folder.rglob("*.graphml"))) == len(list(folder.rglob("*.png"))) == len(result["explanations"])
    assert "acyclic" in cli("show", folder).stdout
    cli("run", "first.yaml", "--out", folder, status=2)


def test_validate_takes_the_shipped_specs_without_heavy_imports():
    code = (
        "import sys\nfrom gnnx.cli import main\ntry: main()\nfinally: assert not {'torch', 'numpy'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code, "validate", SPECS], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("override", "status", "said"),
    [
        ("explain.target=mutagne", 1, "mutagen"),
        ("explain.graph.forbid=[C(]", 1, "not valid SMILES"),
        ("explain.graph.forbid=[CS]", 1, "unknown node type"),
        ("explain.graph.nodes=60", 1, "limit"),
        ("model.weights=absent.pt", 3, "absent.pt"),
        ("model.layers.0.sage=63", 3, "mutag.safetensors"),
        ("dataset={path: absent}", 3, "absent"),
        ("explain.solver.name=scip", 3, "pip install pyscipopt"),
        ("nonsense", 2, "nonsense"),
    ],
)
def test_bad_input_gets_its_status_and_leaves_nothing(cli, reference, monkeypatch, override, status, said):
    monkeypatch.setattr(registry, "find_spec", lambda name: None if name == "pyscipopt" else name)
    spec = reference("mutag", 3, type="mip", solver={"formulation": "textbook"})
    done = cli("run", spec, "--set", override, "--out", "out", "--json", status=status)
    assert said in done.stderr
    assert done.stderr.splitlines()[-1].startswith("spec.yaml:") == (status == 1)
    assert not done.stdout
    assert not Path("out").exists()


def test_no_graph_is_status_4_with_a_result(cli, reference):
    result = cli("run", reference("acyclic", 4, {"max_degree": 1}), "--json", status=4).json
    assert [(e["status"], e["bound"]) for e in result["explanations"]] == [("infeasible", None)] * 2


@pytest.mark.parametrize(
    ("nodes", "expect", "verdict"),
    [
        (4, {"objective": {"max": 26.3}}, "holds"),
        (4, {"objective": {"max": 26.2}}, "violated"),
        (4, {"objective": {"min": 26.2}, "status": "optimal"}, "holds"),
        (4, {"status": "infeasible"}, "violated"),
        (30, {"status": "optimal"}, "undecided"),
    ],
)
def test_expect(cli, reference, nodes, expect, verdict):
    spec = reference("mutag", nodes, expect=expect, target="mutagen", solver={"time_limit": 0.5 if nodes > 4 else 300})
    result = cli("run", spec, "--json", status=0 if verdict == "holds" else 5).json
    assert result["explanations"][0]["verdict"] == result["expect"] == verdict


def test_the_model_is_checked_before_any_solving(cli, reference):
    predicted = cli("predict", reference("mutag", 3), "--json").json
    logits = np.array([row["logits"] for row in predicted["predictions"]])
    np.savetxt("logits.csv", logits, delimiter=",")
    spec = reference("mutag", 3, expect={"logits": "logits.csv", "accuracy": {"min": 0.9}})
    assert len(cli("run", spec, "--json").json["explanations"]) == 2
    logits[7, 1] += 0.001
    np.savetxt("logits.csv", logits, delimiter=",")
    result = cli("run", spec, "--json", "--set", "expect.accuracy.min=0.95", status=5).json
    assert [check["verdict"] for check in result["checks"]] == ["violated", "violated"]
    assert "Graph 7" in result["checks"][1]["message"]
    assert result["explanations"] == []


def test_a_replay_that_disagrees_is_a_bug_and_never_a_result(cli, reference, monkeypatch):
    obtain_model = declared.obtain_model

    def other(*arguments):
        true = obtain_model(*arguments)
        return replace(true, scorer=lambda batch: (1.01 * true.scorer(batch)[0], true.scorer(batch)[1]))

    monkeypatch.setattr(declared, "obtain_model", other)
    assert not cli("run", reference("acyclic", 4), "--json", status=70).stdout


@pytest.mark.parametrize("name", ["model.mps", "model.lp"])
def test_another_solver_finds_the_optimum_in_an_export(cli, reference, name):
    cli("export", reference("shapes", 4, type="mip", target="star"), "-o", name)
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(name)
    highs.run()
    assert abs(highs.getObjectiveValue()) == pytest.approx(4.054558, abs=1e-3)


def test_ctrl_c_keeps_everything_and_resume_goes_on(cli, reference):
    Path("long.yaml").write_text(yaml.safe_dump(reference("shapes", [4, 14], target="wheel", solver={"threads": 1})))
    command = [sys.executable, "-m", "gnnx", "run", "long.yaml", "--json", "--out", "run"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
        while len(list(Path("run/resume").glob("[!.]*.json"))) < 2 and child.poll() is None:
            time.sleep(0.1)
        child.send_signal(signal.SIGINT)
        output, _ = child.communicate()
    assert child.returncode == 130
    small, large = json.loads(output)["explanations"]
    assert (small["status"], large["status"]) == ("optimal", "feasible")
    cli("run", "--resume", "run", "--set", "explain.graph.nodes=5", status=2)
    resumed = cli("run", "--resume", "run", "--json", "--set", "explain.solver.time_limit=0.5").json
    assert not resumed["interrupted"]
    assert resumed["explanations"][0] == small
    assert resumed["explanations"][1]["objective"] >= large["objective"]


def test_ctrl_c_in_training_still_writes_a_result(cli, reference, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("gnnx.models.declared.obtain_model", interrupt)
    cli("run", reference("mutag", 3), "--out", "run", status=130)
    result = cli("show", "run", "--json").json
    assert (result["interrupted"], result["explanations"], result["model"]["parameters"]) == (True, [], None)
