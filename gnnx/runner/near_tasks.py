"""The task of one source, or of a scaffold, for one model."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING

from gnnx.data.featurisers import AtomFeaturiser
from gnnx.engines.near.typed import MoleculeProblem
from gnnx.engines.problem import Problem
from gnnx.graphs.batch import Scorer
from gnnx.graphs.derivatives import Family
from gnnx.graphs.molecule_edits import MoleculeBall
from gnnx.graphs.scaffolds import Scaffold, piece_of
from gnnx.graphs.space import GraphSpace
from gnnx.network.goal import Goal
from gnnx.runner.near_spaces import derived_space
from gnnx.runner.setting import Setting
from gnnx.workers.tasks import Task

if TYPE_CHECKING:
    from gnnx.models.fitted import Fitted


class NearTasks:
    """Makes tasks that share one model, however many there are."""

    def __init__(self, setting: Setting, fitted: "Fitted", seed: int | None, log: str | None) -> None:
        self.setting, self.fitted, self.seed, self.log = setting, fitted, setting.seed(seed), log
        self._models: dict[int, Scorer] = {}

    def of_graph(self, space: GraphSpace, goal: Goal) -> Task:
        if space.nodes not in self._models:
            self._models[space.nodes] = self.setting.encoding.model(self.fitted, space.nodes, [goal], self._device)
        return self._task(self.setting.problem(self._models[space.nodes], space, [goal], self.seed, self.log))

    def of_molecules(self, family: Family, goal: Goal) -> Task:
        """A trace is used only where it is known to hold at every size that the model will see."""
        setting, fitted, featuriser = self.setting, self.fitted, self.setting.dataset.featuriser
        sizes, hydrogens = _extent(family)
        tabular = isinstance(featuriser, AtomFeaturiser) and featuriser.hydrogens != "all" and not hydrogens
        usable = (tabular or setting.blank is not None) and self._device == "cpu" and not self._shifted(goal)
        networks = {size: fitted.network_at(size) for size in sizes} if usable else {}
        model: Scorer = fitted.scorer if fitted.searcher is None else fitted.searcher(self._device)
        sized = {}
        if networks and all(networks.values()):
            model = networks[sizes[0]] or model
            sized = {size: network for size, network in networks.items() if network and network is not model}
        problem = setting.problem(model, derived_space(setting, family, sizes[-1]), [goal], self.seed, self.log)
        given = {field.name: getattr(problem, field.name) for field in fields(problem)}
        return self._task(MoleculeProblem(**given, featuriser=featuriser, tabular=tabular, sized=sized))

    @property
    def _device(self) -> str:
        return self.setting.explain.solver.device

    def _shifted(self, goal: Goal) -> bool:
        """Whether the goal reads a final softmax, which a trace leaves out."""
        return self.fitted.shifted and bool(abs(goal.rows.sum(axis=1)).max() > 1e-12)

    def _task(self, problem: Problem) -> Task:
        explain = self.setting.explain
        engine = "mip" if explain.type == "mip" else "search"
        problem = replace(problem, node_inputs=()) if isinstance(problem, MoleculeProblem) else problem
        return Task(problem, engine, explain.solver.time_limit, threads=1, derived=True)  # type: ignore[arg-type]


def _extent(family: Family) -> tuple[Sequence[int], bool]:
    """How many atoms a molecule may have, and whether one may be a hydrogen."""
    if isinstance(family, MoleculeBall):
        source = family.molecule(())
        assert source is not None
        parts = [source]
        fewest, most = (source.GetNumAtoms() + sign * family.budget for sign in (-1, 1))
        added = 1 in family.elements
    else:
        assert isinstance(family, Scaffold)
        core = piece_of(family.core)
        options = [[piece_of(each).mol for each in family.choices[family.places.index(j.place)]] for j in core.joints]
        counts = [[mol.GetNumAtoms() for mol in each] for each in options]
        fewest, most = (core.mol.GetNumAtoms() + sum(map(end, counts)) for end in (min, max))
        parts, added = [core.mol, *(mol for each in options for mol in each)], False
    return range(max(fewest, 1), most + 1), added or any(mol.GetNumHeavyAtoms() < mol.GetNumAtoms() for mol in parts)
