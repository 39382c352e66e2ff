import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gnnx.errors import InputError, UsageError
from gnnx.results.folder import RunFolder
from tests.support import results as made


@pytest.fixture
def folder(tmp_path):
    folder = RunFolder.create(tmp_path / "deep" / "run", "unused")
    folder.write_result(made.graph_run())
    return folder


def test_what_is_written_reads_back_by_folder_or_file(folder):
    folder.write_evidence(made.evidence())
    folder.write_spec("dataset: 毒")
    for path in (folder.path, folder.result_path):
        assert RunFolder.open(path).read_result() == made.graph_run()
    assert folder.read_evidence().model_dump() == made.evidence().model_dump()
    assert folder.spec_path.read_text(encoding="utf-8") == "dataset: 毒\n"
    assert {"python", "gnnx", "torch"} <= set(folder.read_versions())
    assert {p.name for p in folder.path.iterdir()} == {"result.json", "evidence.json", "spec.yaml", "versions.json"}


def test_runs_that_start_together_get_their_own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("time.strftime", lambda _: "now")
    with ThreadPoolExecutor(4) as pool:
        paths = set(pool.map(lambda _: RunFolder.create(None, "../My Spec").path, range(4)))
    assert paths == {Path("runs", f"my-spec-now{suffix}") for suffix in ("", "-2", "-3", "-4")}


def test_out_may_be_empty_but_is_claimed_once(tmp_path, monkeypatch):
    assert RunFolder.create(tmp_path, "x").path == tmp_path
    with pytest.raises(UsageError, match="not empty"):
        RunFolder.create(tmp_path, "x")
    monkeypatch.setattr(Path, "iterdir", lambda _: iter(()))  # as seen by a run that looked a moment earlier
    with pytest.raises(UsageError, match="another run"):
        RunFolder.create(tmp_path, "x")


@pytest.mark.parametrize(
    ("out", "message"), [("notes", "is a file"), ("notes/run", "cannot write"), (".", "not empty")]
)
def test_a_bad_out_loses_nothing(tmp_path, out, message):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(UsageError, match=message):
        RunFolder.create(tmp_path / out, "x")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_moved_run_says_where_it_is_now(folder, tmp_path):
    folder.write_result(made.result(run_folder=str(folder.path)))
    moved = folder.path.rename(tmp_path / "moved")
    assert RunFolder.open(moved).read_result().run_folder == str(moved)


def test_a_missing_foreign_or_unfinished_run_is_named(folder, tmp_path):
    folder.result_path.unlink()
    for path, message in ((tmp_path / "no", "no such run"), (tmp_path, "is not a run"), (folder.path, "--resume")):
        with pytest.raises(InputError, match=message):
            RunFolder.open(path)
    assert RunFolder.open(folder.path, finished=False) == folder


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"gnnx": 1, "data', "not valid JSON.*line 1"),
        (b"\xff\xfe\xfa", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[]", "no JSON object"),
        (b'{"gnnx": 2, "new": 1}', "format 2.*upgrade"),
        (b'{"gnnx": 1, "dataset": {"graphs": "many"}}', "damaged at dataset.graphs"),
    ],
    ids=range(6),
)
def test_a_broken_result_is_named(folder, content, message):
    folder.result_path.write_bytes(content)
    with pytest.raises(InputError, match=f"result.json.*{message}"):
        RunFolder.open(folder.path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_result_saved_by_another_program_reads_the_same(folder, encoding):
    text = json.dumps(json.loads(folder.result_path.read_bytes()), indent=4, sort_keys=True)
    folder.result_path.write_text(text, encoding=encoding, newline="\r\n")
    assert folder.read_result() == made.graph_run()
