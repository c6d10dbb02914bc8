"""The speed-up between two sets of runs, with an interval that assumes nothing about the noise's shape.

The estimate is Hodges and Lehmann's: the median of the ratios of all pairs of runs. The interval comes from
the exact distribution of the Mann-Whitney statistic.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from functools import cache

from explorer.readers.stored.tunings import Speedup

FEWEST_TURNS, MOST_TURNS = 4, 10
"""With fewer turns, even the clearest result could too easily be chance."""
_TAIL = 0.01
"""The chance that is left beyond each end of an interval; four turns leave 1.4%. A confirmation looks at the
interval after each turn, and all those looks together call an equal setting faster in under 5% of cases."""


def speedup_between(own: Sequence[float], other: Sequence[float]) -> Speedup:
    """Takes the step time of each run. Below `FEWEST_TURNS` the interval is only the range of the ratios."""
    ratios = sorted(before / after for before in own for after in other)
    outside = _ratios_outside(len(own), len(other))
    return Speedup(statistics.median(ratios), ratios[outside], ratios[-1 - outside])


def _ratios_outside(first: int, second: int) -> int:
    """Returns how many ratios may lie beyond each end of the interval."""
    allowed, inversions = _TAIL * math.comb(first + second, first), 0
    while (allowed := allowed - _orders(first, second, inversions)) >= 0:
        inversions += 1
    return max(inversions - 1, 0)


@cache
def _orders(first: int, second: int, inversions: int) -> int:
    """Counts the orders of two sets of runs in which exactly so many pairs have the first set's run ahead."""
    if inversions < 0 or not first or not second:
        return int(inversions == 0)
    return _orders(first - 1, second, inversions - second) + _orders(first, second - 1, inversions)
