"""Keeps the progress of each task on disk, as JSON, so that a run can be resumed."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property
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
from gnnx.workers.numbering import shard_format
from gnnx.workers.tasks import Answer, Progress, Task

FORMAT = 2


class Store:
    """Files are named by the content of their problem, so progress on other weights or constraints is never taken.

    Format 1 took a solver's bound on trust, so only its graphs are read: they are scored again, as first graphs.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.unsaved: OSError | None = None

    def save(self, task: Task, progress: Progress) -> None:
        """A failure is kept in `unsaved`, since the answer is worth more than the means to resume."""
        fields = {"format": FORMAT, "shard_format": progress.shards and shard_format(), **asdict(progress)}
        try:
            with atomic(self._path(task)) as scratch:
                scratch.write_text(json.dumps(fields, default=_plain), encoding="utf-8")
        except OSError as error:
            self.unsaved = error

    def load(self, task: Task) -> Progress | None:
        path = self._path(task)
        if not path.exists():
            return None
        with _opened(path) as fields:
            if fields["format"] != FORMAT:
                return None
            shards = fields["shards"] if fields["shards"] and fields["shard_format"] == shard_format() else ()
            answers = [_answer(**each) for each in fields["answers"]]
            return Progress(answers, tuple(fields["searching"]), frozenset(shards))

    def starts(self, task: Task) -> tuple[Graph, ...]:
        """The allowed graphs among those stored in format 1."""
        return tuple(filter(task.problem.space.contains, self._old_graphs))

    @cached_property
    def _old_graphs(self) -> list[Graph]:
        graphs = []
        for path in sorted(self.folder.glob("[!.]*.json")):
            with _opened(path) as fields:
                for answer in fields["answers"] if fields["format"] < FORMAT else ():
                    graphs += [_graph(**each["graph"]) for each in answer["standing"]["found"]]
        return graphs

    def _path(self, task: Task) -> Path:
        question = replace(task.problem, options=Options(gap=task.problem.options.gap))
        return self.folder / f"{fingerprint(question)[:20]}.json"


@contextmanager
def _opened(path: Path) -> Iterator[dict[str, Any]]:
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] not in range(1, FORMAT + 1):
            raise InputError(
                f"{path} is in format {fields['format']}, and this gnnx reads up to {FORMAT}. "
                "Upgrade gnnx, or delete the file to solve that part again."
            )
        yield fields
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it to solve that part again.") from error


def _plain(value: Any) -> Any:
    return sorted(value) if isinstance(value, frozenset) else value.tolist()


def _graph(adjacency: list[Any], features: list[Any], edge_labels: Any = None, derivation: Any = ()) -> Graph:
    labels = None if edge_labels is None else np.array(edge_labels, np.int64)
    return Graph(np.array(adjacency, bool), np.array(features, float), labels, tuple(map(tuple, derivation)))


def _answer(standing: dict[str, Any], history: list[list[Any]], **fields: Any) -> Answer:
    found = tuple(Found(**{**each, "graph": _graph(**each["graph"])}) for each in standing["found"])
    points = tuple(Point(*point) for point in history)
    own: dict[str, Any] = {key: tuple(value) if isinstance(value, list) else value for key, value in standing.items()}
    own["found"] = found
    return Answer(standing=Standing(**own), history=points, **fields)
