"""Where a run's tasks are solved, and what any kind of question offers the run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from gnnx.engines.problem import Problem
from gnnx.events import Emit
from gnnx.results.models import Explanation
from gnnx.workers.jobs import Backend
from gnnx.workers.solve import solve_tasks
from gnnx.workers.store import Store
from gnnx.workers.tasks import Answer, Task

if TYPE_CHECKING:
    from gnnx.models.fitted import Fitted


@dataclass(frozen=True)
class Session:
    """`on_explanation` hears of each entry as it is finished. `reopen` gives stored answers their time again."""

    backend: Backend
    emit: Emit
    on_explanation: Callable[[Explanation], None]
    log: str | None = None
    store: Store | None = None
    reopen: bool = False

    def solve(self, tasks: Sequence[Task], receive: Callable[[Task, int, Answer], None]) -> bool:
        """Call `receive(task, goal, answer)` for every goal, and say whether Ctrl-C cut the work short."""
        return solve_tasks(tasks, self.backend, receive, self.emit, self.store, self.reopen)


class Questions(Protocol):
    """What a spec asks: the best graphs of some sizes, or those near some sources. Making one checks it."""

    def explain(self, fitted: "Fitted", seed: int | None, session: Session) -> tuple[list[Explanation], bool]:
        """The entries in order, and whether Ctrl-C cut the work short. `seed` is given only in a run with `seeds`."""

    def export_problem(self, fitted: "Fitted") -> Problem:
        """The first problem."""
