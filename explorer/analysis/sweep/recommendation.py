"""A recommended limit, and the user's terms for choosing it."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

from explorer.analysis.markup import paragraphs
from explorer.analysis.sweep.counts import Counts, Plateau
from explorer.fusion.flags import export_line
from explorer.graph import ExplorerError
from explorer.graph.errors import is_whole
from explorer.readers.stored.measurements import Measurement

BUDGET = 2.0
"""How many times as long as the quickest compile another compile may take."""


@dataclass(frozen=True)
class Rule:
    """The user's bounds on the limit that is recommended."""

    max_kernel: int | None = None
    """No kernel may have more ops."""
    up_to: int | None = None
    """The highest limit to consider. Without times, that is otherwise the current one."""
    budget: float = BUDGET

    def __post_init__(self) -> None:
        if not isinstance(self.budget, Real | float) or not 1 <= self.budget < math.inf:
            raise ExplorerError(f"The budget must be a number from 1 up, not {self.budget!r}.")
        for name, value in (("largest kernel", self.max_kernel), ("highest limit", self.up_to)):
            if value is not None and (not is_whole(value) or value < 1):
                raise ExplorerError(f"The {name} must be a whole number from 1 up, not {value!r}.")

    def admits(self, plateau: Plateau) -> bool:
        fits = plateau.counts.largest_kernel <= (self.max_kernel or math.inf)
        return fits and plateau.first <= (self.up_to or math.inf)


@dataclass(frozen=True, repr=False)
class Recommendation:
    limit: int
    flags: str
    """The whole flag string to use."""
    is_current: bool
    counts: Counts
    advice: str
    rule: Rule
    rule_text: str
    timing: Measurement | None = None
    allowed_seconds: float | None = None
    """The longest compile that the budget allows, where there are times."""

    @property
    def line(self) -> str:
        return export_line(self.flags)

    def to_json(self) -> dict[str, Any]:
        return {
            "limit": self.limit,
            "flags": self.flags,
            "line": self.line,
            "is_current": self.is_current,
            "text": self.advice,
            "rule": {**asdict(self.rule), "text": self.rule_text},
            "compile_seconds": self.timing.compile_seconds if self.timing else None,
            "step_seconds": self.timing.step_seconds if self.timing else None,
            **self.counts._asdict(),
        }

    def __repr__(self) -> str:
        return "\n".join([self.advice, self.rule_text, *([] if self.is_current else [self.line])])

    def _repr_html_(self) -> str:
        line = "" if self.is_current else paragraphs([self.line], "pre")
        return paragraphs([self.advice, self.rule_text]) + line
