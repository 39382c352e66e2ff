"""The dataset and the model of a run, from its spec or from Python, and what the spec asks of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gnnx.data.dataset import Dataset
from gnnx.data.load import load_dataset
from gnnx.errors import InputError, UsageError
from gnnx.events import Emit, silent
from gnnx.models.lower import blank_network
from gnnx.runner.session import Questions
from gnnx.runner.setting import Setting
from gnnx.runner.sizes import Sizes
from gnnx.spec.code import FROM_PYTHON
from gnnx.spec.explain import GraphExplainSpec
from gnnx.spec.near import SourceGraph
from gnnx.spec.root import Spec

if TYPE_CHECKING:
    from gnnx.models.fitted import Fitted


@dataclass(frozen=True)
class Inputs:
    """`module` and `graphs` are the objects passed from Python. Making one refuses code that is not allowed."""

    spec: Spec
    emit: Emit = silent
    allow_code: bool = False
    module: Any = None
    graphs: Iterable[object] | None = None

    def __post_init__(self) -> None:
        refuse_code(self.spec, self.allow_code)
        if self.spec.model.module == FROM_PYTHON and self.module is None:
            raise InputError("the model of this spec was given from Python: pass it again, as model=")

    def dataset(self, seed: int) -> Dataset:
        model = self.spec.model
        dataset = load_dataset(self.spec.dataset, seed, self.emit, self.graphs, model.output.column)
        if dataset.feature_kind == "degree" and model.layers and model.weights and not model.is_lrp:
            from gnnx.models.declared import suited

            return suited(model, dataset)
        return dataset

    def model(self, dataset: Dataset, seed: int) -> "Fitted":
        """Train, load or build it."""
        if self.spec.model.layers:
            from gnnx.models.declared import obtain_model

            return obtain_model(self.spec.model, dataset, seed, self.emit, self._width(dataset))
        from gnnx.models.module import obtain_module

        return obtain_module(
            self.spec.model, dataset, self.emit, self.module, self._width(dataset), simple=self._simple
        )

    def setting(self, dataset: Dataset, module: "Fitted | None") -> Setting:
        """Declared layers tell all that is needed before they are trained. A module has to be built first."""
        if module is not None:
            return Setting.of(self.spec, module.dataset, module.dataset.width, module.reads_edges)
        width = self._width(dataset) or dataset.width
        blank = blank_network(self.spec.model, dataset, width)
        return Setting.of(self.spec, dataset, width, blank.reads_edges, blank)

    @property
    def _simple(self) -> bool:
        """Whether every graph that the spec can add to the dataset's is undirected and has no loop."""
        if not isinstance(self.spec.explain, GraphExplainSpec):
            return True
        graph = self.spec.explain.graph
        written = any(isinstance(source, SourceGraph) for source in graph.near or ())
        return graph.undirected and not graph.self_loops and not written

    def _width(self, dataset: Dataset) -> int | None:
        """The dataset's width, unless it has neither graphs nor types and the spec asks for feature vectors."""
        explain = self.spec.explain
        features = explain.graph.features if isinstance(explain, GraphExplainSpec) else None
        if len(dataset) or dataset.node_types or features is None or features.kind in ("constant", "one-hot"):
            return dataset.width
        if not self.spec.model.layers:  # bounds for each column tell, and otherwise the module does
            return max((len(end) for end in (features.min, features.max) if isinstance(end, tuple)), default=None)
        from gnnx.models.declared import input_width

        return input_width(self.spec.model, dataset)


def refuse_code(spec: Spec, allowed: bool) -> None:
    named = [str(code) for code in (spec.model.module, spec.dataset.code) if code not in (None, FROM_PYTHON)]
    if named and not allowed:
        raise UsageError(
            f"the spec names code to run: {' and '.join(named)}. "
            "If you trust it, pass --allow-code, or allow_code=True from Python."
        )


def questions_of(setting: Setting) -> Questions:
    if not setting.explain.graph.derived:
        return Sizes.of(setting)
    from gnnx.runner.near import Sources

    return Sources.of(setting)
