import numpy as np
import pytest

from gnnx.errors import SpecError
from gnnx.events import silent
from gnnx.lrp.run import explain, fit
from tests.support.datafiles import load
from tests.support.lrp import awkward, spec_of

TRAIN = {"epochs": 60, "test_fraction": 0}


@pytest.fixture
def table(tmp_path):
    """Alcohols and the aldehydes of the same skeletons. The last alcohol is mislabelled."""
    rows = [f"{'C' * size}{end},{label}\n" for size in range(2, 6) for end, label in (("O", "ol"), ("=O", "al"))]
    (tmp_path / "t.csv").write_text("smiles,label\n" + "".join(rows * 2) + "CCCO,al\n")
    return tmp_path / "t.csv"


def explained(dataset, **wanted):
    spec = spec_of([{"lrp": 8, "depth": 1}], TRAIN, wanted)
    return explain(spec, dataset, fit(spec, dataset, silent), silent)


@pytest.mark.parametrize(
    ("keys", "wanted", "found"),
    [
        ({}, {}, {"CC", "CO", "C=O"}),
        ({"features": "pyg"}, {}, {"CC", "CO", "C=O"}),
        ({}, {"by_bond": False}, {"CC", "CO"}),
        ({"edge_features": "none"}, {}, {"CC", "CO"}),
        ({"edge_features": "none"}, {"by_bond": True}, {"CC", "CO", "C=O"}),
    ],
)
def test_an_alcohol_is_no_carbonyl(table, keys, wanted, found):
    substructures, _ = explained(load(path=table, **keys), **wanted)
    support = {entry.graph.smiles: entry.support for entry in substructures}
    assert set(support) == found
    assert support["CO"]["al"] == pytest.approx(1 / 9 if "C=O" in found else 1)
    assert {entry.graph.fragment for entry in substructures} == {"C=O" in found}


def test_locate_shows_what_misled_the_model(table):
    _, (right, wrong) = explained(load(path=table), locate=[0, 16])
    assert (right.predicted, right.misleading) == ("ol", [])
    assert (wrong.label, wrong.predicted, wrong.graph.smiles) == ("al", "ol", "CCCO")
    pulls = [np.diff(part.contribution)[0] for part in wrong.misleading]
    assert wrong.misleading[0].nodes == [2, 3] and pulls == sorted(pulls, reverse=True) and min(pulls) > 0


def test_by_bond_needs_edge_labels():
    with pytest.raises(SpecError, match="needs edge labels"):
        fit(spec_of(explain={"by_bond": True}), awkward(), silent)
