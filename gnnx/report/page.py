"""report.html: one file with no script, and nothing to fetch."""

from functools import cache
from typing import Any

import jinja2

from gnnx.report import charts, marks, near, near_words, tables, text, words
from gnnx.report.depiction import UNIT
from gnnx.report.layout import Points
from gnnx.report.scene import RADIUS, ZOOM_ABOVE, part_scene, scene
from gnnx.results.models import Evidence, Explanation, Result

SHOWN_SKIPS = 200
SHOWN_PREDICTIONS = 20


def render(result: Result, evidence: Evidence, spec_text: str) -> str:
    """The page. Every value that a template writes is escaped."""
    plots = {"logit_charts": charts.logits(result, evidence), "training_charts": charts.training(evidence)}
    return template("page.html.j2").render(evidence=evidence, spec_text=spec_text, **plots, **context(result))


def context(result: Result) -> dict[str, Any]:
    """What the templates of a result's answers read."""
    targets: dict[str, list[tuple[int, Explanation]]] = {}
    for number, entry in enumerate(result.explanations):
        if entry.rank <= words.SHOWN_RANKS:
            targets.setdefault(entry.target, []).append((number, entry))
    return {"result": result, "targets": targets, "quantity": words.quantity(result.objective)}


def template(name: str) -> jinja2.Template:
    return _templates().get_template(name)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gnnx.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        charts=charts, tables=tables, words=words, marks=marks, scene=scene, part_scene=part_scene
    )
    environment.globals.update(near=near, near_words=near_words, RADIUS=RADIUS, ZOOM_ABOVE=ZOOM_ABOVE, UNIT=UNIT)
    environment.globals.update(SHOWN_SKIPS=SHOWN_SKIPS, SHOWN_PREDICTIONS=SHOWN_PREDICTIONS)
    for helper in (text.plain, text.number, text.counted, text.label, _svg_path, _pixels):
        environment.filters[helper.__name__.lstrip("_")] = helper
    return environment


def _pixels(length: float) -> int:
    """Scenes are written a hundred times larger, as browsers set very small type badly."""
    return round(100 * length)


def _svg_path(lines: list[Points]) -> str:
    return "".join("M" + " ".join(f"{_pixels(z.real)} {_pixels(z.imag)}" for z in line.tolist()) for line in lines)
