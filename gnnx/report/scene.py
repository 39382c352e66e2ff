"""A graph as plain shapes, so that the page and the PNG files show the same picture. y runs downwards."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from gnnx.report.depiction import Depiction, depiction
from gnnx.report.layout import Points, positions
from gnnx.report.marks import HALO, Marks
from gnnx.report.text import clip, plain, vector
from gnnx.results.graph import ResultGraph

RADIUS = 0.29
LEAST_VIEW = 3.6  # so that a tiny graph is not blown up
ZOOM_ABOVE = 40  # nodes: in a larger graph, a part is shown with its surroundings only

# The first seven are the paper's colours: grey, blue, red, cyan, purple, green and brown.
ATOMS = {
    **{"C": "#70767f", "N": "#2f62d9", "O": "#d93a35", "F": "#2fcbdd", "I": "#8a3fbf", "Cl": "#2e9e4f"},
    **{"Br": "#8f5430", "H": "#dde1e7", "S": "#e8c531", "P": "#f08c2e", "B": "#f2a9a9", "Si": "#c9b28a"},
}
OTHER_ATOM = "#d17bb5"
PALETTE = ("#3b6fd4", "#e8833a", "#2a9d7f", "#c8457d", "#8562c9", "#d9b327", "#49b6d6", "#96623d", "#86b33f", "#6b7482")
EDGE_PALETTE = ("#7d8696", "#e4572e", "#17a398", "#a44bd3", "#c9a100", "#2e86de", "#e05a9c", "#5d8c1f")
STROKES = {"single": (0,), "double": (-0.07, 0.07), "triple": (-0.12, 0, 0.12), "aromatic": (-0.07, 0.07)}
"""How far aside each line of a bond runs. An aromatic bond's last one is dashed."""


@dataclass(frozen=True)
class Disc:
    at: complex
    colour: str
    label: str
    title: str
    faded: bool

    @property
    def ink(self) -> str:
        """A colour for the label that can be read on the node."""
        red, green, blue = bytes.fromhex(self.colour[1:])
        return "#1b2230" if 0.3 * red + 0.59 * green + 0.11 * blue > 150 else "#ffffff"


@dataclass
class Scene:
    """`halos` go under everything, by colour. `key` explains the colours where the labels cannot.

    A molecule has no shapes, since RDKit draws it.
    """

    corner: complex
    size: complex
    nodes: list[Disc] = field(default_factory=list)
    lines: list[Points] = field(default_factory=list)
    faded_lines: list[Points] = field(default_factory=list)
    arrows: list[Points] = field(default_factory=list)
    dashed: list[Points] = field(default_factory=list)
    coloured: dict[str, list[Points]] = field(default_factory=dict)
    halos: dict[str, list[Points]] = field(default_factory=dict)
    molecule: Depiction | None = None
    points: Points = field(default_factory=lambda: np.zeros(0, dtype=complex))
    key: list[tuple[str, str]] = field(default_factory=list)

    @property
    def labelled(self) -> bool:
        """Whether the nodes are large enough to be written in."""
        return max(self.size.real, self.size.imag) < 22

    @property
    def line_width(self) -> float:
        crowded = len(self.lines) + len(self.faded_lines) + sum(map(len, self.coloured.values())) > 4 * len(self.nodes)
        return (0.03 if crowded else 0.06) * (1 if self.labelled else 2)


def scene(graph: ResultGraph, marks: Marks | None = None, pinned: Mapping[int, complex] | None = None) -> Scene:
    """Draw a graph. `pinned` holds nodes where another scene's `points` has them, so that the two can be compared."""
    marks = marks or Marks()
    if (molecule := depiction(graph, marks, dict(pinned or {}))) is not None:
        drawn = _frame(molecule.points, 0.75)
        drawn.molecule, drawn.points = molecule, molecule.points
        return drawn
    if pinned and len(pinned) == graph.nodes:
        return _shapes(graph, np.array([pinned[node] for node in range(graph.nodes)]), marks, set())
    return _shapes(graph, positions(graph), marks, set())


def part_scene(graph: ResultGraph, part: Collection[int], colour: str = HALO) -> Scene:
    """Mark a part's nodes and the edges between them, and fade the rest."""
    marks = Marks.of_part(part, graph.edges, colour)
    if graph.nodes <= ZOOM_ABOVE and graph.is_compound and (drawn := scene(graph, marks)).molecule:
        return drawn
    return _shapes(graph, positions(graph), marks, set(part))


def _shapes(graph: ResultGraph, points: Points, marks: Marks, part: set[int]) -> Scene:
    zoomed = bool(part) and graph.nodes > ZOOM_ABOVE
    loops = any(u == v for u, v in graph.edges)
    drawn = _frame(points[list(part)], 2.2) if zoomed else _frame(points, 0.95 if loops else 0.55)
    offsets = points - drawn.corner - drawn.size / 2
    shown = (np.abs(offsets.real) < drawn.size.real / 2) & (np.abs(offsets.imag) < drawn.size.imag / 2)
    drawn.points = points
    _add_edges(drawn, graph, set(np.flatnonzero(shown).tolist()), part)
    _add_marks(drawn, graph, marks)
    names, colours = node_colours(graph)
    for node in np.flatnonzero(shown).tolist():
        label = str(node) if graph.node_types is None else names[node][:2]
        title = f"node {node}: {names[node]}" if names[node] else f"node {node}"
        drawn.nodes.append(Disc(complex(points[node]), colours[node], label, title, bool(part) and node not in part))
    drawn.key = _key(graph, names, colours, drawn.labelled)
    drawn.key += [(colour, f"edge {clip(plain(name), 38)}") for name, colour in _edge_colours(graph).items()]
    return drawn


def _edge_colours(graph: ResultGraph) -> dict[str, str]:
    """A colour for each edge type in the graph, unless they are all bonds that lines can show."""
    present = set(graph.edge_types or ())
    if present <= STROKES.keys() and not graph.directed:
        return {}
    order = list(dict.fromkeys([*graph.edge_columns, *sorted(present)]))
    return {name: EDGE_PALETTE[index % len(EDGE_PALETTE)] for index, name in enumerate(order) if name in present}


def node_colours(graph: ResultGraph) -> tuple[list[str], list[str]]:
    """Each node's type or features in words, and its colour."""
    if graph.node_types is not None:
        order = list(dict.fromkeys([*graph.columns, *sorted(graph.node_types)]))
        if graph.is_molecular:
            return graph.node_types, [ATOMS.get(name, OTHER_ATOM) for name in graph.node_types]
        return [plain(name) for name in graph.node_types], [colour(order.index(name)) for name in graph.node_types]
    names = _row_names(graph)
    order = sorted(set(names))
    if len(order) <= len(PALETTE):
        return names, [colour(order.index(name)) for name in names]
    means = np.nan_to_num(np.array(graph.features).mean(axis=1))
    return names, [_shade(share) for share in (means - means.min()) / (np.ptp(means) or 1)]


def _row_names(graph: ResultGraph) -> list[str]:
    """A one-hot degree may have hundreds of columns."""
    rows = np.array(graph.features)
    if rows.shape[1] > 4 and ((rows == 0) | (rows == 1)).all() and (rows.sum(axis=1) == 1).all():
        return [f"column {column}" for column in rows.argmax(axis=1)]
    return [vector(row) for row in graph.features or ()]


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def _shade(share: float) -> str:
    light, dark = np.array([205, 222, 250]), np.array([22, 55, 130])
    return "#" + bytes((light + share * (dark - light)).astype(np.uint8)).hex()


def _key(graph: ResultGraph, names: list[str], colours: list[str], labelled: bool) -> list[tuple[str, str]]:
    entries = dict(zip(names, colours, strict=True))
    if graph.node_types is not None:
        needed = not labelled or any(len(name) > 2 or not name.isascii() for name in entries)
    elif len(entries) > len(PALETTE):
        return [(_shade(0), "least mean feature"), (_shade(1), "greatest mean feature")]
    else:
        needed = not set(entries) <= {"", "1"}
    return [(entries[name], clip(name, 44)) for name in sorted(entries)] if needed else []


def _frame(points: Points, margin: float) -> Scene:
    low, high = complex(points.real.min(), points.imag.min()), complex(points.real.max(), points.imag.max())
    size = complex(*(max(LEAST_VIEW, side + 2 * margin) for side in ((high - low).real, (high - low).imag)))
    return Scene((low + high - size) / 2, size)


def _add_edges(drawn: Scene, graph: ResultGraph, shown: set[int], part: set[int]) -> None:
    points, arcs, colours = drawn.points, set(graph.edges), _edge_colours(graph)
    for (u, v), name in zip(graph.edges, graph.edge_types or ["single"] * len(graph.edges), strict=True):
        if u not in shown and v not in shown:
            continue
        if u == v:
            others = [a + b - u for a, b in arcs if u in (a, b) and a != b]
            lines = [_loop(points[u], points[others])]
        elif graph.directed:
            line = _arc(points[u], points[v], bend=0.16 if (v, u) in arcs else 0.0)
            drawn.arrows.append(_arrow(line))
            lines = [line[:-2]]
        else:
            aside = 1j * (points[v] - points[u]) / abs(points[v] - points[u])
            lines = [points[[u, v]] + offset * aside for offset in ((0,) if colours else STROKES[name])]
        if part and not (u in part and v in part):
            drawn.faded_lines += lines[:1] if name == "aromatic" else lines
        elif colours:
            drawn.coloured.setdefault(colours[name], []).extend(lines)
        else:
            drawn.dashed += [lines.pop()] if name == "aromatic" else []
            drawn.lines += lines


def _add_marks(drawn: Scene, graph: ResultGraph, marks: Marks) -> None:
    present = {*graph.edges, *(() if graph.directed else ((v, u) for u, v in graph.edges))}
    for edge, colour in marks.edges.items():
        drawn.halos.setdefault(colour, []).append(drawn.points[list(edge)])
        if edge not in present:
            drawn.dashed.append(drawn.points[list(edge)])
    for node, colour in marks.nodes.items():
        drawn.halos.setdefault(colour, []).append(drawn.points[node] + np.array([0, 1e-2]))


def _loop(at: complex, neighbours: Points) -> Points:
    """A small circle in the widest gap between a node's edges."""
    angles = np.sort(np.angle(neighbours - at)) if len(neighbours) else np.array([np.pi / 2])
    gaps = np.diff(angles, append=angles[0] + 2 * np.pi)
    outwards = np.exp(1j * (angles + gaps / 2)[gaps.argmax()])
    return at + 0.42 * outwards + 0.24 * np.exp(2j * np.pi * np.linspace(0, 1, 25))


def _arc(start: complex, end: complex, bend: float) -> Points:
    """A line that stops at the rim of the end node, with points 0.07 apart at its tip. Opposite arcs bend apart."""
    length = abs(end - start)
    tip = length - RADIUS - 0.02
    along = np.concatenate([np.linspace(0, tip - 0.21, 7 if bend else 2), tip - np.array([0.14, 0.07, 0])]) / length
    return start + (end - start) * (along + 4j * along * (1 - along) * bend / length)


def _arrow(line: Points) -> Points:
    back = line[-4] - line[-1]
    return line[-1] + back * np.array([0, 1 + 0.42j, 1 - 0.42j])
