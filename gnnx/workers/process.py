"""Runs jobs in a child process, which can be killed where a solver overruns its limit or ignores Ctrl-C.

The child is a plain `python -m`, since `multiprocessing` reruns users' scripts and fails inside Dask's workers.
"""

import contextlib
import math
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import replace
from typing import IO, Any

from gnnx.workers.jobs import Job, Listener, Report

POLL = 0.05  # seconds
GRACE = 1.0  # seconds past the limit before the child is killed
PATIENCE = 4.0  # seconds of preparing before the user is told

ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"),
    # glibc would otherwise hand every freed array back to the system, and fault its pages in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}


def kill_tree(pid: int) -> None:
    """Kill a worker along with any solver program that it started."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            os.kill(pid, signal.SIGTERM)
        else:
            os.killpg(pid, signal.SIGKILL)


class LocalBackend:
    """One child, started at once so that its imports overlap other work, and again after each kill."""

    width = 1

    def __init__(self) -> None:
        self._child: _Child | None = _Child()

    def run(self, job: Job, listen: Listener, stop: threading.Event) -> Report:
        report = Report.before(job)
        if stop.is_set():
            return report
        child = self._child = self._child or _Child()
        child.send(job)
        started: float | None = None
        patience = time.monotonic() + PATIENCE
        while not stop.is_set() and (started is None or time.monotonic() - started < job.seconds + GRACE):
            try:
                kind, content = child.messages.get(timeout=POLL)
            except queue.Empty:
                if started is None and time.monotonic() > patience:
                    patience = math.inf
                    listen(replace(report, preparing=True))
                continue
            if kind == "failed":
                raise content
            if kind == "done":
                return content
            if kind == "died":
                if started is None:
                    raise RuntimeError(f"the solver process {content}")
                report = replace(report, trouble=f"The solver process {content}. What it had found is kept.")
                break
            report, started = content, started or time.monotonic()
            listen(report)
        seconds = 0.0 if started is None else time.monotonic() - started
        self.close()
        return replace(report, seconds=seconds)

    def close(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            child.kill()


class _Child:
    def __init__(self) -> None:
        self.messages: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - open for as long as the child lives
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "gnnx.workers.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env={**os.environ, **ENVIRONMENT, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )
        threading.Thread(target=self._read, args=(self._process.stdout,), daemon=True).start()

    def send(self, job: Job) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # the reader reports the death
            pickle.dump(job, self._process.stdin)
            self._process.stdin.flush()

    def kill(self) -> None:
        assert self._process.stdin is not None
        kill_tree(self._process.pid)
        self._process.wait()
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()

    def _read(self, stream: IO[bytes]) -> None:
        with stream, self._errors:
            with contextlib.suppress(EOFError, pickle.UnpicklingError):
                while True:
                    self.messages.put(pickle.load(stream))
            status = self._process.wait()
            self._errors.seek(0)
            said = self._errors.read().decode(errors="replace").strip()[-2000:]
        self.messages.put(("died", f"ended with status {status}" + (f": {said}" if said else "")))
