"""What a result says of sources and their edits."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field

from gnnx.results.base import Maybe, Real, Record
from gnnx.results.graph import ResultGraph


class Change(Record):
    """One edit. `nodes` are numbered as in the source's graph, and an added atom takes the next free number.

    `before` and `after` name a node or edge type, where there is one. For `substitute`, `place` is the scaffold's
    place and `after` its substituent.
    """

    kind: Literal["add-edge", "remove-edge", "retype", "add-node", "remove-node", "retype-edge", "substitute"]
    nodes: list[int] = Field(default_factory=list)
    before: str | None = None
    after: str | None = None
    place: int | None = None


class Origin(Record):
    """The source of an explanation, with its own logits and objective.

    - `place` is its place among the run's sources.
    - `searched` is the most edits that the explanation's status speaks of: fewer than allowed, if it stopped at a flip.
    - `budget` is the most edits allowed, and `robust_to` the most within which it is proved that no allowed graph has
      an objective above 0. It is None if that is not proved even of the source alone. `flips_at` is the fewest
      edits with which such a graph was found.
    - `single_edits` has, for each of the source's nodes, how far the best one edit there moves the objective.
    - `node_map` has, for each node of the explanation's graph, its number in `changes`.
    """

    graph: ResultGraph
    place: int = 0
    name: str | None = None
    predicted: str | None = None
    logits: list[Real]
    objective: Real
    budget: int
    searched: int
    robust_to: int | None = None
    flips_at: int | None = None
    single_edits: list[Maybe] = Field(default_factory=list)
    node_map: list[int] = Field(default_factory=list)


class Robustness(Record):
    """How many sources are proved robust to a number of edits, are known to flip within it, and are neither."""

    edits: int
    robust: int
    flipped: int
    undecided: int

    @property
    def sources(self) -> int:
        return self.robust + self.flipped + self.undecided

    @classmethod
    def curve(cls, budget: int, robust_to: Sequence[int | None], flips_at: Sequence[int | None]) -> list[Self]:
        """A point for each number of edits up to the budget. Both lists have an entry for each source."""
        points = []
        for edits in range(budget + 1):
            robust = sum(most is not None and edits <= most for most in robust_to)
            flipped = sum(fewest is not None and fewest <= edits for fewest in flips_at)
            points.append(cls(edits=edits, robust=robust, flipped=flipped, undecided=len(flips_at) - robust - flipped))
        return points
