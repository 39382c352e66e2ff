"""Answers the questions of `type: mip`, `search` and `auto`, for one or more models."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from gnnx.engines.milp import engine as milp
from gnnx.engines.search.size import rough_estimate
from gnnx.errors import SpecError
from gnnx.events import Emit, Note
from gnnx.results.graph import ResultGraph
from gnnx.results.models import Explanation, Outcome, SubstructureEffect
from gnnx.runner.replay import Replay
from gnnx.runner.spaces import substructure_of
from gnnx.spec.graph import RunPattern
from gnnx.workers.jobs import Backend
from gnnx.workers.solve import solve_tasks
from gnnx.workers.store import Store
from gnnx.workers.tasks import Answer, Task

WORTH_A_HINT = 2.0  # seconds that search must save


@dataclass(frozen=True)
class Flip:
    """A task asked again with one LRP substructure moved from `require` to `forbid`, or back."""

    of: Task
    graph: ResultGraph
    required: bool


def explain_all(
    replays: Sequence[Replay],
    backend: Backend,
    emit: Emit,
    on_explanation: Callable[[Explanation], None],
    log: str | None = None,
    store: Store | None = None,
    reopen: bool = False,
) -> tuple[list[Explanation], bool]:
    """Every explanation, by target, size, rank and seed, and whether Ctrl-C cut the work short."""
    owners: dict[Task, Replay] = {}
    for replay in replays:
        seed = replay.questions.spec.seed if replay.seed is None else replay.seed
        owners |= dict.fromkeys(replay.questions.tasks(replay.fitted, seed, log), replay)
    flips = {flipped: flip for task, replay in owners.items() for flipped, flip in _flips(task, replay)}
    _hint_at_search(list(owners), emit)
    answers: dict[tuple[Task, int], list[Explanation]] = {}

    def receive(task: Task, goal: int, answer: Answer) -> None:
        replay = owners[flips[task].of if task in flips else task]
        answers[task, goal] = replay.explanations(task.problem, task.problem.goals[goal], answer)
        for entry in answers[task, goal] if task in owners else ():
            on_explanation(entry)

    interrupted = solve_tasks([*owners, *flips], backend, receive, emit, store, reopen)
    for task, flip in flips.items():
        for goal in range(len(task.problem.goals)):
            asked, flipped = answers[flip.of, goal][0], answers[task, goal][0]
            with_it, without_it = map(_outcome, (asked, flipped) if flip.required else (flipped, asked))
            asked.substructure_effects.append(
                SubstructureEffect(graph=flip.graph, with_it=with_it, without_it=without_it)
            )
    entries = [entry for task in owners for goal in range(len(task.problem.goals)) for entry in answers[task, goal]]
    classes = replays[0].dataset.classes
    return sorted(entries, key=lambda entry: (classes.index(entry.target), entry.nodes, entry.rank)), interrupted


def _outcome(entry: Explanation) -> Outcome:
    return Outcome(status=entry.status, objective=entry.objective, bound=entry.bound)


def _flips(task: Task, replay: Replay) -> Iterator[tuple[Task, Flip]]:
    space = task.problem.space
    for group, other in (("require", "forbid"), ("forbid", "require")):
        for place, given in enumerate(getattr(replay.questions.explain.graph, group)):
            if isinstance(given, RunPattern):
                patterns = list(getattr(space, group))
                moved = (*getattr(space, other), patterns.pop(place))
                flipped = replace(space, **{group: tuple(patterns), other: moved})  # type: ignore[arg-type]
                problem = replace(task.problem, space=flipped, top=1, at_least=None, at_most=None)
                flip = Flip(task, substructure_of(given, ()), required=group == "require")
                yield replace(task, problem=problem, check_ties=False), flip


def _hint_at_search(tasks: Sequence[Task], emit: Emit) -> None:
    """Tell the user of `type: mip` about the sizes that search would prove sooner."""
    sizes = set()
    for task in tasks:
        problem = task.problem
        if task.engine == "mip" and problem.space.features.discrete:
            try:
                search = rough_estimate(problem)
            except SpecError:
                continue
            mip = sum(milp.estimate(replace(problem, goals=(goal,))) for goal in problem.goals)
            if search < task.time_limit and search + WORTH_A_HINT < mip:
                sizes.add(problem.space.nodes)
    if sizes:
        listed = ", ".join(map(str, sorted(sizes)))
        emit(Note(f"Exact search should prove this sooner at {listed} nodes: set explain.type to search or auto."))
