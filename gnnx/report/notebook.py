"""Results as pictures and tables in Jupyter."""

from gnnx.report import page
from gnnx.results.graph import ResultGraph
from gnnx.results.models import Explanation, Location, Result, Substructure

KINDS: dict[type, str] = {
    Result: "result",
    Explanation: "entry",
    ResultGraph: "graph",
    Substructure: "substructure",
    Location: "location",
}


def html(record: object) -> str | None:
    """What `_repr_html_` returns: None for a record that has no picture. Its styles reach nothing outside it."""
    if (kind := KINDS.get(type(record))) is None:
        return None
    styles = page.template("page.css").render().replace(":root {", "& {").replace("\nbody {", "\n& {")
    shown = page.context(record) if isinstance(record, Result) else {kind: record}
    return page.template("notebook.html.j2").render(kind=kind, styles=styles, **shown)
