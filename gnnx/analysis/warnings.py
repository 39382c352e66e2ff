"""The warnings: what each means, and which key to try."""

import numpy as np

from gnnx.data.dataset import Dataset
from gnnx.results.models import Explanation, ModelInfo, Objective, ResultWarning

NOT_INVARIANT = ResultWarning(
    code="not-invariant",
    message="The module's output depends on how nodes are numbered, on the rest of the batch or on chance, so one "
    "graph can have several scores and nothing is proved. Look for dropout or noise that stays on in eval mode, "
    "statistics of the batch, and layers that read the nodes in order.",
)


def model_warnings(model: ModelInfo, dataset: Dataset, invariant: bool, trained: bool) -> list[ResultWarning]:
    found = [] if invariant else [NOT_INVARIANT]
    accuracy = model.accuracy.all if model.accuracy else None
    if accuracy is not None and accuracy <= (share := np.bincount(dataset.targets).max() / len(dataset)) + 1e-12:
        advice = (
            "Try more model.train.epochs, or another model.train.lr."
            if trained
            else "This may not be the network that you trained: check its layers, and the order of classes and node "
            "types, against expect.logits."
        )
        commonest = dataset.classes[np.bincount(dataset.targets).argmax()]
        message = f"The accuracy, {accuracy:.3f}, is no better than always answering {commonest}, {share:.3f}. {advice}"
        found.append(ResultWarning(code="low-accuracy", message=message))
    return found


def warnings_for(
    entry: Explanation, tied: bool, surprises: list[str], objective: Objective, observed: bool
) -> list[ResultWarning]:
    """`observed` says that the graph is made of observed environments already."""
    found, classified = {}, objective.kind != "prediction"
    if classified and entry.margin is not None and entry.margin <= 0:
        found["negative-margin"] = _negative_margin(entry, by_margin=objective == Objective())
    if tied:
        found["tie"] = (
            "Another allowed graph, not isomorphic to this one, scores the same, so this shape says little. "
            "Try explain.top to see the others, or explain.regularise to prefer one."
        )
    if surprises:
        keys = "a larger explain.graph.environments.min_graphs" if observed else "explain.graph.environments: observed"
        found["out-of-distribution"] = (
            f"This graph is unlike the training graphs{f' of {entry.target}' * classified}: {'; '.join(surprises)}. "
            f"It shows how the network extrapolates, not what the {'class' if classified else 'data'} is like. "
            f"Try {keys}, explain.graph.counts or explain.regularise.embedding."
        )
    return [ResultWarning(code=code, message=message) for code, message in found.items()]


def _negative_margin(entry: Explanation, by_margin: bool) -> str:
    """`by_margin` says that the plain margin was maximised, so that a bound on the objective bounds the margin."""
    opening = f"The network does not call this graph {entry.target}"
    if entry.stopped == "expect":  # nobody was looking for such a graph
        return f"{opening}."
    if not by_margin:
        return f"{opening}. Try explain.objective: margin, or a weaker explain.regularise."
    if entry.rank > 1:
        return f"{opening}. Try a smaller explain.top, or another explain.graph.nodes."
    if entry.bound is not None and entry.bound < 0:
        return f"{opening}, nor any other allowed graph of this size. Try another explain.graph.nodes."
    return f"{opening}, the best found. Try another explain.graph.nodes, or a longer explain.solver.time_limit."
