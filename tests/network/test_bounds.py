"""Every range and linear bound, against every graph of small spaces."""

from dataclasses import replace

import numpy as np
import pytest

from gnnx.clock import Clock
from gnnx.engines.bounds import interval_bound, root_bound
from gnnx.graphs.batch import Batch
from gnnx.graphs.box import GraphBox
from gnnx.graphs.graph import Graph
from gnnx.graphs.space import Features, GraphSpace
from gnnx.linear.interval import Interval
from gnnx.network import bounds
from gnnx.network import operations as ops
from gnnx.network.activations import ACTIVATIONS, Rectifier
from gnnx.network.intervals import propagate
from gnnx.network.network import Network
from gnnx.network.regions import RegionBounds
from tests.support.brute import all_graphs
from tests.support.cases import ALL_SHAPES, ALL_SPACES, REAL, THREE, TWO, case
from tests.support.networks import margin_problem, random_graphs, rescaled

SHAPES = [*ALL_SHAPES, {"kinds": ("attention", "sum", "attention"), "act": "elu", "width": 4}]
LOOSE = GraphSpace(3, REAL.beside(THREE, 1), undirected=False, connected=False, self_loops=True, edge_labels=2)
WHOLE = GraphSpace(3, Features("integer", (0.0, -1.0), (2.0, 0.0)))


def inside(values, span):
    return np.all((span.lower <= values) & (values <= span.upper))


def assert_covers(problem, graphs, clock=None):
    """With no tolerance, since ranges allow for rounding themselves."""
    network, space, goal = problem.network, problem.space, problem.goals[0]
    batch, found = Batch.of(graphs, space.edge_labels), bounds.SpaceBounds(network, space, clock)
    plain, cases = propagate(network, space), np.searchsorted(found.degrees, batch.in_degrees)
    for operation, values in network.values(batch).items():
        assert inside(values, found.spans[operation][cases if operation.level == "node" else 0]), operation
        assert inside(values, plain[operation])
    assert problem.scores(goal, graphs).max() <= root_bound(problem, goal, clock)


@pytest.mark.parametrize("name", ALL_SPACES)
@pytest.mark.parametrize("limits", [{}, {"MOST_ROWS": 0}, {"MOST_REACH": 0}])
def test_ranges_cover_every_graph(name, limits, monkeypatch):
    for limit, value in limits.items():
        monkeypatch.setattr(bounds, limit, value)
    space = ALL_SPACES[name]
    for seed, shape in list(enumerate(SHAPES))[len(name) % 2 :: 2] if limits else enumerate(SHAPES):
        assert_covers(case(space, shape, seed, regularised=seed % 3 == 0), Graph(*all_graphs(space)))


@pytest.mark.parametrize("shape", SHAPES)
def test_ranges_cover_sampled_continuous_features(shape):
    graphs = Graph(*random_graphs(LOOSE, 500, np.random.default_rng(0)))
    assert_covers(case(LOOSE, shape), graphs)
    assert_covers(case(LOOSE, shape), graphs, Clock(0.0))


@pytest.mark.parametrize("kinds", [("embed", "sum"), ("embed", "gcn", "gine")])
def test_ranges_cover_embeddings(kinds):
    assert_covers(case(WHOLE, {"kinds": kinds}), Graph(*all_graphs(WHOLE)))


@pytest.mark.parametrize("shape", ALL_SHAPES)
def test_ranges_cover_badly_scaled_networks(shape):
    space, rng = ALL_SPACES["bonds"], np.random.default_rng(0)
    network = rescaled(case(space, shape).network, rng, outputs=10 ** rng.uniform(-12, 9))
    assert_covers(margin_problem(network, space), Graph(*all_graphs(space)))


def test_cancellation_loses_no_graph():
    space, rng = GraphSpace(3, THREE), np.random.default_rng(0)
    x = ops.Input("node", 3)
    for huge in 10 ** rng.uniform(10, 17, 20):
        lifted = ops.rectified(ops.linear(ops.Aggregate(x, "gcn"), rng.normal(size=(3, 2)), np.full(2, huge)), 0.0)
        network = Network(ops.Pool(ops.linear(lifted, np.array([[0.1, 0.3], [-0.1, -0.3]])), "mean"))
        assert_covers(margin_problem(network, space), Graph(*all_graphs(space)))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("nodes", [5, 64])
def test_root_bound_beats_intervals(shape, nodes):
    problem = case(GraphSpace(nodes, Features.one_hot(4)), shape, width=8)
    assert root_bound(problem, problem.goals[0]) < interval_bound(problem, problem.goals[0])


@pytest.mark.parametrize(
    "change", [{"max_degree": (1, 0)}, {"max_edges": 2}, {"counts": ((3, 4), (2, 4))}, {"counts": ((0, 0), (0, 0))}]
)
def test_plainly_empty_spaces(change):
    problem = case(replace(GraphSpace(4, TWO), **change), "sum")
    assert root_bound(problem, problem.goals[0]) == -np.inf


@pytest.mark.parametrize("activation", [*ACTIVATIONS.values(), Rectifier(0.3)], ids=str)
def test_lines_enclose_the_activation(activation):
    rng = np.random.default_rng(0)
    lower, upper = np.sort(rng.normal(size=(2, 300)) * 10.0 ** rng.uniform(-3, 3, 300), axis=0)
    upper[:20] = lower[:20]
    lines, z = activation.lines(Interval(lower, upper)), np.linspace(lower, upper, 400)
    assert np.all(lines.lower_slope * z + lines.lower_offset <= activation(z) + 1e-10)
    assert np.all(lines.upper_slope * z + lines.upper_offset >= activation(z) - 1e-10)


def random_region(space, rng, share):
    """A box around a random graph that spans about this share of each feature's range, and graphs within it."""
    graph, features = next(map(Graph, *random_graphs(space, 1, rng))), space.features
    ends = [graph.features + share * (end - graph.features) for end in (space.box.lower, space.box.upper)]
    lower, upper = (end.round() if features.discrete else end for end in ends)
    rows = lower + (upper - lower) * rng.beta(0.2, 0.2, (100, *lower.shape))
    if features.labels:
        columns = features.label_columns
        upper[:, columns] = left = np.maximum(
            graph.features[:, columns], rng.random((space.nodes, features.labels)) < share
        )
        lower[:, columns] = left * (left.sum(axis=1, keepdims=True) == 1)
        rows[..., columns] = np.eye(features.labels)[(left * rng.random((100, *left.shape))).argmax(axis=2)]
    labels = None if graph.edge_labels is None else np.tile(graph.edge_labels, (100, 1, 1))
    marks = None if labels is None else np.eye(space.edge_labels, dtype=bool)[graph.edge_labels]
    graphs = Graph(np.tile(graph.adjacency, (100, 1, 1)), rows.round() if features.discrete else rows, labels)
    return GraphBox(graph.adjacency, graph.adjacency, lower, upper, marks), graphs


@pytest.mark.parametrize("shape", [*SHAPES, {"kinds": ("embed", "sum")}])
def test_region_bounds_cover_their_graphs_and_close_in(shape):
    space, rng = WHOLE if "embed" in str(shape) else LOOSE, np.random.default_rng(0)
    problem = case(space, shape, regularised=len(str(shape)) % 2)
    shares = [1.0, 0.5, 0.1, 0.01] * 4 + [1e-7]
    regions, samples = zip(*(random_region(space, rng, share) for share in shares), strict=True)
    found = RegionBounds(problem.network, space, regions)
    best = np.array([problem.scores(problem.goals[0], graphs).max() for graphs in samples])
    limits = found.bound(problem.goals[0])[0]
    assert np.all(best <= limits)
    assert limits[-1] - best[-1] < 1e-5
    for place, graphs in enumerate(samples):
        for operation, values in problem.network.values(Batch.of(graphs, space.edge_labels)).items():
            rows = len(values) // 100
            assert inside(values.reshape(100, rows, operation.width), found.spans[operation][place, :rows]), operation


@pytest.mark.parametrize("slope", [0.0, 0.2, 1.0, 2.5, -0.7])
def test_attention_is_relaxed_for_any_slope(slope):
    rng, x = np.random.default_rng(0), ops.Input("node", LOOSE.features.width)
    mixed = ops.Attend(*(ops.linear(x, rng.normal(size=(x.width, width))) for width in (4, 2, 2)), slope)
    problem = margin_problem(Network(ops.linear(ops.Pool(mixed, "sum"), rng.normal(size=(4, 2)))), LOOSE)
    regions, samples = zip(*(random_region(LOOSE, rng, share) for share in [0.6, 0.2, 0.05, 0.01] * 10), strict=True)
    for goal in problem.goals:
        limits = RegionBounds(problem.network, LOOSE, regions).bound(goal)[0]
        assert np.all([problem.scores(goal, graphs).max() for graphs in samples] <= limits)
