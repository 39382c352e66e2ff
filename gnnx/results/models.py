"""The result of a run: what result.json holds, and what `gnnx.run` returns. docs/results.md describes each field."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any, Final, Literal, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from gnnx.results.base import Maybe, Real, Record
from gnnx.results.graph import ResultGraph
from gnnx.results.near import Change, Origin, Robustness

FORMAT: Final = 1

Status = Literal["optimal", "feasible", "infeasible", "unknown"]
Verdict = Literal["holds", "violated", "undecided"]
Stop = Literal["time-limit", "expect", "gap", "interrupt", "doubt"]
Label = str | Real  # a class name, or the number to predict


class SkippedGraph(Record):
    index: int
    place: str
    cause: str


class ResultWarning(Record):
    code: str  # docs/results.md lists them
    message: str


class DatasetInfo(Record):
    """`features` names what makes a molecule's input rows, where that is not its elements."""

    name: str = ""
    graphs: int
    skipped: int = 0
    classes: list[str] | None = None
    node_types: list[str] | None = None
    edge_types: list[str] | None = None
    features: str | None = None
    skipped_graphs: list[SkippedGraph] = Field(default_factory=list)


class Scores(Record):
    """Accuracies, or mean absolute errors. Those that do not apply are None."""

    train: Maybe = None
    test: Maybe = None
    all: Maybe = None
    cv_mean: Maybe = None
    cv_std: Maybe = None
    cv_best_epoch_mean: Maybe = None


class ModelInfo(Record):
    """For regression, give `mae`; `accuracy` then defaults to None.

    `checked` says whether given weights were held against `expect.logits`, and is None where gnnx trained the model or
    runs the user's own module. `traced`, `untraced`, `assumes` and `code_hash` are for such a module.
    """

    parameters: int | None  # None if the run was interrupted before it had a model
    accuracy: Scores | None = Field(default_factory=Scores)
    mae: Scores | None = None
    seed: int | None = None
    checked: bool | None = None
    traced: bool | None = None
    untraced: str | None = None
    assumes: str | None = None
    code_hash: str | None = None
    warnings: list[ResultWarning] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _no_accuracy_beside_mae(cls, given: Any) -> Any:
        return {"accuracy": None, **given} if isinstance(given, dict) and given.get("mae") is not None else given


class Objective(Record):
    """What was maximised: the margin, the target's logit, a weighted sum of logits or a prediction, less penalties."""

    kind: Literal["margin", "logit", "weights", "prediction"] = "margin"
    weights: dict[str, float] | None = None
    edges: float = 0.0
    embedding: float = 0.0


class HistoryPoint(Record):
    seconds: float
    best: Maybe = None
    bound: Maybe = None
    explored: int = 0
    open: int | None = None


class RealMargins(Record):
    """The margins of the target class's real graphs. `below` is the share of them under the explanation's."""

    min: Real
    median: Real
    max: Real
    below: float

    @classmethod
    def of(cls, margins: Sequence[float], margin: float) -> Self:
        below = sum(real < margin for real in margins) / len(margins)
        return cls(min=min(margins), median=median(margins), max=max(margins), below=below)


class Nearest(Record):
    """The real graph whose embedding is nearest the explanation's. `margin` is for the explanation's target."""

    index: int
    label: Label
    margin: Real
    distance: Real
    graph: ResultGraph
    name: str | None = None


class RealGraph(Record):
    """A graph of the dataset, with the objective that it has for an explanation's target."""

    index: int
    name: str | None = None
    label: Label
    objective: Real
    graph: ResultGraph


class Coverage(Record):
    """What a claim about observed environments or rings ranges over.

    `space` completes "no ... scores higher". `admitted` is the share of the dataset's graphs, of any size, that the
    constraints let in.
    """

    space: str
    admitted: Maybe = None


class Outcome(Record):
    status: Status
    objective: Maybe = None
    bound: Maybe = None


class SubstructureEffect(Record):
    """The best graphs that do and do not hold a pattern from an LRP run."""

    graph: ResultGraph
    with_it: Outcome
    without_it: Outcome


class Explanation(Record):
    type: Literal["mip", "search"]
    target: str
    nodes: int
    rank: int = 1
    seed: int | None = None
    status: Status
    objective: Maybe = None
    bound: Maybe = None
    tolerance: Maybe = None  # how far above `objective` the bound of an optimal answer may lie
    stopped: Stop | None = None  # why an answer is not proved
    reason: str | None = None  # why a bound was withheld, or which constraint left no graph
    space_size: Maybe = None  # about how many graphs an unfinished search had to score
    margin: Maybe = None
    seconds: float
    logits: list[Real] | None = None
    graph: ResultGraph | None = None
    warnings: list[ResultWarning] = Field(default_factory=list)
    verdict: Verdict | None = None
    tie_checked: bool = False
    explored: int = 0
    history: list[HistoryPoint] = Field(default_factory=list)
    real_margins: RealMargins | None = None
    nearest: Nearest | None = None
    coverage: Coverage | None = None
    in_dataset: bool | None = None
    best_real: list[RealGraph] = Field(default_factory=list)  # the best of this size, or else of the nearest
    substructure_effects: list[SubstructureEffect] = Field(default_factory=list)
    source: int | None = None
    edits: int | None = None
    changes: list[Change] | None = None
    flipped: bool | None = None
    origin: Origin | None = None


class Substructure(Record):
    """For regression, `target` is None, `support` has the one key `all`, and `mean_contribution` is set."""

    target: str | None
    rank: int
    contrast: Maybe = None
    contrast_std: Maybe = None
    evidence: Literal["present", "absent"] | None = None
    mean_rank: Maybe = None
    mean_contribution: Maybe = None
    support: dict[str, float]
    graph: ResultGraph


class Part(Record):
    rank: int
    nodes: list[int]
    loss: Real
    contribution: list[Real]


class Location(Record):
    index: int
    label: Label
    logits: list[Real]
    rest: list[Real]
    parts: list[Part]
    predicted: Label | None = None
    misleading: list[Part] = Field(default_factory=list)  # where the model is wrong, the parts that most misled it
    graph: ResultGraph


class Prediction(Record):
    index: int
    name: str | None = None
    label: Label
    predicted: Label
    logits: list[Real]


class StabilityGroup(Record):
    """The seeds whose best graphs are isomorphic to `graph`, each with its objective."""

    graph: ResultGraph
    seeds: list[int]
    objectives: list[Real]


class Stability(Record):
    target: str
    nodes: int
    groups: list[StabilityGroup]


class Check(Record):
    name: str  # accuracy or logits
    verdict: Verdict
    message: str


class Result(Record):
    """Pass the sections that the run has, even if empty: the others are left out of the JSON.

    A run over graphs has `explanations`; an LRP run has `substructures`, `locations`, `estimated` and `rank_by`;
    `gnnx predict` has `predictions`. With `seeds`, `model` is the first of `models`.
    """

    gnnx: Literal[1] = FORMAT
    dataset: DatasetInfo
    model: ModelInfo
    models: list[ModelInfo] = Field(default_factory=list)
    objective: Objective = Field(default_factory=Objective)
    explanations: list[Explanation] = Field(default_factory=list)
    stability: list[Stability] = Field(default_factory=list)
    robustness: list[Robustness] = Field(default_factory=list)
    substructures: list[Substructure] = Field(default_factory=list)
    locations: list[Location] = Field(default_factory=list)
    estimated: bool = False
    rank_by: Literal["contrast", "loss"] = "contrast"
    predictions: list[Prediction] = Field(default_factory=list)
    checks: list[Check] = Field(default_factory=list)
    expect: Verdict | None = None
    interrupted: bool = False
    run_folder: str | None = None
    versions: dict[str, str] = Field(default_factory=dict)

    def graphs(self) -> Iterator[ResultGraph]:
        """Every graph anywhere in the result."""
        for entry in self.explanations:
            holders = (entry, entry.nearest, entry.origin, *entry.substructure_effects, *entry.best_real)
            yield from (each.graph for each in holders if each and each.graph)
        yield from (group.graph for size in self.stability for group in size.groups)
        yield from (substructure.graph for substructure in self.substructures)
        yield from (location.graph for location in self.locations)

    def to_json(self) -> str:
        return self.model_dump_json(indent=2)

    @model_validator(mode="after")
    def _share_columns(self) -> Self:
        for graph in self.graphs():
            graph.use_columns(self.dataset.node_types or (), self.dataset.edge_types or ())
        return self

    @model_serializer(mode="wrap")
    def _only_this_runs_sections(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = serialise(self)
        for section in _SECTIONS:
            if section[0] not in self.model_fields_set and not getattr(self, section[0]):
                for key in section:
                    fields.pop(key, None)
        return fields


# The first key of each section says whether a run has it.
_SECTIONS = (
    ("explanations", "objective", "stability", "robustness"),
    ("substructures", "locations", "estimated", "rank_by"),
    ("predictions",),
    ("models",),
)


class ClassStatistics(Record):
    """For regression there is one of these, named `all`."""

    name: str
    graphs: int
    mean_nodes: Maybe = None
    mean_edges: Maybe = None


class Sample(Record):
    index: int
    label: Label
    graph: ResultGraph


class Training(Record):
    """One model's curves, such as `loss` and `test_accuracy`, each with a value for every epoch."""

    seed: int | None = None
    fold: int | None = None
    curves: dict[str, list[Maybe]]


class Evidence(Record):
    """What the report shows beside the result. `labels` and `logits` have an entry for each graph used.

    With `seeds`, the logits are those of the first seed's model.
    """

    classes: list[ClassStatistics] = Field(default_factory=list)
    type_counts: dict[str, int] = Field(default_factory=dict)
    samples: list[Sample] = Field(default_factory=list)
    labels: list[Label] = Field(default_factory=list)
    logits: list[list[Real]] = Field(default_factory=list)
    training: list[Training] = Field(default_factory=list)
