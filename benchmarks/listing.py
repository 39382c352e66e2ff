"""Edge labels, attention, untraced modules and the time limit: `python -m benchmarks.listing [PART ...]`.

Each part runs in a process of its own, through `gnnx.run`. `--smaller N` takes N nodes off every case, to try it out.
The exit status is 1 if a target is missed.
"""

import argparse
import resource
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Batch as PygBatch

import gnnx
from benchmarks import reference
from benchmarks.reference import SHARED
from gnnx.clock import Clock
from gnnx.engines.listing.base import Cursor
from gnnx.engines.listing.plain import PlainListing
from gnnx.graphs.batch import Batch
from gnnx.results.models import Explanation

Row = tuple[str, str, str, bool]  # what, figure, target, whether it is met
LIMIT = 60.0
MUTAG = {"path": str(SHARED / "data/tu/MUTAG"), "node_types": list(reference.ATOMS)}
GAT = {"layers": [{"gat": 8}, {"gat": 8}, {"pool": "mean"}], "train": {"epochs": 100, "lr": 1e-2}}
WIDE = {"layers": [*[{"gin": [300, 300]}] * 5, {"pool": "mean"}], "train": {"epochs": 1}}


def zoo(name: str, maker: str) -> dict[str, str]:
    return {"module": f"{SHARED}/zoo/models.py:{maker}", "weights": str(SHARED / f"zoo/{name}.pt")}


EDGE_NET, TRANSFORMER = zoo("edge-net", "EdgeNet"), zoo("transformer", "Transformer")


def explained(model: dict[str, Any], engine: str, graph: dict[str, Any], **solver: Any) -> list[Explanation]:
    """Both classes of MUTAG, on one thread unless told otherwise."""
    solver = {"time_limit": LIMIT, "threads": 1} | solver
    explain = {"type": engine, "target": "all", "graph": graph, "solver": solver}
    with tempfile.TemporaryDirectory() as folder:
        spec = {"gnnx": 1, "dataset": MUTAG, "model": model, "explain": explain}
        return gnnx.run(spec, out=folder + "/run", allow_code=True).explanations


def valence(nodes: int) -> dict[str, Any]:
    return {"nodes": nodes, "max_degree": "valence"}


def seconds(answers: list[Explanation]) -> float:
    return max(answer.seconds for answer in answers)


def proof(what: str, answers: list[Explanation]) -> Row:
    values = ", ".join(f"{answer.objective} ({answer.status})" for answer in answers)
    met = all(answer.status == "optimal" for answer in answers) and seconds(answers) <= LIMIT
    return what, f"{seconds(answers):.2f} s: {values}", f"proved in {LIMIT:.0f} s", met


def edge_net(less: int) -> Iterator[Row]:
    yield proof(f"edge-net by search, {5 - less} nodes, valence", explained(EDGE_NET, "search", valence(5 - less)))
    for engine in ("search", "mip"):
        nodes = max(1, 3 - less)
        yield proof(f"edge-net by {engine}, {nodes} nodes", explained(EDGE_NET, engine, {"nodes": nodes}))


def gat(less: int) -> Iterator[Row]:
    for engine in ("search", "mip"):
        yield proof(f"gat 8, 8 by {engine}, {4 - less} nodes", explained(GAT, engine, {"nodes": 4 - less}))


def transformer(less: int) -> Iterator[Row]:
    yield proof(f"transformer, {6 - less} nodes, valence", explained(TRANSFORMER, "search", valence(6 - less)))
    nodes = 8 - 2 * less
    one, two = (explained(TRANSFORMER, "search", valence(nodes), threads=each, time_limit=600) for each in (1, 2))
    proved, alone = all(answer.status == "optimal" for answer in one + two), forward_seconds(nodes)
    ratio, gain = seconds(one) / alone, seconds(one) / seconds(two)
    figure = f"{ratio:.2f} times: {seconds(one):.1f} s against {alone:.1f} s"
    yield f"search beside `forward` alone, {nodes} nodes", figure, "at most 1.3", proved and ratio <= 1.3
    yield "two threads beside one", f"{gain:.2f} times: {seconds(two):.1f} s", "at least 1.6", proved and gain >= 1.6


def forward_seconds(nodes: int) -> float:
    """The module in float64 on the same graphs, ready batched, at the best of several sizes of batch."""
    torch.set_num_threads(1)
    module = runpy.run_path(str(SHARED / "zoo/models.py"))["Transformer"]()
    module.load_state_dict(torch.load(SHARED / "zoo/transformer.pt"))
    module.double().eval()
    listing = PlainListing(reference.problem("mutag", nodes, valence=True))
    listing.ready(Clock())

    def total(graphs: int) -> float:
        spent = 0.0
        for shard in range(listing.shard_count(listing.space)):
            for batch in filter(None, listing.batches(Cursor(shard, graphs, np.zeros(0)))):
                ready, start = as_pyg(batch), time.perf_counter()
                with torch.no_grad():
                    module(ready)
                spent += time.perf_counter() - start
        return spent

    return min(map(total, (256, 1024, 4096)))


def as_pyg(batch: Batch) -> PygBatch:
    x, arcs, owner = map(torch.tensor, (batch.nodes.values, batch.arcs, batch.owner))
    return PygBatch(x=x, edge_index=arcs, batch=owner)


def memory(less: int) -> Iterator[Row]:
    explained(TRANSFORMER, "search", valence(11), time_limit=LIMIT / (1 + 10 * less), start="none")
    peak = sum(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)) / 2**20
    yield "peak memory of both processes, on a list too long to finish", f"{peak:.2f} GB", "under 2 GB", peak < 2


def wide(less: int) -> Iterator[Row]:
    for engine in ("search", "auto"):
        answers = explained(WIDE, engine, {"nodes": 20 - less, "max_degree": 4}, time_limit=3)
        figure = f"{seconds(answers):.2f} s: {', '.join(answer.status for answer in answers)}"
        met = seconds(answers) < 3.5 and all(answer.graph is not None for answer in answers)
        yield f"five GIN layers of 300 by {engine}, {20 - less} nodes, 3 s", figure, "on time, with graphs", met


PARTS: dict[str, Callable[[int], Iterator[Row]]] = {
    part.__name__.replace("_", "-"): part for part in (edge_net, gat, transformer, memory, wide)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--smaller", type=int, default=0, choices=range(4), metavar="N")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    if len(given.parts) != 1:
        print("| Case | Figure | Target | Met |\n| --- | --- | --- | --- |", flush=True)
        command = [sys.executable, "-m", "benchmarks.listing", f"--smaller={given.smaller}"]
        return max(subprocess.run([*command, part], check=False).returncode for part in given.parts or PARTS)
    missed = False
    for *cells, met in PARTS[given.parts[0]](given.smaller):
        print(f"| {' | '.join(map(str, cells))} | {'yes' if met else 'NO'} |", flush=True)
        missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
