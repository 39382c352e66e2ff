"""A finished result in the terminal. Users' text only ever goes into `Text`, which reads no markup."""

from collections import Counter

from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from gnnx.report import near_words, sketch, tables, words
from gnnx.report.text import counted, percent, plain, spell_out_the_unwritable
from gnnx.results.graph import ResultGraph
from gnnx.results.models import Explanation, Result, ResultWarning

STYLES = {
    **dict.fromkeys(("optimal", "holds", "present", "robust"), "green"),
    **dict.fromkeys(("feasible", "undecided", "unknown"), "yellow"),
    "infeasible": "cyan",
    "violated": "bold red",
    "flipped": "magenta",
    "absent": "dim",
}
SHOWN_SKIPS = 20
SHOWN_PREDICTIONS = 20
LISTED_NODES = 16  # a larger graph gets a list of edges instead of a line for each node


def print_result(console: Console, result: Result, skipped: bool = True) -> None:
    """`skipped` lists the graphs that were left out, which a run has done already on reading them."""
    _print_overview(console, result, skipped)
    if near_words.applies(result):
        from gnnx.report.near_terminal import print_section

        print_section(console, result)
    elif result.explanations:
        _print_explanations(console, result)
    if result.stability:
        _print_stability(console, result)
    if result.substructures or result.locations:
        _print_lrp(console, result)
    _print_ending(console, result)


def print_predictions(console: Console, result: Result, skipped: bool = True) -> None:
    _print_overview(console, result, skipped)
    if result.predictions:
        console.print(rich_table(tables.predictions(result, SHOWN_PREDICTIONS)))
    if len(result.predictions) > SHOWN_PREDICTIONS:
        console.print(Text(f"The first {SHOWN_PREDICTIONS} of {len(result.predictions):,}; --json gives all.", "dim"))
    if result.predictions and result.dataset.classes:
        totals = Counter(entry.label for entry in result.predictions)
        right = Counter(entry.label for entry in result.predictions if entry.label == entry.predicted)
        console.print(Text(f"\n{right.total():,} of {totals.total():,} correct", "bold"))
        for name in filter(totals.__contains__, result.dataset.classes):
            share = percent(right[name] / totals[name])
            console.print(Text(f"  {plain(name)}: {right[name]:,} of {totals[name]:,} ({share})"))
    _print_ending(console, result)


def _print_overview(console: Console, result: Result, with_skipped: bool) -> None:
    spell_out_the_unwritable(console.file)
    data = result.dataset
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(
        "Dataset", Text.assemble((f"{plain(data.name)}: " if data.name else "", "bold"), words.dataset(result))
    )
    for skipped in data.skipped_graphs[: SHOWN_SKIPS * with_skipped]:
        grid.add_row("Skipped", Text(plain(f"{skipped.place}: {skipped.cause}")))
    if with_skipped and len(data.skipped_graphs) > SHOWN_SKIPS:
        grid.add_row("Skipped", f"and {len(data.skipped_graphs) - SHOWN_SKIPS:,} more, listed in the JSON result")
    for model in result.models or [result.model]:
        if model.parameters is None:
            continue
        said = [counted(model.parameters, "parameter"), *(f"{name} {value}" for name, value in words.scores(model))]
        grid.add_row(f"Seed {model.seed}" if result.models else "Model", Text(", ".join(said)))
    if tracing := words.tracing(result.model):
        grid.add_row("Module", Text(tracing))
    console.print(grid)
    for warning in words.model_warnings(result):
        console.print(warning_line(warning))


def _print_explanations(console: Console, result: Result) -> None:
    console.print(rich_table(tables.explanations(result)))
    console.print(Text(words.definition(result.objective), "dim"))
    if more := words.ranks_shown(result):
        console.print(Text(more, "dim"))
    for entry in (entry for entry in result.explanations if entry.rank <= words.SHOWN_RANKS):
        print_heading(console, words.heading(entry))
        console.print(Padding(Group(*_explanation(console, entry, result)), (0, 0, 0, 2), expand=False))


def _explanation(console: Console, entry: Explanation, result: Result) -> list[RenderableType]:
    said: list[RenderableType] = []
    if entry.graph:
        smiles = f"SMILES {words.brief(entry.graph)}" if entry.graph.is_compound else ""
        said += [Text.assemble(words.describe(entry.graph), "   ", (smiles, "bold")), graph_lines(console, entry.graph)]
    said.append(Text(words.proof(entry, words.quantity(result.objective)), STYLES[entry.status]))
    said += [Text(caveat, "yellow") for caveat in words.caveats(result.model)]
    said += [Text(sentence) for sentence in words.findings(entry)]
    if entry.best_real:
        said += [
            Text(f"{words.best_real(entry)}:"),
            rich_table(tables.best_real(entry, words.quantity(result.objective))),
        ]
    said += map(warning_line, entry.warnings)
    return [*said, Text(words.verdict(entry), STYLES[entry.verdict])] if entry.verdict else said


def warning_line(warning: ResultWarning) -> Text:
    return Text.assemble((f"Warning, {plain(warning.code)}: ", "bold yellow"), plain(warning.message))


def graph_lines(console: Console, graph: ResultGraph) -> RenderableType:
    """A sketch, if one fits, and the edges. Where they have types, a list of them is shorter than a line a node."""
    small = graph.node_types is None or (graph.nodes <= LISTED_NODES and not graph.edge_types)
    room = console.width - (34 if small else 6)
    drawing = None if console.options.ascii_only else sketch.sketch(graph, room)
    listed = sketch.listing(graph) if small else sketch.edge_list(graph)
    if drawing is None:
        return Padding(listed, (1, 2), expand=False)
    if not small:
        return Padding(Group(drawing, Text(), listed), (1, 2), expand=False)
    grid = Table.grid(padding=(0, 5))
    grid.add_column(no_wrap=True)
    grid.add_row(drawing, listed)
    return Padding(grid, (1, 2), expand=False)


def _print_stability(console: Console, result: Result) -> None:
    print_heading(console, "Stability over seeds")
    for size in result.stability:
        console.print(Text(words.recurrence(size)))
        console.print(rich_table(tables.stability(size, words.quantity(result.objective))))


def _print_lrp(console: Console, result: Result) -> None:
    for target, entries in tables.by_target(result).items():
        whose = "" if target is None else f" of {plain(target)}"
        print_heading(console, f"Substructures{whose}" + " (estimated)" * result.estimated)
        console.print(rich_table(tables.substructures(entries)))
        if order := tables.support_order(entries):
            console.print(Text(order, "dim"))
    for location in result.locations:
        print_heading(console, words.located(location))
        if mistake := words.mistake(location):
            console.print(Text(mistake, "yellow"))
        if location.misleading:
            console.print(rich_table(tables.parts(location, result.dataset.classes, misleading=True)))
            console.print(Text(words.FOR_THE_LABEL))
        console.print(rich_table(tables.parts(location, result.dataset.classes)))
    console.print(Text(words.lrp_legend(result), "dim"))
    if result.estimated:
        console.print(Text(words.ESTIMATED, "yellow"))


def _print_ending(console: Console, result: Result) -> None:
    lines = [Text(words.SKELETONS, "dim")] if words.has_skeletons(result) else []
    if result.explanations:
        lines.append(Text(near_words.tally(result), "bold"))
    for check in result.checks:
        lines.append(Text.assemble((f"{check.name} {check.verdict}: ", STYLES[check.verdict]), plain(check.message)))
    if result.expect:
        lines.append(Text(words.overall_verdict(result), STYLES[result.expect]))
    if result.interrupted:
        lines.append(Text(words.INTERRUPTED, "yellow"))
    if lines:
        console.print(Text(), *lines, sep="\n")
    if result.run_folder:
        console.print(Text.assemble(("Run folder: ", "dim"), plain(result.run_folder)), soft_wrap=True)


def print_heading(console: Console, title: str) -> None:
    console.print()
    fits = Text(title).cell_len + 4 < console.width
    console.print(Rule(Text(title, "bold"), align="left", style="dim") if fits else Text(title, "bold"))


def rich_table(columns: list[tables.Column]) -> Table:
    """In a narrow terminal cells fold, so that no digit is ever cut off."""
    table = Table(box=box.SIMPLE_HEAD, header_style="bold", pad_edge=False, collapse_padding=True)
    for column in columns:
        table.add_column(Text(column.name), justify="right" if column.kind == "number" else "left", overflow="fold")
    for row in tables.rows(columns):
        table.add_row(*(Text(cell, STYLES.get(cell, "") if kind == "state" else "") for cell, kind in row))
    return table
