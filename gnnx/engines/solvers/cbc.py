"""CBC, the program that comes with PuLP. It reports only at its end, and its bound only in its log."""

import math
import platform
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pulp

from gnnx.engines.solvers import highs
from gnnx.engines.solvers.base import SolverOutcome
from gnnx.engines.solvers.session import FEASIBILITY, SolverSession
from gnnx.errors import InputError

POLL = 0.05  # seconds
GRACE = 1.0  # seconds that CBC gets to write its answer once it is told to stop
LOG_ROUNDING = 1e-3  # the log gives the lower bound to three decimals


def program() -> str:
    """PuLP's build, or else one on PATH. On Apple Silicon that comes first, since PuLP's is for Intel."""
    names = [pulp.PULP_CBC_CMD.pulp_cbc_path, "cbc"]
    emulated = sys.platform == "darwin" and platform.machine() == "arm64"
    path = next(filter(None, map(shutil.which, reversed(names) if emulated else names)), None)
    if path is None:
        raise InputError("The solver cbc is not installed: PuLP has no build for this machine and none is on PATH.")
    return path


def solve(session: SolverSession) -> SolverOutcome:
    with tempfile.TemporaryDirectory(prefix="gnnx-cbc-") as scratch:
        folder = Path(scratch)
        _write(session, folder)
        _run(session, folder)
        log = (folder / "log").read_text(errors="replace")
        answer = (folder / "answer").read_text().splitlines() if (folder / "answer").exists() else []
    if session.request.options.log is not None:
        with Path(session.request.options.log).open("a") as file:
            file.write(log)
    return _read(session, answer, log)


def _write(session: SolverSession, folder: Path) -> None:
    """HiGHS writes the file from the same arrays that the other solvers get, naming column i `ci`."""
    highs.load(session, log=None).writeModel(str(folder / "model.mps"))
    if session.start is not None:
        rows = (f"{i} c{i} {value!r} 0\n" for i, value in enumerate(session.start.tolist()))
        (folder / "start").write_text("Stopped on time - objective value 0\n" + "".join(rows))


def _run(session: SolverSession, folder: Path) -> None:
    request = session.request
    settings: dict[str, object] = {
        "sec": min(max(session.clock.left, 0.01), 1e8),
        "timeMode": "elapsed",
        "ratio": request.gap,
        "allow": session.absolute_gap,
        "increment": FEASIBILITY,
        "integerT": FEASIBILITY,
        "preprocess": "off",  # it has declared feasible big-M models infeasible, and it loses starts
    }
    if request.careful:
        settings |= {"presolve": "off", "cuts": "off"}
    if request.options.threads > 1:
        settings["threads"] = 100 + request.options.threads  # from 100 up, the search is repeatable
    if session.start is not None:
        settings["mips"] = "start"
    if math.isfinite(session.ceiling) and session.integer.any():
        settings["cutoff"] = session.ceiling
    flags = [word for name, value in settings.items() for word in (f"-{name}", str(value))]
    command = [program(), "model.mps", *flags, "-solve", "-solution", "answer"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as child,
    ):
        while not _ended(child, POLL):
            if session.progress(-math.inf, 0):
                _stop(child, out_of_time=session.clock.expired)


def _stop(child: subprocess.Popen[bytes], out_of_time: bool) -> None:
    """Windows cannot interrupt a child. There, CBC writes an answer only if it meets its own time limit."""
    interruptible = sys.platform != "win32"
    if interruptible:
        child.send_signal(signal.SIGINT)
    if not _ended(child, GRACE if interruptible or out_of_time else 0.0):
        child.kill()


def _ended(child: subprocess.Popen[bytes], seconds: float) -> bool:
    try:
        child.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True


def _read(session: SolverSession, answer: list[str], log: str) -> SolverOutcome:
    verdict = answer[0] if answer else ""
    nodes = _figure("Enumerated nodes", log) or 0
    if verdict.startswith(("Infeasible", "Integer infeasible")):
        # CBC also says this when time runs out in its first LP.
        return session.finish(not session.clock.expired, -math.inf if session.clock.expired else math.inf, nodes)
    optimal = verdict.startswith("Optimal")
    dual = -math.inf
    if (optimal or verdict.startswith("Stopped")) and "no integer solution" not in verdict:
        x = np.zeros(len(session.names))
        for line in answer[1:]:
            name, level = line.removeprefix("**").split()[1:3]
            x[int(name[1:])] = float(level)
        if optimal or (session.integer.any() and np.allclose(x[session.integer], x[session.integer].round(), 0, 1e-5)):
            session.solution(x)
    if optimal:
        value = float(verdict.split()[-1])
        dual = value - max(session.absolute_gap, session.request.gap * abs(value))
    elif (lower := _figure("Lower bound", log)) is not None:
        dual = lower - LOG_ROUNDING
    return session.finish(optimal, dual, nodes)


def _figure(label: str, log: str) -> float | None:
    match = re.search(rf"^{label}:\s+(-?[\d.]+)\s*$", log, re.MULTILINE)
    return float(match[1]) if match else None
