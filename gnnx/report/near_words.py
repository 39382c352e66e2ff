"""What the terminal and the page say of sources, their edits and scaffolds."""

from collections import Counter
from dataclasses import dataclass

from gnnx.report import words
from gnnx.report.tables import Column
from gnnx.report.text import UNKNOWN, clip, counted, duration, number, percent, plain
from gnnx.results.models import Explanation, Result
from gnnx.results.near import Change

CARDS = 24  # the most entries that are drawn
ROWS = 500  # and that have a row in the page's table


@dataclass(frozen=True)
class Selection:
    """Some of a result's entries, each with its number there, and a sentence on those left out."""

    entries: list[tuple[int, Explanation]]
    remark: str


def is_derived(entry: Explanation) -> bool:
    return entry.origin is not None or entry.changes is not None


def applies(result: Result) -> bool:
    return any(map(is_derived, result.explanations))


def selection(result: Result, most: int) -> Selection:
    """All if they fit. Otherwise counterexamples come first, the smallest first, and then what is undecided."""
    entries = list(enumerate(result.explanations))
    if len(entries) <= most:
        return Selection(entries, "")
    entries.sort(key=lambda pair: _urgency(pair[1]))
    order = "the smallest flips first" if any(entry.flipped for _, entry in entries) else "the best first"
    return Selection(entries[:most], f"Here are {most} of the {len(entries):,} answers, {order}. result.json has all.")


def _urgency(entry: Explanation) -> tuple[float, ...]:
    if entry.origin is None:
        return (entry.rank,)
    undecided, value = entry.origin.robust_to != entry.origin.budget, entry.objective or 0.0
    return entry.rank, not entry.flipped, not undecided, (entry.edits or 0) * bool(entry.flipped), -value


def title(result: Result) -> str:
    if result.explanations[0].origin is None:
        return "The best ways to fill the scaffold"
    return f"What would change the model's mind about {'a molecule' if words.has_compounds(result) else 'a graph'}"


def definition(result: Result) -> str:
    if result.objective.kind != "margin" or result.explanations[0].origin is None:
        return words.definition(result.objective)
    return f"{words.definition(result.objective)} Above 0, the model answers the target: the source is flipped."


def source_name(entry: Explanation) -> str:
    if entry.origin is None:
        return "the scaffold"
    graph = entry.origin.graph
    if entry.source is None:
        return (
            clip(words.brief(graph), 60) if graph.is_compound else f"the given graph of {counted(graph.nodes, 'node')}"
        )
    name = f"{'molecule' if graph.is_compound else 'graph'} {entry.source}"
    return f"{name} ({clip(plain(entry.origin.name), 40)})" if entry.origin.name else name


def heading(entry: Explanation) -> str:
    extras = [f"rank {entry.rank}"] * (entry.rank > 1) + [f"seed {entry.seed}"] * (entry.seed is not None)
    if entry.origin is None:
        return ", ".join([f"for {plain(entry.target)}, rank {entry.rank}", *extras[entry.rank > 1 :]])
    return ", ".join([f"{source_name(entry)}, towards {plain(entry.target)}", *extras])


def change(made: Change) -> str:
    before, after, pair = plain(made.before or ""), plain(made.after or ""), "-".join(map(str, made.nodes))
    said = {
        "add-edge": f"add {after} edge {pair}",
        "remove-edge": f"remove {before} edge {pair}",
        "retype": f"retype {before} {pair} as {after}",
        "add-node": f"add {after} at atom {pair.partition('-')[0]}",
        "remove-node": f"remove {before} {pair}",
        "retype-edge": f"make {before} bond {pair} {after}",
        "substitute": f"{after} at place {made.place}",
    }
    return " ".join(said[made.kind].split())


def changes(entry: Explanation) -> str:
    return "; ".join(map(change, entry.changes or ())) or ("none" if entry.graph else UNKNOWN)


def outcome(entry: Explanation) -> str:
    """A word for the source."""
    origin = entry.origin
    if origin is None:
        return UNKNOWN
    return "flipped" if origin.flips_at is not None else "robust" if origin.robust_to == origin.budget else "undecided"


def flip_claim(entry: Explanation) -> str:
    """What is known of the smallest flip, where there are classes to flip between."""
    origin = entry.origin
    if origin is None or origin.predicted is None or entry.rank > 1:
        return ""
    target, safe = plain(entry.target), origin.robust_to
    if origin.flips_at is None and safe is not None:
        proved = f"Proved: no allowed graph within {counted(safe, 'edit')} is flipped."
        return proved if safe == origin.budget else f"{proved} Whether one within {origin.budget} is, is not known."
    if origin.flips_at is None:
        return ""
    if origin.flips_at == 0:
        return f"The source itself is above 0 for {target}."
    found = f"It takes {counted(origin.flips_at, 'edit')} to flip it"
    if safe == origin.flips_at - 1:
        return f"{found}, and it is proved that no fewer do."
    return f"{found}, or fewer" + ("." if safe is None else f", but more than {safe}.")


def proof(entry: Explanation, name: str) -> str:
    """What was proved of the best value. An assertion that ended the search early needs no apology."""
    aside = "" if entry.rank == 1 else f", apart from the {counted(entry.rank - 1, 'graph')} ranked above"
    scope = "molecule on this scaffold"
    if entry.origin is not None:
        scope = f"graph within {counted(entry.origin.searched, 'edit')}"
    if entry.status == "optimal":
        better = "lower" if name == "prediction" and entry.target == "lowest" else "higher"
        return f"Proved: no allowed {scope} has a {better} {name}{aside}. That holds {words.within(entry)}."
    if entry.status == "infeasible":
        return f"Proved: the constraints leave no {scope}{aside}."
    return words.stop(entry) if entry.stopped == "expect" else words.proof(entry, name)


def summary(result: Result) -> str:
    if not result.robustness or not result.dataset.classes or (last := result.robustness[-1]).sources < 2:
        return ""
    said = f"Within {counted(last.edits, 'edit')}, {last.robust:,} of {last.sources:,} sources"
    said += f" ({percent(last.robust / last.sources)}) are proved robust, and {last.flipped:,} can be flipped."
    return said + f" {last.undecided:,} are undecided." * bool(last.undecided)


def tally(result: Result) -> str:
    """One line on all the answers. Where each stopped at its verdict, the verdicts say more than the statuses."""
    if not applies(result) or all(entry.stopped != "expect" for entry in result.explanations):
        return words.tally(result)
    verdicts = Counter(entry.verdict for entry in result.explanations)
    return (
        f"{counted(verdicts.total(), 'verdict')}: {', '.join(f'{count:,} {name}' for name, count in verdicts.items())}."
    )


def robustness_table(result: Result) -> list[Column]:
    points = result.robustness
    return [
        Column("edits", [str(point.edits) for point in points]),
        Column("proved robust", [f"{point.robust:,}" for point in points]),
        Column("share", [percent(point.robust / point.sources) for point in points]),
        Column("flipped", [f"{point.flipped:,}" for point in points]),
        Column("undecided", [f"{point.undecided:,}" for point in points]),
    ]


def table(result: Result, shown: Selection) -> list[Column]:
    entries, name = [entry for _, entry in shown.entries], words.quantity(result.objective)
    near = result.explanations[0].origin is not None
    optional = [
        (near, Column("source", [source_name(e) for e in entries], "text")),
        (True, Column("target", [plain(e.target) for e in entries], "text")),
        (any(e.rank > 1 for e in entries), Column("rank", [str(e.rank) for e in entries])),
        (any(e.seed is not None for e in entries), Column("seed", [str(e.seed) for e in entries])),
        (near and bool(result.dataset.classes), Column("outcome", [outcome(e) for e in entries], "state")),
        (near, Column("edits", [UNKNOWN if e.edits is None else str(e.edits) for e in entries])),
        (not near, Column("substituents", [changes(e) for e in entries], "text")),
        (True, Column(name, [words.figure(e, name, e.objective) for e in entries])),
        (True, Column("bound", [words.figure(e, name, e.bound) for e in entries])),
        (True, Column("status", [e.status for e in entries], "state")),
        (True, Column("time", [duration(e.seconds) for e in entries])),
        (any(e.verdict for e in entries), Column("expect", [e.verdict or UNKNOWN for e in entries], "state")),
    ]
    return [column for wanted, column in optional if wanted]


def source_caption(entry: Explanation, name: str) -> str:
    assert entry.origin is not None
    called = f"called {plain(entry.origin.predicted)}, " if entry.origin.predicted else ""
    return f"{called}{name} {words.figure(entry, name, entry.origin.objective)}"


def map_caption(entry: Explanation) -> str:
    """The range of the map, and its best node."""
    moves = {n: move for n, move in enumerate(entry.origin.single_edits if entry.origin else ()) if move is not None}
    if not moves:
        return ""
    best = max(moves, key=moves.__getitem__)
    return f"{number(min(moves.values()))} to {number(moves[best])}, most at node {best}"
