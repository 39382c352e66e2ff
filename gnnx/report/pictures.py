"""Scenes as PNG files. Shapes go straight onto a bare figure, in points: no pyplot, no axes and no style sheet."""

import io
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import CircleCollection, Collection, LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.image import BboxImage, imread
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox
from rich.cells import cell_len, set_cell_size

from gnnx.files import atomic
from gnnx.report.depiction import UNIT
from gnnx.report.fonts import quiet_fonts, typeset
from gnnx.report.layout import Points
from gnnx.report.marks import paler
from gnnx.report.scene import RADIUS, Scene
from gnnx.report.text import clip

DPI = 144
INK, MUTED, EDGE, FADED, CAUTION = "#1b2230", "#5d6675", "#3d4554", "#cfd4dc", "#a3570a"
HEAD, CAPTION, KEY_ROW, MARGIN = 54, 32, 15, 14  # heights, in points


@dataclass(frozen=True)
class Panel:
    scene: Scene
    title: str = ""
    detail: str = ""


def save(path: Path, title: str, subtitle: str, panels: list[Panel], cautions: Sequence[str] = ()) -> None:
    """Write one large panel, or a grid of small ones, under a heading and above the key and any cautions."""
    columns = 1 if len(panels) == 1 else min(len(panels), 3 if len(panels) <= 9 else 5)
    cell = _cell(panels)
    width = max(380, columns * cell.real + 2 * MARGIN)
    step = cell.imag + (CAPTION if len(panels) > 1 else 0)
    bottom = HEAD + math.ceil(len(panels) / columns) * step
    key = list(dict.fromkeys(entry for panel in panels for entry in panel.scene.key))[:30]
    key = [(colour, _fitted(typeset(name)[0], 56)) for colour, name in key]
    key_width = 26 + 5.4 * max((cell_len(typeset(name)[0]) for _, name in key), default=0)
    across = max(1, int((width - 2 * MARGIN) // key_width))
    below = bottom + math.ceil(len(key) / across) * KEY_ROW
    sheet = _Sheet(width, below + len(cautions) * KEY_ROW + MARGIN)
    for place, caution in enumerate(cautions):
        sheet.line(complex(width / 2, below + (place + 0.7) * KEY_ROW), caution, 8.5, CAUTION, width)
    sheet.line(complex(width / 2, 21), title, 13, INK, width, "bold")
    sheet.line(complex(width / 2, 39), subtitle, 9, MUTED, width)
    for place, panel in enumerate(panels):
        corner = complex(
            (width - columns * cell.real) / 2 + place % columns * cell.real, HEAD + place // columns * step
        )
        sheet.draw(panel.scene, corner + 5 + 5j, cell - 10 - 10j)
        foot = corner + complex(cell.real / 2, cell.imag)
        sheet.line(foot + 5j, panel.title, 9, INK, cell.real, "bold")
        sheet.line(foot + 18j, panel.detail, 8, MUTED, cell.real)
    for place, (colour, name) in enumerate(key):
        left = (width - min(across, len(key)) * key_width) / 2 + place % across * key_width
        at = complex(left + 8, bottom + (place // across + 0.5) * KEY_ROW)
        sheet.add(sheet.discs(np.array([at]), 4.5, [colour]))
        sheet.text(at + 9, name, 8.5, MUTED, align="left")
    sheet.write(path)


def save_svg(path: Path, title: str, subtitle: str, drawn: Scene, cautions: Sequence[str] = ()) -> None:
    """Write a molecule under the same heading and above the same cautions."""
    assert drawn.molecule is not None
    wide, tall = round(UNIT * drawn.size.real), round(UNIT * drawn.size.imag)
    width, height = max(wide, 440), HEAD + tall + len(cautions) * KEY_ROW + MARGIN
    lines = [(24, 15, INK, clip(title, 50)), (42, 11, MUTED, subtitle)]
    lines += [(HEAD + tall + (place + 1) * KEY_ROW, 11, CAUTION, text) for place, text in enumerate(cautions)]
    texts = "".join(
        f'<text x="{width / 2}" y="{y}" font-size="{size}" fill="{colour}">{escape(text)}</text>'
        for y, size, colour, text in lines
    )
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"',
        f' color="{INK}" font-family="sans-serif" text-anchor="middle">',
        f'<rect width="100%" height="100%" fill="#fff"/>{texts}',
        f'<g transform="translate({(width - wide) / 2} {HEAD})">{drawn.molecule.svg(drawn.size)}</g></svg>\n',
    ]
    with atomic(path) as scratch:
        scratch.write_text("".join(parts), encoding="utf-8")


def _cell(panels: list[Panel]) -> complex:
    """The room for one panel: more for a large graph, and less height for a flat one."""
    wide, tall = (max(getattr(panel.scene.size, side) for panel in panels) for side in ("real", "imag"))
    width = min(720, max(352, 24 * wide)) if len(panels) == 1 else min(260, max(170, 22 * wide))
    return complex(width, width * min(max(tall / wide, 0.5), 0.8 if max(wide, tall) < 12 else 1.1))


class _Sheet:
    def __init__(self, width: float, height: float) -> None:
        self.figure = Figure((width / 72, height / 72), DPI, facecolor="white", frameon=True)
        self.figure.set_layout_engine("none")
        self.transform = Affine2D().scale(1, -1).translate(0, height).scale(DPI / 72)

    def draw(self, scene: Scene, corner: complex, room: complex) -> None:
        scale = min(room.real / scene.size.real, room.imag / scene.size.imag)
        shift = corner + room / 2 - scale * (scene.corner + scene.size / 2)
        low, high = shift + scale * scene.corner, shift + scale * (scene.corner + scene.size)
        window = TransformedBbox(Bbox([[low.real, high.imag], [high.real, low.imag]]), self.transform)
        if scene.molecule is not None:
            image = BboxImage(window, interpolation="antialiased", origin="lower")  # the window runs downwards
            image.set_data(imread(io.BytesIO(scene.molecule.png(scene.size, scale * DPI / 72))))
            self.figure.add_artist(image)
            return

        def placed(shapes: list[Points]) -> list[np.ndarray]:
            return [_pairs(shift + scale * shape) for shape in shapes]

        thin = scene.line_width
        strokes = [(lines, colour, 0.86) for colour, lines in scene.halos.items()]
        strokes += [(scene.faded_lines, FADED, thin), (scene.lines, EDGE, thin), (scene.dashed, EDGE, thin)]
        strokes += [(lines, colour, 1.5 * thin) for colour, lines in scene.coloured.items()]
        for lines, colour, width in strokes:
            dashes = [(0, (1, 2.2))] if lines is scene.dashed else "solid"
            style = {"colors": colour, "linewidths": width * scale, "capstyle": "round", "linestyles": dashes}
            self.add(LineCollection(placed(lines), transform=self.transform, zorder=1, snap=False, **style), window)
        self.add(PolyCollection(placed(scene.arrows), facecolors=EDGE, linewidths=0, transform=self.transform), window)
        centres = shift + scale * np.array([node.at for node in scene.nodes])
        colours = [paler(node.colour, 0.35) if node.faded else node.colour for node in scene.nodes]
        radius = RADIUS * scale * (1 if scene.labelled else 1.25)
        self.add(self.discs(centres, radius, colours))
        for node, centre in zip(scene.nodes, centres, strict=True):
            if scene.labelled and not node.faded and typeset(node.label)[0] == node.label:
                size = radius * (1.05 if len(node.label) < 3 else 0.8)
                self.text(centre, node.label, size, node.ink, "bold")

    def discs(self, centres: Points, radius: float, colours: list[str]) -> Collection:
        area = [math.pi * radius**2]
        return CircleCollection(
            area, offsets=_pairs(centres), offset_transform=self.transform, facecolors=colours, linewidths=0
        )

    def add(self, shapes: Collection, window: TransformedBbox | None = None) -> None:
        self.figure.add_artist(shapes)
        shapes.set_clip_box(window)

    def line(self, at: complex, text: str, size: float, colour: str, room: float, weight: str = "normal") -> None:
        """Centred text, cut to fit."""
        self.text(
            at, _fitted(typeset(text)[0], room / size / (0.7 if weight == "bold" else 0.55)), size, colour, weight
        )

    def text(
        self, at: complex, text: str, size: float, colour: str, weight: str = "normal", align: str = "center"
    ) -> None:
        text, families = typeset(text)
        font = {"family": families, "size": size, "weight": weight, "color": colour}
        literal = {"parse_math": False, "usetex": False}
        self.figure.text(
            at.real, at.imag, text, font, transform=self.transform, ha=align, va="center_baseline", **literal
        )

    def write(self, path: Path) -> None:
        with atomic(path) as scratch, warnings.catch_warnings(), quiet_fonts():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            FigureCanvasAgg(self.figure).print_png(scratch, pil_kwargs={"compress_level": 3})


def _pairs(points: Points) -> np.ndarray:
    return np.column_stack([points.real, points.imag])


def _fitted(text: str, letters: float) -> str:
    """Cut to a width, in which an ideograph counts as two letters."""
    return text if cell_len(text) <= letters else set_cell_size(text, int(letters) - 3).rstrip() + "..."
