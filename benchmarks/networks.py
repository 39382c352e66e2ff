"""Edge labels, attention, untraced modules and the time limit, through `gnnx.run`."""

import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Batch as PygBatch

from benchmarks import reference, suite
from benchmarks.reference import SHARED
from benchmarks.suite import PeakMemory, Row, duration, shared_module
from benchmarks.zoo import MUTAG, explained, proved, seconds
from gnnx.clock import Clock
from gnnx.engines.listing.base import Cursor
from gnnx.engines.listing.plain import PlainListing
from gnnx.graphs.batch import Batch
from gnnx.results.models import Explanation

GAT = {"layers": [{"gat": 8}, {"gat": 8}, {"pool": "mean"}], "train": {"epochs": 100, "lr": 1e-2}}
WIDE = {"layers": [*[{"gin": [300, 300]}] * 5, {"pool": "mean"}], "train": {"epochs": 1}}
LONG_LIST = 7  # nodes under `valence`, for the comparison with `forward`


def valence(nodes: int) -> dict[str, Any]:
    return {"nodes": nodes, "max_degree": "valence"}


def proof(case: str, answers: list[Explanation], others: list[Explanation] | None = None) -> Row:
    """`others` are another engine's answers to the same question, which must agree."""
    for answer, other in zip(answers, others or (), strict=False):
        assert answer.bound is not None and other.objective is not None and other.objective <= answer.bound + 1e-6
    figure = f"{'proved in' if proved(answers) else 'no proof after'} {duration(seconds(answers))}"
    return Row(case, figure, "each class in 60 s", proved(answers), seconds(answers))


def edge_net() -> Iterator[Row]:
    truth = explained("edge-net", {"nodes": 3})
    yield proof("`edge-net`, 3 nodes, by `mip`", explained("edge-net", {"nodes": 3}, "mip"), truth)
    yield proof("`edge-net`, 5 nodes with `valence`, by `search`", explained("edge-net", valence(5)))


def gat() -> Iterator[Row]:
    model = {"dataset": MUTAG, "model": GAT}
    truth = explained(model, {"nodes": 4})
    yield proof("Two `gat` layers of 8, 4 nodes, by `mip`", explained(model, {"nodes": 4}, "mip"), truth)
    yield proof("Two `gat` layers of 8, 4 nodes, by `search`", truth)


def transformer() -> Iterator[Row]:
    yield proof("`transformer`, untraced, 6 nodes with `valence`", explained("transformer", valence(6)))
    one, two = on_one_and_two_threads(LONG_LIST)
    alone, case = forward_seconds(LONG_LIST), f"`transformer`, untraced, {LONG_LIST} nodes with `valence`"
    ratio = seconds(one) / alone
    figure = f"{one[0].explored:,} graphs in {duration(seconds(one))}, {ratio:.2f} times the peer's"
    met = proved(one) and ratio <= 1.3
    yield Row(case, figure, "1.3 times at most", met, seconds(one), "`forward` alone", duration(alone), alone)
    yield threads(LONG_LIST, one, two)
    yield threads(LONG_LIST + 1, *on_one_and_two_threads(LONG_LIST + 1))


def on_one_and_two_threads(nodes: int) -> Iterator[list[Explanation]]:
    return (explained("transformer", valence(nodes), threads=each, time_limit=600) for each in (1, 2))


def threads(nodes: int, one: list[Explanation], two: list[Explanation]) -> Row:
    gain = seconds(one) / seconds(two)
    figure = f"{one[0].explored:,} graphs in {duration(seconds(two))}, {gain:.2f} times as fast"
    case, met = f"`transformer`, untraced, {nodes} nodes, on two threads", proved(two) and gain >= 1.6
    return Row(case, figure, "1.6 times at least", met, peer="one thread", peer_figure=duration(seconds(one)))


def forward_seconds(nodes: int) -> float:
    """The module in float64 on the same graphs, ready batched, at the best of several sizes of batch."""
    module = shared_module("zoo/models.py").Transformer()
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


def memory() -> Iterator[Row]:
    peak = PeakMemory()
    explained("transformer", valence(11), time_limit=30, start="none")
    yield Row("`transformer`, 30 s of a list too long to finish", f"{peak.gb:.2f} GB", "under 2 GB", peak.gb < 2)


def wide() -> Iterator[Row]:
    for engine in ("search", "auto"):
        answers = explained({"dataset": MUTAG, "model": WIDE}, {"nodes": 20, "max_degree": 4}, engine, time_limit=3)
        spent, found = max(answer.seconds for answer in answers), sum(answer.graph is not None for answer in answers)
        case = f"Five `gin` layers of 300, 20 nodes, a limit of 3 s, by `{engine}`"
        figure = f"graphs for {found} of 2 classes after {duration(spent)}"
        yield Row(case, figure, "on time, with graphs", spent < 3.5 and found == 2, checks=engine == "auto")


PARTS = {part.__name__.replace("_", "-"): part for part in (edge_net, gat, transformer, memory, wide)}

if __name__ == "__main__":
    sys.exit(suite.main("networks", PARTS, __doc__))
