"""What a run shows while it works: live lines in a terminal, and a few plain lines anywhere else."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from gnnx.events import Emit, Event, Note, Solving, Step
from gnnx.report.text import clip, counted, duration, number, percent, plain, spell_out_the_unwritable

QUIET_SECONDS = 15.0  # between two progress lines where there is no terminal
LIVE_ROWS = 8


@contextmanager
def live_display(
    console: Console, time_limit: float | None = None, now: Callable[[], float] = time.monotonic
) -> Iterator[Emit]:
    """Show events until the block ends. `time_limit`, in seconds for each explanation, caps the time left."""
    spell_out_the_unwritable(console.file)
    board = _Board(console, time_limit, now)
    if not board.animated:
        yield board.emit
        return
    # Standard output may be carrying JSON, so it must not be drawn into this console.
    with Live(console=console, get_renderable=board.render, transient=True, redirect_stdout=False):
        yield board.emit


class _Board:
    """The latest state of each unfinished task. Events only store it; drawing happens at the display's own pace."""

    def __init__(self, console: Console, time_limit: float | None, now: Callable[[], float]) -> None:
        self.console, self.time_limit, self.now = console, time_limit, now
        self.animated = console.is_terminal and not console.is_dumb_terminal
        self.active: dict[object, tuple[Step | Solving, float, float]] = {}  # the event, first and last heard
        self.over: set[object] = set()
        self.spoke = now()

    def emit(self, event: Event) -> None:
        if isinstance(event, Note):
            self._say(Text("\n".join(map(plain, event.text.splitlines()))))
            return
        key = event.task if isinstance(event, Step) else (event.target, event.nodes)
        now = self.now()
        started = self.active[key][1] if key in self.active else now
        # A task with no total cannot say that it is over: the next task ends it.
        active = {k: row for k, row in self.active.items() if isinstance(row[0], Solving) or row[0].total is not None}
        if _finished(event):
            self.active = {k: row for k, row in active.items() if k != key}
            if isinstance(event, Solving) or key not in self.over:
                self._say(self._line(event, now - started, 0.0))
            self.over.add(key)
            return
        self.over.discard(key)
        self.active = {**active, key: (event, started, now)}
        if not self.animated and now - self.spoke >= QUIET_SECONDS:
            self._say(self._line(event, now - started, 0.0))

    def render(self) -> RenderableType:
        rows: list[RenderableType] = []
        for event, started, heard in sorted(self.active.values(), key=lambda row: row[1])[-LIVE_ROWS:]:
            line = self._line(event, heard - started, self.now() - heard)
            share = event.fraction if isinstance(event, Solving) else event.total and event.done / event.total
            grid = Table.grid(padding=(0, 1))
            grid.add_column(width=12)
            grid.add_row(ProgressBar(total=None if share is None else 1, completed=share or 0, width=12), line)
            rows.append(grid)
        return Group(*rows)

    def _say(self, line: Text) -> None:
        self.spoke = self.now()
        self.console.print(line, soft_wrap=True)

    def _line(self, event: Step | Solving, running: float, silence: float) -> Text:
        if isinstance(event, Step):
            name, parts = plain(event.task), _step_parts(event, running)
        else:
            name = f"{clip(plain(event.target), 40)}, {counted(event.nodes, 'node')} ({event.engine})"
            parts = _solving_parts(event, event.seconds + silence, self.time_limit)
        return Text.assemble((name, "" if _finished(event) else "bold"), ": ", ", ".join(filter(None, parts)))


def _finished(event: Step | Solving) -> bool:
    return event.finished if isinstance(event, Solving) else event.total is not None and event.done >= event.total


def _step_parts(step: Step, running: float) -> list[str]:
    if _finished(step):
        return ["done", plain(step.detail)]
    if step.total is None:
        return [f"{step.done:,.0f}" if step.done else "working", plain(step.detail)]
    left = _estimate(running, step.done / step.total)
    return [percent(step.done / step.total), plain(step.detail), "" if left is None else f"about {duration(left)} left"]


def _solving_parts(state: Solving, seconds: float, limit: float | None) -> list[str]:
    parts = [f"best {number(state.best)}", f"bound {number(state.bound)}"]
    if state.best is not None and state.bound is not None:
        parts.append(f"gap {number(max(0.0, round(state.bound - state.best, 6)))}")
    parts.append(duration(seconds))
    if state.finished:
        return parts
    estimate, allowed = _estimate(seconds, state.fraction), None if limit is None else max(0.0, limit - seconds)
    if estimate is not None and (allowed is None or estimate < allowed):
        return [*parts, f"about {duration(estimate)} left"]
    return [*parts, "" if allowed is None else f"at most {duration(allowed)} left"]


def _estimate(seconds: float, fraction: float | None) -> float | None:
    """The time left at the pace so far, once there has been a second of it."""
    return seconds * max(0.0, 1 - fraction) / max(fraction, 1e-15) if fraction and seconds >= 1 else None
