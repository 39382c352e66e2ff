"""The worker process: reads jobs from standard input and streams reports to standard output.

It imports torch only to score graphs with a user's module.

Both streams carry pickles, between this process and the parent that started it.
"""

import os
import pickle
import queue
import shutil
import sys
import threading
import traceback
from dataclasses import replace
from typing import BinaryIO

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.errors import GnnxError, InputError
from gnnx.workers import work
from gnnx.workers.jobs import Job, Point, Report, extend
from gnnx.workers.numbering import check_numbering
from gnnx.workers.process import kill_tree

HEARTBEAT = 0.1  # seconds between reports


class Run:
    """One job in progress. Its clock starts when it is made."""

    def __init__(self, job: Job) -> None:
        self.job, self.clock = job, Clock(job.seconds)
        self.shards = set(Report.before(job).shards)
        self.histories: list[list[Point]] = [[] for _ in job.standings]
        self.ledgers = [
            Ledger(job.problem, goal, standing, job.seek_ties, self._note)
            for goal, standing in zip(job.problem.goals, job.standings, strict=True)
        ]

    def report(self) -> Report:
        shards = frozenset(self.shards)  # read first: a shard is added only after its graphs are offered
        standings = tuple(ledger.standing for ledger in self.ledgers)
        return Report(standings, tuple(map(tuple, self.histories)), self.clock.elapsed, shards)

    def _note(self, ledger: Ledger) -> None:
        extend(self.histories[self.job.problem.goals.index(ledger.goal)], self.clock.elapsed, ledger.standing)


def serve(pickled: bytes, out: BinaryIO) -> None:
    def send(kind: str, content: object) -> None:
        pickle.dump((kind, content), out)
        out.flush()

    def beat() -> None:
        while not over.wait(HEARTBEAT):
            send("report", run.report())

    over = threading.Event()
    heart = threading.Thread(target=beat)
    try:
        job = pickle.loads(pickled)
        check_numbering(job)
        run = Run(work.prepare(job))
        send("report", run.report())
        heart.start()
        estimates = work.perform(run.job, run.ledgers, run.clock, run.shards.add)
        last: tuple[str, object] = "done", replace(run.report(), estimates=estimates)
    except GnnxError as error:
        last = "failed", error
    except OSError as error:
        last = (
            "failed",
            InputError(f"The solver process could not use {error.filename or 'its files'}: {error.strerror}"),
        )
    except Exception:
        last = "failed", RuntimeError(f"in the solver process:\n{traceback.format_exc()}")
    over.set()
    if heart.is_alive():
        heart.join()
    send(*last)


def main() -> None:
    """The one argument is a temporary folder, to remove if the parent cannot."""
    # The pipes move to private descriptors. What a solver prints must stay out of the reports, and on Windows a thread
    # that is blocked on standard input deadlocks the loading of OpenBLAS.
    source, out = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def read() -> None:
        try:
            while True:
                jobs.put(pickle.load(source))
        finally:  # the parent is gone
            shutil.rmtree(sys.argv[1], ignore_errors=True)
            kill_tree(os.getpid())

    threading.Thread(target=read, daemon=True).start()
    while True:
        serve(jobs.get(), out)


if __name__ == "__main__":
    main()
