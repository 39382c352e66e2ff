"""The reference networks of ../shared/models as problems, with their true optima. Needs no torch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from gnnx.engines.problem import Problem
from gnnx.graphs.space import Features, GraphSpace
from gnnx.graphs.valence import VALENCE
from gnnx.network.goal import Goal
from gnnx.network.layers import Layer, Messages, Network, Pool

SHARED = Path(__file__).resolve().parents[2] / "shared"
ATOMS = ("C", "N", "O", "F", "I", "Cl", "Br")
CLASSES = {
    "acyclic": ("cyclic", "acyclic"),
    "shapes": ("lollipop", "wheel", "grid", "star", "other"),
    "mutag": ("nonmutagen", "mutagen"),
    "mutag-plateau": ("nonmutagen", "mutagen"),
}


def network(model: str, shared: Path = SHARED) -> Network:
    tensors = {
        key: value.astype(np.float64) for key, value in load_file(shared / f"models/{model}.safetensors").items()
    }
    body = tuple(
        Layer(
            tensors[f"convs.{i}.lin_r.weight"].T.copy(),
            tensors[f"convs.{i}.lin_l.bias"],
            "relu",
            Messages("sum", tensors[f"convs.{i}.lin_l.weight"].T.copy()),
        )
        for i in range(2)
    )
    count = sum(key.startswith("lins.") for key in tensors) // 2
    head = tuple(
        Layer(tensors[f"lins.{i}.weight"].T.copy(), tensors[f"lins.{i}.bias"], "relu" if i < count - 1 else "none")
        for i in range(count)
    )
    return Network(len(body[0].weight), body, (Pool(2, "mean"),), head)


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
