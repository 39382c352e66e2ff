"""The search near real graphs, and on a scaffold. Times are the sum of the answers' own."""

import itertools
import math
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gnnx
from benchmarks import scip_mpnn, suite, zoo
from benchmarks.reference import SHARED
from benchmarks.suite import Row, duration, shared_module
from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger, verdict
from gnnx.engines.near import engine
from gnnx.engines.problem import Problem
from gnnx.results.models import Result
from gnnx.runner.inputs import Inputs
from gnnx.runner.near import Sources
from gnnx.spec.root import Spec

DIAZEPAM = "CN1C(=O)CN=C(c2ccccc2)c2cc(Cl)ccc21"
SCAFFOLD = "O=C(N[*:1])c1cc([*:2])cnc1[*:3]"
SUBSTITUENTS = (
    "[H] F Cl Br I C CC CCC C(C)C C(C)(C)C C=C C#C C#N O OC OCC OC(F)(F)F N NC N(C)C NC(C)=O S SC S(C)(=O)=O "
    "S(N)(=O)=O C(F)(F)F C(C)=O C(=O)O C(=O)OC C(N)=O CO CN [N+](=O)[O-] C1CC1 C1CCCCC1 c1ccccc1 c1ccncc1 c1cccs1 "
    "N1CCOCC1 N1CCNCC1"
)
# Hojny et al. 2024 allow a share of a graph's arcs in all, and max(0, degree - largest degree + strength) at a node.
PEER_INSTANCES = [(graph, (0.05, 0.01)[graph % 2], 2 + graph % 3) for graph in range(10)]
ROBUST = {"expect": {"objective": {"max": 0}}}


def run(model: str, graph: dict[str, Any], out: Path | None = None, **more: Any) -> Result:
    return gnnx.run(zoo.spec(model, graph, time_limit=600) | more, allow_code=True, out=out)


def seconds(result: Result) -> float:
    return sum(entry.seconds for entry in result.explanations)


def row(case: str, result: Result, limit: float, remark: str = "") -> Row:
    entries, spent = result.explanations, seconds(result)
    done = sum(entry.status == "optimal" or entry.verdict in ("holds", "violated") for entry in entries)
    share = "" if len(entries) < 3 and done == len(entries) else f"{done:,} of {len(entries):,} "
    figure = f"{share}{'decided' if result.expect else 'proved'} in {duration(spent)}{remark}"
    return Row(case, figure, f"{limit:g} s" * (limit < math.inf), done == len(entries) and spent <= limit, spent)


def flips() -> Iterator[Row]:
    result = run("sage-mutag", {"near": "all", "edits": {"max": 4, "stop": "flip"}})
    flipped = f"; {result.robustness[-1].flipped} flip"
    yield row("`sage-mutag`, each graph's smallest flip, up to 4 edits", result, 10, flipped)


def margins() -> Iterator[Row]:
    result, reference = run("sage-mutag", {"near": list(range(20)), "edits": 3}), shared_module("reference/edits.py")
    network = reference.read_network(SHARED / "data/checkpoints/sage-mutag.pt")
    graphs = list(reference.read_graphs(SHARED / "data/tu/MUTAG", len(network[3])))[:20]
    next(reference.margins(network, *graphs[0]))
    start = time.process_time()
    best = [max(itertools.islice(reference.margins(network, *graph), 4)) for graph in graphs]
    theirs = time.process_time() - start
    assert np.allclose(best, np.array([entry.objective for entry in result.explanations]), atol=1e-3)
    faster = f", {theirs / seconds(result):.0f} times as fast"
    ours = row("`sage-mutag`, the best margin within 3 edits, 20 graphs", result, theirs / 20, faster)
    yield ours._replace(target="20 times", peer="the reference", peer_figure=duration(theirs), peer_seconds=theirs)


def removals() -> Iterator[Row]:
    result = run("sage-mutag", {"near": "all", "edits": {"max": 10, "kinds": ["remove-edge"]}}, None, **ROBUST)
    robust = f"; {result.robustness[-1].robust} are robust"
    yield row("`sage-mutag`, robustness to 10 removed edges", result, 300, robust)


def _peer_problems() -> Iterator[Problem]:
    """A spec gives every node the same budget, so these go to the engine directly."""
    inputs = Inputs(Spec.model_validate(zoo.spec("sage-mutag", {"near": list(range(10)), "edits": 1}) | ROBUST))
    dataset = inputs.dataset(0)
    subjects = Sources.of(inputs.setting(dataset, None)).subjects(inputs.model(dataset, 0))
    for (_, share, strength), subject in zip(PEER_INSTANCES, subjects, strict=True):
        problem = subject.task.problem
        ball: Any = problem.space.constraints[0]
        degrees, budget = ball.source.degrees, math.ceil(ball.source.adjacency.sum() * share)
        ball = replace(ball, budget=budget, per_node=tuple(np.maximum(degrees - degrees.max() + strength, 0).tolist()))
        yield replace(problem, space=replace(problem.space, constraints=(ball,)))


def peer() -> Iterator[Row]:
    ours = []
    for problem in _peer_problems():
        engine.prepare(problem, mip=False)
        engine.solve(ledger := Ledger(problem, problem.goals[0]), clock := Clock(scip_mpnn.LIMIT))
        ours.append((verdict(ledger.standing.value(1), ledger.standing.bound(1), None, 0.0), clock.elapsed))
    decided, spent = sum(said != "undecided" for said, _ in ours), sum(each for _, each in ours)
    alone = Row("`sage-mutag`, ten of SCIP-MPNN's instances", f"{decided} decided in {spent:.3f} s", seconds=spent)
    if (folder := scip_mpnn.checkout()) is None:
        yield alone
        return
    theirs = [scip_mpnn.verdict(folder, *instance) for instance in PEER_INSTANCES]
    for instance, own, other in zip(PEER_INSTANCES, ours, theirs, strict=True):
        figures = (f"{said} in {each:.4f} s" for said, each in (own, other))
        agree = other[0] in (own[0], "undecided")
        yield Row(
            f"Instance {instance}",
            next(figures),
            "the same verdict",
            agree,
            None,
            "SCIP-MPNN",
            next(figures),
            checks=True,
        )
    total = sum(each for _, each in theirs)
    figure = f"{sum(said != 'undecided' for said, _ in theirs)} decided in {duration(total)}"
    yield alone._replace(
        target="1,000 times", met=total >= 1000 * spent, peer="SCIP-MPNN", peer_figure=figure, peer_seconds=total
    )


def diazepam(edits: int, limit: float) -> Iterator[Row]:
    result = run("gine", {"near": DIAZEPAM, "edits": edits})
    scored = f"; {result.explanations[0].explored:,} molecules"
    yield row(f"`gine`, diazepam, the best within {edits} edits", result, limit, scored)


def scaffold() -> Iterator[Row]:
    result = run("gine", {"scaffold": SCAFFOLD, "substituents": [f"*{each}" for each in SUBSTITUENTS.split()]})
    scored = f" for both classes; {result.explanations[0].explored:,} molecules"
    yield row("`gine`, a scaffold with 3 places and 40 substituents", result, 60, scored)


def linearity() -> Iterator[Row]:
    """Each run takes molecules evenly from the whole file, and writes a run folder."""
    inputs = Inputs(Spec.model_validate(zoo.spec("gine", {"near": 0, "edits": 1})), allow_code=True)
    positions = inputs.dataset(0).index
    for count in (125, 500, 2000):
        near = positions[np.linspace(0, len(positions) - 1, count).astype(int)].tolist()
        with tempfile.TemporaryDirectory() as scratch:
            out, start = Path(scratch) / "run", time.perf_counter()
            result = run("gine", {"near": near, "edits": {"max": 1, "elements": ["C", "N", "O"]}}, out, **ROBUST)
            whole, size = time.perf_counter() - start, (out / "report.html").stat().st_size
        remark = f"; the whole run {duration(whole)}, its page {size / 1e6:.1f} MB"
        yield row(f"`gine`, robustness of {count:,} molecules to one edit", result, math.inf, remark)


PARTS: dict[str, suite.Part] = {
    **{part.__name__: part for part in (flips, margins, removals, peer)},
    "diazepam-2": partial(diazepam, 2, 5),
    "diazepam-3": partial(diazepam, 3, 180),
    **{part.__name__: part for part in (scaffold, linearity)},
}

if __name__ == "__main__":
    sys.exit(suite.main("near", PARTS, __doc__))
