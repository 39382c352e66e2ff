"""All the measurements of one case, checked against optima.json and against each other."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.proofs.results import Landmarks, Measurement, Outcome, Run
from gnnx.engines.problem import tolerance

BOUND_SLACK = 0.1  # the share of a proof's tolerance by which rounding may leave a bound below a graph


@dataclass(frozen=True)
class Sheet:
    """`measurements` are keyed by engine."""

    measurements: dict[str, Measurement]

    def __getitem__(self, engine: str) -> Run:
        return self.measurements[engine].run

    def __contains__(self, engine: str) -> bool:
        return engine in self.measurements

    @property
    def landmarks(self) -> dict[str, Landmarks]:
        return {name: marks for each in self.measurements.values() for name, marks in each.landmarks.items()}

    def outcomes(self, target: str) -> dict[str, Outcome]:
        return {
            engine: self[engine].outcomes[target] for engine in self.measurements if target in self[engine].outcomes
        }

    def optimum(self, target: str, doubting: str | None = None) -> float | None:
        """From optima.json, or else from the engines that proved it, leaving out the one in doubt."""
        listed, outcomes = self.landmarks[target].optimum, self.outcomes(target)
        proved = [each.value for engine, each in outcomes.items() if each.status == "optimal" and engine != doubting]
        return max(proved, default=None) if listed is None else listed

    def is_optimum(self, target: str, value: float) -> bool | None:
        optimum = self.optimum(target)
        return None if optimum is None else abs(value - optimum) <= tolerance(optimum)

    def is_sound(self, target: str, bound: float) -> bool:
        """Whether a bound lies above every graph known to exist."""
        marks = self.landmarks[target]
        values = [marks.optimum, marks.complete, *(outcome.value for outcome in self.outcomes(target).values())]
        known = max(value for value in values if value is not None)
        return bound > -math.inf and bound >= known - BOUND_SLACK * tolerance(known)

    def faults(self) -> Iterator[str]:
        for target in self.landmarks:
            for engine, outcome in self.outcomes(target).items():
                optimum = self.optimum(target, doubting=engine)
                wrong = optimum is not None and abs(outcome.value - optimum) > tolerance(optimum)
                if optimum is not None and wrong and (outcome.status == "optimal" or outcome.value > optimum):
                    yield f"{engine} gives {target} {outcome.value:.6f}, but the optimum is {optimum:.6f}"
                elif not self.is_sound(target, outcome.bound):
                    yield f"{engine} bounds {target} by {outcome.bound:.6f}, below a known graph"
