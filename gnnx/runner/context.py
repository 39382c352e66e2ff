"""Sets an answer beside the real graphs, and says what its claim covers."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from gnnx.analysis.distribution import Distribution
from gnnx.analysis.warnings import warnings_for
from gnnx.engines.ledger import Standing
from gnnx.engines.problem import Problem
from gnnx.graphs.graph import Floats, Graph
from gnnx.network.goal import Goal
from gnnx.results.models import Coverage, Explanation, Nearest, RealGraph, RealMargins
from gnnx.runner import summaries
from gnnx.runner.setting import Setting

if TYPE_CHECKING:
    from gnnx.models.fitted import Fitted

BEST_REAL = 3


class Context:
    def __init__(self, setting: Setting, fitted: "Fitted") -> None:
        self.setting, self.dataset, self.fitted = setting, setting.dataset, fitted
        self._distribution = cache(self._make_distribution)

    def add_to(self, entry: Explanation, problem: Problem, goal: Goal, standing: Standing) -> None:
        """Give an entry its graph, its warnings and its neighbours among the data."""
        setting, target = self.setting, self.setting.names.index(goal.target)
        entry.coverage = self._coverage(entry.nodes)
        if entry.status == "infeasible" and entry.rank == 1:
            from gnnx.engines.environments.emptiness import emptied_by

            if key := emptied_by(problem.space):
                entry.reason = f"It is explain.graph.{key} that leaves no graph."
        if entry.stopped == "time-limit" and entry.type == "search" and entry.bound is None:
            from gnnx.engines.search.exact import space_size

            entry.space_size = space_size(problem)
        if entry.logits is None:
            return
        graph = standing.found[entry.rank - 1].graph
        entry.graph, entry.margin = (
            setting.encoding.written(graph),
            float(self._margins(np.array(entry.logits), target)),
        )
        embedding, surprises = self.fitted.scorer(setting.encoding.rows(graph))[1][0], []
        if (known := self._distribution(target)) is not None:
            types = setting.encoding.features.types_of(graph.features) if setting.encoding.node_types else None
            surprises = known.surprises(graph, embedding, types)
        observed = setting.explain.graph.environments is not None
        entry.warnings += warnings_for(entry, standing.tied(entry.rank), surprises, setting.objective, observed)
        if len(self.dataset):
            self._beside_real_graphs(entry, graph, target, embedding)
            entry.best_real = self._best_real(goal, entry.nodes) if entry.rank == 1 and observed else []

    def _margins(self, logits: Floats, target: int) -> Floats:
        return (logits @ self.setting.margin(target).rows.T).min(axis=-1)

    def _make_distribution(self, target: int) -> Distribution | None:
        rows = self.setting.examples(target, self.fitted.train_index)
        return Distribution(self.dataset, self.fitted.embeddings, rows) if len(rows) else None

    def _coverage(self, nodes: int) -> Coverage | None:
        graph, vocabulary, name = self.setting.explain.graph, self.setting.vocabulary, self.dataset.name
        learnt = ["environments"] * (graph.environments is not None) + ["ring systems"] * (graph.rings == "observed")
        if not learnt:
            return None
        thing, unit = ("graph", "node") if vocabulary.molecules is None else ("molecule", "atom")
        least = graph.environments.min_graphs if graph.environments else 1
        where = name if least == 1 else f"at least {least} {thing}s of {name}"
        space = f"{thing} of {nodes} {unit}{'s' * (nodes != 1)} made of {' and '.join(learnt)} seen in {where}"
        return Coverage(space=space, admitted=float(vocabulary.admitted.mean()))

    def _beside_real_graphs(self, entry: Explanation, graph: Graph, target: int, embedding: Floats) -> None:
        dataset, margins = self.dataset, self._margins(self.fitted.logits, target)
        if (own := margins[self.setting.examples(target, np.arange(len(dataset)))]).size:
            entry.real_margins = RealMargins.of(own.tolist(), entry.margin or 0.0)
        if self.setting.explain.graph.environments is not None:
            entry.in_dataset = self.setting.vocabulary.row_of(graph) is not None
        if embedding.size:
            distances = np.linalg.norm(self.fitted.embeddings - embedding, axis=1)
            row = int(distances.argmin())
            entry.nearest = Nearest(margin=margins[row], distance=distances[row], **summaries.real(dataset, row))

    def _best_real(self, goal: Goal, nodes: int) -> list[RealGraph]:
        """The best real graphs of this size or, if there is none, of the nearest."""
        dataset, fitted = self.dataset, self.fitted
        apart = np.abs(dataset.sizes - nodes)
        rows = np.flatnonzero(apart == apart.min())
        edges = dataset.labelled(rows).edge_counts(dataset.undirected)
        values = goal.value(fitted.logits[rows], fitted.embeddings[rows], edges)
        best = np.argsort(-values, kind="stable")[:BEST_REAL]
        return [RealGraph(objective=values[place], **summaries.real(dataset, int(rows[place]))) for place in best]
