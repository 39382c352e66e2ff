"""Scoring by Weisfeiler–Lehman colours gives what the network gives."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from gnnx.engines.sharing.colours import Colouring, Inbox
from gnnx.engines.sharing.distinct import distinct
from gnnx.engines.sharing.scorer import shared
from gnnx.graphs.batch import Batch, Encoded, TableEncoder
from gnnx.graphs.graph import Graph
from gnnx.network import operations as ops
from gnnx.network.activations import Rectifier, Tanh
from gnnx.network.network import Network
from tests.support.cases import ALL_SHAPES, ALL_SPACES, REAL
from tests.support.environments import batches, graph_space
from tests.support.networks import random_graphs, random_network, rescaled

SPACES = [ALL_SPACES[name] for name in ("constant", "anything", "bonds", "directed-bonds", "attributes", "one-node")]


def sample(space, nodes, rng):
    return Batch.of(Graph(*random_graphs(replace(space, nodes=nodes), 30, rng)), space.edge_labels)


def assert_same(first, second, batch):
    for ours, theirs in zip(first(batch), second(batch), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("shape", ALL_SHAPES)
def test_it_equals_the_network(shape):
    rng = np.random.default_rng(0)
    for seed, space in enumerate([*SPACES, replace(SPACES[0], features=REAL)]):
        network, batch = random_network(space, seed, width=6, **ALL_SHAPES[shape]), sample(space, 4, rng)
        assert_same(shared(network), network, Batch.join([batch, sample(space, 1, rng), sample(space, 3, rng)]))
        assert_same(shared(network, 4), network, batch)
        assert_same(pickle.loads(pickle.dumps(shared(rescaled(network, rng), 4))), rescaled(network, rng), batch)


def test_it_equals_a_network_whose_edges_keep_a_state():
    rng, space = np.random.default_rng(1), ALL_SPACES["bonds"]

    def dense(*sources):
        return ops.Affine([(x, rng.normal(size=(x.width, 4))) for x in sources], rng.normal(size=4))

    x, edges = dense(ops.Input("node", 2)), dense(ops.Input("edge", 2))
    for function in (Rectifier(), Tanh(), Rectifier()):
        edges = ops.add(edges, ops.Activate(dense(edges, ops.Gather(x), ops.Gather(x, "target")), function))
        x = ops.Activate(dense(x, ops.Aggregate(edges, "mean")), function)
    network = Network(dense(ops.Pool(x, "mean")))
    assert_same(shared(network), network, sample(space, 5, rng))


def test_colours_are_those_of_the_unfoldings():
    batch = next(batches(graph_space(7, edge_labels=2)))
    inbox, colours = Inbox.of(batch.node_ptr, batch.arcs, batch.edges.labels), Colouring.by_key(batch.nodes.labels)
    trees = batch.nodes.labels.tolist()
    for _ in range(3):
        heard = [[] for _ in trees]
        for u, v, label in zip(*batch.arcs, batch.edges.labels, strict=True):
            heard[v].append((label, trees[u]))
        trees, colours = [(own, *sorted(more)) for own, more in zip(trees, heard, strict=True)], colours.refined(inbox)
        assert len(colours) == len(set(trees)) == len(set(zip(trees, colours.of.tolist(), strict=True))) < len(trees)


def test_graphs_that_are_one_input_are_scored_once():
    space, sizes = graph_space(5, None, (), edge_labels=2), []
    model = Encoded(random_network(space, 0), lambda batch: sizes.append(len(batch)) or TableEncoder()(batch))
    assert_same(distinct(model, (), (0, 0)), model, next(batches(space)))
    assert 4 * sizes[0] < sizes[1]
    assert distinct(model, (0, 1), ()) is model
