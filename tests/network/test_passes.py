import numpy as np
import pytest

from gnnx.graphs.batch import Batch, Encoded, TableEncoder
from gnnx.graphs.graph import Graph
from gnnx.graphs.space import Features, GraphSpace
from gnnx.network import operations as ops
from gnnx.network.passes import encoded, merged
from tests.support.brute import all_graphs
from tests.support.cases import ALL_SHAPES, ALL_SPACES, case
from tests.support.networks import random_network, rescaled

BONDS = ALL_SPACES["bonds"]


def everything(space):
    return Batch.of(Graph(*all_graphs(space)), space.edge_labels)


def test_label_tables_are_folded_in():
    rows = GraphSpace(3, Features("integer", (0.0, 0.0), (4.0, 4.0)), edge_labels=3)
    network = random_network(rows, 0, ("embed", "dense", "gine", "sum"), act="tanh")
    encoder = TableEncoder(np.array([[3, 1], [0, 2]]), np.array([[0.5, 0, 1], [0, 2, 1]]))
    folded = encoded(network, encoder)
    for ours, theirs in zip(folded(everything(BONDS)), Encoded(network, encoder)(everything(BONDS)), strict=True):
        assert ours == pytest.approx(theirs)
    early = {type(each) for each in folded.operations if each.level == "node" and folded.hops[each] == 0}
    assert early == {ops.Input, ops.Affine}


@pytest.mark.parametrize("shape", ALL_SHAPES)
def test_merging_keeps_the_function(shape):
    network = case(BONDS, shape).network
    outputs, embedding = network(everything(BONDS))
    assert np.ptp(outputs) > 0.01
    assert merged(network)(everything(BONDS))[1] == pytest.approx(embedding)
    assert merged(rescaled(network, np.random.default_rng(0)))(everything(BONDS))[0] == pytest.approx(outputs)
