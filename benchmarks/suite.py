"""What the benchmarks that are a list of parts share: their command line, table and plot.

Each part runs in a process of its own. The exit status is 1 if a part fails or a target is missed.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import psutil
from matplotlib.figure import Figure

from benchmarks import markdown
from benchmarks.reference import SHARED
from gnnx.files import atomic

MET = {True: "yes", False: "**no**", None: ""}
OURS, PEER = "#0072B2", "#D55E00"


class Row(NamedTuple):
    """A row with `seconds` is plotted, beside the peer's. One that `checks` an answer stays out of the manual."""

    case: str
    figure: str
    target: str = ""
    met: bool | None = None
    seconds: float | None = None
    peer: str = ""
    peer_figure: str = ""
    peer_seconds: float | None = None
    checks: bool = False


Part = Callable[[], Iterator[Row]]


def duration(seconds: float) -> str:
    return f"{seconds:.{2 if seconds < 10 else 1 if seconds < 100 else 0}f} s"


@cache
def shared_module(path: str) -> ModuleType:
    """A program of ../shared."""
    found = importlib.util.spec_from_file_location(f"shared_{Path(path).stem}", SHARED / path)
    assert found is not None and found.loader is not None
    sys.modules[found.name] = module = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return module


class PeakMemory(threading.Thread):
    """The most that this process and its children have held at once, in GB, sampled five times a second."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.gb = 0.0
        self.start()

    def run(self) -> None:
        own = psutil.Process()
        while True:
            with suppress(psutil.NoSuchProcess):
                self.gb = max(self.gb, sum(each.memory_info().rss for each in [own, *own.children(True)]) / 1e9)
            time.sleep(0.2)


def main(name: str, parts: Mapping[str, Part], description: str | None) -> int:
    parser = argparse.ArgumentParser(f"python -m benchmarks.{name}", description=description)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; default: all")
    add("--results", type=Path, metavar="FILE", help="keep each part's rows in this JSON file")
    add("--docs", action="store_true", help="measure nothing, and rewrite the manual's table and plot from --results")
    add("--here", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if unknown := set(given.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    if not SHARED.is_dir():
        parser.error("the reference data is missing: it belongs in ../shared, beside the checkout")
    if given.here:
        given.here.write_text(json.dumps(list(parts[given.parts[0]]()), default=lambda number: number.item()))
        return 0
    stored = json.loads(given.results.read_bytes()) if given.results and given.results.exists() else {}
    if given.docs:
        if not stored:
            parser.error("--docs needs --results, naming a file that holds measurements")
        _write_docs(name, [row for part in parts for each in stored.get(part, ()) if not (row := Row(*each)).checks])
        return 0
    print(markdown.table(["Case", "gnnx", "Peer", "Target", "Met"], []), flush=True)
    missed = False
    for part in given.parts or parts:
        stored[part] = rows = _measure(name, part)
        missed |= any(row.met is False for row in rows)
        for row in rows:
            print(f"| {' | '.join((row.case, row.figure, _peer(row), row.target, MET[row.met]))} |", flush=True)
        if given.results:
            given.results.write_text(json.dumps(stored, indent=1))
    return int(missed)


def _measure(name: str, part: str) -> list[Row]:
    """On one thread, with no trained weights cached."""
    with tempfile.TemporaryDirectory() as scratch:
        rows = Path(scratch) / "rows.json"
        own = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        own |= {"GNNX_CACHE": scratch, "GNNX_DATA": str(SHARED / "data/tu")}
        command = [sys.executable, "-m", f"benchmarks.{name}", part, "--here", str(rows)]
        if status := subprocess.run(command, env=os.environ | own).returncode:
            return [Row(part, f"failed with status {status}", met=False, checks=True)]
        return [Row(*each) for each in json.loads(rows.read_bytes())]


def _peer(row: Row) -> str:
    return f"{row.peer}: {row.peer_figure}" if row.peer else ""


def _write_docs(name: str, rows: Sequence[Row]) -> None:
    columns = 3 if any(row.peer for row in rows) else 2
    cells = ((row.case, row.figure, _peer(row))[:columns] for row in rows)
    picture = f"![Seconds for each case of the table](images/{name}.png)"
    markdown.rewrite(markdown.DOCS, name, markdown.table(["Case", "gnnx", "Peer"][:columns], cells), picture)
    with atomic(markdown.DOCS / f"images/{name}.png") as scratch:
        plot([row for row in rows if row.seconds is not None]).savefig(scratch, dpi=120)


def plot(rows: Sequence[Row]) -> Figure:
    figure = Figure(figsize=(9, 0.9 + 0.36 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for place, row in enumerate(rows):
        if row.peer_seconds is not None:
            axes.plot([row.seconds or 0.0, row.peer_seconds], [place, place], color="#BBBBBB", zorder=1)
            axes.plot(row.peer_seconds, place, "s", color=PEER)
            label = {"xytext": (7, 0), "textcoords": "offset points", "va": "center", "color": PEER, "fontsize": 9}
            axes.annotate(row.peer.replace("`", ""), (row.peer_seconds, place), **label)  # type: ignore[arg-type]
        axes.plot(row.seconds or 0.0, place, "o", color=OURS)
    least, most = (extreme(x for row in rows for x in (row.seconds, row.peer_seconds) if x) for extreme in (min, max))
    room = (most / least) ** 0.4 if any(row.peer_seconds for row in rows) else 1
    axes.set(xscale="log", xlim=(least / 2, 2 * room * most), ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlabel("Seconds on one thread (blue: gnnx)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.set_yticks(range(len(rows)), [row.case.replace("`", "") for row in rows], fontsize=9)
    axes.tick_params(axis="y", length=0)
    axes.grid(color="#E0E0E0", linewidth=0.6)
    axes.spines[["top", "right", "left"]].set_visible(False)
    return figure
