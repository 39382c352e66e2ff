"""What every stored model shares: unknown keys are refused, and the JSON is strict."""

import math
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, PlainSerializer


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


# A number that may be unknown. NaN and the infinities become None.
Maybe = Annotated[float | None, AfterValidator(_finite)]

# A number that is known unless training diverged. It stays a float in Python, and is null in JSON if not finite.
Real = Annotated[
    float,
    BeforeValidator(lambda value: math.nan if value is None else value),
    PlainSerializer(_finite, when_used="json"),
]


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", validate_assignment=True, protected_namespaces=(), defer_build=True)

    def _repr_html_(self) -> str | None:
        """Pictures and tables, for Jupyter."""
        from gnnx.report.notebook import html

        return html(self)
