"""Resolves `explain.graph` against a dataset: names become indices, and rules become numbers."""

from collections.abc import Sequence
from typing import Literal

from gnnx.data.dataset import Dataset
from gnnx.data.smiles import parse_pattern
from gnnx.errors import Key, SpecError
from gnnx.graphs.isomorphism import Pattern
from gnnx.graphs.space import GraphSpace
from gnnx.graphs.valence import VALENCE
from gnnx.results.folder import RunFolder
from gnnx.results.graph import ResultGraph
from gnnx.runner.encoding import Encoding
from gnnx.spec.checks.graph import GRAPH, UNTYPED
from gnnx.spec.graph import GraphPattern, GraphSpec, RunPattern, SmartsPattern
from gnnx.spec.wording import shown, suggestion

Types = Sequence[str] | None


def index_of(what: str, name: str, names: Sequence[str], key: Key) -> int:
    if name not in names:
        raise SpecError(f"unknown {what} {shown(name)}; {suggestion(name, names)}", key)
    return names.index(name)


def space_of(graph: GraphSpec, encoding: Encoding, nodes: int) -> GraphSpace:
    """The allowed graphs of one size."""
    dataset, types = encoding.dataset, encoding.node_types
    for group in ("max_degree", "counts"):
        for name in getattr(graph, group):
            if (group, name) != ("max_degree", "default"):
                _type_index(name, types, (*GRAPH, group, name))
    capped = graph.max_degree or encoding.most_degree is not None
    caps = [(nodes, encoding.most_degree, _cap(graph, dataset, name)) for name in types or [None]] if capped else []
    counts = [graph.counts.get(name) for name in types or ()] if graph.counts else []
    require, forbid = (
        tuple(_pattern(given, types, (*GRAPH, group, place)) for place, given in subgraphs(graph, group))
        for group in ("require", "forbid")
    )
    return GraphSpace(
        nodes,
        encoding.features,
        undirected=graph.undirected,
        connected=graph.connected,
        self_loops=graph.self_loops,
        max_degree=tuple(min(cap for cap in each if cap is not None) for each in caps),
        min_edges=graph.edges.min,
        max_edges=graph.edges.max,
        counts=tuple((c.min, nodes if c.max is None else min(c.max, nodes)) if c else (0, nodes) for c in counts),
        require=require,
        forbid=forbid,
        edge_labels=len(encoding.edge_names),
        constraints=encoding.vocabulary.constraints,
    )


def subgraphs(graph: GraphSpec, group: str) -> list[tuple[int, str | GraphPattern | RunPattern]]:
    """The patterns of `require` or `forbid` that are not SMARTS, each with its place in the spec."""
    return [(place, given) for place, given in enumerate(getattr(graph, group)) if not isinstance(given, SmartsPattern)]


def substructure_of(given: RunPattern, key: Key) -> ResultGraph:
    """The graph that an LRP run ranked there."""
    ranked = RunFolder.open(given.run).read_result().substructures
    if not ranked:
        raise SpecError(f"{given.run} has no substructures: it is not a finished LRP run", (*key, "run"))
    targets = list(dict.fromkeys(entry.target for entry in ranked if entry.target is not None))
    if given.target is not None:
        index_of("class", given.target, targets, (*key, "target"))
    elif len(targets) > 1:
        raise SpecError(f"give the target whose ranking to read: {', '.join(targets)}", key)
    ranked = [entry for entry in ranked if given.target in (None, entry.target)]
    for entry in ranked:
        if entry.rank == given.rank:
            return entry.graph
    raise SpecError(f"{given.run} ranks only {len(ranked)} substructures for this target", (*key, "rank"))


def _type_index(name: str, types: Types, key: Key) -> int:
    if types is None:
        raise SpecError(f"{shown(name)} {UNTYPED}", key)
    return index_of("node type", name, types, key)


def _cap(graph: GraphSpec, dataset: Dataset, name: str | None) -> int | None:
    """The cap of one type, or of every node if `name` is None."""
    entry = name if name in graph.max_degree else "default"
    rule: int | Literal["valence", "observed"] | None = graph.max_degree.get(entry)
    key = (*GRAPH, "max_degree", entry)
    if rule == "observed":
        kind = dataset.types == (dataset.node_types or ()).index(name) if name is not None else slice(None)
        return int(dataset.degrees[kind].max(initial=0))
    if rule == "valence":
        if name is None:
            raise SpecError(f"valence {UNTYPED}", key)
        if name not in VALENCE:
            example = f"{{default: valence, {shown(name)}: 4}}"
            raise SpecError(f"no valence is known for {shown(name)}; give a cap, as {example}", key)
        return VALENCE[name]
    return rule


def _pattern(given: str | GraphPattern | RunPattern, types: Types, key: Key) -> Pattern:
    names: Sequence[str] | None
    edges: Sequence[Sequence[int]]
    if isinstance(given, str):
        try:
            names, edges = parse_pattern(given)
        except ValueError as error:
            raise SpecError(str(error), key) from error
        size = len(names)
    elif isinstance(given, GraphPattern):
        names, edges, size = given.node_types, given.edges, given.size
    else:
        graph = substructure_of(given, key)
        names, edges, size = graph.node_types, graph.edges, graph.nodes
    if any(u == v for u, v in edges):
        raise SpecError("a pattern cannot hold a loop", key)
    if names is None and len(types or ()) > 1:
        raise SpecError("this pattern needs node_types, since the graphs have them", key)
    indices = (0,) * size if names is None else tuple(_type_index(name, types, key) for name in names)
    return Pattern(indices, tuple(sorted({(min(edge), max(edge)) for edge in edges})))
