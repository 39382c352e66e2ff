import io
import subprocess
import sys

import networkx as nx
import pytest
from rich.console import Console

from gnnx.report import text
from gnnx.report.terminal import print_predictions, print_result
from gnnx.results import models as m
from tests.support import results as made


def shown(result, printer=print_result, width=100, encoding="utf-8"):
    """The output with its white space evened out."""
    stream = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    printer(Console(file=stream, width=width, force_terminal=False), result)
    return " ".join(stream.buffer.getvalue().decode(encoding).split())


def of(entry, **fields):
    return shown(made.result(explanations=[entry], **fields))


@pytest.mark.parametrize(
    ("entry", "claim"),
    [
        (
            made.explanation(),
            "6 nodes has a higher margin. That holds to within 0.00125. A tie has not been ruled out.",
        ),
        (made.explanation(tie_checked=True), "No other graph ties with it."),
        (made.explanation(rank=3), "higher margin, apart from the 2 graphs ranked above."),
        (made.explanation(status="feasible", bound=20), "no allowed graph's margin exceeds 20.000."),
        (made.explanation(status="feasible", bound=None), "a better one may exist. No upper bound was proved."),
        (made.no_graph("infeasible"), "Proved: no graph of 4 nodes meets the constraints."),
        (made.no_graph("infeasible", rank=3), "allow only 2 graphs of 4 nodes"),
        (made.no_graph("unknown"), "no graph in hand, though one may exist."),
    ],
)
def test_only_what_was_proved_is_claimed(entry, claim):
    output = of(entry)
    assert claim in output
    assert ("Proved:" in output) == (entry.status in ("optimal", "infeasible"))


def test_a_tie_warning_is_not_contradicted():
    output = of(made.explanation(tie_checked=True, warnings=[m.ResultWarning(code="tie", message="Try top.")]))
    assert "Warning, tie: Try top." in output
    assert "No other graph ties" not in output


@pytest.mark.parametrize(
    ("objective", "name", "meaning"),
    [
        (m.Objective(kind="logit"), "logit", "The logit is the target's logit."),
        (m.Objective(kind="weights", weights={"a": -2}), "objective", "weighted sum of the logits (a -2)"),
        (m.Objective(edges=0.5, embedding=2), "objective", "less 0.5 for each edge, less 2 times the distance"),
    ],
)
def test_the_words_follow_the_objective(objective, name, meaning):
    output = of(made.explanation(margin=3.25), objective=objective)
    assert f"has a higher {name}." in output and meaning in output and "3.250" in output


def test_a_full_run_says_everything():
    output = shown(made.graph_run().model_copy(update={"interrupted": True, "run_folder": "runs/x"}))
    for phrase in (
        *(
            "5,770 parameters",
            "row 4: no nonmutagen",
            "skeleton, tree, 6 nodes",
            "no one compound",
            "75% of them are below",
        ),
        *("nearest real graph is number 17", "without it, the best found is 7.250 (bound 9.750)", "2 of 3 seeds"),
        *("accuracy holds", "expectation is violated", "interrupted", "runs/x"),
    ):
        assert phrase in output


def test_the_list_keeps_direction_loops_features_and_lone_nodes():
    graph = nx.DiGraph([(0, 1), (1, 1)])
    graph.add_node(2)
    assert "0 (0.5, 1) -> 1 1 (2, 3) -> 1 2 (4, 5)" in of(
        made.explanation(made.untyped(graph, [[0.5, 1], [2, 3], [4, 5]]))
    )
    assert "C48-C49 Br50" in of(made.explanation(made.molecule("C" * 50 + ".Br")))


def test_present_substructures_come_first():
    output = shown(made.lrp_run(estimated=True))
    assert output.index("2 C1~C~C~C~C~C~1 present 2.500 +/- 0.250") < output.index("1 C~C~C~C~C~C absent")
    assert "all other parts 0.500 0.500" in output and "is an estimate" in output
    regression = shown(made.lrp_run(None))
    assert "MAE 0.877" in regression and "contrast" not in regression.lower() and "estimate" not in regression


def test_predictions_are_counted():
    rows = [m.Prediction(index=i, label=made.CLASSES[i % 2], predicted="mutagen", logits=[0, 1]) for i in range(25)]
    output = shown(made.result(predictions=rows), print_predictions)
    assert "12 of 25 correct nonmutagen: 0 of 13 (0%) mutagen: 12 of 12 (100%)" in output


@pytest.mark.parametrize("run", [made.graph_run, made.lrp_run])
def test_class_names_stay_text(run):
    output = shown(run(made.HOSTILE), width=300)
    assert "[/red]$\\frac{$ ../{{7*7}}\\x1b[2J 毒" in output and "\x1b" not in output


@pytest.mark.parametrize("run", [made.graph_run, made.lrp_run])
def test_a_narrow_ascii_terminal_loses_no_figure(run):
    assert "mutagen" in shown(run(), width=40, encoding="ascii")
    assert "…" not in shown(run(), width=40)


def test_numbers_are_not_rounded_into_falsehoods():
    assert [text.number(value) for value in (-0.0, 2e-5, None, float("inf"))] == ["0.000", "2.00e-05", "-", "-"]
    assert [text.percent(share) for share in (0, 0.001, 0.999, 1)] == ["0%", "<1%", ">99%", "100%"]
    assert [text.duration(s) for s in (59.99, 3700, 1e6)] == ["1 min 00 s", "1 h 01 min", "11 days"]


def test_showing_a_run_needs_no_heavy_library():
    code = (
        "import sys, gnnx.report.terminal, gnnx.report.live, gnnx.results.folder;"
        "print({'torch', 'matplotlib', 'networkx', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
