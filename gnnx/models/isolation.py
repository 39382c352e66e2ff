"""Using torch without feeling, or changing, the settings of the program around us."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gnnx.errors import InputError


@contextmanager
def isolated(seed: int = 0) -> Iterator[None]:
    """Seeded, on one CPU thread, in float32 and with gradients; the caller's settings come back afterwards.

    One thread makes sums add up in one order on every machine. Denormal numbers are flushed to zero,
    since weight decay breeds them and processors are slow on them.
    """
    threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
    flushing = bool(torch.tensor(1e-30, dtype=torch.float32, device="cpu") * 1e-10 == 0)
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
        try:
            torch.default_generator.manual_seed(seed % 2**64)
            torch.set_num_threads(1)
            torch.set_default_dtype(torch.float32)
            torch.set_flush_denormal(True)
            yield
        finally:
            torch.set_flush_denormal(flushing)
            torch.set_default_dtype(dtype)
            torch.set_num_threads(threads)


def find_device(name: str) -> torch.device:
    """The device that `train.device` names, if it works here. `auto` is a GPU where there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"cannot train on the device '{name}': {reason}. Set model.train.device to cpu.") from error
    return torch.device(name)
