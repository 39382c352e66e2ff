import json
from pathlib import Path

import highspy
import numpy as np
import pytest
import torch
from rdkit import Chem

import gnnx
from gnnx.errors import SpecError
from gnnx.report import page
from gnnx.results.models import Evidence, Result
from gnnx.workers import work
from gnnx.workers.child import Run
from tests.support.modules import zoo_sections

ROBUST = {"objective": {"max": 0}}


class InProcess:
    """A backend that starts no process."""

    width, jobs = 1, 0

    def run(self, job, listen, stop):
        InProcess.jobs += 1
        run = Run(work.prepare(job))
        work.perform(run.job, run.ledgers, run.clock, run.shards.add)
        return run.report()

    def close(self):
        pass


@pytest.fixture
def in_process(monkeypatch):
    monkeypatch.setattr("gnnx.runner.run.open_backend", lambda *_: InProcess())


@pytest.fixture
def sage(shared):
    def spec(graph, expect=None, **explain):
        layers = [{"sage": 16}, {"sage": 16}, {"sage": 16, "act": "none"}, {"pool": "sum"}]
        return {
            "gnnx": 1,
            "dataset": {"path": str(shared / "data/tu/MUTAG"), "classes": ["no", "yes"], "node_types": list("CNOFIKB")},
            "model": {"layers": layers, "weights": str(shared / "data/checkpoints/sage-mutag.pt")},
            "explain": {"type": "auto", "graph": graph, **explain},
            "expect": expect,
        }

    return spec


@pytest.fixture
def zoo(shared, tmp_path):
    def spec(name, graph, **explain):
        return {
            "gnnx": 1,
            **zoo_sections(shared, name, tmp_path),
            "explain": {"type": "auto", "graph": graph, **explain},
        }

    return spec


@pytest.fixture
def known(shared):
    return json.loads((shared / "data/checkpoints/sage-mutag.edits.json").read_text())


def run(spec):
    return gnnx.run(spec, allow_code=True)


def test_the_smallest_flips_from_the_command_line_and_again_from_the_store(sage, cli, known, monkeypatch):
    spec = sage({"near": [3, 0, 17], "edits": {"max": 2, "stop": "flip"}}, solver={"threads": 2})
    done = cli("run", spec, "--out", "run", "--json")
    for entry in done.json["explanations"]:
        margins = known[entry["source"]]["toggle"]
        edits = next(count for count, margin in enumerate(margins) if margin > 0)
        assert (entry["status"], entry["edits"], entry["flipped"], len(entry["changes"])) == (
            "optimal",
            edits,
            True,
            edits,
        )
        assert entry["objective"] == pytest.approx(margins[edits], abs=1e-4)
        toggled = {tuple(change["nodes"]) for change in entry["changes"]}
        assert set(map(tuple, entry["graph"]["edges"])) ^ set(map(tuple, entry["origin"]["graph"]["edges"])) == toggled
    assert [entry["source"] for entry in done.json["explanations"]] == [3, 0, 17]
    assert len(list(Path("run/graphs").glob("source*.png"))) == 3
    assert "no fewer do" in Path("run/report.html").read_text()
    assert "proved robust" in cli("show", "run").stdout
    monkeypatch.setattr("gnnx.runner.run.open_backend", lambda *_: InProcess())
    before = InProcess.jobs
    assert cli("run", "--resume", "run", "--json").json["explanations"] == done.json["explanations"]
    assert InProcess.jobs == before


@pytest.mark.parametrize(("kinds", "column"), [(None, "toggle"), (["remove-edge"], "remove")])
def test_best_margins_match_the_published_networks(sage, known, in_process, kinds, column):
    sample, budget = list(range(0, 188, 23)), {"toggle": 2, "remove": 4}[column]
    for entry in run(sage({"near": sample, "edits": {"max": budget, "kinds": kinds}})).explanations:
        assert entry.status == "optimal"
        assert entry.objective == pytest.approx(max(known[entry.source][column][: budget + 1]), abs=1e-4)


def test_the_curve_counts_the_graphs_that_are_robust_at_each_budget(sage, known, in_process):
    result = run(sage({"near": list(range(30)), "edits": {"max": 3, "kinds": "remove-edge"}}, ROBUST))
    robust = [sum(max(row["remove"][: edits + 1]) <= 0 for row in known[:30]) for edits in range(4)]
    assert [(point.robust, point.undecided) for point in result.robustness] == [(count, 0) for count in robust]
    assert [entry.verdict for entry in result.explanations].count("holds") == robust[-1]
    assert result.expect == "violated"
    html = page.render(Result.model_validate_json(result.to_json()), Evidence(), "")
    assert html.count("<article") == 24
    assert f"{robust[-1]} of 30 sources" in html


def test_a_result_graph_is_a_source_and_constraints_hold_only_if_written(sage, in_process):
    edits = {"max": 3, "kinds": "remove-edge"}
    free = run(sage({"near": 0, "edits": edits})).explanations[0]
    given = free.origin.graph.model_dump(mode="json")
    again, connected = (
        run(sage({"near": given, "edits": edits, **more})).explanations[0] for more in ({}, {"connected": True})
    )
    assert (again.source, again.objective, again.graph) == (None, free.objective, free.graph)
    assert not free.graph.to_graph().is_connected()
    assert connected.graph.to_graph().is_connected()


def test_mip_agrees_with_search_and_export_writes_the_budget(sage, cli, in_process):
    graph = {
        "near": {"node_types": list("CNO"), "edges": [[0, 1]]},
        "edits": {"max": 1, "kinds": ["add-edge", "retype"]},
    }
    graph["edits"]["elements"] = ["O"]
    mip, search = (run(sage(graph, type=kind)).explanations[0] for kind in ("mip", "search"))
    assert (mip.type, mip.status, mip.changes) == ("mip", "optimal", search.changes)
    cli("export", sage(graph), "-o", "near.mps")
    solver = highspy.Highs()
    solver.silent()
    solver.readModel("near.mps")
    solver.run()
    assert -solver.getInfo().objective_function_value == pytest.approx(search.objective, abs=1e-3)


@pytest.mark.parametrize("name", ["edge-net", "transformer"])
def test_modules_give_the_same_answer_as_their_own_forward(zoo, in_process, name):
    entry = run(zoo(name, {"near": 1, "edits": 1})).explanations[0]
    assert entry.status == "optimal"
    assert entry.objective - entry.origin.objective == pytest.approx(max(0, *entry.origin.single_edits))
    assert (entry.graph.edge_types is not None) == (name == "edge-net")


def test_a_molecule_is_edited_and_its_changes_name_the_sources_atoms(zoo, in_process):
    result = run(zoo("gine", {"near": ["OC(=O)c1ccccc1", 2], "edits": {"max": 2, "elements": ["N", "Cl"]}}, top=3))
    assert [(entry.source, entry.rank) for entry in result.explanations] == [
        (s, r) for s in (None, 2) for r in (1, 2, 3)
    ]
    for entry in result.explanations:
        atoms = dict(enumerate(entry.origin.graph.node_types))
        for change in entry.changes:
            if change.kind != "retype-edge":
                assert atoms.get(change.nodes[-1]) == change.before
                atoms[change.nodes[-1]] = change.after
        assert [atoms[number] for number in entry.origin.node_map] == entry.graph.node_types
        assert (entry.status, entry.nodes) == ("optimal", Chem.MolFromSmiles(entry.graph.smiles).GetNumAtoms())
    assert page.render(result, Evidence(), "").count("after 2 edits") >= 2


def test_constraints_apply_to_the_final_molecule(zoo, in_process):
    graph = {"near": "CCO", "edits": {"max": 1, "elements": ["C", "N", "O"]}}
    every = [entry.graph.smiles for entry in run(zoo("gine", graph, top=30)).explanations if entry.graph]
    rules = {"forbid": [{"smarts": "[OX2H]"}], "counts": {"N": {"max": 0}}}
    kept = [entry.graph.smiles for entry in run(zoo("gine", graph | rules, top=30)).explanations if entry.graph]
    assert sorted(kept) == ["CC", "CC=O", "CCC", "CCOC"]
    assert kept == [smiles for smiles in every if smiles in kept]
    seen = run(zoo("gine", graph | {"environments": {"radius": 0}}, top=30)).explanations
    assert 1 < len(seen) < len(every)


def test_a_scaffold_takes_a_map_of_lists_and_files(zoo, in_process):
    Path("groups.smi").write_bytes(b"\xef\xbb\xbf# halogens\r\n*F fluoro\r\n\r\n[*]Cl\r\nF*\r\n")
    graph = {"scaffold": "c1cc([*:1])ccc1[*:2]", "substituents": {1: ["*[H]", "*OC"], 2: "groups.smi"}}
    result = run(zoo("attentive-fp", graph, target="lowest", top=9))
    *entries, last = result.explanations
    assert {entry.graph.smiles for entry in entries} == {"Fc1ccccc1", "Clc1ccccc1", "COc1ccc(F)cc1", "COc1ccc(Cl)cc1"}
    assert np.diff([entry.logits[0] for entry in entries]).min() > 0
    assert last.status == "infeasible"
    assert "at place 2" in page.render(result, Evidence(), "")


def test_dropping_stereochemistry_is_told_where_it_changes_the_class(zoo, in_process):
    class Chiral(torch.nn.Module):
        def forward(self, x, batch):
            return (
                torch.zeros(int(batch.max()) + 1).index_add(0, batch, (x[:, 1] > 0).to(torch.get_default_dtype()))[
                    :, None
                ]
                - 0.5
            )

    spec = zoo("gine", {"near": ["C[C@H](N)O", "CC(N)O"], "edits": 0})
    del spec["model"]
    entries = gnnx.run(spec, model=Chiral()).explanations
    assert [[warning.code for warning in entry.warnings] for entry in entries] == [["stereochemistry"], []]


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ({"near": 188, "edits": 1}, "positions in MUTAG run from 0 to 187"),
        ({"near": "CCO", "edits": 1}, "needs a dataset of molecules"),
        ({"near": {"node_types": ["C", "Xe"], "edges": [[0, 1]]}, "edits": 1}, "unknown node type 'Xe'"),
        ({"near": 0, "edits": {"max": 1, "kinds": "add-node"}}, "holds graphs, whose edits are"),
        ({"near": 0}, "needs edits"),
        ({"near": 0, "edits": {"max": 1, "elements": "C"}}, "does nothing unless"),
        ({"scaffold": "C*", "substituents": ["*F"]}, "needs a dataset of molecules"),
    ],
)
def test_bad_graph_sources_are_refused(sage, in_process, graph, message):
    with pytest.raises(SpecError, match=message):
        run(sage(graph))


@pytest.mark.parametrize(
    ("graph", "engine", "message"),
    [
        ({"near": 1, "edits": 1}, "auto", r"graph 1 \(row 2.*was skipped"),
        ({"near": "C1CC", "edits": 1}, "auto", "not valid SMILES"),
        ({"near": "CCBr", "edits": 1}, "auto", "no column for the type 'Br'"),
        ({"near": 0, "edits": {"max": 1, "elements": "Br"}}, "auto", "cannot read the element Br"),
        ({"near": 0, "edits": {"max": 1, "elements": "cl"}}, "auto", "not an element's symbol"),
        ({"near": 0, "edits": 1}, "mip", "not of molecules"),
        ({"scaffold": "CC", "substituents": ["*O"]}, "auto", "no place to fill"),
        ({"scaffold": "C*", "substituents": ["O"]}, "auto", r"exactly one \*"),
        ({"scaffold": "C*", "substituents": ["*Br"]}, "auto", "cannot read '\\*Br'"),
        ({"scaffold": "C[*:1]", "substituents": {2: ["*O"]}}, "auto", "has the places 1, but"),
    ],
)
def test_bad_molecules_are_refused_before_training(in_process, graph, engine, message):
    Path("m.csv").write_text("smiles,y\nCCO,0\nC(,1\nCCN,1\n")
    spec = {"gnnx": 1, "dataset": {"path": "m.csv", "smiles": "smiles", "label": "y"}}
    with pytest.raises(SpecError, match=message):
        run(spec | {"model": {"layers": [{"sage": 2}, {"pool": "sum"}]}, "explain": {"type": engine, "graph": graph}})
