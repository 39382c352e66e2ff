"""Keeps the progress of each task on disk, as JSON, so that a run can be resumed."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from gnnx.engines.ledger import Found, Standing
from gnnx.engines.problem import Options
from gnnx.errors import InputError
from gnnx.files import atomic
from gnnx.fingerprint import fingerprint
from gnnx.graphs.graph import Graph
from gnnx.workers.jobs import Point
from gnnx.workers.tasks import Answer, Progress, Task

FORMAT = 1


class Store:
    """Files are named by the content of their problem, so progress on other weights or constraints is never taken."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, task: Task, progress: Progress) -> None:
        fields = {"format": FORMAT, "shard_format": progress.shards and _shard_format(), **asdict(progress)}
        with atomic(self._path(task)) as scratch:
            scratch.write_text(json.dumps(fields, default=_plain), encoding="utf-8")

    def load(self, task: Task) -> Progress | None:
        path = self._path(task)
        if not path.exists():
            return None
        try:
            fields = json.loads(path.read_bytes())
            shards = fields["shards"] if fields["shards"] and fields["shard_format"] == _shard_format() else ()
            return Progress(
                [_answer(**each) for each in fields["answers"]], tuple(fields["searching"]), frozenset(shards)
            )
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged ({error}). Delete it to solve that part again.") from error

    def _path(self, task: Task) -> Path:
        question = replace(task.problem, options=Options(gap=task.problem.options.gap))
        return self.folder / f"{fingerprint(question)[:20]}.json"


def _shard_format() -> int:
    from gnnx.engines.search.exact import SHARD_FORMAT  # slow to import, and only a search has shards

    return SHARD_FORMAT


def _plain(value: Any) -> Any:
    return sorted(value) if isinstance(value, frozenset) else value.tolist()


def _answer(standing: dict[str, Any], history: list[list[Any]], **fields: Any) -> Answer:
    found = tuple(
        Found(
            each["value"], Graph(np.array(each["graph"]["adjacency"], bool), np.array(each["graph"]["features"], float))
        )
        for each in standing["found"]
    )
    return Answer(
        standing=Standing(**{**standing, "found": found}), history=tuple(Point(*p) for p in history), **fields
    )
