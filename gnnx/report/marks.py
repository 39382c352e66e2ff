"""What is picked out in the picture of a graph."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

HALO, ADDED, REMOVED, CHANGED = "#ffdf8a", "#8fdfae", "#f7a6a1", "#ffdf8a"


@dataclass(frozen=True)
class Marks:
    """A colour, as `#rrggbb`, behind some nodes and edges. An edge that the graph lacks is drawn dashed."""

    nodes: Mapping[int, str] = field(default_factory=dict)
    edges: Mapping[tuple[int, int], str] = field(default_factory=dict)

    @classmethod
    def of_part(cls, part: Collection[int], edges: Collection[tuple[int, int]], colour: str = HALO) -> "Marks":
        return cls(dict.fromkeys(part, colour), {(u, v): colour for u, v in edges if u in part and v in part})

    @classmethod
    def shaded(cls, values: Mapping[int, float]) -> "Marks":
        """Orange for a value above 0 and blue for one below, the stronger the larger it is."""
        largest = max(map(abs, values.values()), default=0) or 1
        tones = {node: ("#f5873a" if value > 0 else "#5b9bf0", abs(value) / largest) for node, value in values.items()}
        return cls({node: paler(colour, share) for node, (colour, share) in tones.items() if share > 0.02})

    def __or__(self, other: "Marks") -> "Marks":
        return Marks({**self.nodes, **other.nodes}, {**self.edges, **other.edges})


def paler(colour: str, share: float) -> str:
    """That share of the colour, on white."""
    return "#" + bytes(round(share * channel + (1 - share) * 255) for channel in bytes.fromhex(colour[1:])).hex()
