"""Which change a step of local search makes."""

from random import Random

from gnnx.engines.environments.sketch import FREE, Sketch
from gnnx.engines.environments.stars import Stars
from gnnx.graphs.environments import Environments, Labelled
from gnnx.graphs.rings import RingSystem


class Moves:
    def __init__(self, stars: Stars, rng: Random) -> None:
        self.rng, self._degree, space, rings = rng, stars.width, stars.space, stars.rings
        sizes = set(range(3, space.nodes + 1)) if rings is None else rings.possible_sizes
        if (environments := space.constraint(Environments)) is not None:
            sizes = {ring for (_, _, ring), _ in environments.allowed} & sizes
        self._sizes = [size for size in sorted(sizes) if size <= space.nodes for _ in range(4 if size < 7 else 1)]
        cycles = [RingSystem(size, tuple((v, (v + 1) % size) for v in range(size))) for size in self._sizes]
        systems = cycles if rings is None or rings.systems is None else rings.systems
        self._systems = [each for each in systems if each.nodes <= space.nodes]

    def start(self) -> Sketch:
        """A lone node or a ring system, with no hints."""
        return Sketch.of_system(self._system() if self._systems and self.rng.random() < 0.6 else RingSystem(1, ()))

    def changed(self, graph: Labelled, donor: Labelled, nodes: int) -> Sketch:
        """One change, and then as many more as give it so many nodes. It may take a branch from the donor."""
        sketch, rng = Sketch.of(graph), self.rng
        draw = rng.random()
        if draw < 0.08:
            sketch = Sketch([FREE] * len(sketch), dict.fromkeys(sketch.edges, FREE), [rng.randrange(len(sketch))])
        elif draw < 0.28:
            sketch.touched = [rng.randrange(len(sketch)) for _ in range(rng.choice([1, 1, 2]))]
        elif draw < 0.5:
            sketch.remove_node(rng)
        elif draw < 0.62:
            if cut := sketch.cut(rng):
                sketch.attach(rng, self._degree, *cut)
        elif draw < 0.8:
            if cut := Sketch.of(donor).cut(rng):
                self._graft(sketch, *cut, nodes)
        elif draw < 0.9 and self._sizes:
            sketch.close_ring(rng, self._sizes)
        elif self._systems:
            system = self._system()
            self._graft(sketch, Sketch.of_system(system), rng.randrange(system.nodes), nodes)
        return self.resized(sketch, nodes)

    def enlarged(self, sketch: Sketch, most: int) -> Sketch:
        """With a few more nodes, but no more than `most`."""
        draw, nodes = self.rng.random(), len(sketch) + self.rng.choice([0, 1, 1, 1, 2, 3])
        if draw < 0.15 and self._systems:
            system = self._system()
            sketch.attach(self.rng, self._degree, Sketch.of_system(system), self.rng.randrange(system.nodes))
        elif draw < 0.25 and self._sizes:
            sketch.close_ring(self.rng, self._sizes)
        return self.resized(sketch, min(max(nodes, len(sketch)), most))

    def resized(self, sketch: Sketch, nodes: int) -> Sketch:
        for _ in range(len(sketch) - nodes):
            sketch.remove_node(self.rng)
        for _ in range(nodes - len(sketch)):
            if sketch.edges and self.rng.random() < 0.3:
                sketch.subdivide(self.rng)
            else:
                sketch.add_leaf(self.rng, self._degree)
        return sketch

    def _system(self) -> RingSystem:
        return self.rng.choices(self._systems, [each.nodes**-2.0 for each in self._systems])[0]

    def _graft(self, sketch: Sketch, branch: Sketch, root: int, nodes: int) -> None:
        """Put a branch in place of one of about its size."""
        trials = [Sketch(sketch.hints, dict(sketch.edges)) for _ in range(4)]
        cut = [each for each in trials if each.cut(self.rng)]
        if best := min(cut, key=lambda each: abs(len(each) + len(branch) - nodes), default=None):
            sketch.hints, sketch.edges = best.hints, best.edges
            sketch.attach(self.rng, self._degree, branch, root, best.touched[0])
