"""The speed-up between two sets of runs, with an interval that assumes nothing about the noise's shape.

The estimate is Hodges and Lehmann's: the median of the ratios of all pairs of runs. The interval comes from
the exact distribution of the Mann-Whitney statistic. Where runs were timed side by side in groups, only runs
of one group are paired, since the machine may have changed its speed between the groups.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from functools import cache, reduce
from itertools import accumulate, product

from explorer.readers.stored.tunings import Speedup

FEWEST_TURNS, MOST_TURNS = 4, 10
"""With fewer turns, even the clearest result could too easily be chance."""
_TAIL = 0.01
"""The chance that is left beyond each end of an interval; four turns leave 1.4%. A confirmation looks at the
interval after each turn, and all those looks together call an equal setting faster in under 5% of cases."""

Steps = tuple[list[float], list[float]]
"""The step time of each run under the script's own setting, and of each run under the other."""


def speedup_between(*groups: Steps) -> Speedup:
    """Below `FEWEST_TURNS`, the interval is only the range of the ratios."""
    ratios = sorted(before / after for own, other in groups for before in own for after in other)
    chances = reduce(_chances_of_sum, (_chances(len(own), len(other)) for own, other in groups))
    outside = max(sum(tail <= _TAIL for tail in accumulate(chances)) - 1, 0)
    return Speedup(statistics.median(ratios), ratios[outside], ratios[-1 - outside])


def _chances(first: int, second: int) -> list[float]:
    """Returns the chance that 0, 1, 2 and so on of the pairs have the first set ahead, if both are equal."""
    orders = math.comb(first + second, first)
    return [_orders(first, second, ahead) / orders for ahead in range(first * second + 1)]


def _chances_of_sum(first: Sequence[float], second: Sequence[float]) -> list[float]:
    chances = [0.0] * (len(first) + len(second) - 1)
    for (one, chance), (other, other_chance) in product(enumerate(first), enumerate(second)):
        chances[one + other] += chance * other_chance
    return chances


@cache
def _orders(first: int, second: int, inversions: int) -> int:
    """Counts the orders of two sets of runs in which exactly so many pairs have the first set's run ahead."""
    if inversions < 0 or not first or not second:
        return int(inversions == 0)
    return _orders(first - 1, second, inversions - second) + _orders(first, second - 1, inversions)
