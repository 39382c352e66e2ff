import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from gnnx.errors import UsageError
from gnnx.spec.load import Diagnostic
from gnnx.spec.validate import format_diagnostics, validate
from tests.support.specs import MIP, write

ROOT = Path(__file__).parents[2]


def test_folders_are_searched_once_without_hidden_or_other_files(tmp_path):
    for folder in ("deep", ".github"):
        (tmp_path / folder).mkdir()
        write(tmp_path / folder, MIP + "x: 1\n", "bad.yml")
    write(tmp_path)
    write(tmp_path, "x", "notes.txt")
    [found] = validate([tmp_path, tmp_path / "deep" / "bad.yml"])
    assert (found.file, found.line, found.column) == (str(tmp_path / "deep" / "bad.yml"), 15, 1)


def test_a_mistyped_path_cannot_pass(tmp_path):
    for path in (tmp_path, tmp_path / "none"):
        with pytest.raises(UsageError):
            validate([path])


def test_formats_keep_each_error_on_its_own_line():
    found = [Diagnostic("a,b:c\n.yaml", 2, 3, "100%\nof it")]
    assert format_diagnostics(found, "text") == r"a,b:c\n.yaml:2:3: 100%\nof it"
    assert format_diagnostics(found, "github") == "::error file=a%2Cb%3Ac%0A.yaml,line=2,col=3::100%25%0Aof it"
    assert [Diagnostic(**entry) for entry in json.loads(format_diagnostics(found, "json"))] == found
    assert [format_diagnostics([], style) for style in ("text", "json", "github")] == ["", "[]", ""]


def test_validating_imports_nothing_heavy(tmp_path):
    code = (
        "import sys; from gnnx.spec.validate import validate;"
        "print(validate(sys.argv[1:]), {'torch', 'numpy', 'rdkit', 'pandas'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code, write(tmp_path)], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "[] set()"


@pytest.mark.parametrize("page", ["README.md", "docs/spec.md"])
def test_the_specs_in_the_docs_are_valid(tmp_path, page):
    [text] = re.findall(r"```yaml\n(gnnx: 1.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert validate([write(tmp_path, text)]) == []


def test_the_hook_picks_specs_and_no_other_yaml():
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    names = ["specs/a.yaml", "x/specs/b/c.yml", "a.gnnx.yaml", ".pre-commit-config.yaml", "myspecs/a.yaml"]
    assert [name for name in names if re.search(hook["files"], name)] == names[:3]
