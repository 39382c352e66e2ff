"""What each substructure means for each class, over all the graphs and all the fold models."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from gnnx.data.dataset import Dataset
from gnnx.graphs.graph import Bools, Floats, Ints
from gnnx.lrp.bags import Paths
from gnnx.lrp.checks import by_bond
from gnnx.lrp.path_plan import distinct
from gnnx.lrp.paths import PAD
from gnnx.lrp.scores import direction, losses
from gnnx.lrp.shapes import InducedSubgraphs, induced_shapes, links_between
from gnnx.spec.explain import LrpExplainSpec

ROUNDING = 1e-9  # relative: path weights this close are equal


@dataclass(frozen=True, eq=False)
class SubstructureSummary:
    """Tables of groups × substructures. A group is a class or, for regression, the whole dataset.

    `contrasts` has one such table for each model. The rows of a class with no graphs mean nothing.
    """

    shapes: InducedSubgraphs
    contrasts: Floats
    mean_rank: Floats
    support: Floats
    present: Bools

    def ranking(self, group: int, by_loss: bool) -> Ints:
        """The substructures, best first. Contrast settles a tie in mean rank."""
        keys = [-self.contrasts[:, group].mean(axis=0), self.mean_rank[group]]
        return np.lexsort(keys if by_loss else keys[:1])


def summarise(dataset: Dataset, paths: Paths, models: Iterable[Floats], wanted: LrpExplainSpec) -> SubstructureSummary:
    """Summarise from each model's output for each distinct path."""
    top, gamma = wanted.top, wanted.gamma
    shapes, shape_of_path = _shapes(dataset, paths, dataset.edge_labels if by_bond(wanted, dataset) else None)

    # An occurrence is all the paths of one substructure in one graph.
    first, occurrences = distinct([paths.owners, shape_of_path])
    rows, shape_of = paths.owners[first], shape_of_path[first]
    counts = csr_array((paths.bags.counts, (occurrences, paths.kinds)))
    weights = csr_array((paths.weights, (occurrences, paths.kinds)))
    means = _Means(dataset, rows, shape_of, len(shapes))

    contrasts, gains = [], []
    for outputs in models:
        contributions = weights @ outputs
        contrasts.append([means.gap(contributions @ direction(dataset, group), group) for group in means.groups])
        _, keys = losses(dataset, rows, counts @ outputs, paths.bag_sizes[rows], gamma)
        gains.append(means.within(np.maximum(top + 1 - _ranks(rows, keys), 0)))
    weight = weights.sum(axis=1)
    present = np.array([means.gap(weight, group) for group in means.groups]) > ROUNDING * means.within(weight)
    mean_rank = top + 1 - np.mean(gains, axis=0)
    return SubstructureSummary(shapes, np.array(contrasts), mean_rank, means.within(np.ones(len(rows))), present)


def _shapes(dataset: Dataset, paths: Paths, labels: Ints | None) -> tuple[InducedSubgraphs, Ints]:
    """The substructures, and that of each path.

    Paths that the network cannot tell apart share one, unless its rows need not show their types or edge labels.
    """
    kinds, listed = paths.kinds, paths.bags.paths
    if labels is not None or dataset.feature_kind == "molecular":
        types = (np.append(dataset.types, PAD)[place] for place in listed.T)
        _, kinds = distinct(chain([kinds], types, links_between(paths.graphs, listed, labels)))
    examples = np.empty(kinds.max() + 1, dtype=np.int64)
    examples[kinds] = np.arange(len(kinds))
    shapes, shape_of_kind = induced_shapes(paths.graphs, dataset.types, listed[examples], labels)
    return shapes, shape_of_kind[kinds]


class _Means:
    """Averages a value of each occurrence over the graphs of a group. A graph without the substructure counts as 0."""

    def __init__(self, dataset: Dataset, rows: Ints, shape_of: Ints, shapes: int) -> None:
        group_of = dataset.targets if dataset.task == "classification" else np.zeros(len(dataset), dtype=np.int64)
        self.groups = range(max(len(dataset.classes), 1))
        self._sizes = np.bincount(group_of, minlength=len(self.groups))
        self._cells, self._shapes = group_of[rows] * shapes + shape_of, shapes

    def within(self, values: Floats) -> Floats:
        return self._totals(values) / np.maximum(self._sizes, 1)[:, None]

    def gap(self, values: Floats, group: int) -> Floats:
        """The mean over one group's graphs, less the mean over all the others, if there are any."""
        totals, size = self._totals(values), self._sizes[group]
        others = np.delete(totals, group, axis=0).sum(axis=0)
        return totals[group] / max(size, 1) - others / max(self._sizes.sum() - size, 1)

    def _totals(self, values: Floats) -> Floats:
        totals = np.bincount(self._cells, values, minlength=len(self.groups) * self._shapes)
        return totals.astype(np.float64).reshape(len(self.groups), self._shapes)


def _ranks(rows: Ints, keys: Floats) -> Floats:
    """Each key's rank, from 1, among those of its graph. `rows` is sorted."""
    ranks = np.empty(len(rows))
    ranks[np.lexsort((keys, rows))] = np.arange(len(rows)) - np.searchsorted(rows, rows) + 1
    return ranks
