"""Molecules and fragments as chemists draw them, by RDKit."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import rdDepictor
from rdkit.Chem.Draw import rdMolDraw2D
from rdkit.Geometry import Point2D

from gnnx.graphs import chemistry
from gnnx.report.marks import Marks
from gnnx.results.graph import ResultGraph

LARGEST = 150  # atoms
UNIT = 40  # the length of a bond in an SVG
BOND = 1.5  # and in RDKit's coordinates
INK = "#1B2230"
COLOURS = {
    **{"N": "#3569de", "O": "#d93a35", "F": "#159fb0", "I": "#9650cc", "Cl": "#2e9e4f", "Br": "#a8633a"},
    **{"S": "#b8920a", "P": "#e07b1a"},
}


@dataclass(frozen=True, eq=False)
class Depiction:
    """A molecule with coordinates, whose atom i is node i if anything is marked."""

    mol: Chem.Mol
    marks: Marks
    fragment: bool

    @property
    def points(self) -> Any:
        """In bonds, with y running downwards."""
        return self.mol.GetConformer().GetPositions() @ np.array([1, -1j, 0]) / BOND

    def svg(self, size: complex) -> str:
        """The elements of a picture `UNIT * size` large. Carbon takes the colour of the text around it."""
        drawer = rdMolDraw2D.MolDraw2DSVG(round(UNIT * size.real), round(UNIT * size.imag))
        text = self._drawn(drawer, UNIT).partition("<!-- END OF HEADER -->")[2].removesuffix("</svg>\n")
        text = re.sub(r" class='[^']*'|;?fill-rule:evenodd|;stroke-linejoin:miter|;stroke-opacity:1\b", "", text)
        for colour in {*self.marks.nodes.values(), *self.marks.edges.values()}:
            text = re.sub(rf"style='(?=[^']*{colour.upper()})", "class='marked' style='", text)
        return " ".join(text.replace(INK, "currentColor").replace("#000000", "currentColor").split())

    def png(self, size: complex, unit: float) -> bytes:
        """With bonds `unit` pixels long."""
        return self._drawn(rdMolDraw2D.MolDraw2DCairo(round(unit * size.real), round(unit * size.imag)), unit)

    def _drawn(self, drawer: Any, unit: float) -> Any:
        options = drawer.drawOptions()
        options.clearBackground = options.prepareMolsBeforeDrawing = False
        options.fixedBondLength, options.bondLineWidth, options.padding = unit / BOND, unit / 24, 0.02
        options.minFontSize = options.maxFontSize = -1
        options.baseFontSize, options.highlightRadius = 0.68, 0.5
        options.highlightBondWidthMultiplier = max(1, round(20 / options.bondLineWidth))
        options.includeRadicals = not self.fragment
        table = Chem.GetPeriodicTable()
        options.setAtomPalette({-1: _rgb(INK), **{table.GetAtomicNumber(k): _rgb(v) for k, v in COLOURS.items()}})
        atoms = {node: _rgb(colour) for node, colour in self.marks.nodes.items()}
        pairs = ((self.mol.GetBondBetweenAtoms(u, v), colour) for (u, v), colour in self.marks.edges.items())
        bonds = {bond.GetIdx(): _rgb(colour) for bond, colour in pairs if bond is not None}
        with rdBase.BlockLogs():
            drawer.DrawMolecule(self.mol, list(atoms), list(bonds), atoms, bonds)
        drawer.FinishDrawing()
        return drawer.GetDrawingText()


def depiction(graph: ResultGraph, marks: Marks, pinned: dict[int, complex] | None = None) -> Depiction | None:
    """None unless the graph is a compound, or a fragment with its bonds. `pinned` holds some nodes in place."""
    if graph.nodes > LARGEST or not (graph.is_compound or (graph.fragment and graph.bonds is not None)):
        return None
    mol: Chem.Mol | None = graph.to_rdkit()
    assert mol is not None
    if graph.is_compound and (marks.nodes or marks.edges or pinned):
        mol = (
            chemistry.numbered(mol, graph.node_types or (), graph.edges, graph.bonds)
            if graph.bonds is not None
            else None
        )
    if mol is None or any(mol.GetBondBetweenAtoms(u, v) is None for u, v in marks.edges):
        return None
    places = {node: Point2D(BOND * at.real, -BOND * at.imag) for node, at in (pinned or {}).items()}
    with rdBase.BlockLogs():
        rdDepictor.Compute2DCoords(mol, coordMap=places, useRingTemplates=True)
        if graph.fragment:
            _label_atoms(mol, graph)
        else:
            mol = rdMolDraw2D.PrepareMolForDrawing(mol, addChiralHs=False)
    return Depiction(mol, marks, graph.fragment)


def _label_atoms(mol: Chem.Mol, graph: ResultGraph) -> None:
    """Every atom of a fragment shows its type, since a bare corner would read as filled up with hydrogen."""
    for atom, name in zip(mol.GetAtoms(), graph.node_types or (), strict=True):
        atom.SetProp("atomLabel", name if chemistry.are_elements([name]) else "*")


def _rgb(colour: str) -> tuple[float, ...]:
    return tuple(min(1.0, (channel + 0.5) / 255) for channel in bytes.fromhex(colour[1:]))
