"""Which constraint leaves a space with no graph."""

from collections.abc import Iterator
from dataclasses import replace

from gnnx.clock import Clock
from gnnx.engines.environments.lister import Lister
from gnnx.engines.listing.choice import is_assembled
from gnnx.graphs.environments import Environments
from gnnx.graphs.molecules import Smarts
from gnnx.graphs.rings import Rings
from gnnx.graphs.space import GraphSpace

SECONDS = 10.0


def emptied_by(space: GraphSpace) -> str | None:
    """The key of `graph` that empties an empty space, once those before it hold. The order is `environments`,
    `rings`, `max_degree`, `edges`, `counts`, `forbid`, `require`. None if that is not found out soon.
    """
    if not is_assembled(space):
        return None
    clock, steps = Clock(SECONDS), list(_steps(space))
    for (_, looser), (key, _) in zip(steps[-2::-1], steps[:0:-1], strict=True):
        if (found := _has_graph(looser, clock)) is not False:
            return key if found else None
    return steps[0][0]


def _steps(space: GraphSpace) -> Iterator[tuple[str, GraphSpace]]:
    """The space as each key that it has is added."""
    rules = space.constraints
    first = tuple(rule for rule in rules if not isinstance(rule, Rings | Smarts))
    now = GraphSpace(space.nodes, space.features, edge_labels=space.edge_labels, constraints=first)
    if space.constraint(Environments):
        yield "environments", now
    forbidden = tuple(rule for rule in rules if not (isinstance(rule, Smarts) and rule.wanted))
    changes: dict[str, dict] = {
        "rings": {"constraints": tuple(rule for rule in rules if not isinstance(rule, Smarts))},
        "max_degree": {"max_degree": space.max_degree},
        "edges": {"min_edges": space.min_edges, "max_edges": space.max_edges},
        "counts": {"counts": space.counts},
        "forbid": {"forbid": space.forbid, "constraints": forbidden},
        "require": {"require": space.require, "constraints": rules},
    }
    for key, change in changes.items():
        if (tighter := replace(now, **change)) != now:
            yield key, (now := tighter)


def _has_graph(space: GraphSpace, clock: Clock) -> bool | None:
    lister = Lister(space)
    if not lister.ready(clock):
        return None
    for batch in lister.every_batch(64):
        if clock.expired:
            return None
        if batch is not None and any(space.contains(batch.graph(index)) for index in range(len(batch))):
            return True
    return False
