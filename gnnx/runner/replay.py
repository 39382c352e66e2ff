"""From an engine's answer to explanations: every graph goes through the torch model, and that value counts."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from gnnx.analysis.distribution import Distribution
from gnnx.analysis.expect import judge
from gnnx.analysis.warnings import warnings_for
from gnnx.engines.problem import Problem, status_of, tolerance
from gnnx.errors import ProofError
from gnnx.graphs.graph import Floats
from gnnx.network.goal import Goal
from gnnx.results.graph import ResultGraph
from gnnx.results.models import Explanation, HistoryPoint, Nearest, Objective, RealMargins
from gnnx.runner.questions import Questions
from gnnx.workers.tasks import Answer

if TYPE_CHECKING:
    from gnnx.models.fitted import Fitted


class Replay:
    """Explanations of one model. `seed` is given only in a run with `seeds`."""

    def __init__(self, questions: Questions, fitted: "Fitted", seed: int | None) -> None:
        self.questions, self.dataset, self.fitted, self.seed = questions, questions.dataset, fitted, seed
        self._distribution = cache(self._make_distribution)

    def explanations(self, problem: Problem, goal: Goal, answer: Answer) -> list[Explanation]:
        """One for each rank, as far as the first that is proved not to exist."""
        entries = []
        for rank in range(1, problem.top + 1):
            entries.append(self._explanation(problem, goal, answer, rank))
            if entries[-1].status == "infeasible":
                break
        return entries

    def _explanation(self, problem: Problem, goal: Goal, answer: Answer, rank: int) -> Explanation:
        standing, expect = answer.standing, self.questions.spec.expect
        value, bound = standing.value(rank), standing.bound(rank)
        graph = standing.found[rank - 1].graph if rank <= len(standing.found) else None
        if graph is not None:
            logits, embedding = self.fitted.replay(graph)
            claimed, value = value, float(goal.value(logits, embedding, problem.space.edge_count(graph.adjacency)))
            if not abs(value - claimed) <= tolerance(value) or not problem.space.contains(graph):
                raise ProofError(f"the graph for {goal.target} scores {value} in torch, and {claimed} in the engine")
            bound = max(value, standing.rest)
        status = status_of(None if graph is None else value, bound)
        entry = Explanation(
            type=answer.engine,
            target=goal.target,
            nodes=problem.space.nodes,
            rank=rank,
            seed=self.seed,
            status=status,
            objective=value,
            bound=bound,
            seconds=answer.seconds,
            verdict=judge(expect, status, value, bound),
            tie_checked=status == "optimal" and problem.space.features.discrete and standing.tie_checked(rank),
            explored=standing.explored,
            history=[HistoryPoint(**point._asdict()) for point in answer.history if rank == 1],
        )
        if graph is not None:
            target, types = self.dataset.classes.index(goal.target), self.questions.node_types
            entry.graph = ResultGraph.from_graph(graph, types, problem.space.undirected)
            entry.logits, entry.margin = logits.tolist(), float(_margins(logits, target))
            known = self._distribution(target)
            surprises = known.surprises(graph, embedding, typed=types is not None) if known else []
            entry.warnings = warnings_for(
                entry, standing.tied(rank), surprises, self.questions.objective == Objective()
            )
            self._beside_real_graphs(entry, target, entry.margin, embedding)
        return entry

    def _make_distribution(self, target: int) -> Distribution | None:
        rows = self.fitted.train_index[self.dataset.targets[self.fitted.train_index] == target]
        return Distribution(self.dataset, self.fitted.embeddings, rows) if len(rows) else None

    def _beside_real_graphs(self, entry: Explanation, target: int, margin: float, embedding: Floats) -> None:
        dataset = self.dataset
        if not len(dataset):
            return
        margins = _margins(self.fitted.logits, target)
        if (own := margins[dataset.targets == target]).size:
            entry.real_margins = RealMargins.of(own.tolist(), margin)
        distances = np.linalg.norm(self.fitted.embeddings - embedding, axis=1)
        row = int(distances.argmin())
        entry.nearest = Nearest(
            index=int(dataset.index[row]),
            label=dataset.classes[dataset.targets[row]],
            margin=margins[row],
            distance=distances[row],
            graph=ResultGraph.from_graph(dataset.graph(row), dataset.node_types, dataset.undirected),
        )


def _margins(logits: Floats, target: int) -> Floats:
    return logits[..., target] - np.delete(logits, target, axis=-1).max(axis=-1)
