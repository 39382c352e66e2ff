"""The page's charts, worked out down to SVG coordinates. Names stay outside the SVG, where a browser can wrap them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from matplotlib.ticker import MaxNLocator

from gnnx.graphs.graph import Floats
from gnnx.report import words
from gnnx.report.scene import colour
from gnnx.report.text import plain
from gnnx.results.models import Evidence, Explanation, Result

LEFT, RIGHT, TOP, BOTTOM = 44, 328, 10, 178  # the plot's edges, in a view of 340 by 200
MOST_MARKS = 200
Guide = Literal["x = y", "x = 0"] | None


@dataclass(frozen=True)
class Series:
    """`kind` is `line`, `steps`, `dots` or `marks`. A mark has a title. Unknown values are left out."""

    name: str
    colour: str
    kind: str
    x: Sequence[float | None] | Floats
    y: Sequence[float | None] | Floats
    titles: Sequence[str] = ()
    path: str = ""
    marks: list[tuple[float, float, str]] = field(default_factory=list)

    @property
    def points(self) -> Floats:
        return np.array([self.x, self.y], dtype=np.float64).T


@dataclass(frozen=True)
class Chart:
    x_name: str
    y_name: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    series: list[Series]
    guide: str

    @property
    def key(self) -> list[tuple[str, str, str]]:
        return list(dict.fromkeys((s.name, s.colour, s.kind) for s in self.series if s.name))


class _Axis:
    """A linear scale, or one that is logarithmic away from zero, in both directions."""

    def __init__(self, values: Floats, start: float, end: float, log: bool = False) -> None:
        self.start, self.end, self.log = start, end, log
        low, high = float(values.min()), float(values.max())
        if high - low <= 1e-4 * max(abs(low), abs(high)):
            pad = 0.1 * abs(high) or 1.0
            low, high = low - pad * (low != 0), high + pad
        if log:
            powers = 10.0 ** np.arange(0, math.log10(max(abs(low), abs(high))) + 1)
            powers = powers[:: math.ceil(len(powers) / 5)]
            ticks = np.concatenate([-powers[:0:-1], [0], powers[1:]])
        else:
            whole = high - low >= 1 and bool(np.all(values == values.round()))
            ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high))
        low, high = self._warp(np.array([low, high]))
        self.low, self.high = low - 0.05 * (high - low), high + 0.05 * (high - low)
        shown = ticks[(self._warp(ticks) >= self.low) & (self._warp(ticks) <= self.high)]
        self.ticks = [(float(at), _tick(value)) for at, value in zip(self.place(shown), shown, strict=True)]

    def place(self, values: Floats) -> Floats:
        return (self.start + (self._warp(values) - self.low) / (self.high - self.low) * (self.end - self.start)).round(
            1
        )

    def _warp(self, values: Floats) -> Floats:
        return np.arcsinh(values) if self.log else values


def chart(x_name: str, y_name: str, series: list[Series], log: bool = False, guide: Guide = None) -> list[Chart]:
    """The chart, alone in a list, or nothing if there is no point to show. `guide` asks for a dashed line."""
    series = [one for one in series if np.isfinite(one.points).all(axis=1).any()]
    if not series:
        return []
    points = np.concatenate([one.points for one in series])
    points = points[np.isfinite(points).all(axis=1)]
    across, up = _Axis(points[:, 0], LEFT, RIGHT), _Axis(points[:, 1], BOTTOM, TOP, log)
    drawn = [_drawn(one, across, up) for one in series]
    return [Chart(x_name, y_name + " (log scale)" * log, across.ticks, up.ticks, drawn, _guide(guide, across, up))]


def _guide(kind: Guide, across: _Axis, up: _Axis) -> str:
    ends = np.array([max(across.low, up.low), min(across.high, up.high)])
    if kind == "x = y" and ends[0] < ends[1]:
        return _line(np.column_stack([across.place(ends), up.place(ends)]))
    if kind == "x = 0" and across.low < 0 < across.high:
        return _line(np.column_stack([across.place(np.zeros(2)), [up.start, up.end]]))
    return ""


def progress(entry: Explanation, name: str) -> list[Chart]:
    """The best value and the bound over time, the work done, and the nodes of the tree that are still open."""
    seconds = [point.seconds for point in entry.history]
    best = [words.signed(entry, name, point.best) for point in entry.history]
    bound = [words.signed(entry, name, point.bound) for point in entry.history]
    known = [abs(value) for value in best + bound if value is not None]
    log = max(known, default=0) > 50 * max(2.0, abs(entry.objective or 0))
    values = [Series("bound", colour(1), "steps", seconds, bound), Series("best", colour(0), "steps", seconds, best)]
    work = Series("", colour(2), "line", seconds, [point.explored for point in entry.history])
    explored = (
        chart("seconds", "nodes explored" if entry.type == "mip" else "graphs explored", [work]) if any(work.y) else []
    )
    waiting = Series("", colour(4), "steps", seconds, [point.open for point in entry.history])
    return (
        chart("seconds", name, values, log)
        + explored
        + (chart("seconds", "open nodes", [waiting]) if any(waiting.y) else [])
    )


def logits(result: Result, evidence: Evidence) -> list[Chart]:
    """The dataset's logits with the explanations marked: one chart for two classes, else one for each target."""
    if not evidence.logits:
        return []
    real, classes = np.array(evidence.logits), result.dataset.classes
    if not classes:
        dots = Series("graphs", colour(0), "dots", np.array(evidence.labels, dtype=np.float64), real[:, 0])
        return chart("label", "prediction", [dots], guide="x = y")
    first = result.models[0].seed if result.models else None
    entries = [entry for entry in result.explanations if entry.logits and first in (None, entry.seed)]
    entries = [entry for entry in entries if entry.rank <= words.SHOWN_RANKS][:MOST_MARKS]
    if len(classes) == 2:
        return _scatter(classes, 1, real, evidence, entries)
    targets = [name for name in classes if any(entry.target == name for entry in entries)] or classes
    return [
        made
        for name in targets
        for made in _scatter(classes, classes.index(name), real, evidence, [e for e in entries if e.target == name])
    ]


def training(evidence: Evidence) -> list[Chart]:
    """A chart for each kind of curve, such as loss or accuracy, with a line for each fold or seed."""
    kinds: dict[str, dict[str, list[list[float | None]]]] = defaultdict(lambda: defaultdict(list))
    for model in evidence.training:
        for name, values in model.curves.items():
            kinds[name.split("_")[-1]][name.replace("_", " ")].append(values)
    charts = []
    for kind, named in kinds.items():
        series = [
            Series(name, colour(index), "line", np.arange(1.0, len(values) + 1), values)
            for index, (name, curves) in enumerate(named.items())
            for values in curves
        ]
        charts += chart("epoch", kind, series)
    return charts


def _scatter(
    classes: list[str], target: int, real: Floats, evidence: Evidence, entries: list[Explanation]
) -> list[Chart]:
    """A model with one logit has a rival that is always 0, so its graphs are spread by their place in their class."""
    single = len(classes) == 2 and not real[:, 1 - target].any()

    def pair(rows: Floats, among: Floats) -> tuple[Floats, Floats]:
        rows = rows.reshape(-1, len(classes))
        if single:
            below = np.searchsorted(np.sort(among[:, target]), rows[:, target])
            return rows[:, target], 100 * below / max(1, len(among))
        return rows[:, target], np.delete(rows, target, axis=1).max(axis=1)

    dots, marks = [], []
    for index, name in enumerate(classes):
        members = real[np.array([label == name for label in evidence.labels], dtype=bool)]
        dots.append(Series(plain(name), colour(index), "dots", *pair(members, members)))
        own = [entry for entry in entries if entry.target == name]
        spots = pair(np.array([entry.logits for entry in own]), members)
        marks.append(Series(f"explains {plain(name)}", colour(index), "marks", *spots, [*map(words.heading, own)]))
    rival = f"logit of {plain(classes[1 - target])}" if len(classes) == 2 else "largest other logit"
    y_name = "% of its class with a lower logit" if single else rival
    return chart(f"logit of {plain(classes[target])}", y_name, dots + marks, guide="x = 0" if single else "x = y")


def _drawn(series: Series, across: _Axis, up: _Axis) -> Series:
    known = np.flatnonzero(np.isfinite(series.points).all(axis=1))
    points = np.column_stack([across.place(series.points[known, 0]), up.place(series.points[known, 1])])
    if series.kind == "marks":
        titles = [series.titles[place] for place in known.tolist()]
        return replace(series, marks=[(x, y, title) for (x, y), title in zip(points.tolist(), titles, strict=True)])
    if series.kind == "dots":
        return replace(series, path="".join(f"M{x:g} {y:g}h.1" for x, y in np.unique(points.round(), axis=0).tolist()))
    if series.kind == "steps":
        points = np.column_stack([points[:, 0].repeat(2)[1:], points[:, 1].repeat(2)[:-1]])
    moved = np.concatenate([[True], np.diff(points, axis=0).any(axis=1)])
    return replace(series, path=_line(points[moved]) + "h.1", marks=[(float(points[-1, 0]), float(points[-1, 1]), "")])


def _line(points: Floats) -> str:
    return "M" + " ".join(f"{x:g} {y:g}" for x, y in points.tolist())


def _tick(value: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.6g}{suffix}"
    return f"{round(value, 12) + 0.0:.6g}"
