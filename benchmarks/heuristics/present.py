"""The outcomes as Markdown tables and one picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.heuristics.cases import Case, proved
from benchmarks.heuristics.measure import METHODS, Outcome
from benchmarks.markdown import table
from gnnx.graphs.graph import Graph
from gnnx.report import pictures
from gnnx.report.scene import LEAST_VIEW, Scene, scene
from gnnx.results.graph import ResultGraph

Results = dict[Case, dict[str, Outcome]]
COLUMNS = ("Class", "Method", "Nodes", "Margin", "Share", "Range", "Optimal", "Distinct", "Any size", "Seconds")


def summary(results: Results) -> str:
    """Each method over the cases that all of them answer."""
    common = {case: outcomes for case, outcomes in results.items() if len(outcomes) == len(METHODS)}
    header = ("Method", "Share", "Optimal", "In the class", "Any size", "Seconds")
    return table(header, (_summary(method, common) for method in METHODS))


def tables(results: Results) -> str:
    """The summary, then a table for each network."""
    parts = [summary(results)]
    for name, nodes in dict.fromkeys((case.network_name, case.nodes) for case in results):
        rows = [row for case in results if case.network_name == name for row in _rows(case, results[case])]
        parts += [f"### {name}, up to {nodes} nodes", table(COLUMNS, rows)]
    return "\n\n".join(parts)


def _summary(method: str, results: Results) -> list[str]:
    scores = [score for outcomes in results.values() for score in outcomes[method].scores]
    return [
        method,
        f"{np.mean([score.share for score in scores]):.0%}",
        f"{sum(score.optimal for score in scores)} of {len(scores)}",
        f"{sum(score.margin > 0 for score in scores)} of {len(scores)}",
        f"{np.mean([_any_size(case, outcomes[method]) for case, outcomes in results.items()]):.0%}",
        f"{np.mean([outcomes[method].seconds for outcomes in results.values()]):.2f}",
    ]


def _rows(case: Case, outcomes: dict[str, Outcome]) -> list[list[str]]:
    optimum = case.margin(proved(case, case.nodes))
    rows = [[f"**{case.target}**", "Proved", str(case.nodes), f"{optimum:.2f}", *[""] * (len(COLUMNS) - 4)]]
    for method, outcome in outcomes.items():
        shares = np.array([score.share for score in outcome.scores])
        rows.append(
            [
                "",
                method,
                _span([score.graph.nodes for score in outcome.scores]),
                f"{np.mean([score.margin for score in outcome.scores]):.2f}",
                f"{shares.mean():.0%} ± {100 * shares.std():.0f}",
                _span([round(100 * share) for share in shares]) + "%",
                f"{sum(score.optimal for score in outcome.scores)} of {len(shares)}",
                str(outcome.distinct),
                f"{_any_size(case, outcome):.0%}",
                f"{outcome.seconds:.2f}",
            ]
        )
    return rows


def _any_size(case: Case, outcome: Outcome) -> float:
    return float(np.mean([max(score.margin, 0) for score in outcome.scores])) / case.ceiling


def _span(values: Sequence[int]) -> str:
    return "–".join(map(str, sorted({min(values), max(values)})))


def picture(results: Results, path: Path) -> None:
    """A row for each case: the proved graph at the size limit, then each method's typical graph."""
    panels = []
    for case, outcomes in results.items():
        best = proved(case, case.nodes)
        panels.append(_panel(case, best, f"Proved: {case.target}", f"{case.network_name}, {case.margin(best):.2f}"))
        for method, outcome in outcomes.items():
            score = outcome.typical
            panels.append(_panel(case, score.graph, method, f"{score.margin:.2f}, {score.share:.0%} at its size"))
        panels += [pictures.Panel(Scene(0, LEAST_VIEW * (1 + 1j)))] * (len(METHODS) - len(outcomes))
    subtitle = "Each method's median seed, with its margin and its share of the proved optimum"
    pictures.save(path, "Proved graphs and the heuristics' graphs", subtitle, panels)


def _panel(case: Case, graph: Graph, title: str, detail: str) -> pictures.Panel:
    return pictures.Panel(scene(ResultGraph.from_graph(graph, case.atoms)), title, detail)
