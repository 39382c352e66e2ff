"""`require` and `forbid` as masks that compiled code matches, so that few graphs reach RDKit or a ledger in vain.

A mask errs only towards keeping a graph: a required pattern matches wherever its query might, and a forbidden one only
where its query must.
"""

import re
from typing import Any, NamedTuple

import numpy as np

from gnnx.engines.environments.domains import Domains
from gnnx.graphs.graph import Bools, Ints
from gnnx.graphs.isomorphism import Pattern
from gnnx.graphs.molecules import AtomLabel, BondKind, Smarts
from gnnx.graphs.rings import Edge, neighbours_of
from gnnx.graphs.space import GraphSpace
from gnnx.jit import helper

BITS = 62  # the most nodes of a pattern, and the most edge labels that a mask tells apart


class Query(NamedTuple):
    """`nodes[i, label]` and `edges[i, j][edge label]` say what each part of a pattern matches."""

    wanted: bool
    nodes: Bools
    edges: dict[Edge, Bools]


class Masks(NamedTuple):
    """Bit i of `nodes[p, label]` is set if the label matches node i of pattern p, and bit l of `edges[p, i, j]` if
    edge label l matches that edge, which is there if `joined`. `anchor[p, i]` is an earlier neighbour of i, or -1.
    """

    wanted: Bools
    size: Ints
    nodes: Ints
    anchor: Ints
    joined: Bools
    edges: Ints


class Host(NamedTuple):
    """What is matched: the bits of each node, and of each edge's labels. The last two are scratch."""

    nodes: Ints
    edges: Ints
    image: Ints
    tried: Ints

    @classmethod
    def empty(cls, nodes: int) -> "Host":
        return cls(*(np.zeros(shape, dtype=np.int64) for shape in (nodes, (nodes, nodes), BITS + 1, BITS + 1)))


def queries_of(space: GraphSpace) -> list[Query]:
    types = space.features.types_of(space.features.alphabet())

    def typed(wanted: bool, pattern: Pattern) -> Query:
        edges = dict.fromkeys(pattern.edges, np.ones(max(space.edge_labels, 1), dtype=bool))
        return Query(wanted, np.equal.outer(pattern.types, types), edges)

    queries = [typed(True, each) for each in space.require] + [typed(False, each) for each in space.forbid]
    queries += [_smarts(rule) for rule in space.constraints if isinstance(rule, Smarts)]
    return [query for query in queries if len(query.nodes) <= BITS]


def masks_of(space: GraphSpace) -> Masks:
    queries = queries_of(space)
    count, most = len(queries), max((len(query.nodes) for query in queries), default=0)
    masks = Masks(
        np.array([query.wanted for query in queries], dtype=bool),
        np.array([len(query.nodes) for query in queries], dtype=np.int64),
        np.zeros((count, int(space.features.alphabet_size)), dtype=np.int64),
        np.full((count, most), -1),
        np.zeros((count, most, most), dtype=bool),
        np.zeros((count, most, most), dtype=np.int64),
    )
    for p, query in enumerate(queries):
        order = _connected_order(query)
        masks.nodes[p] = (1 << np.arange(len(order))) @ query.nodes[order]
        for edge, labels in query.edges.items():
            earlier, later = sorted(map(order.index, edge))
            masks.joined[p, later, earlier], masks.anchor[p, later] = True, earlier
            unsure = -1 if query.wanted or labels.all() else 0
            masks.edges[p, later, earlier] = (1 << np.flatnonzero(labels)).sum() if len(labels) <= BITS else unsure
    return masks


def _connected_order(query: Query) -> list[int]:
    around = neighbours_of(len(query.nodes), query.edges)
    order: list[int] = []
    while left := [v for v in range(len(around)) if v not in order]:
        order.append(max(left, key=lambda v: (sum(u in order for u in around[v]), -query.nodes[v].sum())))
    return order


def _smarts(rule: Smarts) -> Query:
    query, molecules = rule.query, rule.molecules
    assert query is not None and molecules is not None

    def mask(part: Any, facts: list[dict[str, int | None]]) -> Bools:
        text = part.DescribeQuery().replace("InNRings -1 ", "InRing 1 ").replace("InNRings 0 ", "InRing 0 ")
        lines = text.splitlines()
        answers = [_answer(lines, each) if lines else None for each in facts]
        return np.array([rule.wanted if answer is None else answer for answer in answers])

    atoms, bonds = list(map(_atom_facts, molecules.atoms)), list(map(_bond_facts, molecules.bonds))
    if any(label.kind[0] == 1 and label.degree for label in molecules.atoms):  # RDKit counts such neighbours too
        atoms = [each | {"AtomHCount": None} for each in atoms]
    edges = {(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()): mask(bond, bonds) for bond in query.GetBonds()}
    return Query(rule.wanted, np.array([mask(atom, atoms) for atom in query.GetAtoms()]), edges)


def _atom_facts(label: AtomLabel) -> dict[str, int | None]:
    """The value that each of RDKit's simple queries finds."""
    element, charge, hydrogens, aromatic, _ = label.kind
    return {
        "AtomAtomicNum": element,
        "AtomType": element + 1000 * aromatic,
        "AtomIsAromatic": aromatic,
        "AtomIsAliphatic": not aromatic,
        "AtomFormalCharge": charge,
        "AtomHCount": hydrogens,
        "AtomExplicitDegree": label.degree,
        "AtomTotalDegree": label.degree + hydrogens,
        "AtomInRing": label.in_ring,
    }


def _bond_facts(kind: BondKind) -> dict[str, int | None]:
    return {"BondOrder": kind[0], "SingleOrAromaticBond": kind[0] in (1, 12)} if kind[0] <= 12 else {}


def _answer(lines: list[str], facts: dict[str, int | None]) -> bool | None:
    """A query tree, as RDKit describes it, in three-valued logic. What is not understood is unknown."""
    head = lines[0].strip()
    if head in ("AtomNull", "BondNull"):
        return True
    if head in ("AtomAnd", "AtomOr", "BondAnd", "BondOr"):
        depths = [len(line) - len(line.lstrip()) for line in lines]
        starts = [i for i, depth in enumerate(depths) if depth == depths[1]]
        answers = [_answer(lines[i:j], facts) for i, j in zip(starts, [*starts[1:], len(lines)], strict=True)]
        decisive = head.endswith("Or")
        return decisive if decisive in answers else None if None in answers else not decisive
    test = re.fullmatch(r"(\w+) (-?\d+) (!?)= val", head)
    if test is None or (value := facts.get(test[1])) is None:
        return None
    return (value == int(test[2])) != bool(test[3])


@helper
def matches(masks: Masks, pattern: int, host: Host, domains: Domains, nodes: int) -> bool:
    """Whether a pattern maps into the host, whose shape is that of the domains."""
    i, host.tried[0] = 0, 0
    while 0 <= i < masks.size[pattern]:
        anchor, tried = masks.anchor[pattern, i], host.tried[i]
        if tried == (nodes if anchor < 0 else domains.degree[host.image[anchor]]):
            i -= 1
            continue
        host.tried[i] += 1
        v = tried if anchor < 0 else domains.neighbours[host.image[anchor], tried]
        fits = (host.nodes[v] >> i) & 1 == 1
        for j in range(i if fits else 0):
            fits &= host.image[j] != v
            fits &= not masks.joined[pattern, i, j] or masks.edges[pattern, i, j] & host.edges[v, host.image[j]] != 0
        if fits:
            host.image[i], host.tried[i + 1] = v, 0
            i += 1
    return i >= 0
