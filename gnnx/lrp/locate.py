"""Taking one graph's prediction apart, into the node sets that its paths cover."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from gnnx.data.dataset import Dataset
from gnnx.data.written import real_graph
from gnnx.graphs.graph import Floats, Ints
from gnnx.lrp.bags import Paths
from gnnx.lrp.path_plan import distinct
from gnnx.lrp.paths import PAD
from gnnx.lrp.scores import direction, losses
from gnnx.results.models import Location, Part
from gnnx.spec.explain import LrpExplainSpec

MISLEADING = 3


@dataclass(frozen=True, eq=False)
class NodeSets:
    """All of one graph's parts. A row of `members` is a part's nodes, filled out with `PAD`."""

    members: Ints
    losses: Floats
    loss_keys: Floats
    contributions: Floats

    def parts(self, order: Ints) -> list[Part]:
        return [
            Part(
                rank=rank,
                nodes=self.members[i][self.members[i] != PAD].tolist(),
                loss=self.losses[i],
                contribution=self.contributions[i].tolist(),
            )
            for rank, i in enumerate(order, start=1)
        ]


def locate(dataset: Dataset, paths: Paths, outputs: Floats, row: int, wanted: LrpExplainSpec) -> Location:
    """The dataset's graph `row` taken apart, given a model's output for each distinct path."""
    sets, target = _node_sets(dataset, paths, outputs, row, wanted.gamma), dataset.targets[row]
    key = sets.loss_keys if wanted.rank_by == "loss" else -sets.contributions @ direction(dataset, int(target))
    listed, others = np.split(np.argsort(key, kind="stable"), [wanted.top])
    logits = sets.contributions.sum(axis=0)
    location = Location(
        index=int(dataset.index[row]),
        label=dataset.classes[target] if dataset.classes else float(target),
        predicted=dataset.classes[logits.argmax()] if dataset.classes else float(logits[0]),
        logits=logits.tolist(),
        rest=sets.contributions[others].sum(axis=0).tolist(),
        parts=sets.parts(listed),
        graph=real_graph(dataset, row),
    )
    if dataset.classes and location.predicted != location.label:
        pull = sets.contributions[:, logits.argmax()] - sets.contributions[:, target]
        strongest = np.argsort(-pull, kind="stable")[: min(MISLEADING, wanted.top)]
        location.misleading = sets.parts(strongest[pull[strongest] > 0])
    return location


def _node_sets(dataset: Dataset, paths: Paths, outputs: Floats, row: int, gamma: float) -> NodeSets:
    own = slice(*np.searchsorted(paths.owners, [row, row + 1]))
    members = np.sort(paths.bags.paths[own], axis=1)
    first, parts = distinct(members.T)
    sums, contributions = (
        csr_array((weights[own], (parts, paths.kinds[own])), shape=(len(first), len(outputs))) @ outputs
        for weights in (paths.bags.counts, paths.weights)
    )
    rows = np.full(len(first), row)
    local = np.where(members[first] == PAD, PAD, members[first] - dataset.node_ptr[row])
    return NodeSets(local, *losses(dataset, rows, sums, paths.bag_sizes[rows], gamma), contributions)
