"""What `gnnx check` finds."""

from typing import Literal

from pydantic import Field

from gnnx.results.base import Maybe, Record

Finding = Literal["confirmed", "contradicted", "undecided"]


class CheckedAnswer(Record):
    """One answer of the run. `objective` and `bound` are the second route's own."""

    answer: str
    finding: Finding
    route: str
    detail: str = ""
    objective: Maybe = None
    bound: Maybe = None


class CheckResult(Record):
    run_folder: str
    answers: list[CheckedAnswer] = Field(default_factory=list)

    @property
    def confirmed(self) -> bool:
        return all(answer.finding == "confirmed" for answer in self.answers)
