"""`gnnx check`: proves a run's answers again, by a route that shares as little as it can with the first.

Each graph is read back and run through torch. Then the question is asked again, by one route after another, of the
entries that are still undecided.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import groupby
from typing import TYPE_CHECKING, Literal

import numpy as np

from gnnx.analysis.comparison import compare, limit_of
from gnnx.engines.problem import SolverName
from gnnx.errors import InputError, SpecError
from gnnx.events import Note
from gnnx.results.check import CheckedAnswer, CheckResult
from gnnx.results.folder import RunFolder
from gnnx.results.models import Explanation, Result
from gnnx.runner.inputs import Inputs, questions_of
from gnnx.runner.run import backend_for, without_trace
from gnnx.runner.session import Session
from gnnx.runner.setting import Setting
from gnnx.runner.sizes import Sizes
from gnnx.runner.stored import fault_in, stored_model, with_stored_weights
from gnnx.spec.explain import GraphExplainSpec, LrpExplainSpec

if TYPE_CHECKING:
    from gnnx.models.fitted import Fitted

REPLAY = "ran its graph through torch"


@dataclass(frozen=True)
class Route:
    """With `in_torch`, the search has no operations to bound with, and so scores every graph."""

    words: str
    engine: Literal["mip", "search"]
    in_torch: bool = False
    solver: SolverName = "highs"


def check_run(folder: RunFolder, inputs: Inputs, seconds: float) -> CheckResult:
    """`seconds` is for all the solving together. As in a run, loading and compiling are not counted."""
    result, spec = folder.read_result(), inputs.spec
    checked = CheckResult(run_folder=str(folder.path))
    if isinstance(spec.explain, LrpExplainSpec):
        checked.answers = _check_parts(folder, inputs, result)
        return checked
    if not isinstance(spec.explain, GraphExplainSpec) or not result.explanations:
        raise InputError(f"{folder.path} has no explanation to check")
    for seed in dict.fromkeys(entry.seed for entry in result.explanations):
        dataset = inputs.dataset(spec.seed if seed is None else seed)
        fitted = stored_model(inputs, folder, dataset, seed)
        entries = [entry for entry in result.explanations if entry.seed == seed]
        setting = inputs.setting(dataset, None if spec.model.layers else fitted)
        share = seconds * len(entries) / len(result.explanations)
        checked.answers += _Check(inputs, setting, fitted, share).of(entries)
    return checked


class _Check:
    """The check of one model's entries. `left` is the time that its routes have not yet used."""

    def __init__(self, inputs: Inputs, setting: Setting, fitted: "Fitted", seconds: float) -> None:
        self.emit, self.setting, self.fitted, self.left = inputs.emit, setting, fitted, seconds

    def of(self, entries: Sequence[Explanation]) -> list[CheckedAnswer]:
        answers = [self._replayed(entry) for entry in entries]
        derived = self.setting.explain.graph.derived
        order = sorted(range(len(entries)), key=lambda place: 0 if derived else entries[place].nodes)
        groups = [list(group) for _, group in groupby(order, key=lambda place: derived or entries[place].nodes)]
        for done, group in enumerate(groups):
            for route, share in self._routes({entries[place].type for place in group}):
                if not any(answers[place].finding == "undecided" for place in group):
                    break
                again = self._again(
                    route, [entries[place] for place in group], share * self.left / (len(groups) - done)
                )
                for place, second in zip(group, again, strict=False):
                    first, same = entries[place], route.engine == "search" == entries[place].type
                    if answers[place].finding == "undecided" and (route.in_torch or not same):
                        answers[place] = _answer(first, second, route)
        return answers

    def _replayed(self, entry: Explanation) -> CheckedAnswer:
        answer = CheckedAnswer(answer=_name(entry), finding="undecided", route=REPLAY)
        if fault := fault_in(entry, self.setting, self.fitted):
            answer.finding, answer.detail = "contradicted", fault
        elif limit_of(entry) == math.inf:
            answer.finding, answer.detail = "confirmed", "The run claims no bound."
        else:
            answer.detail = "No other route takes this problem in the time allowed."
        return answer

    def _routes(self, engines: set[str]) -> Iterator[tuple[Route, float]]:
        """Each route, with the share of the time left that it may use."""
        yield Route("scored every allowed graph in torch, with no bounds", "search", in_torch=True), 0.7
        if "mip" in engines:
            yield Route("exact search, where the run solved MILPs", "search"), 0.6
        first = self.setting.explain.solver.name if "mip" in engines else None
        solver: SolverName = "highs" if first != "highs" else "scip" if find_spec("pyscipopt") else "cbc"
        yield Route(f"MILPs on {solver}, where the run used {first or 'search'}", "mip", solver=solver), 1.0

    def _again(self, route: Route, entries: Sequence[Explanation], seconds: float) -> list[Explanation]:
        """A second entry for each, or none if the route cannot take them in time."""
        fitted = without_trace(self.fitted, "this is a check") if route.in_torch else self.fitted
        setting, seed = self._setting(route, entries, seconds), entries[0].seed
        try:
            questions = questions_of(setting)
            if (
                route.engine == "search"
                and isinstance(questions, Sizes)
                and _too_long(questions, fitted, entries, seconds)
            ):
                return []
            with closing(backend_for(setting.explain)) as backend:
                again, interrupted = questions.explain(fitted, seed, Session(backend, self.emit, lambda entry: None))
        except SpecError:
            return []
        if interrupted:
            raise KeyboardInterrupt
        self.left = max(1.0, self.left - sum({entry.seconds for entry in again}))
        return _paired(entries, again)

    def _setting(self, route: Route, entries: Sequence[Explanation], seconds: float) -> Setting:
        setting, explain = self.setting, self.setting.explain
        firsts = [entry for entry in entries if entry.rank == 1]
        passes = len(firsts) if route.engine == "mip" or explain.graph.near is not None else 1
        options = {"name": route.solver, "formulation": "auto", "gap": 0.0, "device": "cpu", "start": "search"}
        solver = explain.solver.model_copy(update=options | {"time_limit": seconds / max(passes, 1)})
        graph = (
            explain.graph if explain.graph.derived else explain.graph.model_copy(update={"nodes": (entries[0].nodes,)})
        )
        explain = explain.model_copy(update={"type": route.engine, "solver": solver, "graph": graph})
        stopped = any(entry.stopped == "expect" for entry in entries)
        spec = setting.spec.model_copy(update={"explain": explain, "expect": setting.spec.expect if stopped else None})
        return replace(setting, spec=spec, explain=explain, blank=None if route.in_torch else setting.blank)


def _too_long(questions: Sizes, fitted: "Fitted", entries: Sequence[Explanation], seconds: float) -> bool:
    from gnnx.engines.search import exact

    problem = questions.export_problem(fitted)
    worst = {entry.target: entry.objective for entry in entries if entry.objective is not None}
    cutoffs = [worst.get(goal.target, -math.inf) for goal in problem.goals]
    exact.prepare(problem)
    return exact.estimate(problem, cutoffs) > 2 * seconds


def _paired(entries: Sequence[Explanation], again: Sequence[Explanation]) -> list[Explanation]:
    """The second entry for each first one. A rank past the last is as infeasible as that one."""

    def keyed(listed: Sequence[Explanation]) -> Iterator[tuple[tuple[int, int], Explanation]]:
        questions = np.cumsum([entry.rank == 1 for entry in listed]).tolist()
        return (((question, entry.rank), entry) for question, entry in zip(questions, listed, strict=True))

    by_rank = dict(keyed(again))
    last = {question: entry for (question, _), entry in by_rank.items()}
    return [by_rank.get(key) or last[key[0]] for key, _ in keyed(entries)]


def _answer(first: Explanation, second: Explanation, route: Route) -> CheckedAnswer:
    finding, detail = compare(first, second)
    figures = {"objective": second.objective, "bound": second.bound}
    return CheckedAnswer(answer=_name(first), finding=finding, route=route.words, detail=detail, **figures)


def _name(entry: Explanation) -> str:
    parts = [entry.target, f"{entry.nodes} nodes"] + [f"rank {entry.rank}"] * (entry.rank > 1)
    named = (f"{word} {value}" for word, value in (("source", entry.source), ("seed", entry.seed)) if value is not None)
    return ", ".join([*parts, *named])


def _check_parts(folder: RunFolder, inputs: Inputs, result: Result) -> list[CheckedAnswer]:
    """An LRP run proves nothing, but its figures follow from its weights."""
    from gnnx.lrp.run import explain, fit

    inputs.emit(Note("An LRP run holds no proof, so its figures are computed again from its stored weights."))
    spec = with_stored_weights(inputs.spec, folder, None)
    dataset = inputs.dataset(spec.seed)
    substructures, locations = explain(spec, dataset, fit(spec, dataset, inputs.emit), inputs.emit)

    def answer(name: str, stored: Sequence[float | None], again: Sequence[float | None]) -> CheckedAnswer:
        arrays = np.array(stored, dtype=float), np.array(again, dtype=float)
        same = len(stored) == len(again) and np.allclose(*arrays, rtol=1e-4, atol=1e-4, equal_nan=True)
        detail = "" if same else f"The weights give {list(again)}, not {list(stored)}."
        route = "computed it again from the stored weights"
        return CheckedAnswer(answer=name, finding="confirmed" if same else "contradicted", route=route, detail=detail)

    contrasts = ([entry.contrast for entry in listed] for listed in (result.substructures, substructures))
    pairs = zip(result.locations, locations, strict=False)
    located = [answer(f"graph {first.index}", first.logits, second.logits) for first, second in pairs]
    return [answer("the substructures' contrasts", *contrasts), *located]
