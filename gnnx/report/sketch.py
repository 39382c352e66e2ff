"""A graph in text: drawn in Braille dots where that is legible, and listed."""

import numpy as np
from rich.table import Table
from rich.text import Text

from gnnx.report.layout import positions, skeleton
from gnnx.report.scene import node_colours
from gnnx.report.text import clip, plain
from gnnx.results.graph import ResultGraph

DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))  # the bit of each dot in a cell, by row and column
EDGE_CELLS = (6, 8)  # the least and the greatest length of an edge, in columns
TALLEST = 19  # rows
BOND_SIGNS = {"single": "-", "double": "=", "triple": "#", "aromatic": ":"}  # as in SMILES


def sketch(graph: ResultGraph, width: int) -> Text | None:
    """The drawing, or None where it would not fit or would be a tangle. It shows no direction, loop or edge type."""
    edges = skeleton(graph)
    if not edges or graph.directed or len(edges) > max(15, 1.4 * graph.nodes):
        return None
    points, names = positions(graph), _names(graph)
    points -= complex(points.real.min(), points.imag.min())
    margin = max(name.cell_len for name in names)
    wide, tall = max(points.real.max(), 1e-9), max(points.imag.max(), 1e-9)
    scale = min(EDGE_CELLS[1], (width - margin - 1) / wide, 2 * (TALLEST - 1) / tall)
    if scale < EDGE_CELLS[0] or any(name.cell_len != len(name) for name in names):
        return None
    columns, rows = (
        np.rint(points.real * scale).astype(int) + (margin - 1) // 2,
        np.rint(points.imag * scale / 2).astype(int),
    )
    dots = np.zeros((rows.max() + 1, columns.max() + margin), dtype=int)
    for u, v in edges:
        _line(dots, (2 * columns[u], 4 * rows[u] + 2), (2 * columns[v], 4 * rows[v] + 2))
    cells = [[Text(chr(0x2800 + bits) if bits else " ") for bits in row] for row in dots.tolist()]
    for name, column, row in zip(names, columns, rows, strict=True):
        start = column - (len(name) - 1) // 2
        cells[row][start : start + len(name)] = [name[index : index + 1] for index in range(len(name))]
    return Text("\n", no_wrap=True).join(Text().join(row) for row in cells)


def listing(graph: ResultGraph) -> Table:
    """Each node with its neighbours, or with those that it sends to, and its features if they say anything."""
    names, (features, _) = _names(graph), node_colours(graph)
    featured = graph.node_types is None and not set(features) <= {"", "1"}
    arcs = dict(zip(graph.edges, _edge_notes(graph), strict=True))
    arcs |= {} if graph.directed else {(v, u): note for (u, v), note in arcs.items()}
    table = Table.grid(padding=(0, 1))
    for node in range(graph.nodes):
        ends = [names[v] + arcs[u, v] for u, v in sorted(arcs) if u == node]
        link = Text("->" if graph.directed else "--", "dim") if ends else Text()
        table.add_row(names[node], *([Text(f"({features[node]})")] if featured else []), link, Text(" ").join(ends))
    return table


def edge_list(graph: ResultGraph) -> Text:
    """The edges on one line, for a graph too large to have a line for each node."""
    names, link = _names(graph), ">" if graph.directed else "-"
    touched = {end for edge in graph.edges for end in edge}
    alone = [names[node] for node in range(graph.nodes) if node not in touched]
    links, notes = [link] * len(graph.edges), _edge_notes(graph)
    if graph.bonds and set(graph.bonds) <= BOND_SIGNS.keys():
        links, notes = [BOND_SIGNS[bond] for bond in graph.bonds], [Text()] * len(links)
    noted = zip(graph.edges, links, notes, strict=True)
    return Text("  ").join([*(Text.assemble(names[u], sign, names[v], note) for (u, v), sign, note in noted), *alone])


def _edge_notes(graph: ResultGraph) -> list[Text]:
    """Each edge's type, in brackets. A single bond goes without saying."""
    types = graph.edge_types or ["single"] * len(graph.edges)
    return [Text("" if name == "single" else f"({clip(plain(name), 12)})", "dim") for name in types]


def _names(graph: ResultGraph) -> list[Text]:
    types, colours = node_colours(graph)
    if graph.node_types is None:
        return [Text(str(node), "bold") for node in range(graph.nodes)]
    joint = "" if all(name.isalpha() for name in types) else "#"
    styles = ["bold" if name in ("C", "H") else f"bold {colour}" for name, colour in zip(types, colours, strict=True)]
    return [Text(f"{clip(name, 12)}{joint}{node}", styles[node]) for node, name in enumerate(types)]


def _line(dots: np.ndarray, start: tuple[int, int], end: tuple[int, int]) -> None:
    steps = max(abs(end[0] - start[0]), abs(end[1] - start[1])) + 1
    for x, y in (np.linspace(start, end, steps) + 0.501).astype(int).tolist():
        dots[y // 4, x // 2] |= DOTS[y % 4][x % 2]
