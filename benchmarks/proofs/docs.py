"""Rewrites the marked section of docs/benchmarks.md, and its plot."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from benchmarks import markdown
from benchmarks.proofs import tables
from benchmarks.proofs.targets import RESOLUTION
from gnnx.files import atomic

STYLES = {  # colour, marker, and offset within a case's row
    "textbook": ("#D55E00", "s", -0.26),
    "omlt": ("#CC79A7", "D", -0.13),
    "oracle": ("#555555", "^", 0.0),
    "mip": ("#0072B2", "o", 0.13),
    "search": ("#009E73", "P", 0.26),
}


def write(folder: Path, sheets: tables.Sheets) -> None:
    machines = sorted({each.machine for _, sheet in sheets for each in sheet.measurements.values()})
    parts = (
        *(f"Measured on {machine}." for machine in machines),
        "![Time to a proof for each case and engine](images/proofs.png)",
        tables.times(sheets),
    )
    markdown.rewrite(folder, "proofs", *parts)
    with atomic(folder / "images/proofs.png") as scratch:
        plot(sheets).savefig(scratch, dpi=130)


def plot(sheets: tables.Sheets) -> Figure:
    """A row for each case that has a baseline or the oracle, or a target for the time to its proof."""
    shown = [
        (case, sheet)
        for case, sheet in sheets
        if any(engine in sheet for engine in ("textbook", "omlt", "oracle"))
        or (case.targets and any(engine in sheet and sheet[engine].proved for engine in STYLES))
    ] or sheets
    figure = Figure(figsize=(8.5, 1.9 + 0.33 * len(shown)), layout="constrained")
    axes = figure.subplots()
    for row, (_, sheet) in enumerate(shown):
        axes.axhspan(row - 0.5, row + 0.5, color="white" if row % 2 else "#F2F2F2", linewidth=0, zorder=0)
        for engine, (colour, marker, offset) in STYLES.items():
            if engine in sheet:
                run = sheet[engine]
                x, y = max(run.seconds + run.geng, RESOLUTION), row + offset
                axes.plot(x, y, marker, color=colour, markerfacecolor=colour if run.proved else "white", zorder=3)
                if not run.proved:
                    arrow = {"arrowstyle": "<-", "color": colour, "shrinkB": 4}
                    axes.annotate("", (x, y), (20, 0), textcoords="offset points", arrowprops=arrow)
    axes.set(xscale="log", xlim=(0.7 * RESOLUTION, 600), ylim=(len(shown) - 0.5, -0.5))
    axes.set_xticks([0.01, 0.1, 1, 10, 100], ["≤0.01", "0.1", "1", "10", "100"])
    axes.set_yticks(range(len(shown)), [case.name for case, _ in shown])
    axes.set_xlabel("Seconds to prove every class, on one thread (textbook and omlt: one class only)")
    axes.grid(axis="x", color="#CCCCCC", linewidth=0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    handles = [Line2D([], [], color=c, marker=m, linestyle="", label=name) for name, (c, m, _) in STYLES.items()]
    handles.append(Line2D([], [], color="black", marker="o", markerfacecolor="white", linestyle="", label="no proof"))
    figure.legend(
        handles=handles, loc="outside upper center", ncols=len(handles), frameon=False, title="Time to a proof"
    )
    return figure
