import pickle
import shutil
import subprocess
import sys

import pytest

from gnnx import usercode
from gnnx.errors import InputError


def project(folder, factor=2):
    folder.mkdir(exist_ok=True)
    (folder / "helper.py").write_text(f"def scaled(x):\n    return {factor} / x\n")
    (folder / "near.py").write_text("OFFSET = 1\n")
    (folder / "main.py").write_text(
        "import argparse\nimport helper\nfrom .near import OFFSET\nargparse.ArgumentParser().parse_args()\n"
        "print('imported')\ndef f(x):\n    print('called')\n    return helper.scaled(x) + OFFSET\n"
    )
    return usercode.UserFunction(usercode.load(f"{folder / 'main.py'}:f"))


def test_projects_keep_their_own_helpers_and_print_to_standard_error(tmp_path, capsys):
    path = list(sys.path)
    first, second, third = project(tmp_path / "a"), project(tmp_path / "b", 4), project(tmp_path / "c")
    assert (first(1), second(1)) == (3, 5)
    assert first.fingerprint == third.fingerprint != second.fingerprint
    assert project(tmp_path / "c", 6)(1) == 7
    said = capsys.readouterr()
    assert not said.out
    assert "imported" in said.err
    assert sys.path == path


def test_a_function_runs_where_its_files_are_not(tmp_path):
    content = pickle.dumps(project(tmp_path / "a"))
    shutil.rmtree(tmp_path / "a")
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(1))"
    assert subprocess.run([sys.executable, "-c", script], input=content, capture_output=True).stdout.strip() == b"3.0"


def test_rdkits_functions_travel_by_name(tmp_path):
    (tmp_path / "m.py").write_text(
        "from rdkit.Chem import BondType, MolFromSmiles\nORDERS = {BondType.DOUBLE: 2}\n"
        "def f(smiles):\n    return ORDERS[MolFromSmiles(smiles).GetBondWithIdx(0).GetBondType()]\n"
    )
    content = pickle.dumps(usercode.UserFunction(usercode.load("m.py:f", tmp_path)))
    (tmp_path / "m.py").unlink()
    assert pickle.loads(content)("C=O") == 2


def test_a_function_that_cannot_be_pickled_is_read_again_unless_it_has_changed(tmp_path):
    source = "from rdkit import Chem\nTABLE = Chem.GetPeriodicTable()\nf = lambda n: TABLE.GetElementSymbol(n)\n"
    (tmp_path / "m.py").write_text(source)
    content = pickle.dumps(usercode.UserFunction(usercode.load("m.py:f", tmp_path)))
    (tmp_path / "m.py").write_text(source.replace("(n)", "(n + 1)"))
    with pytest.raises(InputError, match=r"m\.py:f: .* has changed"):
        pickle.loads(content)
    (tmp_path / "m.py").write_text(source)
    assert pickle.loads(content)(6) == "C"


def test_an_error_names_the_innermost_line_of_the_users(tmp_path):
    with pytest.raises(InputError, match=r"helper\.py:2: f\(0\) raised ZeroDivisionError: division by zero"):
        project(tmp_path)(0)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\nimport not_installed", r"m\.py:2: importing it raised ModuleNotFoundError: No module named 'not_inst"),
        ("\n\ndef f(:", r"m\.py:3: importing it raised SyntaxError"),
        ("import sys\nsys.exit(1)", r"m\.py:2: importing it raised SystemExit"),
        ("class Nett: ...", r"m\.py: defines no 'Net'; did you mean 'Nett'"),
    ],
)
def test_a_failed_import(tmp_path, source, message):
    (tmp_path / "m.py").write_text(source)
    with pytest.raises(InputError, match=message):
        usercode.load("m.py:Net", tmp_path)


def test_a_dotted_name_is_sought_in_the_folder(tmp_path):
    (tmp_path / "some_package").mkdir()
    (tmp_path / "some_package" / "inner.py").write_text("value = 7")
    assert usercode.load("some_package.inner:value", tmp_path).value == 7
    with pytest.raises(InputError, match="No module named 'some_package'"):
        usercode.load("some_package.inner:value")


def test_a_package_installed_in_a_folder_of_any_name_is_not_the_users(tmp_path, monkeypatch):
    """It is imported once, since a compiled one does not survive a second import, and is not blamed."""
    (tmp_path / "libs/targeted-1.dist-info").mkdir(parents=True)
    (tmp_path / "libs/targeted-1.dist-info/RECORD").write_text("targeted.py,sha256=0,1\n")
    (tmp_path / "libs/targeted.py").write_text("def fail():\n    raise ValueError\n")
    (tmp_path / "libs/m.py").write_text("import targeted\ndef f(x):\n    targeted.fail()\n")
    monkeypatch.syspath_prepend(tmp_path / "libs")
    first, second = (usercode.load("libs/m.py:targeted", tmp_path).value for _ in range(2))
    assert first is second
    with pytest.raises(InputError, match=r"m\.py:3: f\(0\) raised ValueError"):
        usercode.UserFunction(usercode.load("libs/m.py:f", tmp_path))(0)
