"""Times the search near real graphs, on one thread: `python -m benchmarks.near [ROW ...]`.

`seconds` is the sum of the answers' own times. `wall` is the whole of `gnnx.run`, with loading and replaying.
"""

import argparse
import importlib.util
import itertools
import json
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import gnnx
from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger, verdict
from gnnx.engines.near import engine
from gnnx.results.models import Result
from gnnx.runner.inputs import Inputs, questions_of
from gnnx.spec.root import Spec

SHARED = Path(__file__).parents[2] / "shared"
DIAZEPAM = "CN1C(=O)CN=C(c2ccccc2)c2cc(Cl)ccc21"
SCAFFOLD = "O=C(N[*:1])c1cc([*:2])cnc1[*:3]"
SUBSTITUENTS = (
    "[H] F Cl Br I C CC CCC C(C)C C(C)(C)C C=C C#C C#N O OC OCC OC(F)(F)F N NC N(C)C NC(C)=O S SC S(C)(=O)=O "
    "S(N)(=O)=O C(F)(F)F C(C)=O C(=O)O C(=O)OC C(N)=O CO CN [N+](=O)[O-] C1CC1 C1CCCCC1 c1ccccc1 c1ccncc1 c1cccs1 "
    "N1CCOCC1 N1CCNCC1"
)
# Hojny et al. 2024 allow a share of a graph's arcs in all, and max(0, degree - largest degree + strength) at a node.
PEER_INSTANCES = [(graph, (0.05, 0.01)[graph % 2], 2 + graph % 3) for graph in range(10)]

Row = tuple[str, str]


def sage(graph: dict[str, Any], **more: Any) -> dict[str, Any]:
    layers = [{"sage": 16}, {"sage": 16}, {"sage": 16, "act": "none"}, {"pool": "sum"}]
    return {
        "gnnx": 1,
        "dataset": {"path": str(SHARED / "data/tu/MUTAG")},
        "model": {"layers": layers, "weights": str(SHARED / "data/checkpoints/sage-mutag.pt")},
        "explain": {"type": "search", "graph": graph, "solver": {"threads": 1}},
        **more,
    }


def gine(graph: dict[str, Any], expect: dict[str, Any] | None = None, **explain: Any) -> dict[str, Any]:
    return {
        "gnnx": 1,
        "dataset": {
            "path": str(SHARED / "data/tables/BBBP.csv"),
            "smiles": "smiles",
            "label": "p_np",
            "features": "pyg",
        },
        "model": {"module": f"{SHARED}/zoo/models.py:Gine", "weights": str(SHARED / "zoo/gine.pt")},
        "explain": {"type": "search", "graph": graph, "solver": {"threads": 1}, **explain},
        "expect": expect,
    }


def timed(spec: dict[str, Any], out: Path | None = None) -> tuple[Result, str]:
    start = time.perf_counter()
    result = gnnx.run(spec, allow_code=True, out=out)
    entries = [entry for entry in result.explanations if entry.rank == 1]
    done = sum(entry.status == "optimal" or entry.verdict in ("holds", "violated") for entry in entries)
    figures = f"{done} of {len(entries)} {'decided' if result.expect else 'proved'} in {seconds(result):.2f} s"
    explored = sum(entry.explored for entry in entries)
    return result, f"{figures} (wall {time.perf_counter() - start:.1f} s), {explored:,} graphs scored"


def seconds(result: Result) -> float:
    return sum(entry.seconds for entry in result.explanations if entry.rank == 1)


def flips() -> Iterator[Row]:
    result, figures = timed(sage({"near": "all", "edits": {"max": 4, "stop": "flip"}}))
    yield "sage-mutag, the smallest flip of all 188 graphs, up to 4 edits (10 s)", figures
    yield "  flipped within 0 to 4 edits", str([point.flipped for point in result.robustness])


def margins() -> Iterator[Row]:
    module = importlib.util.spec_from_file_location("reference_edits", SHARED / "reference/edits.py")
    assert module is not None
    assert module.loader is not None
    module.loader.exec_module(reference := importlib.util.module_from_spec(module))
    result, figures = timed(sage({"near": list(range(20)), "edits": {"max": 3}}))
    network = reference.read_network(SHARED / "data/checkpoints/sage-mutag.pt")
    graphs = list(reference.read_graphs(SHARED / "data/tu/MUTAG", len(network[3])))[:20]
    next(reference.margins(network, *graphs[0]))
    start = time.process_time()
    best = [max(itertools.islice(reference.margins(network, *graph), 4)) for graph in graphs]
    theirs = time.process_time() - start
    assert np.allclose(best, [entry.objective for entry in result.explanations], atol=1e-3)
    yield "sage-mutag, the best margin within 3 edits, 20 graphs", figures
    yield "  the reference (20 times slower)", f"{theirs:.1f} s, {theirs / seconds(result):.0f} times slower"


def removals() -> Iterator[Row]:
    spec = sage({"near": "all", "edits": {"max": 10, "kinds": ["remove-edge"]}}, expect={"objective": {"max": 0}})
    result, figures = timed(spec)
    yield "sage-mutag, robustness of all 188 graphs to 10 removed edges (5 minutes)", figures
    yield "  proved robust to 0 to 10", str([point.robust for point in result.robustness])


def peer() -> Iterator[Row]:
    """A spec gives every node the same budget, so these go to the engine directly."""
    inputs = Inputs(Spec.model_validate(sage({"near": list(range(10)), "edits": 1}, expect={"objective": {"max": 0}})))
    dataset = inputs.dataset(0)
    sources, total = questions_of(inputs.setting(dataset, None)), 0.0
    subjects = sources.subjects(inputs.model(dataset, 0))  # type: ignore[attr-defined]
    for (graph, share, strength), subject in zip(PEER_INSTANCES, subjects, strict=True):
        problem = subject.task.problem
        ball = problem.space.constraints[0]
        degrees, budget = ball.source.degrees, math.ceil(ball.source.adjacency.sum() * share)
        ball = replace(ball, budget=budget, per_node=tuple(np.maximum(degrees - degrees.max() + strength, 0).tolist()))
        problem = replace(problem, space=replace(problem.space, constraints=(ball,)))
        engine.prepare(problem, mip=False)
        engine.solve(ledger := Ledger(problem, problem.goals[0]), clock := Clock(60.0))
        total += (spent := clock.elapsed)
        outcome = verdict(ledger.standing.value(1), ledger.standing.bound(1), None, 0.0)
        said = {"holds": "robust", "violated": "not robust"}.get(outcome, outcome)
        yield f"SCIP-MPNN's graph {graph}, {budget} edits, strength {strength}", f"{said} in {spent:.4f} s"
    yield "  all ten (1,000 times faster than SCIP-MPNN)", f"{total:.3f} s"


def diazepam(edits: int, target: str) -> Iterator[Row]:
    result, figures = timed(gine({"near": DIAZEPAM, "edits": edits}))
    yield f"gine, diazepam, the best within {edits} edits ({target})", figures
    yield "  the molecule", json.dumps([entry.graph and entry.graph.smiles for entry in result.explanations])


def scaffold() -> Iterator[Row]:
    graph = {"scaffold": SCAFFOLD, "substituents": [f"*{each}" for each in SUBSTITUENTS.split()]}
    yield "gine, a scaffold with 3 places and 40 substituents (60 s)", timed(gine(graph, target="1"))[1]


def linearity(out: Path | None) -> Iterator[Row]:
    """Each run takes molecules evenly from the whole file. The last leaves its report in `out`."""
    positions = Inputs(Spec.model_validate(gine({"near": 0, "edits": 1})), allow_code=True).dataset(0).index
    for count in (125, 500, 2000):
        near = positions[np.linspace(0, len(positions) - 1, count).astype(int)].tolist()
        spec = gine({"near": near, "edits": {"max": 1, "elements": ["C", "N", "O"]}}, {"objective": {"max": 0}})
        yield f"gine, robustness of {count:,} molecules to one edit", timed(spec, out if count == 2000 else None)[1]
    if out is not None:
        yield "  its report", f"{(out / 'report.html').stat().st_size / 1e6:.1f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="a run folder for the 2,000 molecules")
    rows: dict[str, Callable[[], Iterator[Row]]] = {
        **{"flips": flips, "margins": margins, "removals": removals, "peer": peer},
        "diazepam-2": lambda: diazepam(2, "5 s"),
        "diazepam-3": lambda: diazepam(3, "3 minutes"),
        "scaffold": scaffold,
        "linearity": lambda: linearity(arguments.out),
    }
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(rows)}; default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - rows.keys():
        parser.error(f"unknown row {unknown.pop()}")
    for name in arguments.rows or rows:
        for question, figures in rows[name]():
            print(f"| {question} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
