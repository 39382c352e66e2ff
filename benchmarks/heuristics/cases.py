"""The questions that the heuristics are asked, and how an answer is scored."""

import itertools
import json
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import networkx as nx
import numpy as np

from benchmarks import reference
from gnnx.data.dataset import Dataset
from gnnx.data.load import load_dataset
from gnnx.engines.problem import Problem, tolerance
from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Floats, Graph
from gnnx.spec.dataset import DatasetSpec

# The network, the most nodes, and whether valence caps the degrees.
NETWORKS = (
    ("acyclic", 6, False),
    ("shapes", 6, False),
    ("mutag", 6, False),
    ("mutag", 6, True),
    ("mutag-plateau", 5, False),
)
ENUMERATED = 3  # nodes: optima.json does not reach down to the smallest graphs


@dataclass(frozen=True)
class Score:
    graph: Graph
    margin: float
    optimum: float

    @property
    def share(self) -> float:
        """Nothing for a graph that the network puts in another class, whatever the sign of the optimum."""
        return self.margin / self.optimum if self.margin > 0 else 0.0

    @property
    def optimal(self) -> bool:
        return self.margin > 0 and self.optimum - self.margin <= tolerance(self.optimum)


@dataclass(frozen=True)
class Case:
    model: str
    target: str
    nodes: int
    valence: bool = False
    shared: Path = reference.SHARED

    @cached_property
    def problem(self) -> Problem:
        return reference.problem(self.model, self.nodes, self.target, self.valence, self.shared)

    @property
    def index(self) -> int:
        return reference.CLASSES[self.model].index(self.target)

    @property
    def atoms(self) -> tuple[str, ...]:
        return reference.ATOMS if self.problem.space.features.kind == "one-hot" else ()

    @property
    def network_name(self) -> str:
        return self.model + " with valence" * self.valence

    def margin(self, graph: Graph) -> float:
        return self.problem.score(self.problem.goals[0], graph)

    def score(self, graph: Graph) -> Score:
        """A graph's margin in float64, beside the optimum at its own size."""
        if not replace(self.problem.space, nodes=graph.nodes).contains(graph):
            raise ValueError(f"a graph for {self.target} is outside the space that the optima of {self.model} cover")
        return Score(graph, self.margin(graph), self.margin(proved(self, graph.nodes)))

    @property
    def ceiling(self) -> float:
        """The largest margin at any size up to the limit."""
        return max(self.margin(proved(self, nodes)) for nodes in range(1, self.nodes + 1))

    def centre(self) -> Floats:
        """The mean embedding of the class's graphs in the network's dataset."""
        data = dataset(self.model, self.shared)
        graphs = map(data.graph, np.flatnonzero(data.targets == self.index).tolist())
        return self.problem.model(Batch.join([Batch.of(graph) for graph in graphs]))[1].mean(axis=0)


def cases() -> list[Case]:
    return [
        Case(model, name, nodes, valence) for model, nodes, valence in NETWORKS for name in reference.CLASSES[model]
    ]


@cache
def dataset(model: str, shared: Path) -> Dataset:
    names = {"acyclic": "is-acyclic", "shapes": "shapes"}
    source = {"name": names[model]} if model in names else {"path": shared / "data/tu/MUTAG"}
    return load_dataset(DatasetSpec.model_validate(source), seed=0)


@cache
def proved(case: Case, nodes: int) -> Graph:
    """A connected graph of this size with the largest margin."""
    space = replace(case.problem.space, nodes=nodes)
    rows = space.features.alphabet()
    if nodes <= ENUMERATED:
        shapes = (nx.path_graph(nodes).edges, nx.complete_graph(nodes).edges)
        graphs = (Graph.from_edges(x, edges) for x in itertools.product(rows, repeat=nodes) for edges in shapes)
        return max(filter(space.contains, graphs), key=case.margin)
    key = (case.model, case.target, nodes, "valence" if case.valence else None)
    optima = json.loads((case.shared / "models/optima.json").read_text())
    graph = {(row["model"], row["target"], row["nodes"], row["max_degree"]): row["graph"] for row in optima}[key]
    types = [case.atoms.index(atom) for atom in graph["node_types"]] if case.atoms else [0] * nodes
    return Graph.from_edges(rows[types], graph["edges"])
