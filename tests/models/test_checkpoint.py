import argparse
import sys
import zipfile
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from gnnx.errors import InputError
from gnnx.models.checkpoint import read_checkpoint, save_checkpoint, write_safetensors

STATE = {"fc.weight": torch.tensor([[1.0, 2.0], [3.0, 4.5]]), "fc.bias": torch.tensor([0.5, -1.0])}
OPTIMISER = {"state": {0: {"exp_avg": torch.ones(2, 2), "step": torch.tensor(3.0)}}, "param_groups": [{"lr": 0.1}]}


def read(content, folder, **options):
    torch.save(content, folder / "w.pt", **options)
    return read_checkpoint(folder / "w.pt")


def assert_state(checkpoint):
    torch.testing.assert_close(checkpoint.tensors, {name: tensor.double() for name, tensor in STATE.items()})


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize(
    "content",
    [
        STATE,
        {"epoch": 3, "net": STATE, "optimizer": OPTIMISER, "loss": torch.tensor(0.1)},
        {"state_dict": STATE, "optimizer_states": [OPTIMISER], "hyper_parameters": {"class_weight": torch.eye(2)}},
        {"model": {"state": STATE}, "best": np.float64(0.9), "epoch": np.int64(4), "history": np.arange(3.0)},
        {"model": STATE, "args": argparse.Namespace(lr=0.1, data=Path("graphs"))},
        [STATE, OPTIMISER],
        {"model": STATE, "history": defaultdict(list, loss=[0.5], accuracy=[0.9])},
        {f"module._orig_mod.{name}": tensor for name, tensor in STATE.items()},
        {name: tensor.half() for name, tensor in STATE.items()},
        {name: nn.Parameter(tensor.bfloat16()) for name, tensor in STATE.items()},
    ],
)
def test_containers_give_the_same_tensors(content, zipped, tmp_path):
    assert_state(read(content, tmp_path, _use_new_zipfile_serialization=zipped))


@pytest.mark.parametrize(
    ("now", "then"),
    [(b"X\x03\x00\x00\x00cpu", b"X\x06\x00\x00\x00cuda:0"), (b"numpy._core.multiarray", b"numpy.core.multiarray")],
)
def test_files_from_a_gpu_or_an_old_numpy(now, then, tmp_path):
    torch.save({"model": STATE, "best": np.float32(1)}, tmp_path / "here.pt")
    with zipfile.ZipFile(tmp_path / "here.pt") as source, zipfile.ZipFile(tmp_path / "w.pt", "w") as target:
        assert any(each in source.read("here/data.pkl") for each in (now, then))  # this numpy may be an old one
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(now, then))
    assert_state(read_checkpoint(tmp_path / "w.pt"))


def test_lightnings_own_containers_need_no_lightning(tmp_path, monkeypatch):
    def pretend(module, name):
        made = type(name, (dict,), {"__module__": f"pytorch_lightning.{module}"})
        patch.setitem(sys.modules, made.__module__, SimpleNamespace(**{name: made}))
        return made

    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "pytorch_lightning", SimpleNamespace())
        callbacks = {pretend("callbacks.model_checkpoint", "ModelCheckpoint"): {"best_model_score": torch.tensor(1.0)}}
        settings = pretend("utilities.parsing", "AttributeDict")(lr=0.1)
        torch.save({"state_dict": STATE, "callbacks": callbacks, "hyper_parameters": settings}, tmp_path / "w.ckpt")
    assert_state(read_checkpoint(tmp_path / "w.ckpt"))


def test_the_callers_list_of_safe_classes_is_unchanged(tmp_path):
    with torch.serialization.safe_globals([argparse.Namespace]):
        before = set(torch.serialization.get_safe_globals())
        read(STATE, tmp_path)
        assert set(torch.serialization.get_safe_globals()) == before


def test_the_faults_checkpoints_are_read_or_refused_with_the_cause(shared):
    assert read_checkpoint(shared / "faults/checkpoints/defaultdict.pt").tensors.keys() == {"0.weight", "0.bias"}
    with pytest.raises(InputError, match=r"pickle protocol 4.*without `pickle_protocol`"):
        read_checkpoint(shared / "faults/checkpoints/protocol4.pt")


class TouchesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_runs_no_code(tmp_path):
    with pytest.raises(InputError, match="could run code"):
        read({"model": STATE, "extra": TouchesAFile(tmp_path / "ran")}, tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickled_module_is_refused_with_the_cure(zipped, tmp_path):
    with pytest.raises(InputError, match=r"pickled module.*torch\.save\(model\.state_dict\(\)"):
        read(nn.Linear(2, 2), tmp_path, _use_new_zipfile_serialization=zipped)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"epoch": 3}, "no state dict"),
        (torch.ones(2, 2), "no state dict"),
        ({"model": STATE, "ema": dict(STATE)}, "several state dicts, under model, ema"),
        (STATE | {"fc.bias": torch.tensor([0, np.nan])}, "fc.bias holds NaN"),
        (STATE | {"fc.bias": torch.tensor([0, np.inf])}, "fc.bias holds NaN or infinity"),
        (STATE | {"module.fc.bias": torch.ones(2)}, "two copies"),
        (STATE | {"fc.bias": torch.ones(2, dtype=torch.complex64)}, "complex"),
        (STATE | {"fc.bias": torch.ones(2, device="meta")}, "no values"),
        (STATE | {"fc.bias": torch.ones(1).expand(10**10)}, "the limits are"),
        (STATE | {"a." * 999 + "b": torch.ones(1)}, "32 parts"),
    ],
)
def test_unusable_content(content, message, tmp_path):
    with pytest.raises(InputError, match=f"w.pt: .*{message}"):
        read(content, tmp_path)


@pytest.mark.parametrize("name", ["w.pt", "w.safetensors"])
def test_broken_files(name, tmp_path):
    path = tmp_path / name
    with pytest.raises(InputError, match="No such file"):
        read_checkpoint(path)
    save_checkpoint(path, STATE) if name.endswith("tensors") else torch.save(STATE, path)
    assert_state(read_checkpoint(path))
    for content in (path.read_bytes()[:-20], b"", b"<html>Not found</html>", b"class,logit\n1,2\n"):
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"{name}: not a"):
            read_checkpoint(path)
    path.write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(InputError, match="git lfs pull"):
        read_checkpoint(path)


def test_our_own_files_carry_their_format(tmp_path):
    path = tmp_path / "w.safetensors"
    save_checkpoint(path, STATE)
    assert read_checkpoint(path).native
    write_safetensors(path, STATE, {"gnnx": "2"})
    with pytest.raises(InputError, match="format 2"):
        read_checkpoint(path)
