"""Pictures of a source beside its answer, and of robustness."""

from dataclasses import dataclass
from pathlib import Path

from gnnx.report import charts, near_words, pictures, words
from gnnx.report.marks import ADDED, CHANGED, REMOVED, Marks
from gnnx.report.scene import Scene, colour, scene
from gnnx.report.text import counted
from gnnx.results.models import Explanation, Result

COLOURS = {"add": ADDED, "remove": REMOVED, "retype": CHANGED}
DRAWN_NODES = 4000  # in all the sources that a page draws


@dataclass(frozen=True)
class View:
    scene: Scene
    title: str
    detail: str


def views(entry: Explanation, name: str) -> list[View]:
    """The source and its answer with the changes marked, and the map of single edits. All have one layout."""
    origin, graph, reached = entry.origin, entry.graph, f"{name} {words.figure(entry, name, entry.objective)}"
    if origin is None:
        return [View(scene(graph), "the molecule", reached)] if graph else []
    before = scene(origin.graph, _marks(entry, {node: node for node in range(origin.graph.nodes)}, is_source=True))
    shown = [View(before, "the source", near_words.source_caption(entry, name))]
    if graph is not None and entry.edits:
        place = {number: node for node, number in enumerate(origin.node_map)}
        pinned = {node: before.points[number] for number, node in place.items() if number < origin.graph.nodes}
        after = scene(graph, _marks(entry, place, is_source=False), pinned)
        shown.append(View(after, f"after {counted(entry.edits, 'edit')}", reached))
    if entry.rank == 1 and (caption := near_words.map_caption(entry)):
        shades = Marks.shaded({node: move for node, move in enumerate(origin.single_edits) if move is not None})
        shaded = scene(origin.graph, shades, dict(enumerate(before.points)))
        shown.append(View(shaded, "gain from one edit", caption))
    return shown


def _marks(entry: Explanation, place: dict[int, int], is_source: bool) -> Marks:
    """`place` gives the picture's node for each number in the changes. What is yet to be added is not on the source."""
    nodes, edges = {}, {}
    for change in entry.changes or ():
        tone, here = COLOURS[change.kind.partition("-")[0]], [place[n] for n in change.nodes if n in place]
        if len(here) < len(change.nodes) or (is_source and tone == ADDED):
            continue
        if len(here) == 2:
            edges[here[0], here[1]] = tone
        if change.kind in ("retype", "add-node", "remove-node"):
            nodes[here[-1]] = tone
    return Marks(nodes, edges)


def cards(result: Result) -> near_words.Selection:
    """Fewer are drawn where the graphs are large."""
    largest = max(entry.nodes for entry in result.explanations)
    return near_words.selection(result, max(4, min(near_words.CARDS, DRAWN_NODES // max(largest, 1))))


def curve(result: Result) -> list[charts.Chart]:
    """The true share lies between the two lines, which are one where nothing is undecided."""
    points = result.robustness
    edits = [point.edits for point in points]
    series = [charts.Series("proved robust", colour(0), "line", edits, [100 * p.robust / p.sources for p in points])]
    if any(point.undecided for point in points):
        shares = [100 - 100 * point.flipped / point.sources for point in points]
        series.append(charts.Series("no flip found", colour(1), "line", edits, shares))
    return charts.chart("edits", "% of the sources", series)


def save_picture(path: Path, entry: Explanation, name: str, cautions: list[str]) -> None:
    panels = [pictures.Panel(view.scene, view.title, view.detail) for view in views(entry, name)]
    subtitle = f"{near_words.changes(entry)} · {words.standing(entry, name)}"
    pictures.save(path, near_words.heading(entry), subtitle, panels, cautions)
