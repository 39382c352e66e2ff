"""Sources and scaffolds in the terminal."""

from rich.console import Console, Group
from rich.padding import Padding
from rich.text import Text

from gnnx.report import near_words, words
from gnnx.report.terminal import STYLES, print_heading, rich_table, warning_line
from gnnx.results.models import Explanation, Result

ROWS = 20
DETAILED = 5


def print_section(console: Console, result: Result) -> None:
    shown = near_words.selection(result, ROWS)
    console.print(rich_table(near_words.table(result, shown)))
    console.print(Text(f"{near_words.definition(result)} {shown.remark}".strip(), "dim"))
    for caveat in words.caveats(result.model):
        console.print(Text(caveat, "yellow"))
    for _, entry in near_words.selection(result, DETAILED).entries:
        print_heading(console, near_words.heading(entry))
        console.print(Padding(Group(*_lines(entry, result)), (0, 0, 0, 2), expand=False))
    if summary := near_words.summary(result):
        print_heading(console, "Robustness")
        console.print(rich_table(near_words.robustness_table(result)))
        console.print(Text(summary, "bold"))


def _lines(entry: Explanation, result: Result) -> list[Text]:
    name, origin, graph, said = words.quantity(result.objective), entry.origin, entry.graph, []
    if origin is not None:
        smiles = f"{words.brief(origin.graph)}, " * origin.graph.is_compound
        said.append(Text(f"Source: {smiles}{near_words.source_caption(entry, name)}"))
    if graph is not None:
        said.append(Text(f"Changes: {near_words.changes(entry)}"))
        smiles = f"{words.brief(graph)}, " * graph.is_compound
        said.append(Text.assemble("Result: ", (smiles, "bold"), f"{name} {words.figure(entry, name, entry.objective)}"))
    if caption := near_words.map_caption(entry):
        said.append(Text(f"The best single edit at each node moves the objective {caption}."))
    said += [
        Text(line, STYLES[entry.status])
        for line in (near_words.flip_claim(entry), near_words.proof(entry, name))
        if line
    ]
    said += map(warning_line, entry.warnings)
    return [*said, Text(words.verdict(entry), STYLES[entry.verdict])] if entry.verdict else said
