from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from gnnx.data.dataset import Dataset, Skipped
from gnnx.data.logits import compare_logits, read_logits
from gnnx.errors import InputError
from gnnx.graphs.graph import Graph

DATASET = Dataset.from_graphs([Graph.from_edges([[1.0]], [])] * 3, [0, 1, 0], ["no", "yes"])
DATASET = replace(DATASET, names=("b", "c", "a"))


def read(tmp_path, text, dataset=DATASET, **output):
    (tmp_path / "logits.csv").write_bytes(text.encode())
    return read_logits(tmp_path / "logits.csv", dataset, SimpleNamespace(**{"units": None, "column": None} | output))


@pytest.mark.parametrize(
    "text",
    [
        "0,1.5\n0,-2\n0,3e-1",
        "\ufeffMy logits\r\n\r\nNo;Yes\r\n0;1,5\r\n;\r\n0;-2\r\n0;0,3\r\n",
        "yes\tno\n1.5\t0\n-2\t0\n0.3\t0\n",
        ",0,1\n0,0,1.5\n1,0,-2\n2,0,0.3\n",
        "0,1\n0,1.5\n0,-2\n0,0.3\n",
        "0.0e0 1.5\n0   -2\n0 .3\n",
        "logit\n1.5\n-2\n0.3\n",
        'name,no,yes\n"2,4-D; salt",0,1.5\n22767,0,-2\n,0,0.3\n',
        "no,yes,name\n0,0.3,a\n0,1.5,b\n0,-2,c\n",
        "id,label,logit\n2,0,0.3\n0,0,1.5\n1,1,-2\n",
        "17\t1.5\n40\t-2\n23\t0.3\n",
        "Run 3\ng0 0 1.5\ng1 0 -2\ng2 0 0.3\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert np.array_equal(read(tmp_path, text), [[0, 1.5], [0, -2], [0, 0.3]])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "is empty"),
        ("1,2\n3,4\n", "2 rows of numbers for 3 graphs"),
        ("1,2\n3,nan\n5,6\n", "line 2"),
        ("a,b\n1,nan\n3,4\n5,6\n", "line 2 is not one, since 'nan' is not a number"),
        ("1,2\n3\n5,6\n", "line 2"),
        ("1.5,2\n3,4,7\n5,6\n", "line 2: has 3 cells"),
        ("a,b\n1,(2.5)\n3,(4.5)\n5,6\n", r"'\(4.5\)' is not a number"),
        ("1,2\n3,4\n5,6\nend\n", "line 4: 'end' is not a number"),
        ("5,2,1\n3,4,1\n5,6,1\n", "3 columns"),
    ],
)
def test_a_wrong_table_is_named(tmp_path, text, said):
    with pytest.raises(InputError, match=said):
        read(tmp_path, text)


def test_one_task_may_come_alone_or_with_the_others(tmp_path):
    for text in ("0.5\n1.5\n2.5\n", "9.5,0.5,8\n7,1.5,6\n5,2.5,4\n", "id,a,b,c\n0,9,0.5,8\n1,7,1.5,6\n2,5,2.5,4\n"):
        assert read(tmp_path, text, units=3, column=1).tolist() == [[0, 0.5], [0, 1.5], [0, 2.5]]
    with pytest.raises(InputError, match="Save column 1 alone"):
        read(tmp_path, "9.5,0.5\n7,1.5\n5,2.5\n", units=3, column=1)


@pytest.mark.parametrize("text", ["0.5\n1.5\n2.5\n", "z\nnan\n0.5\n1.5\n2.5\n", "1,0.5\n2,1.5\n3,2.5\n"])
def test_a_skipped_graph_may_have_a_row(tmp_path, text):
    holed = replace(DATASET, index=np.array([1, 2, 3]), skipped=(Skipped(0, "row 1", "unreadable"),))
    assert read(tmp_path, text, holed)[:, 1].tolist() == [0.5, 1.5, 2.5]


def test_only_logits_may_differ_by_a_constant():
    ours, shift = np.array([[1.0, 2], [3, -1]]), np.array([[5.0], [-2]])
    found = [compare_logits(theirs, ours) for theirs in (ours, ours + shift, 2 * ours, ours * np.nan)]
    assert [(each.holds, each.shifted) for each in found] == [
        (True, False),
        (True, True),
        (False, False),
        (False, False),
    ]
    assert not compare_logits(ours[:, :1] + shift, ours[:, :1]).holds
