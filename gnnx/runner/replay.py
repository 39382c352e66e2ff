"""From an engine's answer to explanations: every graph goes through the torch model, and that value counts."""

import math
from typing import TYPE_CHECKING

from gnnx.analysis.expect import judge
from gnnx.analysis.warnings import NOT_INVARIANT
from gnnx.engines.ledger import Ledger
from gnnx.engines.problem import Problem, status_of, tolerance
from gnnx.errors import ProofError
from gnnx.graphs.batch import Batch
from gnnx.network.goal import Goal
from gnnx.results.models import Explanation, HistoryPoint, Stop
from gnnx.runner.setting import Setting
from gnnx.workers.tasks import Answer

if TYPE_CHECKING:
    from gnnx.models.fitted import Fitted

EARLY = 0.9  # an engine that ends unsettled within this share of its time has given up
GAVE_UP = "The engine could learn no more before its time was up."


class TraceError(ProofError):
    """A module and its trace disagree on an answer, so the trace must not be used."""


class Replay:
    """Explanations of one model. `seed` is given only in a run with `seeds`."""

    def __init__(self, setting: Setting, fitted: "Fitted", seed: int | None) -> None:
        self.setting, self.fitted, self.seed = setting, fitted, seed

    def ranks(self, problem: Problem, goal: Goal, answer: Answer) -> list[Explanation]:
        """One for each rank, as far as the first that is proved not to exist."""
        entries = []
        for rank in range(1, problem.top + 1):
            entries.append(self.proved(problem, goal, answer, rank))
            if entries[-1].status == "infeasible":
                break
        return entries

    def proved(self, problem: Problem, goal: Goal, answer: Answer, rank: int, rows: Batch | None = None) -> Explanation:
        """An entry with all that the proof says. `rows` is the model's input, where the encoding cannot tell it."""
        standing, space = answer.standing, problem.space
        found = standing.found[rank - 1] if rank <= len(standing.found) else None
        value, logits, invariant = -math.inf, None, self.fitted.invariant
        if found is not None:
            if not space.contains(found.graph):
                raise ProofError(f"the graph for {goal.target} is not an allowed one")
            rows = rows or self.setting.encoding.rows(found.graph)
            outputs, embeddings = self.fitted.scorer(rows)
            value = float(goal.value(outputs, embeddings, space.edge_count(found.graph.adjacency))[0])
            logits, invariant = outputs[0], invariant and self.fitted.invariant_on(rows)
            invariant = invariant and self._agrees(problem, goal, value, found.value)
        bound = max(value, standing.rest) if invariant or (found is None and standing.rest == -math.inf) else math.inf
        status = status_of(None if found is None else value, bound)
        verdict = judge(self.setting.spec.expect, status, value, bound)
        entry = Explanation(
            type=answer.engine,
            target=goal.target,
            nodes=space.nodes if found is None else found.graph.nodes,
            rank=rank,
            seed=self.seed,
            status=status,
            objective=value,
            bound=bound,
            tolerance=None if found is None else tolerance(value),
            seconds=answer.seconds,
            logits=None if logits is None else logits.tolist(),
            warnings=[] if invariant else [NOT_INVARIANT],
            verdict="undecided" if verdict == "holds" and not invariant else verdict,
            tie_checked=status == "optimal" and space.features.discrete and standing.tie_checked(rank),
            explored=standing.explored,
            history=[HistoryPoint(**point._asdict()) for point in answer.history if rank == 1],
        )
        if status in ("feasible", "unknown"):
            entry.stopped, entry.reason = self._stop(problem, goal, answer) if invariant else ("doubt", None)
        return entry

    def _agrees(self, problem: Problem, goal: Goal, value: float, claimed: float) -> bool:
        """A module that gives one graph two values is not invariant. Any other disagreement is a fault of gnnx's."""
        if abs(value - claimed) <= tolerance(value):
            return True
        message = f"the graph for {goal.target} scores {value} in torch, and {claimed} in the engine"
        if self.setting.blank is not None:
            raise ProofError(message)
        if problem.traced:
            raise TraceError(message)
        return False

    def _stop(self, problem: Problem, goal: Goal, answer: Answer) -> tuple[Stop, str | None]:
        if Ledger(problem, goal, answer.standing).settled:
            return "gap" if problem.at_least is None and problem.at_most is None else "expect", None
        if not answer.finished:
            return "interrupt", None
        if answer.seconds < EARLY * self.setting.explain.solver.time_limit:
            return "doubt", answer.standing.doubt or GAVE_UP
        return "time-limit", answer.standing.doubt
