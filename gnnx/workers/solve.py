"""Solves a list of tasks, and hands each answer to the caller's thread as it finishes."""

import queue
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from gnnx.events import Emit, Event, Note, silent
from gnnx.workers.driver import Driver
from gnnx.workers.jobs import Backend
from gnnx.workers.process import LocalBackend
from gnnx.workers.store import Store
from gnnx.workers.tasks import Answer, Task


def open_backend(scheduler: str | None = None, width: int = 1) -> Backend:
    """This machine, with `width` jobs at a time, or the Dask cluster at an address."""
    if scheduler is None:
        return LocalBackend(width)
    from gnnx.workers.cluster import ClusterBackend

    return ClusterBackend(scheduler)


def solve_tasks(
    tasks: Sequence[Task],
    backend: Backend,
    receive: Callable[[Task, int, Answer], None],
    emit: Emit = silent,
    store: Store | None = None,
    reopen: bool = False,
) -> bool:
    """Call `receive(task, goal, answer)` for every goal, and return whether Ctrl-C cut the work short.

    After Ctrl-C, the goals still open are received as they stand.
    """
    stop = threading.Event()
    calls: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()

    said: set[Note] = set()

    def say(event: Event) -> None:
        if event not in said:
            emit(event)
        if isinstance(event, Note):
            said.add(event)

    def drive(task: Task) -> None:
        def deliver(goal: int, answer: Answer) -> None:
            calls.put(partial(receive, task, goal, answer))

        Driver(task, backend, stop, lambda event: calls.put(partial(say, event)), deliver, store, reopen).run()

    def ended(result: Callable[[], object]) -> None:
        calls.put(result)
        calls.put(None)

    with _stopping_on_interrupt(stop), ThreadPoolExecutor(backend.width) as pool:
        try:
            for task in tasks:
                pool.submit(drive, task).add_done_callback(lambda future: ended(future.result))
            for _ in tasks:
                for call in iter(calls.get, None):
                    call()
            return stop.is_set()
        finally:
            stop.set()


@contextmanager
def _stopping_on_interrupt(stop: threading.Event) -> Iterator[None]:
    """Turn Ctrl-C into a request, so that it cannot land in the middle of storing an answer."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, lambda *_: stop.set())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
