"""What earlier releases stored still opens, whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from gnnx.results.folder import RunFolder

RUNS = ["mol", "open", "lrp"]


@pytest.fixture
def stored(shared, monkeypatch, private_cache):
    """A writable copy of a stored run."""
    monkeypatch.setenv("GNNX_DATA", str(shared / "data/tu"))

    def copy(name):
        folder = Path(shutil.copytree(shared / "stored/1" / name, name, copy_function=shutil.copyfile))
        for path in (folder, *folder.glob("*/")):
            path.chmod(0o755)
        return folder

    return copy


def assert_holds(new, old):
    """Every field of `old` is in `new`, with its value."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == old


def test_the_stored_specs_validate(cli, shared):
    assert "14 specs are valid" in cli("validate", shared / "stored/1").stdout


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_is_shown_whole(cli, stored, name):
    folder = stored(name)
    old = json.loads((folder / "result.json").read_text())
    assert_holds(cli("show", folder, "--json").json, old | {"run_folder": name})
    assert "mutagen" in cli("show", folder).stdout
    assert len(RunFolder.open(folder).read_evidence().logits) == 188


@pytest.mark.parametrize("name", RUNS)
def test_stored_weights_give_their_stored_logits(cli, stored, name):
    folder = stored(name)
    spec = yaml.safe_load((folder / "spec.yaml").read_text())
    spec["model"] |= {"train": None, "weights": f"{name}/weights.safetensors"}
    logits = [row["logits"] for row in cli("predict", spec | {"expect": None}, "--json").json["predictions"]]
    assert np.allclose(logits, RunFolder.open(folder).read_evidence().logits, atol=1e-6)


def test_the_open_run_resumes_to_a_proof(cli, stored):
    folder = stored("open")
    (before,) = cli("show", folder, "--json").json["explanations"]
    (after,) = cli("run", "--resume", folder, "--json", "--set", "explain.solver.time_limit=10m").json["explanations"]
    assert (before["status"], after["status"]) == ("feasible", "optimal")
    assert after["objective"] >= before["objective"] - 1e-6


@pytest.mark.parametrize("name", ["mol", "lrp"])
def test_a_stored_run_can_be_checked(cli, stored, name):
    answers = cli("check", stored(name), "--json").json["answers"]
    assert len(answers) == (4 if name == "mol" else 2)
    assert {answer["finding"] for answer in answers} == {"confirmed"}
