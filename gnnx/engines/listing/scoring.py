"""What a scorer may tell a search about itself, and how a batch is scored against cutoffs.

A scorer may have any of these:

- `seconds_per_node`, a guess at its cost that is the same on every run;
- `batch_nodes`, how many nodes it likes in a batch;
- `screen(batch, excess)`, which returns what calling it returns, but may leave in lower precision the graphs that
  surely lie below the cutoffs. `excess(outputs, embeddings)` says how far each graph lies above the nearest one.
"""

import numpy as np

from gnnx.engines.problem import Problem
from gnnx.errors import InputError
from gnnx.graphs.batch import Batch, Encoded, Scorer
from gnnx.graphs.graph import Floats
from gnnx.network import operations as ops
from gnnx.network.network import Network

SECONDS_PER_NODE = 5e-6
BATCH_NODES = 8192
NETWORK_BATCH_NUMBERS = 50_000  # in one operation's rows, which then stay in the cache
FEWEST_NODES = 512  # BLAS needs this many rows to reach its speed
BATCH_SECONDS = 0.1
_ROWS_PER_NODE = {"node": 1.0, "edge": 2.5, "graph": 0.15}


def seconds_per_node(scorer: Scorer) -> float:
    if not isinstance(scorer, Network):
        return float(getattr(_inner(scorer), "seconds_per_node", SECONDS_PER_NODE))
    return 1e-9 * sum(_ROWS_PER_NODE[each.level] * _nanoseconds(each) for each in scorer.operations)


def _nanoseconds(operation: ops.Operation) -> float:
    """For one row."""
    if isinstance(operation, ops.Affine):
        return sum(0.05 * weight.size + 2 * operation.width for weight in operation.weights) + 5
    return (3 if isinstance(operation, ops.Rowwise) else 6) * operation.width + 10


def batch_nodes(scorer: Scorer) -> int:
    """Enough to spread the cost of a call, and few enough that the clock is heeded."""
    if (wanted := getattr(_inner(scorer), "batch_nodes", None)) is not None:
        return int(wanted)
    most = min(BATCH_NODES, BATCH_SECONDS / seconds_per_node(scorer))
    if isinstance(scorer, Network):
        most = min(most, max(FEWEST_NODES, NETWORK_BATCH_NUMBERS / max(each.width for each in scorer.operations)))
    return int(most)


def objectives(problem: Problem, scorer: Scorer, batch: Batch, floors: Floats) -> Floats:
    """A row for each goal and a column for each graph. Values that are not above their floors may be inexact."""
    counted = any(goal.edge_cost for goal in problem.goals)
    edges = batch.edge_counts(problem.space.undirected) if counted else 0

    def values(outputs: Floats, embeddings: Floats) -> Floats:
        return np.array([goal.value(outputs, embeddings, edges) for goal in problem.goals])

    def excess(outputs: Floats, embeddings: Floats) -> Floats:
        return (values(outputs, embeddings) - floors[:, None]).max(axis=0)

    if (screen := getattr(_inner(scorer), "screen", None)) is None:
        found = values(*scorer(batch))
    else:
        found = values(*screen(scorer.encoder(batch) if isinstance(scorer, Encoded) else batch, excess))
    if np.isnan(found).any():
        raise InputError("The model gives NaN for some allowed graphs, so they cannot be ranked.")
    return found


def _inner(scorer: Scorer) -> Scorer:
    return scorer.scorer if isinstance(scorer, Encoded) else scorer
