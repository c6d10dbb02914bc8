"""By how much launches and bytes grow from one run to another, and whether a limit allows that."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from numbers import Real
from typing import NamedTuple

from explorer.analysis.cost import size_text
from explorer.analysis.totals import Totals
from explorer.fusion.reason import listed
from explorer.graph import ExplorerError, Help, Model

CAPTURE_BOTH = Help("Make both runs with `fusion-explorer capture`, and compare its two folders.")


class Growth(NamedTuple):
    measure: str
    """`launches` or `bytes`."""
    a: int
    b: int

    @property
    def percent(self) -> float | None:
        """None if it grows from nothing."""
        return 100 * (self.b - self.a) / self.a if self.a else None if self.b else 0.0

    @property
    def values(self) -> list[str]:
        """A's and B's, as text."""
        return [size_text(each) if self.measure == "bytes" else f"{each:,}" for each in (self.a, self.b)]

    @property
    def change(self) -> str:
        """`+12.5%`, with enough digits that a small change does not read as none."""
        if self.percent is None:
            return "from nothing"
        if self.percent == 0:
            return "none"
        return f"{self.percent:+,.{max(1, -math.floor(math.log10(abs(self.percent))))}f}%"


def growth_of(a: Totals, b: Totals) -> tuple[Growth, ...]:
    """Empty if an input does not show the whole step."""
    if not (a.is_whole_step and b.is_whole_step):
        return ()
    return Growth("launches", a.launches, b.launches), Growth("bytes", a.bytes, b.bytes)


class Limit(NamedTuple):
    """The growth that the user allows."""

    percent: float

    @classmethod
    def of(cls, percent: object, *models: Model) -> Limit:
        """Refuses inputs that do not show the totals, since a guard on them would pass whatever happened."""
        if isinstance(percent, bool) or not isinstance(percent, Real) or not 0 <= float(percent) < math.inf:
            raise ExplorerError(f"The allowed growth must be a percentage of 0 or more, not {percent!r}.")
        for model in models:
            if not model.shows_whole_step:
                raise ExplorerError(
                    f"{model.name} does not show every op of the step, so the growth of launches and bytes "
                    "cannot be checked.",
                    help=(CAPTURE_BOTH,),
                )
        return cls(float(percent))

    def exceeded_by(self, growth: Sequence[Growth]) -> list[Growth]:
        allowed = Fraction(str(self.percent)) / 100  # exact, so that growth of just the limit passes
        return [each for each in growth if each.b - each.a > each.a * allowed]

    def verdict(self, growth: Sequence[Growth]) -> str:
        if not (over := self.exceeded_by(growth)):
            return f"Passed: neither launches nor bytes grew by more than {self.percent:g}%."
        grown = listed([f"{each.measure} ({' → '.join(each.values)}, {each.change})" for each in over])
        return f"Failed: {grown} grew by more than {self.percent:g}%."
