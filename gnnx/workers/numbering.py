"""Whether two processes number a search's shards alike. If they do not, some graphs are never seen."""

from functools import cache
from importlib import resources
from pathlib import Path

from gnnx.errors import InputError
from gnnx.fingerprint import fingerprint
from gnnx.workers.jobs import Job


@cache
def source_digest() -> str:
    """Names this gnnx by its source, since two checkouts can share a version number."""
    root = Path(str(resources.files("gnnx")))
    return fingerprint({path.relative_to(root).as_posix(): path.read_text("utf-8") for path in root.rglob("*.py")})


def shard_format() -> int:
    from gnnx.engines.search.exact import SHARD_FORMAT  # slow to import, and only a search has shards

    return SHARD_FORMAT


def numbering_of(job: Job) -> tuple[object, ...]:
    """All that the meaning of the job's shard numbers rests on, as this process sees it."""
    if job.work != "shards":
        return (source_digest(),)
    from gnnx.engines.search.exact import shard_count

    return source_digest(), shard_format(), shard_count(job.problem.space)


def check_numbering(job: Job) -> None:
    """Refuse a job from a process that numbers shards otherwise."""
    if job.numbering is not None and job.numbering != numbering_of(job):
        raise mismatch("A worker")


def mismatch(worker: str) -> InputError:
    return InputError(
        f"{worker} runs another gnnx than this one, or none, and may number the shards of a search otherwise. "
        "Install the same gnnx on every worker."
    )
