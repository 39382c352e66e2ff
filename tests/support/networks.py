"""Small random networks whose margin varies from graph to graph."""

import numpy as np

from gnnx.engines.problem import Options, Problem
from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Graph
from gnnx.network import operations as ops
from gnnx.network.activations import ACTIVATIONS
from gnnx.network.goal import Goal
from gnnx.network.network import Network
from gnnx.network.passes import rewritten


def random_graphs(space, count, rng):
    """The fields of a stack of graphs that obey the space's flags, though not its constraints."""
    n, features = space.nodes, space.features
    adjacency = rng.random((count, n, n)) < rng.uniform(0.2, 0.9, (count, 1, 1))
    if space.undirected:
        adjacency = np.triu(adjacency) | np.triu(adjacency).swapaxes(1, 2)
    if not space.self_loops:
        adjacency &= ~np.eye(n, dtype=bool)
    rows = np.zeros((count, n, features.width))
    if features.attributes.any():
        rows = rng.uniform(features.lower, features.upper, rows.shape)
        rows = rows.round() if features.discrete else rows
    if features.labels:
        rows[..., features.label_columns] = np.eye(features.labels)[rng.integers(features.labels, size=(count, n))]
    if not space.edge_labels:
        return adjacency, rows
    labels = rng.integers(space.edge_labels, size=adjacency.shape) * adjacency
    return adjacency, rows, np.triu(labels) + np.triu(labels, 1).swapaxes(1, 2) if space.undirected else labels


class _Builder:
    """Layers whose units are centred on sample graphs, so that few of them are dead."""

    def __init__(self, space, seed):
        self.space, self.rng = space, np.random.default_rng(seed)
        self.batch = Batch.of(Graph(*random_graphs(space, 64, self.rng)), space.edge_labels)
        self.edges = ops.Input("edge", space.edge_labels) if space.edge_labels else None

    def layer(self, x, width, kind, act):
        own, sent = self.rng.normal(size=(2, x.width, width))
        if kind == "dense":
            terms = [(x, own)]
        elif kind == "gcn":
            terms = [(ops.Aggregate(x, "gcn"), sent)]
        elif kind == "attention":
            scores = [ops.linear(x, part) for part in self.rng.normal(size=(2, x.width, 2 - width % 2))]
            terms = [(ops.Attend(ops.linear(x, sent), *scores), np.eye(width))]
        else:
            terms = [(x, own), (self.heard(x, kind), sent)]
        return self.activated(self.centred(terms), act)

    def heard(self, x, kind):
        if kind == "degree":
            return ops.Degree(self.rng.normal(size=(3, x.width)))
        if kind == "embed":
            return ops.Embed(x, 0, self.rng.normal(size=(int(self.space.features.upper[0]) + 1, x.width)))
        if kind == "virtual":
            return ops.Broadcast(self.layer(ops.Pool(x, "sum"), x.width, "dense", "relu"))
        if kind.startswith(("gine", "pair")):
            ends = [ops.Gather(x), *[ops.Gather(x, "target")] * kind.startswith("pair"), *filter(None, [self.edges])]
            terms = [(end, self.rng.normal(size=(end.width, x.width))) for end in ends]
            return ops.Aggregate(self.activated(self.centred(terms), "relu"), kind[5:] or "sum")
        return ops.Aggregate(x, kind)

    def centred(self, terms):
        raw = ops.Affine(terms, np.zeros(terms[0][1].shape[1]))
        rows = Network(raw).values(self.batch)[raw]
        rows = rows if len(rows) else np.zeros((1, raw.width))
        scale = 1 / np.maximum(rows.std(axis=0), 0.1)
        bias = self.rng.normal(scale=0.5, size=raw.width) - rows.mean(axis=0) * scale
        return ops.Affine([(x, weight * scale) for x, weight in terms], bias)

    def activated(self, x, act):
        if act == "prelu":
            return ops.rectified(x, self.rng.normal(size=x.width))
        if act in ACTIVATIONS:
            return ops.Activate(x, ACTIVATIONS[act])
        return x if act == "none" else ops.rectified(x, 0.01 if act == "leaky_relu" else act)


def random_network(space, seed, kinds=("sum", "sum"), **shape):
    """A layer for each of `kinds`:

    - "sum", "mean", "max", "gcn", "attention", "gin" and "dense";
    - "gine", whose messages are a ReLU of the sender and any edge label, and "pair", where they read the receiver too.
      Both are summed, unless written as "gine-mean" or "pair-max";
    - "degree", "virtual" (a virtual node) and "embed" (first, on a first column of whole numbers from 0).

    `act` is an activation's name, "none", "leaky_relu", "prelu" or any slope. `jump` concatenates every layer before
    the pool, and `from_all` after it. With `dense=None` the head has no Linear: the pooled columns are the outputs.
    """
    return _network(_Builder(space, seed), kinds, **shape)


def _network(
    build,
    kinds,
    width=4,
    act="relu",
    pools=("mean",),
    dense=(4,),
    classes=2,
    residual=False,
    from_all=False,
    jump=False,
):
    x, states = ops.Input("node", build.space.features.width), []
    for kind in kinds:
        inner = build.layer(x, width, "sum", "relu") if kind == "gin" else x
        after = build.layer(inner, width, "dense" if kind == "gin" else kind, act)
        states.append(x := ops.add(after, x) if residual and states else after)
    pooled = states if from_all else [ops.concatenate(*states) if jump else x]
    if dense is None:
        outputs = ops.Pool(build.layer(pooled[-1], classes, "dense", "none"), pools[0])
        return Network(outputs, outputs)
    x = embedding = ops.concatenate(*(ops.Pool(state, how) for state in pooled for how in pools))
    for out in dense:
        after = build.layer(x, out, "dense", act)
        x = ops.add(after, x) if residual and x is not embedding and x.width == out else after
    return Network(build.layer(x, classes, "dense", "none"), embedding)


def rescaled(network, rng, powers=(-12, 9), outputs=1.0):
    """The same function times `outputs`, with each rectified unit inside it scaled by a random power of ten."""
    scales = {}

    def rule(operation, sources):
        def wanted(each):
            after = network.readers[each]
            return isinstance(each, ops.Affine) or (passes(each) and all(map(wanted, after)))

        def passes(each):
            rectifies = isinstance(each, ops.Activate) and each.function.name == "relu"
            return (rectifies or isinstance(each, ops.Aggregate | ops.Gather | ops.Pool | ops.Broadcast)) and (
                each not in network.ends
            )

        if not isinstance(operation, ops.Affine):
            scales[operation] = scales[operation.sources[0]] if passes(operation) else np.ones(operation.width)
            return operation.reading(sources)
        free = operation not in network.ends and all(map(wanted, network.readers[operation]))
        scale = scales[operation] = 10.0 ** (rng.uniform(*powers, operation.width) * free)
        weights = [weight * scale / scales[x][:, None] for x, weight in operation.terms]
        return ops.Affine(list(zip(sources, weights, strict=True)), operation.bias * scale)

    hidden = rewritten(network := Network(network.outputs), rule)
    return Network(ops.linear(hidden.outputs, outputs * np.eye(hidden.classes)))


def margin_problem(network, space, targets=None, options=Options(), **more):  # noqa: B008
    """The problem of maximising the margin of each class, or of those listed by index."""
    targets = range(network.classes) if targets is None else targets
    goals = tuple(Goal.margin(str(index), index, network.classes) for index in targets)
    return Problem(network, space, goals, options=options, **more)
