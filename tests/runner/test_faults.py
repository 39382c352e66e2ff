"""What goes wrong around a run: the disk, the terminal, and weights that may not be the user's."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import gnnx
from gnnx.errors import UnsavedError


def full(*arguments, **more):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_picture_that_cannot_be_written_loses_nothing(cli, reference, monkeypatch):
    move = Path.replace
    monkeypatch.setattr(Path, "replace", lambda path, target: (full if path.suffix == ".png" else move)(path, target))
    done = cli("run", reference("acyclic", 4), "--out", "run", "--json", status=3)
    assert [entry["status"] for entry in done.json["explanations"]] == ["optimal"] * 2
    assert json.loads(Path("run/result.json").read_text()) == done.json
    assert "No space left" in done.stderr


def test_a_disk_that_fills_leaves_the_result_in_hand(reference, monkeypatch):
    monkeypatch.setattr(
        "gnnx.results.folder.RunFolder.write_spec", lambda *_: monkeypatch.setattr(Path, "replace", full)
    )
    with pytest.raises(UnsavedError, match=r"the weights .* the result .* the progress") as raised:
        gnnx.run(reference("acyclic", 4), out="run")
    assert [entry.status for entry in raised.value.result.explanations] == ["optimal"] * 2


def test_a_disk_that_is_full_already_is_status_3(cli, reference, monkeypatch):
    monkeypatch.setattr(Path, "replace", full)
    assert "No space left" in cli("run", reference("acyclic", 4), status=3).stderr


def test_output_that_is_not_utf8_spells_a_name_out(reference):
    spec = reference("acyclic", 3) | {"dataset": {"classes": ["环", "无环"]}}
    gnnx.run(spec, out="run")
    command, environment = [sys.executable, "-m", "gnnx", "show", "run"], os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, env=environment, capture_output=True, check=True)
    assert b"\\u73af" in done.stdout


def test_given_weights_say_whether_they_were_checked_and_warn_of_low_accuracy(cli, reference):
    spec = reference("mutag", 2)
    done = cli("run", spec, "--json").json
    assert (done["model"]["checked"], done["model"]["warnings"]) == (False, [])
    assert "expect.logits" in cli("show", done["run_folder"]).stdout
    swapped = gnnx.predict(spec | {"dataset": {"name": "mutag", "classes": {1: "mutagen", -1: "nonmutagen"}}})
    assert [warning.code for warning in swapped.model.warnings] == ["low-accuracy"]


@pytest.mark.parametrize(
    ("more", "stopped"),
    [({"expect": {"objective": {"max": 1e9}}}, "expect"), ({"solver": {"time_limit": 0.3}}, "time-limit")],
)
def test_an_unproved_answer_says_what_stopped_it(reference, more, stopped):
    (entry,) = gnnx.run(reference("mutag", 30, target="nonmutagen", **more)).explanations
    assert (entry.status, entry.stopped) == ("feasible", stopped)
