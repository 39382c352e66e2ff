"""The models and graphs of a run folder, brought back."""

from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from gnnx.data.dataset import Dataset
from gnnx.engines.problem import tolerance
from gnnx.errors import InputError
from gnnx.models.split import splits
from gnnx.results.folder import RunFolder
from gnnx.results.models import Explanation
from gnnx.runner.inputs import Inputs
from gnnx.runner.setting import Setting
from gnnx.spec.code import FROM_PYTHON
from gnnx.spec.fields import Section
from gnnx.spec.root import Spec

if TYPE_CHECKING:
    from gnnx.models.fitted import Fitted

Part = TypeVar("Part", bound=Section)


def with_stored_weights(spec: Spec, folder: RunFolder, seed: int | None) -> Spec:
    """The spec with the folder's weights in place of its training or its file."""
    if spec.model.module == FROM_PYTHON:
        return spec
    if not (weights := folder.weights_path(seed)).is_file():
        raise InputError(f"{weights} is missing, so the run's model cannot be rebuilt")
    layers, output = tuple(map(_unprefixed, spec.model.layers)), _unprefixed(spec.model.output)
    model = spec.model.model_copy(update={"weights": weights, "train": None, "layers": layers, "output": output})
    return spec.model_copy(update={"model": model})


def stored_model(inputs: Inputs, folder: RunFolder, dataset: Dataset, seed: int | None) -> "Fitted":
    spec, train = inputs.spec, inputs.spec.model.train
    number = spec.seed if seed is None else seed
    fitted = replace(inputs, spec=with_stored_weights(spec, folder, seed)).model(dataset, number)
    if train is None:
        return fitted
    return replace(fitted, split=splits(dataset.targets, number, train.test_fraction, train.folds)[0])


def fault_in(entry: Explanation, setting: Setting, fitted: "Fitted") -> str | None:
    """What is wrong with an entry's own graph, once it is read back and run through torch."""
    if entry.graph is None:
        return None if entry.status in ("infeasible", "unknown") else f"It is {entry.status}, and has no graph."
    encoding, derived = setting.encoding, setting.explain.graph.derived
    if derived and setting.dataset.featuriser is not None:
        graph, rows = None, setting.dataset.featuriser(entry.graph.smiles or "")
    elif (graph := encoding.read(entry.graph)) is None or not (derived or setting.space(entry.nodes).contains(graph)):
        return "Its graph is not an allowed one."
    else:
        rows = encoding.rows(graph)
    logits, embeddings = fitted.scorer(rows)
    if entry.logits is None or not np.allclose(logits[0], entry.logits, rtol=1e-6, atol=1e-5):
        return f"Its graph has the logits {logits[0].round(5).tolist()}, not {entry.logits}."
    if graph is not None and not derived:
        goal = setting.goal(setting.names.index(entry.target), fitted)
        value = float(goal.value(logits, embeddings, setting.space(entry.nodes).edge_count(graph.adjacency))[0])
        if entry.objective is None or abs(value - entry.objective) > 0.1 * tolerance(value):
            return f"Its graph scores {value:.7g}, not {entry.objective}."
    return None


def _unprefixed(section: Part) -> Part:
    """Stored weights have gnnx's own names."""
    return section.model_copy(update={name: None for name in type(section).model_fields if name.endswith("prefix")})
