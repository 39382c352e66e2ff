"""The pictures, GraphML files and page of a run folder."""

import hashlib
import re
from pathlib import Path

import networkx as nx
from rdkit import Chem
from rdkit.Chem import rdDepictor

from gnnx.files import atomic
from gnnx.report import near, near_words, page, pictures, tables, words
from gnnx.report.marks import HALO, REMOVED
from gnnx.report.pictures import Panel
from gnnx.report.scene import ZOOM_ABOVE, part_scene, scene
from gnnx.report.text import number, plain
from gnnx.results.folder import RunFolder, slug
from gnnx.results.graph import ResultGraph
from gnnx.results.models import Evidence, Explanation, Location, Result, Substructure

MOST_PANELS = 30  # in one picture; the page shows them all
MOLECULES = "molecules.sdf"


def write_explanation(folder: RunFolder, entry: Explanation, result: Result | None = None) -> None:
    """Write an explanation's graph, if it has one, as GraphML. The first ranks are drawn too, a molecule in SVG."""
    graph = entry.graph
    if graph is None:
        return
    stem = folder.graphs_path / stem_of(entry)
    write_graphml(stem.with_suffix(".graphml"), graph, entry.model_dump(include={"target", "status", "objective"}))
    if entry.rank > words.SHOWN_RANKS:
        return
    name = words.quantity_of(entry) if result is None else words.quantity(result.objective)
    title, subtitle = words.heading(entry), words.standing(entry, name)
    drawn, cautions = scene(graph), words.cautions(entry, result.model if result else None)
    if near_words.is_derived(entry):
        near.save_picture(stem.with_suffix(".png"), entry, name, cautions)
    else:
        pictures.save(stem.with_suffix(".png"), title, subtitle, [Panel(drawn)], cautions)
    if drawn.molecule is not None:
        pictures.save_svg(stem.with_suffix(".svg"), title, subtitle, drawn, cautions)


def stem_of(entry: Explanation) -> str:
    """The name of an explanation's files."""
    source = "" if entry.source is None else f"source{entry.source}-"
    if entry.source is None and entry.origin is not None:
        source = f"given{entry.origin.place}-"
    seed = "" if entry.seed is None else f"-seed{entry.seed}"
    return f"{source}{_file_name(entry.target)}-n{entry.nodes}-rank{entry.rank}{seed}"


def write_report(folder: RunFolder, result: Result, evidence: Evidence, spec_text: str) -> None:
    """Write report.html, the molecules and, for an LRP run, each class's gallery and each located graph."""
    folder.write_text(folder.report_path.name, page.render(result, evidence, spec_text))
    if records := "".join(_sdf_record(entry, entry.graph) for entry in result.explanations if entry.graph):
        folder.write_text(MOLECULES, records)
    for target, entries in tables.by_target(result).items():
        _write_gallery(folder, target, entries, result.estimated)
    for location in result.locations:
        _write_location(folder, location, result.estimated)


def _sdf_record(entry: Explanation, graph: ResultGraph) -> str:
    if not graph.is_compound:
        return ""
    mol = graph.to_rdkit()
    rdDepictor.Compute2DCoords(mol)
    mol.SetProp("_Name", stem_of(entry))
    fields = ("target", "rank", "seed", "source", "edits", "status", "objective", "bound", "tolerance", "in_dataset")
    for key, value in {"smiles": graph.smiles, **{key: getattr(entry, key) for key in fields}}.items():
        if value is not None:  # a line that starts with dollars ends a record
            mol.SetProp(key, re.sub(r"^(?=\$\$\$\$|>)", " ", plain(str(value))))
    return Chem.SDWriter.GetText(mol)


def _file_name(name: str) -> str:
    """The name itself if it is safe. Otherwise a hash keeps it apart from others, whatever their letter case."""
    if name and slug(name) == name:
        return name
    return f"{slug(name) or 'class'}_{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"


def _write_gallery(folder: RunFolder, target: str | None, entries: list[Substructure], estimated: bool) -> None:
    name = "substructures" if target is None else f"{_file_name(target)}-substructures"
    for entry in entries:
        facts = entry.model_dump(include={"target", "contrast", "evidence", "mean_rank", "mean_contribution"})
        write_graphml(folder.graphs_path / f"{name}-rank{entry.rank}.graphml", entry.graph, facts)
    panels = [
        Panel(scene(e.graph), " · ".join(filter(None, [f"rank {e.rank}", e.evidence])), " ".join(tables.strength(e)))
        for e in entries[:MOST_PANELS]
    ]
    title = "Substructures" if target is None else f"Substructures of {plain(target)}"
    notes = ["skeletons" * any(e.graph.is_skeleton for e in entries), "estimated from sampled paths" * estimated]
    pictures.save(folder.graphs_path / f"{name}.png", title, " · ".join(filter(None, notes)), panels)


def _write_location(folder: RunFolder, location: Location, estimated: bool) -> None:
    graph, stem = location.graph, folder.graphs_path / f"located-{location.index}"
    write_graphml(stem.with_suffix(".graphml"), graph, {"index": location.index, "label": location.label})
    panels = [Panel(scene(graph), "whole graph")] if graph.nodes > ZOOM_ABOVE or not location.parts else []
    parts = [("misleading part", part, REMOVED) for part in location.misleading]
    parts += [("part", part, HALO) for part in location.parts]
    for kind, part, colour in parts[: MOST_PANELS - len(panels)]:
        detail = "adds " + ", ".join(map(number, part.contribution))
        title = f"{kind} {part.rank}" + f" · loss {number(part.loss)}" * (kind == "part")
        panels.append(Panel(part_scene(graph, part.nodes, colour), title, detail))
    subtitle = words.describe(graph) + " · estimated from sampled paths" * estimated
    if words.mistake(location):
        subtitle += f" · wrongly predicted {plain(str(location.predicted))}"
    pictures.save(stem.with_suffix(".png"), words.located(location), subtitle, panels)


def write_graphml(path: Path, graph: ResultGraph, facts: dict[str, object]) -> None:
    """GraphML has no lists, so a node has its `type`, or else `x0`, `x1` and so on. An edge may have a `type`."""
    written = nx.DiGraph() if graph.directed else nx.Graph()
    for key, value in {**facts, "smiles": graph.smiles, "skeleton": graph.is_skeleton or None}.items():
        if value is not None:
            written.graph[key] = plain(value) if isinstance(value, str) else value
    if graph.node_types is not None:
        written.add_nodes_from((node, {"type": plain(name)}) for node, name in enumerate(graph.node_types))
    for node, row in enumerate(graph.features or ()):
        written.add_node(node, **{f"x{column}": value for column, value in enumerate(row)})
    written.add_edges_from(graph.edges)
    nx.set_edge_attributes(written, dict(zip(graph.edges, map(plain, graph.edge_types or ()), strict=False)), "type")
    with atomic(path) as scratch:
        nx.write_graphml(written, scratch)
