"""Under `environments`, the colours are the allowed environments themselves, with their edges' labels and rings."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache

import numpy as np

from gnnx.engines.counting.colours import ColourScheme, Family, fitting, label_degrees, multisets
from gnnx.graphs.environments import Environment, Environments, NodeType
from gnnx.graphs.graph import Ints
from gnnx.graphs.rings import Rings
from gnnx.graphs.space import GraphSpace

MOST_ENVIRONMENTS = 1500


class EnvironmentScheme(ColourScheme):
    """Each environment is in the space's own labels, and has a slot for each of its arms.

    Two can adjoin where each has an arm, of the same edge type, to the other's node type.
    """

    def __init__(self, space: GraphSpace, environments: list[Environment]) -> None:
        labels = int(space.features.alphabet_size)
        label = np.array([centre[0] for centre, _ in environments], dtype=np.int64)
        counts = [np.bincount([end[0] for _, end in arms], minlength=labels) for _, arms in environments]
        sees = np.array(counts, dtype=np.int64).reshape(len(label), labels)
        keep = fitting(space, label, sees)
        self.environments = list(itertools.compress(environments, keep))
        super().__init__(space, deep=True, stars=(label[keep], sees[keep]))
        edges = sorted({edge for _, arms in self.environments for edge, _ in arms}) or [(0, 0)]
        self.edge_types, (self.edge_label, self.edge_ring) = len(edges), np.array(edges).T
        self.slots, self.ports = np.full((2, self.colours, self.width), -1)
        self._ports: dict[tuple[NodeType, tuple[int, int], NodeType], int] = {}
        for colour, (centre, arms) in enumerate(self.environments):
            for slot, (edge, end) in enumerate(arms):
                self.edge_type[colour, slot], self.slots[colour, slot] = edges.index(edge), end[0]
                self.ports[colour, slot] = self._ports.setdefault((centre, edge, end), len(self._ports))

    @property
    def families(self) -> list[Family]:
        """The colours are few, so even pairs of them are balanced."""
        finest = len(self.groups) - 1
        return list(dict.fromkeys([(min(1, finest),) * 2, (finest, min(1, finest)), (finest, finest)]))

    @cached_property
    def partners(self) -> tuple[Ints, Ints]:
        filling = defaultdict(list)
        for colour, (centre, arms) in enumerate(self.environments):
            for edge, end in dict.fromkeys(arms):
                filling[end, edge, centre].append(colour)
        lists = [filling[port] for port in self._ports]
        return np.cumsum([0, *map(len, lists)]), np.array([*itertools.chain(*lists)], dtype=np.int64)

    @cached_property
    def neighbourhood_count(self) -> int:
        """At most how many neighbourhoods there are."""
        sizes = np.diff(self.partners[0]).tolist()
        ports = (Counter(port for port in row if port >= 0) for row in self.ports.tolist())
        return sum(math.prod(multisets(sizes[port], count) for port, count in each.items()) for each in ports)

    def _middle_level(self) -> Ints:
        centres = np.array([centre for centre, _ in self.environments]).reshape(-1, 3)
        return np.unique(centres, axis=0, return_inverse=True)[1].ravel()


@lru_cache(maxsize=8)
def environment_scheme(space: GraphSpace) -> EnvironmentScheme | None:
    """None unless the space has environments of radius 1, and few enough of them."""
    environments = space.constraint(Environments)
    if environments is None or environments.radius == 0:
        return None
    listed = list(itertools.islice(_in_own_labels(space, environments), 20 * MOST_ENVIRONMENTS))
    distinct = sorted(set(listed))
    whole = len(listed) < 20 * MOST_ENVIRONMENTS and len(distinct) <= MOST_ENVIRONMENTS
    return EnvironmentScheme(space, distinct) if whole else None


def ring_sizes(space: GraphSpace) -> set[int]:
    """The sizes that the smallest ring through an edge may have, with 0 for none."""
    rings, sizes = space.constraint(Rings), set(range(3, space.nodes + 1))
    if rings is not None and rings.systems is not None:
        sizes = {size for each in rings.systems if each.nodes <= space.nodes for size in each.ring_sizes.values()}
    elif rings is not None:
        sizes &= set(rings.sizes)
    return sizes | {0}


def _in_own_labels(space: GraphSpace, environments: Environments) -> Iterator[Environment]:
    """Every way to write an allowed environment in the space's labels. Several may stand for one of the data's."""
    degrees, sizes, atoms = label_degrees(space), ring_sizes(space), _atoms(space, environments)
    names, edge_names = environments.labels or range(len(degrees)), environments.edge_labels

    @cache
    def nodes(name: object, degree: int, ring: int) -> list[NodeType]:
        labels = (label for label, own in enumerate(names) if own == name and degree in degrees[label])
        return [(label, degree, ring) for label in labels if not atoms or atoms[label] == (degree, ring > 0)]

    def edges(name: object, ring: int) -> list[tuple[int, int]]:
        own = edge_names or range(max(space.edge_labels, 1))
        return [(label, ring) for label, each in enumerate(own) if each == name and ring in sizes]

    for centre, arms in environments.allowed:
        options = [list(itertools.product(edges(*edge), nodes(*end))) for edge, end in arms]
        for own in nodes(*centre):
            yield from ((own, tuple(sorted(chosen))) for chosen in itertools.product(*options))


def _atoms(space: GraphSpace, environments: Environments) -> list[tuple[int, bool]]:
    """The degree of each label and whether it is on a ring, where the labels are atoms and so say that."""
    if not environments.labels:
        return []
    from gnnx.graphs.molecules import Molecules  # RDKit is slow to import

    molecules = space.constraint(Molecules)
    return [] if molecules is None else [(atom.degree, atom.in_ring) for atom in molecules.atoms]
