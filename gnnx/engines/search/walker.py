"""One thread's memory for a search, and the calls into the compiled walk."""

from collections.abc import Iterator

import numpy as np

from gnnx.engines.search.bits import GRAPH, NODES
from gnnx.engines.search.lettering import DONE, FOUND, SEARCH, WALK, letter
from gnnx.engines.search.machine import Machine
from gnnx.engines.search.plan import Plan
from gnnx.engines.search.symmetry import SYMMETRY
from gnnx.engines.search.topologies import SLICE, Grower, adjacency, encoded
from gnnx.graphs.graph import Floats, Graph, Ints
from gnnx.jit import record


class Walker:
    """Set `floors` before walking; they may be changed at any pause. `state` has the tallies."""

    def __init__(self, plan: Plan, mode: int = SEARCH) -> None:
        self._rules = rules = plan.rules
        space, tables = rules.space, plan.tables
        self.grower = Grower(rules)
        self._machines = points, boxes = (
            Machine(plan.point_code, tables.points, space.nodes),
            Machine(plan.box_code, tables.boxes, space.nodes),
        )
        head, hidden, self._scratch = plan.objective.head(points, plan.plain, boxes, plan.exposed)
        self._plan, self._goals = plan, plan.objective.goals()
        self.floors: Floats = self._goals["floor"]
        self._graph = record(GRAPH, directed=not space.undirected)
        types = np.zeros((len(rules.types), 4), dtype=np.int64)
        types[:, :2] = space.count_range[rules.types]
        patterns = encoded(rules, space.require, space.forbid if rules.typed else ())
        counted = types[:, 0].any() or (types[:, 1] < space.nodes).any()
        self.state = state = record(WALK, mode=mode, constrained=bool(counted or len(patterns)), weight=1.0)
        state["price"] = 1 + boxes.cost / points.cost
        state["choices"][: rules.cap + 1] = rules.choices
        state["blank"][: rules.cap + 1] = [rules.blank(degree) for degree in range(rules.cap + 1)]
        self._arguments = (
            *(state, self._graph, record(SYMMETRY), types, patterns),
            *(points.frame, points.ops, tables.points.step, boxes.frame, boxes.ops, tables.boxes.step),
            *(head, hidden, self._goals, np.zeros((NODES + 1, len(self._goals)))),
        )

    def walk(self, roots: Ints, part: int = 0, parts: int = 1, budget: int = SLICE) -> Iterator[bool]:
        """Visit the roots' descendants. A pause yields True for a graph above a floor, which `found` gives."""
        state = self.state
        state["part"], state["parts"], state["level"] = part, parts, -1
        for rows in self.grower.descendants(roots, self._rules.space.nodes):
            state["row"], status = 0, None
            while status != DONE:
                status = letter(*self._arguments, rows, budget)
                yield status == FOUND

    def share(self, roots: Ints) -> float:
        """The share of the roots that lie behind the walk."""
        begun = self.state["row"] if roots.shape[1] == self._rules.space.nodes else self.grower.started
        return max(0, int(begun) - 1) / max(1, len(roots))

    def found(self) -> tuple[Graph, Floats]:
        """The graph at hand, and its value for each goal."""
        n = self._rules.space.nodes
        graph = Graph(adjacency(self._graph["hears"][:n]), self._rules.alphabet[self._graph["symbol"][:n]])
        return graph, self._goals["value"].copy()
