"""Runs jobs in a child process, which can be killed where a solver overruns its limit or ignores Ctrl-C.

The child is a plain `python -m`, since `multiprocessing` reruns users' scripts and fails inside Dask's workers.
"""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from dataclasses import replace
from typing import IO, Any

from gnnx.clock import Clock
from gnnx.errors import InputError
from gnnx.workers.jobs import Job, Listener, Report

POLL = 0.05  # seconds
GRACE = 1.0  # seconds past the limit before the child is killed
PATIENCE = 6.0  # seconds of preparing before the user is told
SILENCE = 600.0  # seconds of preparing before the child is given up

ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"),
    # glibc would otherwise hand every freed array back to the system, and fault its pages in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}


def kill_tree(pid: int) -> None:
    """Kill a worker along with any solver program that it started."""
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
        else:
            os.killpg(pid, signal.SIGKILL)


class LocalBackend:
    """Up to `width` children. The first starts at once, so that its imports overlap other work."""

    def __init__(self, width: int = 1) -> None:
        self.width = width
        self._idle = [_Child()]
        self._turns = threading.Semaphore(width)

    def run(self, job: Job, listen: Listener, stop: threading.Event) -> Report:
        with self._turns:
            if stop.is_set():
                return Report.before(job)
            try:
                child = self._idle.pop()
            except IndexError:
                child = _Child()
            try:
                return child.run(job, listen, stop)
            finally:
                if child.busy:
                    child.kill()
                else:
                    self._idle.append(child)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().kill()


class _Child:
    """A worker process, with a temporary folder of its own that goes when it does, whatever its solvers left there."""

    def __init__(self) -> None:
        self.busy = False
        self._messages: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._scratch = tempfile.TemporaryDirectory(prefix="gnnx-", ignore_cleanup_errors=True)
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - open for as long as the child lives
        paths = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "TMPDIR": self._scratch.name}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "gnnx.workers.child", self._scratch.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env={**os.environ, **ENVIRONMENT, **paths},
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )
        threading.Thread(target=self._read, args=(self._process.stdout,), daemon=True).start()

    def run(self, job: Job, listen: Listener, stop: threading.Event) -> Report:
        """The job's last report. The child stays `busy` unless it ended the job by itself."""
        self.busy, report, waited = True, Report.before(job), Clock(SILENCE)
        threading.Thread(target=self._send, args=(pickle.dumps(job),), daemon=True).start()
        running: Clock | None = None
        told = False
        while not stop.is_set() and not (running and running.expired):
            try:
                kind, content = self._messages.get(timeout=POLL)
            except queue.Empty:
                if running is None and waited.expired:
                    raise InputError(f"The solver process had not begun after {SILENCE:.0f} s.") from None
                if running is None and waited.elapsed > PATIENCE and not told:
                    told = True
                    listen(replace(report, preparing=True))
                continue
            if kind == "failed":
                raise content
            if kind == "done":
                self.busy = False
                return content
            if kind == "died":
                if running is None:
                    raise RuntimeError(f"the solver process {content}")
                report = replace(report, trouble=f"The solver process {content}. What it had found is kept.")
                break
            report, running = content, running or Clock(job.seconds + GRACE)
            listen(report)
        return replace(report, seconds=running.elapsed if running else 0.0)

    def kill(self) -> None:
        assert self._process.stdin is not None
        kill_tree(self._process.pid)
        self._process.wait()
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        self._scratch.cleanup()

    def _send(self, job: bytes) -> None:
        """On a thread, since a child that does not read would block it. The reader reports a death."""
        assert self._process.stdin is not None
        with contextlib.suppress(OSError, ValueError):  # a closed pipe is EPIPE, or EINVAL on Windows
            pickle.dump(job, self._process.stdin)
            self._process.stdin.flush()

    def _read(self, stream: IO[bytes]) -> None:
        with stream, self._errors:
            with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
                while True:
                    self._messages.put(pickle.load(stream))
            status = self._process.wait()
            self._errors.seek(0)
            said = self._errors.read().decode(errors="replace").strip()[-2000:]
        self._messages.put(("died", f"ended with status {status}" + (f": {said}" if said else "")))
