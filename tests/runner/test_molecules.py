"""Observed environments from spec to result, against the reference's plain list and the zoo's true optima."""

import json
import os
import shutil
import subprocess
import sys

import networkx as nx
import pytest
import torch
from rdkit import Chem
from torch_geometric.data import Batch
from torch_geometric.utils import from_smiles

import gnnx
from benchmarks import zoo
from gnnx import usercode
from gnnx.errors import SpecError


def solved(model, engine="search", top=1, target="all", **graph):
    spec = zoo.spec(model, {"environments": "observed", "rings": "observed", **graph}, engine, time_limit=300)
    spec["explain"] |= {"top": top, "target": target}
    return gnnx.run(spec, allow_code=True).explanations


@pytest.fixture
def listed(shared):
    if shutil.which("nauty-geng") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the reference needs Debian's nauty")

    def lines(model, nodes):
        command = [sys.executable, shared / "reference/lookalikes.py", zoo.MODELS[model]["dataset"]["path"], str(nodes)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()

    return lines


def assert_optima(shared, model, nodes, highest, lowest):
    rows = json.loads((shared / "zoo/optima.json").read_text())
    (row,) = (row for row in rows if (row["model"], row["nodes"], row["rings"]) == (model, nodes, "observed"))
    assert (highest, lowest) == pytest.approx((row["max"], row["min"]), abs=1e-6)


@pytest.mark.parametrize(("model", "nodes", "target"), [("gine", 5, "1"), ("attentive-fp", 6, "highest")])
def test_top_lists_the_references_molecules(model, nodes, target, listed, shared):
    *ranked, last = solved(model, top=500, target=target, nodes=nodes)
    assert sorted(entry.graph.smiles for entry in ranked) == listed(model, nodes)
    assert {entry.status for entry in ranked} == {"optimal"} and last.status == "infeasible"
    assert_optima(shared, model, nodes, ranked[0].objective, ranked[-1].objective)
    assert 0 < ranked[0].coverage.admitted <= 1 and {entry.in_dataset for entry in ranked} == {True, False}


def test_top_lists_the_references_graphs(listed, shared):
    def name(labels, edges, edge_labels):
        graph = nx.Graph((u, v, {"label": str(label)}) for (u, v), label in zip(edges, edge_labels, strict=True))
        nx.set_node_attributes(graph, dict(enumerate(map(str, labels))), "label")
        return nx.weisfeiler_lehman_graph_hash(graph, "label", "label", iterations=8)

    *ranked, _ = solved("jumping-gin", top=200, target="1", nodes=8)
    atoms = zoo.MUTAG["node_types"]
    ours = [name(map(atoms.index, e.graph.node_types), e.graph.edges, e.graph.edge_types) for e in ranked]
    assert sorted(ours) == sorted(name(**json.loads(line)) for line in listed("jumping-gin", 8))
    assert_optima(shared, "jumping-gin", 8, ranked[0].objective, ranked[-1].objective)


def test_a_virtual_node_is_traced_and_its_smiles_gives_its_logits(shared):
    result = gnnx.run(zoo.spec("virtual-node", {"nodes": 6}), allow_code=True)
    lowest, highest = result.explanations
    assert result.model.traced and (lowest.status, highest.status) == ("optimal", "optimal")
    assert_optima(shared, "virtual-node", 6, highest.objective, -lowest.objective)
    module = usercode.load(f"{shared}/zoo/models.py:VirtualNode").value().eval()
    module.load_state_dict(torch.load(shared / "zoo/virtual-node.pt"))
    data = Batch.from_data_list([from_smiles(highest.graph.smiles)])
    assert module(data.x, data.edge_index, data.edge_attr, data.batch)[0, 1].item() == pytest.approx(
        highest.logits[1], abs=1e-4
    )
    assert Chem.MolToSmiles(highest.graph.to_rdkit()) == highest.graph.smiles


@pytest.mark.usefixtures("shared")
def test_the_engines_agree():
    by_mip, by_search = (solved("mutag", engine, nodes=8) for engine in ("mip", "search"))
    assert {entry.status for entry in by_mip + by_search} == {"optimal"}
    assert [entry.objective for entry in by_mip] == pytest.approx([entry.objective for entry in by_search], rel=1e-4)


@pytest.mark.usefixtures("shared")
def test_an_empty_space_names_what_emptied_it():
    (entry,) = solved("mutag", target="1", nodes=8, counts={"I": {"min": 6}})
    assert entry.status == "infeasible" and "counts" in entry.reason


def test_environments_need_graphs():
    spec = {
        "dataset": {"classes": ["a", "b"]},
        "explain": {"type": "auto", "graph": {"nodes": 3, "environments": "observed"}},
    }
    with pytest.raises(SpecError, match="environments"):
        gnnx.run(spec, model=torch.nn.Identity())
