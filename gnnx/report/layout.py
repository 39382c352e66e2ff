"""Where to draw each node. Points are complex numbers, and an edge is about one unit long."""

from functools import lru_cache

import numpy as np
import rustworkx as rx
from numpy.typing import NDArray
from rdkit import rdBase
from rdkit.Chem import rdDepictor

from gnnx.graphs import chemistry
from gnnx.graphs.graph import Bools, Floats, Ints
from gnnx.results.graph import ResultGraph

Points = NDArray[np.complex128]

SPACING = 0.8  # the least distance wanted between two nodes
SMALL = 24  # nodes: up to here, several layouts are tried and the clearest is kept
RING_COST = 5  # crossings: a ring hides the shape of a sparse graph, so it must be this much clearer
STRESS_WORK = 8_000_000  # pairs of nodes times rounds, which caps the cost of a large graph


def skeleton(graph: ResultGraph) -> list[tuple[int, int]]:
    """Each pair of neighbours once, without direction or loops."""
    return sorted({(min(u, v), max(u, v)) for u, v in graph.edges if u != v})


def positions(graph: ResultGraph) -> Points:
    """The same graph always gets the same points."""
    atoms = tuple(graph.node_types or ()) if graph.is_molecular else ()
    return _positions(graph.nodes, tuple(skeleton(graph)), atoms).copy()


@lru_cache(maxsize=256)
def _positions(nodes: int, edges: tuple[tuple[int, int], ...], atoms: tuple[str, ...]) -> Points:
    whole = rx.PyGraph()
    whole.add_nodes_from(range(nodes))
    whole.add_edges_from_no_data(list(edges))
    members = sorted((sorted(found) for found in rx.connected_components(whole)), key=lambda m: (-len(m), m))
    pieces = []
    for member in members:
        piece = whole.subgraph(member)
        pieces.append(_component(piece, [atoms[node] for node in piece.nodes()] if atoms else []))
        member[:] = piece.nodes()
    points = np.zeros(nodes, dtype=complex)
    points[np.concatenate(members)] = np.concatenate(_pack(pieces))
    return points


def _component(graph: rx.PyGraph, atoms: list[str]) -> Points:
    nodes, edges = graph.num_nodes(), np.array(graph.edge_list(), dtype=np.int64).reshape(-1, 2)
    if len(edges) == nodes * (nodes - 1) // 2:
        return _circle(np.arange(nodes))
    if atoms and len(edges) <= 1.4 * nodes:
        drawn = _depict(atoms, edges)
        if _gaps(drawn).min() > 0.3 and (nodes > SMALL or _clutter(drawn, edges) < 2):
            return _separate(_straighten(drawn, edges))
    distances = rx.distance_matrix(graph)
    tries = [
        _separate(_straighten(_level(_stress(distances, seed)), edges)) for seed in range(3 if nodes <= SMALL else 1)
    ]
    dense = len(edges) > nodes**2 / 4
    if nodes > SMALL and not dense:
        return tries[0]
    ring = _circle(np.argsort(np.argsort(np.angle(tries[0]))))
    if nodes > SMALL:
        return ring
    tries += [_cleared(points, edges) for points in tries]
    best = min(tries, key=lambda points: _clutter(points, edges))
    return ring if _clutter(ring, edges) + (0 if dense else RING_COST) < _clutter(best, edges) else best


def _depict(atoms: list[str], edges: Ints) -> Points:
    molecule = chemistry.molecule(atoms, edges.tolist())
    molecule.UpdatePropertyCache(strict=False)
    with rdBase.BlockLogs():
        rdDepictor.Compute2DCoords(molecule, bondLength=1.0)
    points = molecule.GetConformer().GetPositions() @ np.array([1, 1j, 0])
    return points / np.median(np.abs(points[edges[:, 0]] - points[edges[:, 1]]))


def _circle(places: Ints) -> Points:
    nodes = len(places)
    if nodes < 3:
        return places.astype(complex)
    radius = (1.25 if nodes <= SMALL else SPACING) / (2 * np.sin(np.pi / nodes))
    return radius * np.exp(1j * np.pi * ((2 * places + (nodes % 2 == 0)) / nodes - 0.5))


def _stress(distances: Floats, seed: int) -> Points:
    """Stress majorisation: move each node to where the others, by their distances in the graph, would have it."""
    nodes = len(distances)
    rng = np.random.default_rng(seed)
    pivots = distances[:, :: max(1, nodes // 40)] ** 2
    centred = pivots - pivots.mean(axis=0) - pivots.mean(axis=1, keepdims=True) + pivots.mean()
    axes, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    points = (axes[:, :2] * np.sqrt(sizes[:2])) @ np.array([1, 1j])
    points *= distances.max() / np.abs(points).max() / 2
    points += (0.05 + seed) * (rng.normal(size=nodes) + 1j * rng.normal(size=nodes))
    inverse = np.divide(1, distances, out=np.zeros_like(distances), where=distances > 0)
    weights = inverse**2
    for _ in range(min(120, max(3, STRESS_WORK // nodes**2))):
        pulls = inverse / _gaps(points)
        wanted = (_times(weights - pulls, points) + pulls.sum(axis=1) * points) / weights.sum(axis=1)
        points = 0.1 * points + 0.9 * wanted
    return 1.15 * (points - points.mean())


def _times(matrix: Floats, points: Points) -> Points:
    return matrix @ points.real + 1j * (matrix @ points.imag)


def _gaps(points: Points) -> Floats:
    gaps = np.abs(points[:, None] - points)
    np.fill_diagonal(gaps, np.inf)
    return np.maximum(gaps, 1e-9)


def _level(points: Points) -> Points:
    """Turn the longest direction to the horizontal."""
    return points * np.exp(-0.5j * np.angle((points**2).sum()))


def _straighten(points: Points, edges: Ints) -> Points:
    """Turn by up to 15 degrees, so that edges tend to run at multiples of 30."""
    directions = np.angle(points[edges[:, 0]] - points[edges[:, 1]])
    return points * np.exp(-1j * np.angle(np.exp(12j * directions).sum()) / 12)


def _separate(points: Points) -> Points:
    """Enlarge a crowded drawing, then push apart the nodes that still overlap."""
    points = points * np.clip(1 / np.median(_gaps(points).min(axis=1)), 1, 3)
    for _ in range(min(30, max(1, STRESS_WORK // 4 // len(points) ** 2))):
        gaps = _gaps(points)
        if gaps.min() > 0.9 * SPACING:
            break
        pushes = np.maximum(SPACING - gaps, 0) / gaps / 2
        points = points + pushes.sum(axis=1) * points - _times(pushes, points)
    return points


def _beside_edges(points: Points, edges: Ints) -> tuple[Points, Floats, Bools]:
    """For each edge: its vector, each node's signed distance from its line, and which nodes lie between its ends."""
    start = points[edges[:, 0], None]
    run = points[edges[:, 1], None] - start
    relative = (points - start) / run
    return run, relative.imag * np.abs(run), np.abs(relative.real - 0.5) < 0.49


def _cleared(points: Points, edges: Ints) -> Points:
    """Move nodes off the edges that pass under them."""
    for _ in range(40):
        run, aside, alongside = _beside_edges(points, edges)
        overlap = np.maximum(0.45 - np.abs(aside), 0) * alongside
        pushes = np.copysign(overlap, aside) * 0.4j * run / np.abs(run)
        points = points + pushes.sum(axis=0)
        np.subtract.at(points, edges, pushes.sum(axis=1, keepdims=True) / 2)
    return _separate(points)


def _clutter(points: Points, edges: Ints) -> float:
    """Crossings, plus far more for each edge that runs under a node, since that reads as two edges."""
    run, aside, alongside = _beside_edges(points, edges)
    under, side = (np.abs(aside) < 0.33) & alongside, aside / np.abs(run)
    splits = side[:, edges[:, 0]] * side[:, edges[:, 1]] < -1e-9
    return float((splits & splits.T).sum() / 2 + 10 * under.sum())


def _pack(pieces: list[Points]) -> list[Points]:
    """Set the pieces side by side, in rows."""
    sizes = [complex(np.ptp(piece.real) + 1.2, np.ptp(piece.imag) + 1.2) for piece in pieces]
    width = max(*(size.real for size in sizes), 1.4 * sum(size.real * size.imag for size in sizes) ** 0.5)
    placed, x, y, tallest = [], 0.0, 0.0, 0.0
    for piece, size in zip(pieces, sizes, strict=True):
        if x + size.real > width + 1e-9:
            x, y, tallest = 0.0, y + tallest, 0.0
        placed.append(piece + complex(x - piece.real.min(), y - piece.imag.min()))
        x, tallest = x + size.real, max(tallest, size.imag)
    return placed
