"""Runs jobs on a Dask cluster. Workers get each problem over the network, and need no shared disk."""

import logging
import tempfile
import threading
from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import Any

from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.errors import InputError
from gnnx.workers.jobs import Job, Listener, Report, extend
from gnnx.workers.numbering import mismatch, numbering_of, source_digest
from gnnx.workers.process import LocalBackend

try:
    import distributed
except ImportError as error:
    raise InputError("--scheduler needs Dask. Install it with `pip install 'dask[distributed]'`.") from error

CONNECT_SECONDS = 10
POLL = 0.05  # seconds
GRACE = 1.5  # seconds past a search's limit to wait for the shards under way
LOST = 120.0  # seconds past a job's limit, for start-up and compilation, before it counts as lost
BATCH_SECONDS = 2.0  # shards are sent in batches that should take about this long
ATTEMPTS = 3

_local = threading.local()


class ClusterBackend:
    """Each job is a Dask task, but a search is split into its shards. Dask reruns the tasks of a worker that dies."""

    def __init__(self, address: str) -> None:
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            self._client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler with a worker answers at {address}: {error}") from error
        logging.getLogger("distributed").setLevel(logging.ERROR)
        self.width = sum(self._client.nthreads().values())
        self._searching = threading.Lock()
        self._check_workers()

    def run(self, job: Job, listen: Listener, stop: threading.Event) -> Report:
        if job.work != "search":
            return self._whole(job, stop)
        with self._searching:  # one search has the whole cluster, so that its clock counts no queueing
            return self._sharded(job, listen, stop)

    def close(self) -> None:
        self._client.close()

    def _check_workers(self) -> None:
        """Refuse a cluster with the wrong gnnx before any work. Each job checks again, for workers that join later."""
        try:
            digests = self._client.run(source_digest, on_error="return")
        except ImportError as error:
            raise mismatch("A worker") from error
        for worker, theirs in digests.items():
            if theirs != source_digest():
                raise mismatch(f"The worker {worker}")

    def _submit(self, job: Job) -> Any:
        keep_log = job.problem.options.log is not None
        return self._client.submit(_remote, replace(job, numbering=numbering_of(job)), keep_log, pure=False)

    def _collect(self, job: Job, future: Any) -> Report:
        """The report of a finished task, or the state before it if the cluster lost it."""
        try:
            report, log = future.result()
        except (distributed.KilledWorker, distributed.CancelledError, OSError) as error:
            return replace(Report.before(job), trouble=f"The cluster lost a task: {error}")
        except ImportError as error:
            raise mismatch("A worker") from error
        if log and job.problem.options.log is not None:
            with Path(job.problem.options.log).open("a", encoding="utf-8") as file:
                file.write(log)
        return report

    def _whole(self, job: Job, stop: threading.Event) -> Report:
        if stop.is_set():
            return Report.before(job)
        future, unmanned = self._submit(job), Clock(LOST)
        while not future.done():
            if self._client.status == "running" and self._client.scheduler_info()["workers"]:
                unmanned = Clock(LOST)
            if stop.wait(POLL) or unmanned.expired:
                future.cancel()
                return replace(
                    Report.before(job), trouble=None if stop.is_set() else "The cluster has no workers left."
                )
        return self._collect(job, future)

    def _sharded(self, job: Job, listen: Listener, stop: threading.Event) -> Report:
        """Merges batches in the order sent, and proves the cutoff only once every shard has come back finished."""
        from gnnx.engines.search.exact import shard_count

        warm = self._whole(replace(job, work="warm", shards=frozenset()), stop)
        problem, clock, total = job.problem, Clock(job.seconds - warm.seconds), shard_count(job.problem.space)
        ledgers = [Ledger(problem, *pair, job.seek_ties) for pair in zip(problem.goals, warm.standings, strict=True)]
        histories, done = [list(history) for history in warm.histories], set(job.shards)
        waiting = deque(shard for shard in range(total) if shard not in done)
        running: deque[tuple[Job, Any]] = deque()
        cutoffs, batch, failures, trouble = [ledger.cutoff for ledger in ledgers], 1, 0, warm.trouble

        def report() -> Report:
            standings, seconds = tuple(ledger.standing for ledger in ledgers), warm.seconds + clock.elapsed
            for history, standing in zip(histories, standings, strict=True):
                extend(history, seconds, standing)
            return Report(standings, tuple(map(tuple, histories)), seconds, frozenset(done), trouble=trouble)

        while (waiting or running) and failures < ATTEMPTS and not all(ledger.settled for ledger in ledgers):
            while waiting and not clock.expired and sum(not future.done() for _, future in running) < 2 * self.width:
                shards = frozenset(waiting.popleft() for _ in range(min(batch, 1 + len(waiting) // (4 * self.width))))
                standings = tuple(replace(ledger.standing, explored=0) for ledger in ledgers)
                part = replace(job, work="shards", standings=standings, seconds=clock.left, starts=(), shards=shards)
                running.append((part, self._submit(part)))
            if not running or stop.is_set() or clock.elapsed > clock.limit + GRACE:
                break
            if running[0][1].done():
                part, future = running.popleft()
                back = self._collect(part, future)
                done |= back.shards
                waiting.extendleft(sorted(part.shards - back.shards, reverse=True))
                failures, trouble = (failures + 1, back.trouble) if back.trouble else (0, trouble)
                batch = max(1, min(2 * batch, int(BATCH_SECONDS * len(part.shards) / max(back.seconds, 1e-3))))
                for goal, (ledger, standing) in enumerate(zip(ledgers, back.standings, strict=True)):
                    for found in standing.found:
                        ledger.offer(found.graph)
                    ledger.count(standing.explored, len(done) / total)
                    cutoffs[goal] = max(cutoffs[goal], ledger.cutoff, replace(ledger, standing=standing).cutoff)
            else:
                stop.wait(POLL)
            listen(report())
        self._client.cancel([future for _, future in running])
        for ledger, cutoff in zip(ledgers, cutoffs, strict=True):
            if len(done) == total and not ledger.settled:  # shards skip the goals that are settled
                ledger.prove_rest(cutoff)
        return report()


def _remote(job: Job, keep_log: bool) -> tuple[Report, str]:
    """On a worker: run the job in this thread's own solver process, and send back the solver's log."""
    if not hasattr(_local, "backend"):
        _local.backend = LocalBackend()
    worker, key, cancelled = distributed.get_worker(), distributed.get_worker().get_current_task(), threading.Event()

    def watch(_: Report) -> None:
        task = worker.state.tasks.get(key)
        if task is None or task.state == "cancelled":
            cancelled.set()

    with tempfile.TemporaryDirectory(prefix="gnnx-") as scratch:
        log = Path(scratch) / "solver.log"
        log.touch()
        options = replace(job.problem.options, log=str(log) if keep_log else None)
        report = _local.backend.run(replace(job, problem=replace(job.problem, options=options)), watch, cancelled)
        return report, log.read_text(errors="replace")
