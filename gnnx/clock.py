"""Time limits."""

import math
import time
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Clock:
    """A time limit that started when the clock was made."""

    limit: float = math.inf
    started: float = field(default_factory=time.monotonic)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def left(self) -> float:
        return max(0.0, self.limit - self.elapsed)

    @property
    def expired(self) -> bool:
        return self.left == 0.0

    def share(self, seconds: float) -> "Clock":
        """A clock for a part of the work, which never outlasts this one."""
        return Clock(min(seconds, self.left))
