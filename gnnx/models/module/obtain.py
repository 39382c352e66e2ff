"""From a spec's `module`, or a module in hand, to a `Fitted`."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import get_args

import numpy as np
import torch
from torch.nn.parameter import is_lazy

from gnnx.data.dataset import Dataset
from gnnx.errors import InputError
from gnnx.events import Emit, Note, silent
from gnnx.graphs.graph import Floats
from gnnx.models.fitted import Fitted
from gnnx.models.isolation import isolated
from gnnx.models.module.building import Built, build
from gnnx.models.module.calling import Convention, Together, unfilled_edges
from gnnx.models.module.invariance import BATCH, Invariance
from gnnx.models.module.probing import ColumnsError, probe
from gnnx.models.module.scorer import ModuleScorer
from gnnx.models.module.screening import searcher
from gnnx.models.samples import Samples
from gnnx.models.tracing.tracer import Tracer
from gnnx.spec.model import ModelSpec

BATCH_NODES = 4096


def obtain_module(
    spec: ModelSpec,
    dataset: Dataset,
    emit: Emit = silent,
    given: object = None,
    inputs: int | None = None,
    simple: bool = False,
) -> Fitted:
    """The caller has checked that code is allowed. `inputs` replaces the width of a dataset that has no graphs.

    `simple` says that only undirected graphs without loops will be asked about, which lets more modules be traced.
    Go on with the result's `dataset`, whose rows are as wide as the module needs where the data leaves that open.
    """
    with isolated():
        built = build(spec, given)
        dataset, samples, convention = _fitting(built, dataset, spec, inputs)
        scorer, cause = _tested(built, convention, samples, _fingerprint(built, convention, spec))
        logits, embeddings = _predict(scorer, dataset)
        simple = simple and dataset.undirected and not (dataset.edges[0] == dataset.edges[1]).any()
        tracer = None if cause else Tracer(scorer, samples, simple)
    for remark in _remarks(scorer, dataset, logits, cause):
        emit(Note(remark))
    return Fitted(
        scorer=scorer,
        network_at=tracer.network_at if tracer else lambda nodes: None,
        dataset=dataset,
        logits=logits,
        embeddings=embeddings,
        parameters=scorer.parameters,
        tensors={name: each for name, each in built.module.state_dict().items() if isinstance(each, torch.Tensor)},
        untraced=tracer.untraced if tracer else f"its output depends on {cause}",
        reads_edges=convention.reads_edges,
        invariant=cause is None,
        invariant_on=Invariance(scorer, samples).holds_on,
        shifted=tracer is not None and tracer.shifted,
        code_hash=built.code_hash,
        searcher=cache(lambda device: searcher(scorer, samples, device)),
    )


def _tested(built: Built, convention: Convention, samples: Samples, digest: str) -> tuple[ModuleScorer, str | None]:
    """The scorer, and what the module's output was seen to depend on.

    A module that reads a graph's size off the batch's shape is given graphs of one size at a time, and is then
    invariant. One that depends on the batch in another way is not, but is given each graph alone.
    """
    scorers = [ModuleScorer(built.module, replace(convention, together=each), digest) for each in get_args(Together)]
    for scorer in scorers[:2]:
        if (cause := Invariance(scorer, samples).on_samples()) != BATCH:
            return scorer, cause
    return scorers[2], BATCH


def _fitting(
    built: Built, dataset: Dataset, spec: ModelSpec, inputs: int | None
) -> tuple[Dataset, Samples, Convention]:
    errors = []
    for candidate in _widened(built, dataset, inputs):
        samples = Samples.of(candidate)
        try:
            return candidate, samples, probe(built, candidate, samples, spec.output)
        except ColumnsError:
            raise
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _widened(built: Built, dataset: Dataset, inputs: int | None) -> Iterator[Dataset]:
    """The dataset, and then the same at each width that the module's matrices suggest, if its own width is open."""
    is_open = not len(dataset) and dataset.feature_kind in ("constant", "continuous")
    if inputs is not None and is_open:
        yield replace(dataset, features=np.zeros((0, inputs)))
        return
    yield dataset
    shapes = [each.shape for each in built.module.parameters() if not is_lazy(each) and each.dim() == 2]
    for width in list(dict.fromkeys(size for shape in shapes for size in shape[::-1] if size > dataset.width))[:8]:
        if dataset.feature_kind == "degree":
            yield dataset.with_degree_width(width)
        elif is_open:
            yield replace(dataset, features=np.zeros((0, width)))


def _fingerprint(built: Built, convention: Convention, spec: ModelSpec) -> str:
    name = str(spec.module).rpartition(":")[2]
    how = replace(convention, place="", flat=frozenset(), floats=frozenset()), sorted(convention.flat), name, spec.args
    digest = hashlib.sha256(f"{built.code_hash} {how}".encode())
    plain = [(key, value) for part in built.module.modules() for key, value in vars(part).items()]
    for key, value in (*built.module.named_parameters(), *built.module.named_buffers(), *plain):
        if isinstance(value, torch.Tensor) and not is_lazy(value):
            digest.update(f"{key}{tuple(value.shape)}".encode() + value.detach().to_dense().numpy().tobytes())
    return digest.hexdigest()


def _predict(scorer: ModuleScorer, dataset: Dataset) -> tuple[Floats, Floats]:
    starts = np.flatnonzero(np.diff(dataset.node_ptr[:-1] // BATCH_NODES)) + 1
    scored = [scorer(dataset.take(rows)) for rows in np.split(np.arange(len(dataset)), starts)]
    return np.concatenate([logits for logits, _ in scored]), np.concatenate([embeddings for _, embeddings in scored])


def _remarks(scorer: ModuleScorer, dataset: Dataset, logits: Floats, cause: str | None) -> Iterator[str]:
    convention = scorer.convention
    if convention.has_edges and not convention.reads_edges and (name := unfilled_edges(scorer.module)):
        yield (
            f"forward's argument '{name}' keeps its default, so the module is given no edge features. "
            "If it was trained with them, name that argument edge_attr."
        )
    if convention.part is not None:
        yield f"forward returns several values. Item {convention.part!r} is taken as the outputs."
    if convention.together == "one size":
        yield "The module's output depends on the sizes in its batch, so it is given graphs of one size at a time."
    if cause:
        yield f"The module's output depends on {cause}, so nothing can be proved of it."
    if cause == BATCH:
        yield (
            "Each graph is scored alone. If that is how you use the module, make forward loop over "
            "data.to_data_list(), and it can be proved."
        )
    if dataset.classes and len(logits) >= 20 and ((logits >= 0) & (logits <= 1)).all():
        if convention.padded:
            yield (
                "Every output lies between 0 and 1. If it is a probability, return the logit instead: "
                "gnnx reads one column as a logit, whose threshold is 0."
            )
        elif np.allclose(logits.sum(axis=1), 1):
            yield "The outputs are probabilities, so margins are differences of probabilities, not of logits."
