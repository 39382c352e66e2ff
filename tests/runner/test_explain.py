import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import gnnx
from benchmarks.reference import optimum
from gnnx.errors import SpecError

TINY = {"layers": [{"sage": 4}, {"pool": "mean"}], "train": {"epochs": 3, "lr": 0.01}}


def codes(entry):
    return {warning.code for warning in entry.warnings}


@pytest.mark.parametrize("engine", ["mip", "search", "auto"])
def test_reference_optima_in_the_contracts_order(reference, shared, engine, capfd):
    result = gnnx.run(reference("acyclic", [5, 4], type=engine, target=["acyclic", "cyclic"]))
    entries = result.explanations
    assert [(e.target, e.nodes) for e in entries] == [("cyclic", 4), ("cyclic", 5), ("acyclic", 4), ("acyclic", 5)]
    for entry in entries:
        assert (entry.status, entry.tie_checked, codes(entry)) == ("optimal", True, set())
        assert entry.objective == pytest.approx(optimum("acyclic", entry.nodes, entry.target, shared=shared), abs=1e-5)
    assert nx.is_isomorphic(entries[3].graph.to_networkx(), nx.star_graph(4))
    assert capfd.readouterr() == ("", "")
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("model", "nodes", "target", "code"),
    [
        ("mutag-plateau", 5, "nonmutagen", "tie"),
        ("shapes", 5, "lollipop", "negative-margin"),
        ("mutag", 6, "mutagen", "out-of-distribution"),
    ],
)
def test_warnings(reference, model, nodes, target, code):
    (entry,) = gnnx.run(reference(model, nodes, target=target)).explanations
    assert code in codes(entry)


def test_an_expectation_that_holds_is_not_advised_to_look_longer(reference):
    spec = reference("acyclic", 8, {"edges": {"max": 7}}, target="cyclic") | {"expect": {"objective": {"max": 0}}}
    (entry,) = gnnx.run(spec).explanations
    assert (entry.verdict, entry.stopped) == ("holds", "expect")
    assert "The network does not call this graph cyclic." in [warning.message for warning in entry.warnings]


def test_a_molecule_stands_beside_the_real_graphs(reference, shared):
    (entry,) = gnnx.run(reference("mutag", 5, {"max_degree": "valence"}, target="nonmutagen")).explanations
    assert entry.objective == pytest.approx(optimum("mutag", 5, "nonmutagen", True, shared), abs=1e-5)
    assert entry.graph.smiles == "BrC(Br)(Br)Br"
    assert entry.graph.to_pyg().x.shape == (5, 7)
    assert entry.real_margins.max < entry.margin
    assert entry.nearest.graph.nodes >= 10


def test_named_constraints_reach_the_engine(reference):
    rules = {
        "max_degree": {"default": "observed", "N": 2},
        "counts": {"Br": {"max": 0}},
        "require": ["NO"],
        "forbid": ["CCl"],
    }
    (entry,) = gnnx.run(reference("mutag", 5, rules, target="nonmutagen")).explanations
    graph, types = entry.graph.to_networkx(), entry.graph.node_types
    bonds = [{types[u], types[v]} for u, v in graph.edges]
    assert "Br" not in types
    assert {"N", "O"} in bonds
    assert {"C", "Cl"} not in bonds
    assert all(degree <= {"C": 4, "N": 2, "O": 2}.get(types[v], 1) for v, degree in graph.degree)


@pytest.mark.parametrize("engine", ["mip", "search"])
def test_one_infeasible_entry_follows_the_last_graph(reference, engine):
    entries = gnnx.run(reference("acyclic", 3, type=engine, target="cyclic", top=5)).explanations
    assert [(e.rank, e.status) for e in entries] == [(1, "optimal"), (2, "optimal"), (3, "infeasible")]
    assert (entries[2].graph, entries[2].objective, entries[2].bound, entries[2].logits) == (None,) * 4


def test_objectives_and_regularisers(reference):
    def best(**more):
        return gnnx.run(reference("mutag", 3, target="mutagen", **more)).explanations[0]

    logit, weighted = best(objective="logit"), best(objective={"nonmutagen": 2}, regularise={"edges": 100})
    assert logit.objective == logit.logits[1]
    assert weighted.objective == pytest.approx(2 * weighted.logits[0] - 200)
    assert weighted.margin == pytest.approx(weighted.logits[1] - weighted.logits[0])
    near = best(regularise={"embedding": 5})
    assert near.objective < near.margin


@pytest.mark.parametrize("start", ["path", "dataset"])
def test_a_start_is_the_answer_when_there_is_no_time(reference, start):
    spec = reference("mutag", 6, type="mip", target="mutagen", solver={"start": start, "time_limit": 0.001})
    (entry,) = gnnx.run(spec).explanations
    assert entry.status == "feasible"
    assert entry.bound > 95.3
    assert len(entry.graph.edges) <= 6


def test_continuous_features_for_weights_alone(reference):
    spec = reference(
        "acyclic", 2, {"features": {"kind": "continuous", "min": 0, "max": 2}}, type="auto", target="cyclic"
    )
    (entry,) = gnnx.run(spec).explanations
    assert (entry.type, entry.status, entry.graph.node_types) == ("mip", "optimal", None)
    assert np.all((np.array(entry.graph.features) >= 0) & (np.array(entry.graph.features) <= 2))


def test_seeds_are_whole_runs_grouped_by_isomorphism():
    explain = {"type": "search", "target": "cyclic", "graph": {"nodes": 3}}
    spec = {"gnnx": 1, "dataset": "is-acyclic", "model": TINY, "explain": explain}
    result = gnnx.run({**spec, "explain": {**explain, "seeds": [2, 0, 1]}}, out="run")
    assert [entry.seed for entry in result.explanations] == [2, 0, 1]
    assert result.explanations[2].objective == gnnx.run({**spec, "seed": 1}).explanations[0].objective
    edges = {entry.seed: len(entry.graph.edges) for entry in result.explanations}
    groups = [{edges[seed] for seed in group.seeds} for group in result.stability[0].groups]
    assert sorted(map(list, groups)) == [[count] for count in sorted(set(edges.values()))]
    assert len(list(Path("run").glob("weights-seed*.safetensors"))) == 3


def test_a_substructure_of_an_lrp_run_is_tried_both_ways(reference):
    model = {"layers": [{"lrp": 8, "depth": 2}, {"pool": "mean"}], "train": {"epochs": 20, "lr": 0.01}}
    gnnx.run({"gnnx": 1, "dataset": "mutag", "model": model, "explain": {"type": "lrp"}}, out="lrp")
    stored = next(
        s["graph"] for s in json.loads(Path("lrp/result.json").read_text())["substructures"] if s["target"] == "mutagen"
    )
    named = {"run": "lrp", "target": "mutagen", "rank": 1}
    (entry,) = gnnx.run(reference("mutag", 4, {"require": [named]}, target="mutagen")).explanations
    (without,) = gnnx.run(reference("mutag", 4, {"forbid": [stored]}, target="mutagen")).explanations
    (effect,) = entry.substructure_effects
    assert (effect.with_it.objective, effect.without_it.objective) == (entry.objective, without.objective)
    assert max(entry.objective, without.objective) == pytest.approx(26.224369)
    with pytest.raises(SpecError, match="ranks only"):
        gnnx.run(reference("mutag", 4, {"require": [{**named, "rank": 99}]}))
