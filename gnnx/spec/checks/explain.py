"""Rules of the `explain` section, apart from its graph."""

from gnnx.spec.checks.base import Findings, misplaced, reads, unknown
from gnnx.spec.explain import DIRECTIONS, GraphExplainSpec, LrpExplainSpec
from gnnx.spec.findings import Finding
from gnnx.spec.root import Spec

TYPE = ("explain", "type")


def is_continuous(explain: GraphExplainSpec) -> bool:
    return explain.graph.features is not None and explain.graph.features.kind == "continuous"


@reads("model.layers", "explain.type")
def pairing(spec: Spec) -> Findings:
    explain = spec.explain
    if isinstance(explain, LrpExplainSpec) and not spec.model.is_lrp:
        reason = "needs a model of lrp layers, whose logits are a sum over paths"
        yield Finding(TYPE, f"lrp {reason}; explain this model with mip, search or auto")
    if not isinstance(explain, GraphExplainSpec):
        return
    if spec.model.is_lrp:
        yield Finding(TYPE, f"{explain.type} takes message-passing layers, not lrp layers; use type: lrp")


def named_targets(explain: GraphExplainSpec | LrpExplainSpec) -> tuple[str, ...]:
    return explain.target if isinstance(explain.target, tuple) else ()


def regression_options(explain: GraphExplainSpec | LrpExplainSpec) -> Findings:
    if isinstance(explain, LrpExplainSpec):
        if explain.target != "all":
            yield misplaced(("explain", "target"), "a regression has no classes to choose from")
        return
    for index, name in enumerate(named_targets(explain)):
        yield from unknown("regression target", name, DIRECTIONS, ("explain", "target", index))
    if explain.objective != "margin":
        yield misplaced(("explain", "objective"), "a regression has one output; its target is highest or lowest")


@reads("dataset.name", "dataset.task", "dataset.classes", "dataset.keep")
def class_names(spec: Spec) -> Findings:
    explain, classes = spec.explain, spec.dataset.known_classes
    if explain is None:
        return
    if spec.dataset.task == "regression":
        yield from regression_options(explain)
        return
    for index, name in enumerate(named_targets(explain)):
        yield from unknown("class", name, classes, ("explain", "target", index))
    if not isinstance(explain, GraphExplainSpec):
        return
    key = ("explain", "objective")
    if isinstance(explain.objective, dict):
        for name in explain.objective:
            yield from unknown("class", name, classes, (*key, name), at_key=True)
    elif isinstance(explain.objective, tuple) and classes and len(explain.objective) != len(classes):
        yield Finding(key, f"has {len(explain.objective)} weights for {len(classes)} classes")


@reads("explain.type")
def engine_options(spec: Spec) -> Findings:
    explain = spec.explain
    if not isinstance(explain, GraphExplainSpec):
        return
    if explain.type == "search":
        if "name" in explain.solver.model_fields_set:
            yield misplaced(("explain", "solver", "name"), "does nothing with type: search, which uses no MILP solver")
        if explain.solver.formulation == "textbook":
            yield misplaced(("explain", "solver", "formulation"), "does nothing with type: search, which has no MILP")
        if is_continuous(explain):
            yield Finding(TYPE, "search needs discrete features, and these are continuous; use type: mip")
    if explain.top > 1 and is_continuous(explain):
        yield Finding(("explain", "top"), "needs discrete features: with continuous ones there is no second best")
    if explain.seeds and (spec.model.weights or not spec.model.layers):
        given = "model.weights" if spec.model.weights else "a module"
        yield misplaced(("explain", "seeds"), f"trains once for each seed, so it cannot go with {given}")
    if explain.solver.device != "cpu" and explain.type == "mip":
        yield misplaced(("explain", "solver", "device"), "does nothing with type: mip, whose solvers use the CPU")


CHECKS = (pairing, class_names, engine_options)
