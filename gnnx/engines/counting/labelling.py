"""Labels for the edges of a wired graph, where the network does not read them but the space has them."""

from collections.abc import Iterator

from gnnx.graphs.environments import Environments, Labelled
from gnnx.graphs.graph import Graph
from gnnx.graphs.rings import Rings, Skeleton
from gnnx.graphs.space import GraphSpace


def edge_labellings(space: GraphSpace, graph: Graph) -> Iterator[Graph | None]:
    """The graph under every labelling that its rings and environments allow, and None for each step between."""
    rings, skeleton = space.constraint(Rings), Skeleton.of(graph)
    yield None
    if rings is not None and not rings.admits_skeleton(skeleton):
        return
    check, edges = _EnvironmentTest(space, graph), skeleton.edges
    stack: list[list[int]] = [[]] if check.nodes_fit else []
    while stack:
        labels = stack.pop()
        if len(labels) == len(edges):
            yield Graph.from_edges(graph.features, edges, labels=labels)
        else:
            yield None
            stack += filter(check.last_fits, ([*labels, label] for label in reversed(range(space.edge_labels))))


class _EnvironmentTest:
    """Tests a labelling of the first few edges against the environments, if there are any."""

    def __init__(self, space: GraphSpace, graph: Graph) -> None:
        self.environments = environments = space.constraint(Environments)
        self.nodes_fit = True
        if environments is not None:
            bare = Labelled.of(graph)
            names = environments.labels or range(space.features.width)
            self.skeleton, self.allowed = bare.skeleton, set(environments.allowed)
            self.types = bare._replace(labels=[names[label] for label in bare.labels]).node_types()
            self.nodes_fit = set(self.types) <= {centre for centre, _ in self.allowed}

    def last_fits(self, labels: list[int]) -> bool:
        if self.environments is None:
            return True
        names, edges = self.environments.edge_labels, self.skeleton.edges
        typed = [
            (names[each] if names else each, ring) for each, ring in zip(labels, self.skeleton.ring_sizes, strict=False)
        ]
        if self.environments.radius == 0:
            return typed[-1] in self.environments.edges
        for node in edges[len(labels) - 1]:
            arms = [
                (edge, self.types[sum(ends) - node]) for edge, ends in zip(typed, edges, strict=False) if node in ends
            ]
            if len(arms) == self.types[node][1] and (self.types[node], tuple(sorted(arms))) not in self.allowed:
                return False
        return True
