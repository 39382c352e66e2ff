"""What a result means, in plain words. The terminal and the page both say these, so they cannot disagree."""

from collections import Counter

import rustworkx as rx

from gnnx.graphs import chemistry
from gnnx.report.layout import skeleton
from gnnx.report.text import clip, counted, label, number, percent, plain
from gnnx.results.graph import ResultGraph
from gnnx.results.models import (
    Explanation,
    Location,
    ModelInfo,
    Objective,
    Outcome,
    RealMargins,
    Result,
    ResultWarning,
    Stability,
    Status,
    Stop,
)

SHOWN_RANKS = 10  # of each target and size; the rest have a row in the table and a GraphML file
TOLERANCE = 1e-4  # relative, for an answer that does not give its own

INTERRUPTED = "This run was interrupted. What had been found by then is kept."
SKELETONS = "A skeleton shows which atoms are bonded, and not how: it is no one compound, and ~ stands for any bond."
ESTIMATED = "Paths were sampled, so every figure for a substructure or a part is an estimate."
UNLIKE = "out of distribution: unlike the real graphs"
UNCHECKED = (
    "These weights were never checked against expect.logits, so this is about the network that the spec declares, "
    "which may not be the one you trained."
)
FOR_THE_LABEL = "These parts spoke most for its label:"
STOPS: dict[Stop, str] = {
    "time-limit": "The time limit stopped it.",
    "expect": "It stopped because the verdict of expect was known.",
    "gap": "It stopped because solver.gap was met.",
    "interrupt": "It was interrupted.",
    "doubt": "It stopped on a doubt.",
}
VERDICTS = {
    "holds": "The expectation holds.",
    "violated": "The expectation is violated.",
    "undecided": "The expectation is undecided: solving stopped before it was proved or refuted.",
}


def quantity(objective: Objective) -> str:
    """The name of what was maximised."""
    return "objective" if objective.kind == "weights" or objective.edges or objective.embedding else objective.kind


def quantity_of(entry: Explanation) -> str:
    """The same, as far as an entry tells without its result."""
    if entry.margin != entry.objective:
        return "objective"
    return "prediction" if is_regression(entry) else "margin"


def is_regression(entry: Explanation) -> bool:
    return entry.logits is not None and len(entry.logits) == 1


def signed(entry: Explanation, name: str, value: float | None) -> float | None:
    """A value of what was maximised, as it is shown: the lowest prediction is that, and not minus it."""
    return -value if value is not None and _falls(entry, name) else value


def figure(entry: Explanation, name: str, value: float | None) -> str:
    return number(signed(entry, name, value))


def _falls(entry: Explanation, name: str) -> bool:
    return name == "prediction" and entry.target == "lowest"


def tolerance(entry: Explanation | Outcome) -> float:
    """By how much another graph might yet beat one that is proved optimal."""
    return getattr(entry, "tolerance", None) or TOLERANCE * max(1.0, abs(entry.objective or 0))


def within(*entries: Explanation | Outcome) -> str:
    return f"to within {max(map(tolerance, entries)):.3g}"


def definition(objective: Objective) -> str:
    if objective.kind == "weights":
        terms = ", ".join(f"{plain(name)} {weight:g}" for name, weight in (objective.weights or {}).items())
        meaning = f"a weighted sum of the logits ({terms})"
    elif objective.kind == "prediction":
        if quantity(objective) == "prediction":
            return "The prediction is the model's output. In the result, the objective of lowest is minus it."
        meaning = "the prediction for highest, and minus it for lowest"
    else:
        meaning = "the target's logit" + (" minus the largest other logit" if objective.kind == "margin" else "")
    if objective.edges:
        meaning += f", less {objective.edges:g} for each edge"
    if objective.embedding:
        meaning += f", less {objective.embedding:g} times the distance to the class's mean embedding"
    return f"The {quantity(objective)} is {meaning}."


def heading(entry: Explanation) -> str:
    return f"{plain(entry.target)}, {variant(entry)}"


def variant(entry: Explanation) -> str:
    """What tells an explanation from the others of its target."""
    extras = [f"rank {entry.rank}"] * (entry.rank > 1) + [f"seed {entry.seed}"] * (entry.seed is not None)
    return ", ".join([counted(entry.nodes, "atom" if entry.graph and entry.graph.is_compound else "node"), *extras])


def proof(entry: Explanation, name: str) -> str:
    """What was proved and what was not, and why. `name` is that of the quantity maximised."""
    size = counted(entry.nodes, "node")
    space = plain(entry.coverage.space) if entry.coverage else f"graph of {size}"
    aside = "" if entry.rank == 1 else f", apart from the {counted(entry.rank - 1, 'graph')} ranked above"
    if entry.status == "optimal":
        better = "lower" if _falls(entry, name) else "higher"
        return f"Proved: no allowed {space} has a {better} {name}{aside}. That holds {within(entry)}."
    if entry.status == "infeasible":
        if entry.rank == 1:
            return " ".join(filter(None, [f"Proved: no graph of {size} meets the constraints.", stop(entry)]))
        return f"Proved: the constraints allow only {counted(entry.rank - 1, 'graph')} of {size}, up to isomorphism."
    limit = f"No {'lower' if _falls(entry, name) else 'upper'} bound was proved."
    if entry.bound is not None:
        passes = "is below" if _falls(entry, name) else "exceeds"
        limit = f"It is proved that no allowed graph's {name} {passes} {figure(entry, name, entry.bound)}{aside}."
    found = "Solving stopped with no graph in hand, though one may exist."
    if entry.status == "feasible":
        reached = figure(entry, name, entry.objective)
        found = f"Not proved optimal: this graph reaches {reached}, and a better one may exist."
    return " ".join(filter(None, [found, limit, stop(entry)]))


def stop(entry: Explanation) -> str:
    """What ended a solve that proved no optimum."""
    said = [STOPS[entry.stopped] if entry.stopped else "", plain(entry.reason or "")]
    said += [f"The space holds about {entry.space_size:.2g} graphs."] if entry.space_size else []
    return " ".join(text[0].upper() + text[1:].rstrip(".") + "." for text in said if text)


def standing(entry: Explanation, name: str) -> str:
    """The value and its proof, short enough for a picture."""
    if entry.status == "optimal":
        status = f"proved optimal {within(entry)}"
    else:
        status = "not proved" + ("" if entry.bound is None else f", bound {figure(entry, name, entry.bound)}")
    return f"{name} {figure(entry, name, entry.objective)} · {status}"


def caveats(model: ModelInfo) -> list[str]:
    """What goes beside every proof about this model."""
    return [UNCHECKED] if model.checked is False else []


def cautions(entry: Explanation, model: ModelInfo | None) -> list[str]:
    """What a picture must say, since it travels without the report."""
    codes = {warning.code for warning in entry.warnings}
    optional = [
        (is_unlike(entry), UNLIKE),
        ("not-invariant" in codes, "the module's output depends on more than the graph"),
        (model is not None and model.checked is False, "weights never checked against expect.logits"),
        (entry.graph is not None and entry.graph.is_skeleton, "skeleton: bond orders are not known"),
    ]
    return [text for wanted, text in optional if wanted]


def is_unlike(entry: Explanation) -> bool:
    return any(warning.code == "out-of-distribution" for warning in entry.warnings)


def tracing(model: ModelInfo) -> str:
    """How the user's own module was taken, and what a proof about it assumes."""
    if model.traced is None:
        return ""
    how = "The module was traced into gnnx's own operations."
    if not model.traced:
        how = f"The module is untraced, so it scored each graph itself: {plain(model.untraced or '').rstrip('.')}."
    assumed = plain(model.assumes or "")
    return f"{how} A proof assumes that {assumed[0].lower()}{assumed[1:]}" if assumed else how


def model_warnings(result: Result) -> list[ResultWarning]:
    every = [warning for model in result.models or [result.model] for warning in model.warnings]
    return list({(warning.code, warning.message): warning for warning in every}.values())


def findings(entry: Explanation) -> list[str]:
    """What else is known: how much the claim covers, ties, the real graphs, and the effect of substructures."""
    said = []
    thing = "molecule" if entry.graph and entry.graph.is_compound else "graph"
    if entry.coverage and entry.coverage.admitted is not None:
        said.append(
            f"The observed constraints admit {percent(entry.coverage.admitted)} of the real {thing}s that they were "
            f"learnt from. Nothing is proved of {thing}s outside them."
        )
    if entry.in_dataset is not None:
        said.append(f"This {thing} is {'' if entry.in_dataset else 'not '}in the dataset.")
    if entry.status == "optimal" and all(warning.code != "tie" for warning in entry.warnings):
        said.append("No other graph ties with it." if entry.tie_checked else "A tie has not been ruled out.")
    said += _beside_real_graphs(entry, thing)
    for effect in entry.substructure_effects:
        said.append(
            f"With the substructure {brief(effect.graph)}, {_outcome(effect.with_it, entry)}; "
            f"without it, {_outcome(effect.without_it, entry)}."
        )
    return said


def _beside_real_graphs(entry: Explanation, thing: str) -> list[str]:
    said, name = [], "prediction" if is_regression(entry) else "margin"
    if entry.real_margins:
        real, _ = real_range(entry)
        place = {0.0: "none", 1.0: "all"}.get(real.below, percent(real.below))
        said.append(
            f"Real {thing}s{' of this class' * (name == 'margin')} have {name}s from {number(real.min)} to "
            f"{number(real.max)} (median {number(real.median)}); {place} of them are "
            f"{'above' if _falls(entry, name) else 'below'} this one's."
        )
    if near := entry.nearest:
        said.append(
            f"The nearest real {thing} is {real_name(near.index, near.name)} ({label(near.label)}, "
            f"{describe(near.graph)}), with {name} {figure(entry, name, near.margin)}, "
            f"at distance {number(round(near.distance, 6))}."
        )
    return said


def real_range(entry: Explanation) -> tuple[RealMargins, float | None]:
    """The real graphs' margins or predictions, and this one's."""
    real = entry.real_margins
    assert real is not None
    if not (is_regression(entry) and _falls(entry, "prediction")):
        return real, entry.margin
    flipped = RealMargins(min=-real.max, median=-real.median, max=-real.min, below=real.below)
    return flipped, signed(entry, "prediction", entry.margin)


def real_name(index: int, name: str | None) -> str:
    return f"{clip(plain(name), 60)}, number {index}" if name else f"number {index}"


def best_real(entry: Explanation) -> str:
    """The heading of the real graphs that score best."""
    graphs = [real.graph for real in entry.best_real]
    thing, unit = ("molecule", "atom") if graphs[0].is_compound else ("graph", "node")
    sizes = " or ".join(map(str, sorted({graph.nodes for graph in graphs})))
    nearest = "" if sizes == str(entry.nodes) else f" (none has {entry.nodes})"
    return f"The best real {thing}{'s' * (len(graphs) > 1)} of {sizes} {unit}s{nearest}"


def ranks_shown(result: Result) -> str:
    if all(entry.rank <= SHOWN_RANKS for entry in result.explanations):
        return ""
    return f"Only the first {SHOWN_RANKS} ranks are drawn. The result and the GraphML files have them all."


def predictions_shown(result: Result, limit: int) -> str:
    return f"The first {limit} of {len(result.predictions):,}." if len(result.predictions) > limit else ""


def overall_verdict(result: Result) -> str:
    """It names the checks where they are all that was asserted."""
    assert result.expect is not None
    if result.expect == "holds" and result.explanations and not any(entry.verdict for entry in result.explanations):
        names = " and ".join(dict.fromkeys(check.name for check in result.checks))
        return f"The expectation holds. It is of the {names} alone, and says nothing of the explanations."
    return VERDICTS[result.expect]


def verdict(entry: Explanation) -> str:
    return VERDICTS[entry.verdict] if entry.verdict else ""


def tally(result: Result) -> str:
    """One line on all the explanations."""
    statuses = Counter(entry.status for entry in result.explanations)
    optimal = [entry for entry in result.explanations if entry.status == "optimal"]
    phrases: dict[Status, str] = {
        "optimal": f"proved optimal ({within(*optimal)})" if optimal else "",
        "feasible": "not proved",
        "infeasible": "proved to have no graph",
        "unknown": "stopped with no graph",
    }
    parts = [f"{statuses[status]} {phrase}" for status, phrase in phrases.items() if statuses[status]]
    return f"{counted(len(result.explanations), 'explanation')}: {', '.join(parts)}."


def recurrence(size: Stability) -> str:
    seeds = [len(group.seeds) for group in size.groups]
    if len(seeds) == 1:
        meaning = "every seed with a graph gives the same one" if seeds[0] > 1 else "only one seed gives a graph"
    elif max(seeds, default=0) > 1:
        meaning = f"{len(seeds)} different graphs; the commonest comes from {max(seeds)} of {sum(seeds)} seeds"
    else:
        meaning = "no two seeds give the same graph"
    return f"{plain(size.target)}, {counted(size.nodes, 'node')}: {meaning}."


def dataset(result: Result) -> str:
    data = result.dataset
    parts = [counted(data.graphs, "graph") if data.graphs else "no graphs"]
    parts += [f"{data.skipped:,} skipped"] * bool(data.skipped)
    parts += [counted(len(data.classes), "class", "classes") if data.classes else "regression"]
    parts += [counted(len(data.node_types), "node type")] if data.node_types else []
    parts += [counted(len(data.edge_types), "edge type")] if data.edge_types else []
    return ", ".join(parts + ([f"features from {plain(data.features)}"] if data.features else []))


def scores(model: ModelInfo) -> list[tuple[str, str]]:
    """The accuracies or errors that apply, each with its name."""
    known, kind = (model.mae, "MAE") if model.mae else (model.accuracy, "accuracy")
    if known is None:
        return []
    spread = "" if known.cv_std is None else f" +/- {number(known.cv_std)}"
    rows = [
        (f"train {kind}", known.train, ""),
        (f"test {kind}", known.test, ""),
        (f"overall {kind}", known.all, ""),
        (f"cross-validated {kind}", known.cv_mean, spread),
        ("at the best epoch (optimistic)", known.cv_best_epoch_mean, ""),
    ]
    return [(name, number(value) + suffix) for name, value, suffix in rows if value is not None]


def located(location: Location) -> str:
    output = "logits" if len(location.logits) > 1 else "prediction"
    return f"Graph {location.index}: label {label(location.label)}, {output} {', '.join(map(number, location.logits))}"


def mistake(location: Location) -> str:
    """Nothing if the model is right, or predicts a number."""
    if not isinstance(location.predicted, str) or location.predicted == location.label:
        return ""
    wrong = f"The model is wrong about this graph: it predicts {label(location.predicted)}."
    return wrong + " These parts misled it most:" * bool(location.misleading)


def lrp_legend(result: Result) -> str:
    mean_rank = "Mean rank is its place by loss within each graph, on average: lower is stronger"
    if result.model.mae:
        return f"Contribution is what a substructure adds to a prediction, on average. {mean_rank}."
    return (
        "Contrast is how much more a substructure adds to the class's score in its own graphs than in the others, "
        "with its spread over the folds. It does so by being present in the class, or by being absent from it. "
        f"{mean_rank}, but it mostly follows frequency. Support is the share of a class's graphs that hold it."
    )


def has_skeletons(result: Result) -> bool:
    return any(graph.is_skeleton for graph in result.graphs())


def has_compounds(result: Result) -> bool:
    return any(entry.graph and entry.graph.is_compound for entry in result.explanations)


def shape(graph: ResultGraph) -> str | None:
    """The name of an undirected graph's shape, if it has a common one."""
    edges, nodes = skeleton(graph), graph.nodes
    if graph.directed or len(edges) != len(graph.edges) or nodes < 3:
        return None
    whole = rx.PyGraph()
    whole.add_nodes_from(range(nodes))
    whole.add_edges_from_no_data(edges)
    degrees = sorted(whole.degree(node) for node in range(nodes))
    if not rx.is_connected(whole):
        return None
    if len(edges) == nodes - 1:
        return "path" if degrees[-1] == 2 else "star" if degrees[-1] == nodes - 1 else "tree"
    if degrees[-1] == 2:
        return "triangle" if nodes == 3 else "ring"
    if degrees[0] == nodes - 1:
        return "complete graph"
    whole.remove_node(max(range(nodes), key=whole.degree))
    return "wheel" if degrees == [3] * (nodes - 1) + [nodes - 1] and rx.is_connected(whole) else None


def describe(graph: ResultGraph) -> str:
    if graph.is_compound:
        return f"{counted(graph.nodes, 'atom')}, {counted(len(graph.edges), 'bond')}"
    size = f"{counted(graph.nodes, 'node')}, {counted(len(graph.edges), 'directed edge' if graph.directed else 'edge')}"
    invalid = graph.bonds is not None and not graph.fragment
    kinds = ["skeleton" * graph.is_skeleton, shape(graph), size, "not a valid molecule" * invalid]
    return ", ".join(filter(None, kinds))


def brief(graph: ResultGraph) -> str:
    """A small graph on one line: its SMILES, a skeleton's with ~ for each bond, or else its shape and types."""
    if graph.smiles:
        pattern = chemistry.pattern(graph.node_types or (), graph.edges) if graph.is_skeleton else None
        return pattern or plain(graph.smiles)
    link = ">" if graph.directed else "-"
    notes = [f"({plain(name)})" for name in graph.edge_types or ()]
    noted = zip(graph.edges, notes or [""] * len(graph.edges), strict=True)
    edges = " ".join(f"{u}{link}{v}{note}" for (u, v), note in noted)
    form = f"{name} of {graph.nodes}" if not notes and (name := shape(graph)) else edges or counted(graph.nodes, "node")
    return f"{form} [{' '.join(map(plain, graph.node_types))}]" if graph.node_types else form


def _outcome(outcome: Outcome, entry: Explanation) -> str:
    value, bound = (figure(entry, quantity_of(entry), each) for each in (outcome.objective, outcome.bound))
    if outcome.status == "infeasible":
        return "no graph is allowed"
    if outcome.status == "optimal":
        return f"the best is {value} (proved {within(outcome)})"
    found = "no graph was found" if outcome.objective is None else f"the best found is {value}"
    return found + (" (no bound)" if outcome.bound is None else f" (bound {bound})")
