import math

import pytest

from gnnx.report import charts
from gnnx.results import models as m
from tests.support import results as made


def history(*points):
    return made.explanation(history=[m.HistoryPoint(seconds=s, best=best, bound=bound) for s, best, bound in points])


def test_a_mark_lies_where_the_ticks_say():
    entry = made.explanation(logits=[-5.0, 5.0])
    [chart] = charts.logits(made.result(explanations=[entry]), made.evidence())
    [(x, y, title)] = chart.series[-1].marks
    assert (chart.x_name, title) == ("logit of mutagen", "mutagen, 6 nodes")
    assert (x, "5") in chart.x_ticks and (y, "-5") in chart.y_ticks


def test_many_classes_plot_the_target_against_its_best_rival():
    result = made.result(["a", "b", "c"], explanations=[made.explanation(target="b", logits=[1, 9, 4])])
    [chart] = charts.logits(result, m.Evidence(labels=["a", "c"], logits=[[3, 0, 1], [0, 1, 2]]))
    assert [series.points.tolist() for series in chart.series] == [[[0, 3]], [[1, 2]], [[9, 4]]]


def test_a_single_logit_is_plotted_against_its_place_in_the_class():
    result = made.result(["a", "b"], explanations=[made.explanation(target="b", logits=[0, 9])])
    [chart] = charts.logits(result, m.Evidence(labels=list("aabb"), logits=[[0, -3], [0, 1], [0, 4], [0, 2]]))
    points = [series.points.tolist() for series in chart.series]
    assert points == [[[-3, 0], [1, 50]], [[4, 50], [2, 0]], [[9, 100]]]
    [zero] = [at for at, label in chart.x_ticks if label == "0"]
    assert chart.guide == f"M{zero:g} {charts.BOTTOM} {zero:g} {charts.TOP}"


def test_another_seeds_explanation_is_not_set_among_this_models_logits():
    models = [m.ModelInfo(parameters=1, seed=seed) for seed in (4, 5)]
    result = made.result(models=models, explanations=[made.explanation(seed=seed) for seed in (4, 5)])
    [chart] = charts.logits(result, made.evidence())
    assert [title for *_, title in chart.series[-1].marks] == ["mutagen, 6 nodes, seed 4"]


def test_a_huge_first_bound_does_not_flatten_the_rest():
    [chart] = charts.progress(history((0, 1, 1e7), (1, 1, 40), (2, 12.5, 12.5)), "margin")
    assert chart.y_name == "margin (log scale)"
    assert chart.series[1].marks[0][1] < charts.BOTTOM - 20


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("points", [[(0, 0, 0)], [(0, None, 3), (0, 3, 3 + 1e-12)], [(1, -2, None), (2, -2, 1e300)]])
def test_degenerate_histories_stay_in_the_plot(points):
    [chart] = charts.progress(history(*points), "margin")
    assert chart.x_ticks and chart.y_ticks
    for series in chart.series:
        [(x, y, _)] = series.marks
        assert charts.LEFT <= x <= charts.RIGHT and charts.TOP <= y <= charts.BOTTOM


def test_nothing_known_draws_nothing():
    assert charts.progress(history((0, None, None)), "margin") == []
    assert charts.training(m.Evidence(training=[m.Training(curves={"loss": [math.nan], "accuracy": []})])) == []
