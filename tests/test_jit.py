import importlib.util

import numba
import pytest

SOURCE = "from gnnx.jit import kernel\n\n@kernel\ndef double(x):\n    return 2 * x\n"


@pytest.mark.parametrize("cache", ["cache", "blocked/cache", None])
def test_a_read_only_install_with_no_home_compiles(tmp_path, monkeypatch, cache):
    """Files stand where the folders would be made, which stops even root."""
    for name in ("__pycache__", "blocked"):
        (tmp_path / name).touch()
    (tmp_path / "kernels.py").write_text(SOURCE)
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "blocked"))
    monkeypatch.setenv("GNNX_CACHE", str(tmp_path / cache) if cache else "")
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    spec = importlib.util.spec_from_file_location("kernels", tmp_path / "kernels.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    assert module.double(21) == 42
    assert [path.relative_to(tmp_path).parts[0] for path in tmp_path.rglob("*.nbi")] == ["cache"] * (cache == "cache")
    assert numba.config.CACHE_DIR == ""
