"""Proofs and local search under observed `environments` and `rings`, through `gnnx.run`."""

import json
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from rdkit import Chem
from torch_geometric.data import Batch
from torch_geometric.utils import from_smiles

from benchmarks import genetic, suite, zoo
from benchmarks.reference import SHARED
from benchmarks.suite import PeakMemory, Row, duration, shared_module
from benchmarks.zoo import BBBP, explained, proved, seconds
from gnnx.clock import Clock
from gnnx.engines.ledger import Ledger
from gnnx.engines.problem import Problem, tolerance
from gnnx.engines.search import exact
from gnnx.engines.simplify import simplified
from gnnx.runner.inputs import Inputs
from gnnx.runner.sizes import Sizes
from gnnx.spec.root import Spec

SEEDS, PATIENCE = 10, 10.0  # of local search, and its seconds


def observed(nodes: int, min_graphs: int = 1, rings: Any = "observed") -> dict[str, Any]:
    return {"nodes": nodes, "environments": {"min_graphs": min_graphs}, "rings": rings}


def proof(model: str, nodes: int, limit: float = 60, min_graphs: int = 1) -> Iterator[Row]:
    peak = PeakMemory()
    answers = explained(model, observed(nodes, min_graphs), time_limit=2 * limit)
    case = f"`{model}`, {nodes} atoms" + f", `min_graphs: {min_graphs}`" * (min_graphs > 1)
    said = f"{'proved in' if proved(answers) else 'no proof after'} {duration(seconds(answers))}"
    met = proved(answers) and seconds(answers) <= limit and peak.gb < 2
    figure = f"{said}; {answers[0].explored:,} graphs, {peak.gb:.1f} GB"
    yield Row(case, figure, f"{limit:g} s, 2 GB", met, seconds(answers))


def gine_scorer() -> Callable[[list[str]], list[float]]:
    """The zoo's `gine` as its author would run it, in float32."""
    module = shared_module("zoo/models.py").Gine()
    module.load_state_dict(torch.load(SHARED / "zoo/gine.pt"))
    module.eval().requires_grad_(False)
    return lambda smiles: module(Batch.from_data_list([from_smiles(each) for each in smiles]))[:, 0].tolist()


def beside_reference() -> Iterator[Row]:
    answers, score = explained("gine", observed(9)), gine_scorer()
    reference = shared_module("reference/lookalikes.py")
    real = reference.read_table(BBBP["path"])
    allowed, rings = _vocabulary(real)
    start = time.perf_counter()
    listed = reference.molecules(allowed, 9, rings)
    values = [value for first in range(0, len(listed), 512) for value in score(listed[first : first + 512])]
    theirs, ours = time.perf_counter() - start, seconds(answers)
    assert np.allclose(np.array([answer.objective for answer in answers]), [-min(values), max(values)], atol=1e-3)
    figure, met = (
        f"proved in {duration(ours)}, {theirs / ours:.0f} times as fast",
        proved(answers) and theirs > 30 * ours,
    )
    yield Row("`gine`, 9 atoms", figure, "30 times", met, ours, "the reference's list", duration(theirs), theirs)


def _vocabulary(real: Sequence[Chem.Mol]) -> tuple[set[Any], set[Any]]:
    reference = shared_module("reference/lookalikes.py")
    systems = (reference.ring_systems(reference.skeleton_of(mol)) for mol in real)
    return reference.common(map(reference.molecule_environments, real)), reference.common(systems)


def by_mip() -> Iterator[Row]:
    tight, loose = (
        explained("mutag", graph, "mip") for graph in (observed(20), {"nodes": 20, "max_degree": "valence"})
    )
    for name, ours, other in zip(("nonmutagen", "mutagen"), tight, loose, strict=True):
        assert ours.bound is not None and other.bound is not None
        value = "no graph" if ours.objective is None else f"{ours.objective:.3f}"
        figure = f"{value} under a bound of {ours.bound:.3f} after {duration(ours.seconds)}"
        met = ours.graph is not None and ours.bound < other.bound
        case, peer = f"`mutag` by `mip`, 20 atoms, {name}", f"a bound of {other.bound:.3f}"
        yield Row(case, figure, "a graph, and a lower bound", met, peer="`valence` alone", peer_figure=peer)


def drug_size() -> Iterator[Row]:
    reference, score = shared_module("reference/lookalikes.py"), gine_scorer()
    with open(BBBP["path"], newline="") as file:  # noqa: PTH123
        written = [row["smiles"] for row in reference.csv.DictReader(file)]
    real = score([each for each in written if (mol := Chem.MolFromSmiles(each)) and mol.GetNumAtoms() == 25])
    for answer, best in zip(explained("gine", observed(25)), (-min(real), max(real)), strict=True):
        assert answer.objective is not None
        case, figure = f"`gine`, 25 atoms, 60 s, class {answer.target}", f"a margin of {answer.objective:.2f}, unproved"
        peer = f"the best of BBBP's {len(real)}"
        yield Row(case, figure, "beats them", answer.objective > best, peer=peer, peer_figure=f"{best:.2f}")


def local() -> Iterator[Row]:
    """Both searches stop at the proved optimum, and neither is told anything else about it."""
    answers, score = explained("gine", observed(11), time_limit=600), gine_scorer()
    inputs = Inputs(Spec.model_validate(zoo.spec("gine", observed(11))), allow_code=True)
    fitted = inputs.model(dataset := inputs.dataset(0), 0)
    problem = simplified(Sizes.of(inputs.setting(dataset, fitted)).tasks(fitted, None)[0].problem)
    exact.prepare(problem)
    reference = shared_module("reference/lookalikes.py")
    real = reference.read_table(BBBP["path"])
    environments, rings = _vocabulary(real)

    def allowed(mol: Chem.Mol) -> bool:
        fits = mol.GetNumAtoms() == 11 and reference.molecule_environments(mol) <= environments
        return fits and reference.ring_systems(reference.skeleton_of(mol)) <= rings

    first = sorted({smiles for mol in real if allowed(mol) and "." not in (smiles := Chem.MolToSmiles(mol))})
    for sign, goal, answer in zip((-1, 1), problem.goals, answers, strict=True):
        assert answer.status == "optimal" and answer.objective is not None
        enough = answer.objective - tolerance(answer.objective)
        ours = [_improved(replace(problem, goals=(goal,), at_least=enough), seed) for seed in range(SEEDS)]
        signed = partial(lambda sign, smiles: [sign * value for value in score(smiles)], sign)
        theirs = [genetic.evolve(first, allowed, signed, seed, PATIENCE, enough) for seed in range(SEEDS)]
        times = [spent if value >= enough and spent <= PATIENCE else math.inf for value, spent in ours]
        hits = sum(map(math.isfinite, times))
        figure = (
            f"the optimum, {answer.objective:.2f}, for {hits} of {SEEDS} seeds; median {statistics.median(times):.1f} s"
        )
        peer = f"for {sum(value >= enough for value in theirs)}; median margin {statistics.median(theirs):.2f}"
        case = f"Local search alone, `gine`, 11 atoms, 10 s, class {answer.target}"
        yield Row(case, figure, "8 seeds", hits >= 8, peer="a genetic algorithm", peer_figure=peer)


def _improved(problem: Problem, seed: int) -> tuple[float, float]:
    problem = replace(problem, options=replace(problem.options, seed=seed))
    ledger, clock = Ledger(problem, problem.goals[0]), Clock(PATIENCE)
    exact.search_for(problem).listing.improve(ledger, clock, 1e6)
    return ledger.standing.value(1), clock.elapsed


def optima() -> Iterator[Row]:
    rows, matched = json.loads((SHARED / "zoo/optima.json").read_bytes()), 0
    for row in rows:
        answers = explained(row["model"], observed(row["nodes"], row["min_graphs"], row["rings"]))
        values = np.array(
            [each.objective for each in sorted(answers, key=lambda each: each.target in ("1", "highest"))]
        )
        matched += proved(answers) and np.allclose(values, [-row["min"], row["max"]], atol=1e-6)
    yield Row(
        "zoo/optima.json", f"{matched} of {len(rows)} matched and proved", "all", matched == len(rows), checks=True
    )


PARTS: dict[str, suite.Part] = {
    "gine-9": beside_reference,
    "gine-11": partial(proof, "gine", 11),
    "gine-14": partial(proof, "gine", 14, min_graphs=10),
    "attentive-fp": partial(proof, "attentive-fp", 8, 30),
    **{f"{model}-16": partial(proof, model, 16) for model in ("gcn-mutag", "graphconv-mutag", "gin-mutag")},
    "gcn-mutag-20": partial(proof, "gcn-mutag", 20, 300),
    "mip": by_mip,
    "gine-25": drug_size,
    "local": local,
    "optima": optima,
}

if __name__ == "__main__":
    sys.exit(suite.main("molecules", PARTS, __doc__))
