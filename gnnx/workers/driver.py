"""Takes one task through its jobs: choosing the engine, solving, and checking for ties."""

import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from gnnx.engines.ledger import Ledger
from gnnx.engines.problem import status_of
from gnnx.events import Emit, Note, Solving
from gnnx.workers.choice import DOUBT, attempts
from gnnx.workers.jobs import Backend, Estimates, Job, Point, Report, Work
from gnnx.workers.store import Store
from gnnx.workers.tasks import Answer, Engine, Progress, Task

SAVE_EVERY = 2.0  # seconds
TIE_SECONDS = 3.0, 60.0  # the least and most that the MILP gets to rule out a tie; between them, its time to the proof


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Driver:
    """`deliver(goal, answer)` is called once for each goal: as it finishes, or when the run is stopped."""

    def __init__(
        self,
        task: Task,
        backend: Backend,
        stop: threading.Event,
        emit: Emit,
        deliver: Callable[[int, Answer], None],
        store: Store | None = None,
        reopen: bool = False,
    ) -> None:
        """With `reopen`, stored answers that ran out of time get their time again."""
        self.task = task if store is None else replace(task, starts=(*store.starts(task), *task.starts))
        self.backend, self.stop, self.emit, self.deliver, self.store = backend, stop, emit, deliver, store
        self.goals = range(len(task.problem.goals))
        blank = Progress([Answer("search" if task.engine == "search" else "mip")] * len(self.goals))
        self.progress = (store and store.load(task)) or blank
        for goal in self.goals if reopen else ():
            self._set(goal, finished=self._settled(goal))
        self._deadlines = [answer.seconds + task.time_limit for answer in self.progress.answers]
        self._saved = time.monotonic()
        self._lock = threading.Lock()

    def run(self) -> None:
        todo = [goal for goal in self.goals if not self.progress.answers[goal].finished]
        for goal in self.goals:
            if goal not in todo:
                self.deliver(goal, self.progress.answers[goal])
        if not todo:
            return
        if self.task.derived:
            self._source(todo)
        elif self.task.engine == "mip":
            self._each(self._mip, todo)
        elif self.task.engine == "search" or self.progress.shards:
            self._search(todo)
        else:
            self._auto(todo)

    def _source(self, todo: list[int]) -> None:
        for goal in todo:
            if self.task.engine == "mip":
                self._job("near-mip", [goal], "mip")
            else:
                self._job("near-search", [goal], "search")
            self._finish([goal])

    def _auto(self, todo: list[int]) -> None:
        estimates = self._job("survey", todo, "search").estimates or Estimates(None, (math.inf,) * len(todo))
        cores = self.backend.width if self.backend.width > 1 else self.task.threads or usable_cores()
        search = math.inf if estimates.search is None else estimates.search / cores
        if estimates.mip is None:
            self._search(todo)
        elif search > DOUBT * self.task.time_limit:
            self._each(self._mip, todo)
        else:
            tries = dict(zip(todo, attempts(search, estimates.mip, self.task.time_limit), strict=True))
            self._each(lambda goal: self._mip(goal, tries[goal]), [goal for goal in todo if tries[goal]])
            self._search([goal for goal in todo if not self.progress.answers[goal].finished])

    def _mip(self, goal: int, seconds: float = math.inf) -> None:
        """With `seconds` below the time limit this is an attempt, which leaves the goal open if it fails."""
        self._job("mip", [goal], "mip", seconds)
        if seconds < self.task.time_limit and not self._settled(goal):
            return
        answer = self.progress.answers[goal]
        standing, top = answer.standing, self.task.problem.top
        proved = len(standing.found) >= top and status_of(standing.value(top), standing.bound(top)) == "optimal"
        if proved and self._wants_ties and not standing.tie_checked(top):
            self._job("ties", [goal], "mip", min(max(answer.seconds, TIE_SECONDS[0]), TIE_SECONDS[1]))
        self._finish([goal])

    def _search(self, todo: list[int]) -> None:
        if tuple(todo) != self.progress.searching:
            kept = self.progress.shards if set(todo) <= set(self.progress.searching) else frozenset()
            self.progress.searching, self.progress.shards = tuple(todo), kept
        if todo:
            self._job("search", todo, "search")
        self._finish(todo)

    def _job(self, work: Work, goals: Sequence[int], engine: Engine, seconds: float = math.inf) -> Report:
        task, before = self.task, [self.progress.answers[goal] for goal in goals]
        left = min(self._deadlines[goal] - answer.seconds for goal, answer in zip(goals, before, strict=True))
        threads = task.threads or (usable_cores() if work == "search" else 1)
        problem = replace(
            task.problem,
            goals=tuple(task.problem.goals[goal] for goal in goals),
            options=replace(task.problem.options, threads=threads),
        )
        job = Job(
            work,
            problem,
            tuple(replace(answer.standing, fraction=None) for answer in before),
            max(0.0, min(seconds, left)),
            task.starts,
            task.improve,
            seek_ties=self._wants_ties and work in ("search", "ties", "near-search", "near-mip"),
            shards=self.progress.shards if work == "search" else frozenset(),
        )

        def listen(report: Report) -> None:
            if report.preparing:
                self.emit(
                    Note("Preparing the engine. The first run after installing compiles it, which takes a minute.")
                )
                return
            for goal, old, standing, history in zip(goals, before, report.standings, report.histories, strict=True):
                if work == "ties":  # the time and the work that are reported stay those of the proof
                    self._set(goal, standing=replace(standing, explored=old.standing.explored, open=old.standing.open))
                    continue
                points = (point._replace(seconds=point.seconds + old.seconds) for point in history)
                self.progress.answers[goal] = Answer(
                    engine, standing, old.seconds + report.seconds, (*old.history, *points)
                )
                self._show(goal)
            if work == "search":
                self.progress.shards = report.shards
            if work != "ties" and time.monotonic() - self._saved > SAVE_EVERY:
                self._save()

        report = self.backend.run(job, listen, self.stop)
        listen(report)
        if report.trouble:
            self.emit(Note(report.trouble))
        return report

    def _finish(self, goals: Sequence[int]) -> None:
        for goal in goals:
            answer = self.progress.answers[goal]
            last = Point.of(answer.seconds, answer.standing)
            self._set(goal, finished=self._settled(goal) or not self.stop.is_set(), history=(*answer.history, last))
        self._save()
        for goal in goals:
            self._show(goal, finished=True)
            self.deliver(goal, self.progress.answers[goal])

    @property
    def _wants_ties(self) -> bool:
        problem = self.task.problem
        asserted = problem.at_least is not None or problem.at_most is not None
        return self.task.check_ties and problem.space.features.discrete and not asserted and not problem.options.gap

    def _settled(self, goal: int) -> bool:
        problem = self.task.problem
        return Ledger(problem, problem.goals[goal], self.progress.answers[goal].standing).settled

    def _set(self, goal: int, **changes: object) -> None:
        self.progress.answers[goal] = replace(self.progress.answers[goal], **changes)  # type: ignore[arg-type]

    def _each(self, solve: Callable[[int], None], goals: Sequence[int]) -> None:
        with ThreadPoolExecutor(self.backend.width) as pool:
            list(pool.map(solve, goals))

    def _show(self, goal: int, finished: bool = False) -> None:
        if self.task.derived:  # there may be thousands, so the caller counts them
            return
        problem, answer = self.task.problem, self.progress.answers[goal]
        standing = answer.standing
        best, bound = (x if math.isfinite(x) else None for x in (standing.value(1), standing.bound(1)))
        names = answer.engine, problem.goals[goal].target, problem.space.nodes
        self.emit(Solving(*names, answer.seconds, best, bound, standing.explored, standing.fraction, finished))

    def _save(self) -> None:
        if self.store is not None:
            with self._lock:
                self.store.save(self.task, self.progress)
                self._saved = time.monotonic()
