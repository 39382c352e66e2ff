"""First graphs for local search, grown at random from almost nothing."""

from collections.abc import Iterator

import numpy as np

from gnnx.engines.environments.moves import Moves
from gnnx.engines.environments.retyping import Retyper
from gnnx.engines.environments.sketch import Sketch
from gnnx.engines.environments.typings import Limits, graph_at
from gnnx.graphs.environments import Labelled
from gnnx.graphs.molecules import Molecules

PATIENCE = 300  # failures in a row, after which it starts again
TYPINGS = 256


def grown(moves: Moves, retyper: Retyper, limits: Limits) -> Iterator[Labelled | None]:
    """Graphs that meet the limits, without end, and None for each attempt that gives none.

    A graph first grows to its size under the upper limits. The lower ones are then raised one node at a time.
    """
    space, ladder = retyper.stars.space, list(_ladder(limits))
    while True:
        graph, rung, failures = None, 0, 0
        while failures < PATIENCE:
            yield None
            full = graph is not None and len(graph.labels) == space.nodes
            if graph is not None and full and rung == len(ladder) - 1 and _lacking(graph, space.min_edges) == 0:
                yield graph
                break
            if graph is not None and (full or failures > PATIENCE // 10):
                sketch = moves.changed(graph, graph, len(graph.labels) + (not full and failures % 2))
            else:
                sketch = moves.enlarged(moves.start() if graph is None else Sketch.of(graph), space.nodes)
            failures += 1
            for step in (rung + 1, rung) if full and rung + 1 < len(ladder) else (rung,):
                if (new := _typed(sketch, moves, retyper, ladder[step])) is not None:
                    change = 1 if graph is None else _gap(graph, retyper) - _gap(new, retyper)
                    if change >= 0 or step > rung:
                        graph, rung, failures = new, step, 0 if change > 0 or step > rung else failures
                    break


def _lacking(graph: Labelled, edges: int) -> int:
    return max(0, edges - len(graph.edge_labels))


def _gap(graph: Labelled, retyper: Retyper) -> int:
    space = retyper.stars.space
    return space.nodes - len(graph.labels) + _lacking(graph, space.min_edges)


def _ladder(limits: Limits) -> Iterator[Limits]:
    now = limits.upper()
    yield now
    while (short := np.flatnonzero(now.masks.size < limits.masks.size)).size:
        now = now._replace(masks=now.masks._replace(size=now.masks.size + (np.arange(len(now.masks.size)) == short[0])))
        yield now
    while (short := np.flatnonzero(now.counts[:, 0] < limits.counts[:, 0])).size:
        now = now._replace(counts=now.counts + np.outer(np.arange(len(now.counts)) == short[0], [1, 0]))
        yield now


def _typed(sketch: Sketch, moves: Moves, retyper: Retyper, limits: Limits) -> Labelled | None:
    space = retyper.stars.space
    if len(sketch) > space.nodes or len(sketch.edges) - len(sketch) > space.edge_range[1] - space.nodes:
        return None
    if retyper.load(sketch, TYPINGS) is None or not retyper.write(limits, 4 * TYPINGS):
        return None
    batch, molecules = retyper.writer.take(), space.constraint(Molecules)
    graphs = (graph_at(batch, moves.rng.randrange(len(batch))) for _ in range(3))
    return next((graph for graph in graphs if molecules is None or molecules.read(graph) is not None), None)
