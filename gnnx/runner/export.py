"""`gnnx export`: the MILP of a spec's first target and size, as a file."""

from dataclasses import replace
from pathlib import Path

from gnnx.engines.milp import engine
from gnnx.engines.simplify import simplified
from gnnx.errors import SpecError, UsageError
from gnnx.events import Note
from gnnx.files import unwritable
from gnnx.runner.inputs import Inputs, questions_of
from gnnx.spec.explain import GraphExplainSpec


def export_spec(inputs: Inputs, path: Path) -> None:
    spec, explain = inputs.spec, inputs.spec.explain
    if path.suffix.lower() not in (".mps", ".lp"):
        raise UsageError(f"{path}: the name must end in .mps or .lp")
    if not isinstance(explain, GraphExplainSpec):
        raise SpecError("only an explain of type mip, search or auto has a MILP to export", ("explain",))
    graph = explain.graph.model_copy(update={"nodes": explain.sizes[:1]})
    first = explain.model_copy(update={"type": "mip", "graph": graph})
    inputs, seed = replace(inputs, spec=spec.model_copy(update={"explain": first})), (explain.seeds or (spec.seed,))[0]
    dataset = inputs.dataset(seed)
    module = None if spec.model.layers else inputs.model(dataset, seed)
    questions = questions_of(inputs.setting(dataset, module))
    problem = questions.export_problem(module or inputs.model(dataset, seed))
    try:
        engine.export(simplified(problem), path)
    except OSError as error:
        raise unwritable(path, error) from error
    others = " Choose another with --set explain.target=... and --set explain.graph.nodes=..."
    others *= len(problem.goals) > 1 or len(explain.sizes) > 1
    inputs.emit(Note(f"Wrote the MILP for {problem.goals[0].target} at {problem.space.nodes} nodes to {path}.{others}"))
