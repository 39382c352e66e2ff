"""The tables that the terminal and the page both show, as text."""

from dataclasses import dataclass

from gnnx.report import words
from gnnx.report.text import UNKNOWN, clip, duration, label, number, percent, plain
from gnnx.results.models import Evidence, Explanation, Location, Result, Stability, Substructure

LOGIT_COLUMNS = 4  # with more classes, a graph's logits share one cell
SHOWN_LOGITS = 30


@dataclass(frozen=True)
class Column:
    """`kind` is `text`, `number`, or `state` for a word that is coloured by its meaning."""

    name: str
    cells: list[str]
    kind: str = "number"


def rows(columns: list[Column]) -> list[list[tuple[str, str]]]:
    """Each cell with its kind, row by row."""
    return [list(row) for row in zip(*([(cell, c.kind) for cell in c.cells] for c in columns), strict=True)]


def overview(result: Result) -> list[tuple[str, str]]:
    sizes = [("graphs", result.dataset.graphs), ("parameters", result.model.parameters)]
    return [(name, f"{size:,}") for name, size in sizes if size is not None] + words.scores(result.model)


def explanations(result: Result) -> list[Column]:
    """A column is left out where it would say nothing."""
    entries, name = result.explanations, words.quantity(result.objective)
    optional = [
        (True, Column("target", [plain(e.target) for e in entries], "text")),
        (True, Column("nodes", [str(e.nodes) for e in entries])),
        (any(e.rank > 1 for e in entries), Column("rank", [str(e.rank) for e in entries])),
        (any(e.seed is not None for e in entries), Column("seed", [str(e.seed) for e in entries])),
        (True, Column("status", [e.status for e in entries], "state")),
        (any(e.stopped for e in entries), Column("stopped by", [e.stopped or UNKNOWN for e in entries], "state")),
        (True, Column(name, [words.figure(e, name, e.objective) for e in entries])),
        (True, Column("bound", [words.figure(e, name, e.bound) for e in entries])),
        (
            name != "margin" and result.objective.kind != "prediction",
            Column("margin", [number(e.margin) for e in entries]),
        ),
        (True, Column("time", [duration(e.seconds) for e in entries])),
        (True, Column("engine", [e.type for e in entries], "state")),
        (any(e.verdict for e in entries), Column("expect", [e.verdict or UNKNOWN for e in entries], "state")),
    ]
    return [column for wanted, column in optional if wanted]


def figures(entry: Explanation, name: str) -> list[tuple[str, str]]:
    """One explanation's numbers, each with its name."""
    known = [(name, words.signed(entry, name, entry.objective)), ("bound", words.signed(entry, name, entry.bound))]
    if name not in ("margin", "prediction"):
        known.append(
            ("prediction", entry.logits[0]) if entry.logits and words.is_regression(entry) else ("margin", entry.margin)
        )
    return [(key, number(value)) for key, value in known if value is not None] + [("time", duration(entry.seconds))]


def best_real(entry: Explanation, name: str) -> list[Column]:
    reals = entry.best_real
    columns = [
        Column("number", [str(real.index) for real in reals]),
        Column("name", [clip(plain(real.name or ""), 40) for real in reals], "text"),
        Column("SMILES", [words.brief(real.graph) if real.graph.is_compound else "" for real in reals], "text"),
        Column("label", [label(real.label) for real in reals], "text"),
        Column(name, [words.figure(entry, name, real.objective) for real in reals]),
    ]
    return [column for column in columns if any(column.cells)]


def stability(size: Stability, name: str) -> list[Column]:
    return [
        Column("graph", [words.brief(group.graph) for group in size.groups], "text"),
        Column("seeds", [", ".join(map(str, group.seeds)) for group in size.groups], "text"),
        Column(f"{name}s", [", ".join(map(number, group.objectives)) for group in size.groups], "text"),
    ]


def by_target(result: Result) -> dict[str | None, list[Substructure]]:
    """Each class's substructures, with those that are present in it first."""
    groups: dict[str | None, list[Substructure]] = {entry.target: [] for entry in result.substructures}
    for entry in sorted(result.substructures, key=lambda entry: (entry.evidence == "absent", entry.rank)):
        groups[entry.target].append(entry)
    return groups


def strength(entry: Substructure) -> tuple[str, str]:
    """The name and value of a substructure's main figure."""
    if entry.target is None:
        return "contribution", number(entry.mean_contribution)
    return "contrast", number(entry.contrast) + (
        "" if entry.contrast_std is None else f" +/- {number(entry.contrast_std)}"
    )


def substructures(entries: list[Substructure]) -> list[Column]:
    evidence = Column("evidence", [e.evidence or UNKNOWN for e in entries], "state")
    return [
        Column("rank", [str(e.rank) for e in entries]),
        Column("substructure", [words.brief(e.graph) for e in entries], "text"),
        *([evidence] if any(e.evidence for e in entries) else []),
        Column(strength(entries[0])[0], [strength(e)[1] for e in entries]),
        Column("mean rank", [UNKNOWN if e.mean_rank is None else f"{e.mean_rank:.2f}" for e in entries]),
        Column("support", [" / ".join(map(percent, e.support.values())) for e in entries]),
    ]


def support_order(entries: list[Substructure]) -> str:
    """Whose shares the support column lists."""
    classes = entries[0].support
    return f"Support is for {' / '.join(map(plain, classes))}." if len(classes) > 1 else ""


def parts(location: Location, classes: list[str] | None, misleading: bool = False) -> list[Column]:
    """The listed parts and the rest, whose contributions add up to the logits. Or else the misleading parts."""
    listed, rest = (location.misleading, 0) if misleading else (location.parts, 1)
    names = [f"to {plain(name)}" for name in classes or map(str, range(len(location.logits)))]
    shown = dict(enumerate(names if len(names) > 1 else ["contribution"]))
    if classes and len(classes) > LOGIT_COLUMNS:
        shown = {i: name for i, name in shown.items() if classes[i] in (location.label, location.predicted)}
    types = [plain(name) for name in location.graph.node_types or ()]
    nodes = [" ".join(_node(node, types) for node in part.nodes) for part in listed]
    shares = [part.contribution for part in listed] + [location.rest] * rest
    return [
        Column("rank", [str(part.rank) for part in listed] + [""] * rest),
        Column("nodes", nodes + ["all other parts"] * rest, "text"),
        Column("loss", [number(part.loss) for part in listed] + [""] * rest),
        *(Column(name, [number(share[index]) for share in shares]) for index, name in shown.items()),
    ]


def predictions(result: Result, limit: int) -> list[Column]:
    shown, classes = result.predictions[:limit], result.dataset.classes or []
    kind = "text" if classes else "number"
    columns = [
        Column("index", [str(p.index) for p in shown]),
        Column("name", [clip(plain(p.name or ""), 20) if len(classes) <= 2 else "" for p in shown], "text"),
        Column("label", [label(p.label) for p in shown], kind),
        Column("predicted", [label(p.predicted) if classes else f"{p.logits[0]:.6f}" for p in shown], kind),
    ]
    if len(classes) > LOGIT_COLUMNS:
        cells = [" ".join(f"{value:+.4f}" for value in p.logits[:SHOWN_LOGITS]) for p in shown]
        columns.append(
            Column("logits" if len(classes) <= SHOWN_LOGITS else f"first {SHOWN_LOGITS} logits", cells, "text")
        )
    else:
        columns += [Column(f"logit {plain(c)}", [f"{p.logits[i]:.6f}" for p in shown]) for i, c in enumerate(classes)]
    return [column for column in columns if any(column.cells)]


def classes(evidence: Evidence) -> list[Column]:
    def mean(value: float | None) -> str:
        return UNKNOWN if value is None else f"{value:.1f}"

    return [
        Column("class", [plain(row.name) for row in evidence.classes], "text"),
        Column("graphs", [f"{row.graphs:,}" for row in evidence.classes]),
        Column("mean nodes", [mean(row.mean_nodes) for row in evidence.classes]),
        Column("mean edges", [mean(row.mean_edges) for row in evidence.classes]),
    ]


def models(result: Result) -> list[Column]:
    scores = [dict(words.scores(model)) for model in result.models]
    seeds = Column("seed", [str(model.seed) for model in result.models])
    return [seeds, *(Column(name, [row.get(name, UNKNOWN) for row in scores]) for name in scores[0])]


def _node(node: int, types: list[str]) -> str:
    return f"{node}:{types[node]}" if types else str(node)
