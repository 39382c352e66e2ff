"""The `dataset` and `model` sections for the models of ../shared."""

from typing import Any

import gnnx
from benchmarks.reference import SHARED
from gnnx.results.models import Explanation

Sections = dict[str, Any]
MUTAG = {"path": str(SHARED / "data/tu/MUTAG"), "node_types": ["C", "N", "O", "F", "I", "Cl", "Br"]}
BBBP = {"path": str(SHARED / "data/tables/BBBP.csv"), "label": "p_np", "features": "pyg"}
CLINTOX = {"path": str(SHARED / "data/tables/clintox.csv"), "label": "CT_TOX", "features": "pyg"}
ESOL = {
    "path": str(SHARED / "data/tables/ESOL.csv"),
    "label": "measured log solubility in mols per litre",
    "task": "regression",
    "features": f"{SHARED}/zoo/models.py:featurise",
}
CHECKPOINTS: dict[str, Sections] = {
    "gcn-mutag": {
        "layers": [{"gcn": 64, "act": act} for act in ("leaky_relu", "leaky_relu", "none")]
        + [{"pool": ["sum", "mean"]}, {"dense": 64}]
    },
    "graphconv-mutag": {
        "layers": [{"graph_conv": 256, "act": act} for act in ("relu", "relu", "none")] + [{"pool": "mean"}],
        "output": {"units": 1},
    },
    "gcn-bn-mutagenicity": {"layers": [{"gcn": 20, "norm": "batch"}] * 3 + [{"pool": "max"}]},
    "sage-mutag": {"layers": [{"sage": 16}, {"sage": 16}, {"sage": 16, "act": "none"}, {"pool": "sum"}]},
    "gin-mutag": {"layers": [{"gin": [128, 128], "mlp_norm": "batch", "act": "none"}] * 3 + [{"pool": "max"}]},
}


def _module(name: str, maker: str, dataset: Sections, **more: Any) -> Sections:
    model = {"module": f"{SHARED}/zoo/models.py:{maker}", "weights": str(SHARED / f"zoo/{name}.pt"), **more}
    return {"dataset": dataset, "model": model}


def _on_mutag(model: Sections, weights: str) -> Sections:
    return {"dataset": MUTAG, "model": {**model, "weights": str(SHARED / weights)}}


MODELS: dict[str, Sections] = {
    "gine": _module("gine", "Gine", BBBP),
    "virtual-node": _module("virtual-node", "VirtualNode", CLINTOX, output={"units": 2, "column": 1}),
    "attentive-fp": _module("attentive-fp", "attentive_fp", ESOL),
    "jumping-gin": _module("jumping-gin", "JumpingGin", MUTAG),
    "edge-net": _module("edge-net", "EdgeNet", MUTAG),
    "transformer": _module("transformer", "Transformer", MUTAG),
    "gcn-mutag": _on_mutag(CHECKPOINTS["gcn-mutag"], "data/checkpoints/gcn-mutag.pt"),
    "graphconv-mutag": _on_mutag(CHECKPOINTS["graphconv-mutag"], "data/checkpoints/graphconv-mutag.ckpt"),
    "gin-mutag": _on_mutag(CHECKPOINTS["gin-mutag"], "data/checkpoints/gin-mutag.pth"),
    "sage-mutag": _on_mutag(CHECKPOINTS["sage-mutag"], "data/checkpoints/sage-mutag.pt"),
    "mutag": _on_mutag(
        {"layers": [{"sage": 64}, {"sage": 32}, {"pool": "mean"}, {"dense": 16}, {"dense": 8}]},
        "models/mutag.safetensors",
    ),
}


def spec(model: str | Sections, graph: Sections, engine: str = "search", **solver: Any) -> Sections:
    """Every class, on one thread and within a minute unless told otherwise."""
    explain = {"type": engine, "graph": graph, "solver": {"time_limit": 60, "threads": 1} | solver}
    return {"gnnx": 1, **(MODELS[model] if isinstance(model, str) else model), "explain": explain}


def explained(model: str | Sections, graph: Sections, engine: str = "search", **solver: Any) -> list[Explanation]:
    return gnnx.run(spec(model, graph, engine, **solver), allow_code=True).explanations


def seconds(answers: list[Explanation]) -> float:
    """Search takes all classes in one pass, and the MILP takes them in turn."""
    times = [answer.seconds for answer in answers]
    return sum(times) if answers[0].type == "mip" else max(times)


def proved(answers: list[Explanation]) -> bool:
    return all(answer.status == "optimal" for answer in answers)
