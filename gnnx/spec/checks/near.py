"""Rules of `near` and `scaffold`. Those that need the data, or RDKit, wait for the run."""

from gnnx.spec.checks.base import Findings, misplaced, reads, unknown
from gnnx.spec.explain import GraphExplainSpec
from gnnx.spec.findings import Finding
from gnnx.spec.near import GRAPH_KINDS, MOLECULE_KINDS, EditsSpec, NearSpec
from gnnx.spec.root import Spec
from gnnx.spec.wording import shown

GRAPH = ("explain", "graph")
NEAR, EDITS, SCAFFOLD, SUBSTITUENTS = ((*GRAPH, key) for key in ("near", "edits", "scaffold", "substituents"))
KEYS = tuple(".".join(key) for key in (NEAR, EDITS, SCAFFOLD, SUBSTITUENTS))
NO_MOLECULES = "needs a dataset of molecules, read from SMILES or SDF"
NO_MILP = "mip takes edits of graphs, not of molecules, whose validity is RDKit's to say; use type: search"


def near_of(spec: Spec) -> NearSpec | None:
    graph = spec.explain.graph if isinstance(spec.explain, GraphExplainSpec) else None
    return graph if isinstance(graph, NearSpec) else None


def edit_errors(edits: EditsSpec, molecular: bool) -> Findings:
    """What is wrong with `edits`, once it is known whether the dataset holds molecules."""
    own, held = (MOLECULE_KINDS, "molecules") if molecular else (GRAPH_KINDS, "graphs")
    for place, kind in enumerate(edits.kinds or ()):
        if kind not in own:
            yield Finding((*EDITS, "kinds", place), f"this dataset holds {held}, whose edits are {', '.join(own)}")
    if edits.elements and not {"retype", "add-node"} & set(edits.kinds or (MOLECULE_KINDS if molecular else ())):
        yield misplaced((*EDITS, "elements"), "does nothing unless kinds has retype" + " or add-node" * molecular)


@reads(*KEYS)
def companions(spec: Spec) -> Findings:
    if (graph := near_of(spec)) is None:
        return
    if graph.near is not None and graph.scaffold is not None:
        yield misplaced(SCAFFOLD, "cannot go with near: give a source to edit or a scaffold to fill")
        return
    pairs = (NEAR, EDITS, "{max: 2}"), (SCAFFOLD, SUBSTITUENTS, '["*F", "*OC"]')
    for first, second, example in pairs:
        has_first, has_second = (getattr(graph, key[-1]) is not None for key in (first, second))
        if has_first and not has_second:
            yield misplaced(first, f"needs {second[-1]} beside it, as {second[-1]}: {example}")
        elif has_second and not has_first:
            yield misplaced(second, f"does nothing without {first[-1]}")


@reads("dataset", *KEYS)
def fits_the_dataset(spec: Spec) -> Findings:
    """A named dataset, or one with no graphs, holds no molecules. Only the file can tell of any other."""
    if (graph := near_of(spec)) is None or spec.dataset.path is not None or not spec.dataset.model_fields_set:
        return
    if graph.scaffold is not None:
        yield misplaced(SCAFFOLD, NO_MOLECULES)
    for place, source in enumerate(graph.near if isinstance(graph.near, tuple) else ()):
        if isinstance(source, str):
            yield Finding((*NEAR, place), f"{shown(source)} is not a position, and a SMILES string {NO_MOLECULES}")
    if graph.near is not None and graph.edits is not None:
        yield from edit_errors(graph.edits, molecular=False)
        for place, name in enumerate(graph.edits.elements or ()):
            yield from unknown("node type", name, spec.dataset.known_types or None, (*EDITS, "elements", place))


@reads("explain.type", *KEYS)
def fits_the_engine(spec: Spec) -> Findings:
    graph = near_of(spec)
    if graph is not None and graph.scaffold is not None and spec.explain is not None and spec.explain.type == "mip":
        yield Finding(("explain", "type"), "mip cannot fill a scaffold; use type: search")


CHECKS = (companions, fits_the_dataset, fits_the_engine)
