"""Follows each tutorial as a reader would. `GNNX_BIN` names the bin folder of another installation to try."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

TUTORIALS = Path(__file__).parents[1] / "docs/tutorials"
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def without_figures(text):
    """Times and trained weights differ from machine to machine."""
    return re.sub(r"[-+\d.,e]*\d|\s", "", text)


@pytest.fixture
def downloaded(shared, tmp_path):
    """A folder where PyG finds the datasets that it would download."""
    shutil.copytree(shared / "data/tu/MUTAG", tmp_path / "data/MUTAG/raw", copy_function=shutil.copyfile)
    (tmp_path / "data/bbbp/raw").mkdir(parents=True)
    shutil.copyfile(shared / "data/tables/BBBP.csv", tmp_path / "data/bbbp/raw/BBBP.csv")
    return tmp_path


@pytest.mark.parametrize("name", ["own-model", "molecules", "ci"])
def test_each_command_ends_as_the_tutorial_shows(name, downloaded, shared):
    programs = os.environ.get("GNNX_BIN") or Path(sys.executable).parent
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "GNNX_DATA": str(shared / "data/tu")}
    commands = 0
    for language, title, text in BLOCK.findall((TUTORIALS / f"{name}.md").read_text(encoding="utf-8")):
        if title:
            (downloaded / title).parent.mkdir(exist_ok=True)
            (downloaded / title).write_text(text, encoding="utf-8")
        for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:] if language == "console" else ():
            command, *shown = step.splitlines()
            done = subprocess.run(command, shell=True, cwd=downloaded, env=environment, capture_output=True, text=True)
            print(f"$ {command}\n{done.stdout}")
            assert done.returncode == int(command.partition("# exits with ")[2] or 0), done.stderr
            assert all(without_figures(line) in without_figures(done.stdout) for line in shown[-1:]), done.stdout
            commands += 1
    assert commands >= 4


def test_the_notebook_shows_a_proved_molecule(tmp_path):
    notebook = nbformat.read(TUTORIALS / "notebook.ipynb", as_version=4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    *_, run, _, back = notebook.cells
    page = run.outputs[-1].data["text/html"]
    assert "<svg" in page
    assert "<table" in page
    assert "100%" in "".join(output.get("text", "") for output in run.outputs)
    _, status, objective, _, prediction = back.outputs[0].text.split()
    assert (status, float(objective)) == ("optimal", pytest.approx(float(prediction), abs=2e-3))
