"""What `gnnx check` prints."""

from collections import Counter

from rich.console import Console
from rich.text import Text

from gnnx.report.text import counted, plain
from gnnx.results.check import CheckResult

STYLES = {"confirmed": "green", "contradicted": "bold red", "undecided": "yellow"}
MOST_CONFIRMED = 20  # lines for each route; the other findings are all listed


def print_check(console: Console, checked: CheckResult) -> None:
    for route in dict.fromkeys(answer.route for answer in checked.answers):
        console.print(Text.assemble(("Route: ", "bold"), route, "."))
        answers = [answer for answer in checked.answers if answer.route == route]
        for place, answer in enumerate(answers):
            if answer.finding != "confirmed" or place < MOST_CONFIRMED:
                finding = f"  {answer.finding:<13}", STYLES[answer.finding]
                console.print(Text.assemble(finding, plain(answer.answer), answer.detail and f". {answer.detail}"))
    findings = Counter(answer.finding for answer in checked.answers)
    totals = ", ".join(f"{count:,} {finding}" for finding, count in findings.items())
    console.print(Text(f"{counted(len(checked.answers), 'answer')}: {totals}."))
