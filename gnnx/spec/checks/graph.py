"""Rules of `explain.graph`."""

from collections import Counter
from collections.abc import Iterator

from gnnx.errors import Key
from gnnx.graphs.valence import VALENCE
from gnnx.spec.checks.base import Findings, misplaced, reads, unknown
from gnnx.spec.explain import GraphExplainSpec
from gnnx.spec.findings import Finding
from gnnx.spec.graph import FeaturesSpec, GraphPattern, GraphSpec
from gnnx.spec.root import Spec
from gnnx.spec.wording import shown

GRAPH = ("explain", "graph")
FEATURES = (*GRAPH, "features")
UNTYPED = "needs node types, and these nodes have none: only one-hot features give them types"


def graph_of(spec: Spec) -> GraphSpec | None:
    return spec.explain.graph if isinstance(spec.explain, GraphExplainSpec) else None


def types_of(spec: Spec, graph: GraphSpec) -> tuple[str, ...] | None:
    return spec.dataset.known_types if graph.features is None or graph.features.kind == "one-hot" else ()


def columns(bound: float | tuple[float, ...] | None) -> tuple[float, ...]:
    return () if bound is None else bound if isinstance(bound, tuple) else (bound,)


def bound_errors(features: FeaturesSpec, width: int | None) -> Findings:
    for name, bound in (("min", features.min), ("max", features.max)):
        key = (*FEATURES, name)
        if bound is not None and features.kind in ("one-hot", "constant"):
            yield misplaced(key, f"does nothing for {features.kind} features")
        elif features.kind == "binary" and not set(columns(bound)) <= {0, 1}:
            yield Finding(key, "the bounds of binary features are 0 or 1")
        elif features.kind == "integer" and not all(value.is_integer() for value in columns(bound)):
            yield Finding(key, "the bounds of integer features are whole numbers")
        elif isinstance(bound, tuple):
            width = width or len(bound)
            if len(bound) != width:
                yield Finding(key, f"has {len(bound)} bounds for {width} input column{'s' * (width > 1)}")


@reads("dataset", "explain.graph.features")
def feature_bounds(spec: Spec) -> Findings:
    graph = graph_of(spec)
    if graph is None or (features := graph.features) is None:
        return
    if errors := list(bound_errors(features, spec.dataset.known_width)):
        yield from errors
        return
    lows, highs = columns(features.min), columns(features.max)
    if lows and highs:
        for column in range(max(len(lows), len(highs))):
            low, high = lows[column % len(lows)], highs[column % len(highs)]
            if low > high:
                yield Finding(FEATURES, f"min ({low:g}) is above max ({high:g}) in column {column}")
                return
    elif features.kind in ("integer", "continuous") and not spec.dataset.has_graphs:
        yield Finding(FEATURES, f"{features.kind} features need min and max, since the dataset has no graphs")


def named_types(graph: GraphSpec) -> Iterator[tuple[str, Key, bool]]:
    """Each node type that a constraint names, its key, and whether the name is that key."""
    yield from ((name, (*GRAPH, "max_degree", name), True) for name in graph.max_degree if name != "default")
    yield from ((name, (*GRAPH, "counts", name), True) for name in graph.counts)
    for group, patterns in (("require", graph.require), ("forbid", graph.forbid)):
        for index, pattern in enumerate(patterns):
            if isinstance(pattern, GraphPattern) and pattern.node_types:
                for name in dict.fromkeys(pattern.node_types):
                    yield name, (*GRAPH, group, index, "node_types", pattern.node_types.index(name)), False


@reads("dataset", "explain.graph.features")
def type_names(spec: Spec) -> Findings:
    if (graph := graph_of(spec)) is None:
        return
    types = types_of(spec, graph)
    for name, key, at_key in named_types(graph):
        if types == ():
            yield Finding(key, f"{shown(name)} {UNTYPED}", at_key=at_key)
        else:
            yield from unknown("node type", name, types, key, at_key=at_key)


@reads("dataset", "explain.graph.features", "explain.graph.max_degree")
def valences(spec: Spec) -> Findings:
    if (graph := graph_of(spec)) is None:
        return
    types, caps = types_of(spec, graph), graph.max_degree
    for name in (name for name, cap in caps.items() if cap == "valence"):
        key = (*GRAPH, "max_degree", name)
        covered = [other for other in types or () if other not in caps] if name == "default" else [name]
        if name == "default" and types == ():
            yield Finding(key, f"valence {UNTYPED}")
        elif missing := [other for other in covered if other not in VALENCE]:
            example = f"{{default: valence, {shown(missing[0])}: 4}}"
            yield Finding(key, f"no valence is known for {', '.join(map(shown, missing))}; give a cap, as {example}")


@reads("explain.graph.nodes", "expect.status")
def contradictions(spec: Spec) -> Findings:
    """Only those that the eye can see. The engines prove the others infeasible."""
    if (graph := graph_of(spec)) is None or (spec.expect and spec.expect.status == "infeasible"):
        return
    least = sum(count.min for count in graph.counts.values())
    if graph.sizes and least > graph.sizes[-1]:
        yield Finding((*GRAPH, "counts"), f"the minimums add up to {least} nodes, but graphs have {graph.sizes[-1]}")
    for index, pattern in enumerate(graph.require):
        key = (*GRAPH, "require", index)
        if pattern in graph.forbid:
            yield Finding(key, "this pattern is both required and forbidden")
        for name, needed in Counter(pattern.node_types or () if isinstance(pattern, GraphPattern) else ()).items():
            most = graph.counts[name].max if name in graph.counts else None
            if most is not None and needed > most:
                yield Finding(key, f"holds {needed} of {shown(name)}, but counts allows at most {most}")


@reads("explain.graph.nodes", "explain.graph.near", "explain.graph.scaffold")
def sizes(spec: Spec) -> Findings:
    if (graph := graph_of(spec)) is None:
        return
    if graph.derived and graph.nodes:
        yield misplaced((*GRAPH, "nodes"), "does nothing beside near or scaffold, which decide each graph's size")
    elif not graph.derived and not graph.nodes:
        yield misplaced(GRAPH, "missing key 'nodes'; give a size, or else near or scaffold")


@reads("dataset", "explain.graph.features", "explain.graph.environments", "explain.graph.rings")
def observed(spec: Spec) -> Findings:
    if (graph := graph_of(spec)) is None:
        return
    for name, asked in (("environments", graph.environments is not None), ("rings", graph.rings == "observed")):
        if asked and not spec.dataset.has_graphs:
            yield Finding((*GRAPH, name), "is learnt from the dataset's graphs, and it has none; give dataset.path")
    continuous = spec.dataset.features == "attributes" or (graph.features and graph.features.kind == "continuous")
    if graph.environments is not None and continuous:
        yield Finding((*GRAPH, "environments"), "needs discrete labels, and these features are continuous")


CHECKS = (sizes, observed, feature_bounds, type_names, valences, contradictions)
