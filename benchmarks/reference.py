"""The reference networks of ../shared/models as problems, with their true optima. Needs no torch."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load_file

from gnnx.engines.problem import Problem
from gnnx.graphs.batch import Batch
from gnnx.graphs.graph import Floats, Graph
from gnnx.graphs.space import Features, GraphSpace
from gnnx.graphs.valence import VALENCE
from gnnx.network.activations import Rectifier
from gnnx.network.goal import Goal
from gnnx.network.network import Network
from gnnx.network.operations import Activate, Affine, Aggregate, Input, Operation, Pool, linear

SHARED = Path(__file__).resolve().parents[2] / "shared"
ATOMS = ("C", "N", "O", "F", "I", "Cl", "Br")
CLASSES = {
    "acyclic": ("cyclic", "acyclic"),
    "shapes": ("lollipop", "wheel", "grid", "star", "other"),
    "mutag": ("nonmutagen", "mutagen"),
    "mutag-plateau": ("nonmutagen", "mutagen"),
}


class Sage(NamedTuple):
    """The papers' shape of network as plain arrays, for the baselines: summed messages, a mean pool, and ReLUs.

    A convolution is its own weight, its neighbours' weight and its bias. The last dense layer has no ReLU.
    """

    convolutions: list[tuple[Floats, Floats, Floats]]
    dense: list[tuple[Floats, Floats]]

    @classmethod
    def of(cls, network: Network) -> "Sage":
        """Raises ValueError for a network of any other shape."""
        sage = cls([], [])
        for each in network.operations:
            if isinstance(each, Affine) and each.level == "node":
                weights = {isinstance(source, Aggregate): weight for source, weight in each.terms}
                sage.convolutions.append((weights[False], weights[True], each.bias))
            elif isinstance(each, Affine):
                sage.dense.append((each.weights[0], each.bias))
        rows = np.random.default_rng(0).normal(size=(4, len(sage.convolutions[0][0])))
        probe = Batch.of(Graph.from_edges(rows, [(0, 1), (1, 2), (1, 3)]))
        if not np.allclose(sage.network()(probe)[0], network(probe)[0]):
            raise ValueError("the baselines take only SAGE layers with sum aggregation, ReLUs and a mean pool")
        return sage

    def network(self) -> Network:
        x: Operation = Input("node", len(self.convolutions[0][0]))
        for own, sent, bias in self.convolutions:
            x = Activate(Affine([(x, own), (Aggregate(x, "sum"), sent)], bias), Rectifier())
        x = embedding = Pool(x, "mean")
        for weight, bias in self.dense[:-1]:
            x = Activate(linear(x, weight, bias), Rectifier())
        return Network(linear(x, *self.dense[-1]), embedding)


def network(model: str, shared: Path = SHARED) -> Network:
    stored = load_file(shared / f"models/{model}.safetensors")
    tensors = {key: np.ascontiguousarray(value.T, dtype=np.float64) for key, value in stored.items()}
    convolutions = [
        (tensors[f"convs.{i}.lin_r.weight"], tensors[f"convs.{i}.lin_l.weight"], tensors[f"convs.{i}.lin_l.bias"])
        for i in range(2)
    ]
    count = sum(key.startswith("lins.") for key in tensors) // 2
    return Sage(
        convolutions, [(tensors[f"lins.{i}.weight"], tensors[f"lins.{i}.bias"]) for i in range(count)]
    ).network()


def problem(model: str, nodes: int, target: str | None = None, valence: bool = False, shared: Path = SHARED) -> Problem:
    """The margin of one class, or of all, over connected, undirected, loop-free graphs."""
    names = CLASSES[model]
    features = Features.one_hot(len(ATOMS)) if model.startswith("mutag") else Features.constant()
    space = GraphSpace(nodes, features, max_degree=tuple(VALENCE[atom] for atom in ATOMS) if valence else ())
    goals = tuple(Goal.margin(name, i, len(names)) for i, name in enumerate(names) if target in (None, name))
    return Problem(network(model, shared), space, goals)


def optimum(model: str, nodes: int, target: str, valence: bool = False, shared: Path = SHARED) -> float | None:
    """The true optimum, where optima.json has a row for it."""
    rows: list[dict[str, Any]] = json.loads((shared / "models/optima.json").read_text())
    key = (model, nodes, target, "valence" if valence else None)
    return next((r["objective"] for r in rows if (r["model"], r["nodes"], r["target"], r["max_degree"]) == key), None)
