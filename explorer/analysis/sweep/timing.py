"""Times for one limit, and the rule that chooses among them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from explorer.readers.stored.measurements import Measurement, seconds_text

BUDGET = 2.0
"""How many times as long as the quickest a compile may take."""
LONG_SECONDS = 120
_TIE = 1.05
"""Steps this close count as equal."""


@dataclass(frozen=True)
class Timing:
    limit: int
    compile_seconds: float | None
    step_seconds: float | None
    basis: Literal["whole run", "built", "estimated"]
    """`built`: each kernel was measured. `estimated`: some were only judged by others like them."""
    failure: str | None = None
    """Why it has no times."""
    slowest_kernel: str | None = None
    """The one that takes longest to compile, with its lines."""

    @property
    def compile_text(self) -> str | None:
        """An estimate far beyond any kernel that was measured says only that it is long."""
        is_far = self.basis == "estimated" and (self.compile_seconds or 0) > LONG_SECONDS
        return f"over {LONG_SECONDS} s" if is_far else seconds_text(self.compile_seconds)

    @property
    def text(self) -> str:
        if self.failure or not self.compile_seconds:
            return (self.failure or "no times").partition("\n")[0].rstrip(".:")
        times = f"compile {self.compile_text}, step {seconds_text(self.step_seconds)}"
        return times + (", by estimate" if self.basis == "estimated" else "")

    @classmethod
    def of_run(cls, run: Measurement) -> Timing:
        return cls(run.limit, run.compile_seconds, run.step_seconds, "whole run", run.failure)


def allowance(timings: Iterable[Timing], budget: float) -> float:
    """The longest compile that is allowed."""
    return budget * min((each.compile_seconds for each in timings if each.compile_seconds), default=0)


def fastest(timings: Sequence[Timing], allowed: float, current: Timing | None = None) -> Timing | None:
    """The fastest step that compiles in time. Of equals, the current limit, else the quickest compile."""
    times = {
        each: (each.step_seconds, each.compile_seconds)
        for each in timings
        if each.step_seconds and each.compile_seconds and each.compile_seconds <= allowed and not each.failure
    }
    if not times:
        return None
    best = min(step for step, _ in times.values())
    tied = [each for each, (step, _) in times.items() if step <= _TIE * best]
    return current if current in tied else min(tied, key=lambda each: times[each][1])
