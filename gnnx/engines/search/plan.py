"""What the threads of one search share: the lowered network, its tables, and the split into shards."""

import threading
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gnnx.clock import Clock
from gnnx.engines.problem import Problem
from gnnx.engines.search.machine import Code
from gnnx.engines.search.objective import Objective
from gnnx.engines.search.program import Program
from gnnx.engines.search.rules import Rules
from gnnx.engines.search.size import check, shard_count
from gnnx.engines.search.tables import Tables
from gnnx.engines.search.topologies import ORIGIN, Grower
from gnnx.fingerprint import fingerprint
from gnnx.graphs.graph import Ints


class Plan:
    """For a space that is not plainly empty. It cannot be used until `ready` has returned True."""

    def __init__(self, problem: Problem) -> None:
        self.rules = rules = Rules(problem.space)
        self.shards = shard_count(problem.space)
        rows = np.concatenate([goal.rows for goal in problem.goals]).T
        *hidden, last = problem.network.head
        network = replace(
            problem.network, head=(*hidden, replace(last, weight=last.weight @ rows, bias=last.bias @ rows))
        )
        program = Program(network)
        self.plain, self.exposed = program.readout(exposed=False), program.readout(exposed=True)
        self.tables = Tables(program, self.plain.steps, rules)
        self.point_code = Code(self.tables.rest + self.plain.steps, 1, rules.cap)
        self.box_code = Code(self.tables.rest + self.exposed.steps, 2, rules.cap)
        self.objective = Objective(network, problem.goals)
        self.roots = ORIGIN
        self._building: Iterator[None] | None = self._build()
        self._built, self._lock = False, threading.Lock()

    def ready(self, clock: Clock) -> bool:
        """Carry on building until that is done or the time is up."""
        with self._lock:
            while not self._built and not clock.expired:
                if self._building is None:
                    self._building = self._build()
                building, self._building = self._building, None  # an interrupt ends a generator for good
                self._built = next(building, True) is True
                self._building = building
        return self._built

    def _build(self) -> Iterator[None]:
        yield from self.tables.fill()
        grower, roots = Grower(self.rules), ORIGIN
        while roots.shape[1] < self.rules.space.nodes and 0 < len(roots) < 2 * self.shards:
            batches = []
            for batch in grower.descendants(roots, roots.shape[1] + 1):
                batches.append(batch.copy())
                yield
            roots = np.concatenate(batches)
        self.roots = roots

    def shard(self, index: int) -> tuple[Ints, int, int]:
        """A shard's roots; and, where there are too few to go round, which of how many parts of their letterings."""
        groups = min(self.shards, 1 << max(0, len(self.roots).bit_length() - 2))
        return self.roots[index % groups :: groups], index // groups, self.shards // groups


_latest: dict[str, Plan] = {}
_latest_lock = threading.Lock()


def plan_for(problem: Problem) -> Plan:
    """The plan of a problem. The latest is kept, for the shards and estimates that follow."""
    check(problem)
    key = fingerprint((problem.model, problem.space, problem.goals))
    with _latest_lock:
        if key not in _latest:
            _latest.clear()
            _latest[key] = Plan(problem)
        return _latest[key]
