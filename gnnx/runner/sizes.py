"""The best graphs of each size, for each target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from gnnx.engines.milp import engine as milp
from gnnx.engines.problem import Problem
from gnnx.engines.search.size import rough_estimate
from gnnx.errors import SpecError
from gnnx.events import Emit, Note
from gnnx.graphs.space import GraphSpace
from gnnx.results.graph import ResultGraph
from gnnx.results.models import Explanation, Outcome, SubstructureEffect
from gnnx.runner.context import Context
from gnnx.runner.replay import Replay
from gnnx.runner.session import Session
from gnnx.runner.setting import Setting
from gnnx.runner.spaces import subgraphs, substructure_of
from gnnx.spec.graph import GraphSpec, RunPattern
from gnnx.workers.tasks import Answer, Task

if TYPE_CHECKING:
    from gnnx.models.fitted import Fitted

WORTH_A_HINT = 2.0  # seconds that search must save


@dataclass(frozen=True)
class Flip:
    """A task asked again with one LRP substructure moved from `require` to `forbid`, or back."""

    of: Task
    graph: ResultGraph
    required: bool


@dataclass(frozen=True)
class Sizes:
    setting: Setting
    spaces: list[GraphSpace]

    @classmethod
    def of(cls, setting: Setting) -> "Sizes":
        """A declared network is checked against the engine's limits here, before any training."""
        spaces = [setting.space(nodes) for nodes in setting.explain.sizes]
        goals = [setting.goal(target, None) for target in setting.targets]
        if setting.blank is not None:
            model = setting.encoding.bound(setting.blank)
            for space in reversed(spaces):
                setting.check(setting.problem(model, space, goals, setting.spec.seed, None))
        return cls(setting, spaces)

    def tasks(self, fitted: "Fitted", seed: int | None, log: str | None = None) -> list[Task]:
        """One for each size."""
        setting = self.setting
        goals, seed = [setting.goal(target, fitted) for target in setting.targets], setting.seed(seed)
        tasks = [setting.task(fitted, space, goals, seed, log) for space in self.spaces]
        for task in reversed(tasks) if setting.blank is None else ():
            setting.check(task.problem, fitted)
        return tasks

    def export_problem(self, fitted: "Fitted") -> Problem:
        return self.tasks(fitted, None)[0].problem

    def explain(self, fitted: "Fitted", seed: int | None, session: Session) -> tuple[list[Explanation], bool]:
        replay, context = Replay(self.setting, fitted, seed), Context(self.setting, fitted)
        tasks = self.tasks(fitted, seed, session.log)
        flips = {flipped: flip for task in tasks for flipped, flip in _flips(task, self.setting.explain.graph)}
        _hint_at_search(tasks, session.emit)
        answers: dict[tuple[Task, int], list[Explanation]] = {}

        def receive(task: Task, index: int, answer: Answer) -> None:
            goal = task.problem.goals[index]
            answers[task, index] = replay.ranks(task.problem, goal, answer)
            for entry in () if task in flips else answers[task, index]:
                context.add_to(entry, task.problem, goal, answer.standing)
                session.on_explanation(entry)

        interrupted = session.solve([*tasks, *flips], receive)
        goals = range(len(self.setting.targets))
        for task, flip in flips.items():
            for index in goals:
                asked, flipped = answers[flip.of, index][0], answers[task, index][0]
                with_it, without_it = map(_outcome, (asked, flipped) if flip.required else (flipped, asked))
                effect = SubstructureEffect(graph=flip.graph, with_it=with_it, without_it=without_it)
                asked.substructure_effects.append(effect)
        return [entry for index in goals for task in tasks for entry in answers[task, index]], interrupted


def _outcome(entry: Explanation) -> Outcome:
    return Outcome(status=entry.status, objective=entry.objective, bound=entry.bound)


def _flips(task: Task, graph: GraphSpec) -> Iterator[tuple[Task, Flip]]:
    space = task.problem.space
    for group, other in (("require", "forbid"), ("forbid", "require")):
        for place, (_, given) in enumerate(subgraphs(graph, group)):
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
