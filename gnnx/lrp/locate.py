"""Taking one graph's prediction apart, into the node sets that its paths cover."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from gnnx.data.dataset import Dataset
from gnnx.graphs.graph import Floats
from gnnx.lrp.bags import Paths
from gnnx.lrp.path_plan import distinct
from gnnx.lrp.paths import PAD
from gnnx.lrp.scores import direction, losses


@dataclass(frozen=True, eq=False)
class Parts:
    """A graph's leading parts, best first. `rest` is what all its other parts contribute."""

    nodes: list[list[int]]
    losses: Floats
    contributions: Floats
    rest: Floats


def locate(dataset: Dataset, paths: Paths, outputs: Floats, row: int, top: int, by_loss: bool, gamma: float) -> Parts:
    """The `top` parts of the dataset's graph `row`, given a model's output for each distinct path."""
    own = slice(*np.searchsorted(paths.owners, [row, row + 1]))
    members = np.sort(paths.bags.paths[own], axis=1)
    first, parts = distinct(members.T)
    sums, contributions = (
        csr_array((weights[own], (parts, paths.kinds[own])), shape=(len(first), len(outputs))) @ outputs
        for weights in (paths.bags.counts, paths.weights)
    )
    rows = np.full(len(first), row)
    loss, loss_key = losses(dataset, rows, sums, paths.bag_sizes[rows], gamma)
    key = loss_key if by_loss else -contributions @ direction(dataset, int(dataset.targets[row]))
    listed, others = np.split(np.argsort(key, kind="stable"), [top])
    nodes = [(part[part != PAD] - dataset.node_ptr[row]).tolist() for part in members[first[listed]]]
    return Parts(nodes, loss[listed], contributions[listed], contributions[others].sum(axis=0))
