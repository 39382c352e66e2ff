"""The proof benchmark measures real runs, notices wrong answers, and judges targets from the figures alone."""

import math
from dataclasses import replace

import pytest

from benchmarks.proofs import command, targets
from benchmarks.proofs.cases import CASES, CHECKPOINTS, ENGINES
from benchmarks.proofs.problems import landmarks_of, problem_of
from benchmarks.proofs.results import Landmarks, Measurement, Outcome, Results, Run
from benchmarks.proofs.sheet import Sheet
from gnnx.graphs.space import Features, GraphSpace
from gnnx.workers.jobs import Point
from tests.support.brute import ranking
from tests.support.networks import margin_problem, random_network


def measured(engine, seconds=1.0, value=5.0, bound=None, optimum=5.0, geng=0.0):
    outcomes = {"acyclic": Outcome(value, value if bound is None else bound, seconds, seconds / 2)}
    landmarks = {"acyclic": Landmarks(optimum, 100.0, 3.0)}
    return Measurement("acyclic-5", engine, 10.0, Run(outcomes, seconds, 80.0, geng), landmarks, "a machine")


def sheet(*measurements):
    return Sheet({each.engine: each for each in measurements})


def main(*arguments):
    return command.main(CASES, "proofs", argv=list(map(str, arguments)))


def test_every_target_has_its_engines():
    assert len({case.name for case in CASES}) == len(CASES)
    for case in CASES:
        assert {engine for target in case.targets for engine in target.needs} <= set(case.limits()) <= set(ENGINES)


def test_cases_name_real_classes_and_find_their_optima(shared):
    for case in CASES:
        if case.model not in CHECKPOINTS:
            landmarks = landmarks_of(case, problem_of(case, shared), shared)
            assert landmarks and case.sample in (None, *landmarks)
            listed = case.model in ("acyclic", "shapes", "mutag") and case.variant in ("", "valence")
            assert {each.optimum is not None for each in landmarks.values()} == {listed and case.nodes <= 10}


def test_time_to_the_optimum_is_the_first_time_within_tolerance():
    history = [Point(1, 4.0, 9, 0), Point(2, 5.0 - 1e-7, 9, 0), Point(3, 5.0, 9, 0), Point(7, 5.0, 5.0, 0)]
    assert Outcome.of(history) == Outcome(5.0, 5.0, 7, 2)
    assert Outcome.of([Point(7, -math.inf, 9, 0)]).found is None


@pytest.mark.parametrize(
    ("measurements", "fault"),
    [
        ([measured("mip"), measured("omlt", value=-math.inf, bound=math.inf)], None),
        ([measured("mip", value=4.0, bound=6.0)], None),
        ([measured("mip", value=4.0)], "the optimum is 5"),
        ([measured("mip", value=6.0, bound=9.0)], "the optimum is 5"),
        ([measured("mip", value=4.0, bound=4.9)], "below a known graph"),
        ([measured("mip", value=-math.inf)], "below a known graph"),
        ([measured("mip", value=2.0, optimum=None)], "below a known graph"),
        ([measured("mip", value=4.0, optimum=None), measured("search", optimum=None)], "the optimum is"),
        ([measured("mip", 1, 3.5, 4.5, None), measured("omlt", 1, 5.0, 9.0, None)], "below a known graph"),
    ],
)
def test_faults(measurements, fault):
    faults = list(sheet(*measurements).faults())
    assert (faults and fault in faults[0]) if fault else not faults


STOPPED = {"bound": 9.0}
TWENTYFOLD = targets.faster("mip", "textbook", 20)


@pytest.mark.parametrize(
    ("target", "measurements", "met"),
    [
        (targets.proved_in("mip", 2), [measured("mip", 1.9)], True),
        (targets.proved_in("mip", 2), [measured("mip", 2.1)], False),
        (targets.proved_in("mip", 2), [measured("mip", 1, **STOPPED)], False),
        (targets.finds_optimum("mip", 10), [measured("mip", 10, **STOPPED)], True),
        (targets.finds_optimum("mip", 10), [measured("mip", 10, 4.0, 9.0)], False),
        (targets.finds_optimum("mip", 10), [measured("mip", 10, 4.0, 9.0, None)], None),
        (targets.beats_intervals("mip"), [measured("mip", bound=99.0)], True),
        (targets.beats_intervals("mip"), [measured("mip", bound=100.0)], False),
        (targets.beats_complete_graphs("auto"), [measured("auto", 1, 3.0, 9.0)], True),
        (targets.beats_complete_graphs("auto"), [measured("auto", 1, 2.9, 9.0)], False),
        (targets.bound_under("mip", 13), [measured("mip", bound=12.9)], True),
        (targets.bound_under("mip", 13), [measured("mip", bound=13.0)], False),
        (TWENTYFOLD, [measured("mip"), measured("textbook", 21, **STOPPED)], True),
        (TWENTYFOLD, [measured("mip"), measured("textbook", 19, **STOPPED)], None),
        (TWENTYFOLD, [measured("mip"), measured("textbook", 19)], False),
        (TWENTYFOLD, [measured("mip")], None),
        (targets.faster("search", "oracle", 1), [measured("search", 3), measured("oracle", 2, geng=2)], False),
        (targets.faster("search", "oracle", 1, True), [measured("search", 3), measured("oracle", 2, geng=2)], True),
        (targets.BEATS_BASELINES, [measured("mip", 0.9)], True),
        (targets.BEATS_BASELINES, [measured("mip", 2), measured("omlt", 300)], None),
        (targets.BEATS_BASELINES, [measured("mip", 2), measured("omlt", 300), measured("textbook", 300)], True),
        (targets.BEATS_BASELINES, [measured("mip", 2), measured("omlt", 300), measured("textbook", 100)], False),
        (targets.KEEPS_UP, [measured("mip", 2), measured("search", 9), measured("auto", 3.9)], True),
        (targets.KEEPS_UP, [measured("mip", 2), measured("search", 9), measured("auto", 4.1)], False),
        (targets.KEEPS_UP, [measured("mip", 2, **STOPPED), measured("search", 9), measured("auto", 9)], True),
    ],
)
def test_verdicts(target, measurements, met):
    assert target.judge(sheet(*measurements))[1] is met


def test_a_stopped_baseline_gives_a_more_than_ratio():
    assert TWENTYFOLD.judge(sheet(measured("mip"), measured("textbook", 30, **STOPPED)))[0].startswith("more than 30×")


def test_two_runs_share_a_results_file(tmp_path):
    first, second = Results(tmp_path / "r.json"), Results(tmp_path / "r.json")
    both = [measured("mip"), replace(measured("omlt"), run=Run({"a": Outcome(-math.inf, math.inf, 3.0)}, 3.0, 1.0))]
    first.add(both[0])
    second.add(both[1])
    assert list(Results(tmp_path / "r.json").stored.values()) == both


def test_a_real_run_is_stored_and_not_repeated(shared, tmp_path, capsys):
    arguments = "--only", "acyclic-3", "--engines", "mip", "--results", tmp_path / "r.json", "--shared", shared
    assert main(*arguments) == 0
    run = Results(tmp_path / "r.json").stored["acyclic-3", "mip"].run
    assert run.proved and run.megabytes > 10
    assert run.seconds == pytest.approx(sum(outcome.seconds for outcome in run.outcomes.values()))
    assert "acyclic-3 mip" in capsys.readouterr().err
    assert main(*arguments) == 0
    assert not capsys.readouterr().err


def test_docs_are_rewritten_between_the_markers_unless_an_answer_is_wrong(tmp_path, capsys):
    page, results = tmp_path / "benchmarks.md", Results(tmp_path / "r.json")
    page.write_text("above\n<!-- proofs: begin -->\nstale\n<!-- proofs: end -->\nbelow\n")
    results.add(measured("mip", 0.25))
    assert main("--results", results.path, "--docs", tmp_path) == 0
    text = page.read_text()
    assert text.startswith("above\n<!-- proofs: begin -->") and text.endswith("<!-- proofs: end -->\nbelow\n")
    assert "| acyclic-5 | 0.25 s |" in text and "stale" not in text
    assert (tmp_path / "images/proofs.png").is_file()
    results.add(measured("search", value=4.0))
    assert main("--results", results.path, "--docs", tmp_path) == 1
    assert main("--results", results.path, "--only", "acyclic-5", "--engines", "search") == 1
    assert page.read_text() == text
    assert "search gives acyclic 4.0" in capsys.readouterr().err


def test_another_file_is_never_overwritten(tmp_path, capsys):
    (tmp_path / "r.json").write_text('{"mine": 1}')
    with pytest.raises(SystemExit):
        main("--results", tmp_path / "r.json")
    assert "holds no results" in capsys.readouterr().err
    assert (tmp_path / "r.json").read_text() == '{"mine": 1}'


@pytest.mark.parametrize("features", [Features.constant(), Features.one_hot(2)])
def test_omlt_proves_the_true_optimum(features):
    pytest.importorskip("omlt", reason="needs the benchmark extra")
    from benchmarks.proofs import omlt_run

    space = GraphSpace(3, features)
    problem = margin_problem(random_network(space, 1, width=3, dense=(3,), classes=3), space, [1])
    values = ranking(problem, problem.goals[0])
    outcome = omlt_run.run(problem, 60).outcomes["1"]
    assert values[0] > values[-1] + 0.1
    assert outcome.status == "optimal"
    assert outcome.value == pytest.approx(values[0])
