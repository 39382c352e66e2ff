"""The speed targets, each judged from a case's measurements."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.proofs.results import Run
from benchmarks.proofs.sheet import Sheet
from gnnx.engines.problem import tolerance

RESOLUTION = 0.01  # seconds: the oracle rounds its time to this

Verdict = tuple[str, bool | None]  # what was measured, and whether that meets the target: None if it cannot tell


@dataclass(frozen=True)
class Target:
    text: str
    needs: tuple[str, ...]
    check: Callable[[Sheet], Verdict]

    def judge(self, sheet: Sheet) -> Verdict:
        missing = [engine for engine in self.needs if engine not in sheet]
        return (f"`{missing[0]}` was not run", None) if missing else self.check(sheet)


def duration(seconds: float) -> str:
    if seconds < RESOLUTION:
        return f"<{RESOLUTION} s"
    return f"{seconds:.{2 if seconds < 10 else 1 if seconds < 100 else 0}f} s"


def proved_in(engine: str, seconds: float) -> Target:
    def check(sheet: Sheet) -> Verdict:
        run = sheet[engine]
        if unproved := [name for name, outcome in run.outcomes.items() if outcome.status != "optimal"]:
            return f"{', '.join(unproved)} unproved after {duration(run.slowest)}", False
        return duration(run.slowest), run.slowest <= seconds

    return Target(f"`{engine}` proves each class in {seconds:g} s", (engine,), check)


def finds_optimum(engine: str, seconds: float) -> Target:
    def check(sheet: Sheet) -> Verdict:
        outcomes = sheet[engine].outcomes
        right = {name: sheet.is_optimum(name, outcome.value) for name, outcome in outcomes.items()}
        if missed := [name for name in right if right[name] is False]:
            return f"not found for {', '.join(missed)}", False
        if None in right.values():
            return "no engine has proved the optimum", None
        latest = max(outcome.found or 0.0 for outcome in outcomes.values())
        return duration(latest), latest <= seconds

    return Target(f"`{engine}` returns each optimum within {seconds:g} s", (engine,), check)


def beats_intervals(engine: str) -> Target:
    def check(sheet: Sheet) -> Verdict:
        rows = [(name, each, sheet.landmarks[name].interval) for name, each in sheet[engine].outcomes.items()]
        words = (f"{name} {each.bound:.4g} (gap {each.gap:.3g}) against {plain:.4g}" for name, each, plain in rows)
        return "; ".join(words), all(sheet.is_sound(name, x.bound) and x.bound < plain for name, x, plain in rows)

    return Target(f"`{engine}` has a sound bound below plain interval propagation's", (engine,), check)


def beats_complete_graphs(engine: str) -> Target:
    def check(sheet: Sheet) -> Verdict:
        values = {name: outcome.value for name, outcome in sheet[engine].outcomes.items()}
        rows = [(name, values[name], x.complete) for name, x in sheet.landmarks.items() if x.complete is not None]
        words = (f"{name} {value:.6g} against {complete:.6g}" for name, value, complete in rows)
        return "; ".join(words), all(value >= complete - tolerance(complete) for _, value, complete in rows)

    return Target(f"`{engine}` matches the best complete graph of a single type", (engine,), check)


def bound_under(engine: str, ceiling: float) -> Target:
    def check(sheet: Sheet) -> Verdict:
        (outcome,) = sheet[engine].outcomes.values()
        words = f"value {outcome.value:.4g}, bound {outcome.bound:.4g} after {duration(outcome.seconds)}"
        return words, outcome.found is not None and outcome.bound < ceiling

    return Target(f"`{engine}` gives a molecule and a bound under {ceiling:g}", (engine,), check)


def faster(engine: str, rival: str, factor: float, geng: bool = False) -> Target:
    text = f"`{engine}` is at least {factor:g}× as fast as `{rival}`" + " with its `geng`" * geng
    return Target(text, (engine, rival), lambda sheet: _ratio(sheet[engine], sheet[rival], factor, geng))


def _beats_baselines(sheet: Sheet) -> Verdict:
    run = sheet["mip"]
    if not run.proved:
        return f"unproved after {duration(run.slowest)}", False
    ratios = {rival: _ratio(run, sheet[rival], 100) for rival in ("textbook", "omlt") if rival in sheet}
    words = "; ".join([duration(run.slowest), *(f"`{rival}` {text}" for rival, (text, _) in ratios.items())])
    if run.slowest < 1:
        return words, True
    verdicts = [met for _, met in ratios.values()]
    return words if ratios else f"{words}; no baseline was run", (
        False if False in verdicts else verdicts == [True, True] or None
    )


def _keeps_up(sheet: Sheet) -> Verdict:
    run = sheet["auto"]
    times = {engine: sheet[engine].seconds for engine in ("mip", "search") if engine in sheet and sheet[engine].proved}
    if not times:
        return "neither engine has a proof", None
    quicker = min(times, key=times.__getitem__)
    words = f"{'' if run.proved else 'unproved after '}{duration(run.seconds)}"
    met = run.proved and run.seconds <= 1.5 * times[quicker] + 1
    return f"{words} against {duration(times[quicker])} for `{quicker}`", met


BEATS_BASELINES = Target(
    "`mip` takes under 1 s a class, or is 100× as fast as the baselines", ("mip",), _beats_baselines
)
KEEPS_UP = Target("`auto` is within 1.5× the quicker engine, plus 1 s", ("auto", "search"), _keeps_up)


def _ratio(run: Run, rival: Run, factor: float, geng: bool = False) -> Verdict:
    """On the classes that the rival was given. A rival that hit its limit gives only a lower limit of the ratio."""
    names = list(rival.outcomes)
    if any(run.outcomes[name].status != "optimal" for name in names):
        return "unproved", False if rival.proved else None
    whole = len(names) == len(run.outcomes)
    ours = run.seconds if whole else sum(run.outcomes[name].seconds for name in names)
    theirs = rival.seconds + geng * rival.geng
    ratio, more = theirs / ours, "" if rival.proved else "more than "
    words = f"{more}{ratio:.{2 if ratio < 10 else 0}f}× ({duration(ours)} against {more}{duration(theirs)}"
    words += ")" if whole else f", {', '.join(names)})"
    return words, True if ratio >= factor else False if rival.proved else None
