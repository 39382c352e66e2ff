"""Made-up results for testing how they are stored and shown."""

import networkx as nx
import numpy as np
from rdkit import Chem

from gnnx.graphs.graph import Graph
from gnnx.results import models as m
from gnnx.results.graph import ResultGraph

ATOMS = ["C", "N", "O", "F", "I", "Cl", "Br"]
BONDS = ["aromatic", "single", "double", "triple"]
CLASSES = ["nonmutagen", "mutagen"]
HOSTILE = [
    '</title><script>alert(1)</script><img src=x onerror="alert(2)">' + "W" * 120,
    "[/red]$\\frac{$ ../{{7*7}}\x1b[2J 毒",
]


def typed(types, edges, columns=ATOMS, undirected=True):
    rows = np.eye(len(columns))[[columns.index(name) for name in types]]
    return ResultGraph.from_graph(Graph.from_edges(rows, edges, undirected), columns, undirected)


def molecule(smiles):
    read = Chem.MolFromSmiles(smiles)
    bonds = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in read.GetBonds()]
    return typed([atom.GetSymbol() for atom in read.GetAtoms()], bonds)


def compound(smiles, fragment=False):
    """With its bonds, which `molecule` leaves out."""
    read = Chem.MolFromSmiles(smiles, sanitize=not fragment)
    rows = np.eye(len(ATOMS))[[ATOMS.index(atom.GetSymbol()) for atom in read.GetAtoms()]]
    edges = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in read.GetBonds()]
    labels = [BONDS.index(bond.GetBondType().name.lower()) for bond in read.GetBonds()]
    return ResultGraph.from_graph(Graph.from_edges(rows, edges, True, labels), ATOMS, True, BONDS, fragment)


def linked(types, edges, names, columns=ATOMS, edge_columns=BONDS):
    """With any edge types."""
    rows = np.eye(len(columns))[[columns.index(name) for name in types]]
    graph = Graph.from_edges(rows, edges, True, [edge_columns.index(name) for name in names])
    return ResultGraph.from_graph(graph, columns, True, edge_columns)


def untyped(graph, features=None):
    graph = nx.convert_node_labels_to_integers(graph)
    rows = np.ones((len(graph), 1)) if features is None else features
    undirected = not graph.is_directed()
    return ResultGraph.from_graph(Graph.from_edges(rows, graph.edges, undirected), None, undirected)


def explanation(graph=None, **fields):
    graph = graph or molecule("CC(Cl)N(O)O")
    known = {"type": "mip", "target": "mutagen", "nodes": graph.nodes, "status": "optimal", "seconds": 0.8}
    known |= {"objective": 12.5, "bound": 12.5, "margin": 12.5, "logits": [-6.0, 6.5], "graph": graph}
    return m.Explanation(**known | fields)


def no_graph(status, **fields):
    return m.Explanation(**{"type": "search", "target": "mutagen", "nodes": 4, "seconds": 2} | fields, status=status)


def result(classes=CLASSES, **fields):
    data = m.DatasetInfo(name="MUTAG", graphs=60, classes=classes, node_types=ATOMS, edge_types=BONDS)
    model = m.ModelInfo(parameters=5770, accuracy=m.Scores(train=0.91, test=0.89, all=0.9))
    return m.Result(**{"dataset": data, "model": model} | fields)


def graph_run(classes=CLASSES):
    """A result with something in every field."""
    low, high = classes
    real = molecule("c1ccc2c(c1)ccc1cc(N(=O)=O)ccc12")
    steps = [(0.0, None, None, 0), (0.1, 4, 90, 0), (0.3, 11, 40, 120), (0.5, 12.5, 21, 900), (0.8, 12.5, 12.5, 2400)]
    full = {
        "history": [m.HistoryPoint(seconds=s, best=best, bound=bound, explored=n) for s, best, bound, n in steps],
        "real_margins": m.RealMargins.of([-1.0, 2.0, 3.0, 14.0], 12.5),
        "nearest": m.Nearest(index=17, label=high, margin=3.25, distance=1.5, graph=real),
    }
    effect = m.SubstructureEffect(
        graph=molecule("ON(C)O"),
        with_it=m.Outcome(status="optimal", objective=12.5, bound=12.5),
        without_it=m.Outcome(status="feasible", objective=7.25, bound=9.75),
    )
    tie = m.ResultWarning(code="tie", message=f"Another graph scores the same for {low}. Try explain.top.")
    clique = typed("CCCCCC", nx.complete_graph(6).edges)
    entries = [
        explanation(target=low, logits=[7.0, -5.5], warnings=[tie], verdict="violated", **full),
        no_graph("infeasible", target=low, nodes=6, rank=2),
        explanation(clique, target=high, tie_checked=True, substructure_effects=[effect], **full),
        explanation(real, target=high, status="feasible", bound=31.75, logits=[-4.0, 8.5], verdict="undecided"),
    ]
    groups = [m.StabilityGroup(graph=clique, seeds=[0, 2], objectives=[12.5, 11])]
    groups.append(m.StabilityGroup(graph=entries[0].graph, seeds=[1], objectives=[9]))
    made = result(
        classes,
        explanations=entries,
        stability=[m.Stability(target=high, nodes=6, groups=groups)],
        checks=[m.Check(name="accuracy", verdict="holds", message="0.890 is at least 0.8")],
        expect="violated",
        versions={"gnnx": "0.1.0"},
    )
    made.dataset.skipped, made.dataset.skipped_graphs = 1, [m.SkippedGraph(index=3, place="row 4", cause=f"no {low}")]
    return made


def molecule_run(target="mutagen"):
    """Whole molecules from the user's own module. With the target `lowest`, a regression."""
    regression, sign = target == "lowest", -1 if target == "lowest" else 1
    label = -2.5 if regression else target
    reals = [("Nitrobenzene", "O=[N+]([O-])c1ccccc1"), (HOSTILE[1], "Cc1cc[nH]c1C(=O)O")]
    steps = [(0.1, 1, 9, 10, 3), (0.3, 2, 7, 120, 40), (0.8, 4.5, 4.5, 240, 0)]
    known = {
        **{"target": target, "objective": 4.5, "bound": 4.5, "margin": 4.5, "tolerance": 4.5e-4, "in_dataset": False},
        "logits": [sign * 4.5] if regression else [0, 4.5],
        "coverage": m.Coverage(space="molecule of 9 atoms made of environments seen in BBBP", admitted=0.57),
        "real_margins": m.RealMargins.of([-1.0, 2.0, 3.0, 14.0], 4.5),
        "history": [m.HistoryPoint(seconds=s, best=a, bound=b, explored=n, open=o) for s, a, b, n, o in steps],
        "best_real": [
            m.RealGraph(index=index, name=name, label=label, objective=3 - index, graph=compound(smiles))
            for index, (name, smiles) in enumerate(reals)
        ],
    }
    unlike = m.ResultWarning(code="out-of-distribution", message="No real graph is like it.")
    later = {"rank": 2, "status": "feasible", "bound": 6, "stopped": "time-limit", "warnings": [unlike]}
    entries = [
        explanation(compound("N#Cc1ccc(Cl)cc1"), **known),
        explanation(compound("CC(=O)NCC=C(F)Br"), **known | later),
    ]
    model = m.ModelInfo(parameters=900, traced=False, untraced="Set2Set", assumes="It is invariant.")
    objective = m.Objective(kind="prediction" if regression else "margin")
    return result(None if regression else CLASSES, model=model, explanations=entries, objective=objective)


def lrp_run(classes=CLASSES, **fields):
    """With `classes=None`, a regression."""
    rows = [("CCCCCC", "absent"), ("C1CCCCC1", "present"), ("ON(O)CCC", "present")]
    found = [
        m.Substructure(
            target=target,
            rank=rank,
            mean_rank=1.5 * rank,
            support=dict(zip(classes or ["all"], [0.2, 0.7], strict=False)),
            graph=molecule(smiles),
            **({"contrast": 5 / rank, "contrast_std": 0.25, "evidence": sign} if classes else {"mean_contribution": 2}),
        )
        for target in classes or [None]
        for rank, (smiles, sign) in enumerate(rows, 1)
    ]
    width = 2 if classes else 1
    sets = [[0, 1, 2, 3, 4, 5], [9, 10, 11, 12], [6]]
    parts = [m.Part(rank=r, nodes=n, loss=0.4 * r, contribution=[-0.5, 0.25][:width]) for r, n in enumerate(sets, 1)]
    location = m.Location(
        index=7,
        label=classes[1] if classes else 3.0,
        logits=[-1.0, 1.25][:width],
        rest=[0.5] * width,
        parts=parts,
        graph=molecule("c1ccc2c(c1)ccc1c(N(=O)=O)cccc12"),
    )
    scores = m.Scores(cv_mean=0.877, cv_std=0.06, cv_best_epoch_mean=0.907)
    model = m.ModelInfo(parameters=900, **{"accuracy" if classes else "mae": scores})
    return result(classes, model=model, substructures=found, locations=[location], **fields)


def evidence(classes=CLASSES):
    rng = np.random.default_rng(0)
    sides = np.arange(60) % 2
    scores = rng.normal(4 * sides - 2, 1.5)
    epochs = np.arange(1, 41)
    curves = {"loss": 1 / epochs**0.5, "train_accuracy": 1 - 0.5 / epochs, "test_accuracy": 0.9 - 0.4 / epochs}
    return m.Evidence(
        classes=[
            m.ClassStatistics(name=name, graphs=30, mean_nodes=14, mean_edges=15.5) for name in classes or ["all"]
        ],
        type_counts={"C": 2395, "N": 345, "O": 593},
        samples=[m.Sample(index=0, label=name, graph=molecule("Clc1ccccc1N(=O)=O")) for name in classes or [2.0]],
        labels=[classes[side] for side in sides] if classes else scores.round().tolist(),
        logits=np.column_stack([rng.normal(-scores, 0.5), scores][0 if classes else 1 :]).tolist(),
        training=[m.Training(curves={name: values.tolist() for name, values in curves.items()})],
    )
